//! Adds each instance's assignments and constraints to the program, and checks that they fit.

use rustc_hash::FxHashMap;

use super::ast::{AssignmentTime, ModuleItem, TermId};
use super::names::{Entity, InstanceId, ModuleFlattener, Referent, joined};
use super::typing::common_type;
use crate::base::Span;
use crate::base::limits::deeper;
use crate::model::program::{
    Assignment, Expr, ExprId, ExprOp, ExprType, Lifetime, Program, ProgramVariableId,
};
use crate::model::value::ProgramValue;

/// What an expression may read besides the state.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum ReadAccess {
    State,
    Inputs,
    NextState,
}

impl ModuleFlattener<'_> {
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

    pub fn check_access(
        &mut self,
        value: ExprId,
        access: ReadAccess,
        section: &str,
        span: Span,
    ) -> Option<ExprId> {
        let expr = &self.builder.program.exprs[value];
        if expr.reads_next && access < ReadAccess::NextState {
            self.builder.fail(span, format!("`next` cannot be used in {section}"))
        } else if expr.reads_input && access < ReadAccess::Inputs {
            self.builder.fail(span, format!("an input variable or `running` belongs to a step, and cannot be used in {section}"))
        } else {
            Some(value)
        }
    }

    pub fn constraint(
        &mut self,
        term: TermId,
        instance: InstanceId,
        access: ReadAccess,
        keyword: &str,
    ) -> Option<ExprId> {
        let condition = self.condition(term, instance)?;
        self.check_access(condition, access, &format!("`{keyword}`"), self.span(term))
    }

    fn behaviour(&mut self, item: &ModuleItem, instance: InstanceId, runs: ExprId) -> Option<()> {
        match *item {
            // A define that nothing uses is resolved too, so that its errors are reported.
            ModuleItem::Define(name, _) => {
                let referent = self.referent(name, instance)?;
                if matches!(&referent, Referent::Named(full) if !self.entities.contains_key(full)) {
                    self.value_at(referent.clone(), self.span(name))?;
                }
                self.note_condition(name, instance, &referent);
            }
            ModuleItem::Assign(time, target, value) => {
                let (referents, spans) = (
                    [target, value].map(|term| self.referent(term, instance)),
                    [target, value].map(|term| self.span(term)),
                );
                let [Some(target), Some(value)] = referents else { return None };
                self.assign(time, [target, value], spans, runs)?;
            }
            ModuleItem::Constraint(keyword @ ("INIT" | "INVAR"), term) => {
                let condition = self.constraint(term, instance, ReadAccess::State, keyword)?;
                let Program { init, invar, .. } = &mut self.builder.program;
                if keyword == "INIT" { init } else { invar }.push(condition);
            }
            ModuleItem::Constraint(keyword @ "TRANS", term) => {
                let condition = self.constraint(term, instance, ReadAccess::NextState, keyword)?;
                self.builder.program.trans.push(condition);
            }
            ModuleItem::Constraint(keyword, term) => {
                let condition = self.constraint(term, instance, ReadAccess::Inputs, keyword)?;
                let always = self.builder.constant(ProgramValue::Truth(true), self.span(term));
                self.builder.program.fairness.push([always, condition]);
            }
            ModuleItem::Compassion(terms) => {
                let [trigger, response] = terms
                    .map(|term| self.constraint(term, instance, ReadAccess::Inputs, "COMPASSION"));
                self.builder.program.fairness.push([trigger?, response?]);
            }
            _ => {}
        }
        Some(())
    }

    /// Keeps the name of a define that `compare` can observe.
    fn note_condition(
        &mut self,
        name: TermId,
        instance: InstanceId,
        referent: &Referent,
    ) -> Option<()> {
        let value = match referent {
            Referent::Value(value) => *value,
            Referent::Named(full) if let Some(Entity::Value(value)) = self.entities.get(full) => {
                *value
            }
            _ => return None,
        };
        let Expr { ty, is_set, reads_next, reads_input, .. } = self.builder.program.exprs[value];
        let name = joined(&self.instances[instance.index()].path, &self.literal_name(name)?);
        let is_condition = ty == ExprType::Boolean && !(is_set || reads_next || reads_input);
        is_condition.then(|| self.builder.program.conditions_by_name.push((name, value)))
    }

    fn assign(
        &mut self,
        time: AssignmentTime,
        [target, value]: [Referent; 2],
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
            return indices.into_iter().zip(others).try_for_each(|(target_index, value_index)| {
                let [target_index, value_index] = [target_index, value_index]
                    .map(|index| self.builder.constant(ProgramValue::Integer(index), span));
                let elements = [
                    self.element(target.clone(), target_index, span)?,
                    self.element(value.clone(), value_index, value_span)?,
                ];
                self.assign(time, elements, spans, runs)
            });
        }
        let (id, value) = (self.variable_at(target, span), self.value_at(value, value_span));
        let (id, access) = (
            id?,
            if time == AssignmentTime::Next { ReadAccess::NextState } else { ReadAccess::State },
        );
        let value = self.check_access(
            value?,
            access,
            if time == AssignmentTime::Init {
                "`init`"
            } else {
                "an assignment to the present value"
            },
            value_span,
        )?;

        let (variable, given) =
            (&self.builder.program.variables[id], self.builder.program.exprs[value].ty);
        let (name, ty) = (&variable.name, variable.domain.ty());
        let is_taken = variable.always.is_some()
            || match time {
                AssignmentTime::Always => variable.assignments().next().is_some(),
                AssignmentTime::Init => variable.init.is_some(),
                AssignmentTime::Next => variable.next.iter().any(|next| next.0 == runs),
            };
        if variable.lifetime == Lifetime::Input {
            return self
                .builder
                .fail(span, format!("the input variable `{name}` cannot be assigned"));
        } else if variable.lifetime == Lifetime::Frozen && time != AssignmentTime::Init {
            return self.builder.fail(
                span,
                format!("the frozen variable `{name}` can be assigned only by `init`"),
            );
        } else if is_taken {
            return self.builder.fail(span, format!("`{name}` is assigned twice"));
        } else if common_type(ty, given).is_none()
            || ty != given && ty != ExprType::Mixed && given != ExprType::Mixed
        {
            let message = format!(
                "`{name}` is {ty}, and cannot be assigned {}",
                self.builder.describe(value)
            );
            return self.builder.mismatch(value_span, message, Some(ty), &[value]);
        }
        let (variable, assignment) =
            (&mut self.builder.program.variables[id], Assignment { value, span });
        match time {
            AssignmentTime::Always => variable.always = Some(assignment),
            AssignmentTime::Init => variable.init = Some(assignment),
            AssignmentTime::Next => variable.next.push((runs, assignment)),
        }
        Some(())
    }
}

/// A depth-first search for a cycle among the assignments that fix one state: the initial state,
/// or the next state after a step of one process.
struct CycleSearch<'p> {
    program: &'p Program,
    runs: ExprId,
    /// By expression and time: false while it is on the search stack, and true once it is finished.
    visited: FxHashMap<(ExprId, u8), bool>,
    path: Vec<String>,
}

/// The span and a description of assignments that depend on each other within one state.
fn circular_assignment(program: &Program, runs: ExprId) -> Option<(Span, String)> {
    let mut search = CycleSearch { program, runs, visited: FxHashMap::default(), path: Vec::new() };
    program.variable_ids().find_map(|id| {
        [AssignmentTime::Init, AssignmentTime::Next]
            .into_iter()
            .find_map(|time| search.variable(id, time))
    })
}

impl CycleSearch<'_> {
    fn variable(&mut self, id: ProgramVariableId, time: AssignmentTime) -> Option<(Span, String)> {
        let variable = &self.program.variables[id];
        let name = &variable.name;
        let next = || variable.next.iter().find(|next| next.0 == self.runs);
        let (assignment, label, inner) = match (variable.always, time) {
            (Some(always), _) => (always, name.clone(), time),
            (None, AssignmentTime::Init) => {
                (variable.init?, format!("init({name})"), AssignmentTime::Init)
            }
            // Its expression reads the present state, which is settled, up to each `next`.
            (None, _) => (next()?.1, format!("next({name})"), AssignmentTime::Always),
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

    fn expr(&mut self, id: ExprId, time: AssignmentTime, span: Span) -> Option<(Span, String)> {
        let expr = &self.program.exprs[id];
        if time == AssignmentTime::Always && !expr.reads_next {
            return None;
        }
        match self.visited.insert((id, time as u8), false) {
            Some(false) => {
                return Some((
                    span,
                    format!("a circular definition, through {}", self.path.join(" -> ")),
                ));
            }
            Some(true) => {}
            None => {
                let inner = if expr.op == ExprOp::Next { AssignmentTime::Next } else { time };
                let found = deeper(|| match expr.op {
                    ExprOp::Variable(variable) => self.variable(variable, time),
                    _ => expr.operands.iter().find_map(|&operand| self.expr(operand, inner, span)),
                });
                if found.is_some() {
                    return found;
                }
            }
        }
        self.visited.insert((id, time as u8), true);
        None
    }
}
