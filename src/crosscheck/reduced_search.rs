//! Each search on events and each reduction, alone and together, against BDDs and the oracle.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::random_interleavings::interleaving;
use super::random_protocols::{network_of_csm, protocol};
use super::{dve, extended, machines_of, options, seeds};
use crate::base::Sources;
use crate::base::limits::{Limits, with_stack};
use crate::check::{Engines, Options, Outcome, PropertyResult, Shows, Subject, check};
use crate::engine::bdd::Strategy;
use crate::engine::portfolio::Schedule;
use crate::engine::reduced_search::{ReducedSearchEngine, SearchChoice};
use crate::model::semantics::replay_of;
use crate::model::{Atom, Formula, NO_DEADLOCK, NO_FAULT, Network, Verdict};
use crate::system::lower_machines;

const SETTINGS: [&str; 8] = [
    "walks",
    "best-first",
    "depth-first",
    "depth-first stubborn",
    "depth-first symmetry",
    "depth-first stubborn symmetry",
    "cycles",
    "walks best-first depth-first stubborn symmetry cycles",
];

/// Its turns are so short that each search is paused many times.
fn alone<'a>(model: &'a Network, setting: &str, seed: u64) -> Engines<'a> {
    let choice = SearchChoice {
        walks: setting.contains("walks"),
        best_first: setting.contains("best-first"),
        depth_first: setting.contains("depth-first"),
        stubborn_sets: setting.contains("stubborn"),
        symmetry: setting.contains("symmetry"),
        cycles: setting.contains("cycles"),
        first_allowance: [10, 100, 1000][seed as usize % 3],
        last_allowance: 1000,
        shortening: 2000,
    };
    let reduced_search =
        Some((ReducedSearchEngine { model, choice, patience: 0 }, Schedule::FIRST));
    Engines { reduced_search, ..Engines::only(Vec::new()) }
}

fn check_with(model: &Network, sources: &Sources, engines: Engines<'_>) -> Outcome {
    let subject = Subject { system: &lower_machines(model), model: &*replay_of(model), sources };
    check(
        subject,
        &Options { count: false, depth: false, engines, ..options(Vec::new()) },
        &Limits::default(),
    )
}

fn decider<'o>(outcome: &'o Outcome, answer: &PropertyResult) -> &'o str {
    outcome
        .deciders
        .iter()
        .find(|decider| decider.0 == answer.name)
        .map_or("", |decider| &decider.1)
}

fn kind_of(answer: &PropertyResult) -> String {
    let kind = match answer.counterexamples.first().map(|run| run.trace.loop_to) {
        _ if [NO_DEADLOCK, NO_FAULT].contains(&answer.name.as_str()) => &answer.name,
        Some(Some(_)) => "a loop",
        _ if answer.needs_fair_choice => "fair choice",
        _ if answer.vacuous.is_some() => "vacuous",
        _ => "a property",
    };
    format!("{kind}: {:?}", answer.verdict)
}

/// For a model that is small enough, and has nothing that the oracle does not know.
fn hold_to_the_oracle(model: &Network, outcome: &Outcome) -> Option<()> {
    let mut atoms = model.formulas().flat_map(Formula::atoms);
    atoms.all(|atom| *atom != Atom::Terminated).then_some(())?;
    let graph = extended::list(model).filter(|_| model.constraints.is_empty())?;
    // The oracle's tableau is exponential in the formula.
    let is_short = model.formulas().all(|formula| formula.atoms().count() <= 4);
    (is_short && graph.steps.len() <= 600).then_some(())?;
    graph.steps.iter().all(|step| !step.is_fault).then_some(())?;
    let answers = outcome.answers.iter().filter(|answer| answer.name != NO_FAULT);
    for (answer, property) in answers.zip(&model.properties) {
        let holds = || graph.holds(model, &property.formula, property.fairness);
        assert!(
            answer.verdict == Verdict::Unknown || holds() == (answer.verdict == Verdict::Holds)
        );
        for run in answer.counterexamples.iter().filter(|_| model.has_named_edges()) {
            assert!(graph.is_refuted_by(model, &property.formula, &run.trace), "{}", answer.name);
        }
    }
    Some(())
}

/// Gives the kinds of case that it met, each with a count.
fn compare(model: &Network, sources: &Sources, seed: u64) -> Vec<(String, usize)> {
    let (system, replay) = (lower_machines(model), replay_of(model));
    let subject = Subject { system: &system, model: &*replay, sources };
    let check_with = |engines: Engines<'_>, traces: bool| {
        let (witnesses, usual) = (traces && seed.is_multiple_of(7), options(Vec::new()));
        let options = Options { count: false, depth: false, traces, witnesses, engines, ..usual };
        check(subject, &options, &Limits::default().allowing(300_000))
    };
    let whole = check_with(Engines::only(vec![Strategy::first()]), false);
    let outcomes = SETTINGS.map(|setting| check_with(alone(model, setting, seed), true));
    if outcomes.iter().chain([&whole]).any(|outcome| outcome.stop.is_some()) {
        return vec![("too large".to_owned(), 1)];
    }
    let mut seen = Vec::new();
    for (setting, outcome) in SETTINGS.iter().zip(&outcomes) {
        assert!(!outcome.has_errors(), "{setting}: {:?}", outcome.notices);
        assert!(outcome.size.as_ref().is_none_or(|size| size.states.is_none()));
        for (answer, expected) in outcome.answers.iter().zip(&whole.answers) {
            if answer.verdict == Verdict::Unknown && answer.reason.is_none() {
                seen.push((format!("{setting}: left open"), 1));
                continue;
            }
            let gist = |answer: &PropertyResult| (answer.verdict, answer.vacuous.clone());
            assert_eq!(gist(answer), gist(expected), "{setting}: {}", answer.name);
            let may_miss_remark = setting.contains("depth-first") && !answer.needs_fair_choice;
            assert!(may_miss_remark || answer.needs_fair_choice == expected.needs_fair_choice);
            seen.extend(
                [kind_of(answer), "answered".to_owned()]
                    .map(|kind| (format!("{setting}: {kind}"), 1)),
            );
            let is_live = answer.formula.contains("AF") && answer.verdict == Verdict::Holds;
            let how = decider(outcome, answer).split_once(", ").filter(|_| is_live);
            seen.extend(how.map(|(_, reductions)| (format!("liveness {reductions}"), 1)));
        }
    }
    // The states that a complete search for a deadlock takes, with each of the reductions.
    let states = |outcome: &Outcome| {
        let proved = outcome
            .answers
            .iter()
            .find(|it| it.name == NO_DEADLOCK && it.verdict == Verdict::Holds)?;
        decider(outcome, proved)
            .strip_prefix("depth-first search of ")?
            .split(' ')
            .next()?
            .parse()
            .ok()
    };
    if let Some(counts) = outcomes[2..6].iter().map(states).collect::<Option<Vec<usize>>>() {
        seen.extend(SETTINGS[2..6].iter().map(|setting| format!("{setting}: states")).zip(counts));
    }
    if whole.has_errors() {
        // BDDs that start very late run only if the searches have not called the model well formed.
        let schedule = Schedule { start: 1 << 50, ..Schedule::FIRST };
        let bdd = vec![Strategy { schedule, ..Strategy::first() }];
        assert!(check_with(Engines { bdd, ..alone(model, SETTINGS[7], seed) }, false).has_errors());
        seen.push(("a defect".to_owned(), 1));
    } else if !outcomes[7]
        .answers
        .iter()
        .flat_map(|it| &it.counterexamples)
        .any(|run| run.shows == Shows::Witness)
    {
        seen.extend(hold_to_the_oracle(model, &outcomes[7]).map(|()| ("the oracle".to_owned(), 1)));
    }
    seen
}

#[test]
fn each_search_and_reduction_agrees_with_bdds_and_the_oracle() {
    let compare_one = |seed: u64| {
        let text = match seed % 10 {
            0 => protocol(seed).0,
            1 => dve::project(seed),
            _ => interleaving(seed),
        };
        let compared = || {
            let (mut model, sources) =
                if seed % 10 == 1 { machines_of(&text) } else { network_of_csm(&text) };
            model.extension.steps_take_edges |= seed % 5 == 2;
            with_stack(8 << 20, || compare(&model, &sources, seed))
        };
        std::panic::catch_unwind(compared).unwrap_or_else(|_| panic!("seed {seed}:\n{text}"))
    };
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for (kind, count) in seeds(100).into_par_iter().flat_map_iter(compare_one).collect::<Vec<_>>() {
        *counts.entry(kind).or_default() += count;
    }
    println!("{counts:#?}");
    let count =
        |setting: &str, kind: &str| counts.get(&format!("{setting}: {kind}")).copied().unwrap_or(0);
    for setting in SETTINGS {
        let is_complete = setting.contains("depth-first") || setting.contains("cycles");
        let refuted =
            ["a property: Fails", "a property: Holds", "no-deadlock: Fails", "no-fault: Fails"];
        let proved = ["no-deadlock: Holds", "vacuous: Holds"].into_iter().filter(|_| is_complete);
        for kind in refuted.into_iter().chain(proved) {
            assert!(count(setting, kind) > 0, "{setting}: {kind}");
        }
    }
    assert!(count("walks", "a loop: Fails") > 0 && count("cycles", "a loop: Fails") > 0);
    assert!(count("cycles", "fair choice: Holds") > 0);
    assert!(10 * count(SETTINGS[7], "left open") < count(SETTINGS[7], "answered"));
    let [plain, stubborn, symmetry, both] = [2, 3, 4, 5].map(|at| count(SETTINGS[at], "states"));
    assert!(10 * stubborn.max(symmetry) < 9 * plain && both < stubborn.min(symmetry));
    let kinds = ["a defect", "the oracle", "liveness with stubborn sets", "liveness with symmetry"];
    assert!(kinds.iter().all(|&kind| counts.contains_key(kind)));
}

#[test]
fn symmetry_proves_liveness_only_where_the_fairness_that_it_keeps_is_enough() {
    for (fairness, verdict) in [("strong", Verdict::Holds), ("weak", Verdict::Unknown)] {
        let (model, sources) = network_of_csm(&format!(
            "system lock interleaved
            var lock: bool
            for i in 0..3 {{ machine P[i] {{
              node Idle
              node Wait
              node Inside
              Idle -> Wait fair none
              Wait -> Inside when !lock fair {fairness} do {{ lock = true; }}
              Inside -> Idle do {{ lock = false; }}
            }} }}
            property served: AG (P[0].Wait -> AF P[0].Inside)"
        ));
        let outcome = check_with(&model, &sources, alone(&model, "depth-first symmetry", 0));
        let served = outcome.answers.last().unwrap();
        assert_eq!(served.verdict, verdict);
        assert_eq!(
            decider(&outcome, served).ends_with("under fairness"),
            verdict == Verdict::Holds
        );
    }
}

/// Twelve processes count to 3 by themselves, and the first two then race for a lock.
const RACE: &str = "system race interleaved
var lock: bool
for i in 0..11 { machine P[i] {
  var steps: 0..3
  node Counting
  node Looked
  node Inside
  Counting -> Counting when steps < 3 do { steps++; }
  if i < 2 {
    Counting -> Looked when steps == 3 && !lock
    Looked -> Inside do { lock = true; }
  }
} }
deadlock check false
property mutex: AG !(P[0].Inside && P[1].Inside)
";

#[test]
fn a_long_walk_is_cut_down_to_the_steps_that_matter() {
    let (model, sources) = network_of_csm(RACE);
    let mut engines = alone(&model, "walks", 2);
    engines.reduced_search.iter_mut().for_each(|member| member.0.choice.shortening = 100_000);
    let outcome = check_with(&model, &sources, engines);
    let mutex = outcome.answers.last().unwrap();
    assert_eq!(
        (decider(&outcome, mutex), mutex.counterexamples[0].trace.inputs.len()),
        ("random walks", 10)
    );
}

#[test]
fn its_run_wins_only_when_the_other_engines_have_had_their_time() {
    let (model, sources) = network_of_csm(RACE);
    for (start, winner) in [(500_000, "BDDs"), (5_000_000, "random walks")] {
        let bdd =
            vec![Strategy { schedule: Schedule { start, ..Schedule::FIRST }, ..Strategy::first() }];
        let mut engines = Engines { bdd, ..alone(&model, "walks", 2) };
        engines.reduced_search.iter_mut().for_each(|member| member.0.patience = 4_000_000);
        let outcome = check_with(&model, &sources, engines);
        assert!(
            decider(&outcome, outcome.answers.last().unwrap()).starts_with(winner),
            "{:?}",
            outcome.deciders
        );
    }
}
