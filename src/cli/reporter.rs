//! Puts the results of a batch back in order, and writes them as far as the format allows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use quick_junit::TestSuite;
use serde::{Deserialize, Serialize};

use super::args::OutputFormat;
use super::{Exit, console};
use crate::base::{Diagnostic, Severity, nearest};
use crate::job;
use crate::job::{Finished, Task, matches_pattern};
use crate::report::grid::Grid;
use crate::report::{Tally, counted, findings, html, json, junit, notice_text, text};

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Summary {
    Properties,
    Findings,
    None,
}

/// What a report needs to know of the command.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outline {
    summary: Summary,
    counts: bool,
    patterns: Vec<String>,
    /// Each with whether it is a folder.
    paths: Vec<(String, bool)>,
}

impl Outline {
    pub fn of(task: &Task, paths: &[PathBuf]) -> Outline {
        let summary = match task {
            Task::Check(_) => Summary::Properties,
            Task::Analyze { .. } => Summary::Findings,
            Task::Product(..) => Summary::None,
        };
        let paths = paths.iter().map(|own| (own.display().to_string(), own.is_dir())).collect();
        Outline { summary, counts: task.counts(), patterns: task.patterns().to_vec(), paths }
    }
}

#[derive(Default)]
struct Collected {
    tally: Tally,
    /// The files that were not skipped.
    files: BTreeSet<PathBuf>,
    not_started: usize,
    from_cache: usize,
    property_names: BTreeSet<String>,
    order: Vec<String>,
    grid: Grid,
    json: Vec<String>,
    junit: Vec<TestSuite>,
    sections: Vec<html::Section>,
}

pub struct Reporter<'a> {
    outline: &'a Outline,
    format: OutputFormat,
    page: Option<&'a Path>,
    bar: Option<&'a ProgressBar>,
    pub shows_effort: bool,
    pub order_file: Option<&'a Path>,
    early: BTreeMap<usize, Option<Finished>>,
    reported: usize,
    all: Collected,
}

impl<'a> Reporter<'a> {
    pub fn new(
        outline: &'a Outline,
        format: OutputFormat,
        page: Option<&'a Path>,
        bar: Option<&'a ProgressBar>,
    ) -> Self {
        Reporter {
            outline,
            format,
            page,
            bar,
            shows_effort: false,
            order_file: None,
            early: BTreeMap::new(),
            reported: 0,
            all: Collected::default(),
        }
    }

    /// `None` for a job that was not started.
    pub fn accept(&mut self, turn: usize, finished: Option<Finished>) {
        self.bar.inspect(|bar| bar.inc(1));
        self.early.insert(turn, finished);
        while let Some(finished) = self.early.remove(&self.reported) {
            self.reported += 1;
            match (finished, self.bar) {
                (None, _) => self.all.not_started += 1,
                (Some(finished), Some(bar)) => bar.suspend(|| self.report(finished)),
                (Some(finished), None) => self.report(finished),
            }
        }
    }

    fn report(
        &mut self,
        Finished { outcome, analysis, is_skipped, is_from_cache, property_names, order, machines }: Finished,
    ) {
        console::print_aside(
            &outcome
                .notices
                .iter()
                .map(|notice| notice_text(notice, &outcome.file))
                .collect::<String>(),
        );
        if is_skipped {
            return;
        }
        let all = &mut self.all;
        all.files.insert(outcome.file.as_str().into());
        all.from_cache += usize::from(is_from_cache);
        all.tally.add(&outcome, analysis.as_ref());
        all.grid.add(&outcome);
        all.sections.extend(
            self.page
                .map(|_| html::outcome_section(&outcome, analysis.as_ref(), machines.as_ref())),
        );
        match self.format {
            OutputFormat::Text => console::print(&match &analysis {
                Some(analysis) => findings::analysis_text(&outcome, analysis),
                None => text::outcome_text(&outcome, self.outline.counts),
            }),
            OutputFormat::Json => all.json.push(json::result(&outcome, analysis.as_ref())),
            OutputFormat::Junit => all.junit.push(junit::suite(&outcome)),
        }
        if self.shows_effort && !outcome.has_errors() && !is_from_cache {
            console::print_aside(&text::effort_text(&outcome.title(), &outcome.effort, &order));
        }
        all.property_names.extend(property_names);
        all.order = order;
    }

    /// A library named beside models, as by a shell's `*.cxl`, is skipped like one in a folder.
    fn report_empty_paths(&mut self) {
        let is_empty = |(path, is_folder): &&(String, bool)| {
            self.all.files.is_empty()
                || *is_folder && !self.all.files.iter().any(|own| own.starts_with(path))
        };
        for (path, _) in self.outline.paths.iter().filter(is_empty).collect::<Vec<_>>() {
            let mut finished = job::failed([Diagnostic::error(format!(
                "{path} holds no model to check: only templates, or what is skipped"
            ))]);
            finished.outcome.file.clone_from(path);
            self.report(finished);
        }
    }

    /// What is missing from a `shard` may be in another, so that is left to `merge`.
    pub fn finish(mut self, shard: Option<String>) -> Result<Exit, Diagnostic> {
        let is_whole = shard.is_none() && self.all.not_started == 0;
        if is_whole {
            self.report_empty_paths();
        }
        let Collected {
            tally,
            not_started,
            from_cache,
            property_names,
            order,
            grid,
            json,
            junit,
            sections,
            ..
        } = self.all;
        let summary = match self.outline.summary {
            Summary::Properties => text::summary_text(&tally),
            Summary::Findings => findings::summary_text(&tally),
            Summary::None => String::new(),
        };
        console::print(&match self.format {
            OutputFormat::Text => grid.text() + &summary,
            OutputFormat::Json => json::document(&json, shard),
            OutputFormat::Junit => junit::document(junit),
        });
        for (count, what) in [(from_cache, "taken from the cache"), (not_started, "not started")]
            .into_iter()
            .filter(|own| own.0 > 0)
        {
            console::print_aside(&format!("{} {what}\n", counted(count, "job")));
        }
        self.page
            .map(|path| {
                console::write_file(path, &html::page(&console::command_line(), &summary, sections))
            })
            .transpose()?;
        match self.order_file {
            Some(path) if !order.is_empty() => {
                console::write_file(path, &(order.join("\n") + "\n"))?
            }
            Some(path) => {
                let message =
                    format!("{} is not written: this run made no variable order", path.display());
                console::complain(Diagnostic::new(Severity::Warning, message, None));
            }
            None => {}
        }
        let is_unmatched =
            |pattern: &&String| !property_names.iter().any(|name| matches_pattern(pattern, name));
        match self
            .outline
            .patterns
            .iter()
            .find(is_unmatched)
            .filter(|_| is_whole && tally.errors == 0)
        {
            Some(pattern) => {
                Err(Diagnostic::error(format!("--property {pattern}: no property has such a name"))
                    .with_help(match property_names.contains("formula-1") {
                        true => Some(
                            "`--formula` replaces the file's properties with `formula-1` and so on"
                                .to_owned(),
                        ),
                        false => nearest(pattern, &property_names),
                    }))
            }
            None => Ok(Exit::of(&tally)),
        }
    }
}
