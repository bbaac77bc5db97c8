//! What a check found, as plain data.

use std::time::Duration;

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::base::limits::Stop;
use crate::base::{Diagnostic, Severity};
use crate::engine::bdd::Order;
use crate::engine::bdd::package::Statistics;
use crate::engine::reduce::ReductionSummary;
use crate::lang::syntax::code::{Setting, setting_text};
use crate::model::semantics::{NamedState, Trace, Value};
use crate::model::{Fairness, Verdict};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub file: String,
    pub model: Option<String>,
    /// Those that differ between the jobs of its file.
    pub parameters: Setting,
    /// The others that were set.
    #[serde(default)]
    pub fixed_parameters: Setting,
    /// Errors and warnings. With an error there are no answers.
    pub notices: Vec<Notice>,
    pub size: Option<Size>,
    pub answers: Vec<Answer>,
    pub computes: Vec<Computed>,
    /// The limit that kept a count from being made that was asked for.
    pub uncounted: Option<Stop>,
    /// The limit that cut any part of the work short.
    pub stop: Option<Stop>,
    pub effort: Effort,
    pub reduction: Option<ReductionSummary>,
}

impl Outcome {
    pub fn title(&self) -> String {
        format!("{} {}", self.file, setting_text(&self.parameters)).trim_end().to_owned()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Notice> {
        self.notices.iter().filter(|notice| notice.diagnostic.severity == Severity::Error)
    }

    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub diagnostic: Diagnostic,
    pub trace: Option<Trace>,
}

impl From<Diagnostic> for Notice {
    fn from(diagnostic: Diagnostic) -> Notice {
        Notice { diagnostic, trace: None }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Size {
    /// How many machines or variables there are, and which of the two.
    pub parts: (usize, String),
    pub all_states: BigUint,
    pub states: Option<BigUint>,
    pub depth: Option<u64>,
    pub deadlocks: Option<BigUint>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub name: String,
    pub description: Option<String>,
    pub sentence: Option<String>,
    pub formula: String,
    pub fairness: Fairness,
    pub expected: Verdict,
    pub verdict: Verdict,
    /// Why the verdict is unknown, or why a failure has no trace.
    pub reason: Option<String>,
    /// It holds under `strong` fairness and fails under `none`.
    pub needs_fair_choice: bool,
    /// The premise that is never true, if that is why it holds.
    pub vacuous: Option<String>,
    /// One, or for `no-deadlock` one for each of the nearest deadlocks; or a witness.
    pub counterexamples: Vec<Counterexample>,
    pub failing_starts: Option<FailingStarts>,
    /// Why it was checked without the reduction that was asked for.
    pub unreduced: Option<String>,
    /// Where one run is not enough: why it has its verdict in the first state of its trace.
    pub tree: Option<Branch>,
    pub subformulas: Vec<Subformula>,
    /// Being vacuous counts against it.
    pub denies_vacuity: bool,
}

impl Answer {
    pub fn is_unexpected(&self) -> bool {
        self.verdict != self.expected && self.verdict != Verdict::Unknown
            || self.denies_vacuity && self.vacuous.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shows {
    Violation,
    Deadlock,
    Fault,
    /// No single run refutes the formula; this one leads to a state in which it goes wrong.
    StateAtFault,
    /// Why it is true, or the start of that.
    Witness,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counterexample {
    pub trace: Trace,
    pub shows: Shows,
}

/// A part of a critical tree: why a formula has its value in a state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    pub formula: String,
    pub holds: bool,
    pub state: NamedState,
    pub because: Because,
    /// It starts in `state`.
    pub run: Option<Trace>,
    /// Each with the step of the run at which it stands, or 0.
    pub children: Vec<(usize, Branch)>,
    /// How many more children there would be.
    pub omitted: usize,
}

impl Branch {
    pub fn has_evidence(&self) -> bool {
        matches!(self.because, Because::Run | Because::State(..) | Because::Game(Some(_)))
            || self.children.iter().any(|child| child.1.has_evidence())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Because {
    /// Of the state alone, or of the children.
    Itself,
    Run,
    EveryRun,
    NoRun,
    /// A quantifier's variable, and its state.
    State(String, NamedState),
    EveryState,
    NoState,
    Game(Option<Game>),
}

/// The positions of a parity game that its winner's strategy allows. Play starts at the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Game {
    /// Each with the value that the winner claims for it.
    pub formulas: Vec<(String, bool)>,
    pub states: Vec<NamedState>,
    pub positions: Vec<Position>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position {
    pub formula: usize,
    pub state: usize,
    pub turn: Turn,
    /// Its moves are steps of the model.
    pub steps: bool,
    pub moves: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Turn {
    /// Its one move is the strategy.
    Winner,
    /// All moves are listed; with none, the winner has won.
    Opponent,
    Forced,
    /// The state shows the winner to be right.
    Over,
    /// The strategy is too large to be listed from here on.
    Unexplored,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subformula {
    pub depth: usize,
    pub formula: String,
    /// How many reachable states satisfy it, if a state alone decides that.
    pub states: Option<BigUint>,
}

/// For a property that fails in some initial states and holds in others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailingStarts {
    pub failing: BigUint,
    pub initial: BigUint,
    /// The first few, by what differs between initial states.
    pub examples: Vec<Vec<(String, Value)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Steps {
    Exactly(u64),
    Infinite,
    /// One of the two ends is never reached.
    Undefined,
}

/// The answer to a `COMPUTE`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Computed {
    pub name: String,
    pub formula: String,
    pub steps: Result<Steps, Stop>,
}

/// Where the time and memory went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Effort {
    /// The one that won.
    pub strategy: String,
    pub phases: Vec<(String, Duration)>,
    pub bdd: Statistics,
    #[serde(skip)]
    pub order: Order,
}

/// A count in full if it is short, else to six digits.
pub fn rounded(count: &BigUint) -> String {
    let digits = count.to_string();
    if digits.len() <= 15 {
        return digits;
    }
    let leading: f64 = digits[..15].parse().unwrap_or_default();
    let scientific = format!("{leading:.5e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    format!("{mantissa}e{}", exponent.parse::<usize>().unwrap_or_default() + digits.len() - 15)
}
