//! The outcome of a check as text for a terminal: verdicts, counterexamples and the summary line.

use std::fmt::Write;

use num_bigint::BigUint;
use unicode_width::UnicodeWidthStr;

use super::chart::run_text;
use super::style::{BAD, FAINT, GOOD, STRONG, UNSURE, clipped, paint, sanitized};
use super::tree::{state_text, subformulas_text, tree_text};
use super::{Totals, comparison, counted, logs, solution};
use crate::check::{
    AttainingRun, Computed, Counterexample, FailingStarts, Outcome, PropertyResult, Shows, Size,
    Steps, rounded,
};
use crate::engine::Effort;
use crate::engine::reduce::{Context, Equivalence, PhaseReport, ReductionSummary};
use crate::model::semantics::{Followed, Trace};
use crate::model::{Fairness, NetSize, Network, Verdict};

const DETAIL: &str = "           ";

/// With `exact`, long counts are given in full.
pub fn outcome_text(outcome: &Outcome, exact: bool) -> String {
    charted_outcome_text(outcome, exact, None)
}

/// With the machines in `charted`, its runs are sequence charts.
pub fn charted_outcome_text(outcome: &Outcome, exact: bool, charted: Option<&Network>) -> String {
    let mut out = title_line(outcome, exact);
    if !outcome.has_results() {
        return out + "\n";
    }
    if let Some(summary) = &outcome.reduction {
        out += &phases_text(summary);
    }
    out.extend(outcome.solution.as_ref().map(solution::text));
    out.extend(outcome.coverage.as_ref().map(logs::coverage_text));
    if let Some(stop) = outcome.why_uncounted() {
        let work = match &outcome.reduction {
            _ if outcome.is_unread() => "reading",
            Some(_) => "the reduction",
            None => "the count",
        };
        _ = writeln!(out, "  {}  {work} is unfinished: {stop}", paint(UNSURE, "unknown"));
    }
    let name_width = outcome
        .answers
        .iter()
        .map(|answer| answer.name.width())
        .filter(|&width| width <= 32)
        .max()
        .unwrap_or_default();
    for answer in &outcome.answers {
        out += &answer_line(answer, name_width);
        out += &answer_details(answer, outcome.deadlocks(), charted);
    }
    for computed in &outcome.computes {
        out += &compute_text(computed);
        if let Some(run) = &computed.run {
            let heading = attaining_heading(computed, run);
            _ = write!(
                out,
                "\n{DETAIL}{heading}\n\n{}\n",
                run_text(&run.trace, charted, DETAIL.len())
            );
        }
    }
    if out.ends_with("\n\n") { out } else { out + "\n" }
}

pub fn compute_value(computed: &Computed) -> String {
    match computed.steps {
        Ok(Steps::Exactly(steps)) => counted(steps, "step"),
        Ok(Steps::Infinite) => "infinity".to_owned(),
        Ok(Steps::Undefined) => "undefined, since one of the two is never true".to_owned(),
        _ => format!("unknown: {}", computed.unknown().unwrap_or_default()),
    }
}

/// All but its run.
pub fn compute_text(computed @ Computed { name, formula, untraced, .. }: &Computed) -> String {
    let value =
        paint(if computed.unknown().is_some() { UNSURE } else { STRONG }, &compute_value(computed));
    let reason = untraced.as_ref().map(|why| format!("{DETAIL}{why}\n")).unwrap_or_default();
    format!(
        "  compute  {}  {}: {value}\n{reason}",
        sanitized(name),
        paint(FAINT, &clipped(formula, 200))
    )
}

pub fn attaining_heading(
    computed: &Computed,
    &AttainingRun { start, .. }: &AttainingRun,
) -> String {
    match computed.steps {
        Ok(Steps::Exactly(steps)) => {
            format!("From step {start} to step {} of this run:", start + steps)
        }
        _ => format!("From step {start} on, this run can go round its loop as often as it likes:"),
    }
}

/// What follows the title, for a command that counts no states.
pub fn facts_of_command(outcome: &Outcome) -> Option<String> {
    (outcome.comparison.as_ref().map(comparison::facts))
        .or_else(|| outcome.solution.as_ref().map(solution::facts))
        .or_else(|| outcome.conformance.as_ref().map(logs::conformance_facts))
        .or_else(|| outcome.coverage.as_ref().map(logs::coverage_facts))
}

pub fn title_line(outcome: &Outcome, exact: bool) -> String {
    let facts = match outcome.size.as_ref().filter(|_| !outcome.has_errors()) {
        Some(size) => size_text(size, exact),
        None if let Some(facts) = facts_of_command(outcome) => facts,
        None if outcome.has_results() => "not explored".to_owned(),
        None => paint(BAD, &format!("not checked, {}", counted(outcome.errors().count(), "error"))),
    };
    format!("{}: {facts}\n", paint(STRONG, &outcome.title()))
}

/// What a phase has used beyond strong bisimulation in a free context.
fn phase_remark(row: &PhaseReport) -> String {
    let context = match row.context {
        Context::Assumption => Some("under its assumption"),
        Context::Neighbours => Some("beside its neighbours"),
        Context::Model if row.name != "last" => Some("within the whole model"),
        _ => None,
    };
    let stuttering = (row.equivalence == Equivalence::Stuttering).then_some("stuttering");
    let remarks = Vec::from_iter(stuttering.into_iter().chain(context));
    if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join(", ")) }
}

pub fn phases_text(ReductionSummary { rows, classes, equivalence }: &ReductionSummary) -> String {
    let cells = |row: &PhaseReport| {
        let time = format!("{:.3} s", row.time.as_secs_f64());
        [
            sanitized(&row.name),
            rounded(&row.before),
            row.after.to_string(),
            time,
            sanitized(&clipped(&row.machines.join(" "), 70)) + &phase_remark(row),
        ]
    };
    let titles = ["phase", "before", "after", "time", "machines"].map(str::to_owned);
    let table: Vec<[String; 5]> = [titles].into_iter().chain(rows.iter().map(cells)).collect();
    let width =
        |column: usize| table.iter().map(|row| row[column].width()).max().unwrap_or_default();
    let [name_width, before_width, after_width, time_width] = [0, 1, 2, 3].map(width);
    let mut out = String::new();
    for [name, before, after, time, machines] in table.iter().filter(|_| !rows.is_empty()) {
        let padding = " ".repeat(name_width - name.width());
        _ = writeln!(
            out,
            "  {name}{padding}  {before:>before_width$}  {after:>after_width$}  {time:>time_width$}  {machines}"
        );
    }
    match classes {
        Some(classes) => {
            let how =
                if *equivalence == Equivalence::Stuttering { ", up to stuttering" } else { "" };
            out + &format!("  reduced to {}{how}\n", counted(classes, "class"))
        }
        None if rows.is_empty() => "  no group of machines shrinks\n".to_owned(),
        None => out,
    }
}

fn net_text(NetSize { places, transitions, coloured }: NetSize) -> String {
    let origin = coloured
        .map(|[places, transitions]| format!(" (unfolded from {places} and {transitions})"));
    format!(
        "{}, {}{}",
        counted(places, "place"),
        counted(transitions, "transition"),
        origin.unwrap_or_default()
    )
}

pub fn size_text(size: &Size, exact: bool) -> String {
    let number = |count: &BigUint| if exact { count.to_string() } else { rounded(count) };
    let all = rounded(&size.all_states);
    let mut facts = vec![size.net.map_or_else(|| counted(size.parts.0, &size.parts.1), net_text)];
    facts.push(match (&size.states, size.net) {
        (Some(states), None) => format!("{} of {all} states reachable", number(states)),
        (None, None) => format!("{all} states, not all explored"),
        (Some(states), Some(_)) => format!("{} reachable", counted(number(states), "marking")),
        (None, Some(_)) => "not all markings explored".to_owned(),
    });
    facts.extend(size.depth.map(|depth| format!("depth {depth}")));
    facts.extend(size.deadlocks.as_ref().map(|deadlocks| counted(number(deadlocks), "deadlock")));
    facts.join(", ")
}

pub fn remarks(answer: &PropertyResult) -> Vec<String> {
    let mut remarks = Vec::new();
    match (answer.expected, answer.verdict) {
        (Verdict::Fails, Verdict::Fails) => remarks.push("as expected".to_owned()),
        (Verdict::Fails, Verdict::Holds) => remarks.push("but it was expected to fail".to_owned()),
        _ => {}
    }
    remarks.extend(answer.needs_fair_choice.then(|| "holds, assuming fair choice".to_owned()));
    remarks.extend(
        answer
            .vacuous
            .as_ref()
            .map(|premise| format!("vacuous: `{}` is never true", clipped(premise, 120))),
    );
    remarks
        .extend(answer.equivalence.map(|kept| format!("reduced by {} bisimulation", kept.name())));
    remarks.extend(answer.unreduced.as_ref().map(|why| format!("checked unreduced: {why}")));
    remarks
}

fn answer_line(answer: &PropertyResult, name_width: usize) -> String {
    let verdict = match (answer.verdict, answer.is_unexpected()) {
        (Verdict::Unknown, _) => paint(UNSURE, "unknown"),
        (Verdict::Holds, false) => paint(GOOD, "holds  "),
        (Verdict::Holds, true) => paint(BAD, "HOLDS  "),
        (Verdict::Fails, false) => paint(GOOD, "fails  "),
        (Verdict::Fails, true) => paint(BAD, "FAILS  "),
    };
    let remarks = remarks(answer);
    let remarks = if remarks.is_empty() {
        String::new()
    } else {
        format!("  ({})", sanitized(&remarks.join("; ")))
    };
    let padding = " ".repeat(name_width.saturating_sub(answer.name.width()));
    format!(
        "  {verdict}  {}{padding}  {}{remarks}\n",
        sanitized(&answer.name),
        paint(FAINT, &clipped(&answer.formula, 200))
    )
}

/// All that is printed below the line with the property's verdict.
pub fn answer_details(
    answer: &PropertyResult,
    deadlocks: Option<&BigUint>,
    charted: Option<&Network>,
) -> String {
    let mut out = String::new();
    let description = answer.description.as_ref().filter(|_| answer.verdict != answer.expected);
    for line in answer.sentence.iter().chain(description).chain(&answer.reason) {
        _ = writeln!(out, "{DETAIL}{}", sanitized(line));
    }
    out.extend(answer.mismatch.iter().map(|mismatch| logs::mismatch_text(mismatch, DETAIL)));
    if !answer.subformulas.is_empty() {
        out += &subformulas_text(&answer.subformulas, DETAIL.len());
    }
    if let Some(starts) = &answer.failing_starts {
        out += &starts_text(starts, DETAIL);
    }
    if let Some(tree) = &answer.tree {
        let heading = if tree.holds {
            "This is why it holds:"
        } else {
            "No single run can refute it. This is where it goes wrong:"
        };
        return format!(
            "{out}\n{DETAIL}{heading}\n\n{}\n\n",
            tree_text(tree, DETAIL.len()).trim_end()
        );
    }
    for (index, counterexample) in answer.counterexamples.iter().enumerate() {
        let heading = match &answer.parting {
            Some(parting) => comparison::run_heading(parting, &counterexample.trace),
            None if answer.mismatch.is_some() => logs::run_heading(&counterexample.trace),
            None => heading(counterexample, answer.fairness, index, deadlocks),
        };
        _ = write!(
            out,
            "\n{DETAIL}{heading}\n\n{}",
            run_text(&counterexample.trace, charted, DETAIL.len())
        );
        let parting = answer.parting.as_ref();
        out.extend(
            parting.map(|parting| comparison::parting_text(parting, &counterexample.trace, DETAIL)),
        );
    }
    if answer.counterexamples.is_empty() { out } else { out + "\n" }
}

/// The evidence that is not a run, without colours.
pub fn evidence_text(answer: &PropertyResult) -> String {
    let starts = answer.failing_starts.iter().map(|starts| starts_text(starts, ""));
    super::style::unpainted(
        &starts.chain(answer.tree.iter().map(|tree| tree_text(tree, 0))).collect::<String>(),
    )
}

pub fn starts_text(
    FailingStarts { failing, initial, examples }: &FailingStarts,
    margin: &str,
) -> String {
    let mut out = format!(
        "{margin}It fails in {} of {} initial states:\n",
        rounded(failing),
        rounded(initial)
    );
    for example in examples {
        _ = writeln!(out, "{margin}  {}", state_text(example));
    }
    if *failing > examples.len().into() {
        _ = writeln!(out, "{margin}  … and {} more", rounded(&(failing - examples.len())));
    }
    out
}

pub fn heading(
    Counterexample { trace, shows }: &Counterexample,
    fairness: Fairness,
    index: usize,
    deadlocks: Option<&BigUint>,
) -> String {
    let steps = counted(trace.steps(), "step");
    match (shows, trace.loop_to) {
        (Shows::Deadlock, _) => {
            let of = deadlocks.map_or(String::new(), |all| format!(" of {}", rounded(all)));
            format!("Deadlock {}{of}, after {steps}:", index + 1)
        }
        (Shows::TimeLock, _) => format!("Time-lock after {steps}:"),
        (Shows::Fault, _) => format!(
            "The last step of this run is a fault, after {}:",
            counted(trace.steps() - 1, "step")
        ),
        (Shows::StateAtFault, _) => format!(
            "No single run can refute it. This one leads to a state where it goes wrong, in {steps}:"
        ),
        (Shows::OpenLoop(entry), _) => {
            let start = trace.step_number(*entry);
            format!("This run shows it, if its steps from step {start} on are repeated for ever:")
        }
        (Shows::Witness, _) => "This run shows it:".to_owned(),
        (Shows::Violation, Some(_)) if fairness == Fairness::None => {
            "This run breaks it:".to_owned()
        }
        (Shows::Violation, Some(_)) => "This fair run breaks it:".to_owned(),
        (Shows::Violation, None) => format!("This run breaks it in {steps}, whatever follows:"),
    }
}

pub fn summary_text(totals: &Totals, subject: &str) -> String {
    let properties = totals.as_expected + totals.unexpected + totals.unknown;
    let mut parts = vec![paint(
        if totals.as_expected > 0 { GOOD } else { FAINT },
        &format!("{} as expected", totals.as_expected),
    )];
    let uncounted = totals.uncounted - totals.unread;
    let problems = [
        (totals.unexpected, BAD, format!("{} not as expected", totals.unexpected)),
        (totals.unknown, UNSURE, format!("{} unknown", totals.unknown)),
        (uncounted, UNSURE, format!("{} unfinished", counted(uncounted, "count"))),
        (totals.unread, UNSURE, format!("{} not read to the end", counted(totals.unread, subject))),
        (totals.errors, BAD, format!("{} not checked", counted(totals.errors, "file"))),
    ];
    parts.extend(
        problems
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(_, style, text)| paint(style, &text)),
    );
    format!(
        "{}, {}: {}\n",
        counted(totals.models, subject),
        counted(properties, "property"),
        parts.join(", ")
    )
}

pub fn replay_text(
    name: &str,
    saved: &Trace,
    Followed { trace, divergence, unfairness }: &Followed,
    charted: Option<&Network>,
) -> String {
    let verdict = match (divergence, trace.states.len()) {
        (None, _) => {
            paint(GOOD, &format!("the model follows all {}", counted(saved.steps(), "step")))
        }
        (Some(reason), 0) => {
            paint(BAD, &format!("the model does not follow it from the start: {reason}"))
        }
        (Some(reason), states) => paint(
            BAD,
            &format!(
                "the model no longer follows it after step {}: {reason}",
                trace.step_number(states - 1)
            ),
        ),
    };
    let table = if trace.states.is_empty() {
        String::new()
    } else {
        format!("\n{}", run_text(trace, charted, 2))
    };
    let note = unfairness
        .as_ref()
        .map_or(String::new(), |why| format!("\n  This run is not fair: {}\n", sanitized(why)));
    format!("{}: {verdict}\n{table}{note}\n", paint(STRONG, name))
}

/// `order` names the variables, top first.
/// For `--stats`: which engine decided what, and where the last of them spent its time.
pub fn effort_text(outcome: &Outcome, order: &[String]) -> String {
    let Effort { strategy, phases, bdd, .. } = &outcome.effort;
    let mut out = format!("statistics for {}\n", sanitized(&outcome.title()));
    for (name, engine) in &outcome.deciders {
        _ = writeln!(out, "  {}: decided by {engine}", sanitized(name));
    }
    _ = writeln!(out, "  the strategy that gave the last answer: {strategy}");
    for (name, time) in phases {
        _ = writeln!(out, "  {:>9.3} s  {}", time.as_secs_f64(), sanitized(name));
    }
    if bdd.peak_nodes == 0 {
        return out + "\n";
    }
    _ = writeln!(
        out,
        "  of which {:.3} s in {}",
        bdd.collecting.as_secs_f64(),
        counted(bdd.collections, "garbage collection")
    );
    _ = writeln!(
        out,
        "  and {:.3} s in {}",
        bdd.reordering.as_secs_f64(),
        counted(bdd.reorderings, "reordering")
    );
    _ = writeln!(
        out,
        "  peak nodes {}, cache entries {}, BDD steps {}",
        bdd.peak_nodes, bdd.cache_entries, bdd.work
    );
    if !order.is_empty() {
        _ = writeln!(out, "  order, top first: {}", sanitized(&order.join(" ")));
    }
    out + "\n"
}
