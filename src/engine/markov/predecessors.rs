//! Backward searches on the graph of a process, which ignore the probabilities.

use super::process::{Branch, NONE, Process};

pub struct Predecessors<'a> {
    pub process: &'a Process,
    /// By state, where the choices that lead to it start in `choices`.
    starts: Vec<usize>,
    choices: Vec<u32>,
    /// By choice, its state.
    owners: Vec<u32>,
}

pub struct Attractor {
    /// By state, the choice that has put it in the set, or [`NONE`].
    pub reasons: Vec<u32>,
    /// By choice: it is a seed, or may lead into the set.
    pub is_hit: Vec<bool>,
}

impl Attractor {
    pub fn has(&self, state: u32) -> bool {
        self.reasons[state as usize] != NONE
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantifier {
    SomeChoice,
    EveryChoice,
}

impl<'a> Predecessors<'a> {
    /// `goes_on` says by label which branches count.
    pub fn new(process: &'a Process, goes_on: &[bool]) -> Self {
        let counts = |branch: &&Branch| goes_on[branch.label as usize];
        let mut starts = vec![0; process.state_count() + 1];
        process
            .all_branches()
            .iter()
            .filter(counts)
            .for_each(|branch| starts[branch.target as usize] += 1);
        (1..starts.len()).for_each(|state| starts[state] += starts[state - 1]);
        let (mut choices, mut owners) = (vec![0; starts[starts.len() - 1]], Vec::new());
        for state in process.states() {
            for choice in process.choices(state) {
                owners.push(state);
                for branch in process.branches(choice).iter().filter(counts) {
                    starts[branch.target as usize] -= 1;
                    choices[starts[branch.target as usize]] = choice as u32;
                }
            }
        }
        Predecessors { process, starts, choices, owners }
    }

    /// The least set of states of which some, or every, allowed choice is a seed or may lead into
    /// the set.
    pub fn attractor(
        &self,
        seeds: Vec<bool>,
        is_allowed: &[bool],
        quantifier: Quantifier,
    ) -> Attractor {
        let process = self.process;
        let needed = |state: u32| match quantifier {
            Quantifier::SomeChoice => 1,
            Quantifier::EveryChoice => {
                process.choices(state).filter(|&choice| is_allowed[choice]).count() as u32
            }
        };
        let mut missing = Vec::from_iter(process.states().map(needed));
        let mut hit =
            Vec::from_iter((0..seeds.len() as u32).filter(|&choice| seeds[choice as usize]));
        let mut found = Attractor { reasons: vec![NONE; missing.len()], is_hit: seeds };
        let mut done = 0;
        while let Some(&choice) = hit.get(done) {
            let state = self.owners[choice as usize] as usize;
            done += 1;
            if !is_allowed[choice as usize] || missing[state] == 0 {
                continue;
            }
            missing[state] -= 1;
            if missing[state] == 0 {
                found.reasons[state] = choice;
                let earlier = self.choices[self.starts[state]..self.starts[state + 1]].iter();
                hit.extend(earlier.filter(|&&earlier| {
                    !std::mem::replace(&mut found.is_hit[earlier as usize], true)
                }));
            }
        }
        found
    }

    /// Forbids the `bad` choices, and all that may lead to a state which is left without a choice.
    pub fn forbid(&self, bad: Vec<bool>, is_allowed: &mut [bool]) {
        let doomed = self.attractor(bad, is_allowed, Quantifier::EveryChoice);
        is_allowed
            .iter_mut()
            .zip(doomed.is_hit)
            .for_each(|(is_allowed, is_hit)| *is_allowed &= !is_hit);
    }

    pub fn owner(&self, choice: usize) -> u32 {
        self.owners[choice]
    }
}
