//! A comparison as text: what was observed, and the two models side by side where they part.

use std::collections::BTreeSet;

use super::columns::aligned;
use super::counted;
use super::style::{clipped, sanitized};
use crate::check::{Comparison, Observation, Parting};
use crate::model::semantics::{NamedState, Trace, Value};

const MOST_NAMES: usize = 8;
const MOST_ROWS: usize = 24;
const WIDEST_CELL: usize = 70;

fn listed(names: &[String]) -> String {
    let rest = names.len().checked_sub(MOST_NAMES).filter(|&rest| rest > 0);
    let shown = names[..names.len().min(MOST_NAMES)].join(", ");
    rest.map_or(shown.clone(), |rest| format!("{shown} and {rest} more"))
}

/// What follows the name of the new model in the title.
pub fn facts(Comparison { old, kept, inputs, stutter, .. }: &Comparison) -> String {
    let kept = (!kept.is_empty()).then(|| format!("keeping {}", listed(kept)));
    let inputs = (!inputs.is_empty()).then(|| format!("under {}", counted(inputs.len(), "input")));
    let stutter = stutter.then(|| "up to stuttering".to_owned());
    let parts = [Some(format!("against {old}")), kept, inputs, stutter];
    sanitized(&Vec::from_iter(parts.into_iter().flatten()).join(", "))
}

pub fn run_heading(Parting { files, is_shortest, .. }: &Parting, trace: &Trace) -> String {
    let doubt = if *is_shortest { "" } else { ", which may not be the shortest" };
    sanitized(&match trace.steps() {
        0 => format!("Only {} can start like this:", files[0]),
        steps => format!("Only {} has this run, of {}{doubt}:", files[0], counted(steps, "step")),
    })
}

pub fn parting_heading(Parting { inputs, .. }: &Parting, trace: &Trace) -> String {
    sanitized(&match (trace.steps(), inputs.is_empty()) {
        (0, _) => "They part at the start:".to_owned(),
        (steps, true) => format!("They part at step {steps}:"),
        (steps, false) => {
            format!("They part at step {steps}, after the inputs {}:", listed(inputs))
        }
    })
}

/// The signals that are present, and the values of the variables, among the names in `wanted`.
fn observation_text(observation: &Observation, wanted: &BTreeSet<&String>) -> String {
    let part = |(name, value): &(String, Value)| match value {
        Value::Truth(true) => name.clone(),
        Value::Truth(false) => format!("no {name}"),
        value => format!("{name}={value}"),
    };
    let mut shown = Vec::from_iter(observation.iter().filter(|kept| wanted.contains(&kept.0)));
    // In "no a, b" the "no" could be read as covering both.
    shown.sort_by_key(|kept| kept.1 == Value::Truth(false));
    listed(&Vec::from_iter(shown.into_iter().map(part)))
}

/// Each part of the last state, with its value in the one before if `has_parted`.
fn last_states(trace: &Trace, has_parted: bool) -> [NamedState; 2] {
    let last = trace.states.len() - 1;
    let before = match last.checked_sub(1).filter(|_| has_parted) {
        Some(entry) => trace.state_within(entry, trace.repeats_of(entry) - 1),
        None => trace.states[last].clone(),
    };
    [trace.columns().named(&before), trace.named_state(last)]
}

/// A table with a column for each model, the one that has the run first. The first row has the
/// titles. Of a large state it has the parts that change or differ.
pub fn parting_rows(parting: &Parting, trace: &Trace) -> Vec<[String; 3]> {
    let Parting { files, shown, alternatives, other, .. } = parting;
    let differs =
        |position: &usize| alternatives.iter().any(|other| other[*position] != shown[*position]);
    let wanted = (0..shown.len()).filter(|position| alternatives.is_empty() || differs(position));
    let wanted = BTreeSet::from_iter(wanted.map(|position| &shown[position].0));
    let mut rows = vec![[String::new(), files[0].clone(), files[1].clone()]];
    let mut instead = alternatives.iter().map(|other| observation_text(other, &wanted));
    let first = instead.next().unwrap_or_else(|| "(has no such step)".to_owned());
    rows.push(["shows".to_owned(), observation_text(shown, &wanted), first]);
    let more = parting.has_more_alternatives.then(|| "…".to_owned());
    rows.extend(
        instead.chain(more).map(|text| [String::new(), String::new(), format!("or {text}")]),
    );

    let states = [last_states(trace, true), last_states(other, !alternatives.is_empty())];
    let cells = states.each_ref().map(|[before, after]| {
        let cell = |((name, old), (_, new)): (&(String, Value), &(String, Value))| match old == new
        {
            true => (name.clone(), new.to_string()),
            false => (name.clone(), format!("{old} → {new}")),
        };
        indexmap::IndexMap::<String, String>::from_iter(before.iter().zip(after).map(cell))
    });
    let names =
        indexmap::IndexSet::<&String>::from_iter(cells.iter().flat_map(|cells| cells.keys()));
    let row = |name: &String| {
        let [own, others] =
            cells.each_ref().map(|cells| cells.get(name).cloned().unwrap_or_default());
        [name.clone(), own, others]
    };
    let mut parts = Vec::from_iter(names.into_iter().map(row));
    let all = parts.len();
    if all > MOST_ROWS {
        let is_in_both = |row: &[String; 3]| !row[1].is_empty() && !row[2].is_empty();
        let changes = |row: &[String; 3]| row[1..].iter().any(|cell| cell.contains(" → "));
        parts.retain(|row| is_in_both(row) && row[1] != row[2] || changes(row));
        parts.sort_by_key(|row| row[1] == row[2]);
        parts.truncate(MOST_ROWS);
        parts.push([format!("… and {} more", all - parts.len()), String::new(), String::new()]);
    }
    rows.extend(parts);
    rows.into_iter().map(|row| row.map(|cell| sanitized(&clipped(&cell, WIDEST_CELL)))).collect()
}

pub fn parting_text(parting: &Parting, trace: &Trace, margin: &str) -> String {
    let table = aligned(&parting_rows(parting, trace));
    let lines: String = table.lines().map(|line| format!("{margin}{line}\n")).collect();
    format!("\n{margin}{}\n\n{lines}", parting_heading(parting, trace))
}
