//! The initial states and the successors of a network of machines.
//!
//! A step goes as follows.
//!
//! 1. The environment raises some inputs, and picks a value for each typed input. They must meet
//!    the assumptions.
//! 2. A [`Turn`] is chosen: all machines in lockstep, and any one under interleaving. Where steps
//!    take edges, it is one that has an enabled edge, unless none has.
//! 3. Each machine of the turn picks one of its [`Move`]s. Guards and actions all read the state
//!    before the step. The other machines stay, except for the partner in a rendezvous.
//! 4. The moves take effect together. The step is a fault, and changes nothing, if one of the
//!    moves is a fault or two of them write the same slot.
//! 5. If time passes in the step, each clock that no move has set gains 1. In a tick of an
//!    interleaved model, the only move of each machine is to stay.
//!
//! The initial states and the successors of a state are both exponentially many in the number of
//! machines. So each set is kept as a product, with one list of moves for each machine. The studio
//! picks a member, replay tests membership, and the tests list all members.

use rustc_hash::FxHashMap;

use super::interpreter::{Fault, OrFault, write_conflict};
use super::moves::{Arrival, Configuration, Move, MoveLimit, WantedEdge, first_waits, wait_range};
use super::schedule::Turn;
use super::state::State;
use crate::model::{Assumption, MachineId, Network, StepInputs};

/// The reference semantics of a network.
#[derive(Clone, Copy)]
pub struct Semantics<'a> {
    model: &'a Network,
}

/// Why some inputs lead nowhere from a state.
#[derive(Debug)]
pub enum NoStep<'a> {
    /// The environment does not raise these inputs in this state.
    Assumption(&'a Assumption),
    /// The step is a fault whatever the machines choose.
    Fault(Box<Fault>),
}

impl<'a> Semantics<'a> {
    pub fn new(model: &'a Network) -> Self {
        Semantics { model }
    }

    pub fn initial(self) -> InitialStates<'a> {
        InitialStates { model: self.model }
    }

    /// The states that a step with `inputs` can lead to.
    pub fn successors(
        self,
        state: &'a State,
        inputs: &StepInputs,
    ) -> Result<Successors<'a>, NoStep<'a>> {
        self.successors_within(state, inputs, MoveLimit::NONE)
    }

    /// A subset of [`Semantics::successors`] that leaves out some outcomes of large draws.
    pub fn successors_within(
        self,
        state: &'a State,
        inputs: &StepInputs,
        limit: MoveLimit<'_>,
    ) -> Result<Successors<'a>, NoStep<'a>> {
        let (model, configuration) = (self.model, self.configuration(state, inputs));
        if let Some(assumption) = configuration.broken_assumption() {
            return Err(NoStep::Assumption(assumption));
        }
        let mut moves = Vec::with_capacity(model.machines.len());
        let mut first_move = Vec::with_capacity(model.machines.len() + 1);
        for machine in model.machine_ids() {
            first_move.push(moves.len());
            configuration.add_moves(machine, limit, &mut moves).map_err(NoStep::Fault)?;
        }
        first_move.push(moves.len());
        let (moves_per_edge, wanted) = (limit.per_edge, Vec::new());
        let takes_time = model.extension.clocks.advance_with(&inputs.raised);
        Ok(Successors {
            model,
            source: state,
            moves,
            first_move,
            moves_per_edge,
            wanted,
            takes_time,
        })
    }

    /// For evaluating guards and finding enabled edges, without taking a step.
    pub fn configuration(self, state: &'a State, inputs: &StepInputs) -> Configuration<'a> {
        Configuration::new(self.model, state, inputs)
    }

    /// The turn in which `machine` moves. `None` if the model has no such machine.
    pub fn turn_of(self, machine: MachineId) -> Option<Turn> {
        Turn::all(self.model).find(|turn| turn.includes(machine))
    }
}

/// Each machine starts at one of its initial nodes, with one of the delays of that node. The
/// variables have their initial values.
pub struct InitialStates<'a> {
    model: &'a Network,
}

impl InitialStates<'_> {
    /// The ways in which a machine can start, with up to `per_node` delays for each initial node.
    pub fn starts(&self, id: MachineId, per_node: usize) -> Vec<Move> {
        let machine = &self.model.machines[id];
        let starts = machine.initial.iter().flat_map(|&node| {
            let waits = first_waits(self.model, &machine.nodes[node]).take(per_node);
            waits.map(move |wait| Move::without_edge(node, 0).with_wait(wait))
        });
        starts.collect()
    }

    /// The initial state with one of [`InitialStates::starts`] for each machine.
    pub fn pick(&self, starts: &[&Move]) -> OrFault<State> {
        let state = State::at(self.model, starts.iter().map(|start| start.node).collect());
        apply(self.model, state, self.model.machine_ids().zip(starts.iter().copied()))
    }

    /// The error says why `state` is not initial.
    pub fn check(&self, state: &State) -> Result<(), String> {
        let model = self.model;
        for ((machine, &id), &wait) in model.machines.iter().zip(&state.nodes).zip(&state.waits) {
            let node = &machine.nodes[id];
            if !machine.initial.contains(&id) {
                return Err(format!("`{}` does not start at `{}`", machine.name, node.name));
            }
            let fits = |first: Option<OrFault<i64>>| first.is_none_or(|first| first == Ok(wait));
            let is_possible = || match wait_range(&model.extension, node, &model.extension.initial)
            {
                Some([least, greatest]) => (least..=greatest).contains(&wait),
                None => first_waits(model, node).any(fits),
            };
            if model.extension.continuous.is_none() && !is_possible() {
                return Err(format!("`{}` does not start with that delay", machine.name));
            }
        }
        if state.values != model.extension.initial {
            return Err("the variables start with other values".to_owned());
        }
        Ok(())
    }
}

/// The steps from one state under one set of inputs.
pub struct Successors<'a> {
    pub(super) model: &'a Network,
    pub(super) source: &'a State,
    /// The moves of all machines, machine by machine.
    moves: Vec<Move>,
    /// By machine, where its moves begin; and then the end.
    first_move: Vec<usize>,
    /// The limit under which the moves were listed.
    pub(super) moves_per_edge: usize,
    /// By machine, which of its moves a test of membership may use. Empty for all.
    pub(super) wanted: Vec<WantedEdge>,
    takes_time: bool,
}

impl Successors<'_> {
    /// What a machine can do in its turn. This is never empty.
    pub fn moves(&self, machine: MachineId) -> &[Move] {
        &self.moves[self.first_move[machine.index()]..self.first_move[machine.index() + 1]]
    }

    /// Whether the model lets no step stay here, since some edge is enabled.
    pub(super) fn must_take_an_edge(&self) -> bool {
        self.model.extension.steps_take_edges && self.moves.iter().any(|made| made.edge.is_some())
    }

    /// The turns that a step can have.
    pub fn turns(&self) -> impl Iterator<Item = Turn> {
        let may_stay = !self.must_take_an_edge();
        let can_move = |machine: MachineId| self.moves(machine)[0].edge.is_some();
        Turn::all(self.model).filter(move |turn| may_stay || turn.machines().any(can_move))
    }

    /// The source, with the values that its slots get where no move writes them.
    pub(super) fn unwritten(&self) -> State {
        let mut state = self.source.clone();
        if self.takes_time {
            self.model.extension.advance_clocks(&mut state.values);
        }
        state
    }

    /// The state after a step in which each machine of `turn` makes its move in `moves`. No move
    /// may depend on an unbounded draw.
    pub fn pick(&self, turn: &Turn, moves: &[&Move]) -> OrFault<State> {
        let others = self.model.machine_ids().filter(|&machine| !turn.includes(machine));
        let stays: Vec<(MachineId, Move)> =
            others.map(|machine| (machine, Move::stay(self.source, machine))).collect();
        let stays = stays.iter().map(|(machine, stay)| (*machine, stay));
        let moves = turn.machines().zip(moves.iter().copied());
        apply(self.model, self.unwritten(), stays.chain(moves))
    }

    /// A fault that some choice of a turn and of moves leads to.
    pub fn possible_fault(&self) -> Option<Box<Fault>> {
        let check_turn = |turn: Turn| {
            let mut writers = SlotWriters::default();
            turn.machines().try_for_each(|machine| {
                let mut moves = self.moves(machine).iter();
                moves.try_for_each(|candidate| writers.admit(self.model, machine, candidate))
            })
        };
        Turn::all(self.model).try_for_each(check_turn).err()
    }
}

/// By slot, the machine that writes it in a step.
#[derive(Default)]
struct SlotWriters(FxHashMap<usize, MachineId>);

impl SlotWriters {
    /// Fails if the move is a fault, or writes a slot that another machine writes.
    fn admit(&mut self, model: &Network, machine: MachineId, chosen: &Move) -> OrFault<()> {
        if let Some(fault) = &chosen.fault {
            return Err(Box::new(fault.clone()));
        }
        for &write in chosen.writes.iter().flatten() {
            let first = *self.0.entry(write.0).or_insert(machine);
            if first != machine {
                let names = [first, machine].map(|id| model.machines[id].name.as_str());
                return write_conflict(&model.extension, write, names);
            }
        }
        Ok(())
    }
}

fn apply<'m>(
    model: &Network,
    mut state: State,
    moves: impl Iterator<Item = (MachineId, &'m Move)>,
) -> OrFault<State> {
    let mut writers = SlotWriters::default();
    for (machine, chosen) in moves {
        writers.admit(model, machine, chosen)?;
        for Arrival { machine, node, wait, .. } in chosen.arrivals(machine) {
            state.nodes[machine.index()] = node;
            state.waits[machine.index()] = wait.unwrap_or_default();
        }
        chosen.writes.iter().flatten().for_each(|&(slot, value, _)| state.values[slot] = value);
    }
    Ok(state)
}

/// One step, as the tests list it.
#[cfg(test)]
pub struct NetworkTransition {
    /// By machine, the position of the edge that it takes.
    pub edges: Vec<Option<usize>>,
    /// After a fault, this is the state before the step.
    pub target: State,
    pub is_fault: bool,
}

/// Every way to pick one move from each list.
#[cfg(test)]
fn product<'m>(lists: impl Iterator<Item = &'m [Move]>) -> Vec<Vec<&'m Move>> {
    lists.fold(vec![Vec::new()], |prefixes, moves| {
        let extended = prefixes
            .iter()
            .flat_map(|prefix| moves.iter().map(move |last| [&prefix[..], &[last]].concat()));
        extended.collect()
    })
}

#[cfg(test)]
impl InitialStates<'_> {
    /// All initial states, each once. No start may be a fault.
    pub fn list(&self) -> Vec<State> {
        let starts: Vec<Vec<Move>> =
            self.model.machine_ids().map(|machine| self.starts(machine, usize::MAX)).collect();
        let picks = product(starts.iter().map(Vec::as_slice));
        let mut states: Vec<State> = picks.iter().map(|pick| self.pick(pick).unwrap()).collect();
        let mut seen = std::collections::HashSet::new();
        states.retain(|state| seen.insert(state.clone()));
        states
    }
}

#[cfg(test)]
impl Semantics<'_> {
    /// All members of [`Semantics::successors`]. There are none if an assumption is broken.
    pub fn transitions(self, state: &State, inputs: &StepInputs) -> Vec<NetworkTransition> {
        let no_edges = vec![None; self.model.machines.len()];
        let transition = |edges: Vec<Option<usize>>, target: Option<State>| NetworkTransition {
            edges,
            is_fault: target.is_none(),
            target: target.unwrap_or_else(|| state.clone()),
        };
        let successors = match self.successors(state, inputs) {
            Ok(successors) => successors,
            Err(NoStep::Assumption(_)) => return Vec::new(),
            Err(NoStep::Fault(_)) => return vec![transition(no_edges, None)],
        };
        let mut transitions = Vec::new();
        for turn in successors.turns() {
            for moves in product(turn.machines().map(|machine| successors.moves(machine))) {
                let mut edges = no_edges.clone();
                for (machine, chosen) in turn.machines().zip(&moves) {
                    chosen.arrivals(machine).for_each(|at| edges[at.machine.index()] = at.edge);
                }
                transitions.push(transition(edges, successors.pick(&turn, &moves).ok()));
            }
        }
        transitions
    }
}
