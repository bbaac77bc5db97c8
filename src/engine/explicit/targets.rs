//! Reachability targets: the conditions that a search looks for, such as the negation of an
//! invariant.

use super::rules::Rules;
use crate::model::Guard;
use crate::model::compiled_guard::CompiledGuard;

/// A target is identified by its index among the guards given to [`Targets::new`].
pub struct Targets {
    /// The targets that read an input, and so are tested on each step. `step_tests` is parallel.
    pub(super) on_steps: Vec<usize>,
    pub(super) step_tests: Vec<CompiledGuard>,
    /// The others, which are tested once in each state.
    pub(super) on_states: Vec<(usize, CompiledGuard)>,
}

impl Targets {
    pub fn new(rules: &Rules<'_>, guards: &[Guard]) -> Targets {
        let reads_inputs = |&(_, guard): &(usize, &Guard)| rules.model.tests_a_step(guard);
        let (on_steps, on_states): (Vec<_>, Vec<_>) =
            guards.iter().enumerate().partition(reads_inputs);
        let compiled = |(target, guard): (usize, &Guard)| (target, rules.compiler.compile(guard));
        let (on_steps, step_tests) = on_steps.into_iter().map(compiled).unzip();
        Targets { on_steps, step_tests, on_states: on_states.into_iter().map(compiled).collect() }
    }
}
