//! `csmv simulate`: one simulation, or one for each point of a sweep.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::args::{SimulateArgs, SimulationFormat};
use super::{Exit, console};
use crate::base::limits::{Interrupt, JOB_STACK_BYTES, Limits};
use crate::base::{Diagnostic, Severity, host};
use crate::export::vcd;
use crate::import::extension;
use crate::job::settings::{MemoryShare, SweepSettings};
use crate::job::simulation::{ParameterSweep, SimulationJob};
use crate::model::{Settings, Verdict};
use crate::report::simulation::Point;
use crate::report::{html, json, notice_text, plot, simulation, simulation_data};

pub fn run(args: SimulateArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    if args.trace.as_ref().is_some_and(|path| !matches!(extension(path).as_str(), "json" | "vcd")) {
        return Err(Diagnostic::error("--trace writes a .json or a .vcd file"));
    }
    // This thread reads the model and stays out of the pool. The model, which all runs read, is
    // thus allocated apart from what any run writes, which avoids false sharing.
    let threads = host::threads(args.threads);
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(JOB_STACK_BYTES / 3)
        .build_global()
        .map_err(|error| Diagnostic::error(format!("cannot start {threads} threads: {error}")))?;
    let given = [&args.defines.values[..], &args.sweep].concat();
    let SweepSettings { parameters, limits } =
        SweepSettings::of(&args.file, &given, |configured| {
            let (memory, lowered) =
                MemoryShare::new(threads, 1).limit(args.memory.or(configured.memory));
            lowered.into_iter().for_each(console::complain);
            Limits::new(args.timeout.or(configured.timeout), memory).stopped_by(interrupt)
        })?;
    let job = SimulationJob {
        file: args.file.clone(),
        sweep: ParameterSweep::new(&parameters, &args.sweep)?,
        settings: Settings {
            runs: args.runs.map(u64::from),
            until: args.until,
            warmup: args.warmup,
            seed: args.seed,
        },
        precision: args.precision,
        shard: args.shard,
        records: args.trace.is_some() || args.plot.is_some() || args.page.report.is_some(),
    };
    let bar = console::progress_bar(1);
    let show_progress = |setting: &str, ended: u64, planned: u64| {
        if let Some(bar) = bar.as_ref().filter(|_| ended.is_multiple_of(planned.div_ceil(500))) {
            bar.set_message(format!("{setting} run {ended} of {planned}"));
        }
    };
    let (points, shard_json) = job.run(&limits, &show_progress);
    bar.iter().for_each(indicatif::ProgressBar::finish_and_clear);
    let exit =
        report(&points, args.format, args.page.report.as_deref(), shard_json, limits.time_left())?;
    write_trace_and_plot(&args, &points).map(|()| exit)
}

fn exit_for(points: &[Point]) -> Exit {
    let has = |point: &Point, verdict: Verdict| {
        point.estimates().iter().any(|estimate| estimate.verdict() == Some(verdict))
    };
    let exit = |point: &Point| match &point.done {
        None if point.is_unread => Exit::Undecided,
        None => Exit::BadInput,
        Some(done) if done.simulation.violation.is_some() => Exit::Unexpected,
        Some(_) if has(point, Verdict::Fails) => Exit::Unexpected,
        Some(_) if has(point, Verdict::Unknown) => Exit::Undecided,
        Some(done) if simulation::why_unfinished(&done.simulation).is_some() => Exit::Undecided,
        Some(_) => Exit::AsExpected,
    };
    points.iter().map(exit).fold(Exit::AsExpected, Exit::max)
}

/// Prints the points, and writes the HTML report if `page` names one.
pub fn report(
    points: &[Point],
    format: SimulationFormat,
    page: Option<&Path>,
    shard_json: Option<String>,
    time_left: Option<Duration>,
) -> Result<Exit, Diagnostic> {
    let mut printed = BTreeSet::new();
    let notices = points
        .iter()
        .flat_map(|point| point.notices.iter().map(|notice| notice_text(notice, &point.file)));
    notices
        .filter(|notice| printed.insert(notice.clone()))
        .for_each(|notice| console::print_to_stderr(&notice));
    match format {
        SimulationFormat::Text => console::print(&simulation::text(points)),
        SimulationFormat::Json => console::print(&json::document(
            &points.iter().map(simulation_data::json).collect::<Vec<_>>(),
            shard_json,
        )),
        SimulationFormat::Csv => {
            console::print(&simulation_data::csv(points));
            // CSV has no column for a violation, or for why a simulation is unfinished.
            if matches!(exit_for(points), Exit::Unexpected | Exit::Undecided) {
                console::print_to_stderr(&simulation::text(points));
            }
        }
    }
    if let Some(path) = page {
        let section = html::simulation_section(points, &Limits::for_report(time_left));
        console::write_file(
            path,
            &html::page(&console::command_line(), "", vec![section], &Default::default()),
        )?;
    }
    Ok(exit_for(points))
}

fn write_trace_and_plot(args: &SimulateArgs, points: &[Point]) -> Result<(), Diagnostic> {
    let Some(shown) = simulation::shown(points) else { return Ok(()) };
    if shown.simulation.recording.is_none() {
        for path in args.trace.iter().chain(args.plot.iter().filter(|_| points.len() == 1)) {
            let message = format!(
                "{} is not written: a limit was reached before a run was recorded",
                path.display()
            );
            console::complain(Diagnostic::new(Severity::Warning, message, None));
        }
        if points.len() == 1 {
            return Ok(());
        }
    }
    if let (Some(path), Some(trace)) = (&args.trace, &shown.simulation.recording) {
        let is_vcd = extension(path) == "vcd";
        let text = if is_vcd { vcd::vcd(&shown.name, trace) } else { json::trace(trace) };
        console::write_file(path, &text)?;
    }
    args.plot.iter().try_for_each(|path| {
        console::write_file(path, &plot::svg(points).map_err(Diagnostic::error)?)
    })
}
