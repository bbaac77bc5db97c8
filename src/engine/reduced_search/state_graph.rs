//! The part of a model's state graph that has been explored. All properties share it.

use std::collections::VecDeque;

use super::goals::Path;
use super::meter::Result;
use super::program::Test;
use super::state_table::StateTable;
use super::stepper::{Inspection, Stepper};

const UNEXPANDED: [u32; 2] = [u32::MAX; 2];
/// Half of what a span can tell apart.
const MOST_STEPS: usize = 1 << 31;

#[derive(Clone, Copy)]
pub struct Step {
    /// As in a [`Path`].
    pub event: u32,
    pub target: u32,
}

pub struct StateGraph {
    /// The initial states come first.
    pub states: StateTable,
    /// By state, where its steps start and end. The last states may have no entry yet.
    spans: Vec<[u32; 2]>,
    steps: Vec<Step>,
    expanded: usize,
    /// All states before this one are expanded.
    frontier: u32,
}

impl StateGraph {
    pub fn new(stepper: &Stepper<'_>, starts: &[u64]) -> StateGraph {
        let mut states = StateTable::new(stepper.layout.words);
        states.insert_all(starts, stepper.meter, |_, _, _| {});
        StateGraph { states, spans: Vec::new(), steps: Vec::new(), expanded: 0, frontier: 0 }
    }

    pub fn bytes(&self) -> usize {
        let bytes = size_of_val(&self.spans[..]) + size_of_val(&self.steps[..]);
        self.states.bytes() + if self.steps.len() < MOST_STEPS { bytes } else { usize::MAX / 4 }
    }

    pub fn is_complete(&self) -> bool {
        self.expanded == self.states.len()
    }

    #[inline]
    pub fn is_expanded(&self, state: u32) -> bool {
        self.spans.get(state as usize).is_some_and(|&span| span != UNEXPANDED)
    }

    /// Those of one environment are neighbours. None for a state that is not expanded.
    #[inline]
    pub fn steps(&self, state: u32) -> &[Step] {
        let span = self.spans.get(state as usize);
        span.and_then(|&[start, end]| self.steps.get(start as usize..end as usize)).unwrap_or(&[])
    }

    pub fn set_steps(&mut self, state: u32, steps: &[Step]) {
        self.spans.resize(self.states.len(), UNEXPANDED);
        let start = self.steps.len();
        self.steps.extend_from_slice(steps);
        self.spans[state as usize] = [start as u32, self.steps.len() as u32];
        self.expanded += 1;
    }

    /// The shortest of the explored runs to `goal`.
    fn path_to(&self, stepper: &Stepper<'_>, goal: u32) -> Path {
        let starts = stepper.starts.len() as u32;
        let mut parents: Vec<Option<[u32; 2]>> = vec![None; self.states.len()];
        let mut queue = VecDeque::from_iter(0..starts);
        while let Some(state) = queue.pop_front().filter(|&state| state != goal) {
            stepper.meter.add(8 * self.steps(state).len());
            for &Step { event, target } in self.steps(state) {
                if target >= starts && parents[target as usize].is_none() {
                    parents[target as usize] = Some([state, event]);
                    queue.push_back(target);
                }
            }
        }
        let (mut state, mut steps) = (goal, Vec::new());
        while let Some([parent, event]) = parents[state as usize] {
            steps.push(event);
            state = parent;
        }
        steps.reverse();
        stepper.path(&self.states[state], steps)
    }
}

/// Gives the states of a graph all of their steps. A faulty state gets none.
pub struct Expander<'a> {
    stepper: &'a Stepper<'a>,
    /// By environment.
    is_possible: Vec<Test>,
    /// By event, the machine that has the turn and its partner, or the first twice.
    movers: Vec<[usize; 2]>,
    /// By machine, the last count at which it had an enabled edge.
    can_move: Vec<u64>,
    counts: u64,
    found: Inspection,
    events: Vec<u32>,
    successors: Vec<u64>,
    steps: Vec<Step>,
}

impl<'a> Expander<'a> {
    /// The model must have no ticks.
    pub fn new(stepper: &'a Stepper<'a>) -> Self {
        let (model, system) = (stepper.model, &stepper.model.system);
        let ends = |event| {
            let movers = Vec::from_iter(model.movers(event).map(|machine| machine.index()));
            [movers.first(), movers.last()].map(|machine| machine.copied().unwrap_or_default())
        };
        let (counts, found, events, successors, steps) = Default::default();
        Expander {
            stepper,
            is_possible: system
                .environments
                .iter()
                .map(|it| stepper.test(it.is_possible))
                .collect(),
            movers: system.events.iter().map(ends).collect(),
            can_move: vec![0; model.network.machines.len()],
            counts,
            found,
            events,
            successors,
            steps,
        }
    }

    /// Whether there is a step without an edge, if the events from `first` on are the enabled ones.
    fn can_stay(&mut self, first: usize) -> bool {
        if self.stepper.model.network.extension.steps_take_edges {
            return first == self.events.len();
        }
        self.counts += 1;
        let movers = self.events[first..].iter().flat_map(|&event| self.movers[event as usize]);
        let is_new = |&machine: &usize| {
            std::mem::replace(&mut self.can_move[machine], self.counts) != self.counts
        };
        movers.filter(is_new).count() < self.can_move.len()
    }

    pub fn expand(&mut self, graph: &mut StateGraph, number: u32) -> Result<()> {
        let (stepper, model, state) = (self.stepper, self.stepper.model, &graph.states[number]);
        stepper.visit(state, &mut self.found, || Ok(graph.path_to(stepper, number)))?;
        self.events.clear();
        for environment in 0..if self.found.is_faulty { 0 } else { self.is_possible.len() } {
            let (first, enabled) = (self.events.len(), self.found.enabled.iter());
            self.events.extend(enabled.filter(|&&event| model.environment(event) == environment));
            if self.can_stay(first) && self.is_possible[environment].holds(state, stepper.meter) {
                self.events.push(model.stay(environment));
            }
            stepper.meter.add(8 + 2 * self.found.enabled.len());
        }
        stepper.successors(state, &self.events, &mut self.successors)?;
        self.steps.clear();
        graph.states.insert_all(&self.successors, stepper.meter, |position, target, _| {
            self.steps.push(Step { event: self.events[position], target })
        });
        graph.set_steps(number, &self.steps);
        Ok(())
    }

    /// Expands states in the order of their numbers, for as long as `goes_on` says.
    pub fn expand_while(
        &mut self,
        graph: &mut StateGraph,
        goes_on: impl Fn(&StateGraph) -> bool,
    ) -> Result<()> {
        while !graph.is_complete() && goes_on(graph) {
            self.stepper.meter.poll(|| graph.bytes())?;
            if !graph.is_expanded(graph.frontier) {
                self.expand(graph, graph.frontier)?;
            }
            graph.frontier += 1;
        }
        Ok(())
    }

    /// The graph of the states on `path`, and of about `further` states near them.
    pub fn graph_around(&mut self, path: &Path, further: usize) -> Result<StateGraph> {
        let states = [self.stepper.starts.concat(), self.stepper.states_on(path)?].concat();
        let mut graph = StateGraph::new(self.stepper, &states);
        let size = graph.states.len() + further;
        self.expand_while(&mut graph, |graph| graph.expanded < size).map(|()| graph)
    }
}
