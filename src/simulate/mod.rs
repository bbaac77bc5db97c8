//! Stochastic runs of a model, and what they measure.
//!
//! Each run has a random stream of its own, and results are added up in the order of the runs, so
//! a seed gives the same numbers at any thread count.

mod accumulator;
mod compiled_model;
mod estimate;
mod inputs;
mod random_stream;
mod run_state;
mod sample;
mod simulator;

use std::sync::atomic::{AtomicU64, Ordering};

pub use compiled_model::{CompiledEdge, CompiledModel, CompiledNode, GuardEntry};
pub use estimate::Estimate;
use estimate::{MeasureHeader, MeasureStatistics, estimates};
pub use inputs::{as_input, as_probability};
use rayon::prelude::*;
pub use sample::Histogram;
use sample::Sample;
use serde::{Deserialize, Serialize};
use simulator::{RunAborted, Simulator};

use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Stop, with_stack};
use crate::base::{Diagnostic, Span};
use crate::model::semantics::{Fault, Trace};
use crate::model::{Atom, Formula, Measure, NO_FAULT, Network, Quantity, Settings};

const DEFAULT_RUNS: u64 = 10;
const DEFAULT_END: f64 = 10_000.0;
/// How many runs are in memory at once.
const RUNS_PER_BATCH: u64 = 2048;
pub const MOST_RUNS_FOR_PRECISION: u64 = 10_000_000;
const LAST_STEPS: u64 = 20;
/// A recorded run has at most this many steps, and this many values in all.
const MOST_RECORDED_STEPS: u64 = 100_000;
const MOST_RECORDED_VALUES: u64 = 5_000_000;
/// About what a simulator takes for a variable, or for one element of an array.
const BYTES_PER_SLOT: usize = 24;
const MOST_DEFAULT_MEASURES: usize = 20;
/// Sums of the squares of larger ones would overflow.
const LARGEST_SAMPLE: f64 = 1e140;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Experiment {
    pub runs: u64,
    pub until: f64,
    pub warmup: f64,
    pub seed: u64,
    /// The half-width that every interval is to have, as a share of its mean.
    pub precision: Option<f64>,
    /// Keep the first run, or the one with the violation.
    pub records: bool,
    /// Set in a shard: the number of runs in earlier shards. A shard keeps its samples for merging.
    pub runs_before: Option<u64>,
}

impl Experiment {
    /// `overrides` take precedence over the model's own settings.
    pub fn new(
        model: &Network,
        overrides: Settings,
        fresh_seed: u64,
    ) -> Result<Experiment, Diagnostic> {
        let settings = model.extension.settings;
        let (until, warmup) = (
            overrides.until.or(settings.until).unwrap_or(DEFAULT_END),
            overrides.warmup.or(settings.warmup).unwrap_or(0.0),
        );
        if !(0.0..until).contains(&warmup) {
            let error = Diagnostic::error(format!(
                "the warm-up, {warmup}, must end before the run does, at {until}"
            ));
            return Err(error.with_help(Some("set `--warmup` or `--until`".to_owned())));
        } else if until > 1e15 {
            return Err(Diagnostic::error("a run lasts at most until 1e15"));
        }
        let (runs, seed) = (
            overrides.runs.or(settings.runs).unwrap_or(DEFAULT_RUNS),
            overrides.seed.or(settings.seed).unwrap_or(fresh_seed),
        );
        Ok(Experiment {
            runs,
            until,
            warmup,
            seed,
            precision: None,
            records: false,
            runs_before: None,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Violation {
    pub property: String,
    pub message: String,
    pub span: Span,
    /// From 1.
    pub run: u64,
    pub time: f64,
    pub last_steps: Trace,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Simulation {
    pub runs: u64,
    pub steps: u64,
    /// Empty after a violation.
    pub estimates: Vec<Estimate>,
    /// The properties that were watched.
    pub watched: Vec<String>,
    pub violation: Option<Violation>,
    pub stop: Option<Stop>,
    pub lacks_precision: bool,
    pub recording: Option<Trace>,
    /// By measure.
    pub headings: Vec<MeasureHeader>,
    /// By run and measure, in a shard.
    pub samples: Vec<Vec<Sample>>,
    pub warnings: Vec<(Span, String)>,
}

impl Simulation {
    /// Appends the runs of the next shard.
    pub fn append(&mut self, later: Simulation) {
        if self.violation.is_none() && self.stop.is_none() {
            (self.runs, self.steps) = (self.runs + later.runs, self.steps + later.steps);
            (self.violation, self.stop) = (later.violation, later.stop);
            self.samples.extend(later.samples);
        } else if self.violation.is_none() {
            self.violation = later.violation;
        }
    }

    /// Recomputes the estimates from the samples, and empties those.
    pub fn add_up(&mut self) {
        let mut statistics: Vec<MeasureStatistics> =
            self.headings.iter().map(|_| MeasureStatistics::default()).collect();
        self.samples.drain(..).for_each(|run| {
            statistics.iter_mut().zip(&run).for_each(|(measure, sample)| measure.add(sample))
        });
        self.estimates = if self.violation.is_none() {
            estimates(&self.headings, &statistics)
        } else {
            Vec::new()
        };
    }
}

/// A copy of the model in which each `else` is a guard, with default measures if it has none.
pub fn prepared(model: &Network) -> Network {
    let mut model = model.clone();
    for node in model.machines.iter_mut().flat_map(|machine| &mut machine.nodes) {
        let none_holds = node.edges.iter().any(|edge| edge.is_else).then(|| node.none_holds());
        node.edges
            .iter_mut()
            .filter(|edge| edge.is_else)
            .for_each(|edge| edge.guards.extend(none_holds.clone()));
    }
    // A run itself sees to it that time passes only as the invariants allow.
    if model.extension.clocks.time_can_pass.is_some() {
        model.assumptions.pop();
    }
    if model.extension.measures.is_empty() {
        let emitted = model.signal_ids().zip(&model.signals).filter(|(_, signal)| !signal.is_input);
        let share = |(id, signal): (_, &crate::model::Signal)| Measure {
            name: signal.name.clone(),
            quantity: Quantity::Share(Formula::Atom(Atom::Signal(id))),
            requirement: Default::default(),
            span: signal.span,
        };
        model.extension.measures = emitted.take(MOST_DEFAULT_MEASURES).map(share).collect();
    }
    model
}

/// `progress` is told how many runs are done, and how many are planned.
pub fn simulate(
    model: &Network,
    experiment: &Experiment,
    limits: &Limits,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Simulation {
    let model = prepared(model);
    let compiled = CompiledModel::new(&model);
    let mut statistics: Vec<MeasureStatistics> =
        model.extension.measures.iter().map(|_| MeasureStatistics::default()).collect();
    let mut result = Simulation {
        watched: compiled.watched(),
        warnings: compiled.warnings(),
        headings: model
            .extension
            .measures
            .iter()
            .map(|measure| MeasureHeader::of(measure, experiment.until))
            .collect(),
        ..Simulation::default()
    };
    let first = experiment.runs_before.unwrap_or_default();
    let (mut planned, done, first_aborted) =
        (experiment.runs, AtomicU64::new(0), AtomicU64::new(u64::MAX));
    let new_simulator = || Simulator::new(&compiled, experiment, limits, &first_aborted);
    let bytes_per_run = size_of::<Vec<Sample>>() + statistics.len() * size_of::<Sample>();
    let simulator_bytes =
        rayon::current_num_threads() * model.extension.initial.len() * BYTES_PER_SLOT;
    let mut unrecorded = None;
    'batches: while result.runs < planned {
        let batch = (planned - result.runs).min(RUNS_PER_BATCH) as usize;
        if (simulator_bytes + (result.samples.len() + batch) * bytes_per_run) as u64 > limits.memory
        {
            result.stop = Some(Stop::Memory);
            break;
        }
        let make_run = |simulator: &mut Simulator<'_>, offset: usize| {
            let run = first + result.runs + offset as u64;
            // Once the time is up no run starts, so a simulator that was stopped is not used again.
            let ended = limits
                .poll()
                .and_then(|()| with_stack(4 << 20, || enforcing(limits, || simulator.run(run))))
                .unwrap_or_else(|stop| Err(RunAborted::Stopped(stop)))
                .and_then(|samples| {
                    check_range(samples, &model.extension.measures, experiment.until)
                });
            if ended.is_err() {
                first_aborted.fetch_min(run, Ordering::Relaxed);
            }
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, planned);
            (simulator.steps, simulator.take_valueless(), ended)
        };
        let ends: Vec<_> = (0..batch)
            .into_par_iter()
            .with_max_len(batch.div_ceil(64))
            .map_init(new_simulator, make_run)
            .collect();
        for (run, (steps, valueless, ended)) in (first + result.runs..).zip(ends) {
            for Fault { span, message } in valueless {
                if result.warnings.iter().all(|(known, _)| *known != span) {
                    let message = format!(
                        "a predicate has no value in a state of a run, and counts as false there: {message}"
                    );
                    result.warnings.push((span, message));
                }
            }
            match ended {
                Err(RunAborted::Stopped(stop)) => result.stop = result.stop.or(Some(stop)),
                // Runs after an unfinished one would bias the means, so only their violations count.
                Ok(_) if result.stop.is_some() => {}
                Ok(samples) => {
                    statistics
                        .iter_mut()
                        .zip(&samples)
                        .for_each(|(measure, sample)| measure.add(sample));
                    result.samples.extend(experiment.runs_before.map(|_| samples));
                }
                Err(RunAborted::Violated(violation)) => {
                    let from = steps.saturating_sub(LAST_STEPS);
                    let recorded = new_simulator().record(run, from, u64::MAX);
                    unrecorded = recorded.as_ref().err().copied();
                    let last_steps = recorded.unwrap_or_default();
                    result.violation = Some(Violation { run: run + 1, last_steps, ..*violation });
                }
            }
            if result.stop.is_none() {
                (result.runs, result.steps) = (result.runs + 1, result.steps + steps);
            }
            if result.violation.is_some() {
                break 'batches;
            }
        }
        if result.stop.is_some() {
            break;
        }
        if let Some(precision) = experiment.precision.filter(|_| result.runs == planned) {
            let excess = statistics
                .iter()
                .zip(&result.headings)
                .map(|(measure, header)| measure.excess_width(header, precision))
                .fold(0.0, f64::max);
            // The width falls with the square root of the number of runs.
            let wanted = (planned as f64 * (1.1 * excess * excess).min(8.0)).ceil() as u64;
            planned = if excess > 1.0 {
                wanted.clamp(planned, MOST_RUNS_FOR_PRECISION.max(planned))
            } else {
                planned
            };
            result.lacks_precision = excess > 1.0;
        }
    }
    if result.violation.is_none() {
        result.estimates = estimates(&result.headings, &statistics);
    }
    for measure in &model.extension.measures {
        if let Quantity::Probability { window, .. } = measure.quantity
            && window.iter().any(|&end| end.is_finite() && end >= experiment.until)
        {
            let message = format!(
                "`{}` looks beyond a run, which ends just before {}; raise `until`",
                measure.name, experiment.until
            );
            result.warnings.push((measure.span, message));
        }
    }
    if experiment.records && unrecorded.is_none() {
        let recorded = record_on(&model, new_simulator(), result.violation.as_ref());
        unrecorded = recorded.as_ref().err().copied();
        result.recording = recorded.ok();
    }
    result.stop = result.stop.or(unrecorded);
    result
}

fn check_range(
    samples: Vec<Sample>,
    measures: &[Measure],
    time: f64,
) -> Result<Vec<Sample>, RunAborted> {
    let is_usable = |sample: &Sample| {
        sample
            .value
            .iter()
            .chain(sample.halves.iter().flatten())
            .all(|value| value.abs() <= LARGEST_SAMPLE)
    };
    let Some(Measure { name, span, .. }) =
        samples.iter().position(|sample| !is_usable(sample)).map(|at| &measures[at])
    else {
        return Ok(samples);
    };
    Err(RunAborted::Violated(Box::new(Violation {
        property: NO_FAULT.to_owned(),
        message: format!("the measure `{name}` is beyond {LARGEST_SAMPLE:e}"),
        span: *span,
        run: 0,
        time,
        last_steps: Trace::default(),
    })))
}

fn record_on(
    model: &Network,
    simulator: Simulator<'_>,
    violation: Option<&Violation>,
) -> Result<Trace, Stop> {
    let width = (model.machines.len() + model.extension.initial.len()) as u64;
    let most = MOST_RECORDED_STEPS.min(MOST_RECORDED_VALUES / width).max(LAST_STEPS);
    match violation.map(|violation| {
        (
            violation.run - 1,
            violation.last_steps.first_step + violation.last_steps.inputs.len() as u64,
        )
    }) {
        Some((run, steps)) => simulator.record(run, steps.saturating_sub(most), u64::MAX),
        None => simulator.record(0, 0, most),
    }
}

/// What [`simulate`] would have recorded.
pub fn record(
    model: &Network,
    experiment: &Experiment,
    violation: Option<&Violation>,
) -> Option<Trace> {
    let (model, limits, first_aborted) =
        (prepared(model), Limits::default(), AtomicU64::new(u64::MAX));
    record_on(
        &model,
        Simulator::new(&CompiledModel::new(&model), experiment, &limits, &first_aborted),
        violation,
    )
    .ok()
}
