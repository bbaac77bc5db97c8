//! Collects the nodes, edges and variables of one flattened machine as CXL elements.
//!
//! Each element has the span of what it stands for: a node that of its state or effect, an edge that
//! of its transition, and each name in a guard or an `out` list that of its own phrase.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::chart::{Chart, RegionId, VertexId, VertexKind};
use super::excerpt::Phrase;
use super::label::{is_plain_name, name_of};
use super::logic::{SignalFormula, formula_text};
use super::routes::{
    TransitionRoute, age_variable, departure_signal, entrance_signal, history_variable, run_signal,
    start_signal,
};
use crate::base::Span;
use crate::base::cancellation::checkpoint;
use crate::base::unique_names::Names;
use crate::lang::cxl::declared;
use crate::lang::xml::{Element, Text};
use crate::model::{Formula, quote_if_needed};

/// About what a node or an edge takes with its attributes.
const BYTES_PER_ELEMENT: usize = 800;

/// A node that emits the effects of a route for one step.
#[derive(Clone)]
pub struct EffectNode {
    pub name: String,
    /// The node that follows it.
    pub target: String,
    /// The states that stay active during that step, the outermost first.
    pub kept: Vec<VertexId>,
    /// The states that are active after it.
    pub active: Vec<VertexId>,
    pub span: Span,
}

pub struct MachineBuilder<'a> {
    chart: &'a Chart,
    /// The region that the machine stands for.
    pub top: RegionId,
    pub name: Phrase,
    pub node_names: Names,
    /// The node of each leaf state. A state with concurrent regions is a leaf of this machine.
    pub leaves: BTreeMap<VertexId, Phrase>,
    /// The node at which the machine rests while its region is not active. A machine that runs from
    /// the start has none, and this is empty.
    pub inactive: String,
    /// The states that count their steps in a variable, each with its longest wait.
    pub clocks: BTreeMap<VertexId, (u64, Span)>,
    pub effect_nodes: Vec<EffectNode>,
    /// By the effects, the target and the number of states that stay active.
    effect_node_positions: FxHashMap<(Vec<Phrase>, String, usize), usize>,
    /// The regions with a history pseudostate, each with its span.
    histories: Vec<(RegionId, Span)>,
    nodes: Vec<Element>,
    edges: Vec<Element>,
}

/// Adds an attribute that has a span of its own, unless `value` is `None`.
pub fn with_phrase(element: Element, name: &str, value: Option<&Phrase>) -> Element {
    match value {
        Some(value) => element.with_text(name, Text::at(&value.text, value.span)),
        None => element,
    }
}

/// The parts with spaces between them. Each keeps its span, and the whole is at `span`.
fn spaced(parts: impl Iterator<Item = (impl AsRef<str>, Span)>, span: Span) -> Text {
    let parts: Vec<_> = parts.collect();
    let texts: Vec<&str> = parts.iter().map(|(text, _)| text.as_ref()).collect();
    Text::at(&texts.join(" "), span).with_parts(parts)
}

fn declaration(tag: &str, name: &Phrase) -> Element {
    Element::new(tag, name.span).with("name", declared(&name.text))
}

/// The states of the machine of `region`, each before those within it.
fn states_of(chart: &Chart, region: RegionId) -> Vec<VertexId> {
    let with_substates = |&state: &VertexId| match chart.vertices[state].regions[..] {
        [only] => [vec![state], crate::base::limits::deeper(|| states_of(chart, only))].concat(),
        _ => vec![state],
    };
    let members = chart.regions[region].members.iter();
    members.filter(|&&member| chart.vertices[member].is_state()).flat_map(with_substates).collect()
}

impl<'a> MachineBuilder<'a> {
    /// Names the leaves, and decides which states need a clock. It adds no node yet.
    pub fn new(chart: &'a Chart, top: RegionId, name: Phrase) -> MachineBuilder<'a> {
        let (mut node_names, mut leaves, mut clocks) =
            (Names::default(), BTreeMap::new(), BTreeMap::new());
        let states = states_of(chart, top);
        for &state in &states {
            let vertex = &chart.vertices[state];
            let waits: BTreeMap<u64, Span> = chart
                .outgoing(state)
                .filter_map(|transition| transition.label.wait)
                .map(|wait| (wait.steps(), wait.span))
                .collect();
            // A node's `delay` is cheaper than a variable, but every edge restarts it and no guard
            // can test it.
            let fits_a_delay = waits.len() == 1
                && vertex.regions.is_empty()
                && chart.parent(state).is_none()
                && chart.outgoing(state).all(|transition| transition.to.is_some());
            if let Some(longest) = waits.into_iter().next_back().filter(|_| !fits_a_delay) {
                clocks.insert(state, longest);
            }
            if vertex.regions.len() != 1 {
                let (name, span) = match vertex.annotations.get("name") {
                    Some(given) => (&given.text, given.span),
                    None => (&vertex.name, vertex.span),
                };
                leaves.insert(state, Phrase::new(node_names.fresh(name), span));
            }
        }
        let histories = states
            .iter()
            .filter(|&&state| !chart.is_concurrent(state))
            .flat_map(|&state| chart.vertices[state].regions.iter().copied())
            .chain([top])
            .filter_map(|region| Some((region, chart.vertices[chart.history(region)?].span)))
            .collect();
        MachineBuilder {
            chart,
            top,
            name,
            node_names,
            leaves,
            inactive: String::new(),
            clocks,
            effect_nodes: Vec::new(),
            effect_node_positions: FxHashMap::default(),
            histories,
            nodes: Vec::new(),
            edges: Vec::new(),
        }
    }

    /// The signals that are emitted for as long as `states` are active.
    fn emitted_in(&self, states: &[VertexId]) -> Vec<Phrase> {
        let chart = self.chart;
        let emitted = |&state: &VertexId| {
            let runs = chart.is_concurrent(state).then(|| run_signal(chart, state));
            let vertex = &chart.vertices[state];
            let departs =
                (vertex.kind == VertexKind::Departure).then(|| departure_signal(chart, state));
            vertex.during.iter().cloned().chain(runs).chain(departs)
        };
        states.iter().flat_map(emitted).collect()
    }

    /// The condition that this machine is at `node`.
    pub fn is_at(&self, node: &Phrase) -> SignalFormula {
        Formula::Atom(Phrase::new(format!("{}.{node}", self.name), node.span))
    }

    /// `condition` as another machine must write it, with this machine's name before its variables.
    pub fn qualified(&self, condition: &SignalFormula) -> SignalFormula {
        let (name, variables) = (&self.name.text, self.variables());
        let owner = if is_plain_name(name) { name.clone() } else { format!("'{name}'") };
        let local: FxHashSet<&str> =
            variables.iter().filter_map(|variable| variable.value("name")).collect();
        condition.map(&mut |atom| {
            // A generated test is `{variable operator number}`.
            Formula::Atom(match atom.text.strip_prefix('{').and_then(|test| test.split_once(' ')) {
                Some((variable, rest)) if local.contains(variable) => {
                    Phrase::new(format!("{{{owner}.{variable} {rest}"), atom.span)
                }
                _ => atom.clone(),
            })
        })
    }

    /// The `delay` of a leaf that waits and has no clock.
    pub fn delay(&self, leaf: VertexId) -> Option<Phrase> {
        let wait = self.chart.outgoing(leaf).find_map(|transition| transition.label.wait)?;
        (!self.clocks.contains_key(&leaf)).then(|| Phrase::new(wait.steps().to_string(), wait.span))
    }

    fn node(name: &Phrase, emits: &[Phrase]) -> Element {
        checkpoint(BYTES_PER_ELEMENT + size_of_val(emits));
        let node = declaration("node", name);
        if emits.is_empty() {
            return node;
        }
        let signals = emits.iter().map(|signal| (quote_if_needed(&signal.text), signal.span));
        node.with_text("out", spaced(signals, name.span))
    }

    /// Adds a node that stands for no state of the chart.
    pub fn add_node(&mut self, name: &str, emits: &[Phrase], span: Span) {
        self.nodes.push(Self::node(&Phrase::new(name, span), emits));
    }

    /// Adds the node of `leaf`. `active` is that state and those around it.
    pub fn add_leaf(&mut self, leaf: VertexId, active: &[VertexId], is_final: bool) {
        let (name, vertex) = (&self.leaves[&leaf], &self.chart.vertices[leaf]);
        let by_default = is_final.then(|| Phrase::new("true", vertex.span));
        let node = Self::node(name, &self.emitted_in(active));
        let node =
            with_phrase(node, "final", vertex.annotations.get("final").or(by_default.as_ref()));
        let node = with_phrase(node, "safe", vertex.annotations.get("safe"));
        let node = with_phrase(node, "delay", self.delay(leaf).as_ref());
        let description = Some(vertex.descriptions.join("; "))
            .filter(|description| !description.is_empty() && *description != name.text);
        self.nodes.push(node.with_optional("description", description));
    }

    /// `guard` is `None` for one that always holds.
    fn edge(ends: [&str; 2], guard: Option<Text>, action: &[Phrase], span: Span) -> Element {
        checkpoint(BYTES_PER_ELEMENT + guard.as_ref().map_or(0, |guard| 4 * guard.value.len()));
        let [from, to] = ends.map(declared);
        let mut edge = Element::new("edge", span).with("from", from).with("to", to);
        if let Some(guard) = guard {
            edge = edge.with_text("guard", guard);
        }
        if action.is_empty() {
            return edge;
        }
        edge.with_text(
            "do",
            spaced(action.iter().map(|statement| (&statement.text, statement.span)), span),
        )
    }

    fn guard(condition: &SignalFormula, span: Span) -> Option<Text> {
        (*condition != Formula::constant(true))
            .then(|| formula_text(condition, Default::default(), span))
    }

    /// The statements that advance the clocks of the first `kept` of `states`, and reset the others.
    fn ticks(&self, states: &[VertexId], kept: usize) -> Vec<Phrase> {
        let tick = |(depth, state): (usize, &VertexId)| {
            let (&(longest, span), age) =
                (self.clocks.get(state)?, age_variable(self.chart, *state));
            let value = if depth < kept {
                format!("min({age} + 1, {})", longest - 1)
            } else {
                "0".to_owned()
            };
            Some(Phrase::new(format!("{age} = {value};"), span))
        };
        states.iter().enumerate().filter_map(tick).collect()
    }

    /// Lets the clocks of the `active` states advance while the machine stays at `node`.
    pub fn add_waiting_edge(&mut self, node: &Phrase, active: &[VertexId]) {
        let ticks = self.ticks(active, active.len());
        if !ticks.is_empty() {
            let guard = Text::at("else", node.span);
            self.edges.push(Self::edge([&node.text, &node.text], Some(guard), &ticks, node.span));
        }
    }

    /// Adds the edge from an effect node to its target.
    pub fn add_continuation(&mut self, node: &EffectNode, condition: &SignalFormula) {
        let (guard, ticks) =
            (Self::guard(condition, node.span), self.ticks(&node.kept, node.kept.len()));
        self.edges.push(Self::edge([&node.name, &node.target], guard, &ticks, node.span));
    }

    /// The node that a route leads to first: its effect node if it needs one, else its target.
    pub fn first_node(&mut self, route: &TransitionRoute) -> String {
        let target =
            route.active.last().map_or(&self.inactive, |leaf| &self.leaves[leaf].text).clone();
        if route.effects.is_empty() && !route.needs_a_step {
            return target;
        }
        let key = (route.effects.clone(), target.clone(), route.kept);
        if let Some(&position) = self.effect_node_positions.get(&key) {
            return self.effect_nodes[position].name.clone();
        }
        let first_effect = route.effects.first().map_or("on", |effect| &effect.text);
        let name = self.node_names.fresh(&name_of(&format!("{first_effect} to {target}")));
        let kept = route.active[..route.kept].to_vec();
        // A departure is told at once, so that nothing else happens before its state is left.
        let is_departure =
            |leaf: &&VertexId| self.chart.vertices[**leaf].kind == VertexKind::Departure;
        let emitting: Vec<_> =
            kept.iter().chain(route.active.last().filter(is_departure)).copied().collect();
        self.add_node(
            &name,
            &[route.effects.clone(), self.emitted_in(&emitting)].concat(),
            route.span,
        );
        self.effect_node_positions.insert(key, self.effect_nodes.len());
        self.effect_nodes.push(EffectNode {
            name: name.clone(),
            target,
            kept,
            active: route.active.clone(),
            span: route.span,
        });
        name
    }

    /// Adds the edge of a route that starts at the node `from`, where the states `before` are
    /// active. A route that can never be taken gets none.
    pub fn add_route(
        &mut self,
        from: &str,
        before: &[VertexId],
        route: &TransitionRoute,
        more_attributes: impl FnOnce(Element) -> Element,
    ) {
        if route.condition != Formula::constant(false) {
            let to = self.first_node(route);
            let action = [self.ticks(before, route.kept), route.assignments.clone()].concat();
            let guard = Self::guard(&route.condition, route.span);
            self.edges.push(more_attributes(Self::edge([from, &to], guard, &action, route.span)));
        }
    }

    /// Regions test their start signals even if no route enters their state. CXL demands an emitter
    /// for every signal, so an unreachable node emits those.
    pub fn emit_unused_start_signals(&mut self) {
        let emitted: FxHashSet<&Phrase> =
            self.effect_node_positions.keys().flat_map(|(effects, ..)| effects).collect();
        let concurrent = self.leaves.keys().filter(|&&leaf| self.chart.is_concurrent(leaf));
        let signals = |&state: &VertexId| {
            let (chart, regions) = (self.chart, &self.chart.vertices[state].regions);
            let numbers: BTreeSet<usize> = regions
                .iter()
                .flat_map(|&region| chart.regions[region].entrances.keys())
                .copied()
                .collect();
            let entrances =
                numbers.into_iter().map(move |number| entrance_signal(chart, state, number));
            [start_signal(chart, state)].into_iter().chain(entrances)
        };
        let unused: Vec<Phrase> =
            concurrent.flat_map(signals).filter(|signal| !emitted.contains(signal)).collect();
        if let Some(first) = unused.first() {
            let name = self.node_names.fresh("Never_entered");
            self.add_node(&name, &unused, first.span);
        }
    }

    fn variables(&self) -> Vec<Element> {
        let chart = self.chart;
        let variable = |name: String, most: u64, span: Span| {
            Element::new("var", span)
                .with("name", name)
                .with("min", "0")
                .with("max", most.to_string())
        };
        let histories = self.histories.iter().map(|&(region, span)| {
            let states = chart.regions[region].states.len();
            variable(history_variable(chart, region), states as u64, span)
        });
        let clocks = self.clocks.iter().map(|(&state, &(longest, span))| {
            variable(age_variable(chart, state), longest - 1, span)
        });
        histories.chain(clocks).collect()
    }

    /// The `<machine>`. Its nodes are added to `all_nodes`, each as `Machine.Node`.
    pub fn finish(self, initial: &[String], all_nodes: &mut BTreeSet<String>) -> Element {
        all_nodes.extend(self.node_names.taken().map(|node| format!("{}.{node}", self.name)));
        let initial: Vec<_> = initial.iter().map(|node| quote_if_needed(node)).collect();
        let machine = declaration("machine", &self.name).with("initial", initial.join(" "));
        let otherwise = self.chart.regions[self.top].annotations.get("otherwise");
        with_phrase(machine, "otherwise", otherwise)
            .with_children(self.variables())
            .with_children(self.nodes)
            .with_children(self.edges)
    }
}
