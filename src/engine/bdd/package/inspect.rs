//! Traversals of one BDD that do not use the cache: its size, its support, its number of satisfying
//! assignments, restriction, and the satisfying assignment nearest to a given one.

use num_bigint::BigUint;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Var;
use super::kernel::Kernel;
use super::store::{BOTTOM, BddEdge, FALSE, Level, TRUE};
use crate::base::limits::Result;

impl Kernel {
    /// Calls `visit` with the level of each node below `root`.
    pub fn for_each_node(&self, root: BddEdge, mut visit: impl FnMut(Level)) {
        let mut seen = FxHashSet::default();
        let mut pending = vec![root];
        while let Some(edge) = pending.pop() {
            if !edge.is_constant() && seen.insert(edge.regular()) {
                let level = self.store.level(edge);
                visit(level);
                pending.extend(self.store.branches(edge, level));
            }
        }
    }

    pub fn evaluate(&self, mut edge: BddEdge, value: impl Fn(Var) -> bool) -> bool {
        while !edge.is_constant() {
            let level = self.store.level(edge);
            edge =
                self.store.branches(edge, level)[usize::from(value(self.var_at[level as usize]))];
        }
        edge == TRUE
    }

    /// The restriction of `edge` to the partial assignment `value`.
    pub fn cofactor(
        &mut self,
        edge: BddEdge,
        value: &impl Fn(Var) -> Option<bool>,
        known: &mut FxHashMap<BddEdge, BddEdge>,
    ) -> BddEdge {
        if edge.is_constant() || self.must_abort() {
            return edge;
        }
        let level = self.store.level(edge);
        let branches = self.store.branches(edge, level);
        if let Some(fixed) = value(self.var_at[level as usize]) {
            return self.cofactor(branches[usize::from(fixed)], value, known);
        }
        if let Some(&result) = known.get(&edge) {
            return result;
        }
        let branches = branches.map(|branch| self.cofactor(branch, value, known));
        let result = self.store.node(level, branches);
        known.insert(edge, result);
        result
    }

    /// The assignments to `vars` that satisfy `root`, which reads no other variable.
    pub fn count(&self, root: BddEdge, vars: &[Var]) -> Result<BigUint> {
        let mut counted_above = vec![0; self.var_at.len() + 1];
        for var in vars {
            counted_above[self.level_of[var.index()] as usize + 1] = 1;
        }
        for level in 1..counted_above.len() {
            counted_above[level] += counted_above[level - 1];
        }
        let rank = |edge: BddEdge| match self.store.level(edge) {
            BOTTOM => vars.len(),
            level => counted_above[level as usize],
        };

        // The paths into a node are pushed down to its branches, top first, so that only one
        // cross-section of long numbers is held at a time.
        let mut waiting: Vec<FxHashMap<BddEdge, BigUint>> =
            vec![FxHashMap::default(); vars.len() + 1];
        waiting[rank(root)].insert(root, BigUint::from(1u8) << rank(root));
        for here in 0..vars.len() {
            self.limits.poll()?;
            for (edge, paths) in std::mem::take(&mut waiting[here]) {
                let branches = self.store.branches(edge, self.store.level(edge));
                for branch in branches.into_iter().filter(|&branch| branch != FALSE) {
                    let there = rank(branch);
                    *waiting[there].entry(branch).or_default() += &paths << (there - here - 1);
                }
            }
        }
        Ok(waiting[vars.len()].remove(&TRUE).unwrap_or_default())
    }

    /// The variables in which the member of `root` nearest to `wanted` differs from it.
    ///
    /// Each variable has its own price, so the answer does not depend on the variable order.
    pub fn differences(&self, root: BddEdge, wanted: impl Fn(Var) -> bool) -> Option<Vec<Var>> {
        let mut prices = FxHashMap::default();
        self.cheapest(root, &wanted, &mut prices)?;
        let mut differences = Vec::new();
        let mut edge = root;
        while !edge.is_constant() {
            let level = self.store.level(edge);
            let var = self.var_at[level as usize];
            let differs = prices[&edge].1;
            if differs {
                differences.push(var);
            }
            edge = self.store.branches(edge, level)[usize::from(wanted(var) != differs)];
        }
        Some(differences)
    }

    /// Records for each node its least price, and whether its own variable differs for that.
    fn cheapest(
        &self,
        edge: BddEdge,
        wanted: &impl Fn(Var) -> bool,
        prices: &mut FxHashMap<BddEdge, (u128, bool)>,
    ) -> Option<u128> {
        if edge.is_constant() {
            return (edge == TRUE).then_some(0);
        }
        if let Some(&(price, _)) = prices.get(&edge) {
            return Some(price);
        }
        let level = self.store.level(edge);
        let var = self.var_at[level as usize];
        let branches = self.store.branches(edge, level);
        let same = self.cheapest(branches[usize::from(wanted(var))], wanted, prices);
        let other = match same {
            Some(price) if price < price_of(var) => None,
            _ => self.cheapest(branches[usize::from(!wanted(var))], wanted, prices),
        };
        let options = [same.map(|p| (p, false)), other.map(|p| (p + price_of(var), true))];
        let best = options.into_iter().flatten().min()?;
        prices.insert(edge, best);
        Some(best.0)
    }
}

/// Fewest differences first, then the earliest variables; scrambled low bits settle what is left.
fn price_of(var: Var) -> u128 {
    let index = var.index() as u64;
    let scrambled = (index + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let scrambled = (scrambled ^ scrambled >> 31).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    (1 << 104) + (u128::from(index) << 60) + u128::from(scrambled >> 20)
}
