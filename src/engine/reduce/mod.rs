//! Compositional minimisation: builds the product in phases, and minimises after each.
//!
//! A phase composes a group of machines, hides the signals that only the group hears, and replaces
//! the group by one machine, its bisimulation quotient. See Clarke, Long and McMillan,
//! "Compositional model checking" (LICS 1989), and Graf and Steffen, "Compositional minimization of
//! finite state systems" (CAV 1990).
//!
//! Invariant: after every phase, the remaining machines are strongly bisimilar to the original
//! ones, as far as the inputs, the kept signals, deadlock and termination show. Machines run in
//! lock step, so stuttering steps cannot be collapsed. [`obstacle`] names the formulas that this
//! does not preserve, and [`Reduction`] maps a run back to the original machines.

mod grouping;
mod lift;
mod phase;
mod product_model;
mod signals_only;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub use lift::Reduction;
use num_bigint::BigUint;
use phase::{PhaseBudget, Phases};
pub use product_model::{ProductModel, product_model};
use serde::{Deserialize, Serialize};
pub use signals_only::{SignalsOnly, obstacle};

use crate::base::Span;
use crate::base::limits::{Limits, Result};
use crate::engine::bdd::{Equivalence, Quotient, QuotientError, QuotientRequest, quotient};
use crate::model::{Member, Network, SignalId, signals_in};
use crate::system::lower_with_wires;

/// The figures of one phase.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhaseReport {
    pub name: String,
    /// The names of the machines and earlier phases that it composed.
    pub machines: Vec<String>,
    /// The reachable states of the group.
    pub before: BigUint,
    /// Their bisimulation classes.
    pub after: usize,
    pub time: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReductionSummary {
    pub rows: Vec<PhaseReport>,
    /// The number of classes of the whole system, if the last phase finished.
    pub classes: Option<usize>,
}

/// A model after all phases but the last.
pub struct Reduced {
    /// It has the properties of the original model, which may mention signals that were hidden.
    pub model: Network,
    pub summary: ReductionSummary,
    /// The user's phases that were abandoned because their quotient was too large.
    pub given_up: Vec<(String, Span)>,
    phases: Phases,
}

/// Runs the model's `<phase>` elements, or picks groups if it has none. The `kept` signals, and
/// those in assumptions and fairness constraints, are never hidden.
pub fn reduce(
    original: &SignalsOnly,
    kept: &BTreeSet<SignalId>,
    limits: &Limits,
) -> Result<Reduced> {
    let model = &original.model;
    let mut phases = Phases::new(model, kept.union(&signals_in(model.conditions())));
    let mut given_up = Vec::new();
    if model.phases.is_empty() && !model.is_extended() {
        grouping::reduce_by_structure(&mut phases, limits)?;
    }
    // By phase: the machine that it made, or its members if it was abandoned.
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
        let joined = phases.run(Some(&phase.name), &members, PhaseBudget::UserDefined, limits)?;
        given_up.extend(joined.is_none().then(|| (phase.name.clone(), phase.span)));
        results.push(joined.map_or(members, |joined| vec![joined]));
    }
    let summary = ReductionSummary { rows: std::mem::take(&mut phases.rows), classes: None };
    Ok(Reduced { model: phases.remaining(), summary, given_up, phases })
}

/// The bisimulation quotient of all machines of `model`, in which the `kept` signals are observed.
fn model_quotient(
    model: &Network,
    kept: &BTreeSet<SignalId>,
    request: QuotientRequest<'_>,
    limits: &Limits,
) -> Result<Quotient, QuotientError> {
    let (mut system, network_wires) =
        lower_with_wires(&Network { properties: Vec::new(), ..model.clone() });
    let emitted = |signal: &SignalId| {
        system.circuit.any(network_wires.emissions[signal.index()].iter().map(|&(_, emits)| emits))
    };
    let observed: Vec<_> = kept.iter().map(emitted).collect();
    quotient(
        &system,
        &QuotientRequest {
            observed: &observed,
            keeps_faults: request.equivalence == Equivalence::Identity && !model.is_extended(),
            ..request
        },
        limits,
    )
}

impl Reduced {
    /// Runs the last phase, which composes all remaining machines under the model's assumptions.
    pub fn finish(
        &mut self,
        kept: &BTreeSet<SignalId>,
        most_classes: usize,
        most_edges: usize,
        limits: &Limits,
    ) -> Result<Quotient, QuotientError> {
        let started = Instant::now();
        let request = QuotientRequest {
            observed: &[],
            keeps_faults: false,
            equivalence: Equivalence::Deadlock,
            most_classes,
            most_edges,
        };
        let quotient = model_quotient(&self.model, kept, request, limits)?;
        self.summary.classes = Some(quotient.count);
        self.summary.rows.push(PhaseReport {
            name: "last".to_owned(),
            machines: self.model.machines.iter().map(|machine| machine.name.clone()).collect(),
            before: quotient.states.clone(),
            after: quotient.count,
            time: started.elapsed(),
        });
        Ok(quotient)
    }
}
