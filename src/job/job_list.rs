//! Lists the jobs of a batch: one for each file and each combination of its parameters' values.
//!
//! The list depends only on the files, the flags and `csmv.toml`, and its order is fixed. Shards
//! rely on that, since each of them makes the whole list and then takes every N-th job.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::config::{ConfigFiles, ModelConfig};
use super::discover::{ModelFile, discover};
use super::parameters::{self, ParameterValues};
use super::settings::require_configured_are_declared;
use super::{Setup, Task};
use crate::base::Diagnostic;
use crate::base::limits::{Interrupt, Limits, Stop};
use crate::lang::Overrides;
use crate::lang::syntax::code::Setting;

const MOST_JOBS: usize = 1_000_000;

/// A job that has not been run yet.
pub struct JobSpec {
    pub path: PathBuf,
    pub setup: Setup,
    /// The parameters whose values differ between the jobs of this file.
    pub varied: Setting,
    /// Why the job cannot be run, if that is known before its file is read.
    pub error: Option<Diagnostic>,
    /// The limit that was reached while its file was read to list the job.
    pub unread: Option<Stop>,
    /// How long that reading took.
    pub listing_time: Duration,
    /// Warnings and notes about `csmv.toml`.
    pub notices: Vec<Diagnostic>,
}

impl JobSpec {
    /// Starts the clock, with what the listing has left of the timeout.
    pub fn limits(&self, memory: u64, interrupt: &Interrupt) -> Limits {
        let timeout = self.setup.timeout.map(|timeout| timeout.saturating_sub(self.listing_time));
        Limits::new(timeout, memory).stopped_by(interrupt)
    }
}

/// `setup` and `defines` come from the command line, and override `csmv.toml`. Beside the jobs, this
/// gives the files that `csmv.toml` says to skip.
pub fn list_jobs(
    paths: &[PathBuf],
    task: &Task,
    setup: &Setup,
    defines: &[ParameterValues],
    interrupt: &Interrupt,
) -> Result<(Vec<JobSpec>, Vec<String>), Diagnostic> {
    let (files, writes_a_graph) = (discover(paths), matches!(task, Task::Product(_, Some(_))));
    let mut config_files =
        if writes_a_graph { ConfigFiles::allowing_unmatched() } else { ConfigFiles::default() };
    let configs = files.iter().map(|file| config_files.config_for(&file.path));
    let mut configs = configs.collect::<Result<Vec<_>, _>>()?;
    let (mut notices, needs_one_job) = (config_files.warnings, setup.wants_order || writes_a_graph);
    if needs_one_job {
        notices.extend(configs.iter_mut().flat_map(|config| config.drop_ranges(defines)));
    }
    let is_skipped =
        |file: &ModelFile, config: &ModelConfig| config.skip == Some(true) && file.is_in_folder;

    let look_up_parameters = |(file, config): (&ModelFile, &ModelConfig)| {
        if defines.is_empty() && (config.parameters.is_empty() || is_skipped(file, config)) {
            return (Some(BTreeSet::new()), (None, Duration::ZERO));
        }
        let Setup { timeout, memory, .. } = config.setup_for(task, setup);
        let limits = Limits::new(timeout, memory.unwrap_or(u64::MAX)).stopped_by(interrupt);
        let given = [&config.parameters[..], defines].concat();
        let started = Instant::now();
        match parameters::declared_within(&file.path, given, &limits) {
            Ok(declared) => (declared, (None, started.elapsed())),
            Err(stop) => (None, (Some(stop), started.elapsed())),
        }
    };
    let (declared, readings): (Vec<_>, Vec<_>) =
        files.par_iter().zip(&configs).map(look_up_parameters).unzip();
    parameters::require_declared_somewhere(defines, &declared)?;

    let (mut jobs, mut skipped) = (Vec::new(), Vec::new());
    for (((file, config), declared), (unread, listing_time)) in
        files.iter().zip(&configs).zip(&declared).zip(readings)
    {
        if is_skipped(file, config) {
            skipped.push(file.path.display().to_string());
            continue;
        }
        let setup = Setup { is_in_folder: file.is_in_folder, ..config.setup_for(task, setup) };
        let of_file = jobs_of_file(file, &setup, &config.parameters, defines, declared.as_ref())?;
        jobs.extend(of_file.into_iter().map(|job| JobSpec { unread, listing_time, ..job }));
        if jobs.len() > MOST_JOBS {
            return Err(Diagnostic::error(format!("this comes to more than {MOST_JOBS} jobs")));
        }
    }
    if jobs.len() > 1 && needs_one_job {
        return Err(Diagnostic::error(
            "--save-order and -o take one model, with one value for each parameter",
        ));
    }
    if let Some(first) = jobs.first_mut() {
        first.notices = notices;
    }
    Ok((jobs, skipped))
}

/// A job for each combination of the parameters that the file declares.
fn jobs_of_file(
    file: &ModelFile,
    setup: &Setup,
    configured: &[ParameterValues],
    defines: &[ParameterValues],
    declared: Option<&BTreeSet<String>>,
) -> Result<Vec<JobSpec>, Diagnostic> {
    let mut given = [configured, defines].concat();
    let mut error = file.error.as_ref().map(Diagnostic::error);
    match declared {
        // A broken file gets one job, so that its errors are reported once.
        None => given.iter_mut().for_each(|parameter| parameter.values.truncate(1)),
        // Single values from `-D` make one job whichever of them the file declares.
        Some(_) if configured.is_empty() && !defines.iter().any(ParameterValues::varies) => {}
        Some(declared) => {
            error = error.or(require_configured_are_declared(configured, declared).err());
            given.retain(|parameter| declared.contains(&parameter.name) && error.is_none());
        }
    }
    let varies = |name: &String| {
        given.iter().rfind(|parameter| parameter.name == *name).is_some_and(ParameterValues::varies)
    };
    let job = |defines: Setting| JobSpec {
        path: file.path.clone(),
        varied: defines.iter().filter(|(name, _)| varies(name)).cloned().collect(),
        setup: Setup {
            overrides: Overrides { defines, ..setup.overrides.clone() },
            ..setup.clone()
        },
        error: error.clone(),
        unread: None,
        listing_time: Duration::ZERO,
        notices: Vec::new(),
    };
    Ok(parameters::combinations(&given).map_err(Diagnostic::error)?.into_iter().map(job).collect())
}
