//! Consecutive steps in which no machine changes its node and every number counts steadily.

use super::horizon::Horizon;
use super::moves::Configuration;
use super::state::State;
use crate::model::code::Type;
use crate::model::{Atom, Guard, MachineId, Network, StepInputs};

/// A single step is a stretch too, whatever it changes.
pub(super) struct Stretch<'a> {
    pub source: &'a State,
    pub target: &'a State,
    pub steps: u64,
    /// What one step adds to each slot, and then to each remaining delay. Empty for a single step.
    increments: Vec<i64>,
}

/// What each of `steps` equal steps adds on the way from one number to another, if that is whole.
pub(super) fn increment(from: i64, to: i64, steps: u64) -> Option<i64> {
    let (change, steps) = (i128::from(to) - i128::from(from), i128::from(steps));
    (change.checked_rem(steps)? == 0).then(|| (change / steps).try_into().ok())?
}

/// For how many steps the code does as in the step from `source` to `target`, which keeps the nodes.
pub fn steps_like(model: &Network, source: &State, inputs: &StepInputs, target: &State) -> u64 {
    let increments =
        source.values.iter().zip(&target.values).map(|(&from, &to)| increment(from, to, 1));
    let Some(increments) = increments.collect() else { return 1 };
    let configuration = Configuration::new(model, source, inputs);
    let enabled = |machine| configuration.enabled(machine).unwrap_or_default();
    Stretch { source, target, steps: 1, increments }
        .steps_with_like_code(model, source, inputs, enabled)
}

impl<'a> Stretch<'a> {
    /// The error says why so many equal steps cannot lead from `source` to `target`.
    pub fn new(
        model: &Network,
        source: &'a State,
        target: &'a State,
        steps: u64,
    ) -> Result<Self, String> {
        if steps == 1 {
            return Ok(Stretch { source, target, steps, increments: Vec::new() });
        }
        let numbers = |state: &'a State| state.values.iter().chain(&state.waits);
        let types = model.extension.slot_types().chain(std::iter::repeat(Type::Int));
        let increments =
            numbers(source).zip(numbers(target)).zip(types).map(|((&from, &to), ty)| {
                increment(from, to, steps).filter(|&amount| amount == 0 || ty == Type::Int)
            });
        match increments.collect() {
            Some(increments) if steps > 0 && source.nodes == target.nodes => {
                Ok(Stretch { source, target, steps, increments })
            }
            _ => Err(format!("{steps} equal steps cannot lead to the next state")),
        }
    }

    /// The state after its first step.
    pub fn first_target(&self) -> State {
        let mut state = if self.steps == 1 { self.target } else { self.source }.clone();
        self.advance(&mut state, 1);
        state
    }

    /// Moves a state of the stretch on by `steps`, which must not lead past its end.
    pub fn advance(&self, state: &mut State, steps: u64) {
        let numbers = state.values.iter_mut().chain(&mut state.waits);
        for (number, amount) in numbers.zip(&self.increments) {
            // The sum lies between the ends of the stretch, so it is exact even if the product wraps.
            *number = number.wrapping_add(amount.wrapping_mul(steps as i64));
        }
    }

    /// For how many steps from `state` on the delays do as in the first, given the machines that may
    /// have taken an edge in it. A step reads a delay only by comparing it with 0. So a delay that
    /// merely runs down changes nothing until it is over.
    pub fn steps_with_like_delays(
        &self,
        state: &State,
        has_moved: impl Fn(MachineId) -> bool,
    ) -> u64 {
        let of_delays = &self.increments[state.values.len()..];
        let alike = |(machine, (&amount, &wait)): (usize, (&i64, &i64))| match amount {
            0 => u64::MAX,
            -1 if !has_moved(MachineId::from_index(machine)) => wait.max(1) as u64,
            _ => 1,
        };
        of_delays.iter().zip(&state.waits).enumerate().map(alike).min().unwrap_or(u64::MAX)
    }

    /// For how many steps from `state` on the same guards are true and the same edges fit, as far as
    /// that depends on the slots. `enabled` gives a machine's edges in the first of them.
    pub fn steps_with_like_code(
        &self,
        model: &Network,
        state: &State,
        inputs: &StepInputs,
        enabled: impl Fn(MachineId) -> Vec<usize>,
    ) -> u64 {
        let of_slots = &self.increments[..state.values.len()];
        if of_slots.iter().all(|&amount| amount == 0) {
            return u64::MAX;
        }
        let mut horizon = Horizon::new(&model.extension, &state.values, &inputs.values, of_slots);
        let mut guards: Vec<&Guard> = model.conditions().collect();
        for machine in model.machine_ids() {
            let here = state.nodes[machine.index()];
            let node = &model.machines[machine].nodes[here];
            let is_ready = state.waits[machine.index()] == 0;
            let tested = node.edges.iter().filter(|edge| is_ready || edge.interrupts);
            guards.extend(tested.flat_map(|edge| &edge.guards));
            // No other edge can be taken, so what it would do does not matter.
            if node.edges.iter().any(|edge| edge.to == here) {
                for edge in enabled(machine).into_iter().map(|position| &node.edges[position]) {
                    if edge.to == here {
                        let entered = model.sides(machine, edge).map(|side| side.target);
                        let delays =
                            entered.filter_map(|node| Some(&node.delay.as_ref()?.possible));
                        let actions = Vec::from_iter(model.actions_of(machine, edge));
                        horizon.add_edge(&actions, &Vec::from_iter(delays));
                    }
                }
            }
        }
        for atom in guards.into_iter().flat_map(Guard::atoms) {
            if let Atom::Data(predicate) = *atom {
                horizon.add_predicate(&model.extension.predicates[predicate].0);
            }
        }
        let running = model.extension.clock_tops().filter(|&(slot, _)| of_slots[slot] != 0);
        let until_it_stops = |(slot, top): (usize, i64)| top.saturating_sub(state.values[slot]);
        running.map(|clock| until_it_stops(clock).max(1) as u64).fold(horizon.steps, u64::min)
    }
}
