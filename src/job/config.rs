//! `csmv.toml`, which gives the models under its folder their parameters, limits and engine.
//!
//! A model takes its settings from the nearest such file above it. A later `[[model]]` entry
//! overrides an earlier one, and the command line overrides both.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Spanned, Value};

use super::discover::discover;
use super::parameters::{ParameterValues, latest, parse_values};
use super::{Checking, EngineChoice, Setup, Task, matches_pattern, product, units};
use crate::base::disk::folder_of;
use crate::base::{Diagnostic, Diagnostics, Severity, Sources, Span, nearest};
use crate::engine::explicit::store;
use crate::lang::Overrides;
use crate::model::Fairness;

pub const FILE_NAME: &str = "csmv.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile<Table> {
    #[serde(default = "Vec::new")]
    model: Vec<Table>,
}

/// One `[[model]]` entry, as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelTable {
    path: Spanned<String>,
    #[serde(default)]
    parameters: BTreeMap<String, Spanned<Value>>,
    timeout: Option<Spanned<Value>>,
    memory: Option<Spanned<Value>>,
    engine: Option<EngineChoice>,
    store: Option<store::Kind>,
    sweep: Option<String>,
    fairness: Option<Fairness>,
    reduce: Option<bool>,
    skip: Option<bool>,
}

/// The settings of one entry, or those of all entries that match a model.
#[derive(Clone, Default)]
pub struct ModelConfig {
    pattern: String,
    pub parameters: Vec<ParameterValues>,
    setup: Setup,
    /// Unlike `setup.reduce`, this tells `reduce = false` from saying nothing.
    reduce: Option<bool>,
    pub skip: Option<bool>,
}

/// The engine that `setup` names, or that its other settings imply.
fn implied_engine(setup: &Setup) -> Option<EngineChoice> {
    let is_explicit = setup.store.is_some() || setup.overrides.sweep.is_some();
    setup
        .engine
        .or(is_explicit.then_some(EngineChoice::Explicit))
        .or(setup.reduce.then_some(EngineChoice::Symbolic))
}

impl ModelConfig {
    /// Fills in the settings that `given` leaves open.
    pub fn fill_in(&self, given: &Setup) -> Setup {
        let (configured, mut setup) = (&self.setup, given.clone());
        setup.timeout = given.timeout.or(configured.timeout);
        setup.memory = given.memory.or(configured.memory);
        setup.overrides.fairness = given.overrides.fairness.or(configured.overrides.fairness);
        // The settings of one engine make no sense under another.
        let engine = implied_engine(given);
        if engine.is_none() || engine == implied_engine(configured) && given.store.is_none() {
            setup.engine = given.engine.or(configured.engine);
            setup.store = configured.store;
            setup.reduce |= configured.reduce;
            setup.overrides.sweep = setup.overrides.sweep.or(configured.overrides.sweep.clone());
        }
        setup
    }

    /// As [`ModelConfig::fill_in`], but without the settings that `task` cannot use.
    pub fn setup_for(&self, task: &Task, given: &Setup) -> Setup {
        let filled = self.fill_in(given);
        match task {
            // `--order` and `--explain` need the unreduced model, so they override `reduce = true`.
            Task::Check(Checking { explain, .. }) => {
                Setup { reduce: filled.reduce && filled.order.is_none() && !explain, ..filled }
            }
            Task::Product(product::Request { reduce: false, form: None, .. }, _)
                if given.order.is_none() && !given.wants_order =>
            {
                Setup { reduce: false, ..filled }
            }
            // The other tasks have no choice of engine.
            _ => Setup {
                timeout: filled.timeout,
                memory: filled.memory,
                overrides: Overrides {
                    fairness: filled.overrides.fairness,
                    ..given.overrides.clone()
                },
                ..given.clone()
            },
        }
    }

    /// For a command that makes one result: drops each parameter that has several values, with a
    /// note unless `given` sets it.
    pub fn drop_ranges(&mut self, given: &[ParameterValues]) -> Vec<Diagnostic> {
        let (ranges, single): (Vec<_>, Vec<_>) =
            latest(&self.parameters).into_iter().partition(ParameterValues::varies);
        self.parameters = single;
        let note = |ParameterValues { name, .. }: &ParameterValues| {
            let message = format!(
                "{FILE_NAME} gives `{name}` several values and only one can be used here, so it has the value that the model declares"
            );
            Diagnostic::new(Severity::Note, message, None)
        };
        let is_open = |range: &&ParameterValues| given.iter().all(|set| set.name != range.name);
        ranges.iter().filter(is_open).map(note).collect()
    }

    fn overridden_by(self, later: &ModelConfig) -> ModelConfig {
        let mut setup = self.fill_in(&later.setup);
        setup.reduce &= later.reduce != Some(false);
        ModelConfig {
            setup,
            parameters: [self.parameters, later.parameters.clone()].concat(),
            skip: later.skip.or(self.skip),
            ..later.clone()
        }
    }
}

fn as_on_the_command_line(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(list) => list.iter().map(as_on_the_command_line).collect::<Vec<_>>().join(","),
        scalar => scalar.to_string(),
    }
}

fn relative_name(file: &Path, folder: &Path) -> String {
    let components = file.strip_prefix(folder).unwrap_or(file).iter();
    components.map(|component| component.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// Whether the byte at `offset` belongs to something like `2..8`.
fn is_in_a_range(text: &str, offset: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(offset) else { return false };
    let is_of_a_range = |c: char| c.is_ascii_digit() || c == '.';
    let start = before.trim_end_matches(is_of_a_range).len();
    let end = text.len() - after.trim_start_matches(is_of_a_range).len();
    text[start..end].split_once("..").is_some_and(|(from, _)| !from.is_empty())
}

/// Reads the syntax, the top level and the entries in turn, since each has its own usual mistake.
/// An error comes with the help for it.
fn parse(text: &str) -> Result<Vec<ModelTable>, (toml::de::Error, Option<&'static str>)> {
    toml::from_str::<toml::Table>(text).map_err(|error| {
        let is_a_range = error.span().is_some_and(|span| is_in_a_range(text, span.start));
        (error, is_a_range.then_some("a range goes in quotes: `N = \"2..8\"`"))
    })?;
    toml::from_str::<ConfigFile<IgnoredAny>>(text).map_err(|error| {
        (error, Some("settings go under `[[model]]`; `path = \"*\"` stands for every model"))
    })?;
    let document: ConfigFile<ModelTable> = toml::from_str(text).map_err(|error| (error, None))?;
    Ok(document.model)
}

/// The settings of each entry of the file at `path`. `unmatched` gets an error for each entry that
/// matches no model.
fn read(path: &Path, unmatched: &mut Vec<Diagnostic>) -> Result<Vec<ModelConfig>, Diagnostic> {
    let mut sources = Sources::default();
    let file = sources.load(path, &mut Diagnostics::default()).map_err(Diagnostic::error)?;
    let error_at = |range: Range<usize>, message: String| {
        let place = sources.locate(Span::new(file, range.start, range.end));
        Diagnostic::new(Severity::Error, message, Some(place))
    };
    let tables = parse(sources.text(file)).map_err(|(error, help)| {
        error_at(error.span().unwrap_or_default(), error.message().to_owned())
            .with_help(help.map(str::to_owned))
    })?;
    let folder = folder_of(path);
    let models: Vec<String> = discover(&[folder.to_owned()])
        .iter()
        .map(|model| relative_name(&model.path, folder))
        .collect();
    let config_of = |table: ModelTable| {
        let mut pattern =
            table.path.get_ref().replace('\\', "/").trim_start_matches("./").to_owned();
        if !models.iter().any(|model| matches_pattern(&pattern, model)) {
            // It may be a file that is checked only when it is named, or another spelling of a path.
            let file = folder.join(&pattern).canonicalize().ok();
            match file.filter(|file| file.is_file() && file.starts_with(folder)) {
                Some(file) => pattern = relative_name(&file, folder),
                None => unmatched.push(
                    error_at(table.path.span(), format!("no model is `{pattern}`"))
                        .with_help(nearest(&pattern, &models)),
                ),
            }
        }
        let placed = |(range, why)| error_at(range, why);
        let timeout = table.timeout.map(|timeout| parse_as_flag(&timeout, units::seconds));
        let memory = table.memory.map(|memory| parse_as_flag(&memory, units::bytes));
        let mut setup = Setup {
            timeout: timeout.transpose().map_err(placed)?,
            memory: memory.transpose().map_err(placed)?,
            engine: table.engine,
            store: table.store,
            reduce: table.reduce == Some(true),
            ..Setup::default()
        };
        (setup.overrides.fairness, setup.overrides.sweep) = (table.fairness, table.sweep);
        let parameters = table.parameters.into_iter().map(|(name, written)| {
            parse_as_flag(&written, parse_values).map(|values| ParameterValues { name, values })
        });
        let parameters = parameters.collect::<Result<_, _>>().map_err(placed)?;
        Ok(ModelConfig { pattern, parameters, setup, reduce: table.reduce, skip: table.skip })
    };
    tables.into_iter().map(config_of).collect()
}

/// Reads a TOML value with the parser of the flag that has the same meaning.
fn parse_as_flag<T>(
    written: &Spanned<Value>,
    parser: fn(&str) -> Result<T, String>,
) -> Result<T, (Range<usize>, String)> {
    parser(&as_on_the_command_line(written.get_ref())).map_err(|why| (written.span(), why))
}

#[derive(Default)]
pub struct ConfigFiles {
    /// For each folder that has been looked at, the entries of its `csmv.toml` if it has one.
    by_folder: HashMap<PathBuf, Option<Vec<ModelConfig>>>,
    /// With this, an entry that matches no model is a warning and not an error.
    allows_unmatched: bool,
    pub warnings: Vec<Diagnostic>,
}

impl ConfigFiles {
    /// For a command that writes models, since an entry may be for one that is not written yet.
    pub fn allowing_unmatched() -> ConfigFiles {
        ConfigFiles { allows_unmatched: true, ..ConfigFiles::default() }
    }

    fn load(&mut self, file: &Path) -> Result<Vec<ModelConfig>, Diagnostic> {
        let mut unmatched = Vec::new();
        let configs = read(file, &mut unmatched)?;
        for error in unmatched {
            if !self.allows_unmatched {
                return Err(error);
            }
            self.warnings.push(Diagnostic { severity: Severity::Warning, ..error });
        }
        Ok(configs)
    }

    /// Combines the entries that match `model` in the nearest `csmv.toml` above it.
    pub fn config_for(&mut self, model: &Path) -> Result<ModelConfig, Diagnostic> {
        // A model behind a link may have no file above its real place. It then takes the one above
        // the link.
        let only_descends =
            |path: &PathBuf| path.components().all(|part| part != Component::ParentDir);
        let real = folder_of(model).canonicalize().ok();
        let as_written = std::path::absolute(folder_of(model)).ok().filter(only_descends);
        for parent in [real, as_written].into_iter().flatten() {
            for folder in parent.ancestors() {
                if !self.by_folder.contains_key(folder) {
                    let file = folder.join(FILE_NAME);
                    let configs = file.is_file().then(|| self.load(&file)).transpose()?;
                    self.by_folder.insert(folder.to_owned(), configs);
                }
                if let Some(configs) = &self.by_folder[folder] {
                    let path = parent.join(model.file_name().unwrap_or_default());
                    let name = relative_name(&path, folder);
                    return Ok(configs
                        .iter()
                        .filter(|config| matches_pattern(&config.pattern, &name))
                        .fold(ModelConfig::default(), ModelConfig::overridden_by));
                }
            }
        }
        Ok(ModelConfig::default())
    }
}

#[test]
fn fuzzed_settings_are_read_or_refused() {
    crate::crosscheck::fuzz::fuzz("toml", Vec::new(), |path, _| {
        let folder = folder_of(path);
        std::fs::create_dir_all(folder.join("examples")).unwrap();
        for model in ["printer.csm", "examples/philosophers.cxl"] {
            std::fs::write(folder.join(model), "").unwrap();
        }
        ConfigFiles::default().load(path).is_ok_and(|configs| {
            let combined = configs.iter().fold(ModelConfig::default(), ModelConfig::overridden_by);
            super::parameters::combinations(&combined.parameters).is_ok()
        })
    });
}
