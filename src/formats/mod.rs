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

impl Origin<'_> {
    fn load(self, sources: &mut Sources, diagnostics: &mut Diagnostics) -> Result<FileId, String> {
        match self {
            Origin::File(path) => sources.load(path, diagnostics),
            Origin::Unsaved(path, text) => Ok(sources.add(path.display().to_string(), text)),
            #[cfg(test)]
            Origin::Text(text) => Ok(sources.add(self.stem(), text)),
        }
    }

    fn stem(self) -> String {
        match self {
            Origin::File(path) | Origin::Unsaved(path, _) => {
                path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
            }
            #[cfg(test)]
            Origin::Text(_) => "model".to_owned(),
        }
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
    match Format::of(path) {
        Some(Format::Cxl) => cxl::read(Origin::File(path), overrides),
        Some(Format::Smv) => smv::read(Origin::File(path), overrides),
        Some(Format::Csv) => graph::read(Origin::File(path), overrides, graph::table::parse),
        Some(Format::Kripke) => graph::read(Origin::File(path), overrides, graph::kripke::parse),
        Some(Format::Uml(notation)) => uml::read(path, Origin::File(path), notation, overrides),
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
    if Format::of(path) == Some(Format::Cxl) {
        return cxl::glance(Origin::File(path), overrides);
    }
    let mut sources = Sources::default();
    let is_read =
        Format::of(path).is_some() && sources.load(path, &mut Diagnostics::default()).is_ok();
    Glance { parameters: is_read.then(Vec::new), sources }
}
