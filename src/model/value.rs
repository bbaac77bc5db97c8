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
    pub fn wrap(self, number: &BigInt) -> ProgramValue {
        let modulus = BigInt::one() << self.width;
        let low: BigInt = number & (&modulus - 1);
        ProgramValue::Word(
            self,
            if self.is_signed && low.bit(self.width as u64 - 1) { low - modulus } else { low },
        )
    }

    pub fn unsigned(self) -> WordType {
        WordType { is_signed: false, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ProgramValue {
    Truth(bool),
    Integer(BigInt),
    Symbol(Arc<str>),
    /// With the number that it stands for.
    Word(WordType, BigInt),
}

impl ProgramValue {
    pub fn is_symbol(&self) -> bool {
        matches!(self, ProgramValue::Symbol(_))
    }

    pub fn is_true(&self) -> bool {
        *self == ProgramValue::Truth(true)
    }

    /// A truth value counts as 0 or 1, and a symbol as 0.
    pub fn number(&self) -> BigInt {
        match self {
            ProgramValue::Integer(number) | ProgramValue::Word(_, number) => number.clone(),
            other => u8::from(other.is_true()).into(),
        }
    }

    /// A value of the same type as this one.
    fn like(&self, number: BigInt) -> ProgramValue {
        match self {
            ProgramValue::Word(word, _) => word.wrap(&number),
            ProgramValue::Truth(_) => ProgramValue::Truth(number.bit(0)),
            _ => ProgramValue::Integer(number),
        }
    }

    fn word_type(&self) -> WordType {
        if let ProgramValue::Word(word, _) = self {
            *word
        } else {
            WordType { is_signed: false, width: 1 }
        }
    }

    fn unsigned_number(&self) -> BigInt {
        self.word_type().unsigned().wrap(&self.number()).number()
    }
}

impl fmt::Display for ProgramValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ProgramValue::Truth(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            ProgramValue::Integer(number) => number.fmt(f),
            ProgramValue::Symbol(name) => f.write_str(name),
            ProgramValue::Word(WordType { is_signed, width }, number) => {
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
pub enum Primitive {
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

impl Primitive {
    /// The operands must have the right types. The error says why there is no value.
    pub fn apply(self, operands: &[ProgramValue]) -> Result<ProgramValue, String> {
        let (first, last) = (&operands[0], &operands[operands.len() - 1]);
        let (a, b, word) = (first.number(), last.number(), first.word_type());
        let numbers = || operands.iter().map(ProgramValue::number);
        Ok(match self {
            Primitive::Not => first.like(!a),
            Primitive::And => first.like(numbers().fold(a, |bits, number| bits & number)),
            Primitive::Or => first.like(numbers().fold(a, |bits, number| bits | number)),
            Primitive::Xor => first.like(a ^ b),
            Primitive::Equal => ProgramValue::Truth(first == last),
            Primitive::Less => ProgramValue::Truth(a < b),
            Primitive::Negate => first.like(-a),
            Primitive::Add => first.like(a + b),
            Primitive::Subtract => first.like(a - b),
            Primitive::Multiply => first.like(a * b),
            Primitive::Divide | Primitive::Remainder if b.is_zero() => {
                return Err("division by zero".to_owned());
            }
            Primitive::Divide => first.like(a / b),
            Primitive::Remainder => first.like(a % b),
            Primitive::ShiftLeft | Primitive::ShiftRight => {
                let out_of_range =
                    || format!("a word of {} bits cannot be shifted by {b}", word.width);
                let amount =
                    b.to_usize().filter(|&amount| amount <= word.width).ok_or_else(out_of_range)?;
                first.like(if self == Primitive::ShiftLeft { a << amount } else { a >> amount })
            }
            Primitive::Concatenate => {
                let low_width = last.word_type().width;
                WordType { is_signed: false, width: word.width + low_width }
                    .wrap(&((a << low_width) | last.unsigned_number()))
            }
            Primitive::Slice(high, low) => {
                WordType { is_signed: false, width: high - low + 1 }.wrap(&(a >> low))
            }
            // A signed word keeps its sign when it is cut.
            Primitive::Resize(width) if word.is_signed && width < word.width => {
                let sign = BigInt::one() << (width - 1);
                WordType { width, ..word }.wrap(&if a.is_negative() {
                    a | sign
                } else {
                    a & (sign - 1)
                })
            }
            Primitive::Resize(width) => WordType { width, ..word }.wrap(&a),
            Primitive::Cast(is_signed) => WordType { is_signed, ..word }.wrap(&a),
            Primitive::Count => ProgramValue::Integer(numbers().sum()),
            Primitive::IsNonzero => ProgramValue::Truth(!a.is_zero()),
        })
    }
}
