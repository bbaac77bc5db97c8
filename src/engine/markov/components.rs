//! Strongly connected components (Tarjan, 1972), and the maximal *end components*: the sets of states
//! in which an adversary can keep a process for ever (de Alfaro, 1997).

use super::predecessors::{Predecessors, Quantifier};
use super::process::{Branch, NONE, Process};

/// Disjoint sets of states.
pub struct Components {
    /// By state, or [`NONE`].
    pub component_of: Vec<u32>,
    starts: Vec<u32>,
    members: Vec<u32>,
}

impl Components {
    pub fn new(states: usize) -> Components {
        Components { component_of: vec![NONE; states], starts: vec![0], members: Vec::new() }
    }

    pub fn add(&mut self, members: &[u32]) {
        let component = self.count() as u32;
        members.iter().for_each(|&state| self.component_of[state as usize] = component);
        self.members.extend_from_slice(members);
        self.starts.push(self.members.len() as u32);
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn members(&self, component: usize) -> &[u32] {
        &self.members[self.starts[component] as usize..self.starts[component + 1] as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.count()).map(|component| self.members(component))
    }

    /// Gives each of `states` that is in no component one of its own.
    pub fn with_singletons(mut self, states: impl Iterator<Item = u32>) -> Components {
        for state in states {
            if self.component_of[state as usize] == NONE {
                self.add(&[state]);
            }
        }
        self
    }
}

/// Those of the states with an allowed choice, along the branches that `goes_on` picks by label. A
/// component comes after all that it leads to, and lists its states in falling order.
pub fn strong_components(process: &Process, is_allowed: &[bool], goes_on: &[bool]) -> Components {
    let mut components = Components::new(process.state_count());
    let (mut numbers, mut count) = (vec![NONE; process.state_count()], 0);
    // Each visit has its state, its next choice and branch, and the least number that it can reach.
    let (mut open, mut visits) = (Vec::<u32>::new(), Vec::<(u32, usize, usize, u32)>::new());
    let takes_part = |state: u32| process.choices(state).any(|choice| is_allowed[choice]);
    for root in process.states() {
        let mut entered = Some(root).filter(|_| numbers[root as usize] == NONE && takes_part(root));
        loop {
            if let Some(state) = entered.take() {
                numbers[state as usize] = count;
                visits.push((state, process.choices(state).start, 0, count));
                open.push(state);
                count += 1;
            }
            let Some((state, choice, position, least)) = visits.last_mut() else { break };
            while entered.is_none() && *choice < process.choices(*state).end {
                let Some(&Branch { target, label, .. }) =
                    process.branches(*choice).get(*position).filter(|_| is_allowed[*choice])
                else {
                    (*choice, *position) = (*choice + 1, 0);
                    continue;
                };
                *position += 1;
                if target == NONE || !goes_on[label as usize] {
                    continue;
                } else if numbers[target as usize] == NONE {
                    entered = takes_part(target).then_some(target);
                } else if components.component_of[target as usize] == NONE {
                    *least = numbers[target as usize].min(*least);
                }
            }
            if entered.is_some() {
                continue;
            }
            let (state, least) = (*state, *least);
            visits.pop();
            if least == numbers[state as usize] {
                let first = open.iter().rposition(|&member| member == state).unwrap_or_default();
                open[first..].sort_unstable_by(|a, b| b.cmp(a));
                components.add(&open[first..]);
                open.truncate(first);
            } else if let Some(parent) = visits.last_mut() {
                parent.3 = parent.3.min(least);
            }
        }
    }
    components
}

/// Those that use only allowed choices. Afterwards `is_allowed` has the choices that stay in one.
pub fn end_components(process: &Process, is_allowed: &mut [bool]) -> Components {
    let every_label = vec![true; process.durations.len()];
    let mut predecessors = None;
    loop {
        let components = strong_components(process, is_allowed, &every_label);
        let mut leaves = vec![false; is_allowed.len()];
        for state in process.states() {
            let is_outside = |branch: &Branch| {
                components.component_of[branch.target as usize]
                    != components.component_of[state as usize]
            };
            for choice in process.choices(state).filter(|&choice| is_allowed[choice]) {
                leaves[choice] = process.branches(choice).iter().any(is_outside);
            }
        }
        if !leaves.contains(&true) {
            return components;
        } else if process.is_chain() {
            let mut closed = Components::new(process.state_count());
            for members in components.iter() {
                match members.iter().any(|&state| leaves[state as usize]) {
                    true => members.iter().for_each(|&state| is_allowed[state as usize] = false),
                    false => closed.add(members),
                }
            }
            return closed;
        }
        predecessors
            .get_or_insert_with(|| Predecessors::new(process, &every_label))
            .forbid(leaves, is_allowed);
    }
}

/// Whether it has a state from which no choices lead to a branch that takes time.
pub fn has_time_lock(process: &Process) -> bool {
    let takes_time = process.choices_with(|branch| process.durations[branch.label as usize] > 0.0);
    let (predecessors, is_allowed) = (
        Predecessors::new(process, &vec![true; process.durations.len()]),
        vec![true; takes_time.len()],
    );
    predecessors.attractor(takes_time, &is_allowed, Quantifier::SomeChoice).reasons.contains(&NONE)
}

/// The states among which the process can move for ever while no time passes.
pub fn timeless_states(process: &Process) -> Vec<u32> {
    let takes_time = process.choices_with(|branch| process.durations[branch.label as usize] > 0.0);
    let mut is_allowed = Vec::from_iter(takes_time.into_iter().map(|takes_time| !takes_time));
    end_components(process, &mut is_allowed).members
}
