//! Symmetry that is found and not declared: permutations of a loop's instances that map an event
//! system onto itself (Ip and Dill, 1996).
//!
//! The numbers in names only suggest what a permutation does to each variable (`families.rs`). A
//! search picks among those suggestions (`inference.rs`), and accepts only what `verifier.rs` proves.

mod action;
mod canonical;
mod families;
mod group;
mod inference;
mod verifier;

pub use {action::Permutation, canonical::Canonicalizer, group::Symmetry};
