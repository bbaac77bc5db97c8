//! From the samples of independent runs to a mean and its 95% confidence interval.
//!
//! The mean and the variance are updated one sample at a time (Welford, "Note on a method for
//! calculating corrected sums of squares and products", 1962). The interval is Student's t, or for
//! a probability the score interval (Wilson, "Probable inference, the law of succession, and
//! statistical inference", 1927).

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::sample::{Histogram, Sample};
use crate::model::{Measure, Quantity};

/// The normal distribution's quantile at 97.5%.
const Z: f64 = 1.959_963_984_540_054;
/// A mean drifts if its halves differ by this share, and by more than chance explains.
const DRIFT: f64 = 0.1;

/// Welford's running mean and sum of squares.
#[derive(Default)]
struct Moments {
    count: u64,
    mean: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, value: f64) {
        self.count += 1;
        let off = value - self.mean;
        self.mean += off / self.count as f64;
        self.squares += off * (value - self.mean);
    }

    /// By Student's t, where `tail` is the chance of lying beyond one end.
    fn half_width(&self, tail: f64) -> Option<f64> {
        let freedom = self.count.checked_sub(1)? as f64;
        // Beyond 100,000 degrees of freedom the quantile hardly changes, and is hard to compute.
        let quantile =
            StudentsT::new(0.0, 1.0, freedom.min(100_000.0)).ok()?.inverse_cdf(1.0 - tail);
        Some(quantile * (self.squares / freedom / self.count as f64).sqrt())
    }
}

#[derive(Default)]
pub struct MeasureStatistics {
    values: Moments,
    /// The second half's mean, less the first's.
    drifts: Moments,
    missed: u64,
    unmatched: u64,
    histogram: Histogram,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Estimate {
    pub name: String,
    pub mean: Option<f64>,
    /// `None` if there are too few runs: Student's t needs two.
    pub interval: Option<[f64; 2]>,
    /// The runs in which there was nothing to measure.
    pub missed: u64,
    /// For a latency: the rises that found no partner, and all that were measured.
    pub latencies: Option<(u64, Histogram)>,
    pub is_drifting: bool,
}

/// What an estimate needs to know of its measure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MeasureHeader {
    name: String,
    #[serde(rename = "is_share")]
    is_probability: bool,
    is_latency: bool,
    pub span: crate::base::Span,
}

impl MeasureHeader {
    pub fn of(Measure { name, quantity, span }: &Measure) -> MeasureHeader {
        let (is_probability, is_latency) = (
            matches!(quantity, Quantity::Probability { .. }),
            matches!(quantity, Quantity::Latency { .. }),
        );
        MeasureHeader { name: name.clone(), is_probability, is_latency, span: *span }
    }
}

pub fn estimates(headings: &[MeasureHeader], statistics: &[MeasureStatistics]) -> Vec<Estimate> {
    headings.iter().zip(statistics).map(|(header, measure)| measure.estimate(header)).collect()
}

impl MeasureStatistics {
    pub fn add(&mut self, sample: &Sample) {
        sample.value.into_iter().for_each(|value| self.values.add(value));
        sample.halves.into_iter().for_each(|[first, second]| self.drifts.add(second - first));
        self.missed += u64::from(sample.value.is_none());
        self.unmatched += sample.unmatched;
        self.histogram.merge(&sample.histogram);
    }

    pub fn estimate(&self, measure: &MeasureHeader) -> Estimate {
        let (mean, runs) = (self.values.mean, self.values.count as f64);
        let interval = match measure.is_probability {
            true if runs > 0.0 => {
                // Wilson's interval.
                let (centre, scale) = (mean + Z * Z / (2.0 * runs), 1.0 + Z * Z / runs);
                let spread = Z * (mean * (1.0 - mean) / runs + Z * Z / (4.0 * runs * runs)).sqrt();
                Some([
                    ((centre - spread) / scale).clamp(0.0, mean),
                    ((centre + spread) / scale).clamp(mean, 1.0),
                ])
            }
            _ => self.values.half_width(0.025).map(|half| [mean - half, mean + half]),
        };
        let by_chance = self.drifts.half_width(0.005).unwrap_or(0.7 * mean.abs());
        let drift = self.drifts.mean.abs();
        Estimate {
            name: measure.name.clone(),
            mean: (runs > 0.0).then_some(mean),
            interval,
            missed: self.missed,
            latencies: measure.is_latency.then(|| (self.unmatched, self.histogram.clone())),
            is_drifting: drift > DRIFT * mean.abs() && drift > by_chance,
        }
    }
}

impl Estimate {
    /// The ratio of its interval's half-width to the one that `precision` asks for.
    /// A mean of 0, or none, has no relative width.
    pub fn excess_width(&self, precision: f64) -> f64 {
        match (self.mean.filter(|&mean| mean != 0.0), self.interval) {
            (None, _) => 0.0,
            (Some(_), None) => f64::INFINITY,
            (Some(mean), Some([low, high])) => {
                (high - mean).max(mean - low) / (precision * mean.abs())
            }
        }
    }
}
