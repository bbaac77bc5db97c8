//! Turns the comments of `.csm` into descriptions and trivia.

use super::grammar::{Rule, Token, tokens};
use crate::base::{FileId, Span};
use crate::lang::xml::{Element, Text, Trivia, TriviaPosition};

/// The comments and empty lines that have been met since the last declaration.
#[derive(Default)]
pub struct PendingComments {
    trivia: Vec<Trivia>,
    description: Option<(Span, String)>,
    /// Whether the last of `trivia` is a `//` comment that the next line may go on with.
    is_open: bool,
}

pub fn description_in(comment: &str) -> Option<&str> {
    comment.strip_prefix("///").filter(|rest| !rest.starts_with('/')).map(str::trim)
}

fn content(comment: &str) -> String {
    let inside = match comment.strip_prefix("/*") {
        Some(rest) => rest.strip_suffix("*/").unwrap_or(rest),
        None => comment.strip_prefix("/// ").unwrap_or(&comment["//".len()..]),
    };
    inside.trim_end().to_owned()
}

fn described(element: &mut Element, span: Span, description: &str) {
    let earlier = element.value("description").map(|earlier| format!("{earlier}\n"));
    element.set("description", Text::at(&(earlier.unwrap_or_default() + description), span));
}

impl PendingComments {
    pub fn push_empty_line(&mut self) {
        self.is_open = false;
        self.trivia.push(Trivia { position: TriviaPosition::Before, comment: None });
    }

    pub fn push(&mut self, comment: Token<'_>, file: FileId) {
        let was_open = std::mem::replace(&mut self.is_open, false);
        if let Some(line) = description_in(comment.text) {
            let span = Span::new(file, comment.start, comment.end());
            let (_, lines) = self.description.get_or_insert((span, String::new()));
            return lines.extend([line, "\n"]);
        }
        self.is_open = comment.text.starts_with("//");
        let last = self.trivia.last_mut().and_then(|last| last.comment.as_mut());
        match last.filter(|_| was_open && self.is_open) {
            Some(lines) => lines.extend(["\n", &content(comment.text)]),
            None => self.trivia.push(Trivia {
                position: TriviaPosition::Before,
                comment: Some(content(comment.text)),
            }),
        }
    }

    pub fn put_before(&mut self, element: &mut Element) {
        let PendingComments { trivia, description, .. } = std::mem::take(self);
        element.trivia.splice(..0, trivia);
        if let Some((span, lines)) = description {
            described(element, span, &lines);
        }
    }

    /// A description that describes nothing is kept as a comment.
    pub fn put_at_end(self, parent: &mut Element) {
        let description = self.description.map(|(_, lines)| Some(lines));
        let comments = self.trivia.into_iter().map(|trivia| trivia.comment).chain(description);
        let position = TriviaPosition::AtEnd;
        parent.trivia.extend(comments.map(|comment| Trivia { position, comment }));
    }
}

/// For a comment on the line where `element` ends.
pub fn put_beside(element: &mut Element, comment: Token<'_>, file: FileId) {
    match description_in(comment.text) {
        Some(line) => described(element, Span::new(file, comment.start, comment.end()), line),
        None => element.trivia.push(Trivia {
            position: TriviaPosition::Beside,
            comment: Some(content(comment.text)),
        }),
    }
}

/// `text` with spaces in the place of its comments, which are added to `trivia`.
pub fn without_comments(text: &str, trivia: &mut Vec<Trivia>) -> String {
    let mut blanked = text.to_owned();
    if text.contains("//") || text.contains("/*") {
        for comment in tokens(text).into_iter().filter(|token| token.kind == Rule::comment) {
            blanked.replace_range(comment.range(), &" ".repeat(comment.text.len()));
            let comment = Some(content(comment.text));
            trivia.push(Trivia { position: TriviaPosition::Before, comment });
        }
    }
    blanked
}
