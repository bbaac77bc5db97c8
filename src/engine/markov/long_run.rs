//! The reward in a unit of time, in the long run. Each end component has a ratio of its own, and the
//! process gets that of the component in which it stays.

use super::bounds::Bounds;
use super::components::{Components, end_components};
use super::equations::Equations;
use super::instants::Instants;
use super::iteration::stationary_ratio;
use super::policy::{Solved, best_choices};
use super::predecessors::{Predecessors, Quantifier};
use super::process::{Branch, Method, NONE, Optimum, Process, Query};
use super::ratio_policies::best_policy;
use super::total_reward::solve;

/// The share of its old value that a state keeps, so that a periodic process converges too.
const LAZINESS: f64 = 0.25;
/// Value iteration gets so many sweeps before policy iteration is tried.
const FIRST_SWEEPS: u64 = 60;

/// The component as a process of its own, with the position that each of its choices has in its state.
fn restricted(
    process: &Process,
    members: &[u32],
    positions: &[u32],
    stays: &[bool],
) -> (Process, Vec<u32>) {
    let (mut part, mut origins, mut branches) =
        (Process::new(process.rounding), Vec::new(), Vec::new());
    for &state in members {
        for (origin, choice) in (0..).zip(process.choices(state)).filter(|pair| stays[pair.1]) {
            branches.clear();
            branches.extend(
                process
                    .branches(choice)
                    .iter()
                    .map(|branch| Branch { target: positions[branch.target as usize], ..*branch }),
            );
            part.add_choice(&branches);
            origins.push(origin);
        }
        part.end_state();
    }
    (part, origins)
}

fn ratio_of_chain(chain: &Process, rewards: &[f64], durations: &[f64], query: Query<'_>) -> Bounds {
    let equations = |amounts: &[f64]| {
        let mut equations = Equations::new(chain.rounding);
        for state in chain.states() {
            let is_alone = chain.state_count() == 1;
            equations.add_choice(chain.leaving(state), |branch| {
                (
                    Bounds::exactly(amounts[branch.label as usize]),
                    if is_alone { NONE } else { branch.target },
                )
            });
            equations.process.end_state();
        }
        equations
    };
    let (times, rewarded) = (equations(durations).rewards, equations(rewards));
    if let [time] = times[..] {
        rewarded.rewards[0].over(time)
    } else {
        stationary_ratio(&rewarded, &times, query)
    }
}

/// The most reward that can be had while no time passes.
fn most_at_an_instant(part: &Process, rewards: &[f64], query: Query<'_>) -> f64 {
    let mut equations = Equations::new(part.rounding);
    for state in part.states() {
        for choice in part.choices(state) {
            equations.add_choice(part.branches(choice), |&Branch { target, label, .. }| {
                (
                    Bounds::exactly(rewards[label as usize]),
                    if part.durations[label as usize] == 0.0 { target } else { NONE },
                )
            });
        }
        equations.process.end_state();
    }
    let values = solve(
        &equations,
        None,
        f64::INFINITY,
        Query { optimum: Optimum::Max, precision: 0.1, ..query },
    );
    values.iter().map(|value| value.high).fold(0.0, f64::max)
}

/// Relative value iteration, on steps as long as the shortest duration (Schweitzer, 1971). The ratio
/// lies between the least and the greatest change of a value (Odoni, 1969). Also gives the best choices.
fn iterated_ratio(
    part: &Process,
    rewards: &[f64],
    mut sweeps: u64,
    query: Query<'_>,
) -> (Bounds, Vec<usize>) {
    let durations = part.all_branches().iter().map(|branch| part.durations[branch.label as usize]);
    let unit = durations.filter(|&duration| duration > 0.0).fold(f64::MAX, f64::min);
    let instants = Instants::new(part);
    let most_reward = if instants.has_cycles() {
        most_at_an_instant(part, rewards, query)
    } else {
        f64::INFINITY
    };
    let (mut now, mut later, mut ratio) =
        (vec![Bounds::ZERO; part.state_count()], vec![0.0; part.state_count()], Bounds::ANY);
    loop {
        let worth = |state: u32, &Branch { target, label, .. }: &Branch| match unit
            / part.durations[label as usize]
        {
            f64::INFINITY => (Bounds::exactly(rewards[label as usize]), true),
            ends => {
                let value = ends * (rewards[label as usize] + later[target as usize])
                    + (1.0 - ends) * later[state as usize];
                (Bounds::exactly(value), false)
            }
        };
        let highest = later.iter().copied().fold(0.0, f64::max);
        instants.settle(&mut now, 2.0 * (highest + most_reward), query, worth);
        let changes = now
            .iter()
            .zip(&later)
            .map(|(new, old)| Bounds { low: new.low - old, high: new.high - old });
        let change = changes.reduce(Bounds::hull).unwrap_or(Bounds::ANY);
        let error = 4.0 * part.rounding * highest;
        let found = Bounds { low: (change.low - error).max(0.0), high: change.high + error };
        ratio = ratio.within(found.over(Bounds::exactly(unit)).widened(2.0 * part.rounding));
        let noise = error + now.iter().map(|value| value.high - value.low).fold(0.0, f64::max);
        sweeps -= 1;
        if ratio.is_precise(query.precision)
            || sweeps == 0
            || change.high - change.low <= 2.0 * noise
            || query.limits.poll().is_err()
        {
            let best = |state: u32| {
                let value =
                    |choice: usize| instants.value_of_choice((state, choice), &now, &worth).low;
                part.choices(state).reduce(|best, choice| {
                    if query.optimum.prefers(value(choice), value(best)) { choice } else { best }
                })
            };
            return (ratio, part.states().flat_map(best).collect());
        }
        later
            .iter_mut()
            .zip(&now)
            .for_each(|(old, new)| *old = LAZINESS * *old + (1.0 - LAZINESS) * new.low);
        let lowest = later.iter().copied().fold(f64::MAX, f64::min);
        later.iter_mut().for_each(|value| *value -= lowest);
    }
}

fn optimal_ratio(part: &Process, rewards: &[f64], query: Query<'_>) -> (Bounds, Vec<usize>) {
    let sweeps = match query.method {
        Method::Any => FIRST_SWEEPS,
        Method::Iteration => u64::MAX,
        Method::Krylov | Method::Factorisation => 1,
    };
    let (first, policy) = iterated_ratio(part, rewards, sweeps, query);
    if first.is_precise(query.precision) || query.method == Method::Iteration {
        return (first, policy);
    }
    match best_policy(part, rewards, policy, query) {
        Ok(best) => (best.ratio.within(first), best.choices),
        Err(so_far) => {
            let (ratio, policy) = iterated_ratio(part, rewards, u64::MAX, query);
            (ratio.within(first).within(so_far), policy)
        }
    }
}

/// Choices by which the process surely ends up with no reward, if it has such.
fn without_reward(part: &Process, rewards: &[f64]) -> Option<Vec<usize>> {
    let is_rewarded = part.choices_with(|branch| rewards[branch.label as usize] > 0.0);
    let mut stays = Vec::from_iter(is_rewarded.into_iter().map(|is_rewarded| !is_rewarded));
    (end_components(part, &mut stays).count() > 0).then(|| {
        let predecessors = Predecessors::new(part, &vec![true; rewards.len()]);
        let reasons = predecessors
            .attractor(stays, &vec![true; part.choice_count()], Quantifier::SomeChoice)
            .reasons;
        reasons.into_iter().map(|choice| choice as usize).collect()
    })
}

/// With the best choice of each state, unless any will do.
fn ratio_of_component(
    mut part: Process,
    rewards: &[f64],
    durations: &[f64],
    query: Query<'_>,
) -> (Bounds, Vec<usize>) {
    let amounts = part
        .all_branches()
        .iter()
        .map(|branch| (rewards[branch.label as usize], durations[branch.label as usize]));
    for exact in [0.0, 1.0] {
        if amounts.clone().all(|(reward, duration)| reward == exact * duration) {
            return (Bounds::exactly(exact), Vec::new());
        }
    }
    if part.is_chain() {
        return (ratio_of_chain(&part, rewards, durations, query), Vec::new());
    }
    part.durations = durations.to_vec();
    match (query.optimum == Optimum::Min).then(|| without_reward(&part, rewards)).flatten() {
        Some(choices) => (Bounds::ZERO, choices),
        None => optimal_ratio(&part, rewards, query),
    }
}

/// By state, the expected ratio of the component in which the process stays.
fn expected_ratios(
    process: &Process,
    components: Components,
    ratios: &[Bounds],
    query: Query<'_>,
) -> Vec<Bounds> {
    if ratios.iter().all(|&ratio| ratio == ratios[0]) {
        return vec![ratios[0]; process.state_count()];
    }
    let (classes, mut equations) =
        (components.with_singletons(process.states()), Equations::new(process.rounding));
    for (class, members) in classes.iter().enumerate() {
        for choice in members.iter().flat_map(|&state| process.choices(state)) {
            equations.add_choice(process.branches(choice), |branch| {
                (Bounds::ZERO, classes.component_of[branch.target as usize])
            });
        }
        ratios.get(class).into_iter().for_each(|&ratio| equations.add_exit(ratio));
        equations.process.end_state();
    }
    let most = ratios.iter().map(|ratio| ratio.high).fold(0.0, f64::max);
    let found = solve(&equations, Some(classes.component_of[0]), most, query);
    classes.component_of.iter().map(|&class| found[class as usize]).collect()
}

/// `rewards` are by label, and not negative. The process cannot go on for ever while no time passes.
pub fn long_run_ratio(process: &Process, rewards: &[f64], query: Query<'_>) -> Solved {
    let query = Query { precision: query.precision / 2.0, ..query };
    let mut stays = vec![true; process.choice_count()];
    let components = end_components(process, &mut stays);
    let (mut positions, mut ratios, mut within) =
        (vec![0; process.state_count()], Vec::new(), Vec::new());
    for members in components.iter() {
        (0..).zip(members).for_each(|(position, &state)| positions[state as usize] = position);
        let (part, origins) = restricted(process, members, &positions, &stays);
        let any = Vec::from_iter(
            part.states().map(|state| part.choices(state).start).filter(|_| !process.is_chain()),
        );
        let (ratio, best) = ratio_of_component(part, rewards, &process.durations, query);
        let choices = if best.is_empty() { any } else { best };
        within.extend(
            members.iter().zip(choices).map(|(&state, choice)| (state, origins[choice], ratio)),
        );
        ratios.push(ratio);
    }
    let values = expected_ratios(process, components, &ratios, query);
    if process.is_chain() {
        return values.into();
    }
    // The adversary stays in a component that is as good as anything that it could get to.
    within.retain(|&(state, _, ratio)| {
        ratio.low <= values[state as usize].high && values[state as usize].low <= ratio.high
    });
    let (mut ends, goes_on) = (vec![false; process.choice_count()], vec![true; rewards.len()]);
    within.iter().for_each(|&(state, position, _)| {
        ends[process.choices(state).start + position as usize] = true
    });
    let worth = |branch: &Branch| values[branch.target as usize].low;
    let mut policy = best_choices(&Predecessors::new(process, &goes_on), &worth, Some(ends), query);
    within.iter().for_each(|&(state, position, _)| policy[state as usize] = position);
    Solved { values, policy, goes_on }
}
