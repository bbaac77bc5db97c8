//! One stage of a backward induction over time: the values of all states now, from those of later times.
//! A branch that takes no time leads to a value of the same stage, so those are taken in their order.

use rayon::prelude::*;

use super::bounds::Bounds;
use super::components::{Components, strong_components};
use super::process::{Branch, Process, Query};

const STATES_PER_TASK: usize = 1 << 13;

/// The process surely gets to a branch that takes time, whatever its choices.
pub struct Instants<'a> {
    pub process: &'a Process,
    /// Of the states that have a branch which takes no time.
    order: Components,
}

/// What a branch is worth, and whether its target's value at the same time comes on top.
pub type Worth = (Bounds, bool);

impl<'a> Instants<'a> {
    pub fn new(process: &'a Process) -> Self {
        let is_instant = Vec::from_iter(process.durations.iter().map(|&duration| duration == 0.0));
        let has_instant = process.choices_with(|branch| is_instant[branch.label as usize]);
        Instants { process, order: strong_components(process, &has_instant, &is_instant) }
    }

    pub fn has_cycles(&self) -> bool {
        self.order.iter().any(|members| members.len() > 1)
    }

    #[inline(always)]
    pub fn value_of_choice(
        &self,
        (state, choice): (u32, usize),
        now: &[Bounds],
        worth: &impl Fn(u32, &Branch) -> Worth,
    ) -> Bounds {
        let (branches, mut sum, mut leaving, mut returns) =
            (self.process.branches(choice), Bounds::ZERO, 0.0, false);
        for branch in branches {
            let (mut value, goes_on) = worth(state, branch);
            if goes_on && branch.target == state {
                returns = true;
            } else {
                leaving += branch.probability;
                value = if goes_on { value + now[branch.target as usize] } else { value };
            }
            sum = sum + value * branch.probability;
        }
        let error = self.process.error_of_sum(branches.len() + 4);
        if returns { (sum * leaving.recip()).widened(2.0 * error) } else { sum.widened(error) }
    }

    /// Fills in `now`. No value is above `most`.
    pub fn settle(
        &self,
        now: &mut [Bounds],
        most: f64,
        query: Query<'_>,
        worth: impl Fn(u32, &Branch) -> Worth + Sync,
    ) {
        let possible = Bounds { low: 0.0, high: most };
        let value = |state: u32, now: &[Bounds]| {
            let choices = self
                .process
                .choices(state)
                .map(|choice| self.value_of_choice((state, choice), now, &worth));
            choices
                .reduce(|best, value| query.optimum.better(best, value))
                .map_or(possible, |best| best.within(possible))
        };
        let fill = |(task, values): (usize, &mut [Bounds])| {
            for (state, slot) in (task * STATES_PER_TASK..).zip(values) {
                if self.order.component_of[state] as usize >= self.order.count() {
                    *slot = value(state as u32, &[]);
                }
            }
        };
        match now.len() > STATES_PER_TASK {
            true => now.par_chunks_mut(STATES_PER_TASK).enumerate().for_each(fill),
            false => fill((0, now)),
        }
        for members in self.order.iter() {
            members.iter().for_each(|&state| now[state as usize] = possible);
            // Interval iteration (Haddad and Monmege, 2014), until rounding stops it.
            let mut has_narrowed = true;
            while std::mem::take(&mut has_narrowed) {
                for &state in members {
                    let (old, new) = (now[state as usize], value(state, now));
                    now[state as usize] = old.within(new);
                    has_narrowed |= members.len() > 1 && now[state as usize] != old;
                }
                has_narrowed = has_narrowed && query.limits.poll().is_ok();
            }
        }
    }
}
