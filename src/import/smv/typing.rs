//! Builds a program's expressions and checks their types. Constants are folded by
//! [`Primitive::apply`], the arithmetic of the reference semantics.

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::literal::MOST_WORD_BITS;
use crate::base::cancellation::checkpoint;
use crate::base::{Diagnostics, Span};
use crate::model::program::{
    Domain, Expr, ExprId, ExprOp, ExprType, Lifetime, Program, ProgramVariableId,
};
use crate::model::value::{Primitive, ProgramValue, WordType};

pub const NOT_EXHAUSTIVE: &str = "the conditions of this `case` are not exhaustive";

/// On `None` the mistake has been reported.
#[derive(Default)]
pub struct ProgramBuilder {
    pub program: Program,
    pub diagnostics: Diagnostics,
}

/// The type that values of both can be compared or mixed in.
pub fn common_type(a: ExprType, b: ExprType) -> Option<ExprType> {
    let is_listed =
        |ty: ExprType| matches!(ty, ExprType::Integer | ExprType::Symbolic | ExprType::Mixed);
    if a == b { Some(a) } else { (is_listed(a) && is_listed(b)).then_some(ExprType::Mixed) }
}

impl ProgramBuilder {
    pub fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Option<T> {
        self.diagnostics.error(span, message);
        None
    }

    fn add(&mut self, op: ExprOp, operands: Vec<ExprId>, ty: ExprType, span: Span) -> ExprId {
        checkpoint(size_of::<Expr>() + size_of_val(&operands[..]));
        let exprs = &mut self.program.exprs;
        let any = |test: fn(&Expr) -> bool| operands.iter().any(|&operand| test(&exprs[operand]));
        let is_set = matches!(op, ExprOp::Union | ExprOp::Range(..))
            || op != ExprOp::In && any(|expr| expr.is_set);
        let reads_next = op == ExprOp::Next || any(|expr| expr.reads_next);
        let reads_input = matches!(op, ExprOp::Variable(id) if self.program.variables[id].lifetime == Lifetime::Input)
            || any(|expr| expr.reads_input);
        exprs.push(Expr { op, operands, ty, is_set, reads_next, reads_input, span });
        ExprId::from_index(exprs.len() - 1)
    }

    pub fn constant(&mut self, value: ProgramValue, span: Span) -> ExprId {
        let ty = match value {
            ProgramValue::Truth(_) => ExprType::Boolean,
            ProgramValue::Integer(_) => ExprType::Integer,
            ProgramValue::Symbol(_) => ExprType::Symbolic,
            ProgramValue::Word(word, _) => ExprType::Word(word),
        };
        self.add(ExprOp::Constant(value), Vec::new(), ty, span)
    }

    pub fn variable(&mut self, id: ProgramVariableId, span: Span) -> ExprId {
        self.add(ExprOp::Variable(id), Vec::new(), self.program.variables[id].domain.ty(), span)
    }

    pub fn value_of(&self, id: ExprId) -> Option<&ProgramValue> {
        if let ExprOp::Constant(value) = &self.program.exprs[id].op { Some(value) } else { None }
    }

    pub fn integer(&mut self, id: ExprId, span: Span) -> Option<BigInt> {
        match self.value_of(id) {
            Some(ProgramValue::Integer(number)) => Some(number.clone()),
            _ => self.fail(span, "this needs a constant integer"),
        }
    }

    /// A constant width or position in a word.
    pub fn bit_count(
        &mut self,
        id: ExprId,
        allowed: std::ops::RangeInclusive<usize>,
        span: Span,
    ) -> Option<usize> {
        let number = self.integer(id, span)?;
        let message = || {
            format!(
                "this needs a number from {} to {}, not {number}",
                allowed.start(),
                allowed.end()
            )
        };
        number
            .to_usize()
            .filter(|count| allowed.contains(count))
            .or_else(|| self.fail(span, message()))
    }

    pub fn describe(&self, id: ExprId) -> String {
        let expr = &self.program.exprs[id];
        format!("{}{}", if expr.is_set { "a set of " } else { "" }, expr.ty)
    }

    /// Reports a type error about the `involved` expressions, where the context asks for `expected`.
    pub fn mismatch<T>(
        &mut self,
        span: Span,
        message: String,
        expected: Option<ExprType>,
        involved: &[ExprId],
    ) -> Option<T> {
        let types = involved.iter().map(|&id| self.program.exprs[id].ty);
        let has_boolean = types.chain(expected).any(|ty| ty == ExprType::Boolean);
        let is_bit = |&id: &ExprId| matches!(self.value_of(id), Some(ProgramValue::Integer(number)) if number.bits() <= 1);
        let help = (has_boolean && involved.iter().any(is_bit))
            .then(|| "truth values are written TRUE and FALSE, not 1 and 0".to_owned());
        self.diagnostics.error_with_help(span, message, || help);
        None
    }

    pub fn condition(&mut self, id: ExprId, span: Span) -> Option<ExprId> {
        match &self.program.exprs[id] {
            Expr { ty: ExprType::Boolean, is_set: false, .. } => Some(id),
            _ => self.mismatch(
                span,
                format!("this must be boolean, but it is {}", self.describe(id)),
                Some(ExprType::Boolean),
                &[id],
            ),
        }
    }

    fn joined_type(&mut self, values: &[ExprId], span: Span) -> Option<ExprType> {
        let mut ty = self.program.exprs[values[0]].ty;
        for &value in values {
            let Some(joined) = common_type(ty, self.program.exprs[value].ty) else {
                return self.mismatch(
                    span,
                    format!("this mixes {ty} with {}", self.describe(value)),
                    None,
                    values,
                );
            };
            ty = joined;
        }
        Some(ty)
    }

    pub fn union(&mut self, members: Vec<ExprId>, span: Span) -> Option<ExprId> {
        let ty = self.joined_type(&members, span)?;
        Some(if let [only] = members[..] {
            only
        } else {
            self.add(ExprOp::Union, members, ty, span)
        })
    }

    /// `operands` are conditions and results in turn.
    pub fn case(
        &mut self,
        operands: Vec<ExprId>,
        otherwise: &'static str,
        span: Span,
    ) -> Option<ExprId> {
        let results: Vec<ExprId> = operands.iter().skip(1).step_by(2).copied().collect();
        let ty = self.joined_type(&results, span)?;
        let first_open = operands
            .chunks(2)
            .find(|arm| self.value_of(arm[0]) != Some(&ProgramValue::Truth(false)));
        match first_open {
            Some(&[condition, result])
                if self.value_of(condition).is_some() && self.program.exprs[result].ty == ty =>
            {
                Some(result)
            }
            _ => Some(self.add(ExprOp::Case(otherwise), operands, ty, span)),
        }
    }

    fn apply(
        &mut self,
        function: Primitive,
        operands: &[ExprId],
        ty: ExprType,
        span: Span,
    ) -> ExprId {
        let values: Option<Vec<ProgramValue>> =
            operands.iter().map(|&operand| self.value_of(operand).cloned()).collect();
        let is_modest = |value: &ProgramValue| value.number().bits() <= MOST_WORD_BITS as u64;
        match values.and_then(|values| function.apply(&values).ok()).filter(is_modest) {
            Some(value) => self.constant(value, span),
            None => self.add(ExprOp::Apply(function), operands.to_vec(), ty, span),
        }
    }

    fn negation(&mut self, id: ExprId, span: Span) -> ExprId {
        self.apply(Primitive::Not, &[id], self.program.exprs[id].ty, span)
    }

    pub fn slice(&mut self, word: ExprId, [high, low]: [ExprId; 2], span: Span) -> Option<ExprId> {
        let Expr { ty: ExprType::Word(WordType { width, .. }), is_set: false, .. } =
            self.program.exprs[word]
        else {
            return self.fail(
                span,
                format!("bits can be selected from a word, not from {}", self.describe(word)),
            );
        };
        let high = self.bit_count(high, 0..=width - 1, span)?;
        let low = self.bit_count(low, 0..=high, span)?;
        Some(self.apply(
            Primitive::Slice(high, low),
            &[word],
            ExprType::Word(WordType { is_signed: false, width: high - low + 1 }),
            span,
        ))
    }

    /// An operator or built-in function, by its spelling.
    pub fn operator(
        &mut self,
        word: &'static str,
        operands: Vec<ExprId>,
        span: Span,
    ) -> Option<ExprId> {
        let exprs = &self.program.exprs;
        let types: Vec<ExprType> = operands.iter().map(|&operand| exprs[operand].ty).collect();
        let built = match (word, &operands[..]) {
            ("union", _) => return self.union(operands, span),
            ("READ" | "WRITE" | "CONSTARRAY", _) => {
                return self.fail(
                    span,
                    format!("csmv does not support `{word}`, which is for arrays indexed by words"),
                );
            }
            ("next", &[inner]) if exprs[inner].reads_next => {
                return self.fail(span, "`next` cannot stand inside `next`");
            }
            ("next", &[inner]) if exprs[inner].reads_input => {
                return self.fail(span, "an input variable has no `next` value");
            }
            ("next", &[inner]) if self.value_of(inner).is_some() => Some(inner),
            ("next", [_]) => Some(self.add(ExprOp::Next, operands.clone(), types[0], span)),
            ("in", _) => common_type(types[0], types[1])
                .map(|_| self.add(ExprOp::In, operands.clone(), ExprType::Boolean, span)),
            _ if operands.iter().any(|&operand| exprs[operand].is_set) => None,
            ("..", &[low, high]) => {
                let (low, high) = (self.integer(low, span)?, self.integer(high, span)?);
                if low > high {
                    return self.fail(span, format!("the range {low}..{high} is empty"));
                }
                Some(self.add(ExprOp::Range(low, high), Vec::new(), ExprType::Integer, span))
            }
            ("extend" | "resize" | "uwconst" | "swconst", &[value, size]) => {
                return self.sized(word, value, size, span);
            }
            _ => self.scalar_operator(word, &operands, &types, span),
        };
        built.or_else(|| {
            let mut described: Vec<String> =
                operands.iter().map(|&operand| self.describe(operand)).collect();
            described.dedup_by(|a, b| operands.len() > 2 && a == b);
            let spelling = if word == "neg" { "-" } else { word };
            self.mismatch(
                span,
                format!("`{spelling}` cannot be applied to {}", described.join(" and ")),
                None,
                &operands,
            )
        })
    }

    fn sized(&mut self, word: &str, value: ExprId, size: ExprId, span: Span) -> Option<ExprId> {
        match (word, &self.program.exprs[value].ty) {
            ("extend" | "resize", &ExprType::Word(old)) => {
                let width = match word {
                    "extend" => {
                        old.width + self.bit_count(size, 0..=MOST_WORD_BITS - old.width, span)?
                    }
                    _ => self.bit_count(size, 1..=MOST_WORD_BITS, span)?,
                };
                Some(self.apply(
                    Primitive::Resize(width),
                    &[value],
                    ExprType::Word(WordType { width, ..old }),
                    span,
                ))
            }
            ("extend" | "resize", _) => {
                self.fail(span, format!("`{word}` needs a word, not {}", self.describe(value)))
            }
            _ => {
                let ty = WordType {
                    is_signed: word == "swconst",
                    width: self.bit_count(size, 1..=MOST_WORD_BITS, span)?,
                };
                let number = self.integer(value, span)?;
                // As in NuSMV, a negative number stands for its two's complement.
                let signed = WordType { is_signed: true, ..ty };
                if Domain::Word(signed).contains(&ProgramValue::Word(signed, number.clone())) {
                    return Some(self.constant(ty.wrap(&number), span));
                }
                let constant = ProgramValue::Word(ty, number);
                if !Domain::Word(ty).contains(&constant) {
                    return self.fail(
                        span,
                        format!("{} does not fit in {}", constant.number(), ExprType::Word(ty)),
                    );
                }
                Some(self.constant(constant, span))
            }
        }
    }

    /// `None` if the types do not fit.
    fn scalar_operator(
        &mut self,
        word: &str,
        operands: &[ExprId],
        types: &[ExprType],
        span: Span,
    ) -> Option<ExprId> {
        use Primitive::*;
        let (ty, a, b) = (types[0], operands[0], operands[operands.len() - 1]);
        let is_uniform = types.iter().all(|&other| other == ty);
        let is_logical = is_uniform && matches!(ty, ExprType::Boolean | ExprType::Word(_));
        let is_numeric = is_uniform && matches!(ty, ExprType::Integer | ExprType::Word(_));
        let unsigned = |width: usize| ExprType::Word(WordType { is_signed: false, width });
        let (function, operands, result, is_negated) = match (word, types) {
            ("!", _) if is_logical => (Not, operands, ty, false),
            ("&", _) if is_logical => (And, operands, ty, false),
            ("|", _) if is_logical => (Or, operands, ty, false),
            ("xor" | "xnor" | "<->", _) if is_logical => (Xor, operands, ty, word != "xor"),
            ("->", _) if is_logical => (Or, &[self.negation(a, span), b][..], ty, false),
            ("=" | "!=", &[_, other]) if common_type(ty, other).is_some() => {
                (Equal, operands, ExprType::Boolean, word == "!=")
            }
            ("<" | ">=", _) if is_numeric => (Less, operands, ExprType::Boolean, word == ">="),
            (">" | "<=", _) if is_numeric => (Less, &[b, a][..], ExprType::Boolean, word == "<="),
            ("neg", _) if is_numeric => (Negate, operands, ty, false),
            ("+", _) if is_numeric => (Add, operands, ty, false),
            ("-", _) if is_numeric => (Subtract, operands, ty, false),
            ("*", _) if is_numeric => (Multiply, operands, ty, false),
            ("/", _) if is_numeric => (Divide, operands, ty, false),
            ("mod", _) if is_numeric => (Remainder, operands, ty, false),
            (
                "<<" | ">>",
                [
                    ExprType::Word(_),
                    ExprType::Integer | ExprType::Word(WordType { is_signed: false, .. }),
                ],
            ) => (if word == "<<" { ShiftLeft } else { ShiftRight }, operands, ty, false),
            ("::", [ExprType::Word(high), ExprType::Word(low)])
                if high.width + low.width <= MOST_WORD_BITS =>
            {
                (Concatenate, operands, unsigned(high.width + low.width), false)
            }
            ("count", _) if is_uniform && ty == ExprType::Boolean => {
                (Count, operands, ExprType::Integer, false)
            }
            ("toint" | "floor", [ExprType::Integer]) | ("bool", [ExprType::Boolean]) => {
                return Some(a);
            }
            ("toint", [ExprType::Boolean | ExprType::Word(_)]) => {
                (Count, operands, ExprType::Integer, false)
            }
            ("bool", [ExprType::Integer | ExprType::Word(WordType { width: 1, .. })]) => {
                (IsNonzero, operands, ExprType::Boolean, false)
            }
            ("word1", [ExprType::Boolean]) => (Cast(false), operands, unsigned(1), false),
            ("signed" | "unsigned", &[ExprType::Word(old)]) => (
                Cast(word == "signed"),
                operands,
                ExprType::Word(WordType { is_signed: word == "signed", ..old }),
                false,
            ),
            ("sizeof", [ExprType::Word(old)]) => {
                return Some(self.constant(ProgramValue::Integer(old.width.into()), span));
            }
            ("abs", [_]) | ("min" | "max", [_, _]) if is_numeric => {
                let b = if word == "abs" { self.apply(Negate, operands, ty, span) } else { b };
                let (is_less, otherwise) = (
                    self.apply(Less, &[a, b], ExprType::Boolean, span),
                    self.constant(ProgramValue::Truth(true), span),
                );
                let arms = if word == "min" {
                    vec![is_less, a, otherwise, b]
                } else {
                    vec![is_less, b, otherwise, a]
                };
                return self.case(arms, NOT_EXHAUSTIVE, span);
            }
            _ => return None,
        };
        let applied = self.apply(function, operands, result, span);
        Some(if is_negated { self.negation(applied, span) } else { applied })
    }
}
