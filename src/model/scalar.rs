//! The three kinds of scalar, and the machine word that holds any of them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Type {
    Bool,
    Int,
    Real,
}

/// A truth value as 0 or 1, an integer, or the bits of a real.
pub type Word = i64;

pub fn real(word: Word) -> f64 {
    f64::from_bits(word as u64)
}

pub fn word(real: f64) -> Word {
    real.to_bits() as Word
}
