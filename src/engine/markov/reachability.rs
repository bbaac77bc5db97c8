//! Probabilities and expected times with no bound on the time. The graph alone gives the states of
//! probability 0 and 1, and end components are collapsed, so that the equations have one solution
//! (Baier and Katoen, "Principles of model checking", 10.6).

use super::bounds::Bounds;
use super::components::{Components, end_components};
use super::equations::Equations;
use super::policy::{Solved, best_choices};
use super::predecessors::{Predecessors, Quantifier};
use super::process::{Branch, NONE, Optimum, Process, Query};
use super::total_reward::solve;

/// The formula `hold U goal`, or its negation.
pub struct Until {
    /// By label.
    pub holds: Vec<bool>,
    pub is_goal: Vec<bool>,
    pub is_negated: bool,
}

impl Until {
    pub fn goes_on(&self) -> Vec<bool> {
        self.holds.iter().zip(&self.is_goal).map(|(&holds, &is_goal)| holds && !is_goal).collect()
    }

    /// The value of a run that meets the goal, or of one that does not.
    pub fn value(&self, is_met: bool) -> Bounds {
        Bounds::exactly(f64::from(is_met != self.is_negated))
    }
}

/// By state: the goal is met with probability 0, or with probability 1.
struct Certain {
    never: Vec<bool>,
    surely: Vec<bool>,
}

/// `optimum` is that of the probability of meeting the goal.
fn certain_states(predecessors: &Predecessors<'_>, until: &Until, optimum: Optimum) -> Certain {
    let process = predecessors.process;
    let meets = process.choices_with(|branch| until.is_goal[branch.label as usize]);
    let fails = process.choices_with(|branch| {
        !until.is_goal[branch.label as usize] && !until.holds[branch.label as usize]
    });
    let mut is_allowed = vec![true; process.choice_count()];
    let is_max = optimum == Optimum::Max && !process.is_chain();
    let quantifier = if is_max { Quantifier::SomeChoice } else { Quantifier::EveryChoice };
    let possible = predecessors.attractor(meets.clone(), &is_allowed, quantifier);
    let never = Vec::from_iter(process.states().map(|state| !possible.has(state)));
    let mut bad = Vec::from_iter(
        (0..fails.len()).map(|choice| fails[choice] || never[predecessors.owner(choice) as usize]),
    );
    if !is_max {
        let doubtful = predecessors.attractor(bad, &is_allowed, Quantifier::SomeChoice);
        return Certain {
            never,
            surely: process.states().map(|state| !doubtful.has(state)).collect(),
        };
    }
    loop {
        predecessors.forbid(bad, &mut is_allowed);
        let possible = predecessors.attractor(meets.clone(), &is_allowed, Quantifier::SomeChoice);
        bad = (0..fails.len())
            .map(|choice| is_allowed[choice] && !possible.has(predecessors.owner(choice)))
            .collect();
        if !bad.contains(&true) {
            return Certain {
                never,
                surely: process.states().map(|state| possible.has(state)).collect(),
            };
        }
    }
}

/// The equations whose states are `classes`. `outcome` gives the reward of a branch, with the state
/// that it leads to, or with `None` if nothing follows.
fn collapsed(
    process: &Process,
    classes: &Components,
    is_allowed: &[bool],
    outcome: &dyn Fn(&Branch) -> (Bounds, Option<u32>),
) -> Equations {
    let mut equations = Equations::new(process.rounding);
    for members in classes.iter() {
        for choice in members
            .iter()
            .flat_map(|&state| process.choices(state))
            .filter(|&choice| is_allowed[choice])
        {
            equations.add_choice(process.branches(choice), |branch| {
                let (reward, next) = outcome(branch);
                (reward, next.map_or(NONE, |next| classes.component_of[next as usize]))
            });
        }
        equations.process.end_state();
    }
    equations
}

/// The open states, with each end component of the `looping` choices as one class.
fn classes(
    process: &Process,
    is_open: &dyn Fn(u32) -> bool,
    looping: Option<Vec<bool>>,
) -> Components {
    match looping.filter(|_| !process.is_chain()) {
        Some(mut looping) => {
            process
                .states()
                .filter(|&state| !is_open(state))
                .for_each(|state| looping[process.choices(state)].fill(false));
            end_components(process, &mut looping)
        }
        None => Components::new(process.state_count()),
    }
    .with_singletons(process.states().filter(|&state| is_open(state)))
}

fn with_policy(
    predecessors: &Predecessors<'_>,
    until: &Until,
    values: Vec<Bounds>,
    outcome: &dyn Fn(&Branch) -> (Bounds, Option<u32>),
    seeks_goal: bool,
    query: Query<'_>,
) -> Solved {
    let process = predecessors.process;
    if process.is_chain() {
        return values.into();
    }
    let worth = |branch: &Branch| {
        let (reward, next) = outcome(branch);
        reward.low + next.map_or(0.0, |next| values[next as usize].low)
    };
    let goes_on = until.goes_on();
    let ends =
        seeks_goal.then(|| process.choices_with(|branch| until.is_goal[branch.label as usize]));
    Solved { policy: best_choices(predecessors, &worth, ends, query), values, goes_on }
}

/// Without `needs_all`, only state 0 is sure to get a precise value.
pub fn until_probability(
    process: &Process,
    until: &Until,
    needs_all: bool,
    query: Query<'_>,
) -> Solved {
    let goes_on = until.goes_on();
    let is_reached = process.reached(&goes_on);
    let predecessors = Predecessors::new(process, &goes_on);
    let optimum = if until.is_negated { query.optimum.opposite() } else { query.optimum };
    let Certain { never, surely } = certain_states(&predecessors, until, optimum);
    let known = |state: u32| {
        (never[state as usize] || surely[state as usize])
            .then(|| until.value(surely[state as usize]))
    };
    let outcome = |&Branch { target, label, .. }: &Branch| match known(target) {
        _ if !goes_on[label as usize] => (until.value(until.is_goal[label as usize]), None),
        Some(value) => (value, None),
        None => (Bounds::ZERO, Some(target)),
    };
    // An adversary who shuns the goal would stay in an end component, whose states are thus known.
    let looping = (optimum == Optimum::Max).then(|| {
        let ends = process.choices_with(|branch| outcome(branch).1.is_none());
        ends.into_iter().map(|ends| !ends).collect()
    });
    let classes = classes(
        process,
        &|state| known(state).is_none() && (needs_all || is_reached[state as usize]),
        looping,
    );
    let equations = collapsed(process, &classes, &vec![true; process.choice_count()], &outcome);
    let found = solve(&equations, Some(classes.component_of[0]).filter(|_| !needs_all), 1.0, query);
    let value = |state: u32| {
        let solved = found.get(classes.component_of[state as usize] as usize).copied();
        known(state).or(solved).unwrap_or(Bounds::PROBABILITY)
    };
    with_policy(
        &predecessors,
        until,
        process.states().map(value).collect(),
        &outcome,
        optimum == Optimum::Max,
        query,
    )
}

/// The expected time until a branch with a label in `is_goal`. It is infinite where that may never come.
pub fn expected_time(process: &Process, is_goal: Vec<bool>, query: Query<'_>) -> Solved {
    let until = Until { holds: vec![true; is_goal.len()], is_goal, is_negated: false };
    let predecessors = Predecessors::new(process, &until.goes_on());
    let is_finite = certain_states(&predecessors, &until, query.optimum.opposite()).surely;
    let infinite = Bounds::exactly(f64::INFINITY);
    if !is_finite[0] {
        return vec![infinite].into();
    }
    let outcome = |&Branch { target, label, .. }: &Branch| match until.is_goal[label as usize] {
        true => (Bounds::ZERO, None),
        false => (Bounds::exactly(process.durations[label as usize]), Some(target)),
    };
    let strays = process
        .choices_with(|branch| outcome(branch).1.is_some_and(|next| !is_finite[next as usize]));
    let is_allowed = Vec::from_iter(
        (0..strays.len())
            .map(|choice| !strays[choice] && is_finite[predecessors.owner(choice) as usize]),
    );
    let looping = (query.optimum == Optimum::Min).then(|| {
        let ends =
            process.choices_with(|branch| outcome(branch) != (Bounds::ZERO, Some(branch.target)));
        ends.iter().zip(&is_allowed).map(|(&ends, &is_allowed)| is_allowed && !ends).collect()
    });
    let is_reached = process.reached(&until.goes_on());
    let classes =
        classes(process, &|state| is_finite[state as usize] && is_reached[state as usize], looping);
    let found = solve(
        &collapsed(process, &classes, &is_allowed, &outcome),
        Some(classes.component_of[0]),
        f64::INFINITY,
        query,
    );
    let values = classes
        .component_of
        .iter()
        .map(|&class| found.get(class as usize).copied().unwrap_or(infinite));
    with_policy(
        &predecessors,
        &until,
        values.collect(),
        &outcome,
        query.optimum == Optimum::Min,
        query,
    )
}
