//! The least and the greatest number of steps from one set of states or steps to another, as in SMV's
//! `COMPUTE` (Campos, Clarke, Marrero, Minea and Hiraishi, 1994), and a run that attains it.

use super::checker::Checker;
use super::evaluator::Evaluator;
use super::fair_hull::fair_hull;
use super::formula_dag::FormulaId;
use super::lasso::{CycleRequirement, lasso};
use super::shortest_path::{
    NoRun, RunResult, pick, reverse, shortest_run, step_backward, step_forward,
};
use crate::base::limits::Result;
use crate::engine::answer::{Answer, MOST_TRACE_STEPS, Measured};
use crate::engine::evidence::{AttainingRun, Steps};
use crate::engine::graph::{Graph, Set};
use crate::engine::problem::Obligation;
use crate::model::Fairness;
use crate::model::semantics::Ending;
use crate::system::{Dialect, Run};

/// The two ends of a distance. A set of states stands for all steps that leave it.
struct Ends<'g, G: Graph> {
    graph: &'g G,
    universe: G::Set,
    from: G::Set,
    to: G::Set,
    /// Whether `from`, and whether `to`, speaks of a step.
    are_of_steps: [bool; 2],
}

impl<G: Graph> Ends<'_, G> {
    fn after(&self, states: &G::Set, through: &G::Set) -> Result<G::Set> {
        self.graph.successors(states, through)?.and(&self.universe)
    }

    /// The states that one of `steps` leaves.
    fn sources(&self, steps: &G::Set, is_of_a_step: bool) -> Result<G::Set> {
        if is_of_a_step {
            self.graph.predecessors(&self.universe, steps)
        } else {
            Ok(steps.clone())
        }
    }

    /// The states in which both ends can hold at once.
    fn coinciding(&self) -> Result<G::Set> {
        self.sources(&self.from.and(&self.to)?, self.are_of_steps.contains(&true))
    }

    fn shortest(&self) -> Result<Steps> {
        if !self.coinciding()?.is_empty() {
            return Ok(Steps::Exactly(0));
        }
        let goal = self.sources(&self.to, self.are_of_steps[1])?;
        let (mut frontier, mut steps) = (self.after(&self.universe, &self.from)?, 1);
        let mut unseen = self.universe.clone();
        while !frontier.meets(&goal)? {
            if frontier.is_empty() {
                return Ok(Steps::Infinite);
            }
            unseen = unseen.minus(&frontier)?;
            (frontier, steps) =
                (self.after(&frontier, &self.graph.everything())?.and(&unseen)?, steps + 1);
        }
        Ok(Steps::Exactly(steps))
    }

    /// The steps in which the second end does not hold, and the states that they lead to from the first.
    fn waiting(&self) -> Result<[G::Set; 2]> {
        let away = self.universe.minus(&self.to)?;
        let first = self.after(&self.universe, &self.from.and(&away)?)?;
        let reached = self.graph.descendants(first, &away)?.and(&self.universe)?;
        Ok([away, reached])
    }

    /// `visit` gets, for 1, 2, … steps, the states at which a run can be that has waited at least so long.
    fn longest(&self, mut visit: impl FnMut(&G::Set)) -> Result<Steps> {
        for (end, is_of_a_step) in [&self.from, &self.to].into_iter().zip(self.are_of_steps) {
            if self.sources(end, is_of_a_step)?.is_empty() {
                return Ok(Steps::Undefined);
            }
        }
        let ([away, mut waited], mut steps) = (self.waiting()?, 0);
        while !waited.is_empty() {
            visit(&waited);
            let next = self.after(&waited, &away)?;
            if next == waited {
                return Ok(Steps::Infinite);
            }
            (waited, steps) = (next, steps + 1);
        }
        Ok(Steps::Exactly(steps))
    }

    /// `run` with a step of `through` in front.
    fn preceded(&self, run: Run, through: &G::Set) -> RunResult<Run> {
        let mut first = Run::at(run.states[0].clone());
        if !step_backward(self.graph, &mut first, through, &self.universe)? {
            return Err(NoRun::Missing("a distance does not start where it should"));
        }
        let mut whole = reverse(first);
        whole.append(run);
        Ok(whole)
    }

    /// A run that starts with the first end, and stops at the second or loops without it.
    fn attaining(&self, steps: Steps, is_longest: bool) -> RunResult<Run> {
        let graph = self.graph;
        let mut run = match steps {
            Steps::Exactly(steps) if steps > MOST_TRACE_STEPS as u64 => return Err(NoRun::TooLong),
            Steps::Exactly(0) => {
                let mut run = Run::at(pick(graph, &self.coinciding()?, &[])?);
                if self.are_of_steps.contains(&true) {
                    step_forward(graph, &mut run, &self.from.and(&self.to)?, &self.universe)?;
                }
                return Ok(run);
            }
            Steps::Exactly(_) if is_longest => {
                let (mut layers, away) = (Vec::new(), self.universe.minus(&self.to)?);
                self.longest(|waited| layers.push(waited.clone()))?;
                let mut reversed = Run::at(pick(graph, &layers[layers.len() - 1], &[])?);
                for layer in layers.iter().rev().skip(1) {
                    if !step_backward(graph, &mut reversed, &away, layer)? {
                        return Err(NoRun::Missing("a wait is shorter than its count"));
                    }
                }
                self.preceded(reverse(reversed), &self.from.and(&away)?)?
            }
            Steps::Exactly(_) => {
                let first = self.after(&self.universe, &self.from)?;
                let goal = self.sources(&self.to, self.are_of_steps[1])?;
                self.preceded(shortest_run(graph, &first, &self.universe, &goal)?, &self.from)?
            }
            _ => {
                let [away, waited] = self.waiting()?;
                let (hull, starting) =
                    (fair_hull(graph, &waited, &away, &[])?, self.from.and(&away)?);
                let first = self.after(&self.universe, &starting)?;
                let run = lasso(graph, &first, &away, &hull, CycleRequirement::Pairs(&[]))?;
                return self.preceded(run, &starting);
            }
        };
        if self.are_of_steps[1] {
            step_forward(graph, &mut run, &self.to, &self.universe)?;
        }
        Ok(run)
    }
}

impl<G: Graph> Checker<'_, G> {
    /// Posts the distance at this position, and then again with its run.
    pub(super) fn measure(
        &self,
        evaluator: &mut Evaluator<'_, G>,
        position: usize,
        [from, to]: [FormulaId; 2],
    ) -> Result<()> {
        let (graph, system) = (self.graph, self.problem.system);
        let obligation = Obligation::Distance(position);
        let is_of_machines = system.dialect != Dialect::Program;
        if is_of_machines && evaluator.has_dead_ends {
            self.board.post(obligation, Answer::Distance(Box::new(Steps::CutShortByFaults.into())));
            return Ok(());
        }
        let ends = Ends {
            graph,
            universe: evaluator.universe.clone(),
            from: evaluator.exact(from)?,
            to: evaluator.exact(to)?,
            are_of_steps: [from, to].map(|end| self.goals.dag.attributes(end).is_of_a_step),
        };
        let is_longest = system.specification.distances[position].is_longest;
        let steps = if is_longest { ends.longest(|_| {})? } else { ends.shortest()? };
        let mut measured = Measured::from(steps);
        let has_run = matches!(steps, Steps::Exactly(_)) || is_longest && steps == Steps::Infinite;
        if is_of_machines && has_run && self.problem.evidence.counterexamples {
            // The value stands even if a limit stops the search for its run.
            self.board.post_provisional(obligation, Answer::Distance(Box::new(measured.clone())));
            let mut start = 0;
            let run = ends.attaining(steps, is_longest).and_then(|rest| {
                let goal = graph.singleton(&rest.states[0])?;
                let mut run = shortest_run(graph, &graph.initial(), &ends.universe, &goal)?;
                start = run.inputs.len() as u64;
                run.append(rest);
                Ok(run)
            });
            // A loop need not be fair: going round it often enough exceeds any bound.
            let trace = self.replayed(run, Ending::Plain(Fairness::Global));
            measured.run = Some(trace.map(|trace| AttainingRun { trace, start }));
        }
        self.board.post(obligation, Answer::Distance(Box::new(measured)));
        Ok(())
    }
}
