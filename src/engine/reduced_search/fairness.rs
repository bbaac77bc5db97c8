//! The conditions on a fair cycle, as Streett pairs, and a tally of what some steps do about them.
//!
//! The pairs are numbered: first the declared constraints, and then the fair edges.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use petgraph::unionfind::UnionFind;

use super::program::Test;
use super::state_graph::StateGraph;
use super::stepper::Stepper;
use crate::model::code::Word;
use crate::model::{EdgeFairness, Network};
use crate::system::events::symmetry::Symmetry;
use crate::system::events::{EdgeId, EventLowering, EventSystem, TermId};

pub struct FairPairs {
    /// By constraint and environment: its trigger and its response.
    declared: Vec<Vec<[TermId; 2]>>,
    /// By event, the pairs of its edges.
    of_events: Vec<Box<[usize]>>,
    /// By pair. A weak one needs a response only if every step of the cycle triggers it.
    is_weak: Vec<bool>,
}

/// A guess at the orbits of the fair edges, each with its events. Like edges were written as one,
/// and use variables of the same orbits.
fn like_edges(
    symmetry: &Symmetry,
    model: &Network,
    system: &EventSystem,
) -> impl Iterator<Item = (Vec<EdgeId>, Vec<usize>)> {
    let (generators, variables) = (symmetry.generators(), 0..system.initial.len());
    let mut orbits = UnionFind::new(variables.len());
    for generator in &generators {
        variables.clone().for_each(|at| _ = orbits.union(at, generator.variable(at)));
    }
    let mut by_edge: IndexMap<EdgeId, Vec<usize>> = IndexMap::new();
    for (position, event) in system.events.iter().enumerate() {
        let fair = event.edges(model).filter(|id| id.of(model).fairness != EdgeFairness::None);
        fair.for_each(|id| by_edge.entry(id).or_default().push(position));
    }
    let mut classes: IndexMap<_, (Vec<_>, Vec<_>)> = IndexMap::new();
    for (id, events) in by_edge {
        let commands = events.iter().map(|&event| &system.events[event].command);
        let mut used = system.terms.variables_in(commands.clone().map(|command| command.guard));
        used.extend(commands.flat_map(|command| &command.updates).map(|update| update.0));
        let used = BTreeSet::from_iter(used.into_iter().map(|variable| orbits.find(variable)));
        let (machine, node) = (id.machine.index(), id.node.index() as Word);
        let is_node_fixed = generators.iter().all(|it| it.value(machine, node) == node);
        let key =
            (id.of(model).span.start, orbits.find(machine), is_node_fixed.then_some(node), used);
        let class = classes.entry(key).or_default();
        class.0.push(id);
        class.1.extend(events);
    }
    classes.into_values()
}

impl FairPairs {
    pub fn new(model: &Network, lowering: &mut EventLowering<'_>) -> Option<FairPairs> {
        let mut declared = Vec::new();
        for fair in &model.constraints {
            let environments = 0..lowering.system.environments.len();
            let pair =
                |at| Some([lowering.holds(&fair.condition, at)?, lowering.holds(&fair.guard, at)?]);
            declared.push(environments.map(pair).collect::<Option<Vec<_>>>()?);
        }
        let mut edges = IndexSet::new();
        let of_events = lowering.system.events.iter().map(|event| {
            let fair = event.edges(model).filter(|id| id.of(model).fairness != EdgeFairness::None);
            fair.map(|id| declared.len() + edges.insert_full(id).0).collect()
        });
        let of_events = of_events.collect();
        let of_edges = edges.iter().map(|id| id.of(model).fairness == EdgeFairness::Weak);
        let is_weak = declared.iter().map(|_| false).chain(of_edges).collect();
        Some(FairPairs { declared, of_events, is_weak })
    }

    /// Weaker pairs that `symmetry` keeps, so that they can be judged on its representatives: if some
    /// of a class of like edges is enabled again and again, some of them is taken.
    pub fn kept_by(&self, symmetry: &Symmetry, model: &Network, system: &EventSystem) -> FairPairs {
        let keeps = |pair: &&Vec<[TermId; 2]>| {
            symmetry.keeping(&system.terms, pair.as_flattened()).order() == symmetry.order()
        };
        let declared = Vec::from_iter(self.declared.iter().filter(keeps).cloned());
        let mut is_weak = vec![false; declared.len()];
        let mut of_events = vec![Vec::new(); system.events.len()];
        let (edges, events): (Vec<_>, Vec<_>) = like_edges(symmetry, model, system).unzip();
        let are_kept = symmetry.keeps_classes(system, &events);
        for ((edges, events), is_kept) in edges.iter().zip(&events).zip(are_kept) {
            let has_weak = edges.iter().any(|edge| edge.of(model).fairness == EdgeFairness::Weak);
            // Several weak edges may take turns at being enabled, and then need never be taken.
            if is_kept && (!has_weak || edges.len() == 1) {
                events.iter().for_each(|&event| of_events[event].push(is_weak.len()));
                is_weak.push(has_weak);
            }
        }
        FairPairs { declared, of_events: of_events.into_iter().map(Vec::into).collect(), is_weak }
    }

    pub fn has_fair_edges(&self) -> bool {
        self.is_weak.len() > self.declared.len()
    }

    pub fn is_fair(&self, event: usize) -> bool {
        !self.of_events[event].is_empty()
    }
}

/// Which pairs count.
#[derive(Clone, Copy, PartialEq)]
pub enum Demanded {
    Nothing,
    Declared,
    All,
}

/// The pairs that count, compiled.
pub struct Fairness<'a> {
    stepper: &'a Stepper<'a>,
    pairs: &'a FairPairs,
    declared: Vec<Vec<[Test; 2]>>,
    counts_edges: bool,
}

/// A state of a graph, and an event that leaves it.
pub type Departure = [u32; 2];

impl<'a> Fairness<'a> {
    pub fn new(stepper: &'a Stepper<'a>, pairs: &'a FairPairs, demanded: Demanded) -> Self {
        let compiled = |terms: &Vec<[TermId; 2]>| {
            terms.iter().map(|pair| pair.map(|term| stepper.test(term))).collect()
        };
        let declared = pairs.declared.iter().filter(|_| demanded != Demanded::Nothing);
        let (declared, counts_edges) =
            (declared.map(compiled).collect(), demanded == Demanded::All);
        Fairness { stepper, pairs, declared, counts_edges }
    }

    fn of_edges(&self, event: u32) -> &'a [usize] {
        let pairs = self.pairs.of_events.get(event as usize).filter(|_| self.counts_edges);
        pairs.map_or(&[], |pairs| pairs)
    }

    /// The declared pairs whose trigger (0) or response (1) is true in a step.
    fn declared(
        &self,
        graph: &StateGraph,
        [state, event]: Departure,
        side: usize,
    ) -> impl Iterator<Item = usize> {
        let (environment, meter) = (self.stepper.model.environment(event), self.stepper.meter);
        let holds = move |&pair: &usize| {
            meter.add(4);
            self.declared[pair][environment][side].holds(&graph.states[state], meter)
        };
        (0..self.declared.len()).filter(holds)
    }

    /// They depend only on the step's state and environment. One may come several times.
    pub fn triggered(&self, graph: &StateGraph, step: Departure) -> impl Iterator<Item = usize> {
        let (model, others) = (self.stepper.model, graph.steps(step[0]));
        let environment = model.environment(step[1]);
        self.stepper.meter.add(2 * others.len());
        let enabled = others.iter().filter(move |it| model.environment(it.event) == environment);
        let of_edges = enabled.flat_map(|other| self.of_edges(other.event)).copied();
        self.declared(graph, step, 0).chain(of_edges)
    }

    pub fn answers(&self, graph: &StateGraph, step: Departure, pair: usize) -> bool {
        match self.pairs.is_weak[pair] {
            _ if self.of_edges(step[1]).contains(&pair) => true,
            true => self.triggered(graph, step).all(|other| other != pair),
            false => self.declared(graph, step, 1).any(|other| other == pair),
        }
    }

    fn is_weak(&self, pair: usize) -> bool {
        self.pairs.is_weak[pair]
    }

    pub fn tally(&self) -> Tally {
        let counts = vec![Count::default(); self.pairs.is_weak.len()];
        Tally { counts, touched: Vec::new(), sources: 0, last_source: None, postponed: u64::MAX }
    }
}

#[derive(Clone, Copy, Default)]
struct Count {
    /// How many sources trigger it, and the number of the last one.
    triggers: usize,
    last_trigger: usize,
    is_answered: bool,
}

/// A *source* is a state with an environment. It is counted again if others have come between.
pub struct Tally {
    /// By pair.
    counts: Vec<Count>,
    /// The pairs whose counts are not the default.
    touched: Vec<usize>,
    sources: usize,
    last_source: Option<(u32, usize)>,
    /// The eventualities that all steps postpone. With no step, all bits are set.
    pub postponed: u64,
}

impl Tally {
    pub fn clear(&mut self) {
        self.touched.drain(..).for_each(|pair| self.counts[pair] = Count::default());
        (self.sources, self.last_source, self.postponed) = (0, None, u64::MAX);
    }

    fn count(&mut self, pair: usize) -> &mut Count {
        let count = &mut self.counts[pair];
        self.touched.extend((count.triggers == 0 && !count.is_answered).then_some(pair));
        count
    }

    pub fn add(
        &mut self,
        fairness: &Fairness<'_>,
        graph: &StateGraph,
        step: Departure,
        postponed: u64,
    ) {
        let source = (step[0], fairness.stepper.model.environment(step[1]));
        if self.last_source.replace(source) != Some(source) {
            self.sources += 1;
            for pair in fairness.triggered(graph, step) {
                let (sources, count) = (self.sources, self.count(pair));
                count.triggers += usize::from(count.last_trigger != sources);
                count.last_trigger = sources;
            }
            fairness.declared(graph, step, 1).for_each(|pair| self.count(pair).is_answered = true);
        }
        fairness.of_edges(step[1]).iter().for_each(|&pair| self.count(pair).is_answered = true);
        self.postponed &= postponed;
    }

    /// Whether every cycle of some of the steps is unfair, as all trigger one unanswered pair.
    pub fn is_hopeless(&self, fairness: &Fairness<'_>) -> bool {
        self.unanswered(fairness).any(|pair| self.counts[pair].triggers == self.sources)
    }

    /// The pairs to which a cycle of all the steps would be unfair.
    pub fn unanswered(&self, fairness: &Fairness<'_>) -> impl Iterator<Item = usize> {
        self.touched.iter().copied().filter(|&pair| {
            let Count { triggers, is_answered, .. } = self.counts[pair];
            !is_answered && (triggers == self.sources || !fairness.is_weak(pair))
        })
    }
}
