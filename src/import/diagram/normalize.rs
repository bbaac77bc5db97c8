//! Fills in what a chart leaves implicit, and refuses the shapes that have no translation.
//!
//! Afterwards every region has an initial transition, every pseudostate has a transition that leaves
//! it, and no transition crosses the border of a concurrent region. `routes` relies on all three.

use super::chart::{
    Chart, MOST_NESTING, ONE_STATE_FOR_A_NAME, RESUMPTION, RegionId, Transition, VertexId,
    VertexKind,
};
use super::excerpt::Excerpt;
use super::label::{TransitionLabel, condition};
use super::logic::{all, any};
use super::routes::{MOST_BRANCHES, too_many_branches};

use super::unsupported;
use crate::base::Diagnostics;

/// The region whose machine a vertex belongs to.
pub fn machine_region(chart: &Chart, vertex: VertexId) -> RegionId {
    let outermost = chart.ancestors(vertex).take_while(|&state| !chart.is_concurrent(state)).last();
    chart.vertices[outermost.unwrap_or(vertex)].region
}

/// Gives each region below a deep history one of its own, by which it is restored. UML 2.5.1 defines
/// deep history as shallow history, applied at every level (section 14.2.3.4.5).
fn add_resumptions(chart: &mut Chart) {
    chart.finish();
    for state in (0..chart.vertices.len()).map(VertexId::from_index) {
        let deep_history = [state]
            .into_iter()
            .chain(chart.ancestors(state).take(MOST_NESTING))
            .find_map(|outer| chart.member(chart.vertices[outer].region, VertexKind::DeepHistory));
        let Some(span) = deep_history.map(|history| chart.vertices[history].span) else { continue };
        for region in chart.vertices[state].regions.clone() {
            chart.add_entrance(region, RESUMPTION, VertexKind::DeepHistory, span);
        }
    }
    chart.finish();
}

/// Gives every region an initial transition, and every history pseudostate a default one.
pub fn add_defaults(chart: &mut Chart, diagnostics: &mut Diagnostics) {
    add_resumptions(chart);
    for region in (0..chart.regions.len()).map(RegionId::from_index) {
        let Some(&first) = chart.regions[region].members.first() else { continue };
        let (state, span) = (
            chart.member(region, VertexKind::State).or(chart.member(region, VertexKind::Final)),
            chart.vertices[first].span,
        );
        let Some(state) = state else {
            return diagnostics.error(
                span,
                format!("this region has no state of its own; {ONE_STATE_FOR_A_NAME}"),
            );
        };
        let initial = chart
            .member(region, VertexKind::Initial)
            .filter(|&initial| chart.outgoing(initial).next().is_some());
        let target = match initial {
            // Only a state can wait for a trigger.
            Some(initial) if chart.outgoing(initial).any(|start| start.label.has_trigger()) => {
                (chart.vertices[initial].kind, chart.vertices[initial].name) =
                    (VertexKind::State, "Start".to_owned());
                Some(initial)
            }
            Some(_) => None,
            None => {
                diagnostics.note(
                    span,
                    format!(
                        "`{}` has no initial state, so it starts at `{}`",
                        chart
                            .parent(state)
                            .map_or(&chart.name, |parent| &chart.vertices[parent].name),
                        chart.vertices[state].name
                    ),
                );
                Some(state)
            }
        };
        if let Some(target) = target {
            let initial = chart.add_vertex("", VertexKind::Initial, region, span);
            chart.connect(initial, Some(target), TransitionLabel::default(), span);
        }
        for history in chart.regions[region].members.clone() {
            let vertex = &chart.vertices[history];
            if !vertex.kind.is_history() || !vertex.outgoing.is_empty() {
                continue;
            }
            let written_initial = initial.filter(|_| target.is_none());
            let starts: Vec<VertexId> = written_initial
                .into_iter()
                .flat_map(|initial| chart.outgoing(initial))
                .filter_map(|transition| transition.to)
                .collect();
            let default = match starts.contains(&history) {
                true => starts
                    .into_iter()
                    .find(|&start| !chart.vertices[start].kind.is_history())
                    .unwrap_or_else(|| {
                        let name = &chart.vertices[state].name;
                        let message =
                            format!("this history has no default, so it starts at `{name}`");
                        diagnostics.note(vertex.span, message);
                        state
                    }),
                false => written_initial.or(target).unwrap_or(state),
            };
            chart.connect(history, Some(default), TransitionLabel::default(), span);
        }
    }
    chart.finish();
}

/// The events on the branches of a choice become guards, and a branch without a guard is the `else`.
fn normalize_choice(chart: &mut Chart, choice: VertexId, diagnostics: &mut Diagnostics) {
    let (branches, span) = (chart.vertices[choice].outgoing.clone(), chart.vertices[choice].span);
    let has_guards = chart.outgoing(choice).any(|branch| branch.label.has_condition());
    for &branch in &branches {
        let (span, label) = (chart.transitions[branch].span, &mut chart.transitions[branch].label);
        if let Some(first) = label.events.first() {
            let message =
                format!("the event `{first}` follows a pseudostate, so it is taken for a guard");
            diagnostics.note(first.span, message);
            let events = std::mem::take(&mut label.events);
            let event = any(events.iter().map(|event| condition(Excerpt::of_phrase(event))));
            label.guard = Some(all(label.guard.take().into_iter().chain([event])));
        } else if let Some(wait) = label.wait {
            unsupported(diagnostics, wait.span, "a wait after a choice");
        } else if has_guards
            && label.guard.is_none()
            && !std::mem::replace(&mut label.is_else, true)
        {
            diagnostics.note(span, "a branch without a guard is taken for `else`".to_owned());
        }
    }
    if branches.is_empty() {
        diagnostics.error(span, "no transition leaves this choice");
    } else if chart.outgoing(choice).all(|branch| branch.label.guard.is_some()) {
        diagnostics.note(span, "a choice has no `else`, so where no guard holds the machine stays in the state before it".to_owned());
    }
}

/// Into how many routes the choices from `at` on split a route.
fn count_branches(chart: &Chart, at: VertexId, known: &mut [Option<usize>]) -> usize {
    if chart.vertices[at].kind != VertexKind::Choice {
        return 1;
    } else if let Some(ways) = known[at.index()] {
        return ways;
    }
    // A cycle is reported when it is followed.
    known[at.index()] = Some(0);
    let onward = chart.outgoing(at).filter_map(|branch| branch.to);
    let ways = onward
        .map(|to| crate::base::limits::deeper(|| count_branches(chart, to, known)))
        .fold(0, usize::saturating_add);
    *known[at.index()].insert(ways)
}

/// Reports what cannot be translated, and normalizes the choices.
pub fn check_shape(chart: &mut Chart, diagnostics: &mut Diagnostics) {
    let mut known = vec![None; chart.vertices.len()];
    let is_excessive = |transition: &&Transition| {
        transition.to.is_some_and(|to| count_branches(chart, to, &mut known) > MOST_BRANCHES + 1)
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
        } else if chart.vertices[id].kind == VertexKind::Choice {
            normalize_choice(chart, id, diagnostics);
        }
        let vertex = &chart.vertices[id];
        let has_behaviour =
            [&vertex.entry, &vertex.exit, &vertex.during].iter().any(|effects| !effects.is_empty());
        if vertex.kind != VertexKind::State
            && (!vertex.regions.is_empty()
                || chart.outgoing(id).any(|transition| transition.to.is_none()))
            || !vertex.is_state() && has_behaviour
        {
            unsupported(
                diagnostics,
                vertex.span,
                "a pseudostate with behaviour or states of its own",
            );
        }
        let can_end = vertex.regions.is_empty()
            || vertex
                .regions
                .iter()
                .any(|&region| chart.member(region, VertexKind::Final).is_some());
        for transition in chart.outgoing(id) {
            if transition
                .to
                .is_some_and(|to| machine_region(chart, to) != machine_region(chart, id))
            {
                unsupported(
                    diagnostics,
                    transition.span,
                    "a transition between concurrent regions, across the border of a fork's branch, or out of a concurrent region as it starts",
                );
            } else if transition.label.wait.is_some()
                && (!transition.label.events.is_empty() || !vertex.is_state())
            {
                unsupported(
                    diagnostics,
                    transition.span,
                    "a wait together with an event, or on a pseudostate",
                );
            } else if transition.label.wait.is_some() && transition.to.is_none() {
                unsupported(diagnostics, transition.span, "a wait on an internal transition");
            } else if let (VertexKind::Initial, Some(owner), Some(to)) =
                (vertex.kind, chart.parent(id), transition.to)
                && chart.ancestors(to).all(|ancestor| ancestor != owner)
                && chart
                    .parent(to)
                    .is_some_and(|home| chart.ancestors(owner).all(|ancestor| ancestor != home))
            {
                let [owner, to] = [owner, to].map(|state| &chart.vertices[state].name);
                diagnostics.error(transition.span, format!("`{owner}` starts at `{to}`, which lies in another state; {ONE_STATE_FOR_A_NAME}"));
            } else if !can_end && transition.is_completion() {
                diagnostics.note(transition.span, format!("`{}` has no final state, so a transition without an event leaves it whenever none inside is enabled", vertex.name));
            }
        }
    }
}

/// Refuses what a `csmv:` comment says of a machine in a region that becomes none. `top` is what
/// [`top_regions`] gives.
pub fn check_annotations(chart: &Chart, top: &[(RegionId, String)], diagnostics: &mut Diagnostics) {
    for (id, region) in (0..).map(RegionId::from_index).zip(&chart.regions) {
        let is_a_machine = region.owner.is_some_and(|owner| chart.is_concurrent(owner))
            || top.iter().any(|(top, _)| *top == id);
        for (key, _) in region.annotations.0.iter().filter(|_| !is_a_machine) {
            let message = format!("`{key}` is for a whole machine, and this region is not one");
            let help =
                "write it at the top of a diagram that is no submachine, or in a concurrent region";
            diagnostics.error_with_help(key.span, message, || Some(help.to_owned()));
        }
    }
}

/// The regions that run from the start, each with the name of its machine. If the whole chart is one
/// concurrent state without behaviour, that state is only a frame, and its regions are the top ones.
pub fn top_regions(chart: &Chart) -> Vec<(RegionId, String)> {
    let outermost: Vec<RegionId> = (0..chart.regions.len())
        .map(RegionId::from_index)
        .filter(|&id| chart.regions[id].owner.is_none() && !chart.regions[id].members.is_empty())
        .collect();
    let is_frame = |&&id: &&VertexId| {
        let vertex = &chart.vertices[id];
        let is_idle = |&other: &VertexId| {
            other == id
                || chart.vertices[other].kind == VertexKind::Initial
                    && chart.outgoing(other).all(|transition| {
                        transition.label.effects.is_empty()
                            && transition.label.guard.is_none()
                            && transition.entrance.is_none()
                    })
        };
        chart.is_concurrent(id)
            && vertex.outgoing.is_empty()
            && vertex.entry.is_empty()
            && vertex.during.is_empty()
            && chart.regions[vertex.region].members.iter().all(is_idle)
    };
    let frame = if let [only] = outermost[..] {
        chart.regions[only].members.iter().find(is_frame)
    } else {
        None
    };
    let (regions, name) = frame.map_or((&outermost, &chart.name), |&id| {
        (&chart.vertices[id].regions, &chart.vertices[id].name)
    });
    let named = |(number, &id): (usize, &RegionId)| match &chart.regions[id].name {
        _ if regions.len() == 1 => (id, name.clone()),
        Some(region_name) => (id, format!("{name}_{region_name}")),
        None => (id, format!("{name}_{number}")),
    };
    (1..).zip(regions).map(named).collect()
}
