//! What one search is for.

use super::monitor::Monitor;
use crate::model::{Guard, MachineId, Network};

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Fault,
    Deadlock,
    /// No inputs meet the assumption at this position and those before it.
    UnmetAssumption(usize),
    /// A run that the monitor accepts.
    Run(&'a Monitor),
    /// A state from which the monitor accepts no run. It must be that of `F p`, for a condition `p`.
    NoWayTo(&'a Monitor, Scope<'a>),
    /// A state from which one of these machines can never change its node.
    Stuck(&'a [MachineId]),
}

/// The states that a trap is looked for among.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Start,
    Where(&'a Guard),
}

impl<'a> Goal<'a> {
    pub fn monitor(self) -> Option<&'a Monitor> {
        if let Goal::Run(monitor) | Goal::NoWayTo(monitor, _) = self { Some(monitor) } else { None }
    }

    pub fn is_trap(self) -> bool {
        matches!(self, Goal::NoWayTo(..) | Goal::Stuck(_))
    }
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub model: &'a Network,
    pub goal: Goal<'a>,
    pub is_fault_free: bool,
    /// Whether an accepted run must be fair to the edges.
    pub has_fair_edges: bool,
}

impl Query<'_> {
    pub fn seeks_cycles(&self) -> bool {
        self.goal.monitor().is_some_and(Monitor::needs_cycles)
    }
}
