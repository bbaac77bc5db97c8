//! Accumulates one measure over one run.
//!
//! What a measure observes is piecewise constant in time. So it is read only when something that it
//! depends on has changed, and each reading first accounts for the interval since the last.

use std::collections::VecDeque;

use super::Experiment;
use super::compiled_model::GuardEntry;
use super::run_state::RunState;
use super::sample::{Histogram, Sample};
use crate::model::Quantity;
use crate::model::semantics::OrFault;

#[derive(Clone, Copy, Default)]
pub struct Timestamp {
    pub time: f64,
    /// In continuous time, the steps since the warm-up.
    pub steps: Option<u64>,
}

#[derive(Default)]
pub struct Accumulator {
    /// The time of the last reading. `level` and `truths` are what was read then.
    since: Timestamp,
    level: f64,
    truths: [bool; 3],
    has_begun: bool,
    /// By half of the run: the sum, and of how many terms.
    sums: [f64; 2],
    terms: [u64; 2],
    /// The result, if it is decided; for a growth, the level that it starts from.
    known: Option<f64>,
    /// When each open request came.
    open: VecDeque<f64>,
    unmatched: u64,
    histogram: Histogram,
}

impl Accumulator {
    /// Accounts for the time from the last reading to `now`.
    #[inline(always)]
    fn close(&mut self, quantity: &Quantity, now: Timestamp, experiment: &Experiment) {
        let (from, to, warmup) = (self.since.time, now.time, experiment.warmup);
        let middle = 0.5 * (warmup + experiment.until);
        let overlap = |start: f64, end: f64| {
            if to > start && from < end {
                (if to < end { to } else { end }) - (if from > start { from } else { start })
            } else {
                0.0
            }
        };
        match quantity {
            Quantity::Share(_) | Quantity::Average(_) => {
                self.sums[0] += self.level * overlap(warmup, middle);
                self.sums[1] += self.level * overlap(middle, experiment.until);
            }
            Quantity::Count(_) => {
                let steps =
                    now.steps.map(|steps| (steps - self.since.steps.unwrap_or_default()) as f64);
                self.sums[0] +=
                    self.level * steps.unwrap_or_else(|| overlap(warmup, experiment.until));
            }
            Quantity::Growth(_) if self.known.is_none() => {
                // In discrete time the effect of a step is read one unit later.
                let first_effect = if now.steps.is_some() { warmup } else { warmup.ceil() + 1.0 };
                self.known = (to >= first_effect).then_some(self.level);
            }
            Quantity::Probability { window: [start, end], .. } if self.known.is_none() => {
                let [holds, is_goal, _] = self.truths;
                // In discrete time the interval holds only the whole numbers before `to`.
                let first =
                    if now.steps.is_some() { from.max(*start) } else { from.max(start.ceil()) };
                let is_met = is_goal && first <= *end && (first == from || holds && first < to);
                self.known = if is_met { Some(1.0) } else { (!holds).then_some(0.0) };
            }
            _ => {}
        }
    }

    #[inline]
    pub fn read(
        &mut self,
        quantity: &Quantity,
        conditions: &[GuardEntry<'_>],
        state: &mut RunState<'_>,
        now: Timestamp,
        experiment: &Experiment,
    ) -> OrFault<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            self.close(quantity, now, experiment);
        }
        if let Quantity::Average(code) | Quantity::Growth(code) = quantity {
            (self.since, self.level) = (now, code.number(state.interpreter.value(code)?));
            return Ok(());
        } else if let Quantity::Share(_) = quantity {
            (self.since, self.level) = (now, f64::from(state.holds(conditions[0])));
            return Ok(());
        }
        let before = self.truths;
        self.truths
            .iter_mut()
            .zip(conditions)
            .for_each(|(truth, &condition)| *truth = state.holds(condition));
        (self.since, self.level) = (now, f64::from(self.truths[0]));
        let rises = |which: usize| self.truths[which] && !before[which];
        let (is_counted, [requested, answered, cancelled]) =
            (now.time >= experiment.warmup, [rises(0), rises(1), rises(2)]);
        match quantity {
            Quantity::Rate(_) => self.sums[0] += f64::from(requested && is_counted),
            Quantity::TimeTo(_) if requested && self.known.is_none() => self.known = Some(now.time),
            Quantity::Latency { .. } => {
                self.open.extend(requested.then_some(now.time));
                match answered.then(|| self.open.pop_front()) {
                    Some(Some(came)) if came >= experiment.warmup => {
                        let half =
                            usize::from(now.time >= experiment.warmup.midpoint(experiment.until));
                        self.sums[half] += now.time - came;
                        self.terms[half] += 1;
                        self.histogram.add(now.time - came);
                    }
                    Some(None) => self.unmatched += u64::from(is_counted),
                    _ => {}
                }
                if cancelled {
                    self.open.pop_front();
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(
        &mut self,
        quantity: &Quantity,
        end: Timestamp,
        experiment: &Experiment,
    ) -> Sample {
        self.close(quantity, end, experiment);
        let (span, sum) = (experiment.until - experiment.warmup, self.sums[0] + self.sums[1]);
        let (value, halves) = match quantity {
            Quantity::Share(_) | Quantity::Average(_) => {
                (Some(sum / span), Some(self.sums.map(|half| 2.0 * half / span)))
            }
            Quantity::Rate(_) | Quantity::Count(_) => (Some(sum / span), None),
            Quantity::Growth(_) => {
                let whole_steps = (experiment.until.ceil() - experiment.warmup.ceil()).max(1.0);
                let span = if end.steps.is_some() { span } else { whole_steps };
                (Some(self.known.map_or(0.0, |start| (self.level - start) / span)), None)
            }
            Quantity::TimeTo(_) => (self.known, None),
            Quantity::Probability { is_negated, .. } => {
                (Some(f64::from((self.known == Some(1.0)) != *is_negated)), None)
            }
            Quantity::Latency { .. } => {
                let (terms, halves) = (
                    self.terms[0] + self.terms[1],
                    [0, 1].map(|half| self.sums[half] / self.terms[half] as f64),
                );
                (
                    (terms > 0).then(|| sum / terms as f64),
                    (!self.terms.contains(&0)).then_some(halves),
                )
            }
        };
        let unmatched = self.unmatched
            + self.open.iter().filter(|&&came| came >= experiment.warmup).count() as u64;
        let histogram = std::mem::take(&mut self.histogram);
        Sample { value, halves, unmatched, histogram, is_exact: false }
    }
}
