//! The successors of a step that draws delays from wide ranges, taken as one.
//!
//! If each of N states can enter a node with the delay `1..N`, there are N² steps, but all N states
//! have the same bundle. So the search and the stored graph list its members only once.

use super::packing::Slot;
use super::rules::Rules;

/// All states that differ only in their waits, which lie between those of two corners.
#[derive(PartialEq, Eq, Hash)]
pub struct Bundle {
    /// The words of the lowest member, and then those of the highest.
    corners: Box<[u64]>,
}

impl Bundle {
    pub fn new(lowest: &[u64], highest: &[u64]) -> Bundle {
        Bundle { corners: [lowest, highest].concat().into() }
    }

    fn lowest(&self) -> &[u64] {
        &self.corners[..self.corners.len() / 2]
    }

    pub fn highest(&self) -> &[u64] {
        &self.corners[self.corners.len() / 2..]
    }

    /// Each wait that varies, with its least and its greatest value.
    fn ranges(&self, rules: &Rules<'_>) -> impl Iterator<Item = (Slot, i64, i64)> {
        let slots = rules.timed.iter().map(|&machine| rules.packing.waits[machine]);
        slots
            .map(|slot| (slot, slot.get(self.lowest()), slot.get(self.highest())))
            .filter(|(_, low, high)| low < high)
    }

    /// The number of members, or `u64::MAX` if there are more.
    pub fn size(&self, rules: &Rules<'_>) -> u64 {
        self.ranges(rules)
            .fold(1, |size, (_, low, high)| size.saturating_mul(high.abs_diff(low) + 1))
    }

    /// Writes the member with the number `index` to `state`.
    pub fn member(&self, rules: &Rules<'_>, mut index: u64, state: &mut [u64]) {
        state.copy_from_slice(self.lowest());
        for (slot, low, high) in self.ranges(rules) {
            let width = high.abs_diff(low) + 1;
            slot.set(state, low + (index % width) as i64);
            index /= width;
        }
    }

    pub fn contains(&self, rules: &Rules<'_>, state: &[u64]) -> bool {
        let mut nearest = self.lowest().to_vec();
        for (slot, low, high) in self.ranges(rules) {
            slot.set(&mut nearest, slot.get(state).clamp(low, high));
        }
        nearest == state
    }
}
