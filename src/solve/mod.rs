//! `csmv solve`: a model as a Markov chain or decision process, and its measures with guaranteed bounds.
//!
//! It starts from the simulator's compiled model, so that both give a measure the same meaning.

mod cones;
mod describe;
mod enabling;
mod explore;
mod hazards;
mod labels;
mod layout;
mod measures;
mod outcomes;
mod request;
mod situation;
mod slice;
mod stepper;
mod timers;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use cones::cones;
pub use describe::Decision;
use enabling::Rules;
use explore::{Explored, explore};
use hazards::foreseeable_draw;
use layout::Layout;
use measures::Measuring;
pub use measures::Value;
use outcomes::NO_PATH;
use rayon::prelude::*;
use request::Freedom;
pub use request::Refusal;
use serde::{Deserialize, Serialize};
pub use slice::needed_variables;

use crate::base::Span;
use crate::base::limits::Limits;
use crate::engine::markov::{Method, Optimum, Query, has_time_lock, timeless_states};
use crate::model::{Measure, Network, Quantity, Requirement};
use crate::simulate::{CompiledModel, prepared};

pub const USUAL_PRECISION: f64 = 1e-6;

#[derive(Clone, Debug)]
pub struct SolveRequest {
    /// What is left to an adversary, as `--free` names it.
    pub free: Vec<String>,
    pub precision: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SolvedMeasure {
    pub name: String,
    pub requirement: Requirement,
    /// One, or under `--free` the minimum and the maximum.
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Solution {
    pub is_continuous: bool,
    pub is_free: bool,
    pub precision: f64,
    /// The numbers of states and of transitions, if all have been listed.
    pub size: Option<[usize; 2]>,
    pub measures: Vec<SolvedMeasure>,
    #[serde(skip)]
    pub warnings: Vec<(Span, String)>,
    #[serde(skip)]
    pub phases: Vec<(String, Duration)>,
}

/// Whether an adversary can keep time from passing. If none can let it pass, that is an error.
fn can_stop_time(
    rules: &Rules<'_>,
    Explored { process, states, .. }: &Explored,
) -> Result<bool, Refusal> {
    let compiled = rules.compiled;
    let has_timeless_steps =
        rules.is_continuous() || compiled.model.extension.clocks.tick.is_some();
    let timeless = if has_timeless_steps { timeless_states(process) } else { Vec::new() };
    let Some(&first) = timeless.first().filter(|_| has_time_lock(process)) else {
        return Ok(!timeless.is_empty());
    };
    let node = |state: u32, machine: usize| {
        rules.layout.nodes[machine].get(&states[state as usize * rules.layout.words..]) as usize
    };
    let machines = 0..compiled.model.machines.len();
    let moving = machines.clone().find(|&machine| {
        timeless.iter().any(|&state| node(state, machine) != node(first, machine))
    });
    let span = moving
        .or(machines.min())
        .map(|machine| compiled.model.machines[machine].nodes[node(first, machine)].span);
    let help = Some("`csmv simulate` shows a run to it".to_owned());
    Err(Refusal::Error {
        span,
        message: "steps can go on for ever while no time passes".to_owned(),
        help,
    })
}

/// What is found out about one cone.
struct SolvedSlice {
    /// Each measure's, and under `--free` first the minimum and then the maximum.
    values: Vec<Value>,
    size: [usize; 2],
    has_choices: bool,
    listing_time: Duration,
}

fn optima(freedom: &Freedom) -> &'static [Optimum] {
    &[Optimum::Min, Optimum::Max][..1 + usize::from(freedom.is_any())]
}

fn solve_slice(
    slice: &Network,
    freedom: &Freedom,
    query: Query<'_>,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<SolvedSlice, Refusal> {
    let (started, compiled) = (Instant::now(), CompiledModel::new(slice));
    let rules = Rules::new(&compiled, Layout::new(&compiled, freedom)?, freedom);
    let explored = explore(&rules, query.limits, progress)?;
    let is_between_steps = |state: &&[u64]| rules.layout.path.get(state) as u64 == NO_PATH;
    let states = explored.states.chunks(rules.layout.words).filter(is_between_steps).count();
    let transitions = explored.process.all_branches().len() - explored.process.leaving(0).len();
    let listing_time = started.elapsed();
    let measuring = Measuring {
        rules: &rules,
        explored: &explored,
        can_stop_time: can_stop_time(&rules, &explored)?,
    };
    let questions = Vec::from_iter(
        (0..slice.extension.measures.len())
            .flat_map(|measure| optima(freedom).iter().map(move |&optimum| (measure, optimum))),
    );
    let limits = &query.limits.with_share_of_memory(
        1.0 / rayon::current_num_threads().min(questions.len()).max(1) as f64,
    );
    let open = Mutex::new(questions.clone());
    let report = |solved: Option<&(usize, Optimum)>| {
        let mut open = open.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|question| Some(question) != solved);
        let mut names = Vec::from_iter(
            open.iter().map(|&(measure, _)| slice.extension.measures[measure].name.as_str()),
        );
        names.dedup();
        progress(&format!("{states} states; still to solve: {}", names.join(", ")));
    };
    report(None);
    let value = |question @ &(measure, optimum): &(usize, Optimum)| {
        let value = measuring.value(measure, optimum, Query { limits, ..query });
        report(Some(question));
        value
    };
    let values = questions.par_iter().with_max_len(1).map(value).collect();
    Ok(SolvedSlice {
        values,
        size: [states, transitions],
        has_choices: !explored.process.is_chain(),
        listing_time,
    })
}

fn warnings(model: &Network, freedom: &Freedom) -> Vec<(Span, String)> {
    let compiled = CompiledModel::new(model);
    let mut warnings = if freedom.inputs { Vec::new() } else { compiled.warnings() };
    let delays =
        compiled.nodes.iter().flat_map(|node| &node.written.delay).map(|delay| &delay.drawn);
    let mut laws =
        delays.chain(compiled.pulses.iter().filter(|_| !freedom.inputs).map(|pulse| &pulse.value));
    let foreseen =
        laws.find_map(|law| foreseeable_draw(&model.extension, law)).filter(|_| freedom.is_any());
    let remark = "the adversary sees how far a random time such as this has come, so it may do better than a real one could";
    warnings.extend(foreseen.map(|draw| (draw.site.0, remark.to_owned())));
    warnings
}

/// It uses the threads of the present pool. A limit gives unknown values, and no error.
pub fn solve(
    model: &Network,
    request: &SolveRequest,
    limits: &Limits,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Solution, Refusal> {
    let (started, mut model) = (Instant::now(), prepared(model));
    let is_latency = |measure: &mut Measure| matches!(measure.quantity, Quantity::Latency { .. });
    let latencies = Vec::from_iter(model.extension.measures.extract_if(.., is_latency));
    if let ([], [latency, ..]) = (&model.extension.measures[..], &latencies[..]) {
        return Err(Refusal::unsolvable(latency.span, "all its measures are latencies"));
    }
    model.properties.clear();
    let freedom = Freedom::new(&model, &request.free)?;
    let unsolved = |measure: &Measure| SolvedMeasure {
        name: measure.name.clone(),
        requirement: measure.requirement,
        values: Vec::new(),
    };
    let mut solution = Solution {
        is_continuous: model.extension.continuous.is_some(),
        is_free: freedom.is_any(),
        precision: request.precision,
        size: Some([0, 0]),
        measures: model.extension.measures.iter().map(unsolved).collect(),
        warnings: warnings(&model, &freedom),
        ..Solution::default()
    };
    let left_out = |latency: &Measure| {
        (
            latency.span,
            format!("`{}` is left out: only `simulate` measures a latency", latency.name),
        )
    };
    solution.warnings.extend(latencies.iter().map(left_out));
    let query =
        Query { optimum: Optimum::Min, precision: request.precision, limits, method: Method::Any };
    let (values_per_measure, mut listing_time) = (optima(&freedom).len(), Duration::ZERO);
    let mut has_choices = false;
    for cone in cones(&model, freedom.is_any()) {
        let slice = cone.slice(&model);
        let values = match solve_slice(&slice, &freedom, query, progress) {
            Ok(solved) => {
                solution.size = solution.size.map(|size| {
                    [0, 1].map(|kind| {
                        size[kind] + solved.size[kind] * usize::from(!cone.lies_within_another)
                    })
                });
                has_choices |= solved.has_choices;
                listing_time += solved.listing_time;
                solved.values
            }
            Err(Refusal::Stopped(stop)) => {
                solution.size = None;
                let moving = slice
                    .machines
                    .iter()
                    .find(|machine| machine.nodes.iter().any(|node| !node.edges.is_empty()));
                let remark = format!(
                    "no measure depends on this machine, but it may have a fault, and the search for one has stopped: {stop}"
                );
                solution.warnings.extend(
                    moving
                        .filter(|_| cone.measures.is_empty())
                        .map(|machine| (machine.span, remark)),
                );
                vec![Value::stopped(stop); cone.measures.len() * values_per_measure]
            }
            Err(refusal) => return Err(refusal),
        };
        for (&measure, values) in cone.measures.iter().zip(values.chunks(values_per_measure)) {
            solution.measures[measure].values = values.to_vec();
        }
    }
    if freedom.is_any() && !has_choices && solution.size.is_some() {
        let remark = "--free leaves the adversary no choice that a measure depends on";
        solution
            .warnings
            .extend(model.extension.measures.first().map(|first| (first.span, remark.to_owned())));
    }
    solution.phases = vec![
        ("listing the states".to_owned(), listing_time),
        ("solving".to_owned(), started.elapsed() - listing_time),
    ];
    Ok(solution)
}
