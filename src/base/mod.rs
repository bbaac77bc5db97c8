//! What every other folder needs: typed indices, limits, the host, files, spans and diagnostics.

pub mod cancellation;
mod count;
mod diagnostic;
pub mod disk;
mod encoding;
pub mod host;
pub mod huge_pages;
pub mod index;
pub mod limited_writer;
pub mod limits;
mod load;
pub mod partition;
mod source;
mod suggest;
pub mod unique_names;

pub use count::rounded;
pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use encoding::{decode, encode_like};
pub use load::{is_standard_input, read_bounded};
pub use source::{FileId, Location, Sources, Span};
pub use suggest::{near_miss, nearest};
