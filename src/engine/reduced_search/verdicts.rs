//! Turns what the searches have found into answers, and holds them back while other engines, whose
//! runs are shortest and which count the states, may still give them.

use std::collections::BTreeSet;

use super::goals::{BLOCKED, DEADLOCK, FAULT, GUARD_FAULT, Path, Status};
use super::liveness::{Endings, Runs};
use super::meter::{Halt, Result};
use super::questions::{Question, Questions};
use super::shortening::shorten;
use super::stepper::Stepper;
use crate::base::cancellation::enforcing;
use crate::base::limits::{self, Stop};
use crate::engine::answer::{
    Answer, Caveat, Decision, DefectKind, MOST_TRACE_STEPS, Obstacle, Unchecked,
};
use crate::engine::evidence::{Counterexample, Shows};
use crate::engine::portfolio::Board;
use crate::engine::problem::{Obligation, Problem};
use crate::model::semantics::{NetworkRun, replay_states};
use crate::model::{Fairness, Verdict};

pub struct Verdicts<'a> {
    pub questions: &'a Questions<'a>,
    pub problem: Problem<'a>,
    pub board: &'a Board,
    patience: u64,
    shortening: u64,
    /// The obligations that this engine or another has answered.
    answered: BTreeSet<Obligation>,
    /// The answers that are provisional so far, each with the name of its search.
    held: Vec<(Obligation, Answer, String)>,
    /// By goal, the search that has closed it.
    closers: Vec<String>,
    /// By linear formula.
    pub runs: Vec<Runs>,
    pub endings: Option<Endings>,
}

impl<'a> Verdicts<'a> {
    pub fn new(
        questions: &'a Questions<'a>,
        problem: Problem<'a>,
        board: &'a Board,
        [patience, shortening]: [u64; 2],
    ) -> Self {
        let (model, formulas) =
            (&questions.model, questions.linear.iter().flat_map(|it| &it.formulas));
        if !problem.asks(Obligation::NoFault) {
            model.goals.rule_out_faults();
        } else if model.is_bounded.contains(&false) {
            // No event shows that such a variable overflows, so it takes a complete search.
            model.goals.set(FAULT, Status::Open);
        }
        Verdicts {
            questions,
            problem,
            board,
            patience,
            shortening,
            answered: BTreeSet::new(),
            held: Vec::new(),
            closers: vec![String::new(); model.goals.goals.len()],
            runs: formulas.map(|_| Runs::default()).collect(),
            endings: None,
        }
    }

    fn is_open(&self, obligation: Obligation) -> bool {
        !self.answered.contains(&obligation)
    }

    pub fn open_questions(&self) -> impl Iterator<Item = &'a (Obligation, Question)> {
        self.questions.asked.iter().filter(|asked| self.is_open(asked.0))
    }

    /// The linear formulas about which a search could still say something.
    pub fn open_formulas(&self) -> Vec<usize> {
        let Some(linear) = &self.questions.linear else { return Vec::new() };
        let is_unsettled =
            |&at: &usize| linear.stage(&linear.formulas[at], &self.runs[at]).is_some();
        let positions = self.open_questions().filter_map(|asked| match asked.1 {
            Question::Linear(position) => Some(position),
            _ => None,
        });
        positions.filter(is_unsettled).collect()
    }

    /// Whether only the complete graph can show that the model is well formed.
    pub fn needs_endings(&self) -> bool {
        self.is_open(Obligation::WellFormed)
            && self.endings.is_none()
            && self.problem.system.behaviour.time.is_none()
            && !self.problem.fairness_in_use.contains(&Fairness::Global)
            && !self.questions.model.network.constraints.is_empty()
    }

    pub fn wants_endings(&self) -> limits::Result<bool> {
        Ok(self.needs_endings() || self.board.is_open(Obligation::StuckMachines)?)
    }

    fn post(&mut self, obligation: Obligation, answer: Answer, search: &str) {
        self.answered.insert(obligation);
        self.board.rename(search.to_owned());
        self.board.post_provisional(obligation, answer.clone());
        self.held.push((obligation, answer, search.to_owned()));
    }

    /// Makes the answers so far final, if the others have had their time.
    fn release(&mut self, has_waited: bool) {
        if has_waited || self.board.work() >= self.patience {
            for (obligation, answer, search) in self.held.drain(..) {
                self.board.rename(search);
                self.board.post_as(obligation, answer.clone(), answer.stop().is_none());
            }
        }
    }

    pub fn wait_and_release(&mut self) -> limits::Result<()> {
        self.board.stand_by_until(self.patience).map(|()| self.release(true))
    }

    /// Posts all that follows from what is known now. `search` names the one that has just run.
    pub fn update(&mut self, stepper: &Stepper<'_>, search: &str) -> Result<()> {
        let (questions, goals) = (self.questions, &self.questions.model.goals);
        goals.has_news.set(false);
        for (goal, closer) in self.closers.iter_mut().enumerate() {
            if closer.is_empty() && !goals.is_open(goal) {
                search.clone_into(closer);
            }
        }
        self.read_board()?;
        for (obligation, question) in &questions.asked {
            if self.is_open(*obligation)
                && let Some((decision, search)) = self.decide(stepper, *obligation, question)?
            {
                if matches!(question, Question::Invariant { goal: DEADLOCK, .. })
                    && decision.verdict == Verdict::Holds
                {
                    self.board.post_provisional(
                        Obligation::StuckMachines,
                        DefectKind::StuckMachinesUnchecked,
                    );
                }
                self.post(*obligation, decision.into(), &search);
            }
        }
        self.post_on_the_model(search);
        self.close_unwanted_goals();
        self.release(false);
        Ok(())
    }

    fn read_board(&mut self) -> limits::Result<()> {
        let asked = self.questions.asked.iter().map(|asked| asked.0);
        for obligation in asked.chain([Obligation::WellFormed]) {
            if self.is_open(obligation) && !self.board.is_open(obligation)? {
                self.answered.insert(obligation);
            }
        }
        if self.board.verdict(Obligation::NoFault)? == Some(Verdict::Holds) {
            self.questions.model.goals.rule_out_faults();
        }
        Ok(())
    }

    fn close_unwanted_goals(&self) {
        let wanted = self.open_questions().flat_map(|asked| match asked.1 {
            Question::Invariant { goal, premise, .. } => [Some(goal), premise],
            Question::Possibility { goal } => [Some(goal), None],
            _ => [None; 2],
        });
        let (wanted, goals) = (BTreeSet::from_iter(wanted.flatten()), &self.questions.model.goals);
        let unwanted = (DEADLOCK..goals.goals.len()).filter(|goal| !wanted.contains(goal));
        unwanted.for_each(|goal| goals.close(goal, Status::Unwanted));
    }

    /// `None` while that is not known.
    fn has_fault(&self) -> Option<bool> {
        match [FAULT, GUARD_FAULT].map(|goal| self.questions.model.goals.status(goal)) {
            [Status::Reached, _] | [_, Status::Reached] => Some(true),
            [Status::Unreachable, Status::Unreachable] => Some(false),
            _ => None,
        }
    }

    /// With the name of the search that it comes from.
    fn decide(
        &self,
        stepper: &Stepper<'_>,
        obligation: Obligation,
        question: &Question,
    ) -> Result<Option<(Decision, String)>> {
        let (goals, has_one_start) = (&self.questions.model.goals, stepper.starts.len() == 1);
        let is_exact = self.has_fault() == Some(false) && !goals.are_events_inexact();
        let by_goal = |verdict: Verdict, goal: usize, shows: Shows| {
            let path = || match shorten(
                stepper,
                goals.goals[goal].path.borrow().clone(),
                goal,
                self.shortening,
            ) {
                Err(Halt::Stopped(Stop::Memory | Stop::Time)) => {
                    Ok(goals.goals[goal].path.borrow().clone())
                }
                path => path,
            };
            self.shown_by(stepper, (obligation, verdict), (shows, Fairness::None), path)
        };
        let (decision, search) = match *question {
            Question::NoFault => {
                match [FAULT, GUARD_FAULT]
                    .into_iter()
                    .find(|&it| goals.status(it) == Status::Reached)
                {
                    Some(goal) => {
                        (by_goal(Verdict::Fails, goal, Shows::Fault)?, &self.closers[goal])
                    }
                    None if is_exact => (Decision::new(Verdict::Holds), &self.closers[FAULT]),
                    None => return Ok(None),
                }
            }
            Question::Invariant { goal, premise, shows } => {
                let premise = premise.map_or(Status::Reached, |premise| goals.status(premise));
                let decision = match goals.status(goal) {
                    Status::Reached => by_goal(Verdict::Fails, goal, shows)?,
                    Status::Unreachable if self.has_fault() == Some(true) => {
                        Decision::unknown(Caveat::CutShortByFaults)
                    }
                    Status::Unreachable if is_exact && premise != Status::Open => Decision {
                        is_vacuous: premise == Status::Unreachable,
                        ..Decision::new(Verdict::Holds)
                    },
                    _ => return Ok(None),
                };
                (decision, &self.closers[goal])
            }
            Question::Possibility { goal } => {
                let decision = match goals.status(goal) {
                    Status::Reached if self.has_fault() == Some(true) && has_one_start => {
                        Decision::unknown(Caveat::CutShortByFaults)
                    }
                    Status::Reached if is_exact && has_one_start => {
                        by_goal(Verdict::Holds, goal, Shows::Witness)?
                    }
                    Status::Unreachable if is_exact => Decision::new(Verdict::Fails),
                    _ => return Ok(None),
                };
                (decision, &self.closers[goal])
            }
            Question::Linear(position) => {
                let Some(decision) = self.decide_linear(stepper, obligation, position, is_exact)?
                else {
                    return Ok(None);
                };
                (decision, &self.runs[position].search)
            }
        };
        Ok(Some((decision, search.clone())))
    }

    fn decide_linear(
        &self,
        stepper: &Stepper<'_>,
        obligation: Obligation,
        position: usize,
        is_exact: bool,
    ) -> Result<Option<Decision>> {
        let Some(linear) = &self.questions.linear else { return Ok(None) };
        let (formula, runs) = (&linear.formulas[position], &self.runs[position]);
        let by_run = |verdict: Verdict, shows: Shows| {
            self.shown_by(stepper, (obligation, verdict), (shows, formula.fairness), || {
                Ok(runs.path.clone())
            })
        };
        Ok(Some(match (runs.exists, formula.is_existential) {
            (Some(true), false) => by_run(Verdict::Fails, Shows::Violation)?,
            _ if !is_exact => return Ok(None),
            (Some(true), true) if stepper.starts.len() == 1 => {
                by_run(Verdict::Holds, Shows::Witness)?
            }
            (Some(false), true) => Decision::new(Verdict::Fails),
            (Some(false), false) if formula.premise.is_none() || runs.is_vacuous.is_some() => {
                Decision {
                    is_vacuous: runs.is_vacuous == Some(true),
                    needs_fair_choice: runs.exists_unfairly == Some(true),
                    ..Decision::new(Verdict::Holds)
                }
            }
            _ => return Ok(None),
        }))
    }

    /// A verdict that a run shows, with that run if it is wanted.
    fn shown_by(
        &self,
        stepper: &Stepper<'_>,
        (obligation, verdict): (Obligation, Verdict),
        (shows, fairness): (Shows, Fairness),
        path: impl FnOnce() -> Result<Path>,
    ) -> Result<Decision> {
        let (mut decision, wanted) = (Decision::new(verdict), self.problem.evidence);
        if !(if verdict == Verdict::Fails { wanted.counterexamples } else { wanted.witnesses }) {
            return Ok(decision);
        }
        self.board.post_provisional(obligation, decision.clone());
        let path = path()?;
        if path.steps.len() > MOST_TRACE_STEPS {
            return Ok(Decision { caveat: Some(Caveat::NoTrace(Obstacle::TooLong)), ..decision });
        }
        let mut run = stepper.run_along(&path)?;
        let replay = || {
            if shows == Shows::Fault {
                self.add_faulty_step(&mut run);
            }
            replay_states(self.questions.model.network, run, shows.ending(fairness))
        };
        match enforcing(&self.board.limits().for_replay(), replay) {
            Ok(Ok(trace)) => decision.counterexamples.push(Counterexample { trace, shows }),
            Ok(Err(mismatch)) => self.board.post_broken_evidence(&mismatch),
            Err(stop) => decision.caveat = Some(Caveat::NoTrace(Obstacle::Stopped(stop))),
        }
        Ok(decision)
    }

    fn add_faulty_step(&self, run: &mut NetworkRun) {
        let (model, last) = (&self.questions.model, run.states[run.states.len() - 1].clone());
        run.inputs.push(model.system.faulting_inputs(model.network, &last));
        run.edges.push(Vec::new());
        run.states.push(last);
    }

    /// Whether all is known to be well with the model, except perhaps for its fair runs.
    fn can_meet_assumptions(&self) -> bool {
        self.problem.system.behaviour.time.is_none()
            && self.questions.model.goals.status(BLOCKED) == Status::Unreachable
    }

    /// A defect is left to the other engines, which show a shortest run to it.
    fn post_on_the_model(&mut self, search: &str) {
        // Faults end runs, and no engine then asks how those go on.
        let has_fair_runs = self.questions.model.network.constraints.is_empty()
            || self.has_fault() == Some(true)
            || self.endings.is_some_and(|endings| endings.all_are_fair)
                && !self.problem.fairness_in_use.contains(&Fairness::Global);
        let no_machine_is_stuck = self.endings.is_some_and(|it| it.has_no_stuck_machine);
        for (obligation, is_well) in [
            (Obligation::StuckMachines, no_machine_is_stuck),
            (Obligation::WellFormed, has_fair_runs && self.can_meet_assumptions()),
        ] {
            if is_well && self.is_open(obligation) {
                self.post(obligation, Answer::Defects(Vec::new()), search);
            }
        }
    }

    /// Whether the check waits only to hear that every state starts a fair run.
    pub fn lacks_only_fair_runs(&self) -> limits::Result<bool> {
        for &obligation in self.problem.obligations.keys() {
            let is_awaited =
                obligation != Obligation::WellFormed && self.problem.requires(obligation);
            if is_awaited && self.is_open(obligation) && self.board.is_open(obligation)? {
                return Ok(false);
            }
        }
        Ok(self.needs_endings() && self.can_meet_assumptions())
    }

    pub fn leave_fair_runs_unchecked(&mut self, search: &str) {
        let defect = DefectKind::FairRunsUnchecked(Unchecked::TooManyStates);
        self.post(Obligation::WellFormed, defect.into(), search);
    }
}
