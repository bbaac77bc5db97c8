//! The interface that the readers of all formats share: where the text comes from, what the command
//! line overrides, and the result.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::{Diagnostic, Diagnostics, FileId, Sources};
use crate::model::program::Program;
use crate::model::{Fairness, Network};

/// What the command line changes in a model as it is read.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub defines: Vec<(String, crate::lang::syntax::code::Number)>,
    pub fairness: Option<Fairness>,
    /// To be checked in place of the file's properties.
    pub formulas: Option<Vec<String>>,
    /// Whether `--property` names `no-deadlock`, which a graph does not have by default.
    pub asks_for_no_deadlock: bool,
    /// The progress measure of a sweep.
    pub sweep: Option<String>,
    pub access: FileAccess,
}

/// How an editor's model sees the disk.
#[derive(Clone, Debug, Default)]
pub struct FileAccess {
    /// The canonical folder that includes may not leave.
    pub root: Option<PathBuf>,
    pub unsaved: Unsaved,
}

impl From<Unsaved> for FileAccess {
    fn from(unsaved: Unsaved) -> FileAccess {
        FileAccess { root: None, unsaved }
    }
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    File(&'a Path),
    /// Text that stands in for a file.
    Unsaved(&'a Path, &'a str),
    #[cfg(test)]
    Text(&'a str),
}

impl<'a> Origin<'a> {
    pub fn load(
        self,
        sources: &mut Sources,
        diagnostics: &mut Diagnostics,
    ) -> Result<FileId, String> {
        match self {
            Origin::File(path) => sources.load(path, diagnostics),
            Origin::Unsaved(path, text) => Ok(sources.add(path.display().to_string(), text)),
            #[cfg(test)]
            Origin::Text(text) => Ok(sources.add(self.stem(), text)),
        }
    }

    pub fn path(self) -> &'a Path {
        match self {
            Origin::File(path) | Origin::Unsaved(path, _) => path,
            #[cfg(test)]
            Origin::Text(_) => Path::new("model"),
        }
    }

    pub fn stem(self) -> String {
        self.path().file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

#[expect(clippy::large_enum_variant, reason = "there is one for each file")]
pub enum Content {
    Machines(Network),
    Program(Program),
    /// Only templates, for other files to include.
    Library,
    /// The diagnostics say why.
    Invalid,
}

pub struct Reading {
    pub content: Content,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

/// The error for a command that needs a model and has read a [`Content::Library`].
pub fn only_templates(path: &Path) -> Diagnostic {
    Diagnostic::about_file(format!("{} holds no model, only templates", path.display()))
}

impl Reading {
    pub fn new(content: Content, sources: Sources, diagnostics: Diagnostics) -> Reading {
        let content = if diagnostics.has_errors() { Content::Invalid } else { content };
        Reading { content, diagnostics: diagnostics.finish(&sources), sources }
    }
}

/// Texts that stand in for files, by their canonical paths.
pub type Unsaved = BTreeMap<PathBuf, Arc<str>>;

/// The files that a model has been read from.
pub struct Files {
    pub sources: Sources,
    pub(super) main: PathBuf,
    /// Canonical. The parts of the library have none.
    pub(super) paths: BTreeMap<FileId, PathBuf>,
}

impl Files {
    pub fn main(&self) -> &Path {
        &self.main
    }

    pub fn path(&self, file: FileId) -> Option<&Path> {
        self.paths.get(&file).map(PathBuf::as_path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.values().map(PathBuf::as_path)
    }

    pub fn id_of(&self, path: &Path) -> Option<FileId> {
        self.paths.iter().find(|file| file.1 == path).map(|file| *file.0)
    }
}

/// A file's parameters and includes, found without expanding the whole model.
pub struct Prescan {
    /// The parameters that `-D` can set, or `None` if errors keep them from being listed.
    pub parameters: Option<Vec<String>>,
    /// The file and all that it includes.
    pub sources: Sources,
}
