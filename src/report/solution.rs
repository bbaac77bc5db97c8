//! The measures that `csmv solve` has computed, as text, JSON and CSV.

use serde::Serialize;

use super::columns::aligned;
use super::counted;
use super::plot::Mean;
use super::spreadsheet::{cell, csv_text};
use super::style::{clipped, figure, sanitized};
use crate::check::Outcome;
use crate::lang::syntax::code::Setting;
use crate::solve::{Decision, Solution, SolvedMeasure, Value};

/// Of each adversary, in text.
const MOST_DECISIONS: usize = 5;

pub fn facts(Solution { is_continuous, is_free, size, .. }: &Solution) -> String {
    let kind = if *is_free { "a decision process" } else { "a Markov chain" };
    let time = if *is_continuous { " in continuous time" } else { "" };
    let size = size.map(|[states, transitions]| {
        format!(", {}, {}", counted(states, "state"), counted(transitions, "transition"))
    });
    format!("{kind}{time}{}", size.as_deref().unwrap_or(", not all explored"))
}

/// Each value of a measure, with what it is called beside the measure's name.
fn extremes(measure: &SolvedMeasure) -> impl Iterator<Item = (&'static str, &Value)> {
    let names: &[&str] = if measure.values.len() == 1 { &[""] } else { &["min", "max"] };
    names.iter().copied().zip(&measure.values)
}

/// The nearest figure that is not on the inner side of a bound. `outward` is -1 or 1.
fn bound(value: f64, outward: f64, digits: usize) -> String {
    let nearest = figure(value, digits);
    match nearest.parse::<f64>() {
        Ok(shown) if (shown - value) * outward < 0.0 => figure(
            shown + outward * 10f64.powf(value.abs().log10().floor() + 1.0 - digits as f64),
            digits,
        ),
        _ => nearest,
    }
}

/// A row of titles, and one for each value.
pub fn rows(solution: &Solution) -> Vec<[String; 5]> {
    let digits = ((-solution.precision.log10()).ceil() as usize + 1).clamp(3, 14);
    let mut rows = vec![["measure", "", "value", "guaranteed bounds", ""].map(str::to_owned)];
    for measure in &solution.measures {
        rows.extend(extremes(measure).map(|(extreme, value)| {
            let [low, high] = value.range();
            let bounds = match value.low.or(value.high) {
                _ if low == high => "exact".to_owned(),
                None => "-".to_owned(),
                Some(_) => {
                    format!("{} to {}", bound(low, -1.0, digits + 1), bound(high, 1.0, digits + 1))
                }
            };
            let mean = value.mean().map_or("unknown".to_owned(), |mean| figure(mean, digits));
            [
                sanitized(&measure.name),
                extreme.to_owned(),
                mean,
                bounds,
                value.reason.clone().unwrap_or_default(),
            ]
        }));
    }
    rows
}

/// For each adversary, a heading and at most `most` of its choices. Where a measure has a limit, only
/// the adversary that strives to break it is shown.
pub fn adversaries(solution: &Solution, most: usize) -> Vec<(String, Vec<[String; 2]>)> {
    let mut found = Vec::new();
    for measure in &solution.measures {
        let limits = [measure.requirement.at_least, measure.requirement.at_most];
        for ((extreme, value), limit) in extremes(measure).zip(limits) {
            let matters =
                measure.values[0].range()[1] < measure.values[measure.values.len() - 1].range()[0];
            if matters
                && !value.decisions.is_empty()
                && (limit.is_some() || !measure.requirement.is_given())
            {
                let row = |Decision { state, choice }: &Decision| {
                    [state, choice].map(|text| sanitized(&clipped(text, 100)))
                };
                let mut rows = vec![["in", "it picks"].map(str::to_owned)];
                rows.extend(value.decisions.iter().take(most).map(row));
                rows.extend(
                    (value.decisions.len() > most).then(|| ["…".to_owned(), String::new()]),
                );
                found.push((
                    sanitized(&format!("The adversary for the {extreme} of {}:", measure.name)),
                    rows,
                ));
            }
        }
    }
    found
}

pub fn text(solution: &Solution) -> String {
    let choices = adversaries(solution, MOST_DECISIONS).into_iter().map(|(heading, rows)| {
        let lines: String = aligned(&rows).lines().map(|line| format!("  {line}\n")).collect();
        format!("  {heading}\n{lines}\n")
    });
    format!("\n{}\n{}", aligned(&rows(solution)), String::from_iter(choices))
}

#[derive(Serialize)]
struct JsonValue<'a> {
    mean: serde_json::Value,
    low: serde_json::Value,
    high: serde_json::Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    choices: &'a [Decision],
}

impl<'a> From<&'a Value> for JsonValue<'a> {
    fn from(value: &'a Value) -> Self {
        let number =
            |number: Option<f64>| if value.is_infinite { "infinity".into() } else { number.into() };
        let (reason, choices) = (value.reason.as_deref(), &value.decisions);
        JsonValue {
            mean: number(value.mean()),
            low: number(value.low),
            high: number(value.high),
            reason,
            choices,
        }
    }
}

#[derive(Serialize)]
pub struct JsonMeasure<'a> {
    name: &'a str,
    #[serde(flatten)]
    value: Option<JsonValue<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min: Option<JsonValue<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max: Option<JsonValue<'a>>,
}

impl<'a> From<&'a SolvedMeasure> for JsonMeasure<'a> {
    fn from(measure: &'a SolvedMeasure) -> Self {
        let [value, min, max] = ["", "min", "max"].map(|wanted| {
            extremes(measure).find(|extreme| extreme.0 == wanted).map(|extreme| extreme.1.into())
        });
        JsonMeasure { name: &measure.name, value, min, max }
    }
}

/// The solutions of a batch, for the outputs that show all at once.
#[derive(Default)]
pub struct Solutions(Vec<(String, Setting, Solution)>);

impl Solutions {
    pub fn add(&mut self, outcome: &Outcome) {
        self.0.extend(
            outcome
                .solution
                .clone()
                .map(|solution| (outcome.file.clone(), outcome.parameters.clone(), solution)),
        );
    }

    fn values(&self) -> impl Iterator<Item = (&str, &Setting, String, &Value)> {
        self.0.iter().flat_map(|(file, setting, solution)| {
            let named = |measure| {
                extremes(measure).map(|(extreme, value)| {
                    (format!("{} {extreme}", measure.name).trim_end().to_owned(), value)
                })
            };
            solution
                .measures
                .iter()
                .flat_map(named)
                .map(move |(name, value)| (file.as_str(), setting, name, value))
        })
    }

    pub fn is_sweep(&self) -> bool {
        self.0.iter().any(|point| !point.1.is_empty())
    }

    pub fn means(&self) -> Vec<Mean<'_>> {
        let has_many_files = self.0.iter().any(|point| point.0 != self.0[0].0);
        let mean = |(file, setting, name, value): (&str, _, String, &Value)| {
            let ([low, high], name) =
                (value.range(), if has_many_files { format!("{file}: {name}") } else { name });
            Mean {
                setting,
                name,
                figures: value.mean().filter(|mean| mean.is_finite()).map(|mean| [low, mean, high]),
            }
        };
        self.values().map(mean).collect()
    }

    pub fn csv(&self) -> String {
        let swept = indexmap::IndexSet::<&String>::from_iter(
            self.0.iter().flat_map(|point| &point.1).map(|(name, _)| name),
        );
        let titles = ["measure", "mean", "low", "high", "file"].map(str::to_owned);
        let mut rows = vec![swept.iter().map(|name| cell(name)).chain(titles).collect()];
        for (file, setting, name, value) in self.values() {
            let given = |name: &&String| {
                setting
                    .iter()
                    .find(|pair| pair.0 == **name)
                    .map(|pair| pair.1.to_string())
                    .unwrap_or_default()
            };
            let figures = [value.mean(), value.low, value.high].map(|number| match number {
                _ if value.is_infinite => "infinity".to_owned(),
                number => number.map(|number| format!("{number:?}")).unwrap_or_default(),
            });
            rows.push(
                swept
                    .iter()
                    .map(given)
                    .chain([cell(&name)])
                    .chain(figures)
                    .chain([cell(file)])
                    .collect(),
            );
        }
        csv_text(&rows)
    }
}
