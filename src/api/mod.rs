//! The public interface: a model, and what can be asked of it.

mod builder;
mod results;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use builder::{Builder, Machine};
pub use results::{Error, Estimate, LongTrace, Property, Report, Trace, Verdict};

use crate::base::limits::{JOB_STACK_BYTES, Limits, with_stack};
use crate::base::{Diagnostic, Diagnostics, Sources, nearest};
use crate::import;
use crate::import::Format;
use crate::job::{Checking, EngineChoice, Job, Setup, Task};
use crate::lang::syntax::code::Number;
use crate::lang::xml::Element;
use crate::lang::{Content, Origin, Overrides, Prescan, Reading, cxl};
use crate::model::Settings;
use crate::simulate::{Experiment, simulate};

/// A system of machines, an SMV program or a graph.
///
/// It is read when it is made, and again for each question, so it follows changes to its files.
#[derive(Clone, Debug)]
pub struct Model {
    path: PathBuf,
    input: Input,
    defines: Vec<(String, Number)>,
}

/// What a [`Model`] is read from.
#[derive(Clone, Debug)]
enum Input {
    File,
    /// CXL that stands in for the file.
    Text(String),
    /// From a [`Builder`], with the listing that the tree's spans point into.
    Tree {
        root: Box<Element>,
        listing: String,
    },
}

/// The path of a model that has no file.
const UNSAVED_PATH: &str = "model.cxl";

/// How to [check](Model::check) a model. The default checks all its properties, with no time limit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// To be checked in place of the model's own properties, if there are any here.
    pub formulas: Vec<String>,
    /// Use the explicit engine, which suits models that are full of arithmetic.
    pub explicit: bool,
    /// After this, what is undecided is [`Verdict::Unknown`].
    pub timeout: Option<Duration>,
    /// The same for memory, in bytes. The default is a share of what is free.
    pub memory: Option<u64>,
}

/// How to [simulate](Model::simulate) a model. What is `None` comes from its `<simulation>`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SimulationOptions {
    /// How many independent runs to make; by default 10.
    pub runs: Option<u64>,
    /// When each run ends; by default at 10,000.
    pub until: Option<f64>,
    /// How much of each run is not measured; by default nothing.
    pub warmup: Option<f64>,
    /// The same seed gives the same results; by default it is a new one.
    pub seed: Option<u64>,
}

impl Model {
    /// Reads a file, in the format that its extension names.
    pub fn load(path: impl AsRef<Path>) -> Result<Model, Error> {
        Model::new(path.as_ref(), Input::File)
    }

    /// Reads CXL text. What it includes is looked for in the current directory.
    pub fn parse(cxl: impl Into<String>) -> Result<Model, Error> {
        Model::new(Path::new(UNSAVED_PATH), Input::Text(cxl.into()))
    }

    /// Reads `.csm` text. What it includes is looked for in the current directory.
    pub fn parse_csm(text: impl Into<String>) -> Result<Model, Error> {
        Model::new(&Path::new(UNSAVED_PATH).with_extension("csm"), Input::Text(text.into()))
    }

    /// Sets a parameter, as `-D` does.
    pub fn with_parameter(mut self, name: &str, value: f64) -> Result<Model, Error> {
        let is_whole = value.fract() == 0.0 && value.abs() < 1e15;
        self.defines.push((
            name.to_owned(),
            if is_whole { Number::Int(value as i64) } else { Number::Real(value) },
        ));
        let prescan = with_stack(JOB_STACK_BYTES, || self.prescan());
        match prescan.parameters.filter(|known| !known.iter().any(|parameter| parameter == name)) {
            Some(known) => Err(self.error(
                Diagnostic::error(format!("the model has no parameter `{name}`"))
                    .with_help(nearest(name, known)),
            )),
            None if !value.is_finite() => {
                Err(self.error(Diagnostic::error(format!("`{name}` must be a finite number"))))
            }
            None => self.validated(),
        }
    }

    /// Decides the properties, and counts the reachable states if that is cheap.
    pub fn check(&self, options: &CheckOptions) -> Result<Report, Error> {
        let setup = Setup {
            overrides: Overrides {
                formulas: Some(options.formulas.clone()).filter(|formulas| !formulas.is_empty()),
                ..self.overrides()
            },
            engine: options.explicit.then_some(EngineChoice::Explicit),
            ..Setup::default()
        };
        let job = Job {
            task: &Task::Check(Checking { traces: true, ..Checking::default() }),
            setup: &setup,
            keeps_machines: false,
            shows_order: false,
            limits: Limits::new(
                options.timeout,
                options.memory.unwrap_or_else(crate::base::host::usable_memory),
            ),
            threads: crate::base::host::threads(None),
            progress: None,
            on_undecided: None,
        };
        let mut outcome = with_stack(JOB_STACK_BYTES, || {
            job.on(self.read(&setup.overrides), Format::of(&self.path), Instant::now())
        })
        .outcome;
        outcome.file = self.path.display().to_string();
        Error::among(&outcome.notices, &outcome.file).map(|()| Report::of(outcome))
    }

    /// Estimates the model's measures by random runs. A run that has a fault, or breaks an invariant,
    /// is an error.
    pub fn simulate(&self, options: &SimulationOptions) -> Result<Vec<Estimate>, Error> {
        with_stack(JOB_STACK_BYTES, || {
            let reading = self.valid_reading()?;
            let Content::Machines(model) = &reading.content else {
                return Err(self.error(Diagnostic::error("only machines can be simulated")));
            };
            let SimulationOptions { runs, until, warmup, seed } = *options;
            let experiment =
                Experiment::new(model, Settings { runs, until, warmup, seed }, rand::random())
                    .map_err(|diagnostic| self.error(diagnostic))?;
            let simulation = simulate(model, &experiment, &Limits::default(), &|_, _| {});
            match simulation.violation {
                None => Ok(simulation.estimates.into_iter().map(Estimate::of).collect()),
                Some(violation) => {
                    let message = format!(
                        "`{}` fails in run {} of seed {}: {}",
                        violation.property, violation.run, experiment.seed, violation.message
                    );
                    Err(self.error(Diagnostic::new(
                        crate::base::Severity::Error,
                        message,
                        Some(reading.sources.locate(violation.span)),
                    )))
                }
            }
        })
    }

    fn overrides(&self) -> Overrides {
        Overrides { defines: self.defines.clone(), ..Overrides::default() }
    }

    fn new(path: &Path, input: Input) -> Result<Model, Error> {
        Model { path: path.to_owned(), input, defines: Vec::new() }.validated()
    }

    /// The spans of `root` point into `listing`, as the first file.
    fn from_tree(root: Element, listing: String) -> Result<Model, Error> {
        Model::new(Path::new(UNSAVED_PATH), Input::Tree { root: Box::new(root), listing })
    }

    fn read(&self, overrides: &Overrides) -> Reading {
        match &self.input {
            Input::File => import::read(&self.path, overrides),
            Input::Text(text) => cxl::read(Origin::Unsaved(&self.path, text), overrides),
            Input::Tree { root, listing } => {
                let sources = Sources::single(UNSAVED_PATH, listing);
                cxl::read_tree(
                    Element::clone(root),
                    &self.path,
                    sources,
                    Diagnostics::default(),
                    overrides,
                )
            }
        }
    }

    fn prescan(&self) -> Prescan {
        let overrides = &self.overrides();
        match &self.input {
            Input::File => import::prescan(&self.path, overrides),
            Input::Text(text) => cxl::prescan(Origin::Unsaved(&self.path, text), overrides),
            Input::Tree { root, listing } => {
                let sources = Sources::single(UNSAVED_PATH, listing);
                cxl::prescan_tree(Element::clone(root), &self.path, sources, overrides)
            }
        }
    }

    fn error(&self, diagnostic: Diagnostic) -> Error {
        Error::of(&diagnostic.into(), &self.path.display().to_string())
    }

    fn valid_reading(&self) -> Result<Reading, Error> {
        let reading = self.read(&self.overrides());
        Error::among(
            &reading.diagnostics.iter().cloned().map(Into::into).collect::<Vec<_>>(),
            &self.path.display().to_string(),
        )?;
        if let Content::Library = reading.content {
            Err(self.error(crate::lang::only_templates(&self.path)))
        } else {
            Ok(reading)
        }
    }

    fn validated(self) -> Result<Model, Error> {
        with_stack(JOB_STACK_BYTES, || self.valid_reading().map(drop)).map(|()| self)
    }
}
