//! A system of Concurrent State Machines, after parameters and templates are expanded.

pub mod program;
pub mod value;

use crate::index::index_type;
use crate::syntax::{Formula, Property, Span, quote_if_needed};

index_type!(MachineId for Machine);
index_type!(NodeId for Node);
index_type!(SignalId for Signal);

pub const NO_DEADLOCK: &str = "no-deadlock";
pub const NO_FAULT: &str = "no-fault";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    Signal(SignalId),
    At(MachineId, NodeId),
    /// This machine, whatever the others do, emits the signal.
    Emits(MachineId, SignalId),
    /// The step changes the machine's node.
    Changes(MachineId),
    Stuck(MachineId),
    Deadlock,
    Terminated,
    Initial,
}

/// A formula of signals, nodes and Boolean operators.
pub type Guard = Formula<Atom>;

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub name: String,
    pub signals: Vec<Signal>,
    pub machines: Vec<Machine>,
    pub assumptions: Vec<Assumption>,
    pub constraints: Vec<FairConstraint>,
    /// With `no-deadlock` first, if it is checked. `no-fault` is not a formula and is not here.
    pub properties: Vec<Property<Atom>>,
}

#[derive(Clone, Debug)]
pub struct Signal {
    pub name: String,
    pub is_input: bool,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub nodes: Vec<Node>,
    pub initial: Vec<NodeId>,
    /// `otherwise="error"`: a step with no enabled edge is a fault, not a stay.
    pub must_move: bool,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub emits: Vec<SignalId>,
    pub is_final: bool,
    pub edges: Vec<Edge>,
}

/// All written edges that differ only in their guards.
#[derive(Clone, Debug)]
pub struct Edge {
    pub to: NodeId,
    /// It is enabled when one of these is true,
    pub guards: Vec<Guard>,
    /// or, with this set, when no guard of any edge of its node is.
    pub is_else: bool,
    pub owed: Owed,
}

/// When `strong` fairness owes an edge its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owed {
    IfOftenEnabled,
    IfAlwaysEnabled,
    Never,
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

impl Machine {
    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId::from_index)
    }

    /// The nodes in breadth-first order, and then those that no edge leads to. Numbered like this,
    /// neighbours get near numbers however they were declared.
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

impl Model {
    pub fn machine_ids(&self) -> impl Iterator<Item = MachineId> + use<> {
        (0..self.machines.len()).map(MachineId::from_index)
    }

    pub fn inputs(&self) -> impl Iterator<Item = SignalId> {
        (0..self.signals.len()).map(SignalId::from_index).filter(|&id| self.signals[id].is_input)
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
            Atom::Signal(id) | Atom::Emits(_, id) => {
                quote_if_needed(&self.signals[id].name).into_owned()
            }
            Atom::At(id, node) => {
                let Machine { name, nodes, .. } = &self.machines[id];
                quote_if_needed(&format!("{name}.{}", nodes[node].name)).into_owned()
            }
            Atom::Changes(id) => machine(id).into_owned(),
            Atom::Stuck(id) => format!("stuck({})", machine(id)),
            Atom::Deadlock => "deadlock".to_owned(),
            Atom::Terminated => "terminated".to_owned(),
            Atom::Initial => "initial".to_owned(),
        }
    }

    pub fn text(&self, formula: &Formula<Atom>) -> String {
        formula.text(&|atom| self.atom_text(atom))
    }
}
