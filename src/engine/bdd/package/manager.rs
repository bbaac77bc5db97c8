//! The owner of all BDDs of one job: it keeps their roots and runs each operation to its end.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use super::collector::{Collector, Statistics, Tuning};
use super::kernel::{Abort, Kernel};
use super::store::{BddEdge, FALSE, NodeStore, TRUE};
use super::{Bdd, Var, VarRole};
use crate::base::limits::{Limits, Result, Stop, with_stack};

/// The deepest recursion, an image with a union inside it, takes less stack than this for each
/// level.
const STACK_BYTES_PER_LEVEL: usize = 1024;

/// The work of conjoining a part that lies above the others, or nearly so.
const CHEAP_CONJUNCTION: u64 = 32;

/// The variables of a manager.
pub struct Layout {
    /// By variable.
    pub roles: Vec<VarRole>,
    /// The order, as runs that reordering keeps together. A `Next` directly follows its `Current`.
    pub blocks: Vec<Vec<Var>>,
}

/// The edges of all live handles. A [`Bdd`] names a slot here, so that reordering can replace its
/// edge.
#[derive(Default)]
pub(super) struct Roots {
    pub edges: Vec<BddEdge>,
    free: Vec<usize>,
}

impl Roots {
    pub fn add(&mut self, edge: BddEdge) -> usize {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.edges.push(TRUE);
            self.edges.len() - 1
        });
        self.edges[slot] = edge;
        slot
    }

    pub fn remove(&mut self, slot: usize) {
        self.edges[slot] = TRUE;
        self.free.push(slot);
    }
}

pub(super) struct Shared {
    pub roots: RefCell<Roots>,
    /// `None` once the scope has ended.
    engine: RefCell<Option<(Kernel, Collector)>>,
}

#[derive(Clone)]
pub struct Manager(pub(super) Rc<Shared>);

/// Drops the store when the scope ends. A handle that is used after that panics.
struct ScopeEnd(Manager);

impl Drop for ScopeEnd {
    fn drop(&mut self) {
        self.0.0.engine.take();
    }
}

impl Manager {
    /// Runs `job` with a new manager, on a stack that is deep enough for it.
    pub fn scope<T>(
        layout: Layout,
        tuning: Tuning,
        limits: &Limits,
        job: impl FnOnce(&Manager) -> T,
    ) -> T {
        let levels = layout.roles.len();
        with_stack((1 << 20) + levels * STACK_BYTES_PER_LEVEL, || {
            NodeStore::scope(levels, Kernel::nodes_within(limits.memory), |store| {
                let mut kernel = Kernel::new(store, limits.clone(), tuning.poll_interval);
                let collector = Collector::new(&mut kernel, layout.roles, layout.blocks, tuning);
                let engine = RefCell::new(Some((kernel, collector)));
                let scope =
                    ScopeEnd(Manager(Rc::new(Shared { roots: RefCell::default(), engine })));
                job(&scope.0)
            })
        })
    }

    fn engine(&self) -> RefMut<'_, (Kernel, Collector)> {
        RefMut::map(self.0.engine.borrow_mut(), |engine| {
            engine.as_mut().expect("a BDD is used only inside its manager's scope")
        })
    }

    pub(super) fn kernel(&self) -> RefMut<'_, Kernel> {
        RefMut::map(self.engine(), |engine| &mut engine.0)
    }

    /// The present edge of an operand. In another manager's store it would be a wild index.
    pub(super) fn edge_of(&self, operand: &Bdd) -> BddEdge {
        assert!(Rc::ptr_eq(&self.0, &operand.manager.0), "a BDD is used only with its own manager");
        operand.edge()
    }

    pub(super) fn root(&self, edge: BddEdge) -> Bdd {
        Bdd { slot: self.0.roots.borrow_mut().add(edge), manager: self.clone() }
    }

    /// Runs `operation`, and starts it again whenever it is aborted for a garbage collection. It
    /// must read its operands anew each time, because reordering changes their edges.
    pub(super) fn run(&self, mut operation: impl FnMut(&mut Kernel) -> BddEdge) -> Result<Bdd> {
        let (kernel, collector) = &mut *self.engine();
        let mut aborts_at_memory_limit = 0;
        if collector.is_due(kernel) || kernel.store.nodes() > kernel.node_limit() {
            collector.collect_and_reorder(kernel, &mut self.0.roots.borrow_mut().edges, 0)?;
        }
        for retries in 1.. {
            kernel.begin_operation();
            // Counting the call itself lets a loop of cached operations see the limits too.
            let result = self.root(if kernel.must_abort() { FALSE } else { operation(kernel) });
            match kernel.abort.take() {
                None => return Ok(result),
                Some(Abort::Stopped(stop)) => return Err(stop),
                Some(Abort::TooManyNodes) => {
                    aborts_at_memory_limit +=
                        u32::from(kernel.store.nodes() <= kernel.abort_threshold)
                }
            }
            if aborts_at_memory_limit > 2 {
                break;
            }
            // The unfinished result stays a root, so that reordering sees what was growing.
            collector.collect_and_reorder(kernel, &mut self.0.roots.borrow_mut().edges, retries)?;
        }
        Err(Stop::Memory)
    }

    pub fn constant(&self, value: bool) -> Bdd {
        self.root(if value { TRUE } else { FALSE })
    }

    /// The conjunction of the given variables, each with the given value.
    pub fn cube(&self, literals: impl IntoIterator<Item = (Var, bool)>) -> Result<Bdd> {
        let literals: Vec<(Var, bool)> = literals.into_iter().collect();
        self.run(|kernel| {
            let by_level = |&(var, value): &(Var, bool)| (kernel.level_of[var.index()], value);
            let mut levels: Vec<_> = literals.iter().map(by_level).collect();
            levels.sort_unstable();
            levels.into_iter().rev().fold(TRUE, |rest, (level, value)| {
                if kernel.must_abort() {
                    return FALSE;
                }
                kernel.store.node(level, if value { [FALSE, rest] } else { [rest, FALSE] })
            })
        })
    }

    pub fn variable(&self, var: Var) -> Result<Bdd> {
        self.cube([(var, true)])
    }

    /// The conjunction of `parts`, as a balanced tree over their top levels. Conjoining them all
    /// in a row could take quadratic time.
    pub fn all(&self, mut parts: Vec<Bdd>) -> Result<Bdd> {
        if parts.len() > 2 {
            parts.sort_by_cached_key(Bdd::top_level);
            parts = self.conjoin_short_runs(parts)?;
        }
        while parts.len() > 1 {
            let merge = |pair: &[Bdd]| pair[0].and(&pair[pair.len() - 1]);
            parts = parts.chunks(2).map(merge).collect::<Result<_>>()?;
        }
        Ok(parts.pop().unwrap_or_else(|| self.constant(true)))
    }

    /// Conjoins `parts` from the last upwards, and starts a new run wherever that was costly. A
    /// small part that lies above the rest costs only its own size.
    fn conjoin_short_runs(&self, parts: Vec<Bdd>) -> Result<Vec<Bdd>> {
        let (mut runs, mut is_open) = (Vec::<Bdd>::new(), false);
        for part in parts.into_iter().rev() {
            let started = self.work();
            match runs.last_mut().filter(|run| is_open && part.top_level() < run.top_level()) {
                Some(run) => *run = part.and(run)?,
                None => runs.push(part),
            }
            is_open = self.work() - started <= CHEAP_CONJUNCTION;
        }
        runs.reverse();
        Ok(runs)
    }

    pub fn limits(&self) -> Limits {
        self.kernel().limits.clone()
    }

    pub fn work(&self) -> u64 {
        self.kernel().work()
    }

    /// Runs `job`, but gives up with `None` after `allowance` of work.
    pub fn within<T>(&self, allowance: u64, job: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let outer = self.kernel().work_limit;
        let inner = self.work().saturating_add(allowance);
        self.kernel().work_limit = outer.min(inner);
        let result = job();
        let granted = self.kernel().work_limit - outer.min(inner);
        self.kernel().work_limit = outer.saturating_add(granted);
        match result {
            Err(Stop::Effort) if inner < outer => Ok(None),
            other => other.map(Some),
        }
    }

    /// Runs `job` outside any allowance, for work that is done once and must not be thrown away.
    pub fn unbudgeted<T>(&self, job: impl FnOnce() -> T) -> T {
        let started = self.work();
        let outer = self.kernel().work_limit;
        self.kernel().work_limit = u64::MAX;
        let result = job();
        let spent = self.work() - started;
        self.kernel().work_limit = outer.saturating_add(spent);
        result
    }

    pub fn tuning(&self) -> Tuning {
        self.engine().1.tuning
    }

    pub fn nodes(&self) -> usize {
        self.kernel().store.nodes()
    }

    pub(super) fn role(&self, var: Var) -> VarRole {
        let kernel = self.kernel();
        kernel.roles[kernel.level_of[var.index()] as usize]
    }

    pub fn order(&self) -> Vec<Var> {
        self.kernel().var_at.clone()
    }

    pub fn statistics(&self) -> Statistics {
        let (kernel, collector) = &*self.engine();
        Statistics {
            work: kernel.work(),
            peak_nodes: kernel.peak_nodes.max(kernel.store.nodes()),
            cache_entries: kernel.cache.len(),
            ..collector.statistics
        }
    }
}
