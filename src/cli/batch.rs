//! `csmv check`, `analyze`, `product` and `solve`: each turns its flags into a batch of jobs.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::args::{
    AnalyzeArgs, CheckArgs, Defines, EngineArgs, OutputFormat, ProductArgs, SolveArgs,
};
use super::progress::ProgressDisplay;
use super::reporter::Reporter;
use super::{Exit, console};
use crate::base::Diagnostic;
use crate::base::limits::Interrupt;
use crate::job::batch::Batch;
use crate::job::product::{self, Form};
use crate::job::{Checking, Setup, Task};
use crate::lang::Overrides;
use crate::model::NO_DEADLOCK;
use crate::solve::SolveRequest;

pub fn check(args: CheckArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    if args.chart && args.format != OutputFormat::Text {
        return Err(Diagnostic::error(
            "--chart draws in text, so it cannot go with another --format",
        ));
    }
    let asks_for_no_deadlock = args.property.iter().any(|name| name == NO_DEADLOCK);
    let task = Task::Check(Checking {
        patterns: args.property,
        count: args.count || args.explain,
        witnesses: args.witness,
        explain: args.explain,
        denies_vacuity: args.deny.is_some(),
        traces: !args.no_trace,
    });
    let mut batch = new_batch(args.paths, task, args.defines, &args.engine);
    (batch.cache, batch.shard, batch.setup.reduce) = (args.cache, args.shard, args.reduce);
    batch.setup.overrides = Overrides {
        fairness: args.fairness,
        formulas: (!args.formula.is_empty()).then_some(args.formula),
        asks_for_no_deadlock,
        ..batch.setup.overrides
    };
    let output = Output::new(args.format, args.page.report.as_deref());
    run(batch, Output { draws_charts: args.chart, ..output }, &args.engine, interrupt)
}

pub fn analyze(args: AnalyzeArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    if let Some(kind) = args.deny.iter().find(|kind| args.allow.contains(kind)) {
        return Err(Diagnostic::error(format!("`{}` is both denied and allowed", kind.name())));
    }
    let task = Task::Analyze { deny: args.deny, allow: args.allow, signals: args.signals };
    let batch = new_batch(args.paths, task, args.defines, &args.engine);
    run(
        batch,
        Output::new(args.format.into(), args.page.report.as_deref()),
        &args.engine,
        interrupt,
    )
}

pub fn product(args: ProductArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    let form = args.output.as_ref().map(|path| graph_form(path, &args.file)).transpose()?;
    if args.file.is_dir() {
        let message = format!("{} is a folder; this command takes one file", args.file.display());
        return Err(Diagnostic::error(message));
    }
    let request = product::Request {
        reduce: args.reduce,
        stutter: args.stutter,
        phase: args.phase,
        keep: args.keep,
        form,
    };
    let task = Task::Product(request, args.output);
    let batch = new_batch(vec![args.file], task, args.defines, &args.engine);
    run(batch, Output::new(args.format.into(), None), &args.engine, interrupt)
}

pub fn solve(args: SolveArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    let free = args.free.iter().map(|name| name.trim().to_owned()).collect();
    let task = Task::Solve(SolveRequest { free, precision: args.precision });
    let tuning = EngineArgs {
        timeout: args.timeout,
        memory: args.memory,
        threads: args.threads,
        stats: args.stats,
        ..EngineArgs::default()
    };
    let defines = Defines { values: [args.defines.values, args.sweep].concat() };
    let batch = Batch {
        cache: args.cache,
        shard: args.shard,
        ..new_batch(args.paths, task, defines, &tuning)
    };
    let output = Output {
        plot: args.plot.as_deref(),
        ..Output::new(args.format.into(), args.page.report.as_deref())
    };
    run(batch, output, &tuning, interrupt)
}

fn graph_form(output: &Path, source: &Path) -> Result<Form, Diagnostic> {
    console::refuse_to_overwrite(output, source)?;
    match crate::import::extension(output).as_str() {
        "cxl" => Ok(Form::Cxl),
        "csm" => Ok(Form::Csm),
        "dot" | "gv" => Ok(Form::Dot),
        "svg" => Ok(Form::Svg),
        _ => Err(Diagnostic::error("`product -o` writes a .csm, .cxl, .dot or .svg file")),
    }
}

/// A batch with the flags that the commands share.
fn new_batch(paths: Vec<PathBuf>, task: Task, defines: Defines, tuning: &EngineArgs) -> Batch {
    let setup = Setup {
        overrides: Overrides { sweep: tuning.sweep.clone(), ..Overrides::default() },
        engine: tuning.engine,
        store: tuning.store,
        timeout: tuning.timeout,
        memory: tuning.memory,
        order: tuning.order.clone(),
        wants_order: tuning.save_order.is_some(),
        ..Setup::default()
    };
    Batch {
        paths,
        task,
        setup,
        defines: defines.values,
        threads: tuning.threads,
        cache: None,
        shard: None,
        keeps_machines: false,
        shows_order: tuning.stats,
    }
}

struct Output<'a> {
    format: OutputFormat,
    /// Where the HTML report goes.
    page: Option<&'a Path>,
    plot: Option<&'a Path>,
    draws_charts: bool,
}

impl<'a> Output<'a> {
    fn new(format: OutputFormat, page: Option<&'a Path>) -> Self {
        Output { format, page, plot: None, draws_charts: false }
    }
}

fn run(
    mut batch: Batch,
    Output { format, page, plot, draws_charts }: Output<'_>,
    tuning: &EngineArgs,
    interrupt: &Interrupt,
) -> Result<Exit, Diagnostic> {
    batch.keeps_machines = draws_charts || page.is_some();
    let listed = batch.list(interrupt)?;
    let display = ProgressDisplay::new(listed.selected().len());
    let mut reporter = Reporter::new(&listed.invocation, format, page, display.bar.as_ref());
    (reporter.shows_effort, reporter.order_file) = (tuning.stats, tuning.save_order.as_deref());
    (reporter.draws_charts, reporter.plot_file) = (draws_charts, plot);
    let reporter = Mutex::new(reporter);
    let shard_json = display.during(|| {
        listed.run(
            interrupt,
            Some(&|file, message| display.show(file, message)),
            |position, finished| {
                finished.iter().for_each(|finished| display.end(&finished.outcome.file));
                reporter.lock().expect("reporting does not panic").accept(position, finished)
            },
        )
    })?;
    reporter.into_inner().expect("reporting does not panic").finish(shard_json)
}
