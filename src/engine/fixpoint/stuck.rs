//! Finds machines that can stop for ever while the rest of the system goes on: local deadlocks.

use super::checker::Checker;
use super::evaluator::Evaluator;
use super::formula_dag::FormulaId;
use crate::base::limits::Result;
use crate::engine::answer::{Defect, DefectKind, MOST_STUCK_WARNINGS};
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::Ending;
use crate::system::{System, Wire};

/// The work that the search may take on a small model.
const STUCK_ALLOWANCE: u64 = 200_000;

impl<'a, G: Graph> Checker<'a, G> {
    /// Spends at most half of what the verdicts took, and says so if that is not enough.
    pub(super) fn stuck_machines(
        &self,
        evaluator: &mut Evaluator<'a, G>,
        work_on_verdicts: u64,
    ) -> Result<Vec<Defect>> {
        let (goals, system) = (self.goals, self.problem.system);
        let (mut found, mut defects) = (Vec::new(), Vec::new());
        let search = || {
            let going_on = evaluator.going_on(system, goals.standstill)?;
            for &(variable, stuck) in goals.stuck.iter().take_while(|_| !going_on.is_empty()) {
                let states = evaluator.set(stuck)?.and(&going_on)?;
                found.extend((!states.is_empty()).then_some((variable, states)));
            }
            Ok(())
        };
        let searched = self.graph.within(STUCK_ALLOWANCE.max(work_on_verdicts / 2), search);
        for (variable, states) in found.iter().take(MOST_STUCK_WARNINGS) {
            let kind = DefectKind::StuckMachine(system.variables.state[*variable].name.clone());
            defects.push(self.traced(kind.at(None), states, Ending::Stuck(*variable))?);
        }
        if found.len() > MOST_STUCK_WARNINGS {
            defects.push(DefectKind::MoreStuckMachines(found.len() - MOST_STUCK_WARNINGS).at(None));
        }
        if searched != Ok(Some(())) {
            defects.push(DefectKind::StuckMachinesUnchecked.at(None));
        }
        Ok(defects)
    }
}

impl<G: Graph> Evaluator<'_, G> {
    /// The states from which the system can come to a halt, as a standstill or a proper end.
    pub fn can_halt(&mut self, system: &System, standstill: FormulaId) -> Result<G::Set> {
        let progress = &system.specification.progress;
        let terminated = self.graph.holding(progress.terminated.unwrap_or(Wire::FALSE))?;
        let halts = self.set(standstill)?.or(&terminated)?.and(&self.universe)?;
        self.graph.ancestors(halts, &self.universe)
    }

    /// The states from which something can go on moving for ever, short of a proper end.
    pub fn going_on(&mut self, system: &System, standstill: FormulaId) -> Result<G::Set> {
        if self.can_halt(system, standstill)?.is_empty() {
            return Ok(self.universe.clone());
        }
        let progress = &system.specification.progress;
        let terminated = self.graph.holding(progress.terminated.unwrap_or(Wire::FALSE))?;
        let moves = self.graph.holding(progress.moves.unwrap_or(Wire::TRUE))?;
        self.graph.exists_globally(&self.universe.minus(&terminated)?, &moves)
    }
}
