//! Gauss-Seidel iterations on a Markov chain that have bounds after every sweep, and their race with
//! elimination. These are robust but slow, so a large chain first goes to `regeneration`.

use super::bounds::{Bounds, NEGLIGIBLE};
use super::elimination::{Elimination, WORK_PER_ROW};
use super::equations::Equations;
use super::process::{Method, Query};
use super::regeneration::{estimated_ratio, estimated_totals};

/// A chain with no more states is just eliminated.
const FEW_STATES: usize = 64;
const MANY_STATES: usize = 1000;
const SWEEPS_PER_TEST: u64 = 4;
/// The share of its old value that a state keeps, so that a periodic chain converges too.
const LAZINESS: f64 = 0.125;

fn is_worth_an_estimate(chain: &Equations, query: Query<'_>) -> bool {
    let is_large = query.method == Method::Any && chain.process.state_count() >= MANY_STATES;
    (is_large || query.method.is_linear_algebra())
        && chain.rewards.iter().all(|reward| reward.high.is_finite())
}

/// Runs `sweeps`, which is given a number and says whether it has converged, beside the elimination
/// of the chain. Both get the same counted work in each round, so the winner is always the same.
/// Gives the elimination if that has won.
fn race(
    chain: &Equations,
    rewards: impl Fn(usize) -> [f64; 2] + Sync,
    query: Query<'_>,
    mut sweeps: impl FnMut(u64) -> bool + Send,
) -> Option<Elimination> {
    let (states, branches) =
        (chain.process.state_count(), chain.process.all_branches().len() as u64);
    let start = || Elimination::new(chain, (0..states).map(|state| (state, rewards(state))), 0.0);
    let mut can_eliminate = query.method == Method::Any
        && (0..states).flat_map(&rewards).all(f64::is_finite)
        && Elimination::fits(states, branches, query.limits);
    if states <= FEW_STATES && can_eliminate {
        let mut elimination = start();
        if elimination.advance(u64::MAX, query.limits) == Some(true) {
            return Some(elimination);
        }
    }
    let mut iterate = |work: u64| {
        (0..work.div_ceil(SWEEPS_PER_TEST * branches))
            .any(|_| sweeps(SWEEPS_PER_TEST) || query.limits.poll().is_err())
    };
    // No elimination takes less than this.
    let least_work = 2 * WORK_PER_ROW * states as u64;
    let (mut elimination, mut is_over) = (None, iterate(least_work / 4));
    let work = (least_work / 4).max(1 << 22);
    while !is_over {
        let eliminate = || {
            can_eliminate
                .then(|| elimination.get_or_insert_with(start).advance(work, query.limits))?
        };
        let is_eliminated;
        (is_over, is_eliminated) = rayon::join(|| iterate(work), eliminate);
        match is_eliminated {
            Some(true) => return elimination,
            Some(false) => {}
            None => (elimination, can_eliminate) = (None, false),
        }
    }
    None
}

/// After some steps from a state: the reward so far, and the probabilities of having stayed and left.
#[derive(Clone, Copy)]
struct Progress {
    reward: Bounds,
    stayed: Bounds,
    left: Bounds,
}

/// Bounds on the values of all states, and the range of those that the upper rewards alone give.
fn range_of_values(progress: &[Progress]) -> (Bounds, f64) {
    let (mut range, mut least_high) = (Bounds { low: f64::INFINITY, high: 0.0 }, f64::INFINITY);
    for &Progress { reward, left, .. } in progress {
        if left.low == 0.0 {
            return (Bounds::ANY, 0.0);
        }
        range = range.hull(Bounds { low: reward.low / left.high, high: reward.high / left.low });
        least_high = least_high.min(reward.high / left.low);
    }
    (range.widened(2.0 * f64::EPSILON), least_high)
}

/// The expected total reward of each state of a chain that is surely left. Only the `wanted` ones
/// need to be precise. This is sound value iteration (Quatmann and Katoen, CAV 2018).
pub fn total_rewards(chain: &Equations, wanted: &[u32], query: Query<'_>) -> Vec<Bounds> {
    if is_worth_an_estimate(chain, query) {
        match estimated_totals(chain, wanted, query) {
            None if query.method == Method::Any => {}
            found => return found.unwrap_or_else(|| vec![Bounds::ANY; chain.rewards.len()]),
        }
    }
    let start = Progress { reward: Bounds::ZERO, stayed: Bounds::ONE, left: Bounds::ZERO };
    let mut progress = vec![start; chain.process.state_count()];
    let sweeps = |count: u64| {
        for _ in 0..count {
            for state in 0..progress.len() {
                let left = Bounds::exactly(chain.exit_probability(state));
                let (mut sum, branches) = (
                    Progress { reward: chain.rewards[state], stayed: Bounds::ZERO, left },
                    chain.staying(state),
                );
                for branch in branches {
                    let later = &progress[branch.target as usize];
                    sum.reward = sum.reward + later.reward * branch.probability;
                    sum.stayed = sum.stayed + later.stayed * branch.probability;
                    sum.left = sum.left + later.left * branch.probability;
                }
                let error = chain.process.error_of_sum(branches.len());
                progress[state] = Progress {
                    reward: sum.reward.widened(error),
                    stayed: sum.stayed.widened(error),
                    left: sum.left.widened(error),
                };
            }
        }
        let (range, least) = range_of_values(&progress);
        wanted.iter().map(|&state| progress[state as usize]).all(
            |Progress { reward, stayed, .. }| {
                let doubt = stayed.high * (range.high - least);
                reward.high.is_infinite()
                    || doubt
                        <= query.precision * (reward.high + stayed.low * least) + NEGLIGIBLE / 4.0
            },
        )
    };
    let rewards = |state: usize| [chain.rewards[state].low, chain.rewards[state].high];
    if let Some(elimination) = race(chain, rewards, query, sweeps)
        && let Some(totals) = elimination.totals()
    {
        return totals.into_iter().map(|total| elimination.bounds(total)).collect();
    }
    let range = range_of_values(&progress).0;
    let value = |Progress { reward, stayed, .. }: Progress| {
        let high = if stayed.high == 0.0 { 0.0 } else { stayed.high * range.high };
        (reward + Bounds { low: stayed.low * range.low, high }).widened(4.0 * f64::EPSILON)
    };
    progress.into_iter().map(value).collect()
}

/// The long-run ratio of the rewards of a strongly connected chain to its `times`, which are by state.
///
/// A sweep is a step of another Markov chain, in which the first sweep gives the rewards and times of
/// the same ratio. Further sweeps keep their means under its stationary distribution. So the ratio
/// lies between the least and the greatest of the states' own.
pub fn stationary_ratio(chain: &Equations, times: &[Bounds], query: Query<'_>) -> Bounds {
    if is_worth_an_estimate(chain, query) {
        match estimated_ratio(chain, times, query) {
            None if query.method == Method::Any => {}
            found => return found.unwrap_or(Bounds::ANY),
        }
    }
    let (mut means, mut ratio) = (vec![[Bounds::ZERO; 2]; times.len()], Bounds::ANY);
    let (mut is_first, mut error_so_far) = (true, 0.0);
    let sweeps = |count: u64| {
        for _ in 0..count {
            for state in 0..means.len() {
                let (mut sums, branches) = ([Bounds::ZERO; 2], chain.staying(state));
                for branch in branches {
                    let later = &means[branch.target as usize];
                    sums = [0, 1].map(|kind| sums[kind] + later[kind] * branch.probability);
                }
                let own = if is_first {
                    [chain.rewards[state], times[state]]
                } else {
                    means[state].map(|mean| mean * LAZINESS)
                };
                let error = chain.process.error_of_sum(branches.len() + 2);
                means[state] =
                    [0, 1].map(|kind| (own[kind] + sums[kind] * (1.0 - LAZINESS)).widened(error));
            }
            (is_first, error_so_far) = (false, error_so_far + chain.process.rounding);
        }
        if means.iter().all(|[_, time]| time.low > 0.0) {
            let ratios = means.iter().map(|&[reward, time]| reward.over(time));
            ratio = ratio.within(ratios.reduce(Bounds::hull).unwrap_or(Bounds::ANY));
        }
        ratio.is_precise(query.precision + 8.0 * error_so_far)
    };
    let rewards = |state: usize| [chain.rewards[state].high, times[state].high];
    let Some(elimination) = race(chain, rewards, query, sweeps) else { return ratio };
    let spread = |bounds: &Bounds| {
        if bounds.high > NEGLIGIBLE { 1.0 - bounds.low / bounds.high } else { 0.0 }
    };
    let spread = chain.rewards.iter().chain(times).map(spread).fold(0.0, f64::max);
    elimination.ratio().map_or(ratio, |found| elimination.bounds([found; 2]).widened(2.0 * spread))
}
