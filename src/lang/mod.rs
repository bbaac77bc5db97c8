//! CXL: from its text to a tree with spans, and from that tree to an expanded model.

pub mod cxl;
mod reading;
pub mod syntax;
#[allow(dead_code, unused_imports)] // TRANSITIONAL: until diagrams build trees.
pub mod xml;

pub use reading::{Content, Origin, Overrides, Prescan, Reading, only_templates};
