//! Checking without the reachable states, by backward searches alone.
//!
//! A formula's value in a state depends only on what follows it, so any set that holds the initial
//! states and that no step leaves will do as the universe. A backward search then touches only the
//! variables that a property depends on, and ends at once for an invariant that is inductive.

use super::session::Session;
use crate::base::limits::Result;
use crate::engine::graph::{Graph, Set};
use crate::model::Fairness;

impl<G: Graph> Session<'_, G> {
    /// The states from which nothing is ever wrong with the model. `None` if that leaves out an
    /// initial state, or if a result depends on which states are reachable.
    pub fn sound_states(&self) -> Result<Option<G::Set>> {
        let (graph, system) = (self.graph, self.subject.system);
        if self.goals.plan.copies > 0 || !system.specification.distances.is_empty() {
            return Ok(None);
        }
        let everything = graph.everything();
        let mut unsound = graph.predecessors(&everything, &everything)?.not();
        if let Some(fault) = system.behaviour.fault {
            let environment = self.environment(system.behaviour.assumptions.len())?;
            unsound = unsound.or(&environment.predecessors(&everything, &graph.holding(fault)?)?)?;
        }
        let mut sound = graph.ancestors(unsound, &everything)?.not();
        if !system.fairness.declared.is_empty() && graph.initial().is_within(&sound)? {
            let unfair = sound.minus(
                &self
                    .evaluator(sound.clone())
                    .fair_states(self.goals.everywhere, Fairness::Strong)?,
            )?;
            sound = sound.minus(&graph.ancestors(unfair, &sound)?)?;
        }
        Ok(graph.initial().is_within(&sound)?.then_some(sound))
    }
}
