//! A system's reachable states up to strong bisimulation, by signature refinement.
//!
//! Below the system's own variables stand a selector, a second set of inputs, which an image does
//! not remove, and the digits of a class's number. A state's signature is the function of those
//! that says which classes it can enter under which inputs.

use num_bigint::BigUint;

use super::classifier::Classifier;
use super::cover::short_formula;
use super::steps::Steps;
use super::{Arrangement, Order, Spare, SymbolicGraph, Unit, choose_order, with_symbolic_graph};
use crate::base::limits::{Limits, Result, Stop};
use crate::engine::bdd::package::{Bdd, Method, Tuning, Var};
use crate::engine::graph::Direction;
use crate::engine::graph::Graph;
use crate::model::Formula;
use crate::system::{Bit, Bits, System, Wire};

/// Enough to number every node of a BDD.
const DIGITS: usize = 28;

/// What two states of one class must share, besides what is observed and their successors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Movement {
    /// The inputs under which something can move. This is safe inside any larger system.
    ByInput,
    /// Whether they are deadlocks.
    Deadlock,
    /// Everything: each state is a class of its own.
    Identity,
}

pub struct Demand<'a> {
    pub observed: &'a [Wire],
    pub movement: Movement,
    /// A step that is a fault is left without an edge; else it leads a state to itself.
    pub keeps_faults: bool,
    pub most_classes: usize,
    /// With 0, the classes are only counted.
    pub most_edges: usize,
}

/// Over the bits of the inputs.
type Condition = Formula<usize>;

pub struct Class {
    /// The positions of the observed wires that are true.
    pub observed: Vec<usize>,
    pub is_initial: bool,
    pub is_terminated: bool,
    pub is_deadlock: bool,
    /// Some state of it has a step that is a fault.
    pub can_fault: bool,
    /// Under [`Movement::ByInput`], when something can move though the class cannot be left.
    pub member_moves: Option<Condition>,
    /// The inputs that the assumptions allow.
    pub allowed: Condition,
    /// Without the edge to itself, if that is taken just when no other is.
    pub edges: Vec<(usize, Condition)>,
    /// Under [`Movement::Identity`], its state.
    pub state: Option<Bits>,
}

pub struct Quotient {
    pub states: BigUint,
    pub count: usize,
    pub classes: Vec<Class>,
    pub classifier: Classifier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Stopped(Stop),
    TooManyClasses,
    TooManyEdges,
    GuardTooLong,
}

impl From<Stop> for Refusal {
    fn from(stop: Stop) -> Refusal {
        Refusal::Stopped(stop)
    }
}

pub fn quotient(
    system: &System,
    demand: &Demand<'_>,
    limits: &Limits,
) -> Result<Quotient, Refusal> {
    let order = choose_order(system, &Arrangement::Structural, limits)?;
    let spare = Spare {
        extra: 1 + system.input_bits() - system.variables.choice_bits + DIGITS,
        ..Spare::default()
    };
    let tuning = Tuning { first_reordering: usize::MAX, ..Tuning::default() };
    with_symbolic_graph(system, &order, spare, Method::Saturation, tuning, limits, |product| {
        Refinement::new(product?, &order, demand)?.run(&order)
    })
}

struct Refinement<'a> {
    product: &'a SymbolicGraph<'a>,
    demand: &'a Demand<'a>,
    selector: Var,
    /// By input bit, and the other way round by place.
    held: Vec<Var>,
    input_at: Vec<usize>,
    digits: Vec<Var>,
    reached: Bdd,
    /// True of a reachable state and the number of its class.
    partition: Bdd,
    count: usize,
}

/// Functions of the state and the held inputs.
struct Facts {
    observed: Vec<Bdd>,
    terminated: Bdd,
    deadlock: Bdd,
    can_move: Bdd,
    allowed: Bdd,
    faults: Bdd,
    signature: Bdd,
}

impl<'a> Refinement<'a> {
    fn new(product: &'a SymbolicGraph<'a>, order: &Order, demand: &'a Demand<'a>) -> Result<Self> {
        let numbering = &product.encoding.numbering;
        let raised =
            product.encoding.system.input_bits() - product.encoding.system.variables.choice_bits;
        let input = |unit: &Unit| {
            if let Unit::Input(bit) = *unit
                && bit < raised
            {
                Some(bit)
            } else {
                None
            }
        };
        let input_at: Vec<usize> = order.blocks.iter().flatten().filter_map(input).collect();
        let mut held = vec![numbering.extra(0); input_at.len()];
        input_at.iter().zip(1..).for_each(|(&bit, place)| held[bit] = numbering.extra(place));
        let reached = product.descendants(product.initial(), &product.everything())?;
        Ok(Refinement {
            product,
            demand,
            selector: numbering.extra(0),
            digits: (0..DIGITS).map(|digit| numbering.extra(1 + held.len() + digit)).collect(),
            held,
            input_at,
            partition: reached.clone(),
            reached,
            count: 0,
        })
    }

    fn functions(&self, wires: &[Wire]) -> Result<Vec<Bdd>> {
        let encoding = &self.product.encoding;
        encoding.functions_over(wires, |bit| match bit {
            Bit::Input(bit) if bit < self.held.len() => self.held[bit],
            other => encoding.numbering.var(other),
        })
    }

    fn function(&self, wire: Option<Wire>) -> Result<Bdd> {
        Ok(self.functions(&[wire.unwrap_or(Wire::FALSE)])?.remove(0))
    }

    /// The classes that `function` splits the present ones into, each with its value.
    fn told_apart_by(&self, function: &Bdd) -> Result<(Vec<Bdd>, Bdd)> {
        let selector = self.product.encoding.manager.variable(self.selector)?;
        let both = selector.ite(&self.partition, &function.and(&self.reached)?)?;
        both.numbered(self.selector, &self.digits)
    }

    /// Says whether any class was split.
    fn refine(&mut self, function: &Bdd) -> Result<bool, Refusal> {
        let (classes, partition) = self.told_apart_by(function)?;
        self.partition = partition;
        if classes.len() > self.demand.most_classes {
            return Err(Refusal::TooManyClasses);
        }
        Ok(std::mem::replace(&mut self.count, classes.len()) != classes.len())
    }

    /// By class, for a function that splits none.
    fn values(&self, function: &Bdd) -> Result<impl Iterator<Item = Bdd>> {
        let value = |both: Bdd| both.branches(self.selector)[0].clone();
        Ok(self.told_apart_by(function)?.0.into_iter().map(value))
    }

    fn run(mut self, order: &Order) -> Result<Quotient, Refusal> {
        let (product, system) = (self.product, self.product.encoding.system);
        let states = product.count(&self.reached)?;
        let is_identity = self.demand.movement == Movement::Identity;
        if is_identity && states > self.demand.most_classes.into() {
            return Err(Refusal::TooManyClasses);
        }
        let assumptions = system.behaviour.assumption_wires();
        let assumptions = self.functions(&assumptions)?;
        let steps = Steps::new(
            [self.functions(&system.behaviour.transition_wires())?, assumptions.clone()].concat(),
        );
        let before = |set: &Bdd, through: &Bdd| {
            steps.relation(&product.encoding, through)?.image(Direction::Backward, set, through)
        };
        let moves = self.function(system.specification.progress.moves)?.and(&self.reached)?;
        let can_move = before(&product.everything(), &moves)?;
        let terminated = self.function(system.specification.progress.terminated)?;
        let mut facts = Facts {
            observed: self.functions(self.demand.observed)?,
            deadlock: product.forget(&can_move, self.held.iter().copied())?.or(&terminated)?.not(),
            terminated,
            can_move,
            allowed: product.all(assumptions)?,
            signature: product.nothing(),
            faults: product.nothing(),
        };
        let movement = match self.demand.movement {
            Movement::ByInput => vec![facts.can_move.clone()],
            Movement::Deadlock => vec![facts.deadlock.clone()],
            Movement::Identity => {
                let variable = |var: Var| product.encoding.manager.variable(var);
                product.state_vars().into_iter().map(variable).collect::<Result<_>>()?
            }
        };
        for function in facts.observed.iter().chain([&facts.terminated]).chain(&movement) {
            self.refine(function)?;
        }
        let choices = (self.held.len()..system.input_bits())
            .map(|bit| product.encoding.numbering.var(Bit::Input(bit)));
        facts.faults = product
            .forget(&self.function(system.behaviour.fault)?.and(&facts.allowed)?, choices)?;
        let faults =
            if self.demand.keeps_faults { product.nothing() } else { facts.faults.clone() };
        loop {
            let stays = faults.and(&self.partition)?;
            facts.signature = before(&self.partition, &self.reached)?.or(&stays)?;
            if !self.refine(&facts.signature)? {
                break;
            }
        }
        let classes = if self.demand.most_edges > 0 { self.classes(&facts)? } else { Vec::new() };
        Ok(Quotient { states, count: self.count, classes, classifier: self.classifier(order) })
    }

    fn classifier(&self, order: &Order) -> Classifier {
        let encoding = &self.product.encoding;
        let variable = |block: &Vec<Unit>| {
            let Unit::State(first) = *block.first()? else { return None };
            let owner =
                encoding.system.variables.state.partition_point(|own| own.bits.end <= first);
            let bits = encoding.system.variables.state[owner].bits.clone();
            Some((owner, bits.map(|bit| encoding.numbering.var(Bit::State(bit))).collect()))
        };
        Classifier {
            partition: self.partition.snapshot(),
            variables: order.blocks.iter().filter_map(variable).collect(),
            digits: self.digits.clone(),
        }
    }

    /// The numbers for which a function of the digits is true, in order.
    fn numbers(&self, function: Bdd, most: usize) -> Result<Vec<usize>, Refusal> {
        let (mut numbers, mut pending) = (Vec::new(), vec![(function, 0, 0)]);
        while let Some((function, weight, number)) = pending.pop() {
            match self.digits.get(weight) {
                _ if function.is_false() => {}
                None if numbers.len() == most => return Err(Refusal::TooManyEdges),
                None => numbers.push(number),
                Some(&digit) => {
                    let branches = function.branches(digit).into_iter().zip(0..);
                    pending
                        .extend(branches.map(|(b, bit)| (b, weight + 1, number | bit << weight)));
                }
            }
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn with_number(&self, function: &Bdd, number: usize) -> Result<Bdd> {
        let weight = |var: Var| var.index().checked_sub(self.digits[0].index());
        function.cofactor(|var| weight(var).map(|weight| number >> weight & 1 == 1))
    }

    fn condition(&self, function: &Bdd, care: &Bdd) -> Result<Condition, Refusal> {
        let input = |var: &Var| self.input_at[var.index() - self.selector.index() - 1];
        let formula = short_formula(function, care)?.ok_or(Refusal::GuardTooLong)?;
        Ok(formula.map(&mut |var| Formula::Atom(input(var))))
    }

    fn classes(&self, facts: &Facts) -> Result<Vec<Class>, Refusal> {
        let product = self.product;
        let truths = |function: &Bdd| -> Result<Vec<bool>> {
            Ok(self.values(function)?.map(|value| value.is_true()).collect())
        };
        let observed: Vec<Vec<bool>> = facts.observed.iter().map(truths).collect::<Result<_>>()?;
        let terminated = truths(&facts.terminated)?;
        let deadlock = truths(&facts.deadlock)?;
        let initial = product.share_a_state(&product.initial(), &self.partition)?;
        let initial = self.numbers(initial, usize::MAX)?;
        let is_by_input = self.demand.movement == Movement::ByInput;
        let can_move = if is_by_input { facts.can_move.clone() } else { product.nothing() };
        let is_identity = self.demand.movement == Movement::Identity;
        let keeps_faults =
            self.demand.keeps_faults && product.encoding.system.behaviour.fault.is_some();
        let faulty = product.forget(&facts.faults, self.held.iter().copied())?;
        let faulty = self.numbers(product.share_a_state(&faulty, &self.partition)?, usize::MAX)?;
        let bits = product.state_vars().into_iter().filter(|_| is_identity);
        let bit = |var: Var| truths(&product.encoding.manager.variable(var)?);
        let bits: Vec<Vec<bool>> = bits.map(bit).collect::<Result<_>>()?;
        let functions = self.values(&facts.signature)?.zip(self.values(&facts.allowed)?);
        let (mut classes, mut edges_left) = (Vec::new(), self.demand.most_edges);
        for (own, ((signature, allowed), can_move)) in
            functions.zip(self.values(&can_move)?).enumerate()
        {
            let targets = product.forget(&signature, self.held.iter().copied())?;
            let targets = self.numbers(targets, edges_left)?;
            edges_left -= targets.len();
            let guard = |&to: &usize| Ok((to, self.with_number(&signature, to)?));
            let mut guards: Vec<(usize, Bdd)> = targets.iter().map(guard).collect::<Result<_>>()?;
            let away = guards.iter().filter(|guard| guard.0 != own).map(|guard| guard.1.clone());
            let leaves = product.any(away.collect())?;
            let stays = allowed.and(&leaves.not())?;
            guards.retain(|guard| keeps_faults || guard.0 != own || guard.1 != stays);
            let edge = |(to, guard): &(usize, Bdd)| Ok((*to, self.condition(guard, &allowed)?));
            let member_moves = can_move.meets(&stays)?.then(|| self.condition(&can_move, &stays));
            classes.push(Class {
                observed: (0..observed.len()).filter(|&wire| observed[wire][own]).collect(),
                is_initial: initial.binary_search(&own).is_ok(),
                is_terminated: terminated[own],
                is_deadlock: deadlock[own],
                can_fault: faulty.binary_search(&own).is_ok(),
                member_moves: member_moves.transpose()?,
                allowed: self.condition(&allowed, &product.everything())?,
                edges: guards.iter().map(edge).collect::<Result<_, Refusal>>()?,
                state: is_identity.then(|| bits.iter().map(|bit| bit[own]).collect()),
            });
        }
        Ok(classes)
    }
}
