//! `.csm`, the text form of CXL. It is read into the same tree of elements as the XML form, and
//! written from that tree. `vocabulary` says which words stand for which elements and attributes.

mod attributes;
mod braces;
mod comments;
mod format;
mod grammar;
mod lexemes;
mod mistakes;
mod parts;
mod read;
pub mod vocabulary;
mod write;

pub use comments::without_comments;
pub use format::format;
pub use grammar::is_word;
pub use lexemes::{Lexeme, lexemes};
pub use read::parse;
pub use write::{described_head, write};
