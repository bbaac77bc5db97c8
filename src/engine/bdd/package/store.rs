//! OxiDD's node store, seen as plain indices. All of the crate's `unsafe` is here.
//!
//! Invariant: a node is freed only inside [`Store::collect`], so between two collections an
//! [`Edge`] needs no reference count. OxiDD's background collector never runs: it needs the
//! manager's lock, which [`Store::scope`] holds, and it wakes only above a fill that we never reach.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::Not;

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
pub struct Edge(pub(super) u32);

const COMPLEMENT: u32 = 1 << 31;
pub const TRUE: Edge = Edge(0);
pub const FALSE: Edge = Edge(COMPLEMENT);

impl Edge {
    pub fn index(self) -> usize {
        (self.0 & !COMPLEMENT) as usize
    }

    pub fn is_constant(self) -> bool {
        self.index() == 0
    }

    pub fn is_complemented(self) -> bool {
        self.0 & COMPLEMENT != 0
    }

    pub fn regular(self) -> Edge {
        Edge(self.0 & !COMPLEMENT)
    }

    /// This edge, complemented if `other` is.
    pub fn signed_like(self, other: Edge) -> Edge {
        Edge(self.0 ^ (other.0 & COMPLEMENT))
    }

    fn raw(self) -> OxiddEdge {
        // SAFETY: OxiDD's edge is a `repr(transparent)` `u32`; its version is pinned for this.
        unsafe { std::mem::transmute::<u32, OxiddEdge>(self.0) }
    }

    fn borrowed(self) -> Ref<'static, OxiddEdge> {
        // SAFETY: edges come from this store, and the kernel drops all but its roots on collection.
        unsafe { Ref::from_raw(self.raw()) }
    }
}

impl Not for Edge {
    type Output = Edge;
    fn not(self) -> Edge {
        Edge(self.0 ^ COMPLEMENT)
    }
}

/// Shrinks the stack of the worker that OxiDD starts for each store and that we never use. Its
/// default of 1 GB would not fit under a cap on address space.
pub fn prepare_process() {
    // SAFETY: `main` calls this first, while the process has one thread.
    unsafe { std::env::set_var("OXIDD_STACK_SIZE", "131072") };
    // glibc reserves 64 MB of addresses for each thread's heap, and crawls once that is refused.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if crate::base::host::address_space().is_some() {
        // SAFETY: it only sets a parameter of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// A table that is read at random spends most of its time on address translation otherwise.
pub fn prefer_huge_pages<T>(table: &Vec<T>) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = table.as_ptr() as usize;
    let whole_pages = start.next_multiple_of(HUGE_PAGE)
        ..(start + table.capacity() * size_of::<T>()) / HUGE_PAGE * HUGE_PAGE;
    if !whole_pages.is_empty() {
        // SAFETY: the range lies in the table's own allocation, and the advice changes no content.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(
                whole_pages.start as *mut libc::c_void,
                whole_pages.len(),
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

pub struct Store {
    manager: &'static Oxidd,
    /// Every level's lock is held all the time, which saves two atomic operations a node.
    levels: Vec<LockedLevel>,
    nodes: usize,
    highest_index: usize,
}

impl Store {
    /// Runs `job` on a new store with room for `nodes`. The store must be dropped inside `job`.
    pub fn scope<T>(levels: usize, nodes: usize, job: impl FnOnce(Store) -> T) -> T {
        // The margin covers what an operation builds between two polls and while it unwinds.
        let capacity = nodes.min(MOST_NODES) / 8 * 9 + 8 * levels + (1 << 18);
        let owner = oxidd::bcdd::new_manager(capacity, 1, 1);
        owner.with_manager_exclusive(|manager| {
            manager.add_vars(levels as u32);
            // SAFETY: only lifetimes change. `Manager::scope`, the one caller, drops the store
            // before this closure returns, also when it unwinds.
            let manager: &'static Oxidd = unsafe { &*std::ptr::from_ref(&*manager).cast() };
            job(Store { manager, levels: manager.levels().collect(), nodes: 0, highest_index: 0 })
        })
    }

    /// Nodes in the store, dead ones included.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// A bound on [`Edge::index`].
    pub fn index_bound(&self) -> usize {
        self.highest_index + 1
    }

    #[inline(always)]
    pub fn level(&self, edge: Edge) -> Level {
        match self.manager.get_node(edge.borrowed()) {
            Node::Inner(node) => node.level(),
            Node::Terminal(_) => BOTTOM,
        }
    }

    /// The function with the variable at `level` false, and true. `edge` must not start above it.
    #[inline(always)]
    pub fn branches(&self, edge: Edge, level: Level) -> [Edge; 2] {
        match self.manager.get_node(edge.borrowed()) {
            Node::Inner(node) if node.level() == level => {
                [1, 0].map(|child| Edge(node.child(child).raw().raw()).signed_like(edge))
            }
            _ => [edge, edge],
        }
    }

    #[inline]
    pub fn node(&mut self, level: Level, [low, high]: [Edge; 2]) -> Edge {
        if low == high {
            return low;
        }
        let children = [high.regular(), low.signed_like(high)];
        // SAFETY: the probe is only compared, never stored or dropped, so it owns no references.
        let uncounted = children.map(|child| unsafe { Own::from_raw(child.raw()) });
        let probe = ManuallyDrop::new(OxiddNode::new(level, uncounted));
        let found = self.levels[level as usize].get(&probe);
        match found {
            Some(edge) => Edge(edge.raw().raw()),
            None => self.insert(level, children),
        }
        .signed_like(high)
    }

    fn insert(&mut self, level: Level, children: [Edge; 2]) -> Edge {
        let counted = children.map(|child| self.manager.clone_edge(child.borrowed()));
        let owned = self.levels[level as usize]
            .get_or_insert(OxiddNode::new(level, counted))
            .expect("the kernel halts before the store is full");
        let edge = Edge(owned.borrowed().raw().raw());
        self.manager.drop_edge(owned);
        self.nodes += 1;
        self.highest_index = self.highest_index.max(edge.index());
        edge
    }

    /// Frees every node that `roots` do not reach. Returns, by index, whether a node is alive.
    pub fn collect(&mut self, roots: impl Iterator<Item = Edge>) -> Vec<bool> {
        let manager = self.manager;
        let held: Vec<_> = roots.map(|root| manager.clone_edge(root.borrowed())).collect();
        self.levels.clear();
        self.nodes -= manager.gc();
        self.levels.extend(manager.levels());
        held.into_iter().for_each(|root| manager.drop_edge(root));

        let mut alive = vec![false; self.index_bound()];
        alive[TRUE.index()] = true;
        for edge in self.levels.iter().flat_map(LevelView::iter) {
            alive[Edge(edge.raw().raw()).index()] = true;
        }
        alive
    }
}
