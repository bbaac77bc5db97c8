//! The explicit-state engine.
//!
//! It works in up to three phases, which `engine.rs` runs:
//!
//! 1. `Search` explores the reachable states breadth first. `rules` and `expander` give it the
//!    successors of a state, and a [`store`] tells it which are new. On the way it looks for faults
//!    and for the conditions in `Targets`, which is enough to decide invariants.
//! 2. `StoredGraph` lists all steps between the states of a complete search, with their labels.
//! 3. `ExplicitGraph` offers that graph to the fixpoint algorithms, for all other properties.
//!
//! # Counted work
//!
//! The three phases share one cumulative count of work, which starts at zero in `Search::new`.
//! One unit is about 50 ns of computing. Each phase passes the count to `Limits::poll_after` of the
//! limits that it was given, about every 0.2 ms, even inside a state with very many steps. The
//! pacer may block there, or return a `Stop`, which ends the operation. An operation of
//! `ExplicitGraph` that cannot fail finishes first, and the next one that can fail returns the
//! stop.
//!
//! The count never decreases. After `Search::on_calling_thread` no phase touches a thread pool,
//! and the sequence of reports is the same in every run. States and traces do not depend on the
//! number of threads.
//!
//! Some work goes unreported: the growth of one shard of a hash table, and the rebuilding of a
//! trace, which expands only the states on the trace.
//!
//! `Graph::work` of an `ExplicitGraph` stays zero and `Graph::within` never gives up, so the
//! checker does not ration this engine's fixpoints. To bound the cost of a graph that is optional,
//! use `StoredGraph::within_splits`, not `Limits::allowing`.

mod bundle;
mod engine;
mod expander;
#[cfg(test)]
mod expander_tests;
mod graph;
pub mod packing;
mod rules;
mod search;
mod state_log;
pub mod store;
mod stored_graph;
mod subset;
mod targets;
mod tour;
mod tracking;
mod waits;
mod work;

pub use engine::{ExplicitEngine, ExplicitSettings, LabelledModel, suits_the_explicit_engine};
pub use rules::Rules;
pub use search::SearchTuning;
pub use tour::{EdgeId, Tour};
pub use tracking::{Follower, LateDraws, Rejection, Tracker};

use crate::base::limits::Stop;

/// Why a search ended early.
#[derive(Debug)]
pub enum Halt {
    Stopped(Stop),
    Disk(std::io::Error),
    /// An initial delay, or the progress measure, has no value.
    Invalid(Box<crate::model::semantics::Fault>),
}

pub type Result<T> = std::result::Result<T, Halt>;

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Halt {
        Halt::Stopped(stop)
    }
}

impl From<std::io::Error> for Halt {
    fn from(error: std::io::Error) -> Halt {
        Halt::Disk(error)
    }
}
