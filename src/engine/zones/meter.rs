//! Counts the zone engine's work, and holds it to its limits.

use std::cell::Cell;

use super::Result;
use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Stop};

const POLL_INTERVAL: u64 = 4096;

/// A search that needs more than this, some seconds' worth, may well never end.
const DISCOUNTED_WORK: u64 = 60_000_000;

pub struct Meter {
    limits: Limits,
    /// At first the portfolio hears of only one in so many units of work.
    discount: u64,
    work: Cell<u64>,
    next_poll: Cell<u64>,
    /// The count at which the present search is to stop with [`Stop::Effort`].
    end: Cell<u64>,
}

impl Meter {
    pub fn new(limits: Limits, discount: u64) -> Meter {
        Meter {
            limits,
            discount,
            work: Cell::new(0),
            next_poll: Cell::new(0),
            end: Cell::new(u64::MAX),
        }
    }

    pub fn allow(&self, work: u64) {
        self.end.set(self.work.get().saturating_add(work));
    }

    #[inline]
    pub fn spend(&self, work: usize) -> Result<()> {
        let work = self.work.get() + work as u64;
        self.work.set(work);
        if work < self.next_poll.get() {
            return Ok(());
        }
        self.next_poll.set(work + POLL_INTERVAL);
        let discounted = work.min(DISCOUNTED_WORK);
        self.limits.poll_after(discounted / self.discount + work - discounted)?;
        if work > self.end.get() { Err(Stop::Effort.into()) } else { Ok(()) }
    }

    pub fn enforcing<T>(&self, job: impl FnOnce() -> T) -> Result<T, Stop> {
        enforcing(&self.limits.unpaced(), job)
    }

    pub fn check_memory(&self, bytes: usize) -> Result<()> {
        if bytes as u64 > self.limits.memory { Err(Stop::Memory.into()) } else { Ok(()) }
    }
}
