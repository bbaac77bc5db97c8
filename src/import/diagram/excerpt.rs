//! Pieces of a diagram's text that know where they stand in the file.
//!
//! The readers rewrite text before they take it apart: they drop markup, join continued lines and
//! replace entities. An [`Excerpt`] survives that, so a message can still mark the name it is about.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::base::{FileId, Span};

/// A longer source is not searched for the parts of its rewritten text, which takes quadratic time.
const LONGEST_SEARCHED: usize = 2000;

/// A text, and the span of the source that it was made from.
#[derive(Clone, Copy)]
pub struct Excerpt<'a> {
    pub text: &'a str,
    pub span: Span,
    file_text: &'a str,
    /// Whether `text` equals the source at `span`.
    is_verbatim: bool,
}

impl<'a> Excerpt<'a> {
    pub fn of_file(file: FileId, text: &'a str) -> Excerpt<'a> {
        Excerpt { text, span: Span::new(file, 0, text.len()), file_text: text, is_verbatim: true }
    }

    /// For parsing a phrase further. All its parts keep its span.
    pub fn of_phrase(phrase: &'a Phrase) -> Excerpt<'a> {
        Excerpt { text: &phrase.text, span: phrase.span, file_text: "", is_verbatim: false }
    }

    fn source(self) -> &'a str {
        self.file_text.get(self.span.start as usize..self.span.end as usize).unwrap_or_default()
    }

    /// `text`, made from the source at `span` in the same file.
    pub fn at(self, span: Span, text: &'a str) -> Excerpt<'a> {
        let excerpt = Excerpt { text, span, ..self };
        Excerpt { is_verbatim: text == excerpt.source(), ..excerpt }
    }

    /// `text`, made from the same source.
    pub fn rewritten(self, text: &'a str) -> Excerpt<'a> {
        self.at(self.span, text)
    }

    /// Narrows to `part`, which is a slice of `self.text`.
    ///
    /// In rewritten text, the n-th occurrence of `part` is taken to be its n-th occurrence in the
    /// source. If the source has none, the span stays as wide as it is.
    pub fn part(self, part: &'a str) -> Excerpt<'a> {
        let offset = part.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        let before = self.text.get(..offset).filter(|_| offset + part.len() <= self.text.len());
        let in_source = match before {
            Some(_) if self.is_verbatim => Some(offset),
            Some(before) if self.source().len() <= LONGEST_SEARCHED => self
                .source()
                .match_indices(part)
                .nth(before.matches(part).count())
                .map(|(at, _)| at),
            _ => None,
        };
        let span = in_source.map_or(self.span, |at| {
            let start = self.span.start as usize + at;
            Span::new(self.span.file, start, start + part.len())
        });
        Excerpt { text: part, span, is_verbatim: in_source.is_some(), ..self }
    }

    pub fn trim(self) -> Excerpt<'a> {
        self.part(self.text.trim())
    }

    pub fn phrase(self) -> Phrase {
        Phrase::new(self.text, self.span)
    }
}

/// An event, condition, effect or name, and where it is written. Two are equal if their texts are,
/// so conditions simplify and effects merge wherever they stand.
#[derive(Clone, Debug)]
pub struct Phrase {
    pub text: String,
    pub span: Span,
}

impl Phrase {
    pub fn new(text: impl Into<String>, span: Span) -> Phrase {
        Phrase { text: text.into(), span }
    }
}

impl PartialEq for Phrase {
    fn eq(&self, other: &Phrase) -> bool {
        self.text == other.text
    }
}

impl Eq for Phrase {}

impl Ord for Phrase {
    fn cmp(&self, other: &Phrase) -> Ordering {
        self.text.cmp(&other.text)
    }
}

impl PartialOrd for Phrase {
    fn partial_cmp(&self, other: &Phrase) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Phrase {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
