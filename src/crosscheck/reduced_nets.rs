//! The counts of reduced nets, and of saturation on whole nets, against a list of the markings.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use indexmap::IndexSet;

use super::random::TestRng;
use super::{options, seeds};
use crate::base::limits::Limits;
use crate::check::{Engines, Options, check_without_circuit};
use crate::engine::mdd::{Heuristic, MddEngine, ReducedNetEngine};
use crate::engine::portfolio::Schedule;
use crate::import;
use crate::lang::{Content, Origin, Overrides};
use crate::model::Verdict;

const MOST_MARKINGS: usize = 1500;

/// The places that it takes a token from, and those that it puts one on, with repeats.
type Transition = [Vec<usize>; 2];

/// Most transitions move one token, and some places get a twin, so that the rules apply.
fn random_net(rng: &mut TestRng) -> (Vec<usize>, Vec<Transition>) {
    let places = 3 + rng.below(6);
    let mut marking = Vec::from_iter((0..places).map(|_| rng.one_of(&[0, 0, 0, 1, 2, 3])));
    let mut transitions = Vec::new();
    for number in 0..places - 1 + rng.below(3) {
        let sizes = rng.one_of(&[[1, 1], [1, 1], [1, 1], [1, 1], [1, 2], [2, 1], [2, 2], [1, 0]]);
        let mut transition = sizes.map(|size| Vec::from_iter((0..size).map(|_| rng.below(places))));
        transition[0][0] = if rng.one_in(3) { transition[0][0] } else { number % places };
        transitions.push(transition);
    }
    for _ in 0..rng.below(3) {
        let (original, twin) = (rng.below(places), marking.len());
        marking.push(marking[original] + rng.below(2));
        for side in transitions.iter_mut().flatten() {
            side.extend(vec![twin; side.iter().filter(|&&place| place == original).count()]);
        }
        let reader = rng.below(4 * transitions.len());
        transitions.get_mut(reader).into_iter().flatten().for_each(|side| side.push(twin));
    }
    (marking, transitions)
}

fn pnml(marking: &[usize], transitions: &[Transition]) -> String {
    let mut text =
        r#"<pnml><net id="n" type="http://www.pnml.org/version-2009/grammar/ptnet"><page id="g">"#
            .to_owned();
    for (place, tokens) in marking.iter().enumerate() {
        _ = writeln!(
            text,
            r#"<place id="p{place}"><initialMarking><text>{tokens}</text></initialMarking></place>"#
        );
    }
    for (number, [takes, puts]) in transitions.iter().enumerate() {
        _ = writeln!(text, r#"<transition id="t{number}"/>"#);
        let arcs = takes.iter().map(|place| [format!("p{place}"), format!("t{number}")]);
        let arcs = arcs.chain(puts.iter().map(|place| [format!("t{number}"), format!("p{place}")]));
        for (arc, [source, target]) in arcs.enumerate() {
            _ = writeln!(
                text,
                r#"<arc id="a{number}_{arc}" source="{source}" target="{target}"/>"#
            );
        }
    }
    text + "</page></net></pnml>"
}

/// The markings and the dead ones, if there are few.
fn count(marking: Vec<usize>, transitions: &[Transition]) -> Option<[usize; 2]> {
    let (mut markings, mut dead) = (IndexSet::from([marking]), 0);
    for next in 0..MOST_MARKINGS {
        let Some(marking) = markings.get_index(next) else { return Some([next, dead]) };
        let fire = |[takes, puts]: &Transition| {
            let mut after = marking.clone();
            for &place in takes {
                after[place] = after[place].checked_sub(1)?;
            }
            puts.iter().for_each(|&place| after[place] += 1);
            Some(after)
        };
        let successors = Vec::from_iter(transitions.iter().filter_map(fire));
        dead += usize::from(successors.is_empty());
        markings.extend(successors);
    }
    None
}

#[test]
fn a_reduced_net_has_as_many_markings_and_deadlocks() {
    let mut seen = BTreeSet::new();
    for seed in seeds(500) {
        let (marking, transitions) = random_net(&mut TestRng::new(seed));
        let text = pnml(&marking, &transitions);
        let Some([markings, dead]) = count(marking, &transitions) else { continue };
        let origin = Origin::Unsaved(Path::new("net.pnml"), &text);
        let reading = import::read_from(origin, &Overrides::default());
        let Content::Machines(model) = &reading.content else {
            panic!("{:?}", reading.diagnostics)
        };
        let heuristic = Heuristic::ALL[seed as usize % Heuristic::ALL.len()];
        let on_reduced_net =
            vec![(ReducedNetEngine::of(model, heuristic).unwrap(), Schedule::FIRST)];
        let mdd = vec![(MddEngine::new(model, heuristic), Schedule::FIRST)];
        let none = || Engines::only(Vec::new());
        for (name, engines) in [
            ("reduced", Engines { on_reduced_net, ..none() }),
            ("whole", Engines { mdd, ..none() }),
        ] {
            let options = Options { engines, ..options(Vec::new()) };
            let outcome =
                check_without_circuit(model, &reading.sources, &options, &Limits::default())
                    .unwrap();
            let size = outcome.size.unwrap();
            assert_eq!(
                outcome.uncounted.is_none(),
                size.states.is_some() && size.deadlocks.is_some()
            );
            assert!(size.states.is_some() && size.deadlocks.is_some() || name == "reduced");
            assert!(
                size.states.as_ref().is_none_or(|states| *states == markings.into()),
                "{name}, seed {seed}\n{text}"
            );
            if let Some(deadlocks) = size.deadlocks {
                assert_eq!(deadlocks, dead.into(), "{name}, seed {seed}\n{text}");
                assert_eq!(outcome.answers[0].verdict == Verdict::Holds, dead == 0);
                seen.extend(size.states.map(|_| (name, dead.min(2))));
            }
        }
    }
    assert_eq!(seen.len(), 6, "{seen:?}");
}
