//! Which of the model's columns a log has, and what their cells mean.

use rustc_hash::FxHashMap;

use super::period::Period;
use crate::base::{Diagnostic, Location, Severity, near_miss, nearest};
use crate::model::code::Word;
use crate::model::log::{Cell, LogColumn};

const MOST_NAMED: usize = 8;

pub struct Binding<'a> {
    file: String,
    columns: &'a [LogColumn],
    by_name: FxHashMap<&'a str, usize>,
    renames: &'a [(String, String)],
    /// By position in a row's cells, the position in `columns`.
    pub bound: Vec<usize>,
    ignored: indexmap::IndexSet<String>,
    pub warnings: Vec<Diagnostic>,
    /// What may be the cause if the log does not conform.
    pub hint: Option<Diagnostic>,
}

/// A spreadsheet may add `.0`, but `5.000` could be five thousand, and `3.6E+06` could be rounded.
pub(super) fn integer(text: &str) -> Option<Word> {
    let in_hexadecimal =
        || Word::from_str_radix(text.strip_prefix("0x").or(text.strip_prefix("0X"))?, 16).ok();
    let without_zeros = || {
        text.split_once('.')
            .filter(|(_, zeros)| zeros.len() != 3 && zeros.bytes().all(|digit| digit == b'0'))?
            .0
            .parse()
            .ok()
    };
    let with_exponent = || {
        let (mantissa, exponent) = text.split_once(['e', 'E'])?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let (digits, zeros) = fraction.split_at_checked(exponent.parse().ok()?)?;
        zeros.bytes().all(|digit| digit == b'0').then(|| [whole, digits].concat().parse().ok())?
    };
    text.parse().ok().or_else(in_hexadecimal).or_else(without_zeros).or_else(with_exponent)
}

impl<'a> Binding<'a> {
    pub(super) fn new(
        file: String,
        columns: &'a [LogColumn],
        renames: &'a [(String, String)],
    ) -> Self {
        let by_name = columns
            .iter()
            .enumerate()
            .rev()
            .map(|(position, column)| (column.name.as_str(), position));
        let (bound, ignored, warnings) = Default::default();
        Binding {
            file,
            columns,
            by_name: by_name.collect(),
            renames,
            bound,
            ignored,
            warnings,
            hint: None,
        }
    }

    pub fn column(&self, position: usize) -> &'a LogColumn {
        &self.columns[self.bound[position]]
    }

    pub(super) fn error_at(&self, line: u64, message: impl Into<String>) -> Diagnostic {
        let place = Location {
            file: self.file.clone(),
            line: line as usize,
            column: 1,
            excerpt: String::new(),
            marked: 0..0,
        };
        Diagnostic::new(Severity::Error, message, Some(place))
    }

    pub(super) fn unreadable(&self, cause: &dyn std::fmt::Display) -> Diagnostic {
        Diagnostic::about_file(format!("cannot read {}: {cause}", self.file))
    }

    pub(super) fn renamed<'t>(&self, title: &'t str) -> &'t str
    where
        'a: 't,
    {
        self.renames.iter().find(|(logged, _)| logged == title).map_or(title, |(_, name)| name)
    }

    /// A spreadsheet keeps a name from being a formula by an apostrophe.
    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).or_else(|| self.by_name.get(name.strip_prefix('\'')?)).copied()
    }

    /// The model's name for a title of a table, which may differ from just one name in its case.
    pub(super) fn name_of_title<'t>(&self, title: &'t str) -> &'t str
    where
        'a: 't,
    {
        let title = self.renamed(title);
        let mut alike =
            self.columns.iter().filter(|column| column.name.eq_ignore_ascii_case(title));
        match (self.find(title).is_none() && title != "step").then(|| (alike.next(), alike.next()))
        {
            Some((Some(only), None)) => &only.name,
            _ => title,
        }
    }

    pub(super) fn ignore(&mut self, name: &str) {
        // A title in parentheses is for the harness of firmware.
        let is_for_harness = name.starts_with('(') && name.ends_with(')');
        self.ignored.extend((!name.is_empty() && !is_for_harness).then(|| name.to_owned()));
    }

    /// The position of a new cell, unless the model has no such column.
    pub(super) fn bind(&mut self, name: &str) -> Result<Option<usize>, String> {
        let Some(column) = self.find(name) else {
            self.ignore(name);
            return Ok(None);
        };
        if self.bound.contains(&column) {
            return Err(format!("the log has two columns for `{name}`"));
        }
        self.bound.push(column);
        Ok(Some(self.bound.len() - 1))
    }

    /// A number may lie outside its range, which is for the check to find.
    #[inline]
    pub(super) fn parse(&self, position: usize, text: &str) -> Result<Cell, String> {
        match (text, self.column(position)) {
            ("", _) => Ok(None),
            ("0" | "1", column) if column.value_names.is_empty() => Ok(Some((text == "1").into())),
            (_, column) => Binding::parse_word(column, text).map(Some),
        }
    }

    fn parse_word(column: &LogColumn, text: &str) -> Result<Word, String> {
        let LogColumn { name, value_names, .. } = column;
        let named = |text: &str| {
            value_names.iter().position(|name| name == text).map(|position| position as Word)
        };
        if column.is_bool {
            let truth = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text));
            let value = truth
                .map(|truth| truth as Word)
                .or_else(|| integer(text).filter(|value| (0..=1).contains(value)));
            return value.ok_or_else(|| format!("`{name}` is 0 or 1, and this is `{text}`"));
        }
        let value =
            named(text).or_else(|| integer(text)).or_else(|| named(text.strip_prefix('\'')?));
        value.ok_or_else(|| match nearest(text, value_names) {
            _ if value_names.is_empty() => {
                format!("`{name}` is a whole number, and this is `{text}`")
            }
            Some(suggestion) => format!("`{name}` has no value `{text}`; {suggestion}"),
            None => format!("`{name}` has no value `{text}`"),
        })
    }

    pub fn about_unused_renames(&self) -> impl Iterator<Item = Diagnostic> {
        let unused = self.renames.iter().filter(|(_, name)| {
            self.find(name).is_some_and(|column| !self.bound.contains(&column))
        });
        unused.map(|(title, name)| {
            Diagnostic::new(
                Severity::Warning,
                format!("--column: the log has no `{title}`, so `{name}` is not checked"),
                None,
            )
        })
    }

    /// It names the columns that the model lacks. It is an error if the log has no others.
    pub fn about_ignored_columns(&self) -> Option<Diagnostic> {
        let named =
            Vec::from_iter(self.ignored.iter().take(MOST_NAMED).map(|name| format!("`{name}`")))
                .join(", ");
        let rest = self.ignored.len().saturating_sub(MOST_NAMED);
        let named = if rest > 0 { format!("{named} and {rest} more") } else { named };
        let unbound = (0..self.columns.len())
            .filter(|column| !self.bound.contains(column))
            .map(|column| &self.columns[column].name);
        let help = match self.ignored.iter().any(|title| Period::unit_in_title(title).is_some()) {
            true => Some(
                "each row counts as one step; with `--period 1ms` the time would tell the step"
                    .to_owned(),
            ),
            false => self
                .ignored
                .iter()
                .take(MOST_NAMED)
                .find_map(|name| near_miss(name, unbound.clone())),
        };
        let (severity, message) = match (self.bound.is_empty(), named.is_empty()) {
            (false, true) => return None,
            (false, false) => (
                Severity::Warning,
                format!("these columns are ignored, since the model lacks them: {named}"),
            ),
            (true, true) => (Severity::Error, "the log has no column to check".to_owned()),
            (true, false) => {
                (Severity::Error, format!("the model has none of the log's columns: {named}"))
            }
        };
        let renaming = (self.bound.is_empty() && !self.ignored.is_empty())
            .then(|| "`--column 'Channel 0=motor'` gives a column the model's name".to_owned());
        Some(Diagnostic::new(severity, message, None).with_help(renaming.or(help)))
    }
}
