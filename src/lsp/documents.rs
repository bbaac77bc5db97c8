//! The files that are open in the editor, with their unsaved texts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use gen_lsp_types::{
    TextDocumentContentChangeEvent as Change, TextDocumentItem, TextDocumentPositionParams, Uri,
    VersionedTextDocumentIdentifier,
};

use super::positions::Lines;
use super::uri;
use crate::base::disk::canonical;
use crate::import::extension;
use crate::lang::{Unsaved, notation_of};
use crate::model::Notation;

#[derive(Clone)]
pub struct Document {
    pub uri: Uri,
    /// As the editor has opened it, since includes are relative to a link and not to its target.
    pub path: PathBuf,
    pub canonical: PathBuf,
    pub version: i32,
    /// With `\n` for each line end, as when a file is read.
    pub text: Arc<str>,
    pub has_crlf: bool,
}

impl Document {
    pub fn is_xml(&self) -> bool {
        notation_of(&self.path) == Notation::Cxl
    }

    fn set_text(&mut self, text: &str) {
        self.has_crlf = text.contains("\r\n");
        self.text = with_newlines(text).into();
    }
}

fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// What tells whether a file is still as it was.
#[derive(PartialEq)]
enum Stamp {
    Open(Arc<str>),
    OnDisk(Option<SystemTime>),
}

/// The state of some files at one time.
pub struct Snapshot(Vec<(PathBuf, Stamp)>);

impl Snapshot {
    pub fn has(&self, file: &Path) -> bool {
        self.0.iter().any(|(path, _)| path == file)
    }
}

/// By canonical path.
#[derive(Default)]
pub struct Documents(BTreeMap<PathBuf, Document>);

impl Documents {
    pub fn open(&mut self, TextDocumentItem { uri, language_id, version, text }: TextDocumentItem) {
        // A text that is no file gets a path at which there is none.
        let unnamed = || canonical(Path::new(&format!("<{}>", uri.0.replace(['/', '\\'], " "))));
        let mut path = uri::to_path(&uri.0).unwrap_or_else(unnamed);
        if !matches!(extension(&path).as_str(), "csm" | "cxl") && String::from(language_id) == "csm"
        {
            path.as_mut_os_string().push(".csm");
        }
        self.insert(uri, path, version, &text);
    }

    pub fn insert(&mut self, uri: Uri, path: PathBuf, version: i32, text: &str) {
        self.close(&uri);
        let (canonical, empty) = (canonical(&path), Arc::default());
        let mut document = Document { uri, path, canonical, version, text: empty, has_crlf: false };
        document.set_text(text);
        self.0.insert(document.canonical.clone(), document);
    }

    pub fn change(&mut self, id: VersionedTextDocumentIdentifier, changes: Vec<Change>) {
        let Ok(key) =
            self.get(&id.text_document_identifier.uri).map(|document| document.canonical.clone())
        else {
            return;
        };
        let Some(document) = self.0.get_mut(&key) else { return };
        document.version = id.version;
        for change in changes {
            match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => {
                    document.set_text(&whole.text)
                }
                Change::TextDocumentContentChangePartial(part) => {
                    let (text, lines) = (&document.text, Lines::of(&document.text));
                    let [start, end] =
                        [part.range.start, part.range.end].map(|end| lines.offset(end));
                    document.text =
                        [&text[..start], &with_newlines(&part.text), &text[end.max(start)..]]
                            .concat()
                            .into();
                }
            }
        }
    }

    pub fn close(&mut self, uri: &Uri) {
        self.0.retain(|_, document| document.uri != *uri);
    }

    pub fn all(&self) -> impl Iterator<Item = &Document> {
        self.0.values()
    }

    pub fn at(&self, file: &Path) -> Option<&Document> {
        self.0.get(file)
    }

    pub fn get(&self, uri: &Uri) -> Result<&Document, String> {
        let by_path = || self.at(&canonical(&uri::to_path(&uri.0)?));
        let found = self.all().find(|document| document.uri == *uri).or_else(by_path);
        found.ok_or_else(|| format!("{uri} is not open"))
    }

    /// The document and the offset that a request is about.
    pub fn place(&self, params: &TextDocumentPositionParams) -> Result<(Document, usize), String> {
        let document = self.get(&params.text_document.uri)?;
        Ok((document.clone(), Lines::of(&document.text).offset(params.position)))
    }

    /// An open file keeps the spelling that the editor has for it.
    pub fn uri_of(&self, file: &Path) -> Uri {
        self.at(file).map_or_else(|| uri::of_path(file), |document| document.uri.clone())
    }

    pub fn unsaved(&self) -> Unsaved {
        self.all().map(|document| (document.canonical.clone(), document.text.clone())).collect()
    }

    fn stamp(&self, file: &Path) -> Stamp {
        match self.at(file) {
            Some(document) => Stamp::Open(document.text.clone()),
            None => Stamp::OnDisk(file.metadata().and_then(|metadata| metadata.modified()).ok()),
        }
    }

    pub fn snapshot<'p>(&self, files: impl IntoIterator<Item = &'p Path>) -> Snapshot {
        Snapshot(files.into_iter().map(|file| (file.to_owned(), self.stamp(file))).collect())
    }

    pub fn is_current(&self, snapshot: &Snapshot) -> bool {
        snapshot.0.iter().all(|(file, stamp)| self.stamp(file) == *stamp)
    }
}
