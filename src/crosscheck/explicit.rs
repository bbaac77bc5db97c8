//! Compares the explicit engine, with each of its stores, against the symbolic engine, which other
//! tests compare against the oracle.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::random::{Logic, TestRng, project};
use super::{machines_of, options, seeds};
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
pub fn compare(seed: u64, text: &str, least_bundle: u64) -> BTreeSet<String> {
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
    let usual = SearchTuning { least_bundle, ..SearchTuning::default() };
    let tiny_buffers =
        SearchTuning { batch_bytes: 600, least_parallel: 2, log_bytes: 40, small: 0, least_bundle };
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
        (&model, Kind::Exact, usual),
        (&invariants, Kind::Exact, tiny_buffers),
        (&invariants, Kind::Comback, tiny_buffers),
        (&invariants, Kind::Disk, tiny_buffers),
        (&model, Kind::Compact, tiny_buffers),
        (&model, Kind::Bitstate, usual),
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
    let compare = |seed: u64, text: &str| compare(seed, text, SearchTuning::default().least_bundle);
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

/// A random project in which many nodes have a delay range, and many edges interrupt it.
pub fn project_with_ranges(seed: u64) -> String {
    let mut rng = TestRng::new(!seed);
    let mut ranges = vec!["", "", "1..2", "0..3", "2..4"];
    let text = match seed % 4 {
        0 => {
            ranges.extend(["x..3", "1..x + 1", "randint(0, 2)..3"]);
            // These two can fault.
            ranges.extend(["y..2", "x..1"].into_iter().filter(|_| rng.one_in(4)));
            super::extended::project(seed / 4)
        }
        kind => project(seed, [Logic::Ctl, Logic::Ltl, Logic::Everything][kind as usize - 1]),
    };
    // One property under `global` fairness is enough to keep bundles out of the graph.
    let keeps_global = rng.one_in(4);
    let rewrite = |line: &str| match rng.one_of(&ranges) {
        _ if line.contains(r#"fairness="global""#) && !keeps_global => String::new(),
        "" => line.to_owned(),
        _ if line.contains("delay=") || line.contains("interrupt=") => line.to_owned(),
        range => line
            .replace("<node ", &format!(r#"<node delay="{range}" "#))
            .replace("<edge ", &format!(r#"<edge interrupt="{}" "#, !line.contains("else"))),
    };
    text.lines().map(rewrite).collect::<Vec<_>>().join("\n")
}

#[test]
fn bundled_delay_ranges_agree_with_the_symbolic_engine() {
    let compare_seed = |seed: u64| compare(seed, &project_with_ranges(seed), 3);
    let seen: BTreeSet<String> = seeds(40)
        .into_par_iter()
        .flat_map_iter(|seed| crate::base::limits::with_stack(8 << 20, || compare_seed(seed)))
        .collect();
    assert!(seen.contains("Holds") && seen.contains("Fails"), "{seen:?}");
}

#[test]
fn bundles_change_no_warning() {
    let warnings = |text: &str, least_bundle: u64| -> Vec<String> {
        let ((model, sources), options) = (machines_of(text), options(Vec::new()));
        let tuning = SearchTuning { least_bundle, ..SearchTuning::default() };
        let settings = ExplicitSettings { tuning, ..ExplicitSettings::default() };
        let outcome = check_explicitly(&model, &sources, settings, &options, &Limits::default());
        outcome.unwrap().notices.into_iter().map(|notice| notice.diagnostic.message).collect()
    };
    // `A` can stay at `S` for ever only by drawing the shortest delay, which is no move.
    let halting = r#"<cxl><machine name="A"><node name="S" delay="1..4"/><node name="End"/>
        <edge from="S" to="S"/><edge from="S" to="End" interrupt="true"/></machine>
        <machine name="B"><node name="P"/><node name="Q"/><edge from="Q" to="P"/></machine></cxl>"#;
    let says_stuck = |text: &str| {
        let bundled = warnings(text, 3);
        assert_eq!(bundled, warnings(text, u64::MAX), "{text}");
        bundled.iter().any(|warning| warning.contains("can be stuck"))
    };
    assert!(!says_stuck(halting));
    let is_stuck = |&seed: &u64| {
        crate::base::limits::with_stack(8 << 20, || says_stuck(&project_with_ranges(seed)))
    };
    assert!(seeds(60).into_par_iter().filter(is_stuck).count() > 0);
}
