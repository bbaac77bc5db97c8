//! From formulas to verdicts and evidence. It prints nothing.

mod distance;
mod evaluate;
mod evidence;
mod explore;
mod fair;
mod goals;
mod lasso;
mod outcome;
mod paths;
mod plan;
mod sanity;
mod session;
mod tableau;
mod walk;
mod witness;

use std::time::Instant;

use goals::Goals;
pub use outcome::{
    Answer, Computed, Counterexample, Effort, FailingStarts, Notice, Outcome, Shows, Size, Steps,
    rounded,
};
use session::Session;

use crate::bdd::Tuning;
use crate::explicit::Replay;
use crate::limits::Limits;
use crate::symbolic::{Order, Spare, choose_order, with_product};
use crate::syntax::{Diagnostic, Severity, Sources};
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
    pub order: Option<Order>,
    pub tuning: Tuning,
    /// The work after which breadth-first search hands over to saturation.
    pub first_instalment: u64,
    /// Hears now and then what is going on.
    pub progress: Option<&'a (dyn Fn(&str) + Sync)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options {
            count: false,
            depth: false,
            traces: true,
            order: None,
            tuning: Tuning::default(),
            first_instalment: 20_000,
            progress: None,
        }
    }
}

pub fn check(subject: Subject<'_>, options: &Options<'_>, limits: &Limits) -> Outcome {
    let started = Instant::now();
    let goals = match Goals::new(subject.system) {
        Ok(goals) => goals,
        Err(unfit) => {
            let notice = |(claim, why): (&crate::system::Claim, plan::Unfit)| {
                let place = claim.property.span.map(|span| subject.sources.locate(span));
                Diagnostic::new(
                    Severity::Error,
                    format!("`{}` cannot be checked: {}", claim.property.name, why.0),
                    place,
                )
                .into()
            };
            return Outcome {
                notices: unfit.into_iter().map(notice).collect(),
                ..Outcome::default()
            };
        }
    };
    let order = match options.order.clone().map_or_else(|| choose_order(subject.system, limits), Ok)
    {
        Ok(order) => order,
        Err(stop) => return session::stopped(subject, options, stop),
    };
    let ordering = started.elapsed();
    let spare = Spare { memory_bits: goals.plan.memory_bits, copies: goals.plan.copies };
    with_product(subject.system, &order, spare, options.tuning, limits, |product| {
        let product = match product {
            Ok(product) => product,
            Err(stop) => return session::stopped(subject, options, stop),
        };
        let phases = [
            ("choosing an order", ordering),
            ("building the relation", started.elapsed() - ordering),
        ];
        let mut outcome = Session::new(product, subject, &goals, options).run();
        outcome.effort.phases.splice(..0, phases.map(|(name, time)| (name.to_owned(), time)));
        outcome.effort =
            Effort { bdd: product.statistics(), order: product.order(), ..outcome.effort };
        outcome
    })
}
