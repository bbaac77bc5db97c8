//! The results of simulations, and their text.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::style::{BAD, FAINT, STRONG, UNSURE, paint, sanitized};
use super::{counted, trace_table};
use crate::base::Location;
use crate::check::Notice;
use crate::lang::syntax::code::Number;
use crate::model::{Network, Verdict};
use crate::simulate::{Estimate, Experiment, MOST_RUNS_FOR_PRECISION, Simulation};

pub const PERCENTILES: [u64; 4] = [50, 90, 95, 99];

/// One simulation of a sweep, or the only one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    pub file: String,
    pub parameters: Vec<(String, Number)>,
    pub notices: Vec<Notice>,
    /// `None` after an error, or if the model is unread.
    pub done: Option<Simulated>,
    /// Whether a limit was reached while the model was read.
    #[serde(default)]
    pub is_unread: bool,
}

/// The results at one point, with all that is needed to report them without the model's file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Simulated {
    pub name: String,
    /// For the diagrams of a report.
    #[serde(skip)]
    pub machines: Option<Network>,
    /// Where each measure is declared.
    pub places: Vec<Location>,
    pub experiment: Experiment,
    pub simulation: Simulation,
    /// Where the violated property or the faulty code is, if there is a violation.
    pub place: Option<Location>,
    /// The columns of a recording that are variables.
    pub variables: std::ops::Range<usize>,
}

impl Point {
    pub fn setting(&self) -> String {
        crate::lang::syntax::code::setting_text(&self.parameters)
    }

    pub fn estimates(&self) -> &[Estimate] {
        self.done.as_ref().map_or(&[], |done| &done.simulation.estimates)
    }
}

/// The point whose run is drawn or saved: the first that has a violation, or else the first.
pub fn shown(points: &[Point]) -> Option<&Simulated> {
    let done = || points.iter().filter_map(|point| point.done.as_ref());
    done().find(|simulated| simulated.simulation.violation.is_some()).or(done().next())
}

/// The limit that stopped a simulation early, or the precision that it did not reach.
pub fn why_unfinished(simulation: &Simulation) -> Option<String> {
    let imprecise = || format!("{MOST_RUNS_FOR_PRECISION} runs do not reach the precision");
    let is_imprecise = simulation.lacks_precision && simulation.violation.is_none();
    simulation.stop.map(|stop| stop.to_string()).or_else(|| is_imprecise.then(imprecise))
}

/// Rounds to five significant digits.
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
    let lacks_spread = estimate.interval.is_none() && runs > estimate.missed + 1;
    remarks.extend(lacks_spread.then(|| "no spread".to_owned()));
    remarks.extend(estimate.is_drifting.then(|| "drifting".to_owned()));
    remarks.extend(estimate.verdict().map(|verdict| {
        let word = match verdict {
            Verdict::Holds => "holds",
            Verdict::Fails => "FAILS",
            Verdict::Unknown if estimate.is_open.contains(&true) => {
                "unknown, the runs end too soon"
            }
            Verdict::Unknown => "unknown, the interval does not exclude the limit",
        };
        format!("{}: {word}", estimate.requirement.text())
    }));
    remarks.join(", ")
}

pub fn experiment_text(Simulated { experiment, simulation, .. }: &Simulated) -> String {
    let Experiment { until, warmup, seed, .. } = experiment;
    let warmup =
        if *warmup > 0.0 { format!(" after a warm-up of {warmup}") } else { String::new() };
    let (runs, steps) = (counted(simulation.runs, "run"), counted(simulation.steps, "step"));
    format!("{runs} until {until}{warmup}, {steps}, seed {seed}")
}

/// A row of titles and then a row for each measure at each point, grouped by measure. It is empty if
/// there is no measure.
pub fn measure_rows(points: &[Point]) -> Vec<[String; 5]> {
    let mut rows = Vec::new();
    for (point, done) in points.iter().filter_map(|point| Some((point, point.done.as_ref()?))) {
        for estimate in point.estimates() {
            let interval = estimate.interval.map_or("-".to_owned(), |[low, high]| {
                format!("{} to {}", figure(low), figure(high))
            });
            let mean = estimate.mean.map_or("-".to_owned(), figure);
            rows.push([
                sanitized(&estimate.name),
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
        let (Simulated { simulation, place, .. }, seed) = (done, done.experiment.seed);
        _ = writeln!(out, "{title}: {}", experiment_text(done));
        why_unfinished(simulation)
            .into_iter()
            .for_each(|why| _ = writeln!(out, "  {}  {why}", paint(UNSURE, "unfinished")));
        if let (Some(violation), Some(place)) = (&simulation.violation, place) {
            let (name, run, time) = (sanitized(&violation.property), violation.run, violation.time);
            _ = writeln!(
                out,
                "  {}  {name} in run {run} of seed {seed}, at time {time}",
                paint(BAD, "FAILS")
            );
            _ = writeln!(
                out,
                "         {}:{}: {}",
                sanitized(&place.file),
                place.line,
                sanitized(&violation.message)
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
    out += &super::columns::aligned(&rows);
    let simulations: Vec<&Simulation> =
        points.iter().filter_map(|point| Some(&point.done.as_ref()?.simulation)).collect();
    if let Some(first) = simulations
        .first()
        .filter(|_| simulations.iter().all(|simulation| simulation.violation.is_none()))
    {
        let watched = super::style::clipped(
            &first.watched.iter().map(|name| format!(", {name}")).collect::<String>(),
            200,
        );
        _ = writeln!(out, "\n{}", paint(FAINT, &format!("No run broke no-fault{watched}.")));
    }
    out
}
