//! Where fair runs are: the fixpoint of Emerson and Lei for Streett conditions, on steps.
//!
//! The environment owes nothing, so a run may avoid a trigger by its choice of inputs. That is why
//! steps are removed, and not the states that they leave.

use crate::graph::{Graph, Set};
use crate::limits::Result;

/// After a removal, how many of the constraints just passed are tried again at once.
const STEP_BACK: usize = 8;

/// A run with infinitely many `trigger` steps must have infinitely many `response` steps.
#[derive(Clone)]
pub struct Pair<S> {
    pub trigger: S,
    pub response: S,
}

/// Every fair cycle lies in it, and each of its bottom components is fair.
#[derive(Clone)]
pub struct Core<S> {
    pub states: S,
    /// They leave `states`, and count only where they arrive in `states` too.
    pub steps: S,
}

fn endless<G: Graph>(graph: &G, core: Core<G::Set>) -> Result<Core<G::Set>> {
    let states = graph.endless(&core.states, &core.steps)?;
    Ok(Core { steps: core.steps.and(&states)?, states })
}

pub fn fair_core<G: Graph>(
    graph: &G,
    states: &G::Set,
    through: &G::Set,
    pairs: &[Pair<G::Set>],
) -> Result<Core<G::Set>> {
    let mut core = endless(graph, Core { states: states.clone(), steps: through.and(states)? })?;
    let mut open: Vec<&Pair<G::Set>> = pairs.iter().collect();
    // A removal mostly affects neighbours, so sweeps go up and down the system in turn.
    open.sort_by_cached_key(|pair| pair.response.position());
    let mut checked_at = vec![None; open.len()];
    let mut removals = 0;
    while !core.states.is_empty() && checked_at.iter().any(|&checked| checked != Some(removals)) {
        let mut at = 0;
        while at < open.len() && !core.states.is_empty() {
            let hopeless = if checked_at[at] == Some(removals) {
                graph.nothing()
            } else {
                hopeless_steps(graph, &core, open[at])?
            };
            checked_at[at] = Some(removals);
            if hopeless.is_empty() {
                at += 1;
            } else {
                core = endless(
                    graph,
                    Core { steps: core.steps.minus(&hopeless)?, states: core.states },
                )?;
                removals += 1;
                at = at.saturating_sub(STEP_BACK);
            }
        }
        open.reverse();
        checked_at.reverse();
    }
    Ok(core)
}

/// The trigger steps that leave states from which no response can be reached.
fn hopeless_steps<G: Graph>(graph: &G, core: &Core<G::Set>, pair: &Pair<G::Set>) -> Result<G::Set> {
    let triggers = core.steps.and(&pair.trigger)?;
    if triggers.is_empty() {
        return Ok(triggers);
    }
    let responding = graph.predecessors(&core.states, &core.steps.and(&pair.response)?)?;
    if triggers.is_within(&responding)? {
        return Ok(graph.nothing());
    }
    triggers.minus(&graph.ancestors(responding, &core.steps)?)
}
