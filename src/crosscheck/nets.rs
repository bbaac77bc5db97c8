//! The reader of PNML, and the search for unbounded places, against a direct interpreter of nets.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexSet;

use super::random_nets::{Firing, Marking, RandomNet};
use super::{options, seeds};
use crate::base::Sources;
use crate::base::limits::Limits;
use crate::check::check_explicitly;
use crate::engine::explicit::ExplicitSettings;
use crate::engine::unbounded::{CoveringRun, UnboundedNetEngine, covering_run};
use crate::import;
use crate::lang::{Content, Origin, Overrides};
use crate::model::semantics::{Semantics, State};
use crate::model::{Network, StepInputs};

const MOST_MARKINGS: usize = 40;

fn read(net: &RandomNet, formulas: Option<Vec<String>>) -> (Network, Sources) {
    let (text, overrides) = (net.pnml(), Overrides { formulas, ..Overrides::default() });
    let reading = import::read_from(Origin::Unsaved(Path::new("net.pnml"), &text), &overrides);
    let Content::Machines(model) = reading.content else {
        panic!("{text}{:?}", reading.diagnostics)
    };
    (model, reading.sources)
}

fn marking_of(model: &Network, state: &State) -> Marking {
    let names = model.extension.variables.iter().map(|place| place.name.clone());
    names.zip(state.values.iter().copied()).filter(|place| place.1 != 0).collect()
}

/// The markings and the deadlocks, if there are few.
fn count(net: &RandomNet, firings: &[Firing]) -> Option<(usize, usize)> {
    let (mut markings, mut deadlocks) = (IndexSet::from([net.initial()]), 0);
    for next in 0..MOST_MARKINGS {
        let Some(marking) = markings.get_index(next) else { return Some((next, deadlocks)) };
        let successors = Vec::from_iter(firings.iter().filter_map(|firing| firing.after(marking)));
        deadlocks += usize::from(successors.is_empty());
        markings.extend(successors);
    }
    None
}

/// Returns how many markings it has compared.
fn compare_steps(seed: u64, net: &RandomNet) -> usize {
    let formulas = ["AG enabled(t0)", "AG tokens(p0, p1) % 2 == 0"].map(str::to_owned);
    let ((model, _), firings) = (read(net, Some(formulas.into())), net.firings());
    let (semantics, edges) = (Semantics::new(&model), &model.machines[0].nodes[0].edges);
    let mut states = IndexSet::<State>::from_iter(semantics.initial().list());
    assert_eq!(marking_of(&model, &states[0]), net.initial(), "seed {seed}");
    for next in 0..MOST_MARKINGS {
        let Some(state) = states.get_index(next).cloned() else { return next };
        let (marking, inputs) = (marking_of(&model, &state), StepInputs::default());
        let possible = Vec::from_iter(
            firings.iter().filter_map(|firing| Some((firing, firing.after(&marking)?))),
        );
        let mut found = BTreeSet::new();
        for step in semantics.transitions(&state, &inputs) {
            let Some(edge) = step.edges[0] else { continue };
            let (label, target) = (edges[edge].label().unwrap(), marking_of(&model, &step.target));
            let same =
                possible.iter().find(|(firing, after)| firing.label == label && *after == target);
            found.insert((
                same.unwrap_or_else(|| panic!("seed {seed}: {label}")).0.transition,
                target,
            ));
            states.insert(step.target);
        }
        let expected = BTreeSet::from_iter(
            possible.into_iter().map(|(firing, after)| (firing.transition, after)),
        );
        assert_eq!(found, expected, "seed {seed}, in {marking:?}");

        let tokens: i64 =
            marking.iter().filter(|place| place.0.as_str() < "p2").map(|place| place.1).sum();
        let configuration = semantics.configuration(&state, &inputs);
        let values = [0, 1]
            .map(|at| configuration.holds(model.properties[at].formula.as_invariant().unwrap()));
        assert_eq!(
            values,
            [expected.iter().any(|step| step.0 == 0), tokens % 2 == 0],
            "seed {seed}"
        );
    }
    MOST_MARKINGS
}

#[test]
fn a_net_has_the_steps_of_its_bindings() {
    for is_coloured in [false, true] {
        let compared =
            seeds(200).map(|seed| compare_steps(seed, &RandomNet::new(seed, is_coloured)));
        assert!(compared.filter(|&markings| markings > 3).count() > seeds(200).count() / 4);
    }
}

#[test]
fn a_self_covering_run_can_be_repeated_and_a_bounded_net_is_counted() {
    let (mut unbounded, mut counted) = (0, 0);
    for seed in seeds(200) {
        let net = RandomNet::new(seed, seed % 3 == 0);
        let ((model, sources), firings) = (read(&net, None), net.firings());
        let (rules, limits) = (&model.net.as_ref().unwrap().rules, Limits::default());
        let found = covering_run(rules, &model.extension.initial, 10_000, &limits).unwrap();
        let check = || {
            check_explicitly(
                &model,
                &sources,
                ExplicitSettings::default(),
                &options(Vec::new()),
                &limits,
            )
        };
        if let Some((markings, deadlocks)) = count(&net, &firings) {
            let size = check().unwrap().size.unwrap();
            assert!(found.is_none(), "seed {seed}");
            assert_eq!(
                (size.states, size.deadlocks),
                (Some(markings.into()), Some(deadlocks.into())),
                "seed {seed}"
            );
            counted += 1;
        }
        let Some(CoveringRun { transitions, start, growing }) = found else { continue };
        assert!(UnboundedNetEngine::of(&model).is_some(), "seed {seed}");
        let fire = |marking: Marking, &edge: &usize| {
            let label = model.machines[0].nodes[0].edges[edge].label().unwrap();
            let firing = firings.iter().find(|firing| firing.label == label).unwrap();
            firing.after(&marking).unwrap_or_else(|| panic!("seed {seed}: {label}"))
        };
        let mut marking = transitions[..start].iter().fold(net.initial(), fire);
        for _ in 0..6 {
            let next = transitions[start..].iter().fold(marking.clone(), fire);
            let mut places = growing.iter().map(|&slot| &model.extension.variables[slot].name);
            assert!(places.all(|place| next.get(place) > marking.get(place)), "seed {seed}");
            marking = next;
        }
        unbounded += 1;
    }
    assert!(unbounded > 15 && counted > 15, "{unbounded} {counted}");
}
