//! The values that flags and `csmv.toml` take.

use std::path::PathBuf;
use std::time::Duration;

use crate::lang::syntax::code::{Number, Setting};

pub const MOST_COMBINATIONS: usize = 10_000;

/// A parameter, and the values to try for it.
pub type Choice = (String, Vec<Number>);

pub fn number(text: &str) -> Result<Number, String> {
    let real = || text.trim().parse().ok().filter(|own: &f64| own.is_finite()).map(Number::Real);
    text.trim().parse().ok().map(Number::Int).or_else(real).ok_or_else(|| {
        let is_like_a_range = text.trim_start_matches([' ', '-']).contains(['-', ':']);
        format!(
            "`{text}` is not a number{}",
            if is_like_a_range { "; a range is `2..8`" } else { "" }
        )
    })
}

/// The extension is required, so that `--report *.cxl` cannot overwrite a model.
pub fn html_file(text: &str) -> Result<PathBuf, String> {
    let is_html = [".html", ".htm"].iter().any(|end| text.to_ascii_lowercase().ends_with(end));
    is_html.then(|| text.into()).ok_or_else(|| "a report is an .html file".to_owned())
}

/// So that `--save-order *.cxl` cannot overwrite a model.
pub fn order_file(text: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(text);
    match path.is_file() && crate::import::is_model(&path) {
        true => Err("this is the name of a model; give the order a file of its own".to_owned()),
        false => Ok(path),
    }
}

/// Numbers and ranges, with commas between them.
pub fn numbers(text: &str) -> Result<Vec<Number>, String> {
    let mut all = Vec::new();
    for part in text.split(',') {
        match part.split_once("..").map(|(from, to)| [from, to].map(number)) {
            None => all.push(number(part)?),
            Some([Ok(Number::Int(from)), Ok(Number::Int(to))]) if from <= to => {
                all.extend((from..=to).take(MOST_COMBINATIONS + 1).map(Number::Int))
            }
            Some(_) => return Err(format!("`{part}` is not a rising range of whole numbers")),
        }
    }
    Ok(all)
}

pub fn choice(text: &str) -> Result<Choice, String> {
    let (name, values) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), numbers(values)?))
}

/// `simulate` has a `--sweep` too, for parameters.
pub fn progress_measure(text: &str) -> Result<String, String> {
    match choice(text) {
        Ok((name, _)) if name.chars().all(|c| c.is_alphanumeric() || c == '_') => {
            Err(format!("here this takes a measure of progress; for parameters write `-D {text}`"))
        }
        _ => Ok(text.to_owned()),
    }
}

/// Every combination; the last parameter changes fastest. Of two with one name the later counts.
pub fn combinations(choices: &[Choice]) -> Result<Vec<Setting>, String> {
    let mut counting = choices
        .iter()
        .enumerate()
        .filter(|(at, own)| choices[at + 1..].iter().all(|later| later.0 != own.0));
    counting.try_fold(vec![Setting::new()], |settings, (_, (name, values))| {
        if settings.len() * values.len() > MOST_COMBINATIONS {
            return Err(format!(
                "the parameters come to more than {MOST_COMBINATIONS} combinations"
            ));
        }
        Ok(settings
            .iter()
            .flat_map(|own| {
                values.iter().map(|&value| [own.clone(), vec![(name.clone(), value)]].concat())
            })
            .collect())
    })
}

/// The K-th of N, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Share {
    pub number: usize,
    pub of: usize,
}

pub fn shard(text: &str) -> Result<Share, String> {
    let share = text.split_once('/').and_then(|(number, of)| {
        Some(Share { number: number.trim().parse().ok()?, of: of.trim().parse().ok()? })
    });
    share
        .filter(|own| (1..=own.of).contains(&own.number))
        .ok_or_else(|| "write it as K/N, with K from 1 to N".to_owned())
}

pub fn time(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|&own: &f64| own >= 0.0)
        .ok_or_else(|| "give a number from 0 up".to_owned())
}

pub fn share(text: &str) -> Result<f64, String> {
    let (digits, scale) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 0.01));
    let share = digits.trim().parse::<f64>().ok().map(|own| own * scale);
    share
        .filter(|&own| own > 0.0 && own < 1.0)
        .ok_or_else(|| "give a share such as 1% or 0.01".to_owned())
}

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
