//! Prints the results of a batch in the order of its jobs, whichever ends first. Text is printed as
//! soon as all earlier jobs have ended; JUnit, HTML and small JSON are written at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use quick_junit::TestSuite;

use super::args::OutputFormat;
use super::json_printer::JsonPrinter;
use super::{Exit, console};
use crate::base::limits::Limits;
use crate::base::{Diagnostic, Severity, nearest};
use crate::job;
use crate::job::invocation::{Invocation, SummaryKind};
use crate::job::{Finished, matches_pattern};
use crate::report::parameter_table::ParameterTable;
use crate::report::solution::Solutions;
use crate::report::{Totals, counted, findings, fitting, html, junit, notice_text, plot, text};

#[derive(Default)]
struct Collected {
    totals: Totals,
    /// The files that were not skipped.
    files: BTreeSet<PathBuf>,
    /// The other files, each with the reason.
    skipped: BTreeMap<String, String>,
    not_started: usize,
    from_cache: usize,
    /// Whether a limit has kept the names of a model's properties from being known.
    has_unread: bool,
    property_names: BTreeSet<String>,
    order: Vec<String>,
    parameter_table: ParameterTable,
    json: JsonPrinter,
    junit: Vec<TestSuite>,
    sections: Vec<html::Section>,
    solutions: Solutions,
}

pub struct Reporter<'a> {
    invocation: &'a Invocation,
    format: OutputFormat,
    page: Option<&'a Path>,
    bar: Option<&'a ProgressBar>,
    pub shows_effort: bool,
    pub draws_charts: bool,
    pub order_file: Option<&'a Path>,
    pub plot_file: Option<&'a Path>,
    /// Results that wait for an earlier job, by position.
    out_of_order: BTreeMap<usize, Option<Finished>>,
    reported: usize,
    collected: Collected,
}

impl<'a> Reporter<'a> {
    pub fn new(
        invocation: &'a Invocation,
        format: OutputFormat,
        page: Option<&'a Path>,
        bar: Option<&'a ProgressBar>,
    ) -> Self {
        Reporter {
            invocation,
            format,
            page,
            bar,
            shows_effort: false,
            draws_charts: false,
            order_file: None,
            plot_file: None,
            out_of_order: BTreeMap::new(),
            reported: 0,
            collected: Collected::default(),
        }
    }

    /// `None` for a job that was not started.
    pub fn accept(&mut self, position: usize, finished: Option<Finished>) {
        self.bar.inspect(|bar| bar.inc(1));
        self.out_of_order.insert(position, finished);
        while let Some(finished) = self.out_of_order.remove(&self.reported) {
            self.reported += 1;
            match (finished, self.bar) {
                (None, _) => self.collected.not_started += 1,
                (Some(finished), Some(bar)) => bar.suspend(|| self.report(finished)),
                (Some(finished), None) => self.report(finished),
            }
        }
    }

    fn report(
        &mut self,
        Finished {
            mut outcome,
            mut analysis,
            is_skipped,
            why_skipped,
            is_from_cache,
            time,
            time_left,
            property_names,
            order,
            machines,
        }: Finished,
    ) {
        // The one machine of a net is not worth drawing.
        let machines = machines.filter(|model| model.net.is_none());
        let limits = Limits::for_report(time_left);
        fitting::fit_outlines(&mut outcome, analysis.as_mut(), &limits);
        console::print_to_stderr(
            &outcome
                .notices
                .iter()
                .map(|notice| notice_text(notice, &outcome.file))
                .collect::<String>(),
        );
        if is_skipped {
            let why =
                why_skipped.unwrap_or_else(|| "it holds no model for this command".to_owned());
            self.collected.skipped.insert(outcome.title(), why);
            return;
        }
        let collected = &mut self.collected;
        collected.files.insert(outcome.file.as_str().into());
        collected.from_cache += usize::from(is_from_cache);
        collected.has_unread |= outcome.is_unread();
        collected.totals.add(&outcome, analysis.as_ref());
        collected.parameter_table.add(&outcome);
        collected.solutions.add(&outcome);
        collected.sections.extend(self.page.map(|_| {
            html::outcome_section(&outcome, analysis.as_ref(), machines.as_ref(), &limits)
        }));
        match self.format {
            OutputFormat::Text => console::print(&match &analysis {
                Some(analysis) => findings::analysis_text(&outcome, analysis),
                None => {
                    let charted = machines.as_ref().filter(|_| self.draws_charts);
                    text::charted_outcome_text(&outcome, self.invocation.counts, charted)
                }
            }),
            OutputFormat::Json => {
                fitting::fit_json(&mut outcome, analysis.as_mut(), &limits);
                collected.json.add(&outcome, analysis.as_ref());
            }
            OutputFormat::Junit => collected.junit.push(junit::suite(&outcome, time)),
            // CSV has no column for a verdict, or for why a value is unknown.
            OutputFormat::Csv
                if outcome.unsolved().count() > 0
                    || outcome.answers.iter().any(|answer| answer.verdict != answer.expected) =>
            {
                console::print_to_stderr(&text::outcome_text(&outcome, true))
            }
            OutputFormat::Csv => {}
        }
        if self.shows_effort && !outcome.has_errors() && !is_from_cache {
            console::print_to_stderr(&text::effort_text(&outcome, &order));
        }
        collected.property_names.extend(property_names);
        collected.order = order;
    }

    /// A folder without a model is an error. A named file that holds only templates is an error only
    /// if nothing else was checked, since a shell's `*.cxl` may name it beside the models.
    fn report_empty_paths(&mut self) {
        let is_empty = |(path, is_folder): &&(String, bool)| {
            self.collected.files.is_empty()
                || *is_folder && !self.collected.files.iter().any(|file| file.starts_with(path))
        };
        for (path, _) in self.invocation.paths.iter().filter(is_empty).collect::<Vec<_>>() {
            let mut finished = job::failed([Diagnostic::error(format!(
                "{path} holds no model to check, only templates or models that are skipped"
            ))]);
            finished.outcome.file.clone_from(path);
            self.report(finished);
        }
    }

    /// `shard` is the JSON that a shard adds. A shard does not complain of an empty folder or of an
    /// unmatched `--property`, since another shard may hold the match; `merge` checks those.
    pub fn finish(mut self, shard: Option<String>) -> Result<Exit, Diagnostic> {
        let is_whole = shard.is_none() && self.collected.not_started == 0;
        if is_whole {
            self.report_empty_paths();
        }
        let Collected {
            totals,
            not_started,
            from_cache,
            has_unread,
            property_names,
            order,
            parameter_table,
            json,
            junit,
            mut sections,
            solutions,
            mut skipped,
            ..
        } = self.collected;
        let summary = match self.invocation.summary {
            SummaryKind::Properties => text::summary_text(&totals, "model"),
            SummaryKind::Logs => text::summary_text(&totals, "log"),
            SummaryKind::Findings => findings::summary_text(&totals),
            SummaryKind::None => String::new(),
        };
        match self.format {
            OutputFormat::Text => console::print(&(parameter_table.text() + &summary)),
            OutputFormat::Json => json.finish(shard.as_deref()),
            OutputFormat::Junit => console::print(&junit::document(junit)),
            OutputFormat::Csv => console::print(&solutions.csv()),
        }
        if let Some(path) = self.plot_file {
            console::write_file(
                path,
                &plot::of_solutions(&solutions.means()).map_err(Diagnostic::error)?,
            )?;
        }
        if self.page.is_some() && solutions.is_sweep() {
            sections.push(html::sweep_section(&solutions, &sections));
        }
        for (count, what) in [(from_cache, "taken from the cache"), (not_started, "not started")]
            .into_iter()
            .filter(|(count, _)| *count > 0)
        {
            console::print_to_stderr(&format!("{} {what}\n", counted(count, "job")));
        }
        let configured = |file: &String| (file.clone(), "csmv.toml says `skip = true`".to_owned());
        skipped.extend(self.invocation.skipped.iter().map(configured));
        self.page
            .map(|path| {
                console::write_file(
                    path,
                    &html::page(&console::command_line(), &summary, sections, &skipped),
                )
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
            .invocation
            .patterns
            .iter()
            .find(is_unmatched)
            .filter(|_| is_whole && totals.errors == 0 && !has_unread)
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
            None => Ok(Exit::of(&totals)),
        }
    }
}
