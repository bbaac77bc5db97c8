//! Garbage collection and dynamic reordering: when they run, and how the roots survive them.
//!
//! Both run only between two operations. Reordering copies the live nodes to a [`Forest`], sifts
//! that, and rebuilds the store from it if it has shrunk by a tenth. Every threshold counts nodes
//! or work, so both happen at the same points in every run.
//!
//! Invariant: afterwards each root denotes the function that it did before, and the cache holds no
//! edge to a freed node.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::kernel::Kernel;
use super::sift::sift;
use super::store::{BddEdge, Level, TRUE};
use super::swap::{Forest, ForestLink};
use super::{Var, VarRole};
use crate::base::limits::{Result, Stop};

/// A swap visits this many nodes in the time of one cache miss.
const VISITS_PER_WORK: u64 = 8;

/// Thresholds, in nodes. Tests lower them to force collection and reordering on small BDDs.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Cache misses between two looks at the limits.
    pub poll_interval: i64,
    pub first_collection: usize,
    /// `usize::MAX` keeps the order fixed.
    pub first_reordering: usize,
    /// What sifting may cost while it gains nothing, in percent of the work since it last ran.
    pub sifting_percent: u64,
    /// The size up to which the parts of a relation are conjoined.
    pub cluster_nodes: usize,
    /// How large a cluster may be, in percent of the two that it is made of.
    pub cluster_growth_percent: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Tuning {
            poll_interval: 1024,
            first_collection: 1 << 19,
            first_reordering: 1 << 14,
            sifting_percent: 15,
            cluster_nodes: 2000,
            cluster_growth_percent: 250,
        }
    }
}

impl Tuning {
    /// Reorders early and for longer. This suits an initial order that may be poor.
    pub fn eager() -> Tuning {
        Tuning {
            first_collection: 1 << 15,
            first_reordering: 1 << 12,
            sifting_percent: 100,
            ..Tuning::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub work: u64,
    pub peak_nodes: usize,
    pub cache_entries: usize,
    pub collections: usize,
    pub collecting: Duration,
    pub reorderings: usize,
    pub reordering: Duration,
}

pub struct Collector {
    /// The order, as runs of variables that stay together.
    pub blocks: Vec<Vec<Var>>,
    /// By variable.
    roles: Vec<VarRole>,
    pub tuning: Tuning,
    collect_at: usize,
    reorder_at: usize,
    work_at_last_reordering: u64,
    pub statistics: Statistics,
}

impl Collector {
    pub fn new(
        kernel: &mut Kernel,
        roles: Vec<VarRole>,
        blocks: Vec<Vec<Var>>,
        tuning: Tuning,
    ) -> Collector {
        let collector = Collector {
            blocks,
            roles,
            tuning,
            collect_at: tuning.first_collection,
            reorder_at: tuning.first_reordering,
            work_at_last_reordering: 0,
            statistics: Statistics::default(),
        };
        collector.install_order(kernel);
        kernel.abort_threshold = 2 * collector.collect_at;
        collector
    }

    fn install_order(&self, kernel: &mut Kernel) {
        kernel.var_at = self.blocks.concat();
        kernel.roles = kernel.var_at.iter().map(|var| self.roles[var.index()]).collect();
        kernel.quantified = vec![false; self.roles.len()];
        kernel.level_of = vec![0; self.roles.len()];
        for (level, var) in kernel.var_at.iter().enumerate() {
            kernel.level_of[var.index()] = level as Level;
        }
    }

    pub fn is_due(&self, kernel: &Kernel) -> bool {
        kernel.store.nodes() > self.collect_at
    }

    /// Frees what `roots` do not need, and reorders if they have grown enough to be worth it.
    /// `retries` counts the times that the running operation has been aborted for this.
    pub fn collect_and_reorder(
        &mut self,
        kernel: &mut Kernel,
        roots: &mut [BddEdge],
        retries: u32,
    ) -> Result<()> {
        self.collect(kernel, roots);
        let live = kernel.store.nodes();
        // The copy that is sifted needs room beside the store.
        if live > self.reorder_at && live < kernel.node_limit() / 2 {
            self.reorder(kernel, roots);
        }
        if kernel.store.nodes() > kernel.node_limit() / 10 * 9 {
            return Err(Stop::Memory);
        }
        // Clearing the cache of dead results takes longer as it grows.
        self.collect_at = (3 * kernel.store.nodes())
            .max(self.tuning.first_collection)
            .max(kernel.cache.len() / 2);
        kernel.abort_threshold = self.collect_at.saturating_mul(2 << retries.min(30));
        kernel.limits.poll_after(kernel.work())
    }

    fn collect(&mut self, kernel: &mut Kernel, roots: &[BddEdge]) {
        let started = Instant::now();
        kernel.peak_nodes = kernel.peak_nodes.max(kernel.store.nodes());
        let keep_cells =
            !kernel.cells.is_full() && (kernel.cells.bytes() as u64) < kernel.limits.memory / 4;
        if !keep_cells {
            kernel.cells.clear();
        }
        kernel.charge(kernel.store.nodes() as u64 / 2);
        let alive = kernel.store.collect(roots.iter().copied().chain(kernel.cells.heads()));
        kernel.cache.sweep(&alive, keep_cells);
        self.statistics.collections += 1;
        self.statistics.collecting += started.elapsed();
    }

    fn reorder(&mut self, kernel: &mut Kernel, roots: &mut [BddEdge]) {
        let started = Instant::now();
        let mut forest = Forest::new(self.roles.len());
        let mut copies = vec![0; kernel.store.index_bound()];
        let links: Vec<ForestLink> = roots
            .iter()
            .map(|&root| copy_to_forest(kernel, root, &mut forest, &mut copies))
            .collect();
        links.iter().for_each(|&link| forest.retain(link));

        let before = forest.size();
        let (mut blocks, work) = (self.blocks.clone(), kernel.work());
        let allowance =
            (work - self.work_at_last_reordering) * VISITS_PER_WORK * self.tuning.sifting_percent
                / 100;
        let is_sifted = sift(&mut forest, &mut blocks, allowance, &|forest| {
            forest.size() <= kernel.node_limit()
                && kernel.limits.poll_after(work + forest.work / VISITS_PER_WORK).is_ok()
        });
        kernel.charge(before as u64 + forest.work / VISITS_PER_WORK);
        let after = forest.size();
        let has_shrunk = is_sifted && after * 10 < before * 9;
        if has_shrunk && kernel.limits.poll_after(kernel.work()).is_ok() {
            self.blocks = blocks;
            self.install_order(kernel);
            rebuild_store(kernel, &forest, &links, roots);
        }
        self.reorder_at = if has_shrunk { 2 * after } else { 4 * before };
        self.work_at_last_reordering = kernel.work();
        self.statistics.reorderings += 1;
        self.statistics.reordering += started.elapsed();
    }
}

fn copy_to_forest(
    kernel: &Kernel,
    edge: BddEdge,
    forest: &mut Forest,
    copies: &mut [ForestLink],
) -> ForestLink {
    if !edge.is_constant() && copies[edge.index()] == 0 {
        let level = kernel.store.level(edge);
        let branches = kernel.store.branches(edge.regular(), level);
        let links = branches.map(|branch| copy_to_forest(kernel, branch, forest, copies));
        copies[edge.index()] = forest.add(kernel.var_at[level as usize], links);
    }
    copies[edge.index()] ^ ForestLink::from(edge.is_complemented())
}

/// Replaces the whole store by `forest`, and each root by its link.
fn rebuild_store(
    kernel: &mut Kernel,
    forest: &Forest,
    links: &[ForestLink],
    roots: &mut [BddEdge],
) {
    kernel.cells.clear();
    kernel.cache.clear();
    kernel.store.collect(std::iter::empty());
    let mut edges = vec![TRUE; forest.index_bound()];
    let follow = |edges: &[BddEdge], link: ForestLink| {
        let edge = edges[link as usize / 2];
        if link & 1 == 1 { !edge } else { edge }
    };
    for level in (0..kernel.var_at.len()).rev() {
        for (index, branches) in forest.nodes_of(kernel.var_at[level]) {
            edges[index] =
                kernel.store.node(level as Level, branches.map(|link| follow(&edges, link)));
        }
    }
    for (root, &link) in roots.iter_mut().zip(links) {
        *root = follow(&edges, link);
    }
}
