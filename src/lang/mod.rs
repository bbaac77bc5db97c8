//! CXL: from its text to a tree with spans, and from that tree to an expanded model.

pub mod cxl;
mod reading;
pub mod syntax;
pub mod xml;

pub use reading::{Content, Origin, Overrides, Prescan, Reading, only_templates};
