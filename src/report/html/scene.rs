//! Machines as diagrams, and runs as the data of the player in `web/`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use super::markup::{folded, paragraph, preformatted, text};
use crate::base::limits::Limits;
use crate::export::picture::{Picture, declarations, svg_to_embed};
use crate::model::semantics::{Activity, Column, Party, Trace, Transfer, activities};
use crate::model::{Machine, MachineId, Network};
use crate::report::counted;
use crate::report::outline::Outline;
use crate::report::table::outline_table;

pub const MOST_DRAWN_MACHINES: usize = 500;
const MOST_UNFOLDED_MACHINES: usize = 12;

/// The values of one machine, variable or signal over a run, stored as the steps at which it changes.
#[derive(Serialize)]
struct Waveform<'a> {
    name: Cow<'a, str>,
    changes: Vec<(usize, String)>,
}

/// What one machine does in one step.
#[derive(Serialize)]
struct MachineStep<'a> {
    step: usize,
    machine: usize,
    /// The keys, in the drawing, of the edges that it may have taken.
    edges: Vec<String>,
    /// The label of the edge, if it has a name.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// The present signals that those edges test, each with its emitter. `None` is the environment.
    heard: Vec<(Option<usize>, &'a str)>,
    /// Each with its sender and its receiver: the number of a machine, or the name of a queue or a set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    messages: Vec<[serde_json::Value; 3]>,
}

/// What the player passes over on its way from one state to the next that it stops at.
#[derive(Serialize)]
struct Fold {
    from: usize,
    to: usize,
    text: String,
}

/// A run in the form that the player reads. `web/scene.js` declares the same fields. A step is
/// named by the position of its state in the scene, and `numbers` has its number in the run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scene<'a> {
    states: usize,
    /// The first so many columns are machines, and the rest are variables.
    machines: usize,
    columns: Vec<Waveform<'a>>,
    /// The value of a signal is "1" while it is present, and "" otherwise. Typed inputs come last.
    signals: Vec<Waveform<'a>>,
    moves: Vec<MachineStep<'a>>,
    loop_to: Option<usize>,
    /// As text, since JavaScript has no 64-bit integer.
    numbers: Vec<String>,
    folds: Vec<Fold>,
    times: &'a [f64],
}

fn waveform<'a>(trace: &Trace, entries: &[usize], column: Column) -> Waveform<'a> {
    let (mut changes, mut before) = (Vec::new(), None);
    for (step, &entry) in entries.iter().enumerate() {
        let value = column.value(&trace.states[entry]);
        changes.extend((before.as_ref() != Some(&value)).then(|| (step, value.to_string())));
        before = Some(value);
    }
    Waveform { name: column.name.into(), changes }
}

fn signals<'a>(trace: &'a Trace, entries: &[usize]) -> Vec<Waveform<'a>> {
    let mut steps: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (step, &entry) in entries.iter().enumerate() {
        for name in trace.signals.get(entry).into_iter().flatten().chain(trace.raised_in(entry)) {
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
            name: Cow::Borrowed(name),
            changes: start
                .into_iter()
                .chain(edges.filter(|(step, _)| *step < entries.len()))
                .collect(),
        }
    };
    let typed = trace.typed_inputs.iter().enumerate().map(|(input, name)| {
        let value = |&entry: &usize| trace.input_value(entry, input).unwrap_or_default().to_owned();
        let mut changes = Vec::from_iter(entries.iter().map(value).enumerate());
        changes.dedup_by(|later, earlier| later.1 == earlier.1);
        Waveform { name: Cow::Borrowed(name), changes }
    });
    steps.into_iter().map(waveform).chain(typed).collect()
}

fn moves<'a>(
    model: &'a Network,
    outline: &Outline<'_>,
    position: impl Fn(usize) -> usize,
) -> Vec<MachineStep<'a>> {
    let party = |party: Party| match party {
        Party::Machine(id) => id.index().into(),
        Party::Container(name) => name.into(),
    };
    let message = |Transfer { from, to, text }| [party(from), party(to), text.into()];
    let to_move = |Activity { step, machine, node, edges, heard, messages }| MachineStep {
        messages: messages.into_iter().map(message).collect(),
        step: position(step),
        machine: machine.index(),
        name: model.machines[machine].nodes[node].edges[edges[0]]
            .label()
            .filter(|_| !outline.trace.edges.is_empty()),
        edges: edges
            .into_iter()
            .map(|position| model.machines[machine].nodes[node].drawn_position(position))
            .map(|position| Picture::edge_key(node, position))
            .collect(),
        heard: heard
            .into_iter()
            .map(|(by, signal)| (by.map(|id| id.index()), model.signals[signal].name.as_str()))
            .collect(),
    };
    let shown = outline.rows.iter().map(|row| row.entry);
    activities(model, &outline.trace, shown).into_iter().map(to_move).collect()
}

impl<'a> Scene<'a> {
    /// Only the states that the player stops at.
    fn of_rows(outline: &'a Outline<'_>, model: Option<&'a Network>) -> Self {
        let entries: Vec<usize> = outline.rows.iter().map(|row| row.entry).collect();
        Scene::of(outline, &entries, model)
    }

    /// With the folded rounds too, so that the run can be put together again.
    pub fn whole(outline: &'a Outline<'_>, model: &'a Network) -> Self {
        Scene::of(outline, &Vec::from_iter(0..outline.trace.states.len()), Some(model))
    }

    fn of(outline: &'a Outline<'_>, entries: &[usize], model: Option<&'a Network>) -> Self {
        let trace = &*outline.trace;
        let position = |entry: usize| entries.partition_point(|&earlier| earlier < entry);
        let folds = outline.rows.windows(2).filter_map(|pair| {
            let text = outline.folds_after(&pair[0]).join("; then ");
            let (from, to) = (position(pair[0].entry), position(pair[1].entry));
            (!text.is_empty()).then_some(Fold { from, to, text })
        });
        Scene {
            states: entries.len(),
            machines: model.map_or(0, |model| model.machines.len()),
            columns: (trace.columns().shown.into_iter())
                .map(|column| waveform(trace, entries, column))
                .collect(),
            signals: signals(trace, entries),
            moves: model.map(|model| moves(model, outline, position)).unwrap_or_default(),
            loop_to: trace.loop_to.map(position),
            numbers: entries.iter().map(|&entry| outline.steps[entry].to_string()).collect(),
            folds: folds.collect(),
            times: &trace.times,
        }
    }
}

/// A player, and the run as a table for a reader without scripts.
pub fn run(heading: &str, trace: &Trace, model: Option<&Network>, is_open: bool) -> String {
    let outline = Outline::of(trace);
    let scene = Scene::of_rows(&outline, model);
    // Escaping `<` keeps a name such as `</script>` from closing the element.
    let data = serde_json::to_string(&scene).expect("a scene has no map").replace('<', "\\u003c");
    let table = preformatted(&outline_table(&outline, 0));
    let player =
        format!("<div class=\"player\"><script type=\"application/json\">{data}</script></div>\n");
    folded(heading.trim_end_matches(':'), is_open, &(player + &table))
}

/// Layout is slow, so no machine is drawn once a limit is reached.
pub fn diagrams(model: &Network, limits: &Limits) -> String {
    let variables = |owner: Option<MachineId>| {
        let items = declarations(model, owner)
            .into_iter()
            .map(|(line, _)| format!("<li>{}</li>", text(&line)));
        Some(String::from_iter(items))
            .filter(|items| !items.is_empty())
            .map(|items| format!("<ul class=\"variables\">{items}</ul>"))
    };
    let figure = |(number, machine): (usize, &Machine)| {
        let drawing = limits
            .poll()
            .map_err(|stop| format!("It is not drawn: {stop}."))
            .and_then(|()| Picture::legible(model, machine))
            .map_or_else(|why| paragraph(&why), |picture| svg_to_embed(&picture));
        format!(
            "<figure data-machine=\"{number}\"><figcaption>{}</figcaption>{}{drawing}</figure>\n",
            text(&machine.name),
            variables(Some(MachineId::from_index(number))).unwrap_or_default()
        )
    };
    let figures: String =
        model.machines.iter().enumerate().take(MOST_DRAWN_MACHINES).map(figure).collect();
    let shared = variables(None)
        .map(|list| format!("<aside><strong>Shared</strong>{list}</aside>"))
        .unwrap_or_default();
    let all = model.machines.len();
    let heading = match all > MOST_DRAWN_MACHINES {
        true => format!("The first {MOST_DRAWN_MACHINES} of {all} machines"),
        false => counted(all, "machine"),
    };
    folded(
        &heading,
        all <= MOST_UNFOLDED_MACHINES,
        &format!("<div class=\"figures model\">{figures}{shared}</div>"),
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
