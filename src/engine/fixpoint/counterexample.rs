//! Gives a verdict its evidence: counterexamples or a witness, a critical tree where one run is not
//! enough, and the initial states from which a property fails.

use super::checker::Checker;
use super::critical_tree::CriticalTreeBuilder;
use super::evaluator::Evaluator;
use super::formula_dag::FormulaId;
use super::goals::Goal;
use super::shortest_path::{Layers, NoRun, RunResult, step_forward};
use crate::base::limits::{Result, Stop};
use crate::engine::answer::{Answer, Caveat, Decision};
use crate::engine::evidence::{FailingStarts, Shows};
use crate::engine::graph::{Graph, Set};
use crate::engine::problem::Obligation;
use crate::model::Verdict;
use crate::model::semantics::Value;
use crate::system::Run;

const MOST_DEADLOCKS_SHOWN: usize = 3;
const MOST_STARTS_SHOWN: usize = 5;
/// The work that a further deadlock, or the failing initial states, may take on a small model.
const EXTRAS_ALLOWANCE: u64 = 500_000;

impl<'a, G: Graph> Checker<'a, G> {
    pub(super) fn wants_evidence(&self, goal: &Goal<'_>, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Holds => self.problem.evidence.witnesses && goal.forbidden.is_none(),
            Verdict::Fails => self.problem.evidence.counterexamples,
            Verdict::Unknown => false,
        }
    }

    /// If a limit cut the evidence short the answer is provisional, as another engine may do better.
    pub(super) fn post_decision(&self, obligation: Obligation, decision: Decision) -> Result<()> {
        let answer = Answer::from(decision);
        match answer.stop() {
            Some(Stop::Cancelled) => return Err(Stop::Cancelled),
            stop => self.board.post_as(obligation, answer, stop.is_none()),
        }
        Ok(())
    }

    /// Adds the run that shows the verdict, and a tree if that is not all.
    pub(super) fn add_witness(
        &self,
        evaluator: &mut Evaluator<'a, G>,
        goal: &Goal<'_>,
        decision: &mut Decision,
    ) {
        let (holds, fairness) = (decision.verdict == Verdict::Holds, goal.claim.property.fairness);
        let starts = self.graph.initial().and(&evaluator.universe).map_err(NoRun::from);
        let witness = starts
            .and_then(|starts| evaluator.witness_from(starts, goal.violation, !holds))
            .and_then(|found| found.ok_or(NoRun::Missing("a verdict has no witness")));
        let partial = witness.as_ref().ok().filter(|witness| !witness.is_whole);
        let shows = match (holds, partial) {
            (true, _) => Shows::Witness,
            (false, Some(_)) => Shows::StateAtFault,
            (false, None) => Shows::Violation,
        };
        let keeps_lengths = self.problem.transformations.iter().all(|made| made.keeps_lengths());
        if holds && partial.is_some() && !keeps_lengths {
            return;
        }
        if let (Some(witness), Some(subformulas), true) = (partial, &goal.tree, keeps_lengths) {
            let start = Run::at(witness.run.states[0].clone());
            let mut builder = CriticalTreeBuilder { checker: self, fairness, branches: 0 };
            match builder.build(evaluator, subformulas, &start) {
                // A claim about all runs has nothing to show.
                Ok(tree) if holds && !tree.has_evidence() => return,
                Ok(tree) => decision.tree = Some(tree),
                Err(no_run) => decision.caveat = Some(Caveat::NoTree(self.obstacle(no_run))),
            }
        }
        self.attach(decision, witness.map(|witness| witness.run), shows, fairness);
    }

    /// Adds a shortest run to a `forbidden` state or step, and for `no-deadlock` a few more.
    /// `is_closed` says that no step leaves the evaluator's universe.
    pub(super) fn add_shortest_violations(
        &self,
        evaluator: &mut Evaluator<'a, G>,
        (goal, forbidden): (&Goal<'_>, FormulaId),
        is_closed: bool,
        decision: &mut Decision,
    ) {
        let (graph, fairness) = (self.graph, goal.claim.property.fairness);
        let mut layers = Layers::new(graph, graph.initial(), graph.everything());
        let mut shown = graph.nothing();
        let mut next_run = || -> RunResult<Option<Run>> {
            loop {
                // A search that is under way may hold a violation before it holds the nearest one,
                // so then each layer is evaluated by itself.
                let violations = if is_closed {
                    evaluator.occurrences(forbidden)?
                } else {
                    self.evaluator(layers.frontier().clone()).occurrences(forbidden)?
                };
                let targets = violations.minus(&shown)?;
                if targets.meets(layers.frontier())? {
                    let mut run = layers.run_to(&targets)?;
                    shown = shown.or(&graph.singleton(run.last())?)?;
                    if self.goals.dag.attributes(forbidden).is_of_a_step {
                        let steps = evaluator.set(forbidden)?;
                        step_forward(graph, &mut run, &steps, &graph.everything())?;
                    }
                    return Ok(Some(run));
                } else if is_closed && targets.is_empty() || !layers.advance()? {
                    return Ok(None);
                }
            }
        };
        let first =
            next_run().and_then(|run| run.ok_or(NoRun::Missing("a violation cannot be reached")));
        let is_deadlock = goal.claim.is_no_deadlock();
        let shows = if is_deadlock { Shows::Deadlock } else { Shows::Violation };
        self.attach(decision, first, shows, fairness);
        while is_deadlock
            && decision.caveat.is_none()
            && decision.counterexamples.len() < MOST_DEADLOCKS_SHOWN
            && let Ok(Some(Ok(Some(run)))) = graph.within(EXTRAS_ALLOWANCE, || Ok(next_run()))
        {
            self.attach(decision, Ok(run), shows, fairness);
        }
    }

    /// For a goal that fails. It is omitted if it fails from all initial states, or costs too much.
    pub(super) fn failing_starts(
        &self,
        evaluator: &mut Evaluator<'a, G>,
        goal: &Goal<'_>,
    ) -> Answer {
        let allowance = EXTRAS_ALLOWANCE.max(self.graph.work());
        match self.graph.within(allowance, || self.compare_starts(evaluator, goal)) {
            Ok(Some(Some(starts))) => Answer::FailingStarts(starts),
            _ => Answer::Omitted,
        }
    }

    fn compare_starts(
        &self,
        evaluator: &mut Evaluator<'a, G>,
        goal: &Goal<'_>,
    ) -> Result<Option<FailingStarts>> {
        let (graph, model) = (self.graph, self.problem.model);
        let starts = graph.initial().and(&evaluator.universe)?;
        let initial = graph.count(&starts)?;
        if initial == 1u8.into() {
            return Ok(None);
        }
        let failing = starts.and(&match goal.forbidden {
            Some(forbidden) => {
                graph.ancestors(evaluator.occurrences(forbidden)?, &evaluator.universe)?
            }
            None => evaluator.set(goal.violation)?,
        })?;
        let Some(passing) = graph.pick(&starts.minus(&failing)?, &[]) else { return Ok(None) };
        let picked = graph.pick_some(&failing, &passing, MOST_STARTS_SHOWN)?;
        let states: Vec<_> = picked.iter().map(|state| model.describe(state)).collect();
        let passing = model.describe(&passing);
        let differs =
            |position: usize| states.iter().any(|state| state[position] != passing[position]);
        let varies: Vec<bool> = (0..passing.len()).map(differs).collect();
        let varying_part = |state: Vec<(String, Value)>| {
            state.into_iter().zip(&varies).filter(|part| *part.1).map(|part| part.0).collect()
        };
        Ok(Some(FailingStarts {
            failing: graph.count(&failing)?,
            initial,
            examples: states.into_iter().map(varying_part).collect(),
        }))
    }
}
