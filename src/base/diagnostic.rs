//! Errors and warnings about a user's file, as plain data.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::source::{Location, Sources, Span};

/// More messages than this are counted, not shown.
const MOST_SHOWN: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Severity {
    Error,
    Warning,
    /// An assumption that a reader made where the input is ambiguous.
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        ["error", "warning", "note"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub place: Option<Box<Location>>,
    pub help: Option<String>,
    /// The message itself says which file it is about, so a report need not add that.
    #[serde(default)]
    pub names_file: bool,
}

impl Diagnostic {
    pub fn new(
        severity: Severity,
        message: impl Into<String>,
        place: Option<Location>,
    ) -> Diagnostic {
        Diagnostic {
            severity,
            message: message.into(),
            place: place.map(Box::new),
            help: None,
            names_file: false,
        }
    }

    pub fn error(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, message, None)
    }

    /// An error about a file as a whole, whose message names that file.
    pub fn about_file(message: impl Into<String>) -> Diagnostic {
        Diagnostic { names_file: true, ..Diagnostic::error(message) }
    }

    pub fn with_help(self, help: Option<String>) -> Diagnostic {
        Diagnostic { help, ..self }
    }
}

/// Collects the messages about one model. Only the first error and the first warning at a span are
/// kept, so a mistake in the body of a `<for>` is reported once and not for each iteration.
#[derive(Default)]
pub struct Diagnostics {
    shown: Vec<(Option<Span>, Diagnostic)>,
    seen: FxHashSet<(Span, Severity)>,
    errors: usize,
    warnings: usize,
    notes: FxHashSet<String>,
    /// The names that a declaration with a syntax error may have declared.
    excused: FxHashSet<String>,
    /// While a reader only tries out what a name may mean, it reports nothing.
    pub is_muted: bool,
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
        let message = message.into();
        if !self.is_muted && !self.is_excused(&message) && self.seen.insert((span, Severity::Error))
        {
            self.errors += 1;
            if self.errors <= MOST_SHOWN {
                self.shown.push((Some(span), Diagnostic::error(message).with_help(help())));
            }
        }
    }

    /// Drops later errors about `names`, which would follow from one that has been reported.
    pub fn excuse<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        if self.has_errors() {
            self.excused.extend(names.into_iter().map(str::to_owned));
        }
    }

    fn is_excused(&self, message: &str) -> bool {
        let names = message.split('`').skip(1).step_by(2);
        !self.excused.is_empty()
            && !message.starts_with("expected")
            && names.flat_map(|name| name.split(['.', '['])).any(|name| self.excused.contains(name))
    }

    /// An error about a file as a whole, such as that it cannot be read. `message` names the file.
    pub fn error_without_place(&mut self, message: impl Into<String>) {
        self.errors += 1;
        self.shown.push((None, Diagnostic::about_file(message)));
    }

    pub fn warning(&mut self, span: Span, message: impl Into<String>) {
        if !self.is_muted
            && self.warnings < MOST_SHOWN
            && self.seen.insert((span, Severity::Warning))
        {
            self.warnings += 1;
            self.shown.push((Some(span), Diagnostic::new(Severity::Warning, message, None)));
        }
    }

    /// A note with the same text as an earlier one is dropped.
    pub fn note(&mut self, span: Span, message: String) {
        if self.notes.insert(message.clone()) {
            self.shown.push((Some(span), Diagnostic::new(Severity::Note, message, None)));
        }
    }

    /// All messages, in the order of their spans.
    pub fn into_spanned(mut self) -> Vec<(Option<Span>, Diagnostic)> {
        self.shown.sort_by_key(|(span, _)| *span);
        let hidden = self.errors.saturating_sub(MOST_SHOWN);
        let more = (hidden > 0).then(|| Diagnostic::error(format!("and {hidden} more errors")));
        self.shown.extend(more.map(|more| (None, more)));
        self.shown
    }

    pub fn into_errors(self) -> impl Iterator<Item = (Option<Span>, Diagnostic)> {
        self.into_spanned().into_iter().filter(|(_, message)| message.severity == Severity::Error)
    }

    /// All messages, in the order of their places.
    pub fn finish(self, sources: &Sources) -> Vec<Diagnostic> {
        let placed = |(span, diagnostic): (Option<Span>, Diagnostic)| Diagnostic {
            place: span.map(|span| Box::new(sources.locate(span))),
            ..diagnostic
        };
        self.into_spanned().into_iter().map(placed).collect()
    }
}
