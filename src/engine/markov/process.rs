//! A Markov decision process as sparse rows. A *state* has *choices*, and a choice has *branches*,
//! whose probabilities add up to 1. In a Markov chain each state has one choice.

use std::ops::Range;

use super::bounds::Bounds;
use crate::base::limits::Limits;

/// In place of a state or a choice. As a target, it leaves the process.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub target: u32,
    /// Branches with one label take the same time, and look the same to every measure.
    pub label: u32,
    pub probability: f64,
}

/// It starts in state 0.
#[derive(Clone)]
pub struct Process {
    first_choices: Vec<u32>,
    first_branches: Vec<usize>,
    branches: Vec<Branch>,
    /// By label. In continuous time it is the mean of an exponential distribution. A branch that
    /// takes more than one unit, or a continuous time, is in its state's only choice, whose
    /// branches all take as long.
    pub durations: Vec<f64>,
    /// A bound on the relative error of a probability or a duration.
    pub rounding: f64,
}

/// What an adversary strives for. For a chain it makes no difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimum {
    Min,
    Max,
}

/// Tests force each method on small processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(test), expect(dead_code))]
pub enum Method {
    Any,
    /// Sweeps alone.
    Iteration,
    /// These two also force policy iteration for long-run values, and squaring.
    Krylov,
    Factorisation,
}

impl Method {
    pub fn is_linear_algebra(self) -> bool {
        matches!(self, Method::Krylov | Method::Factorisation)
    }
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub optimum: Optimum,
    /// The relative width that the bounds are to have.
    pub precision: f64,
    /// Once a limit is reached, each method gives the bounds that it has.
    pub limits: &'a Limits,
    pub method: Method,
}

impl Optimum {
    pub fn opposite(self) -> Optimum {
        if self == Optimum::Min { Optimum::Max } else { Optimum::Min }
    }

    #[inline(always)]
    pub fn prefers(self, value: f64, other: f64) -> bool {
        if self == Optimum::Min { value < other } else { value > other }
    }

    #[inline(always)]
    pub fn better(self, first: Bounds, second: Bounds) -> Bounds {
        let pick = |a: f64, b: f64| if self.prefers(b, a) { b } else { a };
        Bounds { low: pick(first.low, second.low), high: pick(first.high, second.high) }
    }
}

impl Process {
    pub fn new(rounding: f64) -> Process {
        let (first_choices, first_branches) = (vec![0], vec![0]);
        Process {
            first_choices,
            first_branches,
            branches: Vec::new(),
            durations: Vec::new(),
            rounding,
        }
    }

    pub fn add_choice(&mut self, branches: &[Branch]) {
        self.branches.extend_from_slice(branches);
        self.first_branches.push(self.branches.len());
    }

    /// Gives the choices since the last state to a new one.
    pub fn end_state(&mut self) {
        self.first_choices.push(self.choice_count() as u32);
    }

    pub fn state_count(&self) -> usize {
        self.first_choices.len() - 1
    }

    pub fn states(&self) -> Range<u32> {
        0..self.state_count() as u32
    }

    pub fn choice_count(&self) -> usize {
        self.first_branches.len() - 1
    }

    pub fn all_branches(&self) -> &[Branch] {
        &self.branches
    }

    pub fn is_chain(&self) -> bool {
        self.choice_count() == self.state_count()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.branches[..])
            + size_of_val(&self.first_branches[..])
            + size_of_val(&self.first_choices[..])
    }

    #[inline(always)]
    pub fn choices(&self, state: u32) -> Range<usize> {
        self.first_choices[state as usize] as usize..self.first_choices[state as usize + 1] as usize
    }

    #[inline(always)]
    pub fn branches(&self, choice: usize) -> &[Branch] {
        &self.branches[self.first_branches[choice]..self.first_branches[choice + 1]]
    }

    /// The branches of all its choices.
    #[inline(always)]
    pub fn leaving(&self, state: u32) -> &[Branch] {
        let choices = self.choices(state);
        &self.branches[self.first_branches[choices.start]..self.first_branches[choices.end]]
    }

    /// A bound on the relative error of a sum of `terms` products with probabilities.
    #[inline(always)]
    pub fn error_of_sum(&self, terms: usize) -> f64 {
        self.rounding + (terms + 4) as f64 * f64::EPSILON
    }

    /// By choice, whether `test` holds of one of its branches.
    pub fn choices_with(&self, test: impl Fn(&Branch) -> bool) -> Vec<bool> {
        (0..self.choice_count()).map(|choice| self.branches(choice).iter().any(&test)).collect()
    }

    /// By state, whether branches with a label in `goes_on` lead there from the start.
    pub fn reached(&self, goes_on: &[bool]) -> Vec<bool> {
        let (mut is_reached, mut pending) = (vec![false; self.state_count()], vec![0]);
        is_reached[0] = true;
        while let Some(state) = pending.pop() {
            let onward = self.leaving(state).iter().filter(|branch| goes_on[branch.label as usize]);
            pending.extend(
                onward
                    .map(|branch| branch.target)
                    .filter(|&target| !std::mem::replace(&mut is_reached[target as usize], true)),
            );
        }
        is_reached
    }

    /// The process in which a wait of several units of time has a state for each of them.
    pub fn with_unit_waits(&self) -> Process {
        let (mut unrolled, mut waits) = (Process::new(self.rounding), Vec::new());
        unrolled.durations = self.durations.iter().map(|duration| duration.min(1.0)).collect();
        for state in self.states() {
            for choice in self.choices(state) {
                let first_unit = |branch: &Branch| {
                    let mut target = branch.target;
                    for _ in 1..self.durations[branch.label as usize] as usize {
                        waits.push(Branch { target, probability: 1.0, ..*branch });
                        target = (self.state_count() + waits.len() - 1) as u32;
                    }
                    Branch { target, ..*branch }
                };
                unrolled.add_choice(&Vec::from_iter(self.branches(choice).iter().map(first_unit)));
            }
            unrolled.end_state();
        }
        for branch in waits {
            unrolled.add_choice(&[branch]);
            unrolled.end_state();
        }
        unrolled
    }

    /// The process that also remembers whether a condition held in the last step, with the state
    /// here that each of its states stands for. `truths` is by label, and `None` leaves the memory as
    /// it is. A label becomes twice itself, plus 1 where the condition rises.
    pub fn remembering(&self, truths: &[Option<bool>]) -> (Process, Vec<u32>) {
        let mut product = Process::new(self.rounding);
        product.durations = self.durations.iter().flat_map(|&duration| [duration; 2]).collect();
        let (mut numbers, mut pairs) = (vec![[NONE; 2]; self.state_count()], vec![(0, false)]);
        let mut branches = Vec::new();
        numbers[0][0] = 0;
        while let Some(&(state, held)) = pairs.get(product.state_count()) {
            for choice in self.choices(state) {
                branches.clear();
                for &Branch { target, label, probability } in self.branches(choice) {
                    let holds = truths[label as usize].unwrap_or(held);
                    let number = &mut numbers[target as usize][usize::from(holds)];
                    if *number == NONE {
                        *number = pairs.len() as u32;
                        pairs.push((target, holds));
                    }
                    let label = 2 * label + u32::from(holds && !held);
                    branches.push(Branch { target: *number, label, probability });
                }
                product.add_choice(&branches);
            }
            product.end_state();
        }
        (product, pairs.into_iter().map(|pair| pair.0).collect())
    }
}
