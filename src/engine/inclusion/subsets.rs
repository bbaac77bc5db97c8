//! Breadth-first search of the subset construction, with antichains.
//!
//! A state that has been reached with one subset need not be followed with a larger one (De Wulf,
//! Doyen, Henzinger and Raskin, "Antichains: a new algorithm for checking universality of finite
//! automata", CAV 2006), nor with one that holds a state which simulates it (Abdulla, Chen, Holík,
//! Mayr and Vojnar, "When simulation meets antichains", TACAS 2010).
//!
//! The search changes its fields only after the BDD operations of a step have succeeded, so it can
//! be stopped and resumed.

use rustc_hash::FxHashMap;

use super::direction::{Direction, FailurePath, SearchNode, Successors};
use crate::base::limits::Result;
use crate::engine::bdd::package::Bdd;
use crate::engine::graph::Set;
use crate::system::Bits;

/// A new subset is held against so many of the latest, besides those that share its least member.
const RECENT_SUBSETS: usize = 48;

pub enum SearchEnd {
    Exhausted,
    Failure(FailurePath),
}

struct Visited {
    subset: Bdd,
    states: Bdd,
    /// The latest node with this subset.
    node: usize,
}

pub struct SubsetSearch {
    /// Each node is closed under the silent steps of the moving system.
    skips_silent_steps: bool,
    nodes: Vec<SearchNode>,
    visited: Vec<Visited>,
    by_least_member: FxHashMap<Bits, Vec<usize>>,
    /// The nodes of the present level that are still to be tested for a failure, last first.
    untested: Vec<Option<usize>>,
    /// The successors of those that have been.
    tested: Vec<Successors>,
    /// Where the nodes of the next level begin.
    next_level: usize,
    depth: usize,
}

impl SubsetSearch {
    pub fn new(skips_silent_steps: bool) -> SubsetSearch {
        SubsetSearch {
            skips_silent_steps,
            nodes: Vec::new(),
            visited: Vec::new(),
            by_least_member: FxHashMap::default(),
            untested: vec![None],
            tested: Vec::new(),
            next_level: 0,
            depth: 0,
        }
    }

    /// No failure lies at a lesser depth.
    pub fn fewest_steps(&self) -> usize {
        self.depth + usize::from(self.untested.is_empty())
    }

    /// `simulated` is a simulation, if one is known.
    pub fn run(&mut self, direction: &Direction<'_>, simulated: Option<&Bdd>) -> Result<SearchEnd> {
        loop {
            while let Some(&origin) = self.untested.last() {
                let successors = direction.successors(&self.nodes, origin)?;
                if let Some(path) = direction.failure(&self.nodes, &successors)? {
                    return Ok(SearchEnd::Failure(path));
                }
                self.tested.push(match simulated {
                    Some(relation) => direction.prune(successors, relation)?,
                    None => successors,
                });
                self.untested.pop();
            }
            while let Some(successors) = self.tested.last() {
                let rest = match direction.split(successors)? {
                    Some((node, rest)) => self.add(direction, node).map(|()| Some(rest))?,
                    None => None,
                };
                self.tested.pop();
                self.tested.extend(rest);
            }
            if self.next_level == self.nodes.len() {
                return Ok(SearchEnd::Exhausted);
            }
            self.untested = (self.next_level..self.nodes.len()).rev().map(Some).collect();
            (self.next_level, self.depth) = (self.nodes.len(), self.depth + 1);
        }
    }

    fn add(&mut self, direction: &Direction<'_>, mut node: SearchNode) -> Result<()> {
        // Only the search for a deadlock gets past a behaviour that the answering system lacks.
        let Some((_, least)) = direction.pair.pick(direction.answering(), &node.subset, &[]) else {
            return Ok(());
        };
        if self.skips_silent_steps {
            node.states = direction.moving().with_silent_steps(node.states)?;
        }
        let alike = self.by_least_member.get(&least).map_or(&[][..], Vec::as_slice);
        let equal = alike.iter().copied().find(|&at| self.visited[at].subset == node.subset);
        let recent = (0..self.visited.len()).rev().take(RECENT_SUBSETS);
        let near = alike.iter().copied().rev().take(RECENT_SUBSETS);
        for at in equal.into_iter().chain(near).chain(recent) {
            let Visited { subset, states, .. } = &self.visited[at];
            if states.meets(&node.states)? && subset.is_within(&node.subset)? {
                node.states = node.states.minus(states)?;
                if node.states.is_false() {
                    return Ok(());
                }
            }
        }
        let Some(equal) = equal else {
            self.by_least_member.entry(least).or_default().push(self.visited.len());
            let (subset, states) = (node.subset.clone(), node.states.clone());
            self.visited.push(Visited { subset, states, node: self.nodes.len() });
            self.nodes.push(node);
            return Ok(());
        };
        let visited = &mut self.visited[equal];
        let all_states = visited.states.or(&node.states)?;
        if visited.node >= self.next_level {
            let twin = &mut self.nodes[visited.node];
            twin.states = twin.states.or(&node.states)?;
            twin.origins.append(&mut node.origins);
        } else {
            visited.node = self.nodes.len();
            self.nodes.push(node);
        }
        visited.states = all_states;
        Ok(())
    }
}
