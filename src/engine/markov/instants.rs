//! One stage of a backward induction over time: the values of all states now, from those of later times.
//! A branch that takes no time leads to a value of the same stage, so those are taken in their order.

use super::bounds::Bounds;
use super::components::{Components, strong_components};
use super::process::{Branch, NONE, Process, Query};
use super::reachability::Until;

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

    /// Whether `state` has a branch that takes no time.
    pub fn has(&self, state: u32) -> bool {
        self.order.component_of[state as usize] != NONE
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

    #[inline(always)]
    fn value_of_state(
        &self,
        state: u32,
        now: &[Bounds],
        query: Query<'_>,
        worth: &impl Fn(u32, &Branch) -> Worth,
    ) -> Bounds {
        let choices = self
            .process
            .choices(state)
            .map(|choice| self.value_of_choice((state, choice), now, worth));
        choices.reduce(|best, value| query.optimum.better(best, value)).unwrap_or(Bounds::ANY)
    }

    /// Fills in `now`. No value is above `most`.
    pub fn settle(
        &self,
        now: &mut [Bounds],
        most: f64,
        query: Query<'_>,
        worth: impl Fn(u32, &Branch) -> Worth,
    ) {
        for state in self.process.states().filter(|&state| !self.has(state)) {
            now[state as usize] = self.value_of_state(state, &[], query, &worth);
        }
        self.complete(now, most, query, worth);
    }

    /// As [`settle`](Self::settle), once the states whose branches all take time have their values.
    pub fn complete(
        &self,
        now: &mut [Bounds],
        most: f64,
        query: Query<'_>,
        worth: impl Fn(u32, &Branch) -> Worth,
    ) {
        let possible = Bounds { low: 0.0, high: most };
        for members in self.order.iter() {
            members.iter().for_each(|&state| now[state as usize] = possible);
            // Interval iteration (Haddad and Monmege, 2014), until rounding stops it.
            let mut has_narrowed = true;
            while std::mem::take(&mut has_narrowed) {
                for &state in members {
                    let (old, new) =
                        (now[state as usize], self.value_of_state(state, now, query, &worth));
                    now[state as usize] = old.within(new);
                    has_narrowed |= members.len() > 1 && now[state as usize] != old;
                }
                has_narrowed = has_narrowed && query.limits.poll().is_ok();
            }
        }
    }
}

/// The process without the states from which it surely gets to one other at once, unseen by `until`.
pub fn without_silent_instants(process: &Process, until: &Until) -> Process {
    let (goes_on, mut ends) = (until.goes_on(), Vec::from_iter(process.states()));
    let is_silent = |branch: &Branch| {
        goes_on[branch.label as usize] && process.durations[branch.label as usize] == 0.0
    };
    for members in Instants::new(process).order.iter() {
        if let &[state] = members
            && let branches @ [first, ..] = process.leaving(state)
            && branches.iter().all(|branch| {
                is_silent(branch) && ends[branch.target as usize] == ends[first.target as usize]
            })
        {
            ends[state as usize] = ends[first.target as usize];
        }
    }
    let (mut smaller, mut branches) =
        (Process::new(process.rounding + 4.0 * f64::EPSILON), Vec::new());
    smaller.durations.clone_from(&process.durations);
    let (mut numbers, mut states) = (vec![NONE; ends.len()], vec![ends[0]]);
    numbers[ends[0] as usize] = 0;
    while let Some(&state) = states.get(smaller.state_count()) {
        for choice in process.choices(state) {
            branches.clear();
            for branch in process.branches(choice) {
                let end = ends[branch.target as usize];
                if numbers[end as usize] == NONE {
                    numbers[end as usize] = states.len() as u32;
                    states.push(end);
                }
                branches.push(Branch { target: numbers[end as usize], ..*branch });
            }
            Branch::merge(&mut branches);
            smaller.add_choice(&branches);
        }
        smaller.end_state();
    }
    smaller
}
