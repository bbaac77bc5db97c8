//! `csmv solve` as an outcome, in which each requirement on a measure is a property.

use super::conclude::undecided;
use super::{Notice, Outcome, PropertyResult};
use crate::base::limits::Limits;
use crate::base::{Diagnostic, Severity, Sources};
use crate::model::{Fairness, Measure, Network, Verdict};
use crate::solve::{Refusal, SolveRequest, Value, solve};

/// `values` are the measure's, or else its minimum and its maximum.
fn requirement_result(
    Measure { name, requirement, .. }: &Measure,
    values: &[Value],
) -> PropertyResult {
    let extremes = [&values[0], &values[values.len() - 1]];
    let verdict = requirement.verdict(extremes.map(Value::range));
    let reason = values.iter().find_map(|value| value.reason.clone());
    let reason = reason.unwrap_or_else(|| {
        "the limit lies between the bounds, so the value is very close to it or equal; move the limit a little".to_owned()
    });
    let means = values.iter().filter_map(|value| Some(format!("{:.6e}", value.mean()?)));
    let means = Vec::from_iter(means).join(" to ");
    PropertyResult {
        verdict,
        description: (!means.is_empty()).then(|| format!("Its value is {means}.")),
        reason: (verdict == Verdict::Unknown).then_some(reason),
        ..undecided(name, &requirement.text(), Fairness::None)
    }
}

pub fn solve_measures(
    model: &Network,
    sources: &Sources,
    request: &SolveRequest,
    limits: &Limits,
    progress: &(dyn Fn(&str) + Sync),
) -> Outcome {
    let mut outcome = Outcome { model: Some(model.name.clone()), ..Outcome::default() };
    let mut solution = match solve(model, request, limits, progress) {
        Ok(solution) => solution,
        Err(Refusal::Stopped(stop)) => return Outcome::unread(stop),
        Err(Refusal::Error { span, message, help }) => {
            let error =
                Diagnostic::new(Severity::Error, message, span.map(|span| sources.locate(span)));
            return Outcome { notices: vec![error.with_help(help).into()], ..outcome };
        }
    };
    let warning = |(span, message)| {
        Notice::from(Diagnostic::new(Severity::Warning, message, Some(sources.locate(span))))
    };
    outcome.notices.extend(std::mem::take(&mut solution.warnings).into_iter().map(warning));
    let unsolved = [Value::unknown("only `simulate` measures a latency")];
    for measure in model.extension.measures.iter().filter(|measure| measure.requirement.is_given())
    {
        let solved = solution.measures.iter().find(|solved| solved.name == measure.name);
        outcome
            .answers
            .push(requirement_result(measure, solved.map_or(&unsolved, |solved| &solved.values)));
    }
    outcome.stop =
        solution.measures.iter().flat_map(|measure| &measure.values).find_map(|value| value.stop);
    (outcome.effort.strategy, outcome.effort.phases) =
        ("Markov".to_owned(), std::mem::take(&mut solution.phases));
    Outcome { solution: Some(solution), ..outcome }
}
