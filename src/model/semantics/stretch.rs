//! Consecutive steps in which no machine changes its node and every number counts steadily.

use super::state::State;
use crate::model::code::Type;
use crate::model::{MachineId, Network};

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

    /// Moves a state of the stretch on by `steps`, which must not lead past its end.
    pub fn advance(&self, state: &mut State, steps: u64) {
        let numbers = state.values.iter_mut().chain(&mut state.waits);
        for (number, amount) in numbers.zip(&self.increments) {
            // The sum lies between the ends of the stretch, so it is exact even if the product wraps.
            *number = number.wrapping_add(amount.wrapping_mul(steps as i64));
        }
    }

    /// How many steps from `state` on are possible if the first is, given the machines that may
    /// have taken an edge in it. A step reads a delay only by comparing it with 0. So while the
    /// slots keep their values and delays merely run down, each step is like the one before.
    pub fn steps_alike(&self, state: &State, has_moved: impl Fn(MachineId) -> bool) -> u64 {
        let (of_slots, of_delays) = self.increments.split_at(state.values.len());
        if of_slots.iter().any(|&amount| amount != 0) {
            return 1;
        }
        let alike = |(machine, (&amount, &wait)): (usize, (&i64, &i64))| match amount {
            0 => u64::MAX,
            -1 if !has_moved(MachineId::from_index(machine)) => wait.max(1) as u64,
            _ => 1,
        };
        of_delays.iter().zip(&state.waits).enumerate().map(alike).min().unwrap_or(u64::MAX)
    }
}
