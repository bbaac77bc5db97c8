//! Runs expressions and statements in an [`Execution`], and tracks what depends on ignored slots.

use super::execution::{Abort, Executed, Execution, Value, is_modest};
use super::layout::Role;
use super::zone::Interval;
use crate::base::limits::deeper;
use crate::model::code::{Action, Code, CodeKind, Distribution, LValue, Type, nested};
use crate::model::semantics::Flow;
use crate::model::{Edge, MachineId};

/// Fewer than the rounds after which a loop is a fault, which so need not be modelled.
const MOST_STATEMENTS: usize = 50_000;

impl Execution<'_> {
    fn slot_of(&mut self, place: &LValue) -> Executed<usize> {
        match place {
            LValue::Slot(_, slot) => Ok(*slot),
            LValue::Element(id, index) => {
                let index = self.value(index)?;
                let index = usize::try_from(self.known(index)?).map_err(|_| Abort::Fault)?;
                self.model.extension.variables[*id].slots().nth(index).ok_or(Abort::Fault)
            }
            LValue::Local(_) => self.refuse(None),
        }
    }

    fn read(&mut self, slot: usize) -> Executed<Value> {
        let role = self.layout.roles[slot];
        if role == Role::Ignored {
            self.taint = Some(slot);
        }
        if let Some(position) = self.written.iter().position(|write| write.0 == slot) {
            if let (Role::Ignored, Value::Drawn(range)) = (role, self.written[position].1) {
                return Ok(Value::Within(range));
            }
            self.written[position].1 = self.drawn(self.written[position].1)?;
            return Ok(self.written[position].1);
        }
        Ok(match role {
            Role::Discrete(word) => Value::Known(self.words[word]),
            _ => Value::Offset { slot, sign: 1, offset: 0 },
        })
    }

    pub fn value(&mut self, code: &Code) -> Executed<Value> {
        match &code.kind {
            CodeKind::Constant(value) => Ok(Value::Known(*value)),
            CodeKind::Input(input) => match self.model.extension.inputs[*input].ends {
                [low, high] if is_modest(low) && is_modest(high) => Ok(Value::Offset {
                    slot: self.layout.roles.len() + input,
                    sign: 1,
                    offset: low,
                }),
                _ => self.refuse(None),
            },
            CodeKind::Read(LValue::Local(local)) => Ok(self.locals[*local]),
            CodeKind::Read(place) => self.slot_of(place).and_then(|slot| self.read(slot)),
            CodeKind::Apply(op, operands) => {
                let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.apply(*op, operands[0].ty == Type::Real, a, b)
            }
            CodeKind::Choose(operands) => {
                let is_true = self.truth(&operands[0])?;
                self.value(&operands[if is_true { 1 } else { 2 }])
            }
            CodeKind::Call(function, arguments) => self.call(*function, arguments),
            CodeKind::Draw(law, arguments) => self.draw(*law, arguments),
        }
    }

    fn draw(&mut self, law: Distribution, arguments: &[Code]) -> Executed<Value> {
        let mut known = [0; 3];
        for (known, argument) in known.iter_mut().zip(arguments) {
            let value = self.value(argument)?;
            *known = self.known(value)?;
        }
        if !law.accepts(known) {
            return Err(Abort::Fault);
        }
        match crate::model::semantics::support(law, known[0], known[1]) {
            Some([low, high]) if is_modest(low) && is_modest(high) => {
                Ok(Value::Drawn(Interval { low, high }))
            }
            _ => self.refuse(None),
        }
    }

    fn call(&mut self, function: usize, arguments: &[Code]) -> Executed<Value> {
        let function = &self.model.extension.functions[function];
        let values = arguments.iter().map(|argument| {
            let value = self.value(argument)?;
            self.drawn(value)
        });
        let values: Vec<Value> = values.collect::<Executed<_>>()?;
        for (&parameter, value) in function.parameters.iter().zip(values) {
            self.locals[parameter] = value;
        }
        let keeps_taint = self.keeps_taint;
        deeper(|| self.block(&function.body))?;
        self.keeps_taint = keeps_taint;
        Ok(self.locals[function.result])
    }

    pub fn run_edge(&mut self, id: MachineId, edge: &Edge) -> Executed<()> {
        for actions in self.model.actions_of(id, edge) {
            self.block(actions)?;
            // A message carries its taint from one action to another.
            if edge.rendezvous.is_none() {
                (self.taint, self.keeps_taint) = (None, false);
            }
        }
        (self.taint, self.keeps_taint) = (None, false);
        Ok(())
    }

    fn block(&mut self, actions: &[Action]) -> Executed<Flow> {
        self.statements += 1 + actions.len();
        if self.statements > MOST_STATEMENTS {
            return self.refuse(self.taint);
        }
        for action in actions {
            let outer_taint = self.taint;
            let flow = self.statement(action)?;
            if !self.keeps_taint {
                self.taint = outer_taint;
            }
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    /// The test of `statement`. What a branch does to locals or to the flow of control depends on
    /// that test even where the branch is not taken.
    fn branch(&mut self, test: &Code, statement: &Action) -> Executed<bool> {
        let is_true = self.truth(test)?;
        let outlasts = |action: &Action| {
            matches!(
                action,
                Action::Assign(LValue::Local(_), ..)
                    | Action::Break
                    | Action::Continue
                    | Action::Return
            )
        };
        self.keeps_taint |=
            self.taint.is_some() && nested(std::slice::from_ref(statement)).any(outlasts);
        Ok(is_true)
    }

    fn statement(&mut self, action: &Action) -> Executed<Flow> {
        match action {
            Action::Assign(place, value, _) => self.assign(place, value)?,
            Action::Evaluate(call) => self.value(call).map(drop)?,
            Action::If(test, then, otherwise) => {
                let is_true = self.branch(test, action)?;
                return self.block(if is_true { then } else { otherwise });
            }
            Action::Loop { test, body, step, .. } => {
                while self.branch(test, action)? {
                    match self.block(body)? {
                        Flow::Break => break,
                        Flow::Return => return Ok(Flow::Return),
                        Flow::Onward | Flow::Continue => self.block(step).map(drop)?,
                    }
                }
            }
            Action::Break => return Ok(Flow::Break),
            Action::Continue => return Ok(Flow::Continue),
            Action::Return => return Ok(Flow::Return),
        }
        Ok(Flow::Onward)
    }

    fn assign(&mut self, place: &LValue, code: &Code) -> Executed<()> {
        let mut value = self.value(code)?;
        if let LValue::Local(local) = place {
            self.locals[*local] = self.drawn(value)?;
            self.keeps_taint |= self.taint.is_some();
            return Ok(());
        }
        let slot = self.slot_of(place)?;
        let (role, admitted) = (self.layout.roles[slot], self.layout.ranges[slot]);
        if !admitted.includes(self.range(value)) {
            value = self.drawn(value)?;
            let is_below = admitted.low > i64::MIN && self.is_at_most(value, admitted.low - 1)?;
            if is_below || !self.is_at_most(value, admitted.high)? {
                return Err(Abort::Fault);
            }
        }
        if role != Role::Ignored {
            self.require_no_taint()?;
            value = match (role, value) {
                (Role::Clock(_), Value::Drawn(_)) => value,
                (Role::Clock(_), Value::Offset { slot: read, sign: 1, .. }) if read == slot => {
                    value
                }
                _ => Value::Known(self.known(value)?),
            };
        }
        match self.written.iter_mut().find(|write| write.0 == slot) {
            Some(write) => write.1 = value,
            None => self.written.push((slot, value)),
        }
        Ok(())
    }
}
