//! Outcomes as text, JSON, JUnit XML and HTML.

mod chart;
mod columns;
mod comparison;
pub mod findings;
pub mod fitting;
pub mod html;
pub mod json;
mod json_trace;
pub mod junit;
mod logs;
mod markings;
mod notice;
mod outline;
pub mod parameter_table;
pub mod plot;
pub mod simulation;
pub mod simulation_data;
pub mod solution;
pub mod spreadsheet;
mod style;
mod table;
#[cfg(test)]
mod tests;
pub mod text;
mod tree;

pub use notice::{errors_text, notice_text, plain_notice};
pub use outline::Outline;
pub use table::{trace_table, waiting_text};

use crate::check::Outcome;
use crate::check::analysis::Analysis;
use crate::model::Verdict;

/// The totals of a batch, from which its summary line and its exit code follow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Jobs that were checked.
    pub models: usize,
    /// Jobs that an error stopped.
    pub errors: usize,
    pub as_expected: usize,
    pub unexpected: usize,
    pub unknown: usize,
    /// Counts, analyses, measures and `COMPUTE`s that a limit cut short.
    pub uncounted: usize,
    /// Those of `uncounted` that are models which a limit kept from being read.
    pub unread: usize,
    /// Findings that are errors.
    pub denied: usize,
    /// Findings that are warnings.
    pub warnings: usize,
}

impl Totals {
    pub fn add(&mut self, outcome: &Outcome, analysis: Option<&Analysis>) {
        for finding in analysis.iter().flat_map(|analysis| &analysis.findings) {
            *(if finding.is_error { &mut self.denied } else { &mut self.warnings }) += 1;
        }
        let is_unfinished = outcome.uncounted.is_some()
            || analysis.is_some_and(|analysis| analysis.unfinished.is_some());
        self.models += usize::from(!outcome.has_errors());
        self.errors += usize::from(outcome.has_errors());
        self.unread += usize::from(is_unfinished && outcome.is_unread());
        self.uncounted += usize::from(is_unfinished)
            + outcome.unsolved().count()
            + outcome.computes.iter().filter(|computed| computed.unknown().is_some()).count();
        for answer in &outcome.answers {
            *match answer.verdict {
                Verdict::Unknown => &mut self.unknown,
                _ if answer.is_unexpected() => &mut self.unexpected,
                _ => &mut self.as_expected,
            } += 1;
        }
    }
}

/// A count with its noun in the right number, such as "1 step" or "2 steps".
pub fn counted(count: impl ToString, noun: &str) -> String {
    match (count.to_string(), noun.strip_suffix('y')) {
        (count, _) if count == "1" => format!("1 {noun}"),
        (count, Some(stem)) => format!("{count} {stem}ies"),
        (count, None) if noun.ends_with('s') => format!("{count} {noun}es"),
        (count, None) => format!("{count} {noun}s"),
    }
}
