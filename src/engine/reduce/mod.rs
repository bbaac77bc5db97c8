//! Compositional minimisation: builds the product in phases, and minimises after each.
//!
//! A phase composes a group of machines, hides what only the group can see, and replaces the group
//! by its bisimulation quotient. It leaves out the steps that the group's context never asks for.
//! See Clarke, Long and McMillan, "Compositional model checking" (LICS 1989), and Graf and Steffen,
//! "Compositional minimization of finite state systems" (CAV 1990).
//!
//! Invariant: after every phase, what remains is equivalent to the original model, as far as the
//! inputs, the kept signals, deadlock and termination show. [`preserving`] says which equivalence a
//! property needs, and [`Reduction`] maps a run back to the original machines.

mod classes;
mod engine;
mod interleaved;
mod kept_values;
mod last_phase;
mod lock_step;
mod phases;
mod ports;
mod preservation;
mod product_model;
mod signals_only;
mod subsystem;
mod summary;
mod unfolding;

pub use engine::ReducingEngine;
pub use kept_values::{add_value_signals, slots_named};
pub use phases::{GivenUp, Reduced, Reduction, reduce};
pub use preservation::preserving;
pub use product_model::{ProductModel, ReducedClasses, product_model};
pub use signals_only::SignalsOnly;
pub use subsystem::subsystem;
pub use summary::{Context, Equivalence, PhaseReport, ReductionRequest, ReductionSummary};
