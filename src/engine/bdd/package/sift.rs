//! Rudell's sifting ("Dynamic variable ordering for ordered binary decision diagrams", 1993), by
//! blocks: each block in turn travels up and down the order and stays where the forest was smallest.

use super::Var;
use super::swap::Forest;

/// A block turns back once the forest is this many percent larger than its best.
const GROWTH_PERCENT: usize = 15;

/// A block that has nodes, with the empty blocks that follow it and travel along.
struct Traveller {
    id: usize,
    used: Vec<Var>,
    blocks: Vec<Vec<Var>>,
}

struct Sifter<'a> {
    forest: &'a mut Forest,
    line: Vec<Traveller>,
    allowance: u64,
    size_at_start: usize,
    is_wanted: &'a dyn Fn(u64) -> bool,
}

/// Improves the order of `blocks`, which is the order of `forest`, with about `allowance` of work.
/// It stops at once, in any order, when `is_wanted` says no to the work done so far.
pub fn sift(
    forest: &mut Forest,
    blocks: &mut Vec<Vec<Var>>,
    allowance: u64,
    is_wanted: &dyn Fn(u64) -> bool,
) {
    let mut line: Vec<Traveller> = Vec::new();
    for block in std::mem::take(blocks) {
        let used: Vec<Var> = block.iter().copied().filter(|&var| forest.width(var) > 0).collect();
        if !used.is_empty() {
            line.push(Traveller { id: line.len(), used, blocks: Vec::new() });
        }
        line.last_mut().map_or(&mut *blocks, |last| &mut last.blocks).push(block);
    }
    let width = |traveller: &Traveller| traveller.used.iter().map(|&var| forest.width(var)).sum();
    let mut widest_first: Vec<(usize, usize)> = line.iter().map(|t| (width(t), t.id)).collect();
    widest_first.sort_unstable_by(|a, b| b.cmp(a));

    let mut sifter = Sifter { size_at_start: forest.size(), forest, line, allowance, is_wanted };
    for (_, id) in widest_first {
        if !sifter.may_go_on() {
            break;
        }
        sifter.place(id);
    }
    blocks.extend(sifter.line.into_iter().flat_map(|traveller| traveller.blocks));
}

impl Sifter<'_> {
    fn may_go_on(&self) -> bool {
        // The more it has gained, the longer it may go on.
        let gain = (self.size_at_start as f64 / self.forest.size().max(1) as f64).clamp(1.0, 4.0);
        (self.forest.work as f64) < self.allowance as f64 * gain.powi(3)
            && (self.is_wanted)(self.forest.work)
    }

    fn place(&mut self, id: usize) {
        let start = self.line.iter().position(|traveller| traveller.id == id).unwrap_or_default();
        let last = self.line.len() - 1;
        let (mut at, mut best) = (start, (self.forest.size(), start));
        for end in if start < last - start { [0, last] } else { [last, 0] } {
            at = self.travel(at, start);
            while at != end && self.may_go_on() {
                at = self.step(at, end);
                let size = self.forest.size();
                if size < best.0 {
                    best = (size, at);
                } else if size * 100 > best.0 * (100 + GROWTH_PERCENT) {
                    break;
                }
            }
        }
        self.travel(at, best.1);
    }

    fn travel(&mut self, mut at: usize, goal: usize) -> usize {
        while at != goal && (self.is_wanted)(self.forest.work) {
            at = self.step(at, goal);
        }
        at
    }

    /// Moves the block at `at` one place towards `goal`.
    fn step(&mut self, at: usize, goal: usize) -> usize {
        let to = if goal > at { at + 1 } else { at - 1 };
        let upper = at.min(to);
        for &sinking in self.line[upper].used.iter().rev() {
            for &rising in &self.line[upper + 1].used {
                self.forest.swap(sinking, rising);
            }
        }
        self.line.swap(at, to);
        to
    }
}
