//! The algorithms that decide questions about a transition system.

pub mod bdd;
pub mod explicit;
pub mod graph;
pub mod reduce;
