//! Guards and scenario formulas: Boolean constructors that simplify, and their spelling in CXL.

use std::borrow::Cow;

use super::excerpt::Phrase;
use crate::base::Span;
use crate::lang::xml::Text;
use crate::model::{Formula, Operator, Spelling, quote_if_needed};

/// Its atoms are names, or CXL expressions in braces.
pub type SignalFormula = Formula<Phrase>;

fn spelled(atom: &Phrase) -> Cow<'_, str> {
    if atom.text.starts_with('{') { Cow::Borrowed(&atom.text) } else { quote_if_needed(&atom.text) }
}

/// The value of an attribute. An error in an atom is reported at that atom, and any other at `span`.
pub fn formula_text(formula: &SignalFormula, spelling: Spelling, span: Span) -> Text {
    Text::at(&formula.spelled(spelling, &|atom| spelled(atom).into_owned()), span)
        .with_parts(formula.atoms().map(|atom| (spelled(atom), atom.span)))
}

pub fn not(condition: SignalFormula) -> SignalFormula {
    match condition {
        Formula::Apply(Operator::Not, mut inner) => inner.remove(0),
        Formula::Apply(operator @ (Operator::And | Operator::Or), none) if none.is_empty() => {
            Formula::constant(operator == Operator::Or)
        }
        _ => condition.under(Operator::Not),
    }
}

fn joined(operator: Operator, parts: impl IntoIterator<Item = SignalFormula>) -> SignalFormula {
    /// Longer lists are not searched for repeats.
    const MOST_COMPARED: usize = 50;
    let (decisive, mut kept) = (Formula::constant(operator == Operator::Or), Vec::new());
    for part in parts.into_iter().flat_map(|part| {
        if part.operator() == Some(operator) { part.operands().to_vec() } else { vec![part] }
    }) {
        let known = &kept[..kept.len().min(MOST_COMPARED)];
        if part == decisive || known.contains(&not(part.clone())) {
            return decisive;
        } else if !known.contains(&part) {
            kept.push(part);
        }
    }
    if kept.len() == 1 { kept.remove(0) } else { Formula::Apply(operator, kept) }
}

pub fn all(parts: impl IntoIterator<Item = SignalFormula>) -> SignalFormula {
    joined(Operator::And, parts)
}

pub fn any(parts: impl IntoIterator<Item = SignalFormula>) -> SignalFormula {
    joined(Operator::Or, parts)
}
