//! Builds [`Conjunction`]s and computes their cofactors on demand.
//!
//! Taking a cofactor at a level touches only the parts at the head of the sorted list. The
//! cofactors are remembered in the cells, so the lists form a decision diagram of the whole
//! relation in which only the visited nodes exist.

use super::VarRole;
use super::conjunction::{ANY_STEP, Conjunction, ListCell, NO_STEP, NOT_UNFOLDED};
use super::kernel::Kernel;
use super::store::{BddEdge, FALSE, Level};

/// Sorting and hashing a new cell takes as long as this many cache misses.
const WORK_PER_CELL: u64 = 3;

impl Kernel {
    pub fn conjunction(&mut self, parts: impl Iterator<Item = BddEdge>) -> Conjunction {
        self.cells.scratch.clear();
        for part in parts {
            if !self.add_part(part) {
                return NO_STEP;
            }
        }
        self.cells.merge_scratch(ANY_STEP)
    }

    /// Adds a part to the list that is being built. Returns whether a step is still possible.
    fn add_part(&mut self, part: BddEdge) -> bool {
        if !part.is_constant() {
            self.cells.scratch.push((self.pair_level(part), part));
        }
        part != FALSE
    }

    /// The branches of `conjunction` at `level`, and whether it is the identity from there down.
    #[inline(always)]
    pub fn unfold(&mut self, conjunction: Conjunction, level: Level) -> ([Conjunction; 4], bool) {
        let cell = &self.cells.cells[conjunction.0 as usize];
        if cell.level != level {
            ([conjunction; 4], false)
        } else if cell.branches[0] != NOT_UNFOLDED {
            (cell.branches, cell.is_identity)
        } else {
            self.unfold_first_time(conjunction, level)
        }
    }

    #[cold]
    fn unfold_first_time(
        &mut self,
        conjunction: Conjunction,
        level: Level,
    ) -> ([Conjunction; 4], bool) {
        let is_pair = self.roles[level as usize] == VarRole::Current;
        let cells_before = self.cells.len();
        let mut branches = [NO_STEP; 4];
        for (choice, branch) in branches.iter_mut().enumerate().take(if is_pair { 4 } else { 2 }) {
            *branch = self.branch(conjunction, level, is_pair, choice);
        }
        self.charge(WORK_PER_CELL * (self.cells.len() - cells_before) as u64);
        let [stay_low, rise, fall, stay_high] = branches;
        let is_identity = is_pair
            && [rise, fall] == [NO_STEP; 2]
            && stay_low == stay_high
            && self.is_identity_below(stay_low, level);
        let cell = &mut self.cells.cells[conjunction.0 as usize];
        (cell.branches, cell.is_identity) = (branches, is_identity);
        (branches, is_identity)
    }

    fn branch(
        &mut self,
        mut rest: Conjunction,
        level: Level,
        is_pair: bool,
        choice: usize,
    ) -> Conjunction {
        self.cells.scratch.clear();
        while self.cells.level(rest) == level {
            let ListCell { head, tail, .. } = self.cells.cells[rest.0 as usize];
            let part = if is_pair {
                self.pair_branches(head, level)[choice]
            } else {
                self.store.branches(head, level)[choice]
            };
            if !self.add_part(part) {
                return NO_STEP;
            }
            rest = tail;
        }
        self.cells.merge_scratch(rest)
    }

    fn is_identity_below(&mut self, conjunction: Conjunction, level: Level) -> bool {
        let mut below = level + 2..self.roles.len() as Level;
        match below.find(|&level| self.roles[level as usize] == VarRole::Current) {
            None => conjunction == ANY_STEP,
            Some(next_pair) => {
                self.cells.level(conjunction) == next_pair && self.unfold(conjunction, next_pair).1
            }
        }
    }
}
