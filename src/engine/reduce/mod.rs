//! The product in phases: a group of machines is multiplied, what only it hears is hidden, and
//! equivalent states are merged. The result is a machine again.
//!
//! Machines run in lock step, so every phase keeps strong bisimulation, with steps labelled by the
//! signals from outside and by whether anything can move.

mod graph;
mod groups;
mod lift;
mod phase;
mod signals_only;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub use graph::{Graph, product_graph};
pub use lift::Lifter;
use num_bigint::BigUint;
use phase::{Effort, Phases};
use serde::{Deserialize, Serialize};
pub use signals_only::{SignalsOnly, obstacle};

use crate::base::Span;
use crate::base::limits::{Limits, Result};
use crate::engine::bdd::{Demand, Movement, Quotient, Refusal, quotient};
use crate::model::{Member, Network, SignalId, signals_in};
use crate::system::lower_with_wires;

/// One phase, as it is reported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    /// Machines and earlier phases.
    pub machines: Vec<String>,
    pub before: BigUint,
    pub after: usize,
    pub time: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub rows: Vec<Row>,
    /// The classes of the whole system, if the last phase got to its end.
    pub classes: Option<usize>,
}

/// A model after all phases but the last.
pub struct Reduced {
    /// Its properties are those of the original, and may need signals that are now hidden.
    pub model: Network,
    pub summary: Summary,
    /// The user's phases that grew.
    pub given_up: Vec<(String, Span)>,
    phases: Phases,
}

pub fn reduce(
    original: &SignalsOnly,
    kept: &BTreeSet<SignalId>,
    limits: &Limits,
) -> Result<Reduced> {
    let model = &original.model;
    let mut phases = Phases::new(model, kept.union(&signals_in(model.conditions())));
    let mut given_up = Vec::new();
    if model.phases.is_empty() && !model.is_extended() {
        groups::reduce_by_structure(&mut phases, limits)?;
    }
    // By phase: its machine, or those that it could not join.
    let mut results: Vec<Vec<_>> = Vec::new();
    for phase in model.phases.iter().filter(|_| !model.is_extended()) {
        let machines = |member: &Member| match *member {
            Member::Machine(id) => vec![id],
            Member::Phase(earlier) => results[earlier].clone(),
        };
        let mut members: Vec<_> = phase.members.iter().flat_map(machines).collect();
        members.retain(|&id| phases.can_join(id));
        if members.is_empty() {
            results.push(members);
            continue;
        }
        let joined = phases.run(Some(&phase.name), &members, Effort::Asked, limits)?;
        given_up.extend(joined.is_none().then(|| (phase.name.clone(), phase.span)));
        results.push(joined.map_or(members, |joined| vec![joined]));
    }
    let summary = Summary { rows: std::mem::take(&mut phases.rows), classes: None };
    Ok(Reduced { model: phases.remaining(), summary, given_up, phases })
}

/// The classes of a whole model, whose states agree on the `kept` signals.
fn whole_quotient(
    model: &Network,
    kept: &BTreeSet<SignalId>,
    demand: Demand<'_>,
    limits: &Limits,
) -> Result<Quotient, Refusal> {
    let (mut system, network_wires) =
        lower_with_wires(&Network { properties: Vec::new(), ..model.clone() });
    let emitted = |signal: &SignalId| {
        system.circuit.any(network_wires.emissions[signal.index()].iter().map(|emitter| emitter.1))
    };
    let observed: Vec<_> = kept.iter().map(emitted).collect();
    quotient(
        &system,
        &Demand {
            observed: &observed,
            keeps_faults: demand.movement == Movement::Identity && !model.is_extended(),
            ..demand
        },
        limits,
    )
}

impl Reduced {
    /// Runs the last phase, in which the inputs are the environment's and the assumptions hold.
    pub fn finish(
        &mut self,
        kept: &BTreeSet<SignalId>,
        most_classes: usize,
        most_edges: usize,
        limits: &Limits,
    ) -> Result<Quotient, Refusal> {
        let started = Instant::now();
        let demand = Demand {
            observed: &[],
            keeps_faults: false,
            movement: Movement::Deadlock,
            most_classes,
            most_edges,
        };
        let quotient = whole_quotient(&self.model, kept, demand, limits)?;
        self.summary.classes = Some(quotient.count);
        self.summary.rows.push(Row {
            name: "last".to_owned(),
            machines: self.model.machines.iter().map(|machine| machine.name.clone()).collect(),
            before: quotient.states.clone(),
            after: quotient.count,
            time: started.elapsed(),
        });
        Ok(quotient)
    }
}
