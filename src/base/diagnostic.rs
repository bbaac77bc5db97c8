//! Errors and warnings about a user's file, as plain data.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Sources, Span};

/// More messages than this are counted, not shown.
const MOST_SHOWN: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Severity {
    Error,
    Warning,
    /// What a reader has assumed.
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        ["error", "warning", "note"][self as usize]
    }
}

/// A span with all that is needed to show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub excerpt: String,
    pub marked: std::ops::Range<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub place: Option<Box<Place>>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, message: impl Into<String>, place: Option<Place>) -> Diagnostic {
        Diagnostic { severity, message: message.into(), place: place.map(Box::new), help: None }
    }

    pub fn error(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, message, None)
    }

    pub fn with_help(self, help: Option<String>) -> Diagnostic {
        Diagnostic { help, ..self }
    }
}

/// Collects the messages about one model. A place inside a loop is reported once.
#[derive(Default)]
pub struct Diagnostics {
    shown: Vec<(Option<Span>, Diagnostic)>,
    seen: FxHashSet<(Span, Severity)>,
    errors: usize,
    warnings: usize,
    notes: FxHashSet<String>,
}

impl Diagnostics {
    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>) {
        self.error_with_help(span, message, || None);
    }

    /// `help` runs only for a message that will be shown, since finding a near name is slow.
    pub fn error_with_help(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: impl FnOnce() -> Option<String>,
    ) {
        if self.seen.insert((span, Severity::Error)) {
            self.errors += 1;
            if self.errors <= MOST_SHOWN {
                self.shown.push((Some(span), Diagnostic::error(message).with_help(help())));
            }
        }
    }

    pub fn error_without_place(&mut self, message: impl Into<String>) {
        self.errors += 1;
        self.shown.push((None, Diagnostic::error(message)));
    }

    pub fn warning(&mut self, span: Span, message: impl Into<String>) {
        if self.warnings < MOST_SHOWN && self.seen.insert((span, Severity::Warning)) {
            self.warnings += 1;
            self.shown.push((Some(span), Diagnostic::new(Severity::Warning, message, None)));
        }
    }

    /// The same words are noted once.
    pub fn note(&mut self, span: Span, message: String) {
        if self.notes.insert(message.clone()) {
            self.shown.push((Some(span), Diagnostic::new(Severity::Note, message, None)));
        }
    }

    /// All messages, in the order of their places.
    pub fn finish(mut self, sources: &Sources) -> Vec<Diagnostic> {
        self.shown.sort_by_key(|(span, _)| *span);
        let placed = |(span, diagnostic): (Option<Span>, Diagnostic)| Diagnostic {
            place: span.map(|span| Box::new(sources.locate(span))),
            ..diagnostic
        };
        let hidden = self.errors.saturating_sub(MOST_SHOWN);
        let more = (hidden > 0).then(|| Diagnostic::error(format!("and {hidden} more errors")));
        self.shown.into_iter().map(placed).chain(more).collect()
    }
}

/// A question that offers the candidate most like `name`.
pub fn nearest<S: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    offer(name, candidates).map(|(_, text)| text)
}

/// The same, if that candidate is only a slip of the finger away.
pub fn near_miss<S: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    offer(name, candidates).and_then(|(is_near, text)| is_near.then_some(text))
}

fn offer<S: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<(bool, String)> {
    // The distance takes quadratic time, so very long names are compared by their beginnings.
    let folded = |text: &str| text.chars().take(80).collect::<String>().to_lowercase();
    let wanted = folded(name);
    let scored = candidates.into_iter().take(20_000).map(|candidate| {
        let candidate = candidate.as_ref();
        (strsim::osa_distance(&wanted, &folded(candidate)), candidate.to_owned())
    });
    let (distance, best) = scored.filter(|own| !own.1.is_empty()).min()?;
    let is_near = distance <= wanted.len().div_ceil(3);
    Some((
        is_near,
        if is_near {
            format!("did you mean `{best}`?")
        } else {
            format!("the nearest name is `{best}`")
        },
    ))
}
