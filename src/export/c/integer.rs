//! The integer types of `stdint.h`.

use std::fmt;

use crate::model::code::Word;

#[derive(Clone, Copy, PartialEq)]
pub struct Integer {
    pub is_signed: bool,
    pub bits: u32,
}

impl Integer {
    pub const INT32: Integer = Integer { is_signed: true, bits: 32 };
    pub const INT64: Integer = Integer { is_signed: true, bits: 64 };

    /// The smallest type for a range. `uint64_t` is never needed, since a model's integers have a sign.
    pub fn holding([low, high]: [Option<Word>; 2]) -> Integer {
        let (low, high) = (low.unwrap_or(Word::MIN), high.unwrap_or(Word::MAX));
        let mut candidates =
            [8, 16, 32].map(|bits| Integer { is_signed: low < 0, bits }).into_iter();
        candidates.find(|ty| ty.holds(low) && ty.holds(high)).unwrap_or(Integer::INT64)
    }

    pub fn ends(self) -> [Word; 2] {
        let unused = Word::BITS - self.bits;
        if self.is_signed {
            [Word::MIN >> unused, Word::MAX >> unused]
        } else {
            [0, (1 << self.bits) - 1]
        }
    }

    pub fn holds(self, value: Word) -> bool {
        (self.ends()[0]..=self.ends()[1]).contains(&value)
    }

    pub fn literal(self, value: Word) -> String {
        match self.is_signed {
            // C reads a negative literal as the negation of a positive one, which would not fit.
            true if value == self.ends()[0] => format!("INT{}_MIN", self.bits),
            true if value == Word::MAX => "INT64_MAX".to_owned(),
            true => value.to_string(),
            false => format!("{value}U"),
        }
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}int{}_t", if self.is_signed { "" } else { "u" }, self.bits)
    }
}
