//! What clocks and invariants add to a run: ticks, the advance of the clocks, and time-locks.

use super::{NOWHERE, RunAborted, Simulator};
use crate::model::NO_TIME_LOCK;
use crate::model::code::Site;

const CANNOT_LEAVE: &str = "a machine cannot leave a node before its invariant breaks";
const STANDS_STILL: &str =
    "an invariant has held up time for a million steps, in which its machine has not got away";

impl Simulator<'_> {
    /// Whether moves take no time, and simulated time counts the ticks.
    #[inline]
    pub(super) fn has_ticks(&self) -> bool {
        self.compiled.model.extension.clocks.tick.is_some()
    }

    #[inline]
    pub(super) fn has_running_clock(&self) -> bool {
        self.compiled.clocks.iter().any(|&(slot, top)| self.state.interpreter.values[slot] < top)
    }

    #[cold]
    fn time_lock(&self, message: &str) -> RunAborted {
        let clocks = &self.compiled.model.extension.clocks;
        self.violated(NO_TIME_LOCK, clocks.span, message.to_owned())
    }

    /// Says whether time can pass. In lock step it has to.
    #[inline]
    pub(super) fn check_invariants(&mut self) -> Result<bool, RunAborted> {
        let can_pass = self.compiled.time_can_pass.is_none_or(|guard| self.state.holds(guard));
        if can_pass || self.has_ticks() { Ok(can_pass) } else { Err(self.time_lock(CANNOT_LEAVE)) }
    }

    /// For a state in which an invariant holds up time.
    pub(super) fn check_time_lock(&mut self, has_live_edge: bool) -> Result<(), RunAborted> {
        if !has_live_edge && !(0..self.positions.len()).any(|machine| self.may_move(machine)) {
            Err(self.time_lock(CANNOT_LEAVE))
        } else if self.moves_at_once > self.most_moves_at_once() {
            Err(self.time_lock(STANDS_STILL))
        } else {
            Ok(())
        }
    }

    /// A tick is as likely as the turn of each machine that has an enabled edge.
    #[inline]
    pub(super) fn draw_tick(&mut self) -> bool {
        let Some(tick) = self.compiled.model.extension.clocks.tick else { return false };
        let is_tick = self.state.interpreter.draws.below(self.candidates.len() + 1) == 0;
        if is_tick {
            self.state.raise(*self.inputs.raised.push_mut(tick));
        }
        is_tick
    }

    /// Adds to the writes of a step what time does in it.
    #[inline]
    pub(super) fn advance_clocks(&mut self) {
        let clocks = &self.compiled.model.extension.clocks;
        if clocks.slots.is_empty() || !clocks.advance_with(&self.inputs.raised) {
            return;
        }
        for &(slot, top) in &self.compiled.clocks {
            let value = self.state.interpreter.values[slot];
            if value < top && self.writers[slot] == NOWHERE {
                self.writes.push((slot, value + 1, Site::default()));
                self.last_alive.1 = false;
            }
        }
    }

    pub(super) fn count_move_or_tick(&mut self) {
        self.counted_steps += u64::from(self.state.now >= self.experiment.warmup);
        self.moves_at_once += 1;
        if self.compiled.model.extension.clocks.is_tick(&self.inputs.raised) {
            (self.state.now, self.moves_at_once) = (self.state.now + 1.0, 0);
        }
    }
}
