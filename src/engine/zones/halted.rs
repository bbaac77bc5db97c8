//! The clock values with which a discrete state is a deadlock, or leaves the environment no move.

use super::layout::open_above;
use super::zone::{Interval, UNBOUNDED, Update};

/// A union of boxes, each with an interval for every clock.
pub struct Region(pub Vec<Vec<Interval>>);

impl Region {
    pub fn everything(clocks: usize) -> Region {
        Region(vec![vec![Interval::ANY; clocks]])
    }

    /// Takes away the values in `cut`, except those in `spared`. Both may have further dimensions.
    pub fn subtract(&mut self, cut: &[Interval], spared: Option<&[Interval]>) {
        for mut rest in std::mem::take(&mut self.0) {
            if rest.iter().zip(cut).any(|(own, &cut)| own.meet(cut).is_none()) {
                self.0.push(rest);
                continue;
            }
            for (clock, cut) in cut.iter().enumerate().take(rest.len()) {
                let below = Interval { low: 0, high: cut.low - 1 };
                let above = (cut.high != UNBOUNDED).then(|| Interval::at_least(cut.high + 1));
                let own = rest[clock];
                for outside in [Some(below), above].into_iter().filter_map(|side| own.meet(side?)) {
                    rest[clock] = outside;
                    self.0.push(rest.clone());
                }
                rest[clock] = own.meet(*cut).unwrap_or(own);
            }
            let kept =
                spared.map(|spared| rest.iter().zip(spared).map(|(a, &b)| a.meet(b)).collect());
            self.0.extend::<Option<Vec<Interval>>>(kept.flatten());
        }
    }
}

/// The values of a clock that `update` surely leaves as they are. All values from `top` on are one.
pub fn unchanged_by(update: Update, top: i64) -> Option<Interval> {
    match update {
        Update::Add(0) => Some(Interval::ANY),
        Update::Add(amount) => (amount > 0).then_some(Interval::at_least(top)),
        Update::Mirror(_) => None,
        Update::Set(values) => values.is_point().then(|| open_above(values, top)),
    }
}
