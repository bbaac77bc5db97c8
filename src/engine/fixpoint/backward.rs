//! A universe for checking without the reachable states, by backward searches alone.
//!
//! A formula's value in a state depends only on what follows that state. So any set that holds the
//! initial states, and that no step leaves, will do as the universe. A backward search then touches
//! only the variables that a property depends on, and ends at once for an inductive invariant.

use super::checker::Checker;
use crate::base::limits::Result;
use crate::engine::graph::{Graph, Set};
use crate::model::Fairness;

impl<G: Graph> Checker<'_, G> {
    /// The states from which no dead end, fault or state without a fair run can be reached. `None`
    /// if that leaves out an initial state, or if a result depends on which states are reachable.
    pub(super) fn well_formed_states(&self) -> Result<Option<G::Set>> {
        let (graph, system) = (self.graph, self.problem.system);
        if self.goals.dag.copies > 0 || !system.specification.distances.is_empty() {
            return Ok(None);
        }
        let everything = graph.everything();
        let mut defective = graph.predecessors(&everything, &everything)?.not();
        if let Some(fault) = system.behaviour.fault {
            let environment = self.environment(system.behaviour.assumptions.len())?;
            let faulting = environment.predecessors(&everything, &graph.holding(fault)?)?;
            defective = defective.or(&faulting)?;
        }
        let mut safe = graph.ancestors(defective, &everything)?.not();
        if !system.fairness.declared.is_empty() && graph.initial().is_within(&safe)? {
            let fair = self
                .evaluator(safe.clone())
                .fair_states(self.goals.everywhere, Fairness::Strong)?;
            safe = safe.minus(&graph.ancestors(safe.minus(&fair)?, &safe)?)?;
        }
        Ok(graph.initial().is_within(&safe)?.then_some(safe))
    }
}
