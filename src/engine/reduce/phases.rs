//! Runs the phases that suit a model's schedule, and presents their result as a transformation.

use std::collections::BTreeMap;
use std::time::Instant;

use indexmap::IndexSet;

use super::last_phase::{Capacity, model_quotient};
use super::ports::Ports;
use super::signals_only::SignalsOnly;
use super::summary::{Context, Equivalence, PhaseReport, ReductionRequest, ReductionSummary};
pub use super::unfolding::GivenUp;
use super::unfolding::{EarlyPhases, StateRun, Unfold};
use super::{interleaved, lock_step};
use crate::base::limits::{Limits, Meter, Result};
use crate::engine::bdd::{Quotient, QuotientError};
use crate::model::semantics::{Ending, State};
use crate::model::{Atom, Formula, Network, Operator, Property, SignalId, StepInputs, no_deadlock};
use crate::system::transform::{LiftError, Lifted, Transformation, without_covering_loop};
use crate::system::{Bit, Gate, Run, System, Wire, lower_machines};

/// The inputs that the assumptions read are tried one by one, if they have no more bits than this.
const MOST_TRIED_INPUT_BITS: usize = 16;

/// A model after all phases but the last.
pub struct Reduced {
    /// It has the properties of the original model, which may mention signals that were hidden. Its
    /// phases have no members, and only the assumptions that are still to be proved.
    pub model: Network,
    pub summary: ReductionSummary,
    pub given_up: Vec<GivenUp>,
    /// `None` if no phase has changed the model.
    unfolding: Option<Box<dyn Unfold>>,
    /// What each kept signal is in `model`, and then the predicates of its properties.
    observed: Vec<Atom>,
    request: ReductionRequest,
}

/// Runs the model's `<phase>` elements, or picks groups if it has none.
pub fn reduce(
    original: &SignalsOnly,
    request: &ReductionRequest,
    limits: &Limits,
) -> Result<Reduced> {
    let mut model = original.model.clone();
    model
        .phases
        .iter_mut()
        .filter(|_| !request.uses_assumptions)
        .for_each(|phase| phase.assumption = None);
    // The phases keep the predicates of properties, and say in those what has become of them.
    let tested = request.predicates.iter().map(|&(_, number)| Formula::Atom(Atom::Data(number)));
    let formula = Formula::Apply(Operator::Or, tested.collect());
    model.properties.push(Property { formula, ..no_deadlock() });
    let meter = Meter::new(limits);
    let EarlyPhases { reduced, rows, given_up } = match model.extension.is_interleaved {
        true => interleaved::reduce(&Ports::of_formulas(&model), request, &meter)?,
        false => lock_step::reduce(Ports::of(&model), request, &meter)?,
    };
    let (reduced, unfolding) = reduced.unzip();
    let mut model = reduced.unwrap_or(model);
    let tested = model.properties.pop().expect("phases keep the properties").formula;
    let signals = request.predicates.iter().map(|&(signal, _)| signal);
    let meanings =
        BTreeMap::from_iter(signals.zip(tested.operands().iter().flat_map(Formula::atoms)));
    let meaning = |id: &SignalId| meanings.get(id).map_or(Atom::Signal(*id), |&&atom| atom);
    let mut observed = IndexSet::<Atom>::from_iter(request.kept.iter().map(meaning));
    let is_predicate = |atom: &&Atom| match **atom {
        Atom::Signal(port) => port.index() >= original.model.signals.len(),
        other => matches!(other, Atom::Data(_)),
    };
    let predicates = model.formulas().flat_map(Formula::atoms).filter(is_predicate);
    observed.extend(predicates.filter(|&&atom| !model.tests_a_step(&Formula::Atom(atom))));
    let observed = Vec::from_iter(observed);
    model.phases.retain(|phase| phase.assumption.is_some());
    model.phases.iter_mut().for_each(|phase| phase.members.clear());
    let summary = ReductionSummary { rows, classes: None, equivalence: request.equivalence };
    Ok(Reduced { model, summary, given_up, unfolding, observed, request: request.clone() })
}

impl Reduced {
    /// Runs the last phase, which composes all remaining machines under the model's assumptions.
    pub fn finish(
        &mut self,
        capacity: Capacity,
        limits: &Limits,
    ) -> Result<Quotient, QuotientError> {
        let (started, equivalence) = (Instant::now(), self.request.equivalence);
        let quotient =
            model_quotient(&self.model, &self.observed, &self.request, capacity, limits)?;
        self.summary.classes = Some(quotient.count);
        self.summary.rows.push(PhaseReport {
            name: "last".to_owned(),
            machines: self.model.machines.iter().map(|machine| machine.name.clone()).collect(),
            before: quotient.states.clone(),
            after: quotient.count,
            time: started.elapsed(),
            equivalence,
            context: Context::Model,
        });
        Ok(quotient)
    }

    /// Whether a step of its model can stand for several of the original.
    pub fn hides_steps(&self) -> bool {
        let mut early = self.summary.rows.iter().rev().skip(self.summary.classes.iter().len());
        self.unfolding.is_some() && early.any(|row| row.equivalence == Equivalence::Stuttering)
    }
}

/// A reduction as a transformation.
pub struct Reduction<'a> {
    original: &'a Network,
    reduced: &'a Reduced,
    pub system: System,
}

impl<'a> Reduction<'a> {
    /// `lowered` is the system of `original`.
    pub fn new(original: &'a Network, lowered: &System, reduced: &'a Reduced) -> Self {
        let mut system = lower_machines(&reduced.model);
        // A quotient machine that is stuck says nothing about its members.
        system.specification.progress.stuck.clear();
        // A phase has shown that its group has no fault, which is still to be reported.
        system.behaviour.fault =
            lowered.behaviour.fault.map(|_| system.behaviour.fault.unwrap_or(Wire::FALSE));
        system.behaviour.time = lowered.behaviour.time;
        Reduction { original, reduced, system }
    }

    /// Inputs that the assumptions allow in `state`.
    fn allowed_inputs(&self, state: &[bool]) -> Option<Vec<bool>> {
        let (circuit, wires) = (&self.system.circuit, self.system.behaviour.assumption_wires());
        let cone = circuit.cone(&wires);
        let read = Vec::from_iter(cone.iter().filter_map(|&gate| match *circuit.gate(gate) {
            Gate::Bit(Bit::Input(bit)) => Some(bit),
            _ => None,
        }));
        let (mut inputs, mut values) =
            (vec![false; self.system.input_bits()], vec![false; circuit.size()]);
        (0..1usize << read.len().min(MOST_TRIED_INPUT_BITS)).find_map(|code| {
            let tried = read.iter().take(MOST_TRIED_INPUT_BITS).enumerate();
            tried.for_each(|(weight, &bit)| inputs[bit] = code >> weight & 1 == 1);
            circuit.evaluate(&cone, &mut values, |bit| match bit {
                Bit::Input(bit) => inputs[bit],
                Bit::State(bit) | Bit::Next(bit) => state[bit],
            });
            wires.iter().all(|wire| wire.value_in(&values)).then(|| inputs.clone())
        })
    }
}

impl Transformation for Reduction<'_> {
    fn system(&self) -> &System {
        &self.system
    }

    fn keeps_lengths(&self) -> bool {
        !self.reduced.hides_steps()
    }

    fn lift(&self, run: Run, ending: Ending, limits: &Limits) -> Result<Lifted, LiftError> {
        let Some(unfolding) = &self.reduced.unfolding else { return Ok(run.into()) };
        let (run, model) = (without_covering_loop(run, ending), &self.reduced.model);
        let resting = match ending == Ending::Deadlock && self.reduced.hides_steps() {
            true => Some(self.allowed_inputs(run.last()).ok_or(LiftError::TooLong)?),
            false => None,
        };
        let decoded = StateRun {
            states: State::decode(model, &run.states).ok_or(LiftError::NoSuchRun)?,
            inputs: run.inputs.iter().map(|bits| StepInputs::from_bits(model, bits)).collect(),
            loop_to: run.loop_to,
            ends_in_fault: ending == Ending::Fault,
            comes_to_rest_under: resting.map(|bits| StepInputs::from_bits(model, &bits)),
        };
        let StateRun { states, inputs, loop_to, .. } = unfolding.unfold(decoded, limits)?;
        let states = State::encode(self.original, &states).ok_or(LiftError::NoSuchRun)?;
        let inputs = inputs.iter().map(|inputs| inputs.bits(self.original)).collect();
        Ok(Run { states, inputs, loop_to }.into())
    }
}
