//! Improves a linear arrangement of a dependency graph by local search.
//!
//! A *net* is a variable with those that read it. A BDD must remember the variable's value across
//! every level that the net spans, and more than that where a reader lies above the variable: it
//! must then remember which values are still possible (McMillan, "Symbolic Model Checking", 1993,
//! section 2.3). Each vertex in turn is moved to where the nets are shortest in all.

use super::dependencies::{DependencyGraph, VertexIndex};
use crate::base::cancellation::checkpoint;

const MOST_PASSES: usize = 4;
/// The search ends after it has looked at this many nets.
const MOST_VISITS: usize = 3_000_000;
/// A wide variable is mostly read through a test, which leaves less than its bits to remember.
const MOST_NET_BITS: usize = 4;
/// What a level between a variable and a reader above it costs, beyond its share of the span.
const UPWARD_COST: i64 = 4;

struct Net {
    /// `None` for the variables of a constraint.
    source: Option<VertexIndex>,
    weight: i64,
    /// Its topmost vertex, and its lowest.
    first: VertexIndex,
    last: VertexIndex,
}

struct Placement {
    order: Vec<VertexIndex>,
    nets: Vec<Net>,
    /// By vertex: its nets in ascending order, and its bits.
    incident: Vec<Vec<usize>>,
    lengths: Vec<i64>,
    visits: usize,
}

pub fn with_short_nets(graph: &DependencyGraph, order: Vec<VertexIndex>) -> Vec<VertexIndex> {
    let mut placement = Placement::new(graph, order);
    for _ in 0..MOST_PASSES {
        let mut gain = 0;
        for vertex in placement.order.clone() {
            if placement.visits < MOST_VISITS {
                checkpoint(0);
                gain += placement.move_to_best(vertex);
            }
        }
        if gain == 0 {
            break;
        }
    }
    placement.order
}

impl Placement {
    fn new(graph: &DependencyGraph, order: Vec<VertexIndex>) -> Placement {
        let mut positions = vec![0; graph.len()];
        order.iter().enumerate().for_each(|(position, &vertex)| positions[vertex] = position);
        let mut readers = vec![Vec::new(); graph.len()];
        for (reader, reads) in graph.reads.iter().enumerate() {
            reads.iter().for_each(|&read| readers[read].push(reader));
        }
        let lengths: Vec<i64> = graph
            .blocks
            .iter()
            .map(|blocks| blocks.iter().map(Vec::len).sum::<usize>() as i64)
            .collect();
        let (mut nets, mut incident) = (Vec::new(), vec![Vec::new(); graph.len()]);
        let mut add = |source: Option<VertexIndex>, weight: usize, pins: &[VertexIndex]| {
            pins.iter().for_each(|&pin| incident[pin].push(nets.len()));
            let by_position = |pin: &VertexIndex| positions[*pin];
            let first = pins.iter().copied().min_by_key(by_position).unwrap_or_default();
            let last = pins.iter().copied().max_by_key(by_position).unwrap_or_default();
            nets.push(Net { source, weight: weight as i64, first, last });
        };
        for (vertex, mut pins) in readers.into_iter().enumerate() {
            let bits = graph.widths[vertex];
            pins.push(vertex);
            add(Some(vertex), bits.min(MOST_NET_BITS), &pins);
        }
        graph.ties.iter().for_each(|tie| add(None, 1, tie));
        Placement { order, nets, incident, lengths, visits: 0 }
    }

    /// Returns the gain.
    fn move_to_best(&mut self, vertex: VertexIndex) -> i64 {
        let mut at = self.order.iter().position(|&other| other == vertex).unwrap_or_default();
        let (mut cost, mut best) = (0, (0, at));
        for end in [0, self.order.len() - 1] {
            while at != end {
                let to = if end > at { at + 1 } else { at - 1 };
                cost += self.swap(at.min(to));
                at = to;
                if cost < best.0 {
                    best = (cost, at);
                }
            }
        }
        (best.1..at).rev().for_each(|upper| _ = self.swap(upper));
        -best.0
    }

    /// Swaps the vertex at `at` with the next one, and returns the change in cost.
    fn swap(&mut self, at: usize) -> i64 {
        let (upper, lower) = (self.order[at], self.order[at + 1]);
        self.order.swap(at, at + 1);
        let (down, up) = (self.lengths[lower], self.lengths[upper]);
        let mut change = 0;
        self.visits += self.incident[upper].len() + self.incident[lower].len();
        // Positions are those of a vertex's middle, and are doubled.
        for (vertex, other, shift) in [(upper, lower, 2 * down), (lower, upper, -2 * up)] {
            for &index in &self.incident[vertex] {
                let net = &mut self.nets[index];
                let reverse = if net.source.is_some() { UPWARD_COST } else { 0 };
                let (mut first, mut last) = (0, 0);
                if self.incident[other].binary_search(&index).is_err() {
                    first = if net.first == vertex { shift } else { 0 };
                    last = if net.last == vertex { shift } else { 0 };
                } else if vertex == upper {
                    if net.first == upper {
                        (net.first, first) = (lower, down - up);
                    }
                    if net.last == lower {
                        (net.last, last) = (upper, down - up);
                    }
                }
                let source = if net.source == Some(vertex) { shift } else { 0 };
                change += net.weight * (last - first + reverse * (source - first));
            }
        }
        change
    }
}
