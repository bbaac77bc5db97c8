//! Writing that stops at the limits.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::limits::{Limits, Result, Stop};

const BYTES_PER_POLL: usize = 64 << 10;

struct LimitedWriter<'a, W> {
    inner: W,
    limits: &'a Limits,
    room: u64,
}

impl<W: Write> Write for LimitedWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.room.checked_sub(bytes.len() as u64).ok_or(Stop::Memory);
        self.room = self.limits.poll().and(room).map_err(io::Error::other)?;
        self.inner.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Writes at most `room` bytes to `out`, which must be a writer that cannot fail.
pub fn write_json_within(
    out: impl Write,
    value: &impl Serialize,
    limits: &Limits,
    room: u64,
) -> Result<()> {
    let mut out =
        BufWriter::with_capacity(BYTES_PER_POLL, LimitedWriter { inner: out, limits, room });
    let written = serde_json::to_writer(&mut out, value).map_err(io::Error::from);
    written
        .and_then(|()| out.flush())
        .map_err(|error| error.downcast().expect("only a limit stops the writing"))
}
