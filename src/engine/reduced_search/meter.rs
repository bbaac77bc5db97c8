//! Counts the work and the memory of all the searches, and says why one ends early.

use std::cell::Cell;

use crate::base::limits::{Limits, Stop};

/// An *operation*, such as a test of one variable, takes about 2 ns.
const OPERATIONS_PER_UNIT: u64 = 32;
const OPERATIONS_PER_POLL: u64 = 1 << 16;
/// What a read from a large table costs, in operations.
pub const CACHE_MISS: usize = 24;

#[derive(Clone, Copy, Debug)]
pub enum Halt {
    Stopped(Stop),
    /// A variable has left the values that the layout has room for.
    Overflow,
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Halt {
        Halt::Stopped(stop)
    }
}

pub type Result<T> = std::result::Result<T, Halt>;

pub struct Meter {
    pub limits: Limits,
    operations: Cell<u64>,
    next_poll: Cell<u64>,
    /// What the searches hold that are not running now.
    pub other_bytes: Cell<usize>,
}

impl Meter {
    pub fn new(limits: Limits) -> Meter {
        let (operations, next_poll, other_bytes) = Default::default();
        Meter { limits, operations, next_poll, other_bytes }
    }

    #[inline]
    pub fn add(&self, operations: usize) {
        self.operations.set(self.operations.get() + operations as u64);
    }

    /// In the portfolio's units.
    #[inline]
    pub fn work(&self) -> u64 {
        self.operations.get() / OPERATIONS_PER_UNIT
    }

    /// Where the first of so many equal parts of the work from now to `until` ends.
    pub fn first_part(&self, until: u64, parts: usize) -> u64 {
        self.work() + until.saturating_sub(self.work()).div_ceil(parts as u64)
    }

    /// `bytes` gives the memory of the running search. A quarter is kept for tables that grow.
    #[inline]
    pub fn poll(&self, bytes: impl FnOnce() -> usize) -> Result<()> {
        if self.operations.get() < self.next_poll.get() {
            return Ok(());
        }
        self.next_poll.set(self.operations.get() + OPERATIONS_PER_POLL);
        self.limits.poll_after(self.work())?;
        let fits = (bytes() + self.other_bytes.get()) as u64 <= self.limits.memory / 4 * 3;
        if fits { Ok(()) } else { Err(Stop::Memory.into()) }
    }
}
