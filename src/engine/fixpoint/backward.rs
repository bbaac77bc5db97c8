//! A universe for checking without the reachable states, by backward searches alone.
//!
//! A formula's value in a state depends only on what follows that state. So any set that holds the
//! initial states, and that no step leaves, will do as the universe. A backward search then touches
//! only the variables that a property depends on, and ends at once for an inductive invariant.

use super::checker::Checker;
use super::evaluator::Evaluator;
use super::formula_dag::FormulaId;
use super::goals::Goal;
use super::shortest_path::{NoRun, layers_back_to, run_down, step_forward};
use crate::base::limits::Result;
use crate::engine::answer::Decision;
use crate::engine::evidence::Shows;
use crate::engine::graph::{Graph, Set};
use crate::model::{Fairness, Verdict};
use crate::system::Dialect;

impl<G: Graph> Checker<'_, G> {
    /// The states from which no dead end, fault or state without a fair run can be reached. `None`
    /// if that leaves out an initial state, or if a result depends on which states are reachable.
    pub(super) fn well_formed_states(&self, bound: &G::Set) -> Result<Option<G::Set>> {
        let (graph, system) = (self.graph, self.problem.system);
        if self.goals.dag.copies > 0 || !system.specification.distances.is_empty() {
            return Ok(None);
        }
        let everything = graph.everything();
        let is_total = system.dialect == Dialect::Program && !system.behaviour.may_block;
        let mut defective = match is_total {
            true => graph.nothing(),
            false => graph.predecessors(&everything, &everything)?.not(),
        };
        if let Some(fault) = system.behaviour.fault {
            let environment = self.environment(system.behaviour.assumptions.len())?;
            let faulting = environment.predecessors(&everything, &graph.holding(fault)?)?;
            defective = defective.or(&faulting)?;
        }
        let mut safe = bound.minus(&graph.ancestors(defective.and(bound)?, bound)?)?;
        if !system.fairness.declared.is_empty() && graph.initial().is_within(&safe)? {
            let fair = self
                .evaluator(safe.clone())
                .fair_states(self.goals.everywhere, Fairness::Strong)?;
            safe = safe.minus(&graph.ancestors(safe.minus(&fair)?, &safe)?)?;
        }
        Ok(graph.initial().is_within(&safe)?.then_some(safe))
    }

    /// Decides an invariant by a breadth-first search from its violations. `None` if it holds. The
    /// counterexample comes from the same layers, since a forward search may be out of reach.
    pub(super) fn refute_backward(
        &self,
        evaluator: &mut Evaluator<'_, G>,
        goal: &Goal<'_>,
        forbidden: FormulaId,
    ) -> Result<Option<Decision>> {
        let (graph, violations) = (self.graph, evaluator.occurrences(forbidden)?);
        let Some(layers) =
            layers_back_to(graph, &graph.initial(), &evaluator.universe, violations)?
        else {
            return Ok(None);
        };
        let mut decision = Decision::new(Verdict::Fails);
        if !self.wants_evidence(goal, Verdict::Fails) || goal.claim.is_no_deadlock() {
            return Ok(Some(decision));
        }
        self.board.post_provisional(goal.obligation(), decision.clone());
        let run = run_down(graph, &graph.initial(), &layers).and_then(|mut run| {
            if self.goals.dag.attributes(forbidden).is_of_a_step {
                step_forward(graph, &mut run, &evaluator.set(forbidden)?, &graph.everything())?;
            }
            Ok(run)
        });
        if let Err(NoRun::Stopped(stop)) = run {
            return Err(stop);
        }
        self.attach(&mut decision, run, Shows::Violation, goal.claim.property.fairness);
        // Where that gave no trace, the usual search for evidence is still to come.
        Ok(Some(if decision.caveat.is_none() { decision } else { Decision::new(Verdict::Fails) }))
    }
}
