//! SMV's `COMPUTE`: the least and the greatest number of steps from one set of states to another
//! (Campos, Clarke, Marrero, Minea and Hiraishi, 1994).

use super::evaluator::Evaluator;
use super::formula_dag::FormulaId;
use crate::base::limits::Result;
use crate::engine::evidence::Steps;
use crate::engine::graph::{Graph, Set};

impl<G: Graph> Evaluator<'_, G> {
    pub fn distance(&mut self, [from, to]: [FormulaId; 2], is_longest: bool) -> Result<Steps> {
        let (from, to) = (self.exact(from)?, self.exact(to)?);
        match is_longest {
            true if from.is_empty() || to.is_empty() => Ok(Steps::Undefined),
            true => self.longest(from, &to),
            false => self.shortest(from, &to),
        }
    }

    fn shortest(&self, mut frontier: G::Set, to: &G::Set) -> Result<Steps> {
        let (mut unseen, mut steps) = (self.universe.clone(), 0);
        while !frontier.meets(to)? {
            if frontier.is_empty() {
                return Ok(Steps::Infinite);
            }
            unseen = unseen.minus(&frontier)?;
            (frontier, steps) = (
                self.graph.successors(&frontier, &self.graph.everything())?.and(&unseen)?,
                steps + 1,
            );
        }
        Ok(Steps::Exactly(steps))
    }

    /// `still_away` holds the states at which a path can be that has kept out of `to` for `steps`.
    fn longest(&self, from: G::Set, to: &G::Set) -> Result<Steps> {
        let (graph, away) = (self.graph, self.universe.minus(to)?);
        let (mut still_away, mut steps) =
            (graph.descendants(from.and(&away)?, &away)?.and(&away)?, 0);
        while !still_away.is_empty() {
            let next = graph.successors(&still_away, &graph.everything())?.and(&still_away)?;
            if next == still_away {
                return Ok(Steps::Infinite);
            }
            (still_away, steps) = (next, steps + 1);
        }
        Ok(Steps::Exactly(steps))
    }
}
