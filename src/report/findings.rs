//! An analysis as text. Findings that come from the same place in the source are printed as one.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::style::{BAD, FAINT, GOOD, STRONG, UNSURE, clipped, paint, sanitized};
use super::text::title_line;
use super::{Totals, counted, trace_table};
use crate::check::Outcome;
use crate::check::analysis::{Analysis, Finding, FindingKind, Overlap, Together};
use crate::model::semantics::Trace;

const MOST_GROUPS: usize = 12;
const MOST_SUBJECTS: usize = 4;
/// For each kind of error, this many findings are shown with their runs. For each kind of warning
/// one is, if its run is short.
const MOST_TRACED_ERRORS: usize = 3;
const LONGEST_WARNING_TRACE: u64 = 15;
const DETAIL: &str = "      ";

pub fn analysis_text(outcome: &Outcome, analysis: &Analysis) -> String {
    let mut out = title_line(outcome, false);
    if let Some(stop) = analysis.unfinished {
        _ = writeln!(out, "  {}  the analysis is unfinished: {stop}", paint(UNSURE, "unknown"));
    }
    for kind in analysis.findings.chunk_by(|a, b| a.kind == b.kind) {
        out += &kind_text(kind);
    }
    if !analysis.overlaps.is_empty() {
        out += &overlaps_text(&analysis.overlaps);
    }
    if out.ends_with("\n\n") { out } else { out + "\n" }
}

fn run_text(heading: &str, trace: &Trace) -> String {
    let steps = counted(trace.steps(), "step");
    format!("\n{DETAIL}{heading}, in {steps}:\n\n{}\n", trace_table(trace, DETAIL.len()))
}

fn kind_text(findings: &[Finding]) -> String {
    let (mut groups, mut positions): (Vec<Vec<&Finding>>, _) = (Vec::new(), FxHashMap::default());
    // A model seldom uses all of a library template, and its author cannot change the template.
    let is_unused_library_code = |finding: &&Finding| {
        let is_unused = matches!(
            finding.kind,
            FindingKind::DeadNode | FindingKind::DeadEdge | FindingKind::UnheardSignal
        );
        is_unused
            && !finding.is_error
            && finding.place.as_ref().is_some_and(|place| place.1.file.starts_with("std:"))
    };
    for finding in
        findings.iter().filter(|finding| !finding.is_implied && !is_unused_library_code(finding))
    {
        let span = finding.place.as_ref().map(|place| place.0);
        let position = *positions.entry(span).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[position].push(finding);
    }
    let Finding { kind, is_error, .. } = &findings[0];
    let level = if *is_error { paint(BAD, "error") } else { paint(UNSURE, "warning") };
    let number = if findings.len() > 1 { format!(" ({})", findings.len()) } else { String::new() };
    let mut out = format!("  {level}: {}{number}\n", paint(STRONG, &kind.name()));
    let mut traces_left = if *is_error { MOST_TRACED_ERRORS } else { 1 };
    for group in groups.iter().take(MOST_GROUPS) {
        let first = group[0];
        let place =
            first.place.as_ref().map(|(_, place)| format!("{}:{}: ", place.file, place.line));
        _ = writeln!(
            out,
            "    {}{}",
            paint(FAINT, &place.unwrap_or_default()),
            sanitized(&clipped(&first.message, 900))
        );
        if group.len() > 1 {
            let others =
                group[1..].iter().take(MOST_SUBJECTS).map(|finding| finding.subject.as_str());
            let rest = group.len().saturating_sub(1 + MOST_SUBJECTS);
            let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
            _ = writeln!(
                out,
                "{DETAIL}likewise {}{rest}",
                sanitized(&others.collect::<Vec<_>>().join(", "))
            );
        }
        let is_short = first.traces.first().is_some_and(|run| run.steps() <= LONGEST_WARNING_TRACE);
        if traces_left > 0 && (*is_error || is_short) {
            traces_left -= 1;
            first.untraced.iter().for_each(|why| _ = writeln!(out, "{DETAIL}{why}"));
            for (index, trace) in first.traces.iter().enumerate() {
                let text = run_text(if index == 0 { "A shortest run" } else { "Another" }, trace);
                out += if out.ends_with("\n\n") { &text[1..] } else { &text };
            }
        }
    }
    if groups.len() > MOST_GROUPS {
        let rest: usize = groups[MOST_GROUPS..].iter().map(Vec::len).sum();
        _ = writeln!(out, "    … and {rest} more; --format json has them all");
    }
    let in_library = findings.iter().filter(is_unused_library_code).count();
    if in_library > 0 {
        _ = writeln!(out, "    {in_library} in parts from the library");
    }
    let implied = findings
        .iter()
        .filter(|finding| finding.is_implied && !is_unused_library_code(finding))
        .count();
    if implied > 0 {
        _ = writeln!(out, "    {} from dead nodes", counted(implied, "edge"));
    }
    out
}

pub fn overlaps_text(overlaps: &[Overlap]) -> String {
    let pair = |overlap: &Overlap| sanitized(&overlap.pair.join(" and "));
    let width = overlaps.iter().map(|overlap| pair(overlap).width()).max().unwrap_or_default();
    let mut out = format!("  {}\n", paint(STRONG, "present together"));
    for overlap in overlaps {
        let together = match overlap.together {
            Together::Never => "never",
            Together::Sometimes => "sometimes",
            Together::Always => "always",
        };
        let padding = " ".repeat(width - pair(overlap).width());
        let first = overlap.trace.as_ref().map(|trace| {
            format!(", first at step {}", trace.steps() - u64::from(overlap.is_of_a_step))
        });
        _ = writeln!(
            out,
            "    {}{padding}  {together}{}",
            pair(overlap),
            first.unwrap_or_default()
        );
    }
    let traced = overlaps.iter().find_map(|overlap| Some((overlap, overlap.trace.as_ref()?)));
    let run = traced
        .map(|(overlap, trace)| run_text(&format!("A shortest run to {}", pair(overlap)), trace));
    out + &run.unwrap_or_default()
}

pub fn summary_text(totals: &Totals) -> String {
    let parts = [
        (totals.denied, BAD, counted(totals.denied, "error")),
        (totals.warnings, UNSURE, counted(totals.warnings, "warning")),
        (totals.uncounted, UNSURE, format!("{} unfinished", totals.uncounted)),
        (totals.errors, BAD, format!("{} not analysed", counted(totals.errors, "file"))),
    ];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(_, style, text)| paint(*style, text))
        .collect();
    let found = if parts.is_empty() { paint(GOOD, "nothing found") } else { parts.join(", ") };
    format!("{}: {found}\n", counted(totals.models, "model"))
}
