//! The bounds of the Markov engine against exact rational arithmetic, on seeded random processes.

use num_traits::One;

use super::random::TestRng;
use super::rational::{self, Chain, Exact, ExactBranch, lies_within, policies, ratio};
use super::seeds;
use crate::base::limits::Limits;
use crate::engine::markov::{
    Bounds, Branch, Method, Optimum, Process, Query, Solved, Until, continuous_until,
    discrete_until, expected_time, long_run_ratio, lumped, timeless_states, until_probability,
    without_silent_instants,
};

const DURATIONS: [usize; 5] = [0, 1, 1, 1, 3];
const LONG_WAIT: usize = 4;
const METHODS: [Method; 4] =
    [Method::Any, Method::Iteration, Method::Krylov, Method::Factorisation];
const PRECISION: f64 = 1e-7;

struct Sample {
    exact: Vec<Vec<Vec<ExactBranch>>>,
    process: Process,
    until: Until,
    rewards: Vec<usize>,
}

/// In a `stiff` process some branches are ten thousand times as likely as others.
fn sample(seed: u64, is_stiff: bool) -> Sample {
    let mut rng = TestRng::new(seed);
    let (states, most_choices) = (2 + rng.below(5), rng.one_of(&[1, 2, 2]));
    let (mut exact, mut process) = (Vec::new(), Process::new(f64::EPSILON));
    process.durations = DURATIONS.map(|duration| duration as f64).into();
    for _ in 0..states {
        let is_long_wait = rng.one_in(8);
        let choices = exact.push_mut(Vec::new());
        for _ in 0..if is_long_wait { 1 } else { 1 + rng.below(most_choices) } {
            let branch = |_| {
                let label =
                    if is_long_wait { LONG_WAIT } else { rng.one_of(&[0, 1, 1, 1, 1, 2, 2, 3]) };
                (
                    rng.below(states),
                    label,
                    (1 + rng.below(3)) * if is_stiff && label == 1 { 10_000 } else { 1 },
                )
            };
            let weighted = Vec::from_iter(
                (0..1 + (seed as usize + choices.len() + process.state_count()) % 3).map(branch),
            );
            let total: usize = weighted.iter().map(|branch| branch.2).sum();
            choices.push(Vec::from_iter(
                weighted
                    .iter()
                    .map(|&(target, label, weight)| (target, label, ratio(weight, total))),
            ));
            let rounded = |&(target, label, weight): &(usize, usize, usize)| Branch {
                target: target as u32,
                label: label as u32,
                probability: weight as f64 / total as f64,
            };
            process.add_choice(&Vec::from_iter(weighted.iter().map(rounded)));
        }
        process.end_state();
    }
    let holds = vec![true, true, rng.one_in(2), true, true];
    let until = Until {
        holds,
        is_goal: vec![rng.one_in(6), false, false, true, rng.one_in(6)],
        is_negated: rng.one_in(3),
    };
    Sample { exact, process, until, rewards: (0..DURATIONS.len()).map(|_| rng.below(3)).collect() }
}

impl Sample {
    fn probability(&self, met: Exact) -> Exact {
        if self.until.is_negated { Exact::one() - met } else { met }
    }

    /// Says whether the value is none that the graph alone gives.
    fn confirm(
        &self,
        found: Solved,
        optimum: Optimum,
        value: &dyn Fn(&Chain<'_>) -> Option<Exact>,
    ) -> bool {
        let values = policies(&self.exact)
            .into_iter()
            .map(|chain| value(&chain))
            .map(|value| (value.is_none(), value));
        let (best, bounds) = (
            if optimum == Optimum::Min { values.min() } else { values.max() }.unwrap().1,
            found.values[0],
        );
        assert!(lies_within(&best, bounds), "{optimum:?}: {best:?} is not in {bounds:?}");
        assert!(best.is_none() || bounds.is_precise(100.0 * PRECISION), "{optimum:?}: {bounds:?}");
        if !found.policy.is_empty() {
            let chosen = self
                .exact
                .iter()
                .zip(&found.policy)
                .map(|(choices, &position)| &choices[position as usize][..]);
            assert!(
                lies_within(&value(&chosen.collect()), bounds.widened(1e-3)),
                "{optimum:?}: {:?}",
                found.policy
            );
        }
        bounds.low < bounds.high
    }

    /// The process with the time as part of its state, which is solved without a bound.
    fn unrolled(&self, [start, end]: [usize; 2]) -> (Process, Until) {
        let (mut process, states) = (Process::new(f64::EPSILON), self.process.state_count());
        process.durations = vec![1.0; 3];
        for time in 0..=end {
            for state in self.process.states() {
                for choice in self.process.choices(state) {
                    let timed = |&Branch { target, label, probability }: &Branch| {
                        let (holds, later) =
                            (self.until.holds[label as usize], time + DURATIONS[label as usize]);
                        let is_met = self.until.is_goal[label as usize]
                            && (time >= start || holds && later > start);
                        let label = if is_met { 1 } else { 2 * u32::from(!holds || later > end) };
                        Branch {
                            target: (later.min(end) * states) as u32 + target,
                            label,
                            probability,
                        }
                    };
                    process.add_choice(&Vec::from_iter(
                        self.process.branches(choice).iter().map(timed),
                    ));
                }
                process.end_state();
            }
        }
        (
            process,
            Until {
                holds: vec![true, true, false],
                is_goal: vec![false, true, false],
                is_negated: self.until.is_negated,
            },
        )
    }
}

#[test]
fn the_bounds_hold_the_exact_value_and_the_adversary_attains_it() {
    let (limits, mut computed) = (Limits::default(), [0; 5]);
    for seed in seeds(500) {
        let method = METHODS[seed as usize % METHODS.len()];
        let is_stiff = seed % 8 < 4 && matches!(method, Method::Any | Method::Factorisation);
        let sample @ Sample { process, until, .. } = &sample(seed, is_stiff);
        let mut check = |optimum: Optimum| {
            let query = Query { optimum, precision: PRECISION, limits: &limits, method };
            let probability = |chain: &Chain<'_>| {
                Some(sample.probability(rational::until(chain, &until.holds, &until.is_goal)))
            };
            computed[0] += usize::from(sample.confirm(
                until_probability(process, until, false, query),
                optimum,
                &probability,
            ));
            let time = |chain: &Chain<'_>| rational::time_to(chain, &until.is_goal, &DURATIONS);
            computed[1] += usize::from(sample.confirm(
                expected_time(process, until.is_goal.clone(), query),
                optimum,
                &time,
            ));
            if !timeless_states(process).is_empty() {
                return;
            }
            let rewards = Vec::from_iter(sample.rewards.iter().map(|&reward| reward as f64));
            let gain =
                |chain: &Chain<'_>| Some(rational::long_run(chain, &sample.rewards, &DURATIONS));
            computed[2] += usize::from(sample.confirm(
                long_run_ratio(process, &rewards, query),
                optimum,
                &gain,
            ));
            let window = [seed as usize % 3, 2 + seed as usize % 7];
            let (found, (timed, within)) = (
                discrete_until(
                    &without_silent_instants(process, until),
                    until,
                    window.map(|end| end as f64),
                    false,
                    query,
                )
                .unwrap(),
                sample.unrolled(window),
            );
            let Bounds { low, high } =
                until_probability(&timed, &within, false, query).values[0].within(found);
            assert!(low <= high && found.is_precise(PRECISION), "{found:?} in {window:?}");
            computed[3] += usize::from(low > 0.0 && high < 1.0);
            let doubled = process.remembering(&[Some(true), Some(false), None, None, None]).0;
            let twice = |truths: &[bool]| truths.iter().flat_map(|&truth| [truth; 2]).collect();
            let until =
                Until { holds: twice(&until.holds), is_goal: twice(&until.is_goal), ..*until };
            if let Some(smaller) = lumped(&doubled, &until, usize::MAX, &limits) {
                let again =
                    discrete_until(&smaller, &until, window.map(|end| end as f64), false, query)
                        .unwrap();
                assert!(
                    smaller.state_count() <= process.state_count()
                        && again.low <= high
                        && low <= again.high,
                    "{again:?}"
                );
                computed[4] += 1;
            }
        };
        let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            [Optimum::Min, Optimum::Max].map(&mut check)
        }));
        checked.unwrap_or_else(|_| panic!("seed {seed}: {:?}", sample.exact));
    }
    assert!(computed.iter().all(|&count| count > 50), "{computed:?}");
}

/// Each branch of a state that waits has the state's own label. Label 0 takes no time, and 3 is the goal.
fn process_in_continuous_time(rng: &mut TestRng, states: usize, most_choices: usize) -> Process {
    let mut process = Process::new(f64::EPSILON);
    process.durations = vec![0.0, 0.5, 3.0, 1.0, 2.0];
    for state in 0..states {
        let label = if state % 3 == 1 { 0 } else { rng.one_of(&[1, 1, 1, 2, 2, 2, 2, 1, 3, 4]) };
        for _ in 0..if label == 0 { most_choices } else { 1 } {
            let targets = [(state + 1) % states, rng.below(states), rng.below(states)];
            let branches = targets.into_iter().zip([0.5, 0.375, 0.125]);
            let branch =
                |(target, probability)| Branch { target: target as u32, label, probability };
            process.add_choice(&Vec::from_iter(branches.map(branch)));
        }
        process.end_state();
    }
    process
}

fn overlap(first: Bounds, second: Bounds) -> bool {
    first.low <= second.high && second.low <= first.high
}

#[test]
fn a_bound_on_continuous_time_is_the_same_by_squaring_and_lies_between_the_adversaries() {
    let (limits, mut open) = (Limits::default(), 0);
    for seed in seeds(24) {
        let mut rng = TestRng::new(seed);
        let game = process_in_continuous_time(&mut rng, 9, 2);
        let mut chain = Process::new(f64::EPSILON);
        chain.durations.clone_from(&game.durations);
        for state in game.states() {
            chain.add_choice(game.branches(rng.one_of(&Vec::from_iter(game.choices(state)))));
            chain.end_state();
        }
        let [holds, is_goal] =
            [[true, true, true, true, false], [false, false, false, true, false]].map(Vec::from);
        let until = Until { holds, is_goal, is_negated: rng.one_in(2) };
        let window = rng.one_of(&[[0.0, 4.0], [1.5, 6.0], [2.0, f64::INFINITY]]);
        let solved = |process: &Process, optimum, method, precision| {
            let query = Query { optimum, precision, limits: &limits, method };
            let found = continuous_until(process, &until, window, query).unwrap();
            assert!(found.is_precise(4.0 * precision), "seed {seed}: {found:?}");
            found
        };
        let [stepped, squared] = [Method::Iteration, Method::Factorisation]
            .map(|method| solved(&chain, Optimum::Min, method, 1e-9));
        let [least, most] =
            [Optimum::Min, Optimum::Max].map(|optimum| solved(&game, optimum, Method::Any, 5e-3));
        assert!(overlap(stepped, squared), "seed {seed}: {stepped:?} {squared:?}");
        assert!(
            least.low <= stepped.high && stepped.low <= most.high,
            "seed {seed}: {least:?} {stepped:?} {most:?}"
        );
        open += usize::from(least.high < most.low);
    }
    assert!(open > 6, "{open}");
}

/// These are large enough for fronts with several panels.
#[test]
fn all_methods_agree_on_larger_chains() {
    let limits = Limits::default();
    for seed in seeds(4) {
        let chain = process_in_continuous_time(&mut TestRng::new(seed), 400, 1);
        let [reference, others @ ..] = METHODS.map(|method| {
            let query =
                Query { optimum: Optimum::Min, precision: PRECISION, limits: &limits, method };
            let time = expected_time(&chain, vec![false, false, false, true, false], query);
            [time, long_run_ratio(&chain, &[1.0, 0.0, 2.0, 0.0, 0.0], query)]
                .map(|solved| solved.values[0])
        });
        for (found, reference) in
            others.into_iter().flat_map(|found| found.into_iter().zip(reference))
        {
            assert!(
                overlap(found, reference) && found.is_precise(2.0 * PRECISION),
                "seed {seed}: {found:?} {reference:?}"
            );
        }
    }
}
