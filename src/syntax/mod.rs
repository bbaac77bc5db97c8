//! Source text, diagnostics, and the trees of expressions and formulas.

pub mod code;
mod constant;
mod diagnostic;
mod encoding;
mod formula;
mod grammar;
mod parse;
mod pattern;
mod source;
mod spelling;
mod tree;

pub use constant::Constant;
pub use diagnostic::{Diagnostic, Diagnostics, Place, Severity, near_miss, nearest};
pub use encoding::{decode, encode_like};
pub use formula::{Bounds, Fairness, Formula, Operator, Property, Verdict};
pub use grammar::{MOST_NESTING, dead_end};
pub use parse::{first_token, parse_constant, parse_declared_name, parse_formula, parse_names};
pub use pattern::{Pattern, Requirement, Scope as PatternScope};
pub use source::{FileId, Sources, Span, read_bounded};
pub use spelling::{Spelling, quote_if_needed};
pub use tree::{Expr, Kind, Mistake, Name, Piece, Range};
