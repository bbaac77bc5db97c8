//! The search for inductive invariants as a member of a portfolio.

use super::bounds::Bounds;
use super::certificate::is_proof;
use super::cube::Values;
use super::lemmas::Status;
use super::prover::{Finding, Goal, Prover};
use super::questions::{Meaning, Question, fitting_claims, questions};
use super::runs::Path;
use super::steps::Steps;
use crate::base::cancellation::enforcing;
use crate::base::limits::{Result, Stop};
use crate::engine::Engine;
use crate::engine::answer::{
    Answer, Caveat, Decision, Defect, DefectKind, MOST_TRACE_STEPS, Obstacle,
};
use crate::engine::evidence::{Counterexample, Shows};
use crate::engine::portfolio::Board;
use crate::engine::problem::{Obligation, Problem};
use crate::model::semantics::{Ending, NetworkRun, Semantics, replay_states};
use crate::model::{Fairness, Field, Network, Verdict};
use crate::system::System;
use crate::system::events::symmetry::Symmetry;
use crate::system::events::{EventLowering, Interval, state_with};

/// The work that each question gets in the first round. Each further round doubles it.
const FIRST_ALLOWANCE: u64 = 1_000_000;
const EASY_WORK: u64 = 5_000_000;

#[derive(Clone, Copy)]
pub struct InductionEngine<'a> {
    pub model: &'a Network,
    /// The work that goes into random walks before anything is guessed.
    pub first_walks: u64,
}

impl<'a> InductionEngine<'a> {
    pub fn new(model: &'a Network) -> Self {
        InductionEngine { model, first_walks: 2_000_000 }
    }

    /// Whether it may decide all that `system` specifies. `None` if it is not worth a try.
    pub fn may_decide_all(model: &Network, system: &System) -> Option<bool> {
        let specification = &system.specification;
        let fitting = fitting_claims(model, &specification.claims);
        let is_narrow = |field: &Field| is_narrow(&[field.low, field.high]);
        let suits = (fitting > 0 || system.behaviour.fault.is_some())
            && EventLowering::suits(model)
            && model.unbounded_fields().is_ok_and(|fields| fields.iter().all(is_narrow));
        let needs_others = !model.constraints.is_empty()
            || system.behaviour.can_have_time_lock()
            || !specification.distances.is_empty();
        suits.then_some(fitting == specification.claims.len() && !needs_others)
    }
}

fn is_narrow(&[low, high]: &Interval) -> bool {
    high.abs_diff(low) < Values::BITS.into()
}

impl Engine for InductionEngine<'_> {
    fn name(&self) -> String {
        "induction".to_owned()
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        let model = self.model;
        let lower = || {
            let mut lowering = EventLowering::new(model)?;
            lowering.system.terms.domains().iter().all(is_narrow).then_some(())?;
            let questions = questions(model, problem, &mut lowering)?;
            let system = lowering.system;
            let symmetry = Symmetry::of(model, &system).keeping_initial_states(&system);
            Some((system, questions, symmetry))
        };
        let Some((system, questions, symmetry)) = enforcing(&board.limits(), lower)? else {
            return Ok(());
        };
        let steps =
            enforcing(&board.limits(), || Steps::new(&system, &mut Bounds::new(&system.terms)))?;
        let mut check = enforcing(&board.limits(), || {
            let mut prover = Prover::new(model, &steps, &symmetry, board.limits());
            let task = |question: Question| Task {
                goal: prover.goal(&question.conditions),
                question,
                progress: Progress::Open,
            };
            let tasks = questions.into_iter().map(task).collect();
            InductionCheck { model, problem, board, prover, tasks, has_waited: false }
        })?;
        board.end_phase("events and symmetry");
        problem.say(|| "walking at random".to_owned());
        check.prover.gather_samples(self.first_walks)?;
        board.end_phase("samples");
        check.answer_all()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Open,
    /// At this sample.
    Reached(usize),
    Unreachable,
    Abandoned,
}

struct Task {
    question: Question,
    goal: Goal,
    progress: Progress,
}

/// One run of the engine on a problem.
struct InductionCheck<'a> {
    model: &'a Network,
    problem: Problem<'a>,
    board: &'a Board,
    prover: Prover<'a>,
    tasks: Vec<Task>,
    has_waited: bool,
}

impl InductionCheck<'_> {
    fn answer_all(&mut self) -> Result<()> {
        let (board, mut allowance) = (self.board, FIRST_ALLOWANCE);
        while self.tasks.iter().any(|task| task.progress == Progress::Open) {
            for at in 0..self.tasks.len() {
                if self.tasks[at].progress == Progress::Open {
                    let obligation = self.tasks[at].question.obligation;
                    let progress = board.work_on(&[obligation], || self.pursue(at, allowance))?;
                    self.tasks[at].progress = progress.unwrap_or(Progress::Abandoned);
                    self.post_answers()?;
                }
            }
            allowance = allowance.saturating_mul(2);
        }
        Ok(())
    }

    fn pursue(&mut self, at: usize, allowance: u64) -> Result<Progress> {
        let (prover, goal) = (&mut self.prover, &mut self.tasks[at].goal);
        self.problem.say(|| format!("guessing invariants: {} so far", prover.lemmas.all.len()));
        let lemmas = match prover.pursue(goal, allowance) {
            Ok(None) => return Ok(Progress::Open),
            Ok(Some(Finding::Reached(sample))) => return Ok(Progress::Reached(sample)),
            Ok(Some(Finding::Unreachable(lemmas))) => lemmas,
            Err(Stop::Unsupported) => return Ok(Progress::Abandoned),
            Err(stop) => return Err(stop),
        };
        if !enforcing(&self.board.limits(), || {
            is_proof(prover.steps, &prover.lemmas, &lemmas, goal)
        })? {
            if cfg!(test) {
                panic!("a proof is not confirmed");
            }
            return Ok(Progress::Abandoned);
        }
        lemmas.iter().for_each(|&lemma| prover.lemmas.all[lemma].status = Status::Proved);
        let proved = prover.lemmas.all.iter().filter(|lemma| lemma.status == Status::Proved);
        self.board.rename(format!("induction with {} lemmas", proved.count()));
        self.board.end_phase("a proof");
        Ok(Progress::Unreachable)
    }

    fn progress(&self, obligation: Obligation, meaning: Meaning) -> Option<Progress> {
        let is_it = |task: &&Task| {
            (task.question.obligation, task.question.meaning) == (obligation, meaning)
        };
        self.tasks.iter().find(is_it).map(|task| task.progress)
    }

    /// Posts what follows from the progress so far, for the obligations that are still open.
    fn post_answers(&mut self) -> Result<()> {
        let (board, problem) = (self.board, self.problem);
        // Faults come first, so the other tasks see their verdict.
        for at in 0..self.tasks.len() {
            let Task { question: Question { obligation, meaning, .. }, progress, .. } =
                self.tasks[at];
            if matches!(progress, Progress::Open | Progress::Abandoned)
                || !board.is_open(obligation)?
            {
                continue;
            }
            let faults = match problem.system.behaviour.fault {
                Some(_) => board.verdict(Obligation::NoFault)?,
                None => Some(Verdict::Holds),
            };
            // Then there is one initial state, and each run from it is the beginning of a fair one.
            let is_live = self.prover.steps.initial_values.iter().all(|it| it.is_power_of_two())
                && (problem.may_end_early()
                    || self.progress(Obligation::WellFormed, Meaning::Blocks)
                        == Some(Progress::Unreachable));
            match (meaning, progress, faults) {
                (Meaning::Blocks, Progress::Unreachable, _) => {
                    board.post(obligation, Answer::Defects(Vec::new()))
                }
                (Meaning::Blocks, Progress::Reached(sample), _) => {
                    self.post_unmet_assumption(at, sample)?
                }
                (Meaning::Refutes(shows), Progress::Reached(sample), _) => {
                    self.post_with_run(at, sample, Verdict::Fails, shows)?
                }
                (Meaning::Refutes(Shows::Fault), Progress::Unreachable, _) => {
                    board.post(obligation, Decision::new(Verdict::Holds))
                }
                (Meaning::Refutes(_) | Meaning::Witnesses, _, Some(Verdict::Fails)) => {
                    board.post(obligation, Decision::unknown(Caveat::CutShortByFaults))
                }
                (Meaning::Refutes(shows), Progress::Unreachable, Some(Verdict::Holds)) => {
                    self.post_invariant(obligation, shows)
                }
                (Meaning::Witnesses, Progress::Reached(sample), Some(Verdict::Holds))
                    if is_live =>
                {
                    self.post_with_run(at, sample, Verdict::Holds, Shows::Witness)?
                }
                (Meaning::Witnesses, Progress::Unreachable, Some(Verdict::Holds)) => {
                    let starts = self.prover.steps.system.initial.iter().map(|values| values[0]);
                    let states = vec![state_with(self.model, &Vec::from_iter(starts))];
                    let run = NetworkRun { states, ..NetworkRun::default() };
                    self.post_replayed(at, run, Verdict::Fails, Shows::StateAtFault)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn post_invariant(&self, obligation: Obligation, shows: Shows) {
        let premise = self.progress(obligation, Meaning::Premise);
        let is_vacuous = premise == Some(Progress::Unreachable);
        let is_final = !matches!(premise, Some(Progress::Open | Progress::Abandoned));
        if shows == Shows::Deadlock {
            self.board
                .post_provisional(Obligation::StuckMachines, DefectKind::StuckMachinesUnchecked);
        }
        let decision = Decision { is_vacuous, ..Decision::new(Verdict::Holds) };
        self.board.post_as(obligation, decision.into(), is_final);
    }

    fn wants_run(&self, verdict: Verdict) -> bool {
        let wanted = self.problem.evidence;
        if verdict == Verdict::Holds { wanted.witnesses } else { wanted.counterexamples }
    }

    /// `None` if it is no longer wanted, or is no run of the model.
    fn run_to(&mut self, at: usize, sample: usize, is_shown: bool) -> Result<Option<NetworkRun>> {
        let board = self.board;
        // Its runs need not be the shortest, so on an easy model the other engines get a chance.
        if is_shown && !board.is_alone() && !std::mem::replace(&mut self.has_waited, true) {
            board.stand_by(if board.work() < EASY_WORK { 2 } else { 1 })?;
        }
        let (prover, Task { goal, question, progress }) = (&mut self.prover, &mut self.tasks[at]);
        let found =
            board.work_on(&[question.obligation], || match Path::to(sample, goal, prover) {
                Some(path) if is_shown => path.shortened(sample, goal, prover).map(Some),
                path => Ok(path),
            })?;
        // The events may go on from a state in which the model has only faults.
        let faults = prover.goal(&prover.steps.system.guard_faults);
        let is_real =
            |path: &Path| !path.states.iter().rev().skip(1).any(|it| prover.is_in(&faults, it));
        let path = found.flatten().filter(is_real);
        if path.is_none() {
            *progress = Progress::Abandoned;
        }
        Ok(path.map(|path| path.run(self.model, prover)))
    }

    fn post_unmet_assumption(&mut self, at: usize, sample: usize) -> Result<()> {
        let Some(run) = self.run_to(at, sample, true)? else { return Ok(()) };
        let (model, last) = (self.model, &run.states[run.states.len() - 1]);
        let first_broken = self.prover.steps.system.environments.iter().map(|environment| {
            let configuration = Semantics::new(model).configuration(last, &environment.inputs);
            model.assumptions.iter().position(|assumption| !configuration.holds(&assumption.guard))
        });
        let blamed = first_broken.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
        let replay = || replay_states(model, run, Ending::Plain(Fairness::None));
        match (blamed, enforcing(&self.board.limits().for_replay(), replay)?) {
            (Some(blamed), Ok(trace)) => {
                let defect =
                    DefectKind::UnmetAssumption(blamed).at(Some(model.assumptions[blamed].span));
                let defects = vec![Defect { trace: Some(trace), ..defect }];
                self.board.post(Obligation::WellFormed, Answer::Defects(defects))
            }
            (None, _) => self.board.post_broken_evidence("the assumptions can be met"),
            (_, Err(mismatch)) => self.board.post_broken_evidence(&mismatch),
        }
        Ok(())
    }

    fn post_with_run(
        &mut self,
        at: usize,
        sample: usize,
        verdict: Verdict,
        shows: Shows,
    ) -> Result<()> {
        let Some(mut run) = self.run_to(at, sample, self.wants_run(verdict))? else {
            return Ok(());
        };
        if shows == Shows::Fault {
            let last = &run.states[run.states.len() - 1];
            run.inputs.push(self.prover.steps.system.faulting_inputs(self.model, last));
            run.edges.push(Vec::new());
        }
        self.post_replayed(at, run, verdict, shows)
    }

    /// The run is replayed even if it is not wanted, as it is all that the verdict rests on.
    fn post_replayed(
        &self,
        at: usize,
        run: NetworkRun,
        verdict: Verdict,
        shows: Shows,
    ) -> Result<()> {
        let Question { obligation, fairness, .. } = self.tasks[at].question;
        let (mut decision, is_long) = (Decision::new(verdict), run.inputs.len() > MOST_TRACE_STEPS);
        let replay = || replay_states(self.model, run, shows.ending(fairness));
        match enforcing(&self.board.limits().for_replay(), replay)? {
            Err(mismatch) => self.board.post_broken_evidence(&mismatch),
            Ok(_) if !self.wants_run(verdict) => {}
            Ok(_) if is_long => decision.caveat = Some(Caveat::NoTrace(Obstacle::TooLong)),
            Ok(trace) => decision.counterexamples.push(Counterexample { trace, shows }),
        }
        self.board.post(obligation, decision);
        Ok(())
    }
}
