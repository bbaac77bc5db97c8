//! The parser of `grammar/csm.pest`, and the tokens of a text.

use pest::Parser;
use pest::iterators::Pair;

use crate::lang::syntax::Range;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/csm.pest"]
struct CsmGrammar;

pub type ParseError = Box<pest::error::Error<Rule>>;

/// Matches `rule` at the start of `text`, which may go on after it.
pub fn prefix(rule: Rule, text: &str) -> Result<Pair<'_, Rule>, ParseError> {
    Ok(CsmGrammar::parse(rule, text)?.next().expect("the rule gives a token"))
}

/// Whether `text` is a name that needs no quotes.
pub fn is_word(text: &str) -> bool {
    prefix(Rule::word, text).is_ok_and(|word| word.as_str() == text)
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    /// `comment`, `newline`, `operand`, `bracket` or `operator`.
    pub kind: Rule,
    pub text: &'a str,
    pub start: usize,
}

impl<'a> Token<'a> {
    fn of(pair: &Pair<'a, Rule>, offset: usize) -> Token<'a> {
        Token { kind: pair.as_rule(), text: pair.as_str(), start: offset + pair.as_span().start() }
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn range(&self) -> Range {
        self.start..self.end()
    }

    pub fn opens(&self) -> bool {
        matches!(self.text, "(" | "[" | "{")
    }

    pub fn closes(&self) -> bool {
        matches!(self.text, ")" | "]" | "}")
    }
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let pairs = CsmGrammar::parse(Rule::tokens, text).into_iter().flatten();
    pairs.map(|pair| Token::of(&pair, 0)).collect()
}

/// The first token from `offset` on.
pub fn token_at(text: &str, offset: usize) -> Option<Token<'_>> {
    let pair = CsmGrammar::parse(Rule::token, &text[offset..]).ok()?.next()?;
    Some(Token::of(&pair, offset))
}

pub fn tokens_from(text: &str, offset: usize) -> impl Iterator<Item = Token<'_>> {
    std::iter::successors(token_at(text, offset), move |token| token_at(text, token.end()))
}
