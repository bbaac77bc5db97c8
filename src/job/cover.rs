//! `csmv cover`: writes a log for each run of a set that takes every edge.

use std::path::Path;
use std::time::Instant;

use super::model_file::{ModelFile, rules_of};
use super::settings::MemoryShare;
use super::{Checking, Finished, Job, Setup, Task, failed};
use crate::base::limits::{Interrupt, Limits};
use crate::base::{Diagnostic, Severity, Sources, disk};
use crate::check::coverage::{CoverError, Covered, cover, log_rows, test_columns};
use crate::check::{CoveringLog, Notice, Outcome, halted};
use crate::lang::{Content, Reading};
use crate::model::Network;
use crate::model::log::{Cell, LogColumn};
use crate::report::spreadsheet::{cell, csv_text};

pub struct CoverJob<'a> {
    pub model: &'a Path,
    pub folder: &'a Path,
    pub keeps_machines: bool,
    pub threads: usize,
    pub interrupt: &'a Interrupt,
}

fn log_text(columns: &[LogColumn], rows: &[(u64, Vec<Cell>)]) -> String {
    let titles =
        ["step".to_owned()].into_iter().chain(columns.iter().map(|column| cell(&column.name)));
    let text = |(column, value): (&LogColumn, &Cell)| match *value {
        Some(value) if column.value_names.is_empty() => value.to_string(),
        value => value.map(|value| cell(&column.text(value))).unwrap_or_default(),
    };
    let row = |(step, cells): &(u64, Vec<Cell>)| {
        [step.to_string()].into_iter().chain(columns.iter().zip(cells).map(text)).collect()
    };
    csv_text(&Vec::from_iter([titles.collect()].into_iter().chain(rows.iter().map(row))))
}

impl CoverJob<'_> {
    fn write(
        &self,
        model: &Network,
        Covered { runs, mut coverage, unknown }: Covered,
    ) -> Result<Outcome, Diagnostic> {
        let cannot_make = |cause| {
            Diagnostic::error(format!("cannot make the folder {}: {cause}", self.folder.display()))
        };
        std::fs::create_dir_all(self.folder).map_err(cannot_make)?;
        let (stem, columns) =
            (self.model.file_stem().unwrap_or_default().to_string_lossy(), test_columns(model));
        let path_of = |number: usize| self.folder.join(format!("{stem}-{number}.csv"));
        for (number, run) in (1..).zip(&runs) {
            let (path, rows) = (path_of(number), log_rows(model, &columns, run));
            disk::write_text(&path, &log_text(&columns, &rows)).map_err(Diagnostic::error)?;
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
        };
        let check = |model: Network| {
            let reading = Reading {
                content: Content::Machines(model),
                sources: sources.clone(),
                diagnostics: Vec::new(),
            };
            job.on(reading, None, Instant::now()).outcome
        };
        match cover(&rules_of(model, sources)?, &check, limits) {
            Ok(covered) => self.write(model, covered),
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
