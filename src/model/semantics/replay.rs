//! The interface through which a run is validated against the model and turned into a trace.

use super::membership::TakenEdges;
use super::trace::{NamedState, Trace, Waiting};
use crate::base::Span;
use crate::model::{Fairness, Run};

/// What a run claims about its end. Replay checks the claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// If it has a loop, the loop is fair in this sense.
    Plain(Fairness),
    Deadlock,
    /// Its last step is a fault.
    Fault,
    /// The component with this number cannot move in its last state.
    Stuck(usize),
}

/// How far a model follows a saved trace.
pub struct Followed {
    /// The longest prefix that is a run of the model.
    pub trace: Trace,
    /// Why the next step is not a step of the model.
    pub divergence: Option<String>,
    /// Why its loop is not fair under `strong` fairness.
    pub unfairness: Option<String>,
}

pub trait Replay {
    /// Checks that an engine's run is a run of the model and ends as claimed, and gives it the
    /// model's names. The error says where the model disagrees.
    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String>;

    /// Like [`Replay::replay`], for a run whose steps take the named `edges`.
    fn replay_taking(
        &self,
        run: &Run,
        _edges: Vec<TakenEdges>,
        ending: Ending,
    ) -> Result<Trace, String> {
        self.replay(run, ending)
    }

    /// Follows a saved trace, which may come from another version of the model, as far as it can.
    fn follow(&self, saved: &Trace) -> Followed;

    /// One state in the model's names. It need not be reachable.
    fn describe(&self, state: &[bool]) -> NamedState;

    /// The machines whose invariants keep time from passing where `trace` ends.
    fn holding_up_time(&self, _trace: &Trace) -> Vec<Waiting> {
        Vec::new()
    }

    /// What is wrong in a step, reachable or not, in which one of the system's hazards holds.
    fn hazard(&self, _step: &Run) -> Option<(Span, String)> {
        None
    }
}

/// The point at which a run stops being a run of the model.
pub(super) struct Divergence {
    /// The length of the prefix that the model can follow.
    pub valid_states: usize,
    pub reason: String,
}

impl From<Divergence> for String {
    fn from(Divergence { valid_states, reason }: Divergence) -> String {
        format!("after {valid_states} states, {reason}")
    }
}
