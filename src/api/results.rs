//! The result types of the public interface, and their conversion from the internal ones.

use std::collections::BTreeMap;
use std::fmt;

use crate::check::{Notice, Outcome};
use crate::model;
use crate::report::{errors_text, json, plain_notice, text};

/// Why a model cannot be read, checked or simulated. It is displayed as the command line shows it,
/// with the place of each mistake.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    pub(crate) fn of(notice: &Notice, file: &str) -> Error {
        Error(plain_notice(notice, file))
    }

    pub(crate) fn among(notices: &[Notice], file: &str) -> Result<(), Error> {
        errors_text(notices, file).map_or(Ok(()), |text| Err(Error(text)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Whether a property is true of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is true in every initial state.
    Holds,
    /// It is false in one.
    Fails,
    /// [`Property::reason`] says why it is not decided.
    Unknown,
}

/// A run of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace {
    /// Each has every machine's node and every variable's value, by name.
    pub states: Vec<BTreeMap<String, String>>,
    /// The inputs of the step that leaves each state.
    pub inputs: Vec<Vec<String>>,
    /// The state that the last step leads to, if the run goes round for ever.
    pub loop_to: Option<usize>,
}

/// The result for one property.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Property {
    /// As in the model, or `formula-1` and so on.
    pub name: String,
    /// What was found.
    pub verdict: Verdict,
    /// Why it is unknown, or what the fault is.
    pub reason: Option<String>,
    /// The run that breaks it, or that leads to where it goes wrong.
    pub trace: Option<Trace>,
}

/// What a check found. It is displayed as the command line shows it.
#[derive(Clone, Debug)]
pub struct Report {
    properties: Vec<Property>,
    outcome: Outcome,
}

impl Report {
    pub(crate) fn of(outcome: Outcome) -> Report {
        let trace = |run: &crate::model::semantics::Trace| Trace {
            states: run
                .states
                .iter()
                .map(|values| {
                    run.names.iter().cloned().zip(values.iter().map(ToString::to_string)).collect()
                })
                .collect(),
            inputs: run
                .inputs
                .iter()
                .map(|raised| raised.iter().map(ToString::to_string).collect())
                .collect(),
            loop_to: run.loop_to,
        };
        let property = |answer: &crate::check::PropertyResult| Property {
            name: answer.name.clone(),
            verdict: match answer.verdict {
                model::Verdict::Holds => Verdict::Holds,
                model::Verdict::Fails => Verdict::Fails,
                model::Verdict::Unknown => Verdict::Unknown,
            },
            reason: answer.reason.clone(),
            trace: answer
                .counterexamples
                .iter()
                .find(|counterexample| counterexample.is_complete())
                .map(|counterexample| trace(&counterexample.trace)),
        };
        Report { properties: outcome.answers.iter().map(property).collect(), outcome }
    }

    /// In the model's order, with `no-deadlock` and `no-fault` first.
    pub fn properties(&self) -> &[Property] {
        &self.properties
    }

    /// The property with this name.
    pub fn property(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }

    /// Whether every property came out as the model expects.
    pub fn passed(&self) -> bool {
        self.outcome.answers.iter().all(|answer| answer.verdict == answer.expected)
            && self.outcome.computes.iter().all(|compute| compute.steps.is_ok())
    }

    /// The number of reachable states in decimal, if all were explored. It may have thousands of digits.
    pub fn states(&self) -> Option<String> {
        self.outcome.size.as_ref()?.states.as_ref().map(ToString::to_string)
    }

    /// All of it, as `csmv check --format json` prints it.
    pub fn to_json(&self) -> String {
        json::document(&[json::result(&self.outcome, None)], None)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", anstream::adapter::strip_str(&text::outcome_text(&self.outcome, false)))
    }
}

/// What a simulation found for one measure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimate {
    /// The measure's name.
    pub name: String,
    /// `None` if no run had anything to measure.
    pub mean: Option<f64>,
    /// The 95% confidence interval, which needs two runs.
    pub interval: Option<[f64; 2]>,
    /// The mean still depends on the length of a run.
    pub is_drifting: bool,
}

impl Estimate {
    pub(crate) fn of(estimate: crate::simulate::Estimate) -> Estimate {
        Estimate {
            name: estimate.name,
            mean: estimate.mean,
            interval: estimate.interval,
            is_drifting: estimate.is_drifting,
        }
    }
}
