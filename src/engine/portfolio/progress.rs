//! One line that says which properties are decided, and what the engines are doing.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::scheduler::Scheduler;
use crate::engine::problem::{Obligation, Problem};
use crate::model::NO_FAULT;

const MOST_NAMES: usize = 8;

/// A line costs time in proportion to the properties, so with many of them lines are left out.
const PAUSE_PER_PROPERTY: Duration = Duration::from_micros(10);

struct Latest {
    /// By member.
    activities: BTreeMap<usize, String>,
    shown_at: Option<Instant>,
}

pub(super) struct Progress<'a> {
    problem: Problem<'a>,
    scheduler: &'a Scheduler,
    names: BTreeMap<Obligation, &'a str>,
    latest: Mutex<Latest>,
}

impl<'a> Progress<'a> {
    pub fn new(problem: Problem<'a>, scheduler: &'a Scheduler) -> Self {
        let claims = problem.system.specification.claims.iter();
        let names =
            claims.map(|claim| (Obligation::Property(claim.number), claim.property.name.as_str()));
        let names = names.chain([(Obligation::NoFault, NO_FAULT)]);
        // The check of a slice is one activity of the portfolio around it, which does the counting.
        let is_whole = problem.transformations.is_empty();
        let names =
            names.filter(|&(obligation, _)| is_whole && problem.requires(obligation)).collect();
        let latest = Mutex::new(Latest { activities: BTreeMap::new(), shown_at: None });
        Progress { problem, scheduler, names, latest }
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forget(&self, member: usize) {
        self.latest().activities.remove(&member);
    }

    pub fn show(&self, member: usize, activity: String) {
        let mut latest = self.latest();
        latest.activities.insert(member, activity);
        let pause = PAUSE_PER_PROPERTY * self.names.len() as u32;
        if self.names.len() > 10 * MOST_NAMES
            && latest.shown_at.is_some_and(|at| at.elapsed() < pause)
        {
            return;
        }
        latest.shown_at = Some(Instant::now());
        // The first engine is the most general one, and the last the most special.
        let mut activities = latest.activities.values().map(String::as_str);
        let activities = [activities.next_back(), activities.next()];
        let parts =
            self.verdicts().into_iter().chain(activities.into_iter().flatten().map(str::to_owned));
        self.problem.say(|| Vec::from_iter(parts).join("; "));
    }

    fn verdicts(&self) -> Option<String> {
        let all = Vec::from_iter(self.names.keys().copied());
        let open = self.scheduler.undecided(&all);
        if let Some(listener) = self.problem.on_undecided.filter(|_| !all.is_empty()) {
            listener(&Vec::from_iter(open.iter().map(|open| self.names[open])));
        }
        let listed =
            Vec::from_iter(open.iter().take(MOST_NAMES).map(|open| self.names[open])).join(", ");
        let rest = match open.len() {
            0 => String::new(),
            1..=MOST_NAMES => format!(", all but {listed}"),
            _ => format!(", all but {listed}, …"),
        };
        (!all.is_empty())
            .then(|| format!("{} of {} decided{rest}", all.len() - open.len(), all.len()))
    }
}
