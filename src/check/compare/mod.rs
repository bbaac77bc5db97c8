//! `csmv compare`: whether two models have the same finite behaviours, or one has only the other's.

mod alphabet;
mod operand;

use alphabet::{Alphabet, unmatched_names};
pub use operand::{ComparedModel, naming_its_file};
use operand::{Operand, Refusal};

use super::conclude::undecided;
use super::outcome::{Comparison, Observation, Parting};
use super::{Counterexample, Notice, Options, Outcome, PropertyResult, Shows, wording};
use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Stop};
use crate::base::{Diagnostic, Severity, Sources};
use crate::engine::answer::{Caveat, DefectKind, Obstacle};
use crate::engine::fixpoint::NoRun;
use crate::engine::inclusion::{self, Difference, Findings, Method, Methods, Question};
use crate::model::isomorphism::are_isomorphic;
use crate::model::semantics::{Ending, Trace};
use crate::model::{Fairness, Run, Verdict};
use crate::system::interface::OutputValue;

const PLAIN_RUN: Ending = Ending::Plain(Fairness::None);

#[derive(Clone, Default)]
pub struct CompareRequest {
    /// Only the second model's behaviours have to be the first's.
    pub refines: bool,
    pub keep: Vec<String>,
    pub stutters: bool,
}

/// Which ways of deciding are tried. Tests switch some off.
#[derive(Clone, Copy, Default)]
pub struct CompareTuning {
    pub skips_isomorphism: bool,
    pub methods: Methods,
}

pub struct ComparedFile<'a> {
    pub name: &'a str,
    pub sources: &'a Sources,
    pub model: ComparedModel,
}

/// Compares the old model, which comes first, with the new one. Also gives the model whose run the
/// outcome has, or else the new one.
pub fn compare(
    files: [ComparedFile<'_>; 2],
    request: &CompareRequest,
    tuning: CompareTuning,
    options: &Options<'_>,
    limits: &Limits,
) -> (Outcome, Option<ComparedModel>) {
    let [old, new] = files.each_ref().map(|file| file.name.to_owned());
    let (name, claim) = match request.refines {
        true => ("refines", format!("each behaviour of {new} is one of {old}")),
        false => ("equivalent", format!("{old} and {new} have the same behaviours")),
    };
    let mut outcome = Outcome {
        answers: vec![undecided(name, &claim, Fairness::None)],
        comparison: Some(Comparison {
            old,
            new,
            stutter: request.stutters,
            ..Comparison::default()
        }),
        ..Outcome::default()
    };
    let run = || {
        let [old, new] =
            files.map(|file| Operand::new(file.name, file.sources, file.model, options, limits));
        let mut operands = [old?, new?];
        let alphabet = Alphabet::of(&mut operands, &request.keep, request.stutters)?;
        outcome.notices.extend(unmatched_names(&operands, request).into_iter().map(Notice::from));
        let mut job = ComparisonJob { operands, alphabet, request, limits, outcome: &mut outcome };
        let shown = job.run(tuning, options)?;
        Ok(job.operands.into_iter().nth(shown).map(|operand| operand.model))
    };
    match run() {
        Ok(shown) => return (outcome, shown),
        Err(Refusal::Errors(notices)) => outcome = Outcome { notices, ..Outcome::default() },
        Err(Refusal::Stopped(stop)) => {
            let answer = &mut outcome.answers[0];
            (answer.reason, answer.stop, outcome.stop) =
                (Some(stop.to_string()), Some(stop), Some(stop));
        }
    }
    (outcome, None)
}

struct ComparisonJob<'a> {
    operands: [Operand<'a>; 2],
    alphabet: Alphabet,
    request: &'a CompareRequest,
    limits: &'a Limits,
    outcome: &'a mut Outcome,
}

/// Why a run is not shown.
enum NoTrace {
    Obstacle(Obstacle),
    Broken(String),
}

impl From<NoRun> for NoTrace {
    fn from(no_run: NoRun) -> NoTrace {
        match no_run {
            NoRun::Stopped(stop) => NoTrace::Obstacle(Obstacle::Stopped(stop)),
            NoRun::TooLong => NoTrace::Obstacle(Obstacle::TooLong),
            NoRun::Missing(mismatch) => NoTrace::Broken(mismatch.to_owned()),
        }
    }
}

impl NoTrace {
    /// A run that the reference semantics rejects voids the verdict.
    fn into_obstacle(self) -> Result<Obstacle, Refusal> {
        match self {
            NoTrace::Obstacle(obstacle) => Ok(obstacle),
            NoTrace::Broken(mismatch) => {
                let defect = DefectKind::BrokenEvidence(mismatch).at(None);
                Err(Refusal::Errors(vec![wording::notice(defect, &Sources::default())]))
            }
        }
    }
}

impl ComparisonJob<'_> {
    /// Gives the position of the model to show.
    fn run(&mut self, tuning: CompareTuning, options: &Options<'_>) -> Result<usize, Refusal> {
        let (limits, stutters) = (self.limits, self.request.stutters);
        self.describe_alphabet();
        let is_copy = !tuning.skips_isomorphism && enforcing(limits, || self.are_isomorphic())?;
        for operand in &mut self.operands[usize::from(is_copy)..] {
            operand.check(!is_copy, options, limits)?;
            self.outcome.notices.extend(operand.fault_warning());
        }
        if is_copy {
            self.decide(Verdict::Holds, "isomorphism");
            return Ok(1);
        }
        enforcing(limits, || self.operands.iter_mut().for_each(Operand::settle_faults))?;
        let question = Question {
            operands: [0, 1].map(|side| inclusion::Operand {
                system: &self.operands[side].system,
                observed: &self.alphabet.observed[side],
                letter_bits: self.alphabet.letter_bits[side].clone(),
                order: self.operands[side].order.as_ref(),
            }),
            letter: Vec::from_iter(
                self.alphabet
                    .inputs
                    .iter()
                    .map(|input| (input.bits.clone(), input.values.last_code())),
            ),
            stutters,
        };
        let Findings { difference, is_shortest, proofs, deadlock, statistics } =
            inclusion::compare(&question, !self.request.refines, tuning.methods, limits)?;
        self.outcome.effort.bdd = statistics;
        self.warn_of_deadlock(deadlock)?;
        let Some((side, runs)) = difference else {
            let by_simulation = proofs.iter().all(|&method| method == Method::Simulation);
            self.decide(Verdict::Holds, if by_simulation { "simulation" } else { "antichains" });
            return Ok(1);
        };
        let evidence =
            runs.map_err(NoTrace::from).and_then(|runs| self.evidence(side, &runs, is_shortest));
        let answer = self.decide(Verdict::Fails, "antichains");
        match evidence {
            Ok((trace, parting)) => {
                answer.counterexamples.push(Counterexample { trace, shows: Shows::Violation });
                answer.parting = Some(Box::new(parting));
            }
            Err(no_trace) => {
                let caveat = Caveat::NoTrace(no_trace.into_obstacle()?);
                (answer.reason, answer.stop) = (Some(wording::reason(caveat)), caveat.stop());
            }
        }
        Ok(side)
    }

    fn decide(&mut self, verdict: Verdict, method: &str) -> &mut PropertyResult {
        let Outcome { answers, deciders, effort, .. } = &mut *self.outcome;
        deciders.push((answers[0].name.clone(), method.to_owned()));
        (answers[0].verdict, effort.strategy) = (verdict, method.to_owned());
        &mut answers[0]
    }

    fn describe_alphabet(&mut self) {
        let Some(comparison) = &mut self.outcome.comparison else { return };
        comparison.kept = self.alphabet.kept.iter().map(|pair| pair[0].name.clone()).collect();
        comparison.inputs = self.alphabet.inputs.iter().map(|input| input.name.clone()).collect();
    }

    fn are_isomorphic(&self) -> bool {
        let kept =
            |side: usize| self.alphabet.kept.iter().map(|pair| pair[side].observable).collect();
        let [old, new]: [Option<Vec<_>>; 2] = [0, 1].map(kept);
        let [old, new] = [
            self.operands[0].network().zip(old.as_deref()),
            self.operands[1].network().zip(new.as_deref()),
        ];
        old.zip(new).is_some_and(|(old, new)| are_isomorphic([old, new], !self.request.stutters))
    }

    fn replayed(&self, side: usize, run: &Run, ending: Ending) -> Result<Trace, NoTrace> {
        let replayed = self.operands[side].replayed(run, ending, self.limits);
        replayed
            .map_err(|stop| NoTrace::Obstacle(Obstacle::Stopped(stop)))?
            .map_err(NoTrace::Broken)
    }

    fn observation(&self, side: usize, state: &[bool]) -> Observation {
        let circuit = &self.operands[side].system.circuit;
        let outputs = self.alphabet.kept.iter().map(|pair| &pair[side]);
        let values =
            OutputValue::in_state(outputs.clone().map(|output| &output.value), circuit, state);
        outputs.map(|output| output.name.clone()).zip(values).collect()
    }

    fn evidence(
        &self,
        side: usize,
        runs: &Difference,
        is_shortest: bool,
    ) -> Result<(Trace, Parting), NoTrace> {
        let inputs = self.alphabet.inputs.iter().filter(|_| !runs.extra.inputs.is_empty());
        let parting = Parting {
            is_of_new: side == 1,
            files: [side, 1 - side].map(|side| self.operands[side].file.to_owned()),
            is_shortest,
            inputs: inputs
                .filter_map(|input| input.text(&runs.letter[input.bits.clone()]))
                .collect(),
            shown: self.observation(side, runs.extra.last()),
            alternatives: runs
                .alternatives
                .iter()
                .map(|state| self.observation(1 - side, state))
                .collect(),
            has_more_alternatives: runs.has_more_alternatives,
            other: self.replayed(1 - side, &runs.other, PLAIN_RUN)?,
        };
        Ok((self.replayed(side, &runs.extra, PLAIN_RUN)?, parting))
    }

    fn warn_of_deadlock(
        &mut self,
        found: Result<Option<Result<Difference, NoRun>>, Stop>,
    ) -> Result<(), Refusal> {
        let [old, new] = self.operands.each_ref().map(|operand| operand.file);
        let claim = format!("{new} can deadlock after a behaviour where {old} cannot");
        let (message, trace) = match found {
            Ok(None) => return Ok(()),
            Ok(Some(run)) => {
                let ending = self.operands[1].network().map_or(PLAIN_RUN, |_| Ending::Deadlock);
                match run
                    .map_err(NoTrace::from)
                    .and_then(|run| self.replayed(1, &run.extra, ending))
                {
                    Ok(trace) => (claim, Some(trace)),
                    Err(no_trace) => no_trace.into_obstacle().map(|_| (claim, None))?,
                }
            }
            Err(Stop::Effort) => {
                (format!("it would take too long to find out whether {claim}"), None)
            }
            Err(stop) => (format!("it is not known whether {claim}: {stop}"), None),
        };
        let diagnostic =
            Diagnostic { severity: Severity::Warning, ..Diagnostic::about_file(message) };
        let caption = Some(format!("A run of {new} that leads there"));
        self.outcome.notices.push(Notice { diagnostic, trace, caption });
        Ok(())
    }
}
