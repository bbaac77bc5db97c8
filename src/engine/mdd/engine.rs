//! Saturation with one variable order, as a member of a portfolio.

use super::encoding::{Encoding, stack_bytes};
use super::forest::{Diagram, Forest};
use super::graph::MddGraph;
use super::labels::Labels;
use super::order::{Heuristic, choose_order};
use super::runs::PickedStates;
use super::space::Space;
use crate::base::cancellation::enforcing;
use crate::base::limits::{Result, Stop, with_stack};
use crate::engine::Engine;
use crate::engine::answer::Answer;
use crate::engine::fixpoint::{Checker, Goals, Reachability};
use crate::engine::graph::Graph;
use crate::engine::portfolio::Board;
use crate::engine::problem::{Obligation, Problem};
use crate::model::Network;
use crate::system::events::{EventLowering, EventSystem};
use crate::system::explicit::labelled_like;

/// A breadth-first search is often far dearer than saturation, so it gets about a second at most.
const MOST_WORK_ON_DEPTH: u64 = 10_000_000;
const LEAST_WORK_ON_DEPTH: u64 = 3_000_000;
/// Enough for a small model, where the depth was not asked for.
const WORK_ON_OPTIONAL_DEPTH: u64 = 50_000;

const FIRST_TURN: u64 = if cfg!(test) { 100 } else { 500_000 };

#[derive(Clone, Copy)]
pub struct MddEngine<'a> {
    pub model: &'a Network,
    pub heuristic: Heuristic,
    /// A second order, which takes turns with the first until one has found the reachable states.
    pub rival: Option<Heuristic>,
    /// The variables that a slice leaves out.
    pub removed: &'a [usize],
    /// For tests, which have too few nodes to need a collection.
    pub collects_often: bool,
}

impl<'a> MddEngine<'a> {
    pub fn new(model: &'a Network, heuristic: Heuristic) -> Self {
        MddEngine { model, heuristic, rival: None, removed: &[], collects_often: false }
    }
}

fn name_with(heuristic: Heuristic) -> String {
    format!("saturation by event, {} order", heuristic.name())
}

/// The position of the search that ends first, and the reachable states. A search that is stopped
/// starts again in its next turn, and finds most of what it had done in its cache.
fn race(searches: &mut [(Encoding<'_>, Forest)]) -> Result<(usize, Diagram)> {
    let (mut running, mut most_work) = (Vec::from_iter(0..searches.len()), FIRST_TURN);
    loop {
        for position in running.clone() {
            let (encoding, forest) = &mut searches[position];
            forest.most_work = if running.len() > 1 { most_work } else { u64::MAX };
            let reachable = encoding.reachable(forest);
            forest.most_work = u64::MAX;
            match reachable {
                Err(Stop::Effort) => {}
                Err(Stop::Memory) if running.len() > 1 => {
                    running.retain(|&other| other != position)
                }
                reachable => return Ok((position, reachable?)),
            }
        }
        most_work += most_work / 2;
    }
}

impl Engine for MddEngine<'_> {
    fn name(&self) -> String {
        match self.rival {
            None => name_with(self.heuristic),
            Some(_) => "saturation by event".to_owned(),
        }
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        // Once another order has found the states, a new search can only help with a property.
        let is_counted = problem.asks(Obligation::ReachableStates)
            && !board.is_open(Obligation::ReachableStates)?;
        let mut specified = problem.obligations.keys().filter(|asked| asked.is_specified());
        if is_counted && !board.is_alone() && specified.all(|&asked| asked == Obligation::NoFault) {
            return Ok(());
        }
        let levels = self.model.machines.len() + self.model.extension.initial.len();
        match with_stack(stack_bytes(levels), || self.check(problem, board)) {
            // A number has grown past 32 bits, which other engines may cope with.
            Err(Stop::Unsupported) => Ok(()),
            result => result,
        }
    }
}

/// Whether the events are exact on the reachable states, and the assumptions can always be met.
/// Other engines explain what is wrong if not.
fn is_described_by_events(space: &Space<'_>) -> Result<bool> {
    let EventSystem { guard_faults, environments, .. } = space.encoding.system;
    for &fault in guard_faults {
        if !space.holding(fault)?.is_empty() {
            return Ok(false);
        }
    }
    let without = |rest: Diagram, possible| space.apply(Forest::difference, &rest, &possible?);
    let mut possible =
        environments.iter().map(|environment| space.holding(environment.is_possible));
    Ok(possible.try_fold(space.reachable.clone(), without)?.is_empty())
}

impl MddEngine<'_> {
    fn check(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        let model = self.model;
        let lower = || {
            let (system, facts) =
                labelled_like(model, &model.unbounded_fields().ok()?, problem.system);
            let mut lowering = EventLowering::new(model)?;
            lowering.system.drop_updates_of(self.removed);
            let labels = Labels::new(model, &mut lowering, &facts)?;
            Some((system, lowering.system, labels))
        };
        let Some((system, events, labels)) = enforcing(&board.limits(), lower)? else {
            return Ok(());
        };
        board.end_phase("events");
        let heuristics = Vec::from_iter([self.heuristic].into_iter().chain(self.rival));
        let choose =
            || heuristics.iter().map(|&heuristic| choose_order(&events, heuristic)).collect();
        let orders: Vec<Vec<usize>> = enforcing(&board.limits(), choose)?;
        board.end_phase("choosing an order");
        let mut searches = Vec::new();
        for order in &orders {
            let limits = board.limits().with_share_of_memory(1.0 / orders.len() as f64);
            let (_, forest) = searches.push_mut(Encoding::new(&events, order, &limits)?);
            if self.collects_often {
                forest.collect_often();
            }
        }
        problem.say(|| "exploring".to_owned());
        let (winner, reachable) = race(&mut searches)?;
        let (encoding, mut forest) = searches.swap_remove(winner);
        drop(searches);
        forest.multiply_memory(orders.len());
        board.rename(name_with(heuristics[winner]));
        let count = forest.count(reachable.node())?;
        let work_on_states = forest.work();
        board.end_phase("reachable states");
        let space = Space::new(model, &encoding, forest, reachable);
        if !is_described_by_events(&space)? {
            return Ok(());
        }
        board.post(Obligation::ReachableStates, Answer::Count(count));
        let picked = PickedStates::new(model, &events);
        let graph = MddGraph::new(&space, &labels, &picked, &system.circuit);
        let problem = Problem { system: &system, model: &picked, ..problem };
        let checker = Checker { graph: &graph, problem, goals: &Goals::new(problem), board };
        let mut reachability = Reachability::completed(&graph, graph.everything());
        reachability.most_work_on_depth =
            MOST_WORK_ON_DEPTH.min(LEAST_WORK_ON_DEPTH + work_on_states);
        if board.is_open(Obligation::Depth)? {
            reachability.measure_depth(WORK_ON_OPTIONAL_DEPTH)?;
            reachability
                .depth()
                .inspect(|&depth| board.post(Obligation::Depth, Answer::Depth(depth)));
        }
        checker.decide_on_reachable(&mut reachability).map(drop)
    }
}
