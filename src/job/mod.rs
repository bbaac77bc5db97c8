//! Whole jobs, from a path and settings to results, for the command line, the studio and the library.
//!
//! `run` does one job. `job_list` turns paths, parameters and `csmv.toml` into many, and `batch`
//! runs those in parallel. Nothing here prints.

pub mod batch;
mod cache;
pub mod compare;
pub mod config;
pub mod conform;
pub mod cover;
pub mod discover;
mod engine_selection;
mod fingerprint;
pub mod invocation;
mod job_list;
pub mod model_file;
mod order_file;
pub mod parameters;
pub mod product;
pub mod replay;
mod run;
pub mod settings;
pub mod shard;
pub mod simulation;
mod task;
pub mod units;

use std::path::Path;

pub use run::{Finished, Job, failed};
pub use task::{Checking, EngineChoice, Setup, Task};

use crate::lang::syntax::code::Setting;
use crate::lang::{Content, Overrides};
use crate::model::Network;

/// Reads a model again, to draw a result that came from a shard.
fn read_machines(path: &Path, defines: &Setting) -> Option<Network> {
    let overrides = Overrides { defines: defines.clone(), ..Overrides::default() };
    match crate::import::read(path, &overrides).content {
        Content::Machines(model) => Some(model),
        _ => None,
    }
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}
