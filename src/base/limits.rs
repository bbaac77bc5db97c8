//! What one job may spend, and the ways in which it can be stopped.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

const GRACE: Duration = Duration::from_millis(400);

/// Why a computation ended without its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Time,
    Memory,
    /// Its answer is no longer wanted, as when another engine has found it with less work.
    Cancelled,
    /// An allowance of work ran out. Whoever set the allowance catches this.
    Effort,
    /// By the user.
    Interrupted,
    /// The formula or the model is beyond an engine.
    Unsupported,
    /// The search may have missed a state, or counted one twice.
    Inexact,
    /// The net has infinitely many markings.
    Unbounded,
}

pub type Result<T, E = Stop> = std::result::Result<T, E>;

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Stop::Time => "the time limit was reached (see --timeout)",
            Stop::Memory => "the memory limit was reached (see --memory)",
            Stop::Cancelled => "the check was cancelled",
            Stop::Effort => "the allowance of work was spent",
            Stop::Interrupted => "it was interrupted",
            Stop::Unbounded => "the net is unbounded",
            Stop::Inexact => "a lossy store, or a sweep with steps that go backwards, gives no exact count",
            Stop::Unsupported => "it is beyond the engines that ran: a state quantifier or a long path formula needs BDDs (--engine symbolic, for machines), and very large numbers need the explicit engine",
        })
    }
}

impl std::error::Error for Stop {}

/// Decides, from the work that a job has done, whether it goes on. It may make the job wait.
pub trait Pacer: Send + Sync {
    fn pace(&self, work: u64) -> Result<()>;
}

/// Cancels a job after so much work.
struct Allowance {
    most_work: u64,
    outer: Limits,
}

impl Pacer for Allowance {
    fn pace(&self, work: u64) -> Result<()> {
        self.outer.pace(work)?;
        if work > self.most_work { Err(Stop::Cancelled) } else { Ok(()) }
    }
}

/// Adds up the work of computations that each count theirs from zero.
pub struct Meter {
    total: Arc<AtomicU64>,
    outer: Limits,
}

/// One of a meter's computations.
struct Metered {
    counted: AtomicU64,
    meter: Meter,
}

impl Pacer for Metered {
    fn pace(&self, work: u64) -> Result<()> {
        let added = work.saturating_sub(self.counted.fetch_max(work, Ordering::Relaxed));
        self.meter.outer.pace(self.meter.total.fetch_add(added, Ordering::Relaxed) + added)
    }
}

impl Meter {
    pub fn new(limits: &Limits) -> Meter {
        Meter { total: Arc::default(), outer: limits.clone() }
    }

    /// For one computation.
    pub fn limits(&self) -> Limits {
        let meter = Meter { total: self.total.clone(), outer: self.outer.clone() };
        self.outer.paced_by(Arc::new(Metered { counted: AtomicU64::new(0), meter }))
    }

    /// Whether the work may go on. This tells its end from that of one computation's allowance.
    pub fn poll(&self) -> Result<()> {
        self.outer.poll_after(self.total.load(Ordering::Relaxed))
    }
}

/// A way to stop jobs from another thread.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Says whether it had been raised before.
    pub fn raise(&self) -> bool {
        self.0.swap(true, Ordering::Relaxed)
    }

    /// Setting this raises it, for a signal handler.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Clone)]
pub struct Limits {
    deadline: Option<Instant>,
    /// Bytes.
    pub memory: u64,
    /// What `memory` is a share of.
    whole_memory: u64,
    pacer: Option<Arc<dyn Pacer>>,
    interrupt: Interrupt,
}

impl Limits {
    /// Starts the clock.
    pub fn new(timeout: Option<Duration>, memory: u64) -> Self {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Limits {
            deadline,
            memory,
            whole_memory: memory,
            pacer: None,
            interrupt: Interrupt::default(),
        }
    }

    pub fn stopped_by(self, interrupt: &Interrupt) -> Limits {
        Limits { interrupt: interrupt.clone(), ..self }
    }

    /// The same limits with a little more time, for work without which there is less to report.
    /// An interrupt that has already come leaves only that time.
    pub fn with_grace(&self) -> Limits {
        if self.interrupt.is_raised() {
            return Limits::new(Some(GRACE), self.memory);
        }
        Limits { deadline: self.deadline.and_then(|end| end.checked_add(GRACE)), ..self.clone() }
    }

    /// For turning a run into a trace. That belongs to the whole job, and is no engine's work.
    pub fn for_replay(&self) -> Limits {
        Limits { memory: self.whole_memory, ..self.unpaced() }.with_grace()
    }

    /// For writing the report of a job that has ended with `time_left`. Starts the clock anew,
    /// since a job's report waits for those of the jobs before it.
    pub fn for_report(time_left: Option<Duration>) -> Limits {
        Limits::new(time_left, u64::MAX).with_grace()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// The limits for the first of `passes` that take about equally long.
    pub fn for_first_of(&self, passes: u32) -> Limits {
        Limits {
            deadline: self.time_left().map(|left| Instant::now() + left / passes),
            ..self.clone()
        }
    }

    /// The limits for one of several jobs that run at once.
    pub fn with_share_of_memory(&self, share: f64) -> Limits {
        Limits { memory: (self.memory as f64 * share) as u64, ..self.clone() }
    }

    /// The same limits with another pacer in place of the present one.
    pub fn paced_by(&self, pacer: Arc<dyn Pacer>) -> Limits {
        Limits { pacer: Some(pacer), ..self.clone() }
    }

    /// The same limits for a job whose work is not to be counted.
    pub fn unpaced(&self) -> Limits {
        Limits { pacer: None, ..self.clone() }
    }

    /// The same limits, which also cancel a job after `most_work`.
    pub fn allowing(&self, most_work: u64) -> Limits {
        self.paced_by(Arc::new(Allowance { most_work, outer: self.clone() }))
    }

    /// Tells the pacer how much work the job has done in all.
    pub fn pace(&self, work: u64) -> Result<()> {
        self.pacer.as_ref().map_or(Ok(()), |pacer| pacer.pace(work))
    }

    pub fn poll(&self) -> Result<()> {
        if self.interrupt.is_raised() {
            Err(Stop::Interrupted)
        } else if self.deadline.is_some_and(|end| Instant::now() >= end) {
            Err(Stop::Time)
        } else {
            Ok(())
        }
    }

    /// Like [`Limits::poll`], for a job that counts its work.
    pub fn poll_after(&self, work: u64) -> Result<()> {
        self.poll()?;
        self.pace(work)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Limits::new(None, 4 << 30)
    }
}

/// Enough for the deepest nesting that the readers accept. It is touched only as far as it is used.
pub const JOB_STACK_BYTES: usize = 48 << 20;

/// Runs `job` with at least `bytes` of stack, whichever thread calls it.
pub fn with_stack<T>(bytes: usize, job: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(bytes, bytes, job)
}

/// Wraps one level of a recursion whose depth the user's input decides.
pub fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, level)
}
