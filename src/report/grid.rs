//! The jobs of each file that was checked for several values of its parameters, as a table.

use unicode_width::UnicodeWidthStr;

use super::style::{clipped, inert};
use crate::check::{Answer, Outcome, rounded};
use crate::model::Verdict;

/// Each row with its file and the titles of its columns.
#[derive(Default)]
pub struct Grid(Vec<(String, Vec<String>, Vec<String>)>);

/// Each column as wide as its widest cell. An empty one takes no room.
pub fn aligned<R: AsRef<[String]>>(rows: &[R]) -> String {
    let columns = 0..rows.first().map_or(0, |own| own.as_ref().len());
    let widths: Vec<usize> = columns
        .map(|at| rows.iter().map(|row| row.as_ref()[at].width()).max().unwrap_or_default())
        .collect();
    let line = |row: &R| {
        let cells = row.as_ref().iter().zip(&widths).filter(|cell| *cell.1 > 0);
        cells
            .map(|(cell, width)| format!("  {cell}{}", " ".repeat(width - cell.width())))
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}

fn verdicts(outcome: &Outcome) -> String {
    let named = |title: &str, test: fn(&Answer) -> bool| {
        let names: Vec<&str> =
            outcome.answers.iter().filter(|own| test(own)).map(|own| own.name.as_str()).collect();
        (!names.is_empty()).then(|| format!("{title}: {}", inert(&clipped(&names.join(", "), 80))))
    };
    let problems = [
        named("not as expected", Answer::is_unexpected),
        named("unknown", |own| own.verdict == Verdict::Unknown),
    ];
    match problems.into_iter().flatten().collect::<Vec<_>>().join("; ") {
        _ if outcome.has_errors() => "not checked".to_owned(),
        none if none.is_empty() && !outcome.answers.is_empty() => {
            format!("{} as expected", outcome.answers.len())
        }
        own => own,
    }
}

impl Grid {
    pub fn add(&mut self, outcome: &Outcome) {
        if !outcome.parameters.is_empty() {
            let (mut titles, mut cells): (Vec<_>, Vec<_>) = outcome
                .parameters
                .iter()
                .map(|(name, value)| (inert(name), value.to_string()))
                .unzip();
            titles.extend(["states", ""].map(str::to_owned));
            cells.extend([
                outcome
                    .size
                    .as_ref()
                    .and_then(|own| own.states.as_ref())
                    .map_or("-".to_owned(), rounded),
                verdicts(outcome),
            ]);
            self.0.push((outcome.file.clone(), titles, cells));
        }
    }

    pub fn text(&self) -> String {
        let table = |rows: &[(String, Vec<String>, Vec<String>)]| {
            let cells: Vec<&Vec<String>> =
                [&rows[0].1].into_iter().chain(rows.iter().map(|own| &own.2)).collect();
            format!("{}\n{}\n", inert(&rows[0].0), aligned(&cells))
        };
        self.0.chunk_by(|a, b| (&a.0, &a.1) == (&b.0, &b.1)).map(table).collect()
    }
}
