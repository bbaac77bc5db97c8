//! A model in which machines know of each other by signals alone, so that a group of them can be
//! replaced by anything that emits the same.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::Span;
use crate::model::{Atom, Formula, MachineId, Network, NodeId, Operator, Signal, SignalId};

/// It has the states and steps of the original, and its signals under the same numbers.
pub struct SignalsOnly {
    pub model: Network,
    /// The signals of the original model.
    pub own_signals: usize,
    /// Those for the atoms that were asked for.
    pub asked: BTreeSet<SignalId>,
}

struct Rewriter<'a> {
    original: &'a Network,
    emitters: Vec<Vec<(MachineId, NodeId)>>,
    added: Vec<(Signal, Vec<(MachineId, NodeId)>)>,
    known: FxHashMap<Atom, SignalId>,
    names: FxHashSet<String>,
}

impl Rewriter<'_> {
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
                let own: Vec<_> = all.iter().copied().filter(|emitter| emitter.0 == id).collect();
                if own.len() == all.len() {
                    return Some(signal);
                }
                (format!("{}.by.{}", model.signals[signal].name, model.machines[id].name), own)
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
        let mut rewriter = Rewriter {
            original,
            emitters: original.emitters(),
            added: Vec::new(),
            known: FxHashMap::default(),
            names: original.signals.iter().map(|signal| signal.name.clone()).collect(),
        };
        let mut model = original.clone();
        let nodes = model.machines.iter_mut().flat_map(|machine| &mut machine.nodes);
        let guards = nodes.flat_map(|node| &mut node.edges).flat_map(|edge| &mut edge.guards);
        guards
            .chain(model.assumptions.iter_mut().map(|assumption| &mut assumption.guard))
            .chain(
                model
                    .constraints
                    .iter_mut()
                    .flat_map(|fair| [&mut fair.condition, &mut fair.guard]),
            )
            .chain(model.properties.iter_mut().map(|property| &mut property.formula))
            .for_each(|formula| rewriter.rewrite(formula));
        let asked = asked.iter().filter_map(|&atom| rewriter.signal(atom)).collect();
        for (signal, nodes) in rewriter.added {
            let id = SignalId::from_index(model.signals.len());
            nodes
                .into_iter()
                .for_each(|(machine, node)| model.machines[machine].nodes[node].emits.push(id));
            model.signals.push(signal);
        }
        SignalsOnly { model, own_signals: original.signals.len(), asked }
    }
}

/// What a formula needs that is lost when machines are joined, or when states are merged as well.
pub fn obstacle(formula: &Formula<Atom>, merges_states: bool) -> Option<&'static str> {
    let names_states = |part: &Formula<Atom>| {
        matches!(part, Formula::Apply(Operator::AllStates(_) | Operator::SomeState(_), _))
    };
    let of_atom = |atom: &Atom| match atom {
        Atom::Stuck(_) | Atom::Changes(_) => Some("it follows one machine's moves"),
        Atom::Data(_) => Some("it speaks of data"),
        Atom::Initial if merges_states => Some("it speaks of `initial`"),
        _ => None,
    };
    let of_states =
        (merges_states && formula.any(&names_states)).then_some("it quantifies over states");
    of_states.or_else(|| formula.atoms().find_map(of_atom))
}
