//! Maps a run of the reduced machines back to a run of the original ones.
//!
//! Each state of the reduced run names a class for every phase. The phases are undone from last to
//! first: the phase's classifier picks a node for each member, among the successors of that member's
//! previous node, so that together they lie in the class. Bisimulation guarantees that such nodes
//! exist. A lasso's loop is repeated until the original machines return to a state.

use rustc_hash::FxHashMap;

use super::Reduced;
use crate::base::limits::Limits;
use crate::engine::answer::MOST_TRACE_STEPS;
use crate::model::semantics::{Ending, NoStep, Semantics, State};
use crate::model::{Machine, MachineId, Network, NodeId, SignalId};
use crate::system::transform::{LiftError, Lifted, Transformation, without_covering_loop};
use crate::system::{Bits, Run, System, lower_machines};

/// A reduction as a transformation.
pub struct Reduction<'a> {
    original: &'a Network,
    reduced: &'a Reduced,
    system: System,
    /// By machine, quotients included: the number that encodes each node in the state bits.
    codes: Vec<Vec<usize>>,
    /// The inverse of `codes`.
    nodes: Vec<Vec<NodeId>>,
}

impl<'a> Reduction<'a> {
    pub fn new(original: &'a Network, reduced: &'a Reduced) -> Self {
        let machines = &reduced.phases.all.machines;
        let mut system = lower_machines(&reduced.model);
        // A quotient machine that is stuck says nothing about its members.
        system.specification.progress.stuck.clear();
        Reduction {
            original,
            system,
            reduced,
            codes: machines.iter().map(Machine::codes).collect(),
            nodes: machines.iter().map(Machine::nodes_by_distance).collect(),
        }
    }

    /// Extends `reduced_state` to a node for every machine, quotients included. Each member of a phase
    /// gets one of its `candidates`.
    fn concretize(
        &self,
        reduced_state: &[NodeId],
        candidates: impl Fn(MachineId) -> Vec<NodeId>,
    ) -> Option<Vec<NodeId>> {
        let phases = &self.reduced.phases;
        let mut state = vec![NodeId::from_index(0); phases.all.machines.len()];
        phases.remaining_ids().zip(reduced_state).for_each(|(id, &node)| state[id.index()] = node);
        for (quotient, composition) in phases.compositions.iter().rev() {
            let codes = |&member: &MachineId| -> Vec<usize> {
                candidates(member)
                    .iter()
                    .map(|node| self.codes[member.index()][node.index()])
                    .collect()
            };
            let candidates: Vec<Vec<usize>> = composition.members.iter().map(codes).collect();
            let chosen =
                composition.classifier.member(state[quotient.index()].index(), &candidates)?;
            for (member, code) in composition.members.iter().zip(chosen) {
                state[member.index()] = self.nodes[member.index()][code];
            }
        }
        Some(state)
    }

    fn step(
        &self,
        state: &[NodeId],
        inputs: &Bits,
        reduced_state: &[NodeId],
    ) -> Option<Vec<NodeId>> {
        let all = &self.reduced.phases.all;
        let raised = all.inputs().zip(inputs).filter(|&(_, &is_raised)| is_raised);
        let raised: Vec<SignalId> = raised.map(|(input, _)| input).collect();
        let source = State::at(all, state.to_vec());
        let successors = match Semantics::new(all).successors(&source, &raised.into()) {
            Ok(successors) => successors,
            Err(NoStep::Fault(_)) => return Some(state.to_vec()),
            Err(NoStep::Assumption(_)) => return None,
        };
        // A machine stays where it is if it can, so that a loop closes soon.
        self.concretize(reduced_state, |id| {
            let mut targets: Vec<NodeId> =
                successors.moves(id).iter().map(|machine_move| machine_move.node).collect();
            targets.sort_by_key(|&target| target != state[id.index()]);
            targets
        })
    }

    fn encode(&self, state: &[NodeId]) -> Bits {
        let machines = self.original.machines.iter().zip(&self.codes).zip(state);
        let bits = machines.flat_map(|((machine, codes), node)| {
            (0..machine.bits()).rev().map(|weight| codes[node.index()] >> weight & 1 == 1)
        });
        bits.collect()
    }
}

impl Transformation for Reduction<'_> {
    fn system(&self) -> &System {
        &self.system
    }

    fn lift(&self, run: Run, ending: Ending, limits: &Limits) -> Result<Lifted, LiftError> {
        // A model with data is not reduced, so its runs are the original's already.
        if self.original.is_extended() {
            return Ok(run.into());
        }
        let run = without_covering_loop(run, ending);
        let reduced_states =
            State::decode(&self.reduced.model, &run.states).ok_or(LiftError::NoSuchRun)?;
        let machines = &self.reduced.phases.all.machines;
        let mut state = self
            .concretize(&reduced_states[0].nodes, |id| machines[id].initial.clone())
            .ok_or(LiftError::NoSuchRun)?;
        let (mut lifted, mut step) = (Run::at(self.encode(&state)), 0);
        let mut loop_entries: FxHashMap<Bits, usize> = FxHashMap::default();
        while let Some(inputs) = run.inputs.get(step) {
            limits.poll()?;
            if Some(step) == run.loop_to {
                lifted.loop_to = loop_entries.insert(lifted.last().clone(), lifted.inputs.len());
                if lifted.loop_to.is_some() {
                    lifted.states.pop();
                    break;
                } else if lifted.inputs.len() > MOST_TRACE_STEPS {
                    return Err(LiftError::TooLong);
                }
            }
            step = run.loop_to.filter(|_| step + 1 == reduced_states.len()).unwrap_or(step + 1);
            state = self
                .step(&state, inputs, &reduced_states[step].nodes)
                .ok_or(LiftError::NoSuchRun)?;
            lifted.push(inputs.clone(), self.encode(&state));
        }
        Ok(lifted.into())
    }
}
