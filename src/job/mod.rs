//! Whole jobs on one model, for every front door.

pub mod product;
