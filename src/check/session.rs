//! The order of work for one model: explore, make sure it is sane, decide, count, explain.

use std::time::Instant;

use super::evaluate::Evaluator;
use super::explore::Exploration;
use super::goals::{Goal, Goals};
use super::undecided::{blank, completed};
use super::walk::NoRun;
use super::{Answer, Computed, Options, Outcome, Size, Strategy, Subject};
use crate::base::limits::{Result, Stop};
use crate::engine::graph::Graph;
use crate::model::Verdict;
use crate::system::Dialect;

/// The work that `product` may spend on the depth, beyond what reaching the states took.
const DEPTH_ALLOWANCE: u64 = 20_000_000;

pub struct Session<'a, G: Graph> {
    pub graph: &'a G,
    pub subject: Subject<'a>,
    pub goals: &'a Goals<'a>,
    pub options: &'a Options<'a>,
    /// Its answers are those of the goals; `no-fault` joins them at the end.
    pub outcome: Outcome,
    pub no_fault: Option<Answer>,
    /// The reachable states, once everything else is done.
    pub reached: Option<G::Set>,
    lap: Instant,
}

/// How a session comes by the reachable states.
pub struct Start<'a, S> {
    /// If a rival has found them.
    pub reached: Option<S>,
    pub strategy: &'a Strategy,
    /// Hears of them once they are known.
    pub hand_on: &'a dyn Fn(&S) -> Result<()>,
}

/// `on_fair_runs` is there only if some reachable state starts no fair run.
struct Evaluators<'a, G: Graph> {
    everywhere: Evaluator<'a, G>,
    on_fair_runs: Option<Evaluator<'a, G>>,
}

impl<'a, G: Graph> Evaluators<'a, G> {
    fn of(&mut self, ignores_fairness: bool) -> &mut Evaluator<'a, G> {
        self.on_fair_runs.as_mut().filter(|_| !ignores_fairness).unwrap_or(&mut self.everywhere)
    }
}

impl<'a, G: Graph> Session<'a, G> {
    pub fn new(
        graph: &'a G,
        subject: Subject<'a>,
        goals: &'a Goals<'a>,
        options: &'a Options<'a>,
    ) -> Self {
        let (outcome, no_fault) = blank(subject);
        Session {
            graph,
            subject,
            goals,
            options,
            outcome,
            no_fault,
            reached: None,
            lap: Instant::now(),
        }
    }

    pub fn run(
        mut self,
        start: Start<'_, G::Set>,
        sequel: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Outcome {
        let stop = self.work(start).and_then(|()| sequel(&mut self)).err();
        completed(self.outcome, self.no_fault, self.subject, self.options, stop)
    }

    pub fn evaluator(&self, universe: G::Set) -> Evaluator<'a, G> {
        Evaluator::new(self.graph, &self.goals.plan, self.subject.system, universe)
    }

    pub fn say(&self, message: impl FnOnce() -> String) {
        if let Some(progress) = self.options.progress {
            progress(&message());
        }
    }

    pub fn end_phase(&mut self, name: impl Into<String>) {
        self.outcome
            .effort
            .phases
            .push((name.into(), std::mem::replace(&mut self.lap, Instant::now()).elapsed()));
    }

    fn size(&mut self) -> &mut Size {
        self.outcome.size.get_or_insert_default()
    }

    fn work(&mut self, start: Start<'_, G::Set>) -> Result<()> {
        self.check_hazards()?;
        if self.outcome.has_errors() {
            return Ok(());
        }
        if start.strategy.is_backward {
            return self.work_backward();
        }
        let exploration = match start.reached {
            Some(reached) => Some(Exploration::completed(self.graph, reached)),
            None => self.explore(start.strategy.first_instalment)?,
        };
        let Some(mut exploration) = exploration else { return Ok(()) };
        (start.hand_on)(&exploration.reached)?;
        self.size().states = Some(self.graph.count(&exploration.reached)?);
        self.size().depth = exploration.depth();
        self.end_phase("reachable states");
        let Some(mut evaluators) = self.decide_all(self.evaluator(exploration.reached.clone()))?
        else {
            return Ok(());
        };

        let (deadlock, everywhere) = (self.goals.deadlock, &mut evaluators.everywhere);
        if self.options.count
            || exploration.depth().is_some()
            || everywhere.known(deadlock).is_some()
        {
            let deadlocks = if self.subject.system.can_deadlock() {
                everywhere.exact(deadlock)?
            } else {
                self.graph.nothing()
            };
            self.size().deadlocks = Some(self.graph.count(&deadlocks)?);
            self.end_phase("deadlocks");
        }
        let work_on_verdicts = self.graph.work();
        self.explain_all(&mut evaluators);
        self.warn_of_stuck_machines(&mut evaluators.everywhere, work_on_verdicts);
        self.end_phase("stuck machines");
        if self.options.depth {
            self.say(|| "measuring the depth".to_owned());
            exploration.measure_depth(DEPTH_ALLOWANCE + 4 * work_on_verdicts)?;
            self.size().depth = exploration.depth();
            self.end_phase("depth");
        }
        self.reached = Some(exploration.reached);
        Ok(())
    }

    fn work_backward(&mut self) -> Result<()> {
        let mut evaluator = self.evaluator(self.sound_states()?.ok_or(Stop::Cancelled)?);
        evaluator.is_all_reachable = false;
        self.end_phase("sound states");
        if let Some(mut evaluators) = self.decide_all(evaluator)? {
            self.explain_all(&mut evaluators);
            self.warn_of_stuck_machines(&mut evaluators.everywhere, 0);
        }
        Ok(())
    }

    fn open_goals(&self) -> impl Iterator<Item = (usize, &'a Goal<'a>)> + use<'a, G> {
        self.goals.goals.iter().enumerate().filter(|(_, goal)| goal.claim.unsupported.is_none())
    }

    /// `None` if the model is not fit to have its properties checked.
    fn decide_all(
        &mut self,
        mut everywhere: Evaluator<'a, G>,
    ) -> Result<Option<Evaluators<'a, G>>> {
        let fair_states = self.check_sanity(&mut everywhere)?;
        if self.outcome.has_errors() {
            return Ok(None);
        }
        self.end_phase("assumptions and fairness");
        let on_fair_runs = fair_states.map(|states| self.evaluator(states));
        let mut evaluators = Evaluators { everywhere, on_fair_runs };
        for (index, goal) in self.open_goals() {
            self.say(|| format!("checking {}", goal.claim.property.name));
            match self.decide(evaluators.of(goal.ignores_fairness()), index, goal) {
                // Another property may need less.
                Err(stop @ (Stop::Memory | Stop::Unsupported)) => {
                    self.outcome.stop = Some(stop);
                    self.outcome.answers[index].reason = Some(stop.to_string());
                }
                other => other?,
            }
            self.end_phase(&goal.claim.property.name);
        }
        for (distance, &ends) in
            self.subject.system.specification.distances.iter().zip(&self.goals.distances)
        {
            let steps = Ok(evaluators.of(false).distance(ends, distance.is_longest)?);
            let (name, formula) = (distance.name.clone(), distance.text.clone());
            self.outcome.computes.push(Computed { name, formula, steps });
            self.end_phase(&distance.name);
        }
        Ok(Some(evaluators))
    }

    fn explain_all(&mut self, evaluators: &mut Evaluators<'a, G>) {
        for (index, goal) in self.open_goals() {
            self.say(|| format!("explaining {}", goal.claim.property.name));
            let evaluator = evaluators.of(goal.ignores_fairness());
            self.explain(evaluator, index, goal);
            if let Some(outline) = goal.outline.as_ref().filter(|_| self.options.explain) {
                let (Outcome { answers, stop, .. }, mut rows) = (&mut self.outcome, Vec::new());
                let listed = outline.list(evaluator, self.subject.system.dialect, 0, &mut rows);
                answers[index].subformulas = rows.into_iter().map(|row| row.0).collect();
                *stop = stop.or(listed.err());
            }
        }
        self.end_phase("evidence");
    }

    /// `None` if every property has failed on the way, and nothing else needs all states.
    fn explore(&mut self, first_instalment: u64) -> Result<Option<Exploration<'a, G>>> {
        let system = self.subject.system;
        let is_surely_live = system.fairness.declared.is_empty() && !system.behaviour.may_block;
        let may_stop = !self.options.count
            && is_surely_live
            && system.behaviour.assumptions.is_empty()
            && system.specification.distances.is_empty();
        let mut exploration = Exploration::new(self.graph, first_instalment);
        for round in 1.. {
            exploration.advance()?;
            if exploration.is_complete {
                break;
            }
            if self.options.progress.is_some() {
                let states = super::rounded(&self.graph.count(&exploration.reached)?);
                self.say(|| {
                    format!(
                        "exploring, round {round}: {states} states so far, {} nodes",
                        self.graph.footprint()
                    )
                });
            }
            let mut evaluator = self.evaluator(exploration.reached.clone());
            for (index, goal) in self.goals.goals.iter().enumerate() {
                let counts = is_surely_live
                    || system.dialect == Dialect::Machines
                    || goal.ignores_fairness();
                if counts
                    && self.outcome.answers[index].verdict == Verdict::Unknown
                    && self.is_violated(&mut evaluator, goal)?
                {
                    self.outcome.answers[index].verdict = Verdict::Fails;
                    self.explain(&mut evaluator, index, goal);
                }
            }
            self.look_for_faults(&mut evaluator)?;
            let mut answers = self.outcome.answers.iter().chain(&self.no_fault).peekable();
            if may_stop
                && answers.peek().is_some()
                && answers.all(|answer| answer.verdict == Verdict::Fails)
            {
                self.end_phase("reachable states");
                return Ok(None);
            }
        }
        Ok(Some(exploration))
    }

    /// Whether the states so far show that an invariant fails.
    fn is_violated(&self, evaluator: &mut Evaluator<'a, G>, goal: &Goal<'_>) -> Result<bool> {
        goal.forbidden.map_or(Ok(false), |forbidden| evaluator.is_reached(forbidden))
    }

    fn decide(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        index: usize,
        goal: &Goal<'_>,
    ) -> Result<()> {
        let fails = match goal.forbidden {
            Some(_) => self.is_violated(evaluator, goal)?,
            None if evaluator.has_dead_ends => match evaluator.witness(goal.violation) {
                Err(NoRun::Stopped(stop)) => return Err(stop),
                found => matches!(found, Ok(Some(_))),
            },
            // Fair choice is the costly part, and many properties hold without it.
            None if let Some(unfair) = goal.unfair_violation.filter(|_| goal.is_linear())
                && !evaluator.occurs_initially(unfair, true)? =>
            {
                false
            }
            None => evaluator.occurs_initially(goal.violation, true)?,
        };
        let answer = &mut self.outcome.answers[index];
        if fails {
            answer.verdict = Verdict::Fails;
        } else if evaluator.has_dead_ends {
            answer.reason = Some(super::sanity::cut_short_by_faults());
        } else {
            answer.verdict = Verdict::Holds;
            if let Some(premise) = goal.premise {
                answer.vacuous =
                    (!evaluator.is_reached(premise)?).then(|| goal.claim.premises.clone());
            }
            if let Some(unfair) = goal.unfair_violation {
                answer.needs_fair_choice = evaluator.occurs_initially(unfair, true)?;
            }
        }
        Ok(())
    }
}
