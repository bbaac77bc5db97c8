//! Binary decision diagrams with complement edges. This is the only module that names `oxidd`.
//!
//! OxiDD stores the nodes. The operations are our own, because they must be fused, interruptible
//! and backed by a cache that grows. The tests compare them with OxiDD's.
//!
//! From the bottom up: `store` holds the nodes, `kernel` adds what recursive operations share,
//! `collector` frees nodes and reorders, and `manager` runs an operation on [`Bdd`] handles. A
//! [`Relation`] computes images and fixpoints.
//!
//! A *pair* is a current-state variable and its next-state copy, which are always adjacent in the
//! order.

mod apply;
mod cache;
mod collector;
mod conjunction;
mod exists_globally;
mod image;
mod inspect;
mod kernel;
mod manager;
mod relation;
mod schedule;
mod sift;
mod signature;
mod snapshot;
mod store;
mod swap;
#[cfg(test)]
mod tests;
mod unfold;

use num_bigint::BigUint;

pub use collector::{Statistics, Tuning};
pub use manager::{Layout, Manager};
pub use relation::{Method, Relation};
pub use snapshot::{Link, Snapshot};
use store::{BddEdge, FALSE, TRUE};

use crate::base::index::index_type;
use crate::base::limits::Result;

index_type!(
    /// A variable. It keeps its number when the order changes.
    Var
);

/// What a step does to a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VarRole {
    Current,
    Next,
    /// Chosen anew in every step.
    Input,
    /// Carried through a step unchanged, like a copy of the state that a quantifier has bound.
    Fixed,
}

/// A Boolean function. It keeps its nodes alive, and stays valid when the variables are reordered.
pub struct Bdd {
    manager: Manager,
    slot: usize,
}

impl Bdd {
    fn edge(&self) -> BddEdge {
        self.manager.0.roots.borrow().edges[self.slot]
    }

    pub fn manager(&self) -> &Manager {
        &self.manager
    }

    pub fn is_false(&self) -> bool {
        self.edge() == FALSE
    }

    pub fn is_true(&self) -> bool {
        self.edge() == TRUE
    }

    pub fn not(&self) -> Bdd {
        self.manager.root(!self.edge())
    }

    pub fn and(&self, other: &Bdd) -> Result<Bdd> {
        self.manager.run(|kernel| kernel.and(self.edge(), self.manager.edge_of(other)))
    }

    pub fn or(&self, other: &Bdd) -> Result<Bdd> {
        self.manager.run(|kernel| kernel.or(self.edge(), self.manager.edge_of(other)))
    }

    pub fn xor(&self, other: &Bdd) -> Result<Bdd> {
        self.manager.run(|kernel| kernel.xor(self.edge(), self.manager.edge_of(other)))
    }

    pub fn ite(&self, then: &Bdd, otherwise: &Bdd) -> Result<Bdd> {
        self.manager.run(|kernel| {
            kernel.ite(self.edge(), self.manager.edge_of(then), self.manager.edge_of(otherwise))
        })
    }

    /// `∃ cube. self ∧ other`, where `cube` is a conjunction of variables.
    pub fn and_exists(&self, other: &Bdd, cube: &Bdd) -> Result<Bdd> {
        self.manager.run(|kernel| {
            kernel.and_exists(self.edge(), self.manager.edge_of(other), self.manager.edge_of(cube))
        })
    }

    pub fn exists(&self, cube: &Bdd) -> Result<Bdd> {
        self.and_exists(self, cube)
    }

    /// The restriction to the partial assignment `value`.
    pub fn cofactor(&self, value: impl Fn(Var) -> Option<bool>) -> Result<Bdd> {
        self.manager.run(|kernel| kernel.cofactor(self.edge(), &value, &mut Default::default()))
    }

    fn decide(&self, question: impl Fn(&mut kernel::Kernel) -> bool) -> Result<bool> {
        let answer = self.manager.run(|kernel| if question(kernel) { TRUE } else { FALSE })?;
        Ok(answer.is_true())
    }

    /// Whether the conjunction is satisfiable.
    pub fn meets(&self, other: &Bdd) -> Result<bool> {
        self.decide(|kernel| !kernel.disjoint(self.edge(), self.manager.edge_of(other)))
    }

    pub fn reads_inputs(&self) -> Result<bool> {
        self.decide(|kernel| kernel.reads_step_variables(self.edge(), false))
    }

    /// Whether it reads neither an input nor a next-state variable.
    fn is_of_states(&self) -> Result<bool> {
        self.decide(|kernel| !kernel.reads_step_variables(self.edge(), true))
    }

    /// Renames current-state variables to next-state ones, or the reverse. Of the two kinds, it
    /// must read only those with the role `from`.
    fn shifted(&self, from: VarRole) -> Result<Bdd> {
        self.manager.run(|kernel| kernel.shift(self.edge(), from))
    }

    /// The same function of the present state. It must read only the next state.
    pub fn as_present_state(&self) -> Result<Bdd> {
        self.shifted(VarRole::Next)
    }

    /// The position of its last variable in the order.
    pub fn bottom_level(&self) -> u32 {
        let mut bottom = 0;
        self.manager.kernel().for_each_node(self.edge(), |level| bottom = bottom.max(level));
        bottom
    }

    /// The position of its first variable in the order; constants come last.
    pub fn top_level(&self) -> u32 {
        self.manager.kernel().store.level(self.edge())
    }

    pub fn size(&self) -> usize {
        let mut nodes = 0;
        self.manager.kernel().for_each_node(self.edge(), |_| nodes += 1);
        nodes
    }

    /// The variables that it reads, in the present order.
    pub fn support(&self) -> Vec<Var> {
        let kernel = self.manager.kernel();
        let mut levels = Vec::new();
        kernel.for_each_node(self.edge(), |level| levels.push(level));
        levels.sort_unstable();
        levels.dedup();
        levels.into_iter().map(|level| kernel.var_at[level as usize]).collect()
    }

    pub fn evaluate(&self, value: impl Fn(Var) -> bool) -> bool {
        self.manager.kernel().evaluate(self.edge(), value)
    }

    /// The number of its satisfying assignments to `vars`, which must include all that it reads.
    pub fn count(&self, vars: &[Var]) -> Result<BigUint> {
        self.manager.kernel().count(self.edge(), vars)
    }

    /// The fewest variables to flip in `wanted` to satisfy it. The answer is the same under every
    /// order.
    pub fn differences(&self, wanted: impl Fn(Var) -> bool) -> Option<Vec<Var>> {
        self.manager.kernel().differences(self.edge(), wanted)
    }
}

impl Clone for Bdd {
    fn clone(&self) -> Bdd {
        self.manager.root(self.edge())
    }
}

impl Drop for Bdd {
    fn drop(&mut self) {
        self.manager.0.roots.borrow_mut().remove(self.slot);
    }
}

impl PartialEq for Bdd {
    fn eq(&self, other: &Bdd) -> bool {
        self.edge() == other.edge()
    }
}
