//! The values of a program's variables, and what each operator does to them.

use std::fmt;
use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::{One, Signed, ToPrimitive, Zero};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WordType {
    pub is_signed: bool,
    pub width: usize,
}

impl WordType {
    /// The word with the same low bits as `number`.
    pub fn wrap(self, number: &BigInt) -> Value {
        let modulus = BigInt::one() << self.width;
        let low: BigInt = number & (&modulus - 1);
        Value::Word(
            self,
            if self.is_signed && low.bit(self.width as u64 - 1) { low - modulus } else { low },
        )
    }

    pub fn unsigned(self) -> WordType {
        WordType { is_signed: false, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    Truth(bool),
    Integer(BigInt),
    Symbol(Arc<str>),
    /// With the number that it stands for.
    Word(WordType, BigInt),
}

impl Value {
    pub fn is_true(&self) -> bool {
        *self == Value::Truth(true)
    }

    /// A truth value counts as 0 or 1, and a symbol as 0.
    pub fn number(&self) -> BigInt {
        match self {
            Value::Integer(number) | Value::Word(_, number) => number.clone(),
            other => u8::from(other.is_true()).into(),
        }
    }

    /// A value of the same type as this one.
    fn like(&self, number: BigInt) -> Value {
        match self {
            Value::Word(word, _) => word.wrap(&number),
            Value::Truth(_) => Value::Truth(number.bit(0)),
            _ => Value::Integer(number),
        }
    }

    fn word_type(&self) -> WordType {
        if let Value::Word(word, _) = self {
            *word
        } else {
            WordType { is_signed: false, width: 1 }
        }
    }

    fn unsigned_number(&self) -> BigInt {
        self.word_type().unsigned().wrap(&self.number()).number()
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Truth(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Value::Integer(number) => number.fmt(f),
            Value::Symbol(name) => f.write_str(name),
            Value::Word(WordType { is_signed, width }, number) => {
                let (sign, letter) = (
                    if number.is_negative() { "-" } else { "" },
                    if *is_signed { 's' } else { 'u' },
                );
                write!(f, "{sign}0{letter}d{width}_{}", number.abs())
            }
        }
    }
}

/// An operator that needs the values of all its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// These four work on truth values, and on words bit by bit.
    Not,
    And,
    Or,
    Xor,
    Equal,
    Less,
    Negate,
    Add,
    Subtract,
    Multiply,
    /// Rounds towards zero, and the remainder has the sign of the dividend.
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Concatenate,
    /// The bits from the first down to the second.
    Slice(usize, usize),
    Resize(usize),
    /// The same bits, read as signed or not.
    Cast(bool),
    /// The sum of its operands as integers.
    Count,
    IsNonzero,
}

impl Function {
    /// The operands must have the right types. The error says why there is no value.
    pub fn apply(self, operands: &[Value]) -> Result<Value, String> {
        let (first, last) = (&operands[0], &operands[operands.len() - 1]);
        let (a, b, word) = (first.number(), last.number(), first.word_type());
        let numbers = || operands.iter().map(Value::number);
        Ok(match self {
            Function::Not => first.like(!a),
            Function::And => first.like(numbers().fold(a, |bits, number| bits & number)),
            Function::Or => first.like(numbers().fold(a, |bits, number| bits | number)),
            Function::Xor => first.like(a ^ b),
            Function::Equal => Value::Truth(first == last),
            Function::Less => Value::Truth(a < b),
            Function::Negate => first.like(-a),
            Function::Add => first.like(a + b),
            Function::Subtract => first.like(a - b),
            Function::Multiply => first.like(a * b),
            Function::Divide | Function::Remainder if b.is_zero() => {
                return Err("division by zero".to_owned());
            }
            Function::Divide => first.like(a / b),
            Function::Remainder => first.like(a % b),
            Function::ShiftLeft | Function::ShiftRight => {
                let out_of_range =
                    || format!("a word of {} bits cannot be shifted by {b}", word.width);
                let amount =
                    b.to_usize().filter(|&amount| amount <= word.width).ok_or_else(out_of_range)?;
                first.like(if self == Function::ShiftLeft { a << amount } else { a >> amount })
            }
            Function::Concatenate => {
                let low_width = last.word_type().width;
                WordType { is_signed: false, width: word.width + low_width }
                    .wrap(&((a << low_width) | last.unsigned_number()))
            }
            Function::Slice(high, low) => {
                WordType { is_signed: false, width: high - low + 1 }.wrap(&(a >> low))
            }
            // A signed word keeps its sign when it is cut.
            Function::Resize(width) if word.is_signed && width < word.width => {
                let sign = BigInt::one() << (width - 1);
                WordType { width, ..word }.wrap(&if a.is_negative() {
                    a | sign
                } else {
                    a & (sign - 1)
                })
            }
            Function::Resize(width) => WordType { width, ..word }.wrap(&a),
            Function::Cast(is_signed) => WordType { is_signed, ..word }.wrap(&a),
            Function::Count => Value::Integer(numbers().sum()),
            Function::IsNonzero => Value::Truth(!a.is_zero()),
        })
    }
}
