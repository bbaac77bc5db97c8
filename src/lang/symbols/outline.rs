//! The named parts of one file, as they are nested. It needs only the file's tree.

use super::kind::SymbolKind;
use super::layout::extent;
use super::words::word_span;
use crate::base::Span;
use crate::base::limits::deeper;
use crate::lang::syntax::{parse_definitions, parse_names};
use crate::lang::xml::{Element, one_line};

pub struct Heading {
    pub name: String,
    pub kind: SymbolKind,
    /// Of its name.
    pub span: Span,
    /// Of all that it holds.
    pub extent: Span,
    pub children: Vec<Heading>,
}

fn leaf(name: &str, kind: SymbolKind, span: Span) -> Heading {
    Heading { name: name.to_owned(), kind, span, extent: span, children: Vec::new() }
}

/// What loops and tests hold is listed in their place.
pub fn outline(parent: &Element) -> Vec<Heading> {
    let mut headings = Vec::new();
    for element in &parent.children {
        let name = element.attribute("name").filter(|name| !name.value.value.is_empty());
        match (SymbolKind::declared_by(&element.name), name) {
            (Some(kind), Some(name)) => headings.push(Heading {
                extent: extent(element),
                children: enum_values(element).unwrap_or_else(|| deeper(|| outline(element))),
                ..leaf(&one_line(&name.value.value), kind, name.value.span())
            }),
            (Some(kind @ SymbolKind::Function), None) => {
                for definition in parse_definitions(&element.text.value).unwrap_or_default() {
                    let name = definition.name;
                    let span = word_span(&element.text, name.range.start, &name.text);
                    headings.push(leaf(&name.text, kind, span));
                }
            }
            _ => headings.extend(deeper(|| outline(element))),
        }
    }
    headings
}

fn enum_values(element: &Element) -> Option<Vec<Heading>> {
    let list = &element.attribute("values")?.value;
    let values = parse_names(&list.value).ok()?.into_iter();
    Some(
        values
            .map(|value| leaf(&value.head, SymbolKind::EnumValue, list.span_of(&value.range)))
            .collect(),
    )
}
