//! Solves equations one strongly connected component at a time, each after those that it leads to.

use super::bounds::Bounds;
use super::components::strong_components;
use super::decisions::optimal_rewards;
use super::equations::Equations;
use super::iteration::total_rewards;
use super::process::{NONE, Query};

/// The value of each state, which is known to be at most `most`. With a `start`, only those of that and
/// of the states that are entered from another component need to be precise.
pub fn solve(
    equations: &Equations,
    start: Option<u32>,
    most: f64,
    query: Query<'_>,
) -> Vec<Bounds> {
    let process = &equations.process;
    let components = strong_components(process, &vec![true; process.choice_count()], &[true]);
    let (mut positions, mut is_entered) =
        (vec![0; process.state_count()], vec![false; process.state_count()]);
    for (component, members) in (0..).zip(components.iter()) {
        for (position, &state) in (0..).zip(members) {
            positions[state as usize] = position;
            is_entered[state as usize] |= start.is_none_or(|start| state == start);
            for target in process
                .leaving(state)
                .iter()
                .map(|branch| branch.target)
                .filter(|&target| target != NONE)
            {
                is_entered[target as usize] |=
                    components.component_of[target as usize] != component;
            }
        }
    }
    let cyclic = components.iter().filter(|members| members.len() > 1).count();
    let query = Query { precision: query.precision / cyclic.max(1) as f64, ..query };
    let possible = Bounds { low: 0.0, high: most };
    let mut values = vec![possible; process.state_count()];
    for (component, members) in components.iter().enumerate() {
        if let [state] = *members {
            values[state as usize] =
                equations.value_of_state(state, &values, query.optimum).within(possible);
            continue;
        }
        let part = equations.of_component(&components, component, &positions, &values);
        let wanted = (0..).zip(members).filter(|(_, state)| is_entered[**state as usize]);
        let wanted = Vec::from_iter(wanted.map(|pair| pair.0));
        let found = match part.process.is_chain() {
            true => total_rewards(&part, &wanted, query),
            false => optimal_rewards(&part, &wanted, query),
        };
        members
            .iter()
            .zip(found)
            .for_each(|(&state, value)| values[state as usize] = value.within(possible));
    }
    values
}
