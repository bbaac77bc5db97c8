//! A shortest run that shows a formula true: a breadth-first search over states and subformulas.
//!
//! Where one run cannot show it, the run ends in the state in which it is true.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::evaluate::Evaluator;
use super::lasso::{Demand, lasso};
use super::paths::PathId;
use super::plan::{Node, NodeId};
use super::walk::{
    Found, MOST_TRACE_STEPS, NoRun, pick, shortest_run, step_backward, turned_round,
};
use crate::engine::graph::{Graph, Set};
use crate::model::Fairness;
use crate::system::Run;

/// To show that a node has the value `sign`, some steps into its bounds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Task {
    node: NodeId,
    sign: bool,
    elapsed: u64,
}

fn task(node: NodeId, sign: bool) -> Task {
    Task { node, sign, elapsed: 0 }
}

/// How a search ends, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Shown,
    Loop(NodeId),
    /// No single run can show the rest.
    Branches,
}

/// The states in which a task is open after some number of steps.
struct Visit<S> {
    states: S,
    origins: Vec<Origin<S>>,
}

/// An earlier visit that handed states on, by steps or, without any, in place.
#[derive(Clone)]
struct Origin<S> {
    visit: usize,
    steps: Option<S>,
}

type Agenda<S> = BTreeMap<Task, Visit<S>>;

pub struct Witness {
    pub run: Run,
    /// Whether the run is all the evidence, or only leads to the state in question.
    pub is_whole: bool,
}

struct Search<'e, 'a, G: Graph> {
    evaluator: &'e mut Evaluator<'a, G>,
    visits: Vec<Visit<G::Set>>,
    seen: FxHashMap<Task, G::Set>,
    now: Agenda<G::Set>,
    later: Agenda<G::Set>,
    ends: Vec<(End, usize, G::Set)>,
}

impl<G: Graph> Evaluator<'_, G> {
    /// `None` only where dead ends leave no run that shows the node by itself.
    pub fn witness(&mut self, node: NodeId) -> Found<Option<Witness>> {
        self.witness_from(self.graph.initial().and(&self.universe)?, node, true)
    }

    /// A run from one of `states` that shows the node to have the value `sign`.
    pub fn witness_from(
        &mut self,
        states: G::Set,
        node: NodeId,
        sign: bool,
    ) -> Found<Option<Witness>> {
        let now = Agenda::from([(task(node, sign), Visit { states, origins: Vec::new() })]);
        let mut search = Search {
            evaluator: self,
            visits: Vec::new(),
            seen: FxHashMap::default(),
            now,
            later: Agenda::new(),
            ends: Vec::new(),
        };
        for _ in 0..=MOST_TRACE_STEPS {
            // Operands have smaller numbers, so each task has all its states when its turn comes.
            while let Some((task, visit)) = search.now.pop_last() {
                search.visit(task, visit)?;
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

    fn run_for_ever(&mut self, start: &G::Set, through: NodeId, fairness: Fairness) -> Found<Run> {
        let (core, pairs) = (self.core(through, fairness)?, self.pairs(fairness)?);
        let demand =
            if fairness == Fairness::Global { Demand::EveryStep } else { Demand::Pairs(&pairs) };
        lasso(self.graph, start, &self.exact(through)?, &core, demand)
    }

    /// A finite run where one is enough, else a lasso.
    fn run_of_tableau(&mut self, states: &G::Set, path: PathId, fairness: Fairness) -> Found<Run> {
        let tableau = self.tableau(path, fairness)?;
        let (start, (reached, core)) = (states.and(&tableau.start)?, tableau.explore(states)?);
        let mut run = match reached.meets(&tableau.fulfilled)? {
            true => shortest_run(&tableau.product, &start, &reached, &tableau.fulfilled)?,
            false => {
                lasso(&tableau.product, &start, &reached, &core, Demand::Pairs(&tableau.pairs))?
            }
        };
        let bits = pick(self.graph, states, &[])?.len();
        run.states.iter_mut().for_each(|state| state.truncate(bits));
        Ok(run)
    }
}

impl<G: Graph> Search<'_, '_, G> {
    fn visit(&mut self, task: Task, mut visit: Visit<G::Set>) -> Found<()> {
        let (graph, plan) = (self.evaluator.graph, self.evaluator.plan);
        // The search itself decides these, so their sets would only cost time.
        let is_searched = match (plan.node(task.node), task.sign) {
            (Node::Until { .. }, true) => plan.as_eventually(task.node).is_some(),
            (Node::Not(_), _) | (Node::And(_), false) => plan.traits(task.node).is_temporal,
            _ => task.elapsed > 0,
        };
        if !is_searched {
            let set = self.evaluator.set(task.node)?;
            visit.states = visit.states.and(&if task.sign { set } else { set.not() })?;
        }
        let seen = self.seen.entry(task).or_insert_with(|| graph.nothing());
        visit.states = visit.states.minus(seen)?;
        if visit.states.is_empty() {
            return Ok(());
        }
        *seen = seen.or(&visit.states)?;
        let states = visit.states.clone();
        self.visits.push(visit);
        self.expand(task, &states)
    }

    fn expand(&mut self, own: Task, states: &G::Set) -> Found<()> {
        let plan = self.evaluator.plan;
        let is_plain = |id: NodeId| !plan.traits(id).is_temporal;
        match (plan.node(own.node), own.sign) {
            _ if is_plain(own.node) => self.end(End::Shown, states),
            (&Node::Not(inner), sign) => self.hand_on(task(inner, !sign), states)?,
            (Node::And(operands), false) => {
                for &operand in operands {
                    self.hand_on(task(operand, false), states)?;
                }
            }
            (Node::And(operands), true)
                if let [&only] =
                    operands.iter().filter(|&&id| !is_plain(id)).collect::<Vec<_>>()[..] =>
            {
                self.hand_on(task(only, true), states)?;
            }
            (&Node::Next { step, target }, true) if is_plain(step) => {
                self.step(task(target, true), states, step)?
            }
            (&Node::Until { through, goal }, true) if is_plain(through) => {
                self.hand_on(task(goal, true), states)?;
                self.step(own, states, through)?;
            }
            (&Node::Within { on_all: false, through, goal, bounds }, true) if is_plain(through) => {
                if own.elapsed >= bounds.from {
                    self.hand_on(task(goal, true), states)?;
                }
                if own.elapsed < bounds.to {
                    self.step(Task { elapsed: own.elapsed + 1, ..own }, states, through)?;
                }
            }
            (&Node::Within { on_all: true, through, goal, bounds }, false)
                if is_plain(through) && is_plain(goal) =>
            {
                let missing = if own.elapsed >= bounds.from {
                    states.minus(&self.evaluator.set(goal)?)?
                } else {
                    states.clone()
                };
                if own.elapsed < bounds.to {
                    let cut_short = missing.minus(&self.evaluator.set(through)?)?;
                    self.end(End::Shown, &cut_short);
                    self.step(Task { elapsed: own.elapsed + 1, ..own }, &missing, through)?;
                } else {
                    self.end(End::Shown, &missing);
                }
            }
            (&Node::Forever { through, fairness }, true)
                if is_plain(through)
                    && !(fairness == Fairness::Global && self.evaluator.has_dead_ends) =>
            {
                self.end(End::Loop(own.node), states);
            }
            (&Node::Tableau { path, .. }, true) if !plan.paths[path.index()].1.is_temporal => {
                self.end(End::Loop(own.node), states)
            }
            _ => self.end(End::Branches, states),
        }
        Ok(())
    }

    fn end(&mut self, end: End, states: &G::Set) {
        // With steps missing, the sets of universal formulas prove nothing.
        if !(states.is_empty() || end == End::Branches && self.evaluator.has_dead_ends) {
            self.ends.push((end, self.visits.len() - 1, states.clone()));
        }
    }

    fn hand_on(&mut self, task: Task, states: &G::Set) -> Found<()> {
        add(
            &mut self.now,
            task,
            states.clone(),
            Origin { visit: self.visits.len() - 1, steps: None },
        )
    }

    fn step(&mut self, task: Task, states: &G::Set, through: NodeId) -> Found<()> {
        let through = self.evaluator.set(through)?;
        let arriving =
            self.evaluator.graph.successors(states, &through)?.and(&self.evaluator.universe)?;
        add(
            &mut self.later,
            task,
            arriving,
            Origin { visit: self.visits.len() - 1, steps: Some(states.and(&through)?) },
        )
    }

    fn finish(&mut self, end: End, visit: usize, states: &G::Set) -> Found<Witness> {
        let (graph, plan) = (self.evaluator.graph, self.evaluator.plan);
        let tail = match end {
            End::Loop(id) if let Node::Forever { through, fairness } = *plan.node(id) => {
                self.evaluator.run_for_ever(states, through, fairness)?
            }
            End::Loop(id) if let Node::Tableau { path, fairness } = *plan.node(id) => {
                self.evaluator.run_of_tableau(states, path, fairness)?
            }
            _ => Run::at(pick(graph, states, &pick(graph, &self.visits[0].states, &[])?)?),
        };
        let mut run = self.trace_back(visit, Run::at(tail.states[0].clone()))?;
        run.append(tail);
        Ok(Witness { run, is_whole: end != End::Branches })
    }

    fn trace_back(&self, mut visit: usize, mut reversed: Run) -> Found<Run> {
        let graph = self.evaluator.graph;
        'back: while !self.visits[visit].origins.is_empty() {
            for origin in &self.visits[visit].origins {
                let sources = &self.visits[origin.visit].states;
                let came_from_here = match &origin.steps {
                    Some(steps) => step_backward(graph, &mut reversed, steps, sources)?,
                    None => graph.has_state(sources, reversed.last()),
                };
                if came_from_here {
                    visit = origin.visit;
                    continue 'back;
                }
            }
            return Err(NoRun::Missing("a state of a witness has no origin"));
        }
        Ok(turned_round(reversed))
    }
}

fn add<S: Set>(agenda: &mut Agenda<S>, task: Task, states: S, origin: Origin<S>) -> Found<()> {
    if let Some(visit) = agenda.get_mut(&task) {
        visit.states = visit.states.or(&states)?;
        visit.origins.push(origin);
    } else if !states.is_empty() {
        agenda.insert(task, Visit { states, origins: vec![origin] });
    }
    Ok(())
}
