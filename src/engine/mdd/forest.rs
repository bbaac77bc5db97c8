//! The store of all diagrams of one search: its limits, its collection, and operations on sets.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use indexmap::IndexSet;
use num_bigint::BigUint;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cache::{Cache, Key};
use super::nodes::{Branch, EMPTY, FULL, Node, Nodes};
use super::relations::{NO_STEPS, Relation, Relations};
use crate::base::limits::{Limits, Result, Stop};

const WORK_PER_POLL: u64 = 2048;
/// Nodes are numbered by their positions, in 32 bits.
const MOST_BYTES: u64 = 30 << 30;

/// A set of states that outlasts collections.
#[derive(Clone, PartialEq)]
pub struct Diagram(Rc<Cell<Node>>);

impl Diagram {
    /// Its number until the next collection.
    pub fn node(&self) -> Node {
        self.0.get()
    }

    pub fn is_empty(&self) -> bool {
        self.node() == EMPTY
    }
}

#[derive(Clone, Copy)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
    Values,
    Saturate,
    SaturateBackward,
    Image,
    Preimage,
    SaturatedImage,
    SaturatedPreimage,
}

impl Operation {
    #[inline]
    pub fn key(self, a: Node, b: u32, relation: Relation) -> Key {
        [a, b, relation << 4 | self as u32]
    }
}

pub struct Forest {
    pub(super) nodes: Nodes,
    pub(super) cache: Cache,
    pub relations: Relations,
    /// By level, the events whose highest variable is there.
    pub(super) events: Vec<Relation>,
    /// The branches of the nodes that are being built, the innermost last.
    pub(super) unfinished: Vec<Branch>,
    /// Empty lists for saturation to use again.
    pub(super) spare_flags: Vec<Vec<bool>>,
    pub(super) value_sets: IndexSet<Box<[i32]>, FxBuildHasher>,
    roots: Vec<Weak<Cell<Node>>>,
    limits: Limits,
    work: u64,
    next_poll: u64,
    /// An operation that passes this much work stops with [`Stop::Effort`].
    pub most_work: u64,
    /// The nodes may take this many bytes before the next collection is due.
    collection_bytes: usize,
    pub(super) needs_collection: bool,
    /// The present operation is for a caller that cannot pass on a stop.
    pub is_unlimited: bool,
}

impl Forest {
    pub fn new(relations: Relations, limits: &Limits) -> Forest {
        let (levels, memory) = (relations.terms.domains().len(), limits.memory.min(MOST_BYTES));
        Forest {
            nodes: Nodes::new(levels),
            cache: Cache::new(memory as usize / 4),
            relations,
            events: vec![NO_STEPS; levels],
            unfinished: Vec::new(),
            spare_flags: Vec::new(),
            value_sets: IndexSet::default(),
            roots: Vec::new(),
            limits: limits.clone(),
            work: 0,
            next_poll: 0,
            most_work: u64::MAX,
            collection_bytes: memory as usize / 2,
            needs_collection: false,
            is_unlimited: false,
        }
    }

    /// For a forest that no longer shares its engine's memory with another.
    pub fn multiply_memory(&mut self, factor: usize) {
        self.limits.memory = self.limits.memory.saturating_mul(factor as u64);
        self.cache.most_bytes *= factor;
        self.collection_bytes = self.collection_bytes.saturating_mul(factor);
    }

    /// Makes it collect whenever its nodes have grown by a few, and interrupt saturation for that.
    pub fn collect_often(&mut self) {
        self.collection_bytes = 0;
    }

    /// An operation that misses the cache takes about twice as long as one on BDDs.
    pub fn work(&self) -> u64 {
        2 * self.work + self.relations.work
    }

    pub fn node_count(&self) -> usize {
        self.nodes.count()
    }

    #[inline]
    pub(super) fn charge(&mut self, work: usize) -> Result<()> {
        self.work += work as u64;
        if self.work() < self.next_poll { Ok(()) } else { self.poll() }
    }

    #[cold]
    fn poll(&mut self) -> Result<()> {
        self.next_poll = self.work() + if cfg!(test) { 64 } else { WORK_PER_POLL };
        self.needs_collection = self.nodes.bytes() > self.collection_bytes;
        let bytes = self.nodes.bytes() + self.cache.bytes() + self.relations.bytes();
        if self.is_unlimited {
            return Ok(());
        } else if bytes as u64 > self.limits.memory.min(MOST_BYTES) {
            return Err(Stop::Memory);
        }
        self.limits.poll_after(self.work())?;
        if self.work() > self.most_work { Err(Stop::Effort) } else { Ok(()) }
    }

    pub fn keep(&mut self, node: Node) -> Diagram {
        if self.roots.len() == self.roots.capacity() {
            self.roots.retain(|root| root.strong_count() > 0);
            self.roots.reserve(self.roots.len());
        }
        let root = Rc::new(Cell::new(node));
        self.roots.push(Rc::downgrade(&root));
        Diagram(root)
    }

    /// Runs an operation that reads its operands from [`Diagram`]s, after any collection that is due.
    pub fn compute(&mut self, job: impl FnOnce(&mut Forest) -> Result<Node>) -> Result<Diagram> {
        if self.needs_collection {
            self.collect()?;
        }
        self.unfinished.clear();
        let node = job(self)?;
        Ok(self.keep(node))
    }

    fn collect(&mut self) -> Result<()> {
        self.cache.clear();
        self.value_sets.clear();
        let roots = Vec::from_iter(self.roots.iter().filter_map(Weak::upgrade));
        let mut nodes = Vec::from_iter(roots.iter().map(|root| root.get()));
        self.nodes.keep_only(nodes.iter_mut());
        roots.iter().zip(nodes).for_each(|(root, node)| root.set(node));
        self.needs_collection = false;
        // With less room than this the search would do little but collect.
        self.collection_bytes = self.collection_bytes.max(self.nodes.bytes() * 5 / 4);
        self.charge(self.nodes.count())
    }

    /// For a saturation that needs more room between two collections to get anywhere.
    pub(super) fn allow_more_nodes(&mut self) {
        self.collection_bytes = self.collection_bytes.saturating_mul(2);
    }

    #[inline]
    pub(super) fn add_branch(&mut self, value: i32, child: Node) {
        if child != EMPTY {
            self.unfinished.push(Branch { value, child });
        }
    }

    /// Makes a node of the unfinished branches from `first` on.
    #[inline]
    pub(super) fn finish(&mut self, first: usize) -> Node {
        let node = self.nodes.intern(&self.unfinished[first..]);
        self.unfinished.truncate(first);
        node
    }

    /// The states in which each variable has one of its `values`, which are sorted.
    pub fn product<'v>(&mut self, values: impl DoubleEndedIterator<Item = &'v [i32]>) -> Node {
        values.rev().fold(FULL, |below, values| {
            let first = self.unfinished.len();
            values.iter().for_each(|&value| self.add_branch(value, below));
            self.work += 1;
            self.finish(first)
        })
    }

    #[inline]
    pub fn union(&mut self, a: Node, b: Node) -> Result<Node> {
        match (a.min(b), a.max(b)) {
            (low, high) if low == EMPTY || low == high => Ok(high),
            (low, high) => self.combine::<true, true>(Operation::Union, low, high, Forest::union),
        }
    }

    #[inline]
    pub fn intersection(&mut self, a: Node, b: Node) -> Result<Node> {
        match (a.min(b), a.max(b)) {
            (EMPTY, _) => Ok(EMPTY),
            (low, high) if low == FULL || low == high => Ok(high),
            (low, high) => self.combine::<false, false>(
                Operation::Intersection,
                low,
                high,
                Forest::intersection,
            ),
        }
    }

    #[inline]
    pub fn difference(&mut self, a: Node, b: Node) -> Result<Node> {
        match (a, b) {
            _ if a == EMPTY || a == b => Ok(EMPTY),
            (_, EMPTY) => Ok(a),
            _ => self.combine::<true, false>(Operation::Difference, a, b, Forest::difference),
        }
    }

    /// The flags say whether a value that only `a` has, or only `b`, keeps its child.
    fn combine<const KEEPS_A: bool, const KEEPS_B: bool>(
        &mut self,
        operation: Operation,
        a: Node,
        b: Node,
        on_children: impl Fn(&mut Forest, Node, Node) -> Result<Node>,
    ) -> Result<Node> {
        let key = operation.key(a, b, NO_STEPS);
        if let Some(known) = self.cache.get(key) {
            return Ok(known);
        }
        let (mut left, mut right) = (self.nodes.positions(a), self.nodes.positions(b));
        self.charge(1 + (left.len() + right.len()) / 6)?;
        let first = self.unfinished.len();
        while !left.is_empty() && !right.is_empty() {
            let (x, y) = (self.nodes.at(left.start), self.nodes.at(right.start));
            left.start += usize::from(x.value <= y.value);
            right.start += usize::from(y.value <= x.value);
            if x.value == y.value {
                let child = on_children(self, x.child, y.child)?;
                self.add_branch(x.value, child);
            } else if if x.value < y.value { KEEPS_A } else { KEEPS_B } {
                self.unfinished.push(if x.value < y.value { x } else { y });
            }
        }
        for position in left.filter(|_| KEEPS_A).chain(right.filter(|_| KEEPS_B)) {
            self.unfinished.push(self.nodes.at(position));
        }
        let same =
            [a, b].into_iter().find(|&old| self.nodes.branches(old) == &self.unfinished[first..]);
        let node = same.unwrap_or_else(|| self.finish(first));
        self.unfinished.truncate(first);
        self.cache.insert(key, node);
        Ok(node)
    }

    /// The nodes of a diagram, level by level.
    fn layers(&self, root: Node) -> Vec<Vec<Node>> {
        let below = |layer: &Vec<Node>| {
            let branches = layer.iter().flat_map(|&node| self.nodes.branches(node));
            let mut children = Vec::from_iter(branches.map(|branch| branch.child));
            children.sort_unstable();
            children.dedup();
            Some(children).filter(|children| !children.is_empty())
        };
        std::iter::successors(Some(vec![root]), below).collect()
    }

    /// By level.
    pub fn greatest_values(&self, root: Node) -> Vec<i32> {
        let greatest = |layer: &Vec<Node>| {
            layer
                .iter()
                .filter_map(|&node| self.nodes.branches(node).last())
                .map(|last| last.value)
                .max()
        };
        self.layers(root).iter().filter_map(greatest).collect()
    }

    pub fn count(&mut self, root: Node) -> Result<BigUint> {
        self.weighted_count(root, &[])
    }

    /// Each state counts as the product of its weights, which are by level and value, or 1.
    pub fn weighted_count(&mut self, root: Node, weights: &[Vec<BigUint>]) -> Result<BigUint> {
        let mut counts: FxHashMap<Node, BigUint> = FxHashMap::default();
        for (level, layer) in self.layers(root).into_iter().enumerate().rev() {
            let below = std::mem::take(&mut counts);
            for node in layer {
                self.charge(1 + self.nodes.branches(node).len() / 4)?;
                let mut count = BigUint::from(node == FULL);
                for Branch { value, child } in self.nodes.branches(node) {
                    match weights.get(level).and_then(|weights| weights.get(*value as usize)) {
                        Some(weight) => count += weight * &below[child],
                        None => count += &below[child],
                    }
                }
                counts.insert(node, count);
            }
        }
        Ok(counts.remove(&root).unwrap_or_default())
    }

    pub fn contains(&self, root: Node, state: &[i32]) -> bool {
        state.iter().fold(root, |node, &value| self.nodes.child(node, value)) == FULL
    }

    /// A member that has, level by level, the value nearest to that of `near`.
    pub fn pick(&self, root: Node, near: &[i32]) -> Option<Vec<i32>> {
        let (mut node, mut state) = (root, Vec::with_capacity(near.len()));
        for &wanted in near {
            let branches = self.nodes.branches(node).iter();
            let nearest = branches.min_by_key(|branch| branch.value.abs_diff(wanted))?;
            state.push(nearest.value);
            node = nearest.child;
        }
        (node == FULL).then_some(state)
    }
}
