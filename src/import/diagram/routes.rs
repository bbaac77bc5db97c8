//! Follows a transition out of its states, through choices and history, and down to a leaf.

use super::chart::{Chart, Kind, RegionId, Transition, VertexId};
use super::logic::{Condition, all, any, not};
use crate::base::Diagnostics;
use crate::model::Formula;

/// How many ways one transition may branch, and how many pseudostates one way may pass.
pub const MOST_BRANCHES: usize = 10_000;
const MOST_HOPS: usize = 300;

/// One way from a leaf to a leaf.
#[derive(Clone)]
pub struct Route {
    pub condition: Condition,
    pub effects: Vec<String>,
    pub assignments: Vec<String>,
    /// The states that the machine is in, the outermost first.
    pub active: Vec<VertexId>,
    /// So many of those it has not left on the way.
    pub kept: usize,
    /// It leaves or enters a state with concurrent regions, which need a step to follow.
    pub needs_a_step: bool,
}

/// Works within one machine: a region, and what lies below it short of concurrent regions.
pub struct Router<'a> {
    pub chart: &'a Chart,
    pub top: RegionId,
    pub diagnostics: &'a mut Diagnostics,
}

impl Route {
    pub fn from(active: &[VertexId], condition: Condition) -> Route {
        Route {
            condition,
            effects: Vec::new(),
            assignments: Vec::new(),
            active: active.to_vec(),
            kept: active.len(),
            needs_a_step: false,
        }
    }
}

pub fn too_many_branches() -> String {
    format!("a transition that branches over {MOST_BRANCHES} ways")
}

pub fn is_concurrent(chart: &Chart, state: VertexId) -> bool {
    chart.vertices[state].regions.len() > 1
}

/// The signal with which a state starts its concurrent regions.
pub fn starting(chart: &Chart, state: VertexId) -> String {
    format!("{}_starts", chart.vertices[state].signal_stem)
}

pub fn age(chart: &Chart, state: VertexId) -> String {
    format!("age_of_{}", chart.vertices[state].variable_stem)
}

/// The variable that holds a region's last state, counted from 1.
pub fn memory(chart: &Chart, region: RegionId) -> String {
    format!(
        "last_in_{}",
        chart.regions[region].owner.map_or("top", |own| &chart.vertices[own].variable_stem)
    )
}

impl Router<'_> {
    /// The states around a vertex within this machine, the outermost first.
    pub fn around(&self, vertex: VertexId) -> Vec<VertexId> {
        let border = self.chart.regions[self.top].owner;
        let mut states: Vec<VertexId> =
            self.chart.ancestors(vertex).take_while(|&own| Some(own) != border).collect();
        states.reverse();
        states
    }

    /// When a transition is enabled by its label, apart from a wait.
    pub fn condition(&self, transition: &Transition) -> Condition {
        let plain = |own: &Transition| {
            let events = any(own.label.events.iter().cloned().map(Formula::Atom));
            all((!own.label.events.is_empty())
                .then_some(events)
                .into_iter()
                .chain(own.label.guard.clone()))
        };
        let is_rival = |own: &&Transition| {
            let shares_an_event =
                own.label.events.iter().any(|event| transition.label.events.contains(event));
            !own.label.is_else
                && own.label.wait.is_none_or(|wait| {
                    transition.label.wait.is_some_and(|own| wait.amount <= own.amount)
                })
                && (shares_an_event || transition.label.events.is_empty())
        };
        let others = self.chart.outgoing(transition.from).take(if transition.label.is_else {
            usize::MAX
        } else {
            0
        });
        all([plain(transition), not(any(others.filter(is_rival).map(plain)))])
    }

    pub fn leave(&self, route: &mut Route, depth: usize) {
        for state in route.active.split_off(depth.min(route.active.len())).into_iter().rev() {
            route.effects.extend(self.chart.vertices[state].exit.iter().cloned());
            route.needs_a_step |= is_concurrent(self.chart, state);
        }
        route.kept = route.kept.min(depth);
    }

    fn enter(&self, route: &mut Route, state: VertexId) {
        let (chart, vertex) = (self.chart, &self.chart.vertices[state]);
        route.active.push(state);
        route.effects.extend(vertex.entry.iter().cloned());
        route.effects.extend(is_concurrent(chart, state).then(|| starting(chart, state)));
        if chart.member(vertex.region, Kind::History).is_some() {
            route.assignments.push(format!(
                "{} = {};",
                memory(chart, vertex.region),
                vertex.number
            ));
        }
    }

    /// `route` already has the transition's condition.
    pub fn follow(
        &mut self,
        mut route: Route,
        transition: &Transition,
        hops: usize,
        found: &mut Vec<Route>,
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

    fn arrive(&mut self, mut route: Route, at: VertexId, hops: usize, found: &mut Vec<Route>) {
        let (chart, vertex) = (self.chart, &self.chart.vertices[at]);
        match vertex.kind {
            Kind::State | Kind::Final => {
                self.enter(&mut route, at);
                match vertex.regions[..] {
                    [only] => self.start(route, only, hops, found),
                    _ => found.push(route),
                }
            }
            Kind::Initial | Kind::Choice => self.branch(&route, at, hops, found),
            Kind::History => {
                let given = |number: usize| {
                    let remembers =
                        Formula::Atom(format!("{{{} == {number}}}", memory(chart, vertex.region)));
                    Route { condition: all([route.condition.clone(), remembers]), ..route.clone() }
                };
                self.branch(&given(0), at, hops, found);
                for (number, &state) in (1..).zip(&chart.regions[vertex.region].states) {
                    self.arrive(given(number), state, hops, found);
                }
            }
        }
    }

    fn branch(&mut self, route: &Route, at: VertexId, hops: usize, found: &mut Vec<Route>) {
        for transition in self.chart.outgoing(at) {
            let condition = all([route.condition.clone(), self.condition(transition)]);
            self.follow(Route { condition, ..route.clone() }, transition, hops, found);
        }
    }

    /// Enters a region by its initial transitions.
    pub fn start(&mut self, route: Route, region: RegionId, hops: usize, found: &mut Vec<Route>) {
        let chart = self.chart;
        let initial = chart.regions[region]
            .members
            .iter()
            .filter(|&&own| chart.vertices[own].kind == Kind::Initial);
        initial.for_each(|&own| self.branch(&route, own, hops, found));
    }
}
