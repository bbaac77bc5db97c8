//! The algorithms that decide questions about a transition system, and the portfolio that runs
//! them. An engine knows no file format and prints nothing.

pub mod answer;
pub mod bdd;
pub mod evidence;
pub mod explicit;
pub mod fixpoint;
pub mod graph;
pub mod inclusion;
pub mod induction;
pub mod linear;
pub mod lts;
pub mod markov;
pub mod mdd;
pub mod portfolio;
pub mod problem;
pub mod reduce;
pub mod reduced_search;
pub mod slicing;
pub mod unbounded;
pub mod zones;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::bdd::Order;
use self::bdd::package::Statistics;
use self::portfolio::Board;
use self::problem::Problem;
use crate::base::limits::Result;

/// The seam between the checker and the algorithms.
pub trait Engine: Sync {
    /// What `--stats` calls it.
    fn name(&self) -> String;

    /// Posts on `board` an answer for each of the problem's obligations that it can discharge, as
    /// soon as it has one. It may leave any of them to other engines.
    ///
    /// It must report its work through [`Board::limits`], and return the error that those give.
    /// Work that goes unreported holds up the other engines, which wait for this one's clock.
    /// The same problem must always take the same work, since that keeps the output the same.
    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()>;
}

/// Where one engine's time and memory went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Effort {
    /// The engine's name.
    pub strategy: String,
    pub phases: Vec<(String, Duration)>,
    pub bdd: Statistics,
    /// The final order of the BDD variables, if they were those of the whole system.
    #[serde(skip)]
    pub order: Order,
}
