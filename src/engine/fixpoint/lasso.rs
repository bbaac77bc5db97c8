//! Builds a lasso: a short run that ends in a fair loop.
//!
//! It enters the fair hull, and moves down its strongly connected components until one has a fair
//! cycle. There it walks to the nearest response of each Streett pair that the cycle has triggered,
//! and back to its start (Clarke, Grumberg, McMillan and Zhao, 1995).

use super::fair_hull::{FairHull, StreettPair};
use super::shortest_path::{Layers, NoRun, RunResult, pick, shortest_run, step_forward};
use crate::engine::answer::MOST_TRACE_STEPS;
use crate::engine::graph::{Graph, Set};
use crate::system::{Bits, Run};

/// A loop under `global` fairness takes every step of its component; a longer one is not drawn.
const MOST_COVERING_STEPS: usize = 2000;

/// What makes a loop fair.
#[derive(Clone, Copy)]
pub enum CycleRequirement<'a, S> {
    Pairs(&'a [StreettPair<S>]),
    EveryStep,
}

/// A run from `start` by steps of `through` whose loop lies in `hull`.
///
/// Under [`CycleRequirement::EveryStep`] no run leaves the hull, so one that only enters it will also do.
pub fn lasso<G: Graph>(
    graph: &G,
    start: &G::Set,
    through: &G::Set,
    hull: &FairHull<G::Set>,
    fairness: CycleRequirement<'_, G::Set>,
) -> RunResult<Run> {
    let stem = shortest_run(graph, start, through, &hull.states)?;
    let Some(cycle) = find_cycle(graph, stem.last().clone(), hull, fairness)? else {
        return Ok(stem);
    };
    let on_cycle = graph
        .any(cycle.states.iter().map(|state| graph.singleton(state)).collect::<Result<_, _>>()?)?;
    let mut run = shortest_run(graph, start, through, &on_cycle)?;
    let Run { mut states, mut inputs, .. } = cycle;
    states.pop();
    let entry = states
        .iter()
        .position(|state| state == run.last())
        .ok_or(NoRun::Missing("a run misses its loop"))?;
    states.rotate_left(entry);
    inputs.rotate_left(entry);
    run.append(Run { states, inputs, loop_to: Some(0) });
    Ok(run)
}

/// Tries the component of `state`, and then ones further down. A bottom component is always fair.
fn find_cycle<G: Graph>(
    graph: &G,
    mut state: Bits,
    hull: &FairHull<G::Set>,
    fairness: CycleRequirement<'_, G::Set>,
) -> RunResult<Option<Run>> {
    // The stride doubles, so that a long way down takes few searches.
    for attempt in 0usize.. {
        let here = graph.singleton(&state)?;
        let ahead = graph.descendants(here.clone(), &hull.steps)?.and(&hull.states)?;
        let states = graph.ancestors(here.clone(), &hull.steps.and(&ahead)?)?;
        let below = ahead.minus(&states)?;
        let component = Component { graph, steps: hull.steps.and(&states)?, states };
        match fairness {
            CycleRequirement::EveryStep if below.is_empty() => {
                return component.covering_cycle(state);
            }
            CycleRequirement::Pairs(pairs)
                if let Some(cycle) = component.fair_cycle(state.clone(), pairs)? =>
            {
                return Ok(Some(cycle));
            }
            _ => {}
        }
        let mut layers = Layers::new(graph, here, hull.steps.clone());
        let (mut farthest, mut stride) =
            (graph.nothing(), 1usize << attempt.saturating_sub(3).min(20));
        while stride > 0 && layers.advance()? {
            let candidates = layers.frontier().and(&below)?;
            if !candidates.is_empty() {
                (farthest, stride) = (candidates, stride - 1);
            }
        }
        state = pick(graph, &farthest, &state)?;
    }
    Err(NoRun::TooLong)
}

/// States that all reach each other by `steps`.
struct Component<'g, G: Graph> {
    graph: &'g G,
    states: G::Set,
    steps: G::Set,
}

impl<G: Graph> Component<'_, G> {
    fn walk_to(&self, run: &mut Run, goal: &G::Set) -> RunResult<()> {
        run.append(shortest_run(
            self.graph,
            &self.graph.singleton(run.last())?,
            &self.steps,
            goal,
        )?);
        if run.states.len() > MOST_TRACE_STEPS { Err(NoRun::TooLong) } else { Ok(()) }
    }

    /// Walks to the nearest state that one of `steps` leaves, if there is any.
    fn approach(&self, run: &mut Run, steps: &G::Set) -> RunResult<bool> {
        let sources = self.graph.predecessors(&self.states, &self.steps.and(steps)?)?;
        if !sources.is_empty() {
            self.walk_to(run, &sources)?;
        }
        Ok(!sources.is_empty())
    }

    /// Goes back to the run's first state, in at least one step if it has none yet.
    fn close_cycle(&self, run: &mut Run) -> RunResult<bool> {
        let first_state = self.graph.singleton(&run.states[0])?;
        let sources = self.graph.predecessors(&first_state, &self.steps)?;
        if !sources.is_empty() {
            self.walk_to(run, &sources)?;
            step_forward(self.graph, run, &self.steps, &first_state)?;
        }
        Ok(!sources.is_empty())
    }

    /// Answers each trigger that the cycle meets on its way, and only those.
    fn fair_cycle(&self, start: Bits, pairs: &[StreettPair<G::Set>]) -> RunResult<Option<Run>> {
        let graph = self.graph;
        let mut run = Run::at(start);
        let everything = graph.everything();
        let mut is_triggered: Vec<bool> =
            pairs.iter().map(|pair| pair.trigger == everything).collect();
        let mut is_answered = vec![false; pairs.len()];
        let mut seen = 0;
        loop {
            for step in seen..run.inputs.len() {
                let has = |set: &G::Set| {
                    graph.contains(set, &run.states[step], &run.inputs[step], &run.states[step + 1])
                };
                for (index, pair) in pairs.iter().enumerate() {
                    is_triggered[index] = is_triggered[index] || has(&pair.trigger);
                    is_answered[index] = is_answered[index] || has(&pair.response);
                }
            }
            seen = run.inputs.len();
            let missing_responses: Vec<G::Set> = (0..pairs.len())
                .filter(|&i| is_triggered[i] && !is_answered[i])
                .map(|i| pairs[i].response.clone())
                .collect();
            if missing_responses.is_empty() && seen > 0 && *run.last() == run.states[0] {
                return Ok(Some(run));
            }
            let has_moved = if missing_responses.is_empty() {
                self.close_cycle(&mut run)?
            } else {
                self.answer(&mut run, missing_responses)?
            };
            if !has_moved {
                return Ok(None);
            }
        }
    }

    /// Takes the nearest step that answers something, and lets it answer as much as it can.
    fn answer(&self, run: &mut Run, missing_responses: Vec<G::Set>) -> RunResult<bool> {
        let graph = self.graph;
        let useful = graph.any(missing_responses.clone())?;
        if !self.approach(run, &useful)? {
            return Ok(false);
        }
        let here = graph.singleton(run.last())?;
        let mut options = here.and(&self.steps)?.and(&useful)?;
        for response in &missing_responses {
            if options.meets(response)? {
                let narrowed = options.and(response)?;
                if graph.successors(&here, &narrowed)?.meets(&self.states)? {
                    options = narrowed;
                }
            }
        }
        step_forward(graph, run, &options, &self.states)?;
        Ok(true)
    }

    fn covering_cycle(&self, start: Bits) -> RunResult<Option<Run>> {
        let graph = self.graph;
        if graph.count(&self.states)? > MOST_COVERING_STEPS.into() {
            return Ok(None);
        }
        let (mut run, mut untaken) = (Run::at(start), self.steps.clone());
        while run.inputs.len() <= MOST_COVERING_STEPS {
            let seen = run.inputs.len();
            if !self.approach(&mut run, &untaken)? {
                let is_closed = *run.last() == run.states[0] || self.close_cycle(&mut run)?;
                return Ok(is_closed.then_some(run));
            }
            step_forward(graph, &mut run, &untaken, &self.states)?;
            for step in seen..run.inputs.len() {
                untaken = untaken.minus(&graph.single_step(
                    &run.states[step],
                    &run.inputs[step],
                    &run.states[step + 1],
                )?)?;
            }
        }
        Ok(None)
    }
}
