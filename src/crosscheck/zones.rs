//! The zone engine alone against BDDs, which the other tests compare with the oracle.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::random::{Logic, project};
use super::random_timers::{symmetric_project, timed_project};
use super::reference_graph::ReferenceGraph;
use super::slicing::errors;
use super::{extended, machines_of, options, seeds, slicing};
use crate::base::limits::{Limits, Pacer, Result, Stop, with_stack};
use crate::check::{Engines, Options, Outcome, PropertyResult, Shows, Subject, check};
use crate::engine::bdd::Strategy;
use crate::engine::portfolio::Schedule;
use crate::engine::zones::{ZoneEngine, ZoneTuning};
use crate::model::semantics::replay_of;
use crate::model::symmetry::largest_symmetry;
use crate::model::{NO_DEADLOCK, NO_FAULT, Network, Verdict};
use crate::system::lower_machines;

/// Skips the few models that would take most of the time.
struct WorkLimit;

impl Pacer for WorkLimit {
    fn pace(&self, work: u64) -> Result<()> {
        if work > 1_000_000 { Err(Stop::Time) } else { Ok(()) }
    }
}

fn mentions(outcome: &Outcome, words: &str) -> bool {
    outcome.notices.iter().any(|notice| notice.diagnostic.message.contains(words))
}

fn kind_of(answer: &PropertyResult) -> String {
    let run = answer.counterexamples.first();
    let kind = match run.map(|run| (run.shows, run.trace.loop_to, run.trace.repeats.is_empty())) {
        _ if [NO_DEADLOCK, NO_FAULT].contains(&answer.name.as_str()) => &answer.name,
        Some((Shows::OpenLoop(_), ..)) => "an open loop",
        Some((Shows::StateAtFault, ..)) => "a trap",
        Some((_, Some(_), _)) => "a loop",
        Some((_, _, false)) => "a folded run",
        _ if answer.needs_fair_choice => "fair choice",
        _ if answer.vacuous.is_some() => "vacuous",
        _ => "a property",
    };
    format!("{kind}: {:?}", answer.verdict)
}

/// Holds each run against the reference graph of a small model without data.
fn check_counterexamples(model: &Network, outcome: &Outcome, seed: u64) {
    let graph = ReferenceGraph::of(model);
    for (answer, property) in outcome.answers.iter().zip(&model.properties) {
        for counterexample in &answer.counterexamples {
            let mut unfolded = counterexample.clone();
            let trace = &mut unfolded.trace;
            // Without data, a stretch keeps its state.
            for (entry, steps) in std::mem::take(&mut trace.repeats).into_iter().enumerate().rev() {
                for _ in 1..steps {
                    trace.states.insert(entry, trace.states[entry].clone());
                    trace.inputs.insert(entry, trace.inputs[entry].clone());
                    trace.signals.insert(entry, trace.signals[entry].clone());
                    trace.loop_to = trace.loop_to.map(|start| start + usize::from(start > entry));
                }
            }
            super::machines::check_counterexample(&graph, &unfolded, property, seed);
        }
    }
}

/// Returns the kinds of case that it met.
pub fn compare(text: &str, seed: u64) -> Vec<String> {
    let (model, sources) = machines_of(text);
    let (system, replay) = (lower_machines(&model), replay_of(&model));
    let subject = Subject { system: &system, model: &*replay, sources: &sources };
    let check_with = |engines: Engines<'_>, traces: bool| {
        let options =
            Options { count: false, depth: false, traces, engines, ..options(Vec::new()) };
        check(subject, &options, &Limits::default().paced_by(Arc::new(WorkLimit)))
    };
    let whole = check_with(Engines::only(vec![Strategy::first()]), false);
    let tuning = ZoneTuning {
        fewest_clock_values: [2, 2, 5][seed as usize % 3],
        longest_exact_count: [0, 9][seed as usize % 2],
    };
    let zones = Some((ZoneEngine { model: &model, tuning, boost: 1 }, Schedule::FIRST));
    let found = check_with(Engines { zones, ..Engines::only(Vec::new()) }, true);
    if [whole.stop, found.stop].contains(&Some(Stop::Time)) {
        return vec!["too large".to_owned()];
    } else if whole.has_errors() || found.has_errors() {
        // BDDs that start very late run only if the zones leave something open.
        let schedule = Schedule { start: 1 << 50, ..Schedule::FIRST };
        let bdd = vec![Strategy { schedule, ..Strategy::first() }];
        let found = check_with(Engines { zones, ..Engines::only(bdd) }, true);
        let is_unsure = found.stop.is_some() || mentions(&found, "fair run is not checked");
        assert!(errors(&found) == errors(&whole) || is_unsure, "{:?}", found.notices);
        return Vec::from_iter(found.has_errors().then(|| "a defect".to_owned()));
    }
    let is_complete = found.answers.iter().all(|answer| answer.verdict != Verdict::Unknown);
    let may_be_stuck = mentions(&found, "stuck") || !is_complete;
    assert!(may_be_stuck || !mentions(&whole, "can be stuck"), "a stuck machine is missed");
    let stuck = |outcome: &Outcome| {
        let messages = outcome.notices.iter().map(|notice| notice.diagnostic.message.clone());
        Vec::from_iter(messages.filter(|message| message.contains("can be stuck")))
    };
    if !stuck(&found).is_empty() && !mentions(&whole, "not every machine") {
        assert_eq!(stuck(&found), stuck(&whole));
    }
    let mut seen = Vec::from_iter(largest_symmetry(&model, &[]).map(|_| "a symmetry".to_owned()));
    seen.extend(stuck(&found).first().map(|_| "a stuck machine".to_owned()));
    let has_company = model.machines.len() > 1;
    seen.extend((has_company && !may_be_stuck).then(|| "no machine is stuck".to_owned()));
    for (answer, expected) in found.answers.iter().zip(&whole.answers) {
        if answer.verdict == Verdict::Unknown && answer.reason.is_none() {
            seen.push("left open".to_owned());
            continue;
        }
        assert_eq!(answer.verdict, expected.verdict, "{}: {:?}", answer.formula, answer.reason);
        let remarks =
            |answer: &PropertyResult| [answer.vacuous.is_some(), answer.needs_fair_choice];
        for (is_made, is_due) in remarks(answer).into_iter().zip(remarks(expected)) {
            assert!(is_due || !is_made, "a false remark on {}", answer.formula);
            seen.extend((is_due && !is_made).then(|| "a remark is missing".to_owned()));
        }
        seen.extend([kind_of(answer), "answered".to_owned()]);
    }
    if !model.is_extended() && system.behaviour.fault.is_none() && system.state_bits() <= 7 {
        check_counterexamples(&model, &found, seed);
    }
    seen
}

/// Also demands that each of `kinds` of case occurs, and that so many percent of the properties are
/// answered.
fn compare_all(
    usual_seeds: u64,
    generate: fn(u64) -> String,
    least_percent: usize,
    kinds: &[&str],
) {
    let compare_one = |seed: u64| {
        let text = generate(seed);
        std::panic::catch_unwind(|| with_stack(8 << 20, || compare(&text, seed)))
            .unwrap_or_else(|_| panic!("seed {seed}:\n{text}"))
    };
    let seen: Vec<String> = seeds(usual_seeds).into_par_iter().flat_map_iter(compare_one).collect();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    seen.iter().for_each(|kind| *counts.entry(kind).or_default() += 1);
    println!("{counts:#?}");
    let [answered, open, unremarked, skipped] =
        ["answered", "left open", "a remark is missing", "too large"]
            .map(|kind| counts.get(kind).copied().unwrap_or(0));
    assert!(100 * answered >= least_percent * (answered + open), "{counts:#?}");
    assert!(200 * unremarked <= answered && 20 * skipped <= answered, "{counts:#?}");
    assert!(kinds.iter().all(|kind| counts.contains_key(kind)), "{counts:#?}");
}

#[test]
fn zones_agree_on_models_with_timers() {
    let kinds = [
        "a defect",
        "a folded run: Fails",
        "a loop: Fails",
        "a property: Holds",
        "a stuck machine",
        "a trap: Fails",
        "fair choice: Holds",
        "no machine is stuck",
        "no-deadlock: Fails",
        "no-deadlock: Holds",
        "no-fault: Fails",
        "no-fault: Holds",
        "vacuous: Holds",
    ];
    compare_all(200, timed_project, 85, &kinds);
}

#[test]
fn zones_agree_on_models_with_interchangeable_instances() {
    compare_all(60, symmetric_project, 85, &["a symmetry", "a loop: Fails", "a property: Holds"]);
}

#[test]
fn zones_agree_on_clients_that_meet_a_server() {
    let generate = super::rendezvous::clients_and_server;
    compare_all(30, generate, 50, &["a symmetry", "a loop: Fails", "a property: Holds"]);
}

#[test]
fn zones_agree_on_models_with_arithmetic() {
    compare_all(300, extended::project, 60, &["no-fault: Fails", "a loop: Fails"]);
}

#[test]
fn zones_agree_on_models_with_statistics() {
    compare_all(200, slicing::observed_project, 30, &["a loop: Fails", "a property: Holds"]);
}

#[test]
fn zones_agree_on_every_kind_of_formula() {
    let generate =
        |seed: u64| project(seed, [Logic::Ctl, Logic::Ltl, Logic::Recurrences][seed as usize % 3]);
    compare_all(450, generate, 30, &["a loop: Fails", "fair choice: Holds"]);
}
