//! The value of an attribute or element: entities replaced, and each part traced to its source.

use rustc_hash::FxHashMap;

use crate::base::{Diagnostics, FileId, Span};
use crate::lang::syntax::{Mistake, Range};

/// How much text the entities of one DOCTYPE may stand for, all uses together.
const MOST_ENTITY_BYTES: usize = 16 << 20;
const MOST_ENTITY_DEPTH: usize = 16;

#[derive(Clone, Debug)]
pub struct Text {
    pub value: String,
    origin: Span,
    /// Offsets in `value` and in the file from which the two run in parallel. Without any, every
    /// part of `value` is placed at `origin`.
    runs: Vec<(usize, usize)>,
}

impl Text {
    pub fn empty(origin: Span) -> Text {
        Text { value: String::new(), origin, runs: Vec::new() }
    }

    /// A value that is not spelled out in the source. Every error in it is reported at `span`.
    pub fn at(value: &str, span: Span) -> Text {
        Text { value: normalized(value), origin: span, runs: Vec::new() }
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
            if let Err(message) = entities.expand(name, &mut self.value, 0) {
                diagnostics.error(Span::new(self.origin.file, at, at + name.len() + 2), message);
            }
            at += name.len() + 2;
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
            return self.origin;
        }
        Span::new(self.origin.file, self.source_offset(range.start), self.source_offset(range.end))
    }

    pub fn span(&self) -> Span {
        self.span_of(&(0..self.value.len()))
    }

    pub fn report(&self, mistake: Mistake, diagnostics: &mut Diagnostics) {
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

/// The name in a leading `&name;`.
fn reference(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('&')?;
    let end = rest.find(|c: char| !c.is_alphanumeric() && !"#_-.".contains(c))?;
    (end > 0 && rest[end..].starts_with(';')).then(|| &rest[..end])
}

/// The internal entities of a DOCTYPE. External ones are never loaded.
#[derive(Default)]
pub struct Entities {
    values: FxHashMap<String, String>,
    spent: usize,
}

impl Entities {
    pub fn declared_in(doctype: &str) -> Entities {
        let declaration = |text: &str| {
            let (name, rest) = text.trim_start().split_once(char::is_whitespace)?;
            let rest = rest.trim_start();
            let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''))?;
            Some((name.to_owned(), rest[1..].split_once(quote)?.0.to_owned()))
        };
        let pieces = doctype.split("<!--").enumerate();
        let uncommented =
            pieces.map(
                |(i, piece)| {
                    if i == 0 { piece } else { piece.split_once("-->").map_or("", |p| p.1) }
                },
            );
        let declarations: Vec<_> = uncommented
            .flat_map(|piece| piece.split("<!ENTITY").skip(1))
            .filter_map(declaration)
            .collect();
        // In XML the first declaration of a name wins.
        Entities { values: declarations.into_iter().rev().collect(), spent: 0 }
    }

    fn expand(&mut self, name: &str, out: &mut String, depth: usize) -> Result<(), String> {
        let Some(value) = self.values.get(name) else {
            let written = format!("&{name};");
            let unknown = |_| {
                format!(
                    "`{written}` is not a character or an entity that this file defines; external entities are never loaded"
                )
            };
            out.push_str(&quick_xml::escape::unescape(&written).map_err(unknown)?);
            return Ok(());
        };
        self.spent += value.len() + 16;
        if self.spent > MOST_ENTITY_BYTES || depth > MOST_ENTITY_DEPTH {
            return Err(format!(
                "entities expand to over {} MB, or refer to themselves",
                MOST_ENTITY_BYTES >> 20
            ));
        }
        let value = value.clone();
        let mut rest = value.as_str();
        while let Some(c) = rest.chars().next() {
            if let Some(inner) = reference(rest) {
                self.expand(inner, out, depth + 1)?;
                rest = &rest[inner.len() + 2..];
            } else {
                out.push(c);
                rest = &rest[c.len_utf8()..];
            }
        }
        Ok(())
    }
}
