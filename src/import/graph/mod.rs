//! Graphs as input. A graph becomes one machine: a state is a node, a label a signal, and an
//! action an input that the environment raises to choose among the edges.

pub mod kripke;
pub mod table;
mod typos;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::base::cancellation::checkpoint;
use crate::base::{Diagnostics, FileId, Sources, Span, nearest};
use crate::lang::{Content, Origin, Overrides, Reading, cxl};
use crate::model::{
    Assumption, Atom, Edge, EdgeFairness, Fairness, Formula, Guard, Machine, MachineId, Network,
    Node, NodeId, Operator, Property, Signal, SignalId, no_deadlock,
};

/// The name of the machine.
const MACHINE: &str = "state";

/// About what a name or a short list takes beyond its content, with its entry in a table.
const BYTES_PER_ALLOCATION: usize = 48;

#[derive(Default)]
pub struct GraphBuilder {
    pub diagnostics: Diagnostics,
    model: Network,
    nodes: Vec<Node>,
    states: FxHashMap<String, NodeId>,
    signals: FxHashMap<String, SignalId>,
    initial: Vec<NodeId>,
    actions: BTreeSet<SignalId>,
    /// From, to by name, and the action.
    edges: Vec<(NodeId, String, Option<SignalId>, Span)>,
}

impl GraphBuilder {
    /// The state with this name, and whether this call created it.
    fn state(&mut self, name: &str, span: Span) -> (NodeId, bool) {
        if let Some(&known) = self.states.get(name) {
            return (known, false);
        }
        checkpoint(size_of::<Node>() + 2 * (name.len() + BYTES_PER_ALLOCATION));
        let id = NodeId::from_index(self.nodes.len());
        self.nodes.push(Node { name: name.to_owned(), span, ..Node::default() });
        self.states.insert(name.to_owned(), id);
        (id, true)
    }

    fn signal(&mut self, name: &str, is_input: bool, span: Span) -> SignalId {
        let signals = &mut self.model.signals;
        let id = *self.signals.entry(name.to_owned()).or_insert_with(|| {
            signals.push(Signal { name: name.to_owned(), is_input, span });
            SignalId::from_index(signals.len() - 1)
        });
        if signals[id].is_input != is_input {
            self.diagnostics
                .error(span, format!("`{name}` is both a label and an action; rename one"));
        }
        id
    }

    fn label(&mut self, state: NodeId, name: &str, span: Span) {
        checkpoint(BYTES_PER_ALLOCATION);
        let signal = self.signal(name, false, span);
        self.nodes[state].emits.push(signal);
    }

    fn add_edges(&mut self, actions: &[SignalId]) -> Vec<BTreeSet<Option<SignalId>>> {
        let mut offered = vec![BTreeSet::new(); self.nodes.len()];
        let mut positions = FxHashMap::default();
        for (from, name, action, span) in std::mem::take(&mut self.edges) {
            checkpoint(size_of::<Edge>() + size_of::<Guard>() + 2 * BYTES_PER_ALLOCATION);
            let Some(&to) = self.states.get(&name) else {
                let help = || nearest(&name, self.nodes.iter().map(|node| &node.name));
                self.diagnostics.error_with_help(
                    span,
                    format!("the state `{name}` is not defined"),
                    help,
                );
                continue;
            };
            let edges = &mut self.nodes[from].edges;
            let position = *positions.entry((from, to)).or_insert_with(|| {
                edges.push(Edge::new(to, EdgeFairness::Strong, span));
                edges.len() - 1
            });
            let guard = action_guard(action, actions);
            if !edges[position].guards.contains(&guard) {
                edges[position].guards.reserve_exact(1);
                edges[position].guards.push(guard);
            }
            offered[from.index()].extend((!actions.is_empty()).then_some(action));
        }
        offered
    }

    fn finish(&mut self, name: String) -> Network {
        let actions: Vec<SignalId> = self.actions.iter().copied().collect();
        let mut by_offer: BTreeMap<BTreeSet<Option<SignalId>>, Vec<Guard>> = BTreeMap::new();
        for (node, offered) in
            self.add_edges(&actions).into_iter().enumerate().filter(|_| !actions.is_empty())
        {
            let here = Formula::Atom(Atom::At(MachineId::from_index(0), NodeId::from_index(node)));
            by_offer
                .entry(if offered.is_empty() { [None].into() } else { offered })
                .or_default()
                .push(here);
        }
        // In each step the environment raises one action that the state has, and no other.
        let offer = |(offered, states): (BTreeSet<Option<SignalId>>, Vec<Guard>)| {
            let choices =
                offered.into_iter().map(|action| action_guard(action, &actions)).collect();
            let sides = [states, choices].map(|side| Formula::Apply(Operator::Or, side));
            Formula::Apply(Operator::Implies, sides.into())
        };
        let alone = (actions.len() > 1).then(|| at_least_two(&actions).under(Operator::Not));
        let guards = by_offer.into_iter().map(offer).chain(alone);
        let assumptions = guards.map(|guard| Assumption { guard, span: Span::default() }).collect();
        let (mut nodes, mut initial) =
            (std::mem::take(&mut self.nodes), std::mem::take(&mut self.initial));
        for node in &mut nodes {
            node.emits.sort_unstable();
            node.emits.dedup();
        }
        initial.sort_unstable();
        initial.dedup();
        let machine = Machine {
            name: MACHINE.to_owned(),
            nodes,
            initial,
            must_move: false,
            span: Span::default(),
        };
        Network { name, machines: vec![machine], assumptions, ..std::mem::take(&mut self.model) }
    }
}

fn any_of(actions: &[SignalId]) -> Guard {
    Formula::Apply(
        Operator::Or,
        actions.iter().map(|&id| Formula::Atom(Atom::Signal(id))).collect(),
    )
}

fn at_least_two(actions: &[SignalId]) -> Guard {
    let (left, right) = actions.split_at(actions.len() / 2);
    let both = Formula::Apply(Operator::And, vec![any_of(left), any_of(right)]);
    let within = [left, right].into_iter().filter(|half| half.len() > 1).map(at_least_two);
    Formula::Apply(Operator::Or, within.chain([both]).collect())
}

fn action_guard(action: Option<SignalId>, all: &[SignalId]) -> Guard {
    match action {
        Some(action) => Formula::Atom(Atom::Signal(action)),
        None if all.is_empty() => Formula::constant(true),
        None => any_of(all).under(Operator::Not),
    }
}

pub fn read(
    origin: Origin<'_>,
    overrides: &Overrides,
    parse: fn(FileId, &str, &mut GraphBuilder),
) -> Reading {
    let (mut sources, mut builder) = (Sources::default(), GraphBuilder::default());
    match origin.load(&mut sources, &mut builder.diagnostics) {
        Ok(file) => parse(file, sources.text(file), &mut builder),
        Err(message) => builder.diagnostics.error_without_place(message),
    }
    let mut model = builder.finish(origin.stem());
    let mut diagnostics = builder.diagnostics;
    if let Some(formulas) = overrides.formulas.as_ref().filter(|_| !diagnostics.has_errors()) {
        (model.properties, diagnostics) =
            cxl::properties_for(&mut model, formulas, &mut sources, diagnostics);
    } else if overrides.asks_for_no_deadlock {
        model.properties.insert(0, no_deadlock());
    }
    let fairness = overrides.fairness.unwrap_or(Fairness::None);
    model.properties =
        model.properties.into_iter().map(|property| Property { fairness, ..property }).collect();
    Reading::new(Content::Machines(model), sources, diagnostics)
}
