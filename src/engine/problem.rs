//! What an engine is asked: a transition system, and the obligations to discharge on it.

use std::collections::BTreeMap;

use crate::model::Fairness;
use crate::model::semantics::Replay;
use crate::system::System;
use crate::system::transform::Transformation;

/// One question about a system. Each is answered by itself, by whichever engine gets there first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Obligation {
    /// Every expression has a value, the assumptions can be met, and fair runs exist.
    WellFormed,
    /// No step from a reachable state is a fault.
    NoFault,
    /// The claim with this [`number`](crate::system::Claim::number) holds.
    Property(usize),
    /// The distance at this position in the system's specification.
    Distance(usize),
    /// How many states are reachable.
    ReachableStates,
    /// How many of them are deadlocks.
    Deadlocks,
    /// The greatest distance of a reachable state from the initial states.
    Depth,
    /// Which machines can stop for ever while others go on.
    StuckMachines,
    /// From which initial states the claim with this number fails.
    FailingStarts(usize),
    /// How many states satisfy each subformula of the claim with this number.
    Subformulas(usize),
    /// Which timers are used in a way that zones cannot express.
    ListedTimers,
    /// The caller's further work on the reachable states.
    FollowUp,
}

impl Obligation {
    /// Whether its answer is a verdict or a value that the user's specification asks for.
    pub fn is_specified(self) -> bool {
        matches!(self, Obligation::NoFault | Obligation::Property(_) | Obligation::Distance(_))
    }
}

/// Whether the portfolio waits for an obligation's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Required,
    /// It is cheap once the reachable states are known. The portfolio waits for it only while the
    /// engine that found those states is still running.
    Extra,
    /// It is reported if it turns up on the way.
    Optional,
}

pub type Obligations = BTreeMap<Obligation, Priority>;

/// The evidence that should come with a verdict.
#[derive(Clone, Copy, Debug)]
pub struct WantedEvidence {
    pub counterexamples: bool,
    /// For properties that hold.
    pub witnesses: bool,
    /// A run to each defect that is only a warning. An error always gets one.
    pub runs_to_warnings: bool,
}

#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub system: &'a System,
    pub obligations: &'a Obligations,
    pub evidence: WantedEvidence,
    /// The reference semantics of the user's model. Every run is replayed on it before it is posted.
    pub model: &'a (dyn Replay + Sync),
    /// The transformations that led from the model's system to `system`, the first one first.
    pub transformations: &'a [&'a dyn Transformation],
    /// The kinds of fairness among all selected properties, which decide whether the model is well
    /// formed. `system` may have only some of those properties.
    pub fairness_in_use: &'a [Fairness],
    /// Whether some selected property ranges over fair runs, as all but SMV's invariants do. If none
    /// does, a program need not have such a run.
    pub needs_fair_runs: bool,
    /// Receives a line now and then that says what is going on.
    pub progress: Option<&'a (dyn Fn(&str) + Sync)>,
    pub on_undecided: Option<UndecidedListener<'a>>,
}

/// Is told, with each line of progress, the names of the properties that have no verdict yet.
pub type UndecidedListener<'a> = &'a (dyn Fn(&[&str]) + Sync);

impl Problem<'_> {
    pub fn asks(&self, obligation: Obligation) -> bool {
        self.obligations.contains_key(&obligation)
    }

    pub fn requires(&self, obligation: Obligation) -> bool {
        self.obligations.get(&obligation) == Some(&Priority::Required)
    }

    /// Whether the model can be called well formed with no search, so that a check may end as soon
    /// as all properties have failed. A check with no property goes on, to count the states.
    pub fn may_end_early(&self) -> bool {
        let System { behaviour, fairness, specification, .. } = self.system;
        fairness.declared.is_empty()
            && !behaviour.may_block
            && behaviour.assumptions.is_empty()
            && !behaviour.can_have_time_lock()
            && specification.claims.iter().all(|claim| claim.unsupported.is_none())
            && self.obligations.keys().any(|obligation| obligation.is_specified())
    }

    pub fn say(&self, message: impl FnOnce() -> String) {
        if let Some(progress) = self.progress {
            progress(&message());
        }
    }
}
