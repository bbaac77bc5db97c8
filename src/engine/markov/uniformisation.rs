//! The probability of an [`Until`] within a window of continuous time, by uniformisation (Jensen, 1953):
//! all states wait for the *jumps* of one Poisson process, and at some of those stay as they are.

use super::bounds::{Bounds, NEGLIGIBLE, accurate_sum};
use super::instants::{Instants, Worth};
use super::process::{Branch, Optimum, Process, Query};
use super::reachability::Until;
use super::squaring::StageMatrix;
use super::stage::TimedRows;
use super::transient::{is_squared, last_values};
use crate::base::limits::{Result, Stop};

/// Keeps the chance of staying in a state well above the rounding errors.
const RATE_MARGIN: f64 = 1.02;
/// A Poisson weight below this share of the greatest is left out.
const LEAST_WEIGHT: f64 = 1e-135;
/// Beyond so many jumps, one by one, the rounding errors would be too large.
const MOST_JUMPS: f64 = 1e12;
/// Against an adversary, the jumps become more frequent only while they take at most this many branches.
const MOST_REFINED_WORK: f64 = 4e9;

const ENDS: [Bounds; 2] = [Bounds::ZERO, Bounds::ONE];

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

    /// Allows for its errors in `sums` of its weights, which lack the last `rest` of them.
    fn widened(&self, sums: Vec<Bounds>, rest: f64) -> Vec<Bounds> {
        let left_out = Bounds { low: 0.0, high: rest + NEGLIGIBLE / 4.0 };
        sums.into_iter()
            .map(|sum| (sum + left_out).widened(self.error).within(Bounds::PROBABILITY))
            .collect()
    }
}

/// A part of the time in which the formula asks the same of a run.
struct Period<'a> {
    process: &'a Process,
    instants: &'a Instants<'a>,
    /// By label, whether a run that ends there has the value 1 or 0.
    decided: Vec<Option<bool>>,
    /// The mean number of jumps, and by label the chance that one ends the wait.
    jumps: f64,
    leaving: Vec<f64>,
    margin: f64,
    query: Query<'a>,
}

impl<'a> Period<'a> {
    /// Jumps come `margin` times as often as the fastest state needs.
    fn new(
        instants: &'a Instants<'a>,
        decided: Vec<Option<bool>>,
        time: f64,
        margin: f64,
        query: Query<'a>,
    ) -> Self {
        let process = instants.process;
        let open = process
            .durations
            .iter()
            .zip(&decided)
            .filter(|(duration, value)| **duration > 0.0 && value.is_none());
        let pause = open.map(|(duration, _)| duration / margin).fold(f64::MAX, f64::min);
        let leaving = process.durations.iter().map(|duration| pause / duration).collect();
        Period { process, instants, decided, jumps: time / pause, leaving, margin, query }
    }

    /// A decided run has one of the values in `ends`, and `waiting` gives that of a branch that takes time.
    fn worth(&self, branch: &Branch, ends: [Bounds; 2], waiting: impl Fn() -> Bounds) -> Worth {
        match self.decided[branch.label as usize] {
            Some(is_one) => (ends[usize::from(is_one)], false),
            None if self.process.durations[branch.label as usize] == 0.0 => (Bounds::ZERO, true),
            None => (waiting(), false),
        }
    }

    /// Fills in `now` from the values of the states that wait.
    fn settle(&self, now: &mut [Bounds], ends: [Bounds; 2], waiting: &dyn Fn(u32) -> Bounds) {
        self.instants.settle(now, 1.0, self.query, |state, branch| {
            self.worth(branch, ends, || waiting(state))
        });
    }

    fn buffers(&self) -> [Vec<Bounds>; 2] {
        [(); 2].map(|()| vec![Bounds::ZERO; self.process.state_count() + ENDS.len()])
    }

    /// One jump, over the later values of the states and then the two `ends`.
    fn jump_matrix(&self) -> TimedRows {
        let (process, ends) = (self.process, self.process.state_count() as u32);
        // The error of a chance to stay is that of the chance to leave, over the margin.
        let error = (process.rounding + f64::EPSILON) * (self.margin - 1.0).recip().max(1.0);
        TimedRows::new(self.instants, error, &mut |state, &Branch { target, label, .. }| match (
            self.decided[label as usize],
            self.leaving[label as usize],
        ) {
            (Some(is_one), _) => [(ends + u32::from(is_one), 1.0), (state, 0.0)],
            (None, leaves) => [(target, leaves), (state, 1.0 - leaves)],
        })
    }

    /// Gives `now` the values one jump before `later`. Both have room for the `ends`. In between, a
    /// state that still waits gains what `gain` gives.
    fn jump(
        &self,
        matrix: &TimedRows,
        [now, later]: [&mut [Bounds]; 2],
        ends: [Bounds; 2],
        gain: &dyn Fn(&mut [Bounds]),
    ) {
        let states = self.process.state_count();
        later[states..].copy_from_slice(&ends);
        matrix.fill(&mut now[..states], later, self.query.optimum);
        gain(now);
        self.instants.complete(now, 1.0, self.query, |_, branch| {
            self.worth(branch, ends, || Bounds::PROBABILITY)
        });
    }

    /// The values at its start, from the `last` ones. Without `needs_all`, only state 0 gets one. An
    /// adversary here knows how many jumps are to come, so it does at least as well as a real one.
    fn foreseeing(&self, last: &[Bounds], needs_all: bool) -> Result<Vec<Bounds>> {
        let (poisson, query) = (Poisson::new(self.jumps, f64::EPSILON), self.query);
        let (matrix, mut rest, [mut now, mut later]) = (self.jump_matrix(), 1.0, self.buffers());
        let mut sums = vec![Bounds::ZERO; if needs_all { last.len() } else { 1 }];
        for jumps in 0..poisson.first + poisson.weights.len() as u64 {
            if jumps <= poisson.first || needs_all {
                query.limits.poll()?;
            } else if rest <= query.precision / 4.0 * sums[0].low || query.limits.poll().is_err() {
                break;
            }
            match jumps {
                0 => self.settle(&mut now, ENDS, &|state| last[state as usize]),
                _ => self.jump(&matrix, [&mut now, &mut later], ENDS, &|_| {}),
            }
            if let Some(at) = jumps.checked_sub(poisson.first).map(|at| at as usize) {
                sums.iter_mut()
                    .zip(&now)
                    .for_each(|(sum, &value)| *sum = *sum + value * poisson.weights[at]);
                rest = poisson.rests[at];
            }
            std::mem::swap(&mut now, &mut later);
        }
        Ok(poisson.widened(sums, rest))
    }

    /// As [`foreseeing`](Self::foreseeing), for an adversary who tells the time only by the jumps so
    /// far. A real one can do that too.
    fn counting(&self, last: &[Bounds]) -> Result<Vec<Bounds>> {
        let poisson = Poisson::new(self.jumps, f64::EPSILON);
        let (matrix, [mut now, mut later]) = (self.jump_matrix(), self.buffers());
        let is_open =
            |&state: &u32| self.decided[self.process.leaving(state)[0].label as usize].is_none();
        let waiting = Vec::from_iter(
            self.process.states().filter(|&state| !self.instants.has(state)).filter(is_open),
        );
        for jumps in (0..poisson.first + poisson.weights.len() as u64).rev() {
            self.query.limits.poll()?;
            let at = jumps.checked_sub(poisson.first).map(|at| at as usize);
            let (exactly, more) =
                at.map_or((0.0, 1.0), |at| (poisson.weights[at], poisson.rests[at]));
            let ends = [Bounds::ZERO, Bounds::exactly((exactly + more).min(1.0))];
            self.jump(&matrix, [&mut now, &mut later], ends, &|now| {
                for state in
                    waiting.iter().take_while(|_| exactly > 0.0).map(|&state| state as usize)
                {
                    now[state] = (now[state] + last[state] * exactly).widened(2.0 * f64::EPSILON);
                }
            });
            std::mem::swap(&mut now, &mut later);
        }
        later.truncate(last.len());
        Ok(poisson.widened(later, 0.0))
    }

    /// For a chain, with a matrix over the states in `waiting`.
    fn squared(&self, waiting: &[u32], last: &[Bounds]) -> Result<Vec<Bounds>> {
        let (limits, jump, [mut now, mut later]) =
            (self.query.limits, self.jump_matrix(), self.buffers());
        let of_waiting =
            |values: &[Bounds]| Vec::from_iter(waiting.iter().map(|&state| values[state as usize]));
        let spread_out = |values: &[Bounds], ends: [Bounds; 2], all: &mut [Bounds]| {
            self.settle(all, ends, &|state| {
                values[waiting.partition_point(|&other| other < state)]
            });
        };
        let mut stage = |values: &[Bounds]| {
            let ends = [values[waiting.len()], values[waiting.len() + 1]];
            spread_out(values, ends, &mut later);
            self.jump(&jump, [&mut now, &mut later], ends, &|_| {});
            limits.poll().map(|()| of_waiting(&now))
        };
        // More jumps than this are less likely than any entry that is kept.
        let matrix = StageMatrix::new(waiting.len(), 2.0 * self.jumps + 1000.0, &mut stage)?;
        self.settle(&mut now, ENDS, &|state| last[state as usize]);
        spread_out(
            &matrix.repeated_at_random(self.jumps, &of_waiting(&now), limits)?,
            ENDS,
            &mut later,
        );
        later.truncate(last.len());
        Ok(later)
    }
}

/// For a process that cannot go on for ever while no time passes. The branches of a state that waits
/// have one label.
///
/// An adversary knows the time. Its value lies between those of two simpler ones, which come closer
/// as the jumps become more frequent (Butkova, Hatefi, Hermanns and Krčál, ATVA 2015).
pub fn continuous_until(
    process: &Process,
    until: &Until,
    [start, end]: [f64; 2],
    query: Query<'_>,
) -> Result<Bounds> {
    let (instants, branches) = (Instants::new(process), process.all_branches().len());
    let waits = |state: &u32| {
        process.leaving(*state).iter().any(|branch| process.durations[branch.label as usize] > 0.0)
    };
    let (waiting, last) =
        (Vec::from_iter(process.states().filter(waits)), last_values(process, until, end, query));
    let (mut margin, mut found) = (RATE_MARGIN, Bounds::PROBABILITY);
    loop {
        let (mut values, mut work) = (last.clone(), 0.0);
        for (is_inside, time) in [(true, end - start), (false, start)] {
            if time.is_infinite() || time == 0.0 && !is_inside {
                continue;
            }
            let decided = until.holds.iter().zip(&until.is_goal).map(|(&holds, &is_goal)| {
                (is_inside && is_goal || !holds)
                    .then_some((is_inside && is_goal) != until.is_negated)
            });
            let period = |margin: f64| {
                Period::new(&instants, decided.clone().collect(), time, margin, query)
            };
            let (plain, needs_all) = (period(margin), is_inside && start > 0.0);
            work += plain.jumps * branches as f64;
            let earlier = match process.is_chain() {
                true if is_squared(waiting.len(), branches, plain.jumps, query) => {
                    period(2.0).squared(&waiting, &values)
                }
                _ if plain.jumps > MOST_JUMPS => Err(Stop::Effort),
                true => plain.foreseeing(&values, needs_all),
                false => match rayon::join(
                    || plain.foreseeing(&values, needs_all),
                    || plain.counting(&values),
                ) {
                    (Ok(best), Ok(attained)) => Ok(best
                        .into_iter()
                        .zip(attained)
                        .map(|(best, attained)| match query.optimum {
                            Optimum::Max => Bounds { low: attained.low, ..best },
                            Optimum::Min => Bounds { high: attained.high, ..best },
                        })
                        .collect()),
                    (Err(stop), _) | (_, Err(stop)) => Err(stop),
                },
            };
            values = match earlier {
                Err(_) if margin > RATE_MARGIN => return Ok(found),
                earlier => earlier?,
            };
        }
        let has_narrowed = values[0].high - values[0].low < found.high - found.low;
        found = found.within(values[0]);
        if process.is_chain()
            || found.is_precise(query.precision)
            || !has_narrowed
            || 4.0 * work > MOST_REFINED_WORK
        {
            return Ok(found);
        }
        margin *= 4.0;
    }
}
