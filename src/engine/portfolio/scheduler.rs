//! Shares the cores among the members of a portfolio, and puts their answers in an order that does
//! not depend on timing.
//!
//! This is a conservative parallel discrete-event simulation (Chandy and Misra, 1979). Each member
//! has a virtual clock, which shows its start plus its counted work times its handicap. An answer
//! is stamped with its member's clock, and is *committed* only when every clock has passed that
//! stamp. A member that wants to read the answers first *synchronises*: it waits until its own
//! clock is the earliest.
//!
//! Invariant: a synchronised member sees exactly the answers with earlier stamps. So what each
//! member does, and which answers are committed, is the same in every run and at any thread count.
//! Members are cancelled at unpredictable moments, but only when nothing that they post can count.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::answers::{Answers, Post};
use crate::base::limits::{Result, Stop};
use crate::engine::problem::Obligation;

/// A member's place in the schedule, in units of counted work.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// It starts when every other clock shows this much, so an easy model does not pay for it.
    pub start: u64,
    /// Its clock runs this many times as fast as its work, so it gets a smaller share of the cores.
    pub handicap: u64,
    pub kind: MemberKind,
}

impl Schedule {
    pub const FIRST: Schedule = Schedule { start: 0, handicap: 1, kind: MemberKind::ForwardSearch };
}

/// What becomes of a member when one of the first kind has found the reachable states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    /// It starts again, later and more slowly, and can take the states over. A variable order that
    /// is bad for the forward search may still be the best for the properties.
    ForwardSearch,
    /// It ends, since it only stands in for a forward search that does not finish.
    Fallback,
    /// It starts again with a much smaller share, since the others are now likely to finish.
    Auxiliary,
    /// It goes on as before, since knowing the states does not shorten a long wait.
    Independent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MemberStatus {
    Running,
    Synchronising,
    Ended,
}

/// The obligations that a member is working on, and when it will next look whether they are open.
struct Focus {
    obligations: Vec<Obligation>,
    since: u64,
    checkpoint: u64,
    is_abandoned: bool,
}

struct MemberState {
    schedule: Schedule,
    /// A further factor on the handicap, which the member sets itself.
    slowdown: u64,
    clock: u64,
    status: MemberStatus,
    /// Its present run no longer counts, and it has yet to notice.
    is_preempted: bool,
    focus: Option<Focus>,
}

/// A clock and its member. The member breaks ties.
type Stamp = (u64, usize);

struct SchedulerState {
    members: Vec<MemberState>,
    /// By stamp and serial number.
    uncommitted: BTreeMap<(Stamp, u64), (Obligation, Post)>,
    serial: u64,
    answers: Answers,
    last_to_answer: usize,
    /// Nothing is open that is worth waiting for.
    is_over: bool,
}

impl SchedulerState {
    fn earliest(&self) -> Option<Stamp> {
        let members = self.members.iter().zip(0..);
        let running = members.filter(|(member, _)| member.status != MemberStatus::Ended);
        running.map(|(member, index)| (member.clock, index)).min()
    }

    fn is_cancelled(&self, index: usize) -> bool {
        self.is_over || self.members[index].is_preempted
    }

    fn is_complete(&self) -> bool {
        let finder = self.answers.get(Obligation::ReachableStates).map(|post| post.member);
        let finder = finder.and_then(|index| self.members.get(index));
        self.answers.is_complete(finder.is_some_and(|finder| finder.status != MemberStatus::Ended))
    }

    /// Commits the answers that no member can precede any more. Says whether a member is affected.
    fn commit(&mut self) -> bool {
        let mut has_preempted = false;
        while !self.is_over {
            let earliest = self.earliest();
            let first = self.uncommitted.first_entry();
            let Some(due) = first.filter(|due| earliest.is_none_or(|stamp| due.key().0 <= stamp))
            else {
                break;
            };
            let (((clock, index), _), (obligation, post)) = due.remove_entry();
            let was_open = self.answers.is_open(obligation);
            if was_open && post.is_final {
                self.last_to_answer = index;
            }
            self.answers.record(obligation, post);
            self.is_over = self.is_complete();
            if obligation == Obligation::ReachableStates
                && was_open
                && self.members[index].schedule.kind == MemberKind::ForwardSearch
            {
                self.preempt_peers_of(index, clock);
                has_preempted = true;
            }
        }
        has_preempted || self.is_over
    }

    /// Sets the peers' clocks anew, and drops what they posted after `clock`.
    fn preempt_peers_of(&mut self, finder: usize, clock: u64) {
        let starts = self.members.iter().map(|member| member.schedule.start);
        let least_delay = starts.filter(|&start| start > 0).min().unwrap_or_default();
        // The more the search cost, the likelier it is that the finder has the only good order.
        let Schedule { start, handicap, .. } = self.members[finder].schedule;
        let work = (clock - start) / handicap;
        for (index, member) in self.members.iter_mut().enumerate() {
            match member.schedule.kind {
                _ if index == finder => member.schedule.handicap = 1,
                _ if member.status == MemberStatus::Ended => {}
                MemberKind::Independent => {}
                MemberKind::Fallback => {
                    (member.status, member.is_preempted) = (MemberStatus::Ended, true)
                }
                kind => {
                    member.clock = clock + member.schedule.start.max(least_delay) + work / 2;
                    member.schedule.handicap *= if kind == MemberKind::Auxiliary { 8 } else { 2 };
                    (member.slowdown, member.is_preempted) = (1, true);
                }
            }
        }
        self.uncommitted.retain(|&((_, index), _), _| !self.members[index].is_preempted);
    }
}

pub(super) struct Scheduler {
    state: Mutex<SchedulerState>,
    changed: Condvar,
    threads: usize,
    /// With fewer threads than members, members take turns of this much virtual time.
    turn: u64,
}

type Locked<'a> = MutexGuard<'a, SchedulerState>;

impl Scheduler {
    pub fn new(schedules: &[Schedule], answers: Answers, threads: usize, turn: u64) -> Scheduler {
        let member = |&schedule: &Schedule| MemberState {
            schedule,
            slowdown: 1,
            clock: schedule.start,
            status: MemberStatus::Synchronising,
            is_preempted: false,
            focus: None,
        };
        let state = SchedulerState {
            members: schedules.iter().map(member).collect(),
            uncommitted: BTreeMap::new(),
            serial: 0,
            answers,
            last_to_answer: 0,
            is_over: false,
        };
        Scheduler { state: Mutex::new(state), changed: Condvar::new(), threads, turn }
    }

    fn lock(&self) -> Locked<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while<'a>(
        &self,
        state: Locked<'a>,
        test: impl Fn(&SchedulerState) -> bool,
    ) -> Locked<'a> {
        let waited = self.changed.wait_while(state, |state| test(state));
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_until_earliest<'a>(&self, mut state: Locked<'a>, index: usize) -> Result<Locked<'a>> {
        let must_wait = |state: &SchedulerState| {
            !state.is_cancelled(index) && state.earliest().is_some_and(|stamp| stamp.1 != index)
        };
        if must_wait(&state) {
            // A member that waits here takes no core, so one that waits for its turn may go on.
            state.members[index].status = MemberStatus::Synchronising;
            self.changed.notify_all();
            state = self.wait_while(state, must_wait);
        }
        if state.is_cancelled(index) {
            return Err(Stop::Cancelled);
        }
        state.members[index].status = MemberStatus::Running;
        Ok(state)
    }

    /// Waits until all answers with an earlier stamp are committed, and reads them.
    pub fn read<T>(&self, index: usize, reader: impl FnOnce(&Answers) -> T) -> Result<T> {
        Ok(reader(&self.wait_until_earliest(self.lock(), index)?.answers))
    }

    pub fn post(&self, obligation: Obligation, post: Post) {
        let (mut state, index) = (self.lock(), post.member);
        if state.is_cancelled(index) {
            return;
        }
        state.serial += 1;
        let key = ((state.members[index].clock, index), state.serial);
        state.uncommitted.insert(key, (obligation, post));
        if state.commit() {
            self.changed.notify_all();
        }
        // The finder's handicap changes when this is committed, so it must not run ahead.
        if obligation == Obligation::ReachableStates {
            drop(self.wait_until_earliest(state, index));
        }
    }

    /// Advances a member's clock. It waits here while the cores belong to members further behind.
    pub fn add_work(&self, index: usize, work: u64) -> Result<()> {
        let mut state = self.lock();
        if state.is_cancelled(index) {
            return Err(Stop::Cancelled);
        }
        let member = &mut state.members[index];
        let earlier_turn = member.clock / self.turn;
        member.clock = member
            .clock
            .saturating_add(work.saturating_mul(member.schedule.handicap * member.slowdown));
        let (clock, turn) = (member.clock, member.clock / self.turn);
        let is_at_checkpoint = member.focus.as_ref().is_some_and(|focus| focus.checkpoint <= clock);
        let has_released = state.earliest().is_some_and(|(_, earliest)| {
            state.members[earliest].status == MemberStatus::Synchronising
        });
        if state.commit() || has_released || turn != earlier_turn {
            self.changed.notify_all();
        }
        if is_at_checkpoint {
            state = self.wait_until_earliest(state, index)?;
            let SchedulerState { members, answers, .. } = &mut *state;
            if let Some(focus) = &mut members[index].focus {
                focus.is_abandoned = !focus.obligations.iter().any(|&open| answers.is_open(open));
                focus.checkpoint = clock.saturating_add(self.turn.max((clock - focus.since) / 2));
            }
        }
        let state = self.wait_while(state, |state| {
            let members = state.members.iter().zip(0..);
            let behind = members.filter(|&(member, other)| {
                member.status == MemberStatus::Running
                    && (member.clock / self.turn, other) < (turn, index)
            });
            !state.is_cancelled(index) && behind.count() >= self.threads
        });
        let is_abandoned = state.members[index].focus.as_ref().is_some_and(|f| f.is_abandoned);
        if is_abandoned || state.is_cancelled(index) { Err(Stop::Cancelled) } else { Ok(()) }
    }

    /// From here on, the member is cancelled at a checkpoint once none of `obligations` is open.
    pub fn set_focus(&self, index: usize, obligations: &[Obligation]) {
        let member = &mut self.lock().members[index];
        member.focus = Some(Focus {
            obligations: obligations.to_vec(),
            since: member.clock,
            checkpoint: member.clock.saturating_add(self.turn),
            is_abandoned: false,
        });
    }

    /// Says whether the focus was abandoned.
    pub fn clear_focus(&self, index: usize) -> bool {
        self.lock().members[index].focus.take().is_some_and(|focus| focus.is_abandoned)
    }

    /// Those of `obligations` that no member has given a verdict on. It depends on timing, so it is
    /// only for display.
    pub fn undecided(&self, obligations: &[Obligation]) -> Vec<Obligation> {
        let state = self.lock();
        let uncommitted = state.uncommitted.values().map(|(obligation, post)| (*obligation, post));
        let posts = state.answers.iter().chain(uncommitted);
        let decided = posts.filter(|(_, post)| post.is_final || post.answer.verdict().is_some());
        let decided: BTreeSet<Obligation> = decided.map(|(obligation, _)| obligation).collect();
        obligations.iter().copied().filter(|obligation| !decided.contains(obligation)).collect()
    }

    pub fn clock(&self, index: usize) -> u64 {
        self.lock().members[index].clock
    }

    pub fn set_slowdown(&self, index: usize, factor: u64) {
        let mut state = self.lock();
        if !state.is_cancelled(index) {
            state.members[index].slowdown = factor;
        }
    }

    /// Moves a member's clock forward with no work.
    pub fn skip_to(&self, index: usize, clock: u64) {
        let mut state = self.lock();
        if !state.is_cancelled(index) {
            state.members[index].clock = state.members[index].clock.max(clock);
            state.commit();
            self.changed.notify_all();
        }
    }

    /// Called when a member's run has returned. Says whether it was preempted and runs again.
    pub fn must_restart(&self, index: usize) -> bool {
        let mut state = match self.wait_until_earliest(self.lock(), index) {
            Ok(_) => return false,
            Err(_) => self.lock(),
        };
        let is_restarted = !state.is_over && state.members[index].status != MemberStatus::Ended;
        state.members[index].is_preempted = !is_restarted;
        is_restarted
    }

    pub fn end(&self, index: usize) {
        let mut state = self.lock();
        state.members[index].status = MemberStatus::Ended;
        state.is_over = state.is_over || state.is_complete();
        state.commit();
        self.changed.notify_all();
    }

    /// When all members have ended: the answers, who gave the last, and whether they are complete.
    pub fn results(&self) -> (Answers, usize, bool) {
        let mut state = self.lock();
        let answers = std::mem::replace(&mut state.answers, Answers::new(&BTreeMap::new()));
        (answers, state.last_to_answer, state.is_over)
    }
}
