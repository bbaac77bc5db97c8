//! Makes sure that the past of a formula reaches back to the initial state.
//!
//! The engines start the past anew at each path quantifier. So a past operator may stand only under
//! an outermost one. An inner quantifier is dropped where that keeps the meaning: `AG (p -> AF O q)`
//! says the same as `A G (p -> F O q)`, since the runs that go on from each beginning of a run are
//! together all runs. Any other formula is refused.

use crate::base::limits::deeper;
use crate::base::{Diagnostics, Span};
use crate::model::{Atom, Formula, Network, Operator};

pub fn with_past_from_the_start(
    formula: Formula<Atom>,
    model: &Network,
    span: Span,
    diagnostics: &mut Diagnostics,
) -> Formula<Atom> {
    at_the_top(model, &formula).unwrap_or_else(|| {
        let message = "a past operator stands under an inner `A`, `E`, fixpoint or quantifier, from which it cannot look back to the start";
        let help = "write one path formula, with `A` or `E` only in front: `G (p -> F O q)`";
        diagnostics.error_with_help(span, message, || Some(help.to_owned()));
        formula
    })
}

fn at_the_top(model: &Network, formula: &Formula<Atom>) -> Option<Formula<Atom>> {
    let Some(operator) = formula.operator().filter(|_| formula.looks_back()) else {
        return Some(formula.clone());
    };
    let operand = |operand: &Formula<Atom>| match operator {
        Operator::AllPaths | Operator::SomePath => {
            on_a_path(model, operand, Some(operator == Operator::AllPaths))
        }
        _ if operator.is_boolean() => at_the_top(model, operand),
        _ => None,
    };
    let operands = deeper(|| formula.operands().iter().map(operand).collect::<Option<_>>())?;
    Some(Formula::Apply(operator, operands))
}

/// `absorbs` says which quantifier may be dropped here: `A` for true, and `E` for false.
fn on_a_path(
    model: &Network,
    formula: &Formula<Atom>,
    absorbs: Option<bool>,
) -> Option<Formula<Atom>> {
    use Operator::*;
    let Some(operator) = formula.operator().filter(|_| formula.looks_back()) else {
        return Some(formula.clone());
    };
    let operands = formula.operands();
    if matches!(operator, AllPaths | SomePath) {
        (absorbs == Some(operator == AllPaths)).then_some(())?;
        return deeper(|| on_a_path(model, &operands[0], absorbs));
    }
    (operator.is_boolean() || operator.is_temporal()).then_some(())?;
    let open = operands.iter().filter(|operand| !is_history(model, operand)).count();
    // `A` distributes over a conjunction, and `E` over a disjunction. Otherwise the other operands
    // must be settled by the run so far.
    let passes = |position: usize, is_all: bool| match operator {
        Not | Next => true,
        And => is_all || open <= 1,
        Or | Implies => !is_all || open <= 1,
        Globally(_) => is_all,
        Finally(_) => !is_all,
        Until(_) => !is_all && position == 1 && is_settled_by_its_step(&operands[0]),
        _ => false,
    };
    let operand = |(position, operand): (usize, &Formula<Atom>)| {
        let absorbs =
            operator.sign_of(position, absorbs.filter(|&is_all| passes(position, is_all)));
        on_a_path(model, operand, absorbs)
    };
    let operands = deeper(|| operands.iter().enumerate().map(operand).collect::<Option<_>>())?;
    Some(Formula::Apply(operator, operands))
}

/// Whether its value follows from the run up to the present state.
fn is_history(model: &Network, formula: &Formula<Atom>) -> bool {
    match formula.operator() {
        None => !model.tests_a_step(formula),
        Some(Operator::Previous) => is_settled_by_its_step(&formula.operands()[0]),
        Some(operator) if operator.is_boolean() || operator.looks_back() => {
            deeper(|| formula.operands().iter().all(|operand| is_history(model, operand)))
        }
        Some(operator) => !operator.is_temporal() && !formula.looks_back(),
    }
}

/// Whether its value follows from the run up to the end of the present step.
fn is_settled_by_its_step(formula: &Formula<Atom>) -> bool {
    match formula.operator() {
        None => true,
        Some(operator) if operator.is_boolean() || operator.looks_back() => {
            deeper(|| formula.operands().iter().all(is_settled_by_its_step))
        }
        Some(operator) => !operator.is_temporal() && !formula.looks_back(),
    }
}
