//! One file of a batch, from its path to its outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{matches_pattern, order_file, product};
use crate::base::limits::{JOB_STACK_BYTES, Limits, Stop};
use crate::base::{Diagnostic, Severity, Sources};
use crate::check::analysis::{Analysis, FindingKind, analyze};
use crate::check::{
    Engines, Notice, Options, Outcome, Subject, check, check_explicitly, check_reduced,
};
use crate::engine::bdd::Strategy;
use crate::engine::explicit::{ExplicitSettings, SearchTuning, store, suits_the_explicit_engine};
use crate::import;
use crate::import::Format;
use crate::lang::{Content, Overrides, Reading};
use crate::model::semantics::{ProgramReplay, Replay, replay_of};
use crate::model::{NO_DEADLOCK, NO_FAULT, Network};
use crate::system::{System, lower_machines, lower_program};

/// What `bitstate` takes when no limit is given. Every page of it is soon touched.
const USUAL_BITSTATE_ROOM: u64 = 342 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// Sets of states, as BDDs
    Symbolic,
    /// One state at a time, for models that are full of arithmetic
    Explicit,
}

/// How one job is to be done. All of it may change the result.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub overrides: Overrides,
    /// With none, the model decides.
    pub engine: Option<Engine>,
    pub store: Option<store::Kind>,
    pub reduce: bool,
    pub timeout: Option<Duration>,
    pub memory: Option<u64>,
    pub order: Option<PathBuf>,
    pub wants_order: bool,
    /// It was found in a folder, and not named.
    pub is_in_folder: bool,
}

/// What to do with each file.
pub enum Task {
    Check(Checking),
    Product(product::Request, Option<PathBuf>),
    Analyze { deny: Vec<FindingKind>, allow: Vec<FindingKind>, signals: Vec<String> },
}

#[derive(Debug, Default)]
pub struct Checking {
    /// The properties to check; with none, all.
    pub patterns: Vec<String>,
    pub count: bool,
    pub traces: bool,
    pub witnesses: bool,
    pub explain: bool,
    pub denies_vacuity: bool,
}

impl Task {
    pub fn counts(&self) -> bool {
        !matches!(self, Task::Check(Checking { count: false, .. }))
    }

    pub fn patterns(&self) -> &[String] {
        if let Task::Check(checking) = self { &checking.patterns } else { &[] }
    }

    fn selects(&self, name: &str) -> bool {
        let patterns = self.patterns();
        patterns.is_empty() || patterns.iter().any(|pattern| matches_pattern(pattern, name))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Finished {
    pub outcome: Outcome,
    #[serde(skip)]
    pub analysis: Option<Analysis>,
    pub is_skipped: bool,
    #[serde(skip)]
    pub is_from_cache: bool,
    /// All its properties, selected or not.
    pub property_names: Vec<String>,
    /// The final variable order, if it was asked for.
    pub order: Vec<String>,
    /// For the diagrams of a report.
    #[serde(skip)]
    pub machines: Option<Network>,
}

pub struct Job<'a> {
    pub task: &'a Task,
    pub setup: &'a Setup,
    pub keeps_machines: bool,
    pub shows_order: bool,
    pub limits: Limits,
    pub threads: usize,
    pub progress: Option<&'a (dyn Fn(&str) + Sync)>,
}

pub fn failed(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Finished {
    let outcome = Outcome {
        notices: diagnostics.into_iter().map(Notice::from).collect(),
        ..Outcome::default()
    };
    Finished { outcome, ..Finished::default() }
}

fn is_only_for_simulation(model: &Network) -> bool {
    !model.extension.measures.is_empty()
        && model.properties.iter().all(|property| property.name == NO_DEADLOCK)
        && model.fields().is_err()
}

impl Job<'_> {
    pub fn run(&self, path: &Path) -> Finished {
        let started = Instant::now();
        // A bug that one file meets must not cost the others their results.
        let job = || self.on(import::read(path, &self.setup.overrides), Format::of(path), started);
        catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| {
            failed([Diagnostic::error(
                "internal error: this is a bug in csmv; please report it with the model",
            )])
        })
    }

    fn needs_bdds(&self) -> bool {
        let only_searches = matches!(
            self.task,
            Task::Check(_) | Task::Product(product::Request { reduce: false, form: None, .. }, _)
        );
        self.setup.reduce || self.setup.order.is_some() || !only_searches
    }

    /// The error is a conflict between the settings.
    fn is_explicit(&self, content: &Content, format: Option<Format>) -> Result<bool, &'static str> {
        let Setup { engine, store, overrides, .. } = self.setup;
        let (is_implied, needs_bdds) =
            (store.is_some() || overrides.sweep.is_some(), self.needs_bdds());
        match (engine, content) {
            (Some(Engine::Symbolic), _) if is_implied => {
                Err("`--store` and `--sweep` belong to the explicit engine")
            }
            (Some(Engine::Symbolic), _) => Ok(false),
            (None, Content::Machines(model)) if !is_implied => {
                let is_a_graph = matches!(format, Some(Format::Csv | Format::Kripke));
                Ok(is_a_graph
                    && !needs_bdds
                    && !self.setup.wants_order
                    && suits_the_explicit_engine(model))
            }
            (None, _) if !is_implied => Ok(false),
            (_, Content::Program(_)) => {
                Err("the explicit engine takes machines and graphs, and not SMV")
            }
            _ if needs_bdds => Err(
                "the explicit engine checks and counts; `analyze`, `--reduce`, `--order` and `product -o` need the symbolic one",
            ),
            _ if overrides.sweep.is_some()
                && store.is_some_and(|own| own != store::Kind::Exact) =>
            {
                Err("a sweep keeps whole states, so it takes no other `--store`")
            }
            (_, Content::Machines(model))
                if overrides.sweep.is_some() && model.extension.progress.is_none() =>
            {
                Err("a sweep needs a CXL model")
            }
            _ => Ok(true),
        }
    }

    fn options<'e>(&'e self, engines: Engines<'e>) -> Options<'e> {
        let task = self.task;
        Options {
            count: task.counts(),
            depth: matches!(task, Task::Product(..)),
            traces: matches!(
                task,
                Task::Check(Checking { traces: true, .. }) | Task::Analyze { .. }
            ),
            engines,
            witnesses: matches!(task, Task::Check(Checking { witnesses: true, .. })),
            explain: matches!(task, Task::Check(Checking { explain: true, .. })),
            threads: self.threads,
            progress: self.progress,
        }
    }

    fn engines<'m>(&self, system: &System, machines: Option<&'m Network>) -> Engines<'m> {
        let needs_sets_of_states =
            matches!(self.task, Task::Analyze { .. } | Task::Check(Checking { explain: true, .. }));
        if needs_sets_of_states || self.setup.wants_order {
            return Engines::on_whole_system(system, self.task.counts());
        }
        let for_explicit = machines.filter(|_| self.setup.engine.is_none() && !self.needs_bdds());
        Engines::usual(system, for_explicit, self.task.counts())
    }

    fn is_selected(&self, name: &str) -> bool {
        matches!(self.task, Task::Check(_)) && self.task.selects(name)
    }

    fn search(&self, model: &mut Network, sources: &Sources) -> Result<Finished, Diagnostic> {
        let mut property_names: Vec<String> =
            model.properties.iter().map(|own| own.name.clone()).collect();
        model.properties.retain(|own| self.is_selected(&own.name));
        let store = self.setup.store.unwrap_or_default();
        let is_modest = store == store::Kind::Bitstate && self.setup.memory.is_none();
        let room = self.limits.memory.min(if is_modest { USUAL_BITSTATE_ROOM } else { u64::MAX });
        let explicit = ExplicitSettings { store, room, tuning: SearchTuning::default() };
        let search = || {
            check_explicitly(
                model,
                sources,
                explicit,
                &self.options(Engines::only(Vec::new())),
                &self.limits,
            )
        };
        let mut outcome = crate::base::host::on_threads(self.threads, JOB_STACK_BYTES / 3, search)
            .map_err(Diagnostic::error)??;
        property_names.extend(
            outcome.answers.iter().filter(|own| own.name == NO_FAULT).map(|own| own.name.clone()),
        );
        outcome.model = Some(model.name.clone());
        Ok(self.rounded_off(Finished { outcome, property_names, ..Finished::default() }))
    }

    fn rounded_off(&self, mut finished: Finished) -> Finished {
        let outcome = &mut finished.outcome;
        let Task::Check(checking) = self.task else {
            outcome.answers.clear();
            return finished;
        };
        outcome
            .answers
            .iter_mut()
            .for_each(|answer| answer.denies_vacuity = checking.denies_vacuity);
        if finished.property_names.is_empty() && !outcome.has_errors() {
            outcome.notices.push(
                Diagnostic::new(
                    Severity::Warning,
                    "this model has no property; `--formula` gives it one",
                    None,
                )
                .into(),
            );
        }
        finished
    }

    pub fn on(
        &self,
        Reading { mut content, sources, diagnostics }: Reading,
        format: Option<Format>,
        started: Instant,
    ) -> Finished {
        let lowered = |name: &String,
                       system: System,
                       replay: &(dyn Replay + Sync),
                       machines: Option<&Network>| {
            let reading_time = started.elapsed();
            let mut finished =
                self.check(system, replay, machines, &sources).unwrap_or_else(failed);
            finished.outcome.model = Some(name.clone());
            finished.outcome.effort.phases.insert(0, ("reading".to_owned(), reading_time));
            finished
        };
        let is_explicit = self.is_explicit(&content, format);
        let mut finished = match &mut content {
            Content::Invalid => Finished::default(),
            Content::Library => Finished { is_skipped: true, ..Finished::default() },
            Content::Machines(model)
                if self.setup.is_in_folder && is_only_for_simulation(model) =>
            {
                let message = "skipped: it has measures, no property, and endless states, so it is for `simulate`";
                Finished {
                    is_skipped: true,
                    ..failed([Diagnostic::new(Severity::Warning, message, None)])
                }
            }
            _ if let Err(conflict) = is_explicit => failed([Diagnostic::error(conflict)]),
            Content::Machines(model) if is_explicit == Ok(true) => {
                let reading = ("reading".to_owned(), started.elapsed());
                let mut finished =
                    self.search(model, &sources).unwrap_or_else(|error| failed([error]));
                finished.outcome.effort.phases.insert(0, reading);
                finished
            }
            Content::Program(program) => {
                lowered(&program.name, lower_program(program), &ProgramReplay { program }, None)
            }
            Content::Machines(model) => {
                lowered(&model.name, lower_machines(model), &*replay_of(model), Some(model))
            }
        };
        if let Content::Machines(model) = content
            && self.keeps_machines
        {
            finished.machines = Some(model);
        }
        finished.outcome.notices.splice(..0, diagnostics.into_iter().map(Notice::from));
        finished
    }

    fn check(
        &self,
        mut system: System,
        replay: &(dyn Replay + Sync),
        machines: Option<&Network>,
        sources: &Sources,
    ) -> Result<Finished, Vec<Diagnostic>> {
        let setup = self.setup;
        if let Some(refusal) = system.refusal(sources) {
            return Err(vec![refusal]);
        }
        let names = system.specification.claims.iter().map(|claim| claim.property.name.clone());
        let names = names
            .chain(system.specification.distances.iter().map(|distance| distance.name.clone()));
        let property_names =
            names.chain(system.behaviour.fault.map(|_| NO_FAULT.to_owned())).collect();
        system.specification.claims.retain(|claim| self.is_selected(&claim.property.name));
        system.specification.distances.retain(|distance| self.is_selected(&distance.name));
        let order = setup.order.as_ref().map(|path| order_file::read(path, &system)).transpose()?;
        let options = self.options(match order {
            Some(order) => Engines::only(Strategy::with_order(order)),
            None => self.engines(&system, machines),
        });
        let subject = Subject { system: &system, model: replay, sources };
        let (mut outcome, analysis) =
            self.perform(subject, machines, &options).map_err(|error| vec![error])?;
        let has_given_up =
            matches!(outcome.stop.or(outcome.uncounted), Some(Stop::Time | Stop::Memory));
        if has_given_up && machines.is_some() && !self.needs_bdds() {
            let hint = "the check gave up; `--engine explicit` takes this model too, and then has all cores and memory; it suits a model with much arithmetic and up to some hundred million states";
            outcome.notices.push(Diagnostic::new(Severity::Warning, hint, None).into());
        }
        let order = if setup.wants_order || self.shows_order {
            order_file::names(&system, &outcome.effort.order)
        } else {
            Vec::new()
        };
        let analysis = analysis.filter(|_| !outcome.has_errors());
        Ok(self.rounded_off(Finished {
            outcome,
            analysis,
            property_names,
            order,
            ..Finished::default()
        }))
    }

    fn perform(
        &self,
        subject: Subject<'_>,
        machines: Option<&Network>,
        options: &Options<'_>,
    ) -> Result<(Outcome, Option<Analysis>), Diagnostic> {
        let (task, limits) = (self.task, &self.limits);
        let needs_machines =
            |what: &str| format!("{what} works on machines, and an SMV model has none");
        let outcome = match (task, machines) {
            (Task::Check(_), Some(model)) if self.setup.reduce => {
                let mut model = model.clone();
                model.properties.retain(|property| task.selects(&property.name));
                check_reduced(&model, subject.sources, options, limits)
            }
            (Task::Check(_), _) => {
                let mut outcome = check(subject, options, limits);
                let warning =
                    || Diagnostic::new(Severity::Warning, needs_machines("`--reduce`"), None);
                outcome.notices.extend(self.setup.reduce.then(warning).map(Notice::from));
                outcome
            }
            (Task::Product(request, output), Some(model)) => {
                output
                    .iter()
                    .try_for_each(|path| subject.sources.refuse_overwrite(path))
                    .map_err(Diagnostic::error)?;
                let (outcome, graph) = request.run(model, subject, options, limits)?;
                output.iter().zip(graph).try_for_each(|(path, text)| {
                    crate::base::disk::write_text(path, &text).map_err(Diagnostic::error)
                })?;
                outcome
            }
            (Task::Product(product::Request { reduce: false, form: None, .. }, _), None) => {
                check(subject, options, limits)
            }
            (Task::Product(..), None) => {
                return Err(Diagnostic::error(needs_machines("`product` with `-o` or `--reduce`")));
            }
            (Task::Analyze { .. }, None) => {
                return Err(Diagnostic::error(needs_machines("`analyze`")));
            }
            (Task::Analyze { deny, allow, signals }, Some(model)) => {
                let compared = product::named_atoms(model, "--signals", signals)?;
                let (outcome, mut analysis) =
                    analyze(model, subject.sources, &compared, options, limits);
                analysis.findings.retain(|finding| !allow.contains(&finding.kind));
                for finding in &mut analysis.findings {
                    finding.is_error |= deny.contains(&finding.kind);
                    finding.is_implied &=
                        !allow.contains(&FindingKind::DeadNode) && !finding.is_error;
                }
                return Ok((outcome, Some(analysis)));
            }
        };
        Ok((outcome, None))
    }
}
