//! Which searches decide a property.

use super::engine::ZoneCheck;
use super::monitor::Monitor;
use super::query::{Goal, Scope};
use crate::base::limits::{Result, Stop};
use crate::engine::answer::Decision;
use crate::engine::evidence::{Counterexample, Shows};
use crate::engine::linear::{Approximation, Linear, Translation, translate};
use crate::engine::problem::Obligation;
use crate::model::semantics::{Ending, NetworkRun, Semantics, replay_states};
use crate::model::{Atom, Fairness, Formula, Guard, Operator, Property, Verdict};
use crate::system::Claim;

impl ZoneCheck<'_> {
    pub fn decide(&self, claim: &Claim) -> Result<Decision> {
        let property = &self.model.properties[claim.number];
        self.problem.say(|| format!("checking {}", property.name));
        if claim.is_no_deadlock() {
            let found = self.find(Goal::Deadlock, Fairness::None, Shows::Deadlock)?;
            return Ok(found.map_or(self.unrefuted(), |run| self.refuted_by(run)));
        }
        let Property { formula, fairness, .. } = property;
        let mut decision = match self.decide_recovery(formula) {
            Err(Stop::Inexact | Stop::Unsupported) => self.decide_by_runs(formula, *fairness)?,
            decided => decided?,
        };
        if decision.verdict == Verdict::Holds {
            // The verdict stands even if a limit stops the remark on it.
            self.board.post_provisional(Obligation::Property(claim.number), decision.clone());
            decision.is_vacuous = self.is_vacuous(formula, *fairness)?;
        }
        Ok(decision)
    }

    /// For `AG EF p` and `AG (q -> EF p)`.
    fn decide_recovery(&self, formula: &Formula<Atom>) -> Result<Decision> {
        let (always, everywhere) =
            (formula.as_invariant().ok_or(Stop::Unsupported)?, Formula::constant(true));
        let (premise, possibility) = match always {
            Formula::Apply(Operator::Implies, sides) if sides[0].is_condition() => {
                (&sides[0], &sides[1])
            }
            _ => (&everywhere, always),
        };
        if !self.is_fault_free && possibility.as_possibility().is_some() {
            return Ok(self.unrefuted());
        }
        let trap = self.find_trap(possibility, Scope::Where(premise))?;
        Ok(trap.map_or(Decision::new(Verdict::Holds), |run| self.refuted_by(run)))
    }

    /// A run to a state in which `possibility`, of the form `EF p`, is false.
    fn find_trap(
        &self,
        possibility: &Formula<Atom>,
        scope: Scope<'_>,
    ) -> Result<Option<Counterexample>> {
        possibility
            .as_possibility()
            .filter(|goal| goal.is_condition() && self.is_fault_free)
            .ok_or(Stop::Unsupported)?;
        let Translation { linear, .. } =
            translate(self.model, possibility, true, Approximation::Stronger)
                .ok_or(Stop::Unsupported)?;
        self.find(Goal::NoWayTo(&Monitor::new(&linear), scope), Fairness::None, Shows::StateAtFault)
    }

    fn decide_by_runs(&self, formula: &Formula<Atom>, fairness: Fairness) -> Result<Decision> {
        if fairness == Fairness::Global
            && (formula.depends_on_fairness() || !self.model.constraints.is_empty())
        {
            return Err(Stop::Unsupported);
        }
        let translated = |sign: bool, approximation: Approximation| {
            translate(self.model, formula, sign, approximation).ok_or(Stop::Unsupported)
        };
        let weaker = translated(false, Approximation::Weaker)?;
        if !weaker.is_exact
            && let Ok(Translation { linear, is_exact: true }) =
                translated(true, Approximation::Weaker)
        {
            return self.decide_existential(formula, &linear, fairness);
        } else if !weaker.is_exact && !self.is_fault_free {
            return Err(Stop::Unsupported);
        }
        let mut decision = self.decide_universal(&weaker.linear, fairness)?;
        if !weaker.is_exact && (decision.verdict == Verdict::Fails || decision.needs_fair_choice) {
            let stronger = translated(false, Approximation::Stronger)?.linear;
            let refuted = self.decide_universal(&stronger, fairness)?;
            decision = Some(refuted)
                .filter(|refuted| refuted.verdict == Verdict::Fails)
                .ok_or(Stop::Inexact)?;
        }
        Ok(decision)
    }

    /// For a property that fails if some run satisfies `violation`.
    fn decide_universal(&self, violation: &Linear, fairness: Fairness) -> Result<Decision> {
        // Many properties hold without fairness to the edges, which is the costly part.
        let unfair = self.find_run(violation, Fairness::None, Shows::Violation);
        let is_lasso = |run: &Counterexample| run.trace.loop_to.is_some() || !run.is_complete();
        let needs_fair_choice = match unfair {
            Ok(None) => return Ok(self.unrefuted()),
            Ok(Some(run))
                if fairness != Fairness::Strong
                    || !is_lasso(&run)
                    || self.is_strongly_fair(&run) =>
            {
                return Ok(self.refuted_by(run));
            }
            Ok(Some(_)) => self.is_fault_free,
            Err(Stop::Inexact) if fairness == Fairness::Strong => false,
            Err(stop) => return Err(stop),
        };
        let found = self.find_run(violation, fairness, Shows::Violation)?;
        Ok(found
            .map_or(Decision { needs_fair_choice, ..self.unrefuted() }, |run| self.refuted_by(run)))
    }

    fn is_strongly_fair(&self, run: &Counterexample) -> bool {
        let ending = Ending::Plain(Fairness::Strong);
        run.is_complete()
            && NetworkRun::from_trace(self.model, &run.trace)
                .is_ok_and(|run| replay_states(self.model, run, ending).is_ok())
    }

    /// For a property that holds in a state if some run from there satisfies `witness`.
    fn decide_existential(
        &self,
        formula: &Formula<Atom>,
        witness: &Linear,
        fairness: Fairness,
    ) -> Result<Decision> {
        if !self.is_fault_free {
            return formula.as_possibility().map(|_| self.unrefuted()).ok_or(Stop::Unsupported);
        }
        let Some(run) = self.find_run(witness, fairness, Shows::Witness)? else {
            return Ok(Decision::new(Verdict::Fails));
        };
        let initial = Semantics::new(self.model).initial();
        if self.model.machine_ids().any(|id| initial.starts(id, 2).len() > 1)
            && let Some(run) = self.find_trap(formula, Scope::Start)?
        {
            return Ok(self.refuted_by(run));
        }
        let counterexamples = Vec::from_iter(self.problem.evidence.witnesses.then_some(run));
        Ok(Decision { counterexamples, ..Decision::new(Verdict::Holds) })
    }

    /// Whether it is proved that no premise of `formula` is ever true.
    fn is_vacuous(&self, formula: &Formula<Atom>, fairness: Fairness) -> Result<bool> {
        let premises: Vec<Guard> = formula.premises().into_iter().cloned().collect();
        if premises.is_empty() {
            return Ok(false);
        }
        let occurs = Formula::Apply(Operator::Or, premises).under(Operator::Finally(None));
        let Some(Translation { linear, .. }) =
            translate(self.model, &occurs, true, Approximation::Weaker)
        else {
            return Ok(false);
        };
        match self.find_run(&linear, fairness, Shows::Witness) {
            Err(Stop::Inexact | Stop::Unsupported | Stop::Memory) => Ok(false),
            found => Ok(found?.is_none()),
        }
    }
}
