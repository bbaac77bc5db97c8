//! Constant expressions over parameters: indices, loop bounds and tests.

use super::tree::{Mistake, Range};

#[derive(Clone, Debug)]
pub struct Constant {
    pub range: Range,
    pub(super) form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Number(i64),
    Parameter(String),
    Negative(Box<Constant>),
    Not(Box<Constant>),
    Min(Vec<Constant>),
    Max(Vec<Constant>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Constant>, Vec<(&'static str, Constant)>),
}

/// Loosest first.
pub(super) const PRECEDENCE: [&[&str]; 6] =
    [&["||"], &["&&"], &["==", "!="], &["<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

type Lookup<'a> = dyn FnMut(&str, &Range) -> Result<i64, Mistake> + 'a;

impl Constant {
    pub fn evaluate(&self, lookup: &mut Lookup<'_>) -> Result<i64, Mistake> {
        let overflow = || Mistake::new(&self.range, "this does not fit in 64 bits");
        match &self.form {
            Form::Number(value) => Ok(*value),
            Form::Parameter(name) => lookup(name, &self.range),
            Form::Negative(inner) => inner.evaluate(lookup)?.checked_neg().ok_or_else(overflow),
            Form::Not(inner) => Ok(i64::from(inner.evaluate(lookup)? == 0)),
            Form::Min(all) => all.iter().try_fold(i64::MAX, |m, c| Ok(m.min(c.evaluate(lookup)?))),
            Form::Max(all) => all.iter().try_fold(i64::MIN, |m, c| Ok(m.max(c.evaluate(lookup)?))),
            Form::Chain(first, rest) => {
                let mut value = first.evaluate(lookup)?;
                for (operator, operand) in rest {
                    if matches!((*operator, value != 0), ("&&", false) | ("||", true)) {
                        return Ok(i64::from(value != 0));
                    }
                    let right = operand.evaluate(lookup)?;
                    if right == 0 && matches!(*operator, "/" | "%") {
                        return Err(Mistake::new(&operand.range, "division by zero"));
                    }
                    value = apply(operator, value.into(), right.into()).ok_or_else(overflow)?;
                }
                Ok(value)
            }
        }
    }
}

fn apply(operator: &str, left: i128, right: i128) -> Option<i64> {
    // The remainder takes the sign of the divisor, so that the quotient rounds down.
    let remainder = || (left % right + right) % right;
    let value = match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => (left - remainder()) / right,
        "%" => remainder(),
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "<" => (left < right).into(),
        "<=" => (left <= right).into(),
        ">" => (left > right).into(),
        ">=" => (left >= right).into(),
        // `&&` and `||`, whose left side has not decided.
        _ => (right != 0).into(),
    };
    value.try_into().ok()
}
