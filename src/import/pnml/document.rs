//! The XML of a PNML file, as a tree that borrows its text.
//!
//! A net may have millions of elements. The tree of `lang::xml`, which traces every character to its
//! place, would take many times the memory of the net itself.

use std::borrow::Cow;
use std::ops::Range;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::attributes::Attributes;
use quick_xml::events::{BytesStart, Event};

use crate::base::cancellation::checkpoint;
use crate::base::{FileId, Span};

/// Why a file is not read, and where.
pub type Refusal = (Span, String);
pub type Result<T> = std::result::Result<T, Refusal>;

/// The elements in document order.
pub struct Document<'a> {
    entries: Vec<Entry<'a>>,
    attributes: Vec<(&'a str, Cow<'a, str>)>,
}

struct Entry<'a> {
    /// Without its namespace prefix.
    name: &'a str,
    span: Span,
    attributes: Range<u32>,
    text: Cow<'a, str>,
    /// The position of the first element after its descendants.
    end: u32,
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    document: &'a Document<'a>,
    position: usize,
}

impl<'a> Document<'a> {
    pub fn parse(file: FileId, source: &'a str) -> Result<Document<'a>> {
        // The XML reader would skip a byte order mark without counting it.
        let body = source.trim_start_matches('\u{FEFF}');
        let offset = |position: u64| source.len() - body.len() + position as usize;
        let ill_formed = |at: usize, why: &dyn std::fmt::Display| {
            (Span::new(file, at, at + 1), format!("this is not well-formed XML: {why}"))
        };
        let mut document = Document { entries: Vec::new(), attributes: Vec::new() };
        let (mut reader, mut open) = (Reader::from_str(body), Vec::new());
        loop {
            let start = offset(reader.buffer_position());
            let event = reader.read_event();
            let event = event.map_err(|why| ill_formed(offset(reader.error_position()), &why))?;
            let text = match event {
                Event::Start(ref tag) | Event::Empty(ref tag) => {
                    if open.is_empty() && !document.entries.is_empty() {
                        return Err(ill_formed(start, &"the root element has been closed"));
                    }
                    open.extend(matches!(event, Event::Start(_)).then_some(document.entries.len()));
                    document
                        .add(file, source, start + 1, tag)
                        .map_err(|why| ill_formed(start, &why))?;
                    continue;
                }
                Event::End(_) => {
                    let end = document.entries.len() as u32;
                    open.pop().into_iter().for_each(|closed| document.entries[closed].end = end);
                    continue;
                }
                Event::Text(text) => text.into_inner(),
                Event::CData(text) => text.into_inner(),
                Event::GeneralRef(_) => unescape(&source[start..offset(reader.buffer_position())])
                    .map_err(|why| ill_formed(start, &why))?,
                Event::Eof => break,
                Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => continue,
            };
            match open.last().map(|&parent| &mut document.entries[parent].text) {
                Some(known) if !known.is_empty() => known.to_mut().push_str(&text),
                _ if text.trim_ascii().is_empty() => {}
                Some(known) => *known = text,
                None => return Err(ill_formed(start, &"there is text outside the root element")),
            }
        }
        match open.last().map(|&unclosed| &document.entries[unclosed]) {
            Some(Entry { name, span, .. }) => Err((*span, format!("`<{name}>` is never closed"))),
            None if document.entries.is_empty() => {
                Err((Span::new(file, 0, 0), "the file has no root element".to_owned()))
            }
            None => Ok(document),
        }
    }

    /// Adds the element whose name is at `start`.
    fn add(
        &mut self,
        file: FileId,
        source: &'a str,
        start: usize,
        tag: &BytesStart<'_>,
    ) -> quick_xml::Result<()> {
        checkpoint(2 * size_of::<Entry>() + tag.len());
        let (inside, length) = (&source[start..start + tag.len()], tag.name().0.len());
        let first = self.attributes.len() as u32;
        for attribute in Attributes::new(inside, length) {
            let attribute = attribute?;
            let (name, Cow::Borrowed(value)) = (attribute.key.0, attribute.value) else { continue };
            if name != "xmlns" && !name.contains(':') {
                self.attributes.push((name, unescape(value)?));
            }
        }
        self.entries.push(Entry {
            name: inside[..length].rsplit(':').next().unwrap_or_default(),
            span: Span::new(file, start, start + length),
            attributes: first..self.attributes.len() as u32,
            text: Cow::Borrowed(""),
            end: self.entries.len() as u32 + 1,
        });
        Ok(())
    }

    pub fn root(&'a self) -> Element<'a> {
        Element { document: self, position: 0 }
    }
}

impl<'a> Element<'a> {
    fn entry(self) -> &'a Entry<'a> {
        &self.document.entries[self.position]
    }

    pub fn name(self) -> &'a str {
        self.entry().name
    }

    pub fn span(self) -> Span {
        self.entry().span
    }

    pub fn text(self) -> &'a str {
        self.entry().text.trim()
    }

    pub fn attributes(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let Range { start, end } = self.entry().attributes;
        let own = &self.document.attributes[start as usize..end as usize];
        own.iter().map(|(name, value)| (*name, value.trim()))
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        self.attributes().find(|attribute| attribute.0 == name).map(|attribute| attribute.1)
    }

    pub fn required(self, name: &str) -> Result<&'a str> {
        let missing = || self.refusal(format!("`<{}>` needs the attribute `{name}`", self.name()));
        self.attribute(name).ok_or_else(missing)
    }

    pub fn children(self) -> impl Iterator<Item = Element<'a>> {
        let at = move |position: usize| {
            (position < self.entry().end as usize).then_some(Element { position, ..self })
        };
        std::iter::successors(at(self.position + 1), move |child| at(child.entry().end as usize))
    }

    pub fn child(self, name: &str) -> Option<Element<'a>> {
        self.children().find(|child| child.name() == name)
    }

    pub fn only_child(self) -> Result<Element<'a>> {
        let mut children = self.children();
        let only = children.next().filter(|_| children.next().is_none());
        only.ok_or_else(|| self.refusal(format!("`<{}>` must hold one element", self.name())))
    }

    /// This element and all below it.
    pub fn descendants(self) -> impl Iterator<Item = Element<'a>> {
        (self.position..self.entry().end as usize).map(move |position| Element { position, ..self })
    }

    pub fn refusal(self, message: impl Into<String>) -> Refusal {
        (self.span(), message.into())
    }

    /// `role` says where it stands, such as `as a sort`.
    pub fn unsupported(self, role: &str) -> Refusal {
        self.refusal(format!("`<{}>` is not supported {role}", self.name()))
    }
}
