//! Which properties have the same verdict in a reduced model.

use super::summary::Equivalence;
use crate::model::{Atom, Fairness, Formula, NO_DEADLOCK, Network, Operator, Property};

/// Why composing machines into one does not preserve `formula`, if it does not. With
/// `merges_states`, bisimilar states are merged as well, which preserves fewer formulas.
pub fn obstacle(formula: &Formula<Atom>, merges_states: bool) -> Option<&'static str> {
    let names_states = |part: &Formula<Atom>| {
        matches!(part, Formula::Apply(Operator::AllStates(_) | Operator::SomeState(_), _))
    };
    let of_atom = |atom: &Atom| match atom {
        Atom::Stuck(_) | Atom::Changes(_) => Some("it follows one machine's moves"),
        Atom::Takes(..) => Some("it speaks of an edge"),
        Atom::Initial if merges_states => Some("it speaks of `initial`"),
        _ => None,
    };
    let of_states =
        (merges_states && formula.any(&names_states)).then_some("it quantifies over states");
    of_states.or_else(|| formula.atoms().find_map(of_atom))
}

/// Why merging hidden steps could change the verdict of a property that strong bisimulation keeps.
/// What remains is CTL* without `X` (Browne, Clarke and Grumberg, 1988), with `O`, `H` and `S`.
pub fn obstacle_to_stuttering(property: &Property<Atom>, model: &Network) -> Option<&'static str> {
    use Operator::*;
    let formula = &property.formula;
    let counts_steps = |part: &Formula<Atom>| {
        part.operator().is_some_and(|operator| {
            let is_unbounded = matches!(operator, Finally(None) | Globally(None) | Until(None));
            !(operator.is_boolean()
                || is_unbounded
                || matches!(
                    operator,
                    AllPaths | SomePath | WeakUntil | Release | Since | Triggered
                ))
        })
    };
    let mut conditions = model.constraints.iter().flat_map(|fair| [&fair.condition, &fair.guard]);
    let is_built_in = property.span.is_none() && property.name == NO_DEADLOCK;
    if formula.any(&counts_steps) {
        Some("it counts steps")
    } else if model.extension.clocks.tick.is_some() {
        Some("time passes in steps of its own, which could all be merged away")
    } else if model.tests_a_step(formula) {
        Some("it speaks of an input")
    } else if !is_built_in && formula.atoms().any(|atom| *atom == Atom::Deadlock) {
        Some("it speaks of `deadlock`")
    } else {
        conditions.any(|guard| model.tests_a_step(guard)).then_some("fairness speaks of an input")
    }
}

/// The coarsest equivalence that keeps a property's verdict, or why none does. `has_edge_fairness`
/// says whether `strong` fairness demands anything of the model's edges.
pub fn preserving(
    property: &Property<Atom>,
    model: &Network,
    has_edge_fairness: bool,
) -> Result<Equivalence, &'static str> {
    let rests_on_edges = has_edge_fairness && property.fairness == Fairness::Strong;
    if rests_on_edges && property.formula.depends_on_fairness() {
        return Err("it is liveness under edge fairness");
    } else if rests_on_edges && !model.constraints.is_empty() {
        return Err("`<fair>` must be met under edge fairness");
    } else if let Some(why) = obstacle(&property.formula, true) {
        return Err(why);
    }
    Ok(obstacle_to_stuttering(property, model)
        .map_or(Equivalence::Stuttering, |_| Equivalence::Strong))
}
