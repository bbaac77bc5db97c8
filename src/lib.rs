//! csmv verifies systems of Concurrent State Machines: it builds their product with BDDs, finds
//! deadlocks, and proves temporal properties or shows the run that breaks them.
//!
//! The product is the `csmv` command. `docs/architecture.md` explains the modules.
#![deny(unsafe_code)]

mod analyze;
mod bdd;
mod check;
mod cli;
#[cfg(test)]
mod crosscheck;
mod disk;
mod explicit;
mod formats;
mod graph;
mod host;
mod index;
mod job;
mod limits;
mod model;
mod reduce;
mod report;
mod search;
mod simulate;
mod studio;
mod symbolic;
mod syntax;
mod system;

/// The whole of the `csmv` binary, which must call it before it starts any thread.
#[doc(hidden)]
pub use cli::main;
