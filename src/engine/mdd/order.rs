//! Variable orders for saturation, from what the events read and write.
//!
//! No heuristic is best for all models, and the best is often a hundred times as fast as the second.
//! So several race. An order affects only time and memory, never a verdict.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::flows::Flows;
use super::hypergraph::{Hyperedge, Hypergraph, positions_in, span};
use crate::base::cancellation::checkpoint;
use crate::system::events::EventSystem;

const WEIGHT_OF_AN_EVENT: usize = 512;
/// Arrangements are random. So many are compared, or fewer if there are many variables in all supports.
const MOST_ATTEMPTS: usize = 6;
const ENTRIES_OF_ALL_ATTEMPTS: usize = 12_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Heuristic {
    /// Short spans for the events and for the flows, and above all for events with few variables.
    Balanced,
    /// Short spans for the events.
    Events,
    /// Short spans above all for the flows, and upside down, so that the events begin high.
    Flows,
    Declared,
    #[cfg(test)]
    Shuffled(u64),
}

impl Heuristic {
    pub const ALL: [Heuristic; 4] =
        [Heuristic::Balanced, Heuristic::Events, Heuristic::Flows, Heuristic::Declared];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The vertices are positions in `variables`.
struct Dependencies {
    /// Those that are not constant.
    variables: Vec<usize>,
    /// What each event reads or writes, without repeats.
    supports: Vec<Vec<usize>>,
}

impl Dependencies {
    fn of(system: &EventSystem) -> Dependencies {
        let mut varies = Vec::from_iter(system.initial.iter().map(|starts| starts.len() > 1));
        let commands = system.events.iter().map(|event| &event.command);
        let commands = commands.filter(|command| !command.updates.is_empty());
        commands.clone().flat_map(|command| &command.updates).for_each(|set| varies[set.0] = true);
        let variables = Vec::from_iter((0..varies.len()).filter(|&variable| varies[variable]));
        let mut supports = Vec::new();
        for command in commands {
            let terms = command.updates.iter().map(|update| update.1).chain([command.guard]);
            let written = command.updates.iter().map(|update| update.0);
            let touched = system.terms.variables_in(terms).into_iter().chain(written);
            let vertices = touched.filter_map(|variable| variables.binary_search(&variable).ok());
            let support = supports.push_mut(Vec::from_iter(vertices));
            support.iter().for_each(|_| checkpoint(size_of::<usize>()));
            support.sort_unstable();
            support.dedup();
        }
        supports.retain(|support| support.len() > 1);
        supports.sort_unstable();
        supports.dedup();
        Dependencies { variables, supports }
    }

    fn hypergraph(&self, flows: &Flows, heuristic: Heuristic) -> Hypergraph {
        let of_event = |vertices: &Vec<usize>| {
            let pairs = if heuristic == Heuristic::Balanced { vertices.len() - 1 } else { 2 };
            let weight = (WEIGHT_OF_AN_EVENT / pairs).max(1) as i64;
            Hyperedge { vertices: vertices.clone(), weight }
        };
        let share = if heuristic == Heuristic::Flows { 8 } else { 1 };
        let of_all = share * WEIGHT_OF_AN_EVENT / 2 * self.supports.len();
        let weight = (of_all / flows.supports().count().max(1)) as i64;
        let of_flows = flows.supports().map(|vertices| Hyperedge { vertices, weight });
        let edges = self.supports.iter().map(of_event).chain(of_flows).collect();
        Hypergraph::new(vec![1; self.variables.len()], edges)
    }

    /// The best of a few arrangements: the one whose cuts have the least sum of squares.
    fn arranged(&self, flows: &Flows, heuristic: Heuristic) -> Vec<usize> {
        let graph = self.hypergraph(flows, heuristic);
        let entries = self.supports.iter().map(Vec::len).sum::<usize>() + 4 * self.variables.len();
        let attempts = (ENTRIES_OF_ALL_ATTEMPTS / entries.max(1)).clamp(1, MOST_ATTEMPTS);
        let random = &mut ChaCha8Rng::seed_from_u64((heuristic == Heuristic::Flows).into());
        let attempt = |_| {
            let mut order = graph.arrangement(random);
            let mut cuts = graph.cuts(&order);
            for _ in 0..if flows.supports().next().is_some() { attempts.min(2) } else { 0 } {
                let graph = self.hypergraph(&flows.shortest(&positions_in(&order)), heuristic);
                order = graph.improved(order);
                cuts = graph.cuts(&order);
            }
            (cuts.iter().map(|&cut| i128::from(cut).pow(2)).sum::<i128>(), order)
        };
        (0..attempts).map(attempt).min().unwrap_or_default().1
    }

    /// Whether the events begin lower in `order` than in its reverse, which suits saturation.
    fn begins_low(&self, order: &[usize]) -> bool {
        let positions = positions_in(order);
        let spans =
            self.supports.iter().map(|support| span(support.iter().map(|&at| positions[at])));
        let (above, below) = spans.fold((0, 0), |(above, below), [top, bottom]| {
            (above + top, below + order.len() - 1 - bottom)
        });
        above >= below
    }
}

/// The variables that are not constant, the top level first. It calls [`checkpoint`].
pub fn choose_order(system: &EventSystem, heuristic: Heuristic) -> Vec<usize> {
    let dependencies = Dependencies::of(system);
    let mut order = Vec::from_iter(0..dependencies.variables.len());
    match heuristic {
        Heuristic::Declared => {}
        Heuristic::Events => order = dependencies.arranged(&Flows::default(), heuristic),
        Heuristic::Balanced | Heuristic::Flows => {
            order = dependencies.arranged(&Flows::of(system, &dependencies.variables), heuristic)
        }
        #[cfg(test)]
        Heuristic::Shuffled(seed) => {
            rand::seq::SliceRandom::shuffle(&mut order[..], &mut ChaCha8Rng::seed_from_u64(seed))
        }
    }
    if dependencies.begins_low(&order) == (heuristic == Heuristic::Flows) {
        order.reverse();
    }
    order.into_iter().map(|vertex| dependencies.variables[vertex]).collect()
}
