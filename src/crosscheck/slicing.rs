//! Slicing against the check of the whole system, which the other tests compare with the oracle.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::random::{Logic, TestRng, project};
use super::reference_graph::ReferenceGraph;
use super::{machines_of, options, seeds};
use crate::base::limits::{Limits, with_stack};
use crate::check::{Engines, Options, Outcome, PropertyResult, Subject, check};
use crate::engine::bdd::Strategy;
use crate::engine::portfolio::{MemberKind, Schedule};
use crate::model::semantics::replay_of;
use crate::model::{Fairness, NO_DEADLOCK, NO_FAULT, Network, Verdict};
use crate::system::lower_machines;

/// All that any two engines must agree on.
pub fn gist(answer: &PropertyResult) -> (Verdict, bool, bool, bool) {
    let has_run = !answer.counterexamples.is_empty();
    (answer.verdict, answer.vacuous.is_some(), answer.needs_fair_choice, has_run)
}

/// The length of a finite counterexample. Under `global` fairness that may be a lasso's stem.
fn length(answer: &PropertyResult) -> Option<usize> {
    let first = answer.counterexamples.first().filter(|_| answer.fairness != Fairness::Global)?;
    (first.trace.loop_to.is_none() && first.is_complete()).then_some(first.trace.inputs.len())
}

pub fn errors(outcome: &Outcome) -> Vec<&str> {
    outcome.errors().map(|error| error.diagnostic.message.as_str()).collect()
}

/// Checks on slices alone, however little they remove. Returns that outcome, and the kinds of case
/// that it met.
pub fn compare(subject: Subject<'_>, seed: u64, whole: &Outcome) -> (Outcome, BTreeSet<String>) {
    let is_backward = seed % 4 == 3;
    let schedule = Schedule { kind: MemberKind::Auxiliary, ..Schedule::FIRST };
    let engines = Engines {
        on_slices: vec![Strategy { is_backward, schedule, ..Strategy::first() }],
        least_removed_bits: 0,
        ..Engines::only(Vec::new())
    };
    let options = Options { count: false, depth: false, engines, ..options(Vec::new()) };
    let sliced = check(subject, &options, &Limits::default());
    if whole.has_errors() || sliced.has_errors() {
        // Slicing leaves some defects to the other engines, and then must prove nothing.
        let proves_nothing = sliced
            .answers
            .iter()
            .all(|answer| answer.verdict == Verdict::Unknown || answer.name == NO_FAULT);
        let has_left_them = !sliced.has_errors() && (proves_nothing || is_backward);
        assert!(has_left_them || errors(&sliced) == errors(whole), "{:?}", sliced.notices);
        let seen = BTreeSet::from_iter(sliced.has_errors().then(|| "a defect".to_owned()));
        return (sliced, seen);
    }
    let mut seen = BTreeSet::new();
    let stuck = |outcome: &Outcome| -> Vec<String> {
        let messages = outcome.notices.iter().map(|notice| notice.diagnostic.message.clone());
        messages.filter(|message| message.contains("stuck")).collect()
    };
    if sliced
        .answers
        .first()
        .is_some_and(|first| first.name == NO_DEADLOCK && first.verdict == Verdict::Holds)
    {
        let (found, expected) = (stuck(&sliced), stuck(whole));
        let is_partial = found.last().is_some_and(|last| last.contains("not every machine"));
        let certain = &found[..found.len() - usize::from(is_partial)];
        assert!(
            found == expected
                || is_partial && certain.iter().all(|message| expected.contains(message)),
            "{found:?}"
        );
        seen.extend((!certain.is_empty()).then(|| "a stuck machine".to_owned()));
    }
    for (answer, expected) in sliced.answers.iter().zip(&whole.answers) {
        let is_left_out =
            is_backward || answer.name == NO_DEADLOCK || answer.formula.contains("where");
        if answer.verdict == Verdict::Unknown && is_left_out {
            continue;
        }
        assert_eq!(gist(answer), gist(expected), "{}: {:?}", answer.formula, answer.reason);
        if let Some((length, shortest)) = length(answer).zip(length(expected)) {
            assert_eq!(length, shortest, "{}", answer.formula);
        }
        let decider = sliced.deciders.iter().find(|(name, _)| *name == answer.name);
        let whole_size = format!("slice of {0} of the {0} ", subject.system.state_bits());
        if decider.is_some_and(|(_, engine)| !engine.contains(&whole_size)) {
            let name = [NO_DEADLOCK, NO_FAULT].into_iter().find(|&name| name == answer.name);
            let has_loop = answer.counterexamples.iter().any(|run| run.trace.loop_to.is_some());
            let kind = if has_loop {
                "a loop"
            } else if answer.tree.is_some() {
                "a tree"
            } else {
                "a property"
            };
            seen.insert(format!("{}: {:?}", name.unwrap_or(kind), answer.verdict));
        }
    }
    (sliced, seen)
}

/// Holds each lifted counterexample against the reference graph of a model without data.
fn check_counterexamples(model: &Network, sliced: &Outcome, seed: u64) {
    let graph = ReferenceGraph::of(model);
    for answer in sliced.answers.iter().filter(|answer| answer.name != NO_FAULT) {
        let property =
            model.properties.iter().find(|property| property.name == answer.name).unwrap();
        for counterexample in &answer.counterexamples {
            super::machines::check_counterexample(&graph, counterexample, property, seed);
        }
    }
}

/// A machine that follows the others and that nothing reads. Its variables saturate, wrap round,
/// are drawn at random, or overflow.
fn observer(rng: &mut TestRng, has_data: bool) -> String {
    let mut edges = String::new();
    for _ in 0..2 + rng.below(4) {
        let (from, to) = (rng.below(3), rng.below(3));
        let guard = rng.one_of(&["1", "1", "M0.n0", "!M0.n0", "noise", "noise * M0.n0", "else"]);
        let fairness = rng.one_of(&["", "", r#"fair="weak""#]);
        let action = match has_data {
            true if rng.one_in(12) => "seen++;",
            true => rng.one_of(&[
                "if (seen &lt; 3) seen++;",
                "seen = (seen + 1) % 3;",
                "seen = randint(1, 3);",
                "",
            ]),
            false => "",
        };
        let action = if action.is_empty() { String::new() } else { format!("do=\"{action}\"") };
        edges +=
            &format!(r#"<edge from="w{from}" to="w{to}" guard="{guard}" {action} {fairness}/>"#);
    }
    let (variable, delay) = match has_data {
        true => (r#"<var name="seen" min="0" max="3"/>"#, rng.one_of(&["", r#"delay="1..3""#])),
        false => ("", ""),
    };
    format!(
        r#"<input name="noise" probability="0.5"/><machine name="Watcher" initial="w1 w2">{variable}
        <node name="w0"/><node name="w1" {delay}/><node name="w2"/>{edges}</machine></cxl>"#
    )
}

/// A random project with an observer.
pub fn observed_project(seed: u64) -> String {
    let mut rng = TestRng::new(seed);
    let (text, has_data) = match rng.below(5) {
        0 | 1 => (super::extended::project(seed), true),
        kind => {
            (project(seed, [Logic::Ctl, Logic::Ltl, Logic::Everything][kind - 2]), rng.one_in(3))
        }
    };
    text.replace("</cxl>", &observer(&mut rng, has_data))
}

#[test]
fn slices_without_an_observer_agree_with_the_whole_system() {
    let compare_one = |seed: u64| {
        let text = observed_project(seed);
        let (model, sources) = machines_of(&text);
        let (system, replay) = (lower_machines(&model), replay_of(&model));
        let subject = Subject { system: &system, model: &*replay, sources: &sources };
        let whole = check(subject, &options(vec![Strategy::first()]), &Limits::default());
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let (sliced, seen) = compare(subject, seed, &whole);
            let has_fault = whole.answers.iter().any(|answer| answer.name == NO_FAULT);
            if !model.is_extended() && !has_fault && system.state_bits() <= 7 {
                check_counterexamples(&model, &sliced, seed);
            }
            seen
        }))
        .unwrap_or_else(|_| panic!("seed {seed}:\n{text}"))
    };
    let seen: BTreeSet<String> = seeds(400)
        .into_par_iter()
        .flat_map_iter(|seed| with_stack(8 << 20, || compare_one(seed)))
        .collect();
    for kind in [
        "a defect",
        "a stuck machine",
        "a loop: Fails",
        "a tree: Fails",
        "a property: Fails",
        "a property: Holds",
        "no-deadlock: Holds",
        "no-fault: Fails",
        "no-fault: Holds",
    ] {
        assert!(seen.contains(kind), "no case of {kind} in {seen:?}");
    }
}
