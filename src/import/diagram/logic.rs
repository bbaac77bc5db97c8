//! Conditions, simplified as they are joined.

use crate::model::{Formula, Operator};

/// Its atoms are names, or CXL expressions in braces.
pub type Condition = Formula<String>;

pub fn not(own: Condition) -> Condition {
    match own {
        Formula::Apply(Operator::Not, mut inner) => inner.remove(0),
        Formula::Apply(operator @ (Operator::And | Operator::Or), none) if none.is_empty() => {
            Formula::constant(operator == Operator::Or)
        }
        _ => own.under(Operator::Not),
    }
}

fn joined(operator: Operator, parts: impl IntoIterator<Item = Condition>) -> Condition {
    /// Longer lists are not searched for repeats.
    const MOST_COMPARED: usize = 50;
    let (decisive, mut kept) = (Formula::constant(operator == Operator::Or), Vec::new());
    for part in parts.into_iter().flat_map(|own| {
        if own.operator() == Some(operator) { own.operands().to_vec() } else { vec![own] }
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

pub fn all(parts: impl IntoIterator<Item = Condition>) -> Condition {
    joined(Operator::And, parts)
}

pub fn any(parts: impl IntoIterator<Item = Condition>) -> Condition {
    joined(Operator::Or, parts)
}
