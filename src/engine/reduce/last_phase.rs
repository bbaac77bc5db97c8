//! The quotient of a whole model. A graph that can be listed is minimised state by state, and a
//! larger one on BDDs.

use super::classes::{MOST_LISTED_STATES, Vocabulary, can_end};
use super::summary::{Equivalence, ReductionRequest};
use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Meter};
use crate::engine::bdd::{
    ClassRule, ListingRequest, NoListing, Quotient, QuotientError, QuotientRequest, list, quotient,
};
use crate::engine::lts::{Lts, minimise};
use crate::model::{Atom, Network};
use crate::system::{System, Wire, lower_with_wires};

const LISTING_ALLOWANCE: u64 = 30_000_000;

/// How many classes and edges a quotient may have. With no edges, the classes are only counted.
pub type Capacity = [usize; 2];

/// The system of `model` without its properties, and the wires of `atoms`, which are signals and predicates.
pub fn lower_observing(
    model: &Network,
    atoms: &[Atom],
    limits: &Limits,
) -> Result<(System, Vec<Wire>), QuotientError> {
    Ok(enforcing(limits, || {
        let (mut system, wires) =
            lower_with_wires(&Network { properties: Vec::new(), ..model.clone() });
        let wire = |atom: &Atom| match *atom {
            Atom::Signal(signal) => wires.emitted(signal, &mut system.circuit),
            Atom::Data(predicate) => wires.predicates[predicate],
            _ => unreachable!("a node that is kept has become a signal"),
        };
        let observed = atoms.iter().map(wire).collect();
        (system, observed)
    })?)
}

/// Only a deadlock rests: no allowed input lets it move, and it is no proper end.
fn keep_deadlocks(lts: &mut Lts, is_terminated: impl Fn(&[u32]) -> bool) {
    for state in 0..lts.states() {
        let allowed = lts.allowed(state as u32);
        let is_deadlock = allowed & !lts.rests[state] == 0 && !is_terminated(&lts.labels[state]);
        lts.rests[state] = if is_deadlock { allowed } else { 0 };
    }
}

/// `atoms` start with one for each kept signal. They have others only if the classes are just counted.
pub fn model_quotient(
    model: &Network,
    atoms: &[Atom],
    &ReductionRequest { ref kept, equivalence, is_part, lists, .. }: &ReductionRequest,
    [most_classes, most_edges]: Capacity,
    limits: &Limits,
) -> Result<Quotient, QuotientError> {
    let meter = Meter::new(limits);
    let (mut system, observed) = lower_observing(model, atoms, &meter.limits())?;
    let (inputs, can_end) = (Vec::from_iter(model.inputs()), can_end(&model.machines));
    let unfinished = !system.specification.progress.terminated.unwrap_or(Wire::FALSE);
    let listed = |system: &System| {
        let request = ListingRequest {
            own_bits: &Vec::from_iter(0..system.state_bits()),
            letter_bits: inputs.len(),
            observed: &[&observed[..], &[unfinished]].concat(),
            moves: system.specification.progress.moves.unwrap_or(Wire::TRUE),
            rest_moves: Wire::FALSE,
            most_states: if lists { MOST_LISTED_STATES } else { 0 },
            allowance: LISTING_ALLOWANCE,
        };
        list(system, &request, &meter.limits())
    };
    let mut listing = listed(&system);
    let has_fault = matches!(listing, Err(NoListing::Fault));
    if has_fault {
        system.stay_on_faults();
        listing = listed(&system);
    }
    let mut found = match listing {
        Err(NoListing::Stopped(stop)) => return Err(stop.into()),
        Err(_) => {
            let rule = match equivalence {
                _ if is_part => ClassRule::CanMoveByInput,
                Equivalence::Strong => ClassRule::Deadlock,
                Equivalence::Stuttering => ClassRule::Stuttering,
            };
            let request = QuotientRequest {
                observed: &observed,
                rule,
                keeps_faults: false,
                most_classes,
                most_edges,
            };
            quotient(&system, &request, &meter.limits())?
        }
        Ok(mut listing) => {
            if !is_part {
                keep_deadlocks(&mut listing.lts, |label| {
                    label.last() != Some(&(atoms.len() as u32))
                });
            }
            let minimal = minimise(&listing.lts, equivalence.into(), &meter.limits())?.quotient;
            let (count, kept) = (minimal.states(), &Vec::from_iter(kept.iter().copied()));
            if count > most_classes {
                return Err(QuotientError::TooManyClasses);
            } else if most_edges > 0 && minimal.size() - count > most_edges {
                return Err(QuotientError::TooManyEdges);
            }
            let vocabulary =
                Vocabulary { letters: &listing.letters, inputs: &inputs, kept, can_end };
            let mut classes = if most_edges > 0 {
                vocabulary.classes(&minimal, &meter.limits())?
            } else {
                Vec::new()
            };
            classes.iter_mut().filter(|_| !is_part).for_each(|class| class.member_moves = None);
            Quotient { states: listing.states.len().into(), count, classes, classifier: None }
        }
    };
    found.classes.iter_mut().for_each(|class| class.can_fault = has_fault);
    Ok(found)
}
