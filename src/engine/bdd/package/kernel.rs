//! The state that all recursive operations share, and how they are aborted.
//!
//! An operation does not return errors. When it must stop, the kernel is marked as aborted: every
//! cache miss then returns at once, nothing more is cached, and the caller discards the result.

use super::cache::{ComputedTable, Key};
use super::conjunction::Cells;
use super::store::{BOTTOM, BddEdge, Level, MOST_NODES, NodeStore};
use super::{Var, VarRole};
use crate::base::limits::{Limits, Stop};

/// A node, its share of a unique table that has just doubled, and its share of a traversal's marks.
const NODE_BYTES: usize = 44;
/// A cache with more entries than this does not fit in the processor's own.
const SMALL_CACHE: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abort {
    /// There are too many nodes: collect, perhaps reorder, and try again.
    TooManyNodes,
    Stopped(Stop),
}

pub struct Kernel {
    pub store: NodeStore,
    pub cache: ComputedTable,
    pub cells: Cells,
    pub limits: Limits,
    /// By level.
    pub roles: Vec<VarRole>,
    pub var_at: Vec<Var>,
    /// By variable.
    pub level_of: Vec<Level>,
    /// By level: whether the running quantification removes it.
    pub quantified: Vec<bool>,
    pub abort: Option<Abort>,
    /// With more nodes than this, the running operation is aborted for a collection.
    pub abort_threshold: usize,
    pub work_limit: u64,
    pub peak_nodes: usize,
    work_polled: u64,
    work_at_last_growth: u64,
    misses_until_poll: i64,
    poll_interval: i64,
}

impl Kernel {
    pub fn new(store: NodeStore, limits: Limits, poll_interval: i64) -> Kernel {
        Kernel {
            store,
            cache: ComputedTable::new(1 << 11),
            cells: Cells::new(),
            limits,
            roles: Vec::new(),
            var_at: Vec::new(),
            level_of: Vec::new(),
            quantified: Vec::new(),
            abort: None,
            abort_threshold: usize::MAX,
            work_limit: u64::MAX,
            peak_nodes: 0,
            work_polled: 0,
            work_at_last_growth: 0,
            misses_until_poll: poll_interval,
            poll_interval,
        }
    }

    /// The most nodes that `memory` bytes could hold.
    pub fn nodes_within(memory: u64) -> usize {
        (memory / NODE_BYTES as u64).min(MOST_NODES as u64) as usize
    }

    /// The most nodes that fit beside the cache and the cells.
    pub fn node_limit(&self) -> usize {
        let others = self.cache.len() * ComputedTable::ENTRY_BYTES + self.cells.bytes();
        Self::nodes_within(self.limits.memory.saturating_sub(others as u64))
    }

    /// Cache misses so far: a measure of time that is the same in every run.
    pub fn work(&self) -> u64 {
        self.work_polled + (self.poll_interval - self.misses_until_poll) as u64
    }

    pub fn charge(&mut self, work: u64) {
        self.work_polled += work;
    }

    pub fn begin_operation(&mut self) {
        self.work_at_last_growth = self.work();
    }

    /// Counts one cache miss, and says whether the operation must give up.
    #[inline(always)]
    pub fn must_abort(&mut self) -> bool {
        if self.abort.is_some() {
            return true;
        }
        self.misses_until_poll -= 1;
        self.misses_until_poll <= 0 && self.poll()
    }

    #[cold]
    fn poll(&mut self) -> bool {
        self.work_polled = self.work();
        self.misses_until_poll = self.poll_interval;
        self.peak_nodes = self.peak_nodes.max(self.store.nodes());
        self.grow_cache();
        if let Err(stop) = self.limits.poll_after(self.work_polled) {
            self.abort = Some(Abort::Stopped(stop));
        } else if self.work_polled >= self.work_limit {
            self.abort = Some(Abort::Stopped(Stop::Effort));
        } else if self.store.nodes() > self.abort_threshold
            || self.store.nodes() > self.node_limit()
            || self.cells.is_full()
        {
            self.abort = Some(Abort::TooManyNodes);
        }
        self.abort.is_some()
    }

    /// An operation whose results do not fit in the cache recomputes them at every level, which is
    /// exponential. So the cache grows with the store and with the misses of one operation. While it
    /// is small it grows slowly, because a miss in the processor's cache costs more than most results
    /// do.
    fn grow_cache(&mut self) {
        let entries = self.cache.len();
        let misses = (self.work_polled - self.work_at_last_growth) as usize;
        let affordable =
            (2 * entries * ComputedTable::ENTRY_BYTES) as u64 <= self.limits.memory / 3;
        let load = self.store.nodes() + self.cells.len();
        let is_tight = entries > SMALL_CACHE && misses > entries && entries < 2 * load;
        let is_thrashing = misses > 4 * entries && entries < 32 * load;
        if affordable && (load > 2 * entries || is_tight || is_thrashing) {
            self.cache.double();
            self.work_at_last_growth = self.work_polled;
        }
    }

    #[inline(always)]
    pub fn remember(&mut self, key: Key, result: BddEdge) -> BddEdge {
        if self.abort.is_none() {
            self.cache.put(key, result);
        }
        result
    }

    /// The level at which a relational operation meets `edge`: a pair counts as its upper level.
    #[inline(always)]
    pub fn pair_level(&self, edge: BddEdge) -> Level {
        match self.store.level(edge) {
            BOTTOM => BOTTOM,
            level => level - Level::from(self.roles[level as usize] == VarRole::Next),
        }
    }

    /// The cofactors by a pair's two variables, indexed by `2 * current + next`.
    #[inline(always)]
    pub fn pair_branches(&self, edge: BddEdge, level: Level) -> [BddEdge; 4] {
        let [low, high] = self.store.branches(edge, level);
        let [a, b] = self.store.branches(low, level + 1);
        let [c, d] = self.store.branches(high, level + 1);
        [a, b, c, d]
    }
}
