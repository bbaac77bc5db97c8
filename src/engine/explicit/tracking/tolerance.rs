//! Follows a log in which each change of a column may have come some steps earlier or later than it is
//! recorded. The changes of one column keep their order, and each value lasts for at least a step.

use std::collections::{BTreeMap, VecDeque};

use super::super::Result;
use super::history::EntryId;
use super::state_set::StateSet;
use super::tracker::Tracker;
use crate::base::limits::{Stop, deeper};
use crate::model::log::Cell;

/// By column, how many of its pending changes a run has made.
type Progress = Vec<u32>;

/// A step that no run explains.
pub struct Rejection {
    pub step: u64,
    /// The states before it.
    pub states: StateSet,
    /// What it must show, each with the step from which the log has that.
    pub cells: Vec<(Cell, u64)>,
}

pub struct Follower<'r> {
    pub tracker: Tracker<'r>,
    pub tolerance: u64,
    /// The next step to take, and the end of what the log has told.
    step: u64,
    end: u64,
    /// By column: the value that all runs have come to with its step, and the changes after that.
    settled: Vec<(Cell, u64)>,
    pending: Vec<VecDeque<(Cell, u64)>>,
    runs: BTreeMap<Progress, StateSet>,
    /// The only set of `runs`, while there is no tolerance.
    states: StateSet,
}

impl<'r> Follower<'r> {
    pub fn new(mut tracker: Tracker<'r>, tolerance: u64) -> Result<Self> {
        let (mut states, (settled, pending, mut runs)) =
            (tracker.initial_states()?, <(_, _, BTreeMap<_, _>)>::default());
        runs.extend((tolerance > 0).then(|| (Progress::new(), std::mem::take(&mut states))));
        Ok(Follower { tracker, tolerance, step: 0, end: 0, settled, pending, runs, states })
    }

    /// The log's earliest step that a rejection can still speak of.
    pub fn earliest_step(&self) -> u64 {
        self.step.saturating_sub(self.tolerance)
    }

    /// The log goes on with `cells` until `end`.
    pub fn follow(&mut self, cells: &[Cell], end: u64) -> Result<Option<Rejection>> {
        let start = std::mem::replace(&mut self.end, end);
        if self.tolerance == 0 {
            self.step = end;
            let rejection = |step| Rejection {
                step,
                states: StateSet::default(),
                cells: cells.iter().map(|&cell| (cell, step)).collect(),
            };
            let rejection = self.tracker.hold(&mut self.states, cells, start..end)?.map(rejection);
            return Ok(rejection.map(|rejection| Rejection {
                states: std::mem::take(&mut self.states),
                ..rejection
            }));
        }
        let columns = self.tracker.observables.len();
        if self.settled.len() < columns {
            self.settled.resize(columns, (None, 0));
            self.pending.resize(columns, VecDeque::new());
            self.renumber(|progress| progress.resize(columns, 0));
        }
        for (column, (settled, pending)) in
            self.settled.iter_mut().zip(&mut self.pending).enumerate()
        {
            match cells.get(column).copied().flatten() {
                cell if start == 0 => settled.0 = cell,
                cell => pending
                    .extend((pending.back().unwrap_or(settled).0 != cell).then_some((cell, start))),
            }
        }
        // A step can be taken once all changes are known that may have come by then.
        while self.step + self.tolerance < end {
            let opening = self
                .pending
                .iter()
                .flat_map(VecDeque::front)
                .map(|change| change.1)
                .fold(end, u64::min);
            let rejection = match opening.saturating_sub(self.tolerance) {
                calm_end if calm_end > self.step => self.hold(calm_end)?,
                _ => self.step_with_changes()?,
            };
            if rejection.is_some() {
                return Ok(rejection);
            }
        }
        Ok(None)
    }

    /// The states of the runs that have made all changes of the log so far.
    fn complete_runs(&self) -> impl Iterator<Item = &StateSet> {
        let has_all = |progress: &Progress| {
            progress
                .iter()
                .zip(&self.pending)
                .all(|(&made, pending)| made as usize == pending.len())
        };
        self.runs.iter().filter(move |(progress, _)| has_all(progress)).map(|(_, states)| states)
    }

    /// Where some run that explains the log ends, once that is finished.
    pub fn last_entry(&self) -> Option<EntryId> {
        Some(self.complete_runs().next().unwrap_or(&self.states).iter().next()?.1)
    }

    /// The log has ended. A run that has made all its changes explains it.
    pub fn finish(&mut self) -> Result<Option<Rejection>> {
        let is_complete =
            |follower: &Self| follower.step > 0 && follower.complete_runs().next().is_some();
        while self.tolerance > 0 && self.end > 0 && !is_complete(self) {
            if let Some(rejection) = self.step_with_changes()? {
                return Ok(Some(rejection));
            }
        }
        Ok(None)
    }

    fn renumber(&mut self, change: impl Fn(&mut Progress)) {
        let renumbered = |(mut progress, states): (Progress, StateSet)| {
            change(&mut progress);
            (progress, states)
        };
        self.runs = std::mem::take(&mut self.runs).into_iter().map(renumbered).collect();
    }

    /// No change can come before `end`, so there is one set of runs.
    fn hold(&mut self, end: u64) -> Result<Option<Rejection>> {
        let (cells, start) = (
            Vec::from_iter(self.settled.iter().map(|value| value.0)),
            std::mem::replace(&mut self.step, end),
        );
        let Some(states) = self.runs.values_mut().next() else { return Ok(None) };
        let step = self.tracker.hold(states, &cells, start..end)?;
        Ok(step.map(|step| Rejection {
            step,
            states: std::mem::take(states),
            cells: self.settled.clone(),
        }))
    }

    /// The values that a run may show in `column` now, each with the changes that it has then made.
    fn options(
        &self,
        column: usize,
        made: u32,
    ) -> impl Iterator<Item = (u32, (Cell, u64))> + use<> {
        let pending = &self.pending[column];
        let (present, next) = (
            made.checked_sub(1).map_or(self.settled[column], |last| pending[last as usize]),
            pending.get(made as usize),
        );
        let stays =
            next.is_none_or(|next| next.1 + self.tolerance > self.step).then_some((made, present));
        let changes = next.filter(|next| self.step > 0 && next.1 <= self.step + self.tolerance);
        stays.into_iter().chain(changes.map(|&next| (made + 1, next)))
    }

    /// Takes a step from `states` for each way to pick an option in the columns after those in `cells`.
    fn branch(
        &mut self,
        states: &StateSet,
        progress: &mut Progress,
        cells: &mut Vec<Cell>,
        next: &mut BTreeMap<Progress, StateSet>,
    ) -> Result<()> {
        let given = cells.len();
        while let Some(&made) = progress.get(cells.len()) {
            let (column, options) = (cells.len(), Vec::from_iter(self.options(cells.len(), made)));
            for &(made, (cell, _)) in options.iter().skip(1) {
                let (observable, mut agreeing) =
                    (self.tracker.observables[column], StateSet::default());
                let agrees = |(state, _): &(&[u64], _)| {
                    cell.is_none_or(|logged| self.tracker.agrees(observable, logged, state))
                };
                states
                    .iter()
                    .filter(agrees)
                    .for_each(|(state, entry)| agreeing.insert(state, || entry));
                let mut changed = progress.clone();
                changed[column] = made;
                if !agreeing.is_empty() {
                    cells.push(cell);
                    deeper(|| self.branch(&agreeing, &mut changed, cells, next))?;
                    cells.pop();
                }
            }
            let (made, (cell, _)) = options[0];
            let observable = self.tracker.observables[column];
            if options.len() > 1
                && !states.iter().any(|(state, _)| {
                    cell.is_none_or(|logged| self.tracker.agrees(observable, logged, state))
                })
            {
                cells.truncate(given);
                return Ok(());
            }
            progress[column] = made;
            cells.push(cell);
        }
        let mut following = next.remove(progress).unwrap_or_default();
        self.tracker.step(states, cells, self.step, &mut following)?;
        next.extend((!following.is_empty()).then(|| (progress.clone(), following)));
        cells.truncate(given);
        if next.len() * (8 + progress.len() / 16) > self.tracker.room() {
            Err(Stop::Memory.into())
        } else {
            Ok(())
        }
    }

    fn step_with_changes(&mut self) -> Result<Option<Rejection>> {
        let (runs, mut next) = (std::mem::take(&mut self.runs), BTreeMap::new());
        for (progress, states) in &runs {
            self.branch(states, &mut progress.clone(), &mut Vec::new(), &mut next)?;
        }
        if next.values().map(StateSet::count).sum::<usize>() > self.tracker.room() {
            return Err(Stop::Memory.into());
        } else if next.is_empty() {
            let mut states = StateSet::default();
            runs.values().for_each(|own| states.add_all(own));
            let certain = |column: usize| {
                let mut options = runs
                    .keys()
                    .flat_map(|progress| self.options(column, progress[column]))
                    .map(|option| option.1);
                options
                    .next()
                    .filter(|first| options.all(|other| other.0 == first.0))
                    .unwrap_or((None, self.step))
            };
            return Ok(Some(Rejection {
                step: self.step,
                states,
                cells: (0..self.settled.len()).map(certain).collect(),
            }));
        }
        (self.runs, self.step) = (next, self.step + 1);
        for column in 0..self.settled.len() {
            while self.runs.keys().all(|progress| progress[column] > 0)
                && let Some(change) = self.pending[column].pop_front()
            {
                self.settled[column] = change;
                self.renumber(|progress| progress[column] -= 1);
            }
        }
        Ok(None)
    }
}
