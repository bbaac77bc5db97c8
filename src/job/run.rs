//! One file of a batch, from its path to its outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::engine_selection::EngineSelection;
use super::task::{Checking, Setup, Task};
use super::{order_file, product};
use crate::base::cancellation::enforcing;
use crate::base::limits::{JOB_STACK_BYTES, Limits, Stop};
use crate::base::{Diagnostic, Severity, Sources};
use crate::check::analysis::{Analysis, FindingKind, analyze};
use crate::check::{
    Engines, Notice, Options, Outcome, PROBE, Probes, PropertyResult, Subject, UndecidedListener,
    check, check_explicitly, check_reduced, check_without_circuit, ignored_fault, solve_measures,
    stopped_while_lowering,
};
use crate::engine::bdd::Strategy;
use crate::engine::explicit::{ExplicitSettings, SearchTuning, store};
use crate::import;
use crate::import::Format;
use crate::lang::{Content, Reading};
use crate::model::semantics::{ProgramReplay, Replay, replay_of};
use crate::model::{NO_DEADLOCK, NO_FAULT, NO_TIME_LOCK, Network, Property, Quantity, Verdict};
use crate::solve::SolveRequest;
use crate::system::{System, lower_machines, lower_program};

/// What `bitstate` takes when no limit is given. Every page of it is soon touched.
const USUAL_BITSTATE_ROOM: u64 = 342 << 20;

pub const INTERNAL_ERROR: &str =
    "internal error: this is a bug in csmv; please report it with the model";

#[derive(Default, Serialize, Deserialize)]
pub struct Finished {
    pub outcome: Outcome,
    #[serde(skip)]
    pub analysis: Option<Analysis>,
    pub is_skipped: bool,
    /// Older shards and cached results do not say.
    #[serde(default)]
    pub why_skipped: Option<String>,
    #[serde(skip)]
    pub is_from_cache: bool,
    /// How long the job ran. A batch sets this.
    #[serde(default)]
    pub time: std::time::Duration,
    /// What its timeout leaves for the report. A batch sets this.
    #[serde(skip)]
    pub time_left: Option<std::time::Duration>,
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
    pub on_undecided: Option<UndecidedListener<'a>>,
}

const ONLY_TEMPLATES: &str = "it holds only templates";

fn skipped(why: &str) -> Finished {
    Finished { is_skipped: true, why_skipped: Some(why.to_owned()), ..Finished::default() }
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
        && model.distances.is_empty()
        && model.fields().is_err()
}

impl Job<'_> {
    pub fn run(&self, path: &Path) -> Finished {
        let started = Instant::now();
        // A bug that one file meets must not cost the others their results.
        let job = || match import::read_within(path, &self.setup.overrides, &self.limits) {
            Ok(reading) if let Task::Solve(request) = self.task => self.solve(reading, request),
            Ok(reading) => self.on(reading, Format::of(path), started),
            Err(stop) => Finished { outcome: Outcome::unread(stop), ..Finished::default() },
        };
        catch_unwind(AssertUnwindSafe(job))
            .unwrap_or_else(|_| failed([Diagnostic::error(INTERNAL_ERROR)]))
    }

    fn solve(
        &self,
        Reading { content, sources, diagnostics }: Reading,
        request: &SolveRequest,
    ) -> Finished {
        let mut finished = match content {
            Content::Invalid => Finished::default(),
            Content::Machines(model)
                if !self.setup.is_in_folder
                    || model
                        .extension
                        .measures
                        .iter()
                        .any(|measure| !matches!(measure.quantity, Quantity::Latency { .. })) =>
            {
                let progress = self.progress.unwrap_or(&|_| {});
                let solve = || solve_measures(&model, &sources, request, &self.limits, progress);
                match crate::base::host::on_threads(self.threads, JOB_STACK_BYTES / 3, solve) {
                    Ok(outcome) => Finished {
                        outcome,
                        machines: self.keeps_machines.then_some(model),
                        ..Finished::default()
                    },
                    Err(why) => failed([Diagnostic::error(why)]),
                }
            }
            Content::Program(_) if !self.setup.is_in_folder => {
                failed([Diagnostic::error("`solve` works on machines, and an SMV model has none")])
            }
            Content::Machines(_) => return skipped("it has no measure that can be solved"),
            Content::Program(_) => {
                return skipped("`solve` works on machines, and an SMV model has none");
            }
            Content::Library => return skipped(ONLY_TEMPLATES),
        };
        finished.outcome.notices.splice(..0, diagnostics.into_iter().map(Notice::from));
        finished
    }

    fn selection(&self) -> EngineSelection<'_> {
        EngineSelection { task: self.task, setup: self.setup }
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
            on_undecided: self.on_undecided,
        }
    }

    fn is_selected(&self, name: &str) -> bool {
        name == PROBE || matches!(self.task, Task::Check(_)) && self.task.selects(name)
    }

    fn check_with_explicit_engine(
        &self,
        model: &Network,
        sources: &Sources,
    ) -> Result<Outcome, Diagnostic> {
        let store = self.setup.store.unwrap_or_default();
        let has_usual_size = store == store::Kind::Bitstate && self.setup.memory.is_none();
        let room =
            self.limits.memory.min(if has_usual_size { USUAL_BITSTATE_ROOM } else { u64::MAX });
        let explicit = ExplicitSettings { store, room, tuning: SearchTuning::default() };
        let search = || {
            let options = self.options(Engines::only(Vec::new()));
            check_explicitly(model, sources, explicit, &options, &self.limits)
        };
        crate::base::host::on_threads(self.threads, JOB_STACK_BYTES / 3, search)
            .map_err(Diagnostic::error)?
    }

    /// By engines that run the model itself.
    fn check_unlowered(
        &self,
        model: &mut Network,
        sources: &Sources,
        is_explicit_alone: bool,
    ) -> Result<Finished, Diagnostic> {
        let mut property_names: Vec<String> =
            model.properties.iter().map(|property| property.name.clone()).collect();
        property_names.extend(model.distances.iter().map(|distance| distance.name.clone()));
        model.select(|name| self.is_selected(name));
        let mut outcome = if is_explicit_alone {
            self.check_with_explicit_engine(model, sources)?
        } else {
            let options = self.options(self.selection().engines_without_circuit(model));
            check_without_circuit(model, sources, &options, &self.limits)?
        };
        property_names.extend(
            outcome
                .answers
                .iter()
                .filter(|answer| [NO_FAULT, NO_TIME_LOCK].contains(&answer.name.as_str()))
                .map(|answer| answer.name.clone()),
        );
        outcome.model = Some(model.name.clone());
        Ok(self.completed(Finished { outcome, property_names, ..Finished::default() }))
    }

    fn completed(&self, mut finished: Finished) -> Finished {
        let outcome = &mut finished.outcome;
        let Task::Check(checking) = self.task else {
            *outcome = std::mem::take(outcome).with_time_lock_as_error();
            let is_fault = |answer: &PropertyResult| {
                answer.name == NO_FAULT && answer.verdict == Verdict::Fails
            };
            if outcome.answers.iter().any(is_fault) {
                outcome.notices.push(ignored_fault().into());
            }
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

    /// Does the job on a model that has been read.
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
                self.check_system(system, replay, machines, &sources).unwrap_or_else(failed);
            finished.outcome.model = Some(name.clone());
            finished.outcome.effort.phases.insert(0, ("reading".to_owned(), reading_time));
            finished
        };
        let is_explicit = self.selection().is_explicit_alone(&content, format);
        let probes = match &mut content {
            Content::Machines(model) => Some(Probes::add(model, |name| self.is_selected(name))),
            _ => None,
        };
        let mut finished = match &mut content {
            Content::Invalid => Finished::default(),
            Content::Library => skipped(ONLY_TEMPLATES),
            Content::Machines(model)
                if self.setup.is_in_folder && is_only_for_simulation(model) =>
            {
                let why =
                    "it has measures, no property, and endless states, so it is for `simulate`";
                let warning = Diagnostic::new(Severity::Warning, format!("skipped: {why}"), None);
                Finished { outcome: failed([warning]).outcome, ..skipped(why) }
            }
            _ if let Err(conflict) = is_explicit => failed([Diagnostic::error(conflict)]),
            Content::Machines(model)
                if is_explicit == Ok(true) || self.selection().skips_circuit(model) =>
            {
                let reading = ("reading".to_owned(), started.elapsed());
                let mut finished = self
                    .check_unlowered(model, &sources, is_explicit == Ok(true))
                    .unwrap_or_else(|error| failed([error]));
                finished.outcome.effort.phases.insert(0, reading);
                finished
            }
            Content::Program(program) => match enforcing(&self.limits, || lower_program(program)) {
                Ok(system) => lowered(&program.name, system, &ProgramReplay { program }, None),
                Err(stop) => self.stopped(
                    &program.name,
                    program.specs.iter().map(|spec| &spec.property),
                    stop,
                ),
            },
            Content::Machines(model) => match enforcing(&self.limits, || lower_machines(model)) {
                Ok(system) => lowered(&model.name, system, &*replay_of(model), Some(model)),
                Err(stop) => self.stopped(&model.name, model.properties.iter(), stop),
            },
        };
        if let (Some(probes), Content::Machines(model)) = (probes, &mut content) {
            probes.report(model, &sources, &mut finished.outcome);
            finished.property_names.retain(|name| name != PROBE);
        }
        if let Content::Machines(model) = content
            && self.keeps_machines
        {
            finished.machines = Some(model);
        }
        finished.outcome.notices.splice(..0, diagnostics.into_iter().map(Notice::from));
        finished
    }

    fn stopped<'p, A: 'p>(
        &self,
        name: &str,
        properties: impl Iterator<Item = &'p Property<A>> + Clone,
        stop: Stop,
    ) -> Finished {
        let selected = properties.clone().filter(|property| self.is_selected(&property.name));
        let outcome = Outcome {
            uncounted: (self.task.counts() || selected.clone().next().is_none()).then_some(stop),
            model: Some(name.to_owned()),
            ..stopped_while_lowering(selected, stop)
        };
        let analysis = matches!(self.task, Task::Analyze { .. })
            .then(|| Analysis { unfinished: Some(stop), ..Analysis::default() });
        let property_names = properties.map(|property| property.name.clone()).collect();
        Finished { outcome, analysis, property_names, ..Finished::default() }
    }

    fn check_system(
        &self,
        mut system: System,
        replay: &(dyn Replay + Sync),
        machines: Option<&Network>,
        sources: &Sources,
    ) -> Result<Finished, Vec<Diagnostic>> {
        let setup = self.setup;
        if let Some(refusal) = system.lowering_diagnostic(sources) {
            return Err(vec![refusal]);
        }
        let names = system.specification.claims.iter().map(|claim| claim.property.name.clone());
        let names = names
            .chain(system.specification.distances.iter().map(|distance| distance.name.clone()));
        let names = names.chain(system.behaviour.fault.map(|_| NO_FAULT.to_owned()));
        let time_lock = system.behaviour.can_have_time_lock().then(|| NO_TIME_LOCK.to_owned());
        let property_names = names.chain(time_lock).collect();
        system.specification.claims.retain(|claim| self.is_selected(&claim.property.name));
        system.specification.distances.retain(|distance| self.is_selected(&distance.name));
        let order = setup.order.as_ref().map(|path| order_file::read(path, &system)).transpose()?;
        let (order, order_warnings) = order.unzip();
        let options = self.options(match order {
            Some(order) => Engines::only(Strategy::with_order(order)),
            None => self.selection().engines(&system, machines),
        });
        let subject = Subject { system: &system, model: replay, sources };
        let (mut outcome, analysis) =
            self.perform(subject, machines, &options).map_err(|error| vec![error])?;
        outcome.notices.splice(..0, order_warnings.into_iter().flatten().map(Notice::from));
        let order = if setup.wants_order || self.shows_order {
            order_file::names(&system, &outcome.effort.order)
        } else {
            Vec::new()
        };
        let analysis = analysis.filter(|_| !outcome.has_errors());
        Ok(self.completed(Finished {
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
                model.select(|name| self.is_selected(name));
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
            (Task::Solve(_), _) => unreachable!("a model that is solved is not lowered"),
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
