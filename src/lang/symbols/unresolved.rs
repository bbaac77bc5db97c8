//! Finds the places where a word is written and the reader has not said what it means. They are in
//! expressions that have errors, or that make no sense without the arguments of a template.

use super::kind::SymbolKind;
use super::table::SymbolTable;
use super::words::{is_in_a_word, span_at};
use crate::base::Span;
use crate::lang::syntax::Range;

/// Each of these is a name unless an operand follows it.
const OPERATORS: &str = "A E X F G U W R S Y O H AX AF AG EX EF EG and or not forall exists in where at mu nu from \
                         of set queue array var case return else";

/// Whether `word` is a part of the syntax, by the text that follows it.
fn is_syntax(word: &str, kind: SymbolKind, after: &str) -> bool {
    let after = after.trim_start();
    let is_call =
        after.starts_with('(') && !matches!(kind, SymbolKind::Function | SymbolKind::Type);
    let takes_an_operand = match after.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((inside, rest)) => {
            inside.contains("..")
                || inside.split_whitespace().any(|word| ["U", "W", "R"].contains(&word))
                || rest.trim_start().starts_with("of ")
        }
        None => {
            !after.starts_with("!=")
                && after.starts_with(|c| is_in_a_word(c) || "(!~¬'{@".contains(c))
        }
    };
    is_call || takes_an_operand && OPERATORS.split_whitespace().any(|operator| operator == word)
}

fn comments(code: &str) -> Vec<Range> {
    let (mut comments, mut at) = (Vec::new(), 0);
    while let Some(start) = code[at..].find(['/', '\'']).map(|gap| at + gap) {
        let delimiters = [["//", "\n"], ["/*", "*/"], ["'", "'"], ["/", ""]];
        let Some([open, close]) =
            delimiters.into_iter().find(|pair| code[start..].starts_with(pair[0]))
        else {
            break;
        };
        let inside = start + open.len();
        at = code[inside..].find(close).map_or(code.len(), |length| inside + length + close.len());
        comments.extend((open.len() > 1).then_some(start..at));
    }
    comments
}

impl SymbolTable {
    /// The places of `word` that might name a symbol of this kind, and belong to none.
    pub(super) fn unresolved(&self, word: &str, kind: SymbolKind) -> Vec<Span> {
        let mut found = Vec::new();
        for text in self
            .layout
            .parts
            .iter()
            .flat_map(|part| part.texts())
            .filter(|text| text.value.contains(word))
        {
            let comments = comments(&text.value);
            for (at, _) in text.value.match_indices(word) {
                let (span, after) = (span_at(text, at, word.len()), &text.value[at + word.len()..]);
                let is_accounted_for = text.value[..at].ends_with(is_in_a_word)
                    || after.starts_with(is_in_a_word)
                    || self.at(span).is_some()
                    || self.built_in.contains(&span)
                    || comments.iter().any(|comment| comment.contains(&at))
                    || is_syntax(word, kind, after);
                found.extend((!is_accounted_for).then_some(span));
            }
        }
        found
    }
}
