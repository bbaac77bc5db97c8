//! What all the pest parsers share: a guard against deep recursion, and helpers to word a parse error.

use pest::RuleType;
use pest::error::{Error, ErrorVariant, InputLocation};

use super::error::{Range, TextError};

/// How deep brackets, prefix operators and XML elements may nest.
pub const MOST_NESTING: usize = 1000;

pub fn too_deep(range: &Range) -> TextError {
    TextError::new(range, format!("this is nested more than {MOST_NESTING} deep"))
}

pub fn count_words(text: &str, words: &[&str]) -> usize {
    text.split(|c: char| !c.is_alphabetic() && c != '_').filter(|word| words.contains(word)).count()
}

/// The offset at which brackets, on top of `depth` other levels, exceed [`MOST_NESTING`]. pest
/// recurses without a limit, so this runs before it. `opaque` lists the delimiters of comments and
/// quotes, inside which nothing closes a bracket that was opened outside.
pub fn too_deep_at(text: &str, depth: usize, opaque: &[[&str; 2]]) -> Option<usize> {
    let (mut open, mut floor, mut opaque_end) = (Vec::new(), 0, 0);
    for (at, byte) in text.bytes().enumerate() {
        if at >= opaque_end {
            floor = 0;
            if let Some([start, end]) =
                opaque.iter().find(|pair| text.as_bytes()[at..].starts_with(pair[0].as_bytes()))
            {
                let inside = at + start.len();
                (floor, opaque_end) = (
                    open.len(),
                    text[inside..]
                        .find(end)
                        .map_or(text.len(), |length| inside + length + end.len()),
                );
            }
        }
        match b"([{".iter().position(|&opener| opener == byte) {
            Some(kind) => open.push(b")]}"[kind]),
            None if open.len() > floor => _ = open.pop_if(|closer| *closer == byte),
            None => {}
        }
        if depth + open.len() > MOST_NESTING {
            return Some(at);
        }
    }
    None
}

/// The offset of a parse error, and a test for whether a rule was expected there.
pub fn dead_end<R: RuleType>(error: &Error<R>) -> (usize, impl Fn(R) -> bool) {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    (
        at,
        |rule: R| matches!(&error.variant, ErrorVariant::ParsingError { positives, .. } if positives.contains(&rule)),
    )
}

/// Describes `rest`, the text at which a parser stopped: its first word (which may be empty), the
/// number of bytes to underline, and the phrase that follows "found" in the message.
pub fn first_token(rest: &str) -> (&str, usize, String) {
    let word = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let length = word.len().max(rest.chars().next().map_or(0, char::len_utf8));
    let found =
        if rest.is_empty() { "the end".to_owned() } else { format!("`{}`", &rest[..length]) };
    (word, length, found)
}
