//! Settles what a chart leaves open, and refuses the shapes that have no translation.

use super::chart::{Chart, Kind, RegionId, Transition, VertexId};
use super::label::{Label, condition};
use super::logic::all;
use super::routes::{MOST_BRANCHES, is_concurrent, too_many_branches};
use super::states::{MOST_NESTING, ONE_STATE_FOR_A_NAME};
use super::unsupported;
use crate::base::Diagnostics;

/// The region whose machine a vertex belongs to.
pub fn machine_region(chart: &Chart, vertex: VertexId) -> RegionId {
    let outermost = chart.ancestors(vertex).take_while(|&own| !is_concurrent(chart, own)).last();
    chart.vertices[outermost.unwrap_or(vertex)].region
}

/// Gives every region a start, and every pseudostate a way on.
pub fn complete(chart: &mut Chart, diagnostics: &mut Diagnostics) {
    chart.finish();
    for region in (0..chart.regions.len()).map(RegionId::from_index) {
        let Some(&first) = chart.regions[region].members.first() else { continue };
        let (state, span) = (
            chart.member(region, Kind::State).or(chart.member(region, Kind::Final)),
            chart.vertices[first].span,
        );
        let Some(state) = state else {
            return diagnostics.error(
                span,
                format!("this region has no state of its own; {ONE_STATE_FOR_A_NAME}"),
            );
        };
        let initial =
            chart.member(region, Kind::Initial).filter(|&own| chart.outgoing(own).next().is_some());
        let target = match initial {
            // It waits, which only a state can do.
            Some(own) if chart.outgoing(own).any(|own| own.label.has_trigger()) => {
                (chart.vertices[own].kind, chart.vertices[own].name) =
                    (Kind::State, "Start".to_owned());
                Some(own)
            }
            Some(_) => None,
            None => {
                diagnostics.note(
                    span,
                    format!(
                        "`{}` has no initial state, so it starts at `{}`",
                        chart.parent(state).map_or(&chart.name, |own| &chart.vertices[own].name),
                        chart.vertices[state].name
                    ),
                );
                Some(state)
            }
        };
        if let Some(target) = target {
            let initial = chart.add_vertex("", Kind::Initial, region, span);
            chart.connect(initial, Some(target), Label::default(), span);
        }
        if let Some(history) =
            chart.member(region, Kind::History).filter(|&own| chart.outgoing(own).next().is_none())
        {
            let usual = initial.filter(|_| target.is_none());
            let starts: Vec<VertexId> = usual
                .into_iter()
                .flat_map(|own| chart.outgoing(own))
                .filter_map(|own| own.to)
                .collect();
            let default = match starts.contains(&history) {
                true => starts.into_iter().find(|&own| own != history).unwrap_or(state),
                false => usual.or(target).unwrap_or(state),
            };
            chart.connect(history, Some(default), Label::default(), span);
        }
    }
    chart.finish();
}

/// What leaves a choice has only guards, and the one without a guard is the `else`.
fn settle_choice(chart: &mut Chart, choice: VertexId, diagnostics: &mut Diagnostics) {
    let (branches, span) = (chart.vertices[choice].outgoing.clone(), chart.vertices[choice].span);
    let has_guards = chart.outgoing(choice).any(|own| own.label.has_condition());
    for &branch in &branches {
        let (span, label) = (chart.transitions[branch].span, &mut chart.transitions[branch].label);
        if !label.events.is_empty() {
            let event = super::logic::any(
                std::mem::take(&mut label.events).iter().map(|own| condition(own)),
            );
            label.guard = Some(all(label.guard.take().into_iter().chain([event])));
        } else if label.wait.is_some() {
            unsupported(diagnostics, span, "a wait after a choice");
        } else if has_guards
            && label.guard.is_none()
            && !std::mem::replace(&mut label.is_else, true)
        {
            diagnostics.note(span, "a branch without a guard is taken for `else`".to_owned());
        }
    }
    if branches.is_empty() {
        diagnostics.error(span, "no transition leaves this choice");
    } else if chart.outgoing(choice).all(|own| own.label.guard.is_some()) {
        diagnostics.note(span, "a choice has no `else`, so where no guard holds the machine stays in the state before it".to_owned());
    }
}

/// In how many ways a route goes on from `at`, by choices alone.
fn ways_from(chart: &Chart, at: VertexId, known: &mut [Option<usize>]) -> usize {
    if chart.vertices[at].kind != Kind::Choice {
        return 1;
    } else if let Some(ways) = known[at.index()] {
        return ways;
    }
    // A cycle is reported when it is followed.
    known[at.index()] = Some(0);
    let onward = chart.outgoing(at).filter_map(|own| own.to);
    let ways = onward
        .map(|to| crate::base::limits::deeper(|| ways_from(chart, to, known)))
        .fold(0, usize::saturating_add);
    *known[at.index()].insert(ways)
}

pub fn check_shape(chart: &mut Chart, diagnostics: &mut Diagnostics) {
    let mut known = vec![None; chart.vertices.len()];
    let is_excessive = |own: &&Transition| {
        own.to.is_some_and(|to| ways_from(chart, to, &mut known) > MOST_BRANCHES + 1)
    };
    if let Some(excessive) = chart.transitions.iter().find(is_excessive) {
        return unsupported(diagnostics, excessive.span, &too_many_branches());
    }
    for id in (0..chart.vertices.len()).map(VertexId::from_index) {
        if chart.ancestors(id).nth(MOST_NESTING).is_some() {
            return unsupported(
                diagnostics,
                chart.vertices[id].span,
                &format!("nesting more than {MOST_NESTING} deep"),
            );
        } else if chart.vertices[id].kind == Kind::Choice {
            settle_choice(chart, id, diagnostics);
        }
        let vertex = &chart.vertices[id];
        let has_behaviour =
            [&vertex.entry, &vertex.exit, &vertex.during].iter().any(|own| !own.is_empty());
        if vertex.kind != Kind::State
            && (!vertex.regions.is_empty() || chart.outgoing(id).any(|own| own.to.is_none()))
            || !vertex.is_state() && has_behaviour
        {
            unsupported(
                diagnostics,
                vertex.span,
                "a pseudostate with behaviour or states of its own",
            );
        }
        let can_end = vertex.regions.is_empty()
            || vertex.regions.iter().any(|&own| chart.member(own, Kind::Final).is_some());
        for own in chart.outgoing(id) {
            if own.to.is_some_and(|to| machine_region(chart, to) != machine_region(chart, id)) {
                unsupported(
                    diagnostics,
                    own.span,
                    "a transition into or out of a concurrent region",
                );
            } else if own.label.wait.is_some()
                && (!own.label.events.is_empty() || !vertex.is_state())
            {
                unsupported(
                    diagnostics,
                    own.span,
                    "a wait together with an event, or on a pseudostate",
                );
            } else if own.label.wait.is_some() && own.to.is_none() {
                unsupported(diagnostics, own.span, "a wait on an internal transition");
            } else if let (Kind::Initial, Some(owner), Some(to)) =
                (vertex.kind, chart.parent(id), own.to)
                && chart.ancestors(to).all(|own| own != owner)
                && chart
                    .parent(to)
                    .is_some_and(|home| chart.ancestors(owner).all(|own| own != home))
            {
                let [owner, to] = [owner, to].map(|own| &chart.vertices[own].name);
                diagnostics.error(own.span, format!("`{owner}` starts at `{to}`, which lies in another state; {ONE_STATE_FOR_A_NAME}"));
            } else if !can_end && !own.label.has_trigger() && own.to.is_some() {
                diagnostics.note(own.span, format!("`{}` has no final state, so a transition without an event leaves it whenever none inside is enabled", vertex.name));
            }
        }
    }
}

/// The regions that run from the start. A state that only holds them is no more than a frame.
pub fn top_regions(chart: &Chart) -> Vec<(RegionId, String)> {
    let own: Vec<RegionId> = (0..chart.regions.len())
        .map(RegionId::from_index)
        .filter(|&id| chart.regions[id].owner.is_none() && !chart.regions[id].members.is_empty())
        .collect();
    let is_frame = |&&id: &&VertexId| {
        let vertex = &chart.vertices[id];
        let is_idle = |&other: &VertexId| {
            other == id
                || chart.vertices[other].kind == Kind::Initial
                    && chart
                        .outgoing(other)
                        .all(|own| own.label.effects.is_empty() && own.label.guard.is_none())
        };
        is_concurrent(chart, id)
            && vertex.outgoing.is_empty()
            && vertex.entry.is_empty()
            && vertex.during.is_empty()
            && chart.regions[vertex.region].members.iter().all(is_idle)
    };
    let frame =
        if let [only] = own[..] { chart.regions[only].members.iter().find(is_frame) } else { None };
    let (regions, name) = frame
        .map_or((&own, &chart.name), |&id| (&chart.vertices[id].regions, &chart.vertices[id].name));
    let named = |(number, &id): (usize, &RegionId)| match &chart.regions[id].name {
        _ if regions.len() == 1 => (id, name.clone()),
        Some(own) => (id, format!("{name}_{own}")),
        None => (id, format!("{name}_{number}")),
    };
    (1..).zip(regions).map(named).collect()
}
