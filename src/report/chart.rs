//! A run as a sequence chart in text.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use super::outline::Outline;
use super::style::{FAINT, STRONG, clipped, paint, sanitized};
use super::table::{trace_table, waiting_lines};
use crate::export::sequence_chart::{Event, SequenceChart};
use crate::model::Network;
use crate::model::semantics::Trace;

/// A longer run is shown by its two ends.
const MOST_STEPS: usize = 1000;
const LONGEST_LABEL: usize = 60;
/// What an arrow needs beside its label: `├─ `, ` ─▶`.
const ARROW_WIDTH: usize = 6;

/// As a chart if `charted` has its machines, and else as a table.
pub fn run_text(trace: &Trace, charted: Option<&Network>, indent: usize) -> String {
    charted.map_or_else(|| trace_table(trace, indent), |model| chart_text(model, trace, indent))
}

fn label(text: &str) -> String {
    sanitized(&clipped(text, LONGEST_LABEL))
}

/// An arrow from a lifeline to itself is written like a note.
fn as_note(event: &Event) -> Option<(usize, String)> {
    match event {
        Event::Note { at, text } => Some((*at, format!("● {}", label(text)))),
        Event::Arrow { from, to, text, .. } => {
            (from == to).then(|| (*to, format!("↺ {}", label(text))))
        }
    }
}

/// By lifeline, the distance to the next. That of a lifeline without events is 0, which hides it.
struct Spacing(Vec<usize>);

impl Spacing {
    fn of(chart: &SequenceChart) -> Spacing {
        let (mut widths, mut arrows) = (vec![0; chart.lifelines.len()], Vec::new());
        let mut make_room = |at: usize, text: &str| {
            widths[at] = widths[at].max(text.width().max(label(&chart.lifelines[at].1).width()) + 2)
        };
        for event in chart.steps.values().flatten() {
            match (as_note(event), event) {
                (Some((at, text)), _) => make_room(at, &text),
                (None, &Event::Arrow { from, to, ref text, .. }) => {
                    [from, to].into_iter().for_each(|at| make_room(at, ""));
                    arrows.push((from.min(to)..from.max(to), label(text).width() + ARROW_WIDTH));
                }
                _ => {}
            }
        }
        for (at, text) in chart.start.iter().filter_map(as_note) {
            if widths[at] > 0 || chart.steps.is_empty() {
                let name = label(&chart.lifelines[at].1);
                widths[at] = widths[at].max(text.width().max(name.width()) + 2);
            }
        }
        arrows.sort_by_key(|(span, _)| span.len());
        for (span, width) in arrows {
            widths[span.start] += width.saturating_sub(widths[span.clone()].iter().sum());
        }
        Spacing(widths)
    }

    /// `cells` replace the lifelines at their positions, and each may cover several.
    fn line(&self, cells: &[(usize, String)]) -> String {
        let (mut line, mut width, mut column) = (String::new(), 0, 0);
        for (at, &distance) in self.0.iter().enumerate() {
            if distance > 0 && width <= column {
                let cell = cells.iter().find(|cell| cell.0 == at).map_or("│", |cell| &cell.1);
                line.extend(std::iter::repeat_n(" ", column - width).chain([cell]));
                width = column + cell.width();
            }
            column += distance;
        }
        line
    }

    fn arrow(&self, from: usize, to: usize, text: &str) -> String {
        let (span, text) = (from.min(to)..from.max(to), label(text));
        let length: usize = self.0[span.clone()].iter().sum();
        let shaft = "─".repeat(length + 1 - ARROW_WIDTH - text.width());
        let arrow = match from < to {
            true => format!("├─ {text} {shaft}▶"),
            false => format!("│◀{shaft} {text} ─┤"),
        };
        self.line(&[(span.start, arrow)])
    }

    /// Notes that follow each other share a line.
    fn lines(&self, events: &[Event]) -> Vec<String> {
        let are_notes =
            |a: &Event, b: &Event| matches!((a, b), (Event::Note { .. }, Event::Note { .. }));
        let line = |events: &[Event]| match &events[0] {
            Event::Arrow { from, to, text, .. } if from != to => self.arrow(*from, *to, text),
            _ => self.line(&Vec::from_iter(events.iter().filter_map(as_note))),
        };
        events.chunk_by(are_notes).map(line).collect()
    }
}

fn chart_text(model: &Network, trace: &Trace, indent: usize) -> String {
    let outline = Outline::of(trace);
    let (trace, steps, rows) = (&*outline.trace, &outline.steps, &outline.rows);
    let left_out = MOST_STEPS / 2..rows.len().saturating_sub(MOST_STEPS / 2);
    let shown = || rows.iter().enumerate().filter(|(place, _)| !left_out.contains(place));
    let chart = SequenceChart::of(model, trace, shown().map(|(_, row)| row.entry));
    let (spacing, margin) = (Spacing::of(&chart), " ".repeat(indent));
    let digits = steps[steps.len() - 1].to_string().len().max("step".len());
    let names = Vec::from_iter(chart.lifelines.iter().map(|(_, name)| label(name)).enumerate());
    let titles = format!("{:>digits$}  {}", "step", spacing.line(&names));
    let mut out = format!("{margin}{}\n", paint(STRONG, &titles));
    let numbered = |number: String, events: &[Event]| {
        let numbers = std::iter::once(number).chain(std::iter::repeat(String::new()));
        let lines = numbers.zip(spacing.lines(events));
        String::from_iter(
            lines.map(|(number, line)| format!("{margin}{number:>digits$}  {line}\n")),
        )
    };
    let remark = |text: &str| format!("{margin}{}\n", paint(FAINT, &sanitized(text)));
    out += &numbered(String::new(), &chart.start);
    for (place, row) in shown() {
        if place == left_out.end && !left_out.is_empty() {
            let count = steps[row.entry] - steps[rows[left_out.start].entry];
            out += &remark(&format!("… {count} steps left out; --format json has them all"));
        }
        out.extend((trace.loop_to == Some(row.entry)).then(|| remark("┌▶ the loop starts here")));
        let events = chart.steps.get(&row.entry);
        out.extend(events.map(|events| numbered(steps[row.entry].to_string(), events)));
        out.extend(outline.folds_after(row).iter().map(|fold| remark(&format!("… {fold}"))));
    }
    if let Some(start) = trace.loop_to {
        _ = writeln!(out, "{margin}└─ loop: back to step {}, for ever", steps[start]);
    }
    out + &waiting_lines(trace, &margin)
}
