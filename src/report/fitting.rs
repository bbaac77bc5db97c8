//! Fits the traces of an outcome to the time that is left for its report.

use super::json;
use super::json_trace::written_values;
use crate::base::limited_writer::write_json_within;
use crate::base::limits::{Limits, Stop};
use crate::check::Outcome;
use crate::check::analysis::Analysis;
use crate::check::trimming::{FEW_VALUES, held_values, size_of_evidence, trim_evidence};

/// About how fast a trace is folded into the tables and the player of the HTML report.
const OUTLINED_VALUES_PER_SECOND: f64 = 15e6;

/// For text, JUnit and HTML. Folding cannot be stopped halfway, so its time is estimated.
pub fn fit_outlines(outcome: &mut Outcome, analysis: Option<&mut Analysis>, limits: &Limits) {
    let values = size_of_evidence(outcome, analysis.as_deref(), held_values);
    let seconds = values as f64 / OUTLINED_VALUES_PER_SECOND;
    if limits.time_left().is_some_and(|left| seconds > left.as_secs_f64()) {
        trim_evidence(outcome, analysis, held_values, Stop::Time);
    }
}

/// Whether its JSON is too large to be kept in memory without being counted.
pub fn has_large_json(outcome: &Outcome, analysis: Option<&Analysis>) -> bool {
    size_of_evidence(outcome, analysis, written_values) > FEW_VALUES
}

/// What is printed cannot be taken back, so large JSON is first written to nowhere, as a trial.
pub fn fit_json(outcome: &mut Outcome, analysis: Option<&mut Analysis>, limits: &Limits) {
    if limits.time_left().is_none() || !has_large_json(outcome, analysis.as_deref()) {
        return;
    }
    // Printing takes up to twice as long as the trial.
    let trial = limits.for_first_of(3);
    let written = write_json_within(
        std::io::sink(),
        &json::unwritten_result(outcome, analysis.as_deref()),
        &trial,
        u64::MAX,
    );
    if let Err(stop) = written {
        trim_evidence(outcome, analysis, written_values, stop);
    }
}
