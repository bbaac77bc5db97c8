//! Saturation by event, on multi-valued decision diagrams (MDDs), for interleaved networks.
//!
//! 1. `order` puts the variables of the [event system](crate::system::events) on levels, with the
//!    help of `flows` and `hypergraph`, and `encoding` rewrites the events over those levels.
//! 2. `saturation` finds the reachable states in a `forest` of diagrams. It never builds a relation
//!    whole: `relations` unfolds each event for the values that turn up.
//! 3. `graph` offers the reachable states to the fixpoint algorithms, which decide all properties and
//!    find their runs, as they do for the other engines.
//!
//! `engine` does these in turn. `slices` and `reduced_net` are engines that first make the model smaller.

mod agglomeration;
mod cache;
mod encoding;
mod engine;
mod flows;
mod forest;
mod graph;
mod hypergraph;
mod labels;
mod nodes;
mod order;
mod reduced_net;
mod relations;
mod runs;
mod saturation;
mod slices;
mod space;
mod step_set;

pub use engine::MddEngine;
pub use order::Heuristic;
pub use reduced_net::ReducedNetEngine;
pub use slices::MddSlices;
