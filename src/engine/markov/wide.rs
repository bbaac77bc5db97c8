//! Numbers that are not negative, with the precision of an `f64` and no limit on their exponent. In a
//! long queue, one state can be 2^5000 times as likely as another.

use std::ops::{Add, Div, Mul};

/// 2^256.
const UNIT: f64 = f64::from_bits((1023 + 256) << 52);
const ZERO_SCALE: i32 = i32::MIN / 2;

/// `fraction` times `UNIT` to the power of `scale`. Unless it is 0, the fraction lies within a factor
/// of `UNIT` of 1.
#[derive(Clone, Copy, Debug)]
pub struct Wide {
    fraction: f64,
    scale: i32,
}

impl Wide {
    pub const ZERO: Wide = Wide { fraction: 0.0, scale: ZERO_SCALE };

    /// `value` is finite.
    pub fn new(value: f64) -> Wide {
        Wide::scaled(value, 0)
    }

    #[inline(always)]
    fn scaled(mut fraction: f64, mut scale: i32) -> Wide {
        if fraction == 0.0 {
            return Wide::ZERO;
        }
        while fraction > UNIT {
            (fraction, scale) = (fraction / UNIT, scale + 1);
        }
        while fraction < 1.0 / UNIT {
            (fraction, scale) = (fraction * UNIT, scale - 1);
        }
        Wide { fraction, scale }
    }

    pub fn is_zero(self) -> bool {
        self.fraction == 0.0
    }

    /// Beyond the range of an `f64`, it gives the nearest that is neither 0 nor infinite.
    pub fn nearest(self) -> f64 {
        let factor = if self.scale < 0 { 1.0 / UNIT } else { UNIT };
        let value =
            (0..self.scale.unsigned_abs().min(8)).fold(self.fraction, |value, _| value * factor);
        if self.is_zero() { 0.0 } else { value.clamp(f64::MIN_POSITIVE, f64::MAX) }
    }

    /// Pairwise, so that the error grows with the logarithm of their number.
    pub fn sum(terms: &[(u32, Wide)]) -> Wide {
        match terms {
            [] => Wide::ZERO,
            [only] => only.1,
            _ => Wide::sum(&terms[..terms.len() / 2]) + Wide::sum(&terms[terms.len() / 2..]),
        }
    }
}

impl Add for Wide {
    type Output = Wide;

    #[inline(always)]
    fn add(self, other: Wide) -> Wide {
        let [high, low] = if self.scale >= other.scale { [self, other] } else { [other, self] };
        match high.scale - low.scale {
            0 => Wide::scaled(high.fraction + low.fraction, high.scale),
            gap @ (1 | 2) => {
                Wide::scaled(high.fraction + low.fraction / UNIT.powi(gap), high.scale)
            }
            _ => high,
        }
    }
}

impl Mul for Wide {
    type Output = Wide;

    #[inline(always)]
    fn mul(self, other: Wide) -> Wide {
        Wide::scaled(self.fraction * other.fraction, self.scale + other.scale)
    }
}

impl Div for Wide {
    type Output = Wide;

    /// The divisor is not 0.
    fn div(self, divisor: Wide) -> Wide {
        Wide::scaled(self.fraction / divisor.fraction, self.scale - divisor.scale)
    }
}
