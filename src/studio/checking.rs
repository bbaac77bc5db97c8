//! The Check and Product tabs: verdicts, and the product graph as a picture.

use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{Document, sentence};
use super::jobs::run_job;
use super::stepping::run_for_the_page;
use super::{Reply, RequestHandle};
use crate::base::{Diagnostic, Sources};
use crate::check;
use crate::check::{Engines, Options, Outcome, PropertyResult, Subject};
use crate::job::product::{Form, ProductError, Request};
use crate::job::{Checking, Finished, Task};
use crate::model::Network;
use crate::model::semantics::replay_of;
use crate::report::text::{
    attaining_heading, compute_value, evidence_text, heading, remarks, size_text,
};
use crate::system::lower_machines;

#[derive(Deserialize)]
pub struct CheckRequest {
    /// `None` checks all properties.
    property: Option<String>,
}

#[derive(Deserialize)]
pub struct ProductRequest {
    /// The signals to reduce the graph to. If there are none, it is not reduced.
    keep: Vec<String>,
}

/// Lowers a model, and hands `work` the subject, with options that ask for no traces.
pub fn with_subject<T>(
    model: &Network,
    sources: &Sources,
    handle: &RequestHandle,
    work: impl FnOnce(Subject<'_>, Options<'_>) -> Reply<T>,
) -> Reply<T> {
    let (system, replay) = (lower_machines(model), replay_of(model));
    if let Some(refusal) = system.lowering_diagnostic(sources) {
        return Err(sentence(&refusal));
    }
    let say = |message: &str| handle.set_progress(message);
    let options = Options {
        count: true,
        depth: false,
        traces: false,
        witnesses: false,
        explain: false,
        engines: Engines::on_whole_system(&system, true),
        threads: crate::base::host::threads(None),
        progress: Some(&say),
        on_undecided: None,
    };
    work(Subject { system: &system, model: &*replay, sources }, options)
}

/// Fails if the check met an error or was stopped.
pub fn ensure_complete(outcome: &Outcome) -> Reply<()> {
    let stop = outcome.stop.or(outcome.uncounted).map(|stop| format!("No answer: {stop}."));
    outcome.errors().next().map(|error| sentence(&error.diagnostic)).or(stop).map_or(Ok(()), Err)
}

fn answer_json(
    document: &Document,
    model: &Network,
    outcome: &Outcome,
    answer: &PropertyResult,
) -> Value {
    let deadlocks = outcome.deadlocks();
    let runs = answer.counterexamples.iter().enumerate().map(|(index, counterexample)| {
        run_for_the_page(
            model,
            heading(counterexample, answer.fairness, index, deadlocks).trim_end_matches(':'),
            &counterexample.trace,
        )
    });
    let notes = answer
        .description
        .iter()
        .chain(&answer.sentence)
        .cloned()
        .chain(remarks(answer))
        .chain(answer.reason.clone());
    json!({
        "name": answer.name,
        "formula": answer.formula,
        "verdict": answer.verdict,
        "isUnexpected": answer.is_unexpected(),
        "notes": notes.map(|note| note.replace(&document.folder_prefix(), "")).collect::<Value>(),
        "evidence": evidence_text(answer),
        "runs": runs.collect::<Value>(),
    })
}

pub fn check(
    document: &Document,
    CheckRequest { property }: CheckRequest,
    handle: &RequestHandle,
) -> Reply {
    let (model, _) = document.read()?;
    let task = Task::Check(Checking {
        patterns: Vec::from_iter(property),
        traces: true,
        ..Checking::default()
    });
    let Finished { outcome, machines, .. } = run_job(document, &task, document.overrides(), handle);
    let model = machines.unwrap_or(model);
    let notice_json = |notice: &check::Notice| {
        let run =
            notice.trace.as_ref().map(|trace| run_for_the_page(&model, notice.caption(), trace));
        json!({ "message": sentence(&notice.diagnostic), "run": run })
    };
    let compute_json = |computed: &check::Computed| {
        let run = computed.run.as_ref().map(|run| {
            run_for_the_page(
                &model,
                attaining_heading(computed, run).trim_end_matches(':'),
                &run.trace,
            )
        });
        json!({ "message": format!("{}: {} is {}", computed.name, computed.formula, compute_value(computed)), "run": run })
    };
    Ok(json!({
        "facts": outcome.size.as_ref().map_or("not checked".to_owned(), |size| size_text(size, false)),
        "notices": outcome.notices.iter().map(notice_json).collect::<Value>(),
        "computes": outcome.computes.iter().map(compute_json).collect::<Value>(),
        "answers": outcome.answers.iter().map(|answer| answer_json(document, &model, &outcome, answer)).collect::<Value>(),
    }))
}

pub fn product(
    document: &Document,
    ProductRequest { keep }: ProductRequest,
    handle: &RequestHandle,
) -> Reply {
    let (mut model, sources) = document.read()?;
    model.select(|_| false);
    let request = Request {
        reduce: !keep.is_empty(),
        keep,
        form: Some(Form::Embedded),
        ..Request::default()
    };
    let (outcome, svg) = with_subject(&model, &sources, handle, |subject, options| {
        request
            .run(&model, subject, &options, &handle.limits())
            .map_err(|error| product_message(error, request.reduce))
    })?;
    ensure_complete(&outcome)?;
    Ok(json!({ "svg": svg, "facts": outcome.size.map(|size| size_text(&size, false)) }))
}

/// The error in the terms of the page, which has no flags.
fn product_message(error: ProductError, is_reduced: bool) -> String {
    match error {
        ProductError::UnknownName(unknown) => {
            sentence(&Diagnostic::error(unknown.to_string()).with_help(unknown.suggestion))
        }
        ProductError::Refused(error) => sentence(&error),
        ProductError::TooLarge { excess, .. } if is_reduced => {
            format!("Even when it is reduced, the graph has {excess}.")
        }
        ProductError::TooLarge { excess, .. } => {
            format!(
                "The graph has {excess}. Name a few signals to keep, and it is reduced to them."
            )
        }
    }
}
