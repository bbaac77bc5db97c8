//! What the machines do in each step of a trace: the edges they take, and whom they hear.

use super::network::Semantics;
use super::network_run::NetworkRun;
use super::trace::Trace;
use super::transfers::{Party, Transfer, TransferFinder};
use crate::model::{MachineId, Network, NodeId, SignalId, signals_in};

/// What one machine does in one step.
pub struct Activity {
    /// An entry of the trace.
    pub step: usize,
    pub machine: MachineId,
    pub node: NodeId,
    /// The enabled edges that lead where it goes. A trace tells only named edges apart.
    pub edges: Vec<usize>,
    /// The present signals that those edges test, each with an emitter; `None` is the environment.
    pub heard: Vec<(Option<MachineId>, SignalId)>,
    /// Those that it sends, and those that it takes from a queue or a set.
    pub messages: Vec<Transfer>,
}

/// In the first step of each of `entries`. Machines that stay, or only idle on an unnamed
/// self-loop, are left out.
pub fn activities(
    model: &Network,
    trace: &Trace,
    entries: impl Iterator<Item = usize>,
) -> Vec<Activity> {
    let Ok(run) = NetworkRun::from_trace(model, trace) else { return Vec::new() };
    let (semantics, emitters, mut found) = (Semantics::new(model), model.emitters(), Vec::new());
    let finder = TransferFinder::new(model);
    for step in entries.take_while(|&entry| entry < run.inputs.len()) {
        let (state, inputs) = (&run.states[step], &run.inputs[step]);
        let Some(next) = run.states.get(step + 1).or(run.loop_to.map(|to| &run.states[to])) else {
            break;
        };
        let configuration = semantics.configuration(state, inputs);
        if configuration.is_tick() {
            continue;
        }
        let named = run.edges.get(step);
        let is_fault = trace.fault.is_some() && step + 1 == run.inputs.len();
        let exchange =
            finder.as_ref().filter(|_| !is_fault).and_then(|finder| finder.exchange(&run, step));
        // The turn is known only if some machine changes its node or takes a named edge.
        let mover =
            model.machine_ids().find(|id| state.nodes[id.index()] != next.nodes[id.index()]);
        let mover = mover.or_else(|| Some(named?.first()?.0));
        let turn = mover.and_then(|mover| semantics.turn_of(mover));
        for machine in model.machine_ids() {
            let (from, to) = (state.nodes[machine.index()], next.nodes[machine.index()]);
            let source = &model.machines[machine].nodes[from];
            let may_have_turn = turn.as_ref().is_none_or(|turn| turn.includes(machine));
            let messages = exchange.iter().flat_map(|made| &made.messages);
            let mut messages =
                Vec::from_iter(messages.filter(|own| own.0 == machine).map(|own| own.1.clone()));
            let passed =
                trace.message_of(step).filter(|sent| sent.sender == model.machines[machine].name);
            messages.extend(passed.and_then(|sent| {
                let receiver =
                    model.machine_ids().find(|&id| model.machines[id].name == sent.receiver)?;
                let [from, to] = [machine, receiver].map(Party::Machine);
                Some(Transfer { from, to, text: sent.text() })
            }));
            let mut edges = configuration.enabled(machine).unwrap_or_default();
            edges.retain(|&position| {
                let edge = &source.edges[position];
                if exchange.as_ref().is_some_and(|made| !made.edges.contains(&(machine, position)))
                {
                    return false;
                }
                if let Some(named) = named {
                    match named.iter().find(|taken| taken.0 == machine) {
                        Some(&(_, taken)) => {
                            return edge.to == to && edge.is_labelled_like(&source.edges[taken]);
                        }
                        None if edge.has_label() => return false,
                        None => {}
                    }
                }
                let acts = !edge.action.is_empty() || !source.entry.is_empty();
                edge.to == to
                    && (to != from
                        || !messages.is_empty()
                        || acts && may_have_turn && state.values != next.values)
            });
            if edges.is_empty() {
                continue;
            }
            let guards = edges.iter().flat_map(|&position| &source.edges[position].guards);
            let mut heard = Vec::new();
            for signal in signals_in(guards) {
                heard.extend(inputs.raised.contains(&signal).then_some((None, signal)));
                for &(emitter, node) in &emitters[signal.index()] {
                    if state.nodes[emitter.index()] == node {
                        heard.push((Some(emitter), signal));
                    }
                }
            }
            found.push(Activity { step, machine, node: from, edges, heard, messages });
        }
    }
    found
}
