//! The reachable states, found in instalments so that a violation can end the search early.
//!
//! Breadth-first search goes first: it gives the depth, and finds shallow faults. If it does not end
//! soon, saturation takes over.

use crate::base::limits::Result;
use crate::engine::bdd::SymbolicGraph;
use crate::engine::bdd::package::{Bdd, Snapshot};
use crate::engine::graph::{Direction, Graph, Set};

/// The reachable states as one rival hands them to the others, with what they cost it.
pub struct Baton {
    pub reached: Snapshot,
    pub work: u64,
}

impl Baton {
    /// Changing a set's order takes quadratic time, so a search may well be cheaper.
    pub fn take_over(&self, product: &SymbolicGraph<'_>) -> Result<Bdd> {
        let search = || product.descendants(product.initial(), &product.everything());
        product.within(4 * self.work, search)?.map_or_else(|| product.restore(&self.reached), Ok)
    }
}

pub struct Exploration<'g, G: Graph> {
    graph: &'g G,
    pub reached: G::Set,
    pub is_complete: bool,
    search: BreadthFirst<G::Set>,
    allowance: u64,
    has_begun: bool,
}

struct BreadthFirst<S> {
    reached: S,
    frontier: S,
    depth: u64,
}

impl<'g, G: Graph> Exploration<'g, G> {
    /// `allowance` is the work of the first instalment.
    pub fn new(graph: &'g G, allowance: u64) -> Self {
        let search = BreadthFirst { reached: graph.initial(), frontier: graph.initial(), depth: 0 };
        Exploration {
            graph,
            reached: graph.initial(),
            is_complete: false,
            search,
            allowance,
            has_begun: false,
        }
    }

    pub fn completed(graph: &'g G, reached: G::Set) -> Self {
        Exploration { reached, is_complete: true, ..Exploration::new(graph, 0) }
    }

    /// The greatest distance from an initial state, if breadth-first search got that far.
    pub fn depth(&self) -> Option<u64> {
        self.search.frontier.is_empty().then_some(self.search.depth)
    }

    pub fn advance(&mut self) -> Result<()> {
        let graph = self.graph;
        if !std::mem::replace(&mut self.has_begun, true) {
            self.is_complete = self.measure_depth(self.allowance)?;
            self.reached = self.search.reached.clone();
        } else {
            let saturate =
                || graph.close(Direction::Forward, &mut self.reached, &graph.everything());
            self.is_complete = graph.within(self.allowance, saturate)?.is_some();
        }
        self.allowance = self.allowance.saturating_mul(8).max(8);
        Ok(())
    }

    /// Goes on with the breadth-first search, and says whether it ended.
    pub fn measure_depth(&mut self, allowance: u64) -> Result<bool> {
        let (graph, search) = (self.graph, &mut self.search);
        let job = || {
            while !search.frontier.is_empty() {
                let frontier = graph
                    .successors(&search.frontier, &graph.everything())?
                    .minus(&search.reached)?;
                let depth = search.depth + u64::from(!frontier.is_empty());
                *search = BreadthFirst { reached: search.reached.or(&frontier)?, frontier, depth };
            }
            Ok(())
        };
        Ok(allowance > 0 && graph.within(allowance, job)?.is_some())
    }
}
