//! `--reduce`: checks the properties that reduction preserves on the reduced machines, and the
//! others on the original ones.

use std::collections::BTreeSet;

use super::conclude::{stopped_while_lowering, unchecked};
use super::{Engines, Notice, Options, Outcome, PropertyResult, Subject, check, check_transformed};
use crate::base::cancellation::enforcing;
use crate::base::limits::Limits;
use crate::base::{Diagnostic, Severity, Sources};
use crate::engine::reduce::{Reduced, Reduction, SignalsOnly, obstacle, reduce};
use crate::model::semantics::replay_of;
use crate::model::{
    Atom, Fairness, NO_DEADLOCK, NO_FAULT, NO_TIME_LOCK, Network, Property, SignalId, Verdict,
    signals_in,
};
use crate::system::lower_machines;
use crate::system::transform::Transformation;

/// No verdict needs the last phase, so it gets only this much work, for the count of classes.
const LAST_PHASE_ALLOWANCE: u64 = 300_000;

/// Why reduction could change a property's verdict.
fn obstacle_to_reduction(
    property: &Property<Atom>,
    model: &Network,
    has_edge_fairness: bool,
) -> Option<&'static str> {
    let rests_on_edges = has_edge_fairness && property.fairness == Fairness::Strong;
    if model.is_extended() {
        Some("phases take no data, delays or interleaving")
    } else if rests_on_edges && property.formula.depends_on_fairness() {
        Some("it is liveness under edge fairness")
    } else if rests_on_edges && !model.constraints.is_empty() {
        Some("`<fair>` must be met under edge fairness")
    } else {
        obstacle(&property.formula, true)
    }
}

/// Checks the properties of `reduced.model`, with evidence in the machines of `original`.
pub fn check_phases(
    original: Subject<'_>,
    model: &Network,
    reduced: &Reduced,
    options: &Options<'_>,
    limits: &Limits,
) -> Outcome {
    let reduction = match enforcing(&limits.unpaced(), || Reduction::new(model, reduced)) {
        Ok(reduction) => reduction,
        Err(stop) => return stopped_while_lowering(reduced.model.properties.iter(), stop),
    };
    let subject = Subject { system: reduction.system(), ..original };
    let engines = Engines::usual(subject.system, None, false);
    let options = Options { count: false, depth: false, engines, ..options.clone() };
    let mut outcome = check_transformed(subject, &[&reduction], &options, limits);
    // These count classes, not states.
    outcome.size = outcome.size.and(unchecked(original, &options, None).size);
    outcome.deciders.retain(|(name, _)| outcome.answers.iter().any(|answer| answer.name == *name));
    outcome.effort.order = Default::default();
    outcome.notices.extend(reduced.given_up.iter().map(|(name, span)| {
        let message = format!("the phase `{name}` grows, so its machines are left as they are");
        Notice::from(Diagnostic::new(
            Severity::Warning,
            message,
            Some(original.sources.locate(*span)),
        ))
    }));
    outcome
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
    let has_edge_fairness = !system.fairness.of_edges.is_empty();
    let reason =
        |property: &Property<Atom>| obstacle_to_reduction(property, model, has_edge_fairness);
    let replay = replay_of(model);
    let mut rewritten = SignalsOnly::new(model, &[]);
    rewritten.model.properties.retain(|property| reason(property).is_none());
    let formulas = rewritten.model.properties.iter().map(|property| &property.formula);
    let kept: BTreeSet<SignalId> = signals_in(formulas);
    let subject = Subject { system: &system, model: &*replay, sources };
    let mut outcome = match reduce(&rewritten, &kept, limits) {
        Ok(mut reduced) => {
            let outcome = check_phases(subject, model, &reduced, options, limits);
            _ = reduced.finish(&kept, usize::MAX, 0, &limits.allowing(LAST_PHASE_ALLOWANCE));
            Outcome { reduction: Some(reduced.summary), ..outcome }
        }
        Err(stop) => return unchecked(subject, options, Some(stop)),
    };
    let mut reasons = model.properties.iter().map(reason);
    system.specification.claims.retain(|_| reasons.next().flatten().is_some());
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
            .and_then(|position| reason(&model.properties[position]))
            .map(str::to_owned);
    }
    outcome.answers.sort_by_cached_key(|answer| (answer.name != NO_DEADLOCK, position(answer)));
    outcome
}

fn merged(reduced: Outcome, mut rest: Outcome) -> Outcome {
    let is_new = |notice: &Notice| {
        rest.notices.iter().all(|other| other.diagnostic.message != notice.diagnostic.message)
    };
    let notices: Vec<Notice> = reduced.notices.into_iter().filter(is_new).collect();
    rest.notices.extend(notices);
    if rest.has_errors() {
        return rest;
    }
    for answer in reduced.answers {
        let is_in_both = [NO_FAULT, NO_TIME_LOCK].contains(&answer.name.as_str());
        match rest.answers.iter_mut().find(|unreduced| is_in_both && unreduced.name == answer.name)
        {
            Some(unreduced) if unreduced.verdict == Verdict::Unknown => *unreduced = answer,
            Some(_) => {}
            None => rest.answers.push(answer),
        }
    }
    rest.deciders.extend(reduced.deciders);
    Outcome { reduction: reduced.reduction, stop: rest.stop.or(reduced.stop), ..rest }
}
