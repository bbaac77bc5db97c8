//! The probability of an [`Until`] whose goal must be met within a window of steps, by backward induction.

use std::collections::VecDeque;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::bounds::Bounds;
use super::instants::Instants;
use super::process::{Branch, Method, NONE, Process, Query};
use super::reachability::{Until, until_probability};
use super::squaring::{StageMatrix, is_worthwhile};
use super::stage::TimedRows;
use crate::base::limits::{Result, Stop};

/// An `f64` cannot count more stages.
const MOST_STAGES: f64 = 4e15;

pub fn is_squared(states: usize, branches: usize, stages: f64, query: Query<'_>) -> bool {
    (1.0..MOST_STAGES).contains(&stages)
        && (query.method.is_linear_algebra()
            || query.method == Method::Any && is_worthwhile(states, branches, stages, query.limits))
}

/// Whether a branch at `time` meets the goal of `until` within the window.
#[inline(always)]
fn meets(
    process: &Process,
    until: &Until,
    label: usize,
    time: f64,
    [start, end]: [f64; 2],
) -> bool {
    let first = time.max(start);
    until.is_goal[label]
        && first <= end
        && (first == time || until.holds[label] && first < time + process.durations[label])
}

/// As [`discrete_until`], for a chain in which no branch takes more than one unit.
fn squared_until(
    chain: &Process,
    until: &Until,
    window: [f64; 2],
    horizon: f64,
    query: Query<'_>,
) -> Result<Bounds> {
    let timed =
        chain.all_branches().iter().filter(|branch| chain.durations[branch.label as usize] > 0.0);
    let mut entered = Vec::from_iter(timed.map(|branch| branch.target).chain([0]));
    entered.sort_unstable();
    entered.dedup();
    let (instants, mut now) = (Instants::new(chain), last_values(chain, until, window[1], query));
    let of_entered =
        |values: &[Bounds]| Vec::from_iter(entered.iter().map(|&state| values[state as usize]));
    let mut values = of_entered(&now);
    // The stages differ only at the start of the window.
    let borders = [horizon, window[0].ceil().min(horizon), window[0].floor().min(horizon), 0.0];
    for &[later, time] in borders.array_windows().filter(|[later, time]| time < later) {
        let mut stage = |later: &[Bounds]| {
            instants.settle(&mut now, 1.0, query, |_, &Branch { target, label, .. }| {
                let is_met = meets(chain, until, label as usize, time, window);
                match chain.durations[label as usize] {
                    _ if is_met || !until.holds[label as usize] => {
                        (later[entered.len() + usize::from(is_met != until.is_negated)], false)
                    }
                    0.0 => (Bounds::ZERO, true),
                    _ => (later[entered.partition_point(|&other| other < target)], false),
                }
            });
            query.limits.poll().map(|()| of_entered(&now))
        };
        let matrix = StageMatrix::new(entered.len(), later - time, &mut stage)?;
        values = matrix.repeated((later - time) as u64, &values, query.limits)?;
    }
    Ok(values[0])
}

/// The values from the end of the window on, or from its start if it has no end.
pub fn last_values(process: &Process, until: &Until, end: f64, query: Query<'_>) -> Vec<Bounds> {
    match end.is_finite() {
        true => vec![until.value(false); process.state_count()],
        false => until_probability(process, until, true, query).values,
    }
}

/// For time in whole units. With `has_ticks` a state lasts from one tick to the next, and otherwise it
/// is seen only at a whole time. The process cannot go on for ever while no time passes.
pub fn discrete_until(
    process: &Process,
    until: &Until,
    [start, end]: [f64; 2],
    has_ticks: bool,
    query: Query<'_>,
) -> Result<Bounds> {
    let start = if has_ticks { start } else { start.ceil() };
    let horizon = if end.is_finite() { end.floor() + 1.0 } else { start.ceil() };
    let branches = process.all_branches();
    let waits: f64 = branches
        .iter()
        .map(|branch| (process.durations[branch.label as usize] - 1.0).max(0.0))
        .sum();
    if process.is_chain()
        && is_squared(
            (process.state_count() as f64 + waits) as usize,
            branches.len(),
            horizon,
            query,
        )
    {
        return squared_until(&process.with_unit_waits(), until, [start, end], horizon, query);
    }
    let last = last_values(process, until, end, query);
    // Only the target of a long wait needs more of its later values than the next one.
    let (mut history_of, mut histories) =
        (vec![NONE; process.state_count()], Vec::<(u32, usize, VecDeque<Bounds>)>::new());
    for branch in process.all_branches() {
        let (duration, history) =
            (process.durations[branch.label as usize], &mut history_of[branch.target as usize]);
        if duration > 1.0 && duration < horizon {
            if *history == NONE {
                *history = histories.len() as u32;
                histories.push((branch.target, 0, VecDeque::new()));
            }
            histories[*history as usize].1 = histories[*history as usize].1.max(duration as usize);
        }
    }
    let kept: usize = histories.iter().map(|history| history.1).sum();
    if (2 * kept * size_of::<Bounds>()) as u64 > query.limits.memory {
        return Err(Stop::Memory);
    }
    // A branch that is more than a plain step has its value in a slot after those of the states.
    let (instants, states, goes_on) =
        (Instants::new(process), process.state_count(), until.goes_on());
    let mut special = IndexSet::<(u32, u32), FxBuildHasher>::default();
    let rows = TimedRows::new(&instants, 0.0, &mut |_, &Branch { target, label, .. }| {
        let is_plain = goes_on[label as usize] && process.durations[label as usize] == 1.0;
        let is_always_decided =
            !until.holds[label as usize] || until.is_goal[label as usize] && start == 0.0;
        let key = (if is_always_decided { 0 } else { target }, label);
        [
            (if is_plain { target } else { (states + special.insert_full(key).0) as u32 }, 1.0),
            (0, 0.0),
        ]
    });
    let mut later = [&last[..], &vec![Bounds::ZERO; special.len()]].concat();
    let mut now = later.clone();
    for time in (0..horizon as u64).rev().map(|time| time as f64) {
        // With no lower bound on the time, the stages so far give the value for an earlier end.
        let so_far = if until.is_negated {
            Bounds { low: 0.0, ..later[0] }
        } else {
            Bounds { high: 1.0, ..later[0] }
        };
        match query.limits.poll() {
            polled if start == 0.0 && (polled.is_err() || so_far.is_precise(query.precision)) => {
                return Ok(so_far.within(Bounds::PROBABILITY));
            }
            polled => polled?,
        }
        let worth = |later: &[Bounds], target: usize, label: usize| {
            let (duration, is_met) =
                (process.durations[label], meets(process, until, label, time, [start, end]));
            match duration {
                _ if is_met || !until.holds[label] => (until.value(is_met), false),
                0.0 => (Bounds::ZERO, true),
                1.0 => (later[target], false),
                _ if time + duration >= horizon => (last[target], false),
                _ => (histories[history_of[target] as usize].2[duration as usize - 1], false),
            }
        };
        for (slot, &(target, label)) in (states..).zip(&special) {
            later[slot] = worth(&later, target as usize, label as usize).0;
        }
        rows.fill(&mut now[..states], &later, query.optimum);
        instants.complete(&mut now, 1.0, query, |_, branch| {
            worth(&later, branch.target as usize, branch.label as usize)
        });
        for (state, length, values) in &mut histories {
            values.truncate(*length - 1);
            values.push_front(now[*state as usize]);
        }
        std::mem::swap(&mut now, &mut later);
    }
    Ok(later[0].within(Bounds::PROBABILITY))
}
