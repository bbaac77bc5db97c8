//! A model that is put together in code.
//!
//! The builder makes the tree that the CXL reader takes. There is no file for errors to point into,
//! so it also makes a listing with one line for each part, such as
//! `machine Lamp: edge from="Off" to="On" guard="press"`. The listing is shown, and never parsed.

use super::{Error, Model};
use crate::base::{FileId, Span};
use crate::lang::xml::{Attribute, Element, Text, normalized};

/// Collects the parts of a [`Model`]. Names, guards, actions and formulas are written as in CXL.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder(Vec<PendingElement>);

/// One machine of a [`Builder`]. It starts at its first node.
#[derive(Clone, Debug)]
#[must_use]
pub struct Machine(PendingElement);

/// An element that has no place in the listing yet.
#[derive(Clone, Debug)]
struct PendingElement {
    name: String,
    attributes: Vec<(String, String)>,
    children: Vec<PendingElement>,
}

impl PendingElement {
    fn new(name: &str, attributes: &[(&str, &str)]) -> PendingElement {
        let attributes = attributes.iter().map(|&(key, value)| (key.to_owned(), normalized(value)));
        PendingElement {
            name: name.to_owned(),
            attributes: attributes.collect(),
            children: Vec::new(),
        }
    }

    /// Appends its lines to `listing`, each after `prefix`, and gives the element that points there.
    fn place(&self, prefix: &str, file: FileId, listing: &mut String) -> Element {
        let append = |listing: &mut String, words: &str| {
            listing.push_str(words);
            Span::new(file, listing.len() - words.len(), listing.len())
        };
        listing.push_str(prefix);
        let mut element = Element::new(&self.name, append(listing, &self.name));
        for (key, value) in &self.attributes {
            listing.push(' ');
            let key_span = append(listing, key);
            listing.push_str("=\"");
            let value = Text::verbatim(value, file, append(listing, value).start as usize);
            listing.push('"');
            element.attributes.push(Attribute {
                name: key.clone(),
                span: key_span,
                value,
                raw: 0..0,
            });
        }
        listing.push('\n');
        let prefix = format!("{} {}: ", self.name, element.value("name").unwrap_or_default());
        element.with_children(self.children.iter().map(|child| child.place(&prefix, file, listing)))
    }
}

impl Machine {
    /// A machine with no node yet.
    pub fn new(name: &str) -> Machine {
        Machine(PendingElement::new("machine", &[("name", name)]))
    }

    /// Adds a node that emits the signals in `out`, which has spaces between them.
    pub fn node(self, name: &str, out: &str) -> Machine {
        self.element("node", &[("name", name), ("out", out)])
    }

    /// Adds an edge. The guard `"1"` is always true.
    pub fn edge(self, from: &str, to: &str, guard: &str) -> Machine {
        self.element("edge", &[("from", from), ("to", to), ("guard", guard)])
    }

    /// Adds any CXL element, such as an edge with an action or a node with a delay.
    pub fn element(mut self, name: &str, attributes: &[(&str, &str)]) -> Machine {
        self.0.children.push(PendingElement::new(name, attributes));
        self
    }
}

impl Builder {
    /// A builder with nothing in it.
    pub fn new() -> Builder {
        Builder::default()
    }

    /// Adds a signal that the environment may raise in any step.
    pub fn input(self, name: &str) -> Builder {
        self.element("input", &[("name", name)])
    }

    /// Adds a machine.
    pub fn machine(mut self, machine: Machine) -> Builder {
        self.0.push(machine.0);
        self
    }

    /// Adds a property.
    pub fn property(self, name: &str, formula: &str) -> Builder {
        self.element("property", &[("name", name), ("formula", formula)])
    }

    /// Adds any CXL element, such as a variable or a measure.
    pub fn element(mut self, name: &str, attributes: &[(&str, &str)]) -> Builder {
        self.0.push(PendingElement::new(name, attributes));
        self
    }

    /// The error lists every mistake.
    pub fn build(self) -> Result<Model, Error> {
        let (file, mut listing) = (FileId::default(), "model\n".to_owned());
        let root = Element::new("cxl", Span::new(file, 0, "model".len()))
            .with_children(self.0.iter().map(|part| part.place("", file, &mut listing)));
        Model::from_tree(root, listing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CheckOptions, Verdict};

    fn counter() -> Builder {
        let step = [("from", "Run"), ("to", "Run"), ("guard", "{n < N && n >= 0}"), ("do", "n++;")];
        Builder::new()
            .element("param", &[("name", "N"), ("value", "2")])
            .element("var", &[("name", "n"), ("min", "0"), ("max", "N")])
            .machine(Machine::new("M").node("Run", "'a&lt;\"b'").element("edge", &step))
    }

    #[test]
    fn markup_in_a_value_is_taken_literally() {
        let model = counter().property("</cxl>", "AG 'a&lt;\"b'").build().unwrap();
        let report = model.check(&CheckOptions::default()).unwrap();
        assert_eq!(report.property("</cxl>").unwrap().verdict, Verdict::Holds);
        assert_eq!(report.states().as_deref(), Some("3"));
    }

    #[test]
    fn a_built_model_takes_parameters() {
        let model = counter().build().unwrap().with_parameter("N", 5.0).unwrap();
        assert_eq!(model.check(&CheckOptions::default()).unwrap().states().as_deref(), Some("6"));
        let error = model.with_parameter("n", 1.0).unwrap_err().to_string();
        assert!(error.contains("did you mean `N`?"), "{error}");
    }

    #[test]
    fn an_error_shows_the_part_that_it_is_in() {
        let lamp = Machine::new("Lamp").node("Off", "").edge("Off", "Off", "presss");
        let error = Builder::new().input("press").machine(lamp).build().unwrap_err().to_string();
        let mut lines = error.lines().skip_while(|line| !line.contains("machine Lamp: edge"));
        let (excerpt, marks) = (lines.next().unwrap(), lines.next().unwrap());
        assert_eq!(excerpt.find("presss"), marks.find("^^^^^^"), "{error}");
    }
}
