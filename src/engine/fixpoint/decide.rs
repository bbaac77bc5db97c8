//! The order in which a fixpoint engine discharges its obligations.
//!
//! It finds the reachable states, refuting invariants on the way. Then it checks that the model is
//! well formed, decides the properties, counts, and builds the evidence. Verdicts come before
//! evidence, so that a time limit costs traces before it costs verdicts. Each step is skipped, or
//! abandoned, if another engine has answered it.

use super::checker::Checker;
use super::evaluator::Evaluator;
use super::goals::Goal;
use super::reachability::Reachability;
use super::shortest_path::NoRun;
use super::well_formed::Evaluators;
use crate::base::limits::{Result, Stop};
use crate::base::rounded;
use crate::engine::answer::{Answer, Caveat, Decision, DefectKind};
use crate::engine::graph::Graph;
use crate::engine::problem::Obligation;
use crate::model::Verdict;
use crate::system::{Dialect, Label};

/// The work that may go into the depth, beyond a multiple of what the verdicts took.
const DEPTH_ALLOWANCE: u64 = 20_000_000;
/// A property that needs more work than this, a few seconds' worth, waits for the ones after it.
const FIRST_PASS_ALLOWANCE: u64 = 30_000_000;

/// A search that has taken less is not slowed down by counting its states for display.
const WORK_BEFORE_COUNTS: u64 = 5_000_000;

/// The verdicts that have been posted as provisional, because their evidence is still to come.
type AwaitingEvidence<'a> = Vec<(&'a Goal<'a>, Decision)>;

impl<'a, G: Graph> Checker<'a, G> {
    /// Finds the reachable states. After each round it refutes the invariants that they violate.
    pub fn explore(&self, first_round: u64) -> Result<Reachability<'a, G>> {
        let (graph, system) = (self.graph, self.problem.system);
        let is_surely_live = system.fairness.declared.is_empty() && !system.behaviour.may_block;
        // In an SMV program, a violation counts only if a fair run goes on from it.
        let may_refute = |goal: &&Goal<'_>| {
            is_surely_live || system.dialect != Dialect::Program || goal.ignores_fairness()
        };
        let goals = self.goals.goals.iter().filter(may_refute);
        let mut invariants: Vec<_> =
            goals.filter_map(|goal| Some((goal, goal.forbidden?))).collect();
        let (mut reachability, mut has_fault) = (Reachability::new(graph, first_round), false);
        self.problem.say(|| "exploring".to_owned());
        for round in 1.. {
            reachability.advance()?;
            if reachability.is_complete {
                break;
            }
            if self.problem.progress.is_some() && graph.work() > WORK_BEFORE_COUNTS {
                let (states, nodes) =
                    (rounded(&graph.count(&reachability.reached)?), graph.footprint());
                self.problem.say(|| {
                    format!("exploring, round {round}: {states} states so far, {nodes} nodes")
                });
            }
            let mut evaluator = self.evaluator(reachability.reached.clone());
            let mut has_refuted = false;
            for invariant @ (goal, forbidden) in std::mem::take(&mut invariants) {
                if !evaluator.is_reached(forbidden)? {
                    invariants.push(invariant);
                    continue;
                }
                has_refuted = true;
                self.board.work_on(&[goal.obligation()], || {
                    let mut decision = Decision::new(Verdict::Fails);
                    if self.wants_evidence(goal, Verdict::Fails) {
                        self.add_shortest_violations(
                            &mut evaluator,
                            invariant,
                            false,
                            &mut decision,
                        );
                    }
                    self.post_decision(goal.obligation(), decision)
                })?;
            }
            if !has_fault && self.find_fault(&reachability.reached)? {
                (has_fault, has_refuted) = (true, true);
            }
            if has_refuted {
                self.board.end_phase("early refutation");
                self.board.synchronise()?;
            }
        }
        self.board.end_phase("reachable states");
        Ok(reachability)
    }

    /// Discharges everything that is still open but the follow-up. Says whether the model is well
    /// formed, as far as this engine knows.
    pub fn decide_on_reachable(&self, reachability: &mut Reachability<'a, G>) -> Result<bool> {
        let (board, reached) = (self.board, reachability.reached.clone());
        let needs_evaluators = |obligation: &Obligation| {
            obligation.is_specified()
                || matches!(obligation, Obligation::WellFormed | Obligation::Subformulas(_))
        };
        let obligations: Vec<_> =
            self.problem.obligations.keys().copied().filter(needs_evaluators).collect();
        let checked = board
            .work_on(&obligations, || self.check_well_formed(self.evaluator(reached.clone())))?;
        let (mut evaluators, awaiting) = match checked {
            Some(None) => return Ok(false),
            Some(Some(mut evaluators)) => {
                let awaiting = self.decide_all(&mut evaluators)?;
                (Some(evaluators), awaiting)
            }
            None => (None, Vec::new()),
        };
        let mut unchecked = self.evaluator(reached);
        unchecked.has_dead_ends = board.verdict(Obligation::NoFault)? == Some(Verdict::Fails);
        let is_small = reachability.depth().is_some();
        let everywhere = evaluators.as_mut().map_or(&mut unchecked, |both| &mut both.everywhere);
        board.work_on(&[Obligation::Deadlocks], || {
            board.post(Obligation::Deadlocks, self.count_deadlocks(everywhere, is_small)?);
            board.end_phase("deadlocks");
            Ok(())
        })?;

        let work_on_verdicts = self.graph.work();
        if let Some(evaluators) = &mut evaluators {
            self.add_evidence(evaluators, awaiting)?;
            self.describe_goals(evaluators)?;
        }
        let everywhere = evaluators.as_mut().map_or(&mut unchecked, |both| &mut both.everywhere);
        board.work_on(&[Obligation::StuckMachines], || {
            let defects = match everywhere.has_dead_ends {
                true => Vec::new(),
                false => self.stuck_machines(everywhere, work_on_verdicts)?,
            };
            board.post(Obligation::StuckMachines, Answer::Defects(defects));
            board.end_phase("stuck machines");
            Ok(())
        })?;
        if self.problem.requires(Obligation::Depth) {
            board.work_on(&[Obligation::Depth], || {
                self.problem.say(|| "measuring the depth".to_owned());
                let allowance = DEPTH_ALLOWANCE + 4 * work_on_verdicts;
                reachability.measure_depth(allowance.min(reachability.most_work_on_depth))?;
                board.post(
                    Obligation::Depth,
                    reachability.depth().map_or(Answer::Omitted, Answer::Depth),
                );
                board.end_phase("depth");
                Ok(())
            })?;
        }
        Ok(true)
    }

    /// Decides the properties with no forward search. It gives up, with [`Stop::Cancelled`], on a
    /// model that has a fault or a defect.
    ///
    /// `bound` holds the initial states, and no step leaves it.
    pub fn decide_backward(&self, bound: &G::Set, is_breadth_first: bool) -> Result<()> {
        let universe = self.well_formed_states(bound)?.ok_or(Stop::Cancelled)?;
        let mut evaluator = self.evaluator(universe);
        (evaluator.is_all_reachable, evaluator.is_breadth_first) = (false, is_breadth_first);
        self.board.end_phase("states that reach no defect");
        self.board.post_provisional(Obligation::StuckMachines, DefectKind::StuckMachinesUnchecked);
        let Some(mut evaluators) = self.check_well_formed(evaluator)? else { return Ok(()) };
        let awaiting = self.decide_all(&mut evaluators)?;
        self.add_evidence(&mut evaluators, awaiting)
    }

    /// Decides the properties and distances. The evidence that is still due is left to the caller.
    fn decide_all(&self, evaluators: &mut Evaluators<'a, G>) -> Result<AwaitingEvidence<'a>> {
        let (board, goals) = (self.board, &self.goals.goals);
        let (mut awaiting, mut deferred) = (Vec::new(), Vec::new());
        let first_pass = FIRST_PASS_ALLOWANCE.max(4 * self.graph.work());
        for (position, goal) in goals.iter().enumerate() {
            let holds_up_nothing = position + 1 == goals.len() && awaiting.is_empty();
            let allowance = (!holds_up_nothing).then_some(first_pass);
            if !self.attempt(evaluators, goal, allowance, &mut awaiting)? {
                deferred.push(goal);
            }
        }
        for goal in deferred {
            self.add_evidence(evaluators, std::mem::take(&mut awaiting))?;
            self.attempt(evaluators, goal, None, &mut awaiting)?;
        }
        let distances = self.problem.system.specification.distances.iter();
        for (position, (distance, &ends)) in distances.zip(&self.goals.distances).enumerate() {
            board.work_on(&[Obligation::Distance(position)], || {
                self.measure(evaluators.select(false), position, ends)?;
                board.end_phase(&distance.name);
                Ok(())
            })?;
        }
        Ok(awaiting)
    }

    /// Gives `false` if the allowance was too small.
    fn attempt(
        &self,
        evaluators: &mut Evaluators<'a, G>,
        goal: &'a Goal<'a>,
        allowance: Option<u64>,
        awaiting: &mut AwaitingEvidence<'a>,
    ) -> Result<bool> {
        let (board, obligation, name) = (self.board, goal.obligation(), &goal.claim.property.name);
        let evaluator = evaluators.select(goal.ignores_fairness());
        let decided = board.work_on(&[obligation], || {
            self.problem.say(|| format!("checking {name}"));
            let decided = match allowance {
                Some(allowance) => self.graph.within(allowance, || self.decide(evaluator, goal)),
                None => self.decide(evaluator, goal).map(Some),
            };
            board.end_phase(name);
            decided
        });
        match decided {
            Ok(None) => {}
            Ok(Some(None)) => return Ok(false),
            Ok(Some(Some(decision)))
                if self.wants_evidence(goal, decision.verdict)
                    && decision.counterexamples.is_empty() =>
            {
                board.post_provisional(obligation, decision.clone());
                awaiting.push((goal, decision));
            }
            Ok(Some(Some(decision))) => board.post(obligation, decision),
            Err(Stop::Unsupported) if !board.is_alone() => {}
            // Another property may need less.
            Err(stop @ (Stop::Memory | Stop::Unsupported)) => {
                board.post_provisional(obligation, Answer::GaveUp(stop))
            }
            Err(stop) => return Err(stop),
        }
        Ok(true)
    }

    fn decide(&self, evaluator: &mut Evaluator<'a, G>, goal: &Goal<'_>) -> Result<Decision> {
        let fails = match goal.forbidden {
            Some(forbidden) if evaluator.is_breadth_first => {
                if let Some(refutation) = self.refute_backward(evaluator, goal, forbidden)? {
                    return Ok(refutation);
                }
                false
            }
            Some(forbidden) => evaluator.is_reached(forbidden)?,
            None if evaluator.has_dead_ends => match evaluator.witness(goal.violation) {
                Err(NoRun::Stopped(stop)) => return Err(stop),
                found => matches!(found, Ok(Some(_))),
            },
            // Edge fairness is the costly part, and many properties hold without it.
            None if let Some(unfair) = goal.unfair_violation.filter(|_| goal.is_linear())
                && !evaluator.occurs_initially(unfair, true)? =>
            {
                false
            }
            None => evaluator.occurs_initially(goal.violation, true)?,
        };
        if fails {
            return Ok(Decision::new(Verdict::Fails));
        } else if evaluator.has_dead_ends {
            return Ok(Decision::unknown(Caveat::CutShortByFaults));
        }
        let mut decision = Decision::new(Verdict::Holds);
        // The verdict stands even if a limit stops the remarks on it.
        self.board.post_provisional(goal.obligation(), decision.clone());
        if let Some(premise) = goal.premise {
            decision.is_vacuous = !evaluator.is_reached(premise)?;
        }
        if let Some(unfair) = goal.unfair_violation {
            decision.needs_fair_choice = evaluator.occurs_initially(unfair, true)?;
        }
        Ok(decision)
    }

    /// Unless the count is required, it is made only where it costs little more.
    fn count_deadlocks(&self, evaluator: &mut Evaluator<'a, G>, is_small: bool) -> Result<Answer> {
        let is_needed_anyway = |goal: &Goal<'_>| {
            goal.claim.property.formula.atoms().any(|label| matches!(label, Label::CannotNow(_)))
        };
        let goals = &self.goals.goals;
        let is_cheap = is_small
            || evaluator.known(self.goals.deadlock).is_some()
            || goals.iter().any(is_needed_anyway);
        if !is_cheap && !self.problem.requires(Obligation::Deadlocks) {
            return Ok(Answer::Omitted);
        }
        let is_ruled_out = match goals.iter().find(|goal| goal.claim.is_no_deadlock()) {
            Some(goal) => self.board.verdict(goal.obligation())? == Some(Verdict::Holds),
            None => !self.problem.system.can_deadlock(),
        };
        let deadlocks = if is_ruled_out {
            self.graph.nothing()
        } else {
            evaluator.exact(self.goals.deadlock)?
        };
        self.graph.count(&deadlocks).map(Answer::Count)
    }

    fn add_evidence(
        &self,
        evaluators: &mut Evaluators<'a, G>,
        mut awaiting: AwaitingEvidence<'a>,
    ) -> Result<()> {
        // A run to a violated invariant is usually cheaper than a lasso.
        awaiting.sort_by_key(|(goal, _)| goal.forbidden.is_none());
        for (goal, mut decision) in awaiting {
            let evaluator = evaluators.select(goal.ignores_fairness());
            self.board.work_on(&[goal.obligation()], || {
                self.problem.say(|| format!("explaining {}", goal.claim.property.name));
                match goal.forbidden {
                    Some(forbidden) => {
                        let is_closed = evaluator.is_all_reachable;
                        self.add_shortest_violations(
                            evaluator,
                            (goal, forbidden),
                            is_closed,
                            &mut decision,
                        )
                    }
                    None => self.add_witness(evaluator, goal, &mut decision),
                }
                self.board.end_phase(format!("evidence for {}", goal.claim.property.name));
                self.post_decision(goal.obligation(), decision)
            })?;
        }
        Ok(())
    }

    /// Answers the obligations that need all reachable states and a goal's own sets.
    fn describe_goals(&self, evaluators: &mut Evaluators<'a, G>) -> Result<()> {
        let board = self.board;
        for goal in &self.goals.goals {
            let evaluator = evaluators.select(goal.ignores_fairness());
            let starts = Obligation::FailingStarts(goal.claim.number);
            board.work_on(&[starts], || {
                let fails = board.verdict(goal.obligation())? == Some(Verdict::Fails);
                let answer = (fails && !evaluator.has_dead_ends)
                    .then(|| self.failing_starts(evaluator, goal));
                board.post(starts, answer.unwrap_or(Answer::Omitted));
                Ok(())
            })?;
            let (subformulas, dialect) =
                (Obligation::Subformulas(goal.claim.number), self.problem.system.dialect);
            let Some(tree) = &goal.tree else { continue };
            board.work_on(&[subformulas], || {
                let mut rows = Vec::new();
                let listed = tree.list(evaluator, dialect, 0, &mut rows);
                let answer = Answer::Subformulas(rows.into_iter().map(|row| row.0).collect());
                board.post_as(subformulas, answer, listed.is_ok());
                listed
            })?;
        }
        Ok(())
    }
}
