//! Prints counts that may have thousands of digits.

use num_bigint::BigUint;

/// A count in full if it is short, else to six digits.
pub fn rounded(count: &BigUint) -> String {
    let digits = count.to_string();
    if digits.len() <= 15 {
        return digits;
    }
    let leading: f64 = digits[..15].parse().unwrap_or_default();
    let scientific = format!("{leading:.5e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    format!("{mantissa}e{}", exponent.parse::<usize>().unwrap_or_default() + digits.len() - 15)
}
