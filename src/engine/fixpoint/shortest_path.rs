//! Shortest runs between sets of states: a breadth-first search that keeps its layers, and then
//! picks one state from each, last to first (Clarke, Grumberg, McMillan and Zhao, 1995).
//!
//! Each pick is the member nearest to a given state, so a run does not depend on the variable order.

use crate::base::limits::{self, Stop};
use crate::engine::answer::{MOST_TRACE_STEPS, Obstacle};
use crate::engine::graph::{Graph, Set};
use crate::system::{Bits, Run};

/// Why there is no run to show.
#[derive(Clone, Debug)]
pub enum NoRun {
    Stopped(Stop),
    TooLong,
    /// The sets promised a run that is not there, which is a bug.
    Missing(&'static str),
}

impl From<Stop> for NoRun {
    fn from(stop: Stop) -> NoRun {
        NoRun::Stopped(stop)
    }
}

impl From<Obstacle> for NoRun {
    fn from(obstacle: Obstacle) -> NoRun {
        match obstacle {
            Obstacle::Stopped(stop) => NoRun::Stopped(stop),
            // An internal error has been posted already, and must not be replaced by another.
            Obstacle::TooLong | Obstacle::InternalError => NoRun::TooLong,
        }
    }
}

pub type RunResult<T> = Result<T, NoRun>;

pub fn pick<G: Graph>(graph: &G, states: &G::Set, near: &[bool]) -> RunResult<Bits> {
    graph.pick(states, near).ok_or(NoRun::Missing("a set of states is empty"))
}

/// Extends `run` by a step of `through` to the nearest state of `targets`.
pub fn step_forward<G: Graph>(
    graph: &G,
    run: &mut Run,
    through: &G::Set,
    targets: &G::Set,
) -> RunResult<()> {
    let options = graph.successors(&graph.singleton(run.last())?, through)?.and(targets)?;
    let next = pick(graph, &options, run.last())?;
    let inputs = graph
        .pick_inputs(run.last(), &next, through)?
        .ok_or(NoRun::Missing("no inputs fit a step"))?;
    run.push(inputs, next);
    Ok(())
}

/// Extends a run that is built from its end by a step of `through` from `sources`, if there is one.
pub fn step_backward<G: Graph>(
    graph: &G,
    reversed: &mut Run,
    through: &G::Set,
    sources: &G::Set,
) -> RunResult<bool> {
    let options = graph.predecessors(&graph.singleton(reversed.last())?, &through.and(sources)?)?;
    let Some(earlier) = graph.pick(&options, reversed.last()) else { return Ok(false) };
    let inputs = graph
        .pick_inputs(&earlier, reversed.last(), through)?
        .ok_or(NoRun::Missing("no inputs fit a step"))?;
    reversed.push(inputs, earlier);
    Ok(true)
}

pub fn reverse(mut reversed: Run) -> Run {
    reversed.states.reverse();
    reversed.inputs.reverse();
    reversed
}

/// The states first reached in each step of a breadth-first search.
pub struct Layers<'g, G: Graph> {
    graph: &'g G,
    through: G::Set,
    reached: G::Set,
    layers: Vec<G::Set>,
}

impl<'g, G: Graph> Layers<'g, G> {
    pub fn new(graph: &'g G, start: G::Set, through: G::Set) -> Self {
        Layers { graph, through, reached: start.clone(), layers: vec![start] }
    }

    pub fn frontier(&self) -> &G::Set {
        &self.layers[self.layers.len() - 1]
    }

    /// Adds a layer, unless nothing new is reached.
    pub fn advance(&mut self) -> RunResult<bool> {
        if self.layers.len() > MOST_TRACE_STEPS {
            return Err(NoRun::TooLong);
        }
        let fresh = self.graph.successors(self.frontier(), &self.through)?.minus(&self.reached)?;
        if fresh.is_empty() {
            return Ok(false);
        }
        self.reached = self.reached.or(&fresh)?;
        self.layers.push(fresh);
        Ok(true)
    }

    /// A shortest run into `goal`.
    pub fn run_to(&mut self, goal: &G::Set) -> RunResult<Run> {
        let mut distance = 0;
        while !self.layers[distance].meets(goal)? {
            distance += 1;
            if distance == self.layers.len() && !self.advance()? {
                return Err(NoRun::Missing("a goal cannot be reached"));
            }
        }
        let origin = pick(self.graph, &self.layers[0], &[])?;
        let mut reversed = Run::at(pick(self.graph, &self.layers[distance].and(goal)?, &origin)?);
        for layer in self.layers[..distance].iter().rev() {
            if !step_backward(self.graph, &mut reversed, &self.through, layer)? {
                return Err(NoRun::Missing("a state has no predecessor in the layer before it"));
            }
        }
        Ok(reverse(reversed))
    }
}

/// The states that are 0, 1, … steps before `goal`, up to the first layer that meets `start`. `None`
/// if there is no such layer. It keeps only as many layers as a trace can have.
pub fn layers_back_to<G: Graph>(
    graph: &G,
    start: &G::Set,
    through: &G::Set,
    goal: G::Set,
) -> limits::Result<Option<Vec<G::Set>>> {
    let (mut reached, mut frontier, mut layers) = (goal.clone(), goal, Vec::new());
    while !frontier.is_empty() {
        layers.extend((layers.len() <= MOST_TRACE_STEPS).then(|| frontier.clone()));
        if frontier.meets(start)? {
            return Ok(Some(layers));
        }
        frontier = graph.predecessors(&frontier, through)?.minus(&reached)?;
        reached = reached.or(&frontier)?;
    }
    Ok(None)
}

/// A shortest run from `start`, down the result of [`layers_back_to`].
pub fn run_down<G: Graph>(graph: &G, start: &G::Set, layers: &[G::Set]) -> RunResult<Run> {
    let (farthest, nearer) = layers.split_last().ok_or(NoRun::Missing("a goal is empty"))?;
    if !farthest.meets(start)? {
        return Err(NoRun::TooLong);
    }
    let mut run = Run::at(pick(graph, &farthest.and(start)?, &[])?);
    for layer in nearer.iter().rev() {
        step_forward(graph, &mut run, &graph.everything(), layer)?;
    }
    Ok(run)
}

pub fn shortest_run<G: Graph>(
    graph: &G,
    start: &G::Set,
    through: &G::Set,
    goal: &G::Set,
) -> RunResult<Run> {
    Layers::new(graph, start.clone(), through.clone()).run_to(goal)
}
