//! The order of work for one model: explore, make sure it is sane, decide, count, explain.

use std::time::Instant;

use super::evaluate::Evaluator;
use super::explore::Exploration;
use super::goals::{Goal, Goals};
use super::walk::NoRun;
use super::{Answer, Options, Outcome, Size, Subject};
use crate::graph::{Graph, Set};
use crate::limits::{Result, Stop};
use crate::model::NO_FAULT;
use crate::syntax::{Fairness, Verdict};
use crate::system::Claim;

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
    lap: Instant,
}

fn unanswered(name: &str, formula: &str, fairness: Fairness) -> Answer {
    Answer {
        name: name.to_owned(),
        description: None,
        formula: formula.to_owned(),
        fairness,
        expected: Verdict::Holds,
        verdict: Verdict::Unknown,
        reason: None,
        needs_fair_choice: false,
        vacuous: None,
        counterexamples: Vec::new(),
        failing_starts: None,
    }
}

fn blank(subject: Subject<'_>) -> (Outcome, Option<Answer>) {
    let system = subject.system;
    let answer = |Claim { property, .. }: &Claim| Answer {
        description: property.description.clone(),
        expected: property.expected,
        ..unanswered(&property.name, &property.text, property.fairness)
    };
    let size = Size {
        parts: (system.variables.len(), "machine"),
        all_states: system.all_states(),
        ..Size::default()
    };
    let outcome = Outcome {
        size: Some(size),
        answers: system.claims.iter().map(answer).collect(),
        ..Outcome::default()
    };
    (outcome, system.fault.map(|_| unanswered(NO_FAULT, "no step is a fault", Fairness::None)))
}

fn completed(
    mut outcome: Outcome,
    no_fault: Option<Answer>,
    options: &Options<'_>,
    stop: Option<Stop>,
) -> Outcome {
    let built_in = outcome
        .answers
        .iter()
        .take_while(|answer| answer.name == crate::model::NO_DEADLOCK)
        .count();
    outcome.answers.splice(built_in..built_in, no_fault);
    for answer in outcome.answers.iter_mut().filter(|answer| answer.verdict == Verdict::Unknown) {
        answer.reason = answer.reason.take().or(stop.map(|stop| stop.to_string()));
    }
    let is_counted = outcome.size.as_ref().is_some_and(|size| size.deadlocks.is_some());
    outcome.uncounted = stop.filter(|_| options.count && !is_counted);
    if outcome.has_errors() {
        (outcome.answers, outcome.size, outcome.uncounted) = (Vec::new(), None, None);
    }
    outcome
}

/// The outcome for a model that hit a limit before its search could begin.
pub fn stopped(subject: Subject<'_>, options: &Options<'_>, stop: Stop) -> Outcome {
    let (outcome, no_fault) = blank(subject);
    completed(outcome, no_fault, options, Some(stop))
}

impl<'a, G: Graph> Session<'a, G> {
    pub fn new(
        graph: &'a G,
        subject: Subject<'a>,
        goals: &'a Goals<'a>,
        options: &'a Options<'a>,
    ) -> Self {
        let (outcome, no_fault) = blank(subject);
        Session { graph, subject, goals, options, outcome, no_fault, lap: Instant::now() }
    }

    pub fn run(mut self) -> Outcome {
        let stop = self.work().err();
        completed(self.outcome, self.no_fault, self.options, stop)
    }

    pub fn evaluator(&self, universe: G::Set) -> Evaluator<'a, G> {
        Evaluator::new(self.graph, &self.goals.plan, self.subject.system, universe)
    }

    fn say(&self, message: impl FnOnce() -> String) {
        if let Some(progress) = self.options.progress {
            progress(&message());
        }
    }

    fn end_phase(&mut self, name: impl Into<String>) {
        self.outcome
            .effort
            .phases
            .push((name.into(), std::mem::replace(&mut self.lap, Instant::now()).elapsed()));
    }

    fn size(&mut self) -> &mut Size {
        self.outcome.size.get_or_insert_default()
    }

    fn work(&mut self) -> Result<()> {
        let Some(mut exploration) = self.explore()? else { return Ok(()) };
        self.size().states = Some(self.graph.count(&exploration.reached)?);
        self.size().depth = exploration.depth();
        self.end_phase("reachable states");

        let mut evaluator = self.evaluator(exploration.reached.clone());
        self.check_sanity(&mut evaluator)?;
        if self.outcome.has_errors() {
            return Ok(());
        }
        self.end_phase("assumptions and fairness");
        let goals = &self.goals.goals;
        for (index, goal) in goals.iter().enumerate() {
            self.say(|| format!("checking {}", goal.claim.property.name));
            match self.decide(&mut evaluator, index, goal) {
                // Another property may need less.
                Err(Stop::Memory) => {
                    self.outcome.answers[index].reason = Some(Stop::Memory.to_string())
                }
                other => other?,
            }
            self.end_phase(&goal.claim.property.name);
        }
        if self.options.count
            || exploration.depth().is_some()
            || evaluator.known(self.goals.deadlock).is_some()
        {
            self.size().deadlocks = Some(self.graph.count(&evaluator.exact(self.goals.deadlock)?)?);
            self.end_phase("deadlocks");
        }
        let work_on_verdicts = self.graph.work();
        for (index, goal) in goals.iter().enumerate() {
            self.say(|| format!("explaining {}", goal.claim.property.name));
            self.explain(&mut evaluator, index, goal);
        }
        self.end_phase("evidence");
        self.warn_of_stuck_machines(&mut evaluator, work_on_verdicts);
        self.end_phase("stuck machines");
        if self.options.depth {
            self.say(|| "measuring the depth".to_owned());
            exploration.measure_depth(DEPTH_ALLOWANCE + 4 * work_on_verdicts)?;
            self.size().depth = exploration.depth();
            self.end_phase("depth");
        }
        Ok(())
    }

    /// `None` if every property has failed on the way, and nothing else needs all states.
    fn explore(&mut self) -> Result<Option<Exploration<'a, G>>> {
        let system = self.subject.system;
        let may_stop =
            !self.options.count && system.assumptions.is_empty() && system.constraints.is_empty();
        let mut exploration = Exploration::new(self.graph, self.options.first_instalment);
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
                if self.outcome.answers[index].verdict == Verdict::Unknown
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
        goal.forbidden
            .map_or(Ok(false), |forbidden| Ok(!evaluator.occurrences(forbidden)?.is_empty()))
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
            None => evaluator.occurs_initially(goal.violation, true)?,
        };
        let answer = &mut self.outcome.answers[index];
        if fails {
            answer.verdict = Verdict::Fails;
        } else if evaluator.has_dead_ends {
            answer.reason = Some(format!(
                "`{NO_FAULT}` fails, and no run without a fault refutes this property"
            ));
        } else {
            answer.verdict = Verdict::Holds;
            if let Some(premise) = goal.premise {
                answer.vacuous =
                    evaluator.occurrences(premise)?.is_empty().then(|| goal.claim.premises.clone());
            }
            if let Some(unfair) = goal.unfair_violation {
                answer.needs_fair_choice = evaluator.occurs_initially(unfair, true)?;
            }
        }
        Ok(())
    }
}
