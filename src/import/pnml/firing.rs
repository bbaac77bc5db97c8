//! From the arcs of a transition to its firing rule, and the net that consists of such rules.

use super::document::{Element, Result};
use super::labels::{self, ArcKind, MOST_TOKENS};
use super::objects::Objects;
use super::sorts::Sort;
use crate::base::cancellation::checkpoint;
use crate::model::FiringRule;
use crate::model::code::Word;

/// A place/transition net, as it was written or as a coloured net unfolds.
#[derive(Default)]
pub struct FlatNet {
    /// By declared place. Without colours each is the sort of plain tokens.
    pub sorts: Vec<Sort>,
    /// In the order of the declared places, and then of the colours.
    pub places: Vec<FlatPlace>,
    /// In the order of the declared transitions.
    pub transitions: Vec<FlatTransition>,
}

pub struct FlatPlace {
    pub declared: usize,
    pub colour: u64,
    pub tokens: Word,
}

pub struct FlatTransition {
    pub declared: usize,
    /// Each variable with its value.
    pub binding: Vec<(String, String)>,
    pub rule: FiringRule,
}

#[derive(Clone, Copy)]
pub struct WeightedArc {
    pub place: usize,
    pub is_input: bool,
    pub kind: ArcKind,
    pub weight: Word,
}

/// Parallel arcs add up. A read arc only asks that its tokens are there, so another arc may take them.
pub fn firing_rule(transition: Element<'_>, arcs: &mut [WeightedArc]) -> Result<FiringRule> {
    arcs.sort_unstable_by_key(|arc| arc.place);
    let mut rule = FiringRule::default();
    for parallel in arcs.chunk_by(|a, b| a.place == b.place) {
        let (mut taken, mut given, mut read): (Word, Word, Word) = (0, 0, 0);
        let (mut inhibitor, mut is_reset) = (Word::MAX, false);
        for arc in parallel {
            match arc.kind {
                ArcKind::Normal if arc.is_input => taken = taken.saturating_add(arc.weight),
                ArcKind::Normal => given = given.saturating_add(arc.weight),
                ArcKind::Read => read = read.max(arc.weight),
                ArcKind::Inhibitor => inhibitor = inhibitor.min(arc.weight),
                ArcKind::Reset => is_reset = true,
            }
        }
        let (place, needed) = (parallel[0].place, taken.max(read));
        if needed.max(given) > MOST_TOKENS {
            return Err(transition.refusal("its arcs to one place have more than 10^18 tokens"));
        }
        rule.needs.extend((needed > 0).then_some((place, needed)));
        rule.inhibitors.extend((inhibitor < Word::MAX).then_some((place, inhibitor)));
        rule.resets.extend(is_reset.then_some((place, given)));
        rule.changes.extend((!is_reset && given != taken).then_some((place, given - taken)));
    }
    Ok(rule)
}

/// A net without colours keeps all its places and transitions.
pub fn place_transition_net(objects: &Objects<'_>) -> Result<FlatNet> {
    let (mut net, mut capacities) = (FlatNet::default(), Vec::new());
    for (declared, place) in objects.places.iter().enumerate() {
        let tokens = labels::count(place.element, "initialMarking", "initialMarking")?.unwrap_or(0);
        // To PIPE, which writes capacities, 0 means none.
        let capacity =
            labels::count(place.element, "capacity", "capacity")?.filter(|&most| most > 0);
        if capacity.is_some_and(|most| tokens > most) {
            return Err(place
                .element
                .refusal("this place starts with more tokens than its capacity"));
        }
        capacities.push(capacity);
        net.sorts.push(Sort::default());
        net.places.push(FlatPlace { declared, colour: 0, tokens });
    }
    for (declared, (transition, arcs)) in objects.transitions.iter().zip(&objects.arcs).enumerate()
    {
        let mut weighted = Vec::new();
        for arc in arcs {
            let weight = labels::count(arc.element, "inscription", "weight")?.unwrap_or(1);
            if weight == 0 && arc.kind == ArcKind::Inhibitor {
                return Err(arc.element.refusal("an inhibitor arc needs a weight of at least 1"));
            }
            let (place, is_input, kind) = (arc.place, arc.is_input, arc.kind);
            weighted.push(WeightedArc { place, is_input, kind, weight });
        }
        checkpoint(size_of::<FlatTransition>() + size_of_val(&weighted[..]));
        let mut rule = firing_rule(transition.element, &mut weighted)?;
        let overflows = Vec::from_iter(capacity_arcs(&rule, &capacities));
        if !overflows.is_empty() {
            rule = firing_rule(transition.element, &mut [weighted, overflows].concat())?;
        }
        net.transitions.push(FlatTransition { declared, binding: Vec::new(), rule });
    }
    Ok(net)
}

/// Inhibitor arcs that keep `rule` from leaving more tokens on a place than its capacity.
fn capacity_arcs(
    rule: &FiringRule,
    capacities: &[Option<Word>],
) -> impl Iterator<Item = WeightedArc> {
    let added = rule.changes.iter().filter(|change| change.1 > 0);
    let added = added.filter_map(|&(place, change)| Some((place, capacities[place]? - change + 1)));
    let set =
        rule.resets.iter().filter(|reset| capacities[reset.0].is_some_and(|most| reset.1 > most));
    added.chain(set.map(|reset| (reset.0, 0))).map(|(place, weight)| WeightedArc {
        place,
        is_input: true,
        kind: ArcKind::Inhibitor,
        weight,
    })
}
