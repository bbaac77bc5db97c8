//! `csmv conform`: could the model have produced a log?

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use super::conclude::undecided;
use super::{
    Conformance, Counterexample, FaultyCell, Mismatch, Notice, Outcome, PropertyResult, Shows,
};
use crate::base::limits::Limits;
use crate::base::{Diagnostic, Severity, Sources};
use crate::engine::explicit::{Follower, Halt, LateDraws, Rejection, Rules, Tracker};
use crate::import::log::{Binding, Hold, Log, LogSettings, Position};
use crate::model::code::Word;
use crate::model::log::{LogColumn, Observable};
use crate::model::semantics::{MoveLimit, NetworkRun, NoStep, Semantics, State, Trace, replay_of};
use crate::model::{Fairness, Network, StepInputs, Verdict, signals_in};

const MOST_ALLOWED_VALUES: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct ConformRequest {
    pub log: LogSettings,
    /// By how many steps a change may be off.
    pub tolerance: u64,
    /// Whether a log that conforms gets a run that explains it.
    pub keeps_run: bool,
}

/// A model that is ready to follow logs.
pub struct ConformingModel<'a> {
    pub file: String,
    pub sources: &'a Sources,
    pub rules: &'a Rules<'a>,
    pub columns: Vec<LogColumn>,
}

enum Failure {
    Log(Diagnostic),
    Halted(Halt),
    /// The log or a fault shows how much of a delay remains.
    NeedsEarlyDraws,
}

/// The rules that a log is followed with.
type Tracked<'r> = (&'r Rules<'r>, &'r LateDraws);

/// Why no step with the logged inputs leaves `state`, and the positions of the cells at fault.
fn why_no_step(
    model: &Network,
    state: &State,
    inputs: &[(usize, Observable, Word)],
) -> (String, Vec<usize>) {
    let mut given = StepInputs { raised: Vec::new(), values: model.extension.least_inputs() };
    for &(position, observable, value) in inputs {
        match observable {
            Observable::Input(signal) if (0..=1).contains(&value) => {
                given.raised.extend((value == 1).then_some(signal))
            }
            Observable::TypedInput(input) if model.extension.inputs[input].admits(value) => {
                given.values[input] = value
            }
            _ => return ("an input is outside its type".to_owned(), vec![position]),
        }
    }
    match Semantics::new(model).successors_within(
        state,
        &given,
        MoveLimit { per_edge: 1, target: None },
    ) {
        Err(NoStep::Assumption(broken)) if model.extension.clocks.is_of_invariants(broken) => {
            ("an invariant keeps time from passing".to_owned(), Vec::new())
        }
        Err(NoStep::Assumption(broken)) => {
            let (signals, typed) =
                (signals_in([&broken.guard]), model.extension.inputs_in_formula(&broken.guard));
            let is_tested = |input: &&(usize, Observable, Word)| match input.1 {
                Observable::Input(signal) => signals.contains(&signal),
                Observable::TypedInput(input) => typed.contains(&input),
                _ => false,
            };
            (
                format!("the inputs break the assumption `{}`", model.text(&broken.guard)),
                inputs.iter().filter(is_tested).map(|input| input.0).collect(),
            )
        }
        _ => ("the model has no step with these inputs".to_owned(), Vec::new()),
    }
}

/// It speaks of the state that differs from the log in the fewest cells.
fn explain(
    model: &Network,
    rejection: &Rejection,
    follower: &Follower<'_>,
    binding: &Binding<'_>,
    positions: &VecDeque<Position>,
) -> Result<(Mismatch, Trace), String> {
    let (Rejection { step, states, cells }, tracker) = (rejection, &follower.tracker);
    let logged = cells.iter().zip(&tracker.observables).enumerate();
    let logged = Vec::from_iter(
        logged.filter_map(|(position, (cell, &observable))| Some((position, observable, cell.0?))),
    );
    let differences = |state: &[u64]| {
        Vec::from_iter(
            logged.iter().filter(|cell| !tracker.agrees(cell.1, cell.2, state)).map(|cell| cell.0),
        )
    };
    let (nearest, entry) = states
        .iter()
        .min_by_key(|(state, _)| differences(state).len())
        .ok_or("no state is left")?;
    let (state, mut faulty, mut why) =
        (tracker.rules.packing.unpack(nearest), differences(nearest), None);
    let alike = Vec::from_iter(
        states
            .iter()
            .map(|(state, _)| state)
            .filter(|state| differences(state).iter().all(|position| faulty.contains(position))),
    );
    if faulty.is_empty() {
        let inputs = logged
            .iter()
            .filter(|cell| matches!(cell.1, Observable::Input(_) | Observable::TypedInput(_)));
        let (reason, positions) = why_no_step(model, &state, &Vec::from_iter(inputs.copied()));
        (why, faulty) = (Some(reason), positions);
    }
    let faulty_cell = |&(position, observable, value): &(usize, Observable, Word)| {
        let (column, values) = (
            binding.column(position),
            alike.iter().filter_map(|state| tracker.value(observable, state)),
        );
        let values = BTreeSet::from_iter(values.filter(|_| why.is_none()));
        FaultyCell {
            name: column.name.clone(),
            logged: column.text(value),
            allowed: values
                .iter()
                .take(MOST_ALLOWED_VALUES)
                .map(|&value| column.text(value))
                .collect(),
            allows_more: values.len() > MOST_ALLOWED_VALUES,
        }
    };
    let columns = logged.iter().filter(|cell| faulty.contains(&cell.0)).map(faulty_cell).collect();
    // Under a tolerance, a change that has not come by its last step is the fault of its own row.
    let changes = faulty
        .iter()
        .map(|&position| cells[position].1)
        .filter(|&since| since >= positions[0].first_step && since + follower.tolerance == *step);
    let logged_step = changes.min().unwrap_or(*step);
    let position = positions
        .iter()
        .rfind(|position| position.first_step <= logged_step)
        .ok_or("no row is left")?;
    let [row, line] = position.row_and_line(logged_step);
    let alone = || (NetworkRun { states: vec![state], ..NetworkRun::default() }, *step);
    let (run, first_step) = tracker.history.run_to(entry).unwrap_or_else(alone);
    let followed = replay_of(model).follow(&Trace { first_step, ..run.named(model) });
    followed
        .divergence
        .map_or(Ok((Mismatch { row, line, step: *step, columns, why }, followed.trace)), Err)
}

/// For a log that conforms. A row is a step, so the run has a state after the last row.
fn explaining_run(follower: &Follower<'_>) -> Option<Trace> {
    let (run, first_step) = follower.tracker.history.run_to(follower.last_entry()?)?;
    let model = follower.tracker.rules.model;
    let followed = replay_of(model).follow(&Trace { first_step, ..run.named(model) });
    followed.divergence.is_none().then_some(followed.trace)
}

/// The outcome of a job that could not begin to run the model.
pub fn halted(halt: Halt, sources: &Sources) -> Outcome {
    let error = match halt {
        Halt::Stopped(stop) => return Outcome::unread(stop),
        Halt::Disk(cause) => Diagnostic::error(cause.to_string()),
        Halt::Invalid(fault) => {
            Diagnostic::new(Severity::Error, fault.message, Some(sources.locate(fault.span)))
        }
    };
    Outcome { notices: vec![error.into()], ..Outcome::default() }
}

impl ConformingModel<'_> {
    /// Reads the log up to the first step that no run explains.
    fn follow(
        &self,
        log: &mut Log<'_>,
        follower: &mut Follower<'_>,
        positions: &mut VecDeque<Position>,
    ) -> Result<Option<Rejection>, Failure> {
        let mut hold = Hold::default();
        while log.read(&mut hold).map_err(Failure::Log)? {
            let observables = &mut follower.tracker.observables;
            observables.extend(
                (observables.len()..log.binding.bound.len())
                    .map(|position| log.binding.column(position).observable),
            );
            let shows_delay = |observable: &Observable| matches!(observable, Observable::Delay(_));
            if !follower.tracker.late_draws.slacks.is_empty() && observables.iter().any(shows_delay)
            {
                return Err(Failure::NeedsEarlyDraws);
            }
            while positions.pop_front_if(|first| first.end() <= follower.earliest_step()).is_some()
            {
            }
            positions.push_back(hold.position);
            if let Some(rejection) =
                follower.follow(&hold.cells, hold.position.end()).map_err(Failure::Halted)?
            {
                return Ok(Some(rejection));
            }
        }
        follower.finish().map_err(Failure::Halted)
    }

    /// For a log that conforms. It is followed again, to warn if it does so only by a fault.
    fn about_faults(
        &self,
        (rules, late_draws): Tracked<'_>,
        path: &Path,
        request: &ConformRequest,
        limits: &Limits,
    ) -> Option<Diagnostic> {
        let mut tracker = Tracker::new(rules, late_draws, limits);
        tracker.allows_faults = false;
        let log =
            path.is_file().then(|| Log::open(path, &self.columns, &request.log).ok()).flatten();
        let followed = log.zip(Follower::new(tracker, request.tolerance).ok()).and_then(
            |(mut log, mut follower)| {
                self.follow(&mut log, &mut follower, &mut VecDeque::new()).ok()
            },
        );
        let finding = match followed {
            Some(rejection) => format!(
                "each run that explains the log has met a fault by step {}",
                rejection?.step
            ),
            None => "the run that explains the log may meet a fault".to_owned(),
        };
        Some(Diagnostic::new(
            Severity::Warning,
            format!(
                "{finding}, which counts as a step that changes nothing; `csmv check` finds faults"
            ),
            None,
        ))
    }

    pub fn check(&self, path: &Path, request: &ConformRequest, limits: &Limits) -> Outcome {
        // The log may have to be read again, which a pipe cannot be.
        let longest = LateDraws::of(self.rules.model).filter(|_| path.is_file());
        let late = longest
            .as_ref()
            .and_then(|(late_draws, model)| Some((Rules::of(model).ok()?, late_draws)));
        let early = LateDraws::default();
        let mut tracked = late
            .iter()
            .map(|(rules, late_draws)| (rules, *late_draws))
            .chain([(self.rules, &early)]);
        tracked
            .find_map(|tracked| self.check_with(tracked, path, request, limits))
            .unwrap_or_default()
    }

    /// `None` if late draws do not do for this log.
    fn check_with(
        &self,
        tracked: Tracked<'_>,
        path: &Path,
        request: &ConformRequest,
        limits: &Limits,
    ) -> Option<Outcome> {
        let refused =
            |error: Diagnostic| Some(Outcome { notices: vec![error.into()], ..Outcome::default() });
        let mut log = match Log::open(path, &self.columns, &request.log) {
            Ok(log) => log,
            Err(error) => return refused(error),
        };
        if log.has_titles && log.binding.bound.is_empty() {
            return log.binding.about_ignored_columns().and_then(refused);
        }
        let mut follower =
            match Follower::new(Tracker::new(tracked.0, tracked.1, limits), request.tolerance) {
                Ok(follower) => follower,
                Err(halt) => return Some(halted(halt, self.sources)),
            };
        let (mut positions, mut notices) = (VecDeque::new(), Vec::new());
        let mut answer = undecided(
            "conforms",
            &format!("some run of {} has this log", self.file),
            Fairness::None,
        );
        match self.follow(&mut log, &mut follower, &mut positions) {
            _ if follower.tracker.needs_early_draws => return None,
            Ok(None) if !log.has_values && !log.binding.bound.is_empty() => {
                notices.push(Diagnostic::error("the log has no value to check"))
            }
            Ok(None) => answer.verdict = Verdict::Holds,
            Ok(Some(rejection)) => match explain(
                self.rules.model,
                &rejection,
                &follower,
                &log.binding,
                &positions,
            ) {
                Ok((mismatch, trace)) => {
                    let counterexamples = vec![Counterexample { trace, shows: Shows::Violation }];
                    answer = PropertyResult {
                        verdict: Verdict::Fails,
                        mismatch: Some(Box::new(mismatch)),
                        counterexamples,
                        ..answer
                    };
                }
                Err(why) => notices.push(Diagnostic::error(format!(
                    "internal error: the run up to the log's step {} is none of the model: {why}",
                    rejection.step
                ))),
            },
            Err(Failure::Log(error)) => return refused(error),
            Err(Failure::Halted(Halt::Stopped(stop))) => {
                let [row, _] =
                    positions.front().map_or([0; 2], |position| position.row_and_line(0));
                let states = follower.tracker.most_states;
                (answer.reason, answer.stop) = (
                    Some(format!(
                        "{stop}; the rows before row {row} conform, and the model could be in up to {states} states at once"
                    )),
                    Some(stop),
                );
            }
            Err(Failure::Halted(halt)) => return Some(halted(halt, self.sources)),
            Err(Failure::NeedsEarlyDraws) => return None,
        }
        match answer.verdict {
            Verdict::Holds if follower.tracker.has_met_a_fault => {
                notices.extend(self.about_faults(tracked, path, request, limits))
            }
            Verdict::Fails => notices.extend(log.binding.hint.take()),
            _ => {}
        }
        notices.extend(
            log.binding
                .about_unused_renames()
                .filter(|_| log.has_titles || answer.verdict == Verdict::Holds),
        );
        notices.extend(
            log.binding
                .about_ignored_columns()
                .into_iter()
                .chain(std::mem::take(&mut log.binding.warnings)),
        );
        let conformance = Conformance {
            model_file: self.file.clone(),
            columns: (0..log.binding.bound.len())
                .map(|position| log.binding.column(position).name.clone())
                .collect(),
            steps: answer
                .mismatch
                .as_ref()
                .map_or(u64::MAX, |mismatch| mismatch.step)
                .min(positions.back().map_or(0, |last| last.end())),
            tolerance: request.tolerance,
            run: (request.keeps_run && answer.verdict == Verdict::Holds)
                .then(|| explaining_run(&follower))
                .flatten(),
        };
        if answer.verdict == Verdict::Holds
            && conformance.steps == 1
            && request.log.period.is_some()
        {
            notices.push(Diagnostic::new(
                Severity::Warning,
                "the whole log lies within one step, so `--period` may be too long",
                None,
            ));
        }
        let mut outcome = Outcome {
            notices: notices.into_iter().map(Notice::from).collect(),
            stop: answer.stop,
            ..Outcome::default()
        };
        if !outcome.has_errors() {
            (outcome.answers, outcome.conformance) = (vec![answer], Some(conformance));
        }
        Some(outcome)
    }
}
