//! The reference semantics: what the initial states of a model are, and what a step does.
//!
//! [`Semantics`] defines both for a network of machines, with or without data, delays and
//! interleaving. It interprets the model as it was written, and is simple rather than fast. The
//! circuit, the explicit engine's rules, the simulator and the generated C each have faster code,
//! which the tests in `crosscheck` compare with it. No trace is shown before it has been replayed
//! here.
//!
//! An SMV program constrains its steps and does not compute them. So its semantics, in
//! `program_step`, is a test of whether two valuations make a step.

mod activity;
mod columns;
mod draw_search;
mod draws;
mod fairness;
mod folding;
mod horizon;
mod interpreter;
mod membership;
mod messages;
mod moves;
mod named_edges;
mod network;
mod network_replay;
mod network_run;
mod program_replay;
mod program_step;
mod replay;
mod schedule;
mod shown_value;
mod state;
mod stretch;
#[cfg(test)]
mod tests;
mod trace;
mod transfers;
mod typed_value;

pub use activity::{Activity, activities};
pub use columns::{Column, Columns};
pub use draws::{EveryDraw, support};
pub use folding::MOST_LISTED_STEPS;
pub use horizon::values_alike;
pub use interpreter::{
    DrawSource, Fault, Flow, Interpreter, OrFault, Write, fault, write_conflict,
};
pub use membership::TakenEdges;
pub use moves::{Move, MoveLimit, first_waits, wait_range};
#[cfg(test)]
pub use network::NetworkTransition;
pub use network::{NoStep, Semantics, Successors};
#[cfg(test)]
pub use network_replay::NetworkReplay;
pub use network_replay::{holding_up_time, replay_of, replay_states};
pub use network_run::NetworkRun;
pub use program_replay::ProgramReplay;
#[cfg(test)]
pub use program_step::{ProgramState, ProgramStep};
pub use replay::{Ending, Followed, Replay};
#[cfg(test)]
pub use schedule::Turn;
pub use shown_value::{Compound, Value};
pub use state::State;
pub use stretch::steps_like;
pub use trace::{Message, NamedState, Trace, Waiting};
pub use transfers::{Party, Transfer};
