//! Conjunctions of BDDs that are kept as lists, because the BDD of a whole relation is often too
//! large to build.
//!
//! Invariant: a list is sorted by top level and holds no constant, no duplicate and no part
//! together with its negation. Its cells are hash-consed, so equal lists have one number, which can
//! be part of a cache key, and lists share their tails.

use rustc_hash::FxHashMap;

use super::store::{BOTTOM, BddEdge, Level, TRUE};

/// A list of parts, named by its first cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conjunction(pub(super) u32);

/// The empty conjunction, which allows every step.
pub const ANY_STEP: Conjunction = Conjunction(0);
pub const NO_STEP: Conjunction = Conjunction(1);
pub const NOT_UNFOLDED: Conjunction = Conjunction(u32::MAX);
/// Well below the 2^28 that a cache key has room for.
const MOST_CELLS: usize = 1 << 27;

#[derive(Clone, Copy)]
pub struct ListCell {
    /// The top level of `head`.
    pub level: Level,
    pub head: BddEdge,
    pub tail: Conjunction,
    /// The cofactors, by `2 * current + next` at a pair; the first two, by value, at any other
    /// level.
    pub branches: [Conjunction; 4],
    /// Whether every state variable from `level` down keeps its value, and nothing else is
    /// required.
    pub is_identity: bool,
}

pub struct Cells {
    pub cells: Vec<ListCell>,
    index: FxHashMap<(BddEdge, Conjunction), Conjunction>,
    /// The parts of the list that is being built.
    pub scratch: Vec<(Level, BddEdge)>,
    /// Counts the times that all cells were dropped, which outdates every [`Conjunction`].
    pub generation: u64,
}

impl Cells {
    pub fn new() -> Cells {
        let terminal = |constant: Conjunction| ListCell {
            level: BOTTOM,
            head: TRUE,
            tail: constant,
            branches: [constant; 4],
            is_identity: false,
        };
        Cells {
            cells: vec![terminal(ANY_STEP), terminal(NO_STEP)],
            index: FxHashMap::default(),
            scratch: Vec::new(),
            generation: 0,
        }
    }

    pub fn clear(&mut self) {
        *self = Cells { generation: self.generation + 1, ..Cells::new() };
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() > MOST_CELLS
    }

    /// The index holds its old table while it moves to one of twice the size.
    pub fn bytes(&self) -> usize {
        self.len() * (size_of::<ListCell>() + 44)
    }

    pub fn heads(&self) -> impl Iterator<Item = BddEdge> {
        self.cells.iter().map(|cell| cell.head)
    }

    #[inline(always)]
    pub fn level(&self, conjunction: Conjunction) -> Level {
        self.cells[conjunction.0 as usize].level
    }

    fn prepend(&mut self, level: Level, head: BddEdge, tail: Conjunction) -> Conjunction {
        *self.index.entry((head, tail)).or_insert_with(|| {
            let branches = [NOT_UNFOLDED; 4];
            self.cells.push(ListCell { level, head, tail, branches, is_identity: false });
            Conjunction(self.cells.len() as u32 - 1)
        })
    }

    /// Merges the parts in `scratch` into the sorted list `rest`.
    pub fn merge_scratch(&mut self, mut rest: Conjunction) -> Conjunction {
        let rank = |(level, part): (Level, BddEdge)| (level, part.regular());
        let Some(lowest) = self.scratch.iter().copied().map(rank).max() else {
            return rest;
        };
        loop {
            let cell = self.cells[rest.0 as usize];
            if rank((cell.level, cell.head)) > lowest {
                break;
            }
            self.scratch.push((cell.level, cell.head));
            rest = cell.tail;
        }
        self.scratch.sort_unstable_by_key(|&part| rank(part));
        self.scratch.dedup();
        if self.scratch.windows(2).any(|pair| pair[0].1 == !pair[1].1) {
            return NO_STEP;
        }
        while let Some((level, part)) = self.scratch.pop() {
            rest = self.prepend(level, part, rest);
        }
        rest
    }
}
