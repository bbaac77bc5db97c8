//! Finds a shortest run that shows a formula to be true or false, by a breadth-first search over
//! pairs of a state and a subformula. It extends the witnesses of Clarke, Grumberg, McMillan and
//! Zhao (1995) to nested operators.
//!
//! Where no single run can show the value, as for `AX p` being true, the run ends in the state in
//! which the subformula has that value, and `critical_tree.rs` goes on from there.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::evaluator::Evaluator;
use super::formula_dag::{FormulaId, StateFormula};
use super::lasso::{CycleRequirement, lasso};
use super::path_formula::PathId;
use super::shortest_path::{NoRun, RunResult, pick, reverse, shortest_run, step_backward};
use crate::engine::answer::MOST_TRACE_STEPS;
use crate::engine::graph::{Graph, Set};
use crate::model::Fairness;
use crate::system::Run;

/// Past this bound, a search keeps to the first states that start a bounded operator. Trying every
/// later start too would take the square of the bound.
const LONGEST_BOUND_WITH_RIVALS: u64 = 200;

/// To show that a node has the value `sign`. For a bounded operator, `elapsed` steps have passed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Subgoal {
    node: FormulaId,
    sign: bool,
    elapsed: u64,
}

fn subgoal(node: FormulaId, sign: bool) -> Subgoal {
    Subgoal { node, sign, elapsed: 0 }
}

/// How a search ends, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SearchEnd {
    Shown,
    Loop(FormulaId),
    /// No single run can show the rest.
    Branches,
}

/// The states in which a subgoal is open after some number of steps.
struct Visit<S> {
    states: S,
    predecessors: Vec<Predecessor<S>>,
}

/// An earlier visit that these states came from: by `steps`, or with no step from an outer formula.
#[derive(Clone)]
struct Predecessor<S> {
    visit: usize,
    steps: Option<S>,
}

type Agenda<S> = BTreeMap<Subgoal, Visit<S>>;

pub struct Witness {
    pub run: Run,
    /// Whether the run is all the evidence, or only leads to the state in question.
    pub is_whole: bool,
}

struct WitnessSearch<'e, 'a, G: Graph> {
    evaluator: &'e mut Evaluator<'a, G>,
    visits: Vec<Visit<G::Set>>,
    seen: FxHashMap<Subgoal, G::Set>,
    now: Agenda<G::Set>,
    later: Agenda<G::Set>,
    ends: Vec<(SearchEnd, usize, G::Set)>,
}

impl<G: Graph> Evaluator<'_, G> {
    /// `None` only where dead ends leave no run that shows the node by itself.
    pub fn witness(&mut self, node: FormulaId) -> RunResult<Option<Witness>> {
        self.witness_from(self.graph.initial().and(&self.universe)?, node, true)
    }

    /// A run from one of `states` that shows the node to have the value `sign`.
    pub fn witness_from(
        &mut self,
        states: G::Set,
        node: FormulaId,
        sign: bool,
    ) -> RunResult<Option<Witness>> {
        let now = Agenda::from([(subgoal(node, sign), Visit { states, predecessors: Vec::new() })]);
        let mut search = WitnessSearch {
            evaluator: self,
            visits: Vec::new(),
            seen: FxHashMap::default(),
            now,
            later: Agenda::new(),
            ends: Vec::new(),
        };
        for _ in 0..=MOST_TRACE_STEPS {
            // Operands have smaller numbers, so each subgoal has all its states when its turn comes.
            while let Some((subgoal, visit)) = search.now.pop_last() {
                search.visit(subgoal, visit)?;
            }
            if let Some((end, visit, states)) = search.ends.iter().min_by_key(|end| end.0).cloned()
            {
                return search.finish(end, visit, &states).map(Some);
            } else if search.later.is_empty() {
                return Ok(None);
            }
            std::mem::swap(&mut search.now, &mut search.later);
        }
        Err(NoRun::TooLong)
    }

    fn run_for_ever(
        &mut self,
        start: &G::Set,
        through: FormulaId,
        fairness: Fairness,
    ) -> RunResult<Run> {
        let (hull, pairs) = (self.hull(through, fairness)?, self.pairs(fairness)?);
        let demand = if fairness == Fairness::Global {
            CycleRequirement::EveryStep
        } else {
            CycleRequirement::Pairs(&pairs)
        };
        lasso(self.graph, start, &self.exact(through)?, &hull, demand)
    }

    /// A finite run where one is enough, else a lasso.
    fn run_of_tableau(
        &mut self,
        states: &G::Set,
        path: PathId,
        fairness: Fairness,
    ) -> RunResult<Run> {
        let tableau = self.tableau(path, fairness)?;
        let (start, (reached, hull)) = (states.and(&tableau.start)?, tableau.explore(states)?);
        let mut run = match reached.meets(&tableau.fulfilled)? {
            true => shortest_run(&tableau.product, &start, &reached, &tableau.fulfilled)?,
            false => lasso(
                &tableau.product,
                &start,
                &reached,
                &hull,
                CycleRequirement::Pairs(&tableau.pairs),
            )?,
        };
        let bits = pick(self.graph, states, &[])?.len();
        run.states.iter_mut().for_each(|state| state.truncate(bits));
        Ok(run)
    }
}

impl<G: Graph> WitnessSearch<'_, '_, G> {
    fn visit(&mut self, subgoal: Subgoal, mut visit: Visit<G::Set>) -> RunResult<()> {
        let (graph, dag) = (self.evaluator.graph, self.evaluator.dag);
        // The search itself decides these, so their sets would only cost time.
        let is_searched = match (dag.node(subgoal.node), subgoal.sign) {
            (StateFormula::Until { .. }, true) => dag.as_eventually(subgoal.node).is_some(),
            (StateFormula::Not(_), _) | (StateFormula::And(_), false) => {
                dag.attributes(subgoal.node).is_temporal
            }
            _ => subgoal.elapsed > 0,
        };
        if !is_searched {
            let set = self.evaluator.set(subgoal.node)?;
            visit.states = visit.states.and(&if subgoal.sign { set } else { set.not() })?;
        }
        let seen = self.seen.entry(subgoal).or_insert_with(|| graph.nothing());
        visit.states = visit.states.minus(seen)?;
        if visit.states.is_empty() {
            return Ok(());
        }
        *seen = seen.or(&visit.states)?;
        if let StateFormula::Within { on_all, bounds, .. } = *dag.node(subgoal.node)
            && bounds.to > LONGEST_BOUND_WITH_RIVALS
            && on_all != subgoal.sign
            && subgoal.elapsed == 0
            && !self.evaluator.has_dead_ends
        {
            self.now.clear();
            self.later.clear();
            self.seen.clear();
        }
        let states = visit.states.clone();
        self.visits.push(visit);
        self.expand(subgoal, &states)
    }

    fn expand(&mut self, current: Subgoal, states: &G::Set) -> RunResult<()> {
        let dag = self.evaluator.dag;
        let is_plain = |id: FormulaId| !dag.attributes(id).is_temporal;
        match (dag.node(current.node), current.sign) {
            _ if is_plain(current.node) => self.end(SearchEnd::Shown, states),
            (&StateFormula::Not(inner), sign) => self.descend(subgoal(inner, !sign), states)?,
            (StateFormula::And(operands), false) => {
                for &operand in operands {
                    self.descend(subgoal(operand, false), states)?;
                }
            }
            (StateFormula::And(operands), true)
                if let [&only] =
                    operands.iter().filter(|&&id| !is_plain(id)).collect::<Vec<_>>()[..] =>
            {
                self.descend(subgoal(only, true), states)?;
            }
            (&StateFormula::Next { step, target }, true) if is_plain(step) => {
                self.step(subgoal(target, true), states, step)?
            }
            (&StateFormula::Until { through, goal }, true) if is_plain(through) => {
                self.descend(subgoal(goal, true), states)?;
                self.step(current, states, through)?;
            }
            (&StateFormula::Within { on_all: false, through, goal, bounds }, true)
                if is_plain(through) =>
            {
                if current.elapsed >= bounds.from {
                    self.descend(subgoal(goal, true), states)?;
                }
                if current.elapsed < bounds.to {
                    self.step(
                        Subgoal { elapsed: current.elapsed + 1, ..current },
                        states,
                        through,
                    )?;
                }
            }
            (&StateFormula::Within { on_all: true, through, goal, bounds }, false)
                if is_plain(through) && is_plain(goal) =>
            {
                let missing = if current.elapsed >= bounds.from {
                    states.minus(&self.evaluator.set(goal)?)?
                } else {
                    states.clone()
                };
                if current.elapsed < bounds.to {
                    let cut_short = missing.minus(&self.evaluator.set(through)?)?;
                    self.end(SearchEnd::Shown, &cut_short);
                    self.step(
                        Subgoal { elapsed: current.elapsed + 1, ..current },
                        &missing,
                        through,
                    )?;
                } else {
                    self.end(SearchEnd::Shown, &missing);
                }
            }
            (&StateFormula::Forever { through, fairness }, true)
                if is_plain(through)
                    && !(fairness == Fairness::Global && self.evaluator.has_dead_ends) =>
            {
                self.end(SearchEnd::Loop(current.node), states);
            }
            (&StateFormula::Tableau { path, .. }, true)
                if !dag.paths[path.index()].1.is_temporal =>
            {
                self.end(SearchEnd::Loop(current.node), states)
            }
            _ => self.end(SearchEnd::Branches, states),
        }
        Ok(())
    }

    fn end(&mut self, end: SearchEnd, states: &G::Set) {
        // With steps missing, the sets of universal formulas prove nothing.
        if !(states.is_empty() || end == SearchEnd::Branches && self.evaluator.has_dead_ends) {
            self.ends.push((end, self.visits.len() - 1, states.clone()));
        }
    }

    fn descend(&mut self, subgoal: Subgoal, states: &G::Set) -> RunResult<()> {
        add(
            &mut self.now,
            subgoal,
            states.clone(),
            Predecessor { visit: self.visits.len() - 1, steps: None },
        )
    }

    fn step(&mut self, subgoal: Subgoal, states: &G::Set, through: FormulaId) -> RunResult<()> {
        let through = self.evaluator.set(through)?;
        let arriving =
            self.evaluator.graph.successors(states, &through)?.and(&self.evaluator.universe)?;
        add(
            &mut self.later,
            subgoal,
            arriving,
            Predecessor { visit: self.visits.len() - 1, steps: Some(states.and(&through)?) },
        )
    }

    fn finish(&mut self, end: SearchEnd, visit: usize, states: &G::Set) -> RunResult<Witness> {
        let (graph, dag) = (self.evaluator.graph, self.evaluator.dag);
        let tail = match end {
            SearchEnd::Loop(id)
                if let StateFormula::Forever { through, fairness } = *dag.node(id) =>
            {
                self.evaluator.run_for_ever(states, through, fairness)?
            }
            SearchEnd::Loop(id) if let StateFormula::Tableau { path, fairness } = *dag.node(id) => {
                self.evaluator.run_of_tableau(states, path, fairness)?
            }
            _ => Run::at(pick(graph, states, &pick(graph, &self.visits[0].states, &[])?)?),
        };
        let mut run = self.trace_back(visit, Run::at(tail.states[0].clone()))?;
        run.append(tail);
        Ok(Witness { run, is_whole: end != SearchEnd::Branches })
    }

    fn trace_back(&self, mut visit: usize, mut reversed: Run) -> RunResult<Run> {
        let graph = self.evaluator.graph;
        'back: while !self.visits[visit].predecessors.is_empty() {
            for predecessor in &self.visits[visit].predecessors {
                let sources = &self.visits[predecessor.visit].states;
                let came_from_here = match &predecessor.steps {
                    Some(steps) => step_backward(graph, &mut reversed, steps, sources)?,
                    None => graph.has_state(sources, reversed.last()),
                };
                if came_from_here {
                    visit = predecessor.visit;
                    continue 'back;
                }
            }
            return Err(NoRun::Missing("a state of a witness has no predecessor"));
        }
        Ok(reverse(reversed))
    }
}

fn add<S: Set>(
    agenda: &mut Agenda<S>,
    subgoal: Subgoal,
    states: S,
    predecessor: Predecessor<S>,
) -> RunResult<()> {
    if let Some(visit) = agenda.get_mut(&subgoal) {
        visit.states = visit.states.or(&states)?;
        visit.predecessors.push(predecessor);
    } else if !states.is_empty() {
        agenda.insert(subgoal, Visit { states, predecessors: vec![predecessor] });
    }
    Ok(())
}
