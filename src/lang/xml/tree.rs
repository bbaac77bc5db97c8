//! Elements and attributes, whether parsed or built.

use super::text::Text;
use crate::base::Span;
use crate::lang::syntax::Range;
use crate::model::Notation;

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    /// Of its name.
    pub span: Span,
    pub value: Text,
    /// The bytes between its quotes. It is empty in a built attribute.
    pub raw: Range,
}

#[derive(Clone, Debug)]
pub struct Element {
    /// Without its namespace prefix.
    pub name: String,
    /// Of its name, or of whatever a built element stands for.
    pub span: Span,
    pub attributes: Vec<Attribute>,
    pub children: Vec<Element>,
    pub text: Text,
    /// The offset after its start tag. In a built element this and `end` are the end of `span`.
    pub head_end: usize,
    /// The offset after its end tag.
    pub end: usize,
    /// The notation of its guards and formulas.
    pub notation: Notation,
    /// The comments and empty lines around it, which mean nothing to the model.
    pub trivia: Vec<Trivia>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trivia {
    pub position: TriviaPosition,
    /// A comment without its delimiters; `None` for an empty line.
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TriviaPosition {
    /// On lines of its own before the element.
    Before,
    /// On the line where the element ends.
    Beside,
    /// After the last child.
    AtEnd,
}

impl Element {
    /// An empty element that stands for the source at `span`.
    pub fn new(name: &str, span: Span) -> Element {
        Element {
            name: name.to_owned(),
            span,
            attributes: Vec::new(),
            children: Vec::new(),
            text: Text::empty(span),
            head_end: span.end as usize,
            end: span.end as usize,
            notation: Notation::Cxl,
            trivia: Vec::new(),
        }
    }

    /// Adds an attribute whose errors are reported at the element's span.
    pub fn with(self, name: &str, value: impl AsRef<str>) -> Element {
        let value = Text::at(value.as_ref(), self.span);
        self.with_text(name, value)
    }

    /// As [`Element::with`], but `None` leaves the attribute out.
    pub fn with_optional(self, name: &str, value: Option<impl AsRef<str>>) -> Element {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    /// Adds an attribute whose value has a place of its own.
    pub fn with_text(mut self, name: &str, value: Text) -> Element {
        let span = value.span();
        self.attributes.push(Attribute { name: name.to_owned(), span, value, raw: 0..0 });
        self
    }

    pub fn with_children(mut self, children: impl IntoIterator<Item = Element>) -> Element {
        self.children.extend(children);
        self
    }

    /// Replaces the value of an attribute, or adds the attribute.
    pub fn set(&mut self, name: &str, value: Text) {
        match self.attributes.iter_mut().find(|attribute| attribute.name == name) {
            Some(attribute) => attribute.value = value,
            None => {
                let span = value.span();
                self.attributes.push(Attribute { name: name.to_owned(), span, value, raw: 0..0 });
            }
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Text> {
        let at = self.attributes.iter().position(|attribute| attribute.name == name)?;
        Some(self.attributes.remove(at).value)
    }

    /// The offset at which a parsed element starts.
    pub fn start(&self) -> usize {
        self.span.start as usize - if self.notation == Notation::Cxl { "<".len() } else { 0 }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.attribute(name).map(|attribute| attribute.value.value.as_str())
    }

    /// Whether an empty line stands before any of its children.
    pub fn has_empty_lines(&self) -> bool {
        let mut trivia = self.children.iter().flat_map(|child| &child.trivia);
        trivia.any(|trivia| trivia.position == TriviaPosition::Before && trivia.comment.is_none())
    }

    /// This element and all below it, in document order.
    pub fn descendants(&self) -> impl Iterator<Item = &Element> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|element| pending.extend(element.children.iter().rev()))
        })
    }
}
