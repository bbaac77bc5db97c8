//! What XMI adds to XML: the type of an element, and the references between elements.

use quick_xml::events::attributes::Attributes;
use rustc_hash::FxHashMap;

use crate::base::Diagnostics;
use crate::import::diagram::excerpt::Excerpt;
use crate::lang::xml::{Element, Text};

/// Any element may have these children, which say nothing about behaviour.
pub const ANNOTATIONS: [&str; 5] =
    ["ownedComment", "eAnnotations", "Extension", "name", "nameExpression"];

pub struct Document<'a> {
    pub file: Excerpt<'a>,
    /// In document order, without annotations.
    pub elements: Vec<&'a Element>,
    /// `None` for an id that several elements have.
    by_id: FxHashMap<&'a str, Option<&'a Element>>,
}

pub fn children<'a>(element: &'a Element, tag: &'a str) -> impl Iterator<Item = &'a Element> {
    element.children.iter().filter(move |child| child.name == tag)
}

/// `element` and all below it, in document order and without annotations.
pub fn contents(element: &Element) -> impl Iterator<Item = &Element> {
    let mut pending = vec![element];
    std::iter::from_fn(move || {
        let element = pending.pop()?;
        let children = element.children.iter().rev();
        pending.extend(children.filter(|child| !ANNOTATIONS.contains(&child.name.as_str())));
        Some(element)
    })
}

/// The value of a property, which XMI may write as an attribute or as a child.
pub fn property<'a>(element: &'a Element, key: &'a str) -> Option<&'a Text> {
    let attribute = element.attribute(key).map(|attribute| &attribute.value);
    let nested = children(element, key).map(|child| &child.text);
    attribute.into_iter().chain(nested).find(|text| !text.value.is_empty())
}

pub fn word<'a>(element: &'a Element, key: &'a str) -> Option<&'a str> {
    property(element, key).map(|text| text.value.as_str())
}

pub fn name(element: &Element) -> Option<&Text> {
    property(element, "name")
}

/// The child called `key`, or `element` itself if it has such an attribute.
pub fn mention<'a>(element: &'a Element, key: &'a str) -> Option<&'a Element> {
    children(element, key).next().or(element.value(key).map(|_| element))
}

impl<'a> Document<'a> {
    pub fn new(file: Excerpt<'a>, root: &'a Element) -> Document<'a> {
        let (elements, mut by_id) = (contents(root).collect::<Vec<_>>(), FxHashMap::default());
        for &element in &elements {
            if let Some(id) = element.value("id") {
                by_id.entry(id).and_modify(|known| *known = None).or_insert(Some(element));
            }
        }
        Document { file, elements, by_id }
    }

    /// The `xmi:type` or `xsi:type` of an element without the `uml:`, or else its tag. The start tag
    /// is read again, since the tree keeps no prefixes and a plain `type` is a reference.
    pub fn kind(&self, element: &Element) -> String {
        let head = self.file.text.get(element.span.end as usize..element.head_end);
        let written = Attributes::new(head.unwrap_or_default().trim_end_matches(['>', '/']), 0)
            .map_while(Result::ok)
            .find(|attribute| attribute.key.0.ends_with(":type"));
        match written {
            Some(written) => written.value.rsplit(':').next().unwrap_or_default().to_owned(),
            None => element.name.clone(),
        }
    }

    /// The elements that the property `key` holds or refers to. `None` means that an error has been
    /// reported.
    pub fn values(
        &self,
        element: &'a Element,
        key: &'a str,
        diagnostics: &mut Diagnostics,
    ) -> Option<Vec<&'a Element>> {
        let mut resolve = |reference: &str, span| {
            let problem = match self.by_id.get(reference.trim_start_matches('#')) {
                Some(Some(found)) => return Some(*found),
                Some(None) => format!("is `{reference}`, an id that several elements have"),
                None if reference.find('#').is_some_and(|at| at > 0) => {
                    format!("lies in another file, at `{reference}`, which is not supported")
                }
                None => format!("is `{reference}`, an id that no element of this file has"),
            };
            diagnostics.error(span, format!("the {key} of this `{}` {problem}", element.name));
            None
        };
        let mut found = Vec::new();
        if let Some(attribute) = element.attribute(key) {
            // Eclipse may put the type before a reference to another file.
            let references = attribute.value.value.split_whitespace();
            for reference in references.filter(|reference| !reference.starts_with("uml:")) {
                found.push(resolve(reference, attribute.value.span())?);
            }
        }
        for child in children(element, key) {
            found.push(match child.value("idref").or(child.value("href")) {
                Some(reference) => resolve(reference, child.span)?,
                None => child,
            });
        }
        Some(found)
    }
}
