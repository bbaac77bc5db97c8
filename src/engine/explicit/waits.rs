//! Finds out how often a step repeats itself, so that a long wait can be taken at once.

use super::expander::StateExpander;
use crate::model::MachineId;
use crate::model::semantics::steps_like;

impl StateExpander<'_> {
    /// How many steps in a row, under [`step_inputs`](Self::step_inputs), do as the present one: they
    /// keep the nodes, take the same edges, and add the same to each number.
    pub fn equal_steps(&self) -> u64 {
        let (rules, packing, source, target) =
            (self.rules, &self.rules.packing, &self.state, &self.next);
        if packing.nodes.iter().any(|slot| slot.get(source) != slot.get(target)) {
            return 1;
        }
        let of_delay = |&machine: &usize| {
            let (before, after) =
                (packing.waits[machine].get(source), packing.waits[machine].get(target));
            match before - after {
                0 => u64::MAX,
                1 if self.taken(MachineId::from_index(machine)).is_none() => before as u64,
                _ => 1,
            }
        };
        let steps = rules.timed.iter().map(of_delay).min().unwrap_or(u64::MAX);
        if steps == 1 || packing.values.iter().all(|slot| slot.get(source) == slot.get(target)) {
            return steps;
        }
        steps.min(steps_like(
            rules.model,
            &packing.unpack(source),
            &self.step_inputs(),
            &packing.unpack(target),
        ))
    }

    /// The state after so many of those steps.
    pub fn after_equal_steps(&self, steps: u64) -> Vec<u64> {
        let (packing, mut state) = (&self.rules.packing, self.next.clone());
        for slot in packing.values.iter().chain(&packing.waits) {
            let (before, after) = (slot.get(&self.state), slot.get(&self.next));
            // The sum is a value of the slot, so it is exact even if the product wraps.
            slot.set(
                &mut state,
                before.wrapping_add(after.wrapping_sub(before).wrapping_mul(steps as i64)),
            );
        }
        state
    }
}
