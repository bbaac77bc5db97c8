//! Outcomes as text, JSON, JUnit XML and HTML.

pub mod findings;
pub mod grid;
pub mod html;
pub mod json;
pub mod junit;
mod notice;
pub mod plot;
pub mod simulation;
pub mod simulation_data;
mod style;
mod table;
pub mod text;
mod tree;

pub use notice::{errors_text, notice_text, plain_notice};
pub use table::{trace_table, waiting_text};

use crate::check::Outcome;
use crate::check::analysis::Analysis;
use crate::model::Verdict;

/// What a batch came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub models: usize,
    pub errors: usize,
    pub as_expected: usize,
    pub unexpected: usize,
    pub unknown: usize,
    pub uncounted: usize,
    /// Findings that are errors, and the others.
    pub denied: usize,
    pub warnings: usize,
}

impl Tally {
    pub fn add(&mut self, outcome: &Outcome, analysis: Option<&Analysis>) {
        for finding in analysis.iter().flat_map(|analysis| &analysis.findings) {
            *(if finding.is_error { &mut self.denied } else { &mut self.warnings }) += 1;
        }
        let is_unfinished =
            outcome.uncounted.is_some() || analysis.is_some_and(|own| own.unfinished.is_some());
        self.models += usize::from(!outcome.has_errors());
        self.errors += usize::from(outcome.has_errors());
        self.uncounted += usize::from(is_unfinished)
            + outcome.computes.iter().filter(|computed| computed.steps.is_err()).count();
        for answer in &outcome.answers {
            *match answer.verdict {
                Verdict::Unknown => &mut self.unknown,
                _ if answer.is_unexpected() => &mut self.unexpected,
                _ => &mut self.as_expected,
            } += 1;
        }
    }
}

/// Such as "1 step" and "2 steps".
pub fn counted(count: impl ToString, noun: &str) -> String {
    match (count.to_string(), noun.strip_suffix('y')) {
        (count, _) if count == "1" => format!("1 {noun}"),
        (count, Some(stem)) => format!("{count} {stem}ies"),
        (count, None) if noun.ends_with('s') => format!("{count} {noun}es"),
        (count, None) => format!("{count} {noun}s"),
    }
}
