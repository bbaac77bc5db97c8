//! The symmetries that are found, against the steps of the reference semantics.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::extended::every_input;
use super::random::TestRng;
use super::random_protocols::{network_of_csm, protocol};
use super::seeds;
use crate::model::Network;
use crate::model::code::Word;
use crate::model::semantics::Semantics;
use crate::system::events::symmetry::{Canonicalizer, Symmetry};
use crate::system::events::{EventLowering, EventSystem, state_with};

fn any_state(system: &EventSystem, rng: &mut TestRng) -> Vec<Word> {
    let value = |&[low, high]: &[Word; 2]| low + rng.below((high - low + 1) as usize) as Word;
    system.terms.domains().iter().map(value).collect()
}

/// `None` if some step from the state is a fault.
fn successors(model: &Network, values: &[Word]) -> Option<BTreeSet<Vec<Word>>> {
    let (semantics, state) = (Semantics::new(model), state_with(model, values));
    let inputs = every_input(model);
    let steps = inputs.iter().flat_map(|inputs| semantics.transitions(&state, inputs));
    let targets = steps.map(|step| {
        let nodes = step.target.nodes.iter().map(|node| node.index() as Word);
        (!step.is_fault).then(|| nodes.chain(step.target.values.iter().copied()).collect())
    });
    targets.collect()
}

#[test]
fn found_symmetries_keep_the_steps_of_the_reference() {
    let (mut missed, mut symmetric, mut split_orbits, mut orbits) = (0, 0, 0, 0);
    for seed in seeds(40) {
        let ((text, is_symmetric), mut rng) = (protocol(seed), TestRng::new(seed));
        let (model, _) = network_of_csm(&text);
        let mut lowering = EventLowering::new(&model).unwrap();
        let formula = &model.properties.last().unwrap().formula;
        let mut body = formula;
        let condition = loop {
            match (lowering.holds(body, 0), body) {
                (Some(condition), _) => break condition,
                (None, crate::model::Formula::Apply(_, operands)) => body = &operands[0],
                _ => panic!("{text}"),
            }
        };
        let system = &lowering.system;
        let symmetry = Symmetry::of(&model, system);
        let processes = model.machines.len() as u64 - 1;
        symmetric += usize::from(is_symmetric);
        missed += usize::from(is_symmetric && symmetry.order() < (1..=processes).product());
        let kept = symmetry.keeping(&system.terms, &[condition]).keeping_initial_states(system);
        let start = Vec::from_iter(system.initial.iter().map(|values| values[0]));
        let (generators, mut canonicalizer) =
            (symmetry.generators(), Canonicalizer::new(&symmetry));
        for _ in 0..12 {
            let state = any_state(system, &mut rng);
            let next = successors(&model, &state);
            let mut canonical = state.clone();
            canonicalizer.canonicalize(&mut canonical);
            let last = canonicalizer.last_permutation();
            assert_eq!(last.state(&state), canonical, "{text}");
            assert_eq!(last.inverse().state(&canonical), state, "{text}");
            for permutation in generators.iter().chain([&last]) {
                let mut image = permutation.state(&state);
                let moved = |all: &BTreeSet<Vec<Word>>| {
                    all.iter().map(|it| permutation.state(it)).collect()
                };
                assert_eq!(successors(&model, &image), next.as_ref().map(moved), "{seed}: {text}");
                canonicalizer.canonicalize(&mut image);
                orbits += 1;
                split_orbits += usize::from(image != canonical);
            }
            let holds =
                |state: &[Word]| system.terms.evaluate(condition, state, &mut FxHashMap::default());
            for permutation in kept.generators() {
                assert_eq!(holds(&permutation.state(&state)), holds(&state), "{seed}: {text}");
                let image = permutation.state(&start);
                assert!(
                    image.iter().zip(&system.initial).all(|(it, all)| all.contains(it)),
                    "{text}"
                );
            }
        }
    }
    assert!(20 * missed <= symmetric, "{missed} of {symmetric} symmetries were missed");
    assert!(
        20 * split_orbits <= orbits,
        "{split_orbits} of {orbits} images have other representatives"
    );
}

fn order_of(declarations: &str) -> usize {
    let (model, _) = network_of_csm(&format!("system test interleaved\n{declarations}"));
    let system = EventLowering::new(&model).unwrap().system;
    let symmetry = Symmetry::of(&model, &system);
    let elements = symmetry.elements(1000).unwrap().len();
    assert_eq!(elements as u64, symmetry.order());
    elements
}

#[test]
fn rings_several_sorts_and_indexed_nodes_are_found() {
    let ring = "var fork: bool[5]
        for i in 0..4 { machine P[i] {
          node Think
          node Eat
          Think -> Eat when !fork[i] && !fork[(i + 1) % 5] do { fork[i] = true; }
          Eat -> Think do { fork[i] = false; }
        } }";
    assert_eq!(order_of(ring), 5);
    let two_sorts = "var asks: bool[6]
        for c in 0..1 { machine Client[c] {
          node Up
          Up -> Up for s in 0..2 do { asks[c * 3 + s] = true; }
        } }
        for s in 0..2 { machine Server[s] {
          node Free
          for c in 0..1 { node Busy[c] }
          for c in 0..1 {
            Free -> Busy[c] when asks[c * 3 + s]
            Busy[c] -> Free do { asks[c * 3 + s] = false; }
          }
        } }";
    assert_eq!(order_of(two_sorts), 12);
    assert_eq!(order_of(&two_sorts.replace("when asks", "when (s > 0 || c > 0) && asks")), 2);
}
