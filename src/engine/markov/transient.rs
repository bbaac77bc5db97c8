//! The probability of an [`Until`] whose goal must be met within a window of time, by backward induction.

use std::collections::VecDeque;

use super::bounds::{Bounds, NEGLIGIBLE, accurate_sum};
use super::instants::Instants;
use super::process::{Branch, NONE, Process, Query};
use super::reachability::{Until, until_probability};
use crate::base::limits::{Result, Stop};

/// Keeps the chance of staying in a state well above the rounding errors.
const RATE_MARGIN: f64 = 1.02;
/// A Poisson weight below this share of the greatest is left out.
const LEAST_WEIGHT: f64 = 1e-185;

/// The values from the end of the window on, or from its start if it has no end.
fn last_values(process: &Process, until: &Until, end: f64, query: Query<'_>) -> Vec<Bounds> {
    match end.is_finite() {
        true => vec![until.value(false); process.state_count()],
        false => until_probability(process, until, query).values,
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
    let (start, last) =
        (if has_ticks { start } else { start.ceil() }, last_values(process, until, end, query));
    let horizon = if end.is_finite() { end.floor() + 1.0 } else { start.ceil() };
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
    let (instants, mut now, mut later) = (Instants::new(process), last.clone(), last.clone());
    for time in (0..horizon as u64).rev().map(|time| time as f64) {
        query.limits.poll()?;
        let first = time.max(start);
        instants.settle(&mut now, 1.0, query, |_, &Branch { target, label, .. }| {
            let (target, label) = (target as usize, label as usize);
            let (duration, holds) = (process.durations[label], until.holds[label]);
            let is_met = until.is_goal[label]
                && first <= end
                && (first == time || holds && first < time + duration);
            match duration {
                _ if is_met || !holds => (until.value(is_met), false),
                0.0 => (Bounds::ZERO, true),
                1.0 => (later[target], false),
                _ if time + duration >= horizon => (last[target], false),
                _ => (histories[history_of[target] as usize].2[duration as usize - 1], false),
            }
        });
        for (state, length, values) in &mut histories {
            values.truncate(*length - 1);
            values.push_front(now[*state as usize]);
        }
        std::mem::swap(&mut now, &mut later);
    }
    Ok(later[0])
}

/// The Poisson probabilities from some count on, which leave out less than [`NEGLIGIBLE`].
struct Poisson {
    first: u64,
    weights: Vec<f64>,
    /// By weight, the sum of the later ones.
    rests: Vec<f64>,
    error: f64,
}

impl Poisson {
    /// Outward from the mode, as in Fox and Glynn, "Computing Poisson probabilities" (1988).
    fn new(mean: f64, rounding: f64) -> Poisson {
        let side = |ratio: &dyn Fn(f64) -> f64| {
            let weights = (1..).scan(1.0, |weight, distance| {
                Some(*weight * ratio(f64::from(distance))).inspect(|next| *weight = *next)
            });
            Vec::from_iter(weights.take_while(|&weight| weight > LEAST_WEIGHT))
        };
        let mode = mean.floor();
        let mut weights = side(&|distance| (mode + 1.0 - distance) / mean);
        let first = mode as u64 - weights.len() as u64;
        weights.reverse();
        weights.extend([1.0].into_iter().chain(side(&|distance| mean / (mode + distance))));
        let total = accurate_sum(weights.iter().copied());
        weights.iter_mut().for_each(|weight| *weight /= total);
        let mut rests = vec![0.0; weights.len()];
        (1..weights.len()).rev().for_each(|at| rests[at - 1] = rests[at] + weights[at]);
        Poisson {
            first,
            error: weights.len() as f64 * (8.0 * f64::EPSILON + rounding),
            weights,
            rests,
        }
    }
}

/// Uniformisation (Jensen, 1953). `decided` gives by label the value of a run that ends there, and
/// `last` by state the value at the end of `time`. Without `needs_all`, only state 0 gets its value.
fn uniformise(
    process: &Process,
    decided: &[Option<Bounds>],
    last: &[Bounds],
    (time, needs_all): (f64, bool),
    query: Query<'_>,
) -> Result<Vec<Bounds>> {
    let open = process
        .durations
        .iter()
        .zip(decided)
        .filter(|(duration, value)| **duration > 0.0 && value.is_none());
    let jump = open.map(|(duration, _)| duration / RATE_MARGIN).fold(f64::MAX, f64::min);
    if time / jump > 1e12 {
        return Err(Stop::Effort);
    }
    let (poisson, instants) = (Poisson::new(time / jump, f64::EPSILON), Instants::new(process));
    let leaving = Vec::from_iter(process.durations.iter().map(|duration| jump / duration));
    let (mut now, mut later) = (last.to_vec(), last.to_vec());
    let mut sums = vec![Bounds::ZERO; if needs_all { last.len() } else { 1 }];
    // The error of a chance to stay is that of the chance to leave, over the margin.
    let (error, mut rest) = (process.rounding * RATE_MARGIN / (RATE_MARGIN - 1.0), 1.0);
    for jumps in 0..poisson.first + poisson.weights.len() as u64 {
        if jumps <= poisson.first || needs_all {
            query.limits.poll()?;
        } else if rest <= query.precision * sums[0].low || query.limits.poll().is_err() {
            break;
        }
        instants.settle(&mut now, 1.0, query, |state, &Branch { target, label, .. }| {
            match (decided[label as usize], leaving[label as usize]) {
                (Some(value), _) => (value, false),
                (_, f64::INFINITY) => (Bounds::ZERO, true),
                _ if jumps == 0 => (last[state as usize], false),
                (_, leaves) => {
                    let error = if leaves < 0.5 { 2.0 * process.rounding } else { error };
                    (
                        (later[target as usize] * leaves + later[state as usize] * (1.0 - leaves))
                            .widened(error),
                        false,
                    )
                }
            }
        });
        if let Some(at) = jumps.checked_sub(poisson.first).map(|at| at as usize) {
            sums.iter_mut()
                .zip(&now)
                .for_each(|(sum, &value)| *sum = *sum + value * poisson.weights[at]);
            rest = poisson.rests[at];
        }
        std::mem::swap(&mut now, &mut later);
    }
    let left_out = Bounds { low: 0.0, high: rest + NEGLIGIBLE / 4.0 };
    Ok(sums
        .into_iter()
        .map(|sum| (sum + left_out).widened(poisson.error).within(Bounds { low: 0.0, high: 1.0 }))
        .collect())
}

/// For a chain in continuous time that cannot go on for ever while no time passes.
pub fn continuous_until(
    process: &Process,
    until: &Until,
    [start, end]: [f64; 2],
    query: Query<'_>,
) -> Result<Bounds> {
    let decided = |is_inside: bool| {
        let value = |(&holds, &is_goal): (&bool, &bool)| {
            (is_inside && is_goal || !holds).then(|| until.value(is_inside && is_goal))
        };
        Vec::from_iter(until.holds.iter().zip(&until.is_goal).map(value))
    };
    let mut values = last_values(process, until, end, query);
    if end.is_finite() {
        values = uniformise(process, &decided(true), &values, (end - start, start > 0.0), query)?;
    }
    if start > 0.0 {
        values = uniformise(process, &decided(false), &values, (start, false), query)?;
    }
    Ok(values[0])
}
