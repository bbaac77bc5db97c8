//! Conditions of C, without the operands that are constants. None of them has an effect, so any may be dropped.

use std::collections::BTreeSet;

use crate::export::c::syntax::{CExpr, CExprKind};

pub fn constant_of(condition: &CExpr) -> Option<bool> {
    [false, true].into_iter().find(|truth| condition.is_leaf(&truth.to_string()))
}

pub fn not(mut condition: CExpr) -> CExpr {
    match (constant_of(&condition), &condition.kind) {
        (Some(truth), _) => CExpr::leaf(!truth),
        (_, CExprKind::Prefix("!")) => condition.operands.remove(0),
        _ => condition.negated(),
    }
}

/// The operands of a junction with this `sign`, or the one that `decides` it.
fn operands(conditions: impl IntoIterator<Item = CExpr>, sign: &str, decides: bool) -> Vec<CExpr> {
    let mut operands = Vec::new();
    for condition in conditions {
        match (constant_of(&condition), &condition.kind) {
            (Some(truth), _) if truth == decides => return vec![condition],
            (Some(_), _) => {}
            (_, CExprKind::Infix(own, _)) if *own == sign => operands.extend(condition.operands),
            _ => operands.push(condition),
        }
    }
    operands
}

pub fn all(conditions: impl IntoIterator<Item = CExpr>) -> CExpr {
    CExpr::all(operands(conditions, "&&", false))
}

pub fn any(conditions: impl IntoIterator<Item = CExpr>) -> CExpr {
    CExpr::any(operands(conditions, "||", true))
}

/// For the conditions of an `if` and its `else if`s: drops each conjunct that is true because an earlier
/// condition was false.
pub fn simplify_chain<'c>(conditions: impl Iterator<Item = &'c mut CExpr>) {
    let mut true_by_now = BTreeSet::new();
    for condition in conditions {
        let conjuncts = operands([condition.clone()], "&&", false);
        *condition = all(conjuncts
            .into_iter()
            .filter(|conjunct| !true_by_now.contains(&conjunct.to_string())));
        true_by_now.extend(
            operands([condition.clone()], "||", true)
                .into_iter()
                .map(|disjunct| not(disjunct).to_string()),
        );
    }
}
