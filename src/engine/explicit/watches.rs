//! Watches: the conditions that a search looks for, such as the negation of an invariant.

use super::rules::{Rules, Test};
use crate::model::{Guard, signals_in};

/// A watch is identified by its index among the guards given to [`Watches::new`].
pub struct Watches {
    /// The watches that read an input, and so are tested on each step. `step_tests` is parallel.
    pub(super) on_steps: Vec<usize>,
    pub(super) step_tests: Vec<Test>,
    /// The others, which are tested once in each state.
    pub(super) on_states: Vec<(usize, Test)>,
}

impl Watches {
    pub fn new(rules: &Rules<'_>, guards: &[Guard]) -> Watches {
        let reads_inputs = |&(_, guard): &(usize, &Guard)| {
            signals_in([guard]).iter().any(|&id| rules.model.signals[id].is_input)
        };
        let (on_steps, on_states): (Vec<_>, Vec<_>) =
            guards.iter().enumerate().partition(reads_inputs);
        let compiled = |(watch, guard): (usize, &Guard)| (watch, rules.compile(guard));
        let (on_steps, step_tests) = on_steps.into_iter().map(compiled).unzip();
        Watches { on_steps, step_tests, on_states: on_states.into_iter().map(compiled).collect() }
    }
}
