//! Which machines move together. This is the definition of lockstep and of interleaving.

use std::ops::Range;

use crate::model::{MachineId, Network};

/// The machines that each make a move in one step. All others stay at their nodes, and only their
/// delays run on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn(Range<usize>);

impl Turn {
    /// The turns that a step chooses from: one of all machines in lockstep, and one for each
    /// machine under interleaving.
    pub fn all(model: &Network) -> impl ExactSizeIterator<Item = Turn> + use<> {
        let machines = model.machines.len();
        let (turns, size) =
            if model.extension.is_interleaved { (machines, 1) } else { (1, machines) };
        (0..turns).map(move |first| Turn(first..first + size))
    }

    pub fn machines(&self) -> impl ExactSizeIterator<Item = MachineId> + use<> {
        self.0.clone().map(MachineId::from_index)
    }

    pub fn includes(&self, machine: MachineId) -> bool {
        self.0.contains(&machine.index())
    }
}
