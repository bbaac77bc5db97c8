//! Parsers for the values of flags.

use std::path::PathBuf;

use crate::job::parameters::ParameterValues;
use crate::job::shard::ShardIndex;

/// The extension is required, so that `--report *.cxl` cannot overwrite a model.
pub fn html_file(text: &str) -> Result<PathBuf, String> {
    let is_html = [".html", ".htm"].iter().any(|end| text.to_ascii_lowercase().ends_with(end));
    is_html.then(|| text.into()).ok_or_else(|| "a report is an .html file".to_owned())
}

pub fn svg_file(text: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(text);
    (crate::import::extension(&path) == "svg")
        .then_some(path)
        .ok_or_else(|| "a plot is an .svg file".to_owned())
}

/// Refuses an existing model, so that `--save-order *.cxl` cannot overwrite one.
pub fn order_file(text: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(text);
    match path.is_file() && crate::import::is_model(&path) {
        true => Err("this is the name of a model; give the order a file of its own".to_owned()),
        false => Ok(path),
    }
}

/// Refuses `NAME=VALUES`, which is what the `--sweep` of `simulate` takes.
pub fn progress_measure(text: &str) -> Result<String, String> {
    match ParameterValues::parse(text) {
        Ok(ParameterValues { name, .. })
            if name.chars().all(|c| c.is_alphanumeric() || c == '_') =>
        {
            Err(format!("here this takes a measure of progress; for parameters write `-D {text}`"))
        }
        _ => Ok(text.to_owned()),
    }
}

pub fn renaming(text: &str) -> Result<(String, String), String> {
    let names = text
        .rsplit_once('=')
        .map(|(logged, name)| (logged.trim().to_owned(), name.trim().to_owned()));
    names.ok_or_else(|| {
        "give the name in the log and that in the model, as in 'Channel 0=motor'".to_owned()
    })
}

pub fn shard(text: &str) -> Result<ShardIndex, String> {
    let index = text.split_once('/').and_then(|(number, of)| {
        Some(ShardIndex { number: number.trim().parse().ok()?, of: of.trim().parse().ok()? })
    });
    index
        .filter(|index| (1..=index.of).contains(&index.number))
        .ok_or_else(|| "write it as K/N, with K from 1 to N".to_owned())
}

pub fn time(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|&time: &f64| time >= 0.0)
        .ok_or_else(|| "give a number from 0 up".to_owned())
}

pub fn share(text: &str) -> Result<f64, String> {
    let (digits, scale) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 0.01));
    let share = digits.trim().parse::<f64>().ok().map(|number| number * scale);
    share
        .filter(|&share| share > 0.0 && share < 1.0)
        .ok_or_else(|| "give a share such as 1% or 0.01".to_owned())
}
