//! What the machines do in each step of a trace: the edges they take, and whom they hear.

use super::extended::ExtendedStepper;
use super::extended_replay::ExtendedReplay;
use super::{Stepper, Trace};
use crate::model::{MachineId, Network, NodeId, SignalId, signals_in};

pub struct Activity {
    pub step: usize,
    pub machine: MachineId,
    pub node: NodeId,
    /// The enabled edges that lead where it goes. A trace does not say which of them it was.
    pub edges: Vec<usize>,
    /// The present signals that those edges test, each with an emitter; `None` is the environment.
    pub heard: Vec<(Option<MachineId>, SignalId)>,
}

/// Machines that stay, or only idle on a self-loop, are left out.
pub fn activities(model: &Network, trace: &Trace) -> Vec<Activity> {
    let Ok(run) = (ExtendedReplay { model }).look_up(trace) else { return Vec::new() };
    let (emitters, is_extended, mut found) = (model.emitters(), model.is_extended(), Vec::new());
    for (step, (state, inputs)) in run.states.iter().zip(&run.inputs).enumerate() {
        let Some(next) = run.states.get(step + 1).or(run.loop_to.map(|to| &run.states[to])) else {
            break;
        };
        let plain = Stepper::new(model, &state.nodes, inputs);
        let extended = is_extended.then(|| ExtendedStepper::new(model, state, inputs));
        let is_anothers_turn = model.extension.is_interleaved && state.nodes != next.nodes;
        for machine in model.machine_ids() {
            let (node, to) = (state.nodes[machine.index()], next.nodes[machine.index()]);
            let own = &model.machines[machine].nodes[node];
            let mut edges = match &extended {
                Some(stepper) => stepper.enabled(machine).unwrap_or_default(),
                None => plain.enabled(machine),
            };
            edges.retain(|&position| {
                let edge = &own.edges[position];
                let acts = !edge.action.is_empty() || !own.entry.is_empty();
                edge.to == to
                    && (to != node || acts && !is_anothers_turn && state.values != next.values)
            });
            let mut heard = Vec::new();
            for signal in signals_in(edges.iter().flat_map(|&position| &own.edges[position].guards))
            {
                let emitting =
                    emitters[signal.index()].iter().filter(|by| state.nodes[by.0.index()] == by.1);
                heard.extend(inputs.contains(&signal).then_some((None, signal)));
                heard.extend(emitting.map(|by| (Some(by.0), signal)));
            }
            found.extend((!edges.is_empty()).then_some(Activity {
                step,
                machine,
                node,
                edges,
                heard,
            }));
        }
    }
    found
}
