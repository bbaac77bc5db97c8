//! The text of the files that a model was read from, and places in it.

use std::path::Path;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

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

/// A span resolved to a line and an excerpt, so that it can be shown without the [`Sources`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub excerpt: String,
    /// The bytes of `excerpt` that the span covers.
    pub marked: std::ops::Range<usize>,
}

#[derive(Clone)]
struct SourceFile {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

#[derive(Clone, Default)]
pub struct Sources {
    files: Vec<SourceFile>,
}

impl Sources {
    /// Holds one text, whose id is `FileId::default()`.
    pub fn single(name: &str, text: &str) -> Sources {
        let mut sources = Sources::default();
        sources.add(name, text);
        sources
    }

    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        self.files.push(SourceFile {
            name: name.into(),
            text: text.into(),
            line_starts: OnceLock::new(),
        });
        FileId(self.files.len() as u32 - 1)
    }

    /// For a reader that tidies a file's text before it takes any span from it.
    pub fn replace_text(&mut self, file: FileId, text: String) {
        let file = &mut self.files[file.0 as usize];
        (file.text, file.line_starts) = (text, OnceLock::new());
    }

    pub fn text(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].text
    }

    pub fn files(&self) -> impl Iterator<Item = FileId> {
        (0..self.files.len() as u32).map(FileId)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str())
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.text.as_str())
    }

    /// Fails if writing to `path` would destroy one of these files.
    pub fn refuse_overwrite(&self, path: &Path) -> Result<(), String> {
        self.files
            .iter()
            .try_for_each(|file| crate::base::disk::refuse_overwrite(path, Path::new(&file.name)))
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].name
    }

    fn line_starts(&self, file: FileId) -> &[usize] {
        let SourceFile { text, line_starts, .. } = &self.files[file.0 as usize];
        line_starts.get_or_init(|| {
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        })
    }

    /// The line on which `span` starts, counted from 1.
    pub fn line(&self, span: Span) -> usize {
        self.line_starts(span.file).partition_point(|&line_start| line_start <= span.start as usize)
    }

    pub fn locate(&self, span: Span) -> Location {
        let (SourceFile { name, text, .. }, line_starts) =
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
        Location {
            file: name.clone(),
            line,
            column: text[line_start..start].chars().count() + 1,
            excerpt: text[from..to].to_owned(),
            marked: start - from..end - from,
        }
    }
}
