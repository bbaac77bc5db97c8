//! Clocks and invariants.
//!
//! A clock is an integer variable that gains 1 in each step in which time passes, unless a move of
//! that step sets it. It stops at its upper bound, which lies above every value that it is compared
//! with. In lock step time passes in every step. Under interleaving it passes in a *tick*: a step in
//! which the input [`Clocks::tick`] is raised, and no machine has the turn.
//!
//! The reader turns invariants into things that every engine knows:
//!
//! - The guard of an edge includes that the invariants hold after it.
//! - The last assumption is [`Clocks::time_can_pass`], or under interleaving that a tick implies it.
//! - Under interleaving, the first constraint on fairness is that ticks never end.
//!
//! So a *time-lock* is a reachable state that breaks that assumption in lock step, and one from
//! which no run meets that constraint under interleaving.

use super::{Assumption, Guard, MachineId, NodeId, SignalId};
use crate::base::Span;

#[derive(Clone, Debug, Default)]
pub struct Clocks {
    /// In ascending order.
    pub slots: Vec<usize>,
    /// Only in an interleaved model that has a clock.
    pub tick: Option<SignalId>,
    pub invariants: Vec<Invariant>,
    /// No invariant holds up time. `None` if none ever can.
    pub time_can_pass: Option<Guard>,
    /// Beside a tick: time is held up, and it is not plain that moves can end that. A model in which
    /// this is never true has no time-lock.
    pub may_be_locked: Option<Guard>,
    /// Of the assumption and the constraint that the reader has added, and of no others.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Invariant {
    pub machine: MachineId,
    pub node: NodeId,
    /// It holds after a tick; or in lock step, now.
    pub lets_time_pass: Guard,
    pub text: String,
}

impl Clocks {
    pub fn has_slot(&self, slot: usize) -> bool {
        self.slots.binary_search(&slot).is_ok()
    }

    pub fn is_of_invariants(&self, assumption: &Assumption) -> bool {
        self.time_can_pass.is_some() && assumption.span == self.span
    }

    /// Whether no machine moves in a step with these inputs.
    pub fn is_tick(&self, inputs: &[SignalId]) -> bool {
        self.tick.is_some_and(|tick| inputs.contains(&tick))
    }

    pub fn advance_with(&self, inputs: &[SignalId]) -> bool {
        self.tick.is_none() || self.is_tick(inputs)
    }
}
