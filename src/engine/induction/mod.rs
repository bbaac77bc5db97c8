//! Decides invariants of an interleaved model without finding its reachable states.
//!
//! It searches back from the states that violate a property, and guesses for each set of
//! predecessors a much larger cube in which random walks have found no state. These *lemmas* are
//! checked in the same way, until together they are inductive, or a run gets through. This is
//! backward reachability with approximations (BRAB; Conchon et al., 2013), with samples of the model
//! itself as the oracle. Each lemma stands for all its images under the model's symmetry, as in
//! IC3PO (Goel and Sakallah, 2021).

mod bounds;
mod certificate;
mod cube;
mod engine;
mod lemmas;
mod prover;
mod questions;
mod runs;
mod samples;
mod solver;
mod steps;
mod walks;

pub use engine::InductionEngine;
