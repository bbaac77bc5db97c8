//! The explicit engine, with every store, against the symbolic one, which the oracles vouch for.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::random::{Logic, project};
use super::{options, seeds};
use crate::base::limits::{Limits, Stop};
use crate::check::{Answer, Explicit, Outcome, Shows, Strategy, Subject, check, check_explicitly};
use crate::engine::explicit::SearchTuning;
use crate::engine::explicit::store::Kind;
use crate::lang::{Content, Origin, Overrides, cxl};
use crate::model::semantics::replay_of;
use crate::model::{NO_FAULT, Verdict};
use crate::system::lower_machines;

/// The length of a finite counterexample, which is the shortest.
fn length(answer: &Answer) -> Option<usize> {
    let first = answer.counterexamples.first()?;
    (first.trace.loop_to.is_none() && first.shows != Shows::StateAtFault)
        .then_some(first.trace.inputs.len())
}

/// Returns the kinds of case that it met.
fn compare(seed: u64, text: &str) -> BTreeSet<String> {
    let read = |sweep: Option<&str>| {
        let reading = cxl::read(
            Origin::Text(text),
            &Overrides { sweep: sweep.map(str::to_owned), ..Overrides::default() },
        );
        let Content::Machines(model) = reading.content else { panic!("{:?}", reading.diagnostics) };
        (model, reading.sources)
    };
    let ((model, sources), options, limits) =
        (read(None), options(vec![Strategy::first()]), Limits::default());
    let symbolic = check(
        Subject { system: &lower_machines(&model), model: &*replay_of(&model), sources: &sources },
        &options,
        &limits,
    );
    let cramped = SearchTuning { batch_bytes: 600, least_parallel: 2, log_bytes: 40, small: 0 };
    let invariants = crate::model::Network {
        properties: model
            .properties
            .iter()
            .filter(|own| !own.formula.depends_on_fairness() && own.formula.size() < 9)
            .cloned()
            .collect(),
        ..model.clone()
    };
    let swept = read(Some(["M0", "-M0", "M0 % 2"][seed as usize % 3])).0;
    let settings = [
        (&model, Kind::Exact, SearchTuning::default()),
        (&invariants, Kind::Exact, cramped),
        (&invariants, Kind::Comback, cramped),
        (&invariants, Kind::Disk, cramped),
        (&model, Kind::Compact, cramped),
        (&model, Kind::Bitstate, SearchTuning::default()),
        (&swept, Kind::Exact, cramped),
    ];
    let mut seen = BTreeSet::new();
    for (model, store, tuning) in settings {
        let own: Outcome = check_explicitly(
            model,
            &sources,
            Explicit { store, room: 100, tuning },
            &options,
            &limits,
        )
        .unwrap();
        let (is_lossy, is_swept) =
            (matches!(store, Kind::Compact | Kind::Bitstate), model.extension.progress.is_some());
        let context =
            format!("seed {seed}, {store:?}, swept: {is_swept}\n{text}\n{:?}", own.notices);
        assert!(!context.contains("internal error"), "{context}");
        if symbolic.has_errors() || own.has_errors() {
            assert!(
                own.has_errors() == symbolic.has_errors()
                    || symbolic.has_errors()
                        && (is_lossy
                            || is_swept
                            || model.properties.len() < swept.properties.len()),
                "{context}"
            );
            seen.insert("an error".to_owned());
            continue;
        }
        let (size, expected) = (own.size.unwrap(), symbolic.size.clone().unwrap());
        assert_eq!(
            size.states.is_none(),
            is_lossy || is_swept && own.uncounted == Some(Stop::Inexact),
            "{context}"
        );
        assert!(
            size.states.is_none()
                || (size.states, size.deadlocks) == (expected.states, expected.deadlocks),
            "{context}"
        );
        assert!(size.depth == expected.depth || is_lossy || is_swept, "{context}");
        seen.insert(format!("swept: {is_swept}, counted: {}", own.uncounted.is_none()));
        for answer in &own.answers {
            let Some(expected) = symbolic.answers.iter().find(|other| other.name == answer.name)
            else {
                assert!(answer.name == NO_FAULT && answer.verdict != Verdict::Fails, "{context}");
                continue;
            };
            let is_excused = is_lossy
                || is_swept && answer.reason.is_some()
                || answer.reason == Some(Stop::Unsupported.to_string());
            assert!(!is_lossy || answer.verdict != Verdict::Holds, "{context}");
            if answer.verdict != Verdict::Unknown || !is_excused {
                let gist = |own: &Answer| {
                    (
                        own.verdict,
                        own.vacuous.clone(),
                        own.needs_fair_choice,
                        own.counterexamples.is_empty(),
                    )
                };
                assert_eq!(gist(answer), gist(expected), "{}: {context}", answer.formula);
                // An input may decide a longer path formula a step before it is seen to.
                let may_differ_in_length = answer.formula.starts_with("A (")
                    && ["i0", "i1"].iter().any(|own| answer.formula.contains(own));
                assert!(
                    length(answer).is_none()
                        || length(expected).is_none()
                        || length(answer) == length(expected)
                        || is_swept
                        || is_lossy
                        || may_differ_in_length,
                    "{}: {context}",
                    answer.formula
                );
                seen.insert(format!("{:?}", answer.verdict));
            }
        }
        assert!(symbolic.answers.iter().all(|other| other.name != NO_FAULT
            || other.verdict == Verdict::Holds
            || own.answers.iter().any(|own| own.name == NO_FAULT)));
    }
    seen
}

#[test]
fn every_store_agrees_with_the_symbolic_engine() {
    let one = |seed: u64| match seed % 5 {
        0 | 1 => compare(seed, &super::extended::project(seed)),
        own => compare(
            seed,
            &project(seed, [Logic::Ctl, Logic::Ltl, Logic::Everything][own as usize - 2]),
        ),
    };
    let seen: BTreeSet<String> = seeds(400)
        .into_par_iter()
        .flat_map_iter(|seed| crate::base::limits::with_stack(8 << 20, || one(seed)))
        .collect();
    assert_eq!(seen.len(), 8, "{seen:?}");
}
