//! Leaves out the evidence that cannot be written within the limits. Verdicts stand.

use super::analysis::Analysis;
use super::{Branch, Outcome, PropertyResult, wording};
use crate::base::limits::Stop;
use crate::engine::answer::{Caveat, Obstacle};
use crate::model::semantics::Trace;

/// So many values are written in a few milliseconds, so they are kept even after a limit is reached.
pub const FEW_VALUES: u64 = 200_000;

/// How many values a trace has in some form.
pub type TraceSize = fn(&Trace) -> u64;

/// The size of a trace as it is held in memory and stored.
pub fn held_values(trace: &Trace) -> u64 {
    trace.states.len() as u64 * (trace.names.len() as u64 + 1)
}

fn size_of_tree(root: &Branch, size: TraceSize) -> u64 {
    let (mut pending, mut total) = (vec![root], 0);
    while let Some(branch) = pending.pop() {
        total += branch.run.as_ref().map_or(0, size);
        pending.extend(branch.children.iter().map(|(_, child)| child));
    }
    total
}

fn size_of_answer(answer: &PropertyResult, size: TraceSize) -> u64 {
    let traces = answer.counterexamples.iter().map(|run| size(&run.trace));
    let traces = traces.chain(answer.parting.iter().map(|parting| size(&parting.other)));
    traces.chain(answer.tree.iter().map(|root| size_of_tree(root, size))).sum()
}

/// The size of all traces together.
pub fn size_of_evidence(outcome: &Outcome, analysis: Option<&Analysis>, size: TraceSize) -> u64 {
    let of_analysis = analysis.into_iter().flat_map(|analysis| {
        let of_findings = analysis.findings.iter().flat_map(|finding| &finding.traces);
        of_findings.chain(analysis.overlaps.iter().flat_map(|overlap| &overlap.trace))
    });
    let others = outcome.notices.iter().flat_map(|notice| &notice.trace).chain(of_analysis);
    let others = others
        .chain(outcome.computes.iter().flat_map(|computed| &computed.run).map(|run| &run.trace));
    outcome.answers.iter().map(|answer| size_of_answer(answer, size)).chain(others.map(size)).sum()
}

/// Keeps evidence of at most [`FEW_VALUES`] in all, and gives `stop` as the reason for the rest.
pub fn trim_evidence(
    outcome: &mut Outcome,
    analysis: Option<&mut Analysis>,
    size: TraceSize,
    stop: Stop,
) {
    let mut room = FEW_VALUES;
    let mut fits = |values: u64| room.checked_sub(values).map(|left| room = left).is_some();
    let add_reason = |text: &mut Option<String>| {
        let reason = wording::reason(Caveat::NoTrace(Obstacle::Stopped(stop)));
        *text = Some(text.take().map_or(String::new(), |earlier| earlier + "; ") + &reason);
    };
    for answer in &mut outcome.answers {
        if !fits(size_of_answer(answer, size)) {
            (answer.counterexamples, answer.tree, answer.stop) = (Vec::new(), None, Some(stop));
            answer.parting = None;
            add_reason(&mut answer.reason);
        }
    }
    for computed in &mut outcome.computes {
        if computed.run.take_if(|run| !fits(size(&run.trace))).is_some() {
            add_reason(&mut computed.untraced);
        }
    }
    for notice in &mut outcome.notices {
        if notice.trace.take_if(|trace| !fits(size(trace))).is_some() {
            add_reason(&mut notice.diagnostic.help);
        }
    }
    let Some(analysis) = analysis else { return };
    for finding in &mut analysis.findings {
        if !fits(finding.traces.iter().map(size).sum()) {
            finding.traces.clear();
            add_reason(&mut finding.untraced);
        }
    }
    for overlap in &mut analysis.overlaps {
        overlap.trace.take_if(|trace| !fits(size(trace)));
    }
}
