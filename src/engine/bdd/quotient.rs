//! The quotient of a system's reachable states by bisimulation, with steps labelled by inputs.
//!
//! This is symbolic signature refinement, as in Wimmer, Herbstritt, Hermanns, Strampp and Becker,
//! "Sigref: a symbolic bisimulation tool box" (ATVA 2006). A state's signature says which classes it
//! can enter under which inputs. Each round splits the classes by signature, until none splits.
//!
//! Invariant: bisimilar states are always in the same class, so the result is the coarsest
//! bisimulation that respects the observed wires, termination and the requested [`ClassRule`].
//!
//! Three groups of BDD variables lie below all of the system's, in this order:
//!
//! 1. a selector, which joins the partition and a splitting function in one BDD;
//! 2. a copy of the inputs, which a preimage does not quantify away;
//! 3. the binary digits of a class's number.
//!
//! Two states therefore have the same signature exactly when their paths lead to the same BDD node
//! at the selector's level, and numbering those nodes gives the next partition.

use num_bigint::BigUint;

use super::classifier::Classifier;
use super::cover::short_formula;
use super::transition::TransitionRelation;
use super::{
    Arrangement, Order, OrderedBit, SpareVariables, SymbolicGraph, choose_order,
    with_symbolic_graph,
};
use crate::base::limits::{Limits, Result, Stop};
use crate::engine::bdd::package::{Bdd, Method, Relation, Tuning, Var};
use crate::engine::graph::Direction;
use crate::engine::graph::Graph;
use crate::model::Formula;
use crate::system::{Bit, Bits, System, Wire};

/// The bits of a class's number. They are enough to number every node of a BDD.
const DIGITS: usize = 28;

/// What the states of a class must agree on, besides the observed wires, termination and the
/// classes of their successors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClassRule {
    /// The inputs under which some machine can move. This preserves deadlocks when the quotient is
    /// composed with other machines.
    CanMoveByInput,
    /// Whether they are deadlocks. This is enough for a whole model.
    Deadlock,
    /// Whether hidden steps can lead to a deadlock. Those steps are merged, as in `engine::lts`. The
    /// system must have no reachable fault.
    Stuttering,
    /// Everything: each state is a class of its own.
    Identity,
}

pub struct QuotientRequest<'a> {
    pub observed: &'a [Wire],
    pub rule: ClassRule,
    /// If true, a step that is a fault gets no edge. If false, it becomes a self-loop.
    pub keeps_faults: bool,
    pub most_classes: usize,
    /// With 0, the classes are only counted.
    pub most_edges: usize,
}

/// A formula whose atoms are the indices of input bits.
type InputCondition = Formula<usize>;

pub struct Class {
    /// The positions of the observed wires that are true.
    pub observed: Vec<usize>,
    pub is_initial: bool,
    pub is_terminated: bool,
    pub is_deadlock: bool,
    /// Some state of it has a step that is a fault.
    pub can_fault: bool,
    /// Under [`ClassRule::CanMoveByInput`], the inputs under which a machine can move although no
    /// edge leaves the class.
    pub member_moves: Option<InputCondition>,
    /// The inputs that the assumptions allow.
    pub allowed: InputCondition,
    /// The target classes, with their guards. The self-loop is left out if it is enabled exactly when
    /// no other edge is.
    pub edges: Vec<(usize, InputCondition)>,
    /// Under [`ClassRule::Identity`], its state.
    pub state: Option<Bits>,
}

pub struct Quotient {
    pub states: BigUint,
    pub count: usize,
    pub classes: Vec<Class>,
    /// Only a quotient on BDDs has one.
    pub classifier: Option<Classifier>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuotientError {
    Stopped(Stop),
    TooManyClasses,
    TooManyEdges,
    GuardTooLong,
}

impl From<Stop> for QuotientError {
    fn from(stop: Stop) -> QuotientError {
        QuotientError::Stopped(stop)
    }
}

pub fn quotient(
    system: &System,
    request: &QuotientRequest<'_>,
    limits: &Limits,
) -> Result<Quotient, QuotientError> {
    let order = choose_order(system, &Arrangement::Structural, limits)?;
    let spare = SpareVariables {
        extra: 1 + system.input_bits() - system.variables.choice_bits + DIGITS,
        ..SpareVariables::default()
    };
    let tuning = Tuning { first_reordering: usize::MAX, ..Tuning::default() };
    with_symbolic_graph(system, &order, spare, Method::Saturation, tuning, limits, |graph| {
        Refinement::new(graph?, &order, request)?.run(&order)
    })
}

struct Refinement<'a> {
    graph: &'a SymbolicGraph<'a>,
    request: &'a QuotientRequest<'a>,
    selector: Var,
    /// By input bit, its copy.
    input_copies: Vec<Var>,
    /// By position among the copies, the input bit.
    input_at: Vec<usize>,
    digits: Vec<Var>,
    reached: Bdd,
    /// True of a reachable state and the number of its class.
    partition: Bdd,
    count: usize,
}

/// Functions of the state and the copies of the inputs.
struct StateFunctions {
    observed: Vec<Bdd>,
    terminated: Bdd,
    deadlock: Bdd,
    can_move: Bdd,
    allowed: Bdd,
    faults: Bdd,
    signature: Bdd,
}

impl<'a> Refinement<'a> {
    fn new(
        graph: &'a SymbolicGraph<'a>,
        order: &Order,
        request: &'a QuotientRequest<'a>,
    ) -> Result<Self> {
        let numbering = &graph.encoding.numbering;
        let signal_inputs =
            graph.encoding.system.input_bits() - graph.encoding.system.variables.choice_bits;
        let input = |unit: &OrderedBit| {
            if let OrderedBit::Input(bit) = *unit
                && bit < signal_inputs
            {
                Some(bit)
            } else {
                None
            }
        };
        let input_at: Vec<usize> = order.blocks.iter().flatten().filter_map(input).collect();
        let mut input_copies = vec![numbering.extra(0); input_at.len()];
        input_at
            .iter()
            .zip(1..)
            .for_each(|(&bit, position)| input_copies[bit] = numbering.extra(position));
        let reached = graph.descendants(graph.initial(), &graph.everything())?;
        Ok(Refinement {
            graph,
            request,
            selector: numbering.extra(0),
            digits: (0..DIGITS)
                .map(|digit| numbering.extra(1 + input_copies.len() + digit))
                .collect(),
            input_copies,
            input_at,
            partition: reached.clone(),
            reached,
            count: 0,
        })
    }

    fn functions(&self, wires: &[Wire]) -> Result<Vec<Bdd>> {
        let encoding = &self.graph.encoding;
        encoding.functions_over(wires, |bit| match bit {
            Bit::Input(bit) if bit < self.input_copies.len() => self.input_copies[bit],
            other => encoding.numbering.var(other),
        })
    }

    fn function(&self, wire: Option<Wire>) -> Result<Bdd> {
        Ok(self.functions(&[wire.unwrap_or(Wire::FALSE)])?.remove(0))
    }

    /// Splits the classes by the value of `function`. Returns, for each new class, the BDD
    /// `if selector then its old number else its value`, and then the new partition.
    fn split_by(&self, function: &Bdd) -> Result<(Vec<Bdd>, Bdd)> {
        let selector = self.graph.encoding.manager.variable(self.selector)?;
        let both = selector.ite(&self.partition, &function.and(&self.reached)?)?;
        both.numbered(self.selector, &self.digits)
    }

    /// Splits the classes by `function`, and returns whether any was split.
    fn refine(&mut self, function: &Bdd) -> Result<bool, QuotientError> {
        let (classes, partition) = self.split_by(function)?;
        self.partition = partition;
        if classes.len() > self.request.most_classes {
            return Err(QuotientError::TooManyClasses);
        }
        Ok(std::mem::replace(&mut self.count, classes.len()) != classes.len())
    }

    /// The value of `function` in each class. It must be the same for all states of a class.
    fn values(&self, function: &Bdd) -> Result<impl Iterator<Item = Bdd>> {
        let value = |both: Bdd| both.branches(self.selector)[0].clone();
        Ok(self.split_by(function)?.0.into_iter().map(value))
    }

    fn run(mut self, order: &Order) -> Result<Quotient, QuotientError> {
        let (graph, system) = (self.graph, self.graph.encoding.system);
        let states = graph.count(&self.reached)?;
        let is_identity = self.request.rule == ClassRule::Identity;
        if is_identity && states > self.request.most_classes.into() {
            return Err(QuotientError::TooManyClasses);
        }
        let assumptions = system.behaviour.assumption_wires();
        let assumptions = self.functions(&assumptions)?;
        let transition = TransitionRelation::new(
            [self.functions(&system.behaviour.transition_wires())?, assumptions.clone()].concat(),
        );
        let predecessors = |set: &Bdd, through: &Bdd| {
            transition.relation(&graph.encoding, through)?.image(Direction::Backward, set, through)
        };
        let moves = self.function(system.specification.progress.moves)?.and(&self.reached)?;
        let can_move = predecessors(&graph.everything(), &moves)?;
        let terminated = self.function(system.specification.progress.terminated)?;
        let allowed = graph.all(assumptions)?;
        let choices = (self.input_copies.len()..system.input_bits())
            .map(|bit| graph.encoding.numbering.var(Bit::Input(bit)));
        let faults = graph
            .forget(&self.function(system.behaviour.fault)?.and(&allowed)?, choices.clone())?;
        let allowed = graph.forget(&allowed, choices)?;
        let mut functions = StateFunctions {
            observed: self.functions(self.request.observed)?,
            deadlock: graph
                .forget(&can_move.or(&faults)?, self.input_copies.iter().copied())?
                .or(&terminated)?
                .not(),
            terminated,
            can_move,
            allowed,
            signature: graph.nothing(),
            faults,
        };
        let distinguishing = match self.request.rule {
            ClassRule::CanMoveByInput => vec![functions.can_move.clone()],
            ClassRule::Deadlock => vec![functions.deadlock.clone()],
            ClassRule::Stuttering => Vec::new(),
            ClassRule::Identity => {
                let variable = |var: Var| graph.encoding.manager.variable(var);
                graph.state_vars().into_iter().map(variable).collect::<Result<_>>()?
            }
        };
        for function in
            functions.observed.iter().chain([&functions.terminated]).chain(&distinguishing)
        {
            self.refine(function)?;
        }
        let faults =
            if self.request.keeps_faults { graph.nothing() } else { functions.faults.clone() };
        if self.request.rule == ClassRule::Stuttering {
            self.refine_up_to_stuttering(
                transition.relation(&graph.encoding, &self.reached)?,
                &mut functions,
            )?;
        }
        while self.request.rule != ClassRule::Stuttering {
            let stays = faults.and(&self.partition)?;
            functions.signature = predecessors(&self.partition, &self.reached)?.or(&stays)?;
            if !self.refine(&functions.signature)? {
                break;
            }
        }
        let classes =
            if self.request.most_edges > 0 { self.classes(&functions)? } else { Vec::new() };
        Ok(Quotient {
            states,
            count: self.count,
            classes,
            classifier: Some(self.classifier(order)),
        })
    }

    /// What the states of one class can do after steps within it, each under the inputs that it
    /// holds meanwhile: the classes that they can enter, whether they can stay for ever, whether they
    /// can under changing inputs, and whether they can reach a deadlock.
    fn abilities(
        &self,
        class: &Bdd,
        steps: &Relation,
        functions: &StateFunctions,
    ) -> Result<[Bdd; 4]> {
        let (graph, copies) = (self.graph, || self.input_copies.iter().copied());
        let closed = |mut set: Bdd| steps.close(Direction::Backward, &mut set, class).map(|()| set);
        let exits = steps.image(Direction::Backward, &self.partition.and(&class.not())?, class)?;
        let diverges = steps.exists_globally(class, class)?;
        let mut diverges_somehow = class.clone();
        if graph.forget(&diverges, copies())? != *class {
            let mut before = graph.nothing();
            while diverges_somehow != before {
                let earlier =
                    steps.image(Direction::Backward, &diverges_somehow, &diverges_somehow)?;
                before =
                    std::mem::replace(&mut diverges_somehow, graph.forget(&earlier, copies())?);
            }
        }
        let deadlocks = functions.deadlock.and(class)?.and(&functions.allowed)?;
        Ok([closed(exits)?, diverges, diverges_somehow, closed(deadlocks)?])
    }

    /// Afterwards the signature has a loop for a class that can stay for ever.
    fn refine_up_to_stuttering(
        &mut self,
        steps: &Relation,
        functions: &mut StateFunctions,
    ) -> Result<(), QuotientError> {
        let graph = self.graph;
        loop {
            let class = |number: usize| {
                self.abilities(&self.with_number(&self.partition, number)?, steps, functions)
            };
            let by_class: Vec<[Bdd; 4]> = (0..self.count).map(class).collect::<Result<_>>()?;
            let [exits, diverges, somehow, deadlocks] = [0, 1, 2, 3].map(|kind| {
                graph.any(by_class.iter().map(|of_class| of_class[kind].clone()).collect())
            });
            let (abilities, count) = ([exits?, diverges?, somehow?, deadlocks?], self.count);
            let stays_somehow = {
                let only_so = abilities[2]
                    .and(&graph.forget(&abilities[1], self.input_copies.iter().copied())?.not())?;
                only_so.and(&functions.allowed)?.or(&abilities[1])?
            };
            for ability in &abilities {
                self.refine(ability)?;
            }
            if self.count == count {
                functions.signature = stays_somehow.and(&self.partition)?.or(&abilities[0])?;
                functions.deadlock =
                    graph.forget(&abilities[3], self.input_copies.iter().copied())?;
                return Ok(());
            }
        }
    }

    fn classifier(&self, order: &Order) -> Classifier {
        let encoding = &self.graph.encoding;
        let variable = |block: &Vec<OrderedBit>| {
            let OrderedBit::State(first) = *block.first()? else { return None };
            let owner = encoding
                .system
                .variables
                .state
                .partition_point(|variable| variable.bits.end <= first);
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
    fn numbers(&self, function: Bdd, most: usize) -> Result<Vec<usize>, QuotientError> {
        let (mut numbers, mut pending) = (Vec::new(), vec![(function, 0, 0)]);
        while let Some((function, weight, number)) = pending.pop() {
            match self.digits.get(weight) {
                _ if function.is_false() => {}
                None if numbers.len() == most => return Err(QuotientError::TooManyEdges),
                None => numbers.push(number),
                Some(&digit) => {
                    let branches = function.branches(digit).into_iter().zip(0..);
                    pending.extend(
                        branches.map(|(branch, bit)| (branch, weight + 1, number | bit << weight)),
                    );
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

    fn condition(&self, function: &Bdd, care: &Bdd) -> Result<InputCondition, QuotientError> {
        let input = |var: &Var| self.input_at[var.index() - self.selector.index() - 1];
        let formula = short_formula(function, care)?.ok_or(QuotientError::GuardTooLong)?;
        Ok(formula.map(&mut |var| Formula::Atom(input(var))))
    }

    fn classes(&self, functions: &StateFunctions) -> Result<Vec<Class>, QuotientError> {
        let graph = self.graph;
        let truths = |function: &Bdd| -> Result<Vec<bool>> {
            Ok(self.values(function)?.map(|value| value.is_true()).collect())
        };
        let observed: Vec<Vec<bool>> =
            functions.observed.iter().map(truths).collect::<Result<_>>()?;
        let terminated = truths(&functions.terminated)?;
        let deadlock = truths(&functions.deadlock)?;
        let initial = graph.share_a_state(&graph.initial(), &self.partition)?;
        let initial = self.numbers(initial, usize::MAX)?;
        let is_by_input = self.request.rule == ClassRule::CanMoveByInput;
        let can_move = if is_by_input { functions.can_move.clone() } else { graph.nothing() };
        let is_identity = self.request.rule == ClassRule::Identity;
        let keeps_faults =
            self.request.keeps_faults && graph.encoding.system.behaviour.fault.is_some();
        let faulty = graph.forget(&functions.faults, self.input_copies.iter().copied())?;
        let faulty = self.numbers(graph.share_a_state(&faulty, &self.partition)?, usize::MAX)?;
        let bits = graph.state_vars().into_iter().filter(|_| is_identity);
        let bit = |var: Var| truths(&graph.encoding.manager.variable(var)?);
        let bits: Vec<Vec<bool>> = bits.map(bit).collect::<Result<_>>()?;
        let signatures = self.values(&functions.signature)?.zip(self.values(&functions.allowed)?);
        let (mut classes, mut edges_left) = (Vec::new(), self.request.most_edges);
        for (class, ((signature, allowed), can_move)) in
            signatures.zip(self.values(&can_move)?).enumerate()
        {
            let targets = graph.forget(&signature, self.input_copies.iter().copied())?;
            let targets = self.numbers(targets, edges_left)?;
            edges_left -= targets.len();
            let guard = |&to: &usize| Ok((to, self.with_number(&signature, to)?));
            let mut guards: Vec<(usize, Bdd)> = targets.iter().map(guard).collect::<Result<_>>()?;
            let away = guards.iter().filter(|(to, _)| *to != class).map(|(_, guard)| guard.clone());
            let leaves = graph.any(away.collect())?;
            let stays = allowed.and(&leaves.not())?;
            guards.retain(|(to, guard)| keeps_faults || *to != class || *guard != stays);
            let edge = |(to, guard): &(usize, Bdd)| Ok((*to, self.condition(guard, &allowed)?));
            let member_moves = can_move.meets(&stays)?.then(|| self.condition(&can_move, &stays));
            classes.push(Class {
                observed: (0..observed.len()).filter(|&wire| observed[wire][class]).collect(),
                is_initial: initial.binary_search(&class).is_ok(),
                is_terminated: terminated[class],
                is_deadlock: deadlock[class],
                can_fault: faulty.binary_search(&class).is_ok(),
                member_moves: member_moves.transpose()?,
                allowed: self.condition(&allowed, &graph.everything())?,
                edges: guards.iter().map(edge).collect::<Result<_, QuotientError>>()?,
                state: is_identity.then(|| bits.iter().map(|bit| bit[class]).collect()),
            });
        }
        Ok(classes)
    }
}
