//! Edges that send or receive on a channel.
//!
//! The reader pairs each sending edge with each receiving edge of another machine. A pair is stored
//! as two *twins*, one in either machine. Each twin has its own target and action, and a guard which
//! says that both edges are enabled. A machine that takes a twin in its turn also moves its partner
//! along the other one, so the two twins make the same steps.

use std::sync::Arc;

use super::code::{Action, Code, CodeKind, LValue};
use super::data_type::DataType;
use super::{Edge, Guard, MachineId, Network, Node, NodeId};

#[derive(Debug)]
pub struct Channel {
    pub name: String,
    /// For each value of a message: its type, and by leaf the reads of the locals that hold it.
    pub parts: Vec<(DataType, Vec<Vec<Code>>)>,
}

#[derive(Clone, Debug)]
pub struct Rendezvous {
    pub channel: Arc<Channel>,
    pub sends: bool,
    /// The channel with its arguments as they were written.
    pub text: String,
    /// The guard that was written on this edge, for messages and drawings.
    pub guard: Guard,
    /// So many statements at the start of the edge's action put or take the message.
    pub message_actions: usize,
    /// So many edges before this one come from the same written edge, with other partners.
    pub copy: usize,
    /// `None` if there is no edge to pair it with. Its guard is then false.
    pub partner: Option<Partner>,
}

/// Where an edge's twin is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partner {
    pub machine: MachineId,
    pub from: NodeId,
    /// Its position among the edges of `from`.
    pub edge: usize,
}

/// One machine's share in taking an edge.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub machine: MachineId,
    pub edge: &'a Edge,
    pub target: &'a Node,
}

impl Channel {
    /// Its locals are consecutive.
    pub fn first_local(&self) -> Option<usize> {
        match self.parts.first()?.1[0][0].kind {
            CodeKind::Read(LValue::Local(local)) => Some(local),
            _ => None,
        }
    }
}

impl Rendezvous {
    /// Such as `send c(x + 1)`.
    pub fn caption(&self) -> String {
        format!("{} {}", if self.sends { "send" } else { "receive" }, self.text)
    }

    /// What a trace calls an edge that has no name: `c!` or `c?`, as in CSP.
    pub fn label(&self) -> String {
        format!("{}{}", self.channel.name, if self.sends { '!' } else { '?' })
    }
}

impl Edge {
    #[inline]
    pub fn partner(&self) -> Option<Partner> {
        self.rendezvous.as_ref()?.partner
    }

    /// Its guards without what a rendezvous adds to them.
    pub fn written_guards(&self) -> &[Guard] {
        self.rendezvous.as_ref().map_or(&self.guards, |own| std::slice::from_ref(&own.guard))
    }
}

impl Node {
    /// The edges to draw, with their positions: one for all the copies of a written edge.
    pub fn drawn_edges(&self) -> impl Iterator<Item = (usize, &Edge)> {
        let edges = self.edges.iter().enumerate();
        edges.filter(|&(position, _)| self.drawn_position(position) == position)
    }

    pub fn drawn_position(&self, position: usize) -> usize {
        position - self.edges[position].rendezvous.as_ref().map_or(0, |own| own.copy)
    }
}

impl Network {
    pub fn has_channels(&self) -> bool {
        let nodes = self.machines.iter().flat_map(|machine| &machine.nodes);
        nodes.flat_map(|node| &node.edges).any(|edge| edge.rendezvous.is_some())
    }

    fn side<'a>(&'a self, machine: MachineId, edge: &'a Edge) -> Side<'a> {
        Side { machine, edge, target: &self.machines[machine].nodes[edge.to] }
    }

    /// What the partner does when `edge` is taken.
    #[inline]
    pub fn partner_side(&self, edge: &Edge) -> Option<Side<'_>> {
        let Partner { machine, from, edge } = edge.partner()?;
        Some(self.side(machine, &self.machines[machine].nodes[from].edges[edge]))
    }

    /// The machines that move when `machine` takes `edge`: itself, or a sender and then a receiver.
    pub fn sides<'a>(
        &'a self,
        machine: MachineId,
        edge: &'a Edge,
    ) -> impl Iterator<Item = Side<'a>> + Clone + use<'a> {
        let mut sides = [Some(self.side(machine, edge)), self.partner_side(edge)];
        if edge.rendezvous.as_ref().is_some_and(|own| !own.sends) {
            sides.reverse();
        }
        sides.into_iter().flatten()
    }

    /// The code that runs when `machine` takes `edge`, in order. The delays are drawn after all of
    /// it. A sender's action leaves the message in locals, where the receiver's action finds it.
    pub fn actions_of<'a>(
        &'a self,
        machine: MachineId,
        edge: &'a Edge,
    ) -> impl Iterator<Item = &'a [Action]> + Clone + use<'a> {
        self.sides(machine, edge).flat_map(|side| [&side.edge.action[..], &side.target.entry])
    }

    /// The ways to take an edge, as a message says what a machine waits for.
    pub fn awaited(&self, edge: &Edge) -> Vec<String> {
        let Some(own) = &edge.rendezvous else {
            return edge.guards.iter().map(|guard| self.text(guard)).collect();
        };
        if own.guard.decide(&mut |_| Err(())) == Ok(false) {
            return Vec::new();
        }
        let partner =
            format!("a {} of {}", if own.sends { "receiver" } else { "sender" }, own.text);
        vec![match own.guard == Guard::constant(true) {
            true => partner,
            false => format!("{} and {partner}", self.text(&own.guard)),
        }]
    }
}
