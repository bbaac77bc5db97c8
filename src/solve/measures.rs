//! Turns each measure into a question about the explored process, and its answer into a value.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::describe::{Decision, describe};
use super::enabling::Rules;
use super::explore::Explored;
use super::labels::FIRST_MEASURE;
use crate::base::limits::Stop;
use crate::engine::markov::{
    Bounds, NEGLIGIBLE, Optimum, Process, Query, Solved, Until, continuous_until, discrete_until,
    expected_time, long_run_ratio, lumped, reached_decisions, until_probability,
    without_silent_instants,
};
use crate::model::Quantity;

/// The engine is asked for this much more precision than the user wants.
const HEADROOM: f64 = 4.0;
const MOST_DECISIONS: usize = 100;
/// Lumping gets one round for so many stages of a bounded probability, which take about five times as long.
const STAGES_PER_ROUND: f64 = 300.0;
/// If a difference has cancelled digits, its terms are computed again with so much more precision.
const SECOND_TRY: f64 = 1e-5;

/// What is known of a measure, or of its minimum or its maximum.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Value {
    /// `None` where no bound is known, or the value is infinite.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub is_infinite: bool,
    /// Why the bounds are not as close as was asked for.
    pub reason: Option<String>,
    pub stop: Option<Stop>,
    /// The first of the adversary's choices that lead to it.
    pub decisions: Vec<Decision>,
}

impl Value {
    pub fn unknown(reason: impl ToString) -> Value {
        Value { reason: Some(reason.to_string()), ..Value::default() }
    }

    pub fn stopped(stop: Stop) -> Value {
        Value { stop: Some(stop), ..Value::unknown(stop) }
    }

    /// With infinite ends where there is no bound.
    pub fn range(&self) -> [f64; 2] {
        let low =
            if self.is_infinite { f64::INFINITY } else { self.low.unwrap_or(f64::NEG_INFINITY) };
        [low, self.high.unwrap_or(f64::INFINITY)]
    }

    /// `None` unless it is known to the precision.
    pub fn mean(&self) -> Option<f64> {
        let [low, high] = self.range();
        self.reason
            .is_none()
            .then(|| if low <= 0.0 && high >= 0.0 { 0.0 } else { low.midpoint(high) })
    }
}

/// A value as the difference of two that are not negative.
struct Answer {
    gain: Bounds,
    loss: Bounds,
    decisions: Vec<(u32, u32)>,
}

impl Answer {
    fn of(process: &Process, solved: Solved) -> Answer {
        Answer {
            decisions: reached_decisions(process, &solved, MOST_DECISIONS),
            ..solved.values[0].into()
        }
    }

    fn range(&self) -> [f64; 2] {
        let Answer { gain, loss, .. } = *self;
        let [low, high] = [gain.low - loss.high, gain.high - loss.low];
        if loss == Bounds::ZERO || gain == Bounds::ZERO {
            [low, high]
        } else {
            [low.next_down(), high.next_up()]
        }
    }

    /// A value that cancels to 0 can be known only relative to its terms.
    fn is_precise(&self, precision: f64) -> bool {
        let [low, high] = self.range();
        let size = if low <= 0.0 && high >= 0.0 {
            SECOND_TRY * 100.0 * self.loss.low
        } else {
            low.abs().min(high.abs())
        };
        low == high || high - low <= precision * size + NEGLIGIBLE
    }
}

impl From<Bounds> for Answer {
    fn from(gain: Bounds) -> Answer {
        Answer { gain, loss: Bounds::ZERO, decisions: Vec::new() }
    }
}

pub struct Measuring<'a> {
    pub rules: &'a Rules<'a>,
    pub explored: &'a Explored,
    /// The adversary can make moves for ever while no time passes.
    pub can_stop_time: bool,
}

impl Measuring<'_> {
    /// By label, the truth of one of a measure's conditions.
    fn truths(&self, measure: usize, condition: usize) -> Vec<Option<bool>> {
        let words = self.explored.labels.words(FIRST_MEASURE + measure);
        words.map(|word| word.map(|word| word >> condition & 1 == 1)).collect()
    }

    fn ratio(&self, rewards: impl Iterator<Item = f64>, query: Query<'_>) -> Answer {
        let process = &self.explored.process;
        Answer::of(process, long_run_ratio(process, &Vec::from_iter(rewards), query))
    }

    /// Only a chain may have a negative reward.
    fn signed_ratio(&self, rewards: &[f64], query: Query<'_>) -> Answer {
        let part =
            |sign: f64| self.ratio(rewards.iter().map(|reward| (sign * reward).max(0.0)), query);
        let loss =
            if rewards.iter().any(|&reward| reward < 0.0) { part(-1.0).gain } else { Bounds::ZERO };
        Answer { loss, ..part(1.0) }
    }

    fn probability(
        &self,
        until: &Until,
        window: [f64; 2],
        query: Query<'_>,
    ) -> Result<Answer, Value> {
        let (process, extension) = (&self.explored.process, &self.rules.compiled.model.extension);
        let horizon = if window[1].is_finite() { window[1] } else { window[0] };
        if window[1].is_infinite() && horizon == 0.0 {
            return Ok(Answer::of(process, until_probability(process, until, false, query)));
        }
        let shortest = process
            .durations
            .iter()
            .copied()
            .filter(|&duration| duration > 0.0)
            .fold(f64::MAX, f64::min);
        let process = &without_silent_instants(process, until);
        let smaller =
            lumped(process, until, (horizon / shortest / STAGES_PER_ROUND) as usize, query.limits);
        let process = smaller.as_ref().unwrap_or(process);
        let bounds = match extension.continuous {
            None => discrete_until(process, until, window, extension.clocks.tick.is_some(), query),
            Some(_) => continuous_until(process, until, window, query),
        };
        if let Ok(found @ Bounds { low, high }) = bounds
            && extension.continuous.is_some()
            && !process.is_chain()
            && !found.is_precise(HEADROOM * query.precision)
            && query.limits.poll().is_ok()
        {
            let why = "the adversary's best choices change with the time, and the bounds close too slowly";
            return Err(Value { low: Some(low), high: Some(high), ..Value::unknown(why) });
        }
        bounds.map(Answer::from).map_err(|stop| {
            let value = if stop == Stop::Effort {
                Value::unknown("the time is too long for the fastest rate")
            } else {
                Value::stopped(stop)
            };
            Value { low: Some(0.0), high: Some(1.0), ..value }
        })
    }

    fn answer(&self, measure: usize, query: Query<'_>) -> Result<Answer, Value> {
        let (Explored { process, labels, .. }, extension) =
            (self.explored, &self.rules.compiled.model.extension);
        let quantity = &extension.measures[measure].quantity;
        // An adversary who seeks the goal gains nothing by stopping time.
        let seeks_goal = match *quantity {
            Quantity::TimeTo(_) => query.optimum == Optimum::Min,
            Quantity::Probability { window: [..=0.0, f64::INFINITY], is_negated, .. } => {
                (query.optimum == Optimum::Min) == is_negated
            }
            _ => false,
        };
        if self.can_stop_time && !seeks_goal {
            return Err(Value::unknown("the adversary can keep time from passing"));
        }
        let holds = |condition: usize, unseen: bool| {
            Vec::from_iter(
                self.truths(measure, condition).into_iter().map(|truth| truth.unwrap_or(unseen)),
            )
        };
        let where_true = |amounts: Vec<f64>| {
            amounts
                .into_iter()
                .zip(holds(0, false))
                .map(|(amount, holds)| amount * f64::from(holds))
        };
        let numbers = || labels.numbers(FIRST_MEASURE + measure);
        Ok(match quantity {
            Quantity::Probability { window, is_negated, .. } => {
                let until = Until {
                    holds: holds(0, true),
                    is_goal: holds(1, false),
                    is_negated: *is_negated,
                };
                return self.probability(&until, window.map(|end| end.max(0.0)), query);
            }
            Quantity::TimeTo(_) => {
                Answer::of(process, expected_time(process, holds(0, false), query))
            }
            Quantity::Share(_) => self.ratio(where_true(labels.durations()), query),
            Quantity::Count(_) => self.ratio(where_true(labels.steps()), query),
            Quantity::Rate(_) => {
                let (product, origins) = process.remembering(&self.truths(measure, 0));
                let rises =
                    Vec::from_iter((0..product.durations.len()).map(|label| (label % 2) as f64));
                let mut answer = Answer::of(&product, long_run_ratio(&product, &rises, query));
                answer
                    .decisions
                    .iter_mut()
                    .for_each(|decision| decision.0 = origins[decision.0 as usize]);
                answer
            }
            Quantity::Average(_) => {
                let lowest = if process.is_chain() {
                    0.0
                } else {
                    numbers().into_iter().fold(0.0, f64::min)
                };
                let areas = numbers()
                    .into_iter()
                    .zip(&process.durations)
                    .map(|(level, duration)| (level - lowest) * duration);
                let answer = self.signed_ratio(&Vec::from_iter(areas), query);
                match lowest < 0.0 {
                    true => Answer {
                        gain: answer.gain.widened(4.0 * f64::EPSILON),
                        loss: Bounds::exactly(-lowest),
                        ..answer
                    },
                    false => answer,
                }
            }
            // What a finite state holds cannot grow for ever.
            Quantity::Growth(code) if !self.rules.reads_a_counter(code) => Bounds::ZERO.into(),
            Quantity::Growth(_)
                if process.is_chain() || numbers().iter().all(|&growth| growth >= 0.0) =>
            {
                self.signed_ratio(&numbers(), query)
            }
            Quantity::Growth(_) => {
                return Err(Value::unknown("a count that can fall is not solved under --free"));
            }
            Quantity::Latency { .. } => {
                unreachable!("latencies are left out before the states are listed")
            }
        })
    }

    pub fn value(&self, measure: usize, optimum: Optimum, query: Query<'_>) -> Value {
        let with_precision =
            |precision: f64| self.answer(measure, Query { optimum, precision, ..query });
        let mut found = with_precision(query.precision / HEADROOM);
        if found
            .as_ref()
            .is_ok_and(|answer| answer.loss != Bounds::ZERO && !answer.is_precise(query.precision))
            && query.limits.poll().is_ok()
        {
            found = with_precision((query.precision * SECOND_TRY).max(1e-13));
        }
        let answer = match found {
            Ok(answer) => answer,
            Err(unknown) => return unknown,
        };
        let ([low, high], words) = (answer.range(), self.rules.layout.words);
        let unfinished = match query.limits.poll() {
            _ if answer.is_precise(query.precision) => Value::default(),
            Err(stop) => Value::stopped(stop),
            Ok(()) => Value::unknown(
                "rounding errors keep the bounds further apart than --precision asks",
            ),
        };
        let decisions = answer.decisions.iter().filter(|_| unfinished.reason.is_none());
        let decisions = decisions.filter_map(|&(state, position)| {
            describe(self.rules, &self.explored.states[state as usize * words..][..words], position)
        });
        let finite = |end: f64| end.is_finite().then_some(end);
        Value {
            low: finite(low),
            high: finite(high),
            is_infinite: low == f64::INFINITY,
            decisions: IndexSet::<_>::from_iter(decisions).into_iter().collect(),
            ..unfinished
        }
    }
}
