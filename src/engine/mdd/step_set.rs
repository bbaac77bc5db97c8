//! Sets of steps that may also depend on a tableau's memory: a reduced decision tree over the memory
//! bits, with a set of the system's own steps at each leaf.

use std::rc::Rc;

use super::forest::Forest;
use super::space::{SetOperation, Space, Steps};
use crate::base::limits::Result;
use crate::engine::graph::Set;

/// Memory bit `b` is the variable `2b` before the step and `2b + 1` after it. Lower numbers are
/// nearer the root, and no two sides of a split are equal.
#[derive(Clone, PartialEq)]
pub enum Tree {
    Leaf(Steps),
    Split(usize, Rc<[Tree; 2]>),
}

impl Tree {
    pub fn split(variable: usize, [low, high]: [Tree; 2]) -> Tree {
        if low == high { low } else { Tree::Split(variable, Rc::new([low, high])) }
    }

    /// The tree that has `leaves[m]` where the memory before the step is `m`.
    pub fn by_memory(leaves: &[Steps]) -> Tree {
        fn below(leaves: &[Steps], bit: usize, memory: usize) -> Tree {
            match 1 << bit == leaves.len() {
                true => Tree::Leaf(leaves[memory].clone()),
                false => Tree::split(
                    2 * bit,
                    [0, 1].map(|set| below(leaves, bit + 1, memory | set << bit)),
                ),
            }
        }
        below(leaves, 0, 0)
    }

    /// The leaf for these values of the memory, before the step and after it.
    pub fn at(&self, memory: [usize; 2]) -> &Steps {
        let mut tree = self;
        loop {
            match tree {
                Tree::Leaf(steps) => return steps,
                Tree::Split(number, sides) => tree = &sides[memory[number % 2] >> (number / 2) & 1],
            }
        }
    }

    fn variable(&self) -> usize {
        if let Tree::Split(variable, _) = *self { variable } else { usize::MAX }
    }

    fn side(&self, variable: usize, side: usize) -> &Tree {
        match self {
            Tree::Split(own, sides) if *own == variable => &sides[side],
            _ => self,
        }
    }

    fn zip(
        &self,
        other: &Tree,
        combine: &impl Fn(&Steps, &Steps) -> Result<Steps>,
    ) -> Result<Tree> {
        if let (Tree::Leaf(a), Tree::Leaf(b)) = (self, other) {
            return combine(a, b).map(Tree::Leaf);
        }
        let top = self.variable().min(other.variable());
        let side = |side: usize| self.side(top, side).zip(other.side(top, side), combine);
        Ok(Tree::split(top, [side(0)?, side(1)?]))
    }
}

#[derive(Clone)]
pub struct StepSet<'a> {
    pub space: &'a Space<'a>,
    pub tree: Tree,
}

impl StepSet<'_> {
    fn combined(&self, operation: SetOperation, other: &Self) -> Result<Self> {
        let tree = self.tree.zip(&other.tree, &|a, b| self.space.combine(operation, a, b))?;
        Ok(StepSet { space: self.space, tree })
    }
}

impl PartialEq for StepSet<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.tree == other.tree
    }
}

impl Set for StepSet<'_> {
    fn and(&self, other: &Self) -> Result<Self> {
        self.combined(Forest::intersection, other)
    }

    fn or(&self, other: &Self) -> Result<Self> {
        self.combined(Forest::union, other)
    }

    fn minus(&self, other: &Self) -> Result<Self> {
        self.combined(Forest::difference, other)
    }

    fn xor(&self, other: &Self) -> Result<Self> {
        self.minus(other)?.or(&other.minus(self)?)
    }

    /// Within the reachable states.
    fn not(&self) -> Self {
        let space = self.space;
        let everything = StepSet { space, tree: Tree::Leaf(Steps::From(space.reachable.clone())) };
        space.unlimited(|| everything.minus(self))
    }

    fn is_empty(&self) -> bool {
        matches!(&self.tree, Tree::Leaf(steps) if steps.is_empty())
    }

    fn meets(&self, other: &Self) -> Result<bool> {
        Ok(!self.and(other)?.is_empty())
    }

    fn is_within(&self, other: &Self) -> Result<bool> {
        Ok(self.minus(other)?.is_empty())
    }

    fn position(&self) -> u32 {
        0
    }
}
