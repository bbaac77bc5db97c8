//! Iterative-deepening A* (Korf, 1985) on the subset construction.
//!
//! With k steps left, it makes only the moves that leave no answer within round k of the simulation.
//! If the answering system is deterministic, the first such move always leads to a difference.

use super::direction::{Direction, FailurePath, SearchNode, Successors};
use super::simulation::Simulation;
use crate::base::limits::Result;

#[derive(Default)]
pub struct GuidedSearch {
    /// The length of the runs that are being tried. No shorter one shows a difference.
    steps: usize,
    /// The present run.
    nodes: Vec<SearchNode>,
    /// For its start and for each of its nodes but perhaps the last, the moves still to be tried.
    untried: Vec<Successors>,
}

impl GuidedSearch {
    pub fn fewest_steps(&self) -> usize {
        self.steps
    }

    /// `None` if it needs a further round of `ranks`. It can be stopped and resumed.
    pub fn run(
        &mut self,
        direction: &Direction<'_>,
        ranks: &Simulation,
    ) -> Result<Option<FailurePath>> {
        self.steps = self.steps.max(ranks.refuted_in.unwrap_or_default());
        loop {
            let depth = self.nodes.len();
            if self.untried.len() == depth {
                let Some(round) = ranks.round(self.steps - depth) else { return Ok(None) };
                let successors = direction.successors(&self.nodes, depth.checked_sub(1))?;
                if let Some(path) = direction.failure(&self.nodes, &successors)? {
                    return Ok(Some(path));
                }
                self.untried.push(direction.prune(successors, round)?);
            }
            let next =
                if depth < self.steps { direction.split(&self.untried[depth])? } else { None };
            self.untried.pop();
            match next {
                Some((node, rest)) => {
                    self.untried.push(rest);
                    self.nodes.extend((!node.subset.is_false()).then_some(node));
                }
                None => self.steps += usize::from(self.nodes.pop().is_none()),
            }
        }
    }
}
