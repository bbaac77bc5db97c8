//! Checks files in parallel, and reports them in the order in which they were named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indicatif::ProgressBar;
use quick_junit::TestSuite;
use rayon::prelude::*;

use super::args::{EngineArgs, OutputFormat};
use super::discover::{Found, discover};
use super::job::{self, Finished, Job, Task};
use super::{Exit, console, matches_pattern};
use crate::formats::{self, Overrides};
use crate::limits::Limits;
use crate::report::{Tally, findings, html, json, junit, notice_text, text};
use crate::syntax::{Diagnostic, nearest};

pub struct Batch {
    pub paths: Vec<PathBuf>,
    pub overrides: Overrides,
    pub task: Task,
    pub format: OutputFormat,
    pub report: Option<PathBuf>,
    pub engine: EngineArgs,
}

/// Puts results back in order, and writes them as far as the format allows.
struct Reporter<'a> {
    batch: &'a Batch,
    bar: Option<&'a ProgressBar>,
    early: BTreeMap<usize, Finished>,
    reported: usize,
    tally: Tally,
    skipped: BTreeSet<PathBuf>,
    property_names: BTreeSet<String>,
    order: Vec<String>,
    json: Vec<String>,
    junit: Vec<TestSuite>,
    sections: Vec<html::Section>,
}

impl Batch {
    pub fn run(&self) -> Result<Exit, Diagnostic> {
        let files = discover(&self.paths);
        if files.len() > 1 && self.engine.save_order.is_some() {
            return Err(Diagnostic::error("--save-order takes one model"));
        }
        let threads = self.engine.threads.map_or_else(crate::host::cores, usize::from);
        let jobs = threads.min(files.len());
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(jobs)
            .stack_size(crate::limits::JOB_STACK_BYTES)
            .build();
        let pool = pool
            .map_err(|error| Diagnostic::error(format!("cannot start {jobs} threads: {error}")))?;
        pool.install(|| {
            check_defines(files.par_iter().map(|found| found.path.as_path()), &self.overrides)
        })?;

        let memory =
            self.engine.memory.unwrap_or_else(|| crate::host::usable_memory() / jobs as u64);
        let bar = console::progress_bar(files.len());
        let reporter = Mutex::new(Reporter::new(self, bar.as_ref()));
        let run = |(index, found): (usize, &Found)| {
            let show = |message: &str| {
                bar.iter()
                    .for_each(|bar| bar.set_message(format!("{}: {message}", found.path.display())))
            };
            show("reading");
            let job = Job {
                batch: self,
                threads: threads / jobs,
                limits: Limits::new(self.engine.timeout, memory),
                progress: bar.as_ref().map(|_| &show as _),
            };
            let finished = job.run(found);
            reporter.lock().expect("reporting does not panic").accept(index, finished);
        };
        pool.install(|| files.iter().enumerate().par_bridge().for_each(run));
        bar.iter().for_each(ProgressBar::finish_and_clear);
        reporter.into_inner().expect("reporting does not panic").finish(&files)
    }
}

/// Refuses a `-D` that no file has a parameter for.
pub fn check_defines<'a>(
    files: impl ParallelIterator<Item = &'a Path>,
    overrides: &Overrides,
) -> Result<(), Diagnostic> {
    if overrides.defines.is_empty() {
        return Ok(());
    }
    // A file that is too broken to tell gets its own errors.
    let Some(known) =
        files.map(|path| formats::parameters(path, overrides)).collect::<Option<Vec<_>>>()
    else {
        return Ok(());
    };
    let known = known.concat();
    match overrides.defines.iter().find(|(name, _)| !known.contains(name)) {
        Some((name, _)) => Err(Diagnostic::error(format!("no file has a parameter `{name}`"))
            .with_help(nearest(name, &known))),
        None => Ok(()),
    }
}

impl<'a> Reporter<'a> {
    fn new(batch: &'a Batch, bar: Option<&'a ProgressBar>) -> Self {
        Reporter {
            batch,
            bar,
            early: BTreeMap::new(),
            reported: 0,
            tally: Tally::default(),
            skipped: BTreeSet::new(),
            property_names: BTreeSet::new(),
            order: Vec::new(),
            json: Vec::new(),
            junit: Vec::new(),
            sections: Vec::new(),
        }
    }

    fn accept(&mut self, index: usize, finished: Finished) {
        self.bar.inspect(|bar| bar.inc(1));
        self.early.insert(index, finished);
        while let Some(finished) = self.early.remove(&self.reported) {
            self.reported += 1;
            match self.bar {
                Some(bar) => bar.suspend(|| self.report(finished)),
                None => self.report(finished),
            }
        }
    }

    fn report(
        &mut self,
        Finished { outcome, analysis, is_skipped, property_names, order, machines }: Finished,
    ) {
        let notices = || {
            console::print_aside(
                &outcome
                    .notices
                    .iter()
                    .map(|notice| notice_text(notice, &outcome.file))
                    .collect::<String>(),
            )
        };
        notices();
        if is_skipped {
            self.skipped.insert(outcome.file.into());
            return;
        }
        self.tally.add(&outcome, analysis.as_ref());
        if self.batch.report.is_some() {
            self.sections.push(html::outcome_section(
                &outcome,
                analysis.as_ref(),
                machines.as_ref(),
            ));
        }
        match self.batch.format {
            OutputFormat::Text => console::print(&match &analysis {
                Some(analysis) => findings::analysis_text(&outcome, analysis),
                None => text::outcome_text(&outcome, self.batch.task.counts()),
            }),
            OutputFormat::Json => self.json.push(json::result(&outcome, analysis.as_ref())),
            OutputFormat::Junit => self.junit.push(junit::suite(&outcome)),
        }
        if self.batch.engine.stats && !outcome.has_errors() {
            console::print_aside(&text::effort_text(&outcome.file, &outcome.effort, &order));
        }
        self.property_names.extend(property_names);
        self.order = order;
    }

    fn finish(mut self, files: &[Found]) -> Result<Exit, Diagnostic> {
        let batch = self.batch;
        for path in &batch.paths {
            // A library named beside models, as by a shell's `*.cxl`, is skipped like one in a folder.
            let only_skipped = || {
                files
                    .iter()
                    .filter(|found| found.path.starts_with(path))
                    .all(|found| self.skipped.contains(&found.path))
            };
            if (self.skipped.len() == files.len() || path.is_dir()) && only_skipped() {
                let mut finished = job::failed([Diagnostic::error(format!(
                    "{} holds no model to check",
                    path.display()
                ))]);
                finished.outcome.file = path.display().to_string();
                self.report(finished);
            }
        }
        let summary = match batch.task {
            Task::Check(_) => text::summary_text(&self.tally),
            Task::Analyze { .. } => findings::summary_text(&self.tally),
            Task::Product(..) => String::new(),
        };
        match batch.format {
            OutputFormat::Text => console::print(&summary),
            OutputFormat::Json => console::print(&json::document(&self.json)),
            OutputFormat::Junit => console::print(&junit::document(self.junit)),
        }
        if let Some(path) = &batch.report {
            console::write_file(
                path,
                &html::page(&console::command_line(), &summary, self.sections),
            )?;
        }
        if let Some(path) = batch.engine.save_order.as_ref().filter(|_| !self.order.is_empty()) {
            console::write_file(path, &(self.order.join("\n") + "\n"))?;
        }
        let is_unmatched = |pattern: &&String| {
            !self.property_names.iter().any(|name| matches_pattern(pattern, name))
        };
        if let Some(pattern) =
            batch.task.patterns().iter().find(is_unmatched).filter(|_| self.tally.errors == 0)
        {
            let error =
                Diagnostic::error(format!("--property {pattern}: no property has such a name"));
            return Err(error.with_help(nearest(pattern, &self.property_names)));
        }
        Ok(Exit::of(&self.tally))
    }
}
