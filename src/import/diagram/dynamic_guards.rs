//! Gives a condition on data another input where it is tested after an effect.
//!
//! A route is one step, in which an input has one value. But UML tests the guards of a choice after
//! the effects that lead to it, so in `[n < 3] / n++` and then `[n >= 3]` both can be true.

use std::collections::{BTreeMap, BTreeSet};

use super::chart::{Chart, Transition, VertexId, VertexKind};
use super::excerpt::Phrase;
use super::label::name_of;
use crate::base::unique_names::Names;
use crate::base::{Diagnostics, Span};
use crate::model::Formula;

/// What the routes to a pseudostate have done to the data.
#[derive(Clone, Copy, Default, PartialEq)]
struct DataVersion {
    /// Where the data was last read anew. `None` is the start of the step.
    read_at: Option<VertexId>,
    /// An effect has run since then.
    is_stale: bool,
}

/// `has_exit` tells for each state whether it, or one within it, has an exit behaviour.
fn has_effect(chart: &Chart, transition: &Transition, to: VertexId, has_exit: &[bool]) -> bool {
    let from = transition.from;
    let mut left = chart.ancestors(from).filter(|&state| !chart.is_inside(to, state));
    let mut entered = chart.ancestors(to).filter(|&state| !chart.is_inside(from, state));
    !transition.label.effects.is_empty()
        || has_exit[from.index()]
        || left.any(|state| !chart.vertices[state].exit.is_empty())
        || entered.any(|state| !chart.vertices[state].entry.is_empty())
}

/// For each vertex, the one at which the data of its guards is read, unless that is the start of the
/// step. Where routes with different data meet, it is read anew.
fn reading_points(chart: &Chart) -> Vec<Option<VertexId>> {
    let ids = || (0..chart.vertices.len()).map(VertexId::from_index);
    let mut has_exit = vec![false; chart.vertices.len()];
    for id in ids().filter(|&id| !chart.vertices[id].exit.is_empty()) {
        chart.ancestors(id).chain([id]).for_each(|state| has_exit[state.index()] = true);
    }
    let onward = |from: VertexId, version: DataVersion| {
        let has_exit = &has_exit;
        chart.outgoing(from).filter_map(move |transition| {
            let to = transition.to?;
            let is_stale = version.is_stale || has_effect(chart, transition, to, has_exit);
            Some((to, DataVersion { is_stale, ..version }))
        })
    };
    let entrances = chart.regions.iter().flat_map(|region| region.entrances.values().copied());
    let starts = ids().filter(|&id| chart.vertices[id].kind != VertexKind::Choice).chain(entrances);
    let mut pending: Vec<_> = starts.flat_map(|id| onward(id, DataVersion::default())).collect();
    let mut known: Vec<Option<DataVersion>> = vec![None; chart.vertices.len()];
    while let Some((at, mut version)) = pending.pop() {
        let vertex = &chart.vertices[at];
        version.is_stale |= !vertex.entry.is_empty();
        if let Some(before) = known[at.index()] {
            version.is_stale |= before.is_stale;
            version.read_at =
                if before.read_at == version.read_at { before.read_at } else { Some(at) };
        }
        if version.is_stale && !vertex.is_state() && !vertex.is_junction {
            version = DataVersion { read_at: Some(at), is_stale: false };
        }
        if known[at.index()].replace(version) == Some(version) {
            continue;
        }
        if !vertex.is_state() {
            pending.extend(onward(at, version));
        } else if let [only] = vertex.regions[..] {
            let members = chart.regions[only].members.iter();
            let initials = members.filter(|&&id| chart.vertices[id].kind == VertexKind::Initial);
            pending.extend(initials.map(|&initial| (initial, version)));
        }
        if vertex.kind.is_history() {
            pending.extend(chart.regions[vertex.region].states.iter().map(|&id| (id, version)));
        }
    }
    let read_at =
        |id: VertexId| known[id.index()].filter(|_| !chart.vertices[id].is_state())?.read_at;
    ids().map(read_at).collect()
}

/// Returns the new inputs. `is_data` tells which conditions an effect may change, and `taken` holds
/// the names of all signals. A condition that is read at only one point keeps its name.
pub fn separate_inputs(
    charts: &mut [Chart],
    is_data: impl Fn(&str) -> bool,
    mut taken: Names,
    diagnostics: &mut Diagnostics,
) -> BTreeMap<String, Span> {
    let points: Vec<_> = charts.iter().map(reading_points).collect();
    let point = |chart: usize, from: VertexId| Some((chart, points[chart][from.index()]?));
    let (mut first_points, mut events) = (BTreeMap::new(), BTreeSet::new());
    for (number, chart) in charts.iter().enumerate() {
        for Transition { from, label, .. } in &chart.transitions {
            events.extend(label.events.iter().map(|event| event.text.clone()));
            for atom in label.guard.iter().flat_map(Formula::atoms) {
                let here = point(number, *from);
                let first = first_points.entry(atom.text.clone()).or_insert(here);
                *first = here.min(*first);
            }
        }
    }
    let (mut names, mut inputs) = (BTreeMap::new(), BTreeMap::new());
    for (number, chart) in charts.iter_mut().enumerate() {
        for Transition { from, label, .. } in &mut chart.transitions {
            let (Some(guard), Some(here)) = (&mut label.guard, point(number, *from)) else {
                continue;
            };
            *guard = guard.map(&mut |atom| {
                let Phrase { text, span } = atom;
                if first_points[text] == Some(here) || events.contains(text) || !is_data(text) {
                    return Formula::Atom(atom.clone());
                }
                let name: &String = names.entry((text.clone(), here)).or_insert_with(|| {
                    let name = taken.fresh(&name_of(&format!("{text} after")));
                    let message = format!(
                        "an effect before this guard may change `{text}`, so here it is `{name}`"
                    );
                    diagnostics.note(*span, message);
                    inputs.insert(name.clone(), *span);
                    name
                });
                Formula::Atom(Phrase::new(name, *span))
            });
        }
    }
    inputs
}
