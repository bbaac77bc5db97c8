//! The optimal total rewards of a strongly connected decision process.
//!
//! The equations have one solution. So values that a sweep raises nowhere are upper bounds, and values
//! that it lowers nowhere are lower bounds. Candidates come from optimistic value iteration (Hartmanns
//! and Kaminski, CAV 2020) and, where that converges too slowly, from policy iteration.

use super::bounds::{Bounds, NEGLIGIBLE};
use super::elimination::{Elimination, WORK_PER_ROW};
use super::equations::Equations;
use super::iteration::total_rewards;
use super::process::{Branch, Method, NONE, Optimum, Process, Query};
use super::ratio_policies::{BestPolicy, best_policy};

const FIRST_SWEEPS: u64 = 8;
/// Restarting is tried after so many sweeps in a round, and again after this many times as many.
const SWEEPS_BEFORE_RESTARTING: u64 = 300;
const MOST_POLICIES: usize = 200;

struct Solver<'a> {
    equations: &'a Equations,
    query: Query<'a>,
    /// What is proved.
    values: Vec<Bounds>,
    /// By state, the choice that policy iteration has come to.
    policy: Vec<usize>,
}

impl Solver<'_> {
    /// Updates `values` in place. Says whether no lower end has fallen, and no upper one has risen.
    fn sweep(&self, values: &mut [Bounds]) -> [bool; 2] {
        let mut is_inductive = [true; 2];
        for state in self.equations.process.states() {
            let new = self.equations.value_of_state(state, values, self.query.optimum);
            let old = std::mem::replace(&mut values[state as usize], new);
            is_inductive =
                [is_inductive[0] && new.low >= old.low, is_inductive[1] && new.high <= old.high];
        }
        is_inductive
    }

    /// Sweeps until one end of `candidates` is proved: the upper if `end` is 1.
    fn prove(&mut self, mut candidates: Vec<Bounds>, end: usize, sweeps: u64) {
        let mut tries = (0..sweeps).take_while(|_| self.query.limits.poll().is_ok());
        if tries.any(|_| self.sweep(&mut candidates)[end]) {
            self.narrow(&candidates, end);
        }
    }

    fn narrow(&mut self, proved: &[Bounds], end: usize) {
        for (value, proved) in self.values.iter_mut().zip(proved) {
            *value = value.within(if end == 0 {
                Bounds { low: proved.low, ..Bounds::ANY }
            } else {
                Bounds { low: 0.0, ..*proved }
            });
        }
    }

    /// Switches each state to a choice that is clearly better. Says whether any was switched.
    fn improve(&mut self, estimates: &[Bounds]) -> bool {
        let (equations, optimum, mut has_changed) = (self.equations, self.query.optimum, false);
        let margin = 1.0 + if optimum == Optimum::Max { 8.0 } else { -8.0 } * f64::EPSILON;
        for (state, chosen) in (0..).zip(&mut self.policy) {
            let worth = |choice: usize| {
                let Bounds { low, high } = equations.value_of_choice(choice, estimates);
                if optimum == Optimum::Max { high } else { low }
            };
            let mut best = worth(*chosen) * margin;
            for choice in equations.process.choices(state) {
                if optimum.prefers(worth(choice), best) {
                    (*chosen, best, has_changed) = (choice, worth(choice), true);
                }
            }
        }
        has_changed
    }

    /// The totals under the policy, with each state's upper reward raised by `share` of its value in
    /// `extra`, and with `leak` as in [`Elimination::new`]. It takes its work off `work`.
    fn evaluate(
        &self,
        (extra, share): (&[Bounds], f64),
        leak: f64,
        work: &mut u64,
    ) -> Option<(Elimination, Vec<[f64; 2]>)> {
        let (equations, limits) = (self.equations, self.query.limits);
        let rewards = self.policy.iter().zip(extra).map(|(&choice, extra)| {
            let Bounds { low, high } = equations.rewards[choice];
            (choice, [low, high + share * extra.high])
        });
        (self.query.method == Method::Any
            && rewards.clone().all(|(_, [_, high])| high.is_finite()))
        .then_some(())?;
        let slice = WORK_PER_ROW * self.policy.len() as u64;
        Elimination::fits(self.policy.len(), equations.process.all_branches().len() as u64, limits)
            .then_some(())?;
        *work = work.checked_sub(2 * slice)?;
        let mut elimination = Elimination::new(equations, rewards, leak);
        while !elimination.advance(slice, limits)? {
            *work = work.checked_sub(slice)?;
        }
        elimination.totals().map(|totals| (elimination, totals))
    }

    /// A policy's own value bounds the optimum on one side. For the other side it solves a problem that
    /// is changed by a little more than the rounding errors, so that a sweep can prove the result.
    fn iterate_policies(&mut self, estimates: &[Bounds], mut work: u64) -> Option<()> {
        let process = &self.equations.process;
        let widest =
            (0..process.choice_count()).map(|choice| process.branches(choice).len()).max()?;
        let (slack, is_max) =
            (4.0 * process.error_of_sum(widest), self.query.optimum == Optimum::Max);
        let (share, leak) = if is_max { (slack, 0.0) } else { (0.0, slack) };
        let mut estimates = estimates.to_vec();
        for round in 0..MOST_POLICIES {
            let totals = self.evaluate((&estimates, share), leak, &mut work)?.1;
            estimates = totals.into_iter().map(|[low, high]| Bounds { low, high }).collect();
            if !self.improve(&estimates) && round > 0 {
                break;
            }
        }
        let (elimination, totals) = self.evaluate((&estimates, 0.0), 0.0, &mut work)?;
        let achieved = Vec::from_iter(totals.into_iter().map(|total| elimination.bounds(total)));
        self.narrow(&achieved, usize::from(!is_max));
        self.prove(estimates, usize::from(is_max), FIRST_SWEEPS);
        Some(())
    }

    /// If each run that leaves starts again at `start`, the total there is the long-run reward for each
    /// exit. The bounds on such a ratio do not widen with the length of a run.
    fn solve_by_restarting(&mut self, start: u32, wanted: &[u32]) -> Option<()> {
        let (equations, is_max) = (self.equations, self.query.optimum == Optimum::Max);
        let (process, mut restarting) =
            (&equations.process, Process::new(equations.process.rounding));
        for state in process.states() {
            for choice in process.choices(state) {
                let labelled = |branch: &Branch| match branch.target {
                    NONE => Branch { target: start, label: 2 * choice as u32 + 1, ..*branch },
                    _ => Branch { label: 2 * choice as u32, ..*branch },
                };
                restarting
                    .add_choice(&Vec::from_iter(process.branches(choice).iter().map(labelled)));
            }
            restarting.end_state();
        }
        restarting.durations = [0.0, 1.0].repeat(process.choice_count());
        let rewards = equations
            .rewards
            .iter()
            .flat_map(|reward| [if is_max { reward.high } else { reward.low }; 2]);
        let query = Query { precision: self.query.precision / 2.0, ..self.query };
        let BestPolicy { choices, bias, limit, .. } =
            best_policy(&restarting, &Vec::from_iter(rewards), self.policy.clone(), query).ok()?;
        (is_max || limit.low > 0.0).then_some(())?;
        let limit_of = |own: &f64| {
            let (lead, error) = (own - bias[start as usize], process.error_of_sum(0));
            let doubt = error * lead.abs();
            Bounds {
                low: limit.low * (1.0 - error) + lead - doubt,
                high: limit.high * (1.0 + error) + lead + doubt,
            }
            .widened(2.0 * error)
        };
        self.narrow(&Vec::from_iter(bias.iter().map(limit_of)), usize::from(is_max));
        let mut chain = Equations::new(process.rounding);
        for &choice in &choices {
            chain.add_choice(process.branches(choice), |branch| {
                (equations.rewards[choice], branch.target)
            });
            chain.process.end_state();
        }
        self.narrow(&total_rewards(&chain, wanted, query), usize::from(!is_max));
        Some(())
    }
}

/// Each policy surely leaves `equations`, or has an infinite reward. Only the `wanted` states need to be precise.
pub fn optimal_rewards(equations: &Equations, wanted: &[u32], query: Query<'_>) -> Vec<Bounds> {
    let process = &equations.process;
    let policy = process.states().map(|state| process.choices(state).start).collect();
    let mut solver =
        Solver { equations, query, values: vec![Bounds::ANY; process.state_count()], policy };
    // Both ends rise from 0: one towards the solution for the lower rewards, and one for the upper.
    let (mut rising, mut sweeps) = (vec![Bounds::ZERO; process.state_count()], FIRST_SWEEPS);
    let precision = query.precision
        + equations.rewards.iter().map(|reward| reward.spread()).fold(0.0, f64::max);
    let has_no_upper_bound = equations.rewards.iter().any(|reward| reward.high.is_infinite());
    let mut restarts_after =
        if query.method.is_linear_algebra() { 0 } else { SWEEPS_BEFORE_RESTARTING };
    loop {
        (0..sweeps)
            .take_while(|_| query.limits.poll().is_ok())
            .for_each(|_| _ = solver.sweep(&mut rising));
        solver.narrow(&rising, 0);
        let before = rising.clone();
        solver.sweep(&mut rising);
        let mut changes = before.iter().zip(&rising);
        if changes.all(|(old, new)| {
            new.high <= old.high * (1.0 + query.precision / 16.0) + NEGLIGIBLE / 8.0
        }) {
            solver.prove(
                rising.iter().map(|value| value.widened(query.precision / 2.0)).collect(),
                1,
                sweeps / 2,
            );
        }
        let is_done =
            |solver: &Solver<'_>| solver.values.iter().all(|value| value.is_precise(precision));
        if is_done(&solver) || has_no_upper_bound || query.limits.poll().is_err() {
            return solver.values;
        } else if sweeps == FIRST_SWEEPS {
            solver.improve(&rising);
        }
        let is_optimal = solver
            .iterate_policies(&rising, sweeps * process.all_branches().len() as u64)
            .is_some();
        let is_due =
            sweeps >= restarts_after || is_optimal && restarts_after == SWEEPS_BEFORE_RESTARTING;
        if is_due && query.method != Method::Iteration && !is_done(&solver) {
            restarts_after = SWEEPS_BEFORE_RESTARTING * sweeps;
            let least = wanted
                .iter()
                .min_by(|&&a, &&b| rising[a as usize].high.total_cmp(&rising[b as usize].high));
            if !is_optimal {
                solver.improve(&rising);
            }
            if least.and_then(|&start| solver.solve_by_restarting(start, wanted)).is_some()
                && wanted.iter().all(|&state| solver.values[state as usize].is_precise(precision))
            {
                return solver.values;
            }
        }
        // Then only rounding keeps the bounds apart, and no iteration would do better.
        if is_optimal && sweeps > 1 << 16 || is_done(&solver) {
            return solver.values;
        }
        sweeps += sweeps / 2;
    }
}
