//! The kinds of state that the searches look for, and what is known of each.

use std::cell::{Cell, RefCell};

use crate::model::code::Word;
use crate::system::events::{Event, EventSystem, Term, TermId, Terms, can_meet_assumptions};

/// An event is a fault. The other events of the state are steps all the same.
pub const FAULT: usize = 0;
/// See [`EventSystem::guard_faults`]. No search goes on from such a state.
pub const GUARD_FAULT: usize = 1;
/// No inputs meet the assumptions.
pub const BLOCKED: usize = 2;
pub const DEADLOCK: usize = 3;

/// A run, which does not depend on the layout.
#[derive(Clone, Default)]
pub struct Path {
    /// By variable.
    pub start: Vec<Word>,
    /// Events. The numbers after the last event are, by environment, the steps in which a machine
    /// has the turn and stays.
    pub steps: Vec<u32>,
    /// The last step leads to the state that the step at this position leaves.
    pub loop_to: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Open,
    Reached,
    Unreachable,
    Unwanted,
}

pub struct Goal {
    /// False for [`DEADLOCK`], which depends on the steps.
    pub condition: TermId,
    pub status: Cell<Status>,
    /// To a state that meets it.
    pub path: RefCell<Path>,
}

#[derive(Default)]
pub struct Goals {
    pub goals: Vec<Goal>,
    /// The disjuncts of all conditions, each with its goal.
    pub disjuncts: Vec<(usize, TermId)>,
    /// A goal has been reached since this was last reset.
    pub has_news: Cell<bool>,
}

impl Goals {
    /// With the four goals that every model has.
    pub fn new(system: &mut EventSystem, faults: &[Event]) -> Goals {
        let EventSystem { terms, environments, guard_faults, .. } = system;
        let faults = Vec::from_iter(faults.iter().map(|event| event.command.guard));
        let is_possible = can_meet_assumptions(terms, environments);
        let mut goals = Goals::default();
        for condition in [terms.any(&faults), terms.any(guard_faults), terms.not(is_possible)] {
            let goal = goals.add(terms, condition);
            if condition == TermId::FALSE {
                goals.set(goal, Status::Unreachable);
            }
        }
        let deadlock = goals.add(terms, TermId::FALSE);
        goals.set(deadlock, Status::Unwanted);
        goals
    }

    pub fn add(&mut self, terms: &mut Terms, condition: TermId) -> usize {
        let (goal, status) = (self.goals.len(), Cell::new(Status::Open));
        self.goals.push(Goal { condition, status, path: RefCell::default() });
        let disjuncts = match terms[condition] {
            Term::Constant(0) => Vec::new(),
            Term::Not(none) => {
                terms.conjuncts(&none).to_vec().into_iter().map(|it| terms.not(it)).collect()
            }
            _ => vec![condition],
        };
        self.disjuncts.extend(disjuncts.into_iter().map(|disjunct| (goal, disjunct)));
        goal
    }

    #[inline]
    pub fn status(&self, goal: usize) -> Status {
        self.goals[goal].status.get()
    }

    pub fn set(&self, goal: usize, status: Status) {
        self.goals[goal].status.set(status);
    }

    #[inline]
    pub fn is_open(&self, goal: usize) -> bool {
        self.status(goal) == Status::Open
    }

    pub fn open(&self) -> impl Iterator<Item = usize> {
        (0..self.goals.len()).filter(|&goal| self.is_open(goal))
    }

    /// Gives an open goal another status.
    pub fn close(&self, goal: usize, status: Status) {
        if self.is_open(goal) {
            self.set(goal, status);
        }
    }

    pub fn reach(&self, goal: usize, path: Path) {
        self.set(goal, Status::Reached);
        self.goals[goal].path.replace(path);
        self.has_news.set(true);
    }

    /// Whether the events are known to leave out steps of a reachable state.
    pub fn are_events_inexact(&self) -> bool {
        [GUARD_FAULT, BLOCKED].iter().any(|&goal| self.status(goal) == Status::Reached)
    }

    pub fn rule_out_faults(&self) {
        [FAULT, GUARD_FAULT].into_iter().for_each(|goal| self.close(goal, Status::Unreachable));
    }

    /// For a search that has ended, and would have met each open goal that can be reached.
    pub fn rule_out_the_rest(&self) {
        let status = if self.are_events_inexact() { Status::Unwanted } else { Status::Unreachable };
        (0..self.goals.len()).for_each(|goal| self.close(goal, status));
    }
}
