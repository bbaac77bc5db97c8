//! Finds the words of a name in its source.

use crate::base::Span;
use crate::lang::xml::Text;

/// A part of a name between two dots, without its indices and quotes.
#[derive(Clone)]
pub struct Word {
    pub text: String,
    pub span: Span,
    /// It is the value of a quantifier's variable, and `span` is where that variable is bound.
    pub is_computed: bool,
}

pub fn is_in_a_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// `Up[0].Wire[1]` becomes `Up.Wire`.
pub fn without_indices(name: &str) -> String {
    let mut is_in_index = false;
    let is_kept = |&c: &char| {
        let was_in_index = is_in_index;
        is_in_index = c == '[' || is_in_index && c != ']' && c != '.';
        c == '.' || !was_in_index && !is_in_index
    };
    name.chars().filter(is_kept).collect()
}

fn position(text: &Text, from: usize, part: &str) -> usize {
    text.value.get(from..).and_then(|rest| rest.find(part)).map_or(from, |gap| from + gap)
}

pub(super) fn span_at(text: &Text, start: usize, length: usize) -> Span {
    // The offset after the word may lie in another part of the source.
    let last = text.span_of(&((start + length).saturating_sub(1).max(start)..start + length));
    let span = text.span_of(&(start..start));
    Span { end: span.start.max(last.start + u32::from(length > 0)), ..span }
}

/// The first `word` in `text` from the offset `from` on.
pub fn word_span(text: &Text, from: usize, word: &str) -> Span {
    span_at(text, position(text, from, word), word.len())
}

/// Adds the words of `piece`, which stands at or after `at`, and moves `at` past it. Without a dot
/// before it, a piece continues the last word.
pub fn push_words(words: &mut Vec<Word>, text: &Text, at: &mut usize, piece: &str, is_new: bool) {
    let mut start = position(text, *at, piece);
    *at = start + piece.len();
    for (number, part) in piece.split('.').enumerate() {
        match words.last_mut().filter(|_| number == 0 && !is_new) {
            Some(last) => last.text += &without_indices(part),
            None => {
                let span = span_at(text, start, part.find('[').unwrap_or(part.len()));
                words.push(Word { text: without_indices(part), span, is_computed: false });
            }
        }
        start += part.len() + ".".len();
    }
}

/// Moves `at` past the next pair of brackets.
pub fn skip_index(text: &Text, at: &mut usize) {
    let mut depth = 0;
    let closes = |byte: u8| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        byte == b']' && depth == 0
    };
    *at += text.value.bytes().skip(*at).position(closes).map_or(0, |end| end + 1);
}
