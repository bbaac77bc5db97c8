//! From formulas to verdicts and evidence. It prints nothing.

pub mod analysis;
mod backward;
mod distance;
mod evaluate;
mod evidence;
mod explore;
mod fair;
mod game;
mod goals;
mod inquiry;
mod lasso;
mod listed;
mod outcome;
mod outline;
mod paths;
mod plan;
mod play;
mod race;
mod reduced;
mod sanity;
mod session;
mod strategy;
mod tableau;
mod tree;
mod undecided;
mod walk;
mod witness;

use std::time::Instant;

pub use evaluate::Evaluator;
use explore::Baton;
use goals::Goals;
pub use inquiry::{Inquiry, inquire};
pub use listed::{Explicit, check_explicitly, suits_the_explicit_engine};
pub use outcome::{
    Answer, Because, Branch, Computed, Counterexample, Effort, FailingStarts, Game, Notice,
    Outcome, Position, Shows, Size, Steps, Subformula, Turn, rounded,
};
pub use plan::Plan;
pub use play::{Play, play};
#[cfg(test)]
pub use race::Terms;
use race::{Attempt, Relay, race};
pub use reduced::{check_phases, check_reduced};
pub use session::Session;
use session::Start;
pub use strategy::Strategy;
pub use walk::{Found, Layers, NoRun, step_forward};

use crate::base::limits::{Limits, Result, Stop, with_stack};
use crate::base::{Diagnostic, Severity, Sources};
use crate::engine::bdd::package::Bdd;
use crate::engine::bdd::{Spare, SymbolicGraph, choose_order, with_symbolic_graph};
use crate::engine::graph::Graph;
use crate::model::Verdict;
use crate::model::semantics::Replay;
use crate::system::System;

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
    pub strategies: Vec<Strategy>,
    pub threads: usize,
    /// Hears now and then what is going on.
    pub progress: Option<&'a (dyn Fn(&str) + Sync)>,
}

/// For the recursion over formulas; the BDDs see to their own.
const STACK_BYTES: usize = 1 << 20;

/// More work on a model whose reachable states are known, with what it has found so far.
pub type Sequel<'a, T> =
    &'a (dyn Fn(&mut Session<'_, SymbolicGraph<'_>>, &mut T) -> Result<()> + Sync);

/// The error has a notice for each claim that cannot be checked.
fn goals<'a>(subject: Subject<'a>, options: &Options<'_>) -> Result<Goals<'a>, Vec<Notice>> {
    let notice = |(claim, why): (&crate::system::Claim, plan::Unfit)| {
        let place = claim.property.span.map(|span| subject.sources.locate(span));
        let message = format!("`{}` cannot be checked: {}", claim.property.name, why.0);
        Diagnostic::new(Severity::Error, message, place).into()
    };
    Goals::new(subject.system, options).map_err(|unfit| unfit.into_iter().map(notice).collect())
}

pub fn check(subject: Subject<'_>, options: &Options<'_>, limits: &Limits) -> Outcome {
    check_and_then(subject, options, limits, &|_, ()| Ok(())).0
}

pub fn check_and_then<T: Default + Send>(
    subject: Subject<'_>,
    options: &Options<'_>,
    limits: &Limits,
    sequel: Sequel<'_, T>,
) -> (Outcome, T) {
    let goals = match goals(subject, options) {
        Ok(goals) => goals,
        Err(notices) => return (Outcome { notices, ..Outcome::default() }, T::default()),
    };
    let attempt = |rival: usize, limits: &Limits, relay: Relay<'_, Baton>| {
        let (strategy, mut found) = (&options.strategies[rival], T::default());
        let Attempt { result, finish } = with_stack(STACK_BYTES, || {
            let sequel =
                &mut |session: &mut Session<'_, SymbolicGraph<'_>>| sequel(session, &mut found);
            attempt(subject, &goals, options, strategy, limits, relay, sequel)
        });
        Attempt { result: (result, found), finish }
    };
    if options.strategies.len() == 1 {
        return attempt(0, limits, Relay::alone()).result;
    }
    let terms: Vec<_> = options.strategies.iter().map(|strategy| strategy.terms).collect();
    race(&terms, options.threads, limits, attempt).unwrap_or_else(|mut unfinished| {
        unfinished.retain(|(outcome, _)| outcome.stop != Some(Stop::Cancelled));
        // The rivals shared the memory. The first may yet finish with all of it.
        if unfinished.iter().all(|(outcome, _)| outcome.stop == Some(Stop::Memory)) {
            unfinished.push(attempt(0, limits, Relay::alone()).result);
        }
        let decided = |(outcome, _): &(Outcome, T)| {
            let answers =
                outcome.answers.iter().filter(|answer| answer.verdict != Verdict::Unknown);
            let is_counted = outcome.size.as_ref().is_some_and(|size| size.states.is_some());
            (outcome.stop.is_none(), answers.count(), is_counted)
        };
        unfinished.into_iter().rev().max_by_key(decided).unwrap_or_default()
    })
}

fn attempt(
    subject: Subject<'_>,
    goals: &Goals<'_>,
    options: &Options<'_>,
    strategy: &Strategy,
    limits: &Limits,
    relay: Relay<'_, Baton>,
    sequel: &mut dyn FnMut(&mut Session<'_, SymbolicGraph<'_>>) -> Result<()>,
) -> Attempt<Outcome> {
    let started = Instant::now();
    let stopped = |stop: Stop| Attempt {
        result: undecided::stopped(subject, options, Some(stop)),
        finish: None,
    };
    if strategy.is_backward && relay.baton.is_some() {
        return stopped(Stop::Cancelled);
    }
    let order = match choose_order(subject.system, &strategy.arrangement, limits) {
        Ok(order) => order,
        Err(stop) => return stopped(stop),
    };
    let ordering = started.elapsed();
    let spare = Spare { memory_bits: goals.plan.memory_bits, copies: goals.plan.copies, extra: 0 };
    with_symbolic_graph(
        subject.system,
        &order,
        spare,
        strategy.method,
        strategy.tuning,
        limits,
        |product| {
            product.map_or_else(stopped, |product| {
                let phases = [
                    ("choosing an order", ordering),
                    ("building the relation", started.elapsed() - ordering),
                ];
                let hand_on = |reached: &Bdd| {
                    relay.hand_on(product.work(), || Baton {
                        reached: reached.snapshot(),
                        work: product.work(),
                    })
                };
                let start = match relay.baton.map(|baton| baton.take_over(product)).transpose() {
                    Ok(reached) => Start { reached, strategy, hand_on: &hand_on },
                    Err(stop) => return stopped(stop),
                };
                let mut outcome = Session::new(product, subject, goals, options).run(start, sequel);
                outcome
                    .effort
                    .phases
                    .splice(..0, phases.map(|(name, time)| (name.to_owned(), time)));
                outcome.effort = Effort {
                    strategy: strategy.name.to_owned(),
                    bdd: product.statistics(),
                    order: product.order(),
                    ..outcome.effort
                };
                Attempt { finish: outcome.stop.is_none().then(|| product.work()), result: outcome }
            })
        },
    )
}
