//! Enforces limits on code that returns no `Result`, such as the building of a circuit.
//!
//! The code calls [`checkpoint`] as it goes. Once a limit is reached, that unwinds to the nearest
//! [`enforcing`], as a cancelled query does in rust-analyzer. Outside `enforcing` it does nothing.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use super::limits::{JOB_STACK_BYTES, Limits, Result, Stop};

const CHECKPOINTS_PER_POLL: u64 = 1024;
const TIME_BETWEEN_POLLS: Duration = Duration::from_millis(50);

struct Budget {
    limits: Limits,
    checkpoints: u64,
    bytes: u64,
}

thread_local! {
    static BUDGET: RefCell<Option<Budget>> = const { RefCell::new(None) };
}

/// Runs `job` on this thread, and stops it at a checkpoint if it passes one of `limits`. Each
/// checkpoint counts as one unit of work. Whatever `job` has changed must not be used after a stop.
pub fn enforcing<T>(limits: &Limits, job: impl FnOnce() -> T) -> Result<T> {
    let outer = BUDGET.replace(Some(Budget { limits: limits.clone(), checkpoints: 0, bytes: 0 }));
    let result = catch_unwind(AssertUnwindSafe(job));
    BUDGET.set(outer);
    result.map_err(|payload| {
        payload.downcast::<Stop>().map_or_else(|panic| resume_unwind(panic), |stop| *stop)
    })
}

/// `bytes` is the memory that the job has taken, and will keep, since its last checkpoint.
pub fn checkpoint(bytes: usize) {
    let polled = BUDGET.with_borrow_mut(|budget| {
        let Some(budget) = budget else { return Ok(()) };
        (budget.checkpoints, budget.bytes) = (budget.checkpoints + 1, budget.bytes + bytes as u64);
        match budget.checkpoints.is_multiple_of(CHECKPOINTS_PER_POLL) {
            _ if budget.bytes > budget.limits.memory => Err(Stop::Memory),
            true => budget.limits.poll_after(budget.checkpoints),
            false => Ok(()),
        }
    });
    if let Err(stop) = polled {
        resume_unwind(Box::new(stop));
    }
}

/// A checkpoint that always reads the clock, for code that may spend long between two of them.
pub fn timed_checkpoint() {
    let polled = BUDGET.with_borrow(|budget| budget.as_ref().map(|budget| budget.limits.poll()));
    if let Some(Err(stop)) = polled {
        resume_unwind(Box::new(stop));
    }
}

/// Like [`enforcing`], for a job that calls a library, such as a parser, which has no checkpoints.
/// The job gets a thread, which a deadline or an interrupt leaves to run on to its next checkpoint.
pub fn abandoning<T: Send + 'static>(
    limits: &Limits,
    job: impl FnOnce() -> T + Clone + Send + 'static,
) -> Result<T> {
    limits.poll()?;
    let ((sender, receiver), its_limits, its_job) = (channel(), limits.clone(), job.clone());
    let builder = std::thread::Builder::new().stack_size(JOB_STACK_BYTES);
    let Ok(thread) = builder.spawn(move || _ = sender.send(enforcing(&its_limits, its_job))) else {
        return enforcing(limits, job);
    };
    let received = loop {
        let wait =
            limits.time_left().map_or(TIME_BETWEEN_POLLS, |left| left.min(TIME_BETWEEN_POLLS));
        match receiver.recv_timeout(wait) {
            Err(RecvTimeoutError::Timeout) => limits.poll()?,
            received => break received,
        }
    };
    thread.join().unwrap_or_else(|panic| resume_unwind(panic));
    received.expect("a thread that does not panic has sent its result")
}
