//! The parsers of guards, formulas and actions, and the trees that they give.

pub mod code;
mod constant;
mod error;
mod grammar;
mod operators;
mod parse;
mod pattern;
mod tree;

pub use constant::{Constant, ConstantError};
pub use error::{Range, TextError};
pub use grammar::{MOST_NESTING, dead_end, first_token};
pub use operators::binary_op;
pub use parse::{
    parse_constant, parse_declared_name, parse_foreign_formula, parse_formula, parse_names,
};
pub use pattern::{Pattern, PatternScope, Requirement};
pub use tree::{FormulaAst, FormulaKind, Name, Piece, SignalSource};
