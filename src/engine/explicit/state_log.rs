//! Every state that a search has admitted, in order, with the position of its parent. The end of
//! the log is the search's queue, and a trace is read by following the parents backwards.
//!
//! A long log goes to a temporary file. The file has no name, so it disappears however csmv ends.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use super::packing::{StateSize, word_at};

const POSITION_BYTES: usize = 5;
/// In place of the position, for an initial state.
pub const NO_PARENT: u64 = (1 << (8 * POSITION_BYTES)) - 1;

pub struct StateLog {
    size: StateSize,
    file: Option<File>,
    /// The number of bytes in the file. The rest are in `tail`.
    written: u64,
    tail: Vec<u8>,
    longest_tail: usize,
}

pub fn read_at(mut file: &File, offset: u64, bytes: &mut [u8]) -> std::io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(bytes)
}

impl StateLog {
    pub fn new(size: StateSize, longest_tail: usize) -> StateLog {
        StateLog { size, file: None, written: 0, tail: Vec::new(), longest_tail }
    }

    pub fn stride(&self) -> usize {
        self.size.bytes + POSITION_BYTES
    }

    pub fn len(&self) -> u64 {
        (self.written + self.tail.len() as u64) / self.stride() as u64
    }

    pub fn push(&mut self, state: &[u64], parent: u64) -> std::io::Result<()> {
        self.size.append(state, &mut self.tail);
        self.tail.extend_from_slice(&parent.to_le_bytes()[..POSITION_BYTES]);
        if self.tail.len() > self.longest_tail {
            let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
            let file = self.file.insert(file);
            file.seek(SeekFrom::Start(self.written))?;
            file.write_all(&self.tail)?;
            self.written += self.tail.len() as u64;
            self.tail.clear();
        }
        Ok(())
    }

    /// The entries at `positions`, each [`StateLog::stride`] long and starting with its state.
    pub fn read(
        &self,
        positions: std::ops::Range<u64>,
        bytes: &mut Vec<u8>,
    ) -> std::io::Result<()> {
        let [start, end] =
            [positions.start, positions.end].map(|position| position * self.stride() as u64);
        bytes.clear();
        if let Some(file) = self.file.as_ref().filter(|_| start < self.written) {
            bytes.resize((end.min(self.written) - start) as usize, 0);
            read_at(file, start, bytes)?;
        }
        let [start, end] = [start, end].map(|offset| offset.saturating_sub(self.written) as usize);
        bytes.extend_from_slice(&self.tail[start..end]);
        Ok(())
    }

    /// The states from an initial one to that at `position`. `None` if there are more than `most`.
    pub fn path_to(
        &self,
        mut position: u64,
        most: usize,
    ) -> std::io::Result<Option<Vec<Vec<u64>>>> {
        let (mut states, mut bytes) = (Vec::new(), Vec::new());
        while position != NO_PARENT && states.len() <= most {
            self.read(position..position + 1, &mut bytes)?;
            self.size.read(&bytes, states.push_mut(vec![0; self.size.words]));
            position = word_at(&bytes[self.size.bytes..], POSITION_BYTES);
        }
        states.reverse();
        Ok((position == NO_PARENT).then_some(states))
    }
}
