//! The comments, words and numbers of a text that need not parse, for highlighting.

use super::grammar::{Rule, tokens};
use crate::lang::syntax::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Lexeme {
    Comment,
    Number,
    Quoted,
    Word,
}

pub fn lexemes(text: &str) -> impl Iterator<Item = (Range, Lexeme)> {
    tokens(text).into_iter().filter_map(|token| {
        let lexeme = match token.kind {
            Rule::comment => Lexeme::Comment,
            Rule::operand if token.text.starts_with('"') => Lexeme::Quoted,
            Rule::operand if token.text.starts_with(char::is_numeric) => Lexeme::Number,
            Rule::operand => Lexeme::Word,
            _ => return None,
        };
        Some((token.range(), lexeme))
    })
}
