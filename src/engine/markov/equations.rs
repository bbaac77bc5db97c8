//! The Bellman equations of an expected total reward: the value of a state is the best, over its
//! choices, of the choice's reward plus the expected value of the next state.

use super::bounds::{Bounds, accurate_sum};
use super::components::Components;
use super::process::{Branch, NONE, Optimum, Process};

/// No choice leads back to its own state. A choice may leave the equations, which its last branch
/// then does. The other branches of a choice have different targets.
pub struct Equations {
    pub process: Process,
    /// By choice.
    pub rewards: Vec<Bounds>,
    pending: Vec<Branch>,
}

impl Equations {
    /// For probabilities with a relative error of `rounding`.
    pub fn new(rounding: f64) -> Equations {
        Equations {
            process: Process::new(rounding + 4.0 * f64::EPSILON),
            rewards: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// Adds a choice to the next state. `outcome` gives the reward and the target of a branch. What
    /// returns to the state is tried again, so a choice that always returns is left out.
    #[inline]
    pub fn add_choice(&mut self, branches: &[Branch], outcome: impl Fn(&Branch) -> (Bounds, u32)) {
        let (state, mut reward) = (self.process.state_count() as u32, Bounds::ZERO);
        self.pending.clear();
        for branch in branches {
            let (gain, target) = outcome(branch);
            reward = reward + gain * branch.probability;
            self.pending.extend((target != state).then_some(Branch {
                target,
                label: 0,
                ..*branch
            }));
        }
        if self.pending.is_empty() {
            return;
        }
        let total = merge_and_normalise(&mut self.pending);
        self.rewards.push(
            (reward * total.recip()).widened(2.0 * self.process.error_of_sum(branches.len())),
        );
        self.process.add_choice(&self.pending);
    }

    /// Adds the choice to leave with `reward`.
    pub fn add_exit(&mut self, reward: Bounds) {
        self.rewards.push(reward);
        self.process.add_choice(&[Branch { target: NONE, label: 0, probability: 1.0 }]);
    }

    /// The equations of one component, with the states outside it at their `values`. `positions` says
    /// where each state stands in its component.
    pub fn of_component(
        &self,
        components: &Components,
        component: usize,
        positions: &[u32],
        values: &[Bounds],
    ) -> Equations {
        let (process, mut part) = (&self.process, Equations::new(self.process.rounding));
        for &state in components.members(component) {
            for choice in process.choices(state) {
                part.add_choice(process.branches(choice), |&Branch { target, .. }| match target {
                    NONE => (self.rewards[choice], NONE),
                    _ if components.component_of[target as usize] as usize == component => {
                        (self.rewards[choice], positions[target as usize])
                    }
                    _ => (self.rewards[choice] + values[target as usize], NONE),
                });
            }
            part.process.end_state();
        }
        part
    }

    /// The branches of a choice that stay within the equations.
    #[inline(always)]
    pub fn staying(&self, choice: usize) -> &[Branch] {
        match self.process.branches(choice) {
            [staying @ .., Branch { target: NONE, .. }] | staying => staying,
        }
    }

    #[inline(always)]
    pub fn exit_probability(&self, choice: usize) -> f64 {
        self.process
            .branches(choice)
            .last()
            .filter(|last| last.target == NONE)
            .map_or(0.0, |last| last.probability)
    }

    /// That a choice leads to the state `target`.
    pub fn probability_of(&self, choice: usize, target: u32) -> f64 {
        let found = self.staying(choice).iter().find(|branch| branch.target == target);
        found.map_or(0.0, |branch| branch.probability)
    }

    #[inline(always)]
    pub fn value_of_choice(&self, choice: usize, values: &[Bounds]) -> Bounds {
        let branches = self.staying(choice);
        let add = |sum: Bounds, branch: &Branch| {
            sum + values[branch.target as usize] * branch.probability
        };
        branches
            .iter()
            .fold(self.rewards[choice], add)
            .widened(self.process.error_of_sum(branches.len()))
    }

    #[inline(always)]
    pub fn value_of_state(&self, state: u32, values: &[Bounds], optimum: Optimum) -> Bounds {
        let choices =
            self.process.choices(state).map(|choice| self.value_of_choice(choice, values));
        choices.reduce(|best, value| optimum.better(best, value)).unwrap_or(Bounds::ANY)
    }
}

impl Branch {
    /// Sorts `branches`, and joins those with one target and one label.
    pub fn merge(branches: &mut Vec<Branch>) {
        let key = |branch: &Branch| (branch.target, branch.label);
        if branches.is_sorted_by(|earlier, later| key(earlier) < key(later)) {
            return;
        }
        branches.sort_unstable_by_key(key);
        let (mut start, mut kept) = (0, 0);
        while let Some(&first) = branches.get(start) {
            let equal = branches[start..].iter().take_while(|branch| key(branch) == key(&first));
            let probability =
                accurate_sum(equal.inspect(|_| start += 1).map(|branch| branch.probability));
            branches[kept] = Branch { probability, ..first };
            kept += 1;
        }
        branches.truncate(kept);
    }
}

/// Gives what the probabilities added up to.
fn merge_and_normalise(branches: &mut Vec<Branch>) -> f64 {
    Branch::merge(branches);
    let total = accurate_sum(branches.iter().map(|branch| branch.probability));
    branches.iter_mut().for_each(|branch| branch.probability /= total);
    total
}
