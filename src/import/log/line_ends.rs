//! Gives every line the same end, so that lines are counted alike however a file was saved.

use std::io::{Read, Result};

/// Reads CRLF and a lone CR as LF.
pub struct LineFeeds<R> {
    text: R,
    is_after_return: bool,
}

impl<R> LineFeeds<R> {
    pub fn new(text: R) -> Self {
        LineFeeds { text, is_after_return: false }
    }
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let (count, mut kept) = (self.text.read(buffer)?, 0);
        for position in 0..count {
            let byte = buffer[position];
            buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from(
                !(std::mem::replace(&mut self.is_after_return, byte == b'\r') && byte == b'\n'),
            );
        }
        if count > 0 && kept == 0 { self.read(buffer) } else { Ok(kept) }
    }
}
