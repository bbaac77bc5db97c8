//! Puts a run of the reduced machines back into the original ones.

use rustc_hash::FxHashMap;

use super::Reduced;
use crate::model::semantics::{
    Ending, Followed, NetworkReplay, NoStep, Replay, Semantics, State, Trace, Value,
};
use crate::model::{Fairness, Machine, MachineId, Network, NodeId, SignalId};
use crate::system::{Bits, Run};

/// Hidden parts may need many rounds of a loop before they repeat.
const MOST_LIFTED_STEPS: usize = 200_000;

/// Replays runs of `reduced` on `original`.
pub struct Lifter<'a> {
    original: NetworkReplay<'a>,
    reduced: &'a Reduced,
    /// By machine, made or original: each node's number in the bits, and the other way round.
    codes: Vec<Vec<usize>>,
    nodes: Vec<Vec<NodeId>>,
}

impl<'a> Lifter<'a> {
    pub fn new(original: &'a Network, reduced: &'a Reduced) -> Self {
        let machines = &reduced.phases.all.machines;
        Lifter {
            original: NetworkReplay { model: original },
            reduced,
            codes: machines.iter().map(Machine::codes).collect(),
            nodes: machines.iter().map(Machine::nodes_by_distance).collect(),
        }
    }

    /// A node for every machine, made or original, from its `options`, that agrees with `outer`.
    fn fill_in(
        &self,
        outer: &[NodeId],
        options: impl Fn(MachineId) -> Vec<NodeId>,
    ) -> Option<Vec<NodeId>> {
        let phases = &self.reduced.phases;
        let mut state = vec![NodeId::from_index(0); phases.all.machines.len()];
        phases.left().zip(outer).for_each(|(id, &node)| state[id.index()] = node);
        for (made, origin) in phases.origins.iter().rev() {
            let codes = |&member: &MachineId| -> Vec<usize> {
                options(member)
                    .iter()
                    .map(|node| self.codes[member.index()][node.index()])
                    .collect()
            };
            let options: Vec<Vec<usize>> = origin.members.iter().map(codes).collect();
            let chosen = origin.classifier.member(state[made.index()].index(), &options)?;
            for (member, code) in origin.members.iter().zip(chosen) {
                state[member.index()] = self.nodes[member.index()][code];
            }
        }
        Some(state)
    }

    fn step(&self, state: &[NodeId], inputs: &Bits, outer: &[NodeId]) -> Option<Vec<NodeId>> {
        let all = &self.reduced.phases.all;
        let raised = all.inputs().zip(inputs).filter(|input| *input.1);
        let raised: Vec<SignalId> = raised.map(|input| input.0).collect();
        let source = State::at(all, state.to_vec());
        let successors = match Semantics::new(all).successors(&source, &raised) {
            Ok(successors) => successors,
            Err(NoStep::Fault(_)) => return Some(state.to_vec()),
            Err(NoStep::Assumption(_)) => return None,
        };
        // Staying goes first, so that a loop closes soon.
        self.fill_in(outer, |id| {
            let mut targets: Vec<NodeId> =
                successors.moves(id).iter().map(|made| made.node).collect();
            targets.sort_by_key(|&target| target != state[id.index()]);
            targets
        })
    }

    fn encode(&self, state: &[NodeId]) -> Bits {
        let machines = self.original.model.machines.iter().zip(&self.codes).zip(state);
        let bits = machines.flat_map(|((machine, codes), node)| {
            (0..machine.bits()).rev().map(|weight| codes[node.index()] >> weight & 1 == 1)
        });
        bits.collect()
    }
}

impl Replay for Lifter<'_> {
    fn has_its_own_states(&self) -> bool {
        false
    }

    fn widen(&self, mut run: Run, ending: Ending) -> Result<Option<Run>, String> {
        let lost = || "a run of the reduced machines is no run of the original ones".to_owned();
        // Such a loop would have to cover the hidden steps too. Entering its component is enough.
        if let Some(start) = run.loop_to.take_if(|_| ending == Ending::Plain(Fairness::Global)) {
            run.states.truncate(start + 1);
            run.inputs.truncate(start);
        }
        let outer = State::decode(&self.reduced.model, &run.states).ok_or_else(lost)?;
        let machines = &self.reduced.phases.all.machines;
        let mut state =
            self.fill_in(&outer[0].nodes, |id| machines[id].initial.clone()).ok_or_else(lost)?;
        let (mut lifted, mut step) = (Run::at(self.encode(&state)), 0);
        let mut rounds: FxHashMap<Bits, usize> = FxHashMap::default();
        while let Some(inputs) = run.inputs.get(step) {
            if Some(step) == run.loop_to {
                lifted.loop_to = rounds.insert(lifted.last().clone(), lifted.inputs.len());
                if lifted.loop_to.is_some() {
                    lifted.states.pop();
                    break;
                } else if lifted.inputs.len() > MOST_LIFTED_STEPS {
                    return Ok(None);
                }
            }
            step = run.loop_to.filter(|_| step + 1 == outer.len()).unwrap_or(step + 1);
            state = self.step(&state, inputs, &outer[step].nodes).ok_or_else(lost)?;
            lifted.push(inputs.clone(), self.encode(&state));
        }
        Ok(Some(lifted))
    }

    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String> {
        self.original.replay(run, ending)
    }

    fn follow(&self, saved: &Trace) -> Followed {
        self.original.follow(saved)
    }

    fn describe(&self, state: &[bool]) -> Vec<(String, Value)> {
        NetworkReplay { model: &self.reduced.model }.describe(state)
    }
}
