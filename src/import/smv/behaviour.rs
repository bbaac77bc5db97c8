//! Adds each instance's assignments and constraints to the program, and checks that they fit.

use rustc_hash::FxHashMap;

use super::ast::{Item, Moment, TermId};
use super::names::{Flattener, InstanceId, Place};
use super::typing::common_type;
use crate::base::Span;
use crate::base::limits::deeper;
use crate::model::program::{Assignment, ExprId, Lifetime, Op, Program, Type, VariableId};
use crate::model::value::Value;

/// What an expression may read besides the state.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reach {
    State,
    Inputs,
    NextState,
}

impl Flattener<'_> {
    /// `running` has, for each process, the condition that it runs.
    pub fn add_behaviour(&mut self, running: &[ExprId]) {
        for instance in (0..self.instances.len()).map(InstanceId::from_index) {
            for item in self.instances[instance.index()].items.clone() {
                self.behaviour(item, instance, running[self.instances[instance.index()].process]);
            }
        }
        if !self.builder.diagnostics.has_errors() {
            let cycle =
                running.iter().find_map(|&runs| circular_assignment(&self.builder.program, runs));
            cycle.map(|(span, message)| self.builder.fail::<()>(span, message));
        }
    }

    pub fn within_reach(
        &mut self,
        value: ExprId,
        reach: Reach,
        place: &str,
        span: Span,
    ) -> Option<ExprId> {
        let expr = &self.builder.program.exprs[value];
        if expr.reads_next && reach < Reach::NextState {
            self.builder.fail(span, format!("`next` cannot be used in {place}"))
        } else if expr.reads_input && reach < Reach::Inputs {
            self.builder.fail(span, format!("an input variable or `running` belongs to a step, and cannot be used in {place}"))
        } else {
            Some(value)
        }
    }

    pub fn constraint(
        &mut self,
        term: TermId,
        instance: InstanceId,
        reach: Reach,
        keyword: &str,
    ) -> Option<ExprId> {
        let condition = self.condition(term, instance)?;
        self.within_reach(condition, reach, &format!("`{keyword}`"), self.span(term))
    }

    fn behaviour(&mut self, item: &Item, instance: InstanceId, runs: ExprId) -> Option<()> {
        match *item {
            // One that nothing uses must make sense too.
            Item::Define(name, _) => {
                let place = self.place(name, instance)?;
                if matches!(&place, Place::Named(full) if !self.entities.contains_key(full)) {
                    self.value_at(place, self.span(name))?;
                }
            }
            Item::Assign(moment, target, value) => {
                let (places, spans) = (
                    [target, value].map(|term| self.place(term, instance)),
                    [target, value].map(|term| self.span(term)),
                );
                let [Some(target), Some(value)] = places else { return None };
                self.assign(moment, [target, value], spans, runs)?;
            }
            Item::Constraint(keyword @ ("INIT" | "INVAR"), term) => {
                let condition = self.constraint(term, instance, Reach::State, keyword)?;
                let Program { init, invar, .. } = &mut self.builder.program;
                if keyword == "INIT" { init } else { invar }.push(condition);
            }
            Item::Constraint(keyword @ "TRANS", term) => {
                let condition = self.constraint(term, instance, Reach::NextState, keyword)?;
                self.builder.program.trans.push(condition);
            }
            Item::Constraint(keyword, term) => {
                let condition = self.constraint(term, instance, Reach::Inputs, keyword)?;
                let always = self.builder.constant(Value::Truth(true), self.span(term));
                self.builder.program.fairness.push([always, condition]);
            }
            Item::Compassion(terms) => {
                let [trigger, response] =
                    terms.map(|term| self.constraint(term, instance, Reach::Inputs, "COMPASSION"));
                self.builder.program.fairness.push([trigger?, response?]);
            }
            _ => {}
        }
        Some(())
    }

    fn assign(
        &mut self,
        moment: Moment,
        [target, value]: [Place; 2],
        spans: [Span; 2],
        runs: ExprId,
    ) -> Option<()> {
        let [span, value_span] = spans;
        if let Some(indices) = self.indices(&target) {
            let others = self.indices(&value).filter(|others| others.len() == indices.len());
            let others = others.or_else(|| {
                self.builder
                    .fail(value_span, "an array can be assigned only an array of the same size")
            })?;
            return indices.into_iter().zip(others).try_for_each(|(own, other)| {
                let [own, other] =
                    [own, other].map(|index| self.builder.constant(Value::Integer(index), span));
                let elements = [
                    self.element(target.clone(), own, span)?,
                    self.element(value.clone(), other, value_span)?,
                ];
                self.assign(moment, elements, spans, runs)
            });
        }
        let (id, value) = (self.variable_at(target, span), self.value_at(value, value_span));
        let (id, reach) =
            (id?, if moment == Moment::Next { Reach::NextState } else { Reach::State });
        let value = self.within_reach(
            value?,
            reach,
            if moment == Moment::Init { "`init`" } else { "an assignment to the present value" },
            value_span,
        )?;

        let (variable, given) =
            (&self.builder.program.variables[id], self.builder.program.exprs[value].ty);
        let (name, ty) = (&variable.name, variable.domain.ty());
        let is_taken = variable.always.is_some()
            || match moment {
                Moment::Always => variable.assignments().next().is_some(),
                Moment::Init => variable.init.is_some(),
                Moment::Next => variable.next.iter().any(|next| next.0 == runs),
            };
        if variable.lifetime == Lifetime::Input {
            return self
                .builder
                .fail(span, format!("the input variable `{name}` cannot be assigned"));
        } else if variable.lifetime == Lifetime::Frozen && moment != Moment::Init {
            return self.builder.fail(
                span,
                format!("the frozen variable `{name}` can be assigned only by `init`"),
            );
        } else if is_taken {
            return self.builder.fail(span, format!("`{name}` is assigned twice"));
        } else if common_type(ty, given).is_none()
            || ty != given && ty != Type::Mixed && given != Type::Mixed
        {
            let message = format!(
                "`{name}` is {ty}, and cannot be assigned {}",
                self.builder.describe(value)
            );
            return self.builder.mismatch(value_span, message, &[value]);
        }
        let (variable, assignment) =
            (&mut self.builder.program.variables[id], Assignment { value, span });
        match moment {
            Moment::Always => variable.always = Some(assignment),
            Moment::Init => variable.init = Some(assignment),
            Moment::Next => variable.next.push((runs, assignment)),
        }
        Some(())
    }
}

/// Follows what assignments read, at the start or in a step of one process.
struct CycleSearch<'p> {
    program: &'p Program,
    runs: ExprId,
    /// By expression and moment: whether its search has ended.
    visited: FxHashMap<(ExprId, u8), bool>,
    path: Vec<String>,
}

/// The place and a description of assignments that depend on each other within one state.
fn circular_assignment(program: &Program, runs: ExprId) -> Option<(Span, String)> {
    let mut search = CycleSearch { program, runs, visited: FxHashMap::default(), path: Vec::new() };
    program.variable_ids().find_map(|id| {
        [Moment::Init, Moment::Next].into_iter().find_map(|moment| search.variable(id, moment))
    })
}

impl CycleSearch<'_> {
    fn variable(&mut self, id: VariableId, moment: Moment) -> Option<(Span, String)> {
        let variable = &self.program.variables[id];
        let name = &variable.name;
        let next = || variable.next.iter().find(|next| next.0 == self.runs);
        let (assignment, label, inner) = match (variable.always, moment) {
            (Some(always), _) => (always, name.clone(), moment),
            (None, Moment::Init) => (variable.init?, format!("init({name})"), Moment::Init),
            // Its expression reads the present state, which is settled, up to each `next`.
            (None, _) => (next()?.1, format!("next({name})"), Moment::Always),
        };
        if self.visited.get(&(assignment.value, inner as u8)) == Some(&false) {
            let start = self.path.iter().position(|earlier| *earlier == label).unwrap_or_default();
            return Some((
                assignment.span,
                format!("a circular definition: {} -> {label}", self.path[start..].join(" -> ")),
            ));
        }
        self.path.push(label);
        let found = self.expr(assignment.value, inner, assignment.span);
        self.path.pop();
        found
    }

    fn expr(&mut self, id: ExprId, moment: Moment, span: Span) -> Option<(Span, String)> {
        let expr = &self.program.exprs[id];
        if moment == Moment::Always && !expr.reads_next {
            return None;
        }
        match self.visited.insert((id, moment as u8), false) {
            Some(false) => {
                return Some((
                    span,
                    format!("a circular definition, through {}", self.path.join(" -> ")),
                ));
            }
            Some(true) => {}
            None => {
                let inner = if expr.op == Op::Next { Moment::Next } else { moment };
                let found = deeper(|| match expr.op {
                    Op::Variable(variable) => self.variable(variable, moment),
                    _ => expr.operands.iter().find_map(|&operand| self.expr(operand, inner, span)),
                });
                if found.is_some() {
                    return found;
                }
            }
        }
        self.visited.insert((id, moment as u8), true);
        None
    }
}
