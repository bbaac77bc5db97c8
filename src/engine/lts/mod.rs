//! A labelled transition system whose states are listed, and its bisimulation quotient.
//!
//! What the environment can do in a step falls into at most 64 *letters*, so a set of letters is a
//! bit mask. A transition is possible under a set of letters, and has an *action*.

mod bisimulation;
mod signatures;

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

pub use bisimulation::{Bisimulation, Minimised, minimise};
use rustc_hash::FxHashMap;

pub type Letters = u64;
pub const MOST_LETTERS: usize = Letters::BITS as usize;

/// The action of a step that the environment does not notice unless the label changes.
pub const SILENT: u32 = 0;

/// The numbers of the propositions that hold in a state, in rising order.
pub type Label = Arc<[u32]>;

/// The set of the first `count` letters.
pub fn first_letters(count: usize) -> Letters {
    Letters::MAX.checked_shr((MOST_LETTERS - count) as u32).unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transition {
    pub action: u32,
    pub target: u32,
    pub letters: Letters,
}

#[derive(Clone, Default)]
pub struct Lts {
    pub initial: Vec<u32>,
    pub labels: Vec<Label>,
    /// By state, the letters under which it *rests*: nothing in it can move by itself.
    pub rests: Vec<Letters>,
    /// By state, where its transitions end.
    ends: Vec<usize>,
    transitions: Vec<Transition>,
}

impl Lts {
    pub fn states(&self) -> usize {
        self.ends.len()
    }

    pub fn size(&self) -> usize {
        self.ends.len() + self.transitions.len()
    }

    /// Adds the next state.
    pub fn push(&mut self, label: Label, rests: Letters, mut leaving: Vec<Transition>) {
        leaving.sort_unstable();
        leaving.dedup_by(|later, earlier| {
            let is_parallel = (later.action, later.target) == (earlier.action, earlier.target);
            earlier.letters |= if is_parallel { later.letters } else { 0 };
            is_parallel
        });
        self.transitions.extend(leaving.into_iter().filter(|transition| transition.letters != 0));
        self.ends.push(self.transitions.len());
        self.labels.push(label);
        self.rests.push(rests);
    }

    /// In the order of their actions.
    pub fn leaving(&self, state: u32) -> &[Transition] {
        let start = state.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.transitions[start..self.ends[state as usize]]
    }

    pub fn leaving_by(&self, state: u32, action: u32) -> &[Transition] {
        let leaving = self.leaving(state);
        let rest = &leaving[leaving.partition_point(|transition| transition.action < action)..];
        &rest[..rest.partition_point(|transition| transition.action == action)]
    }

    /// The letters under which a state has some transition.
    pub fn allowed(&self, state: u32) -> Letters {
        self.leaving(state).iter().fold(0, |letters, transition| letters | transition.letters)
    }

    /// The states after `start` on a shortest path of *inert* steps under `letter`, which are silent
    /// and stay in a class, up to one for which `goal` gives a value.
    pub fn inert_path<T>(
        &self,
        class_of: &[u32],
        (start, letter): (u32, usize),
        goal: impl Fn(u32) -> Option<T>,
    ) -> Option<(Vec<u32>, T)> {
        let (mut parents, mut queue) = (FxHashMap::default(), VecDeque::from([start]));
        while let Some(state) = queue.pop_front() {
            if let Some(found) = goal(state) {
                let backwards =
                    std::iter::successors(Some(state), |state| parents.get(state).copied());
                let mut path = Vec::from_iter(backwards.take_while(|&state| state != start));
                path.reverse();
                return Some((path, found));
            }
            for &Transition { target, letters, .. } in self.leaving_by(state, SILENT) {
                if letters >> letter & 1 == 1
                    && class_of[target as usize] == class_of[start as usize]
                    && let Entry::Vacant(parent) = parents.entry(target)
                {
                    parent.insert(state);
                    queue.push_back(target);
                }
            }
        }
        None
    }
}
