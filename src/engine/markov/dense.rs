//! Products of dense matrices of probabilities.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

/// A smaller entry is dropped, since the product of two would be subnormal, which is very slow.
pub const LEAST_ENTRY: f64 = 1e-150;
/// A branch of a sparse sweep takes about as long as so many multiplications here.
pub const PRODUCTS_PER_BRANCH: f64 = 30.0;
const ROWS_PER_TASK: usize = 256;

#[inline(always)]
pub fn flushed(entry: f64) -> f64 {
    if entry < LEAST_ENTRY { 0.0 } else { entry }
}

/// Adds `left * right` to `sum`.
pub fn add_product(
    left: ArrayView2<'_, f64>,
    right: ArrayView2<'_, f64>,
    mut sum: ArrayViewMut2<'_, f64>,
) {
    if left.nrows() <= ROWS_PER_TASK {
        return general_mat_mul(1.0, &left, &right, 1.0, &mut sum);
    }
    let half = left.nrows() / 2;
    let (left, sum) = (left.split_at(Axis(0), half), sum.split_at(Axis(0), half));
    rayon::join(|| add_product(left.0, right, sum.0), || add_product(left.1, right, sum.1));
}

#[inline(always)]
pub fn add_multiple(sum: &mut [f64], factor: f64, terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

pub fn dot(first: &[f64], second: &[f64]) -> f64 {
    ndarray::aview1(first).dot(&ndarray::aview1(second))
}
