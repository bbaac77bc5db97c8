//! The parsers of guards, formulas and actions, and the trees that they give.

pub mod code;
mod constant;
mod grammar;
mod parse;
mod pattern;
mod tree;

pub use constant::Constant;
pub use grammar::{MOST_NESTING, dead_end};
pub use parse::{first_token, parse_constant, parse_declared_name, parse_formula, parse_names};
pub use pattern::{Pattern, Requirement, Scope as PatternScope};
pub use tree::{Expr, Kind, Mistake, Name, Piece, Range};
