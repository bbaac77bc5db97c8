//! A check by the explicit engine. Its search decides invariants as it goes. All else is decided on
//! the graph that the search has found, by the same session as for BDDs.

use std::time::Instant;

use super::evidence::broken_evidence;
use super::sanity::{cut_short_by_faults, unmet_assumption};
use super::session::{Session, Start};
use super::undecided::{blank, completed};
use super::walk::MOST_TRACE_STEPS;
use super::{Answer, Counterexample, Notice, Options, Outcome, Shows, Strategy, Subject, goals};
use crate::base::limits::{Limits, Stop};
use crate::base::{Diagnostic, Severity, Sources};
use crate::engine::explicit;
use crate::engine::explicit::store::{Kind, store};
use crate::engine::explicit::{
    ExplicitGraph, Findings, Halt, Rules, Search, SearchTuning, StoredGraph, StoredGraphReplay,
    Targets,
};
use crate::engine::graph::Graph;
use crate::model::semantics::{Ending, NetworkRun, replay_of, replay_states};
use crate::model::{
    Atom, Fairness, Formula, Guard, NO_DEADLOCK, Network, Operator, Property, Verdict, signals_in,
};
use crate::system::explicit::{Facts, label, needs_edge_fairness};

/// The work that may go into the graph of a small model whose verdicts are known without it.
const SPLITS_FOR_EXTRAS: u64 = 200_000;

#[derive(Clone, Copy)]
pub struct Explicit {
    pub store: Kind,
    /// The memory that a store which sizes itself is to take.
    pub room: u64,
    pub tuning: SearchTuning,
}

/// Whether the explicit engine decides all properties, and at little cost for each edge.
pub fn suits_the_explicit_engine(model: &Network) -> bool {
    const MOST_ACTIONS: usize = 32;
    let is_affordable = |formula: &Formula<Atom>| {
        let has_copies = formula.any(&|own| {
            matches!(own.operator(), Some(Operator::AllStates(_) | Operator::SomeState(_)))
        });
        !has_copies
            && signals_in([formula]).iter().filter(|&&id| model.signals[id].is_input).count() <= 4
    };
    if needs_edge_fairness(model, &model.properties)
        || model.inputs().count() > MOST_ACTIONS
        || !model.properties.iter().all(|own| is_affordable(&own.formula))
    {
        return false;
    }
    let (system, _) = label(model, &[], &Vec::from_iter(0..model.properties.len()));
    let mut plan = super::Plan::new(&system.circuit);
    let are_planned = system
        .specification
        .claims
        .iter()
        .all(|own| plan.formula(&own.property.formula, own.property.fairness).is_ok());
    are_planned && plan.memory_bits < explicit::MOST_MEMORY_BITS - 2
}

/// For `AG p`: what breaks it, and then what keeps it from being vacuous.
fn watches_for(model: &Network, property: &Property<Atom>) -> Option<[Guard; 2]> {
    let path = property
        .formula
        .operands()
        .first()
        .filter(|_| property.formula.operator() == Some(Operator::AllPaths))?;
    let body = path.operands().first().filter(|own| {
        path.operator() == Some(Operator::Globally(None))
            && crate::model::compiled_guard::GuardCompiler::can_compile(own)
    })?;
    // Whether a state is a deadlock is known only after its steps.
    let tests_inputs = signals_in([body]).iter().any(|&id| model.signals[id].is_input);
    let premises: Vec<Guard> = property.formula.premises().into_iter().cloned().collect();
    let premise = if premises.is_empty() {
        Formula::constant(true)
    } else {
        Formula::Apply(Operator::Or, premises)
    };
    (!tests_inputs || !body.atoms().any(|own| *own == Atom::Deadlock))
        .then(|| [body.clone().under(Operator::Not), premise])
}

struct Checker<'a> {
    model: &'a Network,
    subject: Subject<'a>,
    options: &'a Options<'a>,
    search: Search<'a>,
    /// By property: the first of its two watches.
    watches: Vec<Option<usize>>,
    /// Why the search does not show that nothing else is reachable.
    doubt: Option<String>,
    outcome: Outcome,
}

impl Checker<'_> {
    fn fail(
        &mut self,
        answer: &mut Answer,
        shows: Shows,
        run: impl FnOnce(&Search<'_>) -> explicit::Result<Option<NetworkRun>>,
    ) -> explicit::Result<()> {
        answer.verdict = Verdict::Fails;
        if self.options.traces {
            match run(&self.search)?
                .map(|run| replay_states(self.model, run, shows.ending(answer.fairness)))
            {
                Some(Ok(trace)) => {
                    answer.add(Counterexample { trace, shows }, self.subject.sources)
                }
                Some(Err(mismatch)) => self.outcome.notices.push(broken_evidence(&mismatch).into()),
                None => {
                    answer.reason = Some(format!(
                        "no trace: a run would be longer than {MOST_TRACE_STEPS} steps"
                    ))
                }
            }
        }
        Ok(())
    }

    fn refuse_blocked(&mut self, position: u64) -> explicit::Result<()> {
        let blamed = self.search.unmet_assumption(position)?;
        let place =
            self.model.assumptions.get(blamed).map(|own| self.subject.sources.locate(own.span));
        let run = self.search.run_to_state(position, MOST_TRACE_STEPS)?;
        let trace =
            run.and_then(|run| replay_states(self.model, run, Ending::Plain(Fairness::None)).ok());
        self.outcome.notices.push(Notice {
            diagnostic: Diagnostic::new(Severity::Error, unmet_assumption(blamed), place),
            trace,
        });
        Ok(())
    }

    /// Gives the verdicts that the search alone supports.
    fn judge(&mut self, no_fault: &mut Option<Answer>) -> explicit::Result<()> {
        let (Findings { fault, blocked, hits: sightings, .. }, is_complete) =
            (self.search.findings.clone(), self.search.is_complete);
        if let Some(position) = blocked {
            return self.refuse_blocked(position);
        }
        let doubt = self.doubt.clone();
        let settle = |answer: &mut Answer| match &doubt {
            _ if !is_complete => {}
            Some(doubt) => answer.reason = Some(doubt.clone()),
            None if fault.is_some() => answer.reason = Some(cut_short_by_faults()),
            None => answer.verdict = Verdict::Holds,
        };
        match (no_fault, fault) {
            (Some(answer), Some(position)) => {
                self.fail(answer, Shows::Fault, |own| own.run_to_fault(position, MOST_TRACE_STEPS))?
            }
            (None, Some(_)) => self
                .outcome
                .notices
                .push(broken_evidence("a model that cannot fault has a fault").into()),
            (own, None) => own.iter_mut().for_each(settle),
        }
        let mut answers = std::mem::take(&mut self.outcome.answers);
        for ((answer, watch), claim) in answers
            .iter_mut()
            .zip(self.watches.clone())
            .zip(&self.subject.system.specification.claims)
        {
            let Some(watch) = watch else { continue };
            if let Some(position) = sightings[watch] {
                let shows = if claim.property.span.is_none() && answer.name == NO_DEADLOCK {
                    Shows::Deadlock
                } else {
                    Shows::Violation
                };
                self.fail(answer, shows, |own| {
                    own.run_to_target(watch, position, MOST_TRACE_STEPS)
                })?;
            } else {
                settle(answer);
                answer.vacuous = (answer.verdict == Verdict::Holds
                    && sightings[watch + 1].is_none())
                .then(|| claim.premises.clone());
            }
        }
        self.outcome.answers = answers;
        Ok(())
    }
}

fn on_the_graph(
    rules: &Rules<'_>,
    facts: &Facts,
    checker: &Checker<'_>,
    goals: &super::Goals<'_>,
    limits: &Limits,
) -> explicit::Result<Outcome> {
    checker.options.progress.inspect(|say| say("listing the steps"));
    let (listing, system) =
        (StoredGraph::new(rules, facts, &checker.search, limits)?, checker.subject.system);
    let graph = ExplicitGraph::new(&listing, &system.circuit, system.behaviour.fault, limits)?;
    let subject = Subject { model: &StoredGraphReplay(&listing), ..checker.subject };
    let start = Start {
        reached: Some(graph.everything()),
        strategy: &Strategy::first(),
        hand_on: &|_| Ok(()),
    };
    Ok(Session::new(
        &graph,
        subject,
        goals,
        &Options { count: false, depth: false, ..checker.options.clone() },
    )
    .run(start, |_| Ok(())))
}

/// Keeps what the search found where the graph's session did not get that far.
fn joined(searched: Outcome, mut listed: Outcome) -> Outcome {
    for (own, earlier) in listed.answers.iter_mut().zip(searched.answers) {
        let lacks_a_trace = own.counterexamples.is_empty() && !earlier.counterexamples.is_empty();
        if own.verdict == Verdict::Unknown && earlier.verdict != Verdict::Unknown || lacks_a_trace {
            *own = earlier;
        }
    }
    listed.notices.extend(searched.notices);
    Outcome { size: listed.size.and(searched.size), effort: searched.effort, ..listed }
}

fn refusal(halt: Halt, sources: &Sources) -> Result<Stop, Diagnostic> {
    match halt {
        Halt::Stopped(stop) => Ok(stop),
        Halt::Invalid(fault) => {
            Err(Diagnostic::new(Severity::Error, fault.message, Some(sources.locate(fault.span))))
        }
        Halt::Disk(error) => Err(Diagnostic::error(format!(
            "cannot keep the states in {}: {error}",
            std::env::temp_dir().display()
        ))
        .with_help(Some("free some space there, or name another folder in TMPDIR".to_owned()))),
    }
}

/// It runs on the present thread pool.
pub fn check_explicitly(
    model: &Network,
    sources: &Sources,
    explicit: Explicit,
    options: &Options<'_>,
    limits: &Limits,
) -> Result<Outcome, Diagnostic> {
    let started = Instant::now();
    let fields =
        model.unbounded_fields().map_err(|error| crate::system::infinity(sources, &error))?;
    let ((system, facts), rules, replay) = (
        label(model, &fields, &Vec::from_iter(0..model.properties.len())),
        Rules::new(model, &fields),
        replay_of(model),
    );
    let subject = Subject { system: &system, model: &*replay, sources };
    let goals = match goals(subject, options) {
        Ok(goals) => goals,
        Err(notices) => return Ok(Outcome { notices, ..Outcome::default() }),
    };
    let mut guards: Vec<Guard> = Vec::new();
    let watch = |property| {
        watches_for(model, property).map(|pair| {
            guards.extend(pair);
            guards.len() - 2
        })
    };
    let firsts: Vec<Option<usize>> = model.properties.iter().map(watch).collect();
    let watches = Targets::new(&rules, &guards);
    let (mut search, mut store) = (
        Search::new(&rules, &watches, explicit.tuning),
        store(explicit.store, &rules, &watches, explicit.room),
    );

    let may_stop = !options.count
        && model.assumptions.is_empty()
        && model.constraints.is_empty()
        && !firsts.is_empty();
    let is_enough = |found: &Findings| {
        may_stop
            && (found.fault.is_some() || system.behaviour.fault.is_none())
            && firsts.iter().all(|own| own.is_some_and(|watch| found.hits[watch].is_some()))
    };
    let progress = |states: u64, levels: u64| {
        _ = options
            .progress
            .inspect(|say| say(&format!("exploring: {states} states so far, {levels} levels")))
    };
    let stop = search
        .run(&mut *store, limits, &is_enough, &progress)
        .err()
        .map(|halt| refusal(halt, sources))
        .transpose()?;
    let (states, is_swept) = (search.log.len(), model.extension.progress.is_some());
    let doubt = store.risk(states).map(|risk| {
        format!("no error was found, but this store may miss a state; the chance that it did is about {}", if risk < 0.01 { format!("{risk:.1e}") } else { format!("{risk:.2}") })
    });
    let (mut outcome, mut no_fault) = blank(subject);
    if let Some(size) =
        outcome.size.as_mut().filter(|_| search.is_complete && doubt.is_none() && !store.repeats())
    {
        (size.states, size.deadlocks) =
            (Some(states.into()), Some(search.findings.deadlocks.into()));
        size.depth = (!is_swept).then_some(search.levels - 1);
    }
    let (bytes, packed) = (store.bytes() as f64 / states.max(1) as f64, rules.packing.size.bytes);
    outcome.effort.strategy = format!(
        "explicit search of {states} states, {packed} bytes packed and {bytes:.1} in the store"
    );
    outcome.effort.phases.push(("search".to_owned(), started.elapsed()));
    let is_listable = search.is_complete && doubt.is_none() && !is_swept;
    let uncounted = (search.is_complete && options.count && (doubt.is_some() || store.repeats()))
        .then_some(Stop::Inexact);
    drop(store);

    let needs_more = firsts.contains(&None) || !model.constraints.is_empty() || options.explain;
    let wants_more = needs_more || states <= explicit.tuning.small;
    if !model.constraints.is_empty() && search.is_complete && !is_listable {
        let message = "whether every state has a fair run is not checked, since a lossy store or a sweep does not keep the graph";
        outcome.notices.push(Diagnostic::new(crate::base::Severity::Warning, message, None).into());
    }
    let mut checker = Checker { model, subject, options, search, watches: firsts, doubt, outcome };
    let stop = stop.or(checker
        .judge(&mut no_fault)
        .err()
        .map(|halt| refusal(halt, sources))
        .transpose()?);
    if checker.search.is_complete && !is_listable {
        let open =
            checker.outcome.answers.iter_mut().zip(&checker.watches).filter(|own| own.1.is_none());
        open.for_each(|own| {
            own.0.reason = Some(
                "it needs the whole graph, which a lossy store or a sweep does not keep".to_owned(),
            )
        });
    }
    let limits = if needs_more { limits.clone() } else { limits.allowing(SPLITS_FOR_EXTRAS) };
    let listed = (is_listable && wants_more)
        .then(|| on_the_graph(&rules, &facts, &checker, &goals, &limits));
    let (listed, stop) = match listed.transpose().map_err(|halt| refusal(halt, sources)) {
        Ok(listed) => (listed, stop),
        Err(Ok(Stop::Cancelled)) => (None, stop),
        Err(halt) => (None, Some(halt?)),
    };
    let mut outcome = completed(checker.outcome, no_fault, subject, options, stop);
    outcome.uncounted = outcome.uncounted.or(uncounted);
    if let Some(listed) = listed {
        let searching: std::time::Duration = outcome.effort.phases.iter().map(|own| own.1).sum();
        outcome.effort.phases.push(("the graph".to_owned(), started.elapsed() - searching));
        outcome = joined(outcome, listed);
    }
    Ok(if outcome.has_errors() {
        Outcome { notices: outcome.notices, ..Outcome::default() }
    } else {
        outcome
    })
}
