//! Sets of the states or steps of a [`StoredGraph`], which may also depend on a tableau's memory.
//!
//! A set is a decision tree over the memory bits, with a compressed bitmap at each leaf.
//! Invariant: the empty set and the full set are each a single constant leaf, so testing for
//! emptiness takes constant time.

use std::rc::Rc;

use roaring::RoaringBitmap;

use super::stored_graph::StoredGraph;
use super::work::Meter;
use crate::base::limits::Result;
use crate::engine::graph::Set;

/// A bitmap or its complement. `listed` is never full, so a leaf is constant exactly if it is
/// empty.
#[derive(Clone, Default)]
pub struct Leaf {
    is_of_steps: bool,
    is_complement: bool,
    listed: Rc<RoaringBitmap>,
}

impl Leaf {
    pub fn new(
        stored: &StoredGraph<'_>,
        is_of_steps: bool,
        is_complement: bool,
        listed: RoaringBitmap,
    ) -> Leaf {
        match listed.len()
            == if is_of_steps { stored.ends.len() as u64 } else { stored.states().into() }
        {
            true => Leaf::constant(!is_complement),
            false => Leaf { is_of_steps, is_complement, listed: Rc::new(listed) },
        }
    }

    pub fn constant(value: bool) -> Leaf {
        Leaf { is_complement: value, ..Leaf::default() }
    }

    pub fn value(&self) -> Option<bool> {
        self.listed.is_empty().then_some(self.is_complement)
    }

    /// `step` leaves `state`.
    #[inline]
    pub fn has(&self, state: u32, step: u32) -> bool {
        self.listed.contains(if self.is_of_steps { step } else { state }) != self.is_complement
    }

    /// The states that it has, or that one of its steps leaves.
    pub fn states(&self, stored: &StoredGraph<'_>, meter: &Meter) -> Rc<RoaringBitmap> {
        match (self.is_of_steps, self.is_complement) {
            (false, false) => self.listed.clone(),
            (false, true) => {
                let mut all = RoaringBitmap::new();
                all.insert_range(0..stored.states());
                Rc::new(all - &*self.listed)
            }
            (true, _) => Rc::new(
                meter
                    .counting(2, 0..stored.states())
                    .filter(|&state| stored.leaving(state).any(|step| self.has(state, step)))
                    .collect(),
            ),
        }
    }

    fn as_steps(&self, stored: &StoredGraph<'_>, meter: &Meter) -> Leaf {
        if self.is_of_steps {
            return self.clone();
        }
        let mut steps = RoaringBitmap::new();
        _ = steps
            .append(meter.counting(8, self.listed.iter().flat_map(|state| stored.leaving(state))));
        Leaf { is_of_steps: true, listed: Rc::new(steps), ..*self }
    }

    fn not(&self) -> Leaf {
        Leaf { is_complement: !self.is_complement, ..self.clone() }
    }

    /// Neither is constant.
    fn combined(
        &self,
        other: &Leaf,
        is_xor: bool,
        stored: &StoredGraph<'_>,
        meter: &Meter,
    ) -> Leaf {
        if self.is_of_steps != other.is_of_steps {
            return self.as_steps(stored, meter).combined(
                &other.as_steps(stored, meter),
                is_xor,
                stored,
                meter,
            );
        }
        let (a, b) = (&*self.listed, &*other.listed);
        meter.charge(2 + (a.serialized_size() + b.serialized_size()) as u64 / 256);
        let (is_complement, listed) = match (self.is_complement, other.is_complement) {
            (first, second) if is_xor => (first != second, a ^ b),
            (false, false) => (false, a & b),
            (false, true) => (false, a - b),
            (true, false) => (false, b - a),
            (true, true) => (true, a | b),
        };
        Leaf::new(stored, self.is_of_steps, is_complement, listed)
    }
}

/// Memory bit `b` is the variable `2b` before the step and `2b + 1` after it. Variables with lower
/// numbers are nearer the root.
#[derive(Clone)]
pub enum MemoryTree {
    Leaf(Leaf),
    Split(usize, Rc<[MemoryTree; 2]>),
}

impl MemoryTree {
    pub fn split(variable: usize, sides: [MemoryTree; 2]) -> MemoryTree {
        match sides.each_ref().map(MemoryTree::value) {
            [Some(low), Some(high)] if low == high => MemoryTree::Leaf(Leaf::constant(low)),
            _ => MemoryTree::Split(variable, Rc::new(sides)),
        }
    }

    fn value(&self) -> Option<bool> {
        if let MemoryTree::Leaf(leaf) = self { leaf.value() } else { None }
    }

    /// The leaf for these values of the memory, before the step and after it.
    #[inline]
    pub fn at(&self, memory: [usize; 2]) -> &Leaf {
        match self {
            MemoryTree::Leaf(leaf) => leaf,
            MemoryTree::Split(variable, sides) => {
                sides[memory[variable % 2] >> (variable / 2) & 1].at(memory)
            }
        }
    }

    fn not(&self) -> MemoryTree {
        match self {
            MemoryTree::Leaf(leaf) => MemoryTree::Leaf(leaf.not()),
            MemoryTree::Split(variable, sides) => {
                MemoryTree::Split(*variable, Rc::new(sides.each_ref().map(MemoryTree::not)))
            }
        }
    }

    fn combined(
        &self,
        other: &MemoryTree,
        is_xor: bool,
        stored: &StoredGraph<'_>,
        meter: &Meter,
    ) -> MemoryTree {
        meter.charge(1);
        let top = |tree: &MemoryTree| {
            if let MemoryTree::Split(variable, _) = tree { *variable } else { usize::MAX }
        };
        let variable = top(self).min(top(other));
        let side = |tree: &MemoryTree, side: usize| match tree {
            MemoryTree::Split(at, sides) if *at == variable => sides[side].clone(),
            _ => tree.clone(),
        };
        match (
            self,
            other,
            self.value().map(|value| (value, other)).or(other.value().map(|value| (value, self))),
        ) {
            (.., Some((true, rest))) if is_xor => rest.not(),
            (.., Some((value, rest))) if is_xor || value => rest.clone(),
            (.., Some(_)) => MemoryTree::Leaf(Leaf::constant(false)),
            (MemoryTree::Leaf(a), MemoryTree::Leaf(b), _) => {
                MemoryTree::Leaf(a.combined(b, is_xor, stored, meter))
            }
            _ => MemoryTree::split(
                variable,
                [0, 1].map(|at| side(self, at).combined(&side(other, at), is_xor, stored, meter)),
            ),
        }
    }
}

#[derive(Clone)]
pub struct Subset<'a> {
    pub stored: &'a StoredGraph<'a>,
    pub meter: Rc<Meter>,
    pub tree: MemoryTree,
}

impl Subset<'_> {
    pub fn combined(&self, other: &Self, is_xor: bool) -> Self {
        self.with_tree(self.tree.combined(&other.tree, is_xor, self.stored, &self.meter))
    }

    pub fn with_tree(&self, tree: MemoryTree) -> Self {
        Subset { stored: self.stored, meter: self.meter.clone(), tree }
    }

    /// Returns the set, unless the engine was told to stop while computing it.
    pub fn unless_stopped(self) -> Result<Self> {
        self.meter.check().map(|()| self)
    }
}

impl PartialEq for Subset<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.combined(other, true).is_empty()
    }
}

impl Set for Subset<'_> {
    fn and(&self, other: &Self) -> Result<Self> {
        self.combined(other, false).unless_stopped()
    }

    fn or(&self, other: &Self) -> Result<Self> {
        self.not().combined(&other.not(), false).not().unless_stopped()
    }

    fn xor(&self, other: &Self) -> Result<Self> {
        self.combined(other, true).unless_stopped()
    }

    fn not(&self) -> Self {
        self.with_tree(self.tree.not())
    }

    fn is_empty(&self) -> bool {
        self.tree.value() == Some(false)
    }

    fn meets(&self, other: &Self) -> Result<bool> {
        Ok(!self.and(other)?.is_empty())
    }

    fn position(&self) -> u32 {
        0
    }
}
