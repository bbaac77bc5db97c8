//! The explicit engine. The model (`rules`, `expander`), the storage (`store`) and the search
//! (`explore`) know each other only by their interfaces. `listing` keeps the whole graph, and
//! `graph` offers it to the checker.

mod expander;
mod explore;
mod graph;
mod journal;
mod packing;
mod rules;
pub mod store;
mod stored_graph;
mod subset;

pub use explore::{Findings, Search, Tuning, Watches};
pub use graph::{ExplicitGraph, MOST_MEMORY_BITS};
pub use rules::Rules;
pub use stored_graph::{StoredGraph, StoredGraphReplay};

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
