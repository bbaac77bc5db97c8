//! Explicit searches on the events of an interleaved model, which answer without visiting all states.
//!
//! `questions` restates the properties: invariants, deadlocks, faults and `EF p` as `goals`, and other
//! formulas that one run decides as an `automaton`. `stepper` compiles the events. In `rounds` these
//! searches then take turns:
//!
//! - `walks` and `best_first` look for the goals, and can only find them. `shortening` trims a run.
//! - `depth_first` is complete, and is reduced by `stubborn` sets and by `orbits`.
//! - `liveness` looks for fair cycles in the `product` of an automaton with the states so far.
//! - `reduced_proof` looks for them in the graph of a reduced search.
//!
//! `verdicts` replays the runs and posts the answers. The engine counts no states, and its runs need
//! not be the shortest.

mod automaton;
mod best_first;
mod components;
mod dependence;
mod depth_first;
mod distance;
mod engine;
mod fairness;
mod goals;
mod guard_index;
mod lasso;
mod lasso_shortening;
mod layout;
mod liveness;
mod meter;
mod orbits;
mod product;
mod program;
mod questions;
mod reduced_proof;
mod rounds;
mod shortening;
mod state_graph;
mod state_table;
mod stepper;
mod stubborn;
mod sum_test;
mod tuning;
mod verdicts;
mod walks;

pub use engine::ReducedSearchEngine;
#[cfg(test)]
pub use tuning::SearchChoice;
