//! Intervals of numbers that are not negative, with outward rounding.

use std::ops::{Add, Mul};

/// Added to each upper bound that is not 0, and taken off each lower one. It covers underflow, and
/// keeps the slow subnormal numbers away.
const TINY: f64 = 1e-200;
/// Its product with [`TINY`] is still a normal number.
pub const LEAST_PROBABILITY: f64 = 1e-100;
/// Below this, a value has no relative precision.
pub const NEGLIGIBLE: f64 = 1e-120;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const ZERO: Bounds = Bounds::exactly(0.0);
    pub const ONE: Bounds = Bounds::exactly(1.0);
    pub const PROBABILITY: Bounds = Bounds { low: 0.0, high: 1.0 };
    pub const ANY: Bounds = Bounds { low: 0.0, high: f64::INFINITY };

    pub const fn exactly(value: f64) -> Bounds {
        Bounds { low: value, high: value }
    }

    /// Allows for a relative error of `error`.
    #[inline(always)]
    pub fn widened(self, error: f64) -> Bounds {
        let low = self.low * (1.0 - error) - TINY;
        Bounds {
            low: if low > 0.0 { low } else { 0.0 },
            high: self.high * (1.0 + error) + if self.high > 0.0 { TINY } else { 0.0 },
        }
    }

    /// Two intervals that hold one value give a narrower one.
    pub fn within(self, other: Bounds) -> Bounds {
        Bounds { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn hull(self, other: Bounds) -> Bounds {
        Bounds { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The divisor is above 0, though its lower bound need not be.
    pub fn over(self, divisor: Bounds) -> Bounds {
        let high = if self.high == 0.0 { 0.0 } else { self.high / divisor.low };
        Bounds { low: self.low / divisor.high, high }.widened(2.0 * f64::EPSILON)
    }

    /// Its width as a share of its lower end, unless that is negligible.
    pub fn spread(self) -> f64 {
        if self.low > NEGLIGIBLE { self.high / self.low - 1.0 } else { 0.0 }
    }

    pub fn is_precise(self, precision: f64) -> bool {
        self.high - self.low <= precision * self.low + NEGLIGIBLE
    }
}

impl Add for Bounds {
    type Output = Bounds;

    /// The caller widens the result.
    #[inline(always)]
    fn add(self, other: Bounds) -> Bounds {
        Bounds { low: self.low + other.low, high: self.high + other.high }
    }
}

impl Mul<f64> for Bounds {
    type Output = Bounds;

    /// The caller widens the result.
    #[inline(always)]
    fn mul(self, factor: f64) -> Bounds {
        Bounds { low: self.low * factor, high: self.high * factor }
    }
}

/// Kahan's compensated sum, whose error for positive terms does not grow with their number.
#[derive(Default)]
pub struct AccurateSum {
    pub value: f64,
    excess: f64,
}

impl AccurateSum {
    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        let corrected = term - self.excess;
        let next = self.value + corrected;
        (self.value, self.excess) = (next, (next - self.value) - corrected);
    }
}

pub fn accurate_sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let mut sum = AccurateSum::default();
    terms.into_iter().for_each(|term| sum.add(term));
    sum.value
}
