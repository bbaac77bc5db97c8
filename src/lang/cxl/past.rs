//! Drops the inner path quantifiers around past operators, where that keeps the meaning.
//!
//! `AG (p -> AF O q)` says the same as `A G (p -> F O q)`, since the runs that go on from each
//! beginning of a run are together all runs. The second form is LTL, so one run refutes it, and SMV
//! can express it.

use crate::base::limits::deeper;
use crate::model::{Atom, Formula, Operator};

/// Whether an atom speaks of a step.
type StepTest<'a> = &'a dyn Fn(&Formula<Atom>) -> bool;

pub fn with_fewer_quantifiers(formula: Formula<Atom>, tests_a_step: StepTest<'_>) -> Formula<Atom> {
    if formula.looks_back() { simplified(&formula, None, tests_a_step) } else { formula }
}

/// `absorbs` says which quantifier may be dropped here: `A` for true, and `E` for false.
fn simplified(
    formula: &Formula<Atom>,
    absorbs: Option<bool>,
    tests_a_step: StepTest<'_>,
) -> Formula<Atom> {
    use Operator::*;
    let Some(operator) = formula.operator().filter(|_| formula.looks_back()) else {
        return formula.clone();
    };
    let operands = formula.operands();
    if matches!(operator, AllPaths | SomePath) {
        let own = Some(operator == AllPaths);
        let path = deeper(|| simplified(&operands[0], own, tests_a_step));
        return if absorbs == own { path } else { path.under(operator) };
    }
    let open = operands.iter().filter(|operand| !is_history(operand, tests_a_step)).count();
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
        deeper(|| simplified(operand, absorbs, tests_a_step))
    };
    Formula::Apply(operator, operands.iter().enumerate().map(operand).collect())
}

/// Whether its value follows from the run up to the present state, and it has no quantifier to drop.
fn is_history(formula: &Formula<Atom>, tests_a_step: StepTest<'_>) -> bool {
    match formula.operator() {
        None => !tests_a_step(formula),
        Some(Operator::Previous) => is_settled_by_its_step(&formula.operands()[0]),
        Some(operator) if operator.is_boolean() || operator.looks_back() => {
            deeper(|| formula.operands().iter().all(|operand| is_history(operand, tests_a_step)))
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
