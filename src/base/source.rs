//! The text of the files that a model was read from, and places in it.

use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::encoding::decode;
use super::{Diagnostics, Place};

const MOST_FILE_BYTES: u64 = 256 << 20;
/// How much of a long line a message shows on each side of the place.
const EXCERPT_BYTES: usize = 200;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct FileId(u32);

/// A range of bytes in a file's decoded text.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, start: usize, end: usize) -> Span {
        Span { file, start: start as u32, end: end as u32 }
    }
}

struct File {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
}

impl Sources {
    /// Holds one text, whose id is `FileId::default()`.
    pub fn single(name: &str, text: &str) -> Sources {
        let mut sources = Sources::default();
        sources.add(name, text);
        sources
    }

    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        self.files.push(File {
            name: name.into(),
            text: text.into(),
            line_starts: OnceLock::new(),
        });
        FileId(self.files.len() as u32 - 1)
    }

    /// Reads and decodes a file. The error is a sentence that names it.
    pub fn load(&mut self, path: &Path, diagnostics: &mut Diagnostics) -> Result<FileId, String> {
        let name = path.display().to_string();
        let bytes = read_bounded(path).map_err(|cause| format!("cannot read {name}: {cause}"))?;
        let decoded = decode(&bytes).map_err(|cause| format!("cannot read {name}: {cause}"))?;
        let file = self.add(name, decoded.text);
        if let Some(at) = decoded.guessed_at {
            let message = "this is not UTF-8 and declares no other encoding; read as Windows-1252";
            diagnostics.warning(Span::new(file, at, at), message);
        }
        Ok(file)
    }

    pub fn text(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].text
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|own| own.text.as_str())
    }

    /// The error says that writing to `path` would destroy one of these files.
    pub fn spare(&self, path: &Path) -> Result<(), String> {
        self.files.iter().try_for_each(|own| crate::base::disk::spare(path, Path::new(&own.name)))
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].name
    }

    fn line_starts(&self, file: FileId) -> &[usize] {
        let File { text, line_starts, .. } = &self.files[file.0 as usize];
        line_starts.get_or_init(|| {
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        })
    }

    /// From 1.
    pub fn line(&self, span: Span) -> usize {
        self.line_starts(span.file).partition_point(|&line_start| line_start <= span.start as usize)
    }

    pub fn locate(&self, span: Span) -> Place {
        let (File { name, text, .. }, line_starts) =
            (&self.files[span.file.0 as usize], self.line_starts(span.file));
        let start = text.floor_char_boundary(span.start as usize);
        let line = self.line(span);
        let line_start = line_starts[line - 1];
        let line_end = line_starts.get(line).map_or(text.len(), |next| next - 1);
        let end = text.floor_char_boundary(
            (span.end as usize).clamp(start, line_end.min(start + EXCERPT_BYTES)),
        );
        let from = text.floor_char_boundary(line_start.max(start.saturating_sub(EXCERPT_BYTES)));
        let to = text.floor_char_boundary(line_end.min(end + EXCERPT_BYTES));
        Place {
            file: name.clone(),
            line,
            column: text[line_start..start].chars().count() + 1,
            excerpt: text[from..to].to_owned(),
            marked: start - from..end - from,
        }
    }
}

pub fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let mut bytes = Vec::new();
    let stated = file.metadata()?.len();
    if stated > MOST_FILE_BYTES
        || file.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_FILE_BYTES
    {
        return Err(std::io::Error::other(format!("it is over {} MB", MOST_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}
