//! Reads a user's file into the [`Sources`], within a limit on its size.

use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use super::cancellation::checkpoint;
use super::diagnostic::Diagnostics;
use super::encoding::decode;
use super::source::{FileId, Sources, Span};

const MOST_FILE_BYTES: u64 = 256 << 20;

impl Sources {
    /// Reads and decodes a file. The error is a sentence that names it.
    pub fn load(&mut self, path: &Path, diagnostics: &mut Diagnostics) -> Result<FileId, String> {
        let name = path.display().to_string();
        let bytes = read_bounded(path).map_err(|cause| format!("cannot read {name}: {cause}"))?;
        checkpoint(2 * bytes.len());
        let decoded = decode(&bytes).map_err(|cause| format!("cannot read {name}: {cause}"))?;
        let file = self.add(name, decoded.text);
        if let Some(at) = decoded.guessed_at {
            let message = "this is not UTF-8 and declares no other encoding; read as Windows-1252";
            diagnostics.warning(Span::new(file, at, at), message);
        }
        Ok(file)
    }
}

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    // A model is read several times, for its parameters and its key in the cache.
    static STANDARD_INPUT: OnceLock<Result<Vec<u8>, String>> = OnceLock::new();
    if is_standard_input(path) {
        let read = || read_all(std::io::stdin(), 0).map_err(|error| error.to_string());
        return STANDARD_INPUT.get_or_init(read).clone().map_err(std::io::Error::other);
    }
    let file = std::fs::File::open(path)?;
    read_all(&file, file.metadata()?.len())
}

/// `stated` is the size, as far as it is known beforehand.
fn read_all(file: impl Read, stated: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if stated > MOST_FILE_BYTES
        || file.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_FILE_BYTES
    {
        return Err(std::io::Error::other(format!("it is over {} MB", MOST_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}
