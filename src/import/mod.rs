//! Readers for formats other than CXL. A file's extension picks its reader.

pub mod diagram;
pub mod dve;
mod graph;
pub mod log;
mod pnml;
pub mod saved_traces;
pub mod smv;

use std::path::Path;

use crate::base::cancellation::{abandoning, enforcing};
use crate::base::limits::{Limits, Stop};
use crate::base::{Diagnostics, Sources, is_standard_input};
use crate::lang::{Content, Origin, Overrides, Prescan, Reading, cxl};

/// A file up to this size is parsed in a moment.
const SMALL_FILE_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// As XML or as `.csm`.
    Cxl,
    Smv,
    Csv,
    Kripke,
    Dve,
    Pnml,
    Uml(diagram::Notation),
}

impl Format {
    pub fn of(path: &Path) -> Option<Format> {
        match extension(path).as_str() {
            "cxl" | "csm" => Some(Format::Cxl),
            "smv" => Some(Format::Smv),
            "" if is_standard_input(path) => Some(Format::Smv),
            "csv" => Some(Format::Csv),
            "kripke" => Some(Format::Kripke),
            "dve" => Some(Format::Dve),
            "pnml" => Some(Format::Pnml),
            "puml" | "plantuml" | "pu" | "iuml" | "wsd" => {
                Some(Format::Uml(diagram::Notation::PlantUml))
            }
            "mmd" | "mermaid" => Some(Format::Uml(diagram::Notation::Mermaid)),
            "md" | "markdown" => Some(Format::Uml(diagram::Notation::Markdown)),
            "uml" | "xmi" => Some(Format::Uml(diagram::Notation::Xmi)),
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
            notation != diagram::Notation::Markdown && diagram::has_states(path, notation)
        }
        other => other.is_some(),
    }
}

pub fn read(path: &Path, overrides: &Overrides) -> Reading {
    read_from(Origin::File(path), overrides)
}

/// Runs `job`, which reads the file at `path`. A small model is read even if the time is already
/// up, so that its properties can be named.
pub fn within<T: Send + 'static>(
    path: &Path,
    limits: &Limits,
    job: impl FnOnce(&Path) -> T + Clone + Send + 'static,
) -> Result<T, Stop> {
    let (limits, path) = (limits.with_grace(), path.to_owned());
    let is_small = !is_standard_input(&path)
        && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= SMALL_FILE_BYTES);
    // A thread for each would slow down a batch of small files.
    if is_small && limits.time_left().is_none() {
        return enforcing(&limits, || job(&path));
    }
    abandoning(&limits, move || job(&path))
}

pub fn read_within(path: &Path, overrides: &Overrides, limits: &Limits) -> Result<Reading, Stop> {
    let overrides = overrides.clone();
    within(path, limits, move |path| read(path, &overrides))
}

pub fn read_from(origin: Origin<'_>, overrides: &Overrides) -> Reading {
    let path = origin.path();
    match Format::of(path) {
        Some(Format::Cxl) => cxl::read(origin, overrides),
        Some(Format::Smv) => smv::read(origin, overrides),
        Some(Format::Csv) => graph::read(origin, overrides, graph::table::parse),
        Some(Format::Kripke) => graph::read(origin, overrides, graph::kripke::parse),
        Some(Format::Dve) => dve::read(origin, overrides),
        Some(Format::Pnml) => pnml::read(origin, overrides),
        Some(Format::Uml(notation)) => diagram::read(origin, notation, overrides),
        None => {
            let mut diagnostics = Diagnostics::default();
            diagnostics.error_without_place(match path.metadata() {
                Ok(_) => format!(
                    "cannot tell the format of {}: csmv reads files that end in .csm, .cxl, .smv, .dve, .pnml, .csv, .kripke, .puml, .mmd, .md, .uml or .xmi",
                    path.display()
                ),
                Err(cause) => format!("cannot read {}: {cause}", path.display()),
            });
            Reading::new(Content::Invalid, Sources::default(), diagnostics)
        }
    }
}

/// A file's parameters and the texts that it is made of, found without building its model.
pub fn prescan(path: &Path, overrides: &Overrides) -> Prescan {
    prescan_from(Origin::File(path), overrides)
}

pub fn prescan_from(origin: Origin<'_>, overrides: &Overrides) -> Prescan {
    let format = Format::of(origin.path());
    match format {
        Some(Format::Cxl) => return cxl::prescan(origin, overrides),
        Some(Format::Uml(notation)) => return diagram::prescan(origin, notation, overrides),
        _ => {}
    }
    let mut sources = Sources::default();
    let is_read =
        format.is_some() && origin.load(&mut sources, &mut Diagnostics::default()).is_ok();
    Prescan { parameters: is_read.then(Vec::new), sources }
}
