//! Turns the ways to samples into a short run. A random walk takes many steps that do not matter,
//! and those are dropped by delta debugging (Zeller and Hildebrandt, 2002).

use super::cube::Position;
use super::prover::{Goal, Prover};
use super::samples::Origin;
use crate::base::limits::Result;
use crate::model::Network;
use crate::model::semantics::NetworkRun;
use crate::system::events::state_with;

/// For each of: finding further samples, dropping stretches, and dropping pairs of steps.
const ALLOWANCE: u64 = 1_500_000;
/// A path that cannot lose a step may still go a long way round, so several are tried.
const MOST_PATHS: usize = 40;

type State = Box<[Position]>;

/// It ends in its first state that is in the goal.
pub struct Path {
    pub states: Vec<State>,
    steps: Vec<usize>,
}

struct Shortener<'p, 'a> {
    prover: &'p mut Prover<'a>,
    goal: &'p Goal,
    /// The prover's work at which to give up.
    end: u64,
}

impl Shortener<'_, '_> {
    fn has_time(&self) -> Result<bool> {
        self.prover.poll().map(|()| self.prover.work() < self.end)
    }

    /// Keeps the first `kept` steps, and goes on with those of `rest` that are enabled in their turn.
    /// Says whether that is a shorter way to the goal, and takes it if so.
    fn attempt(&mut self, path: &mut Path, kept: usize, rest: &[usize]) -> bool {
        let (mut states, mut steps) = (Vec::<State>::new(), Vec::new());
        for &step in rest {
            let last = states.last().unwrap_or(&path.states[kept]);
            let Some(next) = self.prover.successor(step, last) else { continue };
            steps.push(step);
            if kept + steps.len() >= path.steps.len() {
                break;
            } else if self.prover.is_in(self.goal, states.push_mut(next)) {
                path.states.splice(kept + 1.., states);
                path.steps.splice(kept.., steps);
                return true;
            }
        }
        false
    }

    /// Drops steps in a row, first many and then fewer, until none can go.
    fn drop_stretches(&mut self, path: &mut Path) -> Result<()> {
        let mut before = usize::MAX;
        while path.steps.len() < std::mem::replace(&mut before, path.steps.len()) {
            for length in (0..=before.max(1).ilog2()).rev().map(|power| 1usize << power) {
                let mut start = 0;
                while start + length < path.steps.len() && self.has_time()? {
                    let rest = path.steps[start + length..].to_vec();
                    if !self.attempt(path, start, &rest) {
                        start += length.div_ceil(2);
                    }
                }
            }
        }
        Ok(())
    }

    /// Tries to drop two steps, and with `substitutes` to take another in place of the second.
    fn drop_pair(&mut self, path: &mut Path, substitutes: bool) -> Result<bool> {
        let (steps, all) = (path.steps.clone(), self.prover.steps);
        for second in 0..steps.len() {
            let enabled =
                (0..all.steps.len()).filter(|&it| all.may_be_enabled(it, &path.states[second]));
            let choices = if substitutes { enabled.map(Some).collect() } else { vec![None] };
            for first in
                (0..if substitutes { steps.len() } else { second }).filter(|&at| at != second)
            {
                for &choice in &choices {
                    if !self.has_time()? {
                        return Ok(false);
                    }
                    let changed =
                        |at| if at == second { choice } else { (at != first).then(|| steps[at]) };
                    let kept = first.min(second);
                    if self.attempt(
                        path,
                        kept,
                        &Vec::from_iter((kept..steps.len()).filter_map(changed)),
                    ) {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    /// Those after `first` at which a walk has entered the goal.
    fn further_samples(&mut self, first: usize) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for sample in first + 1..self.prover.samples.count() {
            if found.len() == MOST_PATHS || !self.has_time()? {
                break;
            } else if let Origin::Step { from } = self.prover.samples.get(sample).1
                && self.prover.has_sample(self.goal, sample)
                && !self.prover.has_sample(self.goal, from)
            {
                found.push(sample);
            }
        }
        Ok(found)
    }
}

impl Path {
    /// To a sample in the goal. `None` if the way there is no run.
    pub fn to(sample: usize, goal: &Goal, prover: &mut Prover<'_>) -> Option<Path> {
        let mut states = prover.samples.run_to(sample);
        states.truncate(1 + states.iter().position(|state| prover.is_in(goal, state))?);
        let step_between = |pair: &[State]| {
            let mut steps = 0..prover.steps.steps.len();
            steps.find(|&step| prover.successor(step, &pair[0]).as_ref() == Some(&pair[1]))
        };
        let steps = states.windows(2).map(step_between).collect::<Option<_>>()?;
        Some(Path { states, steps })
    }

    /// A path to the goal that is no longer than this one, which leads to `sample`.
    pub fn shortened(
        mut self,
        sample: usize,
        goal: &Goal,
        prover: &mut Prover<'_>,
    ) -> Result<Path> {
        let mut shortener = Shortener { end: prover.work() + ALLOWANCE, prover, goal };
        let others = shortener.further_samples(sample)?;
        shortener.end = shortener.prover.work() + ALLOWANCE;
        shortener.drop_stretches(&mut self)?;
        for other in others {
            if shortener.has_time()?
                && let Some(mut path) = Path::to(other, goal, shortener.prover)
            {
                shortener.drop_stretches(&mut path)?;
                self = std::cmp::min_by_key(self, path, |path| path.steps.len());
            }
        }
        shortener.end = shortener.prover.work() + ALLOWANCE;
        while shortener.drop_pair(&mut self, false)? || shortener.drop_pair(&mut self, true)? {
            shortener.drop_stretches(&mut self)?;
        }
        Ok(self)
    }

    pub fn run(&self, model: &Network, prover: &Prover<'_>) -> NetworkRun {
        let (steps, system) = (prover.steps, prover.steps.system);
        let events = self.steps.iter().map(|&step| &system.events[steps.steps[step].event]);
        let environments = events.clone().map(|event| &system.environments[event.environment]);
        NetworkRun {
            states: self.states.iter().map(|it| state_with(model, &steps.values_of(it))).collect(),
            inputs: environments.map(|environment| environment.inputs.clone()).collect(),
            edges: events.map(|event| event.taken_edges(model)).collect(),
            ..NetworkRun::default()
        }
    }
}
