//! Moves states into the composite state that starts at one of them.
//!
//! In PlantUML a declaration or a description at the top puts a state there, wherever its arrows are
//! written. In Mermaid one in the last region does. But a region cannot start outside itself, so
//! such a diagram means its states to lie where their arrows are.

use std::collections::{BTreeMap, BTreeSet};

use super::chart::{Chart, RegionId, VertexId, VertexKind};
use crate::base::Diagnostics;

pub struct WrittenArrow {
    /// The region in whose text it stands.
    pub region: RegionId,
    pub from: VertexId,
    pub to: VertexId,
}

/// Whether `state` lies neither in `region` nor around it, nor within some unrelated state.
fn is_stray(chart: &Chart, state: VertexId, region: RegionId) -> bool {
    let Some(owner) = chart.regions[region].owner else { return false };
    let is_around = |outer: VertexId| outer == owner || chart.is_inside(owner, outer);
    chart.vertices[state].region != region
        && !is_around(state)
        && chart.parent(state).is_none_or(is_around)
}

/// The states to move, each with its new region: the one at which that region starts, and those that
/// an arrow in it leaves. A state that another region starts at stays.
pub fn strays(
    chart: &Chart,
    arrows: &[WrittenArrow],
    is_movable: impl Fn(VertexId) -> bool,
) -> BTreeMap<VertexId, RegionId> {
    let mut started_by: BTreeMap<VertexId, BTreeSet<RegionId>> = BTreeMap::new();
    for arrow in
        arrows.iter().filter(|arrow| chart.vertices[arrow.from].kind == VertexKind::Initial)
    {
        started_by.entry(arrow.to).or_default().insert(chart.vertices[arrow.from].region);
    }
    let may_move = |state: VertexId, region: RegionId| {
        is_movable(state)
            && is_stray(chart, state, region)
            && started_by.get(&state).is_none_or(|all| all.iter().all(|&other| other == region))
    };
    let starts = started_by.iter().filter_map(|(&state, regions)| Some((state, *regions.first()?)));
    let mut strays: BTreeMap<_, _> =
        starts.filter(|&(state, region)| may_move(state, region)).collect();
    let adopting: BTreeSet<RegionId> = strays.values().copied().collect();
    for arrow in arrows {
        if adopting.contains(&arrow.region) && may_move(arrow.from, arrow.region) {
            strays.entry(arrow.from).or_insert(arrow.region);
        }
    }
    strays
}

pub fn adopt(
    chart: &mut Chart,
    strays: &BTreeMap<VertexId, RegionId>,
    diagnostics: &mut Diagnostics,
) {
    for (&state, &region) in strays {
        // Two states that start at each other must not end up within each other.
        let owner = chart.regions[region].owner.filter(|&owner| !chart.is_inside(owner, state));
        let Some(owner) = owner else { continue };
        let [name, owner] = [state, owner].map(|id| &chart.vertices[id].name);
        let message = format!(
            "`{name}` is drawn elsewhere, but is taken to lie in this region of `{owner}`, which cannot start outside itself"
        );
        diagnostics.note(chart.regions[region].span, message);
        chart.vertices[state].region = region;
    }
}
