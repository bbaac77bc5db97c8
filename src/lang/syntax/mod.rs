//! The parsers of guards, formulas and actions, and the trees that they give.

pub mod code;
mod code_tree;
mod constant;
mod csm_formula;
mod error;
mod grammar;
mod memo;
mod operators;
mod parse;
mod pattern;
mod statement;
mod timed;
mod tree;

pub use constant::{Constant, ConstantError};
pub use csm_formula::parse_csm_formula;
pub use error::{Range, TextError};
pub use grammar::{MOST_NESTING, dead_end, first_token, too_deep, too_deep_at};
pub use memo::{Memo, keep_parsed_trees, keeps_trees};
pub use operators::binary_op;
pub use parse::{
    parse_constant, parse_declared_name, parse_foreign_formula, parse_formula, parse_names,
};
pub use pattern::{Pattern, PatternScope, Requirement};
pub use statement::{parse_action, parse_definitions, parse_parameters};
pub use timed::{parse_timed, time_window};
pub use tree::{FormulaAst, FormulaKind, Name, Piece, SignalSource};

use crate::model::Notation;

/// The parser of guards and formulas in a notation.
pub fn formula_parser(notation: Notation) -> fn(&str) -> Result<FormulaAst, TextError> {
    match notation {
        Notation::Cxl => parse_formula,
        Notation::Csm => parse_csm_formula,
    }
}
