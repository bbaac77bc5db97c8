//! Translates the model's actions and functions.

use std::collections::BTreeSet;

use super::arithmetic::in_width;
use super::definition::Access;
use super::interval::Interval;
use super::layout::CType;
use super::logic::{constant_of, not};
use super::translator::{Body, Operand, Routine, Translator};
use crate::base::limits::deeper;
use crate::export::c::names::{identifier, word};
use crate::export::c::syntax::{CExpr, CExprKind, CStatement, Record};
use crate::model::code::{Action, Code, DataVariableId, LValue, Type, Word};

fn ends_with_a_jump(statements: &[CStatement]) -> bool {
    matches!(
        statements.last(),
        Some(CStatement::Break | CStatement::Continue | CStatement::Return(_))
    )
}

impl Translator<'_> {
    pub fn has_no_fault(&self) -> CExpr {
        CExpr::field(Record::Work, "fault").compare("==", self.layout.symbols.fault("OK"))
    }

    /// Gives a local its name, and returns its type and that name.
    fn declare(&mut self, local: usize) -> String {
        let written = &self.layout.extension.locals[local].0;
        let name = self.local_name(&identifier(if written.is_empty() { "saved" } else { written }));
        self.body.locals.insert(local, name.clone());
        format!("{} {name}", self.layout.type_name(self.local_type(local)))
    }

    /// Leaves the function after a fault.
    fn give_up(&self) -> CStatement {
        CStatement::Return(
            self.body.result.map(|result| self.layout.literal(0, self.local_type(result))),
        )
    }

    /// A function is defined once for each way to read its variables: a guard reads the present state.
    fn routine(&mut self, position: usize) -> Routine {
        let (function, usage) =
            (&self.layout.extension.functions[position], &self.ranges.usages[position]);
        let written: BTreeSet<DataVariableId> = &usage.reads & &self.body.written;
        if let Some(known) = self.functions.get(&(position, written.clone())) {
            return known.clone();
        }
        let result = function.returns.map(|_| function.result);
        let (parameters, body) = self.within(
            Body { written: written.clone(), result, ..Body::default() },
            |translator| {
                let parameters =
                    function.parameters.iter().map(|&local| translator.declare(local)).collect();
                translator.actions(&function.body);
                if result.is_some() && !ends_with_a_jump(&translator.body.statements) {
                    translator.push(translator.give_up());
                }
                parameters
            },
        );
        let returns = result
            .map_or("void".to_owned(), |result| self.layout.type_name(self.local_type(result)));
        let name = self.globals.fresh(&format!("fn_{}", word(&function.name)));
        let routine = self.define(&returns, name, parameters, body, None);
        self.functions.entry((position, written)).or_insert(routine).clone()
    }

    pub fn call(&mut self, position: usize, arguments: &[Code]) -> Operand {
        let (layout, function, operands) =
            (self.layout, &self.layout.extension.functions[position], self.operands(arguments));
        if let Some((command, name)) = layout
            .externals
            .iter()
            .find(|(external, _)| external.function == position && external.returns.is_none())
        {
            let arguments = operands
                .into_iter()
                .zip(&command.parameters)
                .map(|(operand, (_, ty))| self.converted(operand, layout.c_type(ty)));
            let call = CExpr { may_fault: true, ..Access::None.call(name, arguments.collect()) };
            self.push(CStatement::when(self.has_no_fault(), [CStatement::Evaluate(call)]));
            return Operand::Known(0);
        }
        let arguments = operands
            .into_iter()
            .zip(&function.parameters)
            .map(|(operand, &local)| self.converted(operand, self.local_type(local)))
            .collect();
        let Routine { name, access } = self.routine(position);
        let call = access.call(&name, arguments);
        match (function.returns.map(|_| self.local_type(function.result)), access) {
            (Some(ty), Access::Write) => Operand::Typed(self.temporary(call, ty), ty),
            (Some(ty), _) => Operand::Typed(call, ty),
            (None, _) => {
                self.body
                    .statements
                    .extend((access == Access::Write).then_some(CStatement::Evaluate(call)));
                Operand::Known(0)
            }
        }
    }

    fn block(&mut self, actions: &[Action]) -> Vec<CStatement> {
        deeper(|| self.capture(|translator| translator.actions(actions)).1)
    }

    pub fn actions(&mut self, actions: &[Action]) {
        for action in actions {
            if ends_with_a_jump(&self.body.statements) {
                return;
            }
            match action {
                Action::Assign(LValue::Local(local), code, _) => self.assign_local(*local, code),
                Action::Assign(place @ (LValue::Slot(id, _) | LValue::Element(id, _)), code, _) => {
                    self.assign_variable(*id, place, code)
                }
                Action::Evaluate(code) => _ = self.operand(code),
                Action::If(test, then, otherwise) => {
                    let test = self.value(test, CType::Bool);
                    match constant_of(&test) {
                        Some(truth) => {
                            deeper(|| self.actions(if truth { then } else { otherwise }))
                        }
                        None => {
                            let branch =
                                CStatement::If(test, self.block(then), self.block(otherwise));
                            self.push(branch);
                        }
                    }
                }
                Action::Loop { test, body, step, .. } => {
                    self.repeat(test, body, step, self.ranges.may_be_endless(action))
                }
                Action::Break => self.push(CStatement::Break),
                Action::Continue => self
                    .body
                    .statements
                    .extend(self.body.loop_step.iter().cloned().chain([CStatement::Continue])),
                Action::Return => self.push(CStatement::Return(None)),
            }
        }
    }

    fn repeat(&mut self, test: &Code, body: &[Action], step: &[Action], may_be_endless: bool) {
        let (mut test, mut statements) =
            self.capture(|translator| translator.value(test, CType::Bool));
        if constant_of(&test) == Some(false) {
            return self.body.statements.extend(statements);
        } else if !statements.is_empty() {
            let ends = not(std::mem::replace(&mut test, CExpr::leaf(true)));
            statements.extend(
                constant_of(&ends).is_none().then(|| CStatement::when(ends, [CStatement::Break])),
            );
        }
        if may_be_endless {
            let rounds = self.local_name("rounds");
            self.push(CStatement::Declare(format!("int32_t {rounds}"), Some(CExpr::leaf(0))));
            statements.push(CStatement::Evaluate(CExpr::leaf(&rounds).postfixed("++")));
            statements.push(CStatement::when(
                not(Access::Write.call("may_repeat", vec![CExpr::leaf(rounds)])),
                [self.give_up()],
            ));
        }
        let step = self.block(step);
        let outer = std::mem::replace(&mut self.body.loop_step, step);
        statements.extend(self.block(body));
        let step = std::mem::replace(&mut self.body.loop_step, outer);
        if !ends_with_a_jump(&statements) {
            statements.extend(step);
        }
        self.push(CStatement::While(test, statements));
    }

    /// `value` with the call that has just been made for it, if it is no more than that call's result.
    pub fn with_last_call(&mut self, mut value: CExpr) -> CExpr {
        let inner = if matches!(value.kind, CExprKind::Cast(_)) {
            &mut value.operands[0]
        } else {
            &mut value
        };
        let is_its_call = |last: &mut CStatement| {
            matches!((&*last, &inner.kind), (CStatement::Declare(declaration, Some(call)), CExprKind::Leaf(name))
                if call.may_fault && declaration.starts_with("const ") && declaration.rsplit(' ').next() == Some(name))
        };
        if let Some(CStatement::Declare(_, Some(call))) = self.body.statements.pop_if(is_its_call) {
            *inner = call;
            value.may_fault = true;
        }
        value
    }

    fn assign_local(&mut self, local: usize, code: &Code) {
        let value = self.value(code, self.local_type(local));
        let value = self.with_last_call(value);
        let statement = match self.local(local) {
            _ if self.body.result == Some(local) => CStatement::Return(Some(value)),
            Some(place) => CStatement::assign(place, value),
            None => CStatement::Declare(self.declare(local), Some(value)),
        };
        self.push(statement);
    }

    fn assign_variable(&mut self, id: DataVariableId, place: &LValue, code: &Code) {
        let (layout, ty) = (self.layout, self.layout.variable_type(id));
        let mut value = self.in_range(code, layout.extension.variables[id].bounds, ty);
        if matches!(place, LValue::Element(_, index) if self.ranges.writes(index)) {
            value = self.temporary(value, ty);
        }
        let indices = self.indices(id, place);
        if matches!(place, LValue::Slot(..)) || !self.ranges.writes(code) {
            value = self.with_last_call(value);
        }
        // This comes first, since an index may read the element that is assigned.
        if layout.buffered.contains(&id) {
            self.push(CStatement::assign(
                layout.symbols.element(Record::Wrote, id, indices.clone()),
                CExpr::leaf(true),
            ));
        }
        self.push(CStatement::assign(layout.symbols.element(Record::Next, id, indices), value));
    }

    /// `code` as a `ty`. It is a fault if it is outside the `bounds`.
    pub fn in_range(&mut self, code: &Code, bounds: [Option<Word>; 2], ty: CType) -> CExpr {
        let (layout, values) = (self.layout, self.ranges.of_code(code));
        if ty == CType::Bool
            || bounds == [None; 2]
            || code.ty != Type::Real && Interval::bounded(bounds).includes(values)
        {
            return self.value(code, ty);
        }
        let (helper, wide, open_ends) = match CType::computing(
            bounds.into_iter().flatten().map(Interval::of).fold(values, Interval::hull),
        ) {
            wide @ CType::Integer(integer) if ty != CType::Real => (
                in_width("in_range", wide),
                wide,
                integer.ends().map(|end| layout.literal(end, wide)),
            ),
            _ => ("real_in_range".to_owned(), ty, ["-DBL_MAX", "DBL_MAX"].map(CExpr::leaf)),
        };
        let ends = bounds
            .into_iter()
            .zip(open_ends)
            .map(|(bound, open)| bound.map_or(open, |bound| layout.literal(bound, wide)));
        let arguments = [self.value(code, wide)].into_iter().chain(ends).collect();
        let checked = self.checked(&helper, arguments, wide);
        self.converted(Operand::Typed(checked, wide), ty)
    }
}
