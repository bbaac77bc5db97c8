//! A trace as a table: a row for each step that is not folded, and in it only what changed.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::markings::Markings;
use super::outline::Outline;
use super::style::{FAINT, STRONG, clipped, paint, sanitized};
use crate::model::semantics::{Trace, Value, Waiting};

/// Machines get a column each while they fit in this width.
const MOST_MACHINE_WIDTH: usize = 84;
/// A list in a cell wraps at this width, and is cut after so many items.
const LIST_WIDTH: usize = 60;
const MOST_ITEMS: usize = 60;
/// A record, a queue or a set is cut after so many characters.
const LONGEST_VALUE: usize = 400;
/// Past this many signals at once, a row lists those that came and went.
const MOST_SIGNALS_LISTED: usize = 12;
/// A trace with more rows is shown by its two ends.
const MOST_ROWS: usize = 1000;

/// The lines of one cell.
type CellLines = Vec<String>;

#[derive(Clone, Copy)]
struct TableRow {
    entry: usize,
    /// The entry in the row above. Without one, the row shows all values.
    above: Option<usize>,
}

struct Column {
    title: String,
    cells: Vec<CellLines>,
}

impl Column {
    fn new(title: &str, rows: &[TableRow], cell: impl Fn(TableRow) -> CellLines) -> Column {
        Column { title: sanitized(title), cells: rows.iter().map(|&row| cell(row)).collect() }
    }

    fn width(&self) -> usize {
        self.cells
            .iter()
            .flatten()
            .chain([&self.title])
            .map(|line| line.width())
            .max()
            .unwrap_or_default()
    }
}

fn list(items: impl IntoIterator<Item = String>) -> CellLines {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(MOST_ITEMS).collect();
    shown.extend(
        Some(items.count()).filter(|&rest| rest > 0).map(|rest| format!("… and {rest} more")),
    );
    let mut lines: CellLines = Vec::new();
    for item in shown.iter().map(|item| sanitized(item)) {
        match lines.last_mut() {
            Some(line) if line.width() + item.width() < LIST_WIDTH => line.extend([" ", &item]),
            _ => lines.push(item),
        }
    }
    lines
}

fn state_columns(trace: &Trace, rows: &[TableRow]) -> Vec<Column> {
    let (shown, states) = (trace.columns().shown, &trace.states);
    let text = |value: &Value| match value {
        Value::Compound(_) => clipped(&value.to_string(), LONGEST_VALUE),
        _ => value.to_string(),
    };
    if shown.len() <= MOST_MACHINE_WIDTH / 3 {
        let columns = Vec::from_iter(shown.iter().map(|column| {
            Column::new(&column.name, rows, |row| {
                let value = column.value(&states[row.entry]);
                let is_same = row.above.is_some_and(|above| column.value(&states[above]) == value);
                vec![if is_same { "·".to_owned() } else { sanitized(&text(&value)) }]
            })
        }));
        if columns.iter().map(|column| column.width() + 2).sum::<usize>() <= MOST_MACHINE_WIDTH {
            return columns;
        }
    }
    let changes = |row: TableRow| {
        let state = &states[row.entry];
        let changed = shown.iter().flat_map(|column| match row.above {
            Some(above) => column.changes(&states[above], state),
            None => vec![(column.name.clone(), column.value(state))],
        });
        list(changed.map(|(name, value)| format!("{name}={}", text(&value))))
    };
    vec![Column::new("what changed", rows, changes)]
}

fn signal_column(trace: &Trace, rows: &[TableRow]) -> Column {
    let signals = &trace.signals;
    if signals.iter().all(|present| present.len() <= MOST_SIGNALS_LISTED) {
        return Column::new("signals", rows, |row| {
            list(signals[row.entry].iter().map(ToString::to_string))
        });
    }
    let only_in = |sign: char, these: &[Arc<str>], those: &[Arc<str>]| -> Vec<String> {
        let those: HashSet<&Arc<str>> = those.iter().collect();
        these
            .iter()
            .filter(|signal| !those.contains(signal))
            .map(|signal| format!("{sign}{signal}"))
            .collect()
    };
    Column::new("signals that came (+) and went (-)", rows, |row| {
        let before = row.above.map_or(&[][..], |above| &signals[above]);
        let now = &signals[row.entry];
        list([only_in('+', now, before), only_in('-', before, now)].concat())
    })
}

pub fn trace_table(trace: &Trace, indent: usize) -> String {
    outline_table(&Outline::of(trace), indent)
}

pub fn outline_table(outline: &Outline<'_>, indent: usize) -> String {
    let (trace, steps, length) = (&*outline.trace, &outline.steps, outline.rows.len());
    let resumes_at = if length > MOST_ROWS { length - MOST_ROWS / 2 } else { 0 };
    let places: Vec<usize> =
        (0..length).filter(|&place| place < MOST_ROWS / 2 || place >= resumes_at).collect();
    let entry_at = |place: usize| outline.rows[place].entry;
    let row_at = |&place: &usize| TableRow {
        entry: entry_at(place),
        above: (place != 0 && place != resumes_at).then(|| entry_at(place - 1)),
    };
    let rows: Vec<TableRow> = places.iter().map(row_at).collect();

    let mut columns = vec![Column::new("step", &rows, |row| {
        let width = steps[steps.len() - 1].to_string().len().max(4);
        vec![format!("{:>width$}", steps[row.entry])]
    })];
    if !trace.times.is_empty() {
        columns.push(Column::new("time", &rows, |row| {
            trace.times.get(row.entry).map(|time| format!("{time:.4}")).into_iter().collect()
        }));
    }
    let markings = trace.is_of_a_net.then(|| Markings::of(trace));
    columns.extend(match &markings {
        Some(markings) => vec![Column::new(markings.title(), &rows, |row| {
            list(markings.row(row.entry, row.above))
        })],
        None => state_columns(trace, &rows),
    });
    if trace.signals.iter().any(|present| !present.is_empty()) {
        columns.push(signal_column(trace, &rows));
    }
    if trace.inputs.iter().any(|raised| !raised.is_empty()) {
        columns.push(Column::new("inputs", &rows, |row| {
            list(trace.inputs.get(row.entry).into_iter().flatten().map(ToString::to_string))
        }));
    }
    if trace.edges.iter().any(|taken| !taken.is_empty()) {
        let title = if trace.is_of_a_net { "then fires" } else { "then takes" };
        columns.push(Column::new(title, &rows, |row| {
            list(trace.edges_of(row.entry).iter().map(ToString::to_string))
        }));
    }
    if trace.messages.iter().any(Option::is_some) {
        columns.push(Column::new("and passes", &rows, |row| {
            let message = trace.message_of(row.entry);
            list(message.map(|message| format!("{} to {}", message.text(), message.receiver)))
        }));
    }
    let widths: Vec<usize> = columns.iter().map(Column::width).collect();
    let line = |cells: Vec<&str>| {
        let padded = cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
        padded.collect::<String>().trim_end().to_owned()
    };

    let margin = " ".repeat(indent);
    let gutter = |row: usize, is_first_line: bool| match trace.loop_to {
        None => "",
        Some(start) if row < start => "   ",
        Some(start) if row == start && is_first_line => "┌▶ ",
        Some(_) => "│  ",
    };
    let titles = line(columns.iter().map(|column| column.title.as_str()).collect());
    let mut out =
        format!("{margin}{}{}\n", trace.loop_to.map_or("", |_| "   "), paint(STRONG, &titles));
    let note = |row: usize, text: &str| {
        let text = paint(FAINT, &sanitized(&format!("… {text}")));
        format!("{margin}{}{text}\n", gutter(row, false))
    };
    for (position, &place) in places.iter().enumerate() {
        let row = entry_at(place);
        if place == resumes_at && place > 0 {
            let left_out = steps[row] - steps[entry_at(MOST_ROWS / 2)];
            out +=
                &note(row - 1, &format!("{left_out} steps left out; --format json has them all"));
        }
        for nth in 0..columns.iter().map(|column| column.cells[position].len()).max().unwrap_or(1) {
            let cells = columns
                .iter()
                .map(|column| column.cells[position].get(nth).map_or("", String::as_str));
            _ = writeln!(out, "{margin}{}{}", gutter(row, nth == 0), line(cells.collect()));
        }
        out.extend(outline.folds_after(&outline.rows[place]).iter().map(|fold| note(row, fold)));
    }
    if let Some(start) = trace.loop_to {
        _ = writeln!(out, "{margin}└─ loop: back to step {}, for ever", steps[start]);
    }
    if let Some(markings) = markings.filter(|markings| !markings.are_whole && length > 1) {
        _ = writeln!(out, "\n{margin}The marking in step {}:", steps[steps.len() - 1]);
        let lines = list(markings.whole(trace.states.len() - 1));
        lines.iter().for_each(|line| _ = writeln!(out, "{margin}  {line}"));
    }
    out + &waiting_lines(trace, &margin)
}

/// Why the machines do not move at the end of a run, after an empty line.
pub fn waiting_lines(trace: &Trace, margin: &str) -> String {
    let mut out = String::new();
    for (position, waiting) in trace.waiting.iter().take(MOST_ITEMS).enumerate() {
        _ = writeln!(
            out,
            "{}{margin}{}",
            if position == 0 { "\n" } else { "" },
            sanitized(&waiting_text(waiting))
        );
    }
    if trace.waiting.len() > MOST_ITEMS {
        _ = writeln!(out, "{margin}… and {} more machines", trace.waiting.len() - MOST_ITEMS);
    }
    out
}

pub fn waiting_text(Waiting { machine, node, guards, invariant }: &Waiting) -> String {
    let awaited = clipped(&guards.join(", or for "), 300);
    match (invariant, guards.is_empty()) {
        (None, true) => format!("{machine} is at {node}, which no edge leaves"),
        (None, false) => format!("{machine} waits at {node} for {awaited}"),
        (Some(invariant), true) => {
            format!("{machine} may be at {node} only while {invariant}, and no edge leaves it")
        }
        (Some(invariant), false) => {
            format!("{machine} may be at {node} only while {invariant}, and waits for {awaited}")
        }
    }
}
