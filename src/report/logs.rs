//! The results of `conform` and `cover` as text.

use super::columns::aligned;
use super::counted;
use super::style::sanitized;
use crate::check::{Conformance, Coverage, CoveringLog, FaultyCell, Mismatch};
use crate::model::semantics::Trace;

/// What follows the name of the log in the title.
pub fn conformance_facts(Conformance { columns, steps, tolerance, .. }: &Conformance) -> String {
    let tolerance = if *tolerance > 0 {
        format!(", with changes up to {} off", counted(*tolerance, "step"))
    } else {
        String::new()
    };
    format!(
        "{} explained, in {}{tolerance}",
        counted(*steps, "step"),
        counted(columns.len(), "column")
    )
}

pub fn mismatch_heading(Mismatch { row, line, step, why, .. }: &Mismatch) -> String {
    let why = why.as_ref().map(|why| format!(", where {why}")).unwrap_or_default();
    sanitized(&format!("No run explains row {row}, on line {line}, at step {step}{why}."))
}

/// The first row has the titles. There is none if no cell is at fault.
pub fn mismatch_rows(Mismatch { columns, why, .. }: &Mismatch) -> Vec<[String; 3]> {
    let titles = ["column", "the log has", if why.is_none() { "the model allows" } else { "" }]
        .map(str::to_owned);
    let row = |FaultyCell { name, logged, allowed, allows_more }: &FaultyCell| {
        let allowed = allowed.join(" or ") + if *allows_more { " or more" } else { "" };
        [name, logged, &allowed].map(|cell| sanitized(cell))
    };
    (!columns.is_empty()).then_some(titles).into_iter().chain(columns.iter().map(row)).collect()
}

fn table_text<const N: usize>(rows: &[[String; N]], margin: &str) -> String {
    let lines: String = aligned(rows).lines().map(|line| format!("{margin}{line}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

pub fn mismatch_text(mismatch: &Mismatch, margin: &str) -> String {
    format!(
        "{margin}{}\n{}",
        mismatch_heading(mismatch),
        table_text(&mismatch_rows(mismatch), margin)
    )
}

pub fn run_heading(trace: &Trace) -> String {
    match trace.first_step {
        0 => "This run explains the log up to there:".to_owned(),
        step => format!("A run that explains the log up to there, from its step {step} on:"),
    }
}

pub fn explaining_heading(trace: &Trace) -> String {
    match trace.first_step {
        0 => "This run explains the log".to_owned(),
        step => format!("A run that explains the log, from its step {step} on"),
    }
}

pub fn coverage_facts(Coverage { edges, covered, logs, .. }: &Coverage) -> String {
    format!("{covered} of {} taken, in {}", counted(*edges, "edge"), counted(logs.len(), "log"))
}

pub fn coverage_text(Coverage { logs, never_taken, undecided, .. }: &Coverage) -> String {
    let row = |CoveringLog { file, rows, steps }: &CoveringLog| {
        [sanitized(file), counted(*steps, "step"), counted(*rows, "row")]
    };
    let mut text = table_text(&Vec::from_iter(logs.iter().map(row)), "");
    for (heading, edges) in [
        ("No run can take these:", never_taken),
        ("It is not known whether a run can take these:", undecided),
    ] {
        text.extend((!edges.is_empty()).then(|| format!("\n  {heading}\n")));
        text.extend(edges.iter().map(|edge| format!("    {}\n", sanitized(edge))));
    }
    text + if undecided.is_empty() { "" } else { "\n" }
}
