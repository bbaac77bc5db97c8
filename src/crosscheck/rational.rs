//! Exact values of small Markov decision processes, from every policy in rational arithmetic.

use num_bigint::BigInt;
use num_rational::Ratio;
use num_traits::{Float, One, Zero};

use crate::engine::markov::Bounds;

pub type Exact = Ratio<BigInt>;

/// A target, a label and a probability.
pub type ExactBranch = (usize, usize, Exact);

/// By state, its branches.
pub type Chain<'a> = Vec<&'a [ExactBranch]>;

pub fn ratio(numerator: usize, denominator: usize) -> Exact {
    Exact::new(BigInt::from(numerator), BigInt::from(denominator))
}

/// `None` stands for infinity.
pub fn lies_within(value: &Option<Exact>, bounds: Bounds) -> bool {
    let [low, high] = [bounds.low, bounds.high].map(|end| {
        let (mantissa, exponent, _) = end.integer_decode();
        end.is_finite()
            .then(|| Exact::from(BigInt::from(mantissa)) * ratio(2, 1).pow(exponent.into()))
    });
    match value {
        None => low.is_none(),
        Some(value) => {
            low.is_some_and(|low| low <= *value) && high.is_none_or(|high| *value <= high)
        }
    }
}

/// The chains that remain when each state keeps one of its choices.
pub fn policies(process: &[Vec<Vec<ExactBranch>>]) -> Vec<Chain<'_>> {
    process.iter().fold(vec![Vec::new()], |chains, choices| {
        let pairs =
            chains.iter().flat_map(|chain| choices.iter().map(move |choice| (chain, choice)));
        pairs.map(|(chain, choice)| [&chain[..], &[&choice[..]]].concat()).collect()
    })
}

/// Gauss-Jordan elimination. Each row ends in its right-hand side.
fn solved(mut rows: Vec<Vec<Exact>>) -> Vec<Exact> {
    for column in 0..rows.len() {
        let pivot = (column..rows.len()).find(|&row| !rows[row][column].is_zero()).unwrap();
        rows.swap(column, pivot);
        let scaled = Vec::from_iter(rows[column].iter().map(|entry| entry / &rows[column][column]));
        for row in &mut rows {
            let factor = row[column].clone();
            row.iter_mut().zip(&scaled).for_each(|(entry, other)| *entry -= &factor * other);
        }
        rows[column] = scaled;
    }
    rows.into_iter().map(|mut row| row.pop().unwrap()).collect()
}

/// By state, the states that it can reach along branches whose label `goes_on`.
fn reachable(chain: &Chain<'_>, goes_on: &dyn Fn(usize) -> bool) -> Vec<Vec<usize>> {
    let from = |start: usize| {
        let (mut found, mut done) = (vec![start], 0);
        while let Some(&state) = found.get(done) {
            for (target, label, _) in chain[state] {
                found.extend((goes_on(*label) && !found.contains(target)).then_some(*target));
            }
            done += 1;
        }
        found
    };
    (0..chain.len()).map(from).collect()
}

/// The expected sum of `reward`, by state and label, up to the first branch that does not go on. It is 0
/// in a state that cannot come to such a branch.
fn total(
    chain: &Chain<'_>,
    goes_on: &dyn Fn(usize, usize) -> bool,
    can_end: &[bool],
    reward: &dyn Fn(usize, usize) -> Exact,
) -> Vec<Exact> {
    let row = |state: usize| {
        let mut row = vec![Exact::zero(); chain.len() + 1];
        row[state] = Exact::one();
        for (target, label, probability) in chain[state].iter().filter(|_| can_end[state]) {
            row[chain.len()] += probability * reward(state, *label);
            if goes_on(state, *label) {
                row[*target] -= probability;
            }
        }
        row
    };
    solved((0..chain.len()).map(row).collect())
}

fn until_end(
    chain: &Chain<'_>,
    goes_on: &dyn Fn(usize) -> bool,
    reward: &dyn Fn(usize) -> Exact,
) -> Exact {
    let ends = |&state: &usize| chain[state].iter().any(|branch| !goes_on(branch.1));
    let can_end =
        Vec::from_iter(reachable(chain, goes_on).iter().map(|states| states.iter().any(ends)));
    total(chain, &|_, label| goes_on(label), &can_end, &|_, label| reward(label)).remove(0)
}

pub fn until(chain: &Chain<'_>, holds: &[bool], is_goal: &[bool]) -> Exact {
    until_end(chain, &|label| holds[label] && !is_goal[label], &|label| {
        ratio(is_goal[label].into(), 1)
    })
}

pub fn time_to(chain: &Chain<'_>, is_goal: &[bool], durations: &[usize]) -> Option<Exact> {
    let time = |label: usize| ratio(if is_goal[label] { 0 } else { durations[label] }, 1);
    until(chain, &vec![true; is_goal.len()], is_goal)
        .is_one()
        .then(|| until_end(chain, &|label| !is_goal[label], &time))
}

pub fn long_run(chain: &Chain<'_>, rewards: &[usize], durations: &[usize]) -> Exact {
    let (reached, states) = (reachable(chain, &|_| true), chain.len());
    let is_recurrent =
        |state: usize| reached[state].iter().all(|&other| reached[other].contains(&state));
    let gain = |home: usize| {
        // The stationary distribution, scaled so that `home` has 1.
        let row = |state: usize| {
            let mut row = vec![Exact::zero(); states + 1];
            (row[state], row[states]) = (Exact::one(), ratio((state == home).into(), 1));
            for &from in reached[home].iter().filter(|_| state != home) {
                chain[from]
                    .iter()
                    .filter(|branch| branch.0 == state)
                    .for_each(|branch| row[from] -= &branch.2);
            }
            row
        };
        let visits = solved((0..states).map(row).collect());
        let mean = |amounts: &[usize]| {
            let of_state = |state: usize| {
                chain[state]
                    .iter()
                    .map(|branch| &branch.2 * ratio(amounts[branch.1], 1))
                    .sum::<Exact>()
            };
            (0..states).map(|state| &visits[state] * of_state(state)).sum::<Exact>()
        };
        mean(rewards) / mean(durations)
    };
    let gains = Vec::from_iter(
        (0..states).map(|state| if is_recurrent(state) { gain(state) } else { Exact::zero() }),
    );
    total(chain, &|state, _| !is_recurrent(state), &vec![true; states], &|state, _| {
        gains[state].clone()
    })
    .remove(0)
}
