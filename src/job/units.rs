//! Reads times and sizes, as flags and `csmv.toml` write them.

use std::time::Duration;

pub fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.trim_end_matches('s').parse::<f64>().ok().filter(|&number| number > 0.0);
    number
        .and_then(|number| Duration::try_from_secs_f64(number).ok())
        .ok_or_else(|| "give a positive number of seconds".to_owned())
}

pub fn bytes(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().trim_end_matches('B').trim_end_matches('I') {
        "" => 0,
        "K" => 10,
        "M" => 20,
        "G" => 30,
        "T" => 40,
        _ => return Err("the units are K, M, G and T".to_owned()),
    };
    let bytes = number.trim().parse::<f64>().ok().map(|number| number * (1u64 << shift) as f64);
    bytes
        .filter(|&bytes| bytes >= 1024.0 * 64.0)
        .map(|bytes| bytes as u64)
        .ok_or_else(|| "give a size of at least 64K, such as 512M or 4G".to_owned())
}
