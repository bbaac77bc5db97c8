//! Reads the log of a device as a stream of *holds*: series of steps in which the same is observed.

mod binding;
mod json_lines;
mod line_ends;
mod period;
mod record;
mod table;
mod waveform;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

pub use binding::Binding;
use encoding_rs_io::DecodeReaderBytesBuilder;
pub use period::Period;
use record::{Moment, Record, Records};

use crate::base::{Diagnostic, Severity};
use crate::model::log::{Cell, LogColumn};

pub const LOG_EXTENSIONS: [&str; 5] = ["csv", "tsv", "jsonl", "ndjson", "vcd"];

#[derive(Clone, Debug, Default)]
pub struct LogSettings {
    /// The time of a step.
    pub period: Option<Period>,
    /// Pairs of a name in the log, and the one in the model.
    pub renames: Vec<(String, String)>,
}

/// Where a hold stands in its log.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub first_step: u64,
    pub steps: u64,
    first_row: u64,
    first_line: u64,
    /// Each of its steps counts as a row, and has a line of its own.
    has_rows: bool,
    has_lines: bool,
}

impl Position {
    pub fn end(self) -> u64 {
        self.first_step + self.steps
    }

    /// The row, from 0, and the line, from 1. A later step counts as its last.
    pub fn row_and_line(self, step: u64) -> [u64; 2] {
        let further = step.saturating_sub(self.first_step).min(self.steps - 1);
        [
            self.first_row + further * u64::from(self.has_rows),
            self.first_line + further * u64::from(self.has_lines),
        ]
    }
}

#[derive(Default)]
pub struct Hold {
    pub position: Position,
    /// In the order of [`Binding::bound`]. Those that are missing at the end are unobserved.
    pub cells: Vec<Cell>,
}

pub struct Log<'a> {
    records: Box<dyn Records + 'a>,
    pub binding: Binding<'a>,
    record: Record,
    /// The last hold, whose end is not known yet. It has no steps before the first record and after the last.
    open: Hold,
    /// The cells of the hold before it.
    previous: Vec<Cell>,
    rows: u64,
    /// All its columns are known from the start.
    pub has_titles: bool,
    pub has_values: bool,
    has_lost_a_pulse: bool,
}

impl<'a> Log<'a> {
    pub fn open(
        path: &Path,
        columns: &'a [LogColumn],
        settings: &'a LogSettings,
    ) -> Result<Self, Diagnostic> {
        let mut binding = Binding::new(path.display().to_string(), columns, &settings.renames);
        let file = File::open(path).map_err(|cause| binding.unreadable(&cause))?;
        let text = BufReader::with_capacity(
            1 << 16,
            line_ends::LineFeeds::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(file))
                .chain(&b"\n"[..]),
        );
        let records: Box<dyn Records> = match super::extension(path).as_str() {
            "vcd" => Box::new(waveform::Waveform::new(text, settings.period, &mut binding)?),
            "jsonl" | "ndjson" | "json" => {
                Box::new(json_lines::JsonLines::new(text, settings.period))
            }
            _ => Box::new(table::Table::new(text, settings.period, &mut binding)?),
        };
        let has_titles = records.has_titles();
        let (record, open, previous) = Default::default();
        Ok(Log {
            records,
            binding,
            record,
            open,
            previous,
            rows: 0,
            has_titles,
            has_values: false,
            has_lost_a_pulse: false,
        })
    }

    /// Of several samples in one step, lets the last count that has a value.
    fn resample(&mut self) {
        if self.previous.is_empty() {
            self.previous.clone_from(&self.open.cells);
        }
        self.record
            .cells
            .iter_mut()
            .zip(&self.open.cells)
            .for_each(|(later, earlier)| *later = later.or(*earlier));
        (self.open.position.first_row, self.open.position.first_line) =
            (self.rows - 1, self.record.line);
        let values = self.previous.iter().zip(&self.open.cells).zip(&self.record.cells);
        let lost = values
            .map(|((before, between), after)| {
                before.is_some() && between.is_some() && before == after && before != between
            })
            .position(|is_lost| is_lost);
        if let Some(column) = lost.filter(|_| !std::mem::replace(&mut self.has_lost_a_pulse, true))
        {
            let message = format!(
                "`{}` changes and changes back within one step, which is not seen",
                self.binding.column(column).name
            );
            let warning = Diagnostic {
                severity: Severity::Warning,
                ..self.binding.error_at(self.record.line, message)
            };
            self.binding.warnings.push(warning);
        }
        std::mem::swap(&mut self.open.cells, &mut self.record.cells);
    }

    /// Fills in `hold`, and says whether there was one more.
    pub fn read(&mut self, hold: &mut Hold) -> Result<bool, Diagnostic> {
        while self.records.read(&mut self.record, &mut self.binding)? {
            let (moment, line, open) = (self.record.moment, self.record.line, self.open.position);
            self.has_values = self.has_values || self.record.cells.iter().any(Option::is_some);
            self.rows += 1;
            let step = match moment {
                Moment::Next
                    if open.has_lines
                        && open.first_line + open.steps == line
                        && self.open.cells == self.record.cells =>
                {
                    self.open.position.steps += 1;
                    continue;
                }
                Moment::Next => open.end(),
                Moment::Time(step) if step + 1 == open.end() => {
                    self.resample();
                    continue;
                }
                Moment::Step(step) | Moment::Time(step) | Moment::Sample(step)
                    if step >= open.end() =>
                {
                    step
                }
                _ => {
                    let message = format!(
                        "this row is not later than the one before, which is at step {}",
                        open.end() - 1
                    );
                    return Err(self.binding.error_at(line, message));
                }
            };
            let (is_sample, has_lines) =
                (matches!(moment, Moment::Sample(_)), matches!(moment, Moment::Next));
            let first_row = if is_sample { step } else { self.rows - 1 };
            self.open.position = Position {
                first_step: step,
                steps: 1,
                first_row,
                first_line: line,
                has_rows: is_sample || has_lines,
                has_lines,
            };
            // Nothing is known of the steps before the first row.
            hold.position = Position {
                steps: step - open.first_step,
                first_line: if open.steps == 0 { line } else { open.first_line },
                ..open
            };
            if !has_lines {
                self.previous.clone_from(&self.open.cells);
            }
            std::mem::swap(&mut hold.cells, &mut self.open.cells);
            std::mem::swap(&mut self.open.cells, &mut self.record.cells);
            if hold.position.steps > 0 {
                return Ok(true);
            }
        }
        *hold = std::mem::take(&mut self.open);
        Ok(hold.position.steps > 0)
    }
}
