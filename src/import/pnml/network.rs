//! A place/transition net as a network: a variable for each place, and one machine whose only node
//! has an edge for each transition.

use rustc_hash::FxHashMap;

use super::firing::FlatNet;
use super::objects::Objects;
use super::sorts::components;
use crate::base::Span;
use crate::base::cancellation::checkpoint;
use crate::base::unique_names::Names;
use crate::model::code::{Action, Code, CodeKind, DataVariableId, LValue, Op, Site, Type, Word};
use crate::model::{
    Atom, DataVariable, Edge, EdgeFairness, Extension, FiringRule, Formula, Guard, Machine,
    Network, Node, NodeId, Notation, Operator, quote_if_needed,
};

pub fn number(value: Word, span: Span) -> Code {
    Code { kind: CodeKind::Constant(value), ty: Type::Int, site: Site(span) }
}

fn place(slot: usize) -> LValue {
    LValue::Slot(DataVariableId::from_index(slot), slot)
}

pub fn tokens_on(slot: usize, span: Span) -> Code {
    Code { kind: CodeKind::Read(place(slot)), ty: Type::Int, site: Site(span) }
}

pub fn applied(op: Op, left: Code, right: Code) -> Code {
    let ty = if op.is_comparison() { Type::Bool } else { Type::Int };
    Code { site: left.site, kind: CodeKind::Apply(op, Box::new([left, right])), ty }
}

/// A condition on one place under which a transition is enabled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlaceTest {
    slot: usize,
    tokens: Word,
    inhibits: bool,
}

impl PlaceTest {
    pub fn code(self, span: Span) -> Code {
        let op = if self.inhibits { Op::Less } else { Op::AtLeast };
        applied(op, tokens_on(self.slot, span), number(self.tokens, span))
    }

    fn text(self, extension: &Extension) -> String {
        let name = quote_if_needed(&extension.variables[self.slot].name);
        format!("{{{name} {} {}}}", if self.inhibits { "<" } else { ">=" }, self.tokens)
    }
}

pub fn tests(rule: &FiringRule) -> impl Iterator<Item = PlaceTest> {
    let test =
        |inhibits| move |&(slot, tokens): &(usize, Word)| PlaceTest { slot, tokens, inhibits };
    rule.needs.iter().map(test(false)).chain(rule.inhibitors.iter().map(test(true)))
}

pub fn network(objects: &Objects<'_>, net: &FlatNet, span: Span) -> Network {
    let mut extension =
        Extension { is_interleaved: true, steps_take_edges: true, ..Extension::default() };
    let mut names = Names::default();
    for (slot, place) in net.places.iter().enumerate() {
        let declared = &objects.places[place.declared];
        let indices = components(&net.sorts[place.declared], place.colour);
        let name =
            indices.iter().fold(declared.name.clone(), |name, index| name + "[" + index + "]");
        checkpoint(2 * (size_of::<DataVariable>() + name.len()));
        extension.initial.push(place.tokens);
        extension.variables.push(DataVariable {
            name: names.fresh(&name),
            ty: Type::Int,
            owner: None,
            first_slot: slot,
            size: None,
            bounds: [Some(0), None],
            span: declared.element.span(),
            leaf_of: None,
        });
    }
    let (only_node, mut predicates) = (NodeId::from_index(0), FxHashMap::default());
    let (mut edges, mut edge_names) = (Vec::with_capacity(net.transitions.len()), Vec::new());
    for transition in &net.transitions {
        let (declared, rule) = (&objects.transitions[transition.declared], &transition.rule);
        let span = declared.element.span();
        let action = action(rule, span);
        checkpoint(
            size_of::<Edge>()
                + 2 * size_of_val(&action[..])
                + rule.needs.len() * size_of::<Guard>(),
        );
        edge_names
            .extend((edge_names.last() != Some(&declared.name)).then(|| declared.name.clone()));
        edges.push(Edge {
            name: Some(declared.name.clone()),
            selection: transition.binding.clone(),
            guards: vec![guard(rule, span, &mut extension, &mut predicates)],
            action,
            ..Edge::new(only_node, EdgeFairness::None, span)
        });
    }
    let machine = Machine {
        name: names.fresh("net"),
        nodes: vec![Node { name: "running".to_owned(), edges, span, ..Node::default() }],
        initial: vec![only_node],
        must_move: false,
        span,
    };
    Network {
        notation: Notation::Csm,
        machines: vec![machine],
        edge_names,
        extension,
        ..Network::default()
    }
}

/// Transitions share their `predicates`.
fn guard(
    rule: &FiringRule,
    span: Span,
    extension: &mut Extension,
    predicates: &mut FxHashMap<PlaceTest, usize>,
) -> Guard {
    let atoms = tests(rule).map(|test| {
        let predicate = predicates.entry(test).or_insert_with(|| {
            checkpoint(4 * size_of::<Code>());
            extension.predicates.push((test.code(span), test.text(extension)));
            extension.predicates.len() - 1
        });
        Formula::Atom(Atom::Data(*predicate))
    });
    Formula::Apply(Operator::And, atoms.collect())
}

fn action(rule: &FiringRule, span: Span) -> Vec<Action> {
    let changes = rule.changes.iter().map(|&(slot, change)| {
        (slot, applied(Op::Add, tokens_on(slot, span), number(change, span)))
    });
    let resets = rule.resets.iter().map(|&(slot, tokens)| (slot, number(tokens, span)));
    changes
        .chain(resets)
        .map(|(slot, value)| Action::Assign(place(slot), value, Site(span)))
        .collect()
}
