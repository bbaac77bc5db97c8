//! The value of an attribute or element: entities replaced, and each part traced to its source.

use super::entities::{Entities, reference};
use crate::base::{Diagnostics, FileId, Span};
use crate::lang::syntax::{Range, TextError};

#[derive(Clone, Debug)]
pub struct Text {
    pub value: String,
    origin: Span,
    /// Offsets in `value` and in the file from which the two run in parallel. Without any, every
    /// part of `value` is placed at `origin`.
    runs: Vec<(usize, usize)>,
    /// In a value without runs, the ranges that have a span of their own, in ascending order.
    parts: Vec<(Range, Span)>,
}

impl Text {
    pub fn empty(origin: Span) -> Text {
        Text { value: String::new(), origin, runs: Vec::new(), parts: Vec::new() }
    }

    /// A value that is not spelled out in the source. Every error in it is reported at `span`.
    pub fn at(value: &str, span: Span) -> Text {
        Text { value: normalized(value), origin: span, runs: Vec::new(), parts: Vec::new() }
    }

    /// Gives the names in a value from [`Text::at`] spans of their own. `parts` lists them in the
    /// order in which they occur in it.
    pub fn with_parts(mut self, parts: impl IntoIterator<Item = (impl AsRef<str>, Span)>) -> Text {
        let mut end = 0;
        for (part, span) in parts {
            if let Some(gap) = self.value[end..].find(part.as_ref()) {
                let start = end + gap;
                end = start + part.as_ref().len();
                self.parts.push((start..end, span));
            }
        }
        self
    }

    /// A value that stands in `file` as it is, from `offset` on.
    pub fn verbatim(value: &str, file: FileId, offset: usize) -> Text {
        let mut text = Text::empty(Span::new(file, offset, offset));
        text.push(value, offset);
        text
    }

    /// Appends `part`, which stands for the source from `source_offset` on.
    pub fn push(&mut self, part: &str, source_offset: usize) {
        self.runs.push((self.value.len(), source_offset));
        self.value.push_str(part);
    }

    /// Appends a new line and `other`, which is from the same file. Returns the offset of `other`.
    pub fn append(&mut self, other: &Text) -> usize {
        self.value.push('\n');
        let start = self.value.len();
        if !self.runs.is_empty() {
            self.runs
                .extend(other.runs.iter().map(|&(in_value, in_file)| (start + in_value, in_file)));
        }
        self.value.push_str(&other.value);
        start
    }

    /// Appends `source[range]` with its references expanded. A raw `&` or `<` is kept, with a warning.
    pub fn push_escaped(
        &mut self,
        source: &str,
        range: Range,
        entities: &mut Entities,
        diagnostics: &mut Diagnostics,
    ) {
        let mut at = range.start;
        let mut warned = false;
        while let Some(found) = source[at..range.end].find(['&', '<']) {
            self.push(&source[at..at + found], at);
            at += found;
            let Some(name) = reference(&source[at..range.end]) else {
                if !std::mem::replace(&mut warned, true) {
                    let (raw, escaped) =
                        if source[at..].starts_with('&') { ("&", "&amp;") } else { ("<", "&lt;") };
                    let message =
                        format!("a raw `{raw}` is not XML; other tools will want `{escaped}`");
                    diagnostics.warning(Span::new(self.origin.file, at, at + 1), message);
                }
                self.push(&source[at..=at], at);
                at += 1;
                continue;
            };
            self.push("", at);
            let end = at + name.len() + "&;".len();
            match entities.expand(&source[at..end]) {
                Ok(replacement) => self.value.push_str(&replacement),
                Err(error) => {
                    diagnostics.error(Span::new(self.origin.file, at, end), error.to_string())
                }
            }
            at = end;
        }
        self.push(&source[at..range.end], at);
    }

    pub fn trim(&mut self) {
        self.value.truncate(self.value.trim_end().len());
        let blank = self.value.len() - self.value.trim_start().len();
        if blank > 0 {
            let first = (0, self.source_offset(blank));
            let later = self
                .runs
                .iter()
                .filter(|run| run.0 > blank)
                .map(|&(in_value, in_file)| (in_value - blank, in_file));
            self.runs = std::iter::once(first).chain(later).collect();
            self.value.drain(..blank);
        }
    }

    fn source_offset(&self, offset: usize) -> usize {
        match self.runs[..self.runs.partition_point(|run| run.0 <= offset)].last() {
            Some((in_value, in_file)) => in_file + offset - in_value,
            None => self.origin.start as usize,
        }
    }

    pub fn span_of(&self, range: &Range) -> Span {
        if self.runs.is_empty() {
            let earlier = self.parts.partition_point(|(part, _)| part.start <= range.start);
            let around = self.parts[..earlier].last().filter(|(part, _)| range.end <= part.end);
            return around.map_or(self.origin, |&(_, span)| span);
        }
        Span::new(self.origin.file, self.source_offset(range.start), self.source_offset(range.end))
    }

    pub fn span(&self) -> Span {
        self.span_of(&(0..self.value.len()))
    }

    pub fn report(&self, mistake: TextError, diagnostics: &mut Diagnostics) {
        diagnostics.error_with_help(self.span_of(&mistake.range), mistake.message, || mistake.help);
    }
}

/// Whether `c` is a control character, which no value that csmv writes may hold.
pub(super) fn is_forbidden(c: char) -> bool {
    c.is_control() && !c.is_whitespace()
}

/// `value` as it would come back from being written and parsed: trimmed, without control characters.
pub fn normalized(value: &str) -> String {
    value.replace(is_forbidden, "").trim().to_owned()
}

/// `text` with each run of white space replaced by one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The lines of `text`, without the indentation that all but the first have in common.
pub fn dedented(text: &str) -> Vec<String> {
    let margin = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let later = text.lines().skip(1).filter(|line| !line.trim().is_empty());
    let common = later.map(margin).min().unwrap_or(0);
    let cut = |(number, line): (usize, &str)| {
        let blanks = if number == 0 { margin(line) } else { common.min(margin(line)) };
        line[blanks..].trim_end().to_owned()
    };
    text.lines().enumerate().map(cut).collect()
}

/// The lines of a comment, without the empty ones around them. There is at least one.
pub fn comment_lines(comment: &str) -> Vec<String> {
    let lines = dedented(comment).join("\n");
    lines.trim_matches('\n').split('\n').map(str::to_owned).collect()
}
