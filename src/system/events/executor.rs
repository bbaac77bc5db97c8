//! Runs code on terms in place of values (symbolic execution; King, 1976).
//!
//! The two branches of a test are merged where they only assign. An index that is not constant, a
//! draw, a jump or a loop test splits the run into *cases*, so that each case reads and writes few
//! variables. A case is a list of choices, and the code is run once for each.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::interval::{self, Interval};
use super::terms::{Term, TermId, Terms};
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::model::Network;
use crate::model::code::{
    Action, Code, CodeKind, DataVariableId, Distribution, LValue, Op, Type, Word, real,
};
use crate::model::semantics::Flow;

/// Far fewer than would be a fault.
const MOST_UNROLLED_ROUNDS: usize = 20_000;
const MOST_CHOICES: usize = 600;
const MOST_CASES: usize = 70_000;

/// Why a case ends early.
#[derive(PartialEq)]
pub enum Cut {
    Infeasible,
    /// A branch that was to be merged has to split, so its test must split first.
    NeedsSplit,
    Unsupported,
}

pub type Executed<T> = Result<T, Cut>;

/// What has been assigned so far.
#[derive(Clone, Default)]
struct Store {
    /// By state variable.
    written: BTreeMap<usize, TermId>,
    locals: BTreeMap<usize, TermId>,
}

/// One run of some code.
pub struct Executor<'a> {
    model: &'a Network,
    pub terms: &'a mut Terms,
    /// By typed input.
    inputs: &'a [Word],
    store: Store,
    /// What a state must satisfy to be in this case and to have no fault so far.
    conditions: Vec<TermId>,
    /// The ranges that follow from those.
    known: FxHashMap<TermId, Interval>,
    /// The tests of the merged branches around the present statement.
    branches: Vec<TermId>,
    faults: &'a mut Vec<TermId>,
    /// The value that each choice takes in this case, and its last value.
    choices: &'a mut Vec<Interval>,
    choices_made: usize,
    rounds: usize,
}

/// The results of all feasible cases, and the conditions under which the code is a fault.
pub struct Cases<T> {
    pub results: Vec<T>,
    pub faults: Vec<TermId>,
}

/// `None` if the code uses reals, or has too many cases.
pub fn every_case<T>(
    model: &Network,
    terms: &mut Terms,
    inputs: &[Word],
    run: impl Fn(&mut Executor<'_>) -> Executed<T>,
) -> Option<Cases<T>> {
    let (mut cases, mut choices) = (Cases { results: Vec::new(), faults: Vec::new() }, Vec::new());
    for _ in 0..MOST_CASES {
        let mut executor = Executor {
            model,
            terms,
            inputs,
            store: Store::default(),
            conditions: Vec::new(),
            known: FxHashMap::default(),
            branches: Vec::new(),
            faults: &mut cases.faults,
            choices: &mut choices,
            choices_made: 0,
            rounds: 0,
        };
        match run(&mut executor) {
            Ok(result) => cases.results.push(result),
            Err(Cut::Infeasible) => {}
            Err(_) => return None,
        }
        while choices.pop_if(|[taken, last]| taken == last).is_some() {}
        match choices.last_mut() {
            Some([taken, _]) => *taken += 1,
            None => {
                cases.faults.sort_unstable();
                cases.faults.dedup();
                return Some(cases);
            }
        }
    }
    None
}

impl Executor<'_> {
    pub fn condition(&mut self) -> TermId {
        self.terms.all(&self.conditions)
    }

    /// The variables that may change, in rising order, with their new values.
    pub fn updates(&mut self) -> Vec<(usize, TermId)> {
        let mut updates = Vec::new();
        for (variable, value) in std::mem::take(&mut self.store.written) {
            let (old, new) = (self.read(variable), self.narrowed(value));
            updates.extend((new != old).then_some((variable, new)));
        }
        updates
    }

    pub fn write(&mut self, variable: usize, value: TermId) {
        self.store.written.insert(variable, value);
    }

    fn read(&mut self, variable: usize) -> TermId {
        let written = self.store.written.get(&variable).copied();
        let value = written.unwrap_or_else(|| self.terms.variable(variable));
        self.narrowed(value)
    }

    fn range(&self, id: TermId) -> Interval {
        let (term, plain) = (&self.terms[id], self.terms.range(id));
        let derived = match term {
            Term::Sum(..) | Term::Within(..) | Term::Not(_) if !self.known.is_empty() => {
                self.terms.bounds(term, |operand| self.shallow_range(operand))
            }
            _ => None,
        };
        interval::meet(self.shallow_range(id), derived.unwrap_or(plain)).unwrap_or(plain)
    }

    fn shallow_range(&self, id: TermId) -> Interval {
        self.known.get(&id).copied().unwrap_or_else(|| self.terms.range(id))
    }

    /// A constant, if the term has only one value in this case.
    fn narrowed(&mut self, id: TermId) -> TermId {
        let [low, high] = self.range(id);
        if low == high { self.terms.constant(low) } else { id }
    }

    /// Keeps only the states in which `condition` holds.
    pub fn assume(&mut self, condition: TermId) -> Executed<()> {
        for conjunct in self.terms.conjuncts(&condition).to_vec() {
            let (id, ends) = match self.terms[conjunct] {
                Term::Within(id, ends) => (id, ends),
                Term::Not(id) => (id, [0, 0]),
                _ => (conjunct, [1, 1]),
            };
            let common = interval::meet(self.range(id), ends).ok_or(Cut::Infeasible)?;
            self.known.insert(id, common);
            self.conditions.push(conjunct);
        }
        Ok(())
    }

    /// It is a fault unless `value` lies within `ends`.
    fn require(&mut self, value: TermId, ends: Interval) -> Executed<()> {
        if interval::membership(self.range(value), ends) == [1, 1] {
            return Ok(());
        }
        let is_within = self.terms.within(value, ends);
        self.require_that(is_within)
    }

    fn require_that(&mut self, condition: TermId) -> Executed<()> {
        let condition = self.narrowed(condition);
        let fails = self.terms.not(condition);
        let fails = self.terms.all(&[&self.branches[..], &[fails]].concat());
        let fault = self.terms.all(&[&self.conditions[..], &[fails]].concat());
        if fault == TermId::FALSE {
            return Ok(());
        }
        self.faults.push(fault);
        let passes = self.terms.not(fails);
        self.assume(passes)
    }

    /// One of the values of `range`, each in a case of its own.
    fn choose(&mut self, range: Interval) -> Executed<Word> {
        if range[0] >= range[1] {
            return if range[0] == range[1] { Ok(range[0]) } else { Err(Cut::Infeasible) };
        } else if !self.branches.is_empty() {
            return Err(Cut::NeedsSplit);
        } else if self.choices_made == MOST_CHOICES {
            return Err(Cut::Unsupported);
        } else if self.choices_made == self.choices.len() {
            self.choices.push(range);
        }
        self.choices_made += 1;
        Ok(self.choices[self.choices_made - 1][0])
    }

    /// The value of a term that is known to lie within `ends`, in a case for each.
    fn split(&mut self, id: TermId, ends: Interval) -> Executed<Word> {
        let range = self.range(id);
        if range[0] == range[1] && interval::meet(range, ends).is_some() {
            return Ok(range[0]);
        } else if !self.branches.is_empty() {
            return Err(Cut::NeedsSplit);
        }
        let value = self.choose(interval::meet(range, ends).ok_or(Cut::Infeasible)?)?;
        let has_it = self.terms.equals(id, value);
        self.assume(has_it)?;
        self.known.insert(id, [value; 2]);
        Ok(value)
    }

    /// The state variable of an array's element.
    fn element(&mut self, id: DataVariableId, index: &Code) -> Executed<usize> {
        let slots = self.model.extension.variables[id].slots();
        let (index, ends) = (self.value(index)?, [0, slots.len() as Word - 1]);
        self.require(index, ends)?;
        Ok(self.model.machines.len() + slots.start + self.split(index, ends)? as usize)
    }

    /// Keeps only the states in which a predicate of the guard holds. Its faults are not the edge's.
    pub fn assume_predicate(&mut self, code: &Code) -> Executed<()> {
        let faults = self.faults.len();
        let holds = self.test(code);
        self.faults.truncate(faults);
        self.assume(holds?)
    }

    pub fn test(&mut self, code: &Code) -> Executed<TermId> {
        let value = self.value(code)?;
        let holds = self.terms.truth(value);
        Ok(self.narrowed(holds))
    }

    fn value(&mut self, code: &Code) -> Executed<TermId> {
        checkpoint(0);
        let value = match &code.kind {
            _ if code.ty == Type::Real => return Err(Cut::Unsupported),
            CodeKind::Constant(value) => self.terms.constant(*value),
            CodeKind::Input(input) => self.terms.constant(self.inputs[*input]),
            CodeKind::Read(LValue::Local(local)) => self.local(*local),
            CodeKind::Read(LValue::Slot(_, slot)) => self.read(self.model.machines.len() + slot),
            CodeKind::Read(LValue::Element(id, index)) => {
                let variable = self.element(*id, index)?;
                self.read(variable)
            }
            CodeKind::Apply(op, operands) => {
                let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.apply(*op, a, b)?
            }
            CodeKind::Choose(operands) => {
                let test = self.test(&operands[0])?;
                let branch = |executor: &mut Self, is_true: bool| {
                    Ok((Flow::Onward, executor.value(&operands[if is_true { 1 } else { 2 }])?))
                };
                self.branch(test, branch)?.1
            }
            CodeKind::Call(function, arguments) => deeper(|| self.call(*function, arguments))?,
            CodeKind::Draw(law, arguments) => self.draw(*law, arguments)?,
        };
        Ok(self.narrowed(value))
    }

    fn local(&self, local: usize) -> TermId {
        self.store.locals.get(&local).copied().unwrap_or(TermId::FALSE)
    }

    fn apply(&mut self, op: Op, a: TermId, b: TermId) -> Executed<TermId> {
        match op {
            Op::Below(_) => {
                let room = self.terms.difference(b, a);
                self.require(a, [0, Word::MAX])?;
                self.require(room, [1, Word::MAX])?;
                return Ok(a);
            }
            Op::Divide | Op::Remainder => {
                let is_no_zero = self.terms.truth(b);
                self.require_that(is_no_zero)?;
            }
            Op::ShiftRight => self.require(b, [0, 63])?,
            // The bounds of the result would mostly be far too wide.
            Op::ShiftLeft => {
                self.require(b, [0, 63])?;
                let places = self.split(b, [0, 63])?;
                let places = self.terms.constant(places);
                return Ok(self.terms.apply(op, a, places));
            }
            _ => {}
        }
        Ok(self.terms.apply(op, a, b))
    }

    fn draw(&mut self, law: Distribution, arguments: &[Code]) -> Executed<TermId> {
        match (law, arguments) {
            (Distribution::Randint, [low, high]) => {
                let (low, high) = (self.value(low)?, self.value(high)?);
                let is_ordered = self.terms.apply(Op::AtMost, low, high);
                self.require_that(is_ordered)?;
                if !self.branches.is_empty() {
                    return Err(Cut::NeedsSplit);
                }
                let drawn = self.choose([self.range(low)[0], self.range(high)[1]])?;
                for (end, ends) in [(low, [Word::MIN, drawn]), (high, [drawn, Word::MAX])] {
                    let admits = self.terms.within(end, ends);
                    self.assume(admits)?;
                }
                Ok(self.terms.constant(drawn))
            }
            (Distribution::Bernoulli, [chance]) => {
                let chance = chance.constant().map(real).filter(|p| (0.0..=1.0).contains(p));
                let chance = chance.ok_or(Cut::Unsupported)?;
                let drawn = self.choose([(chance == 1.0).into(), (chance > 0.0).into()])?;
                Ok(self.terms.constant(drawn))
            }
            _ => Err(Cut::Unsupported),
        }
    }

    fn call(&mut self, function: usize, arguments: &[Code]) -> Executed<TermId> {
        let function = &self.model.extension.functions[function];
        let values = arguments.iter().map(|argument| self.value(argument));
        let values = values.collect::<Executed<Vec<TermId>>>()?;
        self.store.locals.extend(function.parameters.iter().copied().zip(values));
        self.run(&function.body)?;
        Ok(self.local(function.result))
    }

    /// Runs `side` for both outcomes of `test`, merged if that is possible and as two cases if not.
    fn branch(
        &mut self,
        test: TermId,
        side: impl Fn(&mut Self, bool) -> Executed<(Flow, TermId)>,
    ) -> Executed<(Flow, TermId)> {
        if let Some(value) = self.terms.value(test) {
            return side(self, value == 1);
        }
        let before = self.store.clone();
        let mut merged_side = |is_true: bool| {
            let taken = self.terms.equals(test, is_true.into());
            self.branches.push(taken);
            let result = side(self, is_true);
            self.branches.pop();
            let after = std::mem::replace(&mut self.store, before.clone());
            result.map(|(flow, value)| (flow, value, after))
        };
        // What an abandoned attempt has required is true of both cases, so it may stay.
        match merged_side(true).and_then(|then| Ok((then, merged_side(false)?))) {
            Ok(((flow, then, first), (other_flow, otherwise, second))) if flow == other_flow => {
                self.merge(test, first, second);
                Ok((flow, self.terms.choose(test, then, otherwise)))
            }
            Ok(_) | Err(Cut::NeedsSplit) => {
                let is_true = self.split(test, [0, 1])? == 1;
                side(self, is_true)
            }
            Err(cut) => Err(cut),
        }
    }

    fn merge(&mut self, test: TermId, then: Store, otherwise: Store) {
        for &variable in then.written.keys().chain(otherwise.written.keys()) {
            let old = self.terms.variable(variable);
            let [a, b] = [&then, &otherwise].map(|side| side.written.get(&variable).copied());
            let merged = self.terms.choose(test, a.unwrap_or(old), b.unwrap_or(old));
            self.store.written.insert(variable, merged);
        }
        for &local in then.locals.keys().chain(otherwise.locals.keys()) {
            let [a, b] = [&then, &otherwise].map(|side| side.locals.get(&local).copied());
            let [a, b] = [a, b].map(|value| value.unwrap_or(TermId::FALSE));
            self.store.locals.insert(local, self.terms.choose(test, a, b));
        }
    }

    pub fn run(&mut self, actions: &[Action]) -> Executed<Flow> {
        for action in actions {
            let flow = match action {
                Action::Assign(place, value, _) => {
                    self.assign(place, value).map(|()| Flow::Onward)?
                }
                Action::Evaluate(call) => self.value(call).map(|_| Flow::Onward)?,
                Action::If(test, then, otherwise) => {
                    let test = self.test(test)?;
                    let branch = |executor: &mut Self, is_true: bool| {
                        Ok((executor.run(if is_true { then } else { otherwise })?, TermId::FALSE))
                    };
                    self.branch(test, branch)?.0
                }
                Action::Loop { test, body, step, .. } => self.repeat(test, body, step)?,
                Action::Break => Flow::Break,
                Action::Continue => Flow::Continue,
                Action::Return => Flow::Return,
            };
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    fn repeat(&mut self, test: &Code, body: &[Action], step: &[Action]) -> Executed<Flow> {
        loop {
            let goes_on = self.test(test)?;
            self.rounds += 1;
            if self.rounds > MOST_UNROLLED_ROUNDS {
                return Err(Cut::Unsupported);
            } else if self.split(goes_on, [0, 1])? == 0 {
                return Ok(Flow::Onward);
            }
            match self.run(body)? {
                Flow::Break => return Ok(Flow::Onward),
                Flow::Return => return Ok(Flow::Return),
                Flow::Onward | Flow::Continue => self.run(step)?,
            };
        }
    }

    fn assign(&mut self, place: &LValue, value: &Code) -> Executed<()> {
        let new = self.value(value)?;
        let (id, variable) = match place {
            LValue::Local(local) => {
                self.store.locals.insert(*local, new);
                return Ok(());
            }
            LValue::Slot(id, slot) => (*id, self.model.machines.len() + slot),
            LValue::Element(id, index) => (*id, self.element(*id, index)?),
        };
        let [low, high] = self.model.extension.variables[id].bounds;
        self.require(new, [low.unwrap_or(Word::MIN), high.unwrap_or(Word::MAX)])?;
        self.write(variable, new);
        Ok(())
    }
}
