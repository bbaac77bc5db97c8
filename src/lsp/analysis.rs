//! The language server's answers without its protocol, for an editor in the same process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gen_lsp_types::{
    CompletionItem, Diagnostic, Position, TextDocumentIdentifier, TextDocumentPositionParams,
};

use super::diagnostics::Publisher;
use super::documents::Documents;
use super::highlighting::{Highlight, highlights};
use super::positions::Lines;
use super::workspace::Workspace;
use super::{completion, uri};
use crate::base::disk::canonical;
use crate::base::limits::Interrupt;
use crate::lang::symbols::{self, Changes, SymbolTable};

/// It reads only the files of one folder.
pub struct Analysis(Workspace);

pub struct Definition {
    pub name: String,
    /// Canonical, or else the name of a part of the library.
    pub file: Result<PathBuf, String>,
    pub position: Position,
    pub description: String,
}

impl Analysis {
    /// `root` is canonical.
    pub fn within(root: &Path) -> Analysis {
        let mut workspace = Workspace::new([root.to_owned()].into());
        workspace.root = Some(root.to_owned());
        Analysis(workspace)
    }

    /// From now on these texts stand in for their files, and all others are as on disk.
    pub fn open<'t>(
        &mut self,
        texts: impl Iterator<Item = (&'t Path, &'t str)>,
        interrupt: &Interrupt,
    ) {
        (self.0.documents, self.0.interrupt) = (Documents::default(), interrupt.clone());
        for (path, text) in texts {
            self.0.documents.insert(uri::of_path(path), path.to_owned(), 0, text);
        }
        self.0.look_at_the_disk();
    }

    /// Each with the canonical path of the file that it is about.
    pub fn diagnostics(&mut self, file: &Path) -> Vec<(PathBuf, Diagnostic)> {
        Publisher::messages_for(&mut self.0, &canonical(file)).unwrap_or_default()
    }

    /// `file`, and the files that may include it.
    pub fn main_files(&mut self, file: &Path) -> Vec<PathBuf> {
        self.0.main_files(&canonical(file))
    }

    /// That of one model that `file` is a part of.
    pub fn symbol_table(&mut self, file: &Path) -> Option<Arc<SymbolTable>> {
        self.0.tables(&canonical(file), 1).ok()?.pop()
    }

    pub fn highlights(&mut self, file: &Path) -> Vec<Highlight> {
        let table = self.symbol_table(file);
        let document = self.0.documents.at(&canonical(file));
        document.map(|document| highlights(document, table.as_deref())).unwrap_or_default()
    }

    pub fn completions(
        &mut self,
        file: &Path,
        position: Position,
    ) -> Result<Vec<CompletionItem>, String> {
        let text_document = TextDocumentIdentifier { uri: uri::of_path(file) };
        completion::complete(&mut self.0, TextDocumentPositionParams { text_document, position })
    }

    pub fn definition(&mut self, file: &Path, offset: usize) -> Option<Definition> {
        let table = self.symbol_table(file)?;
        let (_, symbol) = table.near(table.place(&canonical(file), offset)?)?;
        let (span, sources) = (symbol.definitions[0], &table.files.sources);
        let path = table.files.path(span.file).map(Path::to_owned);
        Some(Definition {
            name: symbol.name.clone(),
            file: path.ok_or_else(|| sources.name(span.file).to_owned()),
            position: Lines::of(sources.text(span.file)).position(span.start as usize),
            description: table.describe(symbol),
        })
    }

    pub fn rename(&mut self, file: &Path, offset: usize, name: &str) -> Result<Changes, String> {
        symbols::rename(&mut self.0, &canonical(file), offset, name)
    }
}
