//! From the samples of independent runs to a mean and its 95% confidence interval.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::gauge::Sample;
use crate::model::{Measure, Quantity};

/// The normal distribution's quantile at 97.5%.
const Z: f64 = 1.959_963_984_540_054;
/// A bucket keeps the top 10 bits of a number's mantissa.
const DROPPED_BITS: u32 = 42;
/// A mean drifts if its halves differ by this share, and by more than chance explains.
const DRIFT: f64 = 0.1;

/// Counts of numbers, each rounded down by less than 0.1%.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram(FxHashMap<u64, u64>);

impl Histogram {
    pub fn add(&mut self, value: f64) {
        *self.0.entry(value.to_bits() >> DROPPED_BITS).or_default() += 1;
    }

    /// Each number with its count, in rising order.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        let mut buckets: Vec<(u64, u64)> =
            self.0.iter().map(|(&key, &count)| (key, count)).collect();
        buckets.sort_unstable();
        buckets
            .into_iter()
            .map(|(key, count)| (f64::from_bits(key << DROPPED_BITS), count))
            .collect()
    }

    pub fn percentile(&self, percent: u64) -> Option<f64> {
        let (total, mut passed) = (self.0.values().sum::<u64>(), 0);
        let is_reached = |&(_, count): &(f64, u64)| {
            passed += count;
            passed * 100 >= total * percent
        };
        self.buckets().into_iter().find(is_reached).map(|bucket| bucket.0)
    }
}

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
        // The quantile hardly moves from there on, and is hard to compute.
        let quantile =
            StudentsT::new(0.0, 1.0, freedom.min(100_000.0)).ok()?.inverse_cdf(1.0 - tail);
        Some(quantile * (self.squares / freedom / self.count as f64).sqrt())
    }
}

#[derive(Default)]
pub struct Tally {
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
    /// It needs two runs.
    pub interval: Option<[f64; 2]>,
    /// The runs in which there was nothing to measure.
    pub missed: u64,
    /// For a latency: the rises that found no partner, and all that were measured.
    pub latencies: Option<(u64, Histogram)>,
    pub is_drifting: bool,
}

/// What an estimate needs to know of its measure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heading {
    name: String,
    #[serde(rename = "is_share")]
    is_probability: bool,
    is_latency: bool,
    pub span: crate::base::Span,
}

impl Heading {
    pub fn of(Measure { name, quantity, span }: &Measure) -> Heading {
        let (is_probability, is_latency) = (
            matches!(quantity, Quantity::Probability { .. }),
            matches!(quantity, Quantity::Latency { .. }),
        );
        Heading { name: name.clone(), is_probability, is_latency, span: *span }
    }
}

pub fn estimates(headings: &[Heading], tallies: &[Tally]) -> Vec<Estimate> {
    headings.iter().zip(tallies).map(|(heading, tally)| tally.estimate(heading)).collect()
}

impl Tally {
    pub fn add(&mut self, sample: &Sample) {
        sample.value.into_iter().for_each(|value| self.values.add(value));
        sample.halves.into_iter().for_each(|[first, second]| self.drifts.add(second - first));
        self.missed += u64::from(sample.value.is_none());
        self.unmatched += sample.unmatched;
        sample
            .histogram
            .0
            .iter()
            .for_each(|(&key, count)| *self.histogram.0.entry(key).or_default() += count);
    }

    pub fn estimate(&self, measure: &Heading) -> Estimate {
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
    /// How many times too wide its interval is. A mean of 0, or none, has no relative width.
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
