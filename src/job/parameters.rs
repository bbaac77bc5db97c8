//! The values that `-D`, `--sweep` and `csmv.toml` give to a model's parameters, their Cartesian
//! product, and the check that a model has the parameters that are named.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::limits::{Limits, Stop};
use crate::base::{Diagnostic, nearest};
use crate::import;
use crate::lang::Overrides;
use crate::lang::syntax::code::{Number, Setting};

const MOST_COMBINATIONS: usize = 10_000;

/// A parameter, and the values to try for it. There is at least one value.
#[derive(Clone)]
pub struct ParameterValues {
    pub name: String,
    pub values: Vec<Number>,
}

impl ParameterValues {
    /// Reads `NAME=VALUES`.
    pub fn parse(text: &str) -> Result<ParameterValues, String> {
        let (name, values) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
        Ok(ParameterValues { name: name.trim().to_owned(), values: parse_values(values)? })
    }

    pub fn varies(&self) -> bool {
        self.values.len() > 1
    }
}

fn parse_number(text: &str) -> Result<Number, String> {
    let real = || text.trim().parse().ok().filter(|real: &f64| real.is_finite()).map(Number::Real);
    text.trim().parse().ok().map(Number::Int).or_else(real).ok_or_else(|| {
        let is_like_a_range = text.trim_start_matches([' ', '-']).contains(['-', ':']);
        format!(
            "`{text}` is not a number{}",
            if is_like_a_range { "; a range is `2..8`" } else { "" }
        )
    })
}

/// Reads numbers and inclusive ranges, with commas between them.
pub fn parse_values(text: &str) -> Result<Vec<Number>, String> {
    let mut values = Vec::new();
    for part in text.split(',') {
        match part.split_once("..").map(|(from, to)| [from, to].map(parse_number)) {
            None => values.push(parse_number(part)?),
            Some([Ok(Number::Int(from)), Ok(Number::Int(to))]) if from <= to => {
                values.extend((from..=to).take(MOST_COMBINATIONS + 1).map(Number::Int))
            }
            Some(_) => return Err(format!("`{part}` is not a rising range of whole numbers")),
        }
    }
    Ok(values)
}

/// Gives each parameter its first value.
pub fn first_values(parameters: &[ParameterValues]) -> Setting {
    parameters.iter().map(|parameter| (parameter.name.clone(), parameter.values[0])).collect()
}

/// Keeps only the last occurrence of each name.
pub fn latest(parameters: &[ParameterValues]) -> Vec<ParameterValues> {
    let is_last = |&(position, parameter): &(usize, &ParameterValues)| {
        parameters[position + 1..].iter().all(|later| later.name != parameter.name)
    };
    parameters.iter().enumerate().filter(is_last).map(|(_, parameter)| parameter.clone()).collect()
}

/// The Cartesian product, in which the last parameter changes fastest. If a name occurs twice,
/// the later occurrence counts.
pub fn combinations(parameters: &[ParameterValues]) -> Result<Vec<Setting>, String> {
    let mut settings = vec![Setting::new()];
    for ParameterValues { name, values } in &latest(parameters) {
        if settings.len() * values.len() > MOST_COMBINATIONS {
            return Err(format!(
                "the parameters come to more than {MOST_COMBINATIONS} combinations"
            ));
        }
        settings = settings
            .iter()
            .flat_map(|setting| {
                values.iter().map(|&value| [setting.clone(), vec![(name.clone(), value)]].concat())
            })
            .collect();
    }
    Ok(settings)
}

/// The names of the parameters that a file declares, or `None` if it is too broken to tell.
///
/// A declaration inside an `<if>` exists only for some values of another parameter. So while one
/// of `given` is missing, this tries the combinations of those that have been found.
pub fn declared_in(path: &Path, given: &[ParameterValues]) -> Option<BTreeSet<String>> {
    let declared_under = |setting: &[_]| {
        let defines = [&first_values(given)[..], setting].concat();
        import::prescan(path, &Overrides { defines, ..Overrides::default() }).parameters
    };
    let (mut declared, mut tried) = (BTreeSet::from_iter(declared_under(&[])?), 0);
    while given.iter().any(|parameter| !declared.contains(&parameter.name)) {
        let varied: Vec<ParameterValues> = given
            .iter()
            .filter(|parameter| parameter.varies() && declared.contains(&parameter.name))
            .cloned()
            .collect();
        if varied.len() == tried {
            break;
        }
        tried = varied.len();
        let settings = combinations(&varied).unwrap_or_default();
        declared.extend(settings.iter().filter_map(|setting| declared_under(setting)).flatten());
    }
    Some(declared)
}

/// [`declared_in`], which gives up at a limit.
pub fn declared_within(
    path: &Path,
    given: Vec<ParameterValues>,
    limits: &Limits,
) -> Result<Option<BTreeSet<String>>, Stop> {
    import::within(path, limits, move |path| declared_in(path, &given))
}

/// An error for the first of `given` that is not declared. The name follows `message`.
pub fn require_declared(
    given: &[ParameterValues],
    declared: &BTreeSet<String>,
    message: &str,
) -> Result<(), Diagnostic> {
    match given.iter().find(|parameter| !declared.contains(&parameter.name)) {
        Some(ParameterValues { name, .. }) => {
            Err(Diagnostic::error(format!("{message} `{name}`")).with_help(nearest(name, declared)))
        }
        None => Ok(()),
    }
}

/// Refuses a `-D` that no file declares. `by_file` holds what [`declared_in`] gave for each file.
pub fn require_declared_somewhere(
    defines: &[ParameterValues],
    by_file: &[Option<BTreeSet<String>>],
) -> Result<(), Diagnostic> {
    // A broken file may be the one that declares it, and will report its errors when it is read.
    if by_file.iter().any(Option::is_none) {
        return Ok(());
    }
    let declared = by_file.iter().flatten().flatten().cloned().collect();
    require_declared(defines, &declared, "no file has a parameter")
}
