//! Estimates the solution of a [`LinearSystem`], and proves bounds around the estimate.
//!
//! The inverse of the system has no negative entry. So the error of an estimate is at most the solution
//! that has the sizes of its residuals as rewards, and any vector that a step lowers by those sizes
//! bounds that solution. Nothing else needs to be trusted.

use super::bounds::{Bounds, NEGLIGIBLE};
use super::contraction::Contraction;
use super::dense::add_multiple;
use super::linear::LinearSystem;
use super::multifrontal::{Factors, Plan};
use super::process::{Method, Query};
use crate::base::limits::Limits;

/// No `f64` near a value has a residual much below this share of it.
pub const NOISE: f64 = 8.0 * f64::EPSILON;
/// The residual that the Krylov method first aims at, as a share of the value.
const FIRST_TOLERANCE: f64 = 1e-12;
/// One run of the Krylov method cannot leave less than this share of the residual.
const LEAST_SHARE: f64 = 1e-11;
const MOST_REFINEMENTS: usize = 24;
/// If the worst residual stays within this factor of its goal, rounding is what keeps it there.
const NEAR_MISS: f64 = 4.0;
/// The bound on the error may be this much above the error itself.
const BOUND_MARGIN: f64 = 0.05;
/// A system with no more states is factorised at once.
const FEW_STATES: usize = 3000;
/// Finding the order of a factorisation takes about as long as so many iterations.
const FIRST_ITERATIONS: u64 = 100;
const MOST_ITERATIONS: f64 = 50_000.0;
const SWEEPS_PER_ITERATION: f64 = 3.0;

enum Solver {
    /// With the iterations that one solution may take.
    Krylov(u64),
    Direct(Factors),
}

pub struct Estimator<'a> {
    system: &'a LinearSystem,
    contraction: &'a Contraction<'a>,
    solver: Solver,
    limits: &'a Limits,
}

/// Tries `job` with one solver after the other. The Krylov method suits chains that mix fast, as those
/// of many parts do. Factorisation suits those of one or two long queues or timers, which mix slowly.
pub fn with_estimator<T>(
    whole: &LinearSystem,
    query: Query<'_>,
    job: &dyn Fn(&Estimator<'_>) -> Option<T>,
) -> Option<T> {
    let (limits, contraction) = (query.limits, &Contraction::new(whole));
    let attempt = |solver: Solver| job(&Estimator { system: whole, contraction, solver, limits });
    let system = &contraction.system;
    let direct = |plan: Plan| attempt(Solver::Direct(plan.factorise(system, limits)?));
    match query.method {
        Method::Krylov => return attempt(Solver::Krylov(MOST_ITERATIONS as u64)),
        Method::Factorisation => return direct(Plan::new(system)?),
        _ => {}
    }
    // A graph of one or two dimensions is at least this deep.
    let is_compact = system.size() > FEW_STATES && system.depth().pow(2) < system.size();
    let at_first = is_compact.then(|| attempt(Solver::Krylov(FIRST_ITERATIONS)));
    at_first.flatten().or_else(|| {
        let plan = limits.poll().ok().and_then(|()| Plan::new(system))?;
        let as_costly = plan.work / (SWEEPS_PER_ITERATION * system.work() as f64);
        let is_feasible = plan.bytes <= limits.memory as f64 / 2.0 && as_costly <= MOST_ITERATIONS;
        // A job takes about four solutions.
        let iterations = if is_feasible { as_costly / 4.0 } else { MOST_ITERATIONS } as u64;
        let again =
            (iterations > 2 * FIRST_ITERATIONS).then(|| attempt(Solver::Krylov(iterations)));
        again.flatten().or_else(|| direct(is_feasible.then_some(plan)?))
    })
}

/// Smaller values than that of a wanted state need only its absolute precision.
fn least_wanted(values: &[f64], wanted: &[u32]) -> f64 {
    let least = wanted.iter().map(|&state| values[state as usize].abs()).fold(f64::MAX, f64::min);
    least.max(NEGLIGIBLE)
}

fn middles(rewards: &[Bounds]) -> Vec<f64> {
    rewards.iter().map(|reward| reward.low.midpoint(reward.high)).collect()
}

impl Estimator<'_> {
    /// Iterative refinement, until no residual is above what `allowed` gives, from the state and the
    /// least wanted value. Those below it are left out, so that they do not drown much smaller ones.
    fn refine(
        &self,
        rewards: &[f64],
        values: &mut [f64],
        wanted: &[u32],
        allowed: &dyn Fn(usize, f64, f64) -> f64,
    ) -> Option<()> {
        let mut iterations = if let Solver::Krylov(most) = self.solver { most } else { 0 };
        let mut last_excess = f64::INFINITY;
        for _ in 0..MOST_REFINEMENTS {
            let (least, mut excess, mut largest) = (least_wanted(values, wanted), 0.0f64, 0.0f64);
            let mut residuals = vec![0.0; values.len()];
            for (state, kept) in residuals.iter_mut().enumerate() {
                let residual = self.system.residual(state, rewards[state], values).0;
                let ratio = residual.abs() / allowed(state, values[state].abs(), least);
                residual.is_finite().then_some(())?;
                if ratio > 1.0 {
                    (*kept, excess, largest) =
                        (residual, excess.max(ratio), largest.max(residual.abs()));
                }
            }
            if largest == 0.0 || excess.max(std::mem::replace(&mut last_excess, excess)) < NEAR_MISS
            {
                break;
            }
            residuals.iter_mut().for_each(|residual| *residual /= largest);
            let share = (0.01 / excess).max(LEAST_SHARE);
            let correction =
                self.contraction.solution(&residuals, &mut |rewards| match &self.solver {
                    Solver::Direct(factors) => Some(factors.solution(rewards)),
                    Solver::Krylov(_) => self.contraction.system.krylov_solution(
                        rewards,
                        share,
                        &mut iterations,
                        self.limits,
                    ),
                })?;
            add_multiple(values, largest, &correction);
        }
        Some(())
    }

    /// The solution, as closely as an `f64` has it.
    pub fn estimate(&self, rewards: &[Bounds], wanted: &[u32]) -> Option<Vec<f64>> {
        let mut values = vec![0.0; rewards.len()];
        self.refine(&middles(rewards), &mut values, wanted, &|_, value, least| {
            NOISE * (value + least)
        })?;
        Some(values)
    }

    /// Bounds on the solution, around `values` whose residuals are about within `tolerance`.
    pub fn prove(
        &self,
        rewards: &[Bounds],
        values: &[f64],
        wanted: &[u32],
        tolerance: f64,
    ) -> Option<Vec<Bounds>> {
        let states = 0..values.len();
        let doubt = |state: usize| {
            let Bounds { low, high } = rewards[state];
            let (residual, error) = self.system.residual(state, low, values);
            (residual.abs().max((residual + (high - low)).abs())
                + 2.0 * error
                + f64::EPSILON * high)
                * (1.0 + NOISE)
        };
        let (doubts, least) =
            (Vec::from_iter(states.clone().map(doubt)), least_wanted(values, wanted));
        // With this much more, each state has room for the residual of the bound itself.
        let padded = |state: usize| doubts[state] + tolerance / 4.0 * (values[state].abs() + least);
        let (padded, mut errors) =
            (Vec::from_iter(states.clone().map(padded)), vec![0.0; values.len()]);
        self.refine(&padded, &mut errors, wanted, &|state, error, _| {
            BOUND_MARGIN * padded[state] + NOISE * error
        })?;
        let mut factor = 0.0f64;
        for state in states {
            let (rise, error) = self.system.residual(state, 0.0, &errors);
            factor = factor.max((-rise > error).then(|| doubts[state] / (-rise - error))?);
        }
        let around = |(value, error): (&f64, f64)| {
            let error = error * factor * (1.0 + NOISE);
            Bounds { low: value - error, high: value + error }.widened(NOISE)
        };
        Some(values.iter().zip(errors).map(around).collect())
    }

    /// Bounds on the solution, if those of the `wanted` states are as precise as the rewards allow.
    pub fn bounds(
        &self,
        rewards: &[Bounds],
        wanted: &[u32],
        precision: f64,
    ) -> Option<Vec<Bounds>> {
        let spread = rewards.iter().map(|reward| reward.spread()).fold(0.0, f64::max);
        let mut values = vec![0.0; rewards.len()];
        let tolerances =
            &[FIRST_TOLERANCE, NOISE][usize::from(matches!(self.solver, Solver::Direct(_)))..];
        for &tolerance in tolerances {
            self.refine(&middles(rewards), &mut values, wanted, &|_, value, least| {
                tolerance * (value + least)
            })?;
            let found = self.prove(rewards, &values, wanted, tolerance)?;
            let precision = precision + (1.0 + 4.0 * BOUND_MARGIN) * spread;
            if wanted.iter().all(|&state| found[state as usize].is_precise(precision)) {
                return Some(found);
            }
        }
        None
    }
}
