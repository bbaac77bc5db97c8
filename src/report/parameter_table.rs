//! The table that ends a batch in which a file was checked for several values of its parameters.

use super::columns::aligned;
use super::solution;
use super::style::{clipped, sanitized};
use crate::check::{Outcome, PropertyResult, rounded};
use crate::model::Verdict;

/// One job.
struct ParameterRow {
    file: String,
    titles: Vec<String>,
    cells: Vec<String>,
}

/// Consecutive rows with the same file and the same titles are printed as one table.
#[derive(Default)]
pub struct ParameterTable(Vec<ParameterRow>);

fn verdicts(outcome: &Outcome) -> String {
    if outcome.has_errors() {
        return "not checked".to_owned();
    }
    let list = |title: &str, is_listed: fn(&PropertyResult) -> bool| {
        let listed = outcome.answers.iter().filter(|answer| is_listed(answer));
        let names: Vec<&str> = listed.map(|answer| answer.name.as_str()).collect();
        (!names.is_empty())
            .then(|| format!("{title}: {}", sanitized(&clipped(&names.join(", "), 80))))
    };
    let problems = [
        list("not as expected", PropertyResult::is_unexpected),
        list("unknown", |answer| answer.verdict == Verdict::Unknown),
    ];
    let problems: Vec<String> = problems.into_iter().flatten().collect();
    if problems.is_empty() && !outcome.answers.is_empty() {
        format!("{} as expected", outcome.answers.len())
    } else {
        problems.join("; ")
    }
}

impl ParameterTable {
    /// A job whose file has no varied parameter gets no row.
    pub fn add(&mut self, outcome: &Outcome) {
        if outcome.parameters.is_empty() {
            return;
        }
        let (mut titles, mut cells): (Vec<_>, Vec<_>) = outcome
            .parameters
            .iter()
            .map(|(name, value)| (sanitized(name), value.to_string()))
            .unzip();
        titles.push("states".to_owned());
        cells.push(outcome.states().as_ref().map_or("-".to_owned(), rounded));
        for [name, extreme, value, ..] in
            outcome.solution.iter().flat_map(|solved| solution::rows(solved).into_iter().skip(1))
        {
            titles.push(format!("{name} {extreme}").trim_end().to_owned());
            cells.push(value);
        }
        titles.push(String::new());
        cells.push(verdicts(outcome));
        self.0.push(ParameterRow { file: outcome.file.clone(), titles, cells });
    }

    pub fn text(&self) -> String {
        let table = |rows: &[ParameterRow]| {
            let lines: Vec<&Vec<String>> =
                [&rows[0].titles].into_iter().chain(rows.iter().map(|row| &row.cells)).collect();
            format!("{}\n{}\n", sanitized(&rows[0].file), aligned(&lines))
        };
        self.0.chunk_by(|a, b| a.file == b.file && a.titles == b.titles).map(table).collect()
    }
}
