//! The conjunction of a relation's parts, unfolded only where a set of states leads.
//!
//! A product is a list of BDDs, sorted by top level and shared by its tail. Branching on a level
//! touches only the parts at the head of the list. The branches are remembered, so the lists form a
//! decision diagram of the whole relation in which only the visited nodes exist.

use rustc_hash::FxHashMap;

use super::Role;
use super::kernel::Kernel;
use super::store::{BOTTOM, Edge, FALSE, Level, TRUE};

/// A list of parts, named by its first cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product(pub(super) u32);

/// The empty conjunction, which allows every step.
pub const ANY_STEP: Product = Product(0);
pub const NO_STEP: Product = Product(1);
const NOT_UNFOLDED: Product = Product(u32::MAX);
/// Well below the 2^28 that a cache key has room for.
const MOST_CELLS: usize = 1 << 27;

#[derive(Clone, Copy)]
struct Cell {
    level: Level,
    head: Edge,
    tail: Product,
    /// By `2 * current + next` at a pair; the first two, by value, at any other level.
    branches: [Product; 4],
    /// Whether every state variable from `level` down keeps its value, and nothing else is asked.
    is_identity: bool,
}

pub struct Cells {
    cells: Vec<Cell>,
    index: FxHashMap<(Edge, Product), Product>,
    scratch: Vec<(Level, Edge)>,
    /// Counts the times that all cells were dropped, which outdates every [`Product`].
    pub generation: u64,
}

impl Cells {
    pub fn new() -> Cells {
        let end = |own: Product| Cell {
            level: BOTTOM,
            head: TRUE,
            tail: own,
            branches: [own; 4],
            is_identity: false,
        };
        Cells {
            cells: vec![end(ANY_STEP), end(NO_STEP)],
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
        self.len() * (size_of::<Cell>() + 44)
    }

    pub fn heads(&self) -> impl Iterator<Item = Edge> {
        self.cells.iter().map(|cell| cell.head)
    }

    #[inline(always)]
    pub fn level(&self, product: Product) -> Level {
        self.cells[product.0 as usize].level
    }

    fn prepend(&mut self, level: Level, head: Edge, tail: Product) -> Product {
        *self.index.entry((head, tail)).or_insert_with(|| {
            let branches = [NOT_UNFOLDED; 4];
            self.cells.push(Cell { level, head, tail, branches, is_identity: false });
            Product(self.cells.len() as u32 - 1)
        })
    }

    /// Merges the parts in `scratch` into the sorted list `rest`.
    fn merge_scratch(&mut self, mut rest: Product) -> Product {
        let rank = |(level, part): (Level, Edge)| (level, part.regular());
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

impl Kernel {
    pub fn product(&mut self, parts: impl Iterator<Item = Edge>) -> Product {
        self.cells.scratch.clear();
        for part in parts {
            if !self.stage(part) {
                return NO_STEP;
            }
        }
        self.cells.merge_scratch(ANY_STEP)
    }

    /// Adds a part to the list that is being built. Returns whether a step is still possible.
    fn stage(&mut self, part: Edge) -> bool {
        if !part.is_constant() {
            self.cells.scratch.push((self.pair_level(part), part));
        }
        part != FALSE
    }

    /// The branches of `product` at `level`, and whether it is the identity from there down.
    #[inline(always)]
    pub fn unfold(&mut self, product: Product, level: Level) -> ([Product; 4], bool) {
        let cell = &self.cells.cells[product.0 as usize];
        if cell.level != level {
            ([product; 4], false)
        } else if cell.branches[0] != NOT_UNFOLDED {
            (cell.branches, cell.is_identity)
        } else {
            self.unfold_first_time(product, level)
        }
    }

    #[cold]
    fn unfold_first_time(&mut self, product: Product, level: Level) -> ([Product; 4], bool) {
        let is_pair = self.roles[level as usize] == Role::Current;
        let cells_before = self.cells.len();
        let mut branches = [NO_STEP; 4];
        for (choice, branch) in branches.iter_mut().enumerate().take(if is_pair { 4 } else { 2 }) {
            *branch = self.branch(product, level, is_pair, choice);
        }
        self.charge((self.cells.len() - cells_before) as u64);
        let [stay_low, rise, fall, stay_high] = branches;
        let is_identity = is_pair
            && [rise, fall] == [NO_STEP; 2]
            && stay_low == stay_high
            && self.is_identity_below(stay_low, level);
        let cell = &mut self.cells.cells[product.0 as usize];
        (cell.branches, cell.is_identity) = (branches, is_identity);
        (branches, is_identity)
    }

    fn branch(&mut self, mut rest: Product, level: Level, is_pair: bool, choice: usize) -> Product {
        self.cells.scratch.clear();
        while self.cells.level(rest) == level {
            let Cell { head, tail, .. } = self.cells.cells[rest.0 as usize];
            let part = if is_pair {
                self.pair_branches(head, level)[choice]
            } else {
                self.store.branches(head, level)[choice]
            };
            if !self.stage(part) {
                return NO_STEP;
            }
            rest = tail;
        }
        self.cells.merge_scratch(rest)
    }

    fn is_identity_below(&mut self, product: Product, level: Level) -> bool {
        let mut below = level + 2..self.roles.len() as Level;
        match below.find(|&level| self.roles[level as usize] == Role::Current) {
            None => product == ANY_STEP,
            Some(next_pair) => {
                self.cells.level(product) == next_pair && self.unfold(product, next_pair).1
            }
        }
    }
}
