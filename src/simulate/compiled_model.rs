//! A model compiled for simulation: its guards as one branching program, its nodes and edges in
//! flat tables, and for each signal, machine and slot the *watchers* that depend on it.
//!
//! A watcher is a machine, a measure or an invariant, numbered in that order. It is evaluated again
//! only after something that it watches has changed.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::base::Span;
use crate::model::code::{Code, CodeKind, LValue, Type};
use crate::model::compiled_guard::{BranchingProgram, GuardCompiler, JumpTarget};
use crate::model::semantics::{OrFault, fault};
use crate::model::{
    Atom, Edge, Formula, Guard, Machine, MachineId, NO_DEADLOCK, NO_TIME_LOCK, Network, Node,
    NodeId, Operator, Partner, Property, Quantity, SignalId, Source, Verdict, edges_in, signals_in,
};

/// A guard, and where its code starts in the branching program.
#[derive(Clone, Copy)]
pub struct GuardEntry<'a> {
    pub start: JumpTarget,
    pub guard: &'a Guard,
}

/// An edge with one of its guards, since each guard has a separate weight.
pub struct CompiledEdge<'a> {
    pub condition: GuardEntry<'a>,
    pub weight: Option<&'a Code>,
    pub written: &'a Edge,
    /// Its target in [`CompiledModel::nodes`].
    pub to: u32,
    /// It is a self-loop with no action, entry, delay or partner, and nothing watches it.
    pub is_idle: bool,
    /// Its name in [`Network::edge_names`], if a measure or an invariant tests that.
    pub watched_name: Option<usize>,
    pub interrupts: bool,
}

/// The nodes of all machines are numbered consecutively.
pub struct CompiledNode<'a> {
    pub written: &'a Node,
    pub edges: Range<usize>,
    pub must_move: bool,
    /// Nothing can interrupt its delay, so its machine need not be evaluated until that ends.
    pub sleeps_during_delay: bool,
    pub tested_inputs: BTreeSet<SignalId>,
}

impl CompiledNode<'_> {
    /// The fault of a `machine` that must move.
    #[cold]
    pub fn has_no_edge<T>(&self, machine: &Machine) -> OrFault<T> {
        fault(
            self.written.span,
            format!("`{}` has no enabled edge at `{}`", machine.name, self.written.name),
        )
    }
}

/// For each signal, machine, slot or array, its watchers in rising order.
pub type Watchers = Vec<Vec<u32>>;

pub struct CompiledModel<'a> {
    pub model: &'a Network,
    pub guards: BranchingProgram,
    pub edges: Vec<CompiledEdge<'a>>,
    pub nodes: Vec<CompiledNode<'a>>,
    /// By machine.
    pub first_node: Vec<u32>,
    pub assumptions: Vec<GuardEntry<'a>>,
    /// Each clock's slot, and the value at which it stops.
    pub clocks: Vec<(usize, i64)>,
    pub time_can_pass: Option<GuardEntry<'a>>,
    /// By measure, as in [`Quantity::guards`].
    pub measured: Vec<Vec<GuardEntry<'a>>>,
    /// Each with the value that it must keep.
    pub invariants: Vec<(GuardEntry<'a>, &'a Property<Atom>, bool)>,
    /// Some fixed time, such as 0.1, has no exact binary form.
    pub has_inexact_times: bool,
    pub watches_deadlock: bool,
    /// A measure can change while no machine moves: it tests an input, or counts pulses or ticks.
    pub measures_change_at_rest: bool,
    pub pulses: Vec<&'a Source>,
    /// The inputs that are drawn in each step, each with its probability.
    pub bernoulli_inputs: Vec<(SignalId, Option<&'a Code>)>,
    /// By signal, the nodes that emit it.
    pub emitters: Vec<Vec<(MachineId, NodeId)>>,
    pub by_signal: Watchers,
    pub by_machine: Watchers,
    /// By machine: the watchers that test which edge it takes. Empty if there are none at all.
    pub by_edge: Watchers,
    /// By machine: the watchers that ask whether its delay is over.
    pub by_delay: Watchers,
    pub by_typed_input: Watchers,
    pub by_slot: Watchers,
    /// By variable: the watchers that read an element through a computed index.
    pub by_array: Watchers,
    /// By slot, its variable.
    pub array_of: Vec<u32>,
}

/// Adds the guards that must keep one value if `formula` is to have the value `wanted`.
fn invariants_in<'a>(
    formula: &'a Formula<Atom>,
    wanted: bool,
    is_always: bool,
    found: &mut Vec<(&'a Guard, bool)>,
) {
    let is_beyond_a_guard = |part: &Guard| match part {
        Formula::Atom(atom) => !matches!(
            atom,
            Atom::Signal(_)
                | Atom::At(..)
                | Atom::Data(_)
                | Atom::Emits(..)
                | Atom::Takes(..)
                | Atom::Terminated
        ),
        Formula::Apply(operator, _) => !operator.is_boolean(),
    };
    let mut inside = |wanted: bool, is_always: bool| {
        formula
            .operands()
            .iter()
            .for_each(|operand| invariants_in(operand, wanted, is_always, found))
    };
    match (formula.operator(), wanted) {
        _ if is_always && !formula.any(&is_beyond_a_guard) => found.push((formula, wanted)),
        (Some(Operator::Not), _) => inside(!wanted, is_always),
        (Some(Operator::AllPaths | Operator::And), true)
        | (Some(Operator::SomePath | Operator::Or), false) => inside(wanted, is_always),
        (Some(Operator::Globally(None)), true) | (Some(Operator::Finally(None)), false) => {
            inside(wanted, true)
        }
        _ => {}
    }
}

fn has_inexact_times(model: &Network) -> bool {
    let nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    let delays = nodes.filter_map(|node| Some(&node.delay.as_ref()?.drawn));
    let is_inexact = |time: &Code| match time.constant() {
        Some(value) => (time.number(value) * 1024.0).fract() != 0.0,
        None => time.ty == Type::Real && !matches!(time.kind, CodeKind::Draw(..)),
    };
    model.extension.continuous.is_some()
        && delays.chain(model.extension.sources.iter().map(|source| &source.value)).any(is_inexact)
}

impl<'a> CompiledModel<'a> {
    pub fn new(model: &'a Network) -> CompiledModel<'a> {
        let extension = &model.extension;
        let expected =
            || model.properties.iter().filter(|property| property.expected == Verdict::Holds);
        let mut probabilities = vec![Some(None); model.signals.len()];
        extension.sources.iter().for_each(|source| {
            probabilities[source.input.index()] =
                (!source.is_periodic).then_some(Some(&source.value))
        });
        let mut compiled = CompiledModel {
            model,
            guards: BranchingProgram::default(),
            edges: Vec::new(),
            nodes: Vec::new(),
            first_node: Vec::new(),
            assumptions: Vec::new(),
            clocks: extension.clock_tops().collect(),
            time_can_pass: None,
            measured: Vec::new(),
            invariants: Vec::new(),
            watches_deadlock: expected().any(|property| property.name == NO_DEADLOCK),
            measures_change_at_rest: false,
            has_inexact_times: has_inexact_times(model),
            pulses: extension.sources.iter().filter(|source| source.is_periodic).collect(),
            bernoulli_inputs: model
                .inputs()
                .filter(|&input| Some(input) != extension.clocks.tick)
                .filter_map(|input| Some((input, probabilities[input.index()]?)))
                .collect(),
            emitters: model.emitters(),
            by_signal: vec![Vec::new(); model.signals.len()],
            by_machine: vec![Vec::new(); model.machines.len()],
            by_edge: Vec::new(),
            by_delay: vec![Vec::new(); model.machines.len()],
            by_typed_input: vec![Vec::new(); extension.inputs.len()],
            by_slot: vec![Vec::new(); extension.initial.len()],
            by_array: vec![Vec::new(); extension.variables.len()],
            array_of: extension
                .variables
                .iter()
                .zip(0..)
                .flat_map(|(variable, id)| variable.slots().map(move |_| id))
                .collect(),
        };
        let mut invariants = Vec::new();
        for property in expected() {
            let mut guards = Vec::new();
            invariants_in(&property.formula, true, false, &mut guards);
            invariants.extend(guards.into_iter().map(|(guard, wanted)| (guard, property, wanted)));
        }
        let measured = extension.measures.iter().flat_map(|measure| measure.quantity.guards());
        let watched = edges_in(measured.chain(invariants.iter().map(|entry| entry.0))).collect();
        (0..model.machines.len()).for_each(|machine| compiled.add_machine(machine, &watched));
        compiled.assumptions = model
            .assumptions
            .iter()
            .map(|assumption| compiled.condition(&assumption.guard))
            .collect();
        compiled.time_can_pass =
            extension.clocks.time_can_pass.as_ref().map(|guard| compiled.condition(guard));
        for measure in &extension.measures {
            let watcher = (model.machines.len() + compiled.measured.len()) as u32;
            if let Quantity::Average(code) | Quantity::Growth(code) = &measure.quantity {
                compiled.watch_code(watcher, code);
            }
            let conditions = measure
                .quantity
                .guards()
                .into_iter()
                .map(|guard| compiled.watched_by(watcher, guard))
                .collect();
            compiled.measured.push(conditions);
        }
        for (guard, property, wanted) in invariants {
            let watcher =
                model.machines.len() + compiled.measured.len() + compiled.invariants.len();
            let condition = compiled.watched_by(watcher as u32, guard);
            compiled.invariants.push((condition, property, wanted));
        }
        compiled.measures_change_at_rest = model.inputs().any(|input| {
            compiled.by_signal[input.index()]
                .last()
                .is_some_and(|&last| last as usize >= model.machines.len())
        });
        compiled.measures_change_at_rest |= (extension.continuous.is_some()
            && !compiled.pulses.is_empty()
            || extension.clocks.tick.is_some())
            && extension
                .measures
                .iter()
                .any(|measure| matches!(measure.quantity, Quantity::Count(_)));
        compiled
    }

    fn add_machine(&mut self, index: usize, watched: &BTreeSet<(MachineId, usize)>) {
        let own = MachineId::from_index(index);
        let watched = watched.range((own, 0)..=(own, usize::MAX)).map(|&(_, name)| name);
        let (model, first) = (self.model, self.nodes.len() as u32);
        let machine = &model.machines[index];
        self.first_node.push(first);
        for (id, node) in machine.node_ids().zip(&machine.nodes) {
            let start = self.edges.len();
            for edge in &node.edges {
                let watched_name = watched.clone().find(|&name| model.is_named(edge, name));
                let is_idle = edge.to == id
                    && !model.extension.steps_take_edges
                    && watched_name.is_none()
                    && edge.action.is_empty()
                    && node.entry.is_empty()
                    && node.delay.is_none()
                    && edge.rendezvous.is_none();
                for (position, guard) in edge.guards.iter().enumerate() {
                    let (condition, weight) = (
                        self.watched_by(index as u32, guard),
                        edge.weights.get(position).and_then(Option::as_ref),
                    );
                    self.edges.push(CompiledEdge {
                        condition,
                        weight,
                        written: edge,
                        to: first + edge.to.index() as u32,
                        is_idle,
                        watched_name,
                        interrupts: edge.interrupts,
                    });
                }
            }
            let tested_inputs = signals_in(node.guards())
                .into_iter()
                .filter(|&id| model.signals[id].is_input)
                .collect();
            self.nodes.push(CompiledNode {
                written: node,
                edges: start..self.edges.len(),
                must_move: machine.must_move,
                sleeps_during_delay: !model.extension.is_interleaved
                    && !node.edges.iter().any(|edge| edge.interrupts),
                tested_inputs,
            });
        }
    }

    /// The partner in a rendezvous, and its twin of `edge`.
    pub fn twin_of(&self, edge: u32) -> Option<(u32, u32)> {
        let Partner { machine, from, edge } = self.edges[edge as usize].written.partner()?;
        let node = &self.nodes[self.first_node[machine.index()] as usize + from.index()];
        let earlier: usize = node.written.edges[..edge].iter().map(|edge| edge.guards.len()).sum();
        Some((machine.index() as u32, (node.edges.start + earlier) as u32))
    }

    fn condition(&mut self, guard: &'a Guard) -> GuardEntry<'a> {
        GuardEntry { start: self.guards.add(GuardCompiler::new(self.model).compile(guard)), guard }
    }

    fn watched_by(&mut self, watcher: u32, guard: &'a Guard) -> GuardEntry<'a> {
        for atom in guard.atoms() {
            match *atom {
                Atom::Signal(id) => add_watcher(&mut self.by_signal[id.index()], watcher),
                Atom::At(id, _) | Atom::Emits(id, _) => {
                    add_watcher(&mut self.by_machine[id.index()], watcher)
                }
                Atom::Takes(id, _) => {
                    self.by_edge.resize(self.model.machines.len(), Vec::new());
                    add_watcher(&mut self.by_edge[id.index()], watcher)
                }
                Atom::Ready(id) => add_watcher(&mut self.by_delay[id.index()], watcher),
                Atom::Data(predicate) => {
                    self.watch_code(watcher, &self.model.extension.predicates[predicate].0)
                }
                _ => self.by_machine.iter_mut().for_each(|watchers| add_watcher(watchers, watcher)),
            }
        }
        self.condition(guard)
    }

    fn watch_code(&mut self, watcher: u32, code: &'a Code) {
        for part in self.model.extension.reach([code]) {
            match &part.kind {
                CodeKind::Read(LValue::Slot(_, slot)) => {
                    add_watcher(&mut self.by_slot[*slot], watcher)
                }
                CodeKind::Input(input) => add_watcher(&mut self.by_typed_input[*input], watcher),
                CodeKind::Read(LValue::Element(id, _)) => {
                    add_watcher(&mut self.by_array[id.index()], watcher)
                }
                _ => {}
            }
        }
    }

    /// `node_of` gives the position of a machine's node in [`CompiledModel::nodes`].
    pub fn is_terminated(&self, node_of: impl Fn(usize) -> u32) -> bool {
        let machines = self.model.machines.iter().enumerate();
        let mut ending = machines
            .filter(|(_, machine)| machine.nodes.iter().any(|node| node.is_final))
            .peekable();
        ending.peek().is_some()
            && ending.all(|(index, _)| self.nodes[node_of(index) as usize].written.is_final)
    }

    /// Whether some input is drawn anew in each step.
    #[inline]
    pub fn draws_inputs(&self) -> bool {
        !self.bernoulli_inputs.is_empty() || !self.by_typed_input.is_empty()
    }

    pub fn watched(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.invariants.iter().map(|(_, property, _)| property.name.clone()).collect();
        names.dedup();
        let built_in = [
            self.watches_deadlock.then_some(NO_DEADLOCK),
            self.time_can_pass.map(|_| NO_TIME_LOCK),
        ];
        built_in.into_iter().flatten().map(str::to_owned).chain(names).collect()
    }

    pub fn warnings(&self) -> Vec<(Span, String)> {
        let inputs = self
            .bernoulli_inputs
            .iter()
            .filter(|(_, probability)| probability.is_none())
            .map(|&(input, _)| &self.model.signals[input]);
        let warning = |input: &crate::model::Signal| {
            (
                input.span,
                format!("`{}` has no `probability` or `every`, so it is a fair coin", input.name),
            )
        };
        let mut warnings: Vec<_> = inputs.map(warning).collect();
        warnings.dedup_by_key(|warning| warning.0);
        warnings
    }
}

fn add_watcher(watchers: &mut Vec<u32>, watcher: u32) {
    if watchers.last() != Some(&watcher) {
        watchers.push(watcher);
    }
}
