//! The ways to set up the BDD engine. None is best for all models, so the portfolio runs several.

use super::package::{Method, Tuning};
use super::{Arrangement, Order};
use crate::engine::portfolio::{MemberKind, Schedule};

#[derive(Clone, Debug)]
pub struct Strategy {
    pub name: &'static str,
    pub arrangement: Arrangement,
    pub method: Method,
    pub tuning: Tuning,
    /// The work after which breadth-first search hands over to the method's own closure.
    pub first_round: u64,
    /// It never looks for the reachable states.
    pub is_backward: bool,
    pub schedule: Schedule,
}

impl Strategy {
    pub fn first() -> Strategy {
        Strategy {
            name: "structural order, saturation",
            arrangement: Arrangement::Structural,
            method: Method::Saturation,
            tuning: Tuning::default(),
            first_round: 20_000,
            is_backward: false,
            schedule: Schedule::FIRST,
        }
    }

    /// For wiring that no order keeps short, where a product of the parts is exponential.
    fn stepwise() -> Strategy {
        Strategy {
            name: "structural order, step by step",
            method: Method::Stepwise,
            tuning: Tuning::eager(),
            first_round: 0,
            schedule: Schedule { start: 2_000_000, handicap: 6, ..Schedule::FIRST },
            ..Strategy::first()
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

    /// Saturation works upwards, so which end of a line is at the bottom can matter a great deal.
    fn reversed() -> Strategy {
        Strategy {
            name: "reversed structural order, saturation",
            arrangement: Arrangement::Reversed,
            first_round: 0,
            schedule: Schedule { start: 70_000, ..Schedule::FIRST },
            ..Strategy::first()
        }
    }

    /// Where everything hears everything, the author's order says more than the graph does.
    fn declared() -> Strategy {
        Strategy {
            name: "declared order with early sifting, saturation",
            arrangement: Arrangement::Declared,
            tuning: Tuning::eager(),
            schedule: Schedule { start: 300_000, handicap: 2, ..Schedule::FIRST },
            ..Strategy::reversed()
        }
    }

    /// Those that find the reachable states.
    pub fn forward() -> Vec<Strategy> {
        vec![Strategy::first(), Strategy::reversed(), Strategy::declared(), Strategy::stepwise()]
    }

    /// An SMV program is often a circuit with control and data, and seldom a line of machines. So the
    /// order by data flow comes second, and the declared one is taken as NuSMV takes it.
    pub fn forward_for_programs() -> Vec<Strategy> {
        // More of its variables read each other, so a list of small parts unfolds into many cells.
        let tuning = Tuning {
            cluster_nodes: 6000,
            cluster_growth_percent: 500,
            first_collection: 1 << 20,
            ..Tuning::default()
        };
        let data_flow = Strategy {
            name: "data-flow order, saturation",
            arrangement: Arrangement::DataFlow,
            tuning,
            ..Strategy::reversed()
        };
        let schedule = Schedule { start: 200_000, handicap: 3, ..Schedule::FIRST };
        vec![
            Strategy { tuning, ..Strategy::first() },
            data_flow,
            Strategy { arrangement: Arrangement::Sequential, schedule, ..Strategy::declared() },
            Strategy { schedule, ..Strategy::reversed() },
            Strategy::stepwise(),
        ]
    }

    /// A program has no zones or explicit search to fall back on, so these get a larger share.
    pub fn backward_for_programs() -> [Strategy; 2] {
        let [saturating, stepwise] = Strategy::backward();
        let stepwise = Strategy {
            name: "data-flow order, backward step by step",
            arrangement: Arrangement::DataFlow,
            schedule: Schedule { start: 1_000_000, handicap: 1, ..stepwise.schedule },
            ..stepwise
        };
        [
            stepwise,
            Strategy { schedule: Schedule { handicap: 3, ..saturating.schedule }, ..saturating },
        ]
    }

    /// They start late, so that a model which is easy to count gets its count.
    pub fn backward() -> [Strategy; 2] {
        let kind = MemberKind::Fallback;
        let saturating = Strategy {
            name: "structural order, backward saturation",
            is_backward: true,
            schedule: Schedule { start: 1_000_000, handicap: 2, kind },
            ..Strategy::first()
        };
        let stepwise = Strategy {
            name: "structural order, backward step by step",
            is_backward: true,
            schedule: Schedule { start: 2_000_000, handicap: 3, kind },
            ..Strategy::stepwise()
        };
        [saturating, stepwise]
    }
}
