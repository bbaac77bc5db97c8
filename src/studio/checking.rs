//! Verdicts, and the product as a picture.

use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{Document, sentence};
use super::stepping::run_for_the_page;
use super::{Job, Reply};
use crate::base::Sources;
use crate::check;
use crate::check::{Answer, Options, Outcome, Strategy, Subject};
use crate::job::product::{Form, Request};
use crate::model::Network;
use crate::model::semantics::replay_of;
use crate::report::text::{evidence_text, heading, remarks, size_text};
use crate::system::lower_machines;

#[derive(Deserialize)]
pub struct Selection {
    /// With none, all.
    property: Option<String>,
}

#[derive(Deserialize)]
pub struct Keeping {
    /// With none, the graph is not reduced.
    keep: Vec<String>,
}

/// Lowers a model, and hands `work` all that the checker needs, for verdicts alone.
pub fn with_subject<T>(
    model: &Network,
    sources: &Sources,
    job: &Job,
    work: impl FnOnce(Subject<'_>, Options<'_>) -> Reply<T>,
) -> Reply<T> {
    let (system, replay) = (lower_machines(model), replay_of(model));
    if let Some(refusal) = system.refusal(sources) {
        return Err(sentence(&refusal));
    }
    let say = |message: &str| job.say(message);
    let options = Options {
        count: true,
        depth: false,
        traces: false,
        witnesses: false,
        explain: false,
        strategies: Strategy::portfolio(&system, true),
        threads: crate::base::host::threads(None),
        progress: Some(&say),
    };
    work(Subject { system: &system, model: &*replay, sources }, options)
}

/// Why an outcome is not whole.
pub fn trouble(outcome: &Outcome) -> Reply<()> {
    let stop = outcome.stop.or(outcome.uncounted).map(|stop| format!("No answer: {stop}."));
    outcome.errors().next().map(|error| sentence(&error.diagnostic)).or(stop).map_or(Ok(()), Err)
}

fn answer(model: &Network, outcome: &Outcome, answer: &Answer) -> Value {
    let deadlocks = outcome.size.as_ref().and_then(|size| size.deadlocks.as_ref());
    let runs = answer.counterexamples.iter().enumerate().map(|(index, own)| {
        run_for_the_page(
            model,
            heading(own, answer.fairness, index, deadlocks).trim_end_matches(':'),
            &own.trace,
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
        "notes": notes.collect::<Value>(),
        "evidence": evidence_text(answer),
        "runs": runs.collect::<Value>(),
    })
}

pub fn check(document: &Document, Selection { property }: Selection, job: &Job) -> Reply {
    let (mut model, sources) = document.read()?;
    model.properties.retain(|own| property.as_ref().is_none_or(|name| *name == own.name));
    let outcome = with_subject(&model, &sources, job, |subject, options| {
        let strategies = Strategy::portfolio(subject.system, false);
        Ok(check::check(
            subject,
            &Options { count: false, traces: true, strategies, ..options },
            &job.limits(),
        ))
    })?;
    let notice = |own: &check::Notice| {
        let run = own
            .trace
            .as_ref()
            .map(|trace| run_for_the_page(&model, "The shortest run that leads there", trace));
        json!({ "message": sentence(&own.diagnostic), "run": run })
    };
    Ok(json!({
        "facts": outcome.size.as_ref().map_or("not checked".to_owned(), |size| size_text(size, false)),
        "notices": outcome.notices.iter().map(notice).collect::<Value>(),
        "answers": outcome.answers.iter().map(|own| answer(&model, &outcome, own)).collect::<Value>(),
    }))
}

pub fn product(document: &Document, Keeping { keep }: Keeping, job: &Job) -> Reply {
    let (mut model, sources) = document.read()?;
    model.properties.clear();
    let request = Request { reduce: !keep.is_empty(), keep, form: Some(Form::Embedded) };
    let (outcome, svg) = with_subject(&model, &sources, job, |subject, options| {
        let in_its_own_terms =
            |error: crate::base::Diagnostic| match error.message.split_once("it has") {
                Some((_, size)) => format!(
                    "The graph has{size}. Name a few signals to keep, and it is reduced to them."
                ),
                None => sentence(&error).replace("--keep: ", ""),
            };
        request.run(&model, subject, &options, &job.limits()).map_err(in_its_own_terms)
    })?;
    trouble(&outcome)?;
    Ok(json!({ "svg": svg, "facts": outcome.size.map(|size| size_text(&size, false)) }))
}
