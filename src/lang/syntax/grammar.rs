//! What the parsers share around their grammars: a guard against deep recursion, and the reading of an error.

use pest::RuleType;
use pest::error::{Error, ErrorVariant, InputLocation};

use super::tree::{Mistake, Range};

/// How deep brackets, prefix operators and XML elements may nest.
pub const MOST_NESTING: usize = 1000;

pub fn too_deep(range: &Range) -> Mistake {
    Mistake::new(range, format!("this is nested more than {MOST_NESTING} deep"))
}

pub fn count_words(text: &str, words: &[&str]) -> usize {
    text.split(|c: char| !c.is_alphabetic() && c != '_').filter(|own| words.contains(own)).count()
}

/// Where brackets, on top of `depth` other levels, nest too deep. Nothing within one of the pairs
/// in `opaque`, such as a comment, closes a bracket that was opened before it.
pub fn too_deep_at(text: &str, depth: usize, opaque: &[[&str; 2]]) -> Option<usize> {
    let (mut open, mut floor, mut shield_ends) = (Vec::new(), 0, 0);
    for (at, byte) in text.bytes().enumerate() {
        if at >= shield_ends {
            floor = 0;
            if let Some([start, end]) =
                opaque.iter().find(|own| text.as_bytes()[at..].starts_with(own[0].as_bytes()))
            {
                let inside = at + start.len();
                (floor, shield_ends) = (
                    open.len(),
                    text[inside..].find(end).map_or(text.len(), |own| inside + own + end.len()),
                );
            }
        }
        match b"([{".iter().position(|&own| own == byte) {
            Some(kind) => open.push(b")]}"[kind]),
            None if open.len() > floor => _ = open.pop_if(|own| *own == byte),
            None => {}
        }
        if depth + open.len() > MOST_NESTING {
            return Some(at);
        }
    }
    None
}

/// Where a grammar gave up, and whether a rule could have gone on there.
pub fn dead_end<R: RuleType>(error: &Error<R>) -> (usize, impl Fn(R) -> bool) {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    (
        at,
        |rule: R| matches!(&error.variant, ErrorVariant::ParsingError { positives, .. } if positives.contains(&rule)),
    )
}
