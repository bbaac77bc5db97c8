//! Copies into each submachine state of a text diagram the chart that it names.

use std::collections::BTreeMap;

use super::chart::{
    Chart, ConnectionPoint, MOST_NESTING, MOST_PARTS, RegionId, TransitionKind, VertexId,
};
use super::excerpt::Phrase;
use super::label::{TransitionLabel, name_of};
use super::pseudostates::{self, Pseudostate};
use super::unsupported;
use crate::base::{Diagnostics, near_miss};

/// Returns the entry and exit points of the whole copy.
fn copy_into(chart: &mut Chart, state: VertexId, mut copy: Chart) -> Vec<ConnectionPoint> {
    let (vertices, regions) = (chart.vertices.len(), chart.regions.len());
    let vertex_id = |id: VertexId| VertexId::from_index(vertices + id.index());
    let region_id = |id: RegionId| RegionId::from_index(regions + id.index());
    for (id, region) in (regions..).map(RegionId::from_index).zip(&mut copy.regions) {
        chart.vertices[state].regions.extend(region.owner.is_none().then_some(id));
        region.owner = Some(region.owner.map_or(state, vertex_id));
        region.entrances.values_mut().for_each(|start| *start = vertex_id(*start));
    }
    chart.copied_machines.insert(copy.name);
    for vertex in &mut copy.vertices {
        chart.copied_machines.extend((vertex.regions.len() > 1).then(|| name_of(&vertex.name)));
        vertex.region = region_id(vertex.region);
        vertex.regions.iter_mut().for_each(|region| *region = region_id(*region));
        if !vertex.name.is_empty() {
            vertex.name = format!("{}_{}", chart.vertices[state].name, vertex.name);
        }
    }
    for transition in &mut copy.transitions {
        (transition.from, transition.to) =
            (vertex_id(transition.from), transition.to.map(vertex_id));
    }
    for point in &mut copy.open_points {
        (point.vertex, point.state) = (vertex_id(point.vertex), point.state.map(vertex_id));
    }
    chart.open_points.extend(copy.open_points.extract_if(.., |point| point.state.is_some()));
    chart.vertices.append(&mut copy.vertices);
    chart.regions.append(&mut copy.regions);
    chart.transitions.append(&mut copy.transitions);
    copy.open_points
}

/// Moves the `points` of a copy of `machine` onto the border of `state`, and hands each the arrows of
/// the point of that name which is written there. `None` means that an error has been reported.
fn connect_points(
    chart: &mut Chart,
    (state, machine): (VertexId, &str),
    points: &[ConnectionPoint],
    diagnostics: &mut Diagnostics,
) -> Option<()> {
    let region = chart.vertices[state].region;
    points.iter().for_each(|point| chart.vertices[point.vertex].region = region);
    let references: Vec<_> =
        chart.open_points.extract_if(.., |point| point.state == Some(state)).collect();
    for ConnectionPoint { vertex, name, is_entry, .. } in references {
        let span = chart.vertices[vertex].span;
        let candidates = || points.iter().filter(|point| point.is_entry == is_entry);
        let Some(point) = candidates().find(|point| point.name == name) else {
            let kind = if is_entry { "entry" } else { "exit" };
            let message = format!("the diagram `{machine}` has no {kind} point `{name}`");
            let known = candidates().map(|point| point.name.as_str());
            diagnostics.error_with_help(span, message, || near_miss(&name, known));
            return None;
        };
        for transition in &mut chart.transitions {
            let ends = [&mut transition.from].into_iter().chain(&mut transition.to);
            ends.filter(|end| **end == vertex).for_each(|end| *end = point.vertex);
        }
        // Nothing leads to it now, but a chart keeps all its vertices, and each needs a way on.
        chart.vertices[vertex].region = region;
        chart.connect(vertex, Some(state), TransitionLabel::default(), span);
    }
    Some(())
}

/// Why `state` cannot hold a copy of `machine`, if it cannot.
fn obstacle(chart: &Chart, state: VertexId, machine: &Chart) -> Option<String> {
    let mut around = chart.ancestors(state).flat_map(|outer| &chart.vertices[outer].submachine);
    let mut own = chart.vertices[state].regions.iter().flat_map(|&id| &chart.regions[id].members);
    if !chart.vertices[state].regions.is_empty()
        && own.all(|&member| chart.vertices[member].kind.is_history())
    {
        Some("history on a submachine state, rather than inside its diagram,".to_owned())
    } else if !chart.vertices[state].regions.is_empty() {
        Some("a state with both regions and a submachine".to_owned())
    } else if chart.name == machine.name || around.any(|name| name_of(&name.text) == machine.name) {
        Some("a machine that is its own submachine".to_owned())
    } else if machine.transitions.iter().any(|arrow| arrow.kind == TransitionKind::Terminating) {
        Some("a `terminate` pseudostate in the submachine of a text diagram".to_owned())
    } else if chart.ancestors(state).nth(MOST_NESTING).is_some()
        || chart.vertices.len() + chart.transitions.len() > MOST_PARTS
    {
        Some(too_many_parts())
    } else {
        None
    }
}

pub fn too_many_parts() -> String {
    format!(
        "a machine whose submachines come to more than {MOST_PARTS} parts, or {MOST_NESTING} levels,"
    )
}

/// `None` means that an error has been reported.
fn expanded(
    original: &Chart,
    by_name: &BTreeMap<&str, Vec<&Chart>>,
    diagnostics: &mut Diagnostics,
) -> Option<Chart> {
    let (mut chart, mut placed) = (original.clone(), Vec::new());
    // The states of a copy are expanded in their turn.
    for state in (0..).map(VertexId::from_index) {
        let Some(vertex) = chart.vertices.get(state.index()) else { break };
        let Some(Phrase { text, span }) = &vertex.submachine else { continue };
        let name = name_of(text);
        let machine = match by_name.get(name.as_str()).map(Vec::as_slice) {
            Some(&[only]) => only,
            Some(_) => {
                diagnostics.error(*span, format!("several state diagrams are called `{name}`"));
                return None;
            }
            None => {
                let message = format!("a submachine needs a state diagram called `{name}`");
                diagnostics
                    .error_with_help(*span, message, || near_miss(&name, by_name.keys().copied()));
                return None;
            }
        };
        if let Some(construct) = obstacle(&chart, state, machine) {
            unsupported(diagnostics, *span, &construct);
            return None;
        }
        let points = copy_into(&mut chart, state, machine.clone());
        connect_points(&mut chart, (state, &name), &points, diagnostics)?;
        let on_the_border =
            |point: &ConnectionPoint| (point.vertex, Pseudostate::point(state, point.is_entry));
        placed.extend(points.iter().map(on_the_border));
    }
    chart.finish();
    pseudostates::rewrite(&mut chart, &placed, diagnostics);
    (!diagnostics.has_errors()).then_some(chart)
}

/// The charts that run on their own. `None` means that an error has been reported.
pub fn expand_submachines(charts: &[Chart], diagnostics: &mut Diagnostics) -> Option<Vec<Chart>> {
    let mut by_name: BTreeMap<&str, Vec<&Chart>> = BTreeMap::new();
    charts.iter().for_each(|chart| by_name.entry(&chart.name).or_default().push(chart));
    let references = charts.iter().flat_map(|chart| &chart.vertices);
    let referred: BTreeMap<String, _> = references
        .flat_map(|vertex| &vertex.submachine)
        .map(|name| (name_of(&name.text), name.span))
        .collect();
    let mut running = Vec::new();
    for original in charts {
        // A submachine is expanded too, since it may lie on a cycle that no other chart leads to.
        let chart = expanded(original, &by_name, diagnostics)?;
        if let Some(&span) = referred.get(&chart.name) {
            diagnostics.note(span, runs_only_inside(&chart.name));
        } else if let Some(point) = chart.open_points.first() {
            let construct = "an entry or exit point outside a composite state or a submachine";
            unsupported(diagnostics, chart.vertices[point.vertex].span, construct);
            return None;
        } else {
            running.push(chart);
        }
    }
    Some(running)
}

pub fn runs_only_inside(machine: &str) -> String {
    format!("`{machine}` is a submachine, so it runs only inside its states")
}
