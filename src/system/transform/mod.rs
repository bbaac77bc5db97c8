//! Transformations: each maps a system to a smaller one that has the same verdicts, and maps the
//! runs of the smaller one back.

mod slice;

pub use slice::{Cone, Preservation, Slice, preservation};

use super::{Run, System};
use crate::base::limits::{Limits, Stop};
use crate::model::semantics::Ending;

pub trait Transformation: Sync {
    /// The smaller system.
    fn system(&self) -> &System;

    /// Whether a finite run keeps its length when it is lifted. A critical tree needs that.
    fn keeps_lengths(&self) -> bool {
        true
    }

    /// A run of the original system that corresponds to `run`, and that ends as `ending` says. A
    /// loop may have to go round several times before it closes.
    fn lift(&self, run: Run, ending: Ending, limits: &Limits) -> Result<Lifted, LiftError>;
}

pub struct Lifted {
    pub run: Run,
    /// Set if the loop did not close in a reasonable number of steps. `run` then goes round it
    /// once, from this step to its end.
    pub open_loop: Option<usize>,
}

impl From<Run> for Lifted {
    fn from(run: Run) -> Lifted {
        Lifted { run, open_loop: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum LiftError {
    Stopped(Stop),
    /// The run would be too long, or take too long to find.
    TooLong,
    /// The original has no such run, which is a bug in the transformation.
    NoSuchRun,
}

impl From<Stop> for LiftError {
    fn from(stop: Stop) -> LiftError {
        LiftError::Stopped(stop)
    }
}

/// Under `global` fairness a loop takes every step of its component, and the lifted one would have
/// to take the hidden steps too. A run that only enters the component is evidence enough.
pub fn without_covering_loop(mut run: Run, ending: Ending) -> Run {
    let is_global = ending == Ending::Plain(crate::model::Fairness::Global);
    if let Some(start) = run.loop_to.take_if(|_| is_global) {
        run.states.truncate(start + 1);
        run.inputs.truncate(start);
    }
    run
}
