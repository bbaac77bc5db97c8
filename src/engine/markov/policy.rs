//! The choices by which an adversary gets the optimal value.

use std::collections::VecDeque;

use super::bounds::Bounds;
use super::predecessors::{Predecessors, Quantifier};
use super::process::{Branch, NONE, Process, Query};

pub struct Solved {
    /// By state. It may have only the first.
    pub values: Vec<Bounds>,
    /// By state, the position of its best choice. It is empty for a chain, or if those depend on the time.
    pub policy: Vec<u32>,
    /// By label, whether choices still matter after it.
    pub goes_on: Vec<bool>,
}

impl From<Vec<Bounds>> for Solved {
    fn from(values: Vec<Bounds>) -> Solved {
        Solved { values, policy: Vec::new(), goes_on: Vec::new() }
    }
}

/// `worth` is the value of a branch. If the adversary has to get to the choices in `ends`, the best
/// might go round in a circle. It then takes one that gets nearer, and is as nearly the best as possible.
pub fn best_choices(
    predecessors: &Predecessors<'_>,
    worth: &dyn Fn(&Branch) -> f64,
    ends: Option<Vec<bool>>,
    query: Query<'_>,
) -> Vec<u32> {
    let process = predecessors.process;
    let expected = |choice: usize| {
        process.branches(choice).iter().map(|branch| branch.probability * worth(branch)).sum()
    };
    let worths: Vec<f64> = (0..process.choice_count()).map(expected).collect();
    let better = |best: usize, choice: usize| {
        if query.optimum.prefers(worths[choice], worths[best]) { choice } else { best }
    };
    let best =
        Vec::from_iter(process.states().flat_map(|state| process.choices(state).reduce(better)));
    let mut reasons = vec![NONE; best.len()];
    for share in [0.0, 1e-8, 1e-6, 1e-4, 1e-2, 1.0] {
        let Some(ends) = ends.clone().filter(|_| reasons.contains(&NONE)) else { break };
        let is_as_good = |choice: usize| {
            let (state, best) =
                (predecessors.owner(choice), worths[best[predecessors.owner(choice) as usize]]);
            match reasons[state as usize] {
                NONE => {
                    worths[choice] == best
                        || (worths[choice] - best).abs() <= share * query.precision * best
                }
                reason => reason as usize == choice,
            }
        };
        let is_as_good = Vec::from_iter((0..worths.len()).map(is_as_good));
        reasons = predecessors.attractor(ends, &is_as_good, Quantifier::SomeChoice).reasons;
    }
    let position = |state: u32| {
        let reason = reasons[state as usize];
        let choice = if reason == NONE { best[state as usize] } else { reason as usize };
        (choice - process.choices(state).start) as u32
    };
    process.states().map(position).collect()
}

/// The first states with several choices that the policy can reach, each with the position of its choice.
pub fn reached_decisions(process: &Process, solved: &Solved, most: usize) -> Vec<(u32, u32)> {
    let (mut decisions, mut is_seen) = (Vec::new(), vec![false; solved.policy.len()]);
    let mut queue =
        VecDeque::from_iter(is_seen.first_mut().map(|is_seen| *is_seen = true).map(|()| 0));
    while let Some(state) = queue.pop_front().filter(|_| decisions.len() < most) {
        let (choices, position) = (process.choices(state), solved.policy[state as usize]);
        decisions.extend((choices.len() > 1).then_some((state, position)));
        for branch in process.branches(choices.start + position as usize) {
            if solved.goes_on[branch.label as usize]
                && !std::mem::replace(&mut is_seen[branch.target as usize], true)
            {
                queue.push_back(branch.target);
            }
        }
    }
    decisions
}
