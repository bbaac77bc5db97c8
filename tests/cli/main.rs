//! The `csmv` command, run as a user runs it.

mod batch;
mod cxl;
mod docs;
mod evidence;
mod known_answers;
mod mistakes;
mod smv;
mod support;
