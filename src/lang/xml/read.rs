//! Parses XML text into a tree that remembers where each character came from.
//!
//! quick-xml does the parsing. It is given a copy of the text in which the `&` and `<` that a
//! formula may use raw are masked. The copy has the same byte offsets, so values are taken from the
//! original.

use quick_xml::Reader;
use quick_xml::errors::IllFormedError;
use quick_xml::events::attributes::AttrError;
use quick_xml::events::{BytesStart, Event};

use super::entities::Entities;
use super::text::Text;
use super::tree::{Attribute, Element, Trivia, TriviaPosition};
use crate::base::cancellation::checkpoint;
use crate::base::{Diagnostics, FileId, Span};
use crate::lang::syntax::{MOST_NESTING, Range};

struct TreeBuilder<'a> {
    file: FileId,
    source: &'a str,
    /// What quick-xml reads: `source` with the same offsets.
    masked: &'a str,
    entities: Entities,
    diagnostics: &'a mut Diagnostics,
    open: Vec<Element>,
    /// The closed elements that have no parent.
    roots: Vec<Element>,
    allows_many_roots: bool,
    /// What has been met since the last tag.
    trivia: Vec<Trivia>,
}

/// The root element of a document. `None` means that an error has been reported.
pub fn parse(file: FileId, source: &str, diagnostics: &mut Diagnostics) -> Option<Element> {
    let root = parse_roots(file, source, false, diagnostics)?.pop();
    if root.is_none() {
        diagnostics.error(Span::new(file, 0, 0), "the file has no root element");
    }
    root
}

/// The elements that stand in the `fragments` of `source`, a file in another format. The fragments
/// are in ascending order, and an element may begin in one and end in a later one. After an error
/// the result is empty.
pub fn parse_fragments(
    file: FileId,
    source: &str,
    fragments: &[Range],
    diagnostics: &mut Diagnostics,
) -> Vec<Element> {
    // What lies between the fragments becomes white space, so that offsets stay the same.
    let mut blanked = String::new();
    for fragment in fragments {
        let gap = source[blanked.len()..fragment.start].bytes();
        blanked.extend(gap.map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        blanked.push_str(&source[fragment.clone()]);
    }
    parse_roots(file, &blanked, true, diagnostics).unwrap_or_default()
}

fn parse_roots(
    file: FileId,
    source: &str,
    allows_many_roots: bool,
    diagnostics: &mut Diagnostics,
) -> Option<Vec<Element>> {
    let mut builder = TreeBuilder {
        file,
        source,
        masked: &mask(source),
        entities: Entities::default(),
        diagnostics,
        open: Vec::new(),
        roots: Vec::new(),
        allows_many_roots,
        trivia: Vec::new(),
    };
    builder.read().map_err(|(span, message)| builder.diagnostics.error(span, message)).ok()
}

const BYTE_ORDER_MARK: char = '\u{FEFF}';

/// Hides each `&`, and each `<` that cannot start a tag, so that a formula may use them raw.
fn mask(source: &str) -> String {
    let mut masked = String::with_capacity(source.len());
    let mut open_braces = 0;
    // The XML reader would skip a byte order mark without counting it.
    let start = source.len() - source.trim_start_matches(BYTE_ORDER_MARK).len();
    masked.push_str(&" ".repeat(start));
    for (at, c) in source.char_indices().skip_while(|&(at, _)| at < start) {
        let hidden = match c {
            '&' => true,
            '<' => {
                let rest = &source[at + 1..];
                // As in `{a <b}`, where a name follows but the brace closes before any tag could.
                let in_braces = || {
                    open_braces > 0
                        && rest
                            .find(['}', '>', '<', '"'])
                            .is_some_and(|i| rest[i..].starts_with('}'))
                };
                !rest.starts_with(|c: char| c.is_alphabetic() || "_/!?".contains(c)) || in_braces()
            }
            _ => false,
        };
        match c {
            '{' => open_braces += 1,
            '}' | '>' => open_braces = 0,
            _ => {}
        }
        masked.push(if hidden { '~' } else { c });
    }
    masked
}

type XmlError = (Span, String);

impl TreeBuilder<'_> {
    fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.file, start, end)
    }

    /// Where `part`, a slice of the masked text, stands.
    fn range_of(&self, part: &str) -> std::ops::Range<usize> {
        let start = part.as_ptr() as usize - self.masked.as_ptr() as usize;
        start..start + part.len()
    }

    fn read(&mut self) -> Result<Vec<Element>, XmlError> {
        let mut reader = Reader::from_str(self.masked);
        loop {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(|error| {
                let at = reader.error_position() as usize;
                let why = match &error {
                    quick_xml::Error::IllFormed(IllFormedError::MismatchedEndTag {
                        expected,
                        found,
                    }) => {
                        format!("`</{found}>` comes while `<{expected}>` is still open")
                    }
                    quick_xml::Error::IllFormed(cause) => cause.to_string(),
                    other => other.to_string(),
                };
                (self.span(at, at + 1), format!("this is not well-formed XML: {why}"))
            })?;
            let end = reader.buffer_position() as usize;
            match event {
                Event::Start(tag) => self.open(&tag, start..end)?,
                Event::Empty(tag) => {
                    self.open(&tag, start..end)?;
                    self.close(end);
                }
                Event::End(_) => self.close(end),
                Event::Text(_) => self.text(start..end, false)?,
                Event::CData(_) => self.text(start + "<![CDATA[".len()..end - "]]>".len(), true)?,
                Event::DocType(_) => {
                    self.entities = Entities::declared_in(&self.source[start..end])
                }
                Event::Eof => break,
                Event::Comment(_) => self.comment(start..end),
                Event::Decl(_) | Event::PI(_) | Event::GeneralRef(_) => {}
            }
        }
        if let Some(unclosed) = self.open.last() {
            return Err((unclosed.span, format!("`<{}>` is never closed", unclosed.name)));
        }
        self.roots
            .last_mut()
            .into_iter()
            .for_each(|root| root.trivia.extend(at_end(&mut self.trivia)));
        Ok(std::mem::take(&mut self.roots))
    }

    fn open(&mut self, tag: &BytesStart<'_>, Range { start, end }: Range) -> Result<(), XmlError> {
        checkpoint(size_of::<Element>() + tag.attributes().count() * size_of::<Attribute>());
        let full_name = tag.name().0;
        let span = self.span(start + 1, start + 1 + full_name.len());
        if !self.roots.is_empty() && !self.allows_many_roots {
            return Err((span, "a file has one root element, and that has been closed".to_owned()));
        } else if self.open.len() >= MOST_NESTING {
            return Err((span, format!("elements are nested more than {MOST_NESTING} deep")));
        }
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| self.attribute_error(&error, start + 1))?;
            let name = attribute.key.0;
            if name == "xmlns"
                || ["xmlns:", "xsi:", "xml:"].iter().any(|prefix| name.starts_with(prefix))
            {
                continue;
            }
            let (key, raw) = (self.range_of(name), self.range_of(&attribute.value));
            let mut value = Text::empty(self.span(raw.start, raw.start));
            value.push_escaped(self.source, raw.clone(), &mut self.entities, self.diagnostics);
            value.trim();
            attributes.push(Attribute {
                name: local(name),
                span: self.span(key.start, key.end),
                value,
                raw,
            });
        }
        let (element, trivia) =
            (Element::new(&local(full_name), span), std::mem::take(&mut self.trivia));
        self.open.push(Element { attributes, head_end: end, end, trivia, ..element });
        Ok(())
    }

    fn attribute_error(&self, error: &AttrError, tag_start: usize) -> XmlError {
        let (offset, message) = match *error {
            AttrError::ExpectedName(at) => (at, "expected an attribute's name"),
            AttrError::ExpectedEq(at) => (at, "expected `=` after an attribute's name"),
            AttrError::ExpectedValue(at) => (at, "expected a value after `=`"),
            AttrError::UnquotedValue(at) => (at, "an attribute's value goes in straight quotes"),
            AttrError::ExpectedQuote(at, _) => (at, "this attribute's quote is never closed"),
            AttrError::Duplicated(at, _) => (at, "this attribute is given twice"),
        };
        (self.span(tag_start + offset, tag_start + offset + 1), message.to_owned())
    }

    fn close(&mut self, end: usize) {
        let Some(mut element) = self.open.pop() else { return };
        element.end = end;
        element.trivia.extend(at_end(&mut self.trivia));
        element.text.trim();
        match self.open.last_mut() {
            Some(parent) => parent.children.push(element),
            None => self.roots.push(element),
        }
    }

    fn comment(&mut self, Range { start, end }: Range) {
        let inside = self.source.get(start + "<!--".len()..end - "-->".len()).unwrap_or_default();
        let comment = Some(inside.to_owned());
        let is_on_its_line = |last: &&mut Element| {
            self.source
                .get(last.end..start)
                .is_some_and(|gap| gap.chars().all(|c| c == ' ' || c == '\t'))
        };
        match self
            .open
            .last_mut()
            .and_then(|parent| parent.children.last_mut())
            .filter(is_on_its_line)
        {
            Some(last) => last.trivia.push(Trivia { position: TriviaPosition::Beside, comment }),
            None => self.trivia.push(Trivia { position: TriviaPosition::Before, comment }),
        }
    }

    fn text(&mut self, range: std::ops::Range<usize>, is_literal: bool) -> Result<(), XmlError> {
        let raw = &self.source[range.clone()];
        let is_blank = raw.trim_start_matches(BYTE_ORDER_MARK).trim().is_empty();
        if is_blank && raw.matches('\n').nth(1).is_some() {
            self.trivia.push(Trivia { position: TriviaPosition::Before, comment: None });
        }
        match self.open.last_mut() {
            Some(element) if is_blank && element.text.value.is_empty() => {}
            Some(element) if is_literal => element.text.push(raw, range.start),
            Some(element) => {
                element.text.push_escaped(self.source, range, &mut self.entities, self.diagnostics)
            }
            None if is_blank => {}
            None => {
                let start = range.end - raw.trim_start().len();
                let outside = if self.allows_many_roots { "any" } else { "the root" };
                let message = format!("there is text outside {outside} element");
                return Err((self.span(start, range.end), message));
            }
        }
        Ok(())
    }
}

fn at_end(trivia: &mut Vec<Trivia>) -> impl Iterator<Item = Trivia> {
    trivia.drain(..).map(|trivia| Trivia { position: TriviaPosition::AtEnd, ..trivia })
}

fn local(name: &str) -> String {
    name.rsplit(':').next().unwrap_or(name).to_owned()
}
