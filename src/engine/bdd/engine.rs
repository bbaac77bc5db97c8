//! The BDD engine: one [`Strategy`] applied to a problem.

use std::sync::OnceLock;

use super::package::{Bdd, Method, Snapshot};
use super::{Order, SpareVariables, Strategy, SymbolicGraph, choose_order, with_symbolic_graph};
use crate::base::limits::Result;
use crate::engine::Engine;
use crate::engine::answer::Answer;
use crate::engine::fixpoint::{Checker, Goals, Reachability, static_defects};
use crate::engine::graph::Graph;
use crate::engine::portfolio::Board;
use crate::engine::problem::{Obligation, Problem};

/// Further work on the reachable states, which discharges [`Obligation::FollowUp`].
pub type FollowUp<'a> = &'a (dyn Fn(&Checker<'_, SymbolicGraph<'_>>, &Bdd) -> Result<()> + Sync);

/// The reachable states as one strategy leaves them for the others, with the work that they took.
pub struct SharedStates {
    reached: Snapshot,
    work: u64,
}

impl SharedStates {
    /// Changing a set's variable order takes quadratic time, so a new search may well be cheaper.
    fn import(&self, graph: &SymbolicGraph<'_>) -> Result<Bdd> {
        let search = || graph.descendants(graph.initial(), &graph.everything());
        graph.within(4 * self.work, search)?.map_or_else(|| graph.restore(&self.reached), Ok)
    }
}

/// It serves one problem, which it may be run on more than once.
pub struct BddEngine<'a> {
    strategy: &'a Strategy,
    /// One cell for all BDD engines of a portfolio.
    pub shared: Option<&'a OnceLock<SharedStates>>,
    pub follow_up: Option<FollowUp<'a>>,
    order: OnceLock<Order>,
}

impl<'a> BddEngine<'a> {
    pub fn new(strategy: &'a Strategy) -> Self {
        BddEngine { strategy, shared: None, follow_up: None, order: OnceLock::new() }
    }

    fn check(&self, checker: &Checker<'_, SymbolicGraph<'_>>, has_states: bool) -> Result<()> {
        let Checker { graph, problem, board, .. } = *checker;
        let defects = static_defects(graph, problem)?;
        if !defects.is_empty() {
            board.post(Obligation::WellFormed, Answer::Defects(defects));
            return Ok(());
        } else if problem.may_end_early() {
            board.post(Obligation::WellFormed, Answer::Defects(defects));
        }
        if self.strategy.is_backward {
            return match self.strategy.method {
                Method::Saturation => checker.decide_backward(&graph.everything(), false),
                Method::Stepwise => {
                    checker.decide_backward(&graph.bound_on_reachable_states()?, true)
                }
            };
        }
        let mut reachability = match self.shared.filter(|_| has_states).and_then(OnceLock::get) {
            Some(shared) => Reachability::completed(graph, shared.import(graph)?),
            None => checker.explore(self.strategy.first_round)?,
        };
        if !has_states {
            let (reached, work) = (&reachability.reached, graph.work());
            let count = graph.count(reached)?;
            if board.is_open(Obligation::ReachableStates)? {
                let share = || SharedStates { reached: reached.snapshot(), work };
                self.shared.map(|shared| shared.get_or_init(share));
                if let Some(depth) = reachability.depth() {
                    board.post(Obligation::Depth, Answer::Depth(depth));
                }
            }
            board.post(Obligation::ReachableStates, Answer::Count(count));
        }
        let is_well_formed = checker.decide_on_reachable(&mut reachability)?;
        if let Some(follow_up) = self.follow_up.filter(|_| is_well_formed) {
            board.work_on(&[Obligation::FollowUp], || {
                // If no engine gets to the end, the results of the first to begin are used.
                board.post_provisional(Obligation::FollowUp, Answer::Omitted);
                follow_up(checker, &reachability.reached)?;
                board.post(Obligation::FollowUp, Answer::Omitted);
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Engine for BddEngine<'_> {
    fn name(&self) -> String {
        format!("BDDs, {}", self.strategy.name)
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        let (Strategy { arrangement, method, tuning, .. }, limits) =
            (self.strategy, board.limits());
        let has_states = !board.is_open(Obligation::ReachableStates)?;
        let order = match self.order.get() {
            Some(order) => order,
            None => {
                let order = choose_order(problem.system, arrangement, &limits)?;
                self.order.get_or_init(|| order)
            }
        };
        board.end_phase("choosing an order");
        let goals = Goals::new(problem);
        let spare = SpareVariables {
            memory_bits: goals.dag.memory_bits,
            copies: goals.dag.copies,
            extra: 0,
        };
        with_symbolic_graph(problem.system, order, spare, *method, *tuning, &limits, |graph| {
            let graph = graph?;
            board.end_phase("building the relation");
            let result = self.check(&Checker { graph, problem, goals: &goals, board }, has_states);
            let mut effort = board.effort();
            (effort.bdd, effort.order) = (graph.statistics(), graph.order());
            result
        })
    }
}
