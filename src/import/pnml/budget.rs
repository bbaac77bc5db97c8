//! The limits past which a coloured net is not unfolded.

use super::document::{Refusal, Result};
use crate::base::Span;
use crate::base::cancellation::checkpoint;

pub const MOST_PLACES: usize = 1_000_000;
pub const MOST_TRANSITIONS: usize = 1_000_000;
pub const MOST_ARCS: usize = 8_000_000;
/// A step tries one value, compares two, or lists one token.
const MOST_STEPS: u64 = 100_000_000;
const STEPS_PER_CHECKPOINT: u64 = 256;

#[derive(Default)]
pub struct Budget {
    steps: u64,
    next_checkpoint: u64,
    /// The place or transition that is being unfolded.
    pub blamed: Span,
}

impl Budget {
    pub fn spend(&mut self, steps: u64) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps < self.next_checkpoint {
            return Ok(());
        } else if self.steps > MOST_STEPS {
            return Err(self.exceeded(format!("takes more than {MOST_STEPS} steps")));
        }
        self.next_checkpoint = self.steps + STEPS_PER_CHECKPOINT;
        checkpoint(0);
        Ok(())
    }

    pub fn admit(&self, count: usize, most: usize, things: &str) -> Result<()> {
        if count > most {
            Err(self.exceeded(format!("gives more than {most} {things}")))
        } else {
            Ok(())
        }
    }

    fn exceeded(&self, how: String) -> Refusal {
        (self.blamed, format!("the net is too large: unfolding it {how}, and stops here"))
    }
}
