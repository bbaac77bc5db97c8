//! Gives a failed property its counterexamples, each one replayed on the model as written.

use super::evaluate::Evaluator;
use super::goals::Goal;
use super::session::Session;
use super::tree::Grower;
use super::walk::{Found, Layers, MOST_TRACE_STEPS, NoRun, step_forward};
use super::{Answer, Counterexample, FailingStarts, Shows};
use crate::base::Diagnostic;
use crate::base::limits::Result;
use crate::engine::graph::{Graph, Set};
use crate::model::Verdict;
use crate::model::semantics::{Ending, Trace, Value};
use crate::system::Run;

const MOST_DEADLOCKS_SHOWN: usize = 3;
const MOST_STARTS_SHOWN: usize = 5;
/// The work that a further deadlock, or the failing initial states, may take on a small model.
const EXTRAS_ALLOWANCE: u64 = 500_000;

pub fn broken_evidence(mismatch: &str) -> Diagnostic {
    let error = Diagnostic::error(format!(
        "internal error: the engine's evidence does not hold up: {mismatch}"
    ));
    error.with_help(Some("this is a bug in csmv; please report it with the model".to_owned()))
}

impl Shows {
    pub fn ending(self, fairness: crate::model::Fairness) -> Ending {
        match self {
            Shows::Deadlock => Ending::Deadlock,
            Shows::Fault => Ending::Fault,
            Shows::Violation | Shows::StateAtFault | Shows::Witness => Ending::Plain(fairness),
        }
    }
}

impl Answer {
    pub fn add(&mut self, counterexample: Counterexample, sources: &crate::base::Sources) {
        if let Some(fault) = &counterexample.trace.fault {
            let place = sources.locate(fault.span);
            self.reason = Some(format!("{}:{}: {}", place.file, place.line, fault.message));
        }
        self.counterexamples.push(counterexample);
    }
}

impl<'a, G: Graph> Session<'a, G> {
    /// The error says why there is no trace. A run that the model does not have is an internal
    /// error, which takes every answer with it.
    pub fn replayed(&mut self, run: Found<Run>, ending: Ending) -> Result<Trace, String> {
        let model = self.subject.model;
        let widened =
            run.and_then(|run| model.widen(run, ending).transpose().ok_or(NoRun::TooLong));
        match widened.map(|run| model.replay(&run?, ending)) {
            Ok(replayed) => replayed.map_err(|mismatch| self.internal_error(&mismatch)),
            Err(problem) => Err(self.excuse("trace", problem)),
        }
    }

    fn excuse(&mut self, what: &str, problem: NoRun) -> String {
        match problem {
            NoRun::Stopped(stop) => {
                self.outcome.stop = Some(stop);
                format!("no {what}: {stop}")
            }
            NoRun::TooLong => {
                format!("no {what}: a run would be longer than {MOST_TRACE_STEPS} steps")
            }
            NoRun::Missing(mismatch) => self.internal_error(mismatch),
        }
    }

    fn internal_error(&mut self, mismatch: &str) -> String {
        self.outcome.notices.push_mut(broken_evidence(mismatch).into()).diagnostic.message.clone()
    }

    pub fn attach(&mut self, answer: &mut Answer, run: Found<Run>, shows: Shows) {
        let ending = shows.ending(answer.fairness);
        match self.replayed(run, ending) {
            Ok(trace) => answer.add(Counterexample { trace, shows }, self.subject.sources),
            Err(reason) => answer.reason = Some(reason),
        }
    }

    pub fn explain(&mut self, evaluator: &mut Evaluator<'a, G>, index: usize, goal: &Goal<'_>) {
        let mut answer = self.outcome.answers[index].clone();
        if answer.verdict == Verdict::Holds && self.options.witnesses && goal.forbidden.is_none() {
            self.show(evaluator, goal, &mut answer);
            self.outcome.answers[index] = answer;
            return;
        } else if answer.verdict != Verdict::Fails || !self.options.traces {
            return;
        }
        if answer.counterexamples.is_empty() && answer.reason.is_none() {
            self.refute(evaluator, goal, &mut answer);
        }
        let is_exact = self.outcome.size.as_ref().is_some_and(|size| size.states.is_some())
            && !evaluator.has_dead_ends;
        if is_exact {
            let allowance = EXTRAS_ALLOWANCE.max(self.graph.work());
            answer.failing_starts = self
                .graph
                .within(allowance, || self.failing_starts(evaluator, goal))
                .ok()
                .flatten()
                .flatten();
        }
        self.outcome.answers[index] = answer;
    }

    /// Adds the run that shows the verdict, and a tree if that is not all.
    fn show(&mut self, evaluator: &mut Evaluator<'a, G>, goal: &Goal<'_>, answer: &mut Answer) {
        let (graph, holds) = (self.graph, answer.verdict == Verdict::Holds);
        let starts = graph.initial().and(&evaluator.universe).map_err(NoRun::from);
        let witness =
            starts.and_then(|starts| evaluator.witness_from(starts, goal.violation, !holds));
        let witness =
            witness.and_then(|found| found.ok_or(NoRun::Missing("a verdict has no witness")));
        let partial = witness.as_ref().ok().filter(|witness| !witness.is_whole);
        let shows = match (holds, partial) {
            (true, _) => Shows::Witness,
            (false, Some(_)) => Shows::StateAtFault,
            (false, None) => Shows::Violation,
        };
        if let (Some(witness), Some(outline)) = (partial, &goal.outline) {
            let start = Run::at(witness.run.states[0].clone());
            let tree = Grower { session: self, fairness: answer.fairness, grown: 0 }
                .grow(evaluator, outline, &start);
            match tree {
                // A claim about all runs has nothing to show.
                Ok(tree) if holds && !tree.has_evidence() => return,
                Ok(tree) => answer.tree = Some(tree),
                Err(problem) => answer.reason = Some(self.excuse("tree", problem)),
            }
        }
        self.attach(answer, witness.map(|witness| witness.run), shows);
    }

    fn refute(&mut self, evaluator: &mut Evaluator<'a, G>, goal: &Goal<'_>, answer: &mut Answer) {
        let graph = self.graph;
        let Some(forbidden) = goal.forbidden else { return self.show(evaluator, goal, answer) };
        // A search that is still under way may hold a violation before it holds the nearest one, so
        // each layer is judged on its own.
        let mut layers = Layers::new(graph, graph.initial(), graph.everything());
        let is_whole = self.outcome.size.as_ref().is_some_and(|size| size.states.is_some());
        let mut shown = graph.nothing();
        let mut next_run = |session: &Self| -> Found<Option<Run>> {
            loop {
                let here = if is_whole {
                    evaluator.occurrences(forbidden)?
                } else {
                    session.evaluator(layers.frontier().clone()).occurrences(forbidden)?
                };
                let targets = here.minus(&shown)?;
                if targets.meets(layers.frontier())? {
                    let mut run = layers.run_to(&targets)?;
                    shown = shown.or(&graph.singleton(run.last())?)?;
                    if session.goals.plan.traits(forbidden).is_of_a_step {
                        step_forward(
                            graph,
                            &mut run,
                            &evaluator.set(forbidden)?,
                            &graph.everything(),
                        )?;
                    }
                    return Ok(Some(run));
                } else if is_whole && targets.is_empty() || !layers.advance()? {
                    return Ok(None);
                }
            }
        };
        let first = next_run(self)
            .and_then(|run| run.ok_or(NoRun::Missing("a violation cannot be reached")));
        let shows = if goal.is_no_deadlock() { Shows::Deadlock } else { Shows::Violation };
        self.attach(answer, first, shows);
        while goal.is_no_deadlock()
            && (1..MOST_DEADLOCKS_SHOWN).contains(&answer.counterexamples.len())
        {
            let Ok(Some(Ok(Some(run)))) = graph.within(EXTRAS_ALLOWANCE, || Ok(next_run(self)))
            else {
                break;
            };
            self.attach(answer, Ok(run), shows);
            if answer.reason.is_some() {
                break;
            }
        }
    }

    fn failing_starts(
        &self,
        evaluator: &mut Evaluator<'a, G>,
        goal: &Goal<'_>,
    ) -> Result<Option<FailingStarts>> {
        let graph = self.graph;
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
        let Some(sound) = graph.pick(&starts.minus(&failing)?, &[]) else { return Ok(None) };
        let picked = graph.pick_some(&failing, &sound, MOST_STARTS_SHOWN)?;
        let states: Vec<_> = picked.iter().map(|own| self.subject.model.describe(own)).collect();
        let sound = self.subject.model.describe(&sound);
        let varies: Vec<bool> =
            (0..sound.len()).map(|at| states.iter().any(|state| state[at] != sound[at])).collect();
        let telling = |state: Vec<(String, Value)>| {
            state.into_iter().zip(&varies).filter(|part| *part.1).map(|part| part.0).collect()
        };
        Ok(Some(FailingStarts {
            failing: graph.count(&failing)?,
            initial,
            examples: states.into_iter().map(telling).collect(),
        }))
    }
}
