//! Turns the invariants of nodes into guards: on the edges that could break them, and on time.

use std::collections::BTreeSet;

use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashMap;

use super::declare::Declarations;
use super::effect::{Effect, slots_read};
use super::folding::constant;
use super::resolve::Resolver;
use crate::base::{Diagnostics, Span};
use crate::model::code::{Action, Code, Site, Type};
use crate::model::semantics::Interpreter;
use crate::model::{
    Atom, Extension, Formula, Guard, Invariant, MachineId, Network, NodeId, Operator, signals_in,
};

struct Written {
    machine: MachineId,
    node: NodeId,
    guard: Guard,
    span: Span,
}

/// One machine's move in a step.
pub struct Passage<'a> {
    pub machine: MachineId,
    pub from: NodeId,
    pub to: NodeId,
    /// That of the edge, and the entry action of its target.
    pub actions: [&'a [Action]; 2],
}

#[derive(Default)]
pub struct Invariants {
    all: Vec<Written>,
    /// Positions in `all`.
    by_node: FxHashMap<(MachineId, NodeId), usize>,
    by_slot_read: FxHashMap<usize, Vec<usize>>,
    /// The predicates that were made here, with their code. Until [`Invariants::complete`] the model
    /// has a constant in their place, so that nothing takes them for the user's own.
    derived: Vec<(usize, Code)>,
}

fn junction(operator: Operator, parts: impl IntoIterator<Item = Guard>) -> Guard {
    let [neutral, deciding] =
        [true, false].map(|is| Formula::constant(is == (operator == Operator::And)));
    let mut parts = Vec::from_iter(parts.into_iter().filter(|part| *part != neutral));
    match parts.len() {
        _ if parts.contains(&deciding) => deciding,
        1 => parts.remove(0),
        _ => Formula::Apply(operator, parts),
    }
}

pub fn all_of(parts: impl IntoIterator<Item = Guard>) -> Guard {
    junction(Operator::And, parts)
}

fn at(machine: MachineId, node: NodeId) -> Guard {
    Formula::Atom(Atom::At(machine, node))
}

fn implies(premise: Guard, guard: Guard) -> Guard {
    match guard == Formula::constant(true) {
        true => guard,
        false => Formula::Apply(Operator::Implies, vec![premise, guard]),
    }
}

impl Invariants {
    pub fn resolve(resolver: &mut Resolver<'_>, declarations: &Declarations) -> Invariants {
        let mut invariants = Invariants::default();
        for &(machine, node, ref item, ref scope) in &declarations.nodes_with_code {
            let Some(written) = &item.invariant else { continue };
            let (guard, span) = (resolver.guard(written, scope), written.text.span());
            let (extension, diagnostics) =
                (&resolver.data.extension, &mut resolver.evaluator.diagnostics);
            let code = |atom: &Atom| match *atom {
                Atom::Data(predicate) => Some(&extension.predicates[predicate].0),
                _ => None,
            };
            let codes: Option<Vec<&Code>> = guard.atoms().map(code).collect();
            let Some(codes) = codes.filter(|_| extension.inputs_in_formula(&guard).is_empty())
            else {
                let message =
                    "an invariant tests only clocks and variables, and no input, signal or node";
                diagnostics.error(span, message);
                continue;
            };
            let holds_at_start = |atom: &Atom| {
                code(atom).is_some_and(|code| {
                    let mut start = Interpreter::with(extension, extension.initial.clone(), ());
                    start.value(code).is_ok_and(|value| value != 0)
                })
            };
            if extension.continuous.is_some() {
                diagnostics
                    .error(span, "an invariant needs time in steps, and here it is continuous");
            } else if declarations.model.machines[machine].initial.contains(&node)
                && !guard.evaluate(&holds_at_start)
            {
                diagnostics.error(
                    span,
                    "the machine can start at this node, and this invariant is false then",
                );
            }
            let position = invariants.all.len();
            for slot in
                BTreeSet::from_iter(codes.iter().flat_map(|code| slots_read(extension, code)))
            {
                invariants.by_slot_read.entry(slot).or_default().push(position);
            }
            invariants.by_node.insert((machine, node), position);
            invariants.all.push(Written { machine, node, guard, span });
        }
        invariants
    }

    pub fn first_span(&self) -> Option<Span> {
        self.all.first().map(|written| written.span)
    }

    /// The guard under which `guard` holds after `effect`, if that can be told.
    fn before(
        &mut self,
        extension: &mut Extension,
        effect: &Effect,
        guard: &Guard,
    ) -> Option<Guard> {
        let mut is_known = true;
        let before = guard.map(&mut |atom| {
            let Atom::Data(predicate) = *atom else { return Formula::Atom(*atom) };
            let (placed, text) = &extension.predicates[predicate];
            let derived = self.derived.binary_search_by_key(&predicate, |entry| entry.0);
            let code = derived.map_or(placed, |position| &self.derived[position].1);
            let Some(before) = effect.before(extension, code) else {
                is_known = false;
                return Formula::Atom(*atom);
            };
            match before.constant() {
                Some(value) => Formula::constant(value != 0),
                None if before == *code => Formula::Atom(*atom),
                None => {
                    let text = format!("next({text})");
                    self.derived.push((extension.predicates.len(), before));
                    extension.predicates.push((constant(0, Type::Bool, Site::default()), text));
                    Formula::Atom(Atom::Data(extension.predicates.len() - 1))
                }
            }
        });
        let is_constant = before.atoms().next().is_none();
        is_known.then(|| {
            if is_constant { Formula::constant(before.evaluate(&|_| false)) } else { before }
        })
    }

    /// The invariants of all but `movers` that read something which `effect` writes.
    fn of_others(&self, movers: &[MachineId], effect: &Effect) -> BTreeSet<usize> {
        let readers = effect.written_slots().filter_map(|slot| self.by_slot_read.get(&slot));
        readers
            .flatten()
            .copied()
            .filter(|&other| !movers.contains(&self.all[other].machine))
            .collect()
    }

    /// The guard under which an edge or a rendezvous breaks no invariant. In lock step that is the invariant of its
    /// target alone, since the other machines move too.
    pub fn admitting(
        &mut self,
        resolver: &mut Resolver<'_>,
        passages: &[Passage<'_>],
        span: Span,
    ) -> Guard {
        if self.all.is_empty() {
            return Formula::constant(true);
        }
        let extension = &mut resolver.data.extension;
        let actions = passages.iter().flat_map(|passage| passage.actions);
        let movers = Vec::from_iter(passages.iter().map(|passage| passage.machine));
        let (mut effect, mut others) = (Effect::of(extension, actions), BTreeSet::new());
        match extension.is_interleaved {
            true => others = self.of_others(&movers, &effect),
            false => effect = effect.with_time(),
        }
        let mut parts = Vec::new();
        let entered = passages.iter().filter_map(|own| self.by_node.get(&(own.machine, own.to)));
        for position in Vec::from_iter(entered.copied().chain(others)) {
            let Written { machine: owner, node, ref guard, .. } = self.all[position];
            let guard = guard.clone();
            let Some(before) = self.before(extension, &effect, &guard) else {
                let text = guard.spelled(Default::default(), &|atom| match *atom {
                    Atom::Data(predicate) => extension.predicates[predicate].1.clone(),
                    _ => String::new(),
                });
                resolver.evaluator.diagnostics.error_with_help(
                    span,
                    format!("csmv cannot tell before this edge is taken whether the invariant `{text}` holds after it"),
                    || Some("set what the invariant reads by assignments, `if` and short loops with constant bounds, and not by a draw; and let the invariant read it directly, not in a function".to_owned()),
                );
                continue;
            };
            // What holds already, and does not change, needs no guard.
            match passages.iter().find(|passage| passage.machine == owner) {
                Some(own) if before != guard || own.from != own.to => parts.push(before),
                None if before != guard => parts.push(implies(at(owner, node), before)),
                _ => {}
            }
        }
        all_of(parts)
    }

    /// Fills in what the model says about time. All its edges must have their guards.
    pub fn complete(mut self, model: &mut Network, diagnostics: &mut Diagnostics) {
        let has_ticks = model.extension.clocks.tick.is_some();
        let tick = Effect::default().with_time();
        for position in 0..self.all.len() {
            let Written { machine, node, ref guard, span } = self.all[position];
            let (text, mut lets_time_pass) = (model.text(guard), guard.clone());
            if has_ticks {
                let before = self.before(&mut model.extension, &tick, &lets_time_pass);
                if before.is_none() {
                    diagnostics.error(
                        span,
                        "an invariant must compare its clocks itself, and not in a function",
                    );
                }
                lets_time_pass = before.unwrap_or(lets_time_pass);
            }
            model.extension.clocks.invariants.push(Invariant {
                machine,
                node,
                lets_time_pass,
                text,
            });
        }
        if !self.all.is_empty() && (has_ticks || !model.extension.is_interleaved) {
            let invariants = model.extension.clocks.invariants.iter();
            let allows =
                |own: &Invariant| implies(at(own.machine, own.node), own.lets_time_pass.clone());
            model.extension.clocks.time_can_pass = Some(all_of(invariants.map(allows)));
            if has_ticks {
                model.extension.clocks.may_be_locked = Some(self.may_be_locked(model));
                self.warn_of_forced_inputs(model, diagnostics);
            }
        }
        for (predicate, code) in self.derived {
            model.extension.predicates[predicate].0 = code;
        }
    }

    /// Some machine holds up time, and has no enabled edge that brings the end of that nearer. An
    /// edge does so if it makes no other machine hold up time, and if its own machine then either
    /// lets time pass, or can never come back without passing a node that has no invariant.
    fn may_be_locked(&mut self, model: &mut Network) -> Guard {
        let invariants = model.extension.clocks.invariants.clone();
        let edges_of = |own: &Invariant| &model.machines[own.machine].nodes[own.node].edges;
        let mut graph: DiGraphMap<usize, ()> = DiGraphMap::new();
        for (position, own) in invariants.iter().enumerate() {
            graph.add_node(position);
            for target in
                edges_of(own).iter().filter_map(|edge| self.by_node.get(&(own.machine, edge.to)))
            {
                graph.add_edge(position, *target, ());
            }
        }
        let mut component = vec![0; invariants.len()];
        for (number, members) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
            members.into_iter().for_each(|member| component[member] = number);
        }
        let mut suspects = Vec::new();
        for (position, own) in invariants.iter().enumerate() {
            let mut can_leave = Vec::new();
            for edge in &model.machines[own.machine].nodes[own.node].edges {
                let effect = Effect::of(&model.extension, model.actions_of(own.machine, edge));
                let sides = model.sides(own.machine, edge).map(|side| (side.machine, side.edge.to));
                let (movers, targets): (Vec<_>, Vec<_>) = sides.map(|side| (side.0, side)).unzip();
                let mut parts = vec![Some(junction(Operator::Or, edge.guards.iter().cloned()))];
                let extension = &mut model.extension;
                for target in targets {
                    let Some(&target) = self.by_node.get(&target) else { continue };
                    let Invariant { machine, ref lets_time_pass, .. } = invariants[target];
                    if machine != own.machine || component[target] == component[position] {
                        parts.push(self.before(extension, &effect, lets_time_pass));
                    }
                }
                for other in self.of_others(&movers, &effect) {
                    let Invariant { machine, node, ref lets_time_pass, .. } = invariants[other];
                    let already = all_of([at(machine, node), lets_time_pass.clone()]);
                    let still = self.before(extension, &effect, lets_time_pass);
                    parts.push(still.map(|still| implies(already, still)));
                }
                can_leave.extend(parts.into_iter().collect::<Option<Vec<_>>>().map(all_of));
            }
            let can_leave = junction(Operator::Or, can_leave);
            // The invariant holds in every reachable state. To say so spares the search for that.
            suspects.push(all_of([
                at(own.machine, own.node),
                self.all[position].guard.clone(),
                own.lets_time_pass.clone().under(Operator::Not),
                can_leave.under(Operator::Not),
            ]));
        }
        junction(Operator::Or, suspects)
    }

    fn warn_of_forced_inputs(&self, model: &Network, diagnostics: &mut Diagnostics) {
        let input_of = |guard: &Guard| {
            let signals = signals_in([guard]).into_iter().map(|id| &model.signals[id]);
            let typed = model.extension.inputs_in_formula(guard).into_iter();
            (signals.filter(|signal| signal.is_input).map(|signal| &signal.name))
                .chain(typed.map(|input| &model.extension.inputs[input].name))
                .next()
        };
        let mut warned = Vec::new();
        for (written, own) in self.all.iter().zip(&model.extension.clocks.invariants) {
            let guards = model.machines[own.machine].nodes[own.node].guards();
            if let Some(&[name, ..]) = guards.map(input_of).collect::<Option<Vec<_>>>().as_deref()
                && own.lets_time_pass != written.guard
                && !warned.contains(&written.span)
            {
                let message = format!(
                    "every edge from this node tests an input, so this invariant is also an assumption: time waits for `{name}`"
                );
                diagnostics.warning(*warned.push_mut(written.span), message);
            }
        }
    }
}
