//! Images and reachability under a [`Conjunction`], each in one pass that conjoins, quantifies and
//! renames.
//!
//! A step must satisfy both the conjunction and `through`, a BDD over the state, the inputs and the
//! next state. The closure is the REACH operation of Brand, Bäck and Laarman ("A Decision Diagram
//! Operation for Reachability", 2023): it exhausts the steps that leave the top variable alone
//! before it takes one that changes it. That is saturation, without needing asynchronous events.
//!
//! Invariant: every intermediate set of a closure lies between its argument and the answer.

use super::VarRole;
use super::cache::{CachedOp, Key};
use super::conjunction::{Conjunction, NO_STEP};
use super::kernel::Kernel;
use super::store::{BOTTOM, BddEdge, FALSE, Level, TRUE};

/// The index of the branch that leads from a set's value to the result's value.
#[inline(always)]
const fn crossing<const FORWARD: bool>(from: usize, to: usize) -> usize {
    if FORWARD { 2 * from + to } else { 2 * to + from }
}

impl Kernel {
    #[inline(always)]
    pub fn top_level(&self, set: BddEdge, steps: Conjunction, through: BddEdge) -> Level {
        self.store.level(set).min(self.cells.level(steps)).min(self.pair_level(through))
    }

    #[inline(always)]
    pub fn image<const FORWARD: bool>(
        &mut self,
        set: BddEdge,
        steps: Conjunction,
        through: BddEdge,
    ) -> BddEdge {
        if set == FALSE || steps == NO_STEP || through == FALSE {
            return FALSE;
        }
        let cell = &self.cells.cells[steps.0 as usize];
        if cell.is_identity
            && (through == TRUE || through == set)
            && self.store.level(set) >= cell.level
        {
            return set;
        }
        self.image_nodes::<FORWARD>(set, steps, through)
    }

    fn image_nodes<const FORWARD: bool>(
        &mut self,
        set: BddEdge,
        steps: Conjunction,
        through: BddEdge,
    ) -> BddEdge {
        let op = if FORWARD { CachedOp::Successors } else { CachedOp::Predecessors };
        let key = Key::new(op, set, steps.0, through);
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        let level = self.top_level(set, steps, through);
        if level == BOTTOM {
            return TRUE;
        }
        if self.must_abort() {
            return FALSE;
        }
        let (branches, is_identity) = self.unfold(steps, level);
        if is_identity && through == TRUE {
            return set;
        }
        let sets = self.store.branches(set, level);
        let result = match self.roles[level as usize] {
            VarRole::Input => {
                let filters = self.store.branches(through, level);
                self.union_of_images::<FORWARD>(
                    [0, 1].map(|value| (set, branches[value], filters[value])),
                )
            }
            VarRole::Fixed => {
                let filters = self.store.branches(through, level);
                let low = self.image::<FORWARD>(sets[0], branches[0], filters[0]);
                let high = self.image::<FORWARD>(sets[1], branches[1], filters[1]);
                self.store.node(level, [low, high])
            }
            VarRole::Current | VarRole::Next => {
                let filters = self.pair_branches(through, level);
                let operands = |from: usize, to: usize| {
                    let choice = crossing::<FORWARD>(from, to);
                    (sets[from], branches[choice], filters[choice])
                };
                for (set, steps, through) in [operands(1, 0), operands(1, 1), operands(0, 1)] {
                    if steps != NO_STEP {
                        self.cache.prefetch(Key::new(op, set, steps.0, through));
                    }
                }
                let low = self.union_of_images::<FORWARD>([operands(0, 0), operands(1, 0)]);
                let high = self.union_of_images::<FORWARD>([operands(1, 1), operands(0, 1)]);
                if [low, high] == sets { set } else { self.store.node(level, [low, high]) }
            }
        };
        self.remember(key, result)
    }

    #[inline(always)]
    fn union_of_images<const FORWARD: bool>(
        &mut self,
        [a, b]: [(BddEdge, Conjunction, BddEdge); 2],
    ) -> BddEdge {
        let first = self.image::<FORWARD>(a.0, a.1, a.2);
        // Predecessors lie within a filter that is a set of states.
        if first == TRUE || !FORWARD && first == b.2 {
            return first;
        }
        let second = self.image::<FORWARD>(b.0, b.1, b.2);
        self.or(first, second)
    }

    /// `set` and all that it reaches. When aborted, the result still lies between the two, so that
    /// a second call can go on from it.
    pub fn closure<const FORWARD: bool>(
        &mut self,
        set: BddEdge,
        steps: Conjunction,
        through: BddEdge,
    ) -> BddEdge {
        let is_full = set == TRUE || !FORWARD && set == through;
        if is_full || set == FALSE || steps == NO_STEP || through == FALSE {
            return set;
        }
        let op = if FORWARD { CachedOp::Descendants } else { CachedOp::Ancestors };
        let key = Key::new(op, set, steps.0, through);
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        if self.must_abort() {
            return set;
        }
        let level = self.top_level(set, steps, through);
        let (branches, is_identity) = self.unfold(steps, level);
        if is_identity {
            return set;
        }
        let result = match self.roles[level as usize] {
            VarRole::Input => {
                let filters = self.store.branches(through, level);
                self.closure_at_input::<FORWARD>(set, [0, 1].map(|i| (branches[i], filters[i])))
            }
            VarRole::Fixed => {
                let sets = self.store.branches(set, level);
                let filters = self.store.branches(through, level);
                let closed =
                    [0, 1].map(|i| self.closure::<FORWARD>(sets[i], branches[i], filters[i]));
                self.store.node(level, closed)
            }
            VarRole::Current | VarRole::Next => {
                let sets = self.store.branches(set, level);
                let filters = self.pair_branches(through, level);
                let closed = self.closure_at_pair::<FORWARD>(sets, branches, filters);
                if closed == sets { set } else { self.store.node(level, closed) }
            }
        };
        if result != set {
            self.remember(Key::new(op, result, steps.0, through), result);
        }
        self.remember(key, result)
    }

    #[inline(always)]
    fn closure_at_input<const FORWARD: bool>(
        &mut self,
        set: BddEdge,
        cofactors: [(Conjunction, BddEdge); 2],
    ) -> BddEdge {
        let mut closed = self.closure::<FORWARD>(set, cofactors[0].0, cofactors[0].1);
        let mut turn = 1;
        loop {
            let grown = self.closure::<FORWARD>(closed, cofactors[turn].0, cofactors[turn].1);
            if grown == closed {
                return closed;
            }
            (closed, turn) = (grown, 1 - turn);
        }
    }

    #[inline(always)]
    fn closure_at_pair<const FORWARD: bool>(
        &mut self,
        mut sets: [BddEdge; 2],
        branches: [Conjunction; 4],
        filters: [BddEdge; 4],
    ) -> [BddEdge; 2] {
        let mut open = sets.map(|set| set != FALSE);
        let mut side = usize::from(!open[0]);
        while open[side] {
            let (stay, cross) = (3 * side, crossing::<FORWARD>(side, 1 - side));
            sets[side] = self.closure::<FORWARD>(sets[side], branches[stay], filters[stay]);
            open[side] = false;
            let is_full = sets[1 - side] == TRUE || !FORWARD && sets[1 - side] == filters[cross];
            let crossing_steps = if is_full { NO_STEP } else { branches[cross] };
            let arriving = self.image::<FORWARD>(sets[side], crossing_steps, filters[cross]);
            side = 1 - side;
            let grown = self.or(sets[side], arriving);
            if self.abort.is_some() {
                break;
            }
            open[side] |= grown != sets[side];
            sets[side] = grown;
        }
        sets
    }
}
