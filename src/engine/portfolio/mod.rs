//! Runs several engines on one problem, side by side, until no obligation is open.
//!
//! Each obligation gets the answer of the engine that needs the least counted work for it, so one
//! engine may refute a property while another proves the next. Two engines that contradict each
//! other end the run with an internal error. `scheduler.rs` makes the result deterministic.

mod answers;
mod board;
mod progress;
mod scheduler;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use answers::Answers;
pub use board::Board;
use progress::Progress;
use scheduler::Scheduler;
pub use scheduler::{MemberKind, Schedule};

use super::problem::Problem;
use super::{Effort, Engine};
use crate::base::limits::{Limits, Stop, with_stack};

/// About 5 ms of work: long enough that a change of thread costs nothing beside it.
pub const USUAL_TURN: u64 = 1 << 16;
/// For the recursion over formulas. The BDD package sees to its own stack.
const STACK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct ScheduledEngine<'a> {
    pub engine: &'a dyn Engine,
    pub schedule: Schedule,
}

pub struct Portfolio<'a> {
    /// The first runs on the calling thread. It is also the one that is tried again, alone, if all
    /// run out of their shares of the memory.
    pub members: &'a [ScheduledEngine<'a>],
    pub threads: usize,
    pub turn: u64,
}

pub struct Solution {
    pub answers: Answers,
    /// The limit that left an obligation without its final answer.
    pub stop: Option<Stop>,
    /// Of the member that gave the last answer.
    pub effort: Effort,
}

/// Ends a member, also on a panic or if its thread cannot start, so that nobody waits for it.
struct Membership<'a> {
    scheduler: &'a Scheduler,
    index: usize,
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        self.scheduler.end(self.index);
    }
}

/// Memory goes with speed, but an auxiliary engine is useful only where it needs much less.
fn memory_weight(schedule: &Schedule) -> f64 {
    let weight = match schedule.kind {
        MemberKind::Auxiliary => 0.25,
        MemberKind::Independent => 2.0,
        MemberKind::ForwardSearch | MemberKind::Fallback => 1.0,
    };
    // Even a slow member must have room to get anywhere.
    weight / schedule.handicap.min(6) as f64
}

/// Where engines were stopped in different ways, the user hears of the one that ranks highest.
fn importance(stop: &Stop) -> u8 {
    match stop {
        Stop::Cancelled | Stop::Effort => 0,
        Stop::Unsupported | Stop::Inexact | Stop::Unbounded => 1,
        Stop::Memory => 2,
        Stop::Time => 3,
        Stop::Interrupted => 4,
    }
}

impl Portfolio<'_> {
    pub fn solve(&self, problem: Problem<'_>, limits: &Limits) -> Solution {
        let shared = self.resume(problem, limits, Answers::new(problem.obligations));
        if self.members.len() == 1 || shared.stop != Some(Stop::Memory) {
            return shared;
        }
        Portfolio { members: &self.members[..1], ..*self }.resume(problem, limits, shared.answers)
    }

    fn resume(&self, problem: Problem<'_>, limits: &Limits, answers: Answers) -> Solution {
        let schedules: Vec<Schedule> = self.members.iter().map(|member| member.schedule).collect();
        let scheduler = Arc::new(Scheduler::new(&schedules, answers, self.threads, self.turn));
        let total_weight: f64 = schedules.iter().map(memory_weight).sum();
        let progress = Progress::new(problem, &scheduler);
        let run = |membership: Membership<'_>| {
            let (index, is_alone) = (membership.index, self.members.len() == 1);
            let ScheduledEngine { engine, schedule } = self.members[index];
            let limits = limits.with_share_of_memory(memory_weight(&schedule) / total_weight);
            let name = engine.name();
            let say = |activity: &str| progress.show(index, format!("{activity} ({name})"));
            let problem = Problem {
                progress: problem.progress.map(|_| &say as _),
                on_undecided: None,
                ..problem
            };
            loop {
                // The first member always starts, so that it can answer what takes no work.
                let may_start = scheduler
                    .read(index, |_| ())
                    .and_then(|()| if index == 0 { Ok(()) } else { limits.poll() });
                let board =
                    Board::new(scheduler.clone(), index, is_alone, limits.clone(), name.clone());
                let result = may_start
                    .and_then(|()| with_stack(STACK_BYTES, || engine.run(problem, &board)));
                if !scheduler.must_restart(index) {
                    progress.forget(index);
                    return (result.err(), board.into_effort());
                }
            }
        };
        let join = |index: usize| Membership { scheduler: &scheduler, index };
        let mut endings: Vec<(Option<Stop>, Effort)> = std::thread::scope(|scope| {
            let spawn = |membership| {
                std::thread::Builder::new().spawn_scoped(scope, || run(membership)).ok()
            };
            let threads: Vec<_> = (1..self.members.len()).map(join).map(spawn).collect();
            let first = run(join(0));
            let others =
                threads.into_iter().map(|thread| match thread.map(|handle| handle.join()) {
                    Some(Ok(ending)) => ending,
                    Some(Err(panic)) => std::panic::resume_unwind(panic),
                    None => Default::default(),
                });
            [first].into_iter().chain(others).collect()
        });
        let (answers, last_to_answer, is_complete) = scheduler.results();
        let of_answers = answers.iter().filter_map(|(_, post)| post.answer.stop());
        let stops = endings.iter().filter_map(|ending| ending.0).chain(of_answers);
        let stop =
            stops.filter(|&stop| !is_complete && stop != Stop::Inexact).max_by_key(importance);
        Solution { answers, stop, effort: endings.swap_remove(last_to_answer).1 }
    }
}

/// Runs one engine on the calling thread.
pub fn solve_alone(engine: &dyn Engine, problem: Problem<'_>, limits: &Limits) -> Solution {
    let members = [ScheduledEngine { engine, schedule: Schedule::FIRST }];
    Portfolio { members: &members, threads: 1, turn: USUAL_TURN }.solve(problem, limits)
}
