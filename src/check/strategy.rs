//! The ways to attack a model. No one of them is best for all, so they race.

use super::race::Terms;
use crate::engine::bdd::package::{Method, Tuning};
use crate::engine::bdd::{Arrangement, Order};
use crate::system::System;

/// A system with so few bits is finished before a rival could help.
const FEWEST_BITS_TO_RACE: usize = 14;

#[derive(Clone, Debug)]
pub struct Strategy {
    pub name: &'static str,
    pub arrangement: Arrangement,
    pub method: Method,
    pub tuning: Tuning,
    /// The work after which breadth-first search hands over to the method's own closure.
    pub first_instalment: u64,
    /// It never looks for the reachable states.
    pub is_backward: bool,
    pub terms: Terms,
}

impl Strategy {
    pub fn first() -> Strategy {
        Strategy {
            name: "structural order, saturation",
            arrangement: Arrangement::Structural,
            method: Method::Saturation,
            tuning: Tuning::default(),
            first_instalment: 20_000,
            is_backward: false,
            terms: Terms { start: 0, handicap: 1 },
        }
    }

    pub fn with_order(order: Order) -> Vec<Strategy> {
        let first = Strategy {
            name: "given order, saturation",
            arrangement: Arrangement::Given(order),
            ..Strategy::first()
        };
        let stepwise = Strategy {
            name: "given order, step by step",
            arrangement: first.arrangement.clone(),
            ..Strategy::stepwise()
        };
        vec![first, stepwise]
    }

    /// For wiring that no order keeps short, where a product of the parts is exponential.
    fn stepwise() -> Strategy {
        Strategy {
            name: "structural order, step by step",
            method: Method::Stepwise,
            tuning: Tuning::eager(),
            first_instalment: 0,
            terms: Terms { start: 2_000_000, handicap: 6 },
            ..Strategy::first()
        }
    }

    pub fn portfolio(system: &System, must_count: bool) -> Vec<Strategy> {
        if system.state_bits() + system.input_bits() < FEWEST_BITS_TO_RACE {
            return vec![Strategy::first()];
        }
        // Saturation works upwards, so which end of a line is at the bottom can matter a great deal.
        let reversed = Strategy {
            name: "reversed structural order, saturation",
            arrangement: Arrangement::Reversed,
            first_instalment: 0,
            terms: Terms { start: 70_000, handicap: 1 },
            ..Strategy::first()
        };
        // Where everything hears everything, the author's order says more than the graph does.
        let declared = Strategy {
            name: "declared order with early sifting, saturation",
            arrangement: Arrangement::Declared,
            tuning: Tuning::eager(),
            terms: Terms { start: 300_000, handicap: 2 },
            ..reversed.clone()
        };
        let mut all = vec![Strategy::first(), reversed, declared, Strategy::stepwise()];
        // They start late, so that a model which is easy to count has its count.
        let backward = Strategy {
            name: "structural order, backward saturation",
            is_backward: true,
            terms: Terms { start: 1_000_000, handicap: 2 },
            ..Strategy::first()
        };
        let backward_stepwise = Strategy {
            name: "structural order, backward step by step",
            is_backward: true,
            terms: Terms { start: 2_000_000, handicap: 3 },
            ..Strategy::stepwise()
        };
        all.extend([backward, backward_stepwise].into_iter().filter(|_| !must_count));
        all
    }
}
