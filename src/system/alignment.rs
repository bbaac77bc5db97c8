//! Groups the wide variables whose bits should be interleaved in a BDD's order.
//!
//! The BDD of a copy, sum or comparison of two variables is linear in their width if bits of equal
//! weight are adjacent, and exponential if one variable lies wholly above the other. Each lowering
//! follows the data flow of its model and joins the variables that meet in such an operation.

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;

/// A narrower variable is not interleaved: that would gain less than it costs to move the variable
/// away from the others that it depends on.
pub const LEAST_ALIGNED_BITS: usize = 4;

/// A partition of variables, which the caller numbers from zero.
pub struct AlignedGroups(UnionFind<usize>);

impl AlignedGroups {
    pub fn new(variables: usize) -> Self {
        AlignedGroups(UnionFind::new(variables))
    }

    /// Puts all `variables` into one group, and returns one of them.
    pub fn join(&mut self, variables: impl IntoIterator<Item = usize>) -> Option<usize> {
        variables.into_iter().reduce(|first, other| {
            self.0.union(first, other);
            first
        })
    }

    /// Splits `variables` by group. Each group keeps their order.
    pub fn split(
        &self,
        variables: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = Vec<usize>> {
        let mut by_root: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for variable in variables {
            by_root.entry(self.0.find(variable)).or_default().push(variable);
        }
        by_root.into_values()
    }
}
