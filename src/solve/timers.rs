//! The delays of nodes and the pauses between pulses, as parts of a Markov chain's state.

use super::outcomes::Outcomes;
use crate::model::code::{Code, CodeKind, Distribution, Op, Word, real};
use crate::model::semantics::{Fault, Interpreter, OrFault, fault};

/// No timer runs longer, or has more phases.
pub const LONGEST: Word = (1 << 40) - 1;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Timer {
    /// The steps that remain or, with a rate, the exponential phases. It has run out at 0.
    pub remaining: Word,
    /// At which a phase ends. In steps, a phase outlasts one with the probability `exp(-rate)`.
    pub rate: f64,
    /// Unless this is 0, the timer may end sooner, as that table of hazards says.
    pub hazards: u32,
}

impl Timer {
    /// After `steps` steps that have not ended it.
    pub fn outlasting(self, steps: Word) -> Timer {
        if self.rate > 0.0 { self } else { Timer { remaining: self.remaining - steps, ..self } }
    }
}

/// The timer for a draw without memory, whose arguments are valid.
fn memoryless(law: Distribution, [a, b]: [f64; 2], is_continuous: bool) -> Option<Timer> {
    match law {
        Distribution::Exponential => Some(Timer { remaining: 1, rate: a, hazards: 0 }),
        Distribution::Erlang if is_continuous && a <= LONGEST as f64 => {
            Some(Timer { remaining: a as Word, rate: b, hazards: 0 })
        }
        Distribution::Geometric if !is_continuous => Some(Timer {
            remaining: 1,
            rate: if a == 1.0 { 0.0 } else { -(-a).ln_1p() },
            hazards: 0,
        }),
        _ => None,
    }
}

fn without_conversion(code: &Code) -> &Code {
    if let CodeKind::Apply(Op::ToReal, operands) = &code.kind { &operands[0] } else { code }
}

pub fn is_memoryless_draw(code: &Code) -> bool {
    matches!(
        code.kind,
        CodeKind::Draw(
            Distribution::Exponential | Distribution::Erlang | Distribution::Geometric,
            _
        )
    )
}

/// The rate of the timers that `code` gives, if that is the same for all.
pub fn fixed_rate(code: &Code, is_continuous: bool) -> Option<f64> {
    if !code.parts().any(is_memoryless_draw) {
        return Some(0.0);
    }
    let CodeKind::Draw(law, arguments) = &without_conversion(code).kind else { return None };
    let constants =
        [arguments.first()?, arguments.last()?].map(|argument| argument.constant().map(real));
    Some(memoryless(*law, [constants[0]?, constants[1]?], is_continuous)?.rate)
}

pub enum NoTimer {
    Fault(Box<Fault>),
    /// It has no Markov chain.
    Unsolvable,
}

impl From<Box<Fault>> for NoTimer {
    fn from(fault: Box<Fault>) -> NoTimer {
        NoTimer::Fault(fault)
    }
}

pub type Evaluator<'a> = Interpreter<'a, Outcomes>;

fn arguments(code: &Code, law: Distribution, interpreter: &mut Evaluator<'_>) -> OrFault<[f64; 2]> {
    let mut values = [0; 3];
    for (value, argument) in values.iter_mut().zip(code.operands()) {
        *value = interpreter.value(argument)?;
    }
    let (_, signature, rule) = Distribution::ALL[law as usize];
    if law.accepts(values) {
        Ok([real(values[0]), real(values[1])])
    } else {
        fault(code.site.0, format!("`{signature}` needs {rule}"))
    }
}

/// A uniform time, rounded up to whole steps.
fn uniform_steps([low, high]: [f64; 2], outcomes: &mut Outcomes) -> Word {
    let (first, last) = (low.floor() + 1.0, high.ceil());
    let share = |option: u64| {
        (high.min(first + option as f64) - low.max(first + option as f64 - 1.0)) / (high - low)
    };
    if low == high {
        last.max(1.0) as Word
    } else {
        first as Word + outcomes.fork((last - first) as u64 + 1, Some(share)) as Word
    }
}

/// The timer that starts with the time that `code` gives.
pub fn start(
    code: &Code,
    interpreter: &mut Evaluator<'_>,
    is_continuous: bool,
) -> Result<Timer, NoTimer> {
    let inner = without_conversion(code);
    let remaining = match &inner.kind {
        CodeKind::Draw(law, _) if is_memoryless_draw(inner) => {
            return memoryless(*law, arguments(inner, *law, interpreter)?, is_continuous)
                .ok_or(NoTimer::Unsolvable);
        }
        CodeKind::Choose(operands) => {
            let is_true = interpreter.value(&operands[0])? != 0;
            return start(&operands[if is_true { 1 } else { 2 }], interpreter, is_continuous);
        }
        CodeKind::Apply(op @ (Op::Multiply | Op::Divide), operands)
            if let Some(side) = operands.iter().position(|operand| {
                matches!(
                    operand.kind,
                    CodeKind::Draw(Distribution::Exponential | Distribution::Erlang, _)
                )
            }) && (side == 0 || *op == Op::Multiply) =>
        {
            let (timer, scale) = (
                start(&operands[side], interpreter, is_continuous)?,
                real(interpreter.value(&operands[1 - side])?),
            );
            let rate = if *op == Op::Multiply { timer.rate / scale } else { timer.rate * scale };
            return if rate > 0.0 && rate.is_finite() {
                Ok(Timer { rate, ..timer })
            } else {
                Err(NoTimer::Unsolvable)
            };
        }
        CodeKind::Draw(Distribution::Uniform, _) if !is_continuous => {
            match arguments(inner, Distribution::Uniform, interpreter)? {
                [low, high] if low < 0.0 || high > LONGEST as f64 => {
                    return Err(NoTimer::Unsolvable);
                }
                ends => uniform_steps(ends, &mut interpreter.draws),
            }
        }
        _ => match interpreter.duration(code) {
            _ if interpreter.draws.has_met_endless_draw => return Err(NoTimer::Unsolvable),
            Ok(time) if time > if is_continuous { 0.0 } else { LONGEST as f64 } => {
                return Err(NoTimer::Unsolvable);
            }
            time => time? as Word,
        },
    };
    Ok(Timer { remaining, ..Timer::default() })
}
