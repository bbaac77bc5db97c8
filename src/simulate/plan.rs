//! A model compiled for simulation: guards as chains of tests, and who must look again when what
//! changes.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::base::Span;
use crate::model::code::{Code, Kind, Place, Type};
use crate::model::compiled_guard::{BranchingProgram, GuardCompiler, Label};
use crate::model::{
    Atom, Edge, Formula, Guard, NO_DEADLOCK, Network, Node, Operator, Property, Quantity, SignalId,
    Source, Verdict, signals_in,
};

#[derive(Clone, Copy)]
pub struct Condition<'a> {
    pub start: Label,
    pub guard: &'a Guard,
}

/// A written edge.
pub struct Way<'a> {
    pub condition: Condition<'a>,
    pub weight: Option<&'a Code>,
    pub edge: &'a Edge,
    /// The place that it leads to.
    pub to: u32,
    /// It is a self-loop with no action, entry or delay.
    pub is_idle: bool,
    pub interrupts: bool,
}

/// A node, numbered through all machines.
pub struct Spot<'a> {
    pub node: &'a Node,
    pub ways: Range<usize>,
    pub must_move: bool,
    /// While its delay runs, nothing that happens can matter to its machine.
    pub is_deaf: bool,
    pub tested_inputs: BTreeSet<SignalId>,
}

/// Who depends on each of some things. Machines are numbered first, then measures, then invariants.
pub type Watchers = Vec<Vec<u32>>;

pub struct Plan<'a> {
    pub model: &'a Network,
    pub guards: BranchingProgram,
    pub ways: Vec<Way<'a>>,
    pub spots: Vec<Spot<'a>>,
    /// By machine.
    pub first_spot: Vec<u32>,
    pub assumptions: Vec<Condition<'a>>,
    /// By measure, as in [`Quantity::guards`].
    pub measured: Vec<Vec<Condition<'a>>>,
    /// Each with the value that it must keep.
    pub invariants: Vec<(Condition<'a>, &'a Property<Atom>, bool)>,
    /// Some fixed time, such as 0.1, has no exact binary form.
    pub has_inexact_times: bool,
    pub watches_deadlock: bool,
    pub observes_inputs: bool,
    pub pulses: Vec<&'a Source>,
    /// The inputs that are drawn in each step, each with its chance.
    pub coins: Vec<(SignalId, Option<&'a Code>)>,
    pub by_signal: Watchers,
    pub by_machine: Watchers,
    pub by_slot: Watchers,
    /// For those who read an element by a varying index: by variable, and each slot's variable.
    pub by_array: Watchers,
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
            Atom::Signal(_) | Atom::At(..) | Atom::Data(_) | Atom::Emits(..) | Atom::Terminated
        ),
        Formula::Apply(operator, _) => !operator.is_boolean(),
    };
    let mut inside = |wanted: bool, is_always: bool| {
        formula.operands().iter().for_each(|own| invariants_in(own, wanted, is_always, found))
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
        None => time.ty == Type::Real && !matches!(time.kind, Kind::Draw(..)),
    };
    model.extension.continuous.is_some()
        && delays.chain(model.extension.sources.iter().map(|own| &own.value)).any(is_inexact)
}

impl<'a> Plan<'a> {
    pub fn new(model: &'a Network) -> Plan<'a> {
        let extension = &model.extension;
        let expected =
            || model.properties.iter().filter(|property| property.expected == Verdict::Holds);
        let mut chances = vec![Some(None); model.signals.len()];
        extension.sources.iter().for_each(|own| {
            chances[own.input.index()] = (!own.is_periodic).then_some(Some(&own.value))
        });
        let mut plan = Plan {
            model,
            guards: BranchingProgram::default(),
            ways: Vec::new(),
            spots: Vec::new(),
            first_spot: Vec::new(),
            assumptions: Vec::new(),
            measured: Vec::new(),
            invariants: Vec::new(),
            watches_deadlock: expected().any(|property| property.name == NO_DEADLOCK),
            observes_inputs: false,
            has_inexact_times: has_inexact_times(model),
            pulses: extension.sources.iter().filter(|source| source.is_periodic).collect(),
            coins: model
                .inputs()
                .filter_map(|input| Some((input, chances[input.index()]?)))
                .collect(),
            by_signal: vec![Vec::new(); model.signals.len()],
            by_machine: vec![Vec::new(); model.machines.len()],
            by_slot: vec![Vec::new(); extension.initial.len()],
            by_array: vec![Vec::new(); extension.variables.len()],
            array_of: extension
                .variables
                .iter()
                .zip(0..)
                .flat_map(|(own, id)| own.slots().map(move |_| id))
                .collect(),
        };
        (0..model.machines.len()).for_each(|machine| plan.add_machine(machine));
        plan.assumptions = model.assumptions.iter().map(|own| plan.condition(&own.guard)).collect();
        for measure in &extension.measures {
            let watcher = (model.machines.len() + plan.measured.len()) as u32;
            if let Quantity::Average(code) | Quantity::Growth(code) = &measure.quantity {
                plan.watch_code(watcher, code);
            }
            let conditions = measure
                .quantity
                .guards()
                .into_iter()
                .map(|guard| plan.watched_by(watcher, guard))
                .collect();
            plan.measured.push(conditions);
        }
        for property in expected() {
            let mut guards = Vec::new();
            invariants_in(&property.formula, true, false, &mut guards);
            for (guard, wanted) in guards {
                let condition = plan.watched_by(
                    (model.machines.len() + plan.measured.len() + plan.invariants.len()) as u32,
                    guard,
                );
                plan.invariants.push((condition, property, wanted));
            }
        }
        plan.observes_inputs = model.inputs().any(|input| {
            plan.by_signal[input.index()]
                .last()
                .is_some_and(|&last| last as usize >= model.machines.len())
        });
        plan
    }

    fn add_machine(&mut self, index: usize) {
        let (model, first) = (self.model, self.spots.len() as u32);
        let machine = &model.machines[index];
        self.first_spot.push(first);
        for (id, node) in machine.node_ids().zip(&machine.nodes) {
            let start = self.ways.len();
            for edge in &node.edges {
                let is_idle = edge.to == id
                    && edge.action.is_empty()
                    && node.entry.is_empty()
                    && node.delay.is_none();
                for (position, guard) in edge.guards.iter().enumerate() {
                    let (condition, weight) = (
                        self.watched_by(index as u32, guard),
                        edge.weights.get(position).and_then(Option::as_ref),
                    );
                    self.ways.push(Way {
                        condition,
                        weight,
                        edge,
                        to: first + edge.to.index() as u32,
                        is_idle,
                        interrupts: edge.interrupts,
                    });
                }
            }
            let tested_inputs = signals_in(node.guards())
                .into_iter()
                .filter(|&id| model.signals[id].is_input)
                .collect();
            self.spots.push(Spot {
                node,
                ways: start..self.ways.len(),
                must_move: machine.must_move,
                is_deaf: !model.extension.is_interleaved
                    && !node.edges.iter().any(|edge| edge.interrupts),
                tested_inputs,
            });
        }
    }

    fn condition(&mut self, guard: &'a Guard) -> Condition<'a> {
        Condition { start: self.guards.add(GuardCompiler::new(self.model).compile(guard)), guard }
    }

    fn watched_by(&mut self, watcher: u32, guard: &'a Guard) -> Condition<'a> {
        for atom in guard.atoms() {
            match *atom {
                Atom::Signal(id) => enlist(&mut self.by_signal[id.index()], watcher),
                Atom::At(id, _) | Atom::Emits(id, _) => {
                    enlist(&mut self.by_machine[id.index()], watcher)
                }
                Atom::Data(predicate) => {
                    self.watch_code(watcher, &self.model.extension.predicates[predicate].0)
                }
                _ => self.by_machine.iter_mut().for_each(|watchers| enlist(watchers, watcher)),
            }
        }
        self.condition(guard)
    }

    fn watch_code(&mut self, watcher: u32, code: &'a Code) {
        for part in self.model.extension.reach([code]) {
            match &part.kind {
                Kind::Read(Place::Slot(_, slot)) => enlist(&mut self.by_slot[*slot], watcher),
                Kind::Read(Place::Element(id, _)) => {
                    enlist(&mut self.by_array[id.index()], watcher)
                }
                _ => {}
            }
        }
    }

    pub fn watched(&self) -> Vec<String> {
        let mut names: Vec<String> = self.invariants.iter().map(|own| own.1.name.clone()).collect();
        names.dedup();
        self.watches_deadlock.then(|| NO_DEADLOCK.to_owned()).into_iter().chain(names).collect()
    }

    pub fn warnings(&self) -> Vec<(Span, String)> {
        let inputs = self
            .coins
            .iter()
            .filter(|coin| coin.1.is_none())
            .map(|coin| &self.model.signals[coin.0]);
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

fn enlist(watchers: &mut Vec<u32>, watcher: u32) {
    if watchers.last() != Some(&watcher) {
        watchers.push(watcher);
    }
}
