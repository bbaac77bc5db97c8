//! Finds where the fair cycles are, by the fixpoint of Emerson and Lei (1986) for Streett pairs.
//!
//! The result is an SCC hull (Ravi, Bloem and Somenzi, 2000): a set of states and steps that holds
//! every fair cycle, and whose bottom components are all fair. It is empty if no cycle is fair.
//!
//! Invariant: no removed step lies on a fair cycle. Steps are removed, and not the states that they
//! leave, because a run may avoid a trigger by its choice of inputs.

use crate::base::limits::Result;
use crate::engine::graph::{Direction, Graph, Set};

/// Dead ends are cut off only now and then, since that costs more than a removal.
const REMOVALS_PER_TRIM: usize = 10;

/// With this many pairs, a closure for each removal costs more than a few sweeps over all pairs.
const FEWEST_PAIRS_FOR_SWEEPS: usize = if cfg!(test) { 3 } else { 1000 };

/// A run with infinitely many `trigger` steps must have infinitely many `response` steps.
#[derive(Clone)]
pub struct StreettPair<S> {
    pub trigger: S,
    pub response: S,
}

/// Every fair cycle lies in it, and each of its bottom components is fair.
#[derive(Clone)]
pub struct FairHull<S> {
    pub states: S,
    /// They leave `states`, and count only where they arrive in `states` too.
    pub steps: S,
}

fn without_dead_ends<G: Graph>(graph: &G, hull: FairHull<G::Set>) -> Result<FairHull<G::Set>> {
    let states = graph.exists_globally(&hull.states, &hull.steps)?;
    Ok(FairHull { steps: hull.steps.and(&states)?, states })
}

pub fn fair_hull<G: Graph>(
    graph: &G,
    states: &G::Set,
    through: &G::Set,
    pairs: &[StreettPair<G::Set>],
) -> Result<FairHull<G::Set>> {
    let mut hull =
        without_dead_ends(graph, FairHull { states: states.clone(), steps: through.and(states)? })?;
    let mut open: Vec<&StreettPair<G::Set>> = pairs.iter().collect();
    if open.len() >= FEWEST_PAIRS_FOR_SWEEPS {
        for _ in 0..4 * open.len().ilog2() {
            if !drop_pairs_without_response(graph, &mut hull, &mut open)? {
                break;
            }
        }
    }
    open.sort_by_cached_key(|pair| pair.response.position());
    // A removal mostly affects its neighbours, so the search spreads out from the last one.
    let mut centre = open.partition_point(|pair| pair.response.position() < through.position());
    let mut untrimmed = 0;
    while !hull.states.is_empty() {
        match next_removal(graph, &hull, &open, centre)? {
            Some((at, unanswerable)) => {
                (hull.steps, centre) = (hull.steps.minus(&unanswerable)?, at);
                untrimmed += 1;
                let may_wait = !G::FAVOURS_BACKWARD_STEPS && untrimmed < REMOVALS_PER_TRIM;
                if may_wait && open[at].trigger != graph.everything() {
                    continue;
                }
            }
            None if untrimmed == 0 => break,
            None => {}
        }
        (hull, untrimmed) = (without_dead_ends(graph, hull)?, 0);
    }
    Ok(hull)
}

/// Whether from each trigger step in `states`, which no step leaves, a response can still be reached.
/// Then a run that takes all the steps of a bottom component is fair.
pub fn are_always_answerable<G: Graph>(
    graph: &G,
    states: &G::Set,
    pairs: &[StreettPair<G::Set>],
) -> Result<bool> {
    let whole = FairHull { states: states.clone(), steps: states.clone() };
    for pair in pairs {
        if !unanswerable_triggers(graph, &whole, pair, Direction::Backward)?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Removes the triggers of each pair whose responses all leave the hull. Says whether there were any.
fn drop_pairs_without_response<G: Graph>(
    graph: &G,
    hull: &mut FairHull<G::Set>,
    pairs: &mut Vec<&StreettPair<G::Set>>,
) -> Result<bool> {
    let mut unanswerable = Vec::new();
    for pair in std::mem::take(pairs) {
        if !hull.steps.meets(&pair.trigger)? {
            continue;
        }
        let responses = hull.steps.and(&pair.response)?;
        if graph.successors(&hull.states, &responses)?.meets(&hull.states)? {
            pairs.push(pair);
        } else {
            unanswerable.push(pair.trigger.clone());
        }
    }
    let has_removed = !unanswerable.is_empty();
    let steps = hull.steps.minus(&graph.any(unanswerable)?)?;
    *hull = without_dead_ends(graph, FairHull { states: hull.states.clone(), steps })?;
    Ok(has_removed)
}

/// The pair nearest to `centre` that has trigger steps on no fair cycle, and those steps.
fn next_removal<G: Graph>(
    graph: &G,
    hull: &FairHull<G::Set>,
    pairs: &[&StreettPair<G::Set>],
    centre: usize,
) -> Result<Option<(usize, G::Set)>> {
    for at in outward(centre, pairs.len()) {
        // Only the backward test is needed. The forward one cuts off the ways into a fair cycle,
        // which pays where each removal uncovers the next.
        let may_pay = !G::FAVOURS_BACKWARD_STEPS && pairs[at].trigger != graph.everything();
        let forward = may_pay.then_some(Direction::Forward);
        for direction in forward.into_iter().chain([Direction::Backward]) {
            let unanswerable = unanswerable_triggers(graph, hull, pairs[at], direction)?;
            if !unanswerable.is_empty() {
                return Ok(Some((at, unanswerable)));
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
fn unanswerable_triggers<G: Graph>(
    graph: &G,
    hull: &FairHull<G::Set>,
    pair: &StreettPair<G::Set>,
    direction: Direction,
) -> Result<G::Set> {
    let triggers = hull.steps.and(&pair.trigger)?;
    if triggers.is_empty() {
        return Ok(triggers);
    }
    let mut near = graph.image(direction, &hull.states, &hull.steps.and(&pair.response)?)?;
    if triggers.is_within(&near)? {
        return Ok(graph.nothing());
    }

    graph.close(direction, &mut near, &hull.steps)?;
    triggers.minus(&near)
}
