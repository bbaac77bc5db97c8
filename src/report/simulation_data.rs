//! Simulations as JSON and CSV.

use std::collections::BTreeMap;

use serde::Serialize;

use super::errors_text;
use super::json::JsonNotice;
use super::json_trace::JsonTrace;
use super::simulation::{PERCENTILES, Point, Simulated, why_unfinished};
use super::spreadsheet::{cell, csv_text};
use crate::model::Verdict;
use crate::simulate::{Estimate, Experiment};

#[derive(Serialize)]
struct JsonMeasure<'a> {
    name: &'a str,
    mean: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    missed: u64,
    drifting: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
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

fn json_runs(Simulated { name, experiment, simulation, place, .. }: &Simulated) -> JsonRuns<'_> {
    let violation =
        simulation.violation.as_ref().zip(place.as_ref()).map(|(violation, place)| JsonViolation {
            name: &violation.property,
            message: &violation.message,
            file: &place.file,
            line: place.line,
            run: violation.run,
            time: violation.time,
            trace: JsonTrace(&violation.last_steps),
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
        reason: why_unfinished(simulation),
    }
}

fn json_measure(estimate: &Estimate) -> JsonMeasure<'_> {
    JsonMeasure {
        name: &estimate.name,
        mean: estimate.mean,
        low: estimate.interval.map(|ends| ends[0]),
        high: estimate.interval.map(|ends| ends[1]),
        missed: estimate.missed,
        drifting: estimate.is_drifting,
        verdict: estimate.verdict(),
        unmatched: estimate.latencies.as_ref().map(|latencies| latencies.0),
        percentiles: estimate.latencies.as_ref().map(|latencies| {
            PERCENTILES.map(|percent| (percent, latencies.1.percentile(percent))).into()
        }),
    }
}

pub fn json(point: &Point) -> String {
    let result = JsonPoint {
        file: &point.file,
        parameters: super::json::parameters(&point.parameters),
        error: errors_text(&point.notices, &point.file),
        measures: point.estimates().iter().map(json_measure).collect(),
        runs: point.done.as_ref().map(json_runs),
        diagnostics: point.notices.iter().map(JsonNotice::from).collect(),
    };
    serde_json::to_string(&result).expect("a result has only plain keys")
}

pub fn csv(points: &[Point]) -> String {
    let swept =
        points.iter().take(1).flat_map(|point| &point.parameters).map(|(name, _)| cell(name));
    let titles = ["measure", "mean", "low", "high", "runs", "missed", "seed"].map(str::to_owned);
    let mut rows: Vec<Vec<String>> = vec![swept.chain(titles).collect()];
    for (point, done) in points.iter().filter_map(|point| Some((point, point.done.as_ref()?))) {
        for estimate in point.estimates() {
            let figures = [
                estimate.mean,
                estimate.interval.map(|ends| ends[0]),
                estimate.interval.map(|ends| ends[1]),
            ];
            let figures =
                figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default());
            let counts = [done.simulation.runs, estimate.missed, done.experiment.seed]
                .map(|count| count.to_string());
            rows.push(
                point
                    .parameters
                    .iter()
                    .map(|(_, number)| number.to_string())
                    .chain([cell(&estimate.name)])
                    .chain(figures)
                    .chain(counts)
                    .collect(),
            );
        }
    }
    csv_text(&rows)
}
