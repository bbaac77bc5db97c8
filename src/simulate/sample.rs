//! What one run gives for one measure.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A bucket keeps the top 10 bits of a number's mantissa.
const DROPPED_BITS: u32 = 42;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// `None` if what it measures did not happen.
    pub value: Option<f64>,
    /// For a mean over time: in the first and in the second half of the run.
    pub halves: Option<[f64; 2]>,
    /// For a latency: the requests and responses that found no partner.
    pub unmatched: u64,
    pub histogram: Histogram,
    /// The run made no random draw, so every run gives this sample.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_exact: bool,
}

/// Counts of numbers, each rounded down by less than 0.1%.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram(FxHashMap<u64, u64>);

impl Histogram {
    pub fn add(&mut self, value: f64) {
        *self.0.entry(value.to_bits() >> DROPPED_BITS).or_default() += 1;
    }

    pub(super) fn merge(&mut self, other: &Histogram) {
        other.0.iter().for_each(|(&key, count)| *self.0.entry(key).or_default() += count);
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
