//! `EG` by saturation: the states of a set that start an infinite path within it.
//!
//! The recursion solves the more general `νZ. set ∧ (goal ∨ EX Z)`, which is `E[set W (set ∧
//! goal)]`. It does so for each value of the top variable in turn, and counts the states that can
//! step to the other value as further goals, until neither half shrinks. A long path into a dead
//! end is thus removed in one call, and not one state for each iteration. It is the dual of the
//! closure in `image`.
//!
//! Invariant: every intermediate set contains the answer, so an aborted call can be resumed.

use super::VarRole;
use super::cache::{CachedOp, Key};
use super::conjunction::{Conjunction, NO_STEP};
use super::kernel::Kernel;
use super::store::{BOTTOM, BddEdge, FALSE, TRUE};

impl Kernel {
    /// When aborted, the result still lies between `set` and the answer.
    pub fn exists_globally(&mut self, set: BddEdge, steps: Conjunction, goal: BddEdge) -> BddEdge {
        if set == FALSE || goal == TRUE || goal == set || self.abort.is_some() {
            return set;
        } else if steps == NO_STEP {
            let remaining = self.and(set, goal);
            return if self.abort.is_some() { set } else { remaining };
        }
        let key = Key::new(CachedOp::ExistsGlobally, set, steps.0, goal);
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        let level = self.top_level(set, steps, goal);
        if level == BOTTOM || self.must_abort() {
            return set;
        }
        let (branches, is_identity) = self.unfold(steps, level);
        if is_identity {
            return set;
        }
        let (sets, goals) = (self.store.branches(set, level), self.store.branches(goal, level));
        let result = match self.roles[level as usize] {
            VarRole::Input => self.exists_globally_at_input(set, [branches[0], branches[1]], goal),
            VarRole::Fixed => {
                let halves = [0, 1]
                    .map(|value| self.exists_globally(sets[value], branches[value], goals[value]));
                self.store.node(level, halves)
            }
            VarRole::Current | VarRole::Next => {
                let halves = self.exists_globally_at_pair(sets, branches, goals);
                if halves == sets { set } else { self.store.node(level, halves) }
            }
        };
        self.remember(key, result)
    }

    fn exists_globally_at_input(
        &mut self,
        mut set: BddEdge,
        mut cofactors: [Conjunction; 2],
        goal: BddEdge,
    ) -> BddEdge {
        loop {
            let leaving = self.image::<false>(set, cofactors[1], set);
            let goal = self.or(goal, leaving);
            let remaining = self.exists_globally(set, cofactors[0], goal);
            if remaining == set {
                return set;
            }
            (set, cofactors) = (remaining, [cofactors[1], cofactors[0]]);
        }
    }

    fn exists_globally_at_pair(
        &mut self,
        sets: [BddEdge; 2],
        branches: [Conjunction; 4],
        goals: [BddEdge; 2],
    ) -> [BddEdge; 2] {
        let (mut halves, mut open, mut side) = (sets, [true; 2], 1);
        while open[side] {
            let other = 1 - side;
            let crossing =
                self.image::<false>(halves[other], branches[2 * side + other], sets[side]);
            let goal = self.or(goals[side], crossing);
            let remaining = self.exists_globally(halves[side], branches[3 * side], goal);
            open[side] = false;
            open[other] |= remaining != halves[side] && branches[2 * other + side] != NO_STEP;
            (halves[side], side) = (remaining, other);
        }
        halves
    }
}
