//! Finds the reachable states in rounds of growing work, so that a violation can end the search
//! early.
//!
//! The first round is a breadth-first search, which gives the depth and finds shallow violations.
//! If that does not end soon, the graph's own closure takes over, which for BDDs is saturation.
//!
//! Invariant: `reached` holds only reachable states, and all of them once `is_complete`.

use crate::base::limits::Result;
use crate::engine::graph::{Direction, Graph, Set};

pub struct Reachability<'g, G: Graph> {
    graph: &'g G,
    pub reached: G::Set,
    pub is_complete: bool,
    /// The most that a check spends on the depth, where it would otherwise spend more.
    pub most_work_on_depth: u64,
    search: BreadthFirst<G::Set>,
    allowance: u64,
    has_begun: bool,
}

struct BreadthFirst<S> {
    reached: S,
    frontier: S,
    depth: u64,
}

impl<'g, G: Graph> Reachability<'g, G> {
    /// `allowance` is the work of the first round.
    pub fn new(graph: &'g G, allowance: u64) -> Self {
        let search = BreadthFirst { reached: graph.initial(), frontier: graph.initial(), depth: 0 };
        Reachability {
            graph,
            reached: graph.initial(),
            is_complete: false,
            most_work_on_depth: u64::MAX,
            search,
            allowance,
            has_begun: false,
        }
    }

    pub fn completed(graph: &'g G, reached: G::Set) -> Self {
        Reachability { reached, is_complete: true, ..Reachability::new(graph, 0) }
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
