//! Converts a BDD to a short formula, for the guards of a written product.
//!
//! It uses the Minato–Morreale algorithm for irredundant sums of products: Minato, "Fast generation
//! of irredundant sum-of-products forms from binary decision diagrams" (SASIMI 1992). The result is
//! left factored by the BDD's variables. Parity, whose sums of products are exponentially long, is
//! split off first as an exclusive or.

use crate::base::limits::Result;
use crate::engine::bdd::package::{Bdd, Var};
use crate::model::{Formula, Operator};

/// A longer formula is of no use as a guard.
const MOST_LITERALS: usize = 5000;
/// For a formula of at most this size, the negation of the complement's cover is not tried.
const SHORT_ENOUGH: usize = 12;

/// A formula that agrees with `function` wherever `care` holds, if a short one is found.
pub fn short_formula(function: &Bdd, care: &Bdd) -> Result<Option<Formula<Var>>> {
    if let Some(var) = function.top_var()
        && let [low, high] = function.branches(var)
        && low == high.not()
        && low.top_var().is_some()
        && care.is_true()
    {
        let rest = short_formula(&low, care)?;
        return Ok(rest.map(|rest| joined(Operator::Xor, [Formula::Atom(var), rest])));
    }
    let cover_of = |function: &Bdd| {
        let found =
            cover(&function.and(care)?, &function.or(&care.not())?, &mut { MOST_LITERALS })?;
        Ok(found.map(|(formula, _)| formula))
    };
    let plain = cover_of(function)?;
    if plain.as_ref().is_some_and(|plain| plain.size() <= SHORT_ENOUGH) {
        return Ok(plain);
    }
    let negated = cover_of(&function.not())?.map(|negated| negated.under(Operator::Not));
    Ok(plain.into_iter().chain(negated).min_by_key(Formula::size))
}

/// Applies `operator`, and flattens operands that have the same one. That also drops its neutral
/// constant, which is the operator without operands.
fn joined<const N: usize>(operator: Operator, parts: [Formula<Var>; N]) -> Formula<Var> {
    let flatten = |part: Formula<Var>| match part {
        Formula::Apply(inner, operands) if inner == operator => operands,
        other => vec![other],
    };
    let mut operands: Vec<Formula<Var>> = parts.into_iter().flat_map(flatten).collect();
    if operands.len() == 1 { operands.remove(0) } else { Formula::Apply(operator, operands) }
}

/// A formula `f` with `lower → f → upper`, and its BDD. `None` if it needs more literals than are left.
fn cover(
    lower: &Bdd,
    upper: &Bdd,
    literals_left: &mut usize,
) -> Result<Option<(Formula<Var>, Bdd)>> {
    let first = if lower.top_level() < upper.top_level() { lower } else { upper };
    let Some(var) = first.top_var().filter(|_| !lower.is_false() && !upper.is_true()) else {
        let function = if lower.is_false() { lower } else { upper };
        return Ok(Some((Formula::constant(function.is_true()), function.clone())));
    };
    let (lowers, uppers) = (lower.branches(var), upper.branches(var));
    let mut sides = Vec::new();
    for value in [0, 1] {
        let only_here = lowers[value].and(&uppers[1 - value].not())?;
        if !only_here.is_false()
            && std::mem::replace(literals_left, literals_left.saturating_sub(1)) == 0
        {
            return Ok(None);
        }
        let Some(side) = cover(&only_here, &uppers[value], literals_left)? else { return Ok(None) };
        sides.push(side);
    }
    let rest = lowers[0].and(&sides[0].1.not())?.or(&lowers[1].and(&sides[1].1.not())?)?;
    let Some(both) = cover(&rest, &uppers[0].and(&uppers[1])?, literals_left)? else {
        return Ok(None);
    };
    let function = lower.manager().variable(var)?.ite(&sides[1].1, &sides[0].1)?.or(&both.1)?;
    let mut term = |literal: Formula<Var>| match sides.pop() {
        Some((side, function)) if !function.is_false() => joined(Operator::And, [literal, side]),
        _ => Formula::constant(false),
    };
    let terms = [term(Formula::Atom(var)), term(Formula::Atom(var).under(Operator::Not)), both.0];
    Ok(Some((joined(Operator::Or, terms), function)))
}
