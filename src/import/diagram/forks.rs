//! Replaces each fork, with the join that its branches meet at, by a state with concurrent regions.
//!
//! A branch is all that can be reached from one arrow of the fork, up to the join or a final state.
//! It becomes a region, in which the join is the final state. The arrow that leaves the join becomes
//! the transition that is taken when all the regions are complete.

use std::collections::{BTreeMap, BTreeSet};

use super::chart::{Chart, MOST_NESTING, RegionId, VertexId, VertexKind};
use super::label::TransitionLabel;
use super::{Refusal, unsupported};
use crate::base::Diagnostics;

/// The bars that have not been replaced yet.
struct Bars<'a> {
    chart: &'a mut Chart,
    forks: BTreeSet<VertexId>,
    joins: BTreeSet<VertexId>,
}

#[derive(Default)]
struct Branch {
    /// Those in the region of the fork.
    members: BTreeSet<VertexId>,
    /// The transitions to a join or a final state.
    last_transitions: Vec<usize>,
}

impl Bars<'_> {
    /// The vertex itself or the state around it, whichever lies in `region`.
    fn member_around(&self, vertex: VertexId, region: RegionId) -> Option<VertexId> {
        let mut outward = [vertex].into_iter().chain(self.chart.ancestors(vertex));
        outward.find(|&member| self.chart.vertices[member].region == region)
    }

    /// The transitions from a member of `region`, or from the states within it.
    fn transitions_from(&self, member: VertexId, region: RegionId) -> Vec<usize> {
        let starts_there = |&at: &usize| {
            self.member_around(self.chart.transitions[at].from, region) == Some(member)
        };
        (0..self.chart.transitions.len()).filter(starts_there).collect()
    }

    /// Follows the arrow `first` of the last of the `open` forks, and replaces the forks on the way.
    fn branch(&mut self, first: usize, open: &[VertexId]) -> Result<Branch, Refusal> {
        let region = self.chart.vertices[self.chart.transitions[first].from].region;
        let (mut branch, mut pending) = (Branch::default(), vec![first]);
        while let Some(at) = pending.pop() {
            let span = self.chart.transitions[at].span;
            let Some(to) = self.chart.transitions[at].to else { continue };
            let member = self
                .member_around(to, region)
                .ok_or((span, "a branch of a fork that leaves the state around the fork"))?;
            let kind = self.chart.vertices[member].kind;
            if at == first && member != to {
                return Err((span, "a fork into the states within another state"));
            } else if open.contains(&member) || kind.is_history() {
                return Err((span, "a branch of a fork that leads back without a join"));
            } else if kind == VertexKind::Final || self.joins.contains(&member) {
                branch.last_transitions.push(at);
            } else if branch.members.insert(member) {
                if self.forks.contains(&member) {
                    self.replace(member, open)?;
                }
                pending.extend(self.transitions_from(member, region));
            }
        }
        Ok(branch)
    }

    /// `outer` are the forks on whose branches this one lies.
    fn replace(&mut self, fork: VertexId, outer: &[VertexId]) -> Result<(), Refusal> {
        let (region, span) = (self.chart.vertices[fork].region, self.chart.vertices[fork].span);
        if outer.len() >= MOST_NESTING {
            return Err((span, "a fork within so many others"));
        }
        self.forks.remove(&fork);
        let (open, mut branches) = ([outer, &[fork]].concat(), BTreeMap::new());
        let mut taken = BTreeSet::new();
        for first in self.transitions_from(fork, region) {
            let transition = &self.chart.transitions[first];
            if transition.label.has_condition() || transition.label.is_else {
                return Err((transition.span, "an event or a guard on an arrow from a fork"));
            }
            let branch = self.branch(first, &open)?;
            if !branch.members.iter().all(|&member| taken.insert(member)) {
                return Err((span, "a fork whose branches meet without a join"));
            }
            branches.insert(first, branch);
        }
        let last_transitions: BTreeSet<usize> =
            branches.values().flat_map(|branch| &branch.last_transitions).copied().collect();
        let ends: BTreeSet<VertexId> =
            last_transitions.iter().filter_map(|&at| self.chart.transitions[at].to).collect();
        if ends.len() > 1 {
            return Err((span, "a fork whose branches end at different joins or final states"));
        }
        let join = ends.first().copied().filter(|end| self.joins.remove(end));
        for (at, transition) in self.chart.transitions.iter_mut().enumerate() {
            if join.is_some() && transition.to == join && !last_transitions.contains(&at) {
                return Err((transition.span, "an arrow to a join from outside its fork"));
            } else if Some(transition.from) == join {
                transition.from = fork;
            }
        }
        if let (None, Some(&end)) = (join, ends.first()) {
            self.chart.connect(fork, Some(end), TransitionLabel::default(), span);
        }
        self.add_regions(fork, branches, join);
        Ok(())
    }

    /// `branches` are listed by their first transitions. The vertex of the `join` becomes the final
    /// state of one of them, since a chart keeps all its vertices.
    fn add_regions(
        &mut self,
        fork: VertexId,
        branches: BTreeMap<usize, Branch>,
        mut join: Option<VertexId>,
    ) {
        let (chart, has_a_join) = (&mut *self.chart, join.is_some());
        chart.vertices[fork].kind = VertexKind::State;
        for (first, Branch { members, last_transitions }) in branches {
            let span = chart.transitions[first].span;
            let region = chart.add_region(Some(fork), span);
            chart.regions[region].is_branch = true;
            chart.transitions[first].from = chart.add_vertex("", VertexKind::Initial, region, span);
            members.into_iter().for_each(|member| chart.vertices[member].region = region);
            if last_transitions.is_empty() {
                continue;
            }
            let end = join
                .take()
                .unwrap_or_else(|| chart.add_vertex("", VertexKind::Final, region, span));
            let vertex = &mut chart.vertices[end];
            (vertex.name, vertex.kind, vertex.region) = (String::new(), VertexKind::Final, region);
            vertex.waits_at_a_join = has_a_join;
            last_transitions.into_iter().for_each(|at| chart.transitions[at].to = Some(end));
        }
    }
}

fn replace_all(chart: &mut Chart, bars: &BTreeSet<VertexId>) -> Result<(), Refusal> {
    let (mut forks, mut joins) = (BTreeSet::new(), BTreeSet::new());
    for &bar in bars {
        let (vertex, transitions) = (&chart.vertices[bar], || chart.transitions.iter());
        let incoming = transitions().filter(|transition| transition.to == Some(bar)).count();
        let outgoing = transitions().filter(|transition| transition.from == bar).count();
        if !vertex.regions.is_empty() {
            return Err((vertex.span, "a fork or join with states of its own"));
        }
        // Forks and joins are drawn alike, so only the arrows tell them apart.
        match (incoming, outgoing) {
            (0, _) | (_, 0) => {
                return Err((vertex.span, "a fork or join without an arrow on each side"));
            }
            (1, 1) => {}
            (1, _) => _ = forks.insert(bar),
            (_, 1) => _ = joins.insert(bar),
            _ => return Err((vertex.span, "a fork or join with several arrows on both sides")),
        }
    }
    let mut bars = Bars { chart, forks, joins };
    while let Some(&fork) = bars.forks.first() {
        bars.replace(fork, &[])?;
    }
    match bars.joins.first() {
        Some(&join) => Err((bars.chart.vertices[join].span, "a join without a fork before it")),
        None => Ok(()),
    }
}

/// Only a state can wait for an event. So if each arrow from a join has one, the join leads to a new
/// state, which takes over its name and those arrows.
pub fn wait_after_join(chart: &mut Chart, bar: VertexId, diagnostics: &mut Diagnostics) {
    let incoming = chart.transitions.iter().filter(|arrow| arrow.to == Some(bar)).count();
    let outgoing = || chart.transitions.iter().filter(|arrow| arrow.from == bar);
    let Some(span) = outgoing().next().map(|arrow| arrow.span) else { return };
    let events: BTreeSet<_> = outgoing().map(|arrow| &arrow.label.events).collect();
    // Arrows with the same event may be meant to fork again.
    if incoming < 2
        || events.len() < outgoing().count()
        || !outgoing().all(|arrow| arrow.label.has_trigger())
    {
        return;
    }
    let join = &mut chart.vertices[bar];
    let (name, region, place) = (std::mem::take(&mut join.name), join.region, join.span);
    diagnostics.note(span, format!("after the join, a state `{name}` waits for this event"));
    let state = chart.add_vertex(&name, VertexKind::State, region, place);
    chart
        .transitions
        .iter_mut()
        .filter(|arrow| arrow.from == bar)
        .for_each(|arrow| arrow.from = state);
    chart.connect(bar, Some(state), TransitionLabel::default(), span);
}

/// `bars` are the forks and joins, as vertices of the kind `Choice`. One with a single arrow on each
/// side stays that.
pub fn replace_bars(chart: &mut Chart, bars: &BTreeSet<VertexId>, diagnostics: &mut Diagnostics) {
    if let Err((span, construct)) = replace_all(chart, bars) {
        return unsupported(diagnostics, span, construct);
    }
    for fork in bars.iter().map(|&bar| &chart.vertices[bar]).filter(|bar| bar.regions.len() > 1) {
        let message =
            format!("the fork `{}` becomes a state with a region for each branch", fork.name);
        diagnostics.note(fork.span, message);
    }
}
