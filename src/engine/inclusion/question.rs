//! The two systems that are compared, and how their bits are numbered as a pair.

use std::ops::Range;

use num_bigint::BigInt;

use crate::engine::bdd::Order;
use crate::system::{Bit, System, Wire};

pub struct Operand<'a> {
    /// It has no faults.
    pub system: &'a System,
    /// An observation is the values of these wires, which correspond to the other operand's.
    pub observed: &'a [Wire],
    /// By input bit, the bit of the letter that it is, unless it is private.
    pub letter_bits: Vec<Option<usize>>,
    /// A good order for it alone, if one is known.
    pub order: Option<&'a Order>,
}

pub struct Question<'a> {
    pub operands: [Operand<'a>; 2],
    /// For each shared input: its bits in a letter, the most significant first, and its last code.
    pub letter: Vec<(Range<usize>, BigInt)>,
    pub stutters: bool,
}

impl Question<'_> {
    pub(super) fn letter_width(&self) -> usize {
        self.letter.last().map_or(0, |last| last.0.end)
    }

    /// Where a bit of one operand is in the pair.
    pub(super) fn joint_bit(&self, side: usize, bit: Bit) -> Bit {
        let first = self.operands[0].system;
        match bit {
            Bit::State(bit) => Bit::State(side * first.state_bits() + bit),
            Bit::Next(bit) => Bit::Next(side * first.state_bits() + bit),
            Bit::Input(bit) => Bit::Input(
                self.operands[side].letter_bits[bit]
                    .unwrap_or(self.letter_width() + side * first.input_bits() + bit),
            ),
        }
    }

    /// How many state bits and input bits the pair has.
    pub(super) fn widths(&self) -> [usize; 2] {
        let [first, second] = [0, 1].map(|side| self.operands[side].system);
        let inputs = self.letter_width() + first.input_bits() + second.input_bits();
        [first.state_bits() + second.state_bits(), inputs]
    }
}
