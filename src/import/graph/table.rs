//! A graph as CSV, with a row for each state or for some of its edges.

use std::io::Read;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{BYTES_PER_ALLOCATION, GraphBuilder, typos};
use crate::base::cancellation::checkpoint;
use crate::base::{Diagnostics, FileId, Span, decode, near_miss};
use crate::model::NodeId;

const COLUMNS: [&str; 5] = ["state", "labels", "next", "initial", "action"];
const REQUIRED: usize = 3;

const DELIMITERS: [u8; 4] = [b'|', b'\t', b';', b','];

/// How far down a header is looked for: one with all required titles, and one that lacks one.
const MOST_LINES_TO_HEADER: usize = 100;
const MOST_LINES_TO_FAULTY_HEADER: usize = 10;

/// Each line with its offset, except the `sep=;` with which Excel may name the delimiter.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let placed = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line))
    });
    placed.filter(|&(start, line)| {
        start > 0 || !line.trim_start_matches('"').to_ascii_lowercase().starts_with("sep=")
    })
}

/// Where the header starts, since a title may stand above it. Two of the three required columns are
/// enough, so that a typo in the third is reported.
fn find_header(text: &str) -> Option<usize> {
    let titles = |line: &str| {
        let cells = line.split(DELIMITERS.map(char::from));
        cells.filter_map(|cell| column(cell.trim())).filter(|&at| at < REQUIRED).count()
    };
    let find = |most_lines: usize, least_titles: usize| {
        lines(text).take(most_lines).find(|(_, line)| titles(line) >= least_titles)
    };
    let header = find(MOST_LINES_TO_HEADER, REQUIRED)
        .or_else(|| find(MOST_LINES_TO_FAULTY_HEADER, REQUIRED - 1));
    header.map(|(start, _)| start)
}

/// Where the table starts, and its delimiter. Spreadsheets write `;` or tabs in many countries.
fn dialect(text: &str) -> (usize, u8) {
    let first_with_text = || lines(text).find(|(_, line)| line.contains(char::is_alphanumeric));
    let start = find_header(text).or_else(|| Some(first_with_text()?.0)).unwrap_or(0);
    let header = text[start..].lines().next().unwrap_or_default();
    let count = |&delimiter: &u8| header.bytes().filter(|&byte| byte == delimiter).count();
    (start, DELIMITERS.into_iter().max_by_key(count).unwrap_or(b','))
}

/// Says that the rows above the header are skipped. One with several cells may be a state's row
/// that sorting has moved there.
fn report_skipped_rows(file: FileId, text: &str, diagnostics: &mut Diagnostics) {
    let (header, delimiter) = dialect(text);
    for (start, line) in lines(&text[..header]) {
        let span = Span::new(file, start, start + line.trim_end().len());
        let cells = line.split(char::from(delimiter));
        match cells.filter(|cell| !unquoted(cell.trim()).is_empty()).count() {
            0 => {}
            1 => diagnostics.note(span, "the text above the header is skipped".to_owned()),
            _ => diagnostics.warning(span, "this row stands above the header, and is skipped"),
        }
    }
}

/// The rows that are not blank, each with its place.
fn rows(file: FileId, text: &str) -> impl Iterator<Item = (StringRecord, Span)> {
    let (start, delimiter) = dialect(text);
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(delimiter);
    // The text is UTF-8 and rows may differ in length, so no error is left.
    let records = builder.from_reader(&text.as_bytes()[start..]).into_records().flatten();
    records.filter(|record| record.iter().any(|cell| !cell.is_empty())).map(move |record| {
        let at = start + record.position().map_or(0, |position| position.byte() as usize);
        let line = text[at..].trim_start_matches('\n');
        let at = text.len() - line.len();
        (record, Span::new(file, at, at + line.find('\n').unwrap_or(line.len())))
    })
}

/// A space before a quote leaves the quotes in the cell.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell).trim()
}

fn column(cell: &str) -> Option<usize> {
    COLUMNS.iter().position(|name| unquoted(cell).eq_ignore_ascii_case(name))
}

/// Whether a CSV file looks like a graph.
pub fn has_header(path: &Path) -> bool {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)
        .and_then(|file| file.take(1 << 16).read_to_end(&mut bytes))
        .is_err()
    {
        return true;
    }
    // The cut may fall inside a character.
    let text = (0..4).find_map(|cut| decode(&bytes[..bytes.len().saturating_sub(cut)]).ok());
    text.is_some_and(|decoded| find_header(&decoded.text).is_some())
}

/// For each of [`COLUMNS`], its position.
fn layout(
    header: &StringRecord,
    span: Span,
    builder: &mut GraphBuilder,
) -> Option<[Option<usize>; 5]> {
    let mut positions = [None; 5];
    for (position, cell) in header.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        match column(cell) {
            Some(known) if positions[known].replace(position).is_some() => {
                builder.diagnostics.error(span, format!("the column `{cell}` is there twice"));
            }
            Some(_) => {}
            // A misspelt `initial` or `action` would change the graph.
            None => match near_miss(cell, COLUMNS) {
                Some(help) => builder.diagnostics.error_with_help(
                    span,
                    format!("unknown column `{cell}`"),
                    || Some(help),
                ),
                None => {
                    builder.diagnostics.warning(span, format!("the column `{cell}` is ignored"))
                }
            },
        }
    }
    if let Some(missing) = positions[..REQUIRED].iter().position(Option::is_none) {
        let help = || {
            Some("the header names `state`, `labels` and `next`, and may name `initial` and `action`".to_owned())
        };
        builder.diagnostics.error_with_help(
            span,
            format!("there is no column `{}`", COLUMNS[missing]),
            help,
        );
    }
    (!builder.diagnostics.has_errors()).then_some(positions)
}

pub fn parse(file: FileId, text: &str, builder: &mut GraphBuilder) {
    report_skipped_rows(file, text, &mut builder.diagnostics);
    let mut rows = rows(file, text);
    let (header, header_span) = rows.next().unwrap_or((StringRecord::new(), Span::new(file, 0, 0)));
    let Some(positions) = layout(&header, header_span, builder) else { return };
    for (row, span) in rows {
        let [state, labels, next, initial, action] =
            positions.map(|at| unquoted(at.and_then(|at| row.get(at)).unwrap_or_default()));
        let is_stray = |(at, cell): (usize, &str)| {
            !cell.is_empty() && header.get(at).is_none_or(str::is_empty)
        };
        let problem = match () {
            _ if row.iter().enumerate().any(is_stray) => {
                Some("this row has a cell under no heading; a list is separated by spaces")
            }
            _ if state.is_empty() => Some("this row names no state"),
            _ if row.iter().any(|cell| cell.contains('\n') && cell.contains([',', ';', '\t']))
                || state.contains('\n') =>
            {
                Some("a quote in this row is not closed where its cell ends")
            }
            _ => None,
        };
        let (from, _) = builder.state(state, span);
        if let Some(problem) = problem {
            builder.diagnostics.error(span, problem);
            continue;
        }
        let items = |list: &'_ str| -> Vec<String> {
            list.split(|c: char| c.is_whitespace() || c == ',')
                .filter(|item| !item.is_empty())
                .map(str::to_owned)
                .collect()
        };
        items(labels).iter().for_each(|label| builder.label(from, label, span));
        let action = (!action.is_empty()).then(|| builder.signal(action, true, span));
        builder.actions.extend(action);
        for to in items(next) {
            checkpoint(2 * BYTES_PER_ALLOCATION + to.len());
            builder.edges.push((from, to, action, span));
        }
        match initial.to_lowercase().as_str() {
            "true" | "yes" | "y" | "1" | "x" | "wahr" | "vrai" | "verdadero" => {
                builder.initial.push(from)
            }
            "" | "false" | "no" | "n" | "0" | "falsch" | "faux" | "falso" => {}
            _ => builder
                .diagnostics
                .error(span, format!("`initial` takes `true` or `false`, not `{initial}`")),
        }
    }
    if builder.diagnostics.has_errors() {
        return;
    }
    if builder.nodes.is_empty() {
        builder.diagnostics.error(header_span, "the table has no state");
    } else if positions[3].is_none() {
        builder.initial.push(NodeId::from_index(0));
    } else if builder.initial.is_empty() {
        builder.diagnostics.error(header_span, "no state is marked in the column `initial`");
    }
    if !builder.diagnostics.has_errors() {
        typos::warn(builder);
    }
}
