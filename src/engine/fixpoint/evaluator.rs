//! Computes the set of states in which each node of the formula graph is true: symbolic model
//! checking of CTL and the mu-calculus (Burch, Clarke, McMillan, Dill and Hwang, 1992).
//!
//! The *universe* is a set that holds the initial states and that no step leaves. Usually it is the
//! set of reachable states.
//!
//! Invariant: a computed set is exact inside the universe and arbitrary outside it. Only `Forever`
//! and `Tableau` know the fairness, so the other operators respect it only in a universe whose
//! states all start a fair run.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::fair_hull::{FairHull, StreettPair, fair_hull};
use super::formula_dag::{FormulaDag, FormulaId, StateFormula};
use super::shortest_path::layers_back_to;
use crate::base::limits::{Result, deeper};
use crate::engine::graph::{Direction, Graph, Set};
use crate::model::{Bounds, Fairness};
use crate::system::{Bits, Constraint, Dialect, Label, System};

pub struct Evaluator<'a, G: Graph> {
    pub graph: &'a G,
    pub dag: &'a FormulaDag<'a>,
    system: &'a System,
    pub universe: G::Set,
    /// Steps that are faults are missing, so some states of the universe start no run.
    pub has_dead_ends: bool,
    /// If not, the universe is a larger set that no step leaves.
    pub is_all_reachable: bool,
    /// A backward search goes one step at a time, so it can stop at the first initial state.
    pub is_breadth_first: bool,
    /// A search outside the universe has proved too costly.
    needs_universe: Cell<bool>,
    values: Vec<Option<G::Set>>,
    /// The nodes with a value that depends on a fixpoint's variable.
    provisional: Vec<FormulaId>,
    variables: FxHashMap<u32, G::Set>,
    /// The state quantifiers for which an explanation has picked one state.
    picked: FxHashMap<u32, G::Set>,
    pairs: FxHashMap<Fairness, Vec<StreettPair<G::Set>>>,
    hulls: FxHashMap<(FormulaId, Fairness), FairHull<G::Set>>,
}

impl<'a, G: Graph> Evaluator<'a, G> {
    pub fn new(
        graph: &'a G,
        dag: &'a FormulaDag<'a>,
        system: &'a System,
        universe: G::Set,
    ) -> Self {
        Evaluator {
            graph,
            dag,
            system,
            universe,
            has_dead_ends: false,
            is_all_reachable: true,
            is_breadth_first: false,
            needs_universe: Cell::new(false),
            values: vec![None; dag.entries.len()],
            provisional: Vec::new(),
            variables: FxHashMap::default(),
            picked: FxHashMap::default(),
            pairs: FxHashMap::default(),
            hulls: FxHashMap::default(),
        }
    }

    /// An evaluator for the body of a state quantifier, in which its variable is `state`.
    pub fn with_pick(&self, copy: u32, state: G::Set) -> Self {
        let mut picked = self.picked.clone();
        picked.insert(copy, state);
        let fresh = Evaluator::new(self.graph, self.dag, self.system, self.universe.clone());
        Evaluator { picked, ..fresh }
    }

    /// The states that `in s` is true of.
    pub fn copy(&self, copy: u32) -> Result<G::Set> {
        self.picked.get(&copy).cloned().map_or_else(|| self.graph.same_as_copy(copy as usize), Ok)
    }

    pub fn holds_in(&mut self, id: FormulaId, state: &Bits) -> Result<bool> {
        Ok(self.graph.has_state(&self.set(id)?, state))
    }

    /// The states that start a fair run. `everywhere` is the node that is always true.
    pub fn fair_states(&mut self, everywhere: FormulaId, fairness: Fairness) -> Result<G::Set> {
        self.graph.ancestors(self.hull(everywhere, fairness)?.states, &self.universe)
    }

    pub fn known(&self, id: FormulaId) -> Option<&G::Set> {
        self.values[id.index()].as_ref()
    }

    pub fn set(&mut self, id: FormulaId) -> Result<G::Set> {
        if let Some(known) = self.known(id) {
            return Ok(known.clone());
        }
        let set = deeper(|| self.compute(id))?;
        self.values[id.index()] = Some(set.clone());
        if self.dag.attributes(id).free_variables != 0 {
            self.provisional.push(id);
        }
        Ok(set)
    }

    /// The node's set, cut down to the universe.
    pub fn exact(&mut self, id: FormulaId) -> Result<G::Set> {
        self.set(id)?.and(&self.universe)
    }

    /// The states of the universe in which the node is true, or which a step of it leaves.
    pub fn occurrences(&mut self, id: FormulaId) -> Result<G::Set> {
        let set = self.set(id)?;
        if self.dag.attributes(id).is_of_a_step { self.sources(&set)? } else { set }
            .and(&self.universe)
    }

    /// Whether the node is true in a reachable state, or of a step that leaves one.
    pub fn is_reached(&mut self, id: FormulaId) -> Result<bool> {
        let mut states = self.occurrences(id)?;
        if self.is_all_reachable {
            return Ok(!states.is_empty());
        }
        if self.is_breadth_first {
            return Ok(layers_back_to(self.graph, &self.graph.initial(), &self.universe, states)?
                .is_some());
        }
        let (graph, mut allowance, mut is_closed) = (self.graph, 10_000, false);
        while !is_closed && !states.meets(&graph.initial())? {
            let search = || graph.close(Direction::Backward, &mut states, &self.universe);
            is_closed = graph.within(allowance, search)?.is_some();
            allowance = allowance.saturating_mul(4);
        }
        states.meets(&graph.initial())
    }

    /// Whether the node has the value `sign` in some initial state of the universe.
    pub fn occurs_initially(&mut self, id: FormulaId, sign: bool) -> Result<bool> {
        let dag = self.dag;
        match (dag.node(id), sign) {
            (&StateFormula::Not(inner), _) => self.occurs_initially(inner, !sign),
            (StateFormula::And(operands), false) if dag.attributes(id).is_temporal => {
                for &operand in operands {
                    if self.occurs_initially(operand, false)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            (_, true) if let Some(goal) = dag.as_eventually(id) => self.is_reached(goal),
            _ => {
                let set = self.set(id)?;
                self.graph.initial().and(&self.universe)?.meets(&if sign { set } else { set.not() })
            }
        }
    }

    fn compute(&mut self, id: FormulaId) -> Result<G::Set> {
        let (graph, dag) = (self.graph, self.dag);
        match *dag.node(id) {
            StateFormula::Label(Label::Is(wire)) => graph.holding(wire),
            StateFormula::Label(Label::CannotNow(wire)) => {
                Ok(self.sources(&graph.holding(wire)?)?.not())
            }
            StateFormula::Label(Label::CannotEver(wire)) => Ok(graph
                .ancestors(
                    self.sources(&graph.holding(wire)?)?.and(&self.universe)?,
                    &self.universe,
                )?
                .not()),
            StateFormula::Label(Label::CannotFault(wire)) => {
                // The graph's own steps leave the faults out.
                let assumptions = self.system.behaviour.assumptions.iter();
                let allowed = assumptions.map(|&(assumption, _)| graph.holding(assumption));
                let environment = graph.with_other_steps(allowed.collect::<Result<_>>()?);
                let faults = graph.holding(wire)?.and(&self.universe)?;
                Ok(environment.predecessors(&graph.everything(), &faults)?.not())
            }
            StateFormula::Not(inner) => Ok(self.set(inner)?.not()),
            StateFormula::Opaque(inner) => self.set(inner),
            StateFormula::And(ref operands) => {
                graph.all(operands.iter().map(|&operand| self.set(operand)).collect::<Result<_>>()?)
            }
            StateFormula::Xor(a, b) => self.set(a)?.xor(&self.set(b)?),
            StateFormula::Next { step, target }
                if dag.is_true(step) && dag.is_true(target) && !self.has_dead_ends =>
            {
                Ok(graph.everything())
            }
            StateFormula::Next { step, target } => {
                graph.predecessors(&self.exact(target)?, &self.exact(step)?)
            }
            StateFormula::Until { through, goal } => {
                graph.ancestors(self.exact(goal)?, &self.exact(through)?)
            }
            StateFormula::Forever { through, fairness } => self.forever(through, fairness),
            StateFormula::Within { on_all, through, goal, bounds } => {
                self.within(on_all, through, goal, bounds)
            }
            StateFormula::Tableau { path, fairness } => {
                self.tableau(path, fairness)?.satisfying_states()
            }
            StateFormula::Fixpoint { least, variable, body } => {
                self.fixpoint(least, variable, body)
            }
            StateFormula::Recursion(variable) => Ok(self.variables[&variable].clone()),
            StateFormula::SomeCopy(copy, body) => {
                graph.forget_copy(copy as usize, &self.exact(body)?)
            }
            StateFormula::InCopy(copy) => self.copy(copy),
            StateFormula::AtCopy(copy, body) => {
                graph.share_a_state(&self.exact(body)?, &self.copy(copy)?)
            }
        }
    }

    /// The states that one of `steps` leaves. Like every set here it is exact only in the universe.
    pub fn sources(&self, steps: &G::Set) -> Result<G::Set> {
        let (graph, anywhere) = (self.graph, self.graph.everything());
        // The answer often needs only a small relation, and the universe may be a large set.
        // A program asks only for its dead ends, but a network asks once for each machine.
        let share = if self.system.dialect == Dialect::Program { 2 } else { 16 };
        if !self.needs_universe.get()
            && let Some(sources) =
                graph.within(graph.work() / share, || graph.predecessors(&anywhere, steps))?
        {
            return Ok(sources);
        }
        self.needs_universe.set(true);
        graph.predecessors(&anywhere, &steps.and(&self.universe)?)
    }

    fn fixpoint(&mut self, least: bool, variable: u32, body: FormulaId) -> Result<G::Set> {
        let mut value = if least { self.graph.nothing() } else { self.universe.clone() };
        loop {
            self.assign(variable, value.clone());
            let next = self.exact(body)?;
            if next == value {
                return Ok(value);
            }
            value = next;
        }
    }

    pub fn assign(&mut self, variable: u32, value: G::Set) {
        if self.variables.insert(variable, value.clone()) == Some(value) {
            return;
        }
        let is_outdated =
            |id: FormulaId| self.dag.attributes(id).free_variables >> variable & 1 == 1;
        for id in self.provisional.extract_if(.., |id| is_outdated(*id)) {
            self.values[id.index()] = None;
        }
        self.hulls.retain(|(through, _), _| !is_outdated(*through));
    }

    fn within(
        &mut self,
        on_all: bool,
        through: FormulaId,
        goal: FormulaId,
        bounds: Bounds,
    ) -> Result<G::Set> {
        let (through, goal) = (self.exact(through)?, self.exact(goal)?);
        let step_back = |set: &G::Set| match on_all {
            true => through.minus(&self.graph.predecessors(&self.universe.minus(set)?, &through)?),
            false => self.graph.predecessors(set, &through),
        };
        let in_window =
            repeat(bounds.to - bounds.from, goal.clone(), |set| goal.or(&step_back(set)?))?;
        repeat(bounds.from, in_window, step_back)
    }

    pub fn pairs(&mut self, fairness: Fairness) -> Result<Vec<StreettPair<G::Set>>> {
        if !self.pairs.contains_key(&fairness) {
            let of_edges =
                self.system.fairness.of_edges.iter().filter(|_| fairness == Fairness::Strong);
            let of_edges = of_edges.map(|(_, constraint)| constraint);
            let pair = |constraint: &Constraint| {
                Ok(StreettPair {
                    trigger: self.graph.holding(constraint.trigger)?,
                    response: self.graph.holding(constraint.response)?,
                })
            };
            self.pairs.insert(
                fairness,
                self.system
                    .fairness
                    .declared
                    .iter()
                    .chain(of_edges)
                    .map(pair)
                    .collect::<Result<_>>()?,
            );
        }
        Ok(self.pairs[&fairness].clone())
    }

    /// The hull of the fair cycles that stay in `through`.
    pub fn hull(&mut self, through: FormulaId, fairness: Fairness) -> Result<FairHull<G::Set>> {
        if let Some(known) = self.hulls.get(&(through, fairness)) {
            return Ok(known.clone());
        }
        let steps = self.set(through)?;
        let hull = match fairness {
            Fairness::None => {
                fair_hull(self.graph, &self.universe.clone(), &steps, &self.pairs(fairness)?)?
            }
            Fairness::Strong => match self.hull(through, Fairness::None)? {
                FairHull { states, steps } if states.is_empty() => FairHull { states, steps },
                FairHull { states, steps } => {
                    fair_hull(self.graph, &states, &steps, &self.pairs(fairness)?)?
                }
            },
            Fairness::Global => {
                let leaving = if self.dag.attributes(through).is_of_a_step {
                    self.sources(&steps.not())?.and(&self.universe)?
                } else {
                    self.universe.minus(&steps)?
                };
                let states =
                    self.universe.minus(&self.graph.ancestors(leaving, &self.universe)?)?;
                FairHull { steps: states.clone(), states }
            }
        };
        self.hulls.insert((through, fairness), hull.clone());
        Ok(hull)
    }

    fn forever(&mut self, through: FormulaId, fairness: Fairness) -> Result<G::Set> {
        let is_unconstrained = self.system.fairness.declared.is_empty();
        if fairness == Fairness::Strong && is_unconstrained && !self.has_dead_ends {
            // The answer lies between those under `global` and `none`, which are cheap.
            let most = self.forever(through, Fairness::None)?;
            if most.is_empty() || self.forever(through, Fairness::Global)? == most {
                return Ok(most);
            }
        }
        let hull = self.hull(through, fairness)?.states;
        if fairness == Fairness::None && is_unconstrained {
            Ok(hull)
        } else {
            self.graph.ancestors(hull, &self.exact(through)?)
        }
    }
}

/// Applies `step` `times` times. Brent's cycle detection skips the rounds that only repeat.
fn repeat<S: Set>(mut times: u64, mut set: S, step: impl Fn(&S) -> Result<S>) -> Result<S> {
    let (mut checkpoint, mut distance, mut stride) = (set.clone(), 0, 1);
    while times > 0 {
        let next = step(&set)?;
        if next == set {
            break;
        }
        (set, times, distance) = (next, times - 1, distance + 1);
        if set == checkpoint {
            times %= distance;
        } else if distance == stride {
            (checkpoint, distance, stride) = (set.clone(), 0, 2 * stride);
        }
    }
    Ok(set)
}
