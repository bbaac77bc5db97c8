//! Machines as diagrams, and runs as the data of the player in `web/`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::markup::{folded, paragraph, preformatted, text};
use crate::base::limits::Limits;
use crate::export::picture::{Picture, svg_to_embed};
use crate::model::semantics::{Activity, Trace, activities};
use crate::model::{Machine, Network};
use crate::report::{counted, trace_table};

pub const MOST_DRAWN_MACHINES: usize = 500;
const MOST_UNFOLDED_MACHINES: usize = 12;

/// The values of one machine, variable or signal over a run, stored as the steps at which it changes.
#[derive(Serialize)]
struct Waveform<'a> {
    name: &'a str,
    changes: Vec<(usize, String)>,
}

/// What one machine does in one step.
#[derive(Serialize)]
struct MachineStep<'a> {
    step: usize,
    machine: usize,
    /// The keys, in the drawing, of the edges that it may have taken.
    edges: Vec<String>,
    /// The present signals that those edges test, each with its emitter. `None` is the environment.
    heard: Vec<(Option<usize>, &'a str)>,
}

/// A run in the form that the player reads. `web/scene.js` declares the same fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scene<'a> {
    states: usize,
    /// The first so many columns are machines, and the rest are variables.
    machines: usize,
    columns: Vec<Waveform<'a>>,
    /// The value of a signal is "1" while it is present, and "" otherwise.
    signals: Vec<Waveform<'a>>,
    moves: Vec<MachineStep<'a>>,
    loop_to: Option<usize>,
    first_step: u64,
    times: &'a [f64],
}

fn column(trace: &Trace, at: usize) -> Waveform<'_> {
    let values = || trace.states.iter().map(|state| &state[at]);
    let before = [None].into_iter().chain(values().map(Some));
    let changes =
        values().zip(before).enumerate().filter(|(_, (value, before))| Some(*value) != *before);
    Waveform {
        name: &trace.names[at],
        changes: changes.map(|(step, (value, _))| (step, value.to_string())).collect(),
    }
}

fn signals(trace: &Trace) -> Vec<Waveform<'_>> {
    let mut steps: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for step in 0..trace.states.len() {
        for name in trace.signals.get(step).into_iter().chain(trace.inputs.get(step)).flatten() {
            steps.entry(name).or_default().push(step);
        }
    }
    let waveform = |(name, steps): (_, Vec<usize>)| {
        let pulses = steps.chunk_by(|a, b| b - a <= 1);
        let edges = pulses.flat_map(|pulse| {
            [(pulse[0], "1".to_owned()), (pulse[pulse.len() - 1] + 1, String::new())]
        });
        let start = (steps[0] > 0).then(|| (0, String::new()));
        Waveform {
            name,
            changes: start
                .into_iter()
                .chain(edges.filter(|(step, _)| *step < trace.states.len()))
                .collect(),
        }
    };
    steps.into_iter().map(waveform).collect()
}

fn moves<'a>(model: &'a Network, trace: &Trace) -> Vec<MachineStep<'a>> {
    let to_move = |Activity { step, machine, node, edges, heard }| MachineStep {
        step,
        machine: machine.index(),
        edges: edges.into_iter().map(|position| Picture::edge_key(node, position)).collect(),
        heard: heard
            .into_iter()
            .map(|(by, signal)| (by.map(|id| id.index()), model.signals[signal].name.as_str()))
            .collect(),
    };
    activities(model, trace).into_iter().map(to_move).collect()
}

impl<'a> Scene<'a> {
    pub fn of(trace: &'a Trace, model: Option<&'a Network>) -> Self {
        Scene {
            states: trace.states.len(),
            machines: model.map_or(0, |model| model.machines.len()),
            columns: (0..trace.names.len()).map(|at| column(trace, at)).collect(),
            signals: signals(trace),
            moves: model.map(|model| moves(model, trace)).unwrap_or_default(),
            loop_to: trace.loop_to,
            first_step: trace.first_step,
            times: &trace.times,
        }
    }
}

/// A player, and the run as a table for a reader without scripts.
pub fn run(heading: &str, trace: &Trace, model: Option<&Network>, is_open: bool) -> String {
    let scene = Scene::of(trace, model);
    // Escaping `<` keeps a name such as `</script>` from closing the element.
    let data = serde_json::to_string(&scene).expect("a scene has no map").replace('<', "\\u003c");
    let table = preformatted(&trace_table(trace, 0));
    let player =
        format!("<div class=\"player\"><script type=\"application/json\">{data}</script></div>\n");
    folded(heading.trim_end_matches(':'), is_open, &(player + &table))
}

/// Layout is slow, so no machine is drawn once a limit is reached.
pub fn diagrams(model: &Network, limits: &Limits) -> String {
    let figure = |(number, machine): (usize, &Machine)| {
        let drawing = limits
            .poll()
            .map_err(|stop| format!("It is not drawn: {stop}."))
            .and_then(|()| Picture::legible(model, machine))
            .map_or_else(|why| paragraph(&why), |picture| svg_to_embed(&picture));
        format!(
            "<figure data-machine=\"{number}\"><figcaption>{}</figcaption>{drawing}</figure>\n",
            text(&machine.name)
        )
    };
    let figures: String =
        model.machines.iter().enumerate().take(MOST_DRAWN_MACHINES).map(figure).collect();
    let all = model.machines.len();
    let heading = match all > MOST_DRAWN_MACHINES {
        true => format!("The first {MOST_DRAWN_MACHINES} of {all} machines"),
        false => counted(all, "machine"),
    };
    folded(
        &heading,
        all <= MOST_UNFOLDED_MACHINES,
        &format!("<div class=\"figures model\">{figures}</div>"),
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn no_machine_is_drawn_after_the_time_limit() {
        let text = r#"<cxl><machine name="A"><node name="S"/></machine></cxl>"#;
        let model = crate::crosscheck::machines_of(text).0;
        assert!(diagrams(&model, &Limits::default()).contains("<svg"));
        let late = diagrams(&model, &Limits::new(Some(Duration::ZERO), u64::MAX));
        assert!(!late.contains("<svg") && late.contains("It is not drawn: the time limit"));
    }
}
