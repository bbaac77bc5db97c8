//! `csmv cover`: runs that between them take every edge that can be taken.
//!
//! A quick search finds most edges. For each that it misses, the model checker is asked for a run, or for
//! the proof that there is none.

use std::collections::BTreeSet;

use super::conclude::undecided;
use super::{Coverage, Outcome, PropertyResult};
use crate::base::limits::Limits;
use crate::engine::explicit::{EdgeId, Halt, Rules, Tour};
use crate::model::semantics::{Ending, NetworkRun, replay_states};
use crate::model::{
    Atom, Fairness, Formula, MachineId, NO_FAULT, Network, Operator, Property, Verdict,
};

pub struct Covered {
    pub runs: Vec<NetworkRun>,
    pub coverage: Coverage,
    /// If some edges are undecided, this says why.
    pub unknown: Option<PropertyResult>,
}

pub enum CoverError {
    Halted(Halt),
    /// The outcome of the model checker, which has errors.
    Refused(Box<Outcome>),
    Internal(String),
}

/// Such as `Pump.Ready->Opening`, with what tells it from other edges between those nodes.
fn edge_text(model: &Network, (machine, node, position): EdgeId) -> String {
    let machine = &model.machines[machine];
    let (from, edge) = (&machine.nodes[node], &machine.nodes[node].edges[position]);
    let parallel = Vec::from_iter(
        from.drawn_edges().filter(|(_, other)| other.to == edge.to).map(|(other, _)| other),
    );
    let number = || {
        (parallel.len() > 1).then(|| {
            format!(
                "{} of {}",
                parallel.partition_point(|&other| other <= position),
                parallel.len()
            )
        })
    };
    let remark =
        edge.label().or_else(number).map(|remark| format!(" ({remark})")).unwrap_or_default();
    format!("{}.{}->{}{remark}", machine.name, from.name, machine.nodes[edge.to].name)
}

/// The model whose properties say that the `edges` are never taken, one for each. A property and its
/// edge have the edge's position in `edges` as their name.
fn with_a_property_for_each(model: &Network, edges: &[EdgeId]) -> Network {
    let mut named = Network {
        properties: Vec::new(),
        distances: Vec::new(),
        phases: Vec::new(),
        ..model.clone()
    };
    // A finite run need not be fair. That ticks never end is part of what a clock means.
    named.constraints.truncate(usize::from(model.extension.clocks.tick.is_some()));
    for (number, &(machine, node, position)) in edges.iter().enumerate() {
        let (name, node) = (format!("#{number}"), &mut named.machines[machine].nodes[node]);
        for copy in Vec::from_iter(
            (0..node.edges.len()).filter(|&copy| node.drawn_position(copy) == position),
        ) {
            node.edges[copy].name = Some(name.clone());
        }
        let formula = Formula::Atom(Atom::Takes(machine, named.edge_names.len()))
            .under(Operator::Not)
            .always();
        named.edge_names.push(name.clone());
        named.properties.push(Property {
            text: name.clone(),
            name,
            description: None,
            sentence: None,
            formula,
            fairness: Fairness::None,
            expected: Verdict::Holds,
            span: None,
        });
    }
    named
}

/// Adds runs for the edges that `tour` has missed. Gives those of the rest that no run can take, and why
/// it knows nothing of the others.
fn ask_the_checker(
    tour: &mut Tour<'_>,
    model: &Network,
    check: &dyn Fn(Network) -> Outcome,
    runs: &mut Vec<NetworkRun>,
) -> Result<(BTreeSet<EdgeId>, Option<String>), CoverError> {
    let edges = Vec::from_iter(tour.untaken.iter().copied());
    let named = with_a_property_for_each(model, &edges);
    let outcome = check(named.clone());
    if outcome.has_errors() {
        return Err(CoverError::Refused(Box::new(outcome)));
    }
    let (mut dead, mut witnesses) = (BTreeSet::new(), Vec::new());
    for answer in &outcome.answers {
        let Some(&edge) = answer
            .name
            .strip_prefix('#')
            .and_then(|number| edges.get(number.parse::<usize>().ok()?))
        else {
            continue;
        };
        dead.extend((answer.verdict == Verdict::Holds).then_some(edge));
        witnesses.extend(answer.counterexamples.first().map(|found| (edge, &found.trace)));
    }
    tour.untaken.retain(|edge| !dead.contains(edge));
    // A long run often takes the edges of shorter ones on its way.
    witnesses.sort_by_key(|(_, trace)| std::cmp::Reverse(trace.steps()));
    for (edge, trace) in witnesses {
        if !tour.untaken.remove(&edge) {
            continue;
        }
        let mut run = NetworkRun::from_trace(&named, trace).map_err(CoverError::Internal)?;
        for (state, taken) in run.states.iter().zip(std::mem::take(&mut run.edges)) {
            for (machine, position) in taken {
                let node = state.nodes[machine.index()];
                tour.untaken.remove(&(
                    machine,
                    node,
                    model.machines[machine].nodes[node].drawn_position(position),
                ));
            }
        }
        if let Some(target) = run.loop_to.take() {
            run.states.push(run.states[target].clone());
        }
        // What a limit keeps it from finding stays undecided.
        _ = (run.inputs.len() < run.states.len()).then(|| tour.extend(&mut run));
        runs.push(run);
    }
    let has_fault = outcome
        .answers
        .iter()
        .any(|answer| answer.name == NO_FAULT && answer.verdict == Verdict::Fails);
    let fault = has_fault.then(|| "a step can be a fault, which `csmv check` shows".to_owned());
    Ok((dead, fault.or_else(|| outcome.answers.iter().find_map(|answer| answer.reason.clone()))))
}

/// Covers the edges of `machines`, which are in order. `check` decides the properties of a model.
pub fn cover(
    rules: &Rules<'_>,
    machines: &[MachineId],
    check: &dyn Fn(Network) -> Outcome,
    limits: &Limits,
) -> Result<Covered, CoverError> {
    let (model, mut tour, mut runs) = (rules.model, Tour::new(rules, limits), Vec::new());
    tour.untaken.retain(|edge| machines.binary_search(&edge.0).is_ok());
    let edges = tour.untaken.len();
    loop {
        let mut run = NetworkRun::default();
        let has_ended = match tour.extend(&mut run) {
            Ok(()) => run.states.is_empty(),
            Err(Halt::Stopped(_)) => true,
            Err(halt) => return Err(CoverError::Halted(halt)),
        };
        runs.extend((!run.states.is_empty()).then_some(run));
        if has_ended {
            break;
        }
    }
    let is_open = !tour.untaken.is_empty() && limits.poll().is_ok();
    let (dead, reason) = if is_open {
        ask_the_checker(&mut tour, model, check, &mut runs)?
    } else {
        Default::default()
    };
    for run in &runs {
        replay_states(model, run.clone(), Ending::Plain(Fairness::None))
            .map_err(CoverError::Internal)?;
    }
    let texts =
        |edges: &BTreeSet<EdgeId>| edges.iter().map(|&edge| edge_text(model, edge)).collect();
    let coverage = Coverage {
        edges,
        covered: edges - dead.len() - tour.untaken.len(),
        never_taken: texts(&dead),
        undecided: texts(&tour.untaken),
        logs: Vec::new(),
    };
    let stop = limits.poll().err();
    let unknown = (!tour.untaken.is_empty()).then(|| PropertyResult {
        reason: stop.map(|stop| stop.to_string()).or(reason),
        stop,
        ..undecided("covers", "the logs take every edge that can be taken", Fairness::None)
    });
    for run in &mut runs {
        // A row is a state with its step, and assumptions may leave the last state without one.
        if run.states.len() > run.inputs.len()
            && run.states.last().is_some_and(|last| !tour.has_a_step(last))
        {
            run.states.pop();
        }
    }
    Ok(Covered { runs, coverage, unknown })
}
