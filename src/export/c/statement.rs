//! Translates the model's actions and functions.

use super::body::BodyBuilder;
use super::function::CFunction;
use super::names::identifier;
use super::print::type_name;
use super::runtime::Helper;
use super::syntax::{CExpr, CStatement, Record};
use crate::model::code::{Action, Code, CodeKind, DataVariableId, LValue, Type, expressions, real};

impl BodyBuilder<'_> {
    /// Gives a local its C name, and returns its type and that name.
    fn declare(&mut self, local: usize) -> String {
        let (name, ty) = &self.model.extension.locals[local];
        let name = self.names.fresh(&identifier(if name.is_empty() { "position" } else { name }));
        self.locals.insert(local, name.clone());
        format!("{} {name}", type_name(*ty))
    }

    fn ignore_if_unread(&mut self, local: usize) {
        if !self.read_locals.contains(&local) {
            self.statements.push(CStatement::ignore(&self.locals[&local]));
        }
    }

    /// Adds a whole action, or the body of a function.
    pub fn add_actions(&mut self, actions: &[Action]) {
        let read_local = |code: &Code| match code.kind {
            CodeKind::Read(LValue::Local(local)) => Some(local),
            _ => None,
        };
        self.read_locals.extend(expressions(actions).flat_map(Code::parts).filter_map(read_local));
        actions.iter().for_each(|action| self.add_action(action));
    }

    /// Translates the model's function with this index.
    pub fn into_model_function(mut self, index: usize) -> CFunction {
        let function = &self.model.extension.functions[index];
        let parameters: Vec<String> =
            function.parameters.iter().map(|&local| self.declare(local)).collect();
        self.result = function.returns.map(|_| function.result);
        let ((), body) = self.capture(|body| body.add_actions(&function.body));
        function.parameters.iter().for_each(|&local| self.ignore_if_unread(local));
        self.statements.extend(body);
        if function.returns.is_some() && function.body.last() != Some(&Action::Return) {
            self.statements.push(CStatement::Return(Some(CExpr::leaf(0))));
        }
        let returns = function.returns.map_or("void", type_name);
        CFunction::internal(returns, &self.symbols.functions[index], &parameters, self.statements)
    }

    fn block(&mut self, actions: &[Action]) -> Vec<CStatement> {
        let add_all = |body: &mut Self| actions.iter().for_each(|action| body.add_action(action));
        crate::base::limits::deeper(|| self.capture(add_all).1)
    }

    fn add_action(&mut self, action: &Action) {
        let statement = match action {
            Action::Assign(place, value, _) => return self.add_assignment(place, value),
            Action::Evaluate(call) => CStatement::Evaluate(self.value(call)),
            Action::If(test, then, otherwise) => {
                CStatement::If(self.test(test), self.block(then), self.block(otherwise))
            }
            Action::Loop { test, body, step, .. } => self.bounded_loop(test, body, step),
            Action::Break => CStatement::Break,
            Action::Continue => CStatement::Continue,
            // The assignment to the result has returned already.
            Action::Return if self.result.is_some() => return,
            Action::Return => CStatement::Return(None),
        };
        self.statements.push(statement);
    }

    /// A loop that counts its rounds, and faults when there are too many.
    fn bounded_loop(&mut self, test: &Code, body: &[Action], step: &[Action]) -> CStatement {
        let (counter, declared) = (self.names.fresh("rounds"), self.locals.len());
        let ((test, before_test), step) = (self.capture(|body| body.test(test)), self.block(step));
        let may_repeat = CExpr::helper(Helper::MayRepeat, [CExpr::leaf(&counter).prefixed("&")]);
        let test = CExpr::all([test, may_repeat]);
        let needs_no_statements = before_test.is_empty() && self.locals.len() == declared;
        let (test, step, mut statements) = match &step[..] {
            [] if needs_no_statements => (Some(test), None, Vec::new()),
            [CStatement::Evaluate(step)] if needs_no_statements => {
                (Some(test), Some(step.clone()), Vec::new())
            }
            // The step goes at the top of the body, where `continue` does not skip it.
            _ => {
                let is_repeat = CExpr::leaf(&counter).compare(">", CExpr::leaf(0));
                let mut head = vec![CStatement::when(is_repeat, step)];
                head.extend(before_test);
                head.push(CStatement::when(test.negated(), [CStatement::Break]));
                (None, None, head)
            }
        };
        statements.extend(self.block(body));
        CStatement::For { counter, test, step, body: statements }
    }

    fn add_assignment(&mut self, place: &LValue, code: &Code) {
        let value = if code.ty == Type::Bool { self.test(code) } else { self.value(code) };
        match *place {
            LValue::Local(local) if self.result == Some(local) => {
                self.statements.push(CStatement::Return(Some(value)))
            }
            LValue::Local(local) if let Some(message) = self.message(local) => {
                self.statements.push(CStatement::assign(message, value))
            }
            LValue::Local(local) if self.locals.contains_key(&local) => {
                self.statements.push(CStatement::assign(CExpr::leaf(&self.locals[&local]), value))
            }
            LValue::Local(local) => {
                let variable = self.declare(local);
                self.statements.push(CStatement::Declare(variable, Some(value)));
                self.ignore_if_unread(local);
            }
            LValue::Slot(id, _) | LValue::Element(id, _) => {
                let (symbols, indices) = (self.symbols, self.indices(id, place));
                let target = symbols.element(Record::Next, id, indices.clone());
                let read = self.enum_read_by(code);
                let value = match symbols.constants_of(id) {
                    own @ Some(_) if own == read => value.revealed(),
                    _ => symbols.in_names(id, self.in_range(id, code, value)),
                };
                self.statements.push(CStatement::assign(target, value));
                if self.buffered.contains(&id) {
                    let flag = symbols.element(Record::Wrote, id, indices);
                    self.statements.push(CStatement::assign(flag, CExpr::leaf(true)));
                }
            }
        }
    }

    /// `value`, which translates `code`, with a range check if it may not fit the variable.
    fn in_range(&self, id: DataVariableId, code: &Code, value: CExpr) -> CExpr {
        let variable = &self.model.extension.variables[id];
        let is_real = variable.ty == Type::Real;
        let range = [0, 1].map(|end| {
            let as_real = |bound| if is_real { real(bound) } else { bound as f64 };
            variable.bounds[end].map_or([f64::MIN, f64::MAX][end], as_real)
        });
        let is_unbounded = variable.ty == Type::Bool || variable.bounds == [None; 2];
        if is_unbounded || self.is_within(code, &value, range) {
            return value;
        }
        let (helper, open_ends) = if is_real {
            (Helper::RealInRange, ["-HUGE_VAL", "HUGE_VAL"])
        } else {
            (Helper::InRange, ["INT64_MIN", "INT64_MAX"])
        };
        let [low, high] = [0, 1].map(|end| match variable.bounds[end] {
            Some(bound) => CExpr::literal(bound, variable.ty),
            None => CExpr::leaf(open_ends[end]),
        });
        CExpr::helper(helper, [value, low, high])
    }
}
