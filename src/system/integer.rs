//! Bit-blasting of unbounded integers. Each carries an interval that contains its value, and has
//! only as many bits as that interval needs, so no operation overflows.

use num_bigint::BigInt;
use num_traits::Signed;

use super::bits::{constant, inverted, resized, sign};
use crate::system::{Circuit, Wire};

/// The value `low + bits`, with `bits` read as an unsigned number. Adding a constant needs no gate.
#[derive(Clone, Debug, PartialEq)]
pub struct Integer {
    pub low: BigInt,
    pub bits: Vec<Wire>,
    /// An upper bound of the value, provided that every variable has a value of its type.
    pub high: BigInt,
}

fn width_of(span: &BigInt) -> usize {
    span.bits() as usize
}

impl Integer {
    pub fn constant(value: BigInt) -> Integer {
        Integer { low: value.clone(), bits: Vec::new(), high: value }
    }

    pub fn unsigned(mut bits: Vec<Wire>) -> Integer {
        while bits.pop_if(|bit| *bit == Wire::FALSE).is_some() {}
        Integer { low: BigInt::ZERO, high: (BigInt::from(1) << bits.len()) - 1, bits }
    }

    /// From two's complement.
    pub fn signed(mut bits: Vec<Wire>) -> Integer {
        if sign(&bits) == Wire::FALSE {
            return Integer::unsigned(bits);
        }
        let top = bits.len() - 1;
        bits[top] = !bits[top];
        let half = BigInt::from(1) << top;
        Integer { low: -&half, bits, high: half - 1 }
    }

    fn at_most(mut self, high: BigInt) -> Integer {
        self.high = self.high.min(high).max(self.low.clone());
        self.bits.truncate(width_of(&(&self.high - &self.low)));
        self
    }

    pub fn negated(&self) -> Integer {
        let all_ones = (BigInt::from(1) << self.bits.len()) - 1;
        Integer { low: -&self.low - all_ones, bits: inverted(&self.bits), high: -&self.low }
    }

    fn magnitude(&self) -> BigInt {
        self.low.abs().max(self.high.abs())
    }
}

impl Circuit {
    /// The lowest `width` bits of `a - base`.
    pub(super) fn offset_from(&mut self, a: &Integer, base: &BigInt, width: usize) -> Vec<Wire> {
        self.sum(&resized(&a.bits, width, Wire::FALSE), &constant(&(&a.low - base), width))
    }

    /// A lower bound of both, and their offsets from it as unsigned numbers of equal width.
    fn common_offsets(&mut self, a: &Integer, b: &Integer) -> (BigInt, [Vec<Wire>; 2]) {
        let base = (&a.low).min(&b.low).clone();
        let width = width_of(&((&a.high).max(&b.high) - &base));
        let both = [self.offset_from(a, &base, width), self.offset_from(b, &base, width)];
        (base, both)
    }

    fn twos_complement(&mut self, a: &Integer, width: usize) -> Vec<Wire> {
        let significant = if a.low.is_negative() { width } else { width_of(&a.high) };
        resized(&self.offset_from(a, &BigInt::ZERO, significant), width, Wire::FALSE)
    }

    pub(super) fn integers_equal(&mut self, a: &Integer, b: &Integer) -> Wire {
        if a.high < b.low || b.high < a.low {
            return Wire::FALSE;
        }
        let (_, [a, b]) = self.common_offsets(a, b);
        self.are_equal(&a, &b)
    }

    pub(super) fn integer_less(&mut self, a: &Integer, b: &Integer) -> Wire {
        if a.high < b.low || a.low >= b.high {
            return Wire::constant(a.high < b.low);
        }
        let (_, [a, b]) = self.common_offsets(a, b);
        self.is_below(&a, &b)
    }

    pub(super) fn integer_within(&mut self, a: &Integer, low: &BigInt, high: &BigInt) -> Wire {
        let under = self.integer_less(a, &Integer::constant(low.clone()));
        let over = self.integer_less(&Integer::constant(high.clone()), a);
        self.and(!under, !over)
    }

    pub(super) fn choose_integer(
        &mut self,
        test: Wire,
        then: &Integer,
        otherwise: &Integer,
    ) -> Integer {
        let (low, [a, b]) = self.common_offsets(then, otherwise);
        Integer {
            low,
            bits: self.choose_bits(test, &a, &b),
            high: (&then.high).max(&otherwise.high).clone(),
        }
    }

    /// Adds in a balanced tree, which keeps the partial sums of a long `count` narrow.
    pub(super) fn integer_sum(&mut self, terms: &[Integer]) -> Integer {
        if let [only] = terms {
            return only.clone();
        }
        let (left, right) = terms.split_at(terms.len() / 2);
        let (a, b) = (self.integer_sum(left), self.integer_sum(right));
        let (low, high) = (&a.low + &b.low, &a.high + &b.high);
        let width = width_of(&(&high - &low));
        Integer {
            low,
            bits: self
                .sum(&resized(&a.bits, width, Wire::FALSE), &resized(&b.bits, width, Wire::FALSE)),
            high,
        }
    }

    pub(super) fn integer_product(&mut self, a: &Integer, b: &Integer) -> Integer {
        let bound = a.magnitude() * b.magnitude();
        let width = width_of(&bound.clone().max(a.magnitude()).max(b.magnitude())) + 1;
        let [left, right] = [a, b].map(|factor| self.twos_complement(factor, width));
        // The multiplier skips the zero bits of its second operand, so a constant goes there.
        let mut product = if a.bits.is_empty() {
            self.product(&right, &left)
        } else {
            self.product(&left, &right)
        };
        if !a.low.is_negative() && !b.low.is_negative() {
            product[width - 1] = Wire::FALSE;
        }
        Integer::signed(product).at_most(bound)
    }

    /// The quotient and the remainder. Both are arbitrary where `b` is zero.
    pub(super) fn integer_division(&mut self, a: &Integer, b: &Integer) -> [Integer; 2] {
        let width = width_of(&a.magnitude().max(b.magnitude())) + 1;
        let [left, right] = [a, b].map(|operand| self.twos_complement(operand, width));
        let [mut quotient, remainder] = self.divide(&left, &right, true);
        if !a.low.is_negative() && !b.low.is_negative() {
            quotient[width - 1] = Wire::FALSE;
        }
        [
            Integer::signed(quotient).at_most(a.magnitude()),
            Integer::signed(remainder).at_most(b.magnitude() - 1),
        ]
    }
}
