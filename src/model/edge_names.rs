//! Named edges: what a trace calls them, and which of them a formula means.

use super::{Atom, Edge, Extension, Formula, Machine, MachineId, Network, Node};

impl Edge {
    /// Whether a run says that it takes this edge. A rendezvous counts as named by its channel.
    pub fn has_label(&self) -> bool {
        self.name.is_some() || self.rendezvous.is_some()
    }

    /// Its name, with the values that its `for` selects: `send(k=2)`.
    pub fn label(&self) -> Option<String> {
        let name = self.name.clone().or_else(|| Some(self.rendezvous.as_ref()?.label()))?;
        let values = self.selection.iter().map(|(variable, value)| format!("{variable}={value}"));
        let values = Vec::from_iter(values).join(", ");
        Some(if values.is_empty() { name } else { format!("{name}({values})") })
    }

    /// Whether both have a label, and the same one.
    pub fn is_labelled_like(&self, other: &Edge) -> bool {
        let port = |edge: &Edge| edge.rendezvous.as_ref().map(|own| own.label());
        self.has_label()
            && (&self.name, &self.selection) == (&other.name, &other.selection)
            && (self.name.is_some() || port(self) == port(other))
    }
}

impl Node {
    fn has_parallel_named_edges(&self) -> bool {
        let mut ends = Vec::from_iter(self.edges.iter().map(|edge| (edge.to, edge.name.is_some())));
        ends.sort_unstable();
        ends.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[1].1)
    }
}

impl Machine {
    pub fn has_named_edges(&self) -> bool {
        self.nodes.iter().flat_map(|node| &node.edges).any(Edge::has_label)
    }
}

impl Network {
    /// What a trace calls an edge of a machine: `Sender.send(k=2)`, or in a net `send(k=2)`.
    pub fn edge_label(&self, machine: MachineId, edge: &Edge) -> Option<String> {
        let own = edge.label()?;
        Some(if self.net.is_some() {
            own
        } else {
            format!("{}.{own}", self.machines[machine].name)
        })
    }

    pub fn has_named_edges(&self) -> bool {
        self.machines.iter().any(Machine::has_named_edges)
    }

    /// Whether a step must say which edges it takes, because its two states may not.
    pub fn records_choices(&self) -> bool {
        let named = self.machines.iter().filter(|machine| machine.has_named_edges());
        self.is_extended()
            || named.flat_map(|machine| &machine.nodes).any(Node::has_parallel_named_edges)
    }

    /// Whether `edge` has the name at this position in [`Network::edge_names`].
    pub fn is_named(&self, edge: &Edge, name: usize) -> bool {
        edge.name.as_ref() == Some(&self.edge_names[name])
    }

    /// Whether it tests an input or an edge, and so speaks of a step and not of a state.
    pub fn tests_a_step(&self, formula: &Formula<Atom>) -> bool {
        self.tests_a_step_with(formula, &self.extension)
    }

    /// For a model that is still being read, and does not yet have its extension.
    pub fn tests_a_step_with(&self, formula: &Formula<Atom>, extension: &Extension) -> bool {
        let is_of_a_step = |atom: &Atom| match *atom {
            Atom::Signal(signal) => self.signals[signal].is_input,
            _ => matches!(atom, Atom::Takes(..)),
        };
        formula.atoms().any(is_of_a_step) || !extension.inputs_in_formula(formula).is_empty()
    }
}

/// The edges that `formulas` test, each as its machine and its name.
pub fn edges_in<'a>(
    formulas: impl IntoIterator<Item = &'a Formula<Atom>>,
) -> impl Iterator<Item = (MachineId, usize)> {
    formulas.into_iter().flat_map(Formula::atoms).filter_map(|atom| match *atom {
        Atom::Takes(machine, name) => Some((machine, name)),
        _ => None,
    })
}
