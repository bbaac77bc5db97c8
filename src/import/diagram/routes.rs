//! Expands a transition into routes, which UML calls compound transitions.
//!
//! A route leaves the active states up to the least common ancestor, passes through choices and
//! history, and enters states down to a leaf. It collects the conjunction of the guards on the way,
//! and the effects in UML's order: exits from the inside out, the transition's, then entries from the
//! outside in. A route never crosses the border of a concurrent region; see `borders`.

use std::collections::BTreeMap;

use super::chart::{Chart, RESUMPTION, RegionId, Transition, TransitionKind, VertexId, VertexKind};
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
    /// The values of the history variables that it has tested or assigned.
    last_states: BTreeMap<RegionId, usize>,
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
            last_states: BTreeMap::new(),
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

/// The signal that comes with the start signal when a state is entered by one of its entrances.
pub fn entrance_signal(chart: &Chart, state: VertexId, number: usize) -> Phrase {
    let (stem, span) = (&chart.vertices[state].signal_stem, chart.vertices[state].span);
    match number {
        RESUMPTION => Phrase::new(format!("{stem}_resumes"), span),
        _ => Phrase::new(format!("{stem}_entrance_{number}"), span),
    }
}

/// The signal with which a concurrent region tells that it has reached a departure.
pub fn departure_signal(chart: &Chart, departure: VertexId) -> Phrase {
    let vertex = &chart.vertices[departure];
    Phrase::new(&vertex.signal_stem, vertex.span)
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

/// The variable that holds a region's last state, counted from 1. It is 0 before the first entry,
/// and after a final state.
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
        if let Some(departure) = transition.departure {
            return Formula::Atom(departure_signal(self.chart, departure));
        }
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
                && sibling.departure.is_none()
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
        if let Some(history) = chart.history(vertex.region)
            && vertex.kind != VertexKind::Departure
        {
            route.last_states.insert(vertex.region, vertex.number);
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
        let entered = transition.to.unwrap_or(transition.from);
        let entrance =
            transition.entrance.map(|number| entrance_signal(self.chart, entered, number));
        let Some(to) = transition.to else {
            route.effects.extend(transition.label.effects.iter().cloned().chain(entrance));
            return found.push(route);
        };
        let way_in = self.around(to);
        let mut way_out = self.around(transition.from);
        match transition.kind {
            TransitionKind::External => {}
            TransitionKind::Local => way_out.push(transition.from),
            TransitionKind::Terminating => route.active.clear(),
        }
        let shared = way_out.iter().zip(&way_in).take_while(|(a, b)| a == b).count();
        self.leave(&mut route, shared);
        route.effects.extend(transition.label.effects.iter().cloned());
        way_in[shared..].iter().for_each(|&state| self.enter(&mut route, state));
        route.effects.extend(entrance);
        crate::base::limits::deeper(|| self.arrive(route, to, hops + 1, found));
    }

    /// Extends `route` from a vertex whose surrounding states it has entered.
    pub fn arrive(
        &mut self,
        mut route: TransitionRoute,
        at: VertexId,
        hops: usize,
        found: &mut Vec<TransitionRoute>,
    ) {
        let vertex = &self.chart.vertices[at];
        match vertex.kind {
            VertexKind::State | VertexKind::Final | VertexKind::Departure => {
                self.enter(&mut route, at);
                match vertex.regions[..] {
                    [only] => self.start(route, only, hops, found),
                    _ => found.push(route),
                }
            }
            VertexKind::Initial | VertexKind::Choice => self.branch(&route, at, hops, found),
            VertexKind::ShallowHistory | VertexKind::DeepHistory => {
                self.restore(&route, at, hops, found)
            }
        }
    }

    /// Branches on the last state of the region of `history`.
    fn restore(
        &mut self,
        route: &TransitionRoute,
        history: VertexId,
        hops: usize,
        found: &mut Vec<TransitionRoute>,
    ) {
        let (chart, vertex) = (self.chart, &self.chart.vertices[history]);
        let states = &chart.regions[vertex.region].states;
        let known = route.last_states.get(&vertex.region).copied();
        for number in known.map_or(0..=states.len(), |number| number..=number) {
            let mut route = route.clone();
            if route.last_states.insert(vertex.region, number).is_none() {
                let test = format!("{{{} == {number}}}", history_variable(chart, vertex.region));
                route.condition =
                    all([route.condition, Formula::Atom(Phrase::new(test, vertex.span))]);
            }
            match number.checked_sub(1).map(|position| states[position]) {
                None => self.branch(&route, history, hops, found),
                Some(state) if vertex.kind == VertexKind::DeepHistory => {
                    crate::base::limits::deeper(|| self.resume(route, state, hops, found))
                }
                Some(state) => self.arrive(route, state, hops, found),
            }
        }
    }

    /// Enters a state, and restores all that lies within it.
    fn resume(
        &mut self,
        mut route: TransitionRoute,
        state: VertexId,
        hops: usize,
        found: &mut Vec<TransitionRoute>,
    ) {
        let chart = self.chart;
        self.enter(&mut route, state);
        if let [only] = chart.vertices[state].regions[..] {
            return self.restore(&route, chart.regions[only].entrances[&RESUMPTION], hops, found);
        }
        route
            .effects
            .extend(chart.is_concurrent(state).then(|| entrance_signal(chart, state, RESUMPTION)));
        found.push(route);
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
