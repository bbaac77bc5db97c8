//! An interleaved network as *events*: guarded commands, each of which reads and writes few
//! variables. Unlike the circuit this has no choice bits and no frame conditions, and its variables
//! are integers. Saturation, partial-order reduction and symmetry all start from it.
//!
//! The state variables are each machine's node, by its position, and then the slots. An event is
//! one case of one edge under one value of the inputs, so it has at most one successor. The steps
//! in which a machine has the turn and stays are no events: they change nothing.

mod executor;
mod interval;
mod lowering;
pub mod symmetry;
mod terms;

pub use interval::Interval;
pub use lowering::EventLowering;
pub use terms::{Term, TermId, Terms};

use crate::model::code::{Op, Word};
use crate::model::semantics::{NoStep, Semantics, State, TakenEdges};
use crate::model::{Edge, MachineId, Network, NodeId, StepInputs};

/// An edge of a network, by its position at its source node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EdgeId {
    pub machine: MachineId,
    pub node: NodeId,
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Command {
    pub guard: TermId,
    /// In rising order of the variables. All values are computed from the state before the step.
    pub updates: Box<[(usize, TermId)]>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub command: Command,
    /// A position in [`EventSystem::environments`].
    pub environment: usize,
    /// The edge of the machine that has the turn. `None` for a tick.
    pub edge: Option<EdgeId>,
    /// The edge's code is a fault wherever the guard holds. The event then has no updates.
    pub is_fault: bool,
}

/// One value of all inputs.
#[derive(Clone, Debug)]
pub struct Environment {
    pub inputs: StepInputs,
    /// The states in which it meets the assumptions. The guards of its events include this.
    pub is_possible: TermId,
}

#[derive(Clone)]
pub struct EventSystem {
    /// A variable without bounds has those of an `i32` here, and no guard keeps it within them. An
    /// engine must give up when an update leaves them.
    pub terms: Terms,
    /// By variable, the values that it can start with, whatever the others have.
    pub initial: Vec<Vec<Word>>,
    pub environments: Vec<Environment>,
    pub events: Vec<Event>,
    /// In a state that satisfies one of these, a guard has no value or a machine that must move
    /// cannot. Steps from there are faults, which the events do not show. So the events are exact
    /// only if they reach no such state.
    pub guard_faults: Vec<TermId>,
}

impl EventSystem {
    /// The first inputs under which the reference semantics has a fault in `state`, or else none.
    pub fn faulting_inputs(&self, model: &Network, state: &State) -> StepInputs {
        let mut all_inputs = self.environments.iter().map(|environment| &environment.inputs);
        let faulting =
            all_inputs.find(|inputs| match Semantics::new(model).successors(state, inputs) {
                Ok(successors) => successors.possible_fault().is_some(),
                Err(no_step) => matches!(no_step, NoStep::Fault(_)),
            });
        faulting.cloned().unwrap_or_default()
    }

    /// Where an event changes the state.
    pub fn changes(&mut self, event: usize) -> TermId {
        let (terms, command) = (&mut self.terms, &self.events[event].command);
        let differs = |&(variable, value): &(usize, TermId)| {
            let old = terms.variable(variable);
            terms.apply(Op::Unequal, old, value)
        };
        let differences = Vec::from_iter(command.updates.iter().map(differs));
        // Mostly the guard says so, as it does for a change of node.
        let guard = terms.conjuncts(&command.guard).to_vec();
        let is_implied = |difference: &TermId| {
            let keeps = terms.not(*difference);
            terms.all(&[&guard[..], &[keeps]].concat()) == TermId::FALSE
        };
        if differences.iter().any(is_implied) { TermId::TRUE } else { terms.any(&differences) }
    }

    /// Keeps `variables`, which are sorted, at their initial values.
    pub fn drop_updates_of(&mut self, variables: &[usize]) {
        for Event { command, .. } in self.events.iter_mut().filter(|_| !variables.is_empty()) {
            let kept =
                command.updates.iter().filter(|set| variables.binary_search(&set.0).is_err());
            command.updates = kept.copied().collect();
        }
    }
}

impl EdgeId {
    pub fn of(self, model: &Network) -> &Edge {
        &model.machines[self.machine].nodes[self.node].edges[self.position]
    }
}

impl Event {
    /// Its edge, and in a rendezvous the partner's.
    pub fn edges(&self, model: &Network) -> impl Iterator<Item = EdgeId> + use<> {
        let partner = self.edge.and_then(|id| {
            let partner = id.of(model).partner()?;
            Some(EdgeId { machine: partner.machine, node: partner.from, position: partner.edge })
        });
        self.edge.into_iter().chain(partner)
    }

    /// Those that have a label, as replay wants them.
    pub fn taken_edges(&self, model: &Network) -> TakenEdges {
        let edges = self.edges(model).filter(|id| !self.is_fault && id.of(model).has_label());
        let mut taken = Vec::from_iter(edges.map(|edge| (edge.machine, edge.position)));
        taken.sort_unstable();
        taken
    }
}

/// Where the inputs of one of `environments` meet the assumptions.
pub fn can_meet_assumptions(terms: &mut Terms, environments: &[Environment]) -> TermId {
    terms.any(&Vec::from_iter(environments.iter().map(|environment| environment.is_possible)))
}

/// The state of `model` in which the state variables have these values.
pub fn state_with(model: &Network, values: &[Word]) -> State {
    let (nodes, slots) = values.split_at(model.machines.len());
    State {
        nodes: nodes.iter().map(|&node| NodeId::from_index(node as usize)).collect(),
        values: slots.to_vec(),
        waits: vec![0; nodes.len()],
    }
}
