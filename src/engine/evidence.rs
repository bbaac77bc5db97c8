//! The evidence for a verdict, as plain data in the names of the user's model.

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::model::Fairness;
use crate::model::semantics::{Ending, NamedState, Trace, Value};

/// What a run is evidence of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shows {
    Violation,
    Deadlock,
    TimeLock,
    Fault,
    /// No single run refutes the formula; this one leads to a state in which it goes wrong.
    StateAtFault,
    /// The property holds, and this run shows why, or is where the reasons begin.
    Witness,
    /// The run goes once round a loop that starts at this step. Repeating the loop for ever shows
    /// the verdict, but variables that the property does not depend on keep it from closing.
    OpenLoop(usize),
}

impl Shows {
    /// What the reference semantics must confirm about the end of such a run.
    pub fn ending(self, fairness: Fairness) -> Ending {
        match self {
            Shows::Deadlock => Ending::Deadlock,
            Shows::Fault => Ending::Fault,
            _ => Ending::Plain(fairness),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counterexample {
    pub trace: Trace,
    pub shows: Shows,
}

impl Counterexample {
    /// Whether its trace is evidence by itself, with no word on how it goes on.
    pub fn is_complete(&self) -> bool {
        !matches!(self.shows, Shows::OpenLoop(_))
    }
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
    pub turn: GameTurn,
    /// Its moves are steps of the model.
    pub steps: bool,
    pub moves: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GameTurn {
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

/// A distance between two sets of states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Steps {
    Exactly(u64),
    Infinite,
    /// One of the two ends is never reached.
    Undefined,
    /// It is not known, since a fault ends some runs.
    CutShortByFaults,
    /// It is not known, since a lossy store or a sweep keeps no graph.
    NeedsGraph,
}

/// A run that attains a distance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttainingRun {
    pub trace: Trace,
    /// The number of the step from which the distance is counted.
    pub start: u64,
}
