//! Resolves the written edges, and adds them to their nodes with the guards that partners,
//! invariants, priorities and `else` give them.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::channels::{Channels, Port};
use super::clocks::fairness_of;
use super::declare::Declarations;
use super::edge_names::selection;
use super::invariants::{Invariants, Passage, all_of};
use super::items::EdgeItem;
use super::pairing::{Offer, Pair};
use super::priority::{RankedEdge, priority_guards};
use super::resolve::Resolver;
use super::scope::Scope;
use crate::lang::syntax::FormulaAst;
use crate::model::code::{Action, Code, LValue, expressions};
use crate::model::{
    Edge, EdgeFairness, Formula, Guard, MachineId, Network, NodeId, Operator, Partner, Rendezvous,
};

/// An edge whose guard is written `else`.
pub struct ElseEdge {
    machine: MachineId,
    from: NodeId,
    /// Among the edges of its node.
    position: usize,
    /// Its weight, and the guard that the weight is above 0.
    weight: Option<(Code, Guard)>,
    /// It breaks no invariant.
    admitted: Guard,
}

/// Replaces `else` by the negation of its node's other guards, in an extended model and at a node
/// with weights. Delays, weights and faults then need no special case for it.
pub fn expand_else_guards(model: &mut Network, elses: Vec<ElseEdge>) {
    let (is_extended, mut others) = (model.is_extended(), FxHashMap::default());
    let weighted: FxHashSet<_> = elses
        .iter()
        .filter(|edge| edge.weight.is_some())
        .map(|edge| (edge.machine, edge.from))
        .collect();
    for ElseEdge { machine, from, position, weight, admitted } in elses {
        let node = &mut model.machines[machine].nodes[from];
        let has_weights = node.edges.iter().flat_map(|edge| &edge.weights).any(Option::is_some);
        let is_plain = !is_extended && admitted == Formula::constant(true);
        if !is_plain || has_weights || weighted.contains(&(machine, from)) {
            let guard = others.entry((machine, from)).or_insert_with(|| node.none_holds()).clone();
            node.edges[position].is_else = false;
            add_guard(&mut node.edges[position], all_of([guard, admitted]), weight);
        }
    }
}

fn add_guard(edge: &mut Edge, guard: Guard, weight: Option<(Code, Guard)>) {
    let (weight, is_positive) = weight.unzip();
    if weight.is_some() {
        edge.weights.resize(edge.guards.len(), None);
        edge.weights.push(weight);
    }
    edge.guards.push(
        match is_positive.filter(|is_positive| *is_positive != Formula::constant(true)) {
            Some(is_positive) => Formula::Apply(Operator::And, vec![guard, is_positive]),
            None => guard,
        },
    );
}

fn is_else(guard: &FormulaAst) -> bool {
    guard.as_name().is_some_and(|name| name.word() == Some("else"))
}

/// A written edge, in one round of the loops around it.
#[derive(Clone)]
struct ResolvedEdge<'a> {
    machine: MachineId,
    item: &'a EdgeItem,
    name: Option<String>,
    selection: Vec<(String, String)>,
    from: NodeId,
    to: NodeId,
    /// `None` is `else`.
    guard: Option<Guard>,
    /// It breaks no invariant.
    admitted: Guard,
    priority: i64,
    action: Vec<Action>,
    /// With the guard that it is above 0.
    weight: Option<(Code, Guard)>,
    fairness: EdgeFairness,
    port: Option<Rc<Port>>,
    rendezvous: Option<Box<Rendezvous>>,
    /// In a rendezvous, the position of its other half among the resolved edges.
    twin: Option<usize>,
}

/// Equal actions have the same one, and those of an edge with `for` mostly differ in it.
fn fingerprint(action: &[Action]) -> Vec<i64> {
    let slots = action.iter().filter_map(|statement| match statement {
        Action::Assign(LValue::Slot(_, slot), ..) => Some(*slot as i64),
        _ => None,
    });
    slots.chain(expressions(action).flat_map(Code::parts).filter_map(Code::constant)).collect()
}

impl ResolvedEdge<'_> {
    /// Its guard, and that its weight is above 0. `None` for `else`.
    fn enabled(&self) -> Option<Guard> {
        let is_positive = self.weight.iter().map(|weight| weight.1.clone());
        let parts = [self.guard.clone()?].into_iter().chain(is_positive);
        Some(Formula::Apply(Operator::And, parts.collect()))
    }

    fn ranked(&self) -> RankedEdge {
        RankedEdge {
            machine: self.machine,
            from: self.from,
            priority: self.priority,
            interrupts: self.item.interrupts,
            enabled: self.enabled(),
            twin: self.twin,
            span: self.item.from.text.span(),
        }
    }

    fn offer(&self, model: &Network) -> Option<Offer<'_>> {
        let has_delay = model.machines[self.machine].nodes[self.from].delay.is_some();
        Some(Offer {
            machine: self.machine,
            from: self.from,
            port: self.port.as_ref()?,
            enabled: self.enabled()?,
            waits: has_delay && !self.item.interrupts,
            size: expressions(&self.action).flat_map(Code::parts).count(),
        })
    }
}

pub struct EdgeAssembler<'r, 'a> {
    pub declarations: &'a Declarations,
    pub resolver: &'r mut Resolver<'a>,
}

impl EdgeAssembler<'_, '_> {
    /// `None` after an error, and if its `where` leaves it out.
    fn edge<'i>(
        &mut self,
        machine: MachineId,
        item: &'i EdgeItem,
        scope: &Scope,
        channels: &Channels,
    ) -> Option<ResolvedEdge<'i>> {
        let resolver = &mut *self.resolver;
        let filter = item.filter.as_ref().map(|filter| resolver.guard(filter, scope));
        let filter = match filter.as_ref().map(|filter| filter.decide(&mut |_| Err(()))) {
            Some(Ok(false)) if !resolver.evaluator.explores() => return None,
            Some(Err(())) => filter,
            _ => None,
        };
        let [from, to] = [&item.from, &item.to].map(|end| {
            self.declarations.node(resolver.evaluator, machine, &end.tree, &end.text, scope)
        });
        let port = match &item.port {
            Some(port) => {
                let guard = item.guard.iter().map(|guard| &guard.text);
                let uses =
                    Vec::from_iter(guard.chain(item.action.iter().map(|action| &action.text)));
                Some(Rc::new(resolver.port(channels, port, &uses, (scope, machine))?))
            }
            None => None,
        };
        let with_message = port.as_ref().map_or(scope, |port| &port.scope);
        let guard = match (&item.guard, filter) {
            (Some(guard), _) if port.is_some() && is_else(&guard.tree) => {
                resolver.evaluator.diagnostics.error_with_help(
                    guard.text.span(),
                    "an `else` edge cannot send or receive",
                    || Some("give it a lower `priority` than the other edges".to_owned()),
                );
                return None;
            }
            (None, filter) => Some(filter.unwrap_or(Formula::constant(true))),
            (Some(guard), None) if is_else(&guard.tree) => None,
            (Some(guard), Some(_)) if is_else(&guard.tree) => {
                resolver
                    .evaluator
                    .diagnostics
                    .error(guard.text.span(), "with `else`, a `where` must be constant");
                None
            }
            (Some(guard), None) => Some(resolver.guard(guard, with_message)),
            (Some(guard), Some(filter)) => Some(Formula::Apply(
                Operator::And,
                vec![filter, resolver.guard(guard, with_message)],
            )),
        };
        let mut action = resolver.action(item.action.as_deref(), with_message, machine);
        action.splice(..0, port.iter().flat_map(|port| port.action.iter().cloned()));
        let rendezvous = port.as_ref().zip(guard.as_ref()).map(|(port, guard)| port.alone(guard));
        let weight = item.weight.as_ref().and_then(|weight| resolver.weight(weight, scope));
        let evaluator = &mut *resolver.evaluator;
        let name = item
            .name
            .as_ref()
            .and_then(|name| evaluator.expand_node_name(&name.tree, &name.text, scope));
        let priority = item
            .priority
            .as_ref()
            .and_then(|priority| evaluator.number(&priority.tree, &priority.text, scope));
        let priority = priority.unwrap_or_default();
        Some(ResolvedEdge {
            machine,
            item,
            selection: name.as_ref().map(|_| selection(item, scope)).unwrap_or_default(),
            name,
            from: from?,
            to: to?,
            guard,
            admitted: Formula::constant(true),
            priority,
            action,
            weight,
            fairness: fairness_of(item, &resolver.data.extension),
            port,
            rendezvous,
            twin: None,
        })
    }

    /// Replaces an edge that sends or receives by one copy for each of its partners.
    fn paired<'i>(
        &mut self,
        edges: Vec<ResolvedEdge<'i>>,
        model: &Network,
    ) -> Vec<ResolvedEdge<'i>> {
        let offers =
            edges.iter().enumerate().filter_map(|(at, edge)| Some((at, edge.offer(model)?)));
        let (positions, offers): (Vec<usize>, Vec<Offer<'_>>) = offers.unzip();
        if self.declarations.channels.is_empty() {
            return edges;
        }
        let pairs = self.resolver.pairs(&offers, model);
        let mut halves = vec![Vec::new(); edges.len()];
        for (number, Pair { offers, guards }) in pairs.into_iter().enumerate() {
            let ends = offers.map(|offer| positions[offer]);
            // The twins make the same steps, so it is enough to be fair to the sender's.
            let fairness = edges[ends[0]].fairness.weaker(edges[ends[1]].fairness);
            for ((end, guard), fairness) in
                ends.into_iter().zip(guards).zip([fairness, EdgeFairness::None])
            {
                halves[end].push((number, guard, fairness));
            }
        }
        let (mut paired, mut first_halves) = (Vec::<ResolvedEdge<'i>>::new(), FxHashMap::default());
        for (edge, halves) in edges.into_iter().zip(halves) {
            if halves.is_empty() {
                let guard =
                    if edge.port.is_some() { Some(Formula::constant(false)) } else { edge.guard };
                paired.push(ResolvedEdge { guard, ..edge });
                continue;
            }
            for (copy, (pair, guard, fairness)) in halves.into_iter().enumerate() {
                let twin = first_halves.insert(pair, paired.len());
                twin.inspect(|&twin| paired[twin].twin = Some(paired.len()));
                let half = ResolvedEdge { guard: Some(guard), fairness, twin, ..edge.clone() };
                paired.push_mut(half).rendezvous.iter_mut().for_each(|own| own.copy = copy);
            }
        }
        paired
    }

    /// This comes before priorities and `else`, to which an edge that would break an invariant is
    /// disabled like any other.
    fn add_invariants(
        &mut self,
        edges: &mut [ResolvedEdge<'_>],
        model: &Network,
        invariants: &mut Invariants,
    ) {
        for position in 0..edges.len() {
            let ResolvedEdge { port, twin, item, .. } = &edges[position];
            // A rendezvous is one step, in which the sender goes first.
            if port.as_ref().is_some_and(|port| !port.sends || twin.is_none()) {
                continue;
            }
            let sides = Vec::from_iter([position].into_iter().chain(*twin));
            let passage = |&side: &usize| {
                let ResolvedEdge { machine, from, to, ref action, .. } = edges[side];
                let entry = &model.machines[machine].nodes[to].entry;
                Passage { machine, from, to, actions: [action, entry] }
            };
            let passages = Vec::from_iter(sides.iter().map(passage));
            let admitted =
                invariants.admitting(&mut *self.resolver, &passages, item.from.text.span());
            for side in sides.into_iter().filter(|_| admitted != Formula::constant(true)) {
                let edge = &mut edges[side];
                edge.guard = edge.guard.take().map(|guard| all_of([guard, admitted.clone()]));
                edge.admitted = admitted.clone();
            }
        }
    }

    fn add_priorities(&mut self, edges: &mut [ResolvedEdge<'_>], model: &Network) {
        let ranked = Vec::from_iter(edges.iter().map(ResolvedEdge::ranked));
        let added = priority_guards(&ranked, model, self.resolver.evaluator).unwrap_or_default();
        for (edge, added) in edges.iter_mut().zip(added).filter(|(_, added)| !added.is_empty()) {
            let parts = edge.guard.take().into_iter().chain(added);
            edge.guard = Some(Formula::Apply(Operator::And, parts.collect()));
        }
    }

    pub fn add_edges(&mut self, model: &mut Network, invariants: &mut Invariants) -> Vec<ElseEdge> {
        let (mut positions, mut elses) = (FxHashMap::<_, Vec<usize>>::default(), Vec::new());
        let (written, channels) =
            (self.declarations.edges.iter(), self.resolver.declare_channels());
        let resolved = written
            .filter_map(|(machine, item, scope)| self.edge(*machine, item, scope, &channels))
            .collect();
        let mut resolved = self.paired(resolved, model);
        self.add_invariants(&mut resolved, model, invariants);
        if resolved.iter().any(|edge| edge.priority != 0) {
            self.add_priorities(&mut resolved, model);
        }
        let mut placed = Vec::new();
        for ResolvedEdge {
            machine,
            item,
            name,
            selection,
            from,
            to,
            guard,
            admitted,
            action,
            weight,
            fairness,
            rendezvous,
            twin,
            ..
        } in resolved
        {
            let edges = &mut model.machines[machine].nodes[from].edges;
            let alike = positions
                .entry((
                    machine,
                    from,
                    to,
                    fairness,
                    item.interrupts,
                    name.clone(),
                    selection.clone(),
                    fingerprint(&action),
                ))
                .or_default();
            let position = alike
                .iter()
                .copied()
                .find(|&position| edges[position].action == action)
                .filter(|_| rendezvous.is_none())
                .unwrap_or_else(|| {
                    let is_shared = rendezvous.is_none();
                    let captions = (rendezvous.iter().map(|own| own.caption()))
                        .chain(item.action.iter().map(|action| format!("/ {}", action.text.value)));
                    edges.push(Edge {
                        name,
                        selection,
                        action,
                        captions: captions
                            .chain(item.interrupts.then(|| "(interrupts)".to_owned()))
                            .collect(),
                        interrupts: item.interrupts,
                        rendezvous,
                        ..Edge::new(to, fairness, item.from.text.span())
                    });
                    alike.extend(is_shared.then_some(edges.len() - 1));
                    edges.len() - 1
                });
            placed.push((Partner { machine, from, edge: position }, twin));
            match guard {
                Some(guard) => add_guard(&mut edges[position], guard, weight),
                None => {
                    edges[position].is_else = true;
                    elses.push(ElseEdge { machine, from, position, weight, admitted });
                }
            }
        }
        for &(Partner { machine, from, edge }, twin) in &placed {
            if let Some(own) = &mut model.machines[machine].nodes[from].edges[edge].rendezvous {
                own.partner = twin.map(|twin| placed[twin].0);
            }
        }
        elses
    }
}
