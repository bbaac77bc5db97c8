//! `csmv cover`: writes a log for each run of a set that takes every edge.

use std::path::Path;
use std::time::Instant;

use super::model_file::{ModelFile, rules_of};
use super::settings::MemoryShare;
use super::{Checking, Finished, Job, Setup, Task, failed};
use crate::base::limits::{Interrupt, Limits};
use crate::base::{Diagnostic, Severity, Sources, disk};
use crate::check::coverage::{CoverError, Covered, cover};
use crate::check::test_log::TestLog;
use crate::check::{CoveringLog, Notice, Outcome, halted};
use crate::lang::{Content, Reading};
use crate::model::Network;
use crate::model::controller::Controller;
use crate::model::log::Cell;
use crate::report::spreadsheet::{cell, csv_text};

pub struct CoverJob<'a> {
    pub model: &'a Path,
    pub folder: &'a Path,
    /// For tests of firmware: the machines that are no part of it.
    pub environment: Option<&'a [String]>,
    pub keeps_machines: bool,
    pub threads: usize,
    pub interrupt: &'a Interrupt,
}

fn log_text(TestLog { titles, value_names, rows }: &TestLog) -> String {
    let titles = ["step".to_owned()].into_iter().chain(titles.iter().map(|title| cell(title)));
    let text = |(names, value): (&Vec<String>, &Cell)| {
        value
            .map(|value| {
                names.get(value as usize).map_or_else(|| value.to_string(), |name| cell(name))
            })
            .unwrap_or_default()
    };
    let row = |(step, cells): &(u64, Vec<Cell>)| {
        [step.to_string()].into_iter().chain(value_names.iter().zip(cells).map(text)).collect()
    };
    csv_text(&Vec::from_iter([titles.collect()].into_iter().chain(rows.iter().map(row))))
}

impl CoverJob<'_> {
    fn write(
        &self,
        model: &Network,
        controller: Option<&Controller>,
        Covered { runs, mut coverage, unknown }: Covered,
    ) -> Result<Outcome, Diagnostic> {
        let cannot_make = |cause| {
            Diagnostic::error(format!("cannot make the folder {}: {cause}", self.folder.display()))
        };
        std::fs::create_dir_all(self.folder).map_err(cannot_make)?;
        let stem = self.model.file_stem().unwrap_or_default().to_string_lossy();
        let path_of = |number: usize| self.folder.join(format!("{stem}-{number}.csv"));
        for (number, run) in (1..).zip(&runs) {
            let (path, log) =
                (path_of(number), TestLog::of(model, controller, run).map_err(Diagnostic::error)?);
            disk::write_text(&path, &log_text(&log)).map_err(Diagnostic::error)?;
            let rows = log.rows;
            let steps = rows.last().map_or(0, |last| last.0 + 1);
            coverage.logs.push(CoveringLog {
                file: path.display().to_string(),
                rows: rows.len(),
                steps,
            });
        }
        let stale = Some(path_of(runs.len() + 1)).filter(|path| path.exists());
        let warning = stale.map(|path| {
            Diagnostic::new(
                Severity::Warning,
                format!("{} and any later logs there are not from this run", path.display()),
                None,
            )
        });
        Ok(Outcome {
            coverage: Some(coverage),
            stop: unknown.as_ref().and_then(|unknown| unknown.stop),
            answers: Vec::from_iter(unknown),
            notices: warning.into_iter().map(Notice::from).collect(),
            ..Outcome::default()
        })
    }

    fn outcome(
        &self,
        model: &Network,
        sources: &Sources,
        setup: &Setup,
        limits: &Limits,
    ) -> Result<Outcome, Diagnostic> {
        let task = Task::Check(Checking {
            patterns: Vec::new(),
            count: false,
            traces: true,
            witnesses: false,
            explain: false,
            denies_vacuity: false,
        });
        let job = Job {
            task: &task,
            setup,
            keeps_machines: false,
            shows_order: false,
            limits: limits.clone(),
            threads: self.threads,
            progress: None,
            on_undecided: None,
        };
        let check = |model: Network| {
            let reading = Reading {
                content: Content::Machines(model),
                sources: sources.clone(),
                diagnostics: Vec::new(),
            };
            job.on(reading, None, Instant::now()).outcome
        };
        let controller = self
            .environment
            .map(|environment| Controller::new(model, environment, sources))
            .transpose()?;
        let closed_loop = controller.as_ref().map(Controller::closed_loop);
        let machines = controller.as_ref().map_or_else(
            || model.machine_ids().collect(),
            |controller| controller.machines.clone(),
        );
        match cover(
            &rules_of(closed_loop.as_ref().unwrap_or(model), sources)?,
            &machines,
            &check,
            limits,
        ) {
            Ok(covered) => self.write(model, controller.as_ref(), covered),
            Err(CoverError::Halted(halt)) => Ok(halted(halt, sources)),
            Err(CoverError::Refused(outcome)) => {
                Ok(Outcome { notices: outcome.errors().cloned().collect(), ..Outcome::default() })
            }
            Err(CoverError::Internal(why)) => {
                Err(Diagnostic::error(format!("internal error: a run is none of the model: {why}")))
            }
        }
    }

    pub fn run(&self, ModelFile { model, sources, diagnostics, setup }: ModelFile) -> Finished {
        let (started, (memory, lowered)) =
            (Instant::now(), MemoryShare::new(self.threads, 1).limit(setup.memory));
        let limits = Limits::new(setup.timeout, memory).stopped_by(self.interrupt);
        let outcome = model.as_ref().map(|model| {
            self.outcome(model, &sources, &setup, &limits)
                .unwrap_or_else(|error| failed([error]).outcome)
        });
        let mut outcome = Outcome {
            file: self.model.display().to_string(),
            model: model.as_ref().map(|model| model.name.clone()),
            fixed_parameters: setup.overrides.defines,
            ..outcome.unwrap_or_default()
        };
        outcome.notices.splice(..0, diagnostics.into_iter().chain(lowered).map(Notice::from));
        Finished {
            outcome,
            time: started.elapsed(),
            machines: model.filter(|_| self.keeps_machines),
            ..Finished::default()
        }
    }
}
