//! Critical trees: why a formula has its value in a state, one subformula at a time.

use super::evaluate::Evaluator;
use super::game::strategy;
use super::outcome::{Because, Branch};
use super::outline::Part;
use super::plan::Node;
use super::session::Session;
use super::walk::{Found, NoRun, shortest_run};
use crate::base::limits::deeper;
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::{Ending, Trace};
use crate::model::{Fairness, Operator};
use crate::system::Run;

const MOST_BRANCHES: usize = 200;
const MOST_CHILDREN: usize = 12;

pub struct Grower<'s, 'a, G: Graph> {
    pub session: &'s mut Session<'a, G>,
    pub fairness: Fairness,
    pub grown: usize,
}

/// The state formulas that a path formula is made of.
fn leaves<'p, 'a>(path: &'p Part<'a>) -> Vec<&'p Part<'a>> {
    if path.is_of_states { vec![path] } else { path.parts.iter().flat_map(leaves).collect() }
}

/// The steps of a run at which each operand of `path` matters to its having the value `holds`.
fn occasions<'p, 'a>(path: &'p Part<'a>, holds: bool, run: &Run) -> Vec<(usize, &'p Part<'a>)> {
    let last = run.states.len() - 1;
    let is_ctl = path.node.is_none() && path.parts.iter().all(|part| part.is_of_states);
    let steps =
        |position: usize| match (path.formula.operator().filter(|_| is_ctl), position, holds) {
            _ if path.node.is_some() => 0..1,
            _ if run.loop_to.is_some()
                && !matches!(path.formula.operator(), Some(Operator::Until(None))) =>
            {
                0..last + 1
            }
            (Some(Operator::Next | Operator::NextChange), ..)
            | (Some(Operator::Finally(_)), _, true)
            | (Some(Operator::Globally(_)), _, false)
            | (Some(Operator::Until(_) | Operator::WeakUntil), 1, true)
            | (Some(Operator::Release), 0, true)
            | (Some(Operator::Release), 1, false) => last..last + 1,
            (Some(Operator::Until(_) | Operator::WeakUntil), 0, false) if run.loop_to.is_some() => {
                0..0
            }
            (Some(Operator::Until(_) | Operator::WeakUntil), 0, false) => last..last + 1,
            (Some(Operator::Until(_) | Operator::WeakUntil), 0, true)
            | (Some(Operator::Release), 0, false) => 0..last,
            (Some(Operator::Finally(Some(bounds)) | Operator::Globally(Some(bounds))), ..) => {
                bounds.from as usize..last + 1
            }
            _ => 0..last + 1,
        };
    let deep = leaves(path).into_iter().enumerate().filter(|(_, leaf)| !leaf.is_plain);
    let mut all: Vec<_> =
        deep.flat_map(|(position, leaf)| steps(position).map(move |step| (step, leaf))).collect();
    all.sort_by_key(|occasion| occasion.0);
    all
}

fn up_to(run: &Run, step: usize) -> Run {
    Run { states: run.states[..=step].to_vec(), inputs: run.inputs[..step].to_vec(), loop_to: None }
}

impl<'a, G: Graph> Grower<'_, 'a, G> {
    /// The model follows all of `run`; this is its part from step `from` on.
    fn replayed(&mut self, run: Run, from: usize) -> Found<Trace> {
        let trace = self.session.replayed(Ok(run), Ending::Plain(self.fairness));
        trace.map(|trace| trace.without_steps_before(from)).map_err(|_| NoRun::TooLong)
    }

    /// The branch for `part` in the state that `way` leads to from an initial state.
    pub fn grow(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        part: &Part<'_>,
        way: &Run,
    ) -> Found<Branch> {
        use Operator::*;
        self.grown += 1;
        let node = part.node.ok_or(NoRun::Missing("a subformula was not planned"))?;
        let holds = evaluator.holds_in(node, way.last())?;
        let mut branch = Branch {
            formula: part.text(self.session.subject.system.dialect, false),
            holds,
            state: self.replayed(way.clone(), way.inputs.len())?.named_state(0),
            because: Because::Itself,
            run: None,
            children: Vec::new(),
            omitted: 0,
        };

        match part.formula.operator().filter(|_| !part.is_plain) {
            None | Some(InState(_) | Recursion(_)) => {}
            Some(AllPaths | Box) if holds => branch.because = Because::EveryRun,
            Some(SomePath | Diamond) if !holds => branch.because = Because::NoRun,
            Some(AllStates(_)) if holds => branch.because = Because::EveryState,
            Some(SomeState(_)) if !holds => branch.because = Because::NoState,
            Some(AllPaths | SomePath | Box | Diamond) => {
                self.follow_run(evaluator, part, way, &mut branch)?
            }
            Some(AllStates(copy) | SomeState(copy)) => {
                self.pick_state(evaluator, part, copy, way, &mut branch)?
            }
            Some(AtState(copy)) => {
                let graph = evaluator.graph;
                let way = shortest_run(
                    graph,
                    &graph.initial(),
                    &graph.everything(),
                    &evaluator.copy(copy)?,
                )?;
                self.add_children(
                    evaluator,
                    vec![(0, &part.parts[0])],
                    &way,
                    way.inputs.len(),
                    &mut branch,
                )?;
            }
            Some(Least(_) | Greatest(_)) => {
                let game = strategy(evaluator, self.session.subject, part, way.last(), holds);
                branch.because = Because::Game(game?);
            }
            Some(operator) => {
                let mut operands = Vec::new();
                for (position, operand) in part.parts.iter().enumerate() {
                    let value = evaluator.holds_in(operand.node.unwrap_or(node), way.last())?;
                    let decides = match operator {
                        And => !value,
                        Or => value,
                        Implies => value == (position == 1),
                        _ => false,
                    };
                    if decides {
                        operands = vec![(0, operand)];
                        break;
                    }
                    operands.push((0, operand));
                }
                self.add_children(evaluator, operands, way, way.inputs.len(), &mut branch)?;
            }
        }
        Ok(branch)
    }

    /// Each child stands some steps after step `start` of `run`.
    fn add_children(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        children: Vec<(usize, &Part<'_>)>,
        run: &Run,
        start: usize,
        branch: &mut Branch,
    ) -> Found<()> {
        for (step, part) in children {
            if self.grown >= MOST_BRANCHES || branch.children.len() >= MOST_CHILDREN {
                branch.omitted += 1;
            } else {
                branch.children.push((
                    step,
                    deeper(|| self.grow(evaluator, part, &up_to(run, start + step)))?,
                ));
            }
        }
        Ok(())
    }

    fn follow_run(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        part: &Part<'_>,
        way: &Run,
        branch: &mut Branch,
    ) -> Found<()> {
        let missing = || NoRun::Missing("a subformula has no witness");
        let here = evaluator.graph.singleton(way.last())?;
        let witness =
            evaluator.witness_from(here, part.outermost.ok_or_else(missing)?, branch.holds)?;
        let own = witness.filter(|witness| witness.is_whole).ok_or_else(missing)?.run;
        let mut children = match &part.parts[..] {
            [path] => occasions(path, branch.holds, &own),
            modality => vec![(own.inputs.len(), &modality[1])],
        };
        let (start, mut run) = (way.inputs.len(), way.clone());
        run.append(own);
        let trace = branch.run.insert(self.replayed(run.clone(), start)?);
        children.retain(|&(step, part)| step < trace.states.len() && !part.is_plain);
        branch.because = Because::Run;
        self.add_children(evaluator, children, &run, start, branch)
    }

    fn pick_state(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        part: &Part<'_>,
        copy: u32,
        way: &Run,
        branch: &mut Branch,
    ) -> Found<()> {
        let (graph, plan) = (evaluator.graph, evaluator.plan);
        let mut node = part.node.map(|node| plan.node(node));
        while let Some(&Node::Not(inner)) = node {
            node = Some(plan.node(inner));
        }
        let Some(&Node::SomeCopy(_, choices)) = node else {
            return Err(NoRun::Missing("a quantifier has no node"));
        };
        let values =
            graph.share_a_state(&graph.singleton(way.last())?, &evaluator.set(choices)?)?;
        let states = graph.forget_copy(copy as usize, &values.and(&evaluator.copy(copy)?)?)?;
        let way_there = shortest_run(graph, &graph.initial(), &graph.everything(), &states)?;
        let picked = graph.singleton(way_there.last())?;
        let named = self.replayed(way_there.clone(), way_there.inputs.len())?.named_state(0);
        branch.because = Because::State(format!("s{copy}"), named);
        let mut inner = evaluator.with_pick(copy, picked);
        self.add_children(&mut inner, vec![(0, &part.parts[1])], way, way.inputs.len(), branch)
    }
}
