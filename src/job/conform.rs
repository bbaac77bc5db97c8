//! `csmv conform`: checks logs against one model, several at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::prelude::*;

use super::model_file::{ModelFile, rules_of};
use super::run::INTERNAL_ERROR;
use super::settings::MemoryShare;
use super::{Finished, failed};
use crate::base::limits::{Interrupt, JOB_STACK_BYTES, Limits};
use crate::base::{Diagnostic, host, nearest};
use crate::check::{ConformRequest, ConformingModel, Notice};
use crate::import::extension;
use crate::import::log::{LOG_EXTENSIONS, Period};

pub struct ConformJob<'a> {
    pub model: &'a Path,
    pub request: ConformRequest,
    pub keeps_machines: bool,
    pub threads: usize,
    pub interrupt: &'a Interrupt,
}

/// A folder stands for the logs in it, at any depth.
pub fn logs_in(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut logs = Vec::new();
    for path in paths {
        let before = logs.len();
        logs.extend((!path.is_dir()).then(|| path.clone()));
        for entry in
            walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter(|_| path.is_dir())
        {
            let found = entry.map_err(|cause| Diagnostic::error(cause.to_string()))?.into_path();
            logs.extend(
                (found.is_file() && LOG_EXTENSIONS.contains(&extension(&found).as_str()))
                    .then_some(found),
            );
        }
        if logs.len() == before {
            return Err(Diagnostic::error(format!(
                "{} holds no .csv, .jsonl or .vcd file",
                path.display()
            )));
        }
    }
    Ok(logs)
}

impl ConformJob<'_> {
    /// One result for each log, or a single one if the model has errors.
    pub fn run(
        &self,
        file: ModelFile,
        logs: &[PathBuf],
    ) -> Result<Vec<Option<Finished>>, Diagnostic> {
        let ModelFile { model, sources, mut diagnostics, setup } = file;
        let rules = model.as_ref().and_then(|model| {
            rules_of(model, &sources).map_err(|error| diagnostics.push(error)).ok()
        });
        let Some(rules) = &rules else {
            let mut finished = failed(diagnostics);
            finished.outcome.file = self.model.display().to_string();
            return Ok(vec![Some(finished)]);
        };
        let conforming = ConformingModel {
            file: self.model.display().to_string(),
            sources: &sources,
            rules,
            columns: rules.model.log_columns(),
        };
        let names = || conforming.columns.iter().map(|column| &column.name);
        let is_clock = |name: &str| name == "step" || Period::unit_in_title(name).is_some();
        if let Some((_, name)) = self
            .request
            .log
            .renames
            .iter()
            .find(|(_, name)| !is_clock(name) && names().all(|known| known != name))
        {
            return Err(Diagnostic::error(format!(
                "--column: the model has no input, signal, machine or variable `{name}`"
            ))
            .with_help(nearest(name, names())));
        }
        let at_once = self.threads.min(logs.len());
        let (memory, lowered) = MemoryShare::new(at_once, at_once).limit(setup.memory);
        let check = |log: &PathBuf| {
            let (started, limits) =
                (Instant::now(), Limits::new(setup.timeout, memory).stopped_by(self.interrupt));
            let mut finished =
                catch_unwind(AssertUnwindSafe(|| conforming.check(log, &self.request, &limits)))
                    .map_or_else(
                        |_| failed([Diagnostic::error(INTERNAL_ERROR)]),
                        |outcome| Finished { outcome, ..Finished::default() },
                    );
            let outcome = &mut finished.outcome;
            (outcome.file, outcome.model) =
                (log.display().to_string(), Some(rules.model.name.clone()));
            outcome.fixed_parameters.clone_from(&setup.overrides.defines);
            let machines = self.keeps_machines.then(|| rules.model.clone());
            Finished {
                time: started.elapsed(),
                time_left: limits.time_left(),
                machines,
                ..finished
            }
        };
        let check_all = || {
            logs.par_iter()
                .with_max_len(1)
                .map(|log| (!self.interrupt.is_raised()).then(|| check(log)))
                .collect()
        };
        let mut results: Vec<Option<Finished>> =
            host::on_threads(at_once, JOB_STACK_BYTES / 3, check_all).map_err(Diagnostic::error)?;
        if let Some(first) = results.iter_mut().flatten().next() {
            first
                .outcome
                .notices
                .splice(..0, diagnostics.into_iter().chain(lowered).map(Notice::from));
        }
        Ok(results)
    }
}
