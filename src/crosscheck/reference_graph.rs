//! The reachable graph of a model, enumerated naively with the reference semantics. The tests take
//! their expected values from it.

use std::collections::HashMap;

use super::oracle::{Oracle, OracleStep, distances};
use super::random::TestRng;
use crate::model::semantics::{NetworkTransition, Semantics, State, Trace};
use crate::model::{Atom, EdgeFairness, Fairness, Formula, Network, NodeId, StepInputs};

#[derive(Clone)]
pub struct ReferenceStep {
    pub from: usize,
    pub inputs: StepInputs,
    /// By machine, the position of the edge that it takes, or `None` if it stays.
    edges: Vec<Option<usize>>,
    pub to: usize,
    pub is_fault: bool,
}

pub struct ReferenceGraph<'a> {
    model: &'a Network,
    pub states: Vec<Vec<NodeId>>,
    /// The first `initial` states are the initial ones.
    pub initial: usize,
    pub moves: Vec<ReferenceStep>,
}

/// The Cartesian product of `options`.
pub fn combinations<T: Clone>(options: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    options.fold(vec![Vec::new()], |rows, choices| {
        rows.iter()
            .flat_map(|row| {
                choices.iter().map(move |choice| [&row[..], std::slice::from_ref(choice)].concat())
            })
            .collect()
    })
}

impl<'a> ReferenceGraph<'a> {
    pub fn of(model: &'a Network) -> Self {
        let semantics = Semantics::new(model);
        let mut states: Vec<Vec<NodeId>> =
            semantics.initial().list().into_iter().map(|state| state.nodes).collect();
        let (initial, mut moves, mut from) = (states.len(), Vec::new(), 0);
        let mut numbers: HashMap<Vec<NodeId>, usize> = states.iter().cloned().zip(0..).collect();
        while let Some(nodes) = states.get(from) {
            let state = State::at(model, nodes.clone());
            for inputs in combinations(model.inputs().map(|input| vec![None, Some(input)])) {
                let inputs = StepInputs::from(Vec::from_iter(inputs.into_iter().flatten()));
                for NetworkTransition { edges, target, is_fault } in
                    semantics.transitions(&state, &inputs)
                {
                    let to = *numbers.entry(target.nodes).or_insert_with_key(|next| {
                        states.push(next.clone());
                        states.len() - 1
                    });
                    moves.push(ReferenceStep { from, inputs: inputs.clone(), edges, to, is_fault });
                }
            }
            from += 1;
        }
        ReferenceGraph { model, states, initial, moves }
    }

    pub fn distances(&self) -> Vec<usize> {
        distances(
            self.states.len(),
            self.moves.iter().map(|step| (step.from, step.to)),
            0..self.initial,
        )
        .into_iter()
        .flatten()
        .collect()
    }

    pub fn is_terminated(&self, state: usize) -> bool {
        let mut with_final_node = self
            .model
            .machines
            .iter()
            .zip(&self.states[state])
            .filter(|(machine, _)| machine.nodes.iter().any(|node| node.is_final))
            .peekable();
        with_final_node.peek().is_some()
            && with_final_node.all(|(machine, &node)| machine.nodes[node].is_final)
    }

    pub fn is_deadlock(&self, state: usize) -> bool {
        self.is_standstill(state)
            && !self.moves.iter().any(|step| step.from == state && step.is_fault)
    }

    pub fn is_standstill(&self, state: usize) -> bool {
        !self.is_terminated(state)
            && self.moves.iter().all(|step| step.from != state || step.to == state)
    }

    pub fn atom(&self, atom: &Atom, step: &ReferenceStep) -> bool {
        let state = &self.states[step.from];
        let node = |machine: crate::model::MachineId| {
            &self.model.machines[machine].nodes[state[machine.index()]]
        };
        match *atom {
            Atom::Signal(_) | Atom::At(..) => {
                let state = State::at(self.model, state.clone());
                Semantics::new(self.model)
                    .configuration(&state, &step.inputs)
                    .holds(&Formula::Atom(*atom))
            }
            Atom::Emits(machine, signal) => node(machine).emits.contains(&signal),
            Atom::Changes(machine) => {
                state[machine.index()] != self.states[step.to][machine.index()]
            }
            Atom::Data(_) | Atom::Takes(..) | Atom::Ready(_) => {
                unreachable!("these models are plain")
            }
            Atom::Deadlock => self.is_deadlock(step.from),
            Atom::Terminated => self.is_terminated(step.from),
            Atom::Initial => step.from < self.initial,
            Atom::Stuck(machine) => {
                let distances = distances(
                    self.states.len(),
                    self.moves.iter().map(|step| (step.from, step.to)),
                    [step.from].into_iter(),
                );
                let stays = |(other, distance): (&Vec<NodeId>, Option<usize>)| {
                    distance.is_none() || other[machine.index()] == state[machine.index()]
                };
                !node(machine).is_final && self.states.iter().zip(distances).all(stays)
            }
        }
    }

    /// The moves as the oracle takes them, each with the Streett pairs of `fairness` that it triggers
    /// and answers.
    pub fn steps(&self, fairness: Fairness) -> Vec<OracleStep> {
        let mut numbers = HashMap::new();
        let mut number = |condition: [usize; 3]| {
            let next = numbers.len();
            *numbers.entry(condition).or_insert(next)
        };
        let step = |(index, transition): (usize, &ReferenceStep)| {
            let mut step = OracleStep {
                from: transition.from,
                to: transition.to,
                triggers: Vec::new(),
                answers: Vec::new(),
            };
            if fairness == Fairness::Global {
                step.triggers = (0..self.moves.len())
                    .filter(|&other| self.moves[other].from == transition.from)
                    .collect();
                step.answers.push(index);
                return step;
            }
            let state = &self.states[transition.from];
            let source = State::at(self.model, state.clone());
            let configuration =
                Semantics::new(self.model).configuration(&source, &transition.inputs);
            let mut add = |condition: [usize; 3], triggers: bool, answers: bool| {
                step.triggers.extend(triggers.then(|| number(condition)));
                step.answers.extend(answers.then(|| number(condition)));
            };
            for (position, constraint) in self.model.constraints.iter().enumerate() {
                add(
                    [usize::MAX, position, 0],
                    configuration.holds(&constraint.condition),
                    configuration.holds(&constraint.guard),
                );
            }
            for machine in self.model.machine_ids().filter(|_| fairness == Fairness::Strong) {
                let (owner, enabled) =
                    (machine.index(), configuration.enabled(machine).unwrap_or_default());
                for (node, edges) in
                    self.model.machines[machine].nodes.iter().map(|node| &node.edges).enumerate()
                {
                    for (position, edge) in edges.iter().enumerate() {
                        let is_enabled =
                            state[owner].index() == node && enabled.contains(&position);
                        let is_taken = is_enabled && transition.edges[owner] == Some(position);
                        match edge.fairness {
                            EdgeFairness::Strong => {
                                add([owner, node, position], is_enabled, is_taken)
                            }
                            EdgeFairness::Weak => {
                                add([owner, node, position], true, is_taken || !is_enabled)
                            }
                            EdgeFairness::None => {}
                        }
                    }
                }
            }
            step
        };
        self.moves.iter().enumerate().map(step).collect()
    }

    pub fn holds(&self, formula: &Formula<Atom>, fairness: Fairness) -> Vec<bool> {
        let atom = |atom: &Atom, step: usize| self.atom(atom, &self.moves[step]);
        Oracle { states: self.states.len(), steps: self.steps(fairness), atom: &atom }
            .holds(formula)
    }

    /// The numbers of a trace's states.
    pub fn states_of(&self, trace: &Trace) -> Vec<usize> {
        let is_named = |state: &Vec<NodeId>, values: &Vec<crate::model::semantics::Value>| {
            self.model
                .machines
                .iter()
                .zip(state)
                .zip(values)
                .all(|((machine, &node), value)| machine.nodes[node].name == value.to_string())
        };
        trace
            .states
            .iter()
            .map(|values| self.states.iter().position(|state| is_named(state, values)).unwrap())
            .collect()
    }

    pub fn moves_of(&self, trace: &Trace) -> Vec<ReferenceStep> {
        let mut states = self.states_of(trace);
        states.extend(trace.loop_to.map(|start| states[start]));
        let has_inputs = |transition: &ReferenceStep, names: &[std::sync::Arc<str>]| {
            transition
                .inputs
                .raised
                .iter()
                .map(|&id| &*self.model.signals[id].name)
                .eq(names.iter().map(|name| &**name))
        };
        let find = |(ends, names): (&[usize], &Vec<_>)| {
            self.moves
                .iter()
                .find(|step| [step.from, step.to] == ends && has_inputs(step, names))
                .unwrap()
                .clone()
        };
        states.windows(2).zip(&trace.inputs).map(find).collect()
    }

    /// Appends random moves from `state` until they close a loop, and returns where the loop starts.
    pub fn close_loop_at_random(
        &self,
        moves: &mut Vec<ReferenceStep>,
        mut state: usize,
        rng: &mut TestRng,
    ) -> usize {
        let given = moves.len();
        loop {
            if let Some(start) = moves[given..].iter().position(|step| step.from == state) {
                return given + start;
            }
            let options: Vec<&ReferenceStep> =
                self.moves.iter().filter(|step| step.from == state).collect();
            state = moves.push_mut(rng.one_of(&options).clone()).to;
        }
    }

    /// The formula's value at the start of a model that has only this one run.
    pub fn holds_on_lasso(
        &self,
        formula: &Formula<Atom>,
        moves: &[ReferenceStep],
        loop_to: usize,
    ) -> bool {
        let step = |from: usize| OracleStep {
            from,
            to: if from + 1 < moves.len() { from + 1 } else { loop_to },
            triggers: Vec::new(),
            answers: Vec::new(),
        };
        let atom = |atom: &Atom, step: usize| self.atom(atom, &moves[step]);
        Oracle { states: moves.len(), steps: (0..moves.len()).map(step).collect(), atom: &atom }
            .holds(formula)[0]
    }
}
