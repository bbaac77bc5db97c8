//! What one job may spend, and the ways in which it can be stopped.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Why a computation ended without its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Time,
    Memory,
    /// The answer is no longer wanted.
    Cancelled,
    /// An allowance of work ran out. Whoever set the allowance catches this.
    Effort,
}

pub type Result<T, E = Stop> = std::result::Result<T, E>;

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Stop::Time => "the time limit was reached (see --timeout)",
            Stop::Memory => "the memory limit was reached (see --memory)",
            Stop::Cancelled => "the check was cancelled",
            Stop::Effort => "the allowance of work was spent",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Limits {
    deadline: Option<Instant>,
    /// Bytes.
    pub memory: u64,
    cancelled: Arc<AtomicBool>,
}

impl Limits {
    /// Starts the clock.
    pub fn new(timeout: Option<Duration>, memory: u64) -> Self {
        Limits {
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            memory,
            cancelled: Arc::default(),
        }
    }

    /// Stops every computation that runs under these limits or a clone of them.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn poll(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            Err(Stop::Cancelled)
        } else if self.deadline.is_some_and(|end| Instant::now() >= end) {
            Err(Stop::Time)
        } else {
            Ok(())
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Limits::new(None, 4 << 30)
    }
}

/// Runs `job` with at least `bytes` of stack, whichever thread calls it.
pub fn with_stack<T>(bytes: usize, job: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(bytes, bytes, job)
}

/// Wraps one level of a recursion whose depth the user's input decides.
pub fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, level)
}
