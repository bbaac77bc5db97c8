//! The product of a state graph with an automaton. It is never stored.

use super::automaton::{Automaton, Phase, StepClasses};
use super::fairness::Fairness;
use super::meter::{CACHE_MISS, Result};
use super::program::Test;
use super::state_graph::{Expander, StateGraph};
use super::stepper::Stepper;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub state: u32,
    pub phase: u32,
}

#[derive(Clone, Copy)]
pub struct Arc {
    pub from: Node,
    pub event: u32,
    pub to: Node,
    pub postponed: u64,
}

/// The runs to look for.
pub struct Query<'a> {
    pub stepper: &'a Stepper<'a>,
    pub automaton: &'a Automaton,
    pub fairness: Fairness<'a>,
    classes: &'a StepClasses,
    /// By phase, edge and class of steps.
    tests: Vec<Vec<Vec<Test>>>,
}

impl<'a> Query<'a> {
    pub fn new(
        stepper: &'a Stepper<'a>,
        automaton: &'a Automaton,
        classes: &'a StepClasses,
        fairness: Fairness<'a>,
    ) -> Self {
        let tests = automaton.phases.iter().map(|phase| {
            let conditions = phase.edges.iter().map(|edge| edge.condition.iter());
            conditions.map(|terms| terms.map(|&term| stepper.test(term)).collect()).collect()
        });
        Query { stepper, automaton, fairness, classes, tests: tests.collect() }
    }
}

pub struct Product<'p, 'a> {
    pub query: &'p Query<'a>,
    pub graph: &'p mut StateGraph,
    /// So many of the graph's first states are initial.
    starts: u32,
    /// With the work that it may still spend. Once that is gone, the graph stays as it is.
    expander: Option<(&'p mut Expander<'a>, u64)>,
}

impl<'p, 'a> Product<'p, 'a> {
    pub fn new(query: &'p Query<'a>, graph: &'p mut StateGraph, starts: u32) -> Self {
        Product { query, graph, starts, expander: None }
    }

    pub fn growing(self, expander: &'p mut Expander<'a>, allowance: u64) -> Self {
        Product { expander: Some((expander, allowance)), ..self }
    }

    pub fn allow(&mut self, work: u64) {
        self.expander.iter_mut().for_each(|expander| expander.1 = work);
    }

    pub fn starts(&self) -> Vec<Node> {
        (0..self.starts).map(|state| Node { state, phase: 0 }).collect()
    }

    #[inline]
    pub fn phase(&self, node: Node) -> &'a Phase {
        &self.query.automaton.phases[node.phase as usize]
    }

    pub fn expand(&mut self, node: Node) -> Result<()> {
        let meter = self.query.stepper.meter;
        if let Some((expander, allowance @ 1..)) = &mut self.expander
            && !self.graph.is_expanded(node.state)
        {
            let before = meter.work();
            expander.expand(self.graph, node.state)?;
            *allowance = allowance.saturating_sub(meter.work() - before);
        }
        Ok(())
    }

    /// The arcs that trigger none of the `banned` pairs. Their order differs from state to state, so
    /// that a depth-first search starves no event.
    #[inline]
    pub fn for_each_arc(&self, from: Node, banned: &[usize], mut visit: impl FnMut(Arc)) {
        let (Query { stepper, automaton, fairness, classes, tests }, graph) =
            (self.query, &*self.graph);
        let (steps, state) = (graph.steps(from.state), &graph.states[from.state]);
        let rotation = (u64::from(from.state.wrapping_mul(0x9E37_79B9)) * steps.len() as u64) >> 32;
        let (later, earlier) = steps.split_at(rotation as usize);
        let edges = &automaton.phases[from.phase as usize].edges;
        stepper.meter.add(2 * CACHE_MISS + 2 * edges.len() * steps.len());
        for (edge, tests) in edges.iter().zip(&tests[from.phase as usize]) {
            let (mut last_class, mut is_allowed) = (usize::MAX, false);
            for step in earlier.iter().chain(later) {
                let class = classes.of_step[step.event as usize];
                if std::mem::replace(&mut last_class, class) != class {
                    let is_banned = || {
                        let mut triggered = fairness.triggered(graph, [from.state, step.event]);
                        triggered.any(|pair| banned.contains(&pair))
                    };
                    is_allowed = tests[class].holds(state, stepper.meter)
                        && (banned.is_empty() || !is_banned());
                }
                if is_allowed {
                    let to = Node { state: step.target, phase: edge.target };
                    visit(Arc { from, event: step.event, to, postponed: edge.postponed });
                }
            }
        }
    }
}
