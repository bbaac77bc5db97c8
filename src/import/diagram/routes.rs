//! Expands a transition into routes, which UML calls compound transitions.
//!
//! A route leaves the active states up to the least common ancestor, passes through choices and
//! history, and enters states down to a leaf. It collects the conjunction of the guards on the way,
//! and the effects in UML's order: exits from the inside out, the transition's, then entries from the
//! outside in. A route never crosses the border of a concurrent region; `normalize` refuses that.

use super::chart::{Chart, RegionId, Transition, VertexId, VertexKind};
use super::excerpt::Phrase;
use super::logic::{SignalFormula, all, any, not};
use crate::base::{Diagnostics, Span};
use crate::model::Formula;

/// How many ways one transition may branch, and how many pseudostates one way may pass.
pub const MOST_BRANCHES: usize = 10_000;
const MOST_HOPS: usize = 300;

/// One way from a leaf to a leaf.
#[derive(Clone)]
pub struct TransitionRoute {
    pub condition: SignalFormula,
    pub effects: Vec<Phrase>,
    pub assignments: Vec<Phrase>,
    /// The states that the machine is in, the outermost first.
    pub active: Vec<VertexId>,
    /// How many of those have stayed active all the way.
    pub kept: usize,
    /// It leaves or enters a state with concurrent regions, which need a step to follow.
    pub needs_a_step: bool,
    /// Of its first transition, or of the last guarded branch that it takes.
    pub span: Span,
}

/// Finds the routes within one machine: the region `top`, and the regions below it that are not
/// concurrent.
pub struct Router<'a> {
    pub chart: &'a Chart,
    pub top: RegionId,
    pub diagnostics: &'a mut Diagnostics,
}

impl TransitionRoute {
    pub fn new(active: &[VertexId], condition: SignalFormula, span: Span) -> TransitionRoute {
        TransitionRoute {
            condition,
            effects: Vec::new(),
            assignments: Vec::new(),
            active: active.to_vec(),
            kept: active.len(),
            needs_a_step: false,
            span,
        }
    }
}

pub fn too_many_branches() -> String {
    format!("a transition that branches over {MOST_BRANCHES} ways")
}

/// The signal with which a state starts its concurrent regions.
pub fn start_signal(chart: &Chart, state: VertexId) -> Phrase {
    let vertex = &chart.vertices[state];
    Phrase::new(format!("{}_starts", vertex.signal_stem), vertex.span)
}

/// The signal that a state with concurrent regions emits while it is active.
pub fn run_signal(chart: &Chart, state: VertexId) -> Phrase {
    let vertex = &chart.vertices[state];
    Phrase::new(format!("{}_runs", vertex.signal_stem), vertex.span)
}

/// The variable that counts the steps since a state was entered.
pub fn age_variable(chart: &Chart, state: VertexId) -> String {
    format!("age_of_{}", chart.vertices[state].variable_stem)
}

/// The variable that holds a region's last state, counted from 1. It is 0 before the first entry.
pub fn history_variable(chart: &Chart, region: RegionId) -> String {
    format!(
        "last_in_{}",
        chart.regions[region].owner.map_or("top", |owner| &chart.vertices[owner].variable_stem)
    )
}

impl Router<'_> {
    /// The states around a vertex within this machine, the outermost first.
    pub fn around(&self, vertex: VertexId) -> Vec<VertexId> {
        let border = self.chart.regions[self.top].owner;
        let mut states: Vec<VertexId> =
            self.chart.ancestors(vertex).take_while(|&state| Some(state) != border).collect();
        states.reverse();
        states
    }

    /// The condition under which its label enables a transition, apart from a wait. An `else` holds
    /// when no transition that competes for the same trigger is enabled.
    pub fn condition(&self, transition: &Transition) -> SignalFormula {
        let written = |Transition { label, .. }: &Transition| {
            let events = any(label.events.iter().cloned().map(Formula::Atom));
            all((!label.events.is_empty()).then_some(events).into_iter().chain(label.guard.clone()))
        };
        let label = &transition.label;
        let competes = |sibling: &&Transition| {
            let shares_an_event =
                sibling.label.events.iter().any(|event| label.events.contains(event));
            let is_due_no_later = sibling.label.wait.is_none_or(|sibling_wait| {
                label.wait.is_some_and(|wait| sibling_wait.amount <= wait.amount)
            });
            !sibling.label.is_else
                && is_due_no_later
                && (shares_an_event || label.events.is_empty())
        };
        let siblings = label.is_else.then(|| self.chart.outgoing(transition.from));
        let excluded = any(siblings.into_iter().flatten().filter(competes).map(written));
        all([written(transition), not(excluded)])
    }

    /// Leaves all the active states but the outermost `depth`.
    pub fn leave(&self, route: &mut TransitionRoute, depth: usize) {
        for state in route.active.split_off(depth.min(route.active.len())).into_iter().rev() {
            route.effects.extend(self.chart.vertices[state].exit.iter().cloned());
            route.needs_a_step |= self.chart.is_concurrent(state);
        }
        route.kept = route.kept.min(depth);
    }

    fn enter(&self, route: &mut TransitionRoute, state: VertexId) {
        let (chart, vertex) = (self.chart, &self.chart.vertices[state]);
        route.active.push(state);
        route.effects.extend(vertex.entry.iter().cloned());
        route.effects.extend(chart.is_concurrent(state).then(|| start_signal(chart, state)));
        if let Some(history) = chart.member(vertex.region, VertexKind::History) {
            let statement =
                format!("{} = {};", history_variable(chart, vertex.region), vertex.number);
            route.assignments.push(Phrase::new(statement, chart.vertices[history].span));
        }
    }

    /// Extends `route` by a transition whose condition it has already, and adds each complete route
    /// to `found`. `hops` counts the transitions that it has taken.
    pub fn follow(
        &mut self,
        mut route: TransitionRoute,
        transition: &Transition,
        hops: usize,
        found: &mut Vec<TransitionRoute>,
    ) {
        if hops > MOST_HOPS || found.len() > MOST_BRANCHES {
            let what = if hops > MOST_HOPS {
                "a cycle of pseudostates".to_owned()
            } else {
                too_many_branches()
            };
            super::unsupported(self.diagnostics, transition.span, &what);
        }
        if self.diagnostics.has_errors() {
            return;
        }
        if hops == 0 || transition.label.guard.is_some() || transition.label.is_else {
            route.span = transition.span;
        }
        let Some(to) = transition.to else {
            route.effects.extend(transition.label.effects.iter().cloned());
            return found.push(route);
        };
        let way_in = self.around(to);
        let shared =
            self.around(transition.from).iter().zip(&way_in).take_while(|(a, b)| a == b).count();
        self.leave(&mut route, shared);
        route.effects.extend(transition.label.effects.iter().cloned());
        way_in[shared..].iter().for_each(|&state| self.enter(&mut route, state));
        crate::base::limits::deeper(|| self.arrive(route, to, hops + 1, found));
    }

    fn arrive(
        &mut self,
        mut route: TransitionRoute,
        at: VertexId,
        hops: usize,
        found: &mut Vec<TransitionRoute>,
    ) {
        let (chart, vertex) = (self.chart, &self.chart.vertices[at]);
        match vertex.kind {
            VertexKind::State | VertexKind::Final => {
                self.enter(&mut route, at);
                match vertex.regions[..] {
                    [only] => self.start(route, only, hops, found),
                    _ => found.push(route),
                }
            }
            VertexKind::Initial | VertexKind::Choice => self.branch(&route, at, hops, found),
            VertexKind::History => {
                let given = |number: usize| {
                    let test =
                        format!("{{{} == {number}}}", history_variable(chart, vertex.region));
                    let remembers = Formula::Atom(Phrase::new(test, vertex.span));
                    TransitionRoute {
                        condition: all([route.condition.clone(), remembers]),
                        ..route.clone()
                    }
                };
                self.branch(&given(0), at, hops, found);
                for (number, &state) in (1..).zip(&chart.regions[vertex.region].states) {
                    self.arrive(given(number), state, hops, found);
                }
            }
        }
    }

    fn branch(
        &mut self,
        route: &TransitionRoute,
        at: VertexId,
        hops: usize,
        found: &mut Vec<TransitionRoute>,
    ) {
        for transition in self.chart.outgoing(at) {
            let condition = all([route.condition.clone(), self.condition(transition)]);
            self.follow(TransitionRoute { condition, ..route.clone() }, transition, hops, found);
        }
    }

    /// Enters a region by its initial transitions.
    pub fn start(
        &mut self,
        route: TransitionRoute,
        region: RegionId,
        hops: usize,
        found: &mut Vec<TransitionRoute>,
    ) {
        let chart = self.chart;
        let initials = chart.regions[region]
            .members
            .iter()
            .filter(|&&member| chart.vertices[member].kind == VertexKind::Initial);
        initials.for_each(|&initial| self.branch(&route, initial, hops, found));
    }
}
