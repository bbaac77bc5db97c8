//! An outcome before anything is decided, and after the work has ended or been stopped.

use super::{Answer, Computed, Options, Outcome, Size, Subject};
use crate::base::limits::Stop;
use crate::model::{Fairness, NO_FAULT, Verdict};
use crate::system::{Claim, Dialect};

fn unanswered(name: &str, formula: &str, fairness: Fairness) -> Answer {
    Answer {
        name: name.to_owned(),
        description: None,
        formula: formula.to_owned(),
        fairness,
        expected: Verdict::Holds,
        verdict: Verdict::Unknown,
        reason: None,
        needs_fair_choice: false,
        vacuous: None,
        counterexamples: Vec::new(),
        failing_starts: None,
        unreduced: None,
        sentence: None,
        tree: None,
        subformulas: Vec::new(),
        denies_vacuity: false,
    }
}

pub fn blank(subject: Subject<'_>) -> (Outcome, Option<Answer>) {
    let system = subject.system;
    let answer = |Claim { property, unsupported, .. }: &Claim| Answer {
        reason: unsupported.clone(),
        description: property.description.clone(),
        sentence: property.sentence.clone(),
        expected: property.expected,
        ..unanswered(&property.name, &property.text, property.fairness)
    };
    let parts = if system.dialect == Dialect::Machines {
        (system.variables.machines, "machine".to_owned())
    } else {
        (system.variables.state.len(), "variable".to_owned())
    };
    let size = Size { parts, all_states: system.variables.all_states(), ..Size::default() };
    let outcome = Outcome {
        size: Some(size),
        answers: system.specification.claims.iter().map(answer).collect(),
        ..Outcome::default()
    };
    (
        outcome,
        system.behaviour.fault.map(|_| unanswered(NO_FAULT, "no step is a fault", Fairness::None)),
    )
}

pub fn completed(
    mut outcome: Outcome,
    no_fault: Option<Answer>,
    subject: Subject<'_>,
    options: &Options<'_>,
    stop: Option<Stop>,
) -> Outcome {
    if let Some(stop) = stop {
        let open = subject.system.specification.distances[outcome.computes.len()..].iter();
        outcome.computes.extend(open.map(|open| Computed {
            name: open.name.clone(),
            formula: open.text.clone(),
            steps: Err(stop),
        }));
    }
    outcome.stop = stop.or(outcome.stop);
    let built_in = outcome
        .answers
        .iter()
        .take_while(|answer| answer.name == crate::model::NO_DEADLOCK)
        .count();
    outcome.answers.splice(built_in..built_in, no_fault);
    for answer in outcome.answers.iter_mut().filter(|answer| answer.verdict == Verdict::Unknown) {
        answer.reason = answer.reason.take().or(stop.map(|stop| stop.to_string()));
    }
    let is_counted = outcome.size.as_ref().is_some_and(|size| size.deadlocks.is_some());
    outcome.uncounted = stop.filter(|_| options.count && !is_counted);
    if outcome.has_errors() {
        return Outcome { notices: outcome.notices, ..Outcome::default() };
    }
    outcome
}

/// The outcome for a model that hit a limit before its search could begin.
pub fn stopped(subject: Subject<'_>, options: &Options<'_>, stop: Option<Stop>) -> Outcome {
    let (outcome, no_fault) = blank(subject);
    completed(outcome, no_fault, subject, options, stop)
}
