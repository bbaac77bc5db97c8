//! The `csmv` command, run as a user runs it.

mod analyze;
mod batch;
mod clocks;
mod communication;
mod compare;
mod corners;
mod cxl;
mod docs;
mod dve;
mod engines;
mod evidence;
mod explicit;
mod extended;
mod graphs;
#[cfg(unix)]
mod host;
mod jobs;
mod known_answers;
mod limits;
mod long_runs;
mod lsp;
mod mistakes;
mod nets;
mod past_and_compute;
mod reduction;
mod report;
mod simulation;
mod smv;
mod solve;
mod state_diagrams;
mod support;
mod text_form;
mod timers;
mod traces;
mod uml;
mod xmi_and_sequences;
