//! A log as CSV, from a logic analyser, a spreadsheet or a test rig.

use std::collections::BTreeSet;
use std::io::{BufRead, Chain, Cursor, Read, Take};

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::binding::Binding;
use super::period::Period;
use super::record::{Fields, Moment, Record, Records, Role};
use crate::base::Diagnostic;

const DELIMITERS: [u8; 3] = [b'\t', b';', b','];
/// The titles are looked for in so many lines, since a preamble may stand above them.
const MOST_LINES_TO_TITLES: usize = 100;
const LONGEST_ROW: u64 = 1 << 24;
/// A row that is put after the text. If it is not met, a quotation has swallowed it.
const END: &[u8] = b"\x04";

type Text<R> = Chain<Chain<Cursor<Vec<u8>>, R>, &'static [u8]>;

pub struct Table<R> {
    reader: Reader<Take<Text<R>>>,
    roles: Vec<Role>,
    fields: Fields,
    row: ByteRecord,
    lines_above: u64,
    last_line: u64,
    has_ended: bool,
}

fn delimiter_in(titles: &[u8]) -> u8 {
    let count = |delimiter: &u8| titles.iter().filter(|&byte| byte == delimiter).count();
    DELIMITERS.into_iter().max_by_key(count).unwrap_or(b',')
}

fn reader_of<R: Read>(titles: &[u8], text: R) -> Reader<R> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter_in(titles))
        .from_reader(text)
}

/// NumPy writes its titles as a comment.
fn titles_in(line: &[u8]) -> Vec<String> {
    let line = line.strip_prefix(b"# ").unwrap_or(line);
    let titles =
        reader_of(line, line).byte_records().next().and_then(Result::ok).unwrap_or_default();
    titles.iter().map(|title| String::from_utf8_lossy(title).trim().to_owned()).collect()
}

/// The first of the `lines` that has as many of the model's names as any. A comment is the last choice.
fn line_of_titles(lines: &[Vec<u8>], binding: &Binding<'_>) -> usize {
    let is_remark =
        |line: &[u8]| [&b"; "[..], b"sep=", b"\"sep="].iter().any(|start| line.starts_with(start));
    let worth = |number: &usize| {
        let titles =
            if is_remark(&lines[*number]) { Vec::new() } else { titles_in(&lines[*number]) };
        let known =
            titles.iter().filter(|title| binding.find(binding.name_of_title(title)).is_some());
        (
            BTreeSet::from_iter(known).len(),
            !lines[*number].starts_with(b"#") && titles.iter().any(|title| !title.is_empty()),
        )
    };
    (0..lines.len()).rev().max_by_key(worth).unwrap_or_default()
}

impl<R: BufRead> Table<R> {
    pub fn new(
        mut text: R,
        period: Option<Period>,
        binding: &mut Binding<'_>,
    ) -> Result<Self, Diagnostic> {
        let (mut lines, mut start) =
            (vec![Vec::new(); MOST_LINES_TO_TITLES], text.by_ref().take(LONGEST_ROW));
        for line in &mut lines {
            start.read_until(b'\n', line).map_err(|cause| binding.unreadable(&cause))?;
        }
        let above = line_of_titles(&lines, binding);
        let mut reader = reader_of(
            &lines[above],
            Cursor::new(lines[above..].concat()).chain(text).chain(END).take(LONGEST_ROW),
        );
        let (titles, mut fields, mut row) =
            (titles_in(&lines[above]), Fields::new(period), ByteRecord::new());
        fields.has_decimal_comma = delimiter_in(&lines[above]) != b',';
        reader.read_byte_record(&mut row).map_err(|cause| binding.unreadable(&cause))?;
        let role = |(position, title): (usize, &String)| {
            fields.role(
                title,
                title.eq_ignore_ascii_case("step") && titles[position + 1..].contains(title),
                binding,
            )
        };
        let roles: Result<_, _> = titles.iter().enumerate().map(role).collect();
        let roles = roles.map_err(|message| binding.error_at(above as u64 + 1, message))?;
        Ok(Table {
            reader,
            roles,
            fields,
            row,
            lines_above: above as u64,
            last_line: above as u64 + 1,
            has_ended: false,
        })
    }

    fn read_fields(&mut self, record: &mut Record, binding: &Binding<'_>) -> Result<(), String> {
        if std::mem::replace(&mut self.last_line, record.line) + 1 < record.line
            && self.roles.len() == 1
        {
            return Err("the blank line above may be a step or none; write `\"\"` for a step that is unobserved".to_owned());
        }
        let is_cut_short =
            self.roles.iter().skip(self.row.len()).any(|role| *role != Role::Ignored);
        if is_cut_short
            || self.row.iter().skip(self.roles.len()).any(|cell| !cell.trim_ascii().is_empty())
        {
            return Err(format!(
                "the log has {} columns, and this row has {}",
                self.roles.len(),
                self.row.len()
            ));
        }
        for (&role, cell) in
            self.roles.iter().zip(&self.row).filter(|(role, _)| **role != Role::Ignored)
        {
            let text = str::from_utf8(cell.trim_ascii()).or(Err("a cell is not valid UTF-8"))?;
            self.fields.read(role, text, record, binding)?;
        }
        self.fields.check_moment(record)
    }
}

impl<R: BufRead> Records for Table<R> {
    fn read(&mut self, record: &mut Record, binding: &mut Binding<'_>) -> Result<bool, Diagnostic> {
        let has_clock = self.roles.iter().any(|role| matches!(role, Role::Step | Role::Time(_)));
        // A spreadsheet may end with empty rows. Without a clock, such a row is an unobserved step.
        while !self.has_ended {
            let start = self.reader.position().line();
            self.reader.get_mut().set_limit(LONGEST_ROW);
            let is_read = self
                .reader
                .read_byte_record(&mut self.row)
                .map_err(|cause| binding.unreadable(&cause))?;
            self.has_ended = !is_read || self.row.as_slice() == END;
            if self.row.as_slice().ends_with(END) && !self.has_ended
                || self.reader.get_ref().limit() == 0
            {
                return Err(binding.error_at(self.lines_above + start, "a quotation that starts in this row has no end, or the row is longer than 16 MB"));
            } else if !has_clock || !self.row.as_slice().trim_ascii().is_empty() {
                break;
            }
        }
        if self.has_ended {
            return Ok(false);
        }
        (record.moment, record.line) =
            (Moment::Next, self.lines_above + self.reader.position().line() - 1);
        record.cells.resize(binding.bound.len(), None);
        self.read_fields(record, binding)
            .map_err(|message| binding.error_at(record.line, message))?;
        Ok(true)
    }
}
