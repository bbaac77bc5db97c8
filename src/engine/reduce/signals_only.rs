//! Rewrites a model so that its machines observe each other only through signals.
//!
//! An atom that names another machine's node, or a signal of one particular emitter, becomes a new
//! signal. A group of machines can then be replaced by any machine that emits the same signals.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::Span;
use crate::model::{Atom, Formula, MachineId, Network, NodeId, Signal, SignalId};

/// The model has the same states and steps as the original, whose signals keep their numbers.
#[derive(Clone)]
pub struct SignalsOnly {
    /// The signals that stand for values of variables, each with its predicate.
    pub value_signals: Vec<(SignalId, usize)>,
    pub model: Network,
    /// How many signals the original model has. The added ones follow them.
    pub original_signals: usize,
    /// The signals that stand for the atoms passed to [`SignalsOnly::new`].
    pub asked: BTreeSet<SignalId>,
}

struct AtomRewriter<'a> {
    original: &'a Network,
    emitters: Vec<Vec<(MachineId, NodeId)>>,
    /// Each new signal, with the nodes that emit it.
    added: Vec<(Signal, Vec<(MachineId, NodeId)>)>,
    known: FxHashMap<Atom, SignalId>,
    names: FxHashSet<String>,
}

impl AtomRewriter<'_> {
    fn signal(&mut self, atom: Atom) -> Option<SignalId> {
        let model = self.original;
        if let Some(&known) = self.known.get(&atom) {
            return Some(known);
        }
        let (mut name, nodes) = match atom {
            Atom::Signal(signal) => return Some(signal),
            Atom::At(id, node) => {
                let machine = &model.machines[id];
                (format!("{}.{}", machine.name, machine.nodes[node].name), vec![(id, node)])
            }
            Atom::Emits(id, signal) => {
                let all = &self.emitters[signal.index()];
                let of_machine: Vec<_> =
                    all.iter().copied().filter(|emitter| emitter.0 == id).collect();
                if of_machine.len() == all.len() {
                    return Some(signal);
                }
                (
                    format!("{}.by.{}", model.signals[signal].name, model.machines[id].name),
                    of_machine,
                )
            }
            _ => return None,
        };
        while !self.names.insert(name.clone()) {
            name.push('_');
        }
        let id = SignalId::from_index(model.signals.len() + self.added.len());
        self.added.push((Signal { name, is_input: false, span: Span::default() }, nodes));
        self.known.insert(atom, id);
        Some(id)
    }

    fn rewrite(&mut self, formula: &mut Formula<Atom>) {
        *formula =
            formula.map(&mut |&atom| Formula::Atom(self.signal(atom).map_or(atom, Atom::Signal)));
    }
}

impl SignalsOnly {
    pub fn new(original: &Network, asked: &[Atom]) -> SignalsOnly {
        let mut rewriter = AtomRewriter {
            original,
            emitters: original.emitters(),
            added: Vec::new(),
            known: FxHashMap::default(),
            names: original.signals.iter().map(|signal| signal.name.clone()).collect(),
        };
        let mut model = Network { distances: Vec::new(), ..original.clone() };
        // A quotient keeps no edge, so the machines need not tell theirs apart.
        let nodes = model.machines.iter_mut().flat_map(|machine| &mut machine.nodes);
        nodes.flat_map(|node| &mut node.edges).for_each(|edge| edge.name = None);
        let nodes = model.machines.iter_mut().flat_map(|machine| &mut machine.nodes);
        let guards = nodes.flat_map(|node| &mut node.edges).flat_map(|edge| &mut edge.guards);
        guards.for_each(|guard| rewriter.rewrite(guard));
        model.conditions_and_properties_mut().for_each(|formula| rewriter.rewrite(formula));
        let asked = asked.iter().filter_map(|&atom| rewriter.signal(atom)).collect();
        for (signal, nodes) in rewriter.added {
            let id = SignalId::from_index(model.signals.len());
            nodes
                .into_iter()
                .for_each(|(machine, node)| model.machines[machine].nodes[node].emits.push(id));
            model.signals.push(signal);
        }
        SignalsOnly {
            model,
            original_signals: original.signals.len(),
            asked,
            value_signals: Vec::new(),
        }
    }
}
