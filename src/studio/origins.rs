//! Finds the element of the open text that a part of the model comes from.

use serde_json::{Map, Value, json};

use super::document::Document;
use crate::base::limits::deeper;
use crate::base::{FileId, Sources, Span};
use crate::lang::xml::Element;

const MOST_CHILDREN: usize = 1000;
/// The page's JSON nests twice as deep as the elements.
const MOST_LEVELS: usize = 12;

pub struct Origins<'a> {
    pub document: &'a Document,
    pub sources: &'a Sources,
    pub root: &'a Element,
}

fn child_at(parent: &Element, span: Span) -> Option<(usize, &Element)> {
    let first = parent.children.partition_point(|child| child.end <= span.start as usize);
    let end = parent.children.get(first)?.end;
    // The names in `node A, B` are elements that end together.
    let mut together =
        parent.children.iter().enumerate().skip(first).take_while(|(_, child)| child.end == end);
    let is_named_there = |(_, child): &(usize, &Element)| {
        child
            .attribute("name")
            .map(|name| name.value.span())
            .is_some_and(|name| (name.start..=name.end).contains(&span.start))
    };
    together.clone().find(is_named_there).or_else(|| together.next())
}

impl<'a> Origins<'a> {
    fn line(&self, offset: usize) -> usize {
        self.sources.line(Span::new(FileId::default(), offset, offset))
    }

    /// The root with its children, as deep as the drawing can edit.
    pub fn outline(&self) -> Value {
        self.outline_of(self.root, MOST_LEVELS)
    }

    fn outline_of(&self, element: &Element, levels: usize) -> Value {
        let values = element
            .attributes
            .iter()
            .map(|attribute| (attribute.name.clone(), json!(attribute.value.value)));
        let has_parts = levels > 0
            && matches!(&*element.name, "cxl" | "machine" | "template" | "for" | "if" | "else");
        let children = element.children.iter().take(if has_parts { MOST_CHILDREN } else { 0 });
        json!({
            "tag": element.name,
            "values": Map::from_iter(values),
            "hasBody": !element.text.value.is_empty() || !element.children.is_empty(),
            "lines": [self.line(element.start()), self.line(element.end)],
            "children": children.map(|child| deeper(|| self.outline_of(child, levels - 1))).collect::<Value>(),
        })
    }

    /// The path and the element around `span` that has one of `tags`. A loop within a machine makes
    /// many parts of one drawing from one element, so nothing inside such a loop is found.
    pub fn element(&self, span: Span, tags: &[&str]) -> Option<(Vec<usize>, &'a Element)> {
        let (mut path, mut element, mut is_in_machine) = (Vec::new(), self.root, false);
        while !tags.contains(&element.name.as_str()) {
            is_in_machine |= element.name == "machine";
            let (position, child) =
                child_at(element, span).filter(|_| span.file == FileId::default())?;
            if position >= MOST_CHILDREN
                || path.len() == MOST_LEVELS
                || is_in_machine && element.name == "for"
            {
                return None;
            }
            path.push(position);
            element = child;
        }
        Some((path, element))
    }

    /// Where a part is written. It can be edited on the drawing only if it has a `path`.
    pub fn origin(&self, span: Span, tags: &[&str]) -> Value {
        let name = self.sources.name(span.file);
        let file = (span.file != FileId::default()).then(|| match name.starts_with("std:") {
            true => name.to_owned(),
            false => self.document.name_of(name.as_ref()),
        });
        json!({ "path": self.element(span, tags).map(|(path, _)| path), "line": self.sources.line(span), "file": file })
    }
}
