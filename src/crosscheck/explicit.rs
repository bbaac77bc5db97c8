//! Compares the explicit engine, with each of its stores, against the symbolic engine, which other
//! tests compare against the oracle.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::random::{Logic, project};
use super::{options, seeds};
use crate::base::limits::{Limits, Stop};
use crate::check::{Outcome, PropertyResult, Shows, Subject, check, check_explicitly};
use crate::engine::bdd::Strategy;
use crate::engine::explicit::store::Kind;
use crate::engine::explicit::{ExplicitSettings, SearchTuning};
use crate::lang::{Content, Origin, Overrides, cxl};
use crate::model::semantics::replay_of;
use crate::model::{NO_FAULT, Verdict};
use crate::system::lower_machines;

/// The length of a finite counterexample, which is the shortest.
fn length(answer: &PropertyResult) -> Option<usize> {
    let first = answer.counterexamples.first()?;
    (first.trace.loop_to.is_none() && first.shows != Shows::StateAtFault)
        .then_some(first.trace.inputs.len())
}

/// Returns the kinds of case that occurred, so that the test can check its coverage.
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
    let tiny_buffers =
        SearchTuning { batch_bytes: 600, least_parallel: 2, log_bytes: 40, small: 0 };
    let invariants = crate::model::Network {
        properties: model
            .properties
            .iter()
            .filter(|property| {
                !property.formula.depends_on_fairness() && property.formula.size() < 9
            })
            .cloned()
            .collect(),
        ..model.clone()
    };
    let swept = read(Some(["M0", "-M0", "M0 % 2"][seed as usize % 3])).0;
    let settings = [
        (&model, Kind::Exact, SearchTuning::default()),
        (&invariants, Kind::Exact, tiny_buffers),
        (&invariants, Kind::Comback, tiny_buffers),
        (&invariants, Kind::Disk, tiny_buffers),
        (&model, Kind::Compact, tiny_buffers),
        (&model, Kind::Bitstate, SearchTuning::default()),
        (&swept, Kind::Exact, tiny_buffers),
    ];
    let mut seen = BTreeSet::new();
    for (model, store, tuning) in settings {
        let explicit: Outcome = check_explicitly(
            model,
            &sources,
            ExplicitSettings { store, room: 100, tuning },
            &options,
            &limits,
        )
        .unwrap();
        let (is_lossy, is_swept) =
            (matches!(store, Kind::Compact | Kind::Bitstate), model.extension.progress.is_some());
        let context =
            format!("seed {seed}, {store:?}, swept: {is_swept}\n{text}\n{:?}", explicit.notices);
        assert!(!context.contains("internal error"), "{context}");
        if symbolic.has_errors() || explicit.has_errors() {
            assert!(
                explicit.has_errors() == symbolic.has_errors()
                    || symbolic.has_errors()
                        && (is_lossy
                            || is_swept
                            || model.properties.len() < swept.properties.len()),
                "{context}"
            );
            seen.insert("an error".to_owned());
            continue;
        }
        let (size, expected) = (explicit.size.unwrap(), symbolic.size.clone().unwrap());
        assert_eq!(
            size.states.is_none(),
            is_lossy || is_swept && explicit.uncounted == Some(Stop::Inexact),
            "{context}"
        );
        assert!(
            size.states.is_none()
                || (size.states, size.deadlocks) == (expected.states, expected.deadlocks),
            "{context}"
        );
        assert!(size.depth == expected.depth || is_lossy || is_swept, "{context}");
        seen.insert(format!("swept: {is_swept}, counted: {}", explicit.uncounted.is_none()));
        for answer in &explicit.answers {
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
                let comparable = |answer: &PropertyResult| {
                    (
                        answer.verdict,
                        answer.vacuous.clone(),
                        answer.needs_fair_choice,
                        answer.counterexamples.is_empty(),
                    )
                };
                assert_eq!(
                    comparable(answer),
                    comparable(expected),
                    "{}: {context}",
                    answer.formula
                );
                // When an LTL formula mentions an input, one engine's finite counterexample can be
                // a step longer than the other's.
                let may_differ_in_length = answer.formula.starts_with("A (")
                    && ["i0", "i1"].iter().any(|input| answer.formula.contains(input));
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
            || explicit.answers.iter().any(|answer| answer.name == NO_FAULT)));
    }
    seen
}

#[test]
fn every_store_agrees_with_the_symbolic_engine() {
    let compare_seed = |seed: u64| match seed % 5 {
        0 | 1 => compare(seed, &super::extended::project(seed)),
        remainder => compare(
            seed,
            &project(seed, [Logic::Ctl, Logic::Ltl, Logic::Everything][remainder as usize - 2]),
        ),
    };
    let seen: BTreeSet<String> = seeds(400)
        .into_par_iter()
        .flat_map_iter(|seed| crate::base::limits::with_stack(8 << 20, || compare_seed(seed)))
        .collect();
    assert_eq!(seen.len(), 8, "{seen:?}");
}
