//! Generates a function for each machine, which takes that machine's part of a step.

use std::collections::BTreeSet;
use std::path::Path;

use super::arithmetic::in_width;
use super::definition::Access;
use super::interval::Interval;
use super::layout::{CType, constant_wait};
use super::logic::{constant_of, simplify_chain};
use super::translator::{Body, Operand, Translator};
use crate::base::Span;
use crate::export::c::integer::Integer;
use crate::export::c::names::identifier;
use crate::export::c::syntax::{CExpr, CStatement, Precedence, Record};
use crate::model::code::{Action, Code, DataVariableId, Type, nested};
use crate::model::{Atom, Edge, Formula, MachineId, Node, NodeId, Operator, Side};

impl Translator<'_> {
    /// Such as `pump.csm:12`.
    pub fn place_of(&self, span: Span) -> String {
        let file = Path::new(self.sources.name(span.file)).file_name().unwrap_or_default();
        format!("{}:{}", file.to_string_lossy(), self.sources.line(span))
    }

    /// An action with a `return` gets a function, so that the `return` ends only the action.
    pub fn action(&mut self, actions: &[Action], name: &str) {
        self.body.locals.clear();
        if !nested(actions).any(|action| *action == Action::Return) {
            return self.actions(actions);
        }
        let ((), body) = self
            .within(Body { written: self.body.written.clone(), ..Body::default() }, |translator| {
                translator.actions(actions)
            });
        let name = self.globals.fresh(&identifier(name));
        let call = self.procedure(name, body, None);
        self.push(call);
    }

    /// The steps that remain of a delay of `steps` after the first.
    fn remaining(&mut self, steps: &Code, ty: CType) -> CExpr {
        let values = self.ranges.of_code(steps);
        let wide = CType::computing(values);
        let mut whole = match steps.ty {
            Type::Real => {
                let time = self.value(steps, CType::Real);
                let time = self.not_negative(time);
                self.checked("rounded_up", vec![time], CType::Integer(Integer::INT64))
            }
            _ => self.in_range(steps, [Some(0), None], wide),
        };
        if !Interval::bounded([Some(1), None]).includes(values) {
            whole = Access::None.call(&in_width("greatest", wide), vec![whole, CExpr::leaf(1)]);
        }
        self.converted(
            Operand::Typed(CExpr::infix("-", Precedence::Sum, [whole, CExpr::leaf(1)]), wide),
            ty,
        )
    }

    /// Puts the machine at `node` in the next state, and starts the node's delay.
    pub fn arrive(&mut self, id: MachineId, node: NodeId) {
        let layout = self.layout;
        self.push(CStatement::assign(
            CExpr::field(Record::Next, &layout.symbols.machines[id.index()].field),
            layout.node(id, node),
        ));
        let Some((field, ty)) = layout.wait(id) else { return };
        let remaining = match &layout.controller.model.machines[id].nodes[node].delay {
            None => layout.literal(0, ty),
            Some(delay) => constant_wait(layout.extension, delay).map_or_else(
                || self.remaining(&delay.possible, ty),
                |wait| layout.literal(wait, ty),
            ),
        };
        self.push(CStatement::assign(CExpr::field(Record::Next, field), remaining));
    }

    fn take_edge(&mut self, id: MachineId, from: &Node, edge: &Edge) -> Vec<CStatement> {
        let model = &self.layout.controller.model;
        let label = edge.label().map(|label| format!(" ({label})")).unwrap_or_default();
        let comment = format!(
            "{}: {} -> {}{label}",
            self.place_of(edge.span),
            from.name,
            model.machines[id].nodes[edge.to].name
        );
        let body = Body {
            statements: vec![CStatement::Comment(comment)],
            names: self.body.names.clone(),
            written: self.body.written.clone(),
            ..Body::default()
        };
        let take = |translator: &mut Self| {
            for Side { machine, edge, target } in model.sides(id, edge) {
                let name = |relation: &str| {
                    format!("do_{}_{relation}_{}", model.machines[machine].name, target.name)
                };
                translator.action(&edge.action, &name("to"));
                translator.action(&target.entry, &name("enter"));
            }
            model.sides(id, edge).for_each(|side| translator.arrive(side.machine, side.edge.to));
        };
        self.within(body, take).1
    }

    /// `has_turn` is the condition that the machine may move, in an interleaved model.
    fn leave_node(&mut self, id: MachineId, node: &Node, has_turn: Option<&CExpr>) {
        let must_move = self.layout.controller.model.machines[id].must_move;
        let in_turn = |block: Vec<CStatement>| match has_turn {
            Some(has_turn) if !block.is_empty() => vec![CStatement::when(has_turn.clone(), block)],
            _ => block,
        };
        // A machine that must move is at fault in any turn, so there each edge tests the turn.
        let arm = |block: Vec<CStatement>| if must_move { in_turn(block) } else { block };
        let is_enabled = |edge: &Edge| {
            let is_ready = (node.delay.is_some() && !edge.interrupts)
                .then_some(Formula::Atom(Atom::Ready(id)));
            let holds = Formula::Apply(Operator::Or, edge.guards.clone());
            self.edge_guard(&Formula::Apply(
                Operator::And,
                is_ready.into_iter().chain([holds]).collect(),
            ))
        };
        let mut guards = Vec::from_iter(
            node.edges
                .iter()
                .map(is_enabled)
                .zip(&node.edges)
                .filter(|(guard, _)| constant_of(guard) != Some(false)),
        );
        simplify_chain(guards.iter_mut().map(|(guard, _)| guard));
        let certain = guards.iter().position(|(guard, _)| constant_of(guard).is_some());
        let last = certain
            .map(|position| guards.split_off(position)[0].1)
            .or(node.edges.iter().find(|edge| edge.is_else));
        let arms = Vec::from_iter(
            guards.into_iter().map(|(guard, edge)| (guard, arm(self.take_edge(id, node, edge)))),
        );
        let otherwise = match last {
            Some(edge) => arm(self.take_edge(id, node, edge)),
            None if must_move && node.delay.is_some() => {
                vec![CStatement::when(self.is_ready(id), [self.fail("NO_EDGE")])]
            }
            None if must_move => vec![self.fail("NO_EDGE")],
            None => Vec::from_iter(
                (arms.len() > 1).then(|| CStatement::Comment("It stays.".to_owned())),
            ),
        };
        let chain =
            if arms.is_empty() { otherwise } else { vec![CStatement::Chain(arms, otherwise)] };
        self.body.statements.extend(if must_move { chain } else { in_turn(chain) });
    }

    /// Defines the machine's function, and returns the statement that calls it. Its actions may have `written` those.
    pub fn move_machine(
        &mut self,
        id: MachineId,
        written: &BTreeSet<DataVariableId>,
        has_turn: Option<CExpr>,
    ) -> CStatement {
        let (layout, symbols) = (self.layout, &self.layout.symbols.machines[id.index()]);
        let leave = |node: &Node| {
            self.within(Body { written: written.clone(), ..Body::default() }, |translator| {
                translator.leave_node(id, node, has_turn.as_ref())
            })
            .1
        };
        let mut cases = Vec::from_iter(
            symbols
                .nodes
                .iter()
                .cloned()
                .zip(layout.controller.model.machines[id].nodes.iter().map(leave)),
        );
        cases.push(("default".to_owned(), vec![self.fail("CORRUPT_STATE")]));
        let name = self.globals.fresh(&format!("move_{}", symbols.field));
        self.procedure(name, vec![CStatement::Switch(layout.present_node(id), cases)], None)
    }
}
