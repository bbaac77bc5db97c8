//! What a check found, as plain data.

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::base::limits::Stop;
use crate::base::{Diagnostic, Severity};
use crate::engine::Effort;
use crate::engine::evidence::{
    AttainingRun, Branch, Counterexample, FailingStarts, Steps, Subformula,
};
use crate::engine::reduce::{Equivalence, ReductionSummary};
use crate::lang::syntax::code::{Setting, setting_text};
use crate::model::semantics::{NamedState, Trace};
use crate::model::{Fairness, NetSize, Verdict};
use crate::solve::Solution;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub file: String,
    pub model: Option<String>,
    /// The parameters whose values differ between the jobs of its file.
    pub parameters: Setting,
    /// The other parameters that were set.
    #[serde(default)]
    pub fixed_parameters: Setting,
    /// Errors and warnings. With an error there are no answers.
    pub notices: Vec<Notice>,
    pub size: Option<Size>,
    pub answers: Vec<PropertyResult>,
    pub computes: Vec<Computed>,
    /// The limit that kept a count from being made that was asked for.
    pub uncounted: Option<Stop>,
    /// For a net that is unbounded: which place grows, and how.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub growth: Option<String>,
    /// The limit that cut any part of the work short.
    pub stop: Option<Stop>,
    /// Of the engine that gave the last answer.
    pub effort: Effort,
    /// For each verdict or count: its name, and the engine that decided it.
    #[serde(default)]
    pub deciders: Vec<(String, String)>,
    pub reduction: Option<ReductionSummary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solution: Option<Solution>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conformance: Option<Conformance>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

/// What `conform` has checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conformance {
    pub model_file: String,
    /// Those that both the log and the model have.
    pub columns: Vec<String>,
    /// Up to the end, or to the first that no run explains.
    pub steps: u64,
    pub tolerance: u64,
    /// For a log that conforms, if it was asked for.
    #[serde(skip)]
    pub run: Option<Trace>,
}

/// The first row of a log that no run explains.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mismatch {
    /// From 0, while the line counts from 1.
    pub row: u64,
    pub line: u64,
    pub step: u64,
    pub columns: Vec<FaultyCell>,
    /// Why the model has no step, if it can be in such a state.
    pub why: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FaultyCell {
    pub name: String,
    pub logged: String,
    /// The first few values that the model can have there.
    pub allowed: Vec<String>,
    pub allows_more: bool,
}

/// What the runs of `cover` take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub edges: usize,
    pub covered: usize,
    pub never_taken: Vec<String>,
    pub undecided: Vec<String>,
    pub logs: Vec<CoveringLog>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoveringLog {
    pub file: String,
    pub rows: usize,
    pub steps: u64,
}

/// What `compare` has compared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub old: String,
    pub new: String,
    pub kept: Vec<String>,
    /// Those of either model. Under stuttering there are none.
    pub inputs: Vec<String>,
    pub stutter: bool,
}

/// The values of all that is kept.
pub type Observation = NamedState;

/// The last step of a run that only one of two models has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parting {
    pub is_of_new: bool,
    /// That model, and the other.
    pub files: [String; 2],
    pub is_shortest: bool,
    /// As a trace lists them, with those that only the other model has.
    pub inputs: Vec<String>,
    pub shown: Observation,
    /// The first few that the other model can show in its place.
    pub alternatives: Vec<Observation>,
    pub has_more_alternatives: bool,
    /// The other model's run up to that step, and on to the first alternative if there is one.
    pub other: Trace,
}

impl Outcome {
    /// For a model that hit a limit while it was read, so that not even its properties are known.
    pub fn unread(stop: Stop) -> Outcome {
        Outcome { uncounted: Some(stop), stop: Some(stop), ..Outcome::default() }
    }

    pub fn is_unread(&self) -> bool {
        self.model.is_none() && self.size.is_none() && self.stop.is_some()
    }

    /// Why a count that was asked for has not been made.
    pub fn why_uncounted(&self) -> Option<String> {
        self.uncounted.map(|stop| self.growth.clone().unwrap_or_else(|| stop.to_string()))
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.file, setting_text(&self.parameters)).trim_end().to_owned()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Notice> {
        self.notices.iter().filter(|notice| notice.diagnostic.severity == Severity::Error)
    }

    /// Whether it has results to show, if only that a limit was reached.
    pub fn has_results(&self) -> bool {
        !self.has_errors()
            && (self.size.is_some()
                || self.stop.is_some()
                || self.comparison.is_some()
                || self.conformance.is_some()
                || self.coverage.is_some()
                || self.solution.is_some())
    }

    /// The measures that `solve` has not computed to the precision, each with the reason.
    pub fn unsolved(&self) -> impl Iterator<Item = (&str, &str)> {
        self.solution.iter().flat_map(|solution| &solution.measures).filter_map(|measure| {
            Some((
                measure.name.as_str(),
                measure.values.iter().find_map(|value| value.reason.as_deref())?,
            ))
        })
    }

    /// The reachable states, if they have been counted.
    pub fn states(&self) -> Option<BigUint> {
        let listed = || Some(self.solution.as_ref()?.size?[0].into());
        self.size.as_ref().and_then(|size| size.states.clone()).or_else(listed)
    }

    pub fn deadlocks(&self) -> Option<&BigUint> {
        self.size.as_ref()?.deadlocks.as_ref()
    }

    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }
}

/// An error or warning, with the run that leads to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub diagnostic: Diagnostic,
    pub trace: Option<Trace>,
    /// What the run is, unless it is the shortest that leads there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caption: Option<String>,
}

impl Notice {
    pub fn caption(&self) -> &str {
        self.caption.as_deref().unwrap_or("The shortest run that leads there")
    }
}

impl From<Diagnostic> for Notice {
    fn from(diagnostic: Diagnostic) -> Notice {
        Notice { diagnostic, trace: None, caption: None }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Size {
    /// How many machines or variables there are, and which of the two.
    pub parts: (usize, String),
    /// A net has this in place of `parts` and `all_states`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub net: Option<NetSize>,
    pub all_states: BigUint,
    pub states: Option<BigUint>,
    pub depth: Option<u64>,
    pub deadlocks: Option<BigUint>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PropertyResult {
    pub name: String,
    pub description: Option<String>,
    pub sentence: Option<String>,
    pub formula: String,
    pub fairness: Fairness,
    pub expected: Verdict,
    pub verdict: Verdict,
    /// Why the verdict is unknown, or why a failure has no trace.
    pub reason: Option<String>,
    /// What cost it its verdict, its trace or its tree.
    #[serde(default)]
    pub stop: Option<Stop>,
    /// It holds under `strong` fairness and fails under `none`.
    pub needs_fair_choice: bool,
    /// The premise that is never true, if that is why it holds.
    pub vacuous: Option<String>,
    /// One, or for `no-deadlock` one for each of the nearest deadlocks; or a witness.
    pub counterexamples: Vec<Counterexample>,
    pub failing_starts: Option<FailingStarts>,
    /// Why it was checked without the reduction that was asked for.
    pub unreduced: Option<String>,
    /// What the reduction that it was checked on has kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub equivalence: Option<Equivalence>,
    /// For a comparison that fails: how its counterexample ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parting: Option<Box<Parting>>,
    /// For a log that does not conform.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<Box<Mismatch>>,
    /// Where one run is not enough: why it has its verdict in the first state of its trace.
    pub tree: Option<Branch>,
    pub subformulas: Vec<Subformula>,
    /// Being vacuous counts against it.
    pub denies_vacuity: bool,
}

impl PropertyResult {
    pub fn is_unexpected(&self) -> bool {
        self.verdict != self.expected && self.verdict != Verdict::Unknown
            || self.denies_vacuity && self.vacuous.is_some()
    }
}

/// The answer to a `compute`, or to a `COMPUTE` of SMV.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Computed {
    pub name: String,
    pub formula: String,
    pub steps: Result<Steps, Stop>,
    #[serde(default)]
    pub run: Option<AttainingRun>,
    /// Why it has no run, if it should have one.
    #[serde(default)]
    pub untraced: Option<String>,
}
