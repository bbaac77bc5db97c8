//! OxiDD's node store, seen as plain indices. All of the library's `unsafe` is here.
//!
//! # Safety
//!
//! The interface of the package, [`Manager`](super::Manager) and [`Bdd`](super::Bdd), is safe to
//! use in any way. That rests on three facts.
//!
//! 1. **A store does not outlive OxiDD's manager.** OxiDD lends its manager to a closure, and the
//!    store holds that borrow as `'static`, because a lifetime would spread to every type that
//!    holds a BDD. Only [`NodeStore::scope`] makes a store, its fields are private, and no method
//!    returns anything that borrows from the manager. The store holds a [`Loan`], and `scope`
//!    aborts the process if the loan is still out when the closure returns or unwinds. So the
//!    borrow is never used after its end.
//! 2. **A [`BddEdge`] that reaches the store names a live node of that store.** Edges do not leave
//!    the package, and the manager panics on a BDD of another manager. A node is freed only inside
//!    [`NodeStore::collect`], so between two collections an edge needs no reference count. The
//!    collector passes every root to it and removes dead edges from the cache. OxiDD's background
//!    collector never runs: it needs the manager's lock, which `scope` holds, and it wakes only
//!    above a fill that we never reach.
//! 3. **A [`BddEdge`] has the bits of OxiDD's edge.** That is a detail of `oxidd-manager-index`,
//!    whose exact version `Cargo.toml` pins. Check it and the second fact before raising that
//!    version.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::Not;
use std::rc::Rc;

use oxidd::bcdd::BCDDManagerRef;
use oxidd_core::util::{Own, Ref};
use oxidd_core::{HasLevel, InnerNode, LevelView, Manager, ManagerRef, Node};

type Oxidd = <BCDDManagerRef as ManagerRef>::Manager<'static>;
type OxiddEdge = <Oxidd as Manager>::Edge;
type OxiddNode = <Oxidd as Manager>::InnerNode;
type LockedLevel = <Oxidd as Manager>::LevelView<'static>;

/// A position in the variable order, 0 being the top.
pub type Level = u32;
/// The level of the two constants.
pub const BOTTOM: Level = Level::MAX;
/// Leaves bits 28 to 30 of an edge free, which the cache uses to name the operation.
pub const MOST_NODES: usize = 200 << 20;

/// A node and whether it is complemented, in OxiDD's own layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BddEdge(pub(super) u32);

const COMPLEMENT: u32 = 1 << 31;
pub const TRUE: BddEdge = BddEdge(0);
pub const FALSE: BddEdge = BddEdge(COMPLEMENT);

impl BddEdge {
    pub fn index(self) -> usize {
        (self.0 & !COMPLEMENT) as usize
    }

    pub fn is_constant(self) -> bool {
        self.index() == 0
    }

    pub fn is_complemented(self) -> bool {
        self.0 & COMPLEMENT != 0
    }

    pub fn regular(self) -> BddEdge {
        BddEdge(self.0 & !COMPLEMENT)
    }

    /// This edge, complemented if `other` is.
    pub fn signed_like(self, other: BddEdge) -> BddEdge {
        BddEdge(self.0 ^ (other.0 & COMPLEMENT))
    }

    fn raw(self) -> OxiddEdge {
        // SAFETY: OxiDD's edge is a `repr(transparent)` `u32` (fact 3).
        unsafe { std::mem::transmute::<u32, OxiddEdge>(self.0) }
    }
}

impl Not for BddEdge {
    type Output = BddEdge;
    fn not(self) -> BddEdge {
        BddEdge(self.0 ^ COMPLEMENT)
    }
}

/// Starts to load `place` into the processor's cache.
#[inline(always)]
pub fn prefetch<T>(place: &T) {
    // SAFETY: a prefetch changes nothing that the program can see, and every x86-64 has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(place).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}

/// Shows that a store exists. Being an `Rc`, it also keeps the store on its thread.
type Loan = Rc<()>;

/// Ends the borrow of OxiDD's manager, also when the job unwinds.
struct Lender(Loan);

impl Drop for Lender {
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) > 1 {
            // A panic could be caught, and the dangling store used afterwards.
            eprintln!("internal error: a BDD node store has outlived its scope");
            std::process::abort();
        }
    }
}

pub struct NodeStore {
    manager: &'static Oxidd,
    /// Every level's lock is held all the time, which saves two atomic operations a node.
    levels: Vec<LockedLevel>,
    nodes: usize,
    highest_index: usize,
    _loan: Loan,
}

impl NodeStore {
    /// Runs `job` on a new store with room for `nodes`. It aborts the process if `job` has not
    /// dropped the store.
    pub fn scope<T>(levels: usize, nodes: usize, job: impl FnOnce(NodeStore) -> T) -> T {
        // The margin covers what an operation builds between two polls and while it unwinds.
        let capacity = nodes.min(MOST_NODES) / 8 * 9 + 8 * levels + (1 << 18);
        let owner = oxidd::bcdd::new_manager(capacity, 1, 1);
        owner.with_manager_exclusive(|manager| {
            manager.add_vars(levels as u32);
            let lender = Lender(Loan::default());
            // SAFETY: only lifetimes change, and `lender` sees to it that the store is gone before
            // this closure ends (fact 1).
            let manager: &'static Oxidd = unsafe { &*std::ptr::from_ref(&*manager).cast() };
            let levels = manager.levels().collect();
            job(NodeStore { manager, levels, nodes: 0, highest_index: 0, _loan: lender.0.clone() })
        })
    }

    #[inline(always)]
    fn borrow(&self, edge: BddEdge) -> Ref<'_, OxiddEdge> {
        // SAFETY: the node is alive (fact 2), and stays so while `collect` cannot be called.
        unsafe { Ref::from_raw(edge.raw()) }
    }

    /// Nodes in the store, dead ones included.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// A bound on [`BddEdge::index`].
    pub fn index_bound(&self) -> usize {
        self.highest_index + 1
    }

    #[inline(always)]
    pub fn level(&self, edge: BddEdge) -> Level {
        match self.manager.get_node(self.borrow(edge)) {
            Node::Inner(node) => node.level(),
            Node::Terminal(_) => BOTTOM,
        }
    }

    /// The function with the variable at `level` false, and true. `edge` must not start above it.
    #[inline(always)]
    pub fn branches(&self, edge: BddEdge, level: Level) -> [BddEdge; 2] {
        match self.manager.get_node(self.borrow(edge)) {
            Node::Inner(node) if node.level() == level => {
                [1, 0].map(|child| BddEdge(node.child(child).raw().raw()).signed_like(edge))
            }
            _ => [edge, edge],
        }
    }

    #[inline]
    pub fn node(&mut self, level: Level, [low, high]: [BddEdge; 2]) -> BddEdge {
        if low == high {
            return low;
        }
        let children = [high.regular(), low.signed_like(high)];
        // SAFETY: the probe is only compared, never stored or dropped, so it owns no references.
        let uncounted = children.map(|child| unsafe { Own::from_raw(child.raw()) });
        let probe = ManuallyDrop::new(OxiddNode::new(level, uncounted));
        let found = self.levels[level as usize].get(&probe);
        match found {
            Some(edge) => BddEdge(edge.raw().raw()),
            None => self.insert(level, children),
        }
        .signed_like(high)
    }

    fn insert(&mut self, level: Level, children: [BddEdge; 2]) -> BddEdge {
        let counted = children.map(|child| self.manager.clone_edge(self.borrow(child)));
        let owned = self.levels[level as usize]
            .get_or_insert(OxiddNode::new(level, counted))
            .expect("the kernel aborts an operation before the store is full");
        let edge = BddEdge(owned.borrowed().raw().raw());
        self.manager.drop_edge(owned);
        self.nodes += 1;
        self.highest_index = self.highest_index.max(edge.index());
        edge
    }

    /// Frees every node that `roots` do not reach. Returns, by index, whether a node is alive.
    pub fn collect(&mut self, roots: impl Iterator<Item = BddEdge>) -> Vec<bool> {
        let manager = self.manager;
        let held: Vec<_> = roots.map(|root| manager.clone_edge(self.borrow(root))).collect();
        self.levels.clear();
        self.nodes -= manager.gc();
        self.levels.extend(manager.levels());
        held.into_iter().for_each(|root| manager.drop_edge(root));

        let mut alive = vec![false; self.index_bound()];
        alive[TRUE.index()] = true;
        for edge in self.levels.iter().flat_map(LevelView::iter) {
            alive[BddEdge(edge.raw().raw()).index()] = true;
        }
        alive
    }
}
