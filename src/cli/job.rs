//! One file of a batch, from its path to its outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};

use std::time::Instant;

use super::batch::Batch;
use super::discover::Found;
use super::{matches_pattern, order_file};
use crate::analyze::{Analysis, Kind, analyze};
use crate::check::{Notice, Options, Outcome, Strategy, Subject, check, check_reduced};
use crate::explicit::{ProgramReplay, Replay, replay_of};
use crate::formats::{self, Content, Reading};
use crate::job::product;
use crate::limits::Limits;
use crate::model::{Model, NO_DEADLOCK, NO_FAULT};
use crate::syntax::{Diagnostic, Severity, Sources};
use crate::system::{System, lower_machines, lower_program};

/// What to do with each file.
pub enum Task {
    Check(Checking),
    Product(product::Request, Option<std::path::PathBuf>),
    Analyze { deny: Vec<Kind>, allow: Vec<Kind>, signals: Vec<String> },
}

pub struct Checking {
    /// The properties to check; with none, all.
    pub patterns: Vec<String>,
    pub count: bool,
    pub traces: bool,
    pub witnesses: bool,
    pub explain: bool,
    pub denies_vacuity: bool,
    pub reduce: bool,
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

#[derive(Default)]
pub struct Finished {
    pub outcome: Outcome,
    pub analysis: Option<Analysis>,
    pub is_skipped: bool,
    /// All its properties, selected or not.
    pub property_names: Vec<String>,
    /// The final variable order, if it was asked for.
    pub order: Vec<String>,
    /// For the diagrams of a report.
    pub machines: Option<Model>,
}

pub struct Job<'a> {
    pub batch: &'a Batch,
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

fn is_only_for_simulation(model: &Model) -> bool {
    !model.extension.measures.is_empty()
        && model.properties.iter().all(|property| property.name == NO_DEADLOCK)
        && model.fields().is_err()
}

impl Job<'_> {
    pub fn run(&self, found: &Found) -> Finished {
        let mut finished = match &found.problem {
            Some(problem) => failed([Diagnostic::error(problem)]),
            // A bug that one file meets must not cost the others their results.
            None => {
                catch_unwind(AssertUnwindSafe(|| self.read_and_check(found))).unwrap_or_else(|_| {
                    failed([Diagnostic::error(
                        "internal error: this is a bug in csmv; please report it with the model",
                    )])
                })
            }
        };
        finished.outcome.file = found.path.display().to_string();
        finished
    }

    fn read_and_check(&self, found: &Found) -> Finished {
        let started = Instant::now();
        let Reading { content, sources, diagnostics } =
            formats::read(&found.path, &self.batch.overrides);
        let lowered = |name: &String,
                       system: System,
                       replay: &(dyn Replay + Sync),
                       machines: Option<&Model>| {
            let reading_time = started.elapsed();
            let mut finished =
                self.check(system, replay, machines, &sources).unwrap_or_else(failed);
            finished.outcome.model = Some(name.clone());
            finished.outcome.effort.phases.insert(0, ("reading".to_owned(), reading_time));
            finished
        };
        let mut finished = match &content {
            Content::Invalid => Finished::default(),
            Content::Library => Finished { is_skipped: true, ..Finished::default() },
            Content::Machines(model) if found.is_in_folder && is_only_for_simulation(model) => {
                let message = "skipped: it has measures, no property, and endless states, so it is for `simulate`";
                Finished {
                    is_skipped: true,
                    ..failed([Diagnostic::new(Severity::Warning, message, None)])
                }
            }
            Content::Program(program) => {
                lowered(&program.name, lower_program(program), &ProgramReplay { program }, None)
            }
            Content::Machines(model) => {
                lowered(&model.name, lower_machines(model), &*replay_of(model), Some(model))
            }
        };
        if let Content::Machines(model) = content
            && self.batch.report.is_some()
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
        machines: Option<&Model>,
        sources: &Sources,
    ) -> Result<Finished, Vec<Diagnostic>> {
        let Batch { task, engine, .. } = self.batch;
        if let Some(refusal) = system.refusal(sources) {
            return Err(vec![refusal]);
        }
        let names = system.claims.iter().map(|claim| claim.property.name.clone());
        let names = names.chain(system.distances.iter().map(|distance| distance.name.clone()));
        let property_names = names.chain(system.fault.map(|_| NO_FAULT.to_owned())).collect();
        let has_properties =
            !system.claims.is_empty() || !system.distances.is_empty() || system.fault.is_some();
        let is_selected = |name: &str| matches!(task, Task::Check(_)) && task.selects(name);
        system.claims.retain(|claim| is_selected(&claim.property.name));
        system.distances.retain(|distance| is_selected(&distance.name));
        let order =
            engine.order.as_ref().map(|path| order_file::read(path, &system)).transpose()?;
        let options = Options {
            count: task.counts(),
            depth: matches!(task, Task::Product(..)),
            traces: matches!(
                task,
                Task::Check(Checking { traces: true, .. }) | Task::Analyze { .. }
            ),
            strategies: order
                .map_or_else(|| Strategy::portfolio(&system, task.counts()), Strategy::with_order),
            witnesses: matches!(task, Task::Check(Checking { witnesses: true, .. })),
            explain: matches!(task, Task::Check(Checking { explain: true, .. })),
            threads: self.threads,
            progress: self.progress,
        };
        let subject = Subject { system: &system, model: replay, sources };
        let (mut outcome, analysis) =
            self.perform(subject, machines, &options).map_err(|error| vec![error])?;
        match task {
            Task::Check(checking) => outcome
                .answers
                .iter_mut()
                .for_each(|answer| answer.denies_vacuity = checking.denies_vacuity),
            _ => outcome.answers.clear(),
        }
        if matches!(task, Task::Check(_)) && !has_properties && !outcome.has_errors() {
            let hint = Diagnostic::new(
                Severity::Warning,
                "this model has no property; `--formula` gives it one",
                None,
            );
            outcome.notices.push(hint.into());
        }
        let wants_order = engine.stats || engine.save_order.is_some();
        let order = if wants_order {
            order_file::names(&system, &outcome.effort.order)
        } else {
            Vec::new()
        };
        let analysis = analysis.filter(|_| !outcome.has_errors());
        Ok(Finished { outcome, analysis, is_skipped: false, property_names, order, machines: None })
    }

    fn perform(
        &self,
        subject: Subject<'_>,
        machines: Option<&Model>,
        options: &Options<'_>,
    ) -> Result<(Outcome, Option<Analysis>), Diagnostic> {
        let (task, limits) = (&self.batch.task, &self.limits);
        let needs_machines =
            |what: &str| format!("{what} works on machines, and an SMV model has none");
        let outcome = match (task, machines) {
            (Task::Check(Checking { reduce: true, .. }), Some(model)) => {
                let mut model = model.clone();
                model.properties.retain(|property| task.selects(&property.name));
                check_reduced(&model, subject.sources, options, limits)
            }
            (Task::Check(checking), _) => {
                let mut outcome = check(subject, options, limits);
                let warning =
                    || Diagnostic::new(Severity::Warning, needs_machines("`--reduce`"), None);
                outcome.notices.extend(checking.reduce.then(warning).map(Notice::from));
                outcome
            }
            (Task::Product(request, output), Some(model)) => {
                let (outcome, graph) = request.run(model, subject, options, limits)?;
                output
                    .iter()
                    .zip(graph)
                    .try_for_each(|(path, text)| super::console::write_file(path, &text))?;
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
                    finding.is_implied &= !allow.contains(&Kind::DeadNode) && !finding.is_error;
                }
                return Ok((outcome, Some(analysis)));
            }
        };
        Ok((outcome, None))
    }
}
