//! What an engine says about an obligation. It is all typed data, which `check` puts into words.

use num_bigint::BigUint;

use super::evidence::{AttainingRun, Branch, Counterexample, FailingStarts, Steps, Subformula};
use crate::base::Span;
use crate::base::limits::Stop;
use crate::model::Verdict;
use crate::model::semantics::Trace;

/// No engine builds a run with more steps than this.
pub const MOST_TRACE_STEPS: usize = 200_000;
pub const MOST_STUCK_WARNINGS: usize = 5;

#[derive(Clone, Debug)]
pub enum Answer {
    /// For a property, or for the absence of faults.
    Decision(Box<Decision>),
    /// For well-formedness, or for stuck machines. With no defect, all is well.
    Defects(Vec<Defect>),
    Count(BigUint),
    /// In place of the count of reachable states.
    Unbounded(Box<Growth>),
    Depth(u64),
    Distance(Box<Measured>),
    FailingStarts(FailingStarts),
    Subformulas(Vec<Subformula>),
    /// The names of variables.
    Variables(Vec<String>),
    /// There is nothing to report, or finding out would cost more than it is worth.
    Omitted,
    GaveUp(Stop),
}

/// The proof that a net is unbounded.
#[derive(Clone, Debug)]
pub struct Growth {
    /// There is at least one.
    pub places: Vec<String>,
    /// Of the first of them.
    pub span: Span,
    /// Its steps from `start` on can be repeated for ever, and each time add to `places`.
    pub trace: Trace,
    pub start: usize,
}

#[derive(Clone, Debug)]
pub struct Measured {
    pub steps: Steps,
    /// The run that attains it, or why that cannot be shown.
    pub run: Option<Result<AttainingRun, Obstacle>>,
}

impl From<Steps> for Measured {
    fn from(steps: Steps) -> Measured {
        Measured { steps, run: None }
    }
}

impl Answer {
    /// `Holds` or `Fails`, if it says either.
    pub fn verdict(&self) -> Option<Verdict> {
        let Answer::Decision(decision) = self else { return None };
        (decision.verdict != Verdict::Unknown).then_some(decision.verdict)
    }

    /// Whether it makes all other answers meaningless.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Answer::Defects(defects) if defects.iter().any(|defect| defect.kind.is_fatal()))
    }

    pub fn contradicts(&self, other: &Answer) -> bool {
        match (self, other) {
            (Answer::Count(a), Answer::Count(b)) => a != b,
            (Answer::Count(_), Answer::Unbounded(_)) | (Answer::Unbounded(_), Answer::Count(_)) => {
                true
            }
            (Answer::Depth(a), Answer::Depth(b)) => a != b,
            (Answer::Distance(a), Answer::Distance(b)) => {
                a.steps != b.steps && ![a.steps, b.steps].contains(&Steps::NeedsGraph)
            }
            _ => self.verdict().zip(other.verdict()).is_some_and(|(a, b)| a != b),
        }
    }

    /// False if a run that should come with it could not be built.
    pub fn has_its_evidence(&self) -> bool {
        let Answer::Decision(decision) = self else { return true };
        !matches!(decision.caveat, Some(Caveat::NoTrace(_) | Caveat::NoTree(_)))
    }

    /// The limit that cut it short.
    pub fn stop(&self) -> Option<Stop> {
        match self {
            Answer::GaveUp(stop) => Some(*stop),
            Answer::Decision(decision) => match decision.caveat {
                Some(
                    Caveat::NoTrace(Obstacle::Stopped(stop))
                    | Caveat::NoTree(Obstacle::Stopped(stop)),
                ) => Some(stop),
                _ => None,
            },
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub verdict: Verdict,
    pub caveat: Option<Caveat>,
    /// It holds because its premise is never true.
    pub is_vacuous: bool,
    /// It holds under `strong` fairness and fails under `none`.
    pub needs_fair_choice: bool,
    /// One, or for `no-deadlock` one for each of the nearest deadlocks; or a witness.
    pub counterexamples: Vec<Counterexample>,
    /// Where one run is not enough: why it has its verdict in the first state of its run.
    pub tree: Option<Branch>,
}

impl Decision {
    pub fn new(verdict: Verdict) -> Decision {
        Decision {
            verdict,
            caveat: None,
            is_vacuous: false,
            needs_fair_choice: false,
            counterexamples: Vec::new(),
            tree: None,
        }
    }

    pub fn unknown(caveat: Caveat) -> Decision {
        Decision { caveat: Some(caveat), ..Decision::new(Verdict::Unknown) }
    }
}

impl From<Decision> for Answer {
    fn from(decision: Decision) -> Answer {
        Answer::Decision(Box::new(decision))
    }
}

/// Why a verdict is unknown, or why it lacks evidence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caveat {
    /// Faults end some runs early, and none of the others refutes the property.
    CutShortByFaults,
    /// The store of states may have missed one, with this probability.
    LossyStore(f64),
    /// The property needs the whole state graph, which the search did not keep.
    NeedsGraph,
    NoTrace(Obstacle),
    NoTree(Obstacle),
}

impl Caveat {
    pub fn stop(self) -> Option<Stop> {
        match self {
            Caveat::NoTrace(Obstacle::Stopped(stop)) | Caveat::NoTree(Obstacle::Stopped(stop)) => {
                Some(stop)
            }
            _ => None,
        }
    }
}

/// What kept a piece of evidence from being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Stopped(Stop),
    /// A run would have more than [`MOST_TRACE_STEPS`] steps.
    TooLong,
    /// The engine's run was not a run of the model. That is posted as a fatal defect too.
    InternalError,
}

/// Something that is wrong with a model whatever its properties say, or wrong with an engine.
#[derive(Clone, Debug)]
pub struct Defect {
    pub kind: DefectKind,
    pub span: Option<Span>,
    /// A shortest run to a state that shows it.
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug)]
pub enum DefectKind {
    NoInitialState,
    /// An expression can lack a value. The text is the reference semantics' account of it.
    Undefined(String),
    /// In a reachable state, no inputs meet the assumption at this position and those before it.
    UnmetAssumption(usize),
    /// No initial state starts a fair run; or, with no fairness constraint, an infinite run.
    NoFairRun {
        has_constraints: bool,
    },
    /// Some initial states of an SMV program start such a run, and others do not.
    IgnoredInitialState {
        has_constraints: bool,
    },
    /// Some reachable state starts no fair run.
    UnfairState,
    /// From a reachable state no run has another tick.
    TimeLock,
    /// A reachable state of an SMV program has no successor.
    DeadEnd,
    /// There are fairness constraints, and a property under `global` fairness ignores them.
    IgnoredConstraints,
    /// There are fairness constraints, and it is not known that every state starts a fair run.
    FairRunsUnchecked(Unchecked),
    /// The machine with this name can stop for ever while others go on.
    StuckMachine(String),
    /// So many further machines can be stuck.
    MoreStuckMachines(usize),
    StuckMachinesUnchecked,
    /// The explicit engine's temporary files failed, with this message from the system.
    Disk(String),
    /// The reference semantics does not confirm an engine's evidence, for this reason.
    BrokenEvidence(String),
    /// The two engines with these names gave opposite answers.
    Disagreement([String; 2]),
}

/// Why the fair runs were not checked.
#[derive(Clone, Copy, Debug)]
pub enum Unchecked {
    NoGraph,
    OnlyInvariants,
    /// Some initial state starts one.
    LongTimes,
    TooManyStates,
}

impl DefectKind {
    pub fn is_fatal(&self) -> bool {
        use DefectKind::*;
        !matches!(
            self,
            DeadEnd
                | IgnoredInitialState { .. }
                | IgnoredConstraints
                | FairRunsUnchecked(_)
                | StuckMachine(_)
                | MoreStuckMachines(_)
                | StuckMachinesUnchecked
        )
    }

    pub fn at(self, span: Option<Span>) -> Defect {
        Defect { kind: self, span, trace: None }
    }
}

impl From<DefectKind> for Answer {
    fn from(kind: DefectKind) -> Answer {
        Answer::Defects(vec![kind.at(None)])
    }
}
