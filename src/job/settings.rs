//! The command line's settings combined with those of `csmv.toml`, for the commands that run no
//! batch: `simulate`, `convert`, `replay` and `studio`. Also fits the memory limit to the host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Setup;
use super::config::{ConfigFiles, FILE_NAME};
use super::parameters::{
    ParameterValues, declared_in, declared_within, first_values, latest, require_declared,
    require_declared_somewhere,
};
use crate::base::limits::Limits;
use crate::base::{Diagnostic, Severity, host};
use crate::lang::Overrides;

/// Refuses a parameter that `csmv.toml` sets for a model that does not declare it.
pub fn require_configured_are_declared(
    configured: &[ParameterValues],
    declared: &BTreeSet<String>,
) -> Result<(), Diagnostic> {
    let message = format!("{FILE_NAME} sets a parameter that this model does not have:");
    require_declared(configured, declared, &message)
}

/// The memory that the host has for each of the jobs that run at once.
pub struct MemoryShare {
    usual: u64,
    most: u64,
}

impl MemoryShare {
    pub fn new(threads: usize, jobs: usize) -> MemoryShare {
        let [usual, most] =
            [host::usable_memory(), host::most_memory(threads)].map(|bytes| bytes / jobs as u64);
        MemoryShare { usual, most }
    }

    /// A job's limit in bytes, and a warning if that is less than it asked for.
    pub fn limit(&self, wanted: Option<u64>) -> (u64, Option<Diagnostic>) {
        let warning = wanted.filter(|&bytes| bytes > self.most).map(|_| {
            let message = format!(
                "the memory limit is lowered to {} MB, to fit under `ulimit -v` and `ulimit -d`",
                self.most >> 20
            );
            Diagnostic::new(Severity::Warning, message, None)
        });
        (wanted.map_or(self.usual, |bytes| bytes.min(self.most)), warning)
    }
}

/// The settings of a command that runs one file for each combination of its parameters.
pub struct SweepSettings {
    /// Each name occurs once.
    pub parameters: Vec<ParameterValues>,
    /// Their clock has started before the file was searched for its parameters.
    pub limits: Limits,
}

impl SweepSettings {
    /// `given` overrides `csmv.toml`. Naming a parameter that `file` lacks is an error.
    /// `limits` is told what `csmv.toml` says besides.
    pub fn of(
        file: &Path,
        given: &[ParameterValues],
        limits: impl FnOnce(Setup) -> Limits,
    ) -> Result<SweepSettings, Diagnostic> {
        let config = ConfigFiles::default().config_for(file)?;
        let parameters = latest(&[&config.parameters[..], given].concat());
        let limits = limits(config.fill_in(&Setup::default()));
        // A limit that stops this stops the reading too, which reports it.
        if !parameters.is_empty()
            && let Ok(declared) = declared_within(file, parameters.clone(), &limits)
        {
            require_declared_somewhere(given, std::slice::from_ref(&declared))?;
            declared.iter().try_for_each(|declared| {
                require_configured_are_declared(&config.parameters, declared)
            })?;
        }
        Ok(SweepSettings { parameters, limits })
    }
}

/// The parameters and the fairness that `csmv.toml` gives to a model that is read only once.
#[derive(Default)]
pub struct ReadingSettings {
    pub overrides: Overrides,
    /// Warnings, and a note for each range of values that is not used.
    pub notices: Vec<Diagnostic>,
}

impl ReadingSettings {
    /// It does not look at the model, whose text may not be saved yet.
    pub fn of_unsaved(file: &Path) -> Result<ReadingSettings, Diagnostic> {
        let mut config_files = ConfigFiles::allowing_unmatched();
        let mut config = config_files.config_for(file)?;
        let notices = [config_files.warnings, config.drop_ranges(&[])].concat();
        let fairness = config.fill_in(&Setup::default()).overrides.fairness;
        let defines = first_values(&config.parameters);
        Ok(ReadingSettings {
            overrides: Overrides { defines, fairness, ..Overrides::default() },
            notices,
        })
    }

    /// For the model that `files` make together. It leaves out the parameters that `given` sets,
    /// and it is an error if no file declares one of those.
    pub fn of(files: &[PathBuf], given: &[ParameterValues]) -> Result<ReadingSettings, Diagnostic> {
        let (mut config_files, mut settings) =
            (ConfigFiles::allowing_unmatched(), ReadingSettings::default());
        let (mut configured, mut by_file) = (Vec::new(), Vec::new());
        for file in files {
            let mut config = config_files.config_for(file)?;
            settings.notices.extend(config.drop_ranges(given));
            config.parameters.retain(|set| given.iter().all(|define| define.name != set.name));
            let fairness = config.fill_in(&Setup::default()).overrides.fairness;
            settings.overrides.fairness = fairness.or(settings.overrides.fairness);
            configured.extend(config.parameters);
        }
        let parameters = [&configured[..], given].concat();
        if !parameters.is_empty() {
            by_file.extend(files.iter().map(|file| declared_in(file, &parameters)));
            require_declared_somewhere(given, &by_file)?;
        }
        // An entry for a whole folder also matches the parts from which its models are made.
        if by_file.iter().all(Option::is_some) {
            let declared = by_file.into_iter().flatten().flatten().collect();
            let undeclared = require_configured_are_declared(&configured, &declared).err();
            let as_warning = |error| Diagnostic { severity: Severity::Warning, ..error };
            settings.notices.extend(undeclared.map(as_warning));
        }
        settings.notices.dedup_by(|later, earlier| later.message == earlier.message);
        settings.notices.splice(..0, config_files.warnings);
        settings.overrides.defines = first_values(&latest(&configured));
        Ok(settings)
    }
}
