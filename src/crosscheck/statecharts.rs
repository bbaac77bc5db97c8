//! Random statecharts with history, concurrent regions, forks, entry and exit points and local
//! transitions. The machines that a diagram becomes must do what an interpreter of UML's rules does.
//!
//! Each transition has an event of its own, and the machines come to rest between two events. So
//! lock step and UML's run to completion must agree on the active states and on the effects.

use std::collections::BTreeSet;
use std::path::Path;

use super::random::TestRng;
use super::seeds;
use crate::import::diagram::{self, Notation, ScenarioMode};
use crate::lang::{Content, Origin, Overrides};
use crate::model::semantics::{Semantics, State, Turn};
use crate::model::{Network, SignalId};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    State,
    Final,
    ShallowHistory,
    DeepHistory,
}

/// The vertex `n` is called `Vn`. If it has behaviours, they are `entern` and `exitn`.
struct Vertex {
    kind: Kind,
    region: usize,
    regions: Vec<usize>,
    has_behaviours: bool,
    /// The target of a history's default transition.
    default: Option<usize>,
}

struct Region {
    owner: Option<usize>,
    initial: usize,
}

/// The transition `n` has the event `en` and the effect `effectn`. With two targets it has a fork.
struct Transition {
    from: usize,
    targets: Vec<usize>,
    is_local: bool,
    /// The regions in which its exit point `Xn` and its entry point `Nn` are written, if it has them.
    points: [Option<usize>; 2],
}

#[derive(Default)]
struct Statechart {
    vertices: Vec<Vertex>,
    regions: Vec<Region>,
    transitions: Vec<Transition>,
}

impl Statechart {
    fn random(rng: &mut TestRng, has_local_transitions: bool) -> Statechart {
        let mut chart = Statechart::default();
        chart.add_region(rng, None, 0);
        while chart.transitions.len() < 16 {
            let [from, to, other] = [(); 3].map(|()| rng.below(chart.vertices.len()));
            let targets = if chart.are_concurrent(to, other) { vec![to, other] } else { vec![to] };
            let is_inward = chart.member_around(to, chart.vertices[from].region) == Some(from);
            let is_local = has_local_transitions
                && is_inward
                && from != to
                && targets.len() == 1
                && !rng.one_in(3);
            if chart.vertices[from].kind == Kind::State && !chart.are_concurrent(from, to) {
                let points = [(from, to), (to, from)].map(|(inner, outer)| {
                    let has_point = !is_local && targets.len() == 1 && rng.one_in(2);
                    let crossed = chart.crossed_regions(inner, outer);
                    (has_point && !crossed.is_empty()).then(|| rng.one_of(&crossed))
                });
                chart.transitions.push(Transition { from, targets, is_local, points });
            }
        }
        chart
    }

    fn add_region(&mut self, rng: &mut TestRng, owner: Option<usize>, depth: usize) -> usize {
        let (region, first, states) = (self.regions.len(), self.vertices.len(), 2 + rng.below(2));
        self.regions.push(Region { owner, initial: first + rng.below(states) });
        let mut kinds = vec![Kind::State; states];
        kinds.extend((depth > 0 && rng.one_in(4)).then_some(Kind::Final));
        kinds.extend(
            [Kind::ShallowHistory, Kind::DeepHistory].into_iter().filter(|_| rng.one_in(2)),
        );
        for kind in kinds {
            let is_history = matches!(kind, Kind::ShallowHistory | Kind::DeepHistory);
            let default = (is_history && rng.one_in(2)).then(|| first + rng.below(states));
            let has_behaviours = kind == Kind::State && rng.one_in(2);
            self.vertices.push(Vertex {
                kind,
                region,
                regions: Vec::new(),
                has_behaviours,
                default,
            });
        }
        for state in first..first + states {
            if depth < 3 && rng.one_in(2 + depth) {
                let count = 1 + usize::from(rng.one_in(3));
                self.vertices[state].regions =
                    (0..count).map(|_| self.add_region(rng, Some(state), depth + 1)).collect();
            }
        }
        region
    }

    /// The vertex and the states around it, the innermost first.
    fn outward(&self, vertex: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(vertex), |&inner| {
            self.regions[self.vertices[inner].region].owner
        })
    }

    fn member_around(&self, vertex: usize, region: usize) -> Option<usize> {
        self.outward(vertex).find(|&outer| self.vertices[outer].region == region)
    }

    /// The regions around `inner` in whose states `outer` does not lie.
    fn crossed_regions(&self, inner: usize, outer: usize) -> Vec<usize> {
        let is_crossed = |&region: &usize| {
            let owner = self.regions[region].owner;
            owner.is_some_and(|owner| self.outward(outer).skip(1).all(|state| state != owner))
        };
        self.outward(inner).map(|state| self.vertices[state].region).filter(is_crossed).collect()
    }

    /// The name and the kind of each point that is written in `region`.
    fn points(&self, region: usize) -> Vec<(String, &'static str)> {
        let mut found = Vec::new();
        for (id, Transition { points: [exit, entry], .. }) in self.transitions.iter().enumerate() {
            found.extend((*exit == Some(region)).then(|| (format!("X{id}"), "exitPoint")));
            found.extend((*entry == Some(region)).then(|| (format!("N{id}"), "entryPoint")));
        }
        found
    }

    fn are_concurrent(&self, one: usize, other: usize) -> bool {
        let regions = |vertex| self.outward(vertex).map(|outer| self.vertices[outer].region);
        regions(one).any(|a| {
            regions(other).any(|b| a != b && self.regions[a].owner == self.regions[b].owner)
        })
    }

    fn members(&self, region: usize) -> impl Iterator<Item = (usize, &Vertex)> {
        self.vertices.iter().enumerate().filter(move |(_, vertex)| vertex.region == region)
    }

    fn plantuml_region(&self, region: usize) -> String {
        let mut text = String::new();
        for (id, vertex) in self.members(region) {
            let regions: Vec<_> =
                vertex.regions.iter().map(|&inner| self.plantuml_region(inner)).collect();
            text += &match vertex.kind {
                Kind::State => format!("state V{id} {{\n{}}}\n", regions.join("--\n")),
                Kind::Final => format!("state V{id} <<end>>\n"),
                Kind::ShallowHistory => format!("state V{id} <<history>>\n"),
                Kind::DeepHistory => format!("state V{id} <<history*>>\n"),
            };
            if vertex.has_behaviours {
                text += &format!("V{id} : entry / enter{id}\nV{id} : exit / exit{id}\n");
            }
            text.extend(vertex.default.map(|target| format!("V{id} --> V{target}\n")));
        }
        text.extend(
            self.points(region).iter().map(|(id, kind)| format!("state {id} <<{kind}>>\n")),
        );
        text + &format!("[*] --> V{}\n", self.regions[region].initial)
    }

    /// Each arrow with its source, its target, and the transition whose label it has.
    fn arrows(&self) -> Vec<(String, String, Option<usize>)> {
        let mut arrows = Vec::new();
        for (id, Transition { from, targets, points, .. }) in self.transitions.iter().enumerate() {
            if let [to] = targets[..] {
                let mut way = vec![format!("V{from}")];
                way.extend(points[0].map(|_| format!("X{id}")));
                way.extend(points[1].map(|_| format!("N{id}")));
                way.push(format!("V{to}"));
                for (hop, ends) in way.windows(2).enumerate() {
                    arrows.push((ends[0].clone(), ends[1].clone(), (hop == 0).then_some(id)));
                }
            } else {
                arrows.push((format!("V{from}"), format!("F{id}"), Some(id)));
                arrows.extend(targets.iter().map(|to| (format!("F{id}"), format!("V{to}"), None)));
            }
        }
        arrows
    }

    /// They lie in the top region.
    fn forks(&self) -> impl Iterator<Item = usize> {
        (0..self.transitions.len()).filter(|&id| self.transitions[id].targets.len() > 1)
    }

    fn plantuml(&self) -> String {
        let mut text = self.plantuml_region(0);
        text.extend(self.forks().map(|id| format!("state F{id} <<fork>>\n")));
        for (from, to, transition) in self.arrows() {
            let label = transition.map(|id| format!(" : e{id} / effect{id}")).unwrap_or_default();
            text += &format!("{from} --> {to}{label}\n");
        }
        format!("@startuml M\n{text}@enduml\n")
    }

    fn xmi_region(&self, region: usize) -> String {
        let subvertex = |id: String, class: &str, kind: &str, content: &str| {
            format!(
                r#"<subvertex xmi:type="uml:{class}" xmi:id="{id}" name="{id}" {kind}>{content}</subvertex>"#
            )
        };
        let transition = |from: &str, to: &str, kind: &str, content: &str| {
            format!(
                r#"<transition source="{from}" target="{to}" kind="{kind}">{content}</transition>"#
            )
        };
        let initial = format!("V{}", self.regions[region].initial);
        let mut text = subvertex(format!("I{region}"), "Pseudostate", "", "")
            + &transition(&format!("I{region}"), &initial, "external", "");
        for (id, vertex) in self.members(region) {
            let mut content: String =
                vertex.regions.iter().map(|&inner| self.xmi_region(inner)).collect();
            if vertex.has_behaviours {
                content += &format!(r#"<entry name="enter{id}"/><exit name="exit{id}"/>"#);
            }
            let (class, kind) = match vertex.kind {
                Kind::State => ("State", ""),
                Kind::Final => ("FinalState", ""),
                Kind::ShallowHistory => ("Pseudostate", r#"kind="shallowHistory""#),
                Kind::DeepHistory => ("Pseudostate", r#"kind="deepHistory""#),
            };
            text += &subvertex(format!("V{id}"), class, kind, &content);
            text.extend(
                vertex
                    .default
                    .map(|to| transition(&format!("V{id}"), &format!("V{to}"), "external", "")),
            );
        }
        for (id, kind) in self.points(region) {
            text += &subvertex(id, "Pseudostate", &format!(r#"kind="{kind}""#), "");
        }
        if region == 0 {
            text.extend(
                self.forks()
                    .map(|id| subvertex(format!("F{id}"), "Pseudostate", r#"kind="fork""#, "")),
            );
            for (from, to, id) in self.arrows() {
                let label =
                    id.map(|id| format!(r#"<trigger name="e{id}"/><effect name="effect{id}"/>"#));
                let is_local = id.is_some_and(|id| self.transitions[id].is_local);
                let kind = if is_local { "local" } else { "external" };
                text += &transition(&from, &to, kind, &label.unwrap_or_default());
            }
        }
        format!("<region>{text}</region>\n")
    }

    fn xmi(&self) -> String {
        let region = self.xmi_region(0);
        format!(
            r#"<uml:Model><packagedElement xmi:type="uml:StateMachine" name="M">{region}</packagedElement></uml:Model>"#
        )
    }
}

struct Interpreter<'a> {
    chart: &'a Statechart,
    /// By region.
    active: Vec<Option<usize>>,
    last: Vec<Option<usize>>,
    effects: Vec<String>,
}

impl Interpreter<'_> {
    fn is_active(&self, state: usize) -> bool {
        self.active[self.chart.vertices[state].region] == Some(state)
    }

    fn exit(&mut self, region: usize) {
        let Some(state) = self.active[region].take() else { return };
        let vertex = &self.chart.vertices[state];
        vertex.regions.iter().for_each(|&inner| self.exit(inner));
        self.effects.extend(vertex.has_behaviours.then(|| format!("exit{state}")));
        self.last[region] = (vertex.kind == Kind::State).then_some(state);
    }

    /// Enters a region on the way to those of `targets` that lie in it. `is_deep` is for a region
    /// that a deep history further out restores.
    fn enter(&mut self, region: usize, targets: &[usize], is_deep: bool) {
        let chart = self.chart;
        let (last, initial) = (self.last[region], chart.regions[region].initial);
        let aim = targets.iter().find_map(|&target| chart.member_around(target, region));
        let (state, is_deep) = match aim.map(|member| (member, &chart.vertices[member])) {
            Some((state, Vertex { kind: Kind::State | Kind::Final, .. })) => (state, false),
            Some((_, Vertex { kind, default, .. })) => {
                (last.or(*default).unwrap_or(initial), last.is_some() && *kind == Kind::DeepHistory)
            }
            None => last.filter(|_| is_deep).map_or((initial, false), |last| (last, true)),
        };
        self.active[region] = Some(state);
        self.effects.extend(chart.vertices[state].has_behaviours.then(|| format!("enter{state}")));
        chart.vertices[state].regions.iter().for_each(|&inner| self.enter(inner, targets, is_deep));
    }

    fn fire(&mut self, id: usize) {
        let (chart, Transition { from, targets, is_local, .. }) =
            (self.chart, &self.chart.transitions[id]);
        if !self.is_active(*from) {
            return;
        }
        let mut around_target = chart.outward(targets[0]).map(|outer| chart.vertices[outer].region);
        let is_the_scope = |&region: &usize| match is_local {
            _ if targets.len() > 1 => region == 0,
            true => chart.regions[region].owner == Some(*from),
            false => chart.member_around(*from, region).is_some(),
        };
        let scope = around_target.find(is_the_scope).unwrap();
        self.exit(scope);
        self.effects.push(format!("effect{id}"));
        self.enter(scope, targets, false);
    }

    /// The active states that have a node, and the effects since the last call.
    fn observe(&mut self) -> Vec<String> {
        let active = self.active.iter().flatten();
        let with_node = active.filter(|&&state| self.chart.vertices[state].regions.len() != 1);
        let mut seen: Vec<_> = with_node.map(|state| format!("V{state}")).collect();
        seen.append(&mut self.effects);
        seen.sort();
        seen
    }
}

/// `choose` picks one of a number of moves.
fn step(
    model: &Network,
    state: &State,
    inputs: &[SignalId],
    mut choose: impl FnMut(usize) -> usize,
) -> State {
    let successors = Semantics::new(model).successors(state, &inputs.to_vec().into()).unwrap();
    let chosen = |machine| &successors.moves(machine)[choose(successors.moves(machine).len())];
    let moves: Vec<_> = model.machine_ids().map(chosen).collect();
    successors.pick(&Turn::all(model).next().unwrap(), &moves).unwrap()
}

fn only_move(count: usize) -> usize {
    assert_eq!(count, 1, "a machine has a choice");
    0
}

/// Takes a step with `inputs`, and more without any until the machines rest. Returns their nodes, and
/// each effect once for every step in which it is emitted.
fn settle(
    model: &Network,
    state: &mut State,
    mut inputs: &[SignalId],
    mut choose: impl FnMut(usize) -> usize,
) -> Vec<String> {
    let nodes = |state: &State| -> Vec<_> {
        model
            .machines
            .iter()
            .zip(&state.nodes)
            .map(|(machine, &node)| &machine.nodes[node])
            .collect()
    };
    let mut seen = Vec::new();
    for _ in 0..20 {
        let emitted = nodes(state).into_iter().flat_map(|node| &node.emits);
        seen.extend(emitted.map(|&signal| model.signals[signal].name.clone()));
        let next = step(model, state, inputs, &mut choose);
        if std::mem::replace(state, next) == *state {
            break;
        }
        inputs = &[];
    }
    seen.retain(|signal| !signal.starts_with("M_"));
    seen.extend(
        nodes(state).iter().map(|node| node.name.clone()).filter(|name| name != "Inactive"),
    );
    seen.sort();
    seen
}

/// A random chart, its text, its machines and their initial state.
fn translated(rng: &mut TestRng) -> (Statechart, String, Network, State) {
    let is_xmi = rng.one_in(2);
    let chart = Statechart::random(rng, is_xmi);
    let (text, notation) =
        if is_xmi { (chart.xmi(), Notation::Xmi) } else { (chart.plantuml(), Notation::PlantUml) };
    let files = [(Origin::Text(&text), notation)];
    let reading = diagram::translate("m", &files, &[], ScenarioMode::Possible)
        .read(Path::new("m"), &Overrides::default());
    let Content::Machines(model) = &reading.content else {
        panic!("{text}\n{:#?}", reading.diagnostics)
    };
    let initial = Semantics::new(model).initial();
    let starts: Vec<_> =
        model.machine_ids().flat_map(|machine| initial.starts(machine, 1)).collect();
    let state = initial.pick(&starts.iter().collect::<Vec<_>>()).unwrap();
    (chart, text, Network::clone(model), state)
}

fn event(model: &Network, transition: usize) -> SignalId {
    let position = model.signals.iter().position(|signal| signal.name == format!("e{transition}"));
    SignalId::from_index(position.unwrap())
}

#[test]
fn a_flattened_statechart_does_what_uml_says() {
    for seed in seeds(60) {
        let mut rng = TestRng::new(seed);
        let (chart, text, ref model, mut state) = translated(&mut rng);
        let none = vec![None; chart.regions.len()];
        let mut interpreter =
            Interpreter { chart: &chart, active: none.clone(), last: none, effects: Vec::new() };
        interpreter.enter(0, &[], false);
        assert_eq!(
            settle(model, &mut state, &[], only_move),
            interpreter.observe(),
            "seed {seed}\n{text}"
        );
        let mut events = Vec::new();
        for _ in 0..40 {
            let mut candidates: Vec<usize> = (0..chart.transitions.len())
                .filter(|&id| interpreter.is_active(chart.transitions[id].from))
                .collect();
            candidates.push(rng.below(chart.transitions.len()));
            let id = *events.push_mut(rng.one_of(&candidates));
            interpreter.fire(id);
            let seen = settle(model, &mut state, &[event(model, id)], only_move);
            assert_eq!(seen, interpreter.observe(), "seed {seed}, events {events:?}\n{text}");
        }
    }
}

/// UML has no events that overlap, but in lock step they can, and no region may get lost by them.
#[test]
fn overlapping_events_leave_one_active_state_in_each_active_region() {
    for seed in seeds(60) {
        let mut rng = TestRng::new(seed);
        let (chart, text, ref model, mut state) = translated(&mut rng);
        for _ in 0..20 {
            for _ in 0..1 + rng.below(6) {
                let occurring = (0..chart.transitions.len()).filter(|_| rng.one_in(3));
                let inputs: Vec<_> = occurring.map(|id| event(model, id)).collect();
                state = step(model, &state, &inputs, |count| rng.below(count));
            }
            let seen = settle(model, &mut state, &[], |count| rng.below(count));
            let leaves: Vec<usize> =
                seen.iter().filter_map(|name| name.strip_prefix('V')?.parse().ok()).collect();
            let active: BTreeSet<_> = leaves.iter().flat_map(|&leaf| chart.outward(leaf)).collect();
            for (id, Region { owner, .. }) in chart.regions.iter().enumerate() {
                let count = chart.members(id).filter(|(member, _)| active.contains(member)).count();
                let is_active = owner.is_none_or(|owner| active.contains(&owner));
                assert_eq!(count, usize::from(is_active), "seed {seed}: {seen:?}\n{text}");
            }
            let is_at_its_node =
                |state: usize| chart.vertices[state].regions.len() == 1 || leaves.contains(&state);
            assert!(active.into_iter().all(is_at_its_node), "seed {seed}: {seen:?}\n{text}");
        }
    }
}
