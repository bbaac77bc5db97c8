//! Rewrites the pseudostates that a chart has no kind for. Each starts as a `Choice`.
//!
//! An entry or exit point stays one, just outside its state. A fork becomes the default entry of a
//! concurrent state, and a join its completion, since no transition may cross the border of a region.

use rustc_hash::FxHashSet;

use crate::base::{Diagnostics, Span};
use crate::import::diagram::chart::{Chart, RegionId, Transition, VertexId, VertexKind};
use crate::import::diagram::label::TransitionLabel;
use crate::import::diagram::unsupported;

#[derive(Clone, Copy, PartialEq)]
pub enum Pseudostate {
    /// With its state.
    EntryPoint(VertexId),
    ExitPoint(VertexId),
    Fork,
    Join,
}

/// A construct that is not supported, and its place.
type Refusal = (Span, &'static str);

/// The positions of the transitions that pass `test`.
fn transitions(chart: &Chart, test: impl Fn(&Transition) -> bool) -> Vec<usize> {
    (0..chart.transitions.len()).filter(|&at| test(&chart.transitions[at])).collect()
}

fn is_inside(chart: &Chart, vertex: VertexId, state: VertexId) -> bool {
    chart.ancestors(vertex).any(|ancestor| ancestor == state)
}

fn is_unconditional(transition: &Transition) -> bool {
    !transition.label.has_condition() && !transition.label.is_else
}

/// The vertices of one kind in a region.
fn members(chart: &Chart, region: RegionId, kind: VertexKind) -> Vec<VertexId> {
    let vertices = (0..).map(VertexId::from_index).zip(&chart.vertices);
    let found = vertices.filter(|(_, vertex)| vertex.region == region && vertex.kind == kind);
    found.map(|(id, _)| id).collect()
}

/// The state outside of which `bar` lies, if each of the `ends` lies directly in another of its
/// regions.
fn concurrent_state(chart: &Chart, bar: VertexId, ends: &[VertexId]) -> Option<VertexId> {
    let (state, mut regions) = (chart.parent(*ends.first()?)?, FxHashSet::default());
    let is_apart = |&end: &VertexId| {
        chart.parent(end) == Some(state) && regions.insert(chart.vertices[end].region)
    };
    (ends.iter().all(is_apart) && !is_inside(chart, bar, state)).then_some(state)
}

fn connect_point(
    chart: &mut Chart,
    point: VertexId,
    state: VertexId,
    is_entry: bool,
) -> Result<(), Refusal> {
    let (mut is_reached, mut is_left) = (false, false);
    for transition in &chart.transitions {
        let Some(to) = transition.to else { continue };
        let from = transition.from;
        is_reached |= to == point;
        is_left |= from == point;
        let is_on_the_wrong_side = if is_entry {
            to == point && is_inside(chart, from, state)
                || from == point && to != state && !is_inside(chart, to, state)
        } else {
            to == point && from != state && !is_inside(chart, from, state)
        };
        if is_on_the_wrong_side {
            return Err((
                transition.span,
                "a transition on the wrong side of an entry or exit point",
            ));
        }
    }
    let span = chart.vertices[point].span;
    if !is_left && is_reached && !is_entry {
        return Err((span, "an exit point that no transition leaves"));
    } else if !is_left {
        chart.connect(point, Some(state), TransitionLabel::default(), span);
    }
    Ok(())
}

fn replace_fork(chart: &mut Chart, fork: VertexId) -> Result<(), Refusal> {
    let (span, arrows) =
        (chart.vertices[fork].span, transitions(chart, |arrow| arrow.from == fork));
    let targets: Vec<_> = arrows.iter().filter_map(|&at| chart.transitions[at].to).collect();
    let state = concurrent_state(chart, fork, &targets)
        .ok_or((span, "a `fork` that does not lead directly into the regions of one state"))?;
    // From the last, so that a removal moves none that is still to come.
    for at in arrows.into_iter().rev() {
        let arrow = &chart.transitions[at];
        let Some(target) = arrow.to.filter(|_| is_unconditional(arrow)) else {
            return Err((arrow.span, "a trigger or a guard on a transition from a fork"));
        };
        let region = chart.vertices[target].region;
        let initials = members(chart, region, VertexKind::Initial);
        let starts = transitions(chart, |start| initials.contains(&start.from));
        let is_alike = |start: &Transition| {
            start.to == arrow.to
                && is_unconditional(start)
                && start.label.effects == arrow.label.effects
        };
        match starts[..] {
            [] if initials.is_empty() => {
                chart.transitions[at].from = chart.add_vertex("", VertexKind::Initial, region, span)
            }
            [start] if is_alike(&chart.transitions[start]) => _ = chart.transitions.remove(at),
            _ => {
                return Err((arrow.span, "a fork that differs from a region's initial transition"));
            }
        }
    }
    chart.connect(fork, Some(state), TransitionLabel::default(), span);
    Ok(())
}

fn replace_join(chart: &mut Chart, join: VertexId) -> Result<(), Refusal> {
    let span = chart.vertices[join].span;
    let arrows = transitions(chart, |arrow| arrow.to == Some(join));
    let sources: Vec<_> = arrows.iter().map(|&at| chart.transitions[at].from).collect();
    let state = concurrent_state(chart, join, &sources)
        .filter(|&state| chart.vertices[state].regions.len() == sources.len())
        .ok_or((span, "a `join` that does not come directly from each region of one state"))?;
    if !transitions(chart, |other| other.from == state && !other.label.has_trigger()).is_empty() {
        return Err((span, "a join from a state that also has a transition without a trigger"));
    }
    for (at, source) in arrows.into_iter().zip(sources) {
        let (arrow, vertex) = (&chart.transitions[at], &chart.vertices[source]);
        let region = vertex.region;
        if !is_unconditional(arrow) {
            return Err((arrow.span, "a trigger or a guard on a transition to a join"));
        } else if transitions(chart, |other| other.from == source).len() > 1
            || !vertex.during.is_empty()
        {
            return Err((arrow.span, "a join from a state that does more than wait for it"));
        } else if !members(chart, region, VertexKind::Final).is_empty() {
            return Err((
                arrow.span,
                "a join from a region that has a final state or another join",
            ));
        }
        chart.transitions[at].to = Some(chart.add_vertex("", VertexKind::Final, region, span));
    }
    if let Some(&at) = transitions(chart, |on| on.from == join && on.label.has_trigger()).first() {
        return Err((chart.transitions[at].span, "a trigger on the transition from a join"));
    }
    chart.connect(state, Some(join), TransitionLabel::default(), span);
    Ok(())
}

pub fn rewrite(
    chart: &mut Chart,
    pseudostates: &[(VertexId, Pseudostate)],
    diagnostics: &mut Diagnostics,
) {
    for &(vertex, pseudostate) in pseudostates {
        let outcome = match pseudostate {
            Pseudostate::EntryPoint(state) => connect_point(chart, vertex, state, true),
            Pseudostate::ExitPoint(state) => connect_point(chart, vertex, state, false),
            Pseudostate::Fork => replace_fork(chart, vertex),
            Pseudostate::Join => replace_join(chart, vertex),
        };
        if let Err((span, construct)) = outcome {
            unsupported(diagnostics, span, construct);
        } else if pseudostate == Pseudostate::Join {
            let message = "a region that has reached a join waits for the others at a final state";
            diagnostics.note(chart.vertices[vertex].span, message.to_owned());
        }
    }
}
