//! The expanded model: a network of Concurrent State Machines, with parameters and templates
//! filled in and all names resolved. An SMV model is a [`program::Program`] instead.
//! [`semantics`] defines what both mean.

mod clocks;
pub mod code;
pub mod compiled_guard;
pub mod controller;
pub mod data_type;
mod edge_names;
mod extension;
mod external;
mod fields;
mod formula;
mod input_reads;
pub mod isomorphism;
pub mod log;
mod net;
mod past;
pub mod program;
mod rendezvous;
mod requirement;
mod run;
mod scalar;
pub mod semantics;
mod spelling;
pub mod symmetry;
mod typed_input;
pub mod value;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use clocks::{Clocks, Invariant};
pub use code::DataVariable;
use code::{Action, Code};
pub use edge_names::edges_in;
pub use extension::{Delay, Extension, Measure, Quantity, Settings, Source, is_total};
pub use external::External;
pub use fields::{Field, NotFinite};
pub use formula::{Bounds, Distance, Fairness, Formula, Operator, Property, Verdict};
pub use net::{FiringRule, Net, NetSize};
pub use rendezvous::{Channel, Partner, Rendezvous, Side};
pub use requirement::Requirement;
pub use run::{Bits, Run};
pub use spelling::{Notation, Spelling, quote_if_needed};
pub use typed_input::{InputVariable, MOST_INPUT_SCALARS, StepInputs, TypedInput};

use crate::base::index::index_type;
use crate::base::{Span, nearest};

index_type!(MachineId for Machine);
index_type!(NodeId for Node);
index_type!(SignalId for Signal);

pub const NO_DEADLOCK: &str = "no-deadlock";
pub const NO_FAULT: &str = "no-fault";
pub const NO_TIME_LOCK: &str = "no-time-lock";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    Signal(SignalId),
    At(MachineId, NodeId),
    /// This machine emits the signal, whether or not another one does.
    Emits(MachineId, SignalId),
    /// The step changes the machine's node.
    Changes(MachineId),
    /// In the step the machine takes an edge that has this one of [`Network::edge_names`].
    Takes(MachineId, usize),
    Stuck(MachineId),
    /// The machine's delay is over. Only the guards that the reader makes for a rendezvous have it.
    Ready(MachineId),
    /// One of [`Extension::predicates`].
    Data(usize),
    Deadlock,
    Terminated,
    Initial,
}

impl Atom {
    /// The machine that the atom speaks of, if any.
    pub fn machine(&self) -> Option<MachineId> {
        match *self {
            Atom::At(id, _) | Atom::Emits(id, _) | Atom::Changes(id) | Atom::Stuck(id) => Some(id),
            Atom::Takes(id, _) | Atom::Ready(id) => Some(id),
            _ => None,
        }
    }
}

pub fn no_deadlock() -> Property<Atom> {
    Property {
        name: NO_DEADLOCK.to_owned(),
        description: None,
        sentence: None,
        text: "AG !deadlock".to_owned(),
        formula: Formula::Atom(Atom::Deadlock).under(Operator::Not).always(),
        fairness: Fairness::Strong,
        expected: Verdict::Holds,
        span: None,
    }
}

/// A formula of atoms and Boolean operators.
pub type Guard = Formula<Atom>;

#[derive(Clone, Debug, Default)]
pub struct Network {
    pub name: String,
    /// That of the main file. Guards are shown in it.
    pub notation: Notation,
    pub signals: Vec<Signal>,
    pub machines: Vec<Machine>,
    /// The names that edges have, once for each machine that uses them. Atoms refer to them.
    pub edge_names: Vec<String>,
    pub assumptions: Vec<Assumption>,
    pub constraints: Vec<FairConstraint>,
    /// With `no-deadlock` first, if it is checked. `no-fault` is not a formula and is not here.
    pub properties: Vec<Property<Atom>>,
    /// Their ends are conditions on a state or a step.
    pub distances: Vec<Distance<Atom>>,
    /// The groups in which the user wants the product built.
    pub phases: Vec<Phase>,
    pub extension: Extension,
    /// The Petri net that it stands for.
    pub net: Option<Arc<Net>>,
}

#[derive(Clone, Debug)]
pub struct Signal {
    pub name: String,
    pub is_input: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub nodes: Vec<Node>,
    pub initial: Vec<NodeId>,
    /// `otherwise="error"`: a step with no enabled edge is a fault, not a stay.
    pub must_move: bool,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub description: Option<String>,
    pub emits: Vec<SignalId>,
    pub is_final: bool,
    /// Firmware goes here after a fault. It means nothing to a step of the model.
    pub is_safe: bool,
    pub edges: Vec<Edge>,
    /// In a machine that reduction made from several: the condition under which one of those can
    /// move, even if the move does not change this node.
    pub member_moves: Option<Guard>,
    pub entry: Vec<Action>,
    pub delay: Option<Delay>,
    /// For drawings: where its centre is, and its delay and entry as they were written.
    pub position: Option<[f32; 2]>,
    pub captions: Vec<String>,
    pub span: Span,
}

/// All written edges that differ only in their guards.
#[derive(Clone, Debug)]
pub struct Edge {
    /// Several edges of a machine may share it.
    pub name: Option<String>,
    /// For one of the edges that `for k in T` stands for: each variable, with its value as text.
    pub selection: Vec<(String, String)>,
    pub to: NodeId,
    /// The edge is enabled when one of these is true.
    pub guards: Vec<Guard>,
    /// The edge is also enabled when no guard of any edge of its node is true.
    pub is_else: bool,
    pub fairness: EdgeFairness,
    pub action: Vec<Action>,
    /// It does not wait for its node's delay.
    pub interrupts: bool,
    pub rendezvous: Option<Box<Rendezvous>>,
    /// The weight of each guard, up to the last guard that has one. Where a node has weights, or the
    /// model is extended, the reader has replaced `is_else` by a guard.
    pub weights: Vec<Option<Code>>,
    /// For drawings: its action and the like, as they were written.
    pub captions: Vec<String>,
    pub span: Span,
}

/// What `strong` fairness demands of an edge: to be taken if it is enabled infinitely often
/// (`Strong`), if it is enabled in every step from some point on (`Weak`), or nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EdgeFairness {
    Strong,
    Weak,
    None,
}

impl EdgeFairness {
    pub fn weaker(self, other: EdgeFairness) -> EdgeFairness {
        if self == EdgeFairness::Strong || other == EdgeFairness::None { other } else { self }
    }
}

#[derive(Clone, Debug)]
pub struct Assumption {
    pub guard: Guard,
    pub span: Span,
}

/// If `condition` is true infinitely often, so is `guard`.
#[derive(Clone, Debug)]
pub struct FairConstraint {
    pub condition: Guard,
    pub guard: Guard,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Phase {
    pub name: String,
    pub members: Vec<Member>,
    /// What holds in every step of the whole model. Reduction uses it, and then proves it.
    pub assumption: Option<Assumption>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Member {
    Machine(MachineId),
    /// An earlier phase, by its position.
    Phase(usize),
}

/// The signals that `formulas` mention, each once.
pub fn signals_in<'a>(formulas: impl IntoIterator<Item = &'a Formula<Atom>>) -> BTreeSet<SignalId> {
    let atoms = formulas.into_iter().flat_map(Formula::atoms);
    let signal = |atom: &Atom| match *atom {
        Atom::Signal(signal) | Atom::Emits(_, signal) => Some(signal),
        _ => None,
    };
    atoms.filter_map(signal).collect()
}

/// Whether `name` fits `pattern`, in which each `[*]` stands for any index.
pub fn matches_indices(pattern: &str, name: &str) -> bool {
    let Some((before, after)) = pattern.split_once("[*]") else { return pattern == name };
    let indexed =
        name.strip_prefix(before).and_then(|rest| rest.strip_prefix('[')?.split_once(']'));
    indexed.is_some_and(|(_, rest)| matches_indices(after, rest))
}

/// Whether `name` fits `pattern`, or is an element or a field of something that does.
pub fn names_part_of(pattern: &str, name: &str) -> bool {
    let ends = name.match_indices(['.', '[']).map(|(end, _)| end).chain([name.len()]);
    ends.into_iter().any(|end| matches_indices(pattern, &name[..end]))
}

impl Edge {
    /// An edge without guards, which is never enabled.
    pub fn new(to: NodeId, fairness: EdgeFairness, span: Span) -> Edge {
        let (guards, action, weights, captions) = Default::default();
        Edge {
            name: None,
            selection: Vec::new(),
            to,
            guards,
            is_else: false,
            fairness,
            action,
            interrupts: false,
            rendezvous: None,
            weights,
            captions,
            span,
        }
    }
}

impl Node {
    pub fn guards(&self) -> impl Iterator<Item = &Guard> {
        self.edges.iter().flat_map(|edge| &edge.guards).chain(&self.member_moves)
    }

    /// The guard that `else` stands for: no other guard of this node is true.
    pub fn none_holds(&self) -> Guard {
        Formula::Apply(Operator::Or, self.guards().cloned().collect()).under(Operator::Not)
    }
}

impl Machine {
    pub fn heard(&self) -> BTreeSet<SignalId> {
        signals_in(self.nodes.iter().flat_map(Node::guards))
    }

    pub fn emitted(&self) -> BTreeSet<SignalId> {
        self.nodes.iter().flat_map(|node| &node.emits).copied().collect()
    }

    pub fn safe_node(&self) -> Option<NodeId> {
        self.node_ids().find(|&node| self.nodes[node].is_safe)
    }

    /// How many bits hold the number of its node.
    pub fn bits(&self) -> usize {
        self.nodes.len().next_power_of_two().ilog2() as usize
    }

    /// By node, its place in [`Machine::nodes_by_distance`].
    pub fn codes(&self) -> Vec<usize> {
        let mut codes = vec![0; self.nodes.len()];
        self.nodes_by_distance()
            .into_iter()
            .zip(0..)
            .for_each(|(node, code)| codes[node.index()] = code);
        codes
    }

    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId::from_index)
    }

    /// The nodes in breadth-first order from the initial ones, and then the unreachable nodes. The
    /// state bits number nodes in this order, so that neighbours get close codes in whatever order
    /// they were declared.
    pub fn nodes_by_distance(&self) -> Vec<NodeId> {
        let mut is_listed = vec![false; self.nodes.len()];
        let mut is_new = |node: &NodeId| !std::mem::replace(&mut is_listed[node.index()], true);
        let mut order: Vec<NodeId> = self.initial.iter().copied().filter(&mut is_new).collect();
        let mut expanded = 0;
        while let Some(&node) = order.get(expanded) {
            order.extend(self.nodes[node].edges.iter().map(|edge| edge.to).filter(&mut is_new));
            expanded += 1;
        }
        order.extend(self.node_ids().filter(is_new));
        order
    }
}

impl Network {
    pub fn machine_ids(&self) -> impl Iterator<Item = MachineId> + use<> {
        (0..self.machines.len()).map(MachineId::from_index)
    }

    pub fn inputs(&self) -> impl Iterator<Item = SignalId> {
        (0..self.signals.len()).map(SignalId::from_index).filter(|&id| self.signals[id].is_input)
    }

    pub fn signal_ids(&self) -> impl Iterator<Item = SignalId> + use<> {
        (0..self.signals.len()).map(SignalId::from_index)
    }

    /// The machines that are not at a final node, given the node of each.
    pub fn unfinished(&self, nodes: &[NodeId]) -> impl Iterator<Item = MachineId> {
        self.machine_ids().filter(|&id| !self.machines[id].nodes[nodes[id.index()]].is_final)
    }

    /// The guards of the assumptions and of the constraints on fairness.
    pub fn conditions(&self) -> impl Iterator<Item = &Guard> {
        let fair = self.constraints.iter().flat_map(|fair| [&fair.condition, &fair.guard]);
        self.assumptions.iter().map(|assumption| &assumption.guard).chain(fair)
    }

    /// Those guards, the assumptions of the phases, and the formulas of the properties.
    pub fn conditions_and_properties_mut(&mut self) -> impl Iterator<Item = &mut Formula<Atom>> {
        let of_phases = self.phases.iter_mut().flat_map(|phase| &mut phase.assumption);
        let assumed =
            self.assumptions.iter_mut().chain(of_phases).map(|assumption| &mut assumption.guard);
        let fair =
            self.constraints.iter_mut().flat_map(|fair| [&mut fair.condition, &mut fair.guard]);
        assumed.chain(fair).chain(self.properties.iter_mut().map(|property| &mut property.formula))
    }

    /// With those of the phases in it.
    pub fn machines_in_phase(&self, phase: usize) -> BTreeSet<MachineId> {
        let (mut machines, mut pending) = (BTreeSet::new(), vec![Member::Phase(phase)]);
        while let Some(member) = pending.pop() {
            match member {
                Member::Machine(id) => _ = machines.insert(id),
                Member::Phase(earlier) => pending.extend(&self.phases[earlier].members),
            }
        }
        machines
    }

    /// The signals and nodes that a name from the command line stands for. If there are none, the
    /// error suggests a similar name, if it can.
    pub fn atoms_named(&self, pattern: &str) -> Result<Vec<Atom>, Option<String>> {
        let signals = self.signal_ids().map(|id| (self.signals[id].name.clone(), Atom::Signal(id)));
        let nodes = self.machine_ids().zip(&self.machines).flat_map(|(id, machine)| {
            let nodes = machine.node_ids().zip(&machine.nodes);
            nodes.map(move |(at, node)| {
                (format!("{}.{}", machine.name, node.name), Atom::At(id, at))
            })
        });
        let named: Vec<(String, Atom)> = signals.chain(nodes).collect();
        let found = named.iter().filter(|(name, _)| matches_indices(pattern, name));
        Some(found.map(|found| found.1).collect::<Vec<Atom>>())
            .filter(|found| !found.is_empty())
            .ok_or_else(|| nearest(pattern, named.iter().map(|named| &named.0)))
    }

    pub fn distance_named(&self, name: &str) -> Option<&Distance<Atom>> {
        self.distances.iter().find(|distance| distance.name == name)
    }

    /// Its properties, and the ends of its distances.
    pub fn formulas(&self) -> impl Iterator<Item = &Formula<Atom>> {
        let ends = self.distances.iter().flat_map(|distance| &distance.ends);
        self.properties.iter().map(|property| &property.formula).chain(ends)
    }

    /// Keeps the properties and distances whose names are wanted.
    pub fn select(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.properties.retain(|property| is_wanted(&property.name));
        self.distances.retain(|distance| is_wanted(&distance.name));
    }

    pub fn emitted(&self) -> BTreeSet<SignalId> {
        self.machines.iter().flat_map(Machine::emitted).collect()
    }

    /// For each signal, the nodes that emit it, machine by machine.
    pub fn emitters(&self) -> Vec<Vec<(MachineId, NodeId)>> {
        let mut emitters = vec![Vec::new(); self.signals.len()];
        for machine in self.machine_ids() {
            for node in self.machines[machine].node_ids() {
                for signal in &self.machines[machine].nodes[node].emits {
                    emitters[signal.index()].push((machine, node));
                }
            }
        }
        emitters
    }

    pub fn atom_text(&self, atom: &Atom) -> String {
        let machine = |id: MachineId| quote_if_needed(&self.machines[id].name);
        match *atom {
            Atom::Signal(id) => quote_if_needed(&self.signals[id].name).into_owned(),
            Atom::Emits(by, id) => {
                format!("{} from {}", quote_if_needed(&self.signals[id].name), machine(by))
            }
            Atom::At(id, node) => {
                let Machine { name, nodes, .. } = &self.machines[id];
                quote_if_needed(&format!("{name}.{}", nodes[node].name)).into_owned()
            }
            Atom::Takes(id, name) => {
                let full = format!("{}.{}", self.machines[id].name, self.edge_names[name]);
                quote_if_needed(&full).into_owned()
            }
            Atom::Changes(id) => machine(id).into_owned(),
            Atom::Stuck(id) => format!("stuck({})", machine(id)),
            Atom::Ready(id) => format!("{{{} == 0}}", self.machines[id].delay_name()),
            Atom::Data(predicate) => self.extension.predicates[predicate].1.clone(),
            Atom::Deadlock => "deadlock".to_owned(),
            Atom::Terminated => "terminated".to_owned(),
            Atom::Initial => "initial".to_owned(),
        }
    }

    pub fn text(&self, formula: &Formula<Atom>) -> String {
        self.text_with(formula, &self.extension)
    }

    /// For a model that is still being read, and does not yet have its extension.
    pub fn text_with(&self, formula: &Formula<Atom>, extension: &Extension) -> String {
        let joins_quantifiers = !self.tests_a_step_with(formula, extension);
        formula.spelled(
            Spelling { joins_quantifiers, notation: self.notation, ..Spelling::default() },
            &|atom| match *atom {
                Atom::Data(predicate) => extension.predicates[predicate].1.clone(),
                _ => self.atom_text(atom),
            },
        )
    }
}
