//! Simulations as text, JSON and CSV.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::json::{JsonNotice, JsonTrace};
use super::style::{BAD, FAINT, STRONG, UNSURE, inert, paint};
use super::{counted, plain_notice, trace_table};
use crate::check::Notice;
use crate::model::Model;
use crate::simulate::{Estimate, Experiment, MOST_RUNS_FOR_PRECISION, Simulation};
use crate::syntax::code::Number;
use crate::syntax::{Place, Severity};

const PERCENTILES: [u64; 4] = [50, 90, 95, 99];

/// One simulation of a sweep, or the only one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    pub file: String,
    pub parameters: Vec<(String, Number)>,
    pub notices: Vec<Notice>,
    /// `None` if the model could not be read.
    pub done: Option<Finished>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finished {
    pub name: String,
    /// For the diagrams of a report.
    #[serde(skip)]
    pub machines: Option<Model>,
    /// By measure.
    pub places: Vec<Place>,
    pub experiment: Experiment,
    pub simulation: Simulation,
    /// Of the violation.
    pub place: Option<Place>,
    /// The columns of a recording that are variables.
    pub variables: std::ops::Range<usize>,
}

impl Point {
    pub fn setting(&self) -> String {
        crate::syntax::code::setting_text(&self.parameters)
    }

    pub fn estimates(&self) -> &[Estimate] {
        self.done.as_ref().map_or(&[], |done| &done.simulation.estimates)
    }
}

/// Why a simulation is not all that was asked for.
pub fn shortfall(simulation: &Simulation) -> Option<String> {
    let imprecise = || format!("{MOST_RUNS_FOR_PRECISION} runs do not reach the precision");
    let is_imprecise = simulation.lacks_precision && simulation.violation.is_none();
    simulation.stop.map(|stop| stop.to_string()).or_else(|| is_imprecise.then(imprecise))
}

/// To five digits.
fn figure(value: f64) -> String {
    match value.abs().log10().floor() {
        _ if value == 0.0 => "0".to_owned(),
        magnitude if (-5.0..12.0).contains(&magnitude) => {
            format!("{value:.*}", (4.0 - magnitude).max(0.0) as usize)
        }
        _ => format!("{value:.4e}"),
    }
}

fn remarks(estimate: &Estimate, runs: u64) -> String {
    let mut remarks = Vec::new();
    if let Some((unmatched, histogram)) = &estimate.latencies {
        remarks.extend(PERCENTILES.iter().filter_map(|&percent| {
            Some(format!("p{percent} {}", figure(histogram.percentile(percent)?)))
        }));
        remarks.extend((*unmatched > 0).then(|| format!("{unmatched} unmatched")));
    }
    remarks.extend(
        (estimate.missed > 0).then(|| format!("never in {} of {runs} runs", estimate.missed)),
    );
    remarks.extend(estimate.is_drifting.then(|| "drifting".to_owned()));
    remarks.join(", ")
}

pub fn experiment_text(Finished { experiment, simulation, .. }: &Finished) -> String {
    let Experiment { until, warmup, seed, .. } = experiment;
    let warmup =
        if *warmup > 0.0 { format!(" after a warm-up of {warmup}") } else { String::new() };
    let (runs, steps) = (counted(simulation.runs, "run"), counted(simulation.steps, "step"));
    format!("{runs} until {until}{warmup}, {steps}, seed {seed}")
}

/// Measure by measure, under a row of titles; or nothing.
pub fn measure_rows(points: &[Point]) -> Vec<[String; 5]> {
    let mut rows = Vec::new();
    for (point, done) in points.iter().filter_map(|point| Some((point, point.done.as_ref()?))) {
        for estimate in point.estimates() {
            let interval = estimate.interval.map_or("-".to_owned(), |[low, high]| {
                format!("{} to {}", figure(low), figure(high))
            });
            let mean = estimate.mean.map_or("-".to_owned(), figure);
            rows.push([
                inert(&estimate.name),
                point.setting(),
                mean,
                interval,
                remarks(estimate, done.simulation.runs),
            ]);
        }
    }
    let first_seen: BTreeMap<String, usize> =
        rows.iter().enumerate().rev().map(|(at, row)| (row[0].clone(), at)).collect();
    rows.sort_by_key(|row| first_seen[&row[0]]);
    if !rows.is_empty() {
        rows.insert(0, ["measure", "", "mean", "95% interval", ""].map(str::to_owned));
    }
    rows
}

pub fn text(points: &[Point]) -> String {
    let mut out = String::new();
    for point in points {
        let title = paint(STRONG, format!("{} {}", point.file, point.setting()).trim_end());
        let Some(done) = &point.done else {
            _ = writeln!(out, "{title}: {}", paint(BAD, "not simulated"));
            continue;
        };
        let (Finished { simulation, place, .. }, seed) = (done, done.experiment.seed);
        _ = writeln!(out, "{title}: {}", experiment_text(done));
        shortfall(simulation)
            .into_iter()
            .for_each(|why| _ = writeln!(out, "  {}  {why}", paint(UNSURE, "unfinished")));
        if let (Some(violation), Some(place)) = (&simulation.violation, place) {
            let (name, run, time) = (inert(&violation.property), violation.run, violation.time);
            _ = writeln!(
                out,
                "  {}  {name} in run {run} of seed {seed}, at time {time}",
                paint(BAD, "FAILS")
            );
            _ = writeln!(
                out,
                "         {}:{}: {}",
                inert(&place.file),
                place.line,
                inert(&violation.message)
            );
            _ = writeln!(
                out,
                "\n         Its last steps:\n\n{}",
                trace_table(&violation.last_steps, 9)
            );
        }
    }
    let rows = measure_rows(points);
    out.extend((!rows.is_empty()).then_some('\n'));
    out += &super::grid::aligned(&rows);
    let simulations: Vec<&Simulation> =
        points.iter().filter_map(|point| Some(&point.done.as_ref()?.simulation)).collect();
    if let Some(first) =
        simulations.first().filter(|_| simulations.iter().all(|own| own.violation.is_none()))
    {
        let watched = super::style::clipped(
            &first.watched.iter().map(|name| format!(", {name}")).collect::<String>(),
            200,
        );
        _ = writeln!(out, "\n{}", paint(FAINT, &format!("No run broke no-fault{watched}.")));
    }
    out
}

#[derive(Serialize)]
struct JsonMeasure<'a> {
    name: &'a str,
    mean: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    missed: u64,
    drifting: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unmatched: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    percentiles: Option<BTreeMap<u64, Option<f64>>>,
}

#[derive(Serialize)]
struct JsonViolation<'a> {
    name: &'a str,
    message: &'a str,
    file: &'a str,
    line: usize,
    run: u64,
    time: f64,
    trace: JsonTrace<'a>,
}

#[derive(Serialize)]
struct JsonRuns<'a> {
    model: &'a str,
    runs: u64,
    steps: u64,
    seed: u64,
    until: f64,
    warmup: f64,
    watched: &'a [String],
    violation: Option<JsonViolation<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Serialize)]
struct JsonPoint<'a> {
    file: &'a str,
    parameters: BTreeMap<&'a str, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    measures: Vec<JsonMeasure<'a>>,
    #[serde(flatten)]
    runs: Option<JsonRuns<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<JsonNotice<'a>>,
}

fn json_runs(Finished { name, experiment, simulation, place, .. }: &Finished) -> JsonRuns<'_> {
    let violation =
        simulation.violation.as_ref().zip(place.as_ref()).map(|(own, place)| JsonViolation {
            name: &own.property,
            message: &own.message,
            file: &place.file,
            line: place.line,
            run: own.run,
            time: own.time,
            trace: (&own.last_steps).into(),
        });
    let Experiment { seed, until, warmup, .. } = *experiment;
    JsonRuns {
        model: name,
        runs: simulation.runs,
        steps: simulation.steps,
        seed,
        until,
        warmup,
        watched: &simulation.watched,
        violation,
        reason: shortfall(simulation),
    }
}

fn json_measure(own: &Estimate) -> JsonMeasure<'_> {
    JsonMeasure {
        name: &own.name,
        mean: own.mean,
        low: own.interval.map(|ends| ends[0]),
        high: own.interval.map(|ends| ends[1]),
        missed: own.missed,
        drifting: own.is_drifting,
        unmatched: own.latencies.as_ref().map(|latencies| latencies.0),
        percentiles: own.latencies.as_ref().map(|latencies| {
            PERCENTILES.map(|percent| (percent, latencies.1.percentile(percent))).into()
        }),
    }
}

pub fn json(point: &Point) -> String {
    let errors =
        point.notices.iter().filter(|notice| notice.diagnostic.severity == Severity::Error);
    let errors: Vec<String> = errors.map(|error| plain_notice(error, &point.file)).collect();
    let result = JsonPoint {
        file: &point.file,
        parameters: super::json::parameters(&point.parameters),
        error: (!errors.is_empty()).then(|| errors.join("\n\n")),
        measures: point.estimates().iter().map(json_measure).collect(),
        runs: point.done.as_ref().map(json_runs),
        diagnostics: point.notices.iter().map(JsonNotice::from).collect(),
    };
    serde_json::to_string(&result).expect("a result has only plain keys")
}

/// A spreadsheet would run a cell that starts like a formula.
fn cell(text: &str) -> String {
    format!("{}{text}", if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" })
}

pub fn csv(points: &[Point]) -> String {
    let swept = points.iter().take(1).flat_map(|point| &point.parameters).map(|own| cell(&own.0));
    let titles = ["measure", "mean", "low", "high", "runs", "missed", "seed"].map(str::to_owned);
    let mut rows: Vec<Vec<String>> = vec![swept.chain(titles).collect()];
    for (point, done) in points.iter().filter_map(|point| Some((point, point.done.as_ref()?))) {
        for own in point.estimates() {
            let figures =
                [own.mean, own.interval.map(|ends| ends[0]), own.interval.map(|ends| ends[1])];
            let figures =
                figures.map(|figure| figure.map(|own| own.to_string()).unwrap_or_default());
            let counts = [done.simulation.runs, own.missed, done.experiment.seed]
                .map(|count| count.to_string());
            rows.push(
                point
                    .parameters
                    .iter()
                    .map(|own| own.1.to_string())
                    .chain([cell(&own.name)])
                    .chain(figures)
                    .chain(counts)
                    .collect(),
            );
        }
    }
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    rows.iter().for_each(|row| writer.write_record(row).expect("writing to memory cannot fail"));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}
