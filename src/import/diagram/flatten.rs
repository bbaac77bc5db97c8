//! Flattens a hierarchical chart into CXL machines that step together.
//!
//! Each top region and each concurrent region becomes one machine. It has a node for each leaf
//! state, and an effect node for each distinct list of effects on the way to a leaf. Every route from
//! a leaf (see `routes`) becomes an edge.
//!
//! Invariants:
//! - A machine's node determines all the active states of its region: a leaf and its ancestors.
//! - Inner transitions have priority, as in UML. An edge's guard excludes every route of a state
//!   further in, and every move of the concurrent regions below it.
//! - The machine of a concurrent region is controlled by two signals of the machine above. It
//!   restarts on `…_starts`, moves only under `…_runs`, and goes to `Inactive` without either.
//!   A departure from one of the regions stops them all, and has priority in the machine above.
//!
//! The charts are those of Harel, "Statecharts: A visual formalism for complex systems" (1987).

use std::collections::BTreeSet;

use super::chart::{Chart, RegionId, Transition, TransitionKind, VertexId, VertexKind};
use super::excerpt::Phrase;
use super::logic::{SignalFormula, all, any, not};
use super::machine::{MachineBuilder, with_phrase};
use super::routes::{
    Router, TransitionRoute, age_variable, departure_signal, entrance_signal, run_signal,
    start_signal,
};
use crate::base::Diagnostics;
use crate::base::unique_names::Names;
use crate::lang::xml::Element;
use crate::model::Formula;

/// What the machine above needs to know about the machine of a concurrent region.
pub struct RegionStatus {
    can_move: SignalFormula,
    is_done: SignalFormula,
}

/// The conditions by which a state controls its concurrent regions.
pub struct RegionControl {
    state: VertexId,
    starts: SignalFormula,
    is_active: SignalFormula,
    /// The region stops without its exit behaviours.
    is_terminated: SignalFormula,
}

pub struct Flattener<'a> {
    pub chart: &'a Chart,
    pub machine_names: &'a mut Names,
    pub diagnostics: &'a mut Diagnostics,
    pub machines: &'a mut Vec<Element>,
    /// Each node as `Machine.Node`.
    pub nodes: &'a mut BTreeSet<String>,
}

impl<'a> Flattener<'a> {
    fn router(&mut self, machine: &MachineBuilder<'_>) -> Router<'_> {
        Router { chart: self.chart, top: machine.top, diagnostics: self.diagnostics }
    }

    /// The condition that one of `transitions` is due because a region has reached its departure.
    fn is_departed<'t>(&self, transitions: impl Iterator<Item = &'t Transition>) -> SignalFormula {
        let departures = transitions.filter_map(|transition| transition.departure);
        any(departures.map(|departure| Formula::Atom(departure_signal(self.chart, departure))))
    }

    /// The routes from a leaf, each with its first transition. `active` is the leaf and the states
    /// around it, and `regions` are the leaf's concurrent regions.
    fn routes(
        &mut self,
        machine: &MachineBuilder<'_>,
        active: &[VertexId],
        regions: &[RegionStatus],
    ) -> Vec<(TransitionRoute, &'a Transition)> {
        let (chart, mut found) = (self.chart, Vec::new());
        let mut enabled: Vec<SignalFormula> =
            regions.iter().map(|region| region.can_move.clone()).collect();
        enabled.extend(active.last().map(|&leaf| self.is_departed(chart.outgoing(leaf))));
        for (depth, &state) in active.iter().enumerate().rev() {
            let none_further_in = all(enabled.iter().cloned().map(not));
            let can_end = |region: &RegionId| chart.member(*region, VertexKind::Final).is_some();
            let is_complete = match active.get(depth + 1) {
                _ if !chart.vertices[state].regions.iter().any(can_end) => Formula::constant(true),
                Some(&below) => Formula::constant(chart.vertices[below].kind == VertexKind::Final),
                None => all(regions.iter().map(|region| region.is_done.clone())),
            };
            for transition in chart.outgoing(state) {
                let (mut router, mut routes) = (self.router(machine), Vec::new());
                let clocked = transition.label.wait.filter(|_| machine.clocks.contains_key(&state));
                let is_due = clocked.map(|wait| {
                    let test =
                        format!("{{{} >= {}}}", age_variable(chart, state), wait.steps() - 1);
                    Formula::Atom(Phrase::new(test, wait.span))
                });
                let condition = all([router.condition(transition)]
                    .into_iter()
                    .chain(is_due)
                    .chain(transition.is_completion().then(|| is_complete.clone())));
                let route = TransitionRoute::new(active, condition, transition.span);
                router.follow(route, transition, 0, &mut routes);
                for mut route in routes {
                    enabled.push(route.condition.clone());
                    if transition.departure.is_none() {
                        route.condition = all([route.condition, none_further_in.clone()]);
                    }
                    found.push((route, transition));
                }
            }
        }
        found
    }

    /// Adds a machine for each concurrent region of `leaf`. `outer` controls the leaf's own region.
    fn add_regions(&mut self, leaf: VertexId, outer: Option<&RegionControl>) -> Vec<RegionStatus> {
        let (chart, vertex) = (self.chart, &self.chart.vertices[leaf]);
        let outer_is_active = all(outer.map(|outer| outer.is_active.clone()));
        let runs = all([
            Formula::Atom(run_signal(chart, leaf)),
            not(self.is_departed(chart.outgoing(leaf))),
        ]);
        let terminating = chart
            .outgoing(leaf)
            .filter(|transition| transition.kind == TransitionKind::Terminating);
        let is_terminated = any(outer
            .map(|outer| outer.is_terminated.clone())
            .into_iter()
            .chain([self.is_departed(terminating)]));
        let add = |(number, &region): (usize, &RegionId)| {
            let internal = chart.outgoing(leaf).filter(|transition| transition.to.is_none());
            let restarts = any(internal
                .filter_map(|transition| transition.entrance)
                .filter(|entrance| chart.regions[region].entrances.contains_key(entrance))
                .map(|entrance| Formula::Atom(entrance_signal(chart, leaf, entrance))));
            let starts = any([Formula::Atom(start_signal(chart, leaf)), restarts.clone()]);
            let control = RegionControl {
                state: leaf,
                starts: all([outer_is_active.clone(), starts]),
                is_active: all([outer_is_active.clone(), runs.clone(), not(restarts)]),
                is_terminated: is_terminated.clone(),
            };
            let name = format!("{}_{number}", vertex.name);
            crate::base::limits::deeper(|| self.add_machine(region, &name, Some(&control)))
        };
        (1..).zip(&vertex.regions).map(add).collect()
    }

    /// Adds the edges by which a concurrent region that is at `node` restarts or becomes inactive.
    fn add_control_edges(
        &mut self,
        machine: &mut MachineBuilder<'_>,
        node: &str,
        active: &[VertexId],
        control: &RegionControl,
    ) {
        let (chart, span) = (self.chart, self.chart.regions[machine.top].span);
        let (mut route, mut routes) =
            (TransitionRoute::new(active, control.starts.clone(), span), Vec::new());
        let mut router = self.router(machine);
        router.leave(&mut route, 0);
        route.needs_a_step = false;
        let mut by_default = route.clone();
        for (&number, &start) in &chart.regions[machine.top].entrances {
            let is_chosen = Formula::Atom(entrance_signal(chart, control.state, number));
            by_default.condition = all([by_default.condition, not(is_chosen.clone())]);
            route.condition = all([control.starts.clone(), is_chosen]);
            router.arrive(route.clone(), start, 0, &mut routes);
        }
        router.start(by_default, machine.top, 0, &mut routes);
        if !active.is_empty() {
            let stops = [&control.is_active, &control.starts, &control.is_terminated];
            route.condition = all(stops.map(|condition| not(condition.clone())));
            routes.extend([route, TransitionRoute::new(&[], control.is_terminated.clone(), span)]);
        }
        routes.iter().for_each(|route| machine.add_route(node, active, route, |edge| edge));
    }

    /// The initial nodes of a machine that runs from the start. If its initial transitions test or
    /// assign something, it gets a node `Start` to take them from.
    fn initial_nodes(&mut self, machine: &mut MachineBuilder<'_>) -> Vec<String> {
        let (span, mut routes) = (self.chart.regions[machine.top].span, Vec::new());
        let route = TransitionRoute::new(&[], Formula::constant(true), span);
        self.router(machine).start(route, machine.top, 0, &mut routes);
        let is_unconditional = |route: &TransitionRoute| {
            route.condition == Formula::constant(true) && route.assignments.is_empty()
        };
        if routes.iter().all(is_unconditional) {
            return routes.iter().map(|route| machine.first_node(route)).collect();
        }
        let start = machine.node_names.fresh("Start");
        machine.add_node(&start, &[], routes[0].span);
        routes.iter().for_each(|route| machine.add_route(&start, &[], route, |edge| edge));
        vec![start]
    }

    /// Adds the edges that leave a leaf, and the machines of its regions. Returns the condition under
    /// which one of them can move.
    fn add_leaf_edges(
        &mut self,
        machine: &mut MachineBuilder<'_>,
        leaf: VertexId,
        active: &[VertexId],
        control: Option<&RegionControl>,
    ) -> Option<SignalFormula> {
        let (node, has_delay) = (machine.leaves[&leaf].clone(), machine.delay(leaf).is_some());
        let regions = self.add_regions(leaf, control);
        let routes = self.routes(machine, active, &regions);
        let enabled = routes.iter().map(|(route, _)| route.condition.clone());
        let enabled = enabled.chain(regions.into_iter().map(|region| region.can_move));
        // Only a machine above asks for it.
        let can_move = control.map(|_| all([machine.is_at(&node), any(enabled)]));
        let is_active =
            control.map_or(Formula::constant(true), |control| control.is_active.clone());
        for (mut route, transition) in routes {
            let interrupts = has_delay && transition.label.wait.is_none();
            route.condition = all([route.condition, is_active.clone()]);
            machine.add_route(&node.text, active, &route, |edge| {
                let edge = edge.with_optional("interrupt", interrupts.then_some("true"));
                with_phrase(edge, "fair", transition.annotations.get("fair"))
            });
        }
        if let Some(control) = control {
            self.add_control_edges(machine, &node.text, active, control);
        }
        machine.add_waiting_edge(&node, active);
        can_move
    }

    /// Adds the edges that leave the effect nodes. That can add more effect nodes, which get their
    /// edges in turn.
    fn add_effect_node_edges(
        &mut self,
        machine: &mut MachineBuilder<'_>,
        control: Option<&RegionControl>,
    ) {
        let mut done = 0;
        while let Some(node) = machine.effect_nodes.get(done).cloned() {
            let continues = match control {
                None => Formula::constant(true),
                Some(control) if node.active.is_empty() => not(control.starts.clone()),
                Some(control) => control.is_active.clone(),
            };
            machine.add_continuation(&node, &continues);
            if let Some(control) = control {
                self.add_control_edges(machine, &node.name, &node.active, control);
            }
            done += 1;
        }
    }

    /// Adds the machine of a region, and after it those of the concurrent regions within it.
    /// `control` is `None` for a region that runs from the start.
    pub fn add_machine(
        &mut self,
        top: RegionId,
        default_name: &str,
        control: Option<&RegionControl>,
    ) -> RegionStatus {
        let (chart, region, position) = (self.chart, &self.chart.regions[top], self.machines.len());
        let name = match region.annotations.get("machine") {
            Some(given) => Phrase::new(self.machine_names.fresh(&given.text), given.span),
            None => Phrase::new(self.machine_names.fresh(default_name), region.span),
        };
        let mut machine = MachineBuilder::new(chart, top, name);
        let configurations: Vec<(VertexId, Vec<VertexId>)> = machine
            .leaves
            .keys()
            .map(|&leaf| (leaf, [self.router(&machine).around(leaf), vec![leaf]].concat()))
            .collect();
        let mut is_done = Vec::new();
        for (leaf, active) in &configurations {
            let vertex = &chart.vertices[*leaf];
            let node = &machine.leaves[leaf];
            let wanted = vertex.annotations.get("name").map_or(&vertex.name, |given| &given.text);
            if vertex.kind == VertexKind::State && node.text != *wanted {
                let message = format!(
                    "another state is called `{wanted}` too, so this one is `{}.{node}`",
                    machine.name
                );
                self.diagnostics.note(vertex.span, message);
            }
            let ends_region = vertex.kind == VertexKind::Final && vertex.region == top;
            is_done.extend(ends_region.then(|| machine.is_at(&machine.leaves[leaf])));
            machine.add_leaf(*leaf, active, ends_region && control.is_none());
        }
        let initial = if control.is_some() {
            machine.inactive = machine.node_names.fresh("Inactive");
            vec![machine.inactive.clone()]
        } else {
            self.initial_nodes(&mut machine)
        };
        let mut can_move = Vec::new();
        for (leaf, active) in &configurations {
            can_move.extend(self.add_leaf_edges(&mut machine, *leaf, active, control));
        }
        if let Some(control) = control {
            let inactive = machine.inactive.clone();
            machine.add_node(&inactive, &[], region.span);
            self.add_control_edges(&mut machine, &inactive, &[], control);
        }
        self.add_effect_node_edges(&mut machine, control);
        machine.emit_unused_start_signals();
        let can_move = machine.qualified(&any(can_move));
        self.machines.insert(position, machine.finish(&initial, self.nodes));
        RegionStatus { can_move, is_done: any(is_done) }
    }
}
