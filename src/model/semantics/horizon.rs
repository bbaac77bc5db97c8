//! For how many steps code does the same, while the slots that it reads count steadily.
//!
//! The code is run once, on linear functions of the number of the step. Each comparison, range check
//! and division shortens the *horizon* to the steps in which it comes out as in the first. An
//! operation whose result is not linear shortens it to that one step, which is always right.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::draws::EveryDraw;
use super::interpreter::DrawSource;
use crate::base::limits::deeper;
use crate::model::Extension;
use crate::model::code::{
    Action, Code, CodeKind, DataVariableId, Distribution, LValue, MOST_ROUNDS, Op, Type, Word,
    expressions, nested,
};

/// An edge whose draws have more outcomes is judged by the variables that it mentions.
const MOST_OUTCOMES: usize = 1000;
/// Beyond every difference of two words, and far from overflow.
const UNBOUNDED: i128 = 1 << 100;

/// `value + slope * k` in step k. Only an integer has a slope.
#[derive(Clone, Copy, Default)]
struct Linear {
    value: Word,
    slope: i64,
}

fn constant(value: Word) -> Linear {
    Linear { value, slope: 0 }
}

#[derive(PartialEq)]
enum Flow {
    Onward,
    Break,
    Continue,
    Return,
}

/// A private method returns `None` where the code goes no further in any step of the horizon.
pub(super) struct Horizon<'a> {
    extension: &'a Extension,
    values: &'a [Word],
    increments: &'a [i64],
    inputs: &'a [Word],
    /// The typed input that rises by 1 in each step, if any does.
    rising_input: Option<usize>,
    /// The slots that the code has written.
    written: FxHashMap<usize, Linear>,
    locals: Vec<Linear>,
    draws: EveryDraw,
    /// The rounds of all loops in this run of the code.
    rounds: usize,
    /// In so many steps, all code that has been added does what it does in the first.
    pub steps: u64,
}

/// For how many values of a typed input, from the one in `inputs` up, `predicate` surely has one
/// truth value or one fault. That is at least 1.
pub fn values_alike(
    extension: &Extension,
    predicate: &Code,
    values: &[Word],
    inputs: &[Word],
    input: usize,
) -> u64 {
    let mut horizon =
        Horizon { rising_input: Some(input), ..Horizon::new(extension, values, inputs, &[]) };
    horizon.add_predicate(predicate);
    horizon.steps
}

impl<'a> Horizon<'a> {
    /// The slots start with `values`, and each step adds `increments` to them.
    pub fn new(
        extension: &'a Extension,
        values: &'a [Word],
        inputs: &'a [Word],
        increments: &'a [i64],
    ) -> Self {
        Horizon {
            extension,
            values,
            increments,
            inputs,
            rising_input: None,
            written: FxHashMap::default(),
            locals: vec![Linear::default(); extension.locals.len()],
            draws: EveryDraw::default(),
            rounds: 0,
            steps: u64::MAX,
        }
    }

    /// Keeps to the steps in which `predicate` has one truth value, or one fault.
    pub fn add_predicate(&mut self, predicate: &Code) {
        self.start_again();
        self.truth(predicate);
    }

    /// Keeps to the steps in which the same outcomes of an edge write the values of the next state,
    /// and draw the same delays.
    pub fn add_edge(&mut self, actions: &[&[Action]], delays: &[&Code]) {
        for _ in 0..MOST_OUTCOMES {
            self.start_again();
            self.add_outcome(actions, delays);
            if self.steps == 1 || !self.draws.advance() {
                return;
            }
        }
        self.draws = EveryDraw::default();
        if self.mentions_a_counter(actions, delays) {
            self.steps = 1;
        }
    }

    fn start_again(&mut self) {
        self.written.clear();
        self.locals.fill(Linear::default());
        self.rounds = 0;
    }

    fn add_outcome(&mut self, actions: &[&[Action]], delays: &[&Code]) -> Option<()> {
        actions.iter().try_for_each(|action| self.block(action).map(drop))?;
        let written = std::mem::take(&mut self.written);
        for (&slot, &new) in &written {
            let Linear { value, slope } = self.before_the_step(slot);
            self.keep_order(new, Linear { value: value + slope, slope });
        }
        self.written = written;
        delays.iter().try_for_each(|delay| match &delay.kind {
            CodeKind::Draw(Distribution::Randint, ends) => {
                ends.iter().try_for_each(|end| self.fixed(end).map(drop))
            }
            _ => self.fixed(delay).map(drop),
        })
    }

    /// Whether an edge may read or write a slot that counts.
    fn mentions_a_counter(&self, actions: &[&[Action]], delays: &[&Code]) -> bool {
        let (extension, actions) = (self.extension, actions.iter().copied());
        let parts = extension.reach(actions.clone().flat_map(expressions).chain(delays.to_vec()));
        let bodies = parts.iter().filter_map(|part| match part.kind {
            CodeKind::Call(function, _) => Some(&extension.functions[function].body[..]),
            _ => None,
        });
        let counts = |place: &LValue| match place {
            LValue::Local(_) => false,
            LValue::Slot(_, slot) => self.increments[*slot] != 0,
            LValue::Element(id, _) => {
                self.increments[extension.variables[*id].slots()].iter().any(|&amount| amount != 0)
            }
        };
        let mut statements = actions.chain(bodies).flat_map(nested);
        statements.any(|action| matches!(action, Action::Assign(place, ..) if counts(place)))
            || parts.iter().any(|part| matches!(&part.kind, CodeKind::Read(place) if counts(place)))
    }

    fn give_up<T>(&mut self) -> Option<T> {
        self.steps = 1;
        None
    }

    /// `value` lies in the range.
    fn keep_within(&mut self, value: i128, slope: i128, [low, high]: [i128; 2]) {
        let room = if slope > 0 { high - value } else { low - value };
        if let Some(further) = room.checked_div(slope) {
            self.steps = self.steps.min((further + 1).try_into().unwrap_or(u64::MAX));
        }
    }

    fn keep_order(&mut self, a: Linear, b: Linear) {
        let range = match a.value.cmp(&b.value) {
            Ordering::Less => [-UNBOUNDED, -1],
            Ordering::Equal => [0, 0],
            Ordering::Greater => [1, UNBOUNDED],
        };
        let difference = |a: i64, b: i64| i128::from(a) - i128::from(b);
        self.keep_within(difference(a.value, b.value), difference(a.slope, b.slope), range);
    }

    /// The slopes of the quotient and of the remainder, which hold until the remainder wraps.
    fn divide(&mut self, dividend: Linear, divisor: i128) -> [i128; 2] {
        let (value, slope) = (i128::from(dividend.value), i128::from(dividend.slope));
        let range = if divisor > 0 { [0, divisor - 1] } else { [divisor + 1, 0] };
        let remainder = (value % divisor + divisor) % divisor;
        self.keep_within(remainder, slope % divisor, range);
        [slope / divisor, slope % divisor]
    }

    fn apply(&mut self, op: Op, is_real: bool, a: Linear, b: Linear) -> Option<Linear> {
        let result = op.apply(is_real, a.value, b.value).ok();
        if a.slope == 0 && b.slope == 0 {
            return result.map(constant);
        }
        let value = result.or_else(|| self.give_up())?;
        let [a_value, a_slope, b_value, b_slope] =
            [a.value, a.slope, b.value, b.slope].map(i128::from);
        let is_low_bits = |mask: Linear| {
            mask.slope == 0 && mask.value >= 0 && (mask.value as u64 + 1).is_power_of_two()
        };
        let slope = match op {
            Op::Add => a_slope + b_slope,
            Op::Subtract => a_slope - b_slope,
            Op::Multiply if a_slope == 0 || b_slope == 0 => a_slope * b_value + b_slope * a_value,
            Op::ShiftLeft if b_slope == 0 => a_slope << b_value,
            Op::ShiftRight if b_slope == 0 => self.divide(a, 1 << b_value)[0],
            Op::Divide if b_slope == 0 => self.divide(a, b_value)[0],
            Op::Remainder if b_slope == 0 => self.divide(a, b_value)[1],
            Op::BitAnd if is_low_bits(b) => self.divide(a, b_value + 1)[1],
            Op::BitAnd if is_low_bits(a) => self.divide(b, a_value + 1)[1],
            Op::Less | Op::AtMost | Op::Greater | Op::AtLeast | Op::Equal | Op::Unequal => {
                self.keep_order(a, b);
                0
            }
            Op::Min | Op::Max => {
                self.keep_order(a, b);
                if value == a.value { a_slope } else { b_slope }
            }
            Op::Abs => {
                self.keep_order(a, constant(0));
                a_slope * a_value.signum()
            }
            _ => return self.give_up(),
        };
        self.keep_within(value.into(), slope, [Word::MIN.into(), Word::MAX.into()]);
        Some(Linear { value, slope: slope.try_into().ok().or_else(|| self.give_up())? })
    }

    fn before_the_step(&self, slot: usize) -> Linear {
        Linear { value: self.values[slot], slope: self.increments.get(slot).copied().unwrap_or(0) }
    }

    fn read(&self, slot: usize) -> Linear {
        self.written.get(&slot).copied().unwrap_or_else(|| self.before_the_step(slot))
    }

    /// For an index, an argument of a draw or a delay, each of whose values makes another step.
    fn fixed(&mut self, code: &Code) -> Option<Word> {
        let Linear { value, slope } = self.value(code)?;
        if slope == 0 { Some(value) } else { self.give_up() }
    }

    fn truth(&mut self, code: &Code) -> Option<bool> {
        let tested = self.value(code)?;
        self.keep_order(tested, constant(0));
        Some(tested.value != 0)
    }

    fn element(&mut self, id: DataVariableId, index: &Code) -> Option<usize> {
        let at = usize::try_from(self.fixed(index)?).ok()?;
        let variable = &self.extension.variables[id];
        (Some(at) < variable.size).then(|| variable.first_slot + at)
    }

    fn value(&mut self, code: &Code) -> Option<Linear> {
        deeper(|| match &code.kind {
            CodeKind::Constant(value) => Some(constant(*value)),
            CodeKind::Input(input) => {
                let least = self.extension.inputs[*input].ends[0];
                let value = self.inputs.get(*input).copied().unwrap_or(least);
                Some(Linear { value, slope: (self.rising_input == Some(*input)).into() })
            }
            CodeKind::Read(LValue::Local(local)) => Some(self.locals[*local]),
            CodeKind::Read(LValue::Slot(_, slot)) => Some(self.read(*slot)),
            CodeKind::Read(LValue::Element(id, index)) => {
                self.element(*id, index).map(|slot| self.read(slot))
            }
            CodeKind::Apply(op, operands) => {
                let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.apply(*op, operands[0].ty == Type::Real, a, b)
            }
            CodeKind::Choose(operands) => {
                let is_true = self.truth(&operands[0])?;
                self.value(&operands[if is_true { 1 } else { 2 }])
            }
            CodeKind::Call(function, arguments) => {
                let function = &self.extension.functions[*function];
                let arguments: Vec<Linear> =
                    arguments.iter().map(|argument| self.value(argument)).collect::<Option<_>>()?;
                for (&parameter, argument) in function.parameters.iter().zip(arguments) {
                    self.locals[parameter] = argument;
                }
                self.block(&function.body)?;
                Some(self.locals[function.result])
            }
            CodeKind::Draw(law, arguments) => {
                let mut values = [0; 3];
                for (value, argument) in values.iter_mut().zip(arguments) {
                    *value = self.fixed(argument)?;
                }
                law.accepts(values).then(|| self.draws.draw(*law, values))?.map(constant)
            }
        })
    }

    fn block(&mut self, actions: &[Action]) -> Option<Flow> {
        for action in actions {
            let flow = match action {
                Action::Assign(place, value, _) => {
                    self.assign(place, value).map(|()| Flow::Onward)?
                }
                Action::Evaluate(call) => self.value(call).map(|_| Flow::Onward)?,
                Action::If(test, then, otherwise) => {
                    let is_true = self.truth(test)?;
                    self.block(if is_true { then } else { otherwise })?
                }
                Action::Loop { test, body, step, .. } => self.repeat(test, body, step)?,
                Action::Break => Flow::Break,
                Action::Continue => Flow::Continue,
                Action::Return => Flow::Return,
            };
            if flow != Flow::Onward {
                return Some(flow);
            }
        }
        Some(Flow::Onward)
    }

    fn repeat(&mut self, test: &Code, body: &[Action], step: &[Action]) -> Option<Flow> {
        while self.truth(test)? {
            self.rounds += 1;
            if self.rounds > MOST_ROUNDS {
                return self.give_up();
            }
            match self.block(body)? {
                Flow::Break => break,
                Flow::Return => return Some(Flow::Return),
                Flow::Onward | Flow::Continue => self.block(step)?,
            };
        }
        Some(Flow::Onward)
    }

    fn assign(&mut self, place: &LValue, value: &Code) -> Option<()> {
        let new = self.value(value)?;
        let (id, slot) = match place {
            LValue::Local(local) => {
                self.locals[*local] = new;
                return Some(());
            }
            LValue::Slot(id, slot) => (*id, *slot),
            LValue::Element(id, index) => (*id, self.element(*id, index)?),
        };
        let variable = &self.extension.variables[id];
        for end in variable.bounds.into_iter().flatten() {
            self.keep_order(new, constant(end));
        }
        self.written.insert(slot, new);
        variable.admits(new.value).then_some(())
    }
}
