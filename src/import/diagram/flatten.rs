//! A chart as CXL machines: one for each concurrent region, with a node for each leaf state and for
//! each effect.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::chart::{Chart, Kind, RegionId, Transition, VertexId, mark};
use super::logic::{Condition, all, any, not};
use super::routes::{Route, Router, age, is_concurrent, memory, starting};
use crate::base::Diagnostics;
use crate::base::unique_names::Names;
use crate::lang::cxl::{declared, tag};
use crate::model::{Formula, quote_if_needed};

/// What the machine above needs to know of a region's.
pub struct Summary {
    can_move: Condition,
    is_done: Condition,
}

pub struct Flattener<'a> {
    pub chart: &'a Chart,
    pub machine_names: &'a mut Names,
    pub diagnostics: &'a mut Diagnostics,
    /// Each machine as CXL.
    pub machines: &'a mut Vec<String>,
    /// Each node as `Machine.Node`.
    pub nodes: &'a mut BTreeSet<String>,
}

/// The signals by which a state runs its regions.
#[derive(Clone)]
pub struct Leash {
    starts: Condition,
    is_active: Condition,
}

/// A node that emits for one step, and the one that follows it.
struct Passage {
    name: String,
    target: String,
    /// The states that the machine is in throughout, and afterwards.
    kept: Vec<VertexId>,
    active: Vec<VertexId>,
}

struct Machine<'a> {
    chart: &'a Chart,
    name: String,
    names: Names,
    leaves: BTreeMap<VertexId, String>,
    /// The states that count their steps in a variable, and how far.
    clocks: BTreeMap<VertexId, u64>,
    passages: Vec<Passage>,
    known_passages: FxHashMap<(Vec<String>, String, usize), usize>,
    nodes: Vec<String>,
    edges: Vec<String>,
}

pub fn guard_text(condition: &Condition) -> String {
    condition.text(&|atom| {
        if atom.starts_with('{') { atom.clone() } else { quote_if_needed(atom).into_owned() }
    })
}

fn listed(names: &[String]) -> String {
    names.iter().map(|own| quote_if_needed(own)).collect::<Vec<_>>().join(" ")
}

fn filled(text: &str) -> Option<&str> {
    Some(text).filter(|own| !own.is_empty())
}

fn running(chart: &Chart, state: VertexId) -> String {
    format!("{}_runs", chart.vertices[state].signal_stem)
}

fn steps(transition: &Transition) -> Option<u64> {
    transition.label.wait.map(|wait| (wait.amount.ceil() as u64).max(1))
}

impl Machine<'_> {
    fn emitted_in(&self, states: &[VertexId]) -> Vec<String> {
        let own = |&state: &VertexId| {
            self.chart.vertices[state]
                .during
                .iter()
                .cloned()
                .chain(is_concurrent(self.chart, state).then(|| running(self.chart, state)))
        };
        states.iter().flat_map(own).collect()
    }

    fn at(&self, node: &str) -> Condition {
        Formula::Atom(format!("{}.{node}", self.name))
    }

    /// The wait of a leaf that needs no clock.
    fn delay(&self, leaf: VertexId) -> Option<u64> {
        self.chart.outgoing(leaf).find_map(steps).filter(|_| !self.clocks.contains_key(&leaf))
    }

    fn add_node(&mut self, name: &str, emits: &[String], more: &[(&str, Option<&str>)]) {
        let (name, emits) = (declared(name), listed(emits));
        self.nodes.push(tag(
            "node",
            &[&[("name", Some(&*name)), ("out", filled(&emits))], more].concat(),
            "/>",
        ));
    }

    fn add_edge(
        &mut self,
        ends: [&str; 2],
        guard: &str,
        action: &[String],
        more: &[(&str, Option<&str>)],
    ) {
        let ([from, to], action) = (ends.map(declared), action.join(" "));
        let usual = [
            ("from", Some(&*from)),
            ("to", Some(&*to)),
            ("guard", Some(guard).filter(|&own| own != "1")),
            ("do", filled(&action)),
        ];
        self.edges.push(tag("edge", &[&usual, more].concat(), "/>"));
    }

    /// Clocks tick in the first `kept` of `states`, and stop in the others.
    fn ticks(&self, states: &[VertexId], kept: usize) -> Vec<String> {
        let tick = |(depth, state): (usize, &VertexId)| {
            let (last, age) = (self.clocks.get(state)? - 1, age(self.chart, *state));
            Some(if depth < kept {
                format!("{age} = min({age} + 1, {last});")
            } else {
                format!("{age} = 0;")
            })
        };
        states.iter().enumerate().filter_map(tick).collect()
    }

    /// The node that a route leads to first. One that enters no state ends at `idle`.
    fn first_node(&mut self, route: &Route, idle: &str) -> String {
        let target = route.active.last().map_or(idle, |leaf| &self.leaves[leaf]).to_owned();
        if route.effects.is_empty() && !route.needs_a_step {
            return target;
        }
        let key = (route.effects.clone(), target.clone(), route.kept);
        if let Some(&known) = self.known_passages.get(&key) {
            return self.passages[known].name.clone();
        }
        let name = self.names.fresh(&super::label::name_of(&format!(
            "{} to {target}",
            route.effects.first().map_or("on", String::as_str)
        )));
        let kept = route.active[..route.kept].to_vec();
        self.add_node(&name, &[route.effects.clone(), self.emitted_in(&kept)].concat(), &[]);
        self.known_passages.insert(key, self.passages.len());
        self.passages.push(Passage {
            name: name.clone(),
            target,
            kept,
            active: route.active.clone(),
        });
        name
    }

    /// Regions listen for their start also where no route enters their state, and a signal needs an emitter.
    fn declare_unused_starts(&mut self) {
        let emitted: BTreeSet<&String> =
            self.known_passages.keys().flat_map(|own| &own.0).collect();
        let concurrent = self.leaves.keys().filter(|&&own| is_concurrent(self.chart, own));
        let unused: Vec<String> = concurrent
            .map(|&own| starting(self.chart, own))
            .filter(|own| !emitted.contains(own))
            .collect();
        if !unused.is_empty() {
            let name = self.names.fresh("Never_entered");
            self.add_node(&name, &unused, &[]);
        }
    }

    fn add_route(
        &mut self,
        from: &str,
        before: &[VertexId],
        route: &Route,
        idle: &str,
        more: &[(&str, Option<&str>)],
    ) {
        if route.condition != Formula::constant(false) {
            let (to, action) = (
                self.first_node(route, idle),
                [self.ticks(before, route.kept), route.assignments.clone()].concat(),
            );
            self.add_edge([from, &to], &guard_text(&route.condition), &action, more);
        }
    }
}

impl Flattener<'_> {
    fn router(&mut self, top: RegionId) -> Router<'_> {
        Router { chart: self.chart, top, diagnostics: self.diagnostics }
    }

    /// The states of a machine, each before those within it.
    fn states(&self, region: RegionId) -> Vec<VertexId> {
        let chart = self.chart;
        let with_its_own = |&state: &VertexId| match chart.vertices[state].regions[..] {
            [only] => [vec![state], crate::base::limits::deeper(|| self.states(only))].concat(),
            _ => vec![state],
        };
        chart.regions[region]
            .members
            .iter()
            .filter(|&&own| chart.vertices[own].is_state())
            .flat_map(with_its_own)
            .collect()
    }

    /// The routes from a leaf, each with its transition. An inner transition goes before an outer one.
    fn routes(
        &mut self,
        top: RegionId,
        machine: &Machine<'_>,
        active: &[VertexId],
        inner: &[Summary],
    ) -> Vec<(Route, usize)> {
        let (chart, mut found) = (self.chart, Vec::new());
        let mut enabled: Vec<Condition> = inner.iter().map(|own| own.can_move.clone()).collect();
        for (depth, &state) in active.iter().enumerate().rev() {
            let is_free = all(enabled.iter().cloned().map(not));
            let can_end = |region: &RegionId| chart.member(*region, Kind::Final).is_some();
            let is_complete = match active.get(depth + 1) {
                _ if !chart.vertices[state].regions.iter().any(can_end) => Formula::constant(true),
                Some(&below) => Formula::constant(chart.vertices[below].kind == Kind::Final),
                None => all(inner.iter().map(|own| own.is_done.clone())),
            };
            for &number in &chart.vertices[state].outgoing {
                let (transition, mut router, mut routes) =
                    (&chart.transitions[number], self.router(top), Vec::new());
                let is_due = steps(transition).filter(|_| machine.clocks.contains_key(&state)).map(
                    |steps| Formula::Atom(format!("{{{} >= {}}}", age(chart, state), steps - 1)),
                );
                let needs_an_end = !transition.label.has_trigger() && transition.to.is_some();
                let condition = all([router.condition(transition)]
                    .into_iter()
                    .chain(is_due)
                    .chain(needs_an_end.then(|| is_complete.clone())));
                router.follow(Route::from(active, condition), transition, 0, &mut routes);
                enabled.extend(routes.iter().map(|own| own.condition.clone()));
                found.extend(routes.into_iter().map(|own| {
                    (
                        Route { condition: all([own.condition.clone(), is_free.clone()]), ..own },
                        number,
                    )
                }));
            }
        }
        found
    }

    fn regions_of(&mut self, state: VertexId, leash: Option<&Leash>) -> Vec<Summary> {
        let (chart, vertex) = (self.chart, &self.chart.vertices[state]);
        let within = |signal: String| {
            all(leash.map(|own| own.is_active.clone()).into_iter().chain([Formula::Atom(signal)]))
        };
        let own = Leash {
            starts: within(starting(chart, state)),
            is_active: within(running(chart, state)),
        };
        let regions = (1..).zip(&vertex.regions);
        regions
            .map(|(number, &region)| {
                crate::base::limits::deeper(|| {
                    self.machine(region, &format!("{}_{number}", vertex.name), Some(&own))
                })
            })
            .collect()
    }

    fn begin<'c>(&mut self, chart: &'c Chart, top: RegionId, name: &str) -> Machine<'c> {
        let name =
            self.machine_names.fresh(mark(&chart.regions[top].marks, "machine").unwrap_or(name));
        let (names, leaves, clocks, passages, known_passages, nodes, edges) = Default::default();
        let mut machine =
            Machine { chart, name, names, leaves, clocks, passages, known_passages, nodes, edges };
        for state in self.states(top) {
            let (vertex, waits) = (
                &chart.vertices[state],
                chart.outgoing(state).filter_map(steps).collect::<BTreeSet<u64>>(),
            );
            // A `delay` starts again with every edge, and guards cannot see it.
            let is_simple = waits.len() == 1
                && vertex.regions.is_empty()
                && chart.parent(state).is_none()
                && chart.outgoing(state).all(|own| own.to.is_some());
            machine
                .clocks
                .extend(waits.last().filter(|_| !is_simple).map(|&longest| (state, longest)));
            if vertex.regions.len() != 1 {
                machine.leaves.insert(
                    state,
                    machine.names.fresh(mark(&vertex.marks, "name").unwrap_or(&vertex.name)),
                );
            }
        }
        machine
    }

    fn variables(&self, machine: &Machine<'_>, top: RegionId) -> Vec<String> {
        let chart = self.chart;
        let composites = self.states(top).into_iter().filter(|&own| !is_concurrent(chart, own));
        let regions = composites.flat_map(|own| chart.vertices[own].regions.clone()).chain([top]);
        let memories = regions
            .filter(|&own| chart.member(own, Kind::History).is_some())
            .map(|own| (memory(chart, own), chart.regions[own].states.len() as u64));
        let clocks =
            machine.clocks.iter().map(|(&state, longest)| (age(chart, state), longest - 1));
        let variable = |(name, most): (String, u64)| {
            tag(
                "var",
                &[("name", Some(&name)), ("min", Some("0")), ("max", Some(&most.to_string()))],
                "/>",
            )
        };
        memories.chain(clocks).map(variable).collect()
    }

    /// The edges by which a region that is at `node` follows its state out, or in afresh.
    fn obey(
        &mut self,
        machine: &mut Machine<'_>,
        top: RegionId,
        (node, active): (&str, &[VertexId]),
        leash: &Leash,
        idle: &str,
    ) {
        let (mut route, mut routes) = (Route::from(active, leash.starts.clone()), Vec::new());
        let mut router = self.router(top);
        router.leave(&mut route, 0);
        route.needs_a_step = false;
        router.start(route.clone(), top, 0, &mut routes);
        route.condition = all([not(leash.is_active.clone()), not(leash.starts.clone())]);
        routes.extend((!active.is_empty()).then_some(route));
        routes.iter().for_each(|route| machine.add_route(node, active, route, idle, &[]));
    }

    fn initial_nodes(&mut self, machine: &mut Machine<'_>, top: RegionId) -> Vec<String> {
        let mut routes = Vec::new();
        self.router(top).start(Route::from(&[], Formula::constant(true)), top, 0, &mut routes);
        if routes
            .iter()
            .all(|own| own.condition == Formula::constant(true) && own.assignments.is_empty())
        {
            return routes.iter().map(|route| machine.first_node(route, "")).collect();
        }
        let start = machine.names.fresh("Start");
        machine.add_node(&start, &[], &[]);
        routes.iter().for_each(|route| machine.add_route(&start, &[], route, "", &[]));
        vec![start]
    }

    /// Adds the machine of a region, and those of the regions within it.
    pub fn machine(&mut self, top: RegionId, name: &str, leash: Option<&Leash>) -> Summary {
        let (chart, place) = (self.chart, self.machines.len());
        let mut machine = self.begin(chart, top, name);
        let leaves: Vec<(Vec<VertexId>, String)> = machine
            .leaves
            .iter()
            .map(|(&leaf, name)| {
                ([self.router(top).around(leaf), vec![leaf]].concat(), name.clone())
            })
            .collect();
        let (mut can_move, mut is_done) = (Vec::new(), Vec::new());
        for (active, name) in &leaves {
            let (leaf, vertex) =
                (active[active.len() - 1], &chart.vertices[active[active.len() - 1]]);
            let ends = vertex.kind == Kind::Final && vertex.region == top;
            is_done.extend(ends.then(|| machine.at(name)));
            let (delay, description) =
                (machine.delay(leaf).map(|own| own.to_string()), vertex.descriptions.join("; "));
            let is_final =
                mark(&vertex.marks, "final").or((ends && leash.is_none()).then_some("true"));
            let more = [
                ("final", is_final),
                ("delay", delay.as_deref()),
                ("description", filled(&description).filter(|own| own != name)),
            ];
            machine.add_node(name, &machine.emitted_in(active), &more);
        }
        let idle = leash.map(|_| machine.names.fresh("Inactive")).unwrap_or_default();
        let initial = if leash.is_some() {
            vec![idle.clone()]
        } else {
            self.initial_nodes(&mut machine, top)
        };
        let is_active = leash.map_or(Formula::constant(true), |own| own.is_active.clone());
        for (active, name) in &leaves {
            let leaf = active[active.len() - 1];
            let inner = self.regions_of(leaf, leash);
            let routes = self.routes(top, &machine, active, &inner);
            let enabled = routes
                .iter()
                .map(|own| own.0.condition.clone())
                .chain(inner.into_iter().map(|own| own.can_move));
            can_move.extend(leash.map(|_| all([machine.at(name), any(enabled)])));
            for (mut route, number) in routes {
                let transition = &chart.transitions[number];
                let interrupts = machine.delay(leaf).is_some() && transition.label.wait.is_none();
                route.condition = all([route.condition, is_active.clone()]);
                machine.add_route(
                    name,
                    active,
                    &route,
                    &idle,
                    &[
                        ("interrupt", interrupts.then_some("true")),
                        ("fair", mark(&transition.marks, "fair")),
                    ],
                );
            }
            leash.inspect(|leash| self.obey(&mut machine, top, (name, active), leash, &idle));
            let ticks = machine.ticks(active, active.len());
            if !ticks.is_empty() {
                machine.add_edge([name, name], "else", &ticks, &[]);
            }
        }
        if let Some(leash) = leash {
            machine.add_node(&idle, &[], &[]);
            self.obey(&mut machine, top, (&idle, &[]), leash, &idle);
        }
        self.leave_passages(&mut machine, top, leash, &idle);
        machine.declare_unused_starts();
        let (name, initial) = (declared(&machine.name), listed(&initial));
        let head = [
            ("name", Some(&*name)),
            ("initial", Some(&*initial)),
            ("otherwise", mark(&chart.regions[top].marks, "otherwise")),
        ];
        let lines =
            self.variables(&machine, top).into_iter().chain(machine.nodes).chain(machine.edges);
        let body: String = lines.map(|line| format!("    {line}")).collect();
        self.machines
            .insert(place, format!("  {}{body}  </machine>\n", tag("machine", &head, ">")));
        self.nodes.extend(machine.names.taken().map(|node| format!("{}.{node}", machine.name)));
        Summary { can_move: any(can_move), is_done: any(is_done) }
    }

    /// That may add passages, which get their edges in turn.
    fn leave_passages(
        &mut self,
        machine: &mut Machine<'_>,
        top: RegionId,
        leash: Option<&Leash>,
        idle: &str,
    ) {
        let mut done = 0;
        while let Some(Passage { name, target, kept, active }) = machine.passages.get(done) {
            let (name, target, active, ticks) =
                (name.clone(), target.clone(), active.clone(), machine.ticks(kept, kept.len()));
            let goes_on = leash.map_or(Formula::constant(true), |own| {
                if active.is_empty() { not(own.starts.clone()) } else { own.is_active.clone() }
            });
            machine.add_edge([&name, &target], &guard_text(&goes_on), &ticks, &[]);
            leash.inspect(|leash| self.obey(machine, top, (&name, &active), leash, idle));
            done += 1;
        }
    }
}
