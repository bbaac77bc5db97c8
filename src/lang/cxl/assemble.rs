//! Completes a model: resolves its edges, assumptions and properties against its declarations.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::channels::{Channels, Port};
use super::clocks::{add_time, declare_clocks, fairness_of};
use super::declare::Declarations;
use super::edge_names::selection;
use super::exclusion::at_most_one;
use super::invariants::{Invariants, Passage, all_of};
use super::items::{EdgeItem, Parsed, PropertyBody, PropertyItem, WithText};
use super::pairing::{Offer, Pair};
use super::past::with_fewer_quantifiers;
use super::priority::{RankedEdge, priority_guards};
use super::resolve::Resolver;
use super::scope::{Argument, ConstantEvaluator, Scope};
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::{Constant, FormulaAst, Name, Requirement};
use crate::model::code::{Action, Code, LValue, expressions};
use crate::model::{
    Assumption, Atom, Edge, EdgeFairness, FairConstraint, Fairness, Formula, Guard, MachineId,
    NO_DEADLOCK, NO_FAULT, NO_TIME_LOCK, Network, NodeId, Operator, Partner, Property, Rendezvous,
    Verdict, no_deadlock,
};

struct Assembler<'a> {
    declarations: &'a Declarations,
    resolver: Resolver<'a>,
    fairness: Fairness,
}

/// `given` formulas, if there are any, take the place of the file's properties.
pub fn assemble(
    declarations: &Declarations,
    evaluator: &mut ConstantEvaluator,
    arguments: &[(String, Rc<Argument>)],
    fairness: Fairness,
    given: Option<&[PropertyItem]>,
) -> Network {
    let mut model = declarations.model.clone();
    let mut assembler =
        Assembler { declarations, resolver: Resolver::new(declarations, evaluator), fairness };
    let Resolver { data, evaluator, .. } = &mut assembler.resolver;
    declarations.functions.iter().for_each(|(definitions, scope, owner)| {
        data.declare_functions(evaluator, definitions, scope, *owner)
    });
    declarations.variables.iter().for_each(|(variable, scope, owner)| {
        _ = data.declare_variable(evaluator, variable, scope, *owner)
    });
    assembler.resolver.declare_typed_inputs();
    let Resolver { data, evaluator, .. } = &mut assembler.resolver;
    declare_clocks(data, evaluator, declarations);
    data.compile_functions(evaluator);
    declarations.check_edge_names(&data.extension.variables, &mut evaluator.diagnostics);
    assembler.resolver.add_nodes_and_sources(declarations, &mut model);
    assembler.resolver.add_distributions();
    assembler.resolver.add_measures(declarations);
    let mut invariants = Invariants::resolve(&mut assembler.resolver, declarations);
    let elses = assembler.add_edges(&mut model, &mut invariants);
    let resolver = &mut assembler.resolver;
    for (guard, scope) in &declarations.assumptions {
        model
            .assumptions
            .push(Assumption { guard: resolver.guard(guard, scope), span: guard.text.span() });
    }
    for (guard, condition, scope) in &declarations.constraints {
        let condition = condition
            .as_ref()
            .map_or(Formula::constant(true), |condition| resolver.guard(condition, scope));
        model.constraints.push(FairConstraint {
            condition,
            guard: resolver.guard(guard, scope),
            span: guard.text.span(),
        });
    }
    let written = declarations.properties.iter().map(|(item, scope)| (&**item, scope));
    model.properties = assembler
        .no_deadlock()
        .into_iter()
        .chain(assembler.properties(written, "property"))
        .collect();
    model.distances = assembler.resolver.distances(&declarations.computes, &model.properties);
    if let Some(given) = given {
        model.distances.clear();
        let root = Scope::default();
        model.properties = assembler.properties(given.iter().map(|item| (item, &root)), "formula");
    }
    arguments.iter().for_each(|(_, argument)| assembler.resolver.evaluator.note_argument(argument));
    for (word, argument) in arguments.iter().filter(|(_, argument)| !argument.is_used.get()) {
        assembler.resolver.check_unused(word, argument);
    }
    model.phases = super::phases::resolve(declarations, assembler.resolver.evaluator);
    declarations
        .progress
        .iter()
        .for_each(|measure| assembler.resolver.add_progress(measure, &model));
    model.extension = assembler.resolver.data.extension;
    expand_else_guards(&mut model, elses);
    add_time(&mut model, declarations, invariants, &mut assembler.resolver.evaluator.diagnostics);
    model
}

/// An edge whose guard is written `else`.
struct ElseEdge {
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
fn expand_else_guards(model: &mut Network, elses: Vec<ElseEdge>) {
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

/// Whether it tests the state outside all temporal operators, which is seldom meant.
fn lacks_an_always(formula: &Formula<Atom>) -> bool {
    fn tests_the_state(formula: &Formula<Atom>) -> bool {
        match formula {
            Formula::Atom(_) => true,
            Formula::Apply(operator, operands) => {
                (operator.is_boolean() || *operator == Operator::AllPaths)
                    && operands.iter().any(tests_the_state)
            }
        }
    }
    tests_the_state(formula) && !formula.atoms().any(|atom| *atom == Atom::Initial)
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

impl Assembler<'_> {
    /// `None` after an error, and if its `where` leaves it out.
    fn edge<'i>(
        &mut self,
        machine: MachineId,
        item: &'i EdgeItem,
        scope: &Scope,
        channels: &Channels,
    ) -> Option<ResolvedEdge<'i>> {
        let resolver = &mut self.resolver;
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
                invariants.admitting(&mut self.resolver, &passages, item.from.text.span());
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

    fn add_edges(&mut self, model: &mut Network, invariants: &mut Invariants) -> Vec<ElseEdge> {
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

    fn no_deadlock(&self) -> Option<Property<Atom>> {
        let settings = self.declarations.deadlock.as_ref();
        settings.is_none_or(|settings| settings.is_checked).then(|| Property {
            description: settings.and_then(|settings| settings.description.clone()),
            fairness: self.fairness,
            expected: settings.map_or(Verdict::Holds, |settings| settings.expected),
            ..no_deadlock()
        })
    }

    /// A property without a name is called `stem-1`, `stem-2`, … by its position.
    fn properties<'i>(
        &mut self,
        items: impl Iterator<Item = (&'i PropertyItem, &'i Scope)>,
        stem: &str,
    ) -> Vec<Property<Atom>> {
        let mut names: FxHashSet<String> =
            [NO_DEADLOCK, NO_FAULT].map(str::to_owned).into_iter().collect();
        let mut nodes = self.declarations.nodes_with_code.iter();
        names.extend(nodes.any(|node| node.2.invariant.is_some()).then(|| NO_TIME_LOCK.to_owned()));
        let property = |(position, (item, scope)): (usize, (&PropertyItem, &Scope))| {
            let mut sentence = None;
            let ((formula, text), span) = match &item.body {
                PropertyBody::Require(written, within, span) => {
                    let (formula, text, in_words) =
                        self.requirement(written, within.as_deref(), scope);
                    sentence = Some(in_words);
                    ((formula, text), *span)
                }
                PropertyBody::Formula(formula) => {
                    (self.resolver.property(formula, scope), formula.text.span())
                }
                PropertyBody::Exclusive(signals) => {
                    (self.exclusive(signals, scope), signals.text.span())
                }
            };
            let evaluator = &mut *self.resolver.evaluator;
            let (model, extension) = (&self.declarations.model, &self.resolver.data.extension);
            let formula =
                with_fewer_quantifiers(formula, &|atom| model.tests_a_step_with(atom, extension));
            if formula.looks_back()
                && let Err(error) = formula.clone().with_past_carried()
            {
                evaluator.diagnostics.error(span, error.to_string());
            }
            let expanded = item
                .name
                .as_ref()
                .and_then(|name| evaluator.declared_name(SymbolKind::Property, name, scope));
            let name = expanded.unwrap_or_else(|| format!("{stem}-{}", position + 1));
            if !names.insert(name.clone()) {
                let place = item.name.as_ref().map_or(span, |name| name.text.span());
                evaluator.diagnostics.error(place, format!("there is already a property `{name}`"));
            }
            if lacks_an_always(&formula) {
                let message = "this is tested in the initial states only; for every state write `AG (…)`, or start it with `initial ->` if that is meant";
                evaluator.diagnostics.warning(span, message);
            }
            let fairness = item.fairness.unwrap_or(self.fairness);
            Property {
                name,
                description: item.description.clone(),
                sentence,
                text,
                formula,
                fairness,
                expected: item.expected,
                span: Some(span),
            }
        };
        items.enumerate().map(property).collect()
    }

    /// The formula, its text and its sentence.
    fn requirement(
        &mut self,
        written: &Requirement<Parsed<FormulaAst>>,
        within: Option<&WithText<Constant>>,
        scope: &Scope,
    ) -> (Formula<Atom>, String, String) {
        let (model, evaluator) = (&self.declarations.model, &mut *self.resolver.evaluator);
        let within = within.and_then(|WithText { tree, text }| {
            let steps = u64::try_from(evaluator.number(tree, text, scope)?);
            steps
                .map_err(|_| {
                    evaluator
                        .diagnostics
                        .error(text.span(), "`within` is a number of steps, from 0 up")
                })
                .ok()
        });
        let mut tests_inputs = false;
        let requirement = written.map(&mut |condition| {
            let condition = self.resolver.condition(condition, scope);
            tests_inputs |= model.tests_a_step_with(&condition, &self.resolver.data.extension);
            condition
        });
        let formula = requirement.formula(within, !tests_inputs);
        let extension = &self.resolver.data.extension;
        let text = model.text_with(&formula, extension);
        let sentence = requirement
            .map(&mut |condition| model.text_with(condition, extension))
            .sentence(within);
        (
            if formula.speaks_of_paths() { formula.under(Operator::AllPaths) } else { formula },
            text,
            sentence,
        )
    }

    fn exclusive(&mut self, list: &WithText<Vec<Name>>, scope: &Scope) -> (Formula<Atom>, String) {
        if list.tree.is_empty() {
            let diagnostics = &mut self.resolver.evaluator.diagnostics;
            diagnostics.error(list.text.span(), "`signals` must list at least one signal");
        }
        let Resolver { emitters, evaluator, .. } = &mut self.resolver;
        let listed = list
            .tree
            .iter()
            .filter_map(|name| emitters.matching(evaluator, name, &list.text, scope));
        let (emissions, spellings): (Vec<_>, Vec<_>) = listed.unzip();
        (
            at_most_one(emissions.concat()).always(),
            format!("AG exclusive({})", spellings.join(", ")),
        )
    }
}
