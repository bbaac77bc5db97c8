//! The comparisons of clocks that a search heeds. It takes all others to be true where it likes.

use super::layout::Layout;
use super::zone::{Constants, Interval, Rule, UNBOUNDED};

/// `x >= constant` or `x <= constant`, for one clock at one of its locations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Comparison {
    pub clock: usize,
    pub location: usize,
    pub is_lower: bool,
    pub constant: i64,
}

impl Comparison {
    /// Those that make up `guard`.
    pub fn of(clock: usize, location: usize, guard: Interval) -> impl Iterator<Item = Comparison> {
        let lower = (guard.low > 0).then_some((true, guard.low));
        let upper = (guard.high != UNBOUNDED).then_some((false, guard.high));
        let both = lower.into_iter().chain(upper);
        both.map(move |(is_lower, constant)| Comparison { clock, location, is_lower, constant })
    }

    /// Those that tell all values of a clock apart.
    pub fn finest(clock: usize, location: usize, top: i64) -> impl Iterator<Item = Comparison> {
        Comparison::of(clock, location, Interval { low: top, high: top - 1 })
    }
}

/// To heed a comparison is also to heed those with a smaller constant.
#[derive(Clone, Default)]
pub struct Precision {
    /// The clocks that zones have, in ascending order, each with its constants by location.
    pub followed: Vec<(usize, Vec<Constants>)>,
}

impl Precision {
    /// Says whether that is new.
    pub fn add(&mut self, comparison: Comparison) -> bool {
        if self.heeds(comparison) {
            return false;
        }
        let Comparison { clock, location, is_lower, constant } = comparison;
        let position = self.position(clock).unwrap_or_else(|| {
            let position = self.followed.partition_point(|entry| entry.0 < clock);
            self.followed.insert(position, (clock, Vec::new()));
            position
        });
        let by_location = &mut self.followed[position].1;
        by_location.resize(by_location.len().max(location + 1), Constants::NONE);
        let Constants { lower, upper } = &mut by_location[location];
        *(if is_lower { lower } else { upper }) = constant;
        true
    }

    pub fn with(&self, comparisons: impl IntoIterator<Item = Comparison>) -> Precision {
        let mut finer = self.clone();
        comparisons.into_iter().for_each(|comparison| _ = finer.add(comparison));
        finer
    }

    pub fn heeds(&self, Comparison { clock, location, is_lower, constant }: Comparison) -> bool {
        let known =
            self.position(clock).and_then(|position| self.followed[position].1.get(location));
        let Constants { lower, upper } = known.copied().unwrap_or(Constants::NONE);
        constant <= if is_lower { lower } else { upper }
    }

    /// Where a clock stands in zones, if it is followed.
    pub fn position(&self, clock: usize) -> Option<usize> {
        self.followed.binary_search_by_key(&clock, |entry| entry.0).ok()
    }

    pub fn clocks(&self) -> impl Iterator<Item = usize> {
        self.followed.iter().map(|entry| entry.0)
    }

    pub fn largest_constant(&self, position: usize) -> i64 {
        let by_location = self.followed[position].1.iter();
        by_location.map(|constants| constants.lower.max(constants.upper)).max().unwrap_or(0)
    }

    /// By followed clock, given the location of each clock.
    pub fn constants(&self, layout: &Layout, location: impl Fn(usize) -> usize) -> Vec<Constants> {
        let of_clock = |(clock, by_location): &(usize, Vec<Constants>)| {
            let here = location(*clock);
            let ahead = layout.locations_ahead[*clock].get(here).into_iter().flatten();
            let all = ahead.chain([&here]).filter_map(|&location| by_location.get(location));
            all.fold(Constants::NONE, |most, own| Constants {
                lower: most.lower.max(own.lower),
                upper: most.upper.max(own.upper),
            })
        };
        self.followed.iter().map(of_clock).collect()
    }

    /// Puts into `relaxed` the rules of the followed clocks, without what is not heeded.
    pub fn relax(&self, rules: &[Rule], constants: &[Constants], relaxed: &mut Vec<Rule>) {
        relaxed.clear();
        relaxed.extend(self.clocks().zip(constants).map(|(clock, constants)| {
            let Rule { guard: Interval { low, high }, update } = rules[clock];
            let high = if high <= constants.upper { high } else { UNBOUNDED };
            Rule { guard: Interval { low: low.min(constants.lower), high }, update }
        }));
    }
}
