//! Turns a system's claims, and what the user asked for, into obligations for the engines.

use super::Options;
use super::undefined_predicates::PROBE;
use crate::engine::problem::{Obligation, Obligations, Priority};
use crate::system::{Claim, System};

/// `is_transformed` says that the states of `system` are not those of the user's model.
pub fn obligations(system: &System, options: &Options<'_>, is_transformed: bool) -> Obligations {
    use Priority::*;
    let specification = &system.specification;
    let required_if =
        |is_asked: bool, otherwise: Priority| if is_asked { Required } else { otherwise };
    let mut obligations = Obligations::from([
        (Obligation::WellFormed, Required),
        (Obligation::ReachableStates, required_if(options.count, Optional)),
        (Obligation::Deadlocks, required_if(options.count, Extra)),
        (Obligation::Depth, required_if(options.depth, Optional)),
        (Obligation::ListedTimers, Optional),
    ]);
    obligations.extend(system.behaviour.fault.map(|_| (Obligation::NoFault, Required)));
    for claim in specification.claims.iter().filter(|claim| claim.unsupported.is_none()) {
        if claim.property.name == PROBE {
            obligations.insert(Obligation::Property(claim.number), Extra);
            continue;
        }
        obligations.insert(Obligation::Property(claim.number), Required);
        if options.traces && !is_transformed {
            obligations.insert(Obligation::FailingStarts(claim.number), Extra);
        }
        if options.explain {
            obligations.insert(Obligation::Subformulas(claim.number), Required);
        }
    }
    let distances = (0..specification.distances.len()).map(Obligation::Distance);
    obligations.extend(distances.map(|distance| (distance, Required)));
    if specification.claims.iter().any(Claim::is_no_deadlock)
        && !specification.progress.stuck.is_empty()
        && system.variables.machines > 1
    {
        obligations.insert(Obligation::StuckMachines, Extra);
    }
    obligations
}
