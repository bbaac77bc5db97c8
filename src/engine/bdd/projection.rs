//! An upper bound on the reachable states, for a backward search to stay within.
//!
//! Such a search spends most of its time on states that cannot occur, such as those with two phases
//! active at once. The bits that most of the system reads usually say which states those are. So
//! their reachable values are found with all other bits left free (Cho, Hachtel, Macii, Plessier and
//! Somenzi, "Algorithms for Approximate FSM Traversal", 1993).
//!
//! Invariant: the bound holds the initial states, and no step leaves it.

use std::cmp::Reverse;

use super::SymbolicGraph;
use super::encoding::Encoding;
use super::package::{Bdd, Var};
use crate::base::limits::Result;
use crate::engine::graph::Graph;
use crate::system::Bit;

const KEPT_BITS: usize = if cfg!(test) { 3 } else { 16 };
const ALLOWANCE: u64 = 200_000;

impl SymbolicGraph<'_> {
    pub(super) fn bound_on_reachable_states(&self) -> Result<Bdd> {
        let Encoding { system, numbering, manager, .. } = &*self.encoding;
        let mut readers = vec![0; system.state_bits()];
        for var in self.steps.parts().iter().flat_map(Bdd::support) {
            if let Some(Bit::State(bit)) = numbering.bit(var) {
                readers[bit] += 1;
            }
        }
        let mut kept: Vec<usize> = (0..readers.len()).collect();
        kept.sort_by_key(|&bit| Reverse(readers[bit]));
        kept.truncate(KEPT_BITS);
        let is_kept = |var: &Var| match numbering.bit(*var) {
            Some(Bit::State(bit) | Bit::Next(bit)) => kept.contains(&bit),
            _ => false,
        };
        let search = || {
            let others = manager.order().into_iter().filter(|var| !is_kept(var));
            let others = manager.cube(others.map(|var| (var, true)))?;
            let parts = self.steps.parts().iter().map(|part| part.exists(&others));
            let projection = self.with_other_steps(parts.collect::<Result<_>>()?);
            projection.descendants(self.initial.exists(&others)?, &self.everything())
        };
        Ok(self.within(ALLOWANCE, search)?.unwrap_or_else(|| self.everything()))
    }
}
