//! The tree of elements that a CXL model is read from. Every part has a span in the user's source.
//!
//! A tree has one of two origins. [`parse`] reads it from XML text, and traces each character of a
//! value to its place. An importer builds it in memory instead, with spans into its own input:
//!
//! ```text
//! let edge = Element::new("edge", arrow_span)     // attributes are reported at `arrow_span`
//!     .with("from", "Off")
//!     .with("to", "On")
//!     .with_text("guard", Text::at(guard, label_span))    // but this one at `label_span`
//!     .with_optional("do", action);
//! let machine = Element::new("machine", title_span).with("name", "Lamp").with_children([edge]);
//! let root = Element::new("cxl", title_span).with_children([machine]);
//! ```
//!
//! Values are plain strings, never escaped. A span may lie in any file of the `Sources`, and only
//! the first error at a span is shown. The two origins mix: [`parse_fragments`] reads the XML that
//! stands in the comments of another format, and its elements can be children of a built one.
//!
//! [`crate::lang::cxl::read_tree`] turns a tree into a model, and [`write`] turns it into text.

mod entities;
mod indent;
mod mend;
mod read;
mod text;
mod tree;
mod write;

pub use indent::reindented;
pub use mend::mended;
pub use read::{parse, parse_fragments};
pub use text::{Text, comment_lines, dedented, normalized, one_line};
pub use tree::{Attribute, Element, Trivia, TriviaPosition};
pub use write::{escaped, write};
