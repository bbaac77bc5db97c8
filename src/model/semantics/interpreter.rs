//! Runs the expressions and actions of an extended model on concrete values.
//!
//! Assignments change [`Interpreter::values`] at once, so an action reads its argument writes. They are
//! also logged, and [`Interpreter::take_back`] undoes them, since every machine's action must read
//! the state before the step.

use serde::{Deserialize, Serialize};

use crate::base::Span;
use crate::base::cancellation::timed_checkpoint;
use crate::model::Extension;
use crate::model::code::{
    Action, Check, Code, CodeKind, DataVariable, DataVariableId, Distribution, LValue, MOST_ROUNDS,
    Op, Site, Type, Word, real,
};

/// The circuit does not model this limit, since it refuses to unroll far fewer rounds than this.
const MOST_NESTED_ROUNDS: usize = 10_000_000;
const STATEMENTS_PER_CHECKPOINT: u64 = 1 << 14;

/// A run-time error of the model, such as a division by zero.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub span: Span,
    pub message: String,
}

pub type OrFault<T> = Result<T, Box<Fault>>;

#[cold]
pub fn fault<T>(span: Span, message: impl Into<String>) -> OrFault<T> {
    Err(Box::new(Fault { span, message: message.into() }))
}

/// Gives a value to each random draw that the code makes.
pub trait DrawSource {
    /// The arguments are valid. `None` if such a draw cannot be made.
    fn draw(&mut self, law: Distribution, arguments: [Word; 3]) -> Option<Word>;
}

/// For code that has no draw.
impl DrawSource for () {
    fn draw(&mut self, _: Distribution, _: [Word; 3]) -> Option<Word> {
        None
    }
}

/// A slot, a value, and the assignment that wrote to it.
pub type Write = (usize, Word, Site);

#[derive(PartialEq)]
pub enum Flow {
    Onward,
    Break,
    Continue,
    Return,
}

pub struct Interpreter<'a, D> {
    extension: &'a Extension,
    pub values: Vec<Word>,
    /// By typed input.
    pub inputs: Vec<Word>,
    pub draws: D,
    locals: Vec<Word>,
    arguments: Vec<Word>,
    /// The first write to each slot since the last [`Interpreter::take_back`], with the old value.
    undo: Vec<Write>,
    is_written: Vec<bool>,
    /// Inside a loop: the rounds of all loops since the outermost began.
    nested_rounds: Option<usize>,
    /// The statements and loop rounds that it has run. A caller may reset it.
    pub statements_run: u64,
}

impl<'a> Interpreter<'a, ()> {
    pub fn new(extension: &'a Extension) -> Self {
        Interpreter::with(extension, extension.initial.clone(), ())
    }
}

impl<'a, D: DrawSource> Interpreter<'a, D> {
    pub fn with(extension: &'a Extension, values: Vec<Word>, draws: D) -> Self {
        let (locals, is_written) = (vec![0; extension.locals.len()], vec![false; values.len()]);
        Interpreter {
            extension,
            values,
            inputs: extension.least_inputs(),
            draws,
            locals,
            arguments: Vec::new(),
            undo: Vec::new(),
            nested_rounds: None,
            statements_run: 0,
            is_written,
        }
    }

    /// With the values of the typed inputs, as in [`StepInputs`](crate::model::StepInputs).
    pub fn reading(mut self, inputs: &[Word]) -> Self {
        self.inputs[..inputs.len()].copy_from_slice(inputs);
        self
    }

    /// Restores the values, so that the next machine reads the state before the step, and hands
    /// over what was written.
    #[inline]
    pub fn take_back(&mut self, writes: &mut Vec<Write>) {
        for &(slot, old, site) in &self.undo {
            self.is_written[slot] = false;
            writes.push((slot, std::mem::replace(&mut self.values[slot], old), site));
        }
        self.undo.clear();
    }

    fn element(&mut self, id: DataVariableId, index: &Code) -> OrFault<usize> {
        let variable = &self.extension.variables[id];
        let at = self.value(index).map_err(|fault| naming_the_array(fault, variable))?;
        match usize::try_from(at).ok().filter(|&at| Some(at) < variable.size) {
            Some(at) => Ok(variable.first_slot + at),
            None => fault(
                index.site.0,
                format!(
                    "the index {at} is outside `{}`, which has {} elements",
                    variable.name,
                    variable.slots().len()
                ),
            ),
        }
    }

    #[inline(always)]
    pub fn value(&mut self, code: &Code) -> OrFault<Word> {
        match code.kind {
            CodeKind::Constant(value) => Ok(value),
            CodeKind::Read(LValue::Slot(_, slot)) => Ok(self.values[slot]),
            _ => self.compound(code),
        }
    }

    /// Most code is a binary operation. The other cases are kept apart so that this stays small.
    fn compound(&mut self, code: &Code) -> OrFault<Word> {
        let CodeKind::Apply(op, operands) = &code.kind else { return self.any_value(code) };
        let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
        op.apply(operands[0].ty == Type::Real, a, b)
            .or_else(|problem| self.refuse(code, [a, b], problem))
    }

    /// The fault of an operation. That of a queue names the queue, if it is a variable.
    #[cold]
    fn refuse(&mut self, code: &Code, [a, b]: [Word; 2], problem: &str) -> OrFault<Word> {
        let named = match &code.kind {
            CodeKind::Apply(Op::Below(Check::QueueHasRoom), operands) => (self
                .queue_of(&operands[0]))
            .map(|name| format!("the queue `{name}` is full, so nothing can be pushed")),
            CodeKind::Apply(Op::Below(Check::QueueHasElement), operands) => (self
                .queue_of(&operands[1]))
            .map(|name| format!("the queue `{name}` is empty, so nothing can be popped")),
            CodeKind::Apply(Op::Below(Check::QueueIndex), operands) => (self
                .queue_of(&operands[1]))
            .map(|name| format!("the queue `{name}` has no element {a}, since its length is {b}")),
            _ => None,
        };
        fault(code.site.0, named.unwrap_or_else(|| problem.to_owned()))
    }

    /// The name of the queue whose length `code` reads.
    fn queue_of(&mut self, length: &Code) -> Option<String> {
        let has_effect = |part: &Code| matches!(part.kind, CodeKind::Call(..) | CodeKind::Draw(..));
        let slot = match &length.kind {
            CodeKind::Read(LValue::Slot(_, slot)) => *slot,
            CodeKind::Read(LValue::Element(id, index)) if !index.parts().any(has_effect) => {
                self.element(*id, index).ok()?
            }
            _ => return None,
        };
        let name = self.extension.variable_at(slot).slot_name(slot);
        name.strip_suffix(".len").map(str::to_owned)
    }

    #[inline(never)]
    fn any_value(&mut self, code: &Code) -> OrFault<Word> {
        match &code.kind {
            CodeKind::Constant(_) | CodeKind::Read(LValue::Slot(..)) | CodeKind::Apply(..) => {
                self.value(code)
            }
            CodeKind::Input(input) => Ok(self.inputs[*input]),
            CodeKind::Read(LValue::Local(local)) => Ok(self.locals[*local]),
            CodeKind::Read(LValue::Element(id, index)) => {
                self.element(*id, index).map(|slot| self.values[slot])
            }

            CodeKind::Choose(operands) => {
                let is_true = self.value(&operands[0])? != 0;
                self.value(&operands[if is_true { 1 } else { 2 }])
            }
            CodeKind::Call(function, arguments) => self.call(*function, arguments),
            CodeKind::Draw(law, arguments) => {
                let mut values = [0; 3];
                for (value, argument) in values.iter_mut().zip(arguments) {
                    *value = self.value(argument)?;
                }
                match law.accepts(values).then(|| self.draws.draw(*law, values)).flatten() {
                    Some(value) => Ok(value),
                    None => refuse_draw(code, *law, values),
                }
            }
        }
    }

    #[inline(never)]
    fn call(&mut self, function: usize, arguments: &[Code]) -> OrFault<Word> {
        let function = &self.extension.functions[function];
        // An argument may call the same function, so none is stored before all are known.
        for argument in arguments {
            let value = self.value(argument)?;
            self.arguments.push(value);
        }
        for &parameter in function.parameters.iter().rev() {
            self.locals[parameter] = self.arguments.pop().unwrap_or_default();
        }
        crate::base::limits::deeper(|| self.block(&function.body))?;
        Ok(self.locals[function.result])
    }

    #[inline(always)]
    pub fn run(&mut self, actions: &[Action]) -> OrFault<()> {
        match actions {
            [] => Ok(()),
            [Action::Assign(place, value, site)] => self.assign(place, value, *site),
            _ => self.block(actions).map(drop),
        }
    }

    /// The value of a delay or a period. In steps it is rounded up, to at least 1.
    #[inline]
    pub fn duration(&mut self, code: &Code) -> OrFault<f64> {
        match code.number(self.value(code)?) {
            time if time < 0.0 => {
                fault(code.site.0, format!("this time comes out negative: {time}"))
            }
            time if self.extension.continuous.is_some() => Ok(time),
            steps => Ok(steps.ceil().max(1.0)),
        }
    }

    fn block(&mut self, actions: &[Action]) -> OrFault<Flow> {
        let statements = 1 + actions.len() as u64;
        self.statements_run += statements;
        if self.statements_run % STATEMENTS_PER_CHECKPOINT < statements {
            timed_checkpoint();
        }
        for action in actions {
            let flow = match action {
                Action::Assign(place, value, site) => {
                    self.assign(place, value, *site).map(|()| Flow::Onward)?
                }
                Action::Evaluate(call) => self.value(call).map(|_| Flow::Onward)?,
                Action::If(test, then, otherwise) => {
                    let is_true = self.value(test)? != 0;
                    self.block(if is_true { then } else { otherwise })?
                }
                Action::Loop { test, body, step, site } => self.repeat(test, body, step, *site)?,
                Action::Break => Flow::Break,
                Action::Continue => Flow::Continue,
                Action::Return => Flow::Return,
            };
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    #[inline(never)]
    fn repeat(
        &mut self,
        test: &Code,
        body: &[Action],
        step: &[Action],
        site: Site,
    ) -> OrFault<Flow> {
        let is_outermost = self.nested_rounds.is_none();
        self.nested_rounds.get_or_insert(0);
        let flow = self.rounds(test, body, step, site);
        self.nested_rounds.take_if(|_| is_outermost);
        flow
    }

    fn rounds(
        &mut self,
        test: &Code,
        body: &[Action],
        step: &[Action],
        site: Site,
    ) -> OrFault<Flow> {
        let mut rounds = 0;
        while self.value(test)? != 0 {
            rounds += 1;
            if rounds > MOST_ROUNDS {
                return fault(
                    site.0,
                    format!("this loop goes round more than {MOST_ROUNDS} times"),
                );
            }
            self.nested_rounds = self.nested_rounds.map(|rounds| rounds + 1);
            if self.nested_rounds > Some(MOST_NESTED_ROUNDS) {
                return fault(
                    site.0,
                    format!(
                        "with the loops around it, this goes round more than {MOST_NESTED_ROUNDS} times"
                    ),
                );
            }
            match self.block(body)? {
                Flow::Break => break,
                Flow::Return => return Ok(Flow::Return),
                Flow::Onward | Flow::Continue => self.run(step)?,
            }
        }
        Ok(Flow::Onward)
    }

    #[inline]
    fn assign(&mut self, place: &LValue, value: &Code, site: Site) -> OrFault<()> {
        let new = self.value(value)?;
        let (id, slot) = match place {
            LValue::Local(local) => {
                self.locals[*local] = new;
                return Ok(());
            }
            LValue::Slot(id, slot) => (*id, *slot),
            LValue::Element(id, index) => (*id, self.element(*id, index)?),
        };
        let variable = &self.extension.variables[id];
        if !variable.admits(new) {
            let [low, high] = variable
                .bounds
                .map(|end| end.map_or(String::new(), |end| value.number(end).to_string()));
            return fault(
                site.0,
                format!(
                    "`{}` would be {}, which is outside {low}..{high}",
                    variable.slot_name(slot),
                    value.number(new)
                ),
            );
        }
        let old = std::mem::replace(&mut self.values[slot], new);
        if !std::mem::replace(&mut self.is_written[slot], true) {
            self.undo.push((slot, old, site));
        }
        Ok(())
    }
}

/// `fault` arose in an index into `variable`.
#[cold]
fn naming_the_array(mut fault: Box<Fault>, variable: &DataVariable) -> Box<Fault> {
    if let Some((whole, _)) = &variable.leaf_of
        && fault.message == Check::ArrayIndex.fault()
    {
        fault.message = format!("an index is outside `{}`, of type `{}`", whole.name, whole.ty);
    }
    fault
}

#[cold]
fn refuse_draw(code: &Code, law: Distribution, values: [Word; 3]) -> OrFault<Word> {
    let (_, signature, rule) = Distribution::ALL[law as usize];
    let number = |argument: &Word| {
        if law == Distribution::Randint {
            argument.to_string()
        } else {
            real(*argument).to_string()
        }
    };
    let given: Vec<String> = values[..code.operands().len()].iter().map(number).collect();
    let problem = if law.accepts(values) { "a result that fits in 64 bits" } else { rule };
    fault(code.site.0, format!("`{signature}` needs {problem}, and got {}", given.join(", ")))
}

/// The fault of two machines that write one slot in one step.
pub fn write_conflict<T>(
    extension: &Extension,
    (slot, _, site): Write,
    machines: [&str; 2],
) -> OrFault<T> {
    let variable = extension.variable_at(slot);
    let ([first, second], name) = (machines, variable.slot_name(slot));
    fault(
        site.0,
        format!(
            "`{first}` and `{second}` both write `{name}` in one step; with `schedule=\"interleaved\"` they would take turns"
        ),
    )
}
