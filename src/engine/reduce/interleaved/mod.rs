//! The phases of an interleaved model. It becomes a network of listed components that synchronise on
//! events, and the phases compose them until one is left.
//!
//! Nothing else moves while a component takes a step, so hidden steps can be merged in every phase.
//! The order is that of "smart reduction" (Crouzen and Lang, FASE 2011): first the pair that is small
//! and hides much.

mod delays;
mod leaves;
mod lift;
mod network;
mod product;
mod separation;

use std::collections::{BTreeMap, BTreeSet};

use leaves::{ALARM, Leaves};
use lift::InterleavedUnfolding;
use network::ComponentNetwork;

use super::classes::{Vocabulary, can_end};
use super::ports::Ports;
use super::summary::{Equivalence, ReductionRequest, phase_name};
use super::unfolding::{EarlyPhases, GROWS, GivenUp};
use crate::base::cancellation::enforcing;
use crate::base::limits::{Meter, Result, Stop};
use crate::engine::bdd::QuotientError;
use crate::engine::lts::{Letters, Lts, SILENT, Transition};
use crate::model::{Extension, Formula, Network, Operator, SignalId, signals_in};

/// The most states of a product: in a phase that csmv has chosen, and in any other.
const MOST_TRIAL_STATES: usize = 300_000;
const MOST_STATES: usize = 2_000_000;
/// After so many pairs have been too large, all that remains is composed at once.
const MOST_FAILURES: usize = 3;
/// A larger quotient is of no use as a machine.
const MOST_CLASSES: usize = 50_000;
/// An event of more components, such as a tick, does not make them neighbours.
const MOST_PARTNERS: usize = 6;

pub fn reduce(ports: &Ports, request: &ReductionRequest, meter: &Meter) -> Result<EarlyPhases> {
    let model = &ports.model;
    let mut kept =
        signals_in(model.constraints.iter().flat_map(|fair| [&fair.condition, &fair.guard]));
    kept.extend(request.kept.iter().chain(ports.predicates.keys()));
    let emitted = model.emitted();
    kept.retain(|signal| emitted.contains(signal) || ports.predicates.contains_key(signal));
    let kept = Vec::from_iter(kept);
    // Without its hidden ticks a quotient would seem to have a time-lock.
    let has_ticks = model.extension.clocks.tick.is_some();
    let equivalence = if has_ticks { Equivalence::Strong } else { request.equivalence };
    let result = match request.lists {
        true => composed(ports, &kept, equivalence, meter),
        false => Err(NoPhases::Unsuited("is not listed")),
    };
    let why = match result {
        Ok(phases) => return Ok(phases),
        Err(NoPhases::Stopped(Stop::Memory)) => GROWS,
        Err(NoPhases::Stopped(stop)) => return Err(stop),
        Err(NoPhases::Unsuited(why)) => why,
    };
    let given_up = model.phases.iter().map(|phase| GivenUp::new(phase, why)).collect();
    Ok(EarlyPhases { given_up, ..EarlyPhases::default() })
}

/// Why a model has only the last phase.
pub enum NoPhases {
    Stopped(Stop),
    /// A clause that follows a phase's name.
    Unsuited(&'static str),
}

impl From<Stop> for NoPhases {
    fn from(stop: Stop) -> NoPhases {
        NoPhases::Stopped(stop)
    }
}

fn composed(
    ports: &Ports,
    kept: &[SignalId],
    equivalence: Equivalence,
    meter: &Meter,
) -> Result<EarlyPhases, NoPhases> {
    let model = &ports.model;
    let untimed = delays::without_delays(model, equivalence)?;
    let (leaves, events) = enforcing(&meter.limits(), || Leaves::of(&untimed, ports, kept))??;
    let mut network = ComponentNetwork::new(&leaves, events, equivalence, meter);
    let mut given_up = Vec::new();
    for (position, phase) in model.phases.iter().enumerate() {
        let machines = model.machines_in_phase(position);
        let members =
            network.with_private_variables(machines.iter().map(|&id| leaves.of_machine(id)));
        if !network.compose(&members, phase.name.clone(), MOST_STATES)? {
            given_up.push(GivenUp::new(phase, GROWS));
        }
    }
    if model.phases.is_empty() {
        compose_by_structure(&mut network)?;
    }
    let rest = network.remaining();
    if !network.is_closed() && !network.compose(&rest, phase_name(&network.rows), MOST_STATES)? {
        return Err(NoPhases::Unsuited("leaves too many states to be listed, so it is not used"));
    }
    let whole = network.remaining()[0];
    let quotient = &network.components[whole].lts;
    if quotient.labels.iter().any(|label| label.contains(&ALARM)) {
        return Err(NoPhases::Unsuited(
            "is not used, since the model has a fault or breaks an assumption",
        ));
    } else if quotient.states() > MOST_CLASSES {
        return Err(NoPhases::Unsuited("leaves too many classes, so it is not used"));
    }
    let reduced = one_machine(model, quotient, kept, &network.components[whole].name, meter)?;
    let (rows, components) = (network.rows, network.components);
    let unfolding = InterleavedUnfolding { model: model.clone(), leaves, components, whole };
    Ok(EarlyPhases { reduced: Some((reduced, Box::new(unfolding))), rows, given_up })
}

fn compose_by_structure(network: &mut ComponentNetwork<'_>) -> Result<()> {
    for leaf in network.remaining() {
        if network.has_hidden_steps(leaf) {
            network.compose(&[leaf], phase_name(&network.rows), MOST_STATES)?;
        }
    }
    let mut failed: BTreeSet<[usize; 2]> = BTreeSet::new();
    while failed.len() < MOST_FAILURES
        && let Some(pair) = best_pair(network, &failed)
    {
        if !network.compose(&pair, phase_name(&network.rows), MOST_TRIAL_STATES)? {
            failed.insert(pair);
        }
    }
    Ok(())
}

fn best_pair(network: &ComponentNetwork<'_>, failed: &BTreeSet<[usize; 2]>) -> Option<[usize; 2]> {
    let mut events_of = vec![0.0; network.components.len()];
    // By pair: the events of both, and those of no other.
    let mut pairs: BTreeMap<[usize; 2], [f64; 2]> = BTreeMap::new();
    for parts in network.events.iter().map(|event| &event.parts) {
        for (position, &(first, _)) in parts.iter().enumerate() {
            events_of[first] += 1.0;
            for &(second, _) in
                parts[position + 1..].iter().filter(|_| parts.len() <= MOST_PARTNERS)
            {
                let [shared, hidden] = pairs.entry([first, second]).or_default();
                (*shared, *hidden) = (*shared + 1.0, *hidden + f64::from(parts.len() == 2));
            }
        }
    }
    let cost = |([first, second], [shared, hidden]): ([usize; 2], [f64; 2])| {
        let states = [first, second].map(|at| network.components[at].lts.states() as f64);
        let visible: f64 = events_of[first] + events_of[second] - shared - hidden;
        (states[0] * states[1] * (1.0 + visible).powi(2) / (1.0 + hidden), [first, second])
    };
    let costs = pairs.into_iter().filter(|(pair, _)| !failed.contains(pair)).map(cost);
    costs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|cheapest| cheapest.1)
}

/// The model in lock step whose only machine has the states of `quotient`. Its letters are the values
/// of all inputs, with the signals in the low bits of a letter's number.
fn one_machine(
    model: &Network,
    quotient: &Lts,
    kept: &[SignalId],
    name: &str,
    meter: &Meter,
) -> Result<Network, NoPhases> {
    let inputs = Vec::from_iter(model.inputs());
    let literal = |letter: usize, bit: usize| match letter >> bit & 1 {
        1 => Formula::Atom(bit),
        _ => Formula::Atom(bit).under(Operator::Not),
    };
    let minterm = |letter: usize| {
        Formula::Apply(Operator::And, (0..inputs.len()).map(|bit| literal(letter, bit)).collect())
    };
    let letters = Vec::from_iter((0..1 << inputs.len()).map(minterm));
    let of_signals = |all: Letters| {
        (0..Letters::BITS as usize)
            .filter(|at| all >> at & 1 == 1)
            .fold(0, |some: Letters, at| some | 1 << (at % letters.len()))
    };
    let mut projected = Lts::default();
    for state in 0..quotient.states() as u32 {
        let project = |step: &Transition| Transition { letters: of_signals(step.letters), ..*step };
        let mut leaving = Vec::from_iter(quotient.leaving(state).iter().map(project));
        // Where steps take edges, a state that has none stays.
        leaving.extend(leaving.is_empty().then_some(Transition {
            action: SILENT,
            target: state,
            letters: 1,
        }));
        projected.push(
            quotient.labels[state as usize].clone(),
            of_signals(quotient.rests[state as usize]),
            leaving,
        );
    }
    projected.initial.clone_from(&quotient.initial);
    let vocabulary =
        Vocabulary { letters: &letters, inputs: &inputs, kept, can_end: can_end(&model.machines) };
    let classes = vocabulary.classes(&projected, &meter.limits()).map_err(|error| match error {
        QuotientError::Stopped(stop) => NoPhases::Stopped(stop),
        _ => NoPhases::Unsuited(GROWS),
    })?;
    Ok(Network {
        machines: vec![vocabulary.machine(name, &classes, kept)],
        assumptions: vocabulary.assumptions_by_node(&classes),
        extension: Extension::default(),
        // No alarm is reachable, which proves their assumptions.
        phases: Vec::new(),
        ..model.clone()
    })
}
