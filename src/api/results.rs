//! The result types of the public interface, and their conversion from the internal ones.

use std::collections::BTreeMap;
use std::fmt;

use crate::check::{Notice, Outcome};
use crate::model;
use crate::model::semantics::{self, MOST_LISTED_STEPS};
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
    /// Each has every machine's node and every variable's value, by name. A value of an enum, a record,
    /// a queue or a set has the text that `csmv check` prints for it.
    pub states: Vec<BTreeMap<String, String>>,
    /// The inputs of the step that leaves each state.
    pub inputs: Vec<Vec<String>>,
    /// The named edges that each of those steps takes, such as `Sender.send`. It is empty if the
    /// model names no edge.
    pub edges: Vec<Vec<String>>,
    /// The state that the last step leads to, if the run goes round for ever.
    pub loop_to: Option<usize>,
}

impl Trace {
    /// With a state for each entry of `run`.
    fn of(run: &semantics::Trace) -> Trace {
        let columns = run.columns();
        let named = |values: &Vec<semantics::Value>| {
            let named = columns.named(values).into_iter();
            named.map(|(name, value)| (name, value.to_string())).collect()
        };
        let texts =
            |names: &Vec<std::sync::Arc<str>>| names.iter().map(ToString::to_string).collect();
        Trace {
            states: run.states.iter().map(named).collect(),
            inputs: run.inputs.iter().map(texts).collect(),
            edges: run.edges.iter().map(texts).collect(),
            loop_to: run.loop_to,
        }
    }
}

/// A run of more than 200,000 steps, with its equal steps folded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LongTrace {
    /// The states that are not inside a series of equal steps, as in [`Trace::states`].
    pub states: Vec<BTreeMap<String, String>>,
    /// The inputs of each step from a state to the next.
    pub inputs: Vec<Vec<String>>,
    /// The named edges that each of those steps takes, as in [`Trace::edges`].
    pub edges: Vec<Vec<String>>,
    /// How many steps lead from each state to the next. If there are several, each adds the same to
    /// each integer, and changes nothing else.
    pub repeats: Vec<u64>,
    /// The position in `states` that the last step leads to, if the run goes round for ever.
    pub loop_to: Option<usize>,
}

impl LongTrace {
    fn of(run: &semantics::Trace) -> LongTrace {
        let run = run.folded(2);
        let Trace { states, inputs, edges, loop_to } = Trace::of(&run);
        let repeats = (0..inputs.len()).map(|entry| run.repeats_of(entry)).collect();
        LongTrace { states, inputs, edges, repeats, loop_to }
    }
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
    /// The run that breaks it, or that leads to where it goes wrong, if it has up to 200,000 steps.
    pub trace: Option<Trace>,
    /// That run, if it is longer.
    pub long_trace: Option<LongTrace>,
}

/// What a check found. It is displayed as the command line shows it.
#[derive(Clone, Debug)]
pub struct Report {
    properties: Vec<Property>,
    outcome: Outcome,
}

impl Report {
    pub(crate) fn of(outcome: Outcome) -> Report {
        let property = |answer: &crate::check::PropertyResult| {
            let shown = answer.counterexamples.iter().find(|shown| shown.is_complete());
            let mut run = shown.map(|shown| &shown.trace);
            let long_run = run.take_if(|run| run.steps() > MOST_LISTED_STEPS);
            Property {
                name: answer.name.clone(),
                verdict: match answer.verdict {
                    model::Verdict::Holds => Verdict::Holds,
                    model::Verdict::Fails => Verdict::Fails,
                    model::Verdict::Unknown => Verdict::Unknown,
                },
                reason: answer.reason.clone(),
                trace: run.map(|run| Trace::of(&run.unfolded())),
                long_trace: long_run.map(LongTrace::of),
            }
        };
        Report { properties: outcome.answers.iter().map(property).collect(), outcome }
    }

    /// In the model's order, with `no-deadlock`, `no-fault` and `no-time-lock` first.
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
            && self.outcome.computes.iter().all(|compute| compute.unknown().is_none())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crosscheck::check_text;
    use crate::import::Format;

    #[test]
    fn a_trace_has_every_step_and_a_longer_run_is_a_long_trace() {
        let text = r#"<cxl><machine name="M"><node name="A"/></machine></cxl>"#;
        let waiting_for = |steps: i64| {
            let mut outcome = check_text(Format::Cxl, text);
            outcome.answers[0].counterexamples[0].trace = semantics::Trace {
                names: vec!["t".to_owned()],
                states: [0, steps].map(|t| vec![semantics::Value::Number(t)]).into(),
                inputs: vec![Vec::new()],
                repeats: vec![steps as u64],
                ..semantics::Trace::default()
            };
            Report::of(outcome).properties.remove(0)
        };
        let (short, long) = (waiting_for(50), waiting_for(200_001));
        assert!(short.long_trace.is_none() && long.trace.is_none());
        assert_eq!(short.trace.unwrap().states[37]["t"], "37");
        let long = long.long_trace.unwrap();
        assert_eq!((long.repeats, &*long.states[1]["t"]), (vec![200_001], "200001"));
    }
}
