//! Events against the steps of the reference semantics, and saturation on them against the oracle and
//! against BDDs.

use std::collections::BTreeSet;

use regex_lite::Regex;
use rustc_hash::FxHashMap;

use super::extended::{self, StateSpace};
use super::notations::converted;
use super::random::TestRng;
use super::timed_automata::Automata;
use super::{every_engine, machines_of, options, rendezvous, seeds, typed_inputs, value_types};
use crate::base::limits::Limits;
use crate::check::{Engines, Options, Outcome, PropertyResult, Subject, check};
use crate::engine::bdd::Strategy;
use crate::engine::mdd::{Heuristic, MddEngine};
use crate::engine::portfolio::Schedule;
use crate::model::code::Word;
use crate::model::semantics::replay_of;
use crate::model::{NO_DEADLOCK, Network, Notation, Verdict};
use crate::system::events::{EventLowering, EventSystem, state_with};
use crate::system::lower_machines;

const CLAIMS: [&str; 10] = [
    "AG (@ -> AF @)",
    "G F #",
    "G (# -> F #)",
    "F G @",
    "G (# -> X (# U @))",
    "G F # -> G F #",
    "AG EF @",
    "E (@ U #)",
    "AG !stuck(M0)",
    "EF (@ * EG @)",
];

/// Models of every generator that has interleaving, without the delays and reals that events lack.
fn project(seed: u64) -> String {
    let rng = &mut TestRng::new(seed);
    let text = match seed % 10 {
        0 => rendezvous::clients_and_server(seed),
        1 => converted(&value_types::project(seed), Notation::Cxl),
        2 => typed_inputs::project(seed),
        3 => return Automata::random(seed).text(),
        4 | 5 => {
            let mut claims = String::new();
            for _ in 0..4 {
                let (shape, fairness) =
                    (rng.one_of(&CLAIMS), rng.one_of(&["none", "strong", "global"]));
                let fairness =
                    if (shape.contains('#') || shape.starts_with('F')) && fairness == "global" {
                        "strong"
                    } else {
                        fairness
                    };
                let formula = every_engine::filled(rng, shape);
                claims += &format!(r#"<property fairness="{fairness}" formula="{formula}"/>"#);
            }
            if rng.one_in(3) {
                claims += &every_engine::filled(rng, r#"<fair if="@" guard="@"/>"#);
            }
            every_engine::project(rng, &claims)
        }
        _ => extended::project(seed),
    };
    let unsupported = Regex::new(r#"(delay|weight)="[^"]*"|interrupt="true""#).unwrap();
    let rounding = Regex::new(r"(floor|ceil|round)\(").unwrap();
    let text = rounding.replace_all(&unsupported.replace_all(&text, ""), "(").into_owned();
    text.replace("lockstep", "interleaved")
        .replace("* 0.5", ">> 1")
        .replace("bernoulli(x / 2)", "bernoulli(0.5)")
}

/// Says whether the events are exact, which they are unless a guard is a fault.
fn compare_steps(model: &Network, graph: &StateSpace, system: &EventSystem) -> bool {
    for (number, state) in graph.states.iter().enumerate() {
        let nodes = state.nodes.iter().map(|node| node.index() as Word);
        let values = Vec::from_iter(nodes.chain(state.values.iter().copied()));
        let value = |term| system.terms.evaluate(term, &values, &mut FxHashMap::default());
        let steps = || graph.steps.iter().filter(|step| step.from == number);
        if system.guard_faults.iter().any(|&fault| value(fault) == 1) {
            assert!(steps().any(|step| step.is_fault));
            return false;
        }
        let mut expected = BTreeSet::new();
        for step in steps() {
            let edges =
                model.machine_ids().zip(&step.edges).filter_map(|(id, &at)| Some((id, at?)));
            let edges = Vec::from_iter(edges);
            if !edges.is_empty() || model.extension.clocks.is_tick(&step.inputs.raised) {
                let edges = if step.is_fault { Vec::new() } else { edges };
                expected.insert((step.inputs.clone(), edges, step.is_fault, Some(step.to)));
            }
        }
        let mut found = BTreeSet::new();
        for event in system.events.iter().filter(|event| value(event.command.guard) == 1) {
            let mut after = values.clone();
            event
                .command
                .updates
                .iter()
                .for_each(|&(variable, term)| after[variable] = value(term));
            let to = graph.states.iter().position(|state| *state == state_with(model, &after));
            let inputs = system.environments[event.environment].inputs.clone();
            let edges = event.edges(model).filter(|_| !event.is_fault);
            let edges = BTreeSet::from_iter(edges.map(|edge| (edge.machine, edge.position)));
            found.insert((inputs, Vec::from_iter(edges), event.is_fault, to));
        }
        assert_eq!(found, expected, "{state:?}");
    }
    true
}

fn gist(answer: &PropertyResult) -> impl PartialEq + std::fmt::Debug {
    let is_invariant = answer.name == NO_DEADLOCK || answer.name == crate::model::NO_FAULT;
    let length =
        answer.counterexamples.first().map(|run| is_invariant.then_some(run.trace.inputs.len()));
    (answer.name.clone(), answer.verdict, answer.vacuous.clone(), answer.needs_fair_choice, length)
}

fn messages(outcome: &Outcome) -> Vec<&String> {
    outcome.notices.iter().map(|notice| &notice.diagnostic.message).collect()
}

fn compare(seed: u64, text: &str) -> BTreeSet<String> {
    let ((mut model, sources), mut seen) = (machines_of(text), BTreeSet::new());
    let has_clocks = !model.extension.clocks.slots.is_empty();
    model.extension.steps_take_edges =
        seed.is_multiple_of(7) && model.extension.is_interleaved && !has_clocks;
    let (Some(lowering), Some(graph)) = (EventLowering::new(&model), extended::list(&model)) else {
        return seen;
    };
    let is_exact = compare_steps(&model, &graph, &lowering.system);
    seen.insert(format!("exact: {is_exact}"));

    let (system, replay) = (lower_machines(&model), replay_of(&model));
    let subject = Subject { system: &system, model: &*replay, sources: &sources };
    let by_bdds = check(subject, &options(vec![Strategy::first()]), &Limits::default());
    let heuristic =
        [Heuristic::Shuffled(seed), Heuristic::ALL[seed as usize / 2 % Heuristic::ALL.len()]];
    let engine = MddEngine {
        collects_often: seed % 3 == 1,
        rival: (seed % 4 == 3).then_some(Heuristic::Flows),
        ..MddEngine::new(&model, heuristic[seed as usize % 2])
    };
    let outcome_of =
        |engines| check(subject, &Options { engines, ..options(Vec::new()) }, &Limits::default());
    let members = vec![(engine, Schedule::FIRST)];
    let whole = outcome_of(Engines { mdd: members.clone(), ..Engines::only(Vec::new()) });
    let sliced = outcome_of(Engines { mdd_on_slices: members, ..Engines::only(Vec::new()) });
    assert!(!sliced.has_errors(), "{:?}", sliced.notices);
    for answer in sliced.answers.iter().filter(|answer| answer.verdict != Verdict::Unknown) {
        assert_eq!(
            Some(gist(answer)),
            by_bdds.answers.iter().find(|same| same.name == answer.name).map(gist)
        );
        seen.insert(format!("on a slice, built in: {}", answer.name.starts_with("no-")));
    }
    let is_counted = whole.size.as_ref().is_some_and(|size| size.states.is_some());
    let has_time_lock = by_bdds.size.as_ref().is_some_and(|size| size.states.is_none());
    if !is_counted && (!is_exact || by_bdds.has_errors() || has_time_lock) {
        return seen;
    }
    assert_eq!(messages(&whole), messages(&by_bdds));
    assert_eq!(format!("{:?}", whole.size), format!("{:?}", by_bdds.size));
    assert_eq!(whole.size.unwrap().states, Some(graph.states.len().into()));
    assert_eq!(
        Vec::from_iter(whole.answers.iter().map(gist)),
        Vec::from_iter(by_bdds.answers.iter().map(gist))
    );
    for answer in &whole.answers {
        let has_loop = answer.counterexamples.iter().any(|run| run.trace.loop_to.is_some());
        seen.insert(format!("{:?}, with a loop: {has_loop}", answer.verdict));
    }
    seen
}

#[test]
fn events_make_the_steps_of_the_reference_and_saturation_agrees_with_bdds() {
    let mut seen = BTreeSet::new();
    for seed in seeds(300) {
        let text = project(seed);
        let compared = std::panic::catch_unwind(|| compare(seed, &text));
        seen.extend(compared.unwrap_or_else(|_| panic!("seed {seed}:\n{text}")));
    }
    assert_eq!(seen.len(), 8, "{seen:?}");
}
