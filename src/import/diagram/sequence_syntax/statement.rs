//! The statements that both notations for sequence diagrams have, and the text that they are parsed
//! from.

use pest::RuleType;
use pest::iterators::Pair;

use crate::base::Span;
use crate::import::diagram::excerpt::{Excerpt, Phrase};

pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
    /// Whether it stands level with the statement before it, as PlantUML's `&` says.
    pub is_level: bool,
}

pub enum StatementKind {
    Message(Message),
    /// The start of a fragment. The keyword is in lower case.
    Opening {
        keyword: String,
        argument: String,
    },
    /// The start of a fragment's next part.
    Divider {
        keyword: String,
        argument: String,
    },
    Closing,
    /// A note or a space. It takes a row of the picture, and means nothing.
    Illustration,
    /// A time between two messages.
    Duration,
    /// With the name of the construct.
    Refused(String),
    Unknown,
}

#[derive(Default)]
pub struct Message {
    pub label: Option<Phrase>,
    pub is_lost: bool,
    pub is_two_way: bool,
    pub is_hidden: bool,
    /// Whether `%%` follows the label, which Mermaid draws as a part of it.
    pub has_remark: bool,
}

/// The lines of a diagram, with spaces between them so that each keeps its distance from the first.
pub struct JoinedLines {
    pub text: String,
    start: Span,
}

impl JoinedLines {
    pub fn new(lines: &[Excerpt<'_>]) -> JoinedLines {
        let start = lines.first().map(|line| line.span).unwrap_or_default();
        let mut text = String::new();
        for line in lines {
            let offset = line.span.start.saturating_sub(start.start) as usize;
            text += &" ".repeat(offset.saturating_sub(text.len()));
            text += line.text;
            text.push('\n');
        }
        text.pop();
        JoinedLines { text, start }
    }

    /// The span of the first `length` bytes of `pair`.
    fn span(&self, pair: &Pair<'_, impl RuleType>, length: usize) -> Span {
        let start = self.start.start as usize + pair.as_span().start();
        Span::new(self.start.file, start, start + length)
    }

    pub fn phrase(&self, pair: &Pair<'_, impl RuleType>) -> Phrase {
        let text = pair.as_str().trim_end();
        Phrase::new(text, self.span(pair, text.len()))
    }

    /// A statement that is reported at the first line of `pair`.
    pub fn statement(&self, pair: &Pair<'_, impl RuleType>, kind: StatementKind) -> Statement {
        let first_line = pair.as_str().lines().next().unwrap_or_default().trim_end();
        Statement { kind, span: self.span(pair, first_line.len()), is_level: false }
    }

    /// For a comment or a block that is still open where the text ends.
    pub fn unclosed(&self, pair: &Pair<'_, impl RuleType>) -> Statement {
        self.statement(pair, StatementKind::Refused("a block that never ends".to_owned()))
    }
}

/// The first `rule` within `pair`.
pub fn part<'i, R: RuleType>(pair: &Pair<'i, R>, rule: R) -> Option<Pair<'i, R>> {
    pair.clone().into_inner().flatten().find(|inner| inner.as_rule() == rule)
}

/// The text of the first `rule` within `pair`, in lower case.
pub fn lower_case<R: RuleType>(pair: &Pair<'_, R>, rule: R) -> String {
    part(pair, rule).map(|part| part.as_str().trim().to_lowercase()).unwrap_or_default()
}

pub fn text_of<R: RuleType>(pair: &Pair<'_, R>, rule: R) -> String {
    part(pair, rule).map(|part| part.as_str().trim().to_owned()).unwrap_or_default()
}
