//! An error in a guard, formula or piece of code, placed by its offsets in that text.

/// A range of bytes in the text that was parsed.
pub type Range = std::ops::Range<usize>;

#[derive(Clone, Debug)]
pub struct TextError {
    pub range: Range,
    pub message: String,
    pub help: Option<String>,
}

pub type ParseResult<T> = Result<T, TextError>;

impl TextError {
    pub fn new(range: &Range, message: impl Into<String>) -> TextError {
        TextError { range: range.clone(), message: message.into(), help: None }
    }
}
