//! A model that is put together in code.

use super::{Error, Model};
use crate::lang::cxl::tag;

/// Collects the parts of a [`Model`]. Names, guards, actions and formulas are written as in CXL.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder(String);

/// One machine of a [`Builder`]. It starts at its first node.
#[derive(Clone, Debug)]
#[must_use]
pub struct Machine(String);

fn element(name: &str, attributes: &[(&str, &str)]) -> String {
    tag(name, &attributes.iter().map(|own| (own.0, Some(own.1))).collect::<Vec<_>>(), "/>")
}

impl Machine {
    /// One with no node yet.
    pub fn new(name: &str) -> Machine {
        Machine(tag("machine", &[("name", Some(name))], ">"))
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
    pub fn element(self, name: &str, attributes: &[(&str, &str)]) -> Machine {
        Machine(self.0 + &element(name, attributes))
    }
}

impl Builder {
    /// One with nothing in it.
    pub fn new() -> Builder {
        Builder::default()
    }

    /// Adds a signal that the environment may raise in any step.
    pub fn input(self, name: &str) -> Builder {
        self.element("input", &[("name", name)])
    }

    /// Adds a machine.
    pub fn machine(self, machine: Machine) -> Builder {
        Builder(self.0 + &machine.0 + "</machine>\n")
    }

    /// Adds a property.
    pub fn property(self, name: &str, formula: &str) -> Builder {
        self.element("property", &[("name", name), ("formula", formula)])
    }

    /// Adds any CXL element, such as a variable or a measure.
    pub fn element(self, name: &str, attributes: &[(&str, &str)]) -> Builder {
        Builder(self.0 + &element(name, attributes))
    }

    /// The error lists every mistake.
    pub fn build(self) -> Result<Model, Error> {
        Model::parse(format!("<cxl version=\"1\">\n{}</cxl>\n", self.0))
    }
}
