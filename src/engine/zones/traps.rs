//! Searches for a trap: a state from which something can no longer happen.

use rustc_hash::FxHashSet;

use super::Result;
use super::attractor::DiscreteGraph;
use super::automaton::{REACHED, START, StateId};
use super::execution::Execution;
use super::query::{Goal, Scope};
use super::refinement::{Legs, Refinement};
use crate::base::limits::Stop;

type States = FxHashSet<StateId>;

impl Refinement<'_> {
    /// The way into a certain trap. `None` if not even a possible one is reached.
    pub(super) fn reach_trap(&mut self) -> Result<Option<Legs>> {
        let graph = DiscreteGraph::of(&mut self.automaton)?;
        let (mut certain, mut possible) = (States::default(), States::default());
        if let Goal::NoWayTo(_, scope) = self.automaton.query.goal {
            [certain, possible] = self.traps(&graph, &States::from_iter([REACHED]))?;
            certain.retain(|&state| self.is_in_scope(&graph, scope, state) == Some(true));
            possible.retain(|&state| self.is_in_scope(&graph, scope, state) != Some(false));
        } else if let Goal::Stuck(machines) = self.automaton.query.goal {
            for &id in machines {
                let nodes = &self.automaton.query.model.machines[id].nodes;
                let node = |state: StateId| self.automaton.words(state)[id.index()] as usize;
                let mut at_node = vec![States::default(); nodes.len()];
                graph.states.iter().for_each(|&state| _ = at_node[node(state)].insert(state));
                for (at, (node, inside)) in
                    nodes.iter().zip(at_node).enumerate().filter(|(_, (node, _))| !node.is_final)
                {
                    // A machine that keeps its node is not stuck while it changes a variable or a delay.
                    let has_effect = !node.entry.is_empty() || node.delay.is_some();
                    let may_work = node.edges.iter().any(|edge| {
                        edge.to.index() == at
                            && (has_effect || !edge.action.is_empty() || edge.partner().is_some())
                    });
                    let outside =
                        graph.states.iter().copied().filter(|state| !inside.contains(state));
                    let [surely, perhaps] = self.traps(&graph, &outside.collect())?;
                    certain.extend(surely.into_iter().filter(|_| !may_work));
                    possible.extend(perhaps);
                }
            }
        }
        if let Some(legs) = self.reach(START, certain)? {
            return Ok(Some(legs));
        }
        self.reach(START, possible)?.map_or(Ok(None), |_| Err(Stop::Inexact.into()))
    }

    /// The states that certainly have no way into `exits`, and those that possibly have none.
    fn traps(&mut self, graph: &DiscreteGraph, exits: &States) -> Result<[States; 2]> {
        self.automaton.meter.spend(graph.states.len())?;
        let mut certain = States::from_iter(graph.hopeless(&self.automaton, exits)?);
        let (mut exits, mut tried) = (exits.clone(), certain.clone());
        loop {
            let doubtful = States::from_iter(graph.doubtful(&self.automaton, &exits)?);
            // Where the way out depends on timing, one search settles a state in which no clock runs.
            let is_new = |state: &&StateId| {
                doubtful.contains(state) && graph.is_at_rest(**state) && !tried.contains(state)
            };
            let Some(&resting) = graph.states.iter().rev().find(is_new) else {
                return Ok([certain, doubtful]);
            };
            tried.insert(resting);
            exits.extend(graph.states.iter().filter(|state| !doubtful.contains(state)));
            match self.reach(resting, exits.clone())? {
                Some(_) => exits.insert(resting),
                None => certain.insert(resting),
            };
        }
    }

    /// `None` if that depends on the clocks.
    fn is_in_scope(&self, graph: &DiscreteGraph, scope: Scope<'_>, state: StateId) -> Option<bool> {
        let automaton = &self.automaton;
        match scope {
            Scope::Start => Some(graph.transitions(START).iter().any(|made| made.target == state)),
            Scope::Where(premise) => {
                let mut execution =
                    Execution::new(automaton.query.model, automaton.layout, automaton.words(state));
                execution.without_choice(|execution| execution.holds(premise)).ok()
            }
        }
    }
}
