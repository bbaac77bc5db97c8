//! Machines as diagrams, and runs as the data of the player in `web/`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::markup::{folded, paragraph, preformatted, text};
use crate::export::picture::{Picture, svg_to_embed};
use crate::model::semantics::{Activity, Trace, activities};
use crate::model::{Machine, Network};
use crate::report::{counted, trace_table};

pub const MOST_DRAWN_MACHINES: usize = 500;
const MOST_UNFOLDED_MACHINES: usize = 12;

/// A value over a run, by the steps at which it changes.
#[derive(Serialize)]
struct Course<'a> {
    name: &'a str,
    changes: Vec<(usize, String)>,
}

#[derive(Serialize)]
struct Move<'a> {
    step: usize,
    machine: usize,
    edges: Vec<String>,
    heard: Vec<(Option<usize>, &'a str)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scene<'a> {
    states: usize,
    /// That many of the columns, at their start, are machines.
    machines: usize,
    columns: Vec<Course<'a>>,
    /// Each is "1" or "".
    signals: Vec<Course<'a>>,
    moves: Vec<Move<'a>>,
    loop_to: Option<usize>,
    first_step: u64,
    times: &'a [f64],
}

fn column(trace: &Trace, at: usize) -> Course<'_> {
    let values = || trace.states.iter().map(|state| &state[at]);
    let before = [None].into_iter().chain(values().map(Some));
    let changes =
        values().zip(before).enumerate().filter(|(_, (value, before))| Some(*value) != *before);
    Course {
        name: &trace.names[at],
        changes: changes.map(|(step, (value, _))| (step, value.to_string())).collect(),
    }
}

fn signals(trace: &Trace) -> Vec<Course<'_>> {
    let mut steps: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for step in 0..trace.states.len() {
        for name in trace.signals.get(step).into_iter().chain(trace.inputs.get(step)).flatten() {
            steps.entry(name).or_default().push(step);
        }
    }
    let course = |(name, steps): (_, Vec<usize>)| {
        let pulses = steps.chunk_by(|a, b| b - a <= 1);
        let edges = pulses
            .flat_map(|own| [(own[0], "1".to_owned()), (own[own.len() - 1] + 1, String::new())]);
        let start = (steps[0] > 0).then(|| (0, String::new()));
        Course {
            name,
            changes: start
                .into_iter()
                .chain(edges.filter(|own| own.0 < trace.states.len()))
                .collect(),
        }
    };
    steps.into_iter().map(course).collect()
}

fn moves<'a>(model: &'a Network, trace: &Trace) -> Vec<Move<'a>> {
    let own = |Activity { step, machine, node, edges, heard }| Move {
        step,
        machine: machine.index(),
        edges: edges.into_iter().map(|position| Picture::edge_key(node, position)).collect(),
        heard: heard
            .into_iter()
            .map(|(by, signal)| (by.map(|id| id.index()), model.signals[signal].name.as_str()))
            .collect(),
    };
    activities(model, trace).into_iter().map(own).collect()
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
    // Without a `<`, no name can end the element.
    let data = serde_json::to_string(&scene).expect("a scene has no map").replace('<', "\\u003c");
    let table = preformatted(&trace_table(trace, 0));
    let player =
        format!("<div class=\"player\"><script type=\"application/json\">{data}</script></div>\n");
    folded(heading.trim_end_matches(':'), is_open, &(player + &table))
}

pub fn diagrams(model: &Network) -> String {
    let figure = |(number, machine): (usize, &Machine)| {
        let drawing = Picture::legible(model, machine)
            .map_or_else(|why| paragraph(&why), |own| svg_to_embed(&own));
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
