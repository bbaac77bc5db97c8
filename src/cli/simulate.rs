//! `csmv simulate`: one simulation, or one for each point of a sweep.

use std::path::Path;

use rayon::prelude::*;

use super::args::{SimulateArgs, SimulationFormat};
use super::batch::check_defines;
use super::{Exit, console};
use crate::check::Notice;
use crate::formats::{self, Content, Overrides, vcd};
use crate::limits::Limits;
use crate::model::Model;
use crate::report::simulation::{self, Finished, Point};
use crate::report::{html, json, notice_text, plot};
use crate::simulate::{Experiment, simulate};
use crate::syntax::code::Number;
use crate::syntax::{Diagnostic, Severity, Sources};

const USUAL_RUNS: u64 = 10;
const USUAL_END: f64 = 10_000.0;
const MOST_POINTS: usize = 10_000;

type Setting = Vec<(String, Number)>;

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted))
}

/// Every combination of the swept values.
fn settings(args: &SimulateArgs) -> Result<Vec<Setting>, Diagnostic> {
    args.sweep.iter().try_fold(vec![Setting::new()], |settings, (name, values)| {
        if settings.len() * values.len() > MOST_POINTS {
            return Err(Diagnostic::error(format!("a sweep has at most {MOST_POINTS} points")));
        }
        let extended = |setting: &Setting| {
            values
                .iter()
                .map(|&value| [setting.clone(), vec![(name.clone(), value)]].concat())
                .collect::<Vec<_>>()
        };
        Ok(settings.iter().flat_map(extended).collect())
    })
}

pub fn run(args: SimulateArgs) -> Result<Exit, Diagnostic> {
    if args
        .trace
        .as_ref()
        .is_some_and(|path| !has_extension(path, "json") && !has_extension(path, "vcd"))
    {
        return Err(Diagnostic::error("--trace writes a .json or a .vcd file"));
    } else if args.plot.as_ref().is_some_and(|path| !has_extension(path, "svg")) {
        return Err(Diagnostic::error("--plot writes an .svg file"));
    }
    let (settings, threads) =
        (settings(&args)?, args.threads.map_or_else(crate::host::cores, usize::from));
    // This thread reads the model and makes no run, so what all runs read lies apart from what one writes.
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(crate::limits::JOB_STACK_BYTES)
        .build_global()
        .map_err(|error| Diagnostic::error(format!("cannot start {threads} threads: {error}")))?;
    let overrides = |setting: &Setting| Overrides {
        defines: [&args.defines.values[..], setting].concat(),
        ..Overrides::default()
    };
    check_defines([args.file.as_path()].into_par_iter(), &overrides(&settings[0]))?;
    let (bar, limits, fresh_seed) =
        (console::progress_bar(1), Limits::new(args.timeout, u64::MAX), rand::random::<u32>());
    let point = |setting: &Setting| {
        let reading = formats::read(&args.file, &overrides(setting));
        let notices = reading.diagnostics.into_iter().map(Notice::from).collect();
        let mut point = Point {
            file: args.file.display().to_string(),
            parameters: setting.clone(),
            notices,
            done: None,
        };
        let name = point.setting();
        let progress = |done: u64, planned: u64| {
            let is_worth_showing = done.is_multiple_of(planned.div_ceil(500));
            bar.iter()
                .filter(|_| is_worth_showing)
                .for_each(|bar| bar.set_message(format!("{name} run {done} of {planned}")));
        };
        let done = match &reading.content {
            Content::Invalid => return point,
            Content::Machines(model) => experiment(&args, model, fresh_seed.into()).map(|own| {
                finished(model, own, &reading.sources, &limits, &progress, &mut point.notices)
            }),
            Content::Library | Content::Program(_) => {
                Err(Diagnostic::error("`simulate` takes machines, and this file has none"))
            }
        };
        point.done = done.map_err(|error| point.notices.push(error.into())).ok();
        point
    };
    let points: Vec<Point> = settings.iter().map(point).collect();
    bar.iter().for_each(indicatif::ProgressBar::finish_and_clear);
    report(&args, &points)?;
    let exit = |point: &Point| match point.done.as_ref().map(|done| &done.simulation) {
        None => Exit::BadInput,
        Some(own) if own.violation.is_some() => Exit::Unexpected,
        Some(own) if simulation::shortfall(own).is_some() => Exit::Undecided,
        Some(_) => Exit::AsExpected,
    };
    Ok(points.iter().map(exit).fold(Exit::AsExpected, Exit::max))
}

fn experiment(
    args: &SimulateArgs,
    model: &Model,
    fresh_seed: u64,
) -> Result<Experiment, Diagnostic> {
    let own = model.extension.settings;
    let (until, warmup) =
        (args.until.or(own.until).unwrap_or(USUAL_END), args.warmup.or(own.warmup).unwrap_or(0.0));
    if warmup >= until {
        return Err(Diagnostic::error(format!(
            "the warm-up, {warmup}, must end before the run does, at {until}"
        ))
        .with_help(Some("set `--warmup` or `--until`".to_owned())));
    } else if until > 1e15 {
        return Err(Diagnostic::error("a run lasts at most until 1e15"));
    }
    let runs = args.runs.map(u64::from).or(own.runs).unwrap_or(USUAL_RUNS);
    let seed = args.seed.or(own.seed).unwrap_or(fresh_seed);
    Ok(Experiment {
        runs,
        until,
        warmup,
        seed,
        precision: args.precision,
        records: args.trace.is_some() || args.plot.is_some() || args.page.report.is_some(),
    })
}

fn finished(
    model: &Model,
    experiment: Experiment,
    sources: &Sources,
    limits: &Limits,
    progress: &(dyn Fn(u64, u64) + Sync),
    notices: &mut Vec<Notice>,
) -> Finished {
    let simulation = simulate(model, &experiment, limits, progress);
    let warning = |(span, message): &(_, String)| {
        Diagnostic::new(Severity::Warning, message, Some(sources.locate(*span))).into()
    };
    notices.extend(simulation.warnings.iter().map(warning));
    let place = simulation.violation.as_ref().map(|violation| sources.locate(violation.span));
    let variables = model.machines.len()..model.machines.len() + model.extension.initial.len();
    Finished { machines: model.clone(), experiment, simulation, place, variables }
}

fn report(args: &SimulateArgs, points: &[Point]) -> Result<(), Diagnostic> {
    let mut told = std::collections::BTreeSet::new();
    let notices = points
        .iter()
        .flat_map(|point| point.notices.iter().map(|notice| notice_text(notice, &point.file)));
    notices
        .filter(|notice| told.insert(notice.clone()))
        .for_each(|notice| console::print_aside(&notice));
    let is_violated = |done: &&Finished| done.simulation.violation.is_some();
    let done = || points.iter().filter_map(|point| point.done.as_ref());
    match args.format {
        SimulationFormat::Text => console::print(&simulation::text(points)),
        SimulationFormat::Json => console::print(&json::document(
            &points.iter().map(simulation::json).collect::<Vec<_>>(),
        )),
        SimulationFormat::Csv => {
            console::print(&simulation::csv(points));
            // A table has no place for these.
            if done()
                .any(|own| is_violated(&own) || simulation::shortfall(&own.simulation).is_some())
            {
                console::print_aside(&simulation::text(points));
            }
        }
    }
    if let Some(path) = &args.page.report {
        console::write_file(
            path,
            &html::page(&console::command_line(), "", vec![html::simulation_section(points)]),
        )?;
    }
    let Some(shown) = done().find(is_violated).or(done().next()) else { return Ok(()) };
    if let (Some(path), Some(trace)) = (&args.trace, &shown.simulation.recording) {
        console::write_file(
            path,
            &if has_extension(path, "vcd") {
                vcd::vcd(&shown.machines.name, trace)
            } else {
                json::trace(trace)
            },
        )?;
    }
    args.plot.iter().try_for_each(|path| {
        console::write_file(path, &plot::svg(points).map_err(Diagnostic::error)?)
    })
}
