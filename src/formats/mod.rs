//! One folder for each file format. A file's extension picks its reader.

pub mod c;
pub mod cxl;
mod graph;
mod names;
pub mod picture;
pub mod saved;
pub mod smv;
pub mod uml;
pub mod vcd;
pub mod xml;

use std::path::Path;

use crate::model::Model;
use crate::model::program::Program;
use crate::syntax::{Diagnostic, Diagnostics, Fairness, FileId, Sources};

/// What the command line changes in a model as it is read.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub defines: Vec<(String, crate::syntax::code::Number)>,
    pub fairness: Option<Fairness>,
    /// To be checked in place of the file's properties.
    pub formulas: Option<Vec<String>>,
    /// A graph has `no-deadlock` only then.
    pub asks_for_no_deadlock: bool,
    /// The progress measure of a sweep.
    pub sweep: Option<String>,
    /// The canonical folder that includes may not leave.
    pub fence: Option<std::path::PathBuf>,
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
    fn load(self, sources: &mut Sources, diagnostics: &mut Diagnostics) -> Result<FileId, String> {
        match self {
            Origin::File(path) => sources.load(path, diagnostics),
            Origin::Unsaved(path, text) => Ok(sources.add(path.display().to_string(), text)),
            #[cfg(test)]
            Origin::Text(text) => Ok(sources.add(self.stem(), text)),
        }
    }

    fn path(self) -> &'a Path {
        match self {
            Origin::File(path) | Origin::Unsaved(path, _) => path,
            #[cfg(test)]
            Origin::Text(_) => Path::new("model"),
        }
    }

    fn stem(self) -> String {
        self.path().file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

pub enum Content {
    Machines(Model),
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

/// For a command that needs a model, and has read [`Content::Library`].
pub fn only_templates(path: &Path) -> Diagnostic {
    Diagnostic::error(format!("{} holds no model, only templates", path.display()))
}

impl Reading {
    fn new(content: Content, sources: Sources, diagnostics: Diagnostics) -> Reading {
        let content = if diagnostics.has_errors() { Content::Invalid } else { content };
        Reading { content, diagnostics: diagnostics.finish(&sources), sources }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Cxl,
    Smv,
    Csv,
    Kripke,
    Uml(uml::Notation),
}

impl Format {
    pub fn of(path: &Path) -> Option<Format> {
        match extension(path).as_str() {
            "cxl" => Some(Format::Cxl),
            "smv" => Some(Format::Smv),
            "csv" => Some(Format::Csv),
            "kripke" => Some(Format::Kripke),
            "puml" | "plantuml" | "pu" | "iuml" | "wsd" => {
                Some(Format::Uml(uml::Notation::PlantUml))
            }
            "mmd" | "mermaid" => Some(Format::Uml(uml::Notation::Mermaid)),
            "md" | "markdown" => Some(Format::Uml(uml::Notation::Markdown)),
            "uml" | "xmi" => Some(Format::Uml(uml::Notation::Xmi)),
            _ => None,
        }
    }
}

/// In lower case; empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Whether a file that was found in a folder is meant as a model. Most tables and diagrams are not.
pub fn is_model(path: &Path) -> bool {
    match Format::of(path) {
        Some(Format::Csv) => graph::table::has_header(path),
        Some(Format::Uml(notation)) => {
            notation != uml::Notation::Markdown && uml::has_states(path, notation)
        }
        other => other.is_some(),
    }
}

pub fn read(path: &Path, overrides: &Overrides) -> Reading {
    read_from(Origin::File(path), overrides)
}

pub fn read_from(origin: Origin<'_>, overrides: &Overrides) -> Reading {
    let path = origin.path();
    match Format::of(path) {
        Some(Format::Cxl) => cxl::read(origin, overrides),
        Some(Format::Smv) => smv::read(origin, overrides),
        Some(Format::Csv) => graph::read(origin, overrides, graph::table::parse),
        Some(Format::Kripke) => graph::read(origin, overrides, graph::kripke::parse),
        Some(Format::Uml(notation)) => uml::read(path, origin, notation, overrides),
        None => {
            let mut diagnostics = Diagnostics::default();
            diagnostics.error_without_place(match path.metadata() {
                Ok(_) => format!(
                    "cannot tell the format of {}: csmv reads files that end in .cxl, .smv, .csv, .kripke, .puml, .mmd, .md, .uml or .xmi",
                    path.display()
                ),
                Err(cause) => format!("cannot read {}: {cause}", path.display()),
            });
            Reading::new(Content::Invalid, Sources::default(), diagnostics)
        }
    }
}

/// What can be told of a file without reading it as a model.
pub struct Glance {
    /// Those that `-D` can set; `None` if the file is too broken to tell.
    pub parameters: Option<Vec<String>>,
    /// It, and all that it includes.
    pub sources: Sources,
}

pub fn glance(path: &Path, overrides: &Overrides) -> Glance {
    glance_at(Origin::File(path), overrides)
}

pub fn glance_at(origin: Origin<'_>, overrides: &Overrides) -> Glance {
    let format = Format::of(origin.path());
    if format == Some(Format::Cxl) {
        return cxl::glance(origin, overrides);
    }
    let mut sources = Sources::default();
    let is_read =
        format.is_some() && origin.load(&mut sources, &mut Diagnostics::default()).is_ok();
    Glance { parameters: is_read.then(Vec::new), sources }
}
