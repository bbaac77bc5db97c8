//! What all steps of a fixpoint check share: the graph, the problem, and the way from a run on that
//! graph to a trace that the reference semantics has confirmed.

use super::evaluator::Evaluator;
use super::goals::Goals;
use super::shortest_path::{NoRun, RunResult};
use crate::base::cancellation::enforcing;
use crate::base::limits::Result;
use crate::engine::answer::{Caveat, Decision, Obstacle};
use crate::engine::evidence::{Counterexample, Shows};
use crate::engine::graph::Graph;
use crate::engine::portfolio::Board;
use crate::engine::problem::Problem;
use crate::model::Fairness;
use crate::model::semantics::{Ending, Trace};
use crate::system::Run;
use crate::system::transform::LiftError;

pub struct Checker<'a, G: Graph> {
    pub graph: &'a G,
    pub problem: Problem<'a>,
    pub goals: &'a Goals<'a>,
    pub board: &'a Board,
}

impl From<LiftError> for NoRun {
    fn from(error: LiftError) -> NoRun {
        match error {
            LiftError::Stopped(stop) => NoRun::Stopped(stop),
            LiftError::TooLong => NoRun::TooLong,
            LiftError::NoSuchRun => {
                NoRun::Missing("a run of the transformed system is no run of the original")
            }
        }
    }
}

impl<'a, G: Graph> Checker<'a, G> {
    pub fn evaluator(&self, universe: G::Set) -> Evaluator<'a, G> {
        Evaluator::new(self.graph, &self.goals.dag, self.problem.system, universe)
    }

    /// The steps that the first `count` assumptions allow, whatever the machines do.
    pub fn environment(&self, count: usize) -> Result<G> {
        let assumptions = &self.problem.system.behaviour.assumptions[..count];
        let allowed = assumptions.iter().map(|&(wire, _)| self.graph.holding(wire));
        Ok(self.graph.with_other_steps(allowed.collect::<Result<_>>()?))
    }

    /// Posts a missing run as the internal error that it is.
    pub fn obstacle(&self, no_run: NoRun) -> Obstacle {
        match no_run {
            NoRun::Stopped(stop) => Obstacle::Stopped(stop),
            NoRun::TooLong => Obstacle::TooLong,
            NoRun::Missing(mismatch) => {
                self.board.post_broken_evidence(mismatch);
                Obstacle::InternalError
            }
        }
    }

    /// Lifts a run back through the transformations, and replays it on the model as written. Also
    /// gives the start of its loop, if that could not be closed.
    fn lift_and_replay(
        &self,
        run: RunResult<Run>,
        ending: Ending,
    ) -> Result<(Trace, Option<usize>), Obstacle> {
        let (mut run, mut open_loop) = (run.map_err(|no_run| self.obstacle(no_run))?, None);
        for transformation in self.problem.transformations.iter().rev() {
            let lifted = transformation.lift(run, ending, &self.board.limits());
            let lifted = lifted.map_err(|error| self.obstacle(error.into()))?;
            (run, open_loop) = (lifted.run, open_loop.or(lifted.open_loop));
        }
        let limits = self.board.limits().for_replay();
        let replayed = enforcing(&limits, || self.problem.model.replay(&run, ending));
        match replayed.map_err(Obstacle::Stopped)? {
            Ok(trace) => Ok((trace, open_loop)),
            Err(mismatch) => {
                self.board.post_broken_evidence(&mismatch);
                Err(Obstacle::InternalError)
            }
        }
    }

    /// The trace of a run on the graph, as the reference semantics confirms it.
    pub fn replayed(&self, run: RunResult<Run>, ending: Ending) -> Result<Trace, Obstacle> {
        match self.lift_and_replay(run, ending)? {
            (trace, None) => Ok(trace),
            (_, Some(_)) => Err(Obstacle::TooLong),
        }
    }

    /// Adds `run` to a decision's evidence, or else the reason why it cannot.
    pub fn attach(
        &self,
        decision: &mut Decision,
        run: RunResult<Run>,
        shows: Shows,
        fairness: Fairness,
    ) {
        match self.lift_and_replay(run, shows.ending(fairness)) {
            Ok((trace, open_loop)) => decision
                .counterexamples
                .push(Counterexample { trace, shows: open_loop.map_or(shows, Shows::OpenLoop) }),
            Err(obstacle) => decision.caveat = Some(Caveat::NoTrace(obstacle)),
        }
    }
}
