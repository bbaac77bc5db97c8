//! Between offsets in a text and the protocol's positions, which count UTF-16 units in a line.

use gen_lsp_types::{Position, Range};

use crate::base::Span;

/// The lines of a text whose line ends are all `\n`.
pub struct Lines<'t> {
    text: &'t str,
    starts: Vec<usize>,
}

impl<'t> Lines<'t> {
    pub fn of(text: &'t str) -> Lines<'t> {
        Lines {
            text,
            starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
        }
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        let character = self.text[self.starts[line]..offset].encode_utf16().count();
        Position { line: line as u32, character: character as u32 }
    }

    pub fn range(&self, offsets: std::ops::Range<usize>) -> Range {
        Range {
            start: self.position(offsets.start),
            end: self.position(offsets.end.max(offsets.start)),
        }
    }

    pub fn range_of(&self, span: Span) -> Range {
        self.range(span.start as usize..span.end as usize)
    }

    /// A position past the end of its line or of the text means that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() };
        let mut units = 0;
        let is_past = |c: char| {
            units += c.len_utf16();
            c == '\n' || units > position.character as usize
        };
        self.text[start..].find(is_past).map_or(self.text.len(), |length| start + length)
    }
}
