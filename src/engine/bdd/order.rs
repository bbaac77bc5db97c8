//! Chooses a static variable order from a system's dependency graph.
//!
//! A BDD is small if little information crosses any cut of its order. So:
//!
//! 1. Hubs, the variables that very many others depend on, go on top. Each value of a hub then
//!    selects a simple function of the rest.
//! 2. The other variables get a linear arrangement in which few edges cross any cut. Three
//!    heuristics each propose one, and the cheapest is taken.
//! 3. The arrangement is oriented so that a variable tends to lie above those that it reads, because
//!    saturation reaches a fixpoint on the lower levels first.
//!
//! The order affects only time and memory, never a verdict.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::data_flow;
use super::dependencies::{DependencyGraph, OrderedBit, VertexIndex};
use super::net_length::with_short_nets;
use crate::base::cancellation::{checkpoint, enforcing};
use crate::base::limits::{Limits, Result};
use crate::system::System;

/// Every unit exactly once, the top level first, in blocks that dynamic reordering keeps together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Order {
    pub blocks: Vec<Vec<OrderedBit>>,
}

#[derive(Clone, Debug)]
pub enum Arrangement {
    /// From the dependency graph.
    Structural,
    /// The same hubs on top, and the other variables in the reverse of the structural order.
    Reversed,
    /// The state variables in the order of their declaration.
    Declared,
    /// The same, with no bits interleaved. A long array that is compared element by element needs that.
    Sequential,
    /// Variables that are copied or compared are interleaved, however narrow they are, and each
    /// variable tends to lie below those that it reads. Sifting moves single bits.
    DataFlow,
    Given(Order),
}

pub fn choose_order(system: &System, arrangement: &Arrangement, limits: &Limits) -> Result<Order> {
    if let Arrangement::Given(order) = arrangement {
        return Ok(order.clone());
    }
    enforcing(&limits.unpaced(), || arrange(system, arrangement, limits))?
}

fn arrange(system: &System, arrangement: &Arrangement, limits: &Limits) -> Result<Order> {
    let aligned = match arrangement {
        Arrangement::Sequential => &Vec::new(),
        Arrangement::DataFlow => &data_flow::groups(system),
        _ => &system.order_hints.aligned,
    };
    let graph = DependencyGraph::of(system, aligned, limits)?;
    let mut hubs = hubs(&graph);
    if let Arrangement::Structural | Arrangement::Reversed = arrangement {
        hubs.retain(|hub| !graph.subscripts.contains(hub));
        hubs.splice(..0, graph.subscripts.iter().copied());
    }
    let mut arranged = match arrangement {
        Arrangement::Declared | Arrangement::Sequential => {
            hubs.retain(|&hub| hub >= graph.first_input);
            (0..graph.len()).collect()
        }
        _ => best_arrangement(&graph, &hubs),
    };
    if let Arrangement::Reversed | Arrangement::DataFlow = arrangement {
        arranged.reverse();
    }
    let vertices = with_inputs(&graph, hubs, arranged);
    let blocks = |vertices: Vec<VertexIndex>| {
        vertices.into_iter().flat_map(|vertex| graph.blocks[vertex].clone())
    };
    let blocks = match arrangement {
        Arrangement::DataFlow => {
            blocks(with_short_nets(&graph, vertices)).flatten().map(|bit| vec![bit]).collect()
        }
        _ => blocks(vertices).collect(),
    };
    Ok(Order { blocks })
}

fn best_arrangement(graph: &DependencyGraph, hubs: &[VertexIndex]) -> Vec<VertexIndex> {
    let mut members: Vec<bool> =
        (0..graph.len()).map(|vertex| !is_private_input(graph, vertex)).collect();
    hubs.iter().for_each(|&hub| members[hub] = false);
    let subgraph = Subgraph { graph, members: &members };
    // Components that are connected only through a hub follow the order in which the hub reads them.
    let read_by_hubs = hubs.iter().flat_map(|&hub| subgraph.dependencies(hub));
    let candidates = [
        subgraph.by_narrow_cuts(read_by_hubs.chain(subgraph.members())),
        subgraph.members().collect(),
        subgraph.topological(),
    ]
    .map(|candidate| subgraph.oriented(candidate));
    candidates
        .into_iter()
        .min_by_key(|candidate| (subgraph.cut_cost(candidate), subgraph.readers_below(candidate)))
        .unwrap_or_default()
}

/// Whether `vertex` is an input that at most one state variable is connected to.
fn is_private_input(graph: &DependencyGraph, vertex: VertexIndex) -> bool {
    let readers = graph.neighbours[vertex].iter().filter(|&&other| other < graph.first_input);
    vertex >= graph.first_input && readers.count() <= 1
}

/// The vertices whose degree is at least a quarter of the state variables and more than twice the
/// median. Inputs come first, and then higher degrees.
fn hubs(graph: &DependencyGraph) -> Vec<VertexIndex> {
    let shared: Vec<bool> =
        (0..graph.len()).map(|vertex| !is_private_input(graph, vertex)).collect();
    let degree = |vertex: VertexIndex| {
        graph.neighbours[vertex].iter().filter(|&&other| shared[other]).count()
    };
    let mut degrees: Vec<usize> = (0..graph.first_input).map(degree).collect();
    degrees.sort_unstable();
    let median = degrees.get(degrees.len() / 2).copied().unwrap_or_default();
    let least_degree = (2 * median + 2).max(degrees.len() / 4);
    let mut hubs: Vec<VertexIndex> = (0..graph.len())
        .filter(|&vertex| shared[vertex] && degree(vertex) >= least_degree)
        .collect();
    hubs.sort_by_cached_key(|&hub| (hub < graph.first_input, Reverse(degree(hub))));
    hubs
}

/// Puts each input that is not a hub directly above the first variable that reads it.
fn with_inputs(
    graph: &DependencyGraph,
    hubs: Vec<VertexIndex>,
    arranged: Vec<VertexIndex>,
) -> Vec<VertexIndex> {
    let mut is_placed = vec![false; graph.len()];
    let mut order = Vec::new();
    let states = arranged.into_iter().filter(|&vertex| vertex < graph.first_input);
    for vertex in hubs.into_iter().chain(states).chain(graph.first_input..graph.len()) {
        let inputs = graph.reads[vertex]
            .iter()
            .copied()
            .filter(|&dependency| dependency >= graph.first_input);
        order.extend(
            inputs
                .chain([vertex])
                .filter(|&vertex| !std::mem::replace(&mut is_placed[vertex], true)),
        );
    }
    order
}

/// The vertices to arrange: all but the hubs and the private inputs.
struct Subgraph<'a> {
    graph: &'a DependencyGraph,
    members: &'a [bool],
}

impl Subgraph<'_> {
    fn members(&self) -> impl Iterator<Item = VertexIndex> {
        (0..self.graph.len()).filter(|&vertex| self.members[vertex])
    }

    fn neighbours(&self, vertex: VertexIndex) -> impl Iterator<Item = VertexIndex> {
        checkpoint(0);
        self.graph.neighbours[vertex].iter().copied().filter(|&other| self.members[other])
    }

    fn dependencies(&self, vertex: VertexIndex) -> impl Iterator<Item = VertexIndex> {
        self.graph.reads[vertex].iter().copied().filter(|&other| self.members[other])
    }

    fn positions(&self, order: &[VertexIndex]) -> Vec<usize> {
        let mut positions = vec![0; self.graph.len()];
        order.iter().enumerate().for_each(|(position, &vertex)| positions[vertex] = position);
        positions
    }

    /// The sum, over all cuts, of the squared number of edges that cross the cut.
    fn cut_cost(&self, order: &[VertexIndex]) -> u128 {
        let positions = self.positions(order);
        let mut crossing = 0i64;
        let cost_after = |&vertex: &VertexIndex| {
            crossing += self
                .neighbours(vertex)
                .map(|other| if positions[other] > positions[vertex] { 1 } else { -1 })
                .sum::<i64>();
            (crossing as u128).pow(2)
        };
        order.iter().map(cost_after).sum()
    }

    /// How many dependencies have the reader below the variable that it reads.
    fn readers_below(&self, order: &[VertexIndex]) -> usize {
        let positions = self.positions(order);
        order
            .iter()
            .map(|&vertex| {
                self.dependencies(vertex)
                    .filter(|&dependency| positions[dependency] < positions[vertex])
                    .count()
            })
            .sum()
    }

    fn oriented(&self, order: Vec<VertexIndex>) -> Vec<VertexIndex> {
        let reversed: Vec<VertexIndex> = order.iter().rev().copied().collect();
        if self.readers_below(&reversed) < self.readers_below(&order) { reversed } else { order }
    }

    /// A depth-first postorder: each vertex comes after those that it reads, as far as cycles allow.
    fn topological(&self) -> Vec<VertexIndex> {
        let mut is_seen = vec![false; self.graph.len()];
        let mut order = Vec::new();
        let mut readers = vec![0; self.graph.len()];
        self.members()
            .flat_map(|vertex| self.dependencies(vertex))
            .for_each(|dependency| readers[dependency] += 1);
        let mut roots: Vec<VertexIndex> = self.members().collect();
        roots.sort_by_key(|&vertex| Reverse((readers[vertex], vertex)));
        let mut pending: Vec<(VertexIndex, bool)> =
            roots.into_iter().map(|root| (root, false)).collect();
        while let Some((vertex, is_expanded)) = pending.pop() {
            if is_expanded {
                order.push(vertex);
            } else if !std::mem::replace(&mut is_seen[vertex], true) {
                pending.push((vertex, true));
                pending.extend(self.dependencies(vertex).map(|dependency| (dependency, false)));
            }
        }
        order
    }

    /// Grows each connected component greedily from a pseudo-peripheral vertex. The next vertex is the
    /// one that widens the cut least; a tie goes to the one whose neighbour was placed last.
    fn by_narrow_cuts(&self, seeds: impl Iterator<Item = VertexIndex>) -> Vec<VertexIndex> {
        let mut gain: Vec<i64> =
            (0..self.graph.len()).map(|vertex| -(self.neighbours(vertex).count() as i64)).collect();
        let mut is_placed = vec![false; self.graph.len()];
        let mut visited_by = vec![usize::MAX; self.graph.len()];
        let mut order = Vec::new();
        for seed in seeds {
            if is_placed[seed] {
                continue;
            }
            let far = self.farthest(seed, &mut visited_by, 2 * seed);
            let mut candidates = BinaryHeap::from([(
                0,
                0,
                Reverse(self.farthest(far, &mut visited_by, 2 * seed + 1)),
            )]);
            while let Some((_, _, Reverse(vertex))) = candidates.pop() {
                if std::mem::replace(&mut is_placed[vertex], true) {
                    continue;
                }
                order.push(vertex);
                for other in self.neighbours(vertex).filter(|&other| !is_placed[other]) {
                    gain[other] += 2;
                    candidates.push((gain[other], order.len(), Reverse(other)));
                }
            }
        }
        order
    }

    /// A vertex of least degree among those farthest from `start`, by breadth-first search. The visited
    /// vertices are marked with `search`, so that `visited_by` never needs clearing.
    fn farthest(&self, start: VertexIndex, visited_by: &mut [usize], search: usize) -> VertexIndex {
        visited_by[start] = search;
        let mut layer = vec![start];
        loop {
            let around = layer.iter().flat_map(|&vertex| self.neighbours(vertex));
            let next: Vec<VertexIndex> = around
                .filter(|&other| std::mem::replace(&mut visited_by[other], search) != search)
                .collect();
            if next.is_empty() {
                return layer
                    .into_iter()
                    .min_by_key(|&vertex| self.neighbours(vertex).count())
                    .unwrap_or(start);
            }
            layer = next;
        }
    }
}
