//! The zone engine, whose cost does not depend on the size of a model's time constants.
//!
//! It reads a network as a timed automaton over whole steps. Declared clocks, delays, timers that are
//! written by hand and the bounds of a property are *clocks*, and a set of clock values is a *zone*. A search
//! for a goal, such as a fault or a run that breaks a property, goes as follows.
//!
//! 1. `layout` says which slots are clocks, which are discrete, and which can be ignored.
//! 2. `execution`, `statements`, `moves` and `expansion` run the model on unknown clock values, and so find the
//!    transitions of an `automaton`. `monitor` runs the property beside it.
//! 3. `search` explores the zones, heeding only those comparisons of clocks that its `precision`
//!    holds. At first that is none. `cycles` looks for fair cycles among them.
//! 4. `refinement` tries the path that was found with exact clocks. If that fails, it adds the
//!    comparisons that refute the path, and searches again.
//! 5. `timing` and `run` turn a path into a run, which the reference semantics replays.
//!
//! `AG EF p` and stuck machines are no matter of one run. For them `traps` and `attractor` first
//! find the discrete states to search for.
//!
//! Invariant: the automaton has exactly the model's steps, on all but the ignored slots. Deadlocks
//! and traps rely on that. Only the search adds behaviour, so a goal that it does not find is
//! unreachable. A run that it finds counts only once it has been replayed.

mod attractor;
mod automaton;
mod cycles;
mod distance;
mod engine;
mod execution;
mod expansion;
mod graph;
mod guide;
mod halted;
mod layout;
mod meter;
mod monitor;
mod moves;
mod orbits;
mod precision;
mod product;
mod property;
mod query;
mod refinement;
mod run;
mod search;
mod statements;
mod time_locks;
mod timing;
mod traps;
mod zone;
#[cfg(test)]
mod zone_tests;

pub use engine::ZoneEngine;
pub use layout::timer_bits;
pub use refinement::ZoneTuning;

use crate::base::limits::Stop;

/// Why a search ends without an answer.
#[derive(Clone, Copy, Debug)]
enum Halt {
    Stopped(Stop),
    /// The layout treats this slot too coarsely.
    Promote(usize),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Halt {
        Halt::Stopped(stop)
    }
}

type Result<T, E = Halt> = std::result::Result<T, E>;

/// Numbers its members in the order of their insertion.
type Numbered<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
