//! Counts the markings and the deadlocks of a Petri net by saturation on a reduced net. That pays
//! where places hold many tokens, or lie in long chains.

use num_bigint::BigUint;

use super::agglomeration::{Multiplicity, Preserving, ReducedNet, Transition};
use super::encoding::{Encoding, stack_bytes};
use super::forest::Forest;
use super::nodes::Node;
use super::order::{Heuristic, choose_order};
use super::space::satisfying;
use crate::base::cancellation::enforcing;
use crate::base::limits::{Result, Stop, with_stack};
use crate::engine::Engine;
use crate::engine::answer::{Answer, Decision};
use crate::engine::portfolio::Board;
use crate::engine::problem::{Obligation, Problem};
use crate::model::code::Word;
use crate::model::{Net, Network, Verdict};
use crate::system::events::{Command, Event, EventSystem, Terms};

/// Unless a reduction removes one place in so many, the engines on the whole net do as well.
const PLACES_PER_REMOVED_PLACE: usize = 8;

#[derive(Clone, Copy)]
pub struct ReducedNetEngine<'a> {
    net: &'a Net,
    marking: &'a [Word],
    heuristic: Heuristic,
}

/// Its variables are the remaining places, in their order.
fn events_of(net: &ReducedNet) -> EventSystem {
    let places = Vec::from_iter(net.places.keys().copied());
    let variable_of = |place: usize| places.partition_point(|&other| other < place);
    let mut terms = Terms::new(vec![[0, i32::MAX.into()]; places.len()]);
    let event = |transition: &Transition| {
        let has_enough = |(&place, &tokens): (&usize, &Word)| {
            let present = terms.variable(variable_of(place));
            terms.within(present, [tokens, Word::MAX])
        };
        let needs = Vec::from_iter(transition.takes.iter().map(has_enough));
        let update = |(place, gain): (usize, Word)| {
            let present = terms.variable(variable_of(place));
            (variable_of(place), terms.sum(gain, &[(present, 1)]))
        };
        let mut updates: Box<[_]> = transition.gains().map(update).collect();
        updates.sort_unstable();
        let command = Command { guard: terms.all(&needs), updates };
        Event { command, environment: 0, edge: None, is_fault: false }
    };
    let events = net.transitions.iter().map(event).collect();
    let initial = net.places.values().map(|place| vec![place.tokens]).collect();
    EventSystem { terms, initial, environments: Vec::new(), events, guard_faults: Vec::new() }
}

/// How many markings of the whole net the states of `root` stand for.
fn markings(
    net: &ReducedNet,
    order: &[usize],
    forest: &mut Forest,
    root: Node,
    board: &Board,
) -> Result<BigUint> {
    let (places, greatest) = (Vec::from_iter(net.places.values()), forest.greatest_values(root));
    let mut is_constant = vec![true; places.len()];
    order.iter().for_each(|&variable| is_constant[variable] = false);
    let tabulate = || {
        let table = |(&variable, &most): (&usize, &i32)| match &places[variable].multiplicity {
            Multiplicity::One => Vec::new(),
            multiplicity => multiplicity.table(most as usize),
        };
        let constants = places.iter().zip(is_constant).filter(|(_, is_constant)| *is_constant);
        let factors = constants.filter_map(|(place, _)| match &place.multiplicity {
            Multiplicity::One => None,
            multiplicity => multiplicity.table(place.tokens as usize).pop(),
        });
        (Vec::from_iter(order.iter().zip(&greatest).map(table)), factors.product::<BigUint>())
    };
    let (tables, factor) = enforcing(&board.limits(), tabulate)?;
    Ok(forest.weighted_count(root, &tables)? * factor)
}

impl<'a> ReducedNetEngine<'a> {
    /// `None` if `model` is no net, or one that can have a fault.
    pub fn of(model: &'a Network, heuristic: Heuristic) -> Option<Self> {
        let net = model.net.as_deref().filter(|net| !net.may_overflow())?;
        Some(ReducedNetEngine { net, marking: &model.extension.initial, heuristic })
    }

    /// The number of markings, or of dead markings. `None` if the net does not shrink.
    fn count(
        &self,
        preserving: Preserving,
        must_shrink: bool,
        board: &Board,
    ) -> Result<Option<BigUint>> {
        let reduce = || {
            let net = ReducedNet::new(self.net, self.marking, preserving)?;
            let removed = self.marking.len() - net.places.len();
            (!must_shrink || removed * PLACES_PER_REMOVED_PLACE >= self.marking.len())
                .then_some(())?;
            let system = events_of(&net);
            Some((choose_order(&system, self.heuristic), net, system))
        };
        let Some((order, net, system)) = enforcing(&board.limits(), reduce)? else {
            return Ok(None);
        };
        let (kept, all) = (order.len(), self.marking.len());
        board.rename(format!("{}, of {kept} places in place of {all}", self.name()));
        let (encoding, mut forest) = Encoding::new(&system, &order, &board.limits())?;
        let mut counted = encoding.reachable(&mut forest)?;
        if preserving == Preserving::Count {
            return markings(&net, &order, &mut forest, counted.node(), board).map(Some);
        }
        let guards = encoding.commands.iter().map(|&id| forest.relations.command_at(id).guard);
        let guards = Vec::from_iter(guards);
        counted = forest.compute(|forest| {
            let is_live = forest.relations.terms.any(&guards);
            let live = satisfying(forest, counted.node(), is_live)?;
            forest.difference(counted.node(), live)
        })?;
        forest.count(counted.node()).map(Some)
    }

    fn check(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        let no_deadlock = problem.system.specification.no_deadlock().map(Obligation::Property);
        let count = || self.count(Preserving::Count, true, board);
        let markings = match problem.requires(Obligation::ReachableStates) {
            true => board.work_on(&[Obligation::ReachableStates], count)?.flatten(),
            false => None,
        };
        if let Some(count) = &markings {
            board.end_phase("markings of the reduced net");
            board.post(Obligation::ReachableStates, Answer::Count(count.clone()));
            board.post(Obligation::Depth, Answer::Omitted);
        }
        let required = Some(Obligation::Deadlocks).filter(|&counted| problem.requires(counted));
        let wanted = Vec::from_iter(required.into_iter().chain(no_deadlock));
        let count = || self.count(Preserving::DeadMarkings, markings.is_none(), board);
        let Some(deadlocks) = board.work_on(&wanted, count)?.flatten() else { return Ok(()) };
        board.end_phase("deadlocks of the reduced net");
        board.post(Obligation::WellFormed, Answer::Defects(Vec::new()));
        if let Some(obligation) = no_deadlock {
            let holds = deadlocks == BigUint::ZERO;
            let decision = Decision::new(if holds { Verdict::Holds } else { Verdict::Fails });
            let needs_run =
                if holds { problem.evidence.witnesses } else { problem.evidence.counterexamples };
            board.post_as(obligation, decision.into(), !needs_run);
        }
        board.post(Obligation::Deadlocks, Answer::Count(deadlocks));
        Ok(())
    }
}

impl Engine for ReducedNetEngine<'_> {
    fn name(&self) -> String {
        format!("saturation on a reduced net, {} order", self.heuristic.name())
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        match with_stack(stack_bytes(self.marking.len()), || self.check(problem, board)) {
            Err(Stop::Unsupported) => Ok(()),
            result => result,
        }
    }
}
