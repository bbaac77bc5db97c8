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
