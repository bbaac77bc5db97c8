//! Maps a run of the reduced machines back to a run of the original ones.
//!
//! The phases are undone from last to first. For each step of a quotient, its group takes a step into
//! the class that the run names, after the hidden steps that it needs first. Bisimulation guarantees
//! that they exist, and that all other machines can stay meanwhile.

use super::part::StateLayout;
use crate::base::limits::Limits;
use crate::engine::bdd::Classifier;
use crate::engine::lts::{Letters, Lts, SILENT, Transition};
use crate::engine::reduce::unfolding::{StateRun, Unfold};
use crate::model::semantics::{Semantics, State};
use crate::model::{Atom, Formula, Machine, MachineId, Network, NodeId, SignalId, StepInputs};
use crate::system::Bits;
use crate::system::transform::LiftError;

/// Where a signal that a group hears from outside comes from.
pub struct LetterSource {
    pub signal: SignalId,
    /// What it stands for, if it is a port of an original unit.
    pub predicate: Option<usize>,
    pub emitters: Vec<MachineId>,
}

pub struct ListedClasses {
    pub lts: Lts,
    pub class_of: Vec<u32>,
    /// By class.
    pub rests: Vec<Letters>,
    pub states: Vec<Bits>,
    pub layout: StateLayout,
    pub letters: Vec<Formula<usize>>,
}

/// Which states of a group each node of its quotient stands for.
pub enum Members {
    Listed(Box<ListedClasses>),
    Symbolic(Classifier),
}

pub struct Composition {
    pub quotient: MachineId,
    pub machines: Vec<MachineId>,
    pub sources: Vec<LetterSource>,
    pub members: Members,
}

pub struct LockStepUnfolding {
    /// The original machines, and then the quotients.
    pub all: Network,
    pub originals: usize,
    pub remaining: Vec<MachineId>,
    /// Each has the compositions that were made at once.
    pub layers: Vec<Vec<Composition>>,
}

/// A state of a group: its number in a listing, or else the node of each machine.
#[derive(Clone, PartialEq, Eq, Hash)]
enum GroupState {
    Listed(u32),
    Nodes(Vec<NodeId>),
}

/// The states that a group passes for one step of its quotient.
struct Passage {
    states: Vec<GroupState>,
    /// So many of them lead to a state in which it can wait for the other groups.
    before_waiting: usize,
}

impl ListedClasses {
    /// The states on the way to a state for which `goal` gives the further ones. With `must_wait`
    /// it passes one that has a loop.
    fn passage(
        &self,
        (start, letter): (u32, usize),
        must_wait: bool,
        goal: impl Fn(u32) -> Option<Vec<u32>>,
    ) -> Option<Passage> {
        let is_loop =
            |state: u32, step: &Transition| step.target == state && step.letters >> letter & 1 == 1;
        let can_wait = |state: u32| {
            !must_wait || self.lts.leaving_by(state, SILENT).iter().any(|step| is_loop(state, step))
        };
        let (first, waiting) = self.lts.inert_path(&self.class_of, (start, letter), |state| {
            can_wait(state).then_some(state)
        })?;
        let (second, last) = self.lts.inert_path(&self.class_of, (waiting, letter), goal)?;
        let states =
            first.iter().copied().chain(second).chain(last).map(GroupState::Listed).collect();
        Some(Passage { states, before_waiting: first.len() })
    }

    /// A successor in `class`. A state stays where it is if it can, so that a loop closes soon.
    fn step_into(&self, state: u32, letter: usize, class: u32) -> Option<Vec<u32>> {
        let fits = |step: &&Transition| {
            step.letters >> letter & 1 == 1 && self.class_of[step.target as usize] == class
        };
        let step =
            self.lts.leaving(state).iter().filter(fits).min_by_key(|step| step.target != state)?;
        Some(vec![step.target])
    }
}

impl Composition {
    fn class_in(&self, state: &State) -> usize {
        state.nodes[self.quotient.index()].index()
    }

    /// By source, whether its quotient hears it.
    fn heard(&self, all: &Network, state: &State, inputs: &StepInputs) -> Vec<bool> {
        let is_heard = |LetterSource { signal, predicate, emitters }: &LetterSource| match predicate
        {
            Some(predicate) => Semantics::new(all)
                .configuration(state, inputs)
                .holds(&Formula::Atom(Atom::Data(*predicate))),
            None => {
                let emits = |id: &MachineId| {
                    all.machines[*id].nodes[state.nodes[id.index()]].emits.contains(signal)
                };
                inputs.raised.contains(signal) || emitters.iter().any(emits)
            }
        };
        self.sources.iter().map(is_heard).collect()
    }

    /// One of the `candidates` of each machine, so that together they lie in `class`.
    fn pick_nodes(
        &self,
        all: &Network,
        class: usize,
        candidates: impl Fn(usize, &Machine) -> Vec<NodeId>,
    ) -> Option<GroupState> {
        let Members::Symbolic(classifier) = &self.members else { return None };
        let machines = self.machines.iter().map(|&id| &all.machines[id]);
        let codes = |(position, machine): (usize, &Machine)| {
            let codes = machine.codes();
            Vec::from_iter(candidates(position, machine).iter().map(|node| codes[node.index()]))
        };
        let chosen =
            classifier.member(class, &Vec::from_iter(machines.clone().enumerate().map(codes)))?;
        Some(GroupState::Nodes(
            machines.zip(chosen).map(|(machine, code)| machine.nodes_by_distance()[code]).collect(),
        ))
    }

    fn start(&self, all: &Network, state: &State) -> Option<GroupState> {
        let class = self.class_in(state);
        let Members::Listed(listed) = &self.members else {
            return self.pick_nodes(all, class, |_, machine| machine.initial.clone());
        };
        let mut initial = listed.lts.initial.iter().copied();
        initial
            .find(|&state| listed.class_of[state as usize] as usize == class)
            .map(GroupState::Listed)
    }

    /// For the step of its quotient from `source` to `target`; or with no target, to where it rests.
    fn passage(
        &self,
        all: &Network,
        current: &GroupState,
        (source, inputs, target): (&State, &StepInputs, Option<&State>),
        must_wait: bool,
    ) -> Option<Passage> {
        let (heard, class) =
            (self.heard(all, source, inputs), target.map(|target| self.class_in(target)));
        match (&self.members, current, class) {
            (Members::Listed(listed), &GroupState::Listed(start), _) => {
                let letter =
                    listed.letters.iter().position(|letter| letter.evaluate(&|&bit| heard[bit]))?;
                listed.passage((start, letter), must_wait, |state| match class {
                    Some(class) => listed.step_into(state, letter, class as u32),
                    None => (listed.lts.rests[state as usize]
                        == listed.rests[self.class_in(source)])
                    .then(Vec::new),
                })
            }
            (_, GroupState::Nodes(nodes), Some(class)) => {
                let at = self
                    .machines
                    .iter()
                    .zip(nodes)
                    .map(|(&id, &node)| &all.machines[id].nodes[node]);
                let outside = self
                    .sources
                    .iter()
                    .zip(&heard)
                    .filter(|source| *source.1)
                    .map(|source| &source.0.signal);
                let present = std::collections::BTreeSet::from_iter(
                    at.flat_map(|node| &node.emits).chain(outside),
                );
                let next = self.pick_nodes(all, class, |position, machine| {
                    successors(machine, nodes[position], |signal| present.contains(&signal))
                });
                Some(Passage { states: vec![next?], before_waiting: 0 })
            }
            _ => Some(Passage { states: Vec::new(), before_waiting: 0 }),
        }
    }

    fn write(&self, group: &GroupState, state: &mut State) {
        match (&self.members, group) {
            (Members::Listed(listed), &GroupState::Listed(number)) => {
                listed.layout.write(&listed.states[number as usize], state)
            }
            (_, GroupState::Nodes(nodes)) => self
                .machines
                .iter()
                .zip(nodes)
                .for_each(|(id, &node)| state.nodes[id.index()] = node),
            _ => {}
        }
    }
}

/// The nodes that a machine without data can go to, its own first.
fn successors(
    machine: &Machine,
    node: NodeId,
    is_present: impl Fn(SignalId) -> bool,
) -> Vec<NodeId> {
    let (edges, holds) = (
        &machine.nodes[node].edges,
        |atom: &Atom| matches!(*atom, Atom::Signal(id) if is_present(id)),
    );
    let mut enabled = Vec::from_iter(
        edges.iter().filter(|edge| edge.guards.iter().any(|guard| guard.evaluate(&holds))),
    );
    if enabled.is_empty() {
        enabled.extend(edges.iter().filter(|edge| edge.is_else));
    }
    let mut targets = Vec::from_iter(
        enabled.iter().map(|edge| edge.to).chain(enabled.is_empty().then_some(node)),
    );
    targets.sort_by_key(|&target| target != node);
    targets
}

impl LockStepUnfolding {
    /// Adds the steps of the groups for one step of their quotients.
    fn follow(
        &self,
        layer: &[Composition],
        groups: &mut [GroupState],
        step @ (source, inputs, target): (&State, &StepInputs, Option<&State>),
        run: &mut StateRun,
    ) -> Result<(), LiftError> {
        let passages = |must_wait: bool| {
            let passage = |(made, group): (&Composition, &GroupState)| {
                made.passage(&self.all, group, step, must_wait)
            };
            layer
                .iter()
                .zip(&*groups)
                .map(passage)
                .collect::<Option<Vec<Passage>>>()
                .ok_or(LiftError::NoSuchRun)
        };
        let mut found = passages(false)?;
        if found.iter().any(|passage| passage.states.len() != found[0].states.len()) {
            found = passages(true)?;
        }
        let length = found.iter().map(|passage| passage.states.len()).max().unwrap_or_default();
        for position in 0..length {
            let mut state = target.filter(|_| position + 1 == length).unwrap_or(source).clone();
            for ((made, group), Passage { states, before_waiting }) in
                layer.iter().zip(&mut *groups).zip(&found)
            {
                let after_waiting =
                    (position + states.len()).checked_sub(length).filter(|at| at >= before_waiting);
                if let Some(at) = after_waiting.or((position < *before_waiting).then_some(position))
                {
                    group.clone_from(&states[at]);
                }
                made.write(group, &mut state);
            }
            run.push(inputs, state)?;
        }
        Ok(())
    }

    fn undo(
        &self,
        layer: &[Composition],
        reduced: &StateRun,
        limits: &Limits,
    ) -> Result<StateRun, LiftError> {
        let mut start = reduced.states[0].clone();
        let groups = layer.iter().map(|made| made.start(&self.all, &start));
        let mut groups: Vec<GroupState> =
            groups.collect::<Option<_>>().ok_or(LiftError::NoSuchRun)?;
        layer.iter().zip(&groups).for_each(|(made, group)| made.write(group, &mut start));
        let mut run = reduced.followed((start, groups.clone()), limits, |run, step, next| {
            let step = (&reduced.states[step], &reduced.inputs[step], Some(&reduced.states[next]));
            self.follow(layer, &mut groups, step, run).map(|()| groups.clone())
        })?;
        if let Some(inputs) = &reduced.comes_to_rest_under {
            self.follow(layer, &mut groups, (reduced.last(), inputs, None), &mut run)?;
        }
        Ok(run)
    }
}

impl Unfold for LockStepUnfolding {
    fn unfold(&self, mut run: StateRun, limits: &Limits) -> Result<StateRun, LiftError> {
        for state in &mut run.states {
            let mut whole =
                State::at(&self.all, vec![NodeId::from_index(0); self.all.machines.len()]);
            for (position, id) in self.remaining.iter().enumerate() {
                (whole.nodes[id.index()], whole.waits[id.index()]) =
                    (state.nodes[position], state.waits[position]);
            }
            // A reduced model without any data has no slots.
            whole.values[..state.values.len()].copy_from_slice(&state.values);
            *state = whole;
        }
        for layer in self.layers.iter().rev() {
            run = self.undo(layer, &run, limits)?;
        }
        for state in &mut run.states {
            state.nodes.truncate(self.originals);
            state.waits.truncate(self.originals);
        }
        Ok(run)
    }
}
