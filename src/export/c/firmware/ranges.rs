//! The values that each expression of a controller can have, by abstract interpretation over intervals
//! (Cousot and Cousot, 1977). They decide the widths of its arithmetic, and which checks it needs.
//!
//! Variables start anywhere in their ranges, so the result holds in every valid state. Loops are unrolled for
//! a while and then widened, and a function is interpreted anew for each list of intervals.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::interval::Interval;
use crate::base::limits::deeper;
use crate::model::code::{Action, Code, CodeKind, LValue, Op, Type, nested};
use crate::model::controller::{Controller, Usage};
use crate::model::{Atom, Extension, Formula, Guard, Operator};

const MOST_UNROLLED_ROUNDS: usize = 2048;
/// After so many expressions of one edge, its loops are entered with no knowledge.
const MOST_VISITS: usize = 300_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scalar {
    Local(usize),
    Slot(usize),
}

/// What is known at a point of the code. A scalar that it lacks has any value of its type.
type Bounds = BTreeMap<Scalar, Interval>;

/// `None` is a point that cannot be reached.
fn joined(first: Option<Bounds>, second: Option<Bounds>) -> Option<Bounds> {
    let Some(second) = second else { return first };
    let Some(first) = first else { return Some(second) };
    Some(
        first
            .into_iter()
            .filter_map(|(scalar, values)| Some((scalar, values.hull(*second.get(&scalar)?))))
            .collect(),
    )
}

/// The ends that have moved go to infinity.
fn widened(earlier: &Bounds, later: &Bounds) -> Bounds {
    let widen = |(&scalar, old): (&Scalar, &Interval)| {
        let new = later.get(&scalar)?;
        let low = if new.low < old.low { Interval::WORD.low } else { old.low };
        Some((
            scalar,
            Interval {
                low,
                high: if new.high > old.high { Interval::WORD.high } else { old.high },
            },
        ))
    };
    earlier.iter().filter_map(widen).collect()
}

/// Its negation, and then the comparison with its operands exchanged.
fn opposites(comparison: Op) -> [Op; 2] {
    match comparison {
        Op::Less => [Op::AtLeast, Op::Greater],
        Op::AtMost => [Op::Greater, Op::AtLeast],
        Op::Greater => [Op::AtMost, Op::Less],
        Op::AtLeast => [Op::Less, Op::AtMost],
        Op::Equal => [Op::Unequal, Op::Equal],
        _ => [Op::Equal, Op::Unequal],
    }
}

fn scalar_of(place: &LValue) -> Option<Scalar> {
    match *place {
        LValue::Local(local) => Some(Scalar::Local(local)),
        LValue::Slot(_, slot) => Some(Scalar::Slot(slot)),
        LValue::Element(..) => None,
    }
}

/// The ways out of the body of a loop, other than its end.
#[derive(Default)]
struct Jumps {
    breaks: Option<Bounds>,
    continues: Option<Bounds>,
}

/// Code is known by its address.
pub struct Ranges<'a> {
    extension: &'a Extension,
    /// By function.
    pub usages: Vec<Usage>,
    /// With whether the operation itself can be a fault.
    values: FxHashMap<*const Code, (Interval, bool)>,
    locals: FxHashMap<usize, Interval>,
    unbounded_loops: FxHashSet<*const Action>,
    results: BTreeMap<(usize, Vec<Interval>), Interval>,
    /// The result of the function that is being interpreted, with its values so far.
    result: Option<(usize, Option<Interval>)>,
    visits: usize,
}

impl<'a> Ranges<'a> {
    pub fn of(controller: &'a Controller) -> Self {
        let (model, extension) = (&controller.model, &controller.model.extension);
        let usages = extension
            .functions
            .iter()
            .map(|function| Usage::of_actions(extension, &function.body))
            .collect();
        let (values, locals, unbounded_loops, results) = Default::default();
        let mut ranges = Ranges {
            extension,
            usages,
            values,
            locals,
            unbounded_loops,
            results,
            result: None,
            visits: 0,
        };
        let guards = controller
            .own_machines()
            .flat_map(|(_, machine)| &machine.nodes)
            .flat_map(|node| node.guards());
        for atom in guards
            .chain(controller.assumptions.iter().map(|assumption| &assumption.guard))
            .flat_map(Guard::atoms)
        {
            if let Atom::Data(predicate) = *atom {
                ranges.visits = 0;
                ranges.branches(&extension.predicates[predicate].0, Bounds::new());
            }
        }
        for (id, machine) in controller.own_machines() {
            for node in &machine.nodes {
                ranges.visits = 0;
                node.delay
                    .iter()
                    .for_each(|delay| _ = ranges.value(&delay.possible, &mut Bounds::new()));
                if node.is_safe {
                    ranges.action(&node.entry, Bounds::new());
                }
                for edge in &node.edges {
                    ranges.visits = 0;
                    let guards =
                        edge.guards.iter().map(|guard| ranges.assuming(guard, true, Bounds::new()));
                    let enabled = guards.fold(None, joined).unwrap_or_default();
                    model
                        .actions_of(id, edge)
                        .fold(enabled, |bounds, action| ranges.action(action, bounds));
                }
            }
        }
        ranges
    }

    /// Code that was not reached may be anything.
    pub fn of_code(&self, code: &Code) -> Interval {
        let values =
            self.values.get(&std::ptr::from_ref(code)).map_or(Interval::WORD, |known| known.0);
        match code.kind {
            CodeKind::Constant(value) if code.ty != Type::Real => Interval::of(value),
            CodeKind::Read(LValue::Local(local)) => {
                values.meet(self.of_local(local)).unwrap_or(values)
            }
            _ => values,
        }
    }

    pub fn of_local(&self, local: usize) -> Interval {
        self.locals.get(&local).copied().unwrap_or(Interval::WORD)
    }

    pub fn is_assigned(&self, local: usize) -> bool {
        self.locals.contains_key(&local)
    }

    /// Leaving aside its operands, and the body of a function that it calls.
    pub fn may_fault(&self, code: &Code) -> bool {
        self.values.get(&std::ptr::from_ref(code)).is_none_or(|known| known.1)
    }

    pub fn may_be_endless(&self, repetition: &Action) -> bool {
        self.unbounded_loops.contains(&std::ptr::from_ref(repetition))
    }

    pub fn writes(&self, code: &Code) -> bool {
        code.parts().any(|part| matches!(part.kind, CodeKind::Call(function, _) if !self.usages[function].writes.is_empty()))
    }

    fn record(&mut self, code: &Code, values: Interval, may_fault: bool) -> Interval {
        let known = self.values.entry(code).or_insert((values, may_fault));
        (*known, self.visits) = ((known.0.hull(values), known.1 || may_fault), self.visits + 1);
        values
    }

    fn set_local(&mut self, local: usize, values: Interval, bounds: &mut Bounds) {
        let known = self.locals.entry(local).or_insert(values);
        *known = known.hull(values);
        bounds.insert(Scalar::Local(local), values);
    }

    /// What is known once `guard` has that truth. Only a conjunction tells anything.
    fn assuming(&mut self, guard: &Guard, truth: bool, bounds: Bounds) -> Option<Bounds> {
        match (guard, truth) {
            (Formula::Atom(Atom::Data(predicate)), _) => {
                let [holds, fails] =
                    self.branches(&self.extension.predicates[*predicate].0, bounds);
                if truth { holds } else { fails }
            }
            (Formula::Apply(Operator::Not, operands), _) => {
                self.assuming(&operands[0], !truth, bounds)
            }
            (Formula::Apply(Operator::And, operands), true)
            | (Formula::Apply(Operator::Or, operands), false) => operands
                .iter()
                .try_fold(bounds, |bounds, operand| self.assuming(operand, truth, bounds)),
            _ => Some(bounds),
        }
    }

    /// What is known after `test` is true, and after it is false.
    fn branches(&mut self, test: &Code, mut bounds: Bounds) -> [Option<Bounds>; 2] {
        let outcomes = deeper(|| match &test.kind {
            CodeKind::Choose(operands) if test.ty == Type::Bool => {
                let [then, otherwise] = self.branches(&operands[0], bounds);
                let [[then_holds, then_fails], [holds, fails]] =
                    [(then, 1), (otherwise, 2)].map(|(bounds, at)| {
                        bounds
                            .map(|bounds| self.branches(&operands[at], bounds))
                            .unwrap_or_default()
                    });
                Ok([joined(then_holds, holds), joined(then_fails, fails)])
            }
            CodeKind::Apply(Op::Equal, operands)
                if operands[0].ty == Type::Bool && operands[1].constant() == Some(0) =>
            {
                let [holds, fails] = self.branches(&operands[0], bounds);
                Ok([fails, holds])
            }
            CodeKind::Apply(op, operands) if op.is_comparison() => {
                Ok(self.compared(*op, operands, bounds))
            }
            _ => {
                let values = self.value(test, &mut bounds);
                Err([
                    (values != Interval::of(0)).then(|| bounds.clone()),
                    values.has(0).then_some(bounds),
                ])
            }
        });
        // `value` has recorded its own.
        outcomes
            .inspect(|[holds, fails]| {
                _ = self.record(
                    test,
                    Interval::between([fails.is_none().into(), holds.is_some().into()]),
                    false,
                )
            })
            .unwrap_or_else(|recorded| recorded)
    }

    fn compared(
        &mut self,
        comparison: Op,
        operands: &[Code; 2],
        mut bounds: Bounds,
    ) -> [Option<Bounds>; 2] {
        let [left, right] = operands.each_ref().map(|operand| self.value(operand, &mut bounds));
        if operands[0].ty == Type::Real {
            return [Some(bounds.clone()), Some(bounds)];
        }
        // A call on the right may change what was read on the left.
        let is_stale = self.writes(&operands[1]);
        [comparison, opposites(comparison)[0]].map(|op| {
            let (mut bounds, narrowed) = (
                bounds.clone(),
                [left.related(op, right)?, right.related(opposites(op)[1], left)?],
            );
            for (operand, values) in operands.iter().zip(narrowed).filter(|_| !is_stale) {
                if let CodeKind::Read(place) = &operand.kind {
                    bounds.extend(scalar_of(place).map(|scalar| (scalar, values)));
                }
            }
            Some(bounds)
        })
    }

    fn declared(&self, place: &LValue) -> Interval {
        let (ty, bounds) = match place {
            LValue::Local(local) => (self.extension.locals[*local].1, [None; 2]),
            LValue::Slot(id, _) | LValue::Element(id, _) => {
                (self.extension.variables[*id].ty, self.extension.variables[*id].bounds)
            }
        };
        match ty {
            Type::Bool => Interval::BOOL,
            Type::Int => Interval::bounded(bounds),
            Type::Real => Interval::WORD,
        }
    }

    /// Says whether the index of `place` can be outside its array.
    fn index(&mut self, place: &LValue, bounds: &mut Bounds) -> bool {
        let LValue::Element(id, index) = place else { return false };
        !Interval { low: 0, high: self.extension.variables[*id].slots().len() as i128 - 1 }
            .includes(self.value(index, bounds))
    }

    /// A real has all values.
    fn value(&mut self, code: &Code, bounds: &mut Bounds) -> Interval {
        let (values, may_fault) = deeper(|| match &code.kind {
            CodeKind::Constant(value) => (Interval::of(*value), false),
            CodeKind::Input(input) => {
                (Interval::between(self.extension.inputs[*input].ends), false)
            }
            CodeKind::Read(place) => {
                let (declared, known) = (
                    self.declared(place),
                    scalar_of(place).and_then(|scalar| bounds.get(&scalar).copied()),
                );
                (
                    known.and_then(|known| known.meet(declared)).unwrap_or(declared),
                    self.index(place, bounds),
                )
            }
            CodeKind::Apply(op, _) if op.is_comparison() => {
                let [holds, fails] = self.branches(code, std::mem::take(bounds));
                let truths = Interval::between([fails.is_none().into(), holds.is_some().into()]);
                *bounds = joined(holds, fails).unwrap_or_default();
                (truths, false)
            }
            CodeKind::Apply(op, operands) => {
                let [left, right] = operands.each_ref().map(|operand| self.value(operand, bounds));
                match op {
                    Op::Weighs => (Interval::BOOL, true),
                    Op::ToReal => (Interval::WORD, false),
                    _ if operands[0].ty == Type::Real => (Interval::WORD, true),
                    _ => Interval::apply(*op, left, right),
                }
            }
            CodeKind::Choose(operands) => {
                let (mut values, mut after) = (None::<Interval>, None);
                for (branch, reached) in
                    operands[1..].iter().zip(self.branches(&operands[0], std::mem::take(bounds)))
                {
                    let Some(mut reached) = reached else { continue };
                    let own = self.value(branch, &mut reached);
                    (values, after) = (
                        Some(values.map_or(own, |values| values.hull(own))),
                        joined(after, Some(reached)),
                    );
                }
                *bounds = after.unwrap_or_default();
                (values.unwrap_or(Interval::WORD), false)
            }
            CodeKind::Call(function, arguments) => {
                let arguments =
                    arguments.iter().map(|argument| self.value(argument, bounds)).collect();
                if !self.usages[*function].writes.is_empty() {
                    bounds.retain(|scalar, _| matches!(scalar, Scalar::Local(_)));
                }
                (self.call(*function, arguments), false)
            }
            CodeKind::Draw(..) => unreachable!("a controller has no draws"),
        });
        self.record(code, if code.ty == Type::Real { Interval::WORD } else { values }, may_fault)
    }

    fn call(&mut self, position: usize, arguments: Vec<Interval>) -> Interval {
        let (function, key) = (&self.extension.functions[position], (position, arguments));
        let is_command = function.returns.is_none() && self.extension.external(position).is_some();
        if let Some(known) =
            self.results.get(&key).copied().or(is_command.then_some(Interval::WORD))
        {
            return known;
        }
        let mut bounds = Bounds::new();
        function
            .parameters
            .iter()
            .zip(&key.1)
            .for_each(|(&parameter, &values)| self.set_local(parameter, values, &mut bounds));
        // A loop that goes round too often returns 0.
        let has_loop = nested(&function.body).any(|action| matches!(action, Action::Loop { .. }));
        let outer = self.result.replace((function.result, has_loop.then_some(Interval::of(0))));
        self.block(&function.body, bounds, &mut Jumps::default());
        let values = std::mem::replace(&mut self.result, outer)
            .and_then(|result| result.1)
            .unwrap_or(Interval::WORD);
        self.set_local(function.result, values, &mut Bounds::new());
        *self.results.entry(key).or_insert(values)
    }

    /// After an action that may `return`, nothing is known.
    fn action(&mut self, actions: &[Action], bounds: Bounds) -> Bounds {
        let after = self.block(actions, bounds, &mut Jumps::default());
        let may_return =
            nested(actions).any(|action| matches!(action, Action::Return | Action::Loop { .. }));
        after.filter(|_| !may_return).unwrap_or_default()
    }

    fn block(
        &mut self,
        actions: &[Action],
        mut bounds: Bounds,
        jumps: &mut Jumps,
    ) -> Option<Bounds> {
        for action in actions {
            match action {
                Action::Assign(place, code, _) => self.assign(place, code, &mut bounds),
                Action::Evaluate(code) => _ = self.value(code, &mut bounds),
                Action::If(test, then, otherwise) => {
                    let [holds, fails] = self.branches(test, bounds);
                    let [first, second] = [(holds, then), (fails, otherwise)]
                        .map(|(bounds, block)| deeper(|| self.block(block, bounds?, jumps)));
                    bounds = joined(first, second)?;
                }
                Action::Loop { test, body, step, .. } => {
                    let (after, is_bounded) = deeper(|| self.repeat(test, body, step, bounds));
                    self.unbounded_loops
                        .extend((!is_bounded).then_some(std::ptr::from_ref(action)));
                    bounds = after?;
                }
                Action::Break | Action::Continue => {
                    let target = if *action == Action::Break {
                        &mut jumps.breaks
                    } else {
                        &mut jumps.continues
                    };
                    *target = joined(target.take(), Some(bounds));
                    return None;
                }
                Action::Return => return None,
            }
        }
        Some(bounds)
    }

    fn assign(&mut self, place: &LValue, code: &Code, bounds: &mut Bounds) {
        let (values, declared) = (self.value(code, bounds), self.declared(place));
        self.index(place, bounds);
        match *place {
            LValue::Local(local) => match &mut self.result {
                Some((result, returned)) if *result == local => {
                    *returned = Some(returned.map_or(values, |earlier| earlier.hull(values)))
                }
                _ => self.set_local(local, values, bounds),
            },
            LValue::Slot(_, slot) => {
                _ = bounds.insert(
                    Scalar::Slot(slot),
                    if declared.includes(values) { values } else { declared },
                )
            }
            LValue::Element(id, _) => {
                let slots = self.extension.variables[id].slots();
                bounds.retain(
                    |scalar, _| !matches!(scalar, Scalar::Slot(slot) if slots.contains(slot)),
                );
            }
        }
    }

    /// What is known after the loop, and whether it surely ends within the unrolled rounds.
    fn repeat(
        &mut self,
        test: &Code,
        body: &[Action],
        step: &[Action],
        mut head: Bounds,
    ) -> (Option<Bounds>, bool) {
        let (mut after, mut rounds) = (None, 0);
        loop {
            if self.visits > MOST_VISITS {
                head.clear();
            }
            let ([holds, fails], mut jumps) = (self.branches(test, head.clone()), Jumps::default());
            let onward = holds.and_then(|bounds| self.block(body, bounds, &mut jumps));
            after = joined(joined(after, fails), jumps.breaks);
            let Some(next) = joined(onward, jumps.continues)
                .and_then(|bounds| self.block(step, bounds, &mut Jumps::default()))
            else {
                return (after, rounds <= MOST_UNROLLED_ROUNDS);
            };
            let wider = widened(&head, &next);
            if wider == head {
                return (after, false);
            }
            rounds += 1;
            head = if rounds <= MOST_UNROLLED_ROUNDS { next } else { wider };
        }
    }
}
