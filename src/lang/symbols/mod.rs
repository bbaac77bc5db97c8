//! The symbol table: where each name of a model is defined and used, across its includes.
//!
//! The reader fills a [`Recorder`] as it resolves names, so the two cannot disagree. A full name
//! such as `Up.Wire[1].Empty` is put together from words that may be written far apart. A symbol is
//! a set of written words that must be spelled alike, whatever indices follow them. So a node in a
//! template is one symbol for all instances, and a signal is one symbol for all that emit it.

mod kind;
mod layout;
mod outline;
mod recorder;
mod rename;
mod table;
#[cfg(test)]
mod tests;
mod unresolved;
mod visible;
mod words;

pub use kind::SymbolKind;
pub use layout::parse_leniently;
pub use outline::{Heading, outline};
pub use recorder::{Pass, Recorder};
pub use rename::{Changes, Models, rename};
pub use table::{Symbol, SymbolTable};
pub use visible::{Members, path_before};
pub use words::{Word, is_in_a_word, push_words, skip_index, without_indices, word_span};
