//! Interval arithmetic on the operations of [`Terms`](super::Terms), where a fault gives 0.

use crate::model::code::{Op, Word};

/// The least and the greatest value.
pub type Interval = [Word; 2];

/// Any two values below this can be added or subtracted.
const LARGEST: i128 = 1 << 61;

/// `None` if an end is too large to compute with.
pub fn fitting(ends: [i128; 2]) -> Option<Interval> {
    ends.iter().all(|end| (-LARGEST..LARGEST).contains(end)).then(|| ends.map(|end| end as Word))
}

pub fn meet(a: Interval, b: Interval) -> Option<Interval> {
    Some([a[0].max(b[0]), a[1].min(b[1])]).filter(|common| common[0] <= common[1])
}

pub fn hull(a: Interval, b: Interval) -> Interval {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// The truth values of "a value of `range` lies within `ends`".
pub fn membership(range: Interval, ends: Interval) -> Interval {
    let common = meet(range, ends);
    [(common == Some(range)).into(), common.is_some().into()]
}

/// The integers whose product with `factor` lies within `ends`. The ends cross if there are none.
pub fn quotients([low, high]: Interval, factor: Word) -> Interval {
    match factor {
        ..0 => quotients([-high, -low], -factor),
        _ => [-(-low).div_euclid(factor), high.div_euclid(factor)],
    }
}

pub fn sum(offset: Word, addends: impl Iterator<Item = (Interval, Word)>) -> Option<Interval> {
    let mut total = [i128::from(offset); 2];
    for (range, factor) in addends {
        let [low, high] = apply(Op::Multiply, range, [factor; 2])?;
        total = [total[0] + i128::from(low), total[1] + i128::from(high)];
    }
    fitting(total)
}

pub fn apply(op: Op, a: Interval, b: Interval) -> Option<Interval> {
    let (a, b) = (a.map(i128::from), b.map(i128::from));
    let corners = |combine: fn(i128, i128) -> i128, b: [i128; 2]| {
        let values = a.iter().flat_map(|&x| b.map(|y| combine(x, y)));
        values.fold([i128::MAX, i128::MIN], |[low, high], value| [low.min(value), high.max(value)])
    };
    let with_zero = |[low, high]: [i128; 2]| [low.min(0), high.max(0)];
    let magnitude = |[low, high]: [i128; 2]| low.abs().max(high.abs());
    let places = b.map(|places| places.clamp(0, 63));
    let power = (magnitude(a).max(magnitude(b)) as u128 + 1).next_power_of_two() as i128;
    fitting(match op {
        Op::Multiply => corners(|x, y| x * y, b),
        Op::Divide if b[0] > 0 => corners(i128::div_euclid, b),
        Op::Divide => [-magnitude(a), magnitude(a)],
        Op::Remainder => with_zero([b[0] + 1, b[1] - 1]),
        Op::Min => [a[0].min(b[0]), a[1].min(b[1])],
        Op::Max => [a[0].max(b[0]), a[1].max(b[1])],
        Op::BitAnd if b[0] >= 0 => [0, b[1]],
        Op::BitAnd if a[0] >= 0 => [0, a[1]],
        Op::BitOr | Op::BitXor if a[0] >= 0 && b[0] >= 0 => [0, power - 1],
        Op::BitAnd | Op::BitOr | Op::BitXor => [-power, power - 1],
        Op::ShiftLeft => with_zero(corners(|x, y| x << y, places)),
        Op::ShiftRight => with_zero(corners(|x, y| x >> y, places)),
        _ => return None,
    })
}
