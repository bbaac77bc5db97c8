//! Writes a project in its other notation. The tree stays as it is, with its parameters, loops,
//! templates and comments; only names, guards and formulas are spelled anew.

mod formula;
mod known_names;
mod to_csm;
mod to_cxl;

pub use formula::{name_text, names_text};
use known_names::KnownNames;

use super::syntax::code::Number;
use super::xml::{Element, Text};
use super::{csm, xml};
use crate::base::{Diagnostics, FileId};
use crate::model::Notation;

/// The text of `root`, which is the tree of a valid project. `included` are those of its other files.
pub fn write(mut root: Element, included: &[Element], notation: Notation) -> String {
    let names = KnownNames::of(included.iter().chain([&root]));
    match notation {
        Notation::Cxl => {
            to_cxl::respell(&mut root, &names, 0);
            xml::write(&root)
        }
        Notation::Csm => {
            to_csm::respell(&mut root, &names);
            let text = csm::write(&root);
            match csm::parse(FileId::default(), &text, &mut Diagnostics::default()) {
                Some(written) => csm::format(&text, &written),
                None => text,
            }
        }
    }
}

/// `text`, which is CXL, in `notation`.
pub fn from_cxl(text: String, included: &[Element], notation: Notation) -> String {
    let parse = || xml::parse(FileId::default(), &text, &mut Diagnostics::default());
    match (notation == Notation::Csm).then(parse).flatten() {
        Some(root) => write(root, included, notation),
        None => text,
    }
}

/// Gives the parameters at the root the values of `defines`, which have their types. The error is a
/// name that `root` lacks.
pub fn set_parameters<'a>(
    root: &mut Element,
    defines: &'a [(String, Number)],
) -> Result<(), &'a str> {
    let mut declared = Vec::new();
    let mut pending: Vec<&mut Element> = root.children.iter_mut().rev().collect();
    while let Some(element) = pending.pop() {
        if matches!(element.name.as_str(), "if" | "else") {
            pending.extend(element.children.iter_mut().rev());
        } else if let ("param", Some(name)) = (element.name.as_str(), element.value("name")) {
            let name = name.to_owned();
            let value = match defines.iter().rfind(|define| define.0 == name) {
                Some((_, Number::Int(value))) => Some(value.to_string()),
                Some((_, Number::Real(value))) => Some(format!("{value:?}")),
                None => None,
            };
            value.inspect(|value| element.set("value", Text::at(value, element.span)));
            declared.push(name);
        }
    }
    defines.iter().find(|define| !declared.contains(&define.0)).map_or(Ok(()), |lost| Err(&lost.0))
}
