//! How a reader lets formulas speak of its format's own names and values.

use super::syntax::TextError;
use super::syntax::code::CodeTerm;
use crate::base::Span;
use crate::model::code::Code;

/// Gives the value of a quantifier's variable.
pub type BoundVariables<'a> = &'a dyn Fn(&str) -> Option<i64>;

pub trait ForeignTerms {
    /// The code for `term`, which is true if it is not 0. `span` is that of the term.
    fn compile(
        &self,
        term: &CodeTerm,
        bound: BoundVariables<'_>,
        span: Span,
    ) -> Result<Code, TextError>;
}
