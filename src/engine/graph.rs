//! What the fixpoint algorithms ask of an engine: sets of states and steps, and images between them.

use num_bigint::BigUint;

use crate::base::limits::Result;
use crate::system::{Bits, Run, Wire};

/// Whether steps are followed from source to target, or from target to source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// A set of steps. A set of states is the set of all steps that leave them.
pub trait Set: Clone + PartialEq {
    fn and(&self, other: &Self) -> Result<Self>;
    fn or(&self, other: &Self) -> Result<Self>;
    fn xor(&self, other: &Self) -> Result<Self>;
    fn not(&self) -> Self;
    fn is_empty(&self) -> bool;
    fn meets(&self, other: &Self) -> Result<bool>;

    /// Sets with near positions speak of parts of the system that are near each other.
    fn position(&self) -> u32;

    fn minus(&self, other: &Self) -> Result<Self> {
        self.and(&other.not())
    }

    fn is_within(&self, other: &Self) -> Result<bool> {
        Ok(!self.meets(&other.not())?)
    }
}

/// The states and steps of a system. `through` always limits the steps that may be used.
pub trait Graph: Sized {
    type Set: Set;

    /// Whether cutting off dead ends, and a backward closure, cost much less than a forward closure
    /// within a set. A search for fair cycles then does only those.
    const FAVOURS_BACKWARD_STEPS: bool = false;

    fn everything(&self) -> Self::Set;
    fn holding(&self, wire: Wire) -> Result<Self::Set>;
    fn all(&self, sets: Vec<Self::Set>) -> Result<Self::Set>;
    fn initial(&self) -> Self::Set;

    /// The states one step after, or before, those of `set`.
    fn image(
        &self,
        direction: Direction,
        set: &Self::Set,
        through: &Self::Set,
    ) -> Result<Self::Set>;
    /// Adds the states any number of steps after, or before. On an error it has added some.
    fn close(&self, direction: Direction, set: &mut Self::Set, through: &Self::Set) -> Result<()>;

    /// `EG`: those of `states` that start an infinite path within them.
    fn exists_globally(&self, states: &Self::Set, through: &Self::Set) -> Result<Self::Set>;

    fn count(&self, states: &Self::Set) -> Result<BigUint>;
    /// The member most like `near`.
    fn pick(&self, states: &Self::Set, near: &[bool]) -> Option<Bits>;
    /// The fewest inputs for a step between two states.
    fn pick_inputs(&self, from: &Bits, to: &Bits, through: &Self::Set) -> Result<Option<Bits>>;
    /// Any member, whether or not it is a step of the graph.
    fn pick_step(&self, steps: &Self::Set) -> Option<Run>;
    fn singleton(&self, state: &Bits) -> Result<Self::Set>;
    fn single_step(&self, from: &Bits, inputs: &Bits, to: &Bits) -> Result<Self::Set>;
    fn contains(&self, set: &Self::Set, from: &Bits, inputs: &Bits, to: &Bits) -> bool;

    fn has_state(&self, states: &Self::Set, state: &Bits) -> bool {
        self.contains(states, state, &Bits::new(), &Bits::new())
    }

    /// Up to `most` members, those most like `near` first.
    fn pick_some(&self, states: &Self::Set, near: &[bool], most: usize) -> Result<Vec<Bits>> {
        let (mut rest, mut picked) = (states.clone(), Vec::new());
        while let Some(next) = self.pick(&rest, near).filter(|_| picked.len() < most) {
            rest = rest.minus(&self.singleton(&next)?)?;
            picked.push(next);
        }
        Ok(picked)
    }

    /// The same states, with the steps that lie in all of `parts` in place of its own.
    fn with_other_steps(&self, parts: Vec<Self::Set>) -> Self;
    /// Its product with an automaton of `bits` memory bits, whose steps lie in all of `parts`.
    fn with_memory(&self, bits: usize, parts: Vec<Self::Set>) -> Self;
    /// The steps in which a memory bit is set before, and those in which it is set after.
    fn memory_bit(&self, bit: usize) -> Result<[Self::Set; 2]>;
    fn forget_memory(&self, states: &Self::Set) -> Result<Self::Set>;

    /// A set may depend on copies of the state, which state quantifiers range over.
    fn same_as_copy(&self, copy: usize) -> Result<Self::Set>;
    fn forget_copy(&self, copy: usize, set: &Self::Set) -> Result<Self::Set>;
    /// The values of the copies for which the two sets have a state in common.
    fn share_a_state(&self, a: &Self::Set, b: &Self::Set) -> Result<Self::Set>;

    /// Effort so far, in units that are the same in every run.
    fn work(&self) -> u64;
    /// Runs `job`, but gives up with `None` after `allowance` of work.
    fn within<T>(&self, allowance: u64, job: impl FnOnce() -> Result<T>) -> Result<Option<T>>;
    /// The nodes or states that are held in memory.
    fn footprint(&self) -> usize;

    fn nothing(&self) -> Self::Set {
        self.everything().not()
    }

    fn any(&self, sets: Vec<Self::Set>) -> Result<Self::Set> {
        Ok(self.all(sets.iter().map(Set::not).collect())?.not())
    }

    fn successors(&self, set: &Self::Set, through: &Self::Set) -> Result<Self::Set> {
        self.image(Direction::Forward, set, through)
    }

    fn predecessors(&self, set: &Self::Set, through: &Self::Set) -> Result<Self::Set> {
        self.image(Direction::Backward, set, through)
    }

    fn descendants(&self, mut set: Self::Set, through: &Self::Set) -> Result<Self::Set> {
        self.close(Direction::Forward, &mut set, through).map(|()| set)
    }

    fn ancestors(&self, mut set: Self::Set, through: &Self::Set) -> Result<Self::Set> {
        self.close(Direction::Backward, &mut set, through).map(|()| set)
    }
}
