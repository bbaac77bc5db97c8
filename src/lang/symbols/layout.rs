//! Which element each place of a model's files lies in.

use std::path::Path;

use crate::base::limits::deeper;
use crate::base::{Diagnostics, FileId, Span};
use crate::lang::xml::{self, Element, Text};
use crate::lang::{notation_of, parse_source};
use crate::model::Notation;

/// The attributes that hold no names of the model.
const WITHOUT_NAMES: &str =
    "description href fairness fair expect check pattern final interrupt otherwise x y";

/// As much of a file's tree as can be made out, and the place of its first syntax error.
pub fn parse_leniently(file: FileId, name: &str, text: &str) -> (Option<Element>, Option<Span>) {
    let mut diagnostics = Diagnostics::default();
    let root = parse_source(file, name, text, &mut diagnostics);
    let root = root.or_else(|| match notation_of(Path::new(name)) {
        Notation::Cxl => xml::parse(file, &xml::mended(text), &mut Diagnostics::default()),
        Notation::Csm => None,
    });
    (root, diagnostics.into_errors().find_map(|(span, _)| span))
}

/// From the start of `element` to its end, children included.
pub(super) fn extent(element: &Element) -> Span {
    let values = element.attributes.iter().filter(|attribute| attribute.name != "description");
    let text = Some(&element.text).filter(|text| !text.value.is_empty());
    let spans = values.map(|attribute| &attribute.value).chain(text).map(Text::span);
    let last = element.children.last().map(|last| deeper(|| extent(last)));
    let whole = Span { end: element.span.end.max(element.end as u32), ..element.span };
    spans.chain(last).fold(whole, |whole, part| Span {
        start: whole.start.min(part.start),
        end: whole.end.max(part.end),
        ..whole
    })
}

pub(super) fn contains(outer: Span, inner: Span) -> bool {
    outer.file == inner.file && outer.start <= inner.start && inner.end <= outer.end
}

pub(super) struct Part {
    /// Without its children.
    pub element: Element,
    pub extent: Span,
    parent: Option<usize>,
}

impl Part {
    pub fn is_root(&self) -> bool {
        self.parent.is_none()
    }

    pub fn name_span(&self) -> Option<Span> {
        Some(self.element.attribute("name")?.value.span())
    }

    /// The values in which names may stand.
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        let attributes = self.element.attributes.iter().filter(|attribute| {
            !self.is_root() && !WITHOUT_NAMES.split(' ').any(|name| name == attribute.name)
        });
        attributes.map(|attribute| &attribute.value).chain([&self.element.text])
    }
}

/// All elements, in the order of their files and of their starts.
#[derive(Default)]
pub(super) struct Layout {
    pub parts: Vec<Part>,
}

impl Layout {
    pub fn add(&mut self, root: &Element) {
        let mut pending = vec![(root.clone(), None)];
        while let Some((mut element, parent)) = pending.pop() {
            let extent = match parent {
                Some(_) => extent(&element),
                None => Span { start: 0, end: u32::MAX, ..element.span },
            };
            let children = std::mem::take(&mut element.children).into_iter().rev();
            pending.extend(children.map(|child| (child, Some(self.parts.len()))));
            self.parts.push(Part { element, extent, parent });
        }
    }

    /// The elements around `span`, innermost first.
    pub fn around(&self, span: Span) -> impl Iterator<Item = &Part> {
        let started =
            |part: &Part| (part.extent.file, part.extent.start) <= (span.file, span.start);
        let last = self.parts[..self.parts.partition_point(started)].last();
        std::iter::successors(last, |part| Some(&self.parts[part.parent?]))
            .filter(move |part| contains(part.extent, span))
    }
}
