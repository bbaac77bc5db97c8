//! `csmv simulate`: one simulation, or one for each point of a sweep.

use std::path::Path;

use rayon::prelude::*;

use super::args::{SimulateArgs, SimulationFormat};
use super::orders::check_defines;
use super::shard::{Origin, Work};
use super::values::combinations;
use super::{Exit, console, shard};
use crate::base::limits::{Interrupt, Limits};
use crate::base::{Diagnostic, Severity, Sources};
use crate::check::Notice;
use crate::export::vcd;
use crate::import;
use crate::import::extension;
use crate::job::cache::fingerprint;
use crate::lang::syntax::code::Setting;
use crate::lang::{Content, Overrides};
use crate::model::{Network, Settings};
use crate::report::simulation::{Finished, Point};
use crate::report::{html, json, notice_text, plot, simulation, simulation_data};
use crate::simulate::{Experiment, simulate};

pub fn run(args: SimulateArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    if args.trace.as_ref().is_some_and(|path| !matches!(extension(path).as_str(), "json" | "vcd")) {
        return Err(Diagnostic::error("--trace writes a .json or a .vcd file"));
    } else if args.plot.as_ref().is_some_and(|path| extension(path) != "svg") {
        return Err(Diagnostic::error("--plot writes an .svg file"));
    }
    let (fixed, varied): (Vec<_>, Vec<_>) =
        args.defines.values.iter().cloned().partition(|own| own.1.len() == 1);
    let fixed: Setting = fixed.into_iter().map(|(name, values)| (name, values[0])).collect();
    let (settings, threads) = (
        combinations(&[varied, args.sweep.clone()].concat()).map_err(Diagnostic::error)?,
        crate::base::host::threads(args.threads),
    );
    // This thread reads the model and makes no run, so what all runs read lies apart from what one writes.
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(crate::base::limits::JOB_STACK_BYTES / 3)
        .build_global()
        .map_err(|error| Diagnostic::error(format!("cannot start {threads} threads: {error}")))?;
    let overrides = |setting: &Setting| Overrides {
        defines: [&fixed[..], setting].concat(),
        ..Overrides::default()
    };
    check_defines(
        [args.file.as_path()].into_par_iter(),
        &[&args.defines.values[..], &args.sweep].concat(),
    )?;
    let (bar, limits, fresh_seed) = (
        console::progress_bar(1),
        Limits::new(args.timeout, u64::MAX).stopped_by(interrupt),
        rand::random::<u32>(),
    );
    let point = |setting: &Setting| {
        let reading = import::read(&args.file, &overrides(setting));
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
    let mut points: Vec<Point> = settings.iter().map(point).collect();
    bar.iter().for_each(indicatif::ProgressBar::finish_and_clear);
    let shard = args.shard.map(|share| {
        let origin = |setting: &Setting| Origin {
            fingerprint: fingerprint(&args.file, &overrides(setting)),
            defines: overrides(setting).defines,
        };
        let options = format!("{:?}", (&args.file, args.runs, args.until, args.warmup, args.seed));
        let inputs: Vec<String> = settings
            .iter()
            .map(origin)
            .map(|own| format!("{} {:?}", own.fingerprint, own.defines))
            .chain([options])
            .collect();
        shard::describe(
            share,
            inputs.iter(),
            &Work::Simulate(settings.iter().map(origin).zip(points.iter().cloned()).collect()),
        )
    });
    let exit = report(&mut points, args.format, args.page.report.as_deref(), shard)?;
    save(&args, &points).map(|()| exit)
}

/// `shards` are in their order. `machines` may find the model of a point again.
pub fn merge(
    shards: Vec<Vec<(Origin, Point)>>,
    format: SimulationFormat,
    page: Option<&Path>,
    machines: &dyn Fn(&Origin, &str) -> Option<Network>,
) -> Result<Exit, Diagnostic> {
    let mut shards = shards.into_iter();
    let (origins, mut points): (Vec<Origin>, Vec<Point>) =
        shards.next().unwrap_or_default().into_iter().unzip();
    for shard in shards {
        for (own, later) in points
            .iter_mut()
            .zip(shard)
            .filter_map(|(own, later)| own.done.as_mut().zip(later.1.done))
        {
            own.place = own.place.take().or(later.place);
            own.simulation.append(later.simulation);
        }
    }
    for (point, origin) in points.iter_mut().zip(&origins) {
        let Some(done) = &mut point.done else { continue };
        done.simulation.add_up();
        done.machines = machines(origin, &point.file);
        done.simulation.recording = done.machines.as_ref().map(|own| {
            crate::simulate::record(own, &done.experiment, done.simulation.violation.as_ref())
        });
    }
    report(&mut points, format, page, None)
}

fn exit_for(points: &[Point]) -> Exit {
    let exit = |point: &Point| match point.done.as_ref().map(|done| &done.simulation) {
        None => Exit::BadInput,
        Some(own) if own.violation.is_some() => Exit::Unexpected,
        Some(own) if simulation::shortfall(own).is_some() => Exit::Undecided,
        Some(_) => Exit::AsExpected,
    };
    points.iter().map(exit).fold(Exit::AsExpected, Exit::max)
}

fn experiment(
    args: &SimulateArgs,
    model: &Network,
    fresh_seed: u64,
) -> Result<Experiment, Diagnostic> {
    let wishes = Settings {
        runs: args.runs.map(u64::from),
        until: args.until,
        warmup: args.warmup,
        seed: args.seed,
    };
    let (own, usual) = (model.extension.settings, Experiment::new(model, wishes, fresh_seed)?);
    let runs = usual.runs;
    if args.shard.is_some() && args.seed.or(own.seed).is_none() {
        return Err(Diagnostic::error("shards must share a seed; give one with `--seed`"));
    }
    let [before, last] = args.shard.map_or([0, runs], |own| {
        [own.number - 1, own.number]
            .map(|part| (u128::from(runs) * part as u128 / own.of as u128) as u64)
    });
    Ok(Experiment {
        runs: last - before,
        runs_before: args.shard.map(|_| before),
        precision: args.precision,
        records: args.trace.is_some() || args.plot.is_some() || args.page.report.is_some(),
        ..usual
    })
}

fn finished(
    model: &Network,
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
    let places = simulation.headings.iter().map(|own| sources.locate(own.span)).collect();
    Finished {
        name: model.name.clone(),
        machines: Some(model.clone()),
        places,
        experiment,
        simulation,
        place,
        variables,
    }
}

fn warn_of_drift(point: &mut Point) {
    let measures =
        point.done.iter().flat_map(|own| own.simulation.estimates.iter().zip(&own.places));
    for (estimate, place) in measures.filter(|own| own.0.is_drifting) {
        let message = format!(
            "`{}` is still drifting, so its mean depends on `until`; the system may be overloaded, or need a longer warm-up",
            estimate.name
        );
        point.notices.push(Diagnostic::new(Severity::Warning, message, Some(place.clone())).into());
    }
}

fn report(
    points: &mut [Point],
    format: SimulationFormat,
    page: Option<&Path>,
    shard: Option<String>,
) -> Result<Exit, Diagnostic> {
    points.iter_mut().for_each(warn_of_drift);
    let mut told = std::collections::BTreeSet::new();
    let notices = points
        .iter()
        .flat_map(|point| point.notices.iter().map(|notice| notice_text(notice, &point.file)));
    notices
        .filter(|notice| told.insert(notice.clone()))
        .for_each(|notice| console::print_aside(&notice));
    match format {
        SimulationFormat::Text => console::print(&simulation::text(points)),
        SimulationFormat::Json => console::print(&json::document(
            &points.iter().map(simulation_data::json).collect::<Vec<_>>(),
            shard,
        )),
        SimulationFormat::Csv => {
            console::print(&simulation_data::csv(points));
            // A table has no place for these.
            if matches!(exit_for(points), Exit::Unexpected | Exit::Undecided) {
                console::print_aside(&simulation::text(points));
            }
        }
    }
    if let Some(path) = page {
        console::write_file(
            path,
            &html::page(&console::command_line(), "", vec![html::simulation_section(points)]),
        )?;
    }
    Ok(exit_for(points))
}

fn save(args: &SimulateArgs, points: &[Point]) -> Result<(), Diagnostic> {
    let Some(shown) = simulation::shown(points) else { return Ok(()) };
    if let (Some(path), Some(trace)) = (&args.trace, &shown.simulation.recording) {
        console::write_file(
            path,
            &if extension(path) == "vcd" {
                vcd::vcd(&shown.name, trace)
            } else {
                json::trace(trace)
            },
        )?;
    }
    args.plot.iter().try_for_each(|path| {
        console::write_file(path, &plot::svg(points).map_err(Diagnostic::error)?)
    })
}
