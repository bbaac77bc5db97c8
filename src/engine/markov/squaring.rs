//! Very many equal stages of a small chain, by squaring the matrix of one stage again and again.
//!
//! The rounding errors of single stages do not simply add up. Each computed matrix is taken as exactly
//! stochastic, so the logarithm of a run's likelihood ratio is nearly a martingale with tiny steps. By the
//! inequality of Azuma and Hoeffding it grows only with the square root of their number.

use ndarray::Array2;

use super::bounds::{Bounds, accurate_sum};
use super::dense::{LEAST_ENTRY, PRODUCTS_PER_BRANCH, add_multiple, add_product, flushed};
use crate::base::limits::{Limits, Result};

const MOST_STATES: usize = 5000;
/// A Poisson count with a mean of at most 1 is above this with a probability below [`LEAST_ENTRY`].
const POISSON_TERMS: u32 = 97;
/// The runs with an unusual likelihood ratio may make up this share of a value.
const UNUSUAL_SHARE: f64 = 1e-10;

/// Over some states, and then two that are never left, whose values are 0 and 1.
pub struct StageMatrix {
    entries: Array2<f64>,
    /// Each rounded matrix so far has a *deviation*: its relative error, times the square root of the
    /// number of its uses. These are the sum of the deviations, and the sum of their squares.
    deviation: f64,
    drift: f64,
    /// The most stages that it may stand for.
    stages: f64,
}

/// Whether squaring is faster than so many `stages` over `branches`.
pub fn is_worthwhile(states: usize, branches: usize, stages: f64, limits: &Limits) -> bool {
    let (size, sweep) = (states as f64, 8.0 * branches as f64);
    let setup = size * (2.0 * sweep + 200.0 * size);
    states <= MOST_STATES
        && 24.0 * size * size <= limits.memory as f64
        && setup + stages.log2() * size.powi(3) / PRODUCTS_PER_BRANCH < stages * sweep
}

impl StageMatrix {
    /// `stage` takes the later values of the `states` states and of the two last ones, and gives those
    /// of the former one stage earlier. It is used for up to `stages` stages.
    pub fn new(
        states: usize,
        stages: f64,
        stage: &mut dyn FnMut(&[Bounds]) -> Result<Vec<Bounds>>,
    ) -> Result<Self> {
        let (mut entries, mut error) = (Array2::eye(states + 2), f64::EPSILON);
        let mut unit = vec![Bounds::ZERO; states + 2];
        for column in 0..unit.len() {
            unit[column] = Bounds::ONE;
            for (row, Bounds { low, high }) in stage(&unit)?.into_iter().enumerate() {
                entries[[row, column]] = flushed(high);
                error = error.max(if high < LEAST_ENTRY { 0.0 } else { high / low - 1.0 });
            }
            unit[column] = Bounds::ZERO;
        }
        let mut matrix = StageMatrix { entries, deviation: 0.0, drift: 0.0, stages };
        matrix.note_rounding(error, stages);
        Ok(matrix)
    }

    /// Scales each row to a sum of 1, which at most doubles the relative error of an entry.
    fn note_rounding(&mut self, error: f64, uses: f64) {
        for mut row in self.entries.rows_mut() {
            let total = accurate_sum(row.iter().copied());
            row.map_inplace(|entry| *entry = flushed(*entry / total));
        }
        let deviation = 2.01 * (error + 4.0 * f64::EPSILON) * uses.sqrt();
        (self.deviation, self.drift) =
            (self.deviation + deviation, self.drift + deviation * deviation);
    }

    /// The relative error of its product with a matrix of numbers that are not negative.
    fn error_of_product(&self) -> f64 {
        let terms = self
            .entries
            .rows()
            .into_iter()
            .map(|row| row.iter().filter(|&&entry| entry > 0.0).count());
        (terms.max().unwrap_or_default() + 3) as f64 * f64::EPSILON / 2.0
    }

    fn square(&mut self, uses: f64, limits: &Limits) -> Result<()> {
        limits.poll()?;
        let (mut square, error) = (Array2::zeros(self.entries.dim()), self.error_of_product());
        add_product(self.entries.view(), self.entries.view(), square.view_mut());
        self.entries = square;
        self.note_rounding(error + 4.0 * f64::EPSILON, uses);
        Ok(())
    }

    fn apply(&self, values: &[Bounds]) -> Vec<Bounds> {
        let error = self.error_of_product();
        let expected = |row: ndarray::ArrayView1<'_, f64>| {
            row.iter()
                .zip(values)
                .fold(Bounds::ZERO, |sum, (&entry, &value)| sum + value * entry)
                .widened(2.0 * error + 8.0 * f64::EPSILON)
        };
        self.entries.rows().into_iter().map(expected).collect()
    }

    /// The values `count` stages before those in `last`.
    pub fn repeated(
        mut self,
        mut count: u64,
        last: &[Bounds],
        limits: &Limits,
    ) -> Result<Vec<Bounds>> {
        let mut values = [last, &[Bounds::ZERO, Bounds::ONE]].concat();
        while count > 0 {
            if count % 2 == 1 {
                values = self.apply(&values);
            }
            count /= 2;
            if count > 0 {
                self.square(count as f64, limits)?;
            }
        }
        let lost = 8.0 * self.stages * values.len() as f64 * f64::from(POISSON_TERMS) * LEAST_ENTRY;
        let allow_for_rounding = |value: &Bounds| {
            // There are fewer than 100 matrices, and each has its own unusual runs.
            let unusual = UNUSUAL_SHARE * value.high + lost;
            let error =
                (self.deviation * (2.0 * (100.0 / unusual).ln()).sqrt() + self.drift).exp_m1();
            let doubt = 2.0 * unusual * (1.0 + error);
            let bounds = Bounds { low: value.low - doubt, high: value.high + doubt }
                .widened(error + f64::EPSILON);
            if error < 0.5 { bounds.within(Bounds::PROBABILITY) } else { Bounds::PROBABILITY }
        };
        Ok(values[..last.len()].iter().map(allow_for_rounding).collect())
    }

    /// As [`repeated`](Self::repeated), for a Poisson number of stages with a `mean` of at least 1.
    pub fn repeated_at_random(
        mut self,
        mean: f64,
        last: &[Bounds],
        limits: &Limits,
    ) -> Result<Vec<Bounds>> {
        let (count, size) = ((mean as u64 + 1).next_power_of_two(), self.entries.nrows());
        let mut series = Array2::eye(size);
        // The exponential series, by Horner's rule.
        for term in (1..=POISSON_TERMS).rev() {
            limits.poll()?;
            let (factor, mut next) = (mean / count as f64 / f64::from(term), Array2::eye(size));
            for ((row, column), entry) in self.entries.indexed_iter().filter(|pair| *pair.1 > 0.0) {
                let (sum, terms) = (next.row_mut(row).into_slice(), series.row(column).to_slice());
                sum.zip(terms)
                    .into_iter()
                    .for_each(|(sum, terms)| add_multiple(sum, factor * entry, terms));
            }
            series = next.mapv_into(flushed);
        }
        let error = f64::from(POISSON_TERMS) * self.error_of_product();
        self.entries = series;
        self.note_rounding(error, count as f64);
        self.repeated(count, last, limits)
    }
}
