//! Large chains by way of an [`Estimator`](super::estimator::Estimator), whose bounds widen with the
//! number of steps that a run takes. A chain that is never or rarely left is therefore cut into the
//! short cycles between two visits to a frequent state (Crane and Iglehart, 1975).

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::bounds::Bounds;
use super::equations::Equations;
use super::estimator::with_estimator;
use super::linear::LinearSystem;
use super::process::{NONE, Query};

const STEPS_PER_STATE: usize = 2;
/// A walk that keeps finding new states goes on for up to so many steps.
const MOST_STEPS: usize = 1 << 23;
/// A chain that a walk leaves so many times is not left rarely.
const MANY_EXITS: usize = 8;

/// The state that a random walk from `start` visits most, unless that walk often leaves the chain. It
/// goes on in rounds of doubling length until it has stopped drifting, and only the last round counts.
pub fn frequent_state(chain: &Equations, start: u32) -> Option<u32> {
    let (mut visits, mut is_seen) =
        (vec![0u32; chain.process.state_count()], vec![false; chain.process.state_count()]);
    let (mut rng, mut state, mut exits, mut steps) =
        (ChaCha8Rng::seed_from_u64(0), start, 0, STEPS_PER_STATE * visits.len() + 50);
    loop {
        for _ in 0..steps {
            let mut rest: f64 = rng.random();
            let taken = chain.staying(state as usize).iter().find(|branch| {
                rest -= branch.probability;
                rest < 0.0
            });
            exits += usize::from(taken.is_none());
            state = (exits < MANY_EXITS).then(|| taken.map_or(start, |branch| branch.target))?;
            visits[state as usize] += 1;
        }
        let frequent = chain.process.states().max_by_key(|&state| visits[state as usize])?;
        let new_steps: usize =
            visits.iter().zip(&is_seen).filter(|pair| !pair.1).map(|pair| *pair.0 as usize).sum();
        if 8 * new_steps < steps || steps > MOST_STEPS {
            return Some(frequent);
        }
        is_seen
            .iter_mut()
            .zip(&mut visits)
            .for_each(|(is_seen, visits)| *is_seen |= std::mem::take(visits) > 0);
        steps *= 2;
    }
}

/// As [`total_rewards`](super::iteration::total_rewards), but it may fail.
pub fn estimated_totals(
    chain: &Equations,
    wanted: &[u32],
    query: Query<'_>,
) -> Option<Vec<Bounds>> {
    let frequent = frequent_state(chain, *wanted.last()?);
    with_estimator(&LinearSystem::new(chain, frequent.unwrap_or(NONE)), query, &|estimator| {
        let Some(frequent) = frequent else {
            return estimator.bounds(&chain.rewards, wanted, query.precision);
        };
        let (states, error) = (0..chain.rewards.len(), chain.process.error_of_sum(2));
        let exits = states
            .clone()
            .map(|state| Bounds::exactly(chain.exit_probability(state)).widened(error));
        let of_cycle = |rewards: &[Bounds]| {
            Some(estimator.bounds(rewards, &[frequent], query.precision / 4.0)?[frequent as usize])
        };
        let exits = Vec::from_iter(exits);
        let (reward, exit) = rayon::join(|| of_cycle(&chain.rewards), || of_cycle(&exits));
        let value = reward?.over(
            exit.filter(|exit| exit.spread() <= query.precision && exit.low > super::NEGLIGIBLE)?,
        );
        let rewards = states.map(|state| {
            (chain.rewards[state] + value * chain.probability_of(state, frequent)).widened(error)
        });
        estimator.bounds(&Vec::from_iter(rewards), wanted, query.precision / 4.0)
    })
}

/// As [`stationary_ratio`](super::iteration::stationary_ratio), but it may fail.
pub fn estimated_ratio(chain: &Equations, times: &[Bounds], query: Query<'_>) -> Option<Bounds> {
    let frequent = frequent_state(chain, 0)?;
    with_estimator(&LinearSystem::new(chain, frequent), query, &|estimator| {
        let of_cycle = |rewards: &[Bounds]| {
            Some(estimator.bounds(rewards, &[frequent], query.precision / 2.0)?[frequent as usize])
        };
        let (reward, time) = rayon::join(|| of_cycle(&chain.rewards), || of_cycle(times));
        Some(reward?.over(time?))
    })
}
