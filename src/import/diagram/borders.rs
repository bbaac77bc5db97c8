//! Splits each transition at the borders of the concurrent regions that it crosses, since each such
//! region is a machine of its own.
//!
//! On the way in, the outer part enters the concurrent state by an entrance, and the inner part
//! starts at that entrance. On the way out, the inner part ends at a departure, for which the outer
//! part waits.

use rustc_hash::FxHashSet;

use super::chart::{Chart, RegionId, TransitionKind, VertexId, VertexKind};
use super::label::TransitionLabel;
use super::unsupported;
use crate::base::Diagnostics;

/// The regions of concurrent states in which a vertex lies, each with its state, the outermost first.
fn concurrent_regions(chart: &Chart, vertex: VertexId) -> Vec<(VertexId, RegionId)> {
    let outward = [vertex].into_iter().chain(chart.ancestors(vertex));
    let mut regions: Vec<_> = outward
        .filter_map(|inner| Some((chart.parent(inner)?, chart.vertices[inner].region)))
        .filter(|&(state, _)| chart.is_concurrent(state))
        .collect();
    regions.reverse();
    regions
}

fn split_on_entry(chart: &mut Chart, at: usize, (state, region): (VertexId, RegionId)) {
    let (number, outer) = (chart.unused_entrance(state), &mut chart.transitions[at]);
    let (to, entrance, span) =
        (outer.to.replace(state), outer.entrance.replace(number), outer.span);
    if outer.kind == TransitionKind::Local && outer.from == state {
        outer.to = None;
    }
    let start = chart.add_entrance(region, number, VertexKind::Choice, span);
    chart.connect(start, to, TransitionLabel::default(), span).entrance = entrance;
}

fn split_on_exit(chart: &mut Chart, at: usize, (state, region): (VertexId, RegionId)) {
    let (name, span) =
        (format!("Leaving {}", chart.vertices[state].name), chart.transitions[at].span);
    let departure = chart.add_vertex(&name, VertexKind::Departure, region, span);
    let inner = &mut chart.transitions[at];
    let (to, entrance) = (inner.to.replace(departure), inner.entrance.take());
    let (effects, kind) = (std::mem::take(&mut inner.label.effects), inner.kind);
    let outer = chart.connect(state, to, TransitionLabel { effects, ..Default::default() }, span);
    (outer.kind, outer.entrance, outer.departure) = (kind, entrance, Some(departure));
}

/// Whether the way on from `start` depends on a guard or an event before it reaches a state.
fn is_guarded(chart: &Chart, start: VertexId) -> bool {
    let (mut pending, mut seen) = (vec![start], FxHashSet::default());
    while let Some(vertex) = pending.pop() {
        if chart.vertices[vertex].kind == VertexKind::Choice && seen.insert(vertex) {
            if chart.outgoing(vertex).any(|branch| branch.label.has_condition()) {
                return true;
            }
            pending.extend(chart.outgoing(vertex).filter_map(|branch| branch.to));
        }
    }
    false
}

/// A transition that cannot be split is left as it is, for `normalize` to report.
pub fn split_transitions(chart: &mut Chart, diagnostics: &mut Diagnostics) {
    // The parts that a split adds are split in their turn.
    for at in 0.. {
        let Some(transition) = chart.transitions.get(at) else { break };
        let Some(to) = transition.to else { continue };
        let [left, entered] = [transition.from, to].map(|end| concurrent_regions(chart, end));
        let shared = left.iter().zip(&entered).take_while(|(a, b)| a == b).count();
        let (left, entered) = (&left[shared..], &entered[shared..]);
        let can_leave =
            matches!(chart.vertices[transition.from].kind, VertexKind::State | VertexKind::Choice);
        match (left, entered) {
            _ if left.iter().chain(entered).any(|&(_, region)| chart.regions[region].is_branch) => {
            }
            ([(from, _), ..], [(to, _), ..]) if from == to => {}
            ([.., innermost], _) if can_leave => split_on_exit(chart, at, *innermost),
            ([], [outermost, ..]) => split_on_entry(chart, at, *outermost),
            _ => {}
        }
    }
    chart.finish();
    // The second part is taken a step after the first, when it is too late to test anything.
    let entrances = chart.regions.iter().flat_map(|region| region.entrances.values());
    let inward = entrances.flat_map(|&start| chart.outgoing(start));
    let inward = inward.filter(|part| chart.vertices[part.from].kind == VertexKind::Choice);
    let outward = chart.transitions.iter().filter(|part| part.departure.is_some());
    for part in inward.chain(outward).filter(|part| part.to.is_some_and(|to| is_guarded(chart, to)))
    {
        unsupported(
            diagnostics,
            part.span,
            "a guard just beyond the border of a concurrent region",
        );
    }
}
