//! Which states satisfy a subformula, and which subformulas a state satisfies.

use super::{Session, Subformula};
use crate::base::limits::Result;
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::NamedState;
use crate::system::Bits;

const MOST_LISTED_STATES: usize = 100;

#[derive(Default)]
pub struct Inquiry {
    /// Each with its value in the state that was asked about, if a state alone decides that.
    pub subformulas: Vec<(Subformula, Option<bool>)>,
    /// The first states in which the chosen subformula has the chosen value.
    pub states: Vec<NamedState>,
}

/// About the session's first goal. `chosen` is a position in the list of its subformulas.
pub fn inquire<G: Graph>(
    session: &Session<'_, G>,
    state: Option<&Bits>,
    chosen: usize,
    value: bool,
) -> Result<Inquiry> {
    let outline = session.goals.goals.first().and_then(|goal| goal.outline.as_ref());
    let (Some(outline), Some(reached)) = (outline, &session.reached) else {
        return Ok(Inquiry::default());
    };
    let (graph, mut rows, mut states) = (session.graph, Vec::new(), Vec::new());
    outline.list(
        &mut session.evaluator(reached.clone()),
        session.subject.system.dialect,
        0,
        &mut rows,
    )?;
    if let Some((_, Some(set))) = rows.get(chosen) {
        let rest = if value { set.clone() } else { reached.minus(set)? };
        let start = graph.pick(&graph.initial(), &[]).unwrap_or_default();
        let picked = graph.pick_some(&rest, &start, MOST_LISTED_STATES)?;
        states.extend(picked.iter().map(|own| session.subject.model.describe(own)));
    }
    let state = state.filter(|state| graph.has_state(reached, state));
    let judged = |(row, set): (Subformula, Option<G::Set>)| {
        (row, set.zip(state).map(|(set, state)| graph.has_state(&set, state)))
    };
    Ok(Inquiry { subformulas: rows.into_iter().map(judged).collect(), states })
}
