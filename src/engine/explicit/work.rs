//! Counts the engine's work, reports it to the job's [`Limits`], and runs tasks on one thread or
//! many.
//!
//! One unit of work is about 50 ns of computing. All meters of one search add to one total.
//! Invariant: the totals that [`Limits::poll_after`] receives never decrease. On one thread they
//! are the same in every run, because no charge depends on a clock or an address.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Result, Stop};

/// A meter reports after this many units, which take about 0.2 ms.
pub const UNITS_PER_REPORT: u64 = 4096;

/// What the threads of one search share. Its clones add to the same total.
#[derive(Clone, Default)]
pub struct TaskRunner {
    limits: Limits,
    total: Arc<Mutex<u64>>,
    pub is_single_threaded: bool,
}

impl TaskRunner {
    /// Continues the same count under other limits.
    pub fn under(&self, limits: &Limits) -> TaskRunner {
        TaskRunner { limits: limits.clone(), ..self.clone() }
    }

    pub fn memory(&self) -> u64 {
        self.limits.memory
    }

    fn lock_total(&self) -> MutexGuard<'_, u64> {
        self.total.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lock is held while the pacer runs. That keeps the reports in order, and a pacer that
    /// makes one thread wait holds up the others too.
    pub fn report(&self, units: u64) -> Result<()> {
        let mut total = self.lock_total();
        *total += units;
        self.limits.poll_after(*total)
    }

    pub fn meter(&self) -> Meter {
        Meter { runner: self.clone(), unreported: Cell::new(0), stop: Cell::new(None) }
    }

    /// Stops `job` inside an action too, whose work is reported only when it ends.
    pub fn enforcing<T>(&self, job: impl FnOnce() -> T) -> Result<T> {
        enforcing(&self.limits.unpaced(), job)
    }

    /// Runs `job` on each task, with the task's index. The results are in the order of the tasks.
    pub fn map<T: Send, R: Send, E: Send>(
        &self,
        tasks: &mut [T],
        job: impl Fn((usize, &mut T)) -> Result<R, E> + Send + Sync,
    ) -> Result<Vec<R>, E> {
        if self.is_single_threaded || tasks.len() == 1 {
            tasks.iter_mut().enumerate().map(job).collect()
        } else {
            tasks.par_iter_mut().enumerate().with_max_len(1).map(job).collect()
        }
    }
}

/// Collects the small charges of one thread, so that few of them take the lock or read the clock.
pub struct Meter {
    pub runner: TaskRunner,
    unreported: Cell<u64>,
    /// A stop that [`Meter::charge`] could not return.
    stop: Cell<Option<Stop>>,
}

impl Meter {
    /// For code that cannot fail. The pacer may still make it wait, but a stop is kept for the
    /// next call that can return it.
    #[inline]
    pub fn charge(&self, units: u64) {
        self.unreported.set(self.unreported.get() + units);
        if self.unreported.get() >= UNITS_PER_REPORT && self.stop.get().is_none() {
            self.stop.set(self.report().err());
        }
    }

    #[inline]
    pub fn spend(&self, units: u64) -> Result<()> {
        self.charge(units);
        self.check()
    }

    /// Returns the stop that an earlier charge met, if any.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.stop.take().map_or(Ok(()), Err)
    }

    /// Reports now, however little has been charged.
    #[cold]
    pub fn report(&self) -> Result<()> {
        self.stop.take().map_or_else(|| self.runner.report(self.unreported.take()), Err)
    }

    /// Charges one unit for every `per_unit` elements of a loop that cannot fail.
    pub fn counting<I: Iterator>(
        &self,
        per_unit: u64,
        elements: I,
    ) -> impl Iterator<Item = I::Item> {
        const STRIDE: u64 = 256;
        let mut seen = 0u64;
        elements.inspect(move |_| {
            seen += 1;
            if seen.is_multiple_of(STRIDE) {
                self.charge(STRIDE / per_unit);
            }
        })
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        *self.runner.lock_total() += self.unreported.get();
    }
}
