//! Assembles the engines' answers into the outcome of a check.

use super::largeness::why_large;
use super::outcome::{Computed, Notice, Outcome, PropertyResult, Size};
use super::{Engines, Options, PROBE, Subject, time_locks, wording};
use crate::base::limits::Stop;
use crate::engine::Effort;
use crate::engine::answer::{Answer, Caveat, Decision, Obstacle};
use crate::engine::portfolio::{Answers, Solution};
use crate::engine::problem::{Obligation, Obligations};
use crate::model::{Fairness, NO_DEADLOCK, NO_FAULT, NO_TIME_LOCK, Property, Verdict};
use crate::system::{Claim, Dialect};

pub fn undecided(name: &str, formula: &str, fairness: Fairness) -> PropertyResult {
    PropertyResult {
        name: name.to_owned(),
        description: None,
        formula: formula.to_owned(),
        fairness,
        expected: Verdict::Holds,
        verdict: Verdict::Unknown,
        reason: None,
        stop: None,
        needs_fair_choice: false,
        vacuous: None,
        counterexamples: Vec::new(),
        failing_starts: None,
        unreduced: None,
        equivalence: None,
        parting: None,
        mismatch: None,
        sentence: None,
        tree: None,
        subformulas: Vec::new(),
        denies_vacuity: false,
    }
}

fn no_fault() -> PropertyResult {
    undecided(NO_FAULT, "no step is a fault", Fairness::None)
}

fn undecided_property<A>(property: &Property<A>) -> PropertyResult {
    PropertyResult {
        description: property.description.clone(),
        sentence: property.sentence.clone(),
        expected: property.expected,
        ..undecided(&property.name, &property.text, property.fairness)
    }
}

/// The outcome for a model that hit a limit before it had become a system.
pub fn stopped_while_lowering<'a, A: 'a>(
    properties: impl Iterator<Item = &'a Property<A>>,
    stop: Stop,
) -> Outcome {
    let unknown = |property| PropertyResult {
        reason: Some(stop.to_string()),
        stop: Some(stop),
        ..undecided_property(property)
    };
    let answers = properties.map(unknown).collect();
    Outcome { answers, stop: Some(stop), ..Outcome::default() }
}

struct Conclusion<'a> {
    subject: Subject<'a>,
    options: &'a Options<'a>,
    answers: Answers,
    stop: Option<Stop>,
    deciders: Vec<(String, String)>,
}

impl Conclusion<'_> {
    fn take(&mut self, obligation: Obligation) -> Option<Answer> {
        self.answers.take(obligation).map(|post| post.answer)
    }

    /// Why an obligation has no answer. Beside other members, an engine leaves open what it does not
    /// support, which shows only where there are no BDDs to take it.
    fn why_open(&self) -> Option<Stop> {
        let Engines { bdd, mdd, .. } = &self.options.engines;
        let lacks_bdds = self.subject.system.net.is_some() || bdd.is_empty() && !mdd.is_empty();
        self.stop.or(lacks_bdds.then_some(Stop::Unsupported))
    }

    /// Like [`Conclusion::take`], and records under `name` which engine gave the answer.
    fn take_as(&mut self, name: &str, obligation: Obligation) -> Option<Answer> {
        let post = self.answers.take(obligation)?;
        if post.answer.verdict().is_some()
            || matches!(post.answer, Answer::Count(_) | Answer::Distance(_))
        {
            self.deciders.push((name.to_owned(), post.engine.to_string()));
        }
        Some(post.answer)
    }

    fn decided(
        &mut self,
        mut result: PropertyResult,
        obligation: Obligation,
        premises: &str,
    ) -> PropertyResult {
        let decision = match self.take_as(&result.name, obligation) {
            Some(Answer::Decision(decision)) => *decision,
            answer => {
                let stop = answer.and_then(|answer| answer.stop()).or(self.why_open());
                result.reason = result.reason.or(stop.map(|stop| stop.to_string()));
                return PropertyResult { stop, ..result };
            }
        };
        let lacks_trace = self.options.traces
            && decision.verdict == Verdict::Fails
            && decision.counterexamples.is_empty();
        let stopped = self.stop.filter(|_| lacks_trace).map(Obstacle::Stopped).map(Caveat::NoTrace);
        let caveat = decision.caveat.or(stopped);
        let fault = decision.counterexamples.iter().find_map(|run| run.trace.fault.as_ref());
        let fault = fault.map(|fault| {
            let place = self.subject.sources.locate(fault.span);
            format!("{}:{}: {}", place.file, place.line, fault.message)
        });
        PropertyResult {
            verdict: decision.verdict,
            reason: fault
                .or_else(|| decision.counterexamples.iter().find_map(wording::open_loop))
                .or(caveat.map(wording::reason)),
            stop: caveat.and_then(Caveat::stop),
            vacuous: decision.is_vacuous.then(|| premises.to_owned()),
            needs_fair_choice: decision.needs_fair_choice,
            counterexamples: decision.counterexamples,
            tree: decision.tree,
            ..result
        }
    }

    fn result_of(&mut self, claim: &Claim) -> PropertyResult {
        let Claim { number, property, premises, unsupported, .. } = claim;
        let blank = PropertyResult { reason: unsupported.clone(), ..undecided_property(property) };
        let mut result = self.decided(blank, Obligation::Property(*number), premises);
        if let Some(Answer::FailingStarts(starts)) = self.take(Obligation::FailingStarts(*number)) {
            result.failing_starts = Some(starts);
        }
        if let Some(Answer::Subformulas(rows)) = self.take(Obligation::Subformulas(*number)) {
            result.subformulas = rows;
        }
        result
    }

    fn no_time_lock(&self, decision: Option<Decision>) -> PropertyResult {
        let blank = undecided(NO_TIME_LOCK, time_locks::MEANING, Fairness::None);
        let Some(Decision { verdict, caveat, mut counterexamples, .. }) = decision else {
            let reason = self.stop.map(|stop| stop.to_string());
            return PropertyResult { reason, stop: self.stop, ..blank };
        };
        counterexamples.retain(|_| self.options.traces);
        PropertyResult { verdict, reason: caveat.map(wording::reason), counterexamples, ..blank }
    }

    /// A time-lock cuts off runs, so nothing else is decided. That includes `no-deadlock`.
    fn with_time_lock(mut self, decision: Option<Decision>, effort: Effort) -> Outcome {
        let system = self.subject.system;
        let claims = system.specification.claims.iter();
        let mut answers = Vec::from_iter(claims.map(|claim| undecided_property(&claim.property)));
        let mut built_in = answers.iter().take_while(|answer| answer.name == NO_DEADLOCK).count();
        if system.behaviour.fault.is_some() {
            answers.insert(built_in, no_fault());
            built_in += 1;
        }
        for answer in &mut answers {
            answer.reason = Some(format!("`{NO_TIME_LOCK}` fails"));
        }
        answers.insert(built_in, self.no_time_lock(decision));
        let size = Size { states: None, depth: None, deadlocks: None, ..self.size() };
        Outcome { answers, size: Some(size), effort, ..Outcome::default() }
    }

    fn size(&mut self) -> Size {
        let variables = &self.subject.system.variables;
        let parts = match self.subject.system.dialect {
            Dialect::Machines(_) => (variables.machines, "machine".to_owned()),
            Dialect::Program => (variables.state.len(), "variable".to_owned()),
        };
        let mut size = match self.subject.system.net {
            None => Size { parts, all_states: variables.all_states(), ..Size::default() },
            net => Size { net, ..Size::default() },
        };
        if let Some(Answer::Count(states)) =
            self.take_as("the count of states", Obligation::ReachableStates)
        {
            size.states = Some(states);
        }
        if let Some(Answer::Count(deadlocks)) = self.take(Obligation::Deadlocks) {
            size.deadlocks = Some(deadlocks);
        }
        if let Some(Answer::Depth(depth)) = self.take(Obligation::Depth) {
            size.depth = Some(depth);
        }
        size
    }
}

pub fn conclude(subject: Subject<'_>, options: &Options<'_>, solution: Solution) -> Outcome {
    let (system, Solution { answers, stop, effort }) = (subject.system, solution);
    let has_fatal_defect = answers.has_fatal_defect();
    let mut conclusion = Conclusion { subject, options, answers, stop, deciders: Vec::new() };
    let (mut notices, mut well_formed) = (Vec::new(), conclusion.take(Obligation::WellFormed));
    let time_lock = well_formed.as_mut().and_then(|answer| time_locks::decision(subject, answer));
    if time_lock.as_ref().is_some_and(|decision| decision.verdict == Verdict::Fails) {
        return conclusion.with_time_lock(time_lock, effort);
    }
    for answer in [well_formed, conclusion.take(Obligation::StuckMachines)] {
        if let Some(Answer::Defects(defects)) = answer {
            notices
                .extend(defects.into_iter().map(|defect| wording::notice(defect, subject.sources)));
        }
        if has_fatal_defect {
            return Outcome { notices, ..Outcome::default() };
        }
    }

    let claims = &system.specification.claims;
    let (built_in, written) = claims
        .split_at(claims.iter().take_while(|claim| claim.property.name == NO_DEADLOCK).count());
    let mut results: Vec<_> = built_in.iter().map(|claim| conclusion.result_of(claim)).collect();
    if system.behaviour.fault.is_some() {
        results.push(conclusion.decided(no_fault(), Obligation::NoFault, ""));
    }
    if system.behaviour.can_have_time_lock() {
        let is_cut_short =
            |result: &PropertyResult| result.name == NO_FAULT && result.verdict == Verdict::Fails;
        let decision = match results.iter().any(is_cut_short) {
            true => Some(Decision::unknown(Caveat::CutShortByFaults)),
            false => time_lock,
        };
        results.push(conclusion.no_time_lock(decision));
    }
    results.extend(written.iter().map(|claim| conclusion.result_of(claim)));
    let mut computes = Vec::new();
    for (position, distance) in system.specification.distances.iter().enumerate() {
        let (steps, run) = match conclusion.take_as(&distance.name, Obligation::Distance(position))
        {
            Some(Answer::Distance(measured)) => (Ok(measured.steps), measured.run),
            _ => (Err(stop.unwrap_or(Stop::Cancelled)), None),
        };
        let obstacle = run.as_ref().and_then(|run| run.as_ref().err().copied());
        computes.push(Computed {
            name: distance.name.clone(),
            formula: distance.text.clone(),
            steps,
            run: run.and_then(Result::ok),
            untraced: obstacle.map(|obstacle| wording::reason(Caveat::NoTrace(obstacle))),
        });
    }

    let inexact = conclusion.answers.get(Obligation::Deadlocks).and_then(|post| post.answer.stop());
    let mut growth = None;
    if let Some(Answer::Unbounded(proof)) =
        conclusion.answers.get(Obligation::ReachableStates).map(|post| &post.answer)
    {
        let (reason, notice) = wording::growth((**proof).clone(), subject.sources);
        let undecided = results.iter_mut().filter(|result| result.stop == Some(Stop::Unbounded));
        undecided.for_each(|result| result.reason = Some(reason.clone()));
        notices.push(notice);
        growth = Some(reason);
    }
    let unbounded = growth.as_ref().map(|_| Stop::Unbounded);
    let why_uncounted = stop.or(inexact).or(unbounded).or(conclusion.why_open());
    let size = conclusion.size();
    let lacks_a_count = size.states.is_none() || size.deadlocks.is_none();
    let is_open = |claim: &&Claim| {
        results
            .iter()
            .any(|result| result.name == claim.property.name && result.verdict == Verdict::Unknown)
    };
    if matches!(stop, Some(Stop::Time | Stop::Memory)) && !options.engines.bdd.is_empty() {
        let open = claims.iter().filter(|claim| claim.property.name != PROBE).filter(is_open);
        let listed_timers = match conclusion.take(Obligation::ListedTimers) {
            Some(Answer::Variables(names)) => names,
            _ => Vec::new(),
        };
        notices.extend(
            why_large(system, &Vec::from_iter(open), &listed_timers, options).map(Notice::from),
        );
    }
    Outcome {
        notices,
        uncounted: why_uncounted.filter(|_| options.count && lacks_a_count),
        growth,
        size: Some(size),
        answers: results,
        computes,
        stop,
        effort,
        deciders: conclusion.deciders,
        ..Outcome::default()
    }
}

/// The outcome for a model that no engine was run on.
pub fn unchecked(subject: Subject<'_>, options: &Options<'_>, stop: Option<Stop>) -> Outcome {
    let answers = Answers::new(&Obligations::new());
    conclude(subject, options, Solution { answers, stop, effort: Effort::default() })
}
