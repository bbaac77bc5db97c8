//! The Boolean operations, renaming, and the relational product `∃ cube. f ∧ g`.
//!
//! Each has one shape: terminal cases, a look-up in the cache, and recursion on the cofactors by
//! the top variable. This follows Brace, Rudell and Bryant, "Efficient Implementation of a BDD
//! Package", 1990.
//!
//! Invariant: the high edge of a node is never complemented, so equal functions have equal edges. A
//! result means nothing if the kernel has been aborted.

use super::VarRole;
use super::cache::{CachedOp, Key};
use super::kernel::Kernel;
use super::store::{BOTTOM, BddEdge, FALSE, Level, TRUE};

impl Kernel {
    #[inline(always)]
    fn split(&self, f: BddEdge, g: BddEdge) -> (Level, [BddEdge; 2], [BddEdge; 2]) {
        let level = self.store.level(f).min(self.store.level(g));
        (level, self.store.branches(f, level), self.store.branches(g, level))
    }

    #[inline(always)]
    pub fn and(&mut self, f: BddEdge, g: BddEdge) -> BddEdge {
        if f == g || g == TRUE {
            f
        } else if f == TRUE {
            g
        } else if f == !g || f == FALSE || g == FALSE {
            FALSE
        } else {
            self.and_nodes(f.min(g), f.max(g))
        }
    }

    fn and_nodes(&mut self, f: BddEdge, g: BddEdge) -> BddEdge {
        let key = Key::new(CachedOp::And, f, g.0, TRUE);
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        if self.must_abort() {
            return FALSE;
        }
        let (level, fs, gs) = self.split(f, g);
        self.cache.prefetch(Key::new(CachedOp::And, fs[1].min(gs[1]), fs[1].max(gs[1]).0, TRUE));
        let branches = [self.and(fs[0], gs[0]), self.and(fs[1], gs[1])];
        // A result that equals an operand is common, and needs no search of the unique table.
        let result = if branches == fs {
            f
        } else if branches == gs {
            g
        } else {
            self.store.node(level, branches)
        };
        self.remember(key, result)
    }

    #[inline(always)]
    pub fn or(&mut self, f: BddEdge, g: BddEdge) -> BddEdge {
        !self.and(!f, !g)
    }

    pub fn xor(&mut self, f: BddEdge, g: BddEdge) -> BddEdge {
        let (low, high) = (f.regular().min(g.regular()), f.regular().max(g.regular()));
        let result = if low == high {
            FALSE
        } else if low == TRUE {
            !high
        } else {
            self.xor_nodes(low, high)
        };
        result.signed_like(f).signed_like(g)
    }

    fn xor_nodes(&mut self, f: BddEdge, g: BddEdge) -> BddEdge {
        let key = Key::new(CachedOp::Xor, f, g.0, TRUE);
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        if self.must_abort() {
            return FALSE;
        }
        let (level, fs, gs) = self.split(f, g);
        let branches = [self.xor(fs[0], gs[0]), self.xor(fs[1], gs[1])];
        let result = self.store.node(level, branches);
        self.remember(key, result)
    }

    pub fn ite(&mut self, test: BddEdge, then: BddEdge, otherwise: BddEdge) -> BddEdge {
        if test.is_complemented() {
            return self.ite(!test, otherwise, then);
        }
        if test == TRUE || then == otherwise {
            return then;
        } else if then == TRUE || then == test {
            return self.or(test, otherwise);
        } else if then == FALSE || then == !test {
            return self.and(!test, otherwise);
        } else if otherwise == FALSE || otherwise == test {
            return self.and(test, then);
        } else if otherwise == TRUE || otherwise == !test {
            return self.or(!test, then);
        }
        let key = Key::new(CachedOp::Ite, test, then.0, otherwise);
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        if self.must_abort() {
            return FALSE;
        }
        let operands = [test, then, otherwise];
        let level = operands.iter().fold(BOTTOM, |top, &f| top.min(self.store.level(f)));
        let [fs, gs, hs] = operands.map(|f| self.store.branches(f, level));
        let branches = [self.ite(fs[0], gs[0], hs[0]), self.ite(fs[1], gs[1], hs[1])];
        let result = self.store.node(level, branches);
        self.remember(key, result)
    }

    /// Whether `f ∧ g` is false, found without building it.
    pub fn disjoint(&mut self, f: BddEdge, g: BddEdge) -> bool {
        if f == !g || f == FALSE || g == FALSE {
            return true;
        } else if f == g || f == TRUE || g == TRUE {
            return false;
        }
        let key = Key::new(CachedOp::Disjoint, f.min(g), f.max(g).0, TRUE);
        if let Some(known) = self.cache.get(key) {
            return known == TRUE;
        }
        if self.must_abort() {
            return false;
        }
        let (_, fs, gs) = self.split(f, g);
        let disjoint = self.disjoint(fs[0], gs[0]) && self.disjoint(fs[1], gs[1]);
        self.remember(key, if disjoint { TRUE } else { FALSE }) == TRUE
    }

    /// Whether `f` reads an input, or, with `next_too`, anything that is not of the present state.
    pub fn reads_step_variables(&mut self, f: BddEdge, next_too: bool) -> bool {
        if f.is_constant() {
            return false;
        }
        let key = Key::new(CachedOp::Reads, f.regular(), 0, if next_too { TRUE } else { FALSE });
        if let Some(known) = self.cache.get(key) {
            return known == TRUE;
        }
        if self.must_abort() {
            return true;
        }
        let level = self.store.level(f);
        let (role, [low, high]) = (self.roles[level as usize], self.store.branches(f, level));
        let reads = role == VarRole::Input
            || next_too && role == VarRole::Next
            || self.reads_step_variables(low, next_too)
            || self.reads_step_variables(high, next_too);
        self.remember(key, if reads { TRUE } else { FALSE }) == TRUE
    }

    /// Renames every variable that has the role `from` to the other one of its pair, which `f`
    /// must not read.
    pub fn shift(&mut self, f: BddEdge, from: VarRole) -> BddEdge {
        if f.is_constant() {
            return f;
        }
        let key = Key::new(
            CachedOp::Shift,
            f.regular(),
            0,
            if from == VarRole::Current { TRUE } else { FALSE },
        );
        if let Some(known) = self.cache.get(key) {
            return known.signed_like(f);
        }
        if self.must_abort() {
            return FALSE;
        }
        let level = self.store.level(f);
        let branches = self.store.branches(f.regular(), level).map(|g| self.shift(g, from));
        let target = match self.roles[level as usize] {
            role if role != from => level,
            VarRole::Current => level + 1,
            _ => level - 1,
        };
        let result = self.store.node(target, branches);
        self.remember(key, result).signed_like(f)
    }

    /// `∃ cube. f ∧ g`, where `cube` is a conjunction of variables.
    pub fn and_exists(&mut self, f: BddEdge, g: BddEdge, cube: BddEdge) -> BddEdge {
        if cube == TRUE {
            return self.and(f, g);
        }
        let last = self.mark(cube, true);
        let result = self.and_exists_marked(f, g, cube, last);
        self.mark(cube, false);
        result
    }

    /// Marks or unmarks the cube's variables as quantified, and returns its lowest level.
    fn mark(&mut self, mut cube: BddEdge, quantified: bool) -> Level {
        let mut level = 0;
        while cube != TRUE {
            level = self.store.level(cube);
            self.quantified[level as usize] = quantified;
            cube = self.store.branches(cube, level)[1];
        }
        level
    }

    fn and_exists_marked(&mut self, f: BddEdge, g: BddEdge, cube: BddEdge, last: Level) -> BddEdge {
        if f == !g || f == FALSE || g == FALSE {
            return FALSE;
        }
        let (f, g) = if f == g { (TRUE, f) } else { (f.min(g), f.max(g)) };
        let (level, fs, gs) = self.split(f, g);
        if level > last {
            return self.and(f, g);
        }
        let key = Key::new(CachedOp::AndExists, f, g.0, cube);
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        if self.must_abort() {
            return FALSE;
        }
        self.cache.prefetch(Key::new(
            CachedOp::AndExists,
            fs[1].min(gs[1]),
            fs[1].max(gs[1]).0,
            cube,
        ));
        let low = self.and_exists_marked(fs[0], gs[0], cube, last);
        let result = if !self.quantified[level as usize] {
            let high = self.and_exists_marked(fs[1], gs[1], cube, last);
            self.store.node(level, [low, high])
        } else if low == TRUE {
            TRUE
        } else {
            let high = self.and_exists_marked(fs[1], gs[1], cube, last);
            self.or(low, high)
        };
        self.remember(key, result)
    }
}
