//! The words that CXL has built in, for an editor to offer.

use super::code::MATHS;
use super::schema::{EDGE_FAIRNESS, ELEMENTS, Parent};
use crate::model::Fairness;
use crate::model::code::Distribution;

pub const BASIC_TYPES: [&str; 7] = ["bool", "int", "real", "array", "queue", "set", "of"];

pub const STATEMENT_WORDS: [&str; 12] = [
    "if", "else", "for", "while", "switch", "case", "default", "break", "continue", "return",
    "assert", "var",
];

pub const FORMULA_WORDS: &str =
    "AG AF AX EG EF EX forall exists in where stuck exclusive deadlock terminated initial";

/// The elements that may stand inside those `around` them, which are listed from the inside.
pub fn elements_within<'e>(mut around: impl Iterator<Item = &'e str>) -> Vec<&'static str> {
    let parent = match around.find(|name| !matches!(*name, "for" | "if" | "else")) {
        None => return vec!["cxl"],
        Some("cxl") => Parent::Cxl,
        Some("template") => Parent::Template,
        Some("machine") => Parent::Machine,
        Some("instance") => Parent::Instance,
        Some("record") => return vec!["field"],
        Some("edge") => return vec!["do"],
        Some("node") => return vec!["entry"],
        Some(_) => return Vec::new(),
    };
    ELEMENTS.iter().filter(|element| element.2.contains(&parent)).map(|element| element.0).collect()
}

pub fn attributes_of(element: &str) -> impl Iterator<Item = &'static str> {
    let own = match ELEMENTS.iter().find(|known| known.0 == element) {
        Some(known) => known.1,
        None if element == "field" => &["name", "type"],
        None => &[],
    };
    own.iter().copied().chain(["description"])
}

/// The values of an attribute that takes one of a few words.
pub fn choices(attribute: &str) -> Option<Vec<&'static str>> {
    Some(match attribute {
        "fair" => EDGE_FAIRNESS.map(|choice| choice.0).into(),
        "fairness" => Fairness::NAMES.map(|choice| choice.0).into(),
        "pattern" => super::require::PATTERNS.map(|choice| choice.0).into(),
        "href" => super::files::LIBRARY.map(|part| part.0).into(),
        "expect" => vec!["holds", "fails"],
        "final" | "safe" | "interrupt" | "check" => vec!["true", "false"],
        "schedule" => vec!["lockstep", "interleaved"],
        "time" => vec!["steps", "continuous"],
        "otherwise" => vec!["stay", "error"],
        _ => return None,
    })
}

pub fn functions() -> impl Iterator<Item = &'static str> {
    let draws =
        Distribution::ALL.into_iter().filter_map(|(_, signature, _)| signature.split('(').next());
    MATHS.into_iter().map(|function| function.0).chain(draws)
}
