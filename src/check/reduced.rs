//! `--reduce`: checks the properties that reduction preserves on the reduced machines, and the
//! others on the original ones.

use super::conclude::{stopped_while_lowering, unchecked};
use super::{
    Engines, Notice, Options, Outcome, PROBE, PropertyResult, Subject, check, check_transformed,
};
use crate::base::cancellation::enforcing;
use crate::base::limits::Limits;
use crate::base::{Diagnostic, Severity, Sources};
use crate::engine::bdd::Strategy;
use crate::engine::reduce::{
    Equivalence, GivenUp, Reduced, Reduction, ReductionRequest, SignalsOnly, preserving, reduce,
};
use crate::model::semantics::replay_of;
use crate::model::{
    Atom, Fairness, NO_DEADLOCK, Network, Phase, Property, Verdict, no_deadlock, signals_in,
};
use crate::system::lower_machines;

/// No verdict needs the last phase, so it gets only this much work, for the count of classes.
const LAST_PHASE_ALLOWANCE: u64 = 1_000_000;
/// The work for a search of the original model for shorter runs, and for critical trees.
const SHORTEST_RUNS_ALLOWANCE: u64 = 2_000_000;

/// The property that the assumption of a phase holds in every step.
fn assumption_as_property(phase: &Phase) -> Option<Property<Atom>> {
    let assumption = phase.assumption.as_ref()?;
    let (name, formula, span) =
        (phase.name.clone(), assumption.guard.clone().always(), Some(assumption.span));
    Some(Property { name, formula, span, fairness: Fairness::None, ..no_deadlock() })
}

/// Checks the assumptions of its phases on `model`, with no other property.
fn check_assumptions(
    model: &Network,
    sources: &Sources,
    options: &Options<'_>,
    limits: &Limits,
) -> Outcome {
    let properties = model.phases.iter().filter_map(assumption_as_property).collect();
    let model = Network { properties, distances: Vec::new(), ..model.clone() };
    match enforcing(&limits.unpaced(), || lower_machines(&model)) {
        Err(stop) => Outcome::unread(stop),
        Ok(mut system) => {
            // They speak of finite runs.
            system.fairness = Default::default();
            system.behaviour.time = None;
            let options = Options {
                threads: options.threads,
                traces: options.traces,
                ..Options::plain(Engines::usual(&system, None, false))
            };
            check(
                Subject { system: &system, model: &*replay_of(&model), sources },
                &options,
                limits,
            )
        }
    }
}

/// `None` if the assumptions of the user's phases hold. Otherwise an outcome with the error, or with
/// the limit that has kept them from being proved.
///
/// They are proved on the reduced model. That is not circular: up to the first step that breaks one,
/// it does all that the original does.
pub fn refute_assumptions(
    original: Subject<'_>,
    model: &Network,
    reduced: &Reduced,
    options: &Options<'_>,
    limits: &Limits,
) -> Option<Outcome> {
    if reduced.model.phases.is_empty() {
        return None;
    }
    let is_broken = |answer: &&PropertyResult| {
        answer.verdict == Verdict::Fails
            && reduced.model.phases.iter().any(|phase| phase.name == answer.name)
    };
    let proof = check_assumptions(
        &reduced.model,
        original.sources,
        &Options { traces: false, ..options.clone() },
        limits,
    );
    if !proof.has_errors() && !proof.answers.iter().any(|answer| is_broken(&answer)) {
        return proof.stop.map(|stop| unchecked(original, options, Some(stop)));
    }
    // The step that breaks it has been left out of the reduced model, so the run comes from the original.
    let refutation = check_assumptions(
        model,
        original.sources,
        &Options { traces: true, ..options.clone() },
        limits,
    );
    let broken = refutation.answers.iter().find(is_broken).or(proof.answers.iter().find(is_broken));
    let Some(answer) = broken.filter(|_| !refutation.has_errors()) else {
        let notices = if refutation.has_errors() { refutation.notices } else { proof.notices };
        return Some(Outcome { notices, ..Outcome::default() });
    };
    let phase = model.phases.iter().find(|phase| phase.name == answer.name)?;
    let place =
        phase.assumption.as_ref().map(|assumption| original.sources.locate(assumption.span));
    let message = format!("the assumption of the phase `{}` does not hold", phase.name);
    let trace = answer.counterexamples.first().map(|run| run.trace.clone());
    let notice = Notice { trace, ..Diagnostic::new(Severity::Error, message, place).into() };
    Some(Outcome { notices: vec![notice], ..Outcome::default() })
}

/// Checks the properties of `reduced.model`, with evidence in the machines of `original`.
pub fn check_phases(
    original: Subject<'_>,
    model: &Network,
    reduced: &Reduced,
    options: &Options<'_>,
    limits: &Limits,
) -> Outcome {
    if let Some(refusal) = refute_assumptions(original, model, reduced, options, limits) {
        return refusal;
    }
    let reduction =
        match enforcing(&limits.unpaced(), || Reduction::new(model, original.system, reduced)) {
            Ok(reduction) => reduction,
            Err(stop) => return stopped_while_lowering(reduced.model.properties.iter(), stop),
        };
    let subject = Subject { system: &reduction.system, ..original };
    let engines = Engines::usual(subject.system, None, false);
    let options = Options { count: false, depth: false, engines, ..options.clone() };
    let mut outcome = check_transformed(subject, &[&reduction], &options, limits);
    // These count classes, not states.
    outcome.size = outcome.size.and(unchecked(original, &options, None).size);
    outcome.deciders.retain(|(name, _)| outcome.answers.iter().any(|answer| answer.name == *name));
    outcome.effort.order = Default::default();
    outcome.notices.extend(reduced.given_up.iter().map(|GivenUp { name, span, why }| {
        let place = Some(original.sources.locate(*span));
        Notice::from(Diagnostic::new(Severity::Warning, format!("the phase `{name}` {why}"), place))
    }));
    outcome
}

/// A shortest run of a quotient need not stand for a shortest run of the model, and gives no critical
/// tree. So where the original model is small enough, the evidence comes from that.
fn improve_evidence(
    original: Subject<'_>,
    outcome: &mut Outcome,
    options: &Options<'_>,
    limits: &Limits,
) {
    let has_evidence = |answer: &&mut PropertyResult| {
        !answer.counterexamples.is_empty() || options.traces && answer.verdict == Verdict::Fails
    };
    let mut answers = Vec::from_iter(outcome.answers.iter_mut().filter(has_evidence));
    if answers.is_empty() {
        return;
    }
    let mut system = original.system.clone();
    system
        .specification
        .claims
        .retain(|claim| answers.iter().any(|answer| answer.name == claim.property.name));
    system.specification.distances.clear();
    let options = Options {
        count: false,
        depth: false,
        engines: Engines::only(vec![Strategy::first()]),
        ..options.clone()
    };
    let direct = check(
        Subject { system: &system, ..original },
        &options,
        &limits.allowing(SHORTEST_RUNS_ALLOWANCE),
    );
    for found in direct
        .answers
        .into_iter()
        .filter(|found| !found.counterexamples.is_empty() && found.stop.is_none())
    {
        if let Some(answer) = answers
            .iter_mut()
            .find(|answer| answer.name == found.name && answer.verdict == found.verdict)
        {
            (answer.counterexamples, answer.tree, answer.reason, answer.stop) =
                (found.counterexamples, found.tree, found.reason, None);
        }
    }
}

/// Checks all properties of `selected`, which is `model` with fewer of them, after one reduction.
fn check_under(
    equivalence: Equivalence,
    [model, selected]: [&Network; 2],
    original: Subject<'_>,
    options: &Options<'_>,
    limits: &Limits,
) -> Outcome {
    let rewritten = SignalsOnly::new(selected, &[]);
    let request = ReductionRequest::new(signals_in(rewritten.model.formulas()), equivalence);
    let mut reduced = match reduce(&rewritten, &request, limits) {
        Ok(reduced) => reduced,
        Err(stop) => return unchecked(original, options, Some(stop)),
    };
    let mut outcome = check_phases(original, model, &reduced, options, limits);
    if reduced.hides_steps() {
        improve_evidence(original, &mut outcome, options, limits);
    }
    outcome.answers.iter_mut().for_each(|answer| answer.equivalence = Some(equivalence));
    _ = reduced.finish([usize::MAX, 0], &limits.allowing(LAST_PHASE_ALLOWANCE));
    Outcome { reduction: Some(reduced.summary), ..outcome }
}

pub fn check_reduced(
    model: &Network,
    sources: &Sources,
    options: &Options<'_>,
    limits: &Limits,
) -> Outcome {
    let mut system = match enforcing(&limits.unpaced(), || lower_machines(model)) {
        Ok(system) => system,
        Err(stop) => return stopped_while_lowering(model.properties.iter(), stop),
    };
    let (has_edge_fairness, replay) = (!system.fairness.of_edges.is_empty(), replay_of(model));
    let preserved = |property: &Property<Atom>| preserving(property, model, has_edge_fairness);
    // The probes are told apart by their order, so they are all checked together.
    let probes = model.properties.iter().filter(|property| property.name == PROBE);
    let of_probes = probes.map(preserved).find(|found| *found != Ok(Equivalence::Stuttering));
    let route = |property: &Property<Atom>| {
        of_probes.filter(|_| property.name == PROBE).unwrap_or_else(|| preserved(property))
    };
    let mut selections =
        Vec::from_iter([Equivalence::Stuttering, Equivalence::Strong].map(|equivalence| {
            let mut selected = model.clone();
            selected.properties.retain(|property| route(property) == Ok(equivalence));
            (equivalence, selected)
        }));
    // With no property to keep, the strong one still looks for faults and mistakes.
    let is_needed = selections[0].1.properties.is_empty();
    selections.retain(|(equivalence, selected)| {
        !selected.properties.is_empty() || is_needed && *equivalence == Equivalence::Strong
    });
    let mut outcome: Option<Outcome> = None;
    for (equivalence, selected) in &selections {
        if outcome.as_ref().is_none_or(|earlier| !earlier.has_errors()) {
            let subject = Subject { system: &system, model: &*replay, sources };
            let part = check_under(*equivalence, [model, selected], subject, options, limits);
            outcome = Some(merged(outcome.unwrap_or_default(), part));
        }
    }
    let mut outcome = outcome.unwrap_or_default();
    let is_left = |number: usize| route(&model.properties[number]).is_err();
    system.specification.claims.retain(|claim| is_left(claim.number));
    if !outcome.has_errors()
        && (options.count || !system.specification.claims.is_empty() || !model.distances.is_empty())
    {
        let rest = check(Subject { system: &system, model: &*replay, sources }, options, limits);
        outcome = merged(outcome, rest);
    }
    let position = |answer: &PropertyResult| {
        model.properties.iter().position(|property| property.name == answer.name)
    };
    for answer in &mut outcome.answers {
        answer.unreduced = position(answer)
            .and_then(|position| route(&model.properties[position]).err())
            .map(str::to_owned);
    }
    outcome.answers.sort_by_cached_key(|answer| (answer.name != NO_DEADLOCK, position(answer)));
    outcome
}

/// Each answer comes from `later`, unless only `earlier` has decided it.
fn merged(earlier: Outcome, mut later: Outcome) -> Outcome {
    let is_new = |notice: &Notice| {
        later.notices.iter().all(|other| other.diagnostic.message != notice.diagnostic.message)
    };
    let notices: Vec<Notice> = earlier.notices.into_iter().filter(is_new).collect();
    later.notices.extend(notices);
    if later.has_errors() {
        return Outcome { reduction: None, ..later };
    }
    for answer in earlier.answers {
        match later.answers.iter_mut().find(|other| other.name == answer.name) {
            Some(other) if other.verdict == Verdict::Unknown => *other = answer,
            Some(_) => {}
            None => later.answers.push(answer),
        }
    }
    later.deciders.extend(earlier.deciders);
    let reduction = match (earlier.reduction, later.reduction.take()) {
        (Some(mut first), Some(second)) => {
            first.rows.splice(..0, second.rows);
            Some(first)
        }
        (first, second) => first.or(second),
    };
    Outcome { reduction, stop: later.stop.or(earlier.stop), ..later }
}
