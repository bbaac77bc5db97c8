//! The variable order, from the system's structure alone.
//!
//! Hubs go on top, where each of their values selects a simple function of the rest. The others are
//! lined up so that few connections cross any cut. Listeners stand above what they hear, because
//! saturation exhausts the lower variables first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::structure::{Structure, Vertex};
use crate::base::limits::{Limits, Result};
use crate::system::System;

/// A bit of the state, with its next value and copies beside it, or a bit of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    State(usize),
    Input(usize),
}

/// Every unit once, top first, in blocks that reordering keeps together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Order {
    pub blocks: Vec<Vec<Unit>>,
}

#[derive(Clone, Debug)]
pub enum Arrangement {
    Structural,
    /// The same hubs, above the same line turned over.
    Reversed,
    Declared,
    Given(Order),
}

pub fn choose_order(system: &System, arrangement: &Arrangement, limits: &Limits) -> Result<Order> {
    if let Arrangement::Given(order) = arrangement {
        return Ok(order.clone());
    }
    let structure = Structure::of(system, limits)?;
    let mut hubs = hubs(&structure);
    let mut line = match arrangement {
        Arrangement::Declared => {
            hubs.retain(|&hub| hub >= structure.first_input);
            (0..structure.len()).collect()
        }
        _ => best_line(&structure, &hubs),
    };
    if let Arrangement::Reversed = arrangement {
        line.reverse();
    }
    let vertices = with_inputs(&structure, hubs, line);
    Ok(Order {
        blocks: vertices.into_iter().flat_map(|vertex| structure.blocks[vertex].clone()).collect(),
    })
}

fn best_line(structure: &Structure, hubs: &[Vertex]) -> Vec<Vertex> {
    let mut members: Vec<bool> =
        (0..structure.len()).map(|vertex| !is_private_input(structure, vertex)).collect();
    hubs.iter().for_each(|&hub| members[hub] = false);
    let line = Line { structure, members: &members };
    // Parts that only a hub connects stand in the order in which it attends to them.
    let heard = hubs.iter().flat_map(|&hub| line.speakers(hub));
    let candidates = [
        line.by_narrow_cuts(heard.chain(line.members())),
        line.members().collect(),
        line.by_hearing(),
    ]
    .map(|candidate| line.oriented(candidate));
    candidates
        .into_iter()
        .min_by_key(|candidate| (line.cut_cost(candidate), line.listeners_below(candidate)))
        .unwrap_or_default()
}

fn is_private_input(structure: &Structure, vertex: Vertex) -> bool {
    let listeners =
        structure.neighbours[vertex].iter().filter(|&&other| other < structure.first_input);
    vertex >= structure.first_input && listeners.count() <= 1
}

/// The vertices that touch a large share of the system, and far more of it than is usual.
fn hubs(structure: &Structure) -> Vec<Vertex> {
    let shared: Vec<bool> =
        (0..structure.len()).map(|vertex| !is_private_input(structure, vertex)).collect();
    let degree = |vertex: Vertex| {
        structure.neighbours[vertex].iter().filter(|&&other| shared[other]).count()
    };
    let mut degrees: Vec<usize> = (0..structure.first_input).map(degree).collect();
    degrees.sort_unstable();
    let usual = degrees.get(degrees.len() / 2).copied().unwrap_or_default();
    let least = (2 * usual + 2).max(degrees.len() / 4);
    let mut hubs: Vec<Vertex> =
        (0..structure.len()).filter(|&vertex| shared[vertex] && degree(vertex) >= least).collect();
    hubs.sort_by_cached_key(|&hub| (hub < structure.first_input, Reverse(degree(hub))));
    hubs
}

/// Puts each input that is not a hub directly above its first listener.
fn with_inputs(structure: &Structure, hubs: Vec<Vertex>, line: Vec<Vertex>) -> Vec<Vertex> {
    let mut is_placed = vec![false; structure.len()];
    let mut order = Vec::new();
    let states = line.into_iter().filter(|&vertex| vertex < structure.first_input);
    for vertex in hubs.into_iter().chain(states).chain(structure.first_input..structure.len()) {
        let inputs = structure.hears[vertex]
            .iter()
            .copied()
            .filter(|&speaker| speaker >= structure.first_input);
        order.extend(
            inputs
                .chain([vertex])
                .filter(|&vertex| !std::mem::replace(&mut is_placed[vertex], true)),
        );
    }
    order
}

/// The vertices that are to be lined up.
struct Line<'a> {
    structure: &'a Structure,
    members: &'a [bool],
}

impl Line<'_> {
    fn members(&self) -> impl Iterator<Item = Vertex> {
        (0..self.structure.len()).filter(|&vertex| self.members[vertex])
    }

    fn neighbours(&self, vertex: Vertex) -> impl Iterator<Item = Vertex> {
        self.structure.neighbours[vertex].iter().copied().filter(|&other| self.members[other])
    }

    fn speakers(&self, vertex: Vertex) -> impl Iterator<Item = Vertex> {
        self.structure.hears[vertex].iter().copied().filter(|&other| self.members[other])
    }

    fn positions(&self, order: &[Vertex]) -> Vec<usize> {
        let mut positions = vec![0; self.structure.len()];
        order.iter().enumerate().for_each(|(position, &vertex)| positions[vertex] = position);
        positions
    }

    /// The sum over all cuts of the square of the connections that cross it.
    fn cut_cost(&self, order: &[Vertex]) -> u128 {
        let positions = self.positions(order);
        let mut crossing = 0i64;
        let cost_after = |&vertex: &Vertex| {
            crossing += self
                .neighbours(vertex)
                .map(|other| if positions[other] > positions[vertex] { 1 } else { -1 })
                .sum::<i64>();
            (crossing as u128).pow(2)
        };
        order.iter().map(cost_after).sum()
    }

    fn listeners_below(&self, order: &[Vertex]) -> usize {
        let positions = self.positions(order);
        order
            .iter()
            .map(|&vertex| {
                self.speakers(vertex)
                    .filter(|&speaker| positions[speaker] < positions[vertex])
                    .count()
            })
            .sum()
    }

    fn oriented(&self, order: Vec<Vertex>) -> Vec<Vertex> {
        let reversed: Vec<Vertex> = order.iter().rev().copied().collect();
        if self.listeners_below(&reversed) < self.listeners_below(&order) {
            reversed
        } else {
            order
        }
    }

    /// Each vertex after all that it hears, as far as cycles allow, depth first.
    fn by_hearing(&self) -> Vec<Vertex> {
        let mut is_seen = vec![false; self.structure.len()];
        let mut order = Vec::new();
        let mut listeners = vec![0; self.structure.len()];
        self.members()
            .flat_map(|vertex| self.speakers(vertex))
            .for_each(|speaker| listeners[speaker] += 1);
        let mut roots: Vec<Vertex> = self.members().collect();
        roots.sort_by_key(|&vertex| Reverse((listeners[vertex], vertex)));
        let mut pending: Vec<(Vertex, bool)> =
            roots.into_iter().map(|root| (root, false)).collect();
        while let Some((vertex, is_expanded)) = pending.pop() {
            if is_expanded {
                order.push(vertex);
            } else if !std::mem::replace(&mut is_seen[vertex], true) {
                pending.push((vertex, true));
                pending.extend(self.speakers(vertex).map(|speaker| (speaker, false)));
            }
        }
        order
    }

    /// Grows each connected part from one of its ends, always by the vertex that widens the cut
    /// least, and among those by the one touched last.
    fn by_narrow_cuts(&self, seeds: impl Iterator<Item = Vertex>) -> Vec<Vertex> {
        let mut gain: Vec<i64> = (0..self.structure.len())
            .map(|vertex| -(self.neighbours(vertex).count() as i64))
            .collect();
        let mut is_placed = vec![false; self.structure.len()];
        let mut visited_by = vec![usize::MAX; self.structure.len()];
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

    /// The least connected of the vertices farthest from `start`. `search` marks those it visits.
    fn farthest(&self, start: Vertex, visited_by: &mut [usize], search: usize) -> Vertex {
        visited_by[start] = search;
        let mut layer = vec![start];
        loop {
            let around = layer.iter().flat_map(|&vertex| self.neighbours(vertex));
            let next: Vec<Vertex> = around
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
