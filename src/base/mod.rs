//! What every other folder needs: typed indices, limits, the host, files, spans and diagnostics.

mod diagnostic;
pub mod disk;
mod encoding;
pub mod host;
pub mod index;
pub mod limits;
mod source;
pub mod unique_names;

pub use diagnostic::{Diagnostic, Diagnostics, Place, Severity, near_miss, nearest};
pub use encoding::{decode, encode_like};
pub use source::{FileId, Sources, Span, read_bounded};
