//! The states that start an endless path, by the same recursion as a closure.
//!
//! It solves `νZ. set ∧ (kept ∨ EX Z)` for each value of the top variable in turn, with the states
//! that can step to the other value as further `kept` ones. A long dead end then goes in one call.

use super::Role;
use super::cache::{Key, Op};
use super::kernel::Kernel;
use super::product::{NO_STEP, Product};
use super::store::{BOTTOM, Edge, FALSE, TRUE};

impl Kernel {
    /// When halted, the result still lies between `set` and the answer.
    pub fn endless(&mut self, set: Edge, steps: Product, kept: Edge) -> Edge {
        if set == FALSE || kept == TRUE || kept == set || self.halt.is_some() {
            return set;
        } else if steps == NO_STEP {
            let rest = self.and(set, kept);
            return if self.halt.is_some() { set } else { rest };
        }
        let key = Key::new(Op::Endless, set, steps.0, kept);
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        let level = self.top(set, steps, kept);
        if level == BOTTOM || self.must_halt() {
            return set;
        }
        let (branches, is_identity) = self.unfold(steps, level);
        if is_identity {
            return set;
        }
        let (sets, kepts) = (self.store.branches(set, level), self.store.branches(kept, level));
        let result = match self.roles[level as usize] {
            Role::Input => self.endless_by_either(set, [branches[0], branches[1]], kept),
            Role::Fixed => {
                let rests =
                    [0, 1].map(|value| self.endless(sets[value], branches[value], kepts[value]));
                self.store.node(level, rests)
            }
            Role::Current | Role::Next => {
                let rests = self.endless_in_pair(sets, branches, kepts);
                if rests == sets { set } else { self.store.node(level, rests) }
            }
        };
        self.remember(key, result)
    }

    fn endless_by_either(&mut self, mut set: Edge, mut ways: [Product; 2], kept: Edge) -> Edge {
        loop {
            let leaving = self.image::<false>(set, ways[1], set);
            let kept = self.or(kept, leaving);
            let rest = self.endless(set, ways[0], kept);
            if rest == set {
                return set;
            }
            (set, ways) = (rest, [ways[1], ways[0]]);
        }
    }

    fn endless_in_pair(
        &mut self,
        sets: [Edge; 2],
        branches: [Product; 4],
        kepts: [Edge; 2],
    ) -> [Edge; 2] {
        let (mut rests, mut open, mut side) = (sets, [true; 2], 1);
        while open[side] {
            let other = 1 - side;
            let crossing =
                self.image::<false>(rests[other], branches[2 * side + other], sets[side]);
            let kept = self.or(kepts[side], crossing);
            let rest = self.endless(rests[side], branches[3 * side], kept);
            open[side] = false;
            open[other] |= rest != rests[side] && branches[2 * other + side] != NO_STEP;
            (rests[side], side) = (rest, other);
        }
        rests
    }
}
