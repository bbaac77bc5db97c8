//! One step of a system of machines, done the obvious way.

use crate::model::{Atom, Guard, MachineId, Network, NodeId, SignalId};

/// A state and the signals present in a step that leaves it.
pub struct Stepper<'a> {
    model: &'a Network,
    state: &'a [NodeId],
    present: Vec<bool>,
}

impl<'a> Stepper<'a> {
    pub fn new(model: &'a Network, state: &'a [NodeId], inputs: &[SignalId]) -> Self {
        let mut present = vec![false; model.signals.len()];
        let emitted = model
            .machines
            .iter()
            .zip(state)
            .flat_map(|(machine, &node)| &machine.nodes[node].emits);
        for signal in inputs.iter().chain(emitted) {
            present[signal.index()] = true;
        }
        Stepper { model, state, present }
    }

    pub fn present(&self) -> impl Iterator<Item = SignalId> {
        (0..self.present.len()).filter(|&index| self.present[index]).map(SignalId::from_index)
    }

    pub fn holds(&self, guard: &Guard) -> bool {
        guard.evaluate(&|atom| match *atom {
            Atom::Signal(signal) => self.present[signal.index()],
            Atom::At(machine, node) => self.state[machine.index()] == node,
            _ => unreachable!("readers allow only signals and nodes in a guard"),
        })
    }

    pub fn meets_assumptions(&self) -> bool {
        self.model.assumptions.iter().all(|assumption| self.holds(&assumption.guard))
    }

    /// The enabled edges of a machine, by their positions at its node.
    pub fn enabled(&self, machine: MachineId) -> Vec<usize> {
        let edges = &self.model.machines[machine].nodes[self.state[machine.index()]].edges;
        let guarded: Vec<usize> = (0..edges.len())
            .filter(|&i| edges[i].guards.iter().any(|guard| self.holds(guard)))
            .collect();
        if guarded.is_empty() {
            (0..edges.len()).filter(|&i| edges[i].is_else).collect()
        } else {
            guarded
        }
    }

    /// The nodes that a machine can go to, if the step is no fault.
    pub fn targets(&self, machine: MachineId) -> Vec<NodeId> {
        let here = self.state[machine.index()];
        let edges = &self.model.machines[machine].nodes[here].edges;
        let targets: Vec<NodeId> =
            self.enabled(machine).into_iter().map(|edge| edges[edge].to).collect();
        if targets.is_empty() { vec![here] } else { targets }
    }

    /// The machines that must move and cannot. With any, the step is a fault and changes nothing.
    pub fn faulty(&self) -> Vec<MachineId> {
        let is_faulty = |&machine: &MachineId| {
            self.model.machines[machine].must_move && self.enabled(machine).is_empty()
        };
        self.model.machine_ids().filter(is_faulty).collect()
    }
}
