//! What is done to a file of either notation: parsing it into a tree, and formatting it.

use std::path::Path;

use super::xml::Element;
use super::{csm, xml};
use crate::base::{Diagnostics, FileId};
use crate::model::Notation;

/// A file of machines is XML unless its name ends in `.csm`.
pub fn notation_of(path: &Path) -> Notation {
    let is_csm = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csm"));
    if is_csm { Notation::Csm } else { Notation::Cxl }
}

/// The tree of the file called `name`. `None` means that an error has been reported.
pub fn parse_source(
    file: FileId,
    name: &str,
    text: &str,
    diagnostics: &mut Diagnostics,
) -> Option<Element> {
    match notation_of(Path::new(name)) {
        Notation::Cxl => xml::parse(file, text, diagnostics),
        Notation::Csm => csm::parse(file, text, diagnostics),
    }
}

/// `text` as `csmv fmt` leaves it, or `None` if it has a syntax error, which is reported.
pub fn format_source(
    file: FileId,
    name: &str,
    text: &str,
    diagnostics: &mut Diagnostics,
) -> Option<String> {
    let root = parse_source(file, name, text, diagnostics).filter(|_| !diagnostics.has_errors())?;
    Some(match root.notation {
        Notation::Cxl => xml::reindented(text, &root),
        Notation::Csm => csm::format(text, &root),
    })
}
