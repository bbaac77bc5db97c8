//! Builds a critical tree: why a formula has its value in a state, one subformula at a time.
//!
//! It is a tree-like counterexample (Clarke, Jha, Lu and Veith, 2002). Each branch has a run that
//! shows its outermost operator, and children for the operands at the steps where they matter.

use super::checker::Checker;
use super::evaluator::Evaluator;
use super::formula_dag::StateFormula;
use super::formula_tree::FormulaTree;
use super::parity_game::winning_strategy;
use super::shortest_path::{NoRun, RunResult, shortest_run};
use crate::base::limits::deeper;
use crate::engine::evidence::{Because, Branch};
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::{Ending, NamedState, Trace};
use crate::model::{Fairness, Operator};
use crate::system::Run;

const MOST_BRANCHES: usize = 200;
const MOST_CHILDREN: usize = 12;

pub struct CriticalTreeBuilder<'s, 'a, G: Graph> {
    pub checker: &'s Checker<'a, G>,
    pub fairness: Fairness,
    pub branches: usize,
}

/// The state formulas that a path formula is made of.
fn leaves<'p, 'a>(path: &'p FormulaTree<'a>) -> Vec<&'p FormulaTree<'a>> {
    if path.is_of_states { vec![path] } else { path.parts.iter().flat_map(leaves).collect() }
}

/// The steps of a run at which each operand of `path` matters to its having the value `holds`.
fn occasions<'p, 'a>(
    path: &'p FormulaTree<'a>,
    holds: bool,
    run: &Run,
) -> Vec<(usize, &'p FormulaTree<'a>)> {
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

impl<'a, G: Graph> CriticalTreeBuilder<'_, 'a, G> {
    /// The model follows all of `run`; this is its part from step `from` on.
    fn replayed(&mut self, run: Run, from: usize) -> RunResult<Trace> {
        let trace = self.checker.replayed(Ok(run), Ending::Plain(self.fairness));
        Ok(trace?.without_steps_before(from))
    }

    /// The branch for `part` in the state that `prefix` leads to from an initial state.
    pub fn build(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        part: &FormulaTree<'_>,
        prefix: &Run,
    ) -> RunResult<Branch> {
        let state = self.replayed(prefix.clone(), prefix.inputs.len())?.named_state(0);
        self.build_in(state, evaluator, part, prefix)
    }

    /// `state` is the last state of `prefix`, which has been replayed already.
    fn build_in(
        &mut self,
        state: NamedState,
        evaluator: &mut Evaluator<'a, G>,
        part: &FormulaTree<'_>,
        prefix: &Run,
    ) -> RunResult<Branch> {
        use Operator::*;
        self.branches += 1;
        let node = part.node.ok_or(NoRun::Missing("a subformula has no node"))?;
        let holds = evaluator.holds_in(node, prefix.last())?;
        let mut branch = Branch {
            formula: part.text(self.checker.problem.system.dialect, false),
            holds,
            state,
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
                self.follow_run(evaluator, part, prefix, &mut branch)?
            }
            Some(AllStates(copy) | SomeState(copy)) => {
                self.pick_state(evaluator, part, copy, prefix, &mut branch)?
            }
            Some(AtState(copy)) => {
                let graph = evaluator.graph;
                let prefix = shortest_run(
                    graph,
                    &graph.initial(),
                    &graph.everything(),
                    &evaluator.copy(copy)?,
                )?;
                branch
                    .children
                    .push((0, deeper(|| self.build(evaluator, &part.parts[0], &prefix))?));
            }
            Some(Least(_) | Greatest(_)) => {
                let game =
                    winning_strategy(evaluator, self.checker.problem, part, prefix.last(), holds);
                branch.because = Because::Game(game?);
            }
            Some(operator) => {
                let mut operands = Vec::new();
                for (position, operand) in part.parts.iter().enumerate() {
                    let value = evaluator.holds_in(operand.node.unwrap_or(node), prefix.last())?;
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
                self.add_children(evaluator, operands, prefix, prefix.inputs.len(), &mut branch)?;
            }
        }
        Ok(branch)
    }

    /// Each child stands some steps into the branch's own run, which is `run` from step `start` on.
    fn add_children(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        children: Vec<(usize, &FormulaTree<'_>)>,
        run: &Run,
        start: usize,
        branch: &mut Branch,
    ) -> RunResult<()> {
        for (step, part) in children {
            if self.branches >= MOST_BRANCHES || branch.children.len() >= MOST_CHILDREN {
                branch.omitted += 1;
            } else {
                let state = branch
                    .run
                    .as_ref()
                    .map_or_else(|| branch.state.clone(), |trace| trace.named_state(step));
                branch.children.push((
                    step,
                    deeper(|| self.build_in(state, evaluator, part, &up_to(run, start + step)))?,
                ));
            }
        }
        Ok(())
    }

    fn follow_run(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        part: &FormulaTree<'_>,
        prefix: &Run,
        branch: &mut Branch,
    ) -> RunResult<()> {
        let missing = || NoRun::Missing("a subformula has no witness");
        let here = evaluator.graph.singleton(prefix.last())?;
        let witness =
            evaluator.witness_from(here, part.outermost.ok_or_else(missing)?, branch.holds)?;
        let suffix = witness.filter(|witness| witness.is_whole).ok_or_else(missing)?.run;
        let mut children = match &part.parts[..] {
            [path] => occasions(path, branch.holds, &suffix),
            modality => vec![(suffix.inputs.len(), &modality[1])],
        };
        let (start, mut run) = (prefix.inputs.len(), prefix.clone());
        run.append(suffix);
        let trace = branch.run.insert(self.replayed(run.clone(), start)?);
        children.retain(|&(step, part)| {
            step < trace.states.len() && !part.is_plain && part.node.is_some()
        });
        branch.because = Because::Run;
        self.add_children(evaluator, children, &run, start, branch)
    }

    fn pick_state(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        part: &FormulaTree<'_>,
        copy: u32,
        prefix: &Run,
        branch: &mut Branch,
    ) -> RunResult<()> {
        let (graph, dag) = (evaluator.graph, evaluator.dag);
        let mut node = part.node.map(|node| dag.node(node));
        while let Some(&StateFormula::Not(inner)) = node {
            node = Some(dag.node(inner));
        }
        let Some(&StateFormula::SomeCopy(_, choices)) = node else {
            return Err(NoRun::Missing("a quantifier has no node"));
        };
        let values =
            graph.share_a_state(&graph.singleton(prefix.last())?, &evaluator.set(choices)?)?;
        let states = graph.forget_copy(copy as usize, &values.and(&evaluator.copy(copy)?)?)?;
        let run_there = shortest_run(graph, &graph.initial(), &graph.everything(), &states)?;
        let picked = graph.singleton(run_there.last())?;
        let named = self.replayed(run_there.clone(), run_there.inputs.len())?.named_state(0);
        branch.because = Because::State(format!("s{copy}"), named);
        let mut inner = evaluator.with_pick(copy, picked);
        self.add_children(
            &mut inner,
            vec![(0, &part.parts[1])],
            prefix,
            prefix.inputs.len(),
            branch,
        )
    }
}
