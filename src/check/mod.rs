//! From claims to verdicts and evidence. It turns the claims into obligations, runs a portfolio of
//! engines on them, and assembles their answers into an [`Outcome`]. It prints nothing.

pub mod analysis;
pub mod compare;
mod conclude;
mod conformance;
pub mod coverage;
mod engines;
mod largeness;
mod obligations;
mod outcome;
mod play;
mod reduced;
mod solved;
mod subformulas;
pub mod test_log;
mod time_locks;
pub mod trimming;
mod undefined_predicates;
mod wording;

use std::sync::{Mutex, OnceLock, PoisonError};

use conclude::conclude;
pub use conclude::stopped_while_lowering;
pub use conformance::{ConformRequest, ConformingModel, halted};
pub use engines::Engines;
pub use outcome::{
    Comparison, Computed, Conformance, Coverage, CoveringLog, FaultyCell, Mismatch, Notice,
    Observation, Outcome, Parting, PropertyResult, Size,
};
pub use play::{Play, play};
pub use reduced::{check_phases, check_reduced, refute_assumptions};
pub use solved::solve_measures;
pub use subformulas::{SubformulaReport, evaluate_subformulas};
pub use undefined_predicates::{PROBE, Probes};
pub use wording::ignored_fault;

use crate::base::limits::{Limits, Result};
pub use crate::base::rounded;
use crate::base::{Diagnostic, Severity, Sources};
use crate::engine::Engine;
use crate::engine::bdd::package::Bdd;
use crate::engine::bdd::{BddEngine, FollowUp, SymbolicGraph};
pub use crate::engine::evidence::{
    AttainingRun, Because, Branch, Counterexample, FailingStarts, Game, GameTurn, Position, Shows,
    Steps, Subformula,
};
use crate::engine::explicit::{ExplicitEngine, ExplicitSettings, LabelledModel};
use crate::engine::fixpoint::{Checker, uncheckable_claims};
use crate::engine::mdd::MddSlices;
use crate::engine::portfolio::{Portfolio, Schedule, ScheduledEngine, Solution, USUAL_TURN};
pub use crate::engine::problem::UndecidedListener;
use crate::engine::problem::{Obligation, Priority, Problem, WantedEvidence};
use crate::engine::slicing::SlicingEngine;
use crate::engine::unbounded::UnboundedNetEngine;
use crate::model::semantics::{Replay, replay_of};
use crate::model::{Fairness, Network};
use crate::system::transform::Transformation;
use crate::system::{ReplayByEdges, System};

/// A system, with the model that it was lowered from and that model's text.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub system: &'a System,
    pub model: &'a (dyn Replay + Sync),
    pub sources: &'a Sources,
}

#[derive(Clone)]
pub struct Options<'a> {
    /// Explore everything, even when every verdict is known.
    pub count: bool,
    /// Spend longer on finding the depth.
    pub depth: bool,
    pub traces: bool,
    /// Give evidence for true properties too.
    pub witnesses: bool,
    /// Count the states of each subformula. It needs `count`.
    pub explain: bool,
    pub engines: Engines<'a>,
    pub threads: usize,
    /// Receives a line now and then that says what is going on.
    pub progress: Option<&'a (dyn Fn(&str) + Sync)>,
    pub on_undecided: Option<UndecidedListener<'a>>,
}

impl<'a> Options<'a> {
    /// Verdicts with their counterexamples and nothing more, on one thread.
    pub fn plain(engines: Engines<'a>) -> Self {
        let (count, depth, witnesses, explain) = Default::default();
        Options {
            count,
            depth,
            traces: true,
            witnesses,
            explain,
            engines,
            threads: 1,
            progress: None,
            on_undecided: None,
        }
    }
}

/// Further work on a model whose reachable states are known. It adds what it finds to a `T`.
pub type OnReachable<'a, T> =
    &'a (dyn Fn(&Checker<'_, SymbolicGraph<'_>>, &Bdd, &mut T) -> Result<()> + Sync);

pub fn check(subject: Subject<'_>, options: &Options<'_>, limits: &Limits) -> Outcome {
    check_transformed(subject, &[], options, limits)
}

/// `subject.system` is the result of `transformations`, and `subject.model` is the original.
fn check_transformed(
    subject: Subject<'_>,
    transformations: &[&dyn Transformation],
    options: &Options<'_>,
    limits: &Limits,
) -> Outcome {
    pose(subject, transformations, options, false, |problem| {
        run_portfolio(problem, &[], options, limits)
    })
}

/// Checks, and then runs `on_reachable`. Several engines may try, and the one that finishes first
/// gives the `T`.
pub fn check_and_then<T: Default + Send>(
    subject: Subject<'_>,
    options: &Options<'_>,
    limits: &Limits,
    on_reachable: OnReachable<'_, T>,
) -> (Outcome, T) {
    let results: Vec<Mutex<T>> = options.engines.bdd.iter().map(|_| Mutex::default()).collect();
    let lock = |member: usize| results[member].lock().unwrap_or_else(PoisonError::into_inner);
    let follow_up_of = |member: usize| {
        move |checker: &Checker<'_, SymbolicGraph<'_>>, reached: &Bdd| {
            let mut result = lock(member);
            *result = T::default();
            on_reachable(checker, reached, &mut result)
        }
    };
    let closures: Vec<_> = (0..results.len()).map(follow_up_of).collect();
    let follow_ups: Vec<FollowUp<'_>> = closures.iter().map(|closure| closure as _).collect();
    let mut finisher = None;
    let outcome = pose(subject, &[], options, true, |problem| {
        let solution = run_portfolio(problem, &follow_ups, options, limits);
        finisher = solution.answers.get(Obligation::FollowUp).map(|post| post.member);
        solution
    });
    (outcome, finisher.map(|member| std::mem::take(&mut *lock(member))).unwrap_or_default())
}

fn labelled(model: &Network, sources: &Sources) -> Result<LabelledModel, Diagnostic> {
    LabelledModel::new(model).map_err(|error| crate::system::not_finite_error(sources, &error))
}

/// Checks with engines that need no circuit, such as those of [`Engines::without_circuit`].
pub fn check_without_circuit(
    model: &Network,
    sources: &Sources,
    options: &Options<'_>,
    limits: &Limits,
) -> Result<Outcome, Diagnostic> {
    let system = &labelled(model, sources)?.system;
    Ok(check(Subject { system, model: &*replay_of(model), sources }, options, limits))
}

/// Checks with the explicit engine alone, on the present thread pool. It takes a model whose
/// variables have no bounds, which cannot be lowered to a circuit.
pub fn check_explicitly(
    model: &Network,
    sources: &Sources,
    settings: ExplicitSettings,
    options: &Options<'_>,
    limits: &Limits,
) -> Result<Outcome, Diagnostic> {
    let labelled = labelled(model, sources)?;
    let subject = Subject { system: &labelled.system, model: &*replay_of(model), sources };
    let engine = ExplicitEngine { model, labelled: Some(&labelled), settings };
    let mut members = vec![ScheduledEngine { engine: &engine, schedule: Schedule::FIRST }];
    let unbounded = UnboundedNetEngine::of(model);
    members.extend(
        unbounded
            .iter()
            .map(|engine| ScheduledEngine { engine, schedule: UnboundedNetEngine::SCHEDULE }),
    );
    let portfolio = Portfolio { members: &members, threads: options.threads, turn: USUAL_TURN };
    Ok(pose(subject, &[], options, false, |problem| portfolio.solve(problem, limits)))
}

/// States the problem, has `solve` solve it, and concludes.
fn pose(
    subject: Subject<'_>,
    transformations: &[&dyn Transformation],
    options: &Options<'_>,
    has_follow_up: bool,
    solve: impl FnOnce(Problem<'_>) -> Solution,
) -> Outcome {
    let Subject { system, model, sources } = subject;
    let mut notices: Vec<Notice> = Vec::new();
    for (claim, why) in uncheckable_claims(system) {
        let message = format!("`{}` cannot be checked: {}", claim.property.name, why.0);
        let place = claim.property.span.map(|span| sources.locate(span));
        notices.push(Diagnostic::new(Severity::Error, message, place).into());
    }
    if !notices.is_empty() {
        return Outcome { notices, ..Outcome::default() };
    }
    let mut obligations = obligations::obligations(system, options, !transformations.is_empty());
    obligations.extend(has_follow_up.then_some((Obligation::FollowUp, Priority::Required)));
    let claims = system.specification.claims.iter();
    let fairness_in_use: Vec<Fairness> = claims.map(|claim| claim.property.fairness).collect();
    let problem = Problem {
        system,
        obligations: &obligations,
        evidence: WantedEvidence {
            counterexamples: options.traces,
            witnesses: options.witnesses,
            runs_to_warnings: options.traces,
        },
        model: &ReplayByEdges { circuit: &system.circuit, edges: &system.named_edges, model },
        transformations,
        fairness_in_use: &fairness_in_use,
        needs_fair_runs: system.specification.needs_fair_runs(),
        progress: options.progress,
        on_undecided: options.on_undecided,
    };
    let outcome = conclude(subject, options, solve(problem));
    if has_follow_up { outcome.with_time_lock_as_error() } else { outcome }
}

/// `follow_ups` has one entry for each BDD strategy, or none.
fn run_portfolio(
    problem: Problem<'_>,
    follow_ups: &[FollowUp<'_>],
    options: &Options<'_>,
    limits: &Limits,
) -> Solution {
    let Engines { bdd, on_slices, least_removed_bits, explicit, zones, turn, .. } =
        &options.engines;
    let shared = OnceLock::new();
    let mut engines: Vec<(Box<dyn Engine + '_>, _)> = Vec::new();
    for (position, strategy) in bdd.iter().enumerate() {
        let mut engine = BddEngine::new(strategy);
        engine.shared = (bdd.len() > 1).then_some(&shared);
        engine.follow_up = follow_ups.get(position).copied();
        engines.push((Box::new(engine), strategy.schedule));
    }
    for strategy in on_slices {
        let engine = SlicingEngine { strategy, least_removed_bits: *least_removed_bits };
        engines.push((Box::new(engine), strategy.schedule));
    }
    for &(engine, schedule) in &options.engines.mdd {
        engines.push((Box::new(engine), schedule));
    }
    for &(engine, schedule) in &options.engines.mdd_on_slices {
        engines.push((Box::new(MddSlices(engine)), schedule));
    }
    for &(engine, schedule) in &options.engines.on_reduced_net {
        engines.push((Box::new(engine), schedule));
    }
    if let Some(engine) = options.engines.unbounded {
        engines.push((Box::new(engine), UnboundedNetEngine::SCHEDULE));
    }
    if let &Some((model, schedule)) = explicit {
        let engine =
            ExplicitEngine { model, labelled: None, settings: ExplicitSettings::default() };
        engines.push((Box::new(engine), schedule));
    }
    if let &Some((engine, schedule)) = zones {
        engines.push((Box::new(engine), schedule));
    }
    if let Some((engine, schedule)) = options.engines.reducing {
        engines.push((Box::new(engine), schedule));
    }
    if let Some((engine, schedule)) = options.engines.induction {
        engines.push((Box::new(engine), schedule));
    }
    if let Some((engine, schedule)) = options.engines.reduced_search {
        engines.push((Box::new(engine), schedule));
    }
    let members: Vec<ScheduledEngine<'_>> = engines
        .iter()
        .map(|(engine, schedule)| ScheduledEngine { engine: &**engine, schedule: *schedule })
        .collect();
    Portfolio { members: &members, threads: options.threads, turn: *turn }.solve(problem, limits)
}
