//! Compares the expander with the reference semantics, state by state, on random models.

use std::collections::HashSet;

use super::expander::StateExpander;
use super::rules::Rules;
use crate::crosscheck::explicit::project_with_ranges;
use crate::crosscheck::random::Logic;
use crate::crosscheck::{dve, extended, machines_of, random, seeds};
use crate::model::semantics::{Semantics, State};
use crate::model::{Network, StepInputs};

const MOST_STATES: usize = 100;

/// The state after a step, and whether the step is a fault.
type Successor = (State, bool);

fn by_reference(model: &Network, state: &State, inputs: &StepInputs) -> HashSet<Successor> {
    let transitions = Semantics::new(model).transitions(state, inputs);
    transitions.into_iter().map(|step| (step.target, step.is_fault)).collect()
}

/// Each step with the inputs that the expander has picked for it.
fn by_expander(expander: &mut StateExpander<'_>, state: &State) -> Vec<(StepInputs, Successor)> {
    let packing = &expander.rules.packing;
    expander.state = packing.pack(state);
    let mut steps = Vec::new();
    let mut visit = |expander: &mut StateExpander<'_>, is_fault: bool| {
        steps.push((expander.step_inputs(), (packing.unpack(&expander.next), is_fault)));
        Ok(())
    };
    let mut visit_each = |expander: &mut StateExpander<'_>, is_fault| match expander.bundle() {
        Some(bundle) => expander.visit_members(&bundle, &mut visit),
        None => visit(expander, is_fault),
    };
    expander.expand(&mut visit_each).unwrap();
    steps
}

/// Returns how many of the successors were faults.
fn compare(text: &str, least_bundle: u64) -> usize {
    let (model, _) = machines_of(text);
    let rules = Rules::new(&model, &model.fields().unwrap(), least_bundle);
    let mut expanders = [StateExpander::new(&rules, &[]), StateExpander::for_search(&rules, &[])];
    let input_sets = extended::every_input(&model);
    let (mut pending, mut seen, mut faults) =
        (Semantics::new(&model).initial().list(), HashSet::new(), 0);
    while let Some(state) = pending.pop().filter(|_| seen.len() < MOST_STATES) {
        if !seen.insert(state.clone()) {
            continue;
        }
        let expected: HashSet<Successor> =
            input_sets.iter().flat_map(|inputs| by_reference(&model, &state, inputs)).collect();
        for expander in &mut expanders {
            let steps = by_expander(expander, &state);
            for (inputs, successor) in &steps {
                let is_step = by_reference(&model, &state, inputs).contains(successor);
                assert!(is_step, "{state:?} with {inputs:?} to {successor:?}\n{text}");
            }
            let found: HashSet<Successor> =
                steps.into_iter().map(|(_, successor)| successor).collect();
            assert_eq!(found, expected, "{state:?}\n{text}");
        }
        faults += expected.iter().filter(|(_, is_fault)| *is_fault).count();
        let mut targets: Vec<State> = expected.into_iter().map(|(target, _)| target).collect();
        targets.sort_by_key(|target| format!("{target:?}"));
        pending.extend(targets);
    }
    faults
}

#[test]
fn the_expander_has_the_successors_of_the_reference() {
    let faults = |seed| {
        compare(&extended::project(seed), 16) + compare(&random::project(seed, Logic::Ctl), 16)
    };
    assert!(seeds(150).map(faults).sum::<usize>() > 0);
}

#[test]
fn the_expander_stays_only_in_a_deadlock_where_steps_take_edges() {
    assert!(seeds(100).map(|seed| compare(&dve::project(seed), 16)).sum::<usize>() > 0);
}

#[test]
fn bundles_hold_the_successors_of_the_reference() {
    let faults = |seed| compare(&project_with_ranges(seed), 3);
    assert!(seeds(60).map(faults).sum::<usize>() > 0);
}
