//! Reads off a run's bits which named edges its steps take.

use super::circuit::{Bit, Circuit, Wire};
use crate::base::Span;
use crate::model::semantics::{Ending, Followed, NamedState, Replay, TakenEdges, Trace};
use crate::model::{MachineId, Run};

#[derive(Clone, Copy)]
pub struct NamedEdge {
    pub machine: MachineId,
    /// Among the edges of its node.
    pub position: usize,
    pub is_taken: Wire,
}

/// Replays the runs of a system on the `model` that it was lowered from, by the very edges that the
/// engine took.
pub struct ReplayByEdges<'a> {
    pub circuit: &'a Circuit,
    pub edges: &'a [NamedEdge],
    pub model: &'a (dyn Replay + Sync),
}

impl ReplayByEdges<'_> {
    fn edges_in(&self, run: &Run) -> Vec<TakenEdges> {
        let cone = self.circuit.cone(&Vec::from_iter(self.edges.iter().map(|edge| edge.is_taken)));
        let mut values = vec![false; self.circuit.size()];
        let taken_in = |step: usize| {
            let next = run.states.get(step + 1).unwrap_or(&run.states[run.loop_to.unwrap_or(step)]);
            self.circuit.evaluate(&cone, &mut values, |bit| match bit {
                Bit::State(bit) => run.states[step][bit],
                Bit::Input(bit) => run.inputs[step][bit],
                Bit::Next(bit) => next[bit],
            });
            let taken = self.edges.iter().filter(|edge| edge.is_taken.value_in(&values));
            let mut taken = Vec::from_iter(taken.map(|edge| (edge.machine, edge.position)));
            taken.sort_unstable();
            taken
        };
        (0..run.inputs.len()).map(taken_in).collect()
    }
}

impl Replay for ReplayByEdges<'_> {
    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String> {
        let edges = if self.edges.is_empty() { Vec::new() } else { self.edges_in(run) };
        self.model.replay_taking(run, edges, ending)
    }

    fn follow(&self, saved: &Trace) -> Followed {
        self.model.follow(saved)
    }

    fn describe(&self, state: &[bool]) -> NamedState {
        self.model.describe(state)
    }

    fn hazard(&self, step: &Run) -> Option<(Span, String)> {
        self.model.hazard(step)
    }
}
