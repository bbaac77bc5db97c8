//! Numbers the blocks of a partition, which is the refinement step of Wimmer and others, "Sigref: A
//! Symbolic Bisimulation Tool Box", 2006.
//!
//! The state's variables must be at the top of the order. Two states then have the same signature
//! exactly if they lead to the same node, and replacing each such node by a number gives the new
//! partition.

use rustc_hash::FxHashMap;

use super::kernel::Kernel;
use super::store::{BddEdge, FALSE, Level, TRUE};
use super::{Bdd, Var};
use crate::base::limits::Result;

struct BlockNumbering<'a> {
    border: Level,
    /// The least significant first, and on top.
    digits: &'a [Var],
    found: Vec<BddEdge>,
    known: FxHashMap<BddEdge, BddEdge>,
}

impl Kernel {
    fn number_below(&mut self, edge: BddEdge, numbering: &mut BlockNumbering<'_>) -> BddEdge {
        if let Some(&known) = numbering.known.get(&edge) {
            return known;
        } else if edge == FALSE || self.must_abort() {
            return FALSE;
        }
        let level = self.store.level(edge);
        let result = if level < numbering.border {
            let branches =
                self.store.branches(edge, level).map(|b| self.number_below(b, numbering));
            self.store.node(level, branches)
        } else {
            let number = numbering.found.len();
            numbering.found.push(edge);
            self.charge(numbering.digits.len() as u64);
            numbering.digits.iter().enumerate().rev().fold(TRUE, |rest, (weight, digit)| {
                let branches =
                    if number >> weight & 1 == 1 { [FALSE, rest] } else { [rest, FALSE] };
                self.store.node(self.level_of[digit.index()], branches)
            })
        };
        numbering.known.insert(edge, result);
        result
    }
}

impl Bdd {
    /// The functions other than false that remain when all variables above `border` have values,
    /// and this function with each of them replaced by its position, written in `digits`.
    ///
    /// The positions depend only on which values lead to the same function. The manager must keep
    /// its order.
    pub fn numbered(&self, border: Var, digits: &[Var]) -> Result<(Vec<Bdd>, Bdd)> {
        let mut found = Vec::new();
        let numbered = self.manager.run(|kernel| {
            let border = kernel.level_of[border.index()];
            let mut numbering =
                BlockNumbering { border, digits, found: Vec::new(), known: FxHashMap::default() };
            let numbered = kernel.number_below(self.edge(), &mut numbering);
            found = numbering.found;
            numbered
        })?;
        Ok((found.into_iter().map(|edge| self.manager.root(edge)).collect(), numbered))
    }

    /// Its first variable, unless it is constant.
    pub fn top_var(&self) -> Option<Var> {
        let level = self.top_level() as usize;
        self.manager.kernel().var_at.get(level).copied()
    }

    /// The function with `var` false, and true. It must read no variable above `var`.
    pub fn branches(&self, var: Var) -> [Bdd; 2] {
        let kernel = self.manager.kernel();
        let branches = kernel.store.branches(self.edge(), kernel.level_of[var.index()]);
        branches.map(|branch| self.manager.root(branch))
    }
}
