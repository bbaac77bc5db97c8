//! A lamp comes on when a button is pressed. Can it always go off again?
//!
//! ```
//! use csmv::{Builder, CheckOptions, Machine, Verdict};
//!
//! let lamp = Machine::new("Lamp")
//!     .node("Off", "")
//!     .node("On", "lit")
//!     .edge("Off", "On", "press");
//! let model = Builder::new()
//!     .input("press")
//!     .machine(lamp)
//!     .property("can-go-off", "AG EF !lit")
//!     .build()?;
//!
//! // It cannot: the edge back was forgotten. One press leads to a deadlock.
//! let report = model.check(&CheckOptions::default())?;
//! assert_eq!(report.states().as_deref(), Some("2"));
//! assert_eq!(report.property("can-go-off").unwrap().verdict, Verdict::Fails);
//! let run = report.property("no-deadlock").unwrap().trace.as_ref().unwrap();
//! assert_eq!(run.inputs, [["press"]]);
//! assert_eq!(run.states[1]["Lamp"], "On");
//! # Ok::<(), csmv::Error>(())
//! ```
//!
//! csmv verifies systems of Concurrent State Machines, which step together and hear each other by
//! broadcast. It finds deadlocks, and proves temporal properties or shows the run that breaks them.
//! It also simulates a model with data, time and chance:
//!
//! ```
//! use csmv::{Model, SimulationOptions};
//!
//! let model = Model::load("examples/retransmission.cxl")?.with_parameter("loss", 0.2)?;
//! let mut options = SimulationOptions::default();
//! options.seed = Some(1);
//! let throughput = &model.simulate(&options)?[0];
//! let [low, high] = throughput.interval.unwrap();
//! assert!(0.0 < low && high < 1.0);
//!
//! let mistake = model.with_parameter("los", 0.2).unwrap_err();
//! assert!(mistake.to_string().contains("did you mean `loss`?"));
//! # Ok::<(), csmv::Error>(())
//! ```
//!
//! Each BDD engine reserves 1 GB of addresses for a thread stack that it never uses. A program that
//! runs under `ulimit -v` should set the environment variable `OXIDD_STACK_SIZE=131072`.
//!
//! The `csmv` command does all this and more. The package's `docs` folder is the manual of both.
#![deny(unsafe_code, missing_docs)]

mod api;
mod base;
mod check;
mod cli;
#[cfg(test)]
mod crosscheck;
mod engine;
mod export;
mod import;
mod job;
mod lang;
mod lsp;
mod model;
mod report;
mod simulate;
mod solve;
mod studio;
mod system;

pub use api::{
    Builder, CheckOptions, Error, Estimate, LongTrace, Machine, Model, Property, Report,
    SimulationOptions, Trace, Verdict,
};
/// The command line of the `csmv` binary.
#[doc(hidden)]
pub use cli::main;
