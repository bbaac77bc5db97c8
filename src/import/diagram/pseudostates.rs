//! Rewrites the pseudostates that a chart has no kind for. Each starts as a `Choice`.
//!
//! An entry or exit point stays one, just outside its state. A fork becomes an entrance of a
//! concurrent state, and a join its completion. A terminate pseudostate leads to a final state.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::chart::{Chart, RegionId, Transition, TransitionKind, VertexId, VertexKind};
use super::label::TransitionLabel;
use super::{Refusal, unsupported};
use crate::base::Diagnostics;

#[derive(Clone, Copy, PartialEq)]
pub enum Pseudostate {
    /// With its state.
    EntryPoint(VertexId),
    ExitPoint(VertexId),
    Fork,
    Join,
    /// A join of PlantUML or Mermaid, whose incoming arrows may have events and guards.
    JoinBar,
    Terminate,
}

impl Pseudostate {
    pub fn point(state: VertexId, is_entry: bool) -> Pseudostate {
        if is_entry { Pseudostate::EntryPoint(state) } else { Pseudostate::ExitPoint(state) }
    }
}

/// The positions of the transitions that pass `test`.
fn transitions(chart: &Chart, test: impl Fn(&Transition) -> bool) -> Vec<usize> {
    (0..chart.transitions.len()).filter(|&at| test(&chart.transitions[at])).collect()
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

fn targets(chart: &Chart, vertex: VertexId) -> Vec<VertexId> {
    chart
        .transitions
        .iter()
        .filter(|arrow| arrow.from == vertex)
        .filter_map(|arrow| arrow.to)
        .collect()
}

fn sources(chart: &Chart, vertex: VertexId) -> Vec<VertexId> {
    chart
        .transitions
        .iter()
        .filter(|arrow| arrow.to == Some(vertex))
        .map(|arrow| arrow.from)
        .collect()
}

/// The state in several of whose regions the `ends` lie, if all lie within it.
fn concurrent_state(chart: &Chart, ends: &[VertexId]) -> Option<VertexId> {
    let mut around = chart.ancestors(*ends.first()?);
    let state = around.find(|&state| ends.iter().all(|&end| chart.is_inside(end, state)))?;
    let first = chart.region_around(ends[0], state);
    ends.iter().any(|&end| chart.region_around(end, state) != first).then_some(state)
}

/// Whether two of the `ends` lie in different regions of one state.
fn has_concurrent_pair(chart: &Chart, ends: &[VertexId]) -> bool {
    let mut regions = BTreeMap::new();
    let outward = ends.iter().flat_map(|&end| [end].into_iter().chain(chart.ancestors(end)));
    outward.map(|inner| chart.vertices[inner].region).any(|region| {
        let owner = chart.regions[region].owner;
        owner.is_some_and(|owner| *regions.entry(owner).or_insert(region) != region)
    })
}

/// What a bar is, if its arrows lead into the regions of a concurrent state or come from them.
pub fn role_of_bar(chart: &Chart, bar: VertexId) -> Option<Pseudostate> {
    match (&sources(chart, bar)[..], &targets(chart, bar)[..]) {
        ([_], ends) => concurrent_state(chart, ends).map(|_| Pseudostate::Fork),
        (ends, [_]) => concurrent_state(chart, ends).map(|_| Pseudostate::JoinBar),
        _ => None,
    }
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
            to == point && chart.is_inside(from, state)
                || from == point && to != state && !chart.is_inside(to, state)
        } else {
            to == point && from != state && !chart.is_inside(from, state)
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
    // UML has a point act as a fork or a join if it connects to several regions.
    let inner_ends = if is_entry { targets(chart, point) } else { sources(chart, point) };
    match has_concurrent_pair(chart, &inner_ends) {
        true if is_entry => replace_fork(chart, point),
        true => replace_join(chart, point, false),
        false => Ok(()),
    }
}

fn replace_fork(chart: &mut Chart, fork: VertexId) -> Result<(), Refusal> {
    let (span, arrows) =
        (chart.vertices[fork].span, transitions(chart, |arrow| arrow.from == fork));
    let is_plain = |&at: &usize| is_unconditional(&chart.transitions[at]);
    if arrows.len() == 1 && is_plain(&arrows[0]) {
        return Ok(());
    }
    let state = concurrent_state(chart, &targets(chart, fork))
        .filter(|&state| !chart.is_inside(fork, state))
        .ok_or((span, "a `fork` that does not lead into different regions of one state"))?;
    let mut by_region: BTreeMap<RegionId, Vec<usize>> = BTreeMap::new();
    for at in arrows {
        let arrow = &chart.transitions[at];
        let region =
            arrow.to.and_then(|to| chart.region_around(to, state)).filter(|_| is_plain(&at));
        let region =
            region.ok_or((arrow.span, "a trigger or a guard on a transition from a fork"))?;
        by_region.entry(region).or_default().push(at);
    }
    let number = chart.unused_entrance(state);
    for (region, arrows) in by_region {
        let start = chart.add_entrance(region, number, VertexKind::Choice, span);
        arrows.iter().for_each(|&at| chart.transitions[at].from = start);
        crate::base::limits::deeper(|| replace_fork(chart, start))?;
    }
    chart.connect(fork, Some(state), TransitionLabel::default(), span).entrance = Some(number);
    Ok(())
}

fn replace_join(chart: &mut Chart, join: VertexId, allows_conditions: bool) -> Result<(), Refusal> {
    let span = chart.vertices[join].span;
    let arrows = transitions(chart, |arrow| arrow.to == Some(join));
    let sources = sources(chart, join);
    let regions: FxHashSet<_> =
        sources.iter().map(|&source| chart.vertices[source].region).collect();
    let state = concurrent_state(chart, &sources)
        .filter(|&state| !chart.is_inside(join, state) && regions.len() == sources.len())
        .filter(|&state| regions == chart.vertices[state].regions.iter().copied().collect())
        .ok_or((span, "a `join` that does not come directly from each region of one state"))?;
    if !transitions(chart, |other| other.from == state && !other.label.has_trigger()).is_empty() {
        return Err((span, "a join from a state that also has a transition without a trigger"));
    }
    for (at, source) in arrows.into_iter().zip(sources) {
        let (arrow, vertex) = (&chart.transitions[at], &chart.vertices[source]);
        let region = vertex.region;
        let does_more =
            transitions(chart, |other| other.from == source).len() > 1 || !vertex.during.is_empty();
        if !is_unconditional(arrow) && !allows_conditions {
            return Err((arrow.span, "a trigger or a guard on a transition to a join"));
        } else if is_unconditional(arrow) && does_more {
            return Err((arrow.span, "a join from a state that does more than wait for it"));
        } else if !members(chart, region, VertexKind::Final).is_empty() {
            return Err((
                arrow.span,
                "a join from a region that has a final state or another join",
            ));
        }
        let end = chart.add_vertex("", VertexKind::Final, region, span);
        chart.vertices[end].waits_at_a_join = true;
        chart.transitions[at].to = Some(end);
    }
    if let Some(&at) = transitions(chart, |on| on.from == join && on.label.has_trigger()).first() {
        return Err((chart.transitions[at].span, "a trigger on the transition from a join"));
    }
    chart.connect(state, Some(join), TransitionLabel::default(), span);
    Ok(())
}

fn connect_terminate(chart: &mut Chart, terminate: VertexId) -> Result<(), Refusal> {
    let span = chart.vertices[terminate].span;
    let outermost = chart.ancestors(terminate).last().unwrap_or(terminate);
    if chart.regions.iter().filter(|region| region.owner.is_none()).count() > 1 {
        return Err((
            span,
            "a `terminate` pseudostate in a machine with several outermost regions",
        ));
    } else if !targets(chart, terminate).is_empty() {
        return Err((span, "a transition from a `terminate` pseudostate"));
    }
    let end =
        chart.add_vertex("Terminated", VertexKind::Final, chart.vertices[outermost].region, span);
    chart.connect(terminate, Some(end), TransitionLabel::default(), span).kind =
        TransitionKind::Terminating;
    Ok(())
}

pub fn rewrite(
    chart: &mut Chart,
    pseudostates: &[(VertexId, Pseudostate)],
    diagnostics: &mut Diagnostics,
) {
    for &(vertex, pseudostate) in pseudostates {
        let span = chart.vertices[vertex].span;
        let is_a_join = match pseudostate {
            Pseudostate::ExitPoint(_) => {
                let sources = sources(chart, vertex);
                if sources.is_empty() {
                    let name = &chart.vertices[vertex].name;
                    diagnostics
                        .note(span, format!("no transition leads to the exit point `{name}`"));
                }
                has_concurrent_pair(chart, &sources)
            }
            other => matches!(other, Pseudostate::Join | Pseudostate::JoinBar),
        };
        let outcome = match pseudostate {
            Pseudostate::EntryPoint(state) => connect_point(chart, vertex, state, true),
            Pseudostate::ExitPoint(state) => connect_point(chart, vertex, state, false),
            Pseudostate::Fork => replace_fork(chart, vertex),
            Pseudostate::Join => replace_join(chart, vertex, false),
            Pseudostate::JoinBar => replace_join(chart, vertex, true),
            Pseudostate::Terminate => connect_terminate(chart, vertex),
        };
        if let Err((span, construct)) = outcome {
            if is_a_join && matches!(pseudostate, Pseudostate::ExitPoint(_)) {
                let message = format!(
                    "arrows from several regions make an exit point a join, and {construct} is not supported"
                );
                let help = "to leave from any one region, give each an exit point of its own";
                diagnostics.error_with_help(span, message, || Some(help.to_owned()));
            } else {
                unsupported(diagnostics, span, construct);
            }
        } else if is_a_join {
            let message = "a region that has reached a join waits for the others at a final state";
            diagnostics.note(span, message.to_owned());
        }
    }
}
