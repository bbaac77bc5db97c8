//! Interval arithmetic on the integers of firmware.
//!
//! After a fault, firmware goes on to the end of the step with a substitute value: 1 for a divisor, and
//! otherwise 0. The intervals include these, so code that relies on them is safe after a fault too.

use crate::model::code::{Op, Word};

/// Wide enough for the product of two words.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

fn quotient(dividend: i128, divisor: i128) -> i128 {
    (dividend * divisor.signum()).div_euclid(divisor.abs())
}

impl Interval {
    pub const WORD: Interval = Interval { low: Word::MIN as i128, high: Word::MAX as i128 };
    pub const BOOL: Interval = Interval { low: 0, high: 1 };
    pub const SHIFTS: Interval = Interval { low: 0, high: 63 };

    pub fn of(value: Word) -> Interval {
        Interval::between([value; 2])
    }

    pub fn between([low, high]: [Word; 2]) -> Interval {
        Interval { low: low.into(), high: high.into() }
    }

    pub fn bounded([low, high]: [Option<Word>; 2]) -> Interval {
        Interval::between([low.unwrap_or(Word::MIN), high.unwrap_or(Word::MAX)])
    }

    pub fn only_value(self) -> Option<Word> {
        (self.low == self.high).then_some(self.low as Word)
    }

    pub fn includes(self, other: Interval) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn has(self, value: Word) -> bool {
        self.includes(Interval::of(value))
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn meet(self, other: Interval) -> Option<Interval> {
        Some(Interval { low: self.low.max(other.low), high: self.high.min(other.high) })
            .filter(|both| both.low <= both.high)
    }

    /// The values after a check that they are `allowed`, and whether that can fail.
    pub fn checked(self, allowed: Interval) -> (Interval, bool) {
        match allowed.includes(self) {
            true => (self, false),
            false => (
                self.meet(allowed).map_or(Interval::of(0), |both| both.hull(Interval::of(0))),
                true,
            ),
        }
    }

    /// For an operation that is monotone in each operand.
    fn corners(self, other: Interval, operation: impl Fn(i128, i128) -> i128) -> Interval {
        let values = [self.low, self.high]
            .map(|left| [other.low, other.high].map(|right| operation(left, right)));
        let values =
            values.as_flattened().iter().map(|&value| Interval { low: value, high: value });
        values.reduce(Interval::hull).unwrap_or(Interval::WORD)
    }

    /// The hull of what `operation` gives for the negative divisors and for the positive ones.
    fn by_divisors(self, operation: impl Fn(Interval) -> Interval) -> Interval {
        let divisors = if self.has(0) { self.hull(Interval::of(1)) } else { self };
        let parts = [[Word::MIN, -1], [1, Word::MAX]]
            .into_iter()
            .filter_map(|sign| divisors.meet(Interval::between(sign)));
        parts.map(operation).reduce(Interval::hull).unwrap_or(Interval::WORD)
    }

    /// All numbers with as many bits as its own have.
    fn with_any_bits(self) -> Interval {
        let limit = (self.high.max(-1 - self.low) as u128 + 1).next_power_of_two() as i128;
        Interval { low: if self.low < 0 { -limit } else { 0 }, high: limit - 1 }
    }

    /// The results of an operation on integers that is no comparison, and whether it can be a fault.
    pub fn apply(op: Op, left: Interval, right: Interval) -> (Interval, bool) {
        if let Some(Ok(value)) = left
            .only_value()
            .zip(right.only_value())
            .map(|(left, right)| op.apply(false, left, right))
        {
            return (Interval::of(value), false);
        }
        let (places, may_shift_too_far) = right.checked(Interval::SHIFTS);
        let remainders = |divisors: Interval| match divisors.low > 0 {
            true if left.low >= 0 => Interval { low: 0, high: left.high.min(divisors.high - 1) },
            true => Interval { low: 0, high: divisors.high - 1 },
            false => Interval { low: divisors.low + 1, high: 0 },
        };
        let (exact, may_fault) = match op {
            Op::Add => (left.corners(right, |left, right| left + right), false),
            Op::Subtract => (left.corners(right, |left, right| left - right), false),
            Op::Multiply => (left.corners(right, |left, right| left * right), false),
            Op::Min => (left.corners(right, i128::min), false),
            Op::Max => (left.corners(right, i128::max), false),
            Op::Divide => {
                (right.by_divisors(|divisors| left.corners(divisors, quotient)), right.has(0))
            }
            Op::Remainder => (right.by_divisors(remainders), right.has(0)),
            Op::Abs => (
                Interval { low: left.low.max(-left.high).max(0), high: left.high.max(-left.low) },
                false,
            ),
            Op::BitAnd
                if let Some(high) = [left, right]
                    .iter()
                    .filter(|mask| mask.low >= 0)
                    .map(|mask| mask.high)
                    .min() =>
            {
                (Interval { low: 0, high }, false)
            }
            Op::BitAnd | Op::BitOr | Op::BitXor => (left.hull(right).with_any_bits(), false),
            Op::ShiftLeft => {
                (left.corners(places, |value, places| value << places), may_shift_too_far)
            }
            Op::ShiftRight => {
                (left.corners(places, |value, places| value >> places), may_shift_too_far)
            }
            Op::Below(_) if left.low >= 0 && left.high < right.low => (left, false),
            Op::Below(_) => (
                left.checked(Interval { low: 0, high: right.high - 1 }).0.hull(Interval::of(0)),
                true,
            ),
            _ => (Interval::WORD, true),
        };
        let (results, may_overflow) = exact.checked(Interval::WORD);
        (results, may_fault || may_overflow)
    }

    /// Its values that are so related to some value of `other`.
    pub fn related(self, op: Op, other: Interval) -> Option<Interval> {
        let is_excluded = |end: i128| i128::from(other.low == end && other.high == end);
        self.meet(match op {
            Op::Less => Interval { high: other.high - 1, ..self },
            Op::AtMost => Interval { high: other.high, ..self },
            Op::Greater => Interval { low: other.low + 1, ..self },
            Op::AtLeast => Interval { low: other.low, ..self },
            Op::Equal => other,
            _ => Interval {
                low: self.low + is_excluded(self.low),
                high: self.high - is_excluded(self.high),
            },
        })
    }
}

#[test]
fn an_interval_has_every_result_and_knows_of_every_fault() {
    use crate::model::code::Check;
    let numbers = [Word::MIN, -65, -8, -3, -1, 0, 1, 2, 7, 63, 64, 1 << 40, Word::MAX];
    let intervals = Vec::from_iter(numbers.iter().flat_map(|&low| {
        numbers
            .iter()
            .filter(move |&&high| low <= high)
            .map(move |&high| Interval::between([low, high]))
    }));
    let members =
        |interval: Interval| numbers.into_iter().filter(move |&number| interval.has(number));
    let operations = [
        Op::Add,
        Op::Subtract,
        Op::Multiply,
        Op::Min,
        Op::Max,
        Op::Divide,
        Op::Remainder,
        Op::Abs,
        Op::BitAnd,
        Op::BitOr,
        Op::BitXor,
        Op::ShiftLeft,
        Op::ShiftRight,
        Op::Below(Check::Range),
    ];
    for op in operations {
        for (&left, &right) in
            intervals.iter().flat_map(|left| intervals.iter().map(move |right| (left, right)))
        {
            let (results, may_fault) = Interval::apply(op, left, right);
            for (a, b) in members(left).flat_map(|a| members(right).map(move |b| (a, b))) {
                assert!(
                    op.apply(false, a, b).map_or(may_fault, |value| results.has(value)),
                    "{op:?} {a} {b}"
                );
            }
        }
    }
}
