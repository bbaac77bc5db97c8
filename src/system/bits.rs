//! Bit-blasting of fixed-width arithmetic: a ripple-carry adder, a shift-and-add multiplier, a
//! restoring divider and a barrel shifter.
//!
//! A bit vector is a slice of wires, the least significant first. Results wrap at the operands' width.

use num_bigint::BigInt;

use crate::system::{Circuit, Wire};

pub fn constant(number: &BigInt, width: usize) -> Vec<Wire> {
    (0..width as u64).map(|bit| Wire::constant(number.bit(bit))).collect()
}

pub fn inverted(bits: &[Wire]) -> Vec<Wire> {
    bits.iter().map(|&bit| !bit).collect()
}

/// Truncates to `width`, or extends with `fill`.
pub fn resized(bits: &[Wire], width: usize, fill: Wire) -> Vec<Wire> {
    bits.iter().copied().chain(std::iter::repeat(fill)).take(width).collect()
}

pub fn sign(bits: &[Wire]) -> Wire {
    bits[bits.len() - 1]
}

/// Both operands of each operation have the same width.
impl Circuit {
    /// The sum, and the carry out of it.
    fn add_with_carry(&mut self, a: &[Wire], b: &[Wire], mut carry: Wire) -> (Vec<Wire>, Wire) {
        let mut sum = Vec::new();
        for (&a, &b) in a.iter().zip(b) {
            let differ = self.xor(a, b);
            sum.push(self.xor(differ, carry));
            carry = self.choose(differ, carry, a);
        }
        (sum, carry)
    }

    pub(super) fn sum(&mut self, a: &[Wire], b: &[Wire]) -> Vec<Wire> {
        self.add_with_carry(a, b, Wire::FALSE).0
    }

    pub(super) fn difference(&mut self, a: &[Wire], b: &[Wire]) -> Vec<Wire> {
        self.add_with_carry(a, &inverted(b), Wire::TRUE).0
    }

    pub(super) fn negative_if(&mut self, negate: Wire, a: &[Wire]) -> Vec<Wire> {
        let flipped: Vec<Wire> = a.iter().map(|&bit| self.xor(bit, negate)).collect();
        self.add_with_carry(&flipped, &vec![Wire::FALSE; a.len()], negate).0
    }

    pub(super) fn are_equal(&mut self, a: &[Wire], b: &[Wire]) -> Wire {
        let agreements: Vec<Wire> = a.iter().zip(b).map(|(&a, &b)| !self.xor(a, b)).collect();
        self.all(agreements)
    }

    /// `a < b`, as unsigned numbers.
    pub(super) fn is_below(&mut self, a: &[Wire], b: &[Wire]) -> Wire {
        a.iter().zip(b).fold(Wire::FALSE, |below, (&a, &b)| {
            let differ = self.xor(a, b);
            self.choose(differ, b, below)
        })
    }

    pub(super) fn choose_bits(
        &mut self,
        test: Wire,
        then: &[Wire],
        otherwise: &[Wire],
    ) -> Vec<Wire> {
        then.iter()
            .zip(otherwise)
            .map(|(&then, &otherwise)| self.choose(test, then, otherwise))
            .collect()
    }

    pub(super) fn product(&mut self, a: &[Wire], b: &[Wire]) -> Vec<Wire> {
        let mut product = vec![Wire::FALSE; a.len()];
        for (shift, &factor) in b.iter().enumerate().filter(|&(_, &factor)| factor != Wire::FALSE) {
            let row: Vec<Wire> =
                a[..a.len() - shift].iter().map(|&bit| self.and(bit, factor)).collect();
            let high = self.sum(&product[shift..], &row);
            product[shift..].copy_from_slice(&high);
        }
        product
    }

    /// The quotient, rounded towards zero, and the remainder.
    pub(super) fn divide(&mut self, a: &[Wire], b: &[Wire], is_signed: bool) -> [Vec<Wire>; 2] {
        let [a_sign, b_sign] = [a, b].map(|bits| if is_signed { sign(bits) } else { Wire::FALSE });
        let (dividend, mut divisor) = (self.negative_if(a_sign, a), self.negative_if(b_sign, b));
        // The remainder is no wider than the divisor without its leading zeros.
        while divisor.pop_if(|bit| *bit == Wire::FALSE).is_some() {}
        divisor.push(Wire::FALSE);
        let (mut quotient, mut remainder) =
            (dividend.clone(), vec![Wire::FALSE; divisor.len() - 1]);
        for position in (0..dividend.len()).rev() {
            remainder.insert(0, dividend[position]);
            let (reduced, fits) = self.add_with_carry(&remainder, &inverted(&divisor), Wire::TRUE);
            remainder = self.choose_bits(fits, &reduced, &remainder);
            remainder.pop();
            quotient[position] = fits;
        }
        let signs_differ = self.xor(a_sign, b_sign);
        [
            self.negative_if(signs_differ, &quotient),
            self.negative_if(a_sign, &resized(&remainder, a.len(), Wire::FALSE)),
        ]
    }

    /// Shifts towards the least significant end by an unsigned `amount`, of any width.
    pub(super) fn shift_down(&mut self, bits: &[Wire], amount: &[Wire], fill: Wire) -> Vec<Wire> {
        amount.iter().enumerate().fold(bits.to_vec(), |bits, (weight, &is_set)| {
            let distance = if weight < 32 { bits.len().min(1 << weight) } else { bits.len() };
            self.choose_bits(is_set, &resized(&bits[distance..], bits.len(), fill), &bits)
        })
    }
}
