//! Constant expressions over parameters: indices, loop bounds and tests.
//!
//! The arithmetic is [`Op::apply`], which also runs a model's code, so an expression has the same
//! value in an index as in an action.

use super::code_tree::{CodeForm, CodeTerm, Number, Selector};
use super::error::{Range, TextError};
use super::operators::{PRECEDENCE, binary_op, precedence, spelling_of};
use crate::model::code::Op;

#[derive(Clone, Debug)]
pub struct Constant {
    pub range: Range,
    pub(super) form: ConstantForm,
}

#[derive(Clone, Debug)]
pub(super) enum ConstantForm {
    Number(i64),
    Parameter(String),
    /// `0 op operand`: a minus sign is `Subtract`, and `!` is `Equal`.
    Prefix(Op, Box<Constant>),
    /// Operators that are applied from the left. The list is flat, so a long sum needs no recursion.
    Chain(Box<Constant>, Vec<(Op, Constant)>),
    /// `&&`, which stops at the first operand that is 0.
    All(Vec<Constant>),
    /// `||`, which stops at the first operand that is not 0.
    Any(Vec<Constant>),
}

pub enum ConstantError {
    Invalid(TextError),
    /// A parameter has no value. The cause is reported where the parameter is declared.
    NoValue,
}

impl From<TextError> for ConstantError {
    fn from(mistake: TextError) -> ConstantError {
        ConstantError::Invalid(mistake)
    }
}

/// Gives the value of the parameter that is named at a range.
type Lookup<'a> = dyn FnMut(&str, &Range) -> Result<i64, ConstantError> + 'a;

impl Constant {
    /// `term`, if it has only whole numbers, parameters and operators on those.
    pub fn of(term: &CodeTerm) -> Result<Constant, TextError> {
        let not_constant = || TextError::new(&term.range, "this must be a constant whole number");
        let operands = term.operands().into_iter();
        let mut operands: Vec<Constant> =
            crate::base::limits::deeper(|| operands.map(Constant::of).collect::<Result<_, _>>())?;
        let chain = |op: Op, mut operands: Vec<Constant>| {
            let first = Box::new(operands.remove(0));
            ConstantForm::Chain(first, operands.into_iter().map(|right| (op, right)).collect())
        };
        let form = match &term.form {
            CodeForm::Number(Number::Int(value)) => ConstantForm::Number(*value),
            CodeForm::Name(name, selectors) => ConstantForm::Parameter(match &selectors[..] {
                [] => name.text.clone(),
                [Selector::Member(value)] => format!("{}.{}", name.text, value.text),
                _ => return Err(not_constant()),
            }),
            CodeForm::Call(name, arguments) if !arguments.is_empty() => match name.text.as_str() {
                "min" => chain(Op::Min, operands),
                "max" => chain(Op::Max, operands),
                _ => return Err(not_constant()),
            },
            CodeForm::Operator(sign, _) => match (sign.as_str(), operands.len()) {
                ("&&", _) => ConstantForm::All(operands),
                ("||", _) => ConstantForm::Any(operands),
                ("+", 1) => operands.remove(0).form,
                ("-", 1) => ConstantForm::Prefix(Op::Subtract, Box::new(operands.remove(0))),
                ("!", _) => ConstantForm::Prefix(Op::Equal, Box::new(operands.remove(0))),
                _ => chain(binary_op(sign).ok_or_else(not_constant)?, operands),
            },
            _ => return Err(not_constant()),
        };
        Ok(Constant { range: term.range.clone(), form })
    }

    /// Each parameter or enum value that it names, with its range.
    pub fn names(&self) -> Vec<(&str, &Range)> {
        let (mut names, mut pending) = (Vec::new(), vec![self]);
        while let Some(Constant { range, form }) = pending.pop() {
            match form {
                ConstantForm::Number(_) => {}
                ConstantForm::Parameter(name) => names.push((name.as_str(), range)),
                ConstantForm::Prefix(_, operand) => pending.push(operand),
                ConstantForm::Chain(first, rest) => {
                    pending.extend(rest.iter().map(|(_, right)| right).chain([&**first]))
                }
                ConstantForm::All(operands) | ConstantForm::Any(operands) => {
                    pending.extend(operands)
                }
            }
        }
        names
    }

    pub fn evaluate(&self, lookup: &mut Lookup<'_>) -> Result<i64, ConstantError> {
        match &self.form {
            ConstantForm::Number(value) => Ok(*value),
            ConstantForm::Parameter(name) => lookup(name, &self.range),
            ConstantForm::Prefix(op, operand) => self.apply(*op, 0, operand, lookup),
            ConstantForm::Chain(first, rest) => {
                let first = first.evaluate(lookup)?;
                rest.iter()
                    .try_fold(first, |left, (op, right)| self.apply(*op, left, right, lookup))
            }
            ConstantForm::All(operands) | ConstantForm::Any(operands) => {
                let decisive = matches!(self.form, ConstantForm::Any(_));
                for operand in operands {
                    if (operand.evaluate(lookup)? != 0) == decisive {
                        return Ok(decisive.into());
                    }
                }
                Ok((!decisive).into())
            }
        }
    }

    fn apply(
        &self,
        op: Op,
        left: i64,
        right: &Constant,
        lookup: &mut Lookup<'_>,
    ) -> Result<i64, ConstantError> {
        let value = right.evaluate(lookup)?;
        // Adding or multiplying 0 cannot overflow, so with 0 on the right the divisor is to blame.
        let culprit = if value == 0 { right } else { self };
        op.apply(false, left, value).map_err(|fault| TextError::new(&culprit.range, fault).into())
    }
}

/// With the parentheses that it needs.
impl std::fmt::Display for Constant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.spelled(0))
    }
}

impl Constant {
    /// As an operand of an operator whose precedence is `least`.
    fn spelled(&self, least: usize) -> String {
        let inner = |operand: &Constant, least: usize| {
            crate::base::limits::deeper(|| operand.spelled(least))
        };
        let joined = |operands: &[Constant], sign: &str| {
            let texts = operands.iter().map(|operand| inner(operand, precedence(sign) + 1));
            (texts.collect::<Vec<_>>().join(&format!(" {sign} ")), precedence(sign))
        };
        let (text, binding) = match &self.form {
            ConstantForm::Number(value) => return value.to_string(),
            ConstantForm::Parameter(name) => return name.clone(),
            ConstantForm::Prefix(op, operand) => {
                let sign = if *op == Op::Subtract { "-" } else { "!" };
                (sign.to_owned() + &inner(operand, PRECEDENCE.len()), 0)
            }
            ConstantForm::All(operands) => joined(operands, "&&"),
            ConstantForm::Any(operands) => joined(operands, "||"),
            ConstantForm::Chain(first, rest) => match rest
                .first()
                .map(|(op, _)| (*op, spelling_of(*op)))
            {
                None => return inner(first, least),
                Some((op, None)) => {
                    let operands =
                        [&**first].into_iter().chain(rest.iter().map(|(_, right)| right));
                    let texts: Vec<String> = operands.map(|operand| inner(operand, 0)).collect();
                    return format!(
                        "{}({})",
                        if op == Op::Min { "min" } else { "max" },
                        texts.join(", ")
                    );
                }
                Some((_, Some(sign))) => {
                    let later = rest.iter().map(|(op, right)| {
                        spelling_of(*op).unwrap_or_default().to_owned()
                            + &inner(right, precedence(sign) + 1)
                    });
                    (inner(first, precedence(sign)) + &later.collect::<String>(), precedence(sign))
                }
            },
        };
        if binding < least { format!("({text})") } else { text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::syntax::parse_constant;

    /// The value, or the part of `text` that the error points at.
    fn evaluated(text: &str) -> Result<i64, &str> {
        let value = parse_constant(text).unwrap().evaluate(&mut |_, _| Ok(i64::MAX));
        value.map_err(|error| match error {
            ConstantError::Invalid(mistake) => &text[mistake.range],
            ConstantError::NoValue => "",
        })
    }

    #[test]
    fn constants_round_down_short_circuit_and_place_their_faults() {
        for (text, expected) in [
            ("-7 / 2", Ok(-4)),
            ("-1 % 5", Ok(4)),
            ("7 % -2", Ok(-1)),
            ("10 - 3 - 2 * 2", Ok(3)),
            ("min(4, 2, 3) + max(7)", Ok(9)),
            ("!0 + !5 + (1 < 2 == 1)", Ok(2)),
            ("2 && 3 && 4", Ok(1)),
            ("0 && 1 / 0", Ok(0)),
            ("0 || 5 || 1 / 0", Ok(1)),
            ("1 + 4 / (2 - 2)", Err("2 - 2")),
            ("1 < LARGEST + 1", Err("LARGEST + 1")),
        ] {
            assert_eq!(evaluated(text), expected, "{text}");
            let spelled = parse_constant(text).unwrap().to_string();
            assert_eq!(evaluated(&spelled).ok(), expected.ok(), "{spelled}");
        }
    }
}
