//! Where fair runs are: the fixpoint of Emerson and Lei for Streett conditions, on steps.
//!
//! The environment owes nothing, so a run may avoid a trigger by its choice of inputs. That is why
//! steps are removed, and not the states that they leave.

use crate::base::limits::Result;
use crate::engine::graph::{Direction, Graph, Set};

/// Dead ends are cut off only now and then, since that costs more than a removal.
const REMOVALS_PER_TRIM: usize = 10;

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
    let states = graph.exists_globally(&core.states, &core.steps)?;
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
    open.sort_by_cached_key(|pair| pair.response.position());
    // A removal mostly affects its neighbours, so the search spreads out from the last one.
    let mut centre = open.partition_point(|pair| pair.response.position() < through.position());
    let mut untrimmed = 0;
    while !core.states.is_empty() {
        match next_removal(graph, &core, &open, centre)? {
            Some((at, hopeless)) => {
                (core.steps, centre) = (core.steps.minus(&hopeless)?, at);
                untrimmed += 1;
                if untrimmed < REMOVALS_PER_TRIM && open[at].trigger != graph.everything() {
                    continue;
                }
            }
            None if untrimmed == 0 => break,
            None => {}
        }
        (core, untrimmed) = (endless(graph, core)?, 0);
    }
    Ok(core)
}

/// The pair nearest to `centre` that has hopeless steps, and those steps.
fn next_removal<G: Graph>(
    graph: &G,
    core: &Core<G::Set>,
    pairs: &[&Pair<G::Set>],
    centre: usize,
) -> Result<Option<(usize, G::Set)>> {
    for at in outward(centre, pairs.len()) {
        // Only the backward test is needed. The forward one cuts off the ways into a fair cycle,
        // which pays where each removal uncovers the next.
        let forward = (pairs[at].trigger != graph.everything()).then_some(Direction::Forward);
        for direction in forward.into_iter().chain([Direction::Backward]) {
            let hopeless = hopeless_steps(graph, core, pairs[at], direction)?;
            if !hopeless.is_empty() {
                return Ok(Some((at, hopeless)));
            }
        }
    }
    Ok(None)
}

/// The numbers below `len`, those nearest to `centre` first.
fn outward(centre: usize, len: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    order.sort_by_key(|&at| (at == centre, at.abs_diff(centre), at > centre));
    order
}

/// The trigger steps that come after no response, or before none.
fn hopeless_steps<G: Graph>(
    graph: &G,
    core: &Core<G::Set>,
    pair: &Pair<G::Set>,
    direction: Direction,
) -> Result<G::Set> {
    let triggers = core.steps.and(&pair.trigger)?;
    if triggers.is_empty() {
        return Ok(triggers);
    }
    let mut near = graph.image(direction, &core.states, &core.steps.and(&pair.response)?)?;
    if triggers.is_within(&near)? {
        return Ok(graph.nothing());
    }

    graph.close(direction, &mut near, &core.steps)?;
    triggers.minus(&near)
}
