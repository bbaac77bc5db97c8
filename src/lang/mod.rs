//! CXL, as XML and as `.csm`: from its text to a tree with spans, and from that tree to an expanded model.

pub mod convert;
pub mod csm;
pub mod cxl;
mod foreign_terms;
mod notations;
mod reading;
pub mod symbols;
pub mod syntax;
pub mod xml;

pub use foreign_terms::{BoundVariables, ForeignTerms};
pub use notations::{format_source, notation_of, parse_source};
pub use reading::{
    Content, FileAccess, Files, Origin, Overrides, Prescan, Reading, Unsaved, only_templates,
};
