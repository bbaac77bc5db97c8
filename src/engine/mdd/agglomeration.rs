//! Structural reductions of a place/transition net that keep its number of markings (Berthomieu,
//! Le Botlan and Dal Zilio, 2018), or its dead markings (Berthelot, 1987).
//!
//! Each rule removes places. For counting, a remaining place then has a [`Multiplicity`]: how many
//! markings of the removed places each number of its tokens stands for.

use std::collections::BTreeMap;

use num_bigint::BigUint;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::model::Net;
use crate::model::code::Word;

/// Nets nest less deeply than this, and each round reads the whole net.
const MOST_ROUNDS: usize = 300;
/// No rule is applied to a net with larger numbers, so that none overflows.
const MOST_TOKENS: Word = 1 << 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Preserving {
    Count,
    DeadMarkings,
}

/// By place, a number of tokens that is not 0.
pub type Tokens = BTreeMap<usize, Word>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transition {
    pub takes: Tokens,
    pub puts: Tokens,
}

#[derive(Default)]
pub enum Multiplicity {
    #[default]
    One,
    /// The tokens are spread over these parts in any way.
    Spread(Vec<Multiplicity>),
    /// The second part always has so many tokens more than the first.
    Paired(Box<[Multiplicity; 2]>, usize),
}

impl Multiplicity {
    /// For each number of tokens up to `most`.
    pub fn table(&self, most: usize) -> Vec<BigUint> {
        checkpoint(2 * size_of::<BigUint>() * most);
        let spread = |mut table: Vec<BigUint>, part: &Multiplicity| {
            if let Multiplicity::One = part {
                for tokens in 1..=most {
                    let sum = &table[tokens] + &table[tokens - 1];
                    checkpoint((sum.bits() / 8 - table[tokens].bits() / 8) as usize);
                    table[tokens] = sum;
                }
                return table;
            }
            let own = deeper(|| part.table(most));
            let ways = |tokens: usize| {
                let splits = (0..=tokens).inspect(|_| checkpoint(0));
                let ways: BigUint = splits.map(|share| &own[share] * &table[tokens - share]).sum();
                checkpoint(ways.bits() as usize / 8);
                ways
            };
            (0..=most).map(ways).collect()
        };
        match self {
            Multiplicity::One => vec![1u8.into(); most + 1],
            Multiplicity::Spread(parts) => {
                parts[1..].iter().fold(deeper(|| parts[0].table(most)), spread)
            }
            Multiplicity::Paired(parts, excess) => {
                let (first, second) =
                    deeper(|| (parts[0].table(most), parts[1].table(most + excess)));
                first.iter().zip(&second[*excess..]).map(|(a, b)| a * b).collect()
            }
        }
    }
}

pub struct Place {
    pub tokens: Word,
    pub multiplicity: Multiplicity,
}

pub struct ReducedNet {
    /// A place that is in no transition keeps its tokens.
    pub places: BTreeMap<usize, Place>,
    pub transitions: Vec<Transition>,
    preserving: Preserving,
}

impl Transition {
    fn gain(&self, place: usize) -> Word {
        self.puts.get(&place).unwrap_or(&0) - self.takes.get(&place).unwrap_or(&0)
    }

    pub fn gains(&self) -> impl Iterator<Item = (usize, Word)> {
        let only_put = self.puts.keys().filter(|place| !self.takes.contains_key(place));
        let gains = self.takes.keys().chain(only_put).map(|&place| (place, self.gain(place)));
        gains.filter(|gain| gain.1 != 0)
    }

    /// The source and the target, if it only moves one token.
    fn as_move(&self) -> Option<[usize; 2]> {
        Some([only_token(&self.takes)?, only_token(&self.puts)?]).filter(|[from, to]| from != to)
    }
}

fn only_token(tokens: &Tokens) -> Option<usize> {
    tokens
        .first_key_value()
        .filter(|first| tokens.len() == 1 && *first.1 == 1)
        .map(|first| *first.0)
}

impl ReducedNet {
    /// `None` for a net with inhibitor arcs, reset arcs or very large numbers. It calls [`checkpoint`].
    pub fn new(net: &Net, marking: &[Word], preserving: Preserving) -> Option<ReducedNet> {
        let mut transitions = Vec::new();
        for rule in &net.rules {
            (rule.inhibitors.is_empty() && rule.resets.is_empty()).then_some(())?;
            let takes = Tokens::from_iter(rule.needs.iter().copied().filter(|need| need.1 > 0));
            let mut puts = takes.clone();
            rule.changes
                .iter()
                .for_each(|&(place, change)| *puts.entry(place).or_default() += change);
            puts.retain(|_, tokens| *tokens != 0);
            transitions.push(Transition { takes, puts });
        }
        let place = |&tokens: &Word| Place { tokens, multiplicity: Multiplicity::One };
        let places = marking.iter().map(place).enumerate().collect();
        let mut reduced = ReducedNet { places, transitions, preserving };
        let third_rule = match preserving {
            Preserving::Count => ReducedNet::merge_chains,
            Preserving::DeadMarkings => ReducedNet::fire_eagerly,
        };
        let rules = [ReducedNet::merge_cycles, ReducedNet::remove_twins, third_rule];
        let mut idle_rules = 0;
        for rule in rules.iter().cycle().take(rules.len() * MOST_ROUNDS) {
            reduced.tidy()?;
            let size = (reduced.places.len(), reduced.transitions.len());
            if idle_rules == rules.len() {
                break;
            }
            rule(&mut reduced);
            let is_idle = size == (reduced.places.len(), reduced.transitions.len());
            idle_rules = if is_idle { idle_rules + 1 } else { 0 };
        }
        reduced.tidy().map(|()| reduced)
    }

    /// Takes constant places out of the transitions, and drops the transitions that add nothing.
    fn tidy(&mut self) -> Option<()> {
        let gains = self.transitions.iter().flat_map(Transition::gains);
        let changing = Tokens::from_iter(gains.inspect(|_| checkpoint(0)));
        let is_constant = |place: &usize| !changing.contains_key(place);
        let is_short = |(place, &tokens): (&usize, &Word)| {
            is_constant(place) && self.places[place].tokens < tokens
        };
        self.transitions.retain(|transition| !transition.takes.iter().any(is_short));
        for tokens in self.transitions.iter_mut().flat_map(|own| [&mut own.takes, &mut own.puts]) {
            checkpoint(0);
            tokens.retain(|place, _| !is_constant(place));
            tokens.values().all(|&count| count <= MOST_TOKENS).then_some(())?;
        }
        self.transitions
            .retain(|own| own.takes != own.puts || self.preserving == Preserving::DeadMarkings);
        self.transitions.sort_unstable();
        self.transitions.dedup();
        self.places.values().all(|place| place.tokens <= MOST_TOKENS).then_some(())
    }

    /// Makes each group one place, which has the tokens of all.
    fn merge(&mut self, groups: Vec<Vec<usize>>) {
        let mut merged_into = BTreeMap::new();
        for group in groups {
            merged_into.extend(group.iter().map(|&place| (place, group[0])));
            let (mut tokens, mut parts) = (0, Vec::new());
            for place in group.iter().filter_map(|place| self.places.remove(place)) {
                tokens += place.tokens;
                match place.multiplicity {
                    Multiplicity::Spread(inner) => parts.extend(inner),
                    part => parts.push(part),
                }
            }
            // Plain places cost least to add to a table, so the others come first.
            parts.sort_by_key(|part| matches!(part, Multiplicity::One));
            self.places
                .insert(group[0], Place { tokens, multiplicity: Multiplicity::Spread(parts) });
        }
        for tokens in self.transitions.iter_mut().flat_map(|own| [&mut own.takes, &mut own.puts]) {
            for (place, count) in std::mem::take(tokens) {
                *tokens.entry(*merged_into.get(&place).unwrap_or(&place)).or_default() += count;
            }
        }
    }

    /// Tokens move freely among the places of a cycle of moves. A dead marking has none there, and
    /// the moves stay as transitions that say so.
    fn merge_cycles(&mut self) {
        let moves = self.transitions.iter().filter_map(Transition::as_move);
        let graph = DiGraphMap::<usize, ()>::from_edges(moves.map(|[from, to]| (from, to)));
        self.merge(kosaraju_scc(&graph).into_iter().filter(|cycle| cycle.len() > 1).collect());
    }

    /// A move into an empty place that nothing else fills can be put off until its token is needed.
    fn merge_chains(&mut self) {
        let mut producers: BTreeMap<usize, usize> = BTreeMap::new();
        for &place in self.transitions.iter().flat_map(|transition| transition.puts.keys()) {
            *producers.entry(place).or_default() += 1;
        }
        let moves = self.transitions.iter().filter_map(Transition::as_move);
        let links = moves.filter(|[_, to]| producers[to] == 1 && self.places[to].tokens == 0);
        // Each place has at most one link into it, so a component is a tree, or is never marked.
        let both_ways = links.flat_map(|[from, to]| [(from, to), (to, from)]);
        self.merge(kosaraju_scc(&DiGraphMap::<usize, ()>::from_edges(both_ways)));
    }

    /// Of two places that every transition changes alike, the fuller is redundant unless some
    /// transition needs more of it.
    fn remove_twins(&mut self) {
        let mut gains: BTreeMap<usize, Vec<(usize, Word)>> = BTreeMap::new();
        let mut takers: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (number, transition) in self.transitions.iter().enumerate() {
            transition
                .gains()
                .for_each(|(place, gain)| gains.entry(place).or_default().push((number, gain)));
            transition
                .takes
                .keys()
                .for_each(|&place| takers.entry(place).or_default().push(number));
        }
        let by_gains =
            gains.iter().map(|(place, gains)| (gains, self.places[place].tokens, *place));
        let mut by_gains = Vec::from_iter(by_gains);
        by_gains.sort_unstable();
        for alike in by_gains.chunk_by(|a, b| a.0 == b.0) {
            let (_, least, kept) = alike[0];
            for &(_, tokens, twin) in &alike[1..] {
                let needs = |number: usize, place: usize| {
                    *self.transitions[number].takes.get(&place).unwrap_or(&0)
                };
                let is_implied =
                    |&number: &usize| needs(number, twin) <= needs(number, kept) + tokens - least;
                if takers.get(&twin).into_iter().flatten().all(is_implied)
                    && let Some(removed) = self.places.remove(&twin)
                    && let Some(place) = self.places.get_mut(&kept)
                {
                    let parts = [std::mem::take(&mut place.multiplicity), removed.multiplicity];
                    if !matches!(parts, [Multiplicity::One, Multiplicity::One]) {
                        place.multiplicity =
                            Multiplicity::Paired(Box::new(parts), (tokens - least) as usize);
                    }
                }
            }
        }
        for tokens in self.transitions.iter_mut().flat_map(|own| [&mut own.takes, &mut own.puts]) {
            tokens.retain(|place, _| self.places.contains_key(place));
        }
    }

    /// A transition that takes one token from a place that nothing else takes from stays enabled until
    /// it fires. So it can fire at once, and the place is never marked.
    fn fire_eagerly(&mut self) {
        let is_idle_loop =
            |own: &Transition| own.takes == own.puts && only_token(&own.takes).is_some();
        let mut takers: BTreeMap<usize, Vec<&Transition>> = BTreeMap::new();
        for transition in self.transitions.iter().filter(|own| !is_idle_loop(own)) {
            transition
                .takes
                .keys()
                .for_each(|&place| takers.entry(place).or_default().push(transition));
        }
        // In one round no place is both removed and filled by a removed transition.
        let (mut outputs, mut filled) = (BTreeMap::<usize, Tokens>::new(), Tokens::new());
        for (place, takers) in takers {
            if let [Transition { takes, puts }] = takers[..]
                && only_token(takes).is_some()
                && !filled.contains_key(&place)
                && puts.keys().all(|target| *target != place && !outputs.contains_key(target))
            {
                filled.extend(puts);
                outputs.insert(place, puts.clone());
            }
        }
        let fired = |tokens: Tokens| {
            let mut after = Tokens::new();
            for (place, count) in tokens {
                let kept = Tokens::from([(place, 1)]);
                for (&target, &each) in outputs.get(&place).unwrap_or(&kept) {
                    let total = after.entry(target).or_default();
                    *total = total.saturating_add(count * each);
                }
            }
            after
        };
        self.transitions.retain(|own| own.takes.keys().all(|place| !outputs.contains_key(place)));
        self.transitions.iter_mut().for_each(|own| own.puts = fired(std::mem::take(&mut own.puts)));
        let marking = fired(self.places.iter().map(|(&place, own)| (place, own.tokens)).collect());
        self.places.retain(|place, _| !outputs.contains_key(place));
        self.places.iter_mut().for_each(|(place, own)| own.tokens = marking[place]);
    }
}
