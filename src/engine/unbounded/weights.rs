//! A quick test that a net is bounded from every initial marking. It is if the places have positive
//! weights such that no transition raises the weighted sum of the tokens.
//!
//! The weights are sought by relaxation: a transition that raises the sum has the weight of its
//! lightest input raised. That may fail though there are such weights, which costs only time.

use crate::model::FiringRule;

const MOST_ROUNDS: usize = 200;
const MOST_VISITS: usize = 4_000_000;
const GREATEST_WEIGHT: i128 = 1 << 40;

/// A reset adds at most what it puts back.
fn effects(rule: &FiringRule) -> impl Iterator<Item = (usize, i128)> {
    rule.changes.iter().chain(&rule.resets).map(|&(place, change)| (place, change.into()))
}

pub fn is_structurally_bounded(rules: &[FiringRule], places: usize) -> bool {
    let mut weights = vec![1; places];
    let visits_per_round = 1 + rules.iter().map(|rule| 1 + rule.changes.len()).sum::<usize>();
    for _ in 0..MOST_ROUNDS.min(4 + MOST_VISITS / visits_per_round) {
        let mut is_settled = true;
        for rule in rules {
            let gain: i128 = effects(rule).map(|(place, change)| weights[place] * change).sum();
            if gain <= 0 {
                continue;
            }
            let inputs = effects(rule).filter(|&(_, change)| change < 0);
            let Some((place, change)) = inputs.min_by_key(|&(place, _)| weights[place]) else {
                return false;
            };
            weights[place] += (gain - change - 1) / -change;
            if weights[place] > GREATEST_WEIGHT {
                return false;
            }
            is_settled = false;
        }
        if is_settled {
            return true;
        }
    }
    false
}
