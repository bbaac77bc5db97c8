//! Clocks and invariants: the reader and the reference semantics against a plain statement of their
//! meaning, and every engine and export against the reference semantics.

use std::collections::{BTreeSet, HashMap, HashSet};

use rayon::prelude::*;

use super::oracle::{Oracle, OracleStep};
use super::timed_automata::{Automata, Valuation};
use super::{check_every_way, check_text, machines_of, options, seeds};
use crate::base::limits::{Limits, with_stack};
use crate::check::{Engines, Options, Outcome, Shows, Subject, check, check_explicitly};
use crate::engine::explicit::ExplicitSettings;
use crate::engine::portfolio::Schedule;
use crate::engine::zones::{ZoneEngine, ZoneTuning};
use crate::import::Format;
use crate::model::semantics::{NetworkRun, NetworkTransition, Semantics, State, Trace, replay_of};
use crate::model::{
    Atom, EdgeFairness, Fairness, Formula, NO_FAULT, NO_TIME_LOCK, Network, NodeId, Property,
    SignalId, Verdict,
};
use crate::simulate::{Experiment, simulate};
use crate::system::lower_machines;

const MOST_STEPS: usize = 2500;

fn input_sets(model: &Network) -> Vec<Vec<SignalId>> {
    model.inputs().fold(vec![Vec::new()], |sets, input| {
        sets.iter().flat_map(|set| [set.clone(), [&set[..], &[input]].concat()]).collect()
    })
}

/// Runs `compare` on each seed, and returns the kinds of case that it met.
fn for_seeds(usual: u64, compare: fn(u64, &Automata) -> Vec<String>) -> BTreeSet<String> {
    let compare_one = |seed: u64| {
        std::panic::catch_unwind(|| with_stack(8 << 20, || compare(seed, &Automata::random(seed))))
            .unwrap_or_else(|_| panic!("seed {seed}:\n{}", Automata::random(seed).text()))
    };
    seeds(usual).into_par_iter().flat_map_iter(compare_one).collect()
}

fn compare_steps(_: u64, automata: &Automata) -> Vec<String> {
    let (model, _) = machines_of(&automata.text());
    let stopped = |Valuation { nodes, values }: &Valuation| {
        let mut state = State::at(&model, nodes.iter().copied().map(NodeId::from_index).collect());
        state.values.clone_from(values);
        model
            .extension
            .clock_tops()
            .for_each(|(slot, top)| state.values[slot] = values[slot].min(top));
        state
    };
    let (mut pending, mut seen, mut kinds) = (vec![automata.start()], HashSet::new(), Vec::new());
    while let Some(valuation) = pending.pop().filter(|_| seen.len() < 300) {
        if !seen.insert(valuation.clone()) {
            continue;
        }
        for inputs in input_sets(&model) {
            let is_tick = model.extension.clocks.is_tick(&inputs);
            let steps = automata.steps(&valuation, inputs.len() > usize::from(is_tick), is_tick);
            let expected =
                HashSet::<_>::from_iter(steps.iter().map(|step| step.as_ref().map(stopped)));
            let found =
                Semantics::new(&model).transitions(&stopped(&valuation), &inputs.clone().into());
            let found = found.into_iter().map(|step| (!step.is_fault).then_some(step.target));
            assert_eq!(HashSet::from_iter(found), expected, "{valuation:?} with {inputs:?}");
            kinds.extend(steps.is_empty().then(|| format!("no step, with a tick: {is_tick}")));
            kinds.extend(steps.contains(&None).then(|| "a fault".to_owned()));
            pending.extend(steps.into_iter().flatten());
        }
    }
    kinds
}

#[test]
fn stopped_clocks_and_guards_do_what_running_clocks_and_invariants_do() {
    let seen = Vec::from_iter(for_seeds(150, compare_steps));
    assert_eq!(seen, ["a fault", "no step, with a tick: false", "no step, with a tick: true"]);
}

struct Step {
    from: usize,
    to: usize,
    inputs: Vec<SignalId>,
    edges: Vec<Option<usize>>,
    is_fault: bool,
}

struct StateGraph<'a> {
    model: &'a Network,
    states: Vec<State>,
    steps: Vec<Step>,
}

impl StateGraph<'_> {
    fn of(model: &Network) -> Option<StateGraph<'_>> {
        let states = Semantics::new(model).initial().list();
        let mut numbers: HashMap<State, usize> = states.iter().cloned().zip(0..).collect();
        let (mut graph, mut from) = (StateGraph { model, states, steps: Vec::new() }, 0);
        while let Some(state) = graph.states.get(from).cloned() {
            for inputs in input_sets(model) {
                for step in Semantics::new(model).transitions(&state, &inputs.clone().into()) {
                    let NetworkTransition { edges, target, is_fault, .. } = step;
                    let to = *numbers.entry(target).or_insert_with_key(|target| {
                        graph.states.push(target.clone());
                        graph.states.len() - 1
                    });
                    graph.steps.push(Step { from, to, inputs: inputs.clone(), edges, is_fault });
                }
            }
            from += 1;
            (graph.steps.len() < MOST_STEPS).then_some(())?;
        }
        Some(graph)
    }

    /// The states from which no run has a step that takes time.
    fn time_locks(&self) -> Vec<&State> {
        let (clocks, mut is_free) = (&self.model.extension.clocks, vec![false; self.states.len()]);
        loop {
            let before = is_free.clone();
            for step in &self.steps {
                is_free[step.from] |= is_free[step.to] || clocks.advance_with(&step.inputs);
            }
            if before == is_free {
                return self
                    .states
                    .iter()
                    .zip(is_free)
                    .filter(|own| !own.1)
                    .map(|own| own.0)
                    .collect();
            }
        }
    }

    fn fair_step(&self, step: &Step, fairness: Fairness) -> OracleStep {
        let (model, state) = (self.model, &self.states[step.from]);
        let takes_time = model.extension.clocks.advance_with(&step.inputs);
        let (mut triggers, mut answers) = (vec![0], Vec::from_iter(takes_time.then_some(0)));
        let configuration = Semantics::new(model).configuration(state, &step.inputs.clone().into());
        let mut number = 0;
        for id in model.machine_ids().filter(|_| fairness == Fairness::Strong) {
            let (machine, enabled) = (&model.machines[id], configuration.enabled(id).unwrap());
            for (at, node) in machine.node_ids().zip(&machine.nodes) {
                for (position, edge) in node.edges.iter().enumerate() {
                    number += 1;
                    let is_enabled = state.nodes[id.index()] == at && enabled.contains(&position);
                    let is_taken = is_enabled && step.edges[id.index()] == Some(position);
                    let (asks, meets) = match edge.fairness {
                        EdgeFairness::Strong => (is_enabled, is_taken),
                        EdgeFairness::Weak => (true, is_taken || !is_enabled),
                        EdgeFairness::None => (false, false),
                    };
                    triggers.extend(asks.then_some(number));
                    answers.extend(meets.then_some(number));
                }
            }
        }
        OracleStep { from: step.from, to: step.to, triggers, answers }
    }

    fn holds(&self, property: &Property<Atom>) -> bool {
        let atom = |atom: &Atom, step: usize| {
            let Step { from, inputs, .. } = &self.steps[step];
            match atom {
                Atom::Deadlock => {
                    self.steps.iter().all(|step| step.from != *from || step.to == *from)
                }
                _ => (Semantics::new(self.model)
                    .configuration(&self.states[*from], &inputs.clone().into()))
                .holds(&Formula::Atom(*atom)),
            }
        };
        let steps = self.steps.iter().map(|step| self.fair_step(step, property.fairness)).collect();
        Oracle { states: self.states.len(), steps, atom: &atom }.holds(&property.formula)[0]
    }

    fn last_state(&self, trace: &Trace) -> State {
        NetworkRun::from_trace(self.model, trace).unwrap().states.pop().unwrap()
    }
}

fn verdict(outcome: &Outcome, name: &str) -> Option<Verdict> {
    outcome.answers.iter().find(|answer| answer.name == name).map(|answer| answer.verdict)
}

/// Each engine that finds the time-lock must show a run into one, and decide nothing else.
fn compare_time_locks(graph: &StateGraph<'_>, subject: Subject<'_>) -> Vec<String> {
    let (model, limits) = (graph.model, Limits::default());
    let with = |engines| Options { count: false, depth: false, engines, ..options(Vec::new()) };
    let zones =
        Some((ZoneEngine { model, tuning: ZoneTuning::default(), boost: 1 }, Schedule::FIRST));
    let by_zones = check(subject, &with(Engines { zones, ..Engines::only(Vec::new()) }), &limits);
    let is_left_open = verdict(&by_zones, NO_TIME_LOCK) == Some(Verdict::Unknown);
    let symbolic = check(subject, &with(Engines::on_whole_system(subject.system, false)), &limits);
    let (settings, alone) = (ExplicitSettings::default(), options(Vec::new()));
    let explicit = check_explicitly(model, subject.sources, settings, &alone, &limits).unwrap();
    for outcome in [symbolic, explicit].into_iter().chain((!is_left_open).then_some(by_zones)) {
        let (found, others): (Vec<_>, Vec<_>) =
            outcome.answers.iter().partition(|answer| answer.name == NO_TIME_LOCK);
        assert!(others.iter().all(|answer| answer.verdict == Verdict::Unknown));
        let run = &found[0].counterexamples[0];
        assert_eq!((found[0].verdict, run.shows), (Verdict::Fails, Shows::TimeLock));
        assert!(graph.time_locks().contains(&&graph.last_state(&run.trace)));
        assert!(!run.trace.waiting.is_empty());
    }
    Vec::from_iter((!is_left_open).then(|| "zones find a time-lock".to_owned()))
}

fn compare_simulation(seed: u64, graph: &StateGraph<'_>, outcome: Option<&Outcome>) {
    let (until, model) = (25.0, graph.model);
    let experiment = Experiment {
        runs: 1,
        until,
        warmup: 0.0,
        seed,
        precision: None,
        runs_before: None,
        records: true,
    };
    // A run that goes on in a time-lock is only given up after a million steps.
    if outcome.is_none() && model.extension.is_interleaved {
        return;
    }
    let simulation = simulate(model, &experiment, &Limits::default(), &|_, _| {});
    let run = simulation.recording.unwrap();
    assert_eq!(replay_of(model).follow(&run).divergence, None);
    match (simulation.violation, outcome) {
        (Some(violation), Some(outcome)) => {
            assert_ne!(verdict(outcome, &violation.property).unwrap(), Verdict::Holds)
        }
        (Some(violation), None) if violation.property == NO_TIME_LOCK => {
            assert!(graph.time_locks().contains(&&graph.last_state(&run)))
        }
        _ => {}
    }
    if model.extension.is_interleaved {
        let ticks = run.inputs.iter().filter(|raised| raised.iter().any(|name| &**name == "tick"));
        assert!(
            run.times.last().is_some_and(|&time| time == ticks.count() as f64 && time <= until)
        );
    }
}

fn compare_engines(seed: u64, automata: &Automata) -> Vec<String> {
    let text = automata.text();
    let (model, sources) = machines_of(&text);
    let Some(graph) = StateGraph::of(&model) else { return Vec::new() };
    let (system, replay) = (lower_machines(&model), replay_of(&model));
    let subject = Subject { system: &system, model: &*replay, sources: &sources };
    let labelled = |kinds: Vec<String>| {
        let schedule = if automata.is_interleaved { "interleaved" } else { "lock step" };
        kinds.into_iter().map(|kind| format!("{schedule}: {kind}")).collect()
    };
    if !graph.time_locks().is_empty() {
        compare_simulation(seed, &graph, None);
        return labelled(compare_time_locks(&graph, subject));
    }
    let outcome = check_every_way(subject, seed);
    assert!(!outcome.has_errors(), "{:?}", outcome.notices);
    assert_eq!(outcome.size.as_ref().unwrap().states, Some(graph.states.len().into()));
    let has_fault = graph.steps.iter().any(|step| step.is_fault);
    assert_eq!(verdict(&outcome, NO_FAULT) == Some(Verdict::Fails), has_fault);
    for property in model.properties.iter().filter(|_| !has_fault) {
        let expected = if graph.holds(property) { Verdict::Holds } else { Verdict::Fails };
        assert_eq!(verdict(&outcome, &property.name), Some(expected), "{}", property.text);
        assert!(verdict(&outcome, NO_TIME_LOCK).is_none_or(|found| found == Verdict::Holds));
    }
    let exported = check_text(Format::Smv, &crate::export::smv::write(&model).unwrap().text);
    assert_eq!(exported.size.unwrap().states, Some(graph.states.len().into()));
    for answer in exported.answers.iter().filter(|_| !has_fault) {
        let original = verdict(&outcome, &answer.name);
        assert!(original.is_none_or(|original| original == answer.verdict), "{}", answer.name);
    }
    compare_simulation(seed, &graph, Some(&outcome));
    // Its sweep follows a machine of this name.
    super::explicit::compare(seed, &text.replace("M[0]", "M0"), 16);
    labelled(super::zones::compare(&text, seed))
}

#[test]
fn every_engine_agrees_with_the_reference_on_timed_automata() {
    let seen = for_seeds(90, compare_engines);
    let kinds =
        ["zones find a time-lock", "a loop: Fails", "a property: Holds", "no-deadlock: Fails"];
    for schedule in ["interleaved", "lock step"] {
        assert!(
            kinds.iter().all(|kind| seen.contains(&format!("{schedule}: {kind}"))),
            "{seen:#?}"
        );
    }
    assert!(seen.contains("interleaved: a symmetry"), "{seen:#?}");
}

#[test]
fn generated_c_has_the_steps_of_timed_automata() {
    for_seeds(12, |seed, automata| {
        super::generated_c::compare(seed, &automata.text());
        Vec::new()
    });
}

/// A clock stops inside some of these stretches, and replay must notice.
#[test]
fn replay_follows_a_wait_only_while_its_clocks_run() {
    let (model, _) = machines_of(
        r#"<cxl><clock name="x"/><machine name="M"><node name="A"/></machine><property formula="AG {x != 99}"/></cxl>"#,
    );
    let follows = |steps: i64| {
        let start = Semantics::new(&model).initial().list().remove(0);
        let end = State { values: vec![steps], ..start.clone() };
        let (states, repeats) = (vec![start, end], vec![steps as u64]);
        let run = NetworkRun {
            states,
            inputs: vec![Default::default()],
            repeats,
            ..NetworkRun::default()
        };
        replay_of(&model).follow(&run.named(&model)).divergence.is_none()
    };
    assert_eq!([99, 100, 101, 500].map(follows), [true, true, false, false]);
}
