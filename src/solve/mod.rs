//! `csmv solve`: a model as a Markov chain or decision process, and its measures with guaranteed bounds.
//!
//! It starts from the simulator's compiled model, so that both give a measure the same meaning.

mod describe;
mod enabling;
mod explore;
mod labels;
mod layout;
mod measures;
mod outcomes;
mod request;
mod situation;
mod slice;
mod stepper;
mod timers;

use std::time::{Duration, Instant};

pub use describe::Decision;
use enabling::Rules;
use explore::{Explored, explore};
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
use crate::engine::markov::{Optimum, Query, has_time_lock, timeless_states};
use crate::model::code::{Code, CodeKind, Distribution};
use crate::model::{Measure, Network, Quantity, Requirement};
use crate::simulate::{CompiledModel, prepared};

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

/// It uses the threads of the present pool. A limit gives unknown values, and no error.
pub fn solve(
    model: &Network,
    request: &SolveRequest,
    limits: &Limits,
) -> Result<Solution, Refusal> {
    let (started, mut model) = (Instant::now(), prepared(model));
    let is_latency = |measure: &mut Measure| matches!(measure.quantity, Quantity::Latency { .. });
    let latencies = Vec::from_iter(model.extension.measures.extract_if(.., is_latency));
    model.properties.clear();
    let (compiled, freedom) = (CompiledModel::new(&model), Freedom::new(&model, &request.free)?);
    let mut solution = Solution {
        is_continuous: model.extension.continuous.is_some(),
        is_free: freedom.is_any(),
        precision: request.precision,
        warnings: if freedom.inputs { Vec::new() } else { compiled.warnings() },
        ..Solution::default()
    };
    let left_out = |latency: &Measure| {
        (
            latency.span,
            format!("`{}` is left out: only `simulate` measures a latency", latency.name),
        )
    };
    solution.warnings.extend(latencies.iter().map(left_out));
    let delays =
        compiled.nodes.iter().flat_map(|node| &node.written.delay).map(|delay| &delay.drawn);
    let laws =
        delays.chain(compiled.pulses.iter().filter(|_| !freedom.inputs).map(|pulse| &pulse.value));
    let reveals = |part: &&Code| matches!(part.kind, CodeKind::Draw(law, _) if law != Distribution::Exponential || !solution.is_continuous);
    let known = model.extension.reach(laws).into_iter().find(reveals).filter(|_| solution.is_free);
    let remark = "the adversary knows what remains of a random time such as this, so it may do better than a real one could";
    solution.warnings.extend(known.map(|draw| (draw.site.0, remark.to_owned())));
    let optima = &[Optimum::Min, Optimum::Max][..1 + usize::from(solution.is_free)];
    let questions = Vec::from_iter(
        (0..model.extension.measures.len())
            .flat_map(|measure| optima.iter().map(move |&optimum| (measure, optimum))),
    );
    let rules = Rules::new(&compiled, Layout::new(&compiled, &freedom)?, freedom);
    let values: Vec<Value> = match explore(&rules, limits) {
        Err(Refusal::Stopped(stop)) => vec![Value::stopped(stop); questions.len()],
        Err(refusal) => return Err(refusal),
        Ok(explored) => {
            let is_between_steps = |state: &&[u64]| rules.layout.path.get(state) as u64 == NO_PATH;
            let states =
                explored.states.chunks(rules.layout.words).filter(is_between_steps).count();
            solution.size = Some([
                states,
                explored.process.all_branches().len() - explored.process.leaving(0).len(),
            ]);
            let listing_time = started.elapsed();
            let measuring = Measuring {
                rules: &rules,
                explored: &explored,
                can_stop_time: can_stop_time(&rules, &explored)?,
            };
            let limits = &limits.with_share_of_memory(
                1.0 / rayon::current_num_threads().min(questions.len()).max(1) as f64,
            );
            let query = Query {
                optimum: Optimum::Min,
                precision: request.precision,
                limits,
                eliminates: true,
            };
            let values = questions
                .par_iter()
                .with_max_len(1)
                .map(|&(measure, optimum)| measuring.value(measure, optimum, query))
                .collect();
            solution.phases = vec![
                ("listing the states".to_owned(), listing_time),
                ("solving".to_owned(), started.elapsed() - listing_time),
            ];
            values
        }
    };
    let named = model.extension.measures.iter().zip(values.chunks(optima.len()));
    solution.measures = named
        .map(|(measure, values)| SolvedMeasure {
            name: measure.name.clone(),
            requirement: measure.requirement,
            values: values.to_vec(),
        })
        .collect();
    Ok(solution)
}
