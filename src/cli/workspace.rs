//! `csmv.toml`, which gives the models under its folder their parameters, limits and engine.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use toml::{Spanned, Value};

use super::discover::discover;
use super::values;
use super::values::Choice;
use crate::base::{Diagnostic, Diagnostics, Severity, Sources, Span};
use crate::engine::explicit::store;
use crate::job::{Engine, Setup, matches_pattern};
use crate::model::Fairness;

pub const FILE_NAME: &str = "csmv.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    model: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    path: Spanned<String>,
    #[serde(default)]
    parameters: BTreeMap<String, Spanned<Value>>,
    timeout: Option<Spanned<Value>>,
    memory: Option<Spanned<Value>>,
    engine: Option<Engine>,
    store: Option<store::Kind>,
    sweep: Option<String>,
    fairness: Option<Fairness>,
    reduce: Option<bool>,
    skip: Option<bool>,
}

/// What an entry, or all that fit a model, say.
#[derive(Clone, Default)]
pub struct Wishes {
    pattern: String,
    pub parameters: Vec<Choice>,
    setup: Setup,
    reduce: Option<bool>,
    pub skip: Option<bool>,
}

impl Wishes {
    /// `own` goes before them.
    pub fn complete(&self, own: &Setup) -> Setup {
        let (wished, mut setup) = (&self.setup, own.clone());
        (setup.timeout, setup.memory) =
            (own.timeout.or(wished.timeout), own.memory.or(wished.memory));
        setup.overrides.fairness = own.overrides.fairness.or(wished.overrides.fairness);
        // The settings of one engine make no sense under another.
        let engine_of = |own: &Setup| {
            let is_explicit = own.store.is_some() || own.overrides.sweep.is_some();
            own.engine
                .or(is_explicit.then_some(Engine::Explicit))
                .or(own.reduce.then_some(Engine::Symbolic))
        };
        if engine_of(own).is_none() || engine_of(own) == engine_of(wished) && own.store.is_none() {
            (setup.engine, setup.store, setup.reduce) =
                (own.engine.or(wished.engine), wished.store, own.reduce || wished.reduce);
            setup.overrides.sweep = own.overrides.sweep.clone().or(wished.overrides.sweep.clone());
        }
        setup
    }

    fn then(self, later: &Wishes) -> Wishes {
        let mut setup = self.complete(&later.setup);
        setup.reduce &= later.reduce != Some(false);
        Wishes {
            setup,
            parameters: [self.parameters, later.parameters.clone()].concat(),
            skip: later.skip.or(self.skip),
            ..later.clone()
        }
    }
}

fn as_on_the_command_line(value: &Value) -> String {
    match value {
        Value::String(own) => own.clone(),
        Value::Array(all) => all.iter().map(as_on_the_command_line).collect::<Vec<_>>().join(","),
        own => own.to_string(),
    }
}

fn relative_name(file: &Path, folder: &Path) -> String {
    file.strip_prefix(folder)
        .unwrap_or(file)
        .iter()
        .map(|own| own.to_string_lossy())
        .collect::<Vec<_>>()
        .join("/")
}

fn read(path: &Path) -> Result<Vec<Wishes>, Diagnostic> {
    let mut sources = Sources::default();
    let file = sources.load(path, &mut Diagnostics::default()).map_err(Diagnostic::error)?;
    let error = |range: std::ops::Range<usize>, message: String| {
        Diagnostic::new(
            Severity::Error,
            message,
            Some(sources.locate(Span::new(file, range.start, range.end))),
        )
    };
    let written: Written = toml::from_str(sources.text(file)).map_err(|own| {
        let ends_with = |endings: &[&str]| endings.iter().any(|end| own.message().ends_with(end));
        let help = match () {
            _ if ends_with(&["expected `model`", "expected a sequence"]) => {
                Some("settings go under `[[model]]`; `path = \"*\"` stands for every model")
            }
            _ if own.message().starts_with("invalid fraction") => {
                Some("a range goes in quotes: `N = \"2..8\"`")
            }
            _ => None,
        };
        let help = help.map(str::to_owned);
        error(own.span().unwrap_or_default(), own.message().to_owned()).with_help(help)
    })?;
    let folder = crate::base::disk::folder_of(path);
    let models: Vec<String> =
        discover(&[folder.to_owned()]).iter().map(|own| relative_name(&own.path, folder)).collect();
    let wishes = |entry: Entry| {
        let mut pattern =
            entry.path.get_ref().replace('\\', "/").trim_start_matches("./").to_owned();
        if !models.iter().any(|own| matches_pattern(&pattern, own)) {
            // A file that is checked only when it is named, or another spelling of a path.
            let file = folder.join(&pattern).canonicalize().ok();
            match file.filter(|own| own.is_file() && own.starts_with(folder)) {
                Some(file) => pattern = relative_name(&file, folder),
                None => {
                    return Err(error(entry.path.span(), format!("no model is `{pattern}`"))
                        .with_help(crate::base::nearest(&pattern, &models)));
                }
            }
        }
        let placed = |own: &Spanned<Value>| {
            let span = own.span();
            move |why: String| error(span, why)
        };
        let text = |own: &Spanned<Value>| as_on_the_command_line(own.get_ref());
        let parameters = entry.parameters.iter().map(|(name, own)| {
            Ok((name.clone(), values::numbers(&text(own)).map_err(placed(own))?))
        });
        let mut setup = Setup {
            timeout: entry
                .timeout
                .map(|own| values::seconds(&text(&own)).map_err(placed(&own)))
                .transpose()?,
            memory: entry
                .memory
                .map(|own| values::bytes(&text(&own)).map_err(placed(&own)))
                .transpose()?,
            engine: entry.engine,
            store: entry.store,
            reduce: entry.reduce == Some(true),
            ..Setup::default()
        };
        (setup.overrides.fairness, setup.overrides.sweep) = (entry.fairness, entry.sweep);
        Ok(Wishes {
            pattern,
            parameters: parameters.collect::<Result<_, Diagnostic>>()?,
            setup,
            reduce: entry.reduce,
            skip: entry.skip,
        })
    };
    written.model.into_iter().map(wishes).collect()
}

/// By folder: the entries of its file, if it has one.
#[derive(Default)]
pub struct Workspaces(HashMap<PathBuf, Option<Vec<Wishes>>>);

impl Workspaces {
    /// From the nearest file above the model. A later entry goes before an earlier one.
    pub fn wishes_for(&mut self, model: &Path) -> Result<Wishes, Diagnostic> {
        let written = crate::base::disk::folder_of(model);
        // Behind a link a model may have no file above it, and then has the one above the link.
        let only_descends =
            |own: &PathBuf| own.components().all(|part| part != Component::ParentDir);
        let homes =
            [written.canonicalize().ok(), std::path::absolute(written).ok().filter(only_descends)];
        for (home, folder) in
            homes.iter().flatten().flat_map(|home| home.ancestors().map(move |own| (home, own)))
        {
            if !self.0.contains_key(folder) {
                let file = folder.join(FILE_NAME);
                self.0.insert(folder.to_owned(), file.is_file().then(|| read(&file)).transpose()?);
            }
            if let Some(entries) = &self.0[folder] {
                let name = relative_name(&home.join(model.file_name().unwrap_or_default()), folder);
                return Ok(entries
                    .iter()
                    .filter(|own| matches_pattern(&own.pattern, &name))
                    .fold(Wishes::default(), Wishes::then));
            }
        }
        Ok(Wishes::default())
    }
}

#[test]
fn fuzzed_settings_are_read_or_refused() {
    crate::crosscheck::fuzz::fuzz("toml", Vec::new(), |path, _| {
        let folder = crate::base::disk::folder_of(path);
        std::fs::create_dir_all(folder.join("examples")).unwrap();
        for model in ["printer.cxl", "examples/philosophers.cxl"] {
            std::fs::write(folder.join(model), "").unwrap();
        }
        let wishes = read(path).map(|all| all.iter().fold(Wishes::default(), Wishes::then));
        wishes.is_ok_and(|own| values::combinations(&own.parameters).is_ok())
    });
}
