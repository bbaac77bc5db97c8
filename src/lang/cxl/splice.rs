//! The replacement of one range of a CXL text, which is what every edit comes down to.

use crate::lang::syntax::Range;
use crate::lang::xml::{Attribute, escaped};

/// A range of the text, and what replaces it.
pub type Splice = (Range, String);

/// Escapes `value` for the quotes, single or double, that `attribute` has in `text`.
pub fn within_quotes(text: &str, attribute: &Attribute, value: &str) -> String {
    let value = escaped(value);
    if text[attribute.raw.end..].starts_with('\'') { value.replace('\'', "&apos;") } else { value }
}

/// The blanks before `at`, if nothing else is before it on its line.
pub fn indentation(text: &str, at: usize) -> Option<&str> {
    let before = text[..at].trim_end_matches([' ', '\t']);
    (before.is_empty() || before.ends_with('\n')).then(|| &text[before.len()..at])
}
