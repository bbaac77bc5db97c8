//! What an engine sees of the portfolio: where it reads which obligations are open, posts its
//! answers and reports its work. The name is that of the blackboard architecture.

use std::cell::{Cell, RefCell, RefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::answers::Post;
use super::scheduler::Scheduler;
use crate::base::limits::{Limits, Pacer, Result, Stop};
use crate::engine::Effort;
use crate::engine::answer::{Answer, DefectKind};
use crate::engine::problem::Obligation;
use crate::model::Verdict;

/// Adds one count of work, which starts at zero, to a member's clock.
struct WorkMeter {
    scheduler: Arc<Scheduler>,
    member: usize,
    counted: AtomicU64,
    /// The sum of all the member's meters. It goes to the pacer of the portfolio's own limits.
    total: Arc<AtomicU64>,
    outer: Limits,
}

impl Pacer for WorkMeter {
    fn pace(&self, work: u64) -> Result<()> {
        let added = work.saturating_sub(self.counted.fetch_max(work, Relaxed));
        self.outer.pace(self.total.fetch_add(added, Relaxed) + added)?;
        self.scheduler.add_work(self.member, added)
    }
}

pub struct Board {
    scheduler: Arc<Scheduler>,
    member: usize,
    is_alone: bool,
    /// The portfolio's limits, with this member's share of the memory.
    limits: Limits,
    work: Arc<AtomicU64>,
    name: RefCell<Arc<str>>,
    effort: RefCell<Effort>,
    phase_start: Cell<Instant>,
}

impl Board {
    pub(super) fn new(
        scheduler: Arc<Scheduler>,
        member: usize,
        is_alone: bool,
        limits: Limits,
        name: String,
    ) -> Board {
        Board {
            scheduler,
            member,
            is_alone,
            limits,
            work: Arc::default(),
            name: RefCell::new(name.into()),
            effort: RefCell::default(),
            phase_start: Cell::new(Instant::now()),
        }
    }

    /// Whether no other engine works on the problem.
    pub fn is_alone(&self) -> bool {
        self.is_alone
    }

    /// Limits for one computation that counts its work from zero. Polling them may make the engine
    /// wait for a core, and gives [`Stop::Cancelled`] when its work is no longer wanted.
    pub fn limits(&self) -> Limits {
        self.limits.paced_by(Arc::new(WorkMeter {
            scheduler: self.scheduler.clone(),
            member: self.member,
            counted: AtomicU64::new(0),
            total: self.work.clone(),
            outer: self.limits.clone(),
        }))
    }

    /// The work that the engine has reported so far.
    pub fn work(&self) -> u64 {
        self.work.load(Relaxed)
    }

    /// Fails with [`Stop::Cancelled`] if the answers so far have ended the portfolio.
    pub fn synchronise(&self) -> Result<()> {
        self.scheduler.read(self.member, |_| ())
    }

    /// Whether the problem has this obligation, and no engine has given it a final answer.
    pub fn is_open(&self, obligation: Obligation) -> Result<bool> {
        self.scheduler.read(self.member, |answers| answers.is_open(obligation))
    }

    /// The final verdict on an obligation, whichever engine gave it.
    pub fn verdict(&self, obligation: Obligation) -> Result<Option<Verdict>> {
        self.scheduler.read(self.member, |answers| {
            answers.get(obligation).filter(|post| post.is_final)?.answer.verdict()
        })
    }

    /// Runs `job` for as long as one of `obligations` is open. Gives `None` if none is open, at the
    /// start or at some later checkpoint. Calls must not be nested.
    pub fn work_on<T>(
        &self,
        obligations: &[Obligation],
        job: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        let any_is_open = |answers: &super::Answers| {
            obligations.iter().any(|&obligation| answers.is_open(obligation))
        };
        if !self.scheduler.read(self.member, any_is_open)? {
            return Ok(None);
        }
        self.scheduler.set_focus(self.member, obligations);
        let result = job();
        match (result, self.scheduler.clear_focus(self.member)) {
            (Err(Stop::Cancelled), true) => Ok(None),
            (result, _) => result.map(Some),
        }
    }

    /// Settles an obligation. An answer to one that the problem does not have is ignored.
    pub fn post(&self, obligation: Obligation, answer: impl Into<Answer>) {
        self.post_as(obligation, answer.into(), true);
    }

    /// Gives an answer that stands only if no engine settles the obligation.
    pub fn post_provisional(&self, obligation: Obligation, answer: impl Into<Answer>) {
        self.post_as(obligation, answer.into(), false);
    }

    pub fn post_as(&self, obligation: Obligation, answer: Answer, is_final: bool) {
        let engine = self.name.borrow().clone();
        self.scheduler.post(obligation, Post { answer, is_final, member: self.member, engine });
    }

    /// Reports a run that the reference semantics rejects. That is a bug, and voids every answer.
    pub fn post_broken_evidence(&self, mismatch: &str) {
        self.post(Obligation::WellFormed, DefectKind::BrokenEvidence(mismatch.to_owned()));
    }

    /// Leaves the cores to the other engines until their clocks show `factor` times what this one's
    /// shows, or until they have all ended.
    pub fn stand_by(&self, factor: u64) -> Result<()> {
        self.stand_by_until(self.scheduler.clock(self.member).saturating_mul(factor))
    }

    pub fn stand_by_until(&self, clock: u64) -> Result<()> {
        self.scheduler.skip_to(self.member, clock);
        self.synchronise()
    }

    /// From here on, the engine's work counts `factor` times as much as its schedule says.
    pub fn set_slowdown(&self, factor: u64) {
        self.scheduler.set_slowdown(self.member, factor);
    }

    /// The name under which its further answers are reported.
    pub fn rename(&self, name: String) {
        self.name.replace(name.into());
    }

    /// Records the time since the last phase ended.
    pub fn end_phase(&self, name: impl Into<String>) {
        let time = self.phase_start.replace(Instant::now()).elapsed();
        self.effort().phases.push((name.into(), time));
    }

    pub fn effort(&self) -> RefMut<'_, Effort> {
        self.effort.borrow_mut()
    }

    pub(super) fn into_effort(self) -> Effort {
        Effort { strategy: self.name.borrow().to_string(), ..self.effort.take() }
    }
}
