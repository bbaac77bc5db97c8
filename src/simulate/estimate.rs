//! From the samples of independent runs to a mean and its 95% confidence interval.
//!
//! The mean and the variance are updated one sample at a time (Welford, "Note on a method for
//! calculating corrected sums of squares and products", 1962). The interval is Student's t, or for
//! a probability the score interval (Wilson, "Probable inference, the law of succession, and
//! statistical inference", 1927).
//!
//! Student's t trusts the spread of the sample, which a rare event leaves too small, or at 0. So where
//! most runs give one value, the score interval also bounds the chance that a run differs.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::sample::{Histogram, Sample};
use crate::model::{Measure, Quantity, Requirement, Verdict};

/// The normal distribution's quantile at 97.5%.
const Z: f64 = 1.959_963_984_540_054;
/// A mean drifts if its halves differ by this share, and by more than chance explains.
const DRIFT: f64 = 0.1;
/// Values that differ by at most this share of their size differ only by rounding.
const ROUNDING: f64 = 1e-11;

/// The least or the greatest value so far, and how many runs gave it.
#[derive(Clone, Copy, Default)]
struct Extreme {
    value: f64,
    runs: u64,
}

impl Extreme {
    fn add(&mut self, value: f64, is_beyond: bool) {
        if self.runs > 0 && are_alike(value, self.value) {
            self.runs += 1;
        } else if self.runs == 0 || is_beyond {
            *self = Extreme { value, runs: 1 };
        }
    }
}

fn are_alike(a: f64, b: f64) -> bool {
    (a - b).abs() <= ROUNDING * a.abs().max(b.abs())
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
        // Beyond 100,000 degrees of freedom the quantile hardly changes, and is hard to compute.
        let quantile =
            StudentsT::new(0.0, 1.0, freedom.min(100_000.0)).ok()?.inverse_cdf(1.0 - tail);
        Some(quantile * (self.squares / freedom / self.count as f64).sqrt())
    }
}

#[derive(Default)]
pub struct MeasureStatistics {
    values: Moments,
    least: Extreme,
    greatest: Extreme,
    is_exact: bool,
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
    /// `None` if the runs give no bound: there is only one, or they have no spread.
    pub interval: Option<[f64; 2]>,
    /// The runs in which there was nothing to measure.
    pub missed: u64,
    /// For a latency: the rises that found no partner, and all that were measured.
    pub latencies: Option<(u64, Histogram)>,
    pub is_drifting: bool,
    #[serde(default)]
    pub requirement: Requirement,
    /// Whether longer runs could give a lower value, and whether a higher one.
    #[serde(default)]
    pub is_open: [bool; 2],
}

impl Estimate {
    /// Of its requirement, if it has one. It is unknown while a limit lies within the interval, or
    /// beyond an end that is open.
    pub fn verdict(&self) -> Option<Verdict> {
        let any = [f64::NEG_INFINITY, f64::INFINITY];
        let interval =
            [0, 1].map(|end| self.interval.filter(|_| !self.is_open[end]).unwrap_or(any)[end]);
        self.requirement.is_given().then(|| self.requirement.verdict([interval; 2]))
    }
}

/// What an estimate needs to know of its measure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MeasureHeader {
    name: String,
    #[serde(rename = "is_share")]
    is_probability: bool,
    /// Its value lies between 0 and 1.
    #[serde(default)]
    is_fraction: bool,
    #[serde(default)]
    is_nonnegative: bool,
    is_latency: bool,
    #[serde(default)]
    requirement: Requirement,
    /// For a probability that looks beyond the end of a run, as in [`Estimate::is_open`].
    #[serde(default)]
    is_open: [bool; 2],
    pub span: crate::base::Span,
}

impl MeasureHeader {
    /// For runs that end at `until`.
    pub fn of(
        Measure { name, quantity, requirement, span }: &Measure,
        until: f64,
    ) -> MeasureHeader {
        let (is_probability, is_latency) = (
            matches!(quantity, Quantity::Probability { .. }),
            matches!(quantity, Quantity::Latency { .. }),
        );
        MeasureHeader {
            name: name.clone(),
            is_probability,
            is_fraction: is_probability || matches!(quantity, Quantity::Share(_)),
            is_nonnegative: !matches!(quantity, Quantity::Average(_) | Quantity::Growth(_)),
            is_latency,
            requirement: *requirement,
            is_open: match *quantity {
                Quantity::Probability { window, is_negated, .. }
                    if window.iter().any(|&end| end.is_finite() && end > until) =>
                {
                    [is_negated, !is_negated]
                }
                _ => [false; 2],
            },
            span: *span,
        }
    }
}

pub fn estimates(headings: &[MeasureHeader], statistics: &[MeasureStatistics]) -> Vec<Estimate> {
    headings.iter().zip(statistics).map(|(header, measure)| measure.estimate(header)).collect()
}

impl MeasureStatistics {
    pub fn add(&mut self, sample: &Sample) {
        if let Some(value) = sample.value {
            self.values.add(value);
            self.least.add(value, value < self.least.value);
            self.greatest.add(value, value > self.greatest.value);
        }
        self.is_exact = sample.is_exact;
        sample.halves.into_iter().for_each(|[first, second]| self.drifts.add(second - first));
        self.missed += u64::from(sample.value.is_none());
        self.unmatched += sample.unmatched;
        self.histogram.merge(&sample.histogram);
    }

    fn interval(&self, measure: &MeasureHeader) -> Option<[f64; 2]> {
        let Moments { count, mean, .. } = self.values;
        let runs = (count > 0).then_some(count as f64)?;
        if self.is_exact {
            return Some([mean, mean]);
        } else if measure.is_probability {
            return Some(score_interval(mean, runs));
        }
        let half = self.values.half_width(0.025)?;
        let [mut low, mut high] = [mean - half, mean + half];
        match [self.least, self.greatest].into_iter().find(|extreme| 2 * extreme.runs > count) {
            // A run that differs could have any value, unless the measure has bounds.
            Some(usual) if usual.runs == count => {
                let unseen = measure.is_fraction.then(|| score_interval(0.0, runs)[1])?;
                [low, high] = [mean - unseen * mean, mean + unseen * (1.0 - mean)];
            }
            Some(usual) => {
                let differing = (count - usual.runs) as f64 / runs;
                for chance in score_interval(differing, runs) {
                    let end = usual.value + (mean - usual.value) * chance / differing;
                    [low, high] = [low.min(end), high.max(end)];
                }
            }
            None => {}
        }
        Some([
            if measure.is_nonnegative { low.max(0.0) } else { low },
            if measure.is_fraction { high.min(mean.max(1.0)) } else { high },
        ])
    }

    /// The ratio of the interval's half-width to the one that `precision` asks for. It is infinite
    /// while there is no interval, or the mean is 0.
    pub fn excess_width(&self, measure: &MeasureHeader, precision: f64) -> f64 {
        let mean = self.values.mean;
        match self.interval(measure) {
            _ if self.is_exact => 0.0,
            Some([low, high]) if mean != 0.0 => {
                (high - mean).max(mean - low) / (precision * mean.abs())
            }
            _ => f64::INFINITY,
        }
    }

    pub fn estimate(&self, measure: &MeasureHeader) -> Estimate {
        let (mean, runs) = (self.values.mean, self.values.count as f64);
        let by_chance = self.drifts.half_width(0.005).unwrap_or(0.7 * mean.abs());
        let drift = self.drifts.mean.abs();
        Estimate {
            name: measure.name.clone(),
            mean: (runs > 0.0).then_some(mean),
            interval: self.interval(measure),
            missed: self.missed,
            latencies: measure.is_latency.then(|| (self.unmatched, self.histogram.clone())),
            requirement: measure.requirement,
            is_open: [
                measure.is_open[0],
                measure.is_open[1] || self.missed > 0 && !measure.is_latency,
            ],
            is_drifting: drift > DRIFT * mean.abs() && drift > by_chance,
        }
    }
}

/// Wilson's interval for a probability, of which `share` of `runs` is the estimate.
fn score_interval(share: f64, runs: f64) -> [f64; 2] {
    let (centre, scale) = (share + Z * Z / (2.0 * runs), 1.0 + Z * Z / runs);
    let spread = Z * (share * (1.0 - share) / runs + Z * Z / (4.0 * runs * runs)).sqrt();
    [((centre - spread) / scale).clamp(0.0, share), ((centre + spread) / scale).clamp(share, 1.0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(is_probability: bool, is_fraction: bool) -> MeasureHeader {
        let (name, span) = (String::new(), Default::default());
        MeasureHeader {
            name,
            is_probability,
            is_fraction,
            is_nonnegative: true,
            is_latency: false,
            requirement: Requirement::default(),
            is_open: [false; 2],
            span,
        }
    }

    /// Each value with the number of runs that give it.
    fn statistics(values: &[(Option<f64>, usize)]) -> MeasureStatistics {
        let mut statistics = MeasureStatistics::default();
        for &(value, runs) in values {
            (0..runs).for_each(|_| statistics.add(&Sample { value, ..Sample::default() }));
        }
        statistics
    }

    #[test]
    fn runs_that_show_nothing_reach_no_precision() {
        for header in [header(true, true), header(false, true), header(false, false)] {
            for value in [Some(0.0), None] {
                assert_eq!(statistics(&[(value, 1000)]).excess_width(&header, 0.1), f64::INFINITY);
            }
        }
        let rounded_apart = statistics(&[(Some(0.3), 500), (Some(0.1 + 0.2), 500)]);
        assert_eq!(rounded_apart.excess_width(&header(false, false), 0.1), f64::INFINITY);
    }

    #[test]
    fn a_share_without_spread_allows_for_runs_that_were_not_seen() {
        let [low, high] = statistics(&[(Some(0.5), 10)]).interval(&header(false, true)).unwrap();
        assert!((low - 0.3612).abs() < 1e-4 && (high - 0.6388).abs() < 1e-4, "{low} {high}");
    }

    #[test]
    fn a_rare_value_counts_with_the_interval_of_its_probability() {
        // Wilson's interval for 1 in 100 ends at 0.0545.
        let rarely_high = statistics(&[(Some(0.0), 99), (Some(10.0), 1)]);
        let [low, high] = rarely_high.interval(&header(false, false)).unwrap();
        assert!(low == 0.0 && (high - 0.545).abs() < 1e-3, "{low} {high}");
        let rarely_low = statistics(&[(Some(0.0), 1), (Some(1.0), 99)]);
        let [low, high] = rarely_low.interval(&header(false, true)).unwrap();
        assert!((low - 0.9455).abs() < 1e-4 && high == 1.0, "{low} {high}");
    }
}
