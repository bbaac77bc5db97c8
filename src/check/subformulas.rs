//! Which states satisfy a subformula, and which subformulas a state satisfies.

use crate::base::limits::Result;
use crate::engine::evidence::Subformula;
use crate::engine::fixpoint::Checker;
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::NamedState;
use crate::system::Bits;

const MOST_LISTED_STATES: usize = 100;

#[derive(Default)]
pub struct SubformulaReport {
    /// Each with its value in the state that was asked about, if a state alone decides that.
    pub subformulas: Vec<(Subformula, Option<bool>)>,
    /// The first states in which the chosen subformula has the chosen value.
    pub states: Vec<NamedState>,
}

/// For the checker's first goal. `chosen` is a position in the list of its subformulas.
pub fn evaluate_subformulas<G: Graph>(
    checker: &Checker<'_, G>,
    reached: &G::Set,
    state: Option<&Bits>,
    chosen: usize,
    value: bool,
) -> Result<SubformulaReport> {
    let Some(tree) = checker.goals.goals.first().and_then(|goal| goal.tree.as_ref()) else {
        return Ok(SubformulaReport::default());
    };
    let (graph, mut rows, mut states) = (checker.graph, Vec::new(), Vec::new());
    let dialect = checker.problem.system.dialect;
    tree.list(&mut checker.evaluator(reached.clone()), dialect, 0, &mut rows)?;
    if let Some((_, Some(set))) = rows.get(chosen) {
        let with_value = if value { set.clone() } else { reached.minus(set)? };
        let start = graph.pick(&graph.initial(), &[]).unwrap_or_default();
        let picked = graph.pick_some(&with_value, &start, MOST_LISTED_STATES)?;
        states.extend(picked.iter().map(|state| checker.problem.model.describe(state)));
    }
    let state = state.filter(|state| graph.has_state(reached, state));
    let evaluated = |(row, set): (Subformula, Option<G::Set>)| {
        (row, set.zip(state).map(|(set, state)| graph.has_state(&set, state)))
    };
    Ok(SubformulaReport { subformulas: rows.into_iter().map(evaluated).collect(), states })
}
