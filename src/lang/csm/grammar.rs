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

/// Most tokens are a word, a brace or a line end, and the parser is slow to start.
fn plain_token_at(text: &str, offset: usize) -> Option<Token<'_>> {
    let rest = text[offset..].trim_start_matches(' ');
    let letters = rest.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let letters = letters.count();
    let (kind, length) = match (letters, rest.as_bytes().get(letters)?) {
        (0, b'\n') => (Rule::newline, 1),
        (0, b'{' | b'}') => (Rule::bracket, 1),
        (1.., next) if next.is_ascii() => (Rule::operand, letters),
        _ => return None,
    };
    Some(Token { kind, text: &rest[..length], start: text.len() - rest.len() })
}

/// The first token from `offset` on.
pub fn token_at(text: &str, offset: usize) -> Option<Token<'_>> {
    if let Some(token) = plain_token_at(text, offset) {
        return Some(token);
    }
    let pair = CsmGrammar::parse(Rule::token, &text[offset..]).ok()?.next()?;
    Some(Token::of(&pair, offset))
}

pub fn tokens_from(text: &str, offset: usize) -> impl Iterator<Item = Token<'_>> {
    std::iter::successors(token_at(text, offset), move |token| token_at(text, token.end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_the_same_one_by_one() {
        let text = "node  a_1\t{ żółw aż 'x y' 0..1 }\n\n // c\n  x->y /* { */ end";
        let parts = |token: Token<'static>| (token.kind, token.range());
        assert_eq!(
            Vec::from_iter(tokens_from(text, 0).map(parts)),
            Vec::from_iter(tokens(text).into_iter().map(parts))
        );
    }
}
