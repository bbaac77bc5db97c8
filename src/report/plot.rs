//! Measures as SVG: each over a sweep, and for a simulation each latency's histogram, and variables over time.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::simulation::Point;
use super::style::{clipped, figure, sanitized};
use crate::lang::syntax::code::{Number, Setting, setting_text};
use crate::model::data_type::DataType;
use crate::model::semantics::Value;
use crate::simulate::Histogram;

const PANEL: (u32, u32) = (520, 320);
const MOST_PANELS: usize = 24;
const MOST_VARIABLES: usize = 4;
/// A time series is cut after this many changes, since more could not be told apart.
const MOST_CHANGES: usize = 150;
const MOST_STEPS: usize = 2000;
const BARS: usize = 40;
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 90, 170),
    RGBColor(200, 90, 0),
    RGBColor(0, 130, 90),
    RGBColor(160, 60, 150),
    RGBColor(90, 90, 90),
];

type DrawResult = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A value of the first swept parameter, and the interval's low end, the mean and the high end there.
type MeanMark = (f64, [f64; 3]);

enum PanelContent {
    /// A line for each setting of the other swept parameters.
    Means(Vec<(String, Vec<MeanMark>)>),
    /// Each bar's left end, right end and share.
    Bars(Vec<[f64; 3]>),
    TimeSeries(Vec<(f64, f64)>),
}

struct Panel {
    title: String,
    axis: String,
    content: PanelContent,
}

/// A measure at one point of a sweep, with its low end, its mean and its high end.
pub struct Mean<'a> {
    pub setting: &'a Setting,
    pub name: String,
    pub figures: Option<[f64; 3]>,
}

fn means(all: &[Mean<'_>], name: &str, title: String) -> Panel {
    let mut lines: Vec<(String, Vec<MeanMark>)> = Vec::new();
    for Mean { setting, figures, .. } in all.iter().filter(|mean| mean.name == name) {
        let x = match setting.first().map(|(_, number)| *number) {
            Some(Number::Int(whole)) => whole as f64,
            Some(Number::Real(real)) => real,
            None => 0.0,
        };
        let label = setting_text(&setting.iter().skip(1).cloned().collect());
        let mark = figures.map(|figures| (x, figures));
        match lines.iter_mut().find(|line| line.0 == label) {
            Some(line) => line.1.extend(mark),
            None => lines.push((label, mark.into_iter().collect())),
        }
    }
    lines.iter_mut().for_each(|line| line.1.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let swept = all.iter().find(|mean| mean.name == name).and_then(|mean| mean.setting.first());
    Panel {
        title,
        axis: swept.map(|(name, _)| name.clone()).unwrap_or_default(),
        content: PanelContent::Means(lines),
    }
}

/// The histogram up to its 99th percentile. If all latencies are integers, so are the widths of the bars.
fn bars(histogram: &Histogram) -> Option<PanelContent> {
    let (buckets, top) = (histogram.buckets(), histogram.percentile(99)?);
    let are_whole = buckets.iter().all(|bucket| bucket.0.fract() == 0.0);
    let width = if are_whole {
        ((top + 1.0) / BARS as f64).ceil()
    } else {
        (top / (BARS - 1) as f64).max(f64::MIN_POSITIVE)
    };
    let (total, start) = (
        buckets.iter().map(|bucket| bucket.1 as f64).sum::<f64>(),
        if are_whole { -0.5 } else { 0.0 },
    );
    let mut bars: Vec<[f64; 3]> = (0..=(top / width) as usize)
        .map(|bar| [start + bar as f64 * width, start + (bar + 1) as f64 * width, 0.0])
        .collect();
    for (value, count) in buckets {
        bars.get_mut((value / width) as usize)
            .into_iter()
            .for_each(|bar| bar[2] += count as f64 / total);
    }
    Some(PanelContent::Bars(bars))
}

fn time_series(point: &Point) -> Vec<Panel> {
    let Some((done, trace)) =
        point.done.as_ref().and_then(|done| Some((done, done.simulation.recording.as_ref()?)))
    else {
        return Vec::new();
    };
    let series = |column: usize| {
        let level = |step: usize| match trace.states[step][column] {
            Value::Number(whole) => whole as f64,
            Value::Real(real) => real,
            ref other => f64::from(*other == Value::Truth(true)),
        };
        let left_at = |step: usize| {
            trace.times.get(step).copied().unwrap_or((trace.first_step + step as u64 + 1) as f64)
        };
        let entered_at = |step: usize| {
            step.checked_sub(1)
                .map_or(if trace.first_step == 0 { 0.0 } else { left_at(0) }, left_at)
        };
        let mut changes =
            (1..trace.states.len().min(MOST_STEPS)).filter(|&step| level(step) != level(step - 1));
        let steps = 0..changes.nth(MOST_CHANGES).unwrap_or(trace.states.len().min(MOST_STEPS));
        let corners =
            steps.flat_map(|step| [(entered_at(step), level(step)), (left_at(step), level(step))]);
        let title = format!("{} in one run {}", trace.names[column], point.setting());
        Panel {
            title,
            axis: "time".to_owned(),
            content: PanelContent::TimeSeries(corners.collect()),
        }
    };
    // A queue is plotted by its length, which is its first slot.
    let fields = trace.columns().in_fields().shown.into_iter();
    let plotted = fields.filter(|field| !matches!(field.ty(), Some(DataType::Set(_))));
    let columns = plotted.map(|field| field.first).filter(|column| done.variables.contains(column));
    columns.take(MOST_VARIABLES).map(series).collect()
}

/// An axis whose values are all positive, and span at least this ratio, is logarithmic.
const WIDE_RATIO: f64 = 1000.0;

#[derive(Clone, Copy)]
struct Scale {
    is_logarithmic: bool,
    magnitude: f64,
}

impl Scale {
    fn of(values: impl Iterator<Item = f64>) -> Scale {
        let [low, high] =
            values.fold([f64::MAX, 0.0f64], |[low, high], value| [low.min(value), high.max(value)]);
        Scale { is_logarithmic: low > 0.0 && high >= WIDE_RATIO * low, magnitude: high.max(-low) }
    }

    fn coordinate(self, value: f64) -> f64 {
        if self.is_logarithmic { value.log10() } else { value }
    }

    fn label(self, coordinate: f64) -> String {
        match self.is_logarithmic {
            true if (coordinate - coordinate.round()).abs() < 1e-9 => {
                figure(10f64.powf(coordinate.round()), 3)
            }
            true => String::new(),
            // Ticks are sums of steps, so the one at zero has a rounding error.
            false if coordinate.abs() < 1e-12 * self.magnitude => "0".to_owned(),
            false => figure(coordinate, 7),
        }
    }
}

fn padded(values: impl Iterator<Item = f64>) -> Range<f64> {
    let [low, high] = values
        .filter(|coordinate| coordinate.abs() < 1e300)
        .fold([f64::MAX, f64::MIN], |[low, high], coordinate| {
            [low.min(coordinate), high.max(coordinate)]
        });
    let margin = if high - low > 1e-9 * high.abs() {
        0.05 * (high - low)
    } else {
        0.05 * if high == 0.0 { 1.0 } else { high.abs() }
    };
    if low <= high { low - margin..high + margin } else { 0.0..1.0 }
}

fn draw(panel: &Panel, area: &DrawingArea<SVGBackend<'_>, Shift>) -> DrawResult {
    let corners: Vec<(f64, f64)> = match &panel.content {
        PanelContent::Means(lines) => {
            lines.iter().flat_map(|line| &line.1).flat_map(|&(x, ys)| ys.map(|y| (x, y))).collect()
        }
        PanelContent::Bars(bars) => {
            bars.iter().flat_map(|bar| [(bar[0], 0.0), (bar[1], bar[2])]).collect()
        }
        PanelContent::TimeSeries(corners) => corners.clone(),
    };
    let is_sweep = matches!(panel.content, PanelContent::Means(_));
    let of_sweep = || corners.iter().filter(|_| is_sweep);
    let (across, up) = (
        Scale::of(of_sweep().map(|corner| corner.0)),
        Scale::of(of_sweep().map(|corner| corner.1)),
    );
    let mut chart: ChartContext<'_, _, Cartesian2d<RangedCoordf64, RangedCoordf64>> =
        ChartBuilder::on(area)
            .caption(sanitized(&clipped(&panel.title, 60)), ("sans-serif", 18))
            .margin(14)
            .x_label_area_size(42)
            .y_label_area_size(76)
            .build_cartesian_2d(
                padded(corners.iter().map(|corner| across.coordinate(corner.0))),
                padded(corners.iter().map(|corner| up.coordinate(corner.1))),
            )?;
    let labels = if panel.axis.is_empty() { 0 } else { 8 };
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_labels(labels)
        .y_labels(7)
        .x_label_formatter(&|&x| across.label(x))
        .y_label_formatter(&|&y| up.label(y))
        .label_style(("sans-serif", 14))
        .x_desc(sanitized(&panel.axis))
        .draw()?;
    match &panel.content {
        PanelContent::Means(lines) => {
            for ((label, marks), &colour) in lines.iter().zip(COLOURS.iter().cycle()) {
                let marks = Vec::from_iter(
                    marks
                        .iter()
                        .map(|&(x, ys)| (across.coordinate(x), ys.map(|y| up.coordinate(y)))),
                );
                chart.draw_series(marks.iter().map(|&(x, [low, mean, high])| {
                    ErrorBar::new_vertical(x, low, mean, high, colour.filled(), 8)
                }))?;
                let line = chart.draw_series(LineSeries::new(
                    marks.iter().map(|&(x, [_, mean, _])| (x, mean)),
                    colour,
                ))?;
                line.label(sanitized(label))
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour));
            }
            if lines.len() > 1 {
                chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).draw()?;
            }
        }
        PanelContent::Bars(bars) => {
            _ = chart.draw_series(bars.iter().map(|bar| {
                Rectangle::new([(bar[0], 0.0), (bar[1], bar[2])], COLOURS[0].filled())
            }))?
        }
        PanelContent::TimeSeries(_) => {
            _ = chart.draw_series(LineSeries::new(corners, COLOURS[0]))?
        }
    }
    Ok(())
}

pub fn svg(points: &[Point]) -> Result<String, String> {
    let last = points.iter().rfind(|point| !point.estimates().is_empty()).or(points.last());
    let all = points.iter().flat_map(|point| {
        point.estimates().iter().map(|estimate| Mean {
            setting: &point.parameters,
            name: estimate.name.clone(),
            figures: estimate
                .mean
                .map(|mean| estimate.interval.map_or([mean; 3], |[low, high]| [low, mean, high])),
        })
    });
    let all = Vec::from_iter(all);
    let mut panels: Vec<Panel> = last
        .iter()
        .flat_map(|point| point.estimates())
        .take(MOST_PANELS / 2)
        .map(|estimate| {
            means(&all, &estimate.name, format!("{}, with 95% intervals", estimate.name))
        })
        .collect();
    panels.extend(last.into_iter().flat_map(time_series));
    for (point, estimate) in points
        .iter()
        .flat_map(|point| point.estimates().iter().map(move |estimate| (point, estimate)))
    {
        let content = estimate.latencies.as_ref().and_then(|latencies| bars(&latencies.1));
        let title = format!("{} {}", estimate.name, point.setting());
        panels.extend(content.map(|content| Panel {
            title,
            axis: "latency; the bars are shares".to_owned(),
            content,
        }));
    }
    page(panels)
}

pub fn of_solutions(all: &[Mean<'_>]) -> Result<String, String> {
    let names = indexmap::IndexSet::<&String>::from_iter(all.iter().map(|mean| &mean.name));
    page(names.into_iter().take(MOST_PANELS).map(|name| means(all, name, name.clone())).collect())
}

fn page(mut panels: Vec<Panel>) -> Result<String, String> {
    panels.truncate(MOST_PANELS);
    let (columns, mut text) = (panels.len().clamp(1, 2), String::new());
    let rows = panels.len().div_ceil(columns).max(1);
    let mut paint = || -> DrawResult {
        let page =
            SVGBackend::with_string(&mut text, (PANEL.0 * columns as u32, PANEL.1 * rows as u32))
                .into_drawing_area();
        page.fill(&WHITE)?;
        panels
            .iter()
            .zip(page.split_evenly((rows, columns)))
            .try_for_each(|(panel, area)| draw(panel, &area))?;
        page.present()
    };
    paint().map_err(|error| error.to_string())?;
    Ok(text)
}
