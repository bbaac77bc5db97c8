//! Sifting, after Rudell, "Dynamic Variable Ordering for Ordered Binary Decision Diagrams", 1993.
//! Each block of variables in turn is moved up and down the order, and is left where the forest was
//! smallest.
//!
//! Invariant: the variables of a block stay together and keep their order.

use super::Var;
use super::swap::Forest;

/// A block turns back once the forest is this many percent larger than its best.
const GROWTH_PERCENT: usize = 15;
const VISITS_PER_POLL: u64 = 100_000;

/// A block that has nodes, with the empty blocks that follow it and are moved with it.
struct SiftUnit {
    id: usize,
    used: Vec<Var>,
    blocks: Vec<Vec<Var>>,
}

struct Sifter<'a> {
    forest: &'a mut Forest,
    order: Vec<SiftUnit>,
    allowance: u64,
    size_at_start: usize,
    is_within_limits: &'a dyn Fn(&Forest) -> bool,
    is_stopped: bool,
}

/// Improves the order of `blocks`, which is the order of `forest`, with about `allowance` of work.
/// It stops at once when `is_within_limits` is false for the forest. It then returns `false`, and
/// the forest's order may no longer be that of `blocks`.
pub fn sift(
    forest: &mut Forest,
    blocks: &mut Vec<Vec<Var>>,
    allowance: u64,
    is_within_limits: &dyn Fn(&Forest) -> bool,
) -> bool {
    let mut order: Vec<SiftUnit> = Vec::new();
    for block in std::mem::take(blocks) {
        let used: Vec<Var> = block.iter().copied().filter(|&var| forest.width(var) > 0).collect();
        if !used.is_empty() {
            order.push(SiftUnit { id: order.len(), used, blocks: Vec::new() });
        }
        order.last_mut().map_or(&mut *blocks, |last| &mut last.blocks).push(block);
    }
    let width = |unit: &SiftUnit| unit.used.iter().map(|&var| forest.width(var)).sum();
    let mut widest_first: Vec<(usize, usize)> =
        order.iter().map(|unit| (width(unit), unit.id)).collect();
    widest_first.sort_unstable_by(|a, b| b.cmp(a));

    let mut sifter = Sifter {
        size_at_start: forest.size(),
        forest,
        order,
        allowance,
        is_within_limits,
        is_stopped: false,
    };
    for (_, id) in widest_first {
        if !sifter.has_budget() {
            break;
        }
        sifter.sift_unit(id);
    }
    blocks.extend(sifter.order.into_iter().flat_map(|unit| unit.blocks));
    !sifter.is_stopped
}

impl Sifter<'_> {
    fn may_go_on(&mut self) -> bool {
        self.is_stopped = self.is_stopped || !(self.is_within_limits)(self.forest);
        !self.is_stopped
    }

    fn has_budget(&mut self) -> bool {
        // The more it has gained, the longer it may go on.
        let gain = (self.size_at_start as f64 / self.forest.size().max(1) as f64).clamp(1.0, 4.0);
        (self.forest.work as f64) < self.allowance as f64 * gain.powi(3) && self.may_go_on()
    }

    fn sift_unit(&mut self, id: usize) {
        let start = self.order.iter().position(|unit| unit.id == id).unwrap_or_default();
        let last = self.order.len() - 1;
        let (mut at, mut best) = (start, (self.forest.size(), start));
        for end in if start < last - start { [0, last] } else { [last, 0] } {
            at = self.move_to(at, start);
            while at != end && self.has_budget() {
                at = self.step(at, end);
                let size = self.forest.size();
                if size < best.0 {
                    best = (size, at);
                } else if size * 100 > best.0 * (100 + GROWTH_PERCENT) {
                    break;
                }
            }
        }
        self.move_to(at, best.1);
    }

    fn move_to(&mut self, mut at: usize, goal: usize) -> usize {
        while at != goal && self.may_go_on() {
            at = self.step(at, goal);
        }
        at
    }

    /// Moves the block at `at` one place towards `goal`.
    fn step(&mut self, at: usize, goal: usize) -> usize {
        let to = if goal > at { at + 1 } else { at - 1 };
        let upper = at.min(to);
        let mut polled_at = self.forest.work;
        for sinking in (0..self.order[upper].used.len()).rev() {
            for rising in 0..self.order[upper + 1].used.len() {
                self.forest
                    .swap(self.order[upper].used[sinking], self.order[upper + 1].used[rising]);
                // Two wide blocks take many swaps, and the forest can grow a great deal on the way.
                if self.forest.work - polled_at > VISITS_PER_POLL {
                    polled_at = self.forest.work;
                    if !self.may_go_on() {
                        return at;
                    }
                }
            }
        }
        self.order.swap(at, to);
        to
    }
}
