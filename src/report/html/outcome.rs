//! The section of a file that was checked or analysed.

use num_bigint::BigUint;

use super::Section;
use super::markup::{Status, card, folded, paragraph, preformatted, table, text};
use super::scene::{diagrams, run};
use crate::base::limits::Limits;
use crate::check::analysis::{Analysis, Finding};
use crate::check::{Because, Branch, Counterexample, Outcome, PropertyResult};
use crate::engine::Effort;
use crate::model::{Network, Verdict};
use crate::report::style::clipped;
use crate::report::text::{
    attaining_heading, compute_text, facts_of_command, heading, phases_text, remarks, size_text,
    starts_text,
};
use crate::report::tree::{play_text, reason, state_text, subformulas_text};
use crate::report::{Totals, comparison, counted, findings, logs, plain_notice, solution};

const MOST_FINDINGS_OF_A_KIND: usize = 200;
const MOST_TRACED_OF_A_KIND: usize = 5;

fn status_of(answer: &PropertyResult) -> Status {
    match answer.verdict {
        Verdict::Unknown => Status::Unsure,
        _ if answer.is_unexpected() => Status::Bad,
        _ => Status::Good,
    }
}

fn branch_html(branch: &Branch, when: &str, model: Option<&Network>) -> String {
    let value = if branch.holds { "holds" } else { "fails" };
    let line = format!("{when}{} {value}{}", clipped(&branch.formula, 400), reason(branch));
    let mut html = format!("<p class=\"faint\">in {}</p>\n", text(&state_text(&branch.state)));
    html.extend(branch.run.iter().map(|trace| run("The run", trace, model, false)));
    if let Because::Game(Some(game)) = &branch.because {
        html += &preformatted(&play_text(game, 0));
    }
    for (entry, child) in &branch.children {
        let step = branch.run.as_ref().map(|run| run.step_number(*entry));
        let when = step.map_or(String::new(), |step| format!("At step {step}, "));
        html += &branch_html(child, &when, model);
    }
    html.extend(
        (branch.omitted > 0)
            .then(|| paragraph(&format!("… and {} more like that", branch.omitted))),
    );
    folded(line.trim_end_matches(':'), false, &html)
}

fn property_card(
    answer: &PropertyResult,
    deadlocks: Option<&BigUint>,
    model: Option<&Network>,
    is_open: bool,
) -> String {
    let title = answer.description.as_ref().or(answer.sentence.as_ref()).unwrap_or(&answer.name);
    let name =
        if *title == answer.name { String::new() } else { format!("{}: ", text(&answer.name)) };
    let mut html = format!(
        "<p class=\"faint\">{name}<code>{}</code></p>\n",
        text(&clipped(&answer.formula, 2000))
    );
    let sentence = answer.sentence.iter().filter(|&sentence| sentence != title);
    html.extend(sentence.chain(&remarks(answer)).chain(&answer.reason).map(|line| paragraph(line)));
    if !answer.subformulas.is_empty() {
        html += &preformatted(&subformulas_text(&answer.subformulas, 0));
    }
    html.extend(answer.failing_starts.iter().map(|starts| preformatted(&starts_text(starts, ""))));
    match &answer.tree {
        _ if let (Some(parting), [Counterexample { trace, .. }]) =
            (&answer.parting, &answer.counterexamples[..]) =>
        {
            html += &run(&comparison::run_heading(parting, trace), trace, model, is_open);
            html += &paragraph(&comparison::parting_heading(parting, trace));
            html += &table(&comparison::parting_rows(parting, trace));
            html += &run(
                &format!("The run of {} beside it:", parting.files[1]),
                &parting.other,
                None,
                false,
            );
        }
        _ if let Some(mismatch) = &answer.mismatch => {
            html += &paragraph(&logs::mismatch_heading(mismatch));
            html += &table(&logs::mismatch_rows(mismatch));
            html.extend(answer.counterexamples.iter().map(|Counterexample { trace, .. }| {
                run(&logs::run_heading(trace), trace, model, is_open)
            }));
        }
        Some(root) => {
            html += &format!("<div class=\"tree\">{}</div>", branch_html(root, "", model))
        }
        None => {
            html.extend(answer.counterexamples.iter().enumerate().map(|(index, counterexample)| {
                run(
                    &heading(counterexample, answer.fairness, index, deadlocks),
                    &counterexample.trace,
                    model,
                    is_open && index == 0,
                )
            }))
        }
    }
    let verdict = match answer.verdict {
        Verdict::Holds => "holds",
        Verdict::Fails => "fails",
        Verdict::Unknown => "unknown",
    };
    card(status_of(answer), verdict, title, &html)
}

/// `findings` are all of one kind, and there is at least one.
fn findings_card(findings: &[Finding], model: Option<&Network>) -> String {
    let mut html = String::new();
    for (number, finding) in findings.iter().enumerate().take(MOST_FINDINGS_OF_A_KIND) {
        let place =
            finding.place.as_ref().map(|(_, place)| format!("{}:{}: ", place.file, place.line));
        html += &paragraph(&(place.unwrap_or_default() + &clipped(&finding.message, 2000)));
        let traces = finding.traces.iter().filter(|_| number < MOST_TRACED_OF_A_KIND);
        html.extend(traces.map(|trace| {
            run(&format!("A run of {}", counted(trace.steps(), "step")), trace, model, false)
        }));
    }
    let rest = findings.len().saturating_sub(MOST_FINDINGS_OF_A_KIND);
    html.extend(
        (rest > 0).then(|| paragraph(&format!("… and {rest} more; --format json has them all"))),
    );
    let (status, word) =
        if findings[0].is_error { (Status::Bad, "error") } else { (Status::Unsure, "warning") };
    card(status, word, &findings[0].kind.name(), &html)
}

fn statistics(Effort { strategy, phases, bdd, .. }: &Effort) -> String {
    let mut rows = vec![["phase", "time"].map(str::to_owned)];
    rows.extend(
        phases.iter().map(|(name, time)| [name.clone(), format!("{:.3} s", time.as_secs_f64())]),
    );
    let nodes = (bdd.peak_nodes > 0).then(|| format!(" At most {} BDD nodes.", bdd.peak_nodes));
    let facts = format!("Strategy: {strategy}.{}", nodes.unwrap_or_default());
    folded("Statistics", false, &(table(&rows) + &paragraph(&facts)))
}

pub fn outcome_section(
    outcome: &Outcome,
    analysis: Option<&Analysis>,
    model: Option<&Network>,
    limits: &Limits,
) -> Section {
    let (mut totals, file) = (Totals::default(), outcome.title());
    totals.add(outcome, analysis);
    let status = match (
        totals.errors + totals.unexpected + totals.denied,
        totals.unknown + totals.uncounted,
    ) {
        (0, 0) => Status::Good,
        (0, _) => Status::Unsure,
        _ => Status::Bad,
    };
    let mut body: String = outcome
        .notices
        .iter()
        .map(|notice| preformatted(&plain_notice(notice, &outcome.file)))
        .collect();
    if !outcome.has_results() {
        return Section { file, status, facts: "not checked".to_owned(), findings: None, body };
    }
    let why = outcome.why_uncounted().or_else(|| Some(analysis?.unfinished?.to_string()));
    body.extend(why.map(|why| card(Status::Unsure, "unfinished", &why, "")));
    body.extend(outcome.reduction.iter().map(|summary| preformatted(&phases_text(summary))));
    body.extend(
        outcome.coverage.iter().map(|coverage| preformatted(&logs::coverage_text(coverage))),
    );
    if let Some(solved) = &outcome.solution {
        body += &table(&solution::rows(solved));
        body.extend(
            solution::adversaries(solved, usize::MAX)
                .into_iter()
                .map(|(heading, rows)| folded(&heading, false, &table(&rows))),
        );
    }
    let mut answers: Vec<&PropertyResult> = outcome.answers.iter().collect();
    answers.sort_by_key(|answer| status_of(answer));
    for (number, answer) in answers.into_iter().enumerate() {
        body += &property_card(
            answer,
            outcome.deadlocks(),
            model,
            number == 0 && status == Status::Bad,
        );
    }
    if let Some(trace) =
        outcome.conformance.as_ref().and_then(|conformance| conformance.run.as_ref())
    {
        body += &run(&logs::explaining_heading(trace), trace, model, true);
    }
    for computed in &outcome.computes {
        body += &preformatted(&compute_text(computed));
        body.extend(
            computed
                .run
                .iter()
                .map(|shown| run(&attaining_heading(computed, shown), &shown.trace, model, false)),
        );
    }
    if let Some(analysis) = analysis {
        body.extend(
            analysis
                .findings
                .chunk_by(|a, b| a.kind == b.kind)
                .map(|kind| findings_card(kind, model)),
        );
        body.extend(
            (!analysis.overlaps.is_empty())
                .then(|| preformatted(&findings::overlaps_text(&analysis.overlaps))),
        );
    }
    body.extend(model.map(|model| diagrams(model, limits)));
    Section {
        file,
        status,
        facts: (outcome.size.as_ref().map(|size| size_text(size, false)))
            .or_else(|| facts_of_command(outcome))
            .unwrap_or_else(|| "not explored".to_owned()),
        findings: analysis.map(|_| [totals.denied, totals.warnings]),
        body: body + &statistics(&outcome.effort),
    }
}
