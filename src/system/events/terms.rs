//! Integer terms over the state variables, shared by hash-consing and kept in a normal form.
//!
//! A *condition* is a term whose values are 0 and 1. Every term has a value in every state: an
//! operation that would be a fault gives 0, and the lowering keeps the fault as a condition of its
//! own. The normal form is what lets equal relations be recognised: sums are flat and sorted, and
//! each comparison is a test of one term against a constant range.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::interval::{self, Interval};
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::model::code::{Op, Word};

const BYTES_PER_TERM: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(u32);

impl TermId {
    pub const FALSE: TermId = TermId(0);
    pub const TRUE: TermId = TermId(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Constant(Word),
    Variable(usize),
    /// A constant plus multiples of terms, which are sorted and are neither sums nor constants.
    Sum(Word, Box<[(TermId, Word)]>),
    /// An operation that is neither linear nor a comparison.
    Apply(Op, [TermId; 2]),
    /// If, then, else.
    Choose([TermId; 3]),
    /// Both ends are included.
    Within(TermId, Interval),
    Not(TermId),
    All(Box<[TermId]>),
}

impl Term {
    pub fn operands(&self) -> impl Iterator<Item = TermId> {
        let (plain, weighted): (&[TermId], &[(TermId, Word)]) = match self {
            Term::Constant(_) | Term::Variable(_) => (&[], &[]),
            Term::Sum(_, addends) => (&[], addends),
            Term::Apply(_, operands) => (operands, &[]),
            Term::Choose(operands) => (operands, &[]),
            Term::Within(operand, _) | Term::Not(operand) => (std::slice::from_ref(operand), &[]),
            Term::All(operands) => (operands, &[]),
        };
        plain.iter().copied().chain(weighted.iter().map(|addend| addend.0))
    }
}

#[derive(Clone, Copy)]
struct Attributes {
    range: Interval,
    first_variable: usize,
}

#[derive(Clone)]
pub struct Terms {
    terms: IndexMap<Term, Attributes, FxBuildHasher>,
    /// By variable.
    domains: Vec<Interval>,
    /// Some term may not fit in 64 bits, so none can be trusted.
    pub may_overflow: bool,
}

impl std::ops::Index<TermId> for Terms {
    type Output = Term;
    fn index(&self, id: TermId) -> &Term {
        self.terms.get_index(id.index()).expect("a term of this store").0
    }
}

impl Terms {
    pub fn new(domains: Vec<Interval>) -> Terms {
        let mut terms = Terms { terms: IndexMap::default(), domains, may_overflow: false };
        terms.constant(0);
        terms.constant(1);
        terms
    }

    /// By variable, its least and its greatest value.
    pub fn domains(&self) -> &[Interval] {
        &self.domains
    }

    /// Every [`TermId::index`] is below it.
    pub fn count(&self) -> usize {
        self.terms.len()
    }

    pub fn bytes(&self) -> usize {
        self.terms.len() * BYTES_PER_TERM
    }

    /// Bounds on a term's value.
    pub fn range(&self, id: TermId) -> Interval {
        self.terms[id.index()].range
    }

    /// The lowest number of a variable in the term; `usize::MAX` for a constant.
    pub fn first_variable(&self, id: TermId) -> usize {
        self.terms[id.index()].first_variable
    }

    pub fn value(&self, id: TermId) -> Option<Word> {
        let [low, high] = self.range(id);
        (low == high).then_some(low)
    }

    fn is_condition(&self, id: TermId) -> bool {
        self.range(id) == [0, 1]
    }

    fn intern(&mut self, term: Term) -> TermId {
        if let Some(index) = self.terms.get_index_of(&term) {
            return TermId(index as u32);
        }
        let range = match term {
            Term::Variable(variable) => Some(self.domains[variable]),
            _ => self.bounds(&term, |operand| self.range(operand)),
        };
        self.may_overflow |= range.is_none();
        let range = range.unwrap_or_default();
        let first_variable = match term {
            Term::Constant(_) => usize::MAX,
            _ if range[0] == range[1] => return self.constant(range[0]),
            Term::Variable(variable) => variable,
            _ => term.operands().map(|id| self.first_variable(id)).fold(usize::MAX, usize::min),
        };
        checkpoint(BYTES_PER_TERM + 8 * term.operands().count());
        TermId(self.terms.insert_full(term, Attributes { range, first_variable }).0 as u32)
    }

    /// Bounds on `term`, given those of its operands. `None` if it may overflow.
    pub fn bounds(&self, term: &Term, of: impl Fn(TermId) -> Interval) -> Option<Interval> {
        match *term {
            Term::Constant(value) => interval::fitting([value.into(); 2]),
            Term::Variable(variable) => Some(self.domains[variable]),
            Term::Sum(offset, ref addends) => {
                interval::sum(offset, addends.iter().map(|&(id, factor)| (of(id), factor)))
            }
            Term::Apply(op, [a, b]) => interval::apply(op, of(a), of(b)),
            Term::Choose([_, then, otherwise]) => Some(interval::hull(of(then), of(otherwise))),
            Term::Within(operand, ends) => Some(interval::membership(of(operand), ends)),
            Term::Not(operand) => Some([1 - of(operand)[1], 1 - of(operand)[0]]),
            Term::All(_) => Some([0, 1]),
        }
    }

    pub fn constant(&mut self, value: Word) -> TermId {
        self.intern(Term::Constant(value))
    }

    pub fn variable(&mut self, variable: usize) -> TermId {
        self.intern(Term::Variable(variable))
    }

    /// `offset` plus each term times its factor.
    pub fn sum(&mut self, offset: Word, addends: &[(TermId, Word)]) -> TermId {
        let (mut offset, mut flat) = (i128::from(offset), Vec::with_capacity(addends.len()));
        for &(id, factor) in addends {
            let times = |value: Word| i128::from(value) * i128::from(factor);
            match self[id] {
                Term::Constant(value) => offset = offset.saturating_add(times(value)),
                Term::Sum(inner, ref parts) => {
                    offset = offset.saturating_add(times(inner));
                    flat.extend(parts.iter().map(|&(part, weight)| (part, times(weight))));
                }
                _ => flat.push((id, times(1))),
            }
        }
        flat.sort_unstable();
        let mut narrow = |value: i128| {
            let fitting = interval::fitting([value; 2]);
            self.may_overflow |= fitting.is_none();
            fitting.unwrap_or_default()[0]
        };
        let offset = narrow(offset);
        let merged = flat.chunk_by(|a, b| a.0 == b.0).map(|same| {
            (same[0].0, narrow(same.iter().map(|addend| addend.1).fold(0, i128::saturating_add)))
        });
        let merged: Box<[_]> = merged.filter(|addend| addend.1 != 0).collect();
        match (offset, &*merged) {
            (_, []) => self.constant(offset),
            (0, &[(only, 1)]) => only,
            _ => self.intern(Term::Sum(offset, merged)),
        }
    }

    pub fn difference(&mut self, a: TermId, b: TermId) -> TermId {
        self.sum(0, &[(a, 1), (b, -1)])
    }

    /// Any operation on integers but [`Op::Below`] and [`Op::ToReal`].
    pub fn apply(&mut self, op: Op, a: TermId, b: TermId) -> TermId {
        let ([low, high], values) = (self.range(a), [self.value(a), self.value(b)]);
        let mut compare = |ends: Interval| {
            let difference = self.difference(a, b);
            self.within(difference, ends)
        };
        match (op, values) {
            (Op::Less, _) => compare([Word::MIN, -1]),
            (Op::AtMost, _) => compare([Word::MIN, 0]),
            (Op::Greater, _) => compare([1, Word::MAX]),
            (Op::AtLeast, _) => compare([0, Word::MAX]),
            (Op::Equal, _) => compare([0, 0]),
            (Op::Unequal, _) => {
                let are_equal = compare([0, 0]);
                self.not(are_equal)
            }
            (Op::Add, _) => self.sum(0, &[(a, 1), (b, 1)]),
            (Op::Subtract, _) => self.difference(a, b),
            (Op::Multiply, [Some(factor), _]) => self.sum(0, &[(b, factor)]),
            (Op::Multiply, [_, Some(factor)]) => self.sum(0, &[(a, factor)]),
            (Op::Abs, _) => {
                let negated = self.sum(0, &[(a, -1)]);
                self.apply(Op::Max, a, negated)
            }
            (_, [Some(x), Some(y)]) => {
                self.may_overflow |= interval::apply(op, [x; 2], [y; 2]).is_none();
                self.constant(op.apply(false, x, y).unwrap_or(0))
            }
            (Op::Remainder, [_, Some(divisor)]) if low >= 0 && high < divisor => a,
            (Op::Multiply | Op::Min | Op::Max | Op::BitAnd | Op::BitOr | Op::BitXor, _) => {
                self.intern(Term::Apply(op, [a.min(b), a.max(b)]))
            }
            _ => self.intern(Term::Apply(op, [a, b])),
        }
    }

    pub fn equals(&mut self, id: TermId, value: Word) -> TermId {
        self.within(id, [value; 2])
    }

    /// The condition that a term is not 0.
    pub fn truth(&mut self, id: TermId) -> TermId {
        let is_zero = self.equals(id, 0);
        self.not(is_zero)
    }

    pub fn within(&mut self, id: TermId, ends: Interval) -> TermId {
        let range = self.range(id);
        let Some([low, high]) = interval::meet(range, ends) else { return TermId::FALSE };
        match self[id] {
            _ if [low, high] == range => TermId::TRUE,
            Term::Sum(offset, ref addends)
                if offset != 0 || addends[0].1 < 0 || addends.len() == 1 =>
            {
                let first = addends[0].1;
                let divisor = if addends.len() == 1 { first } else { first.signum() };
                let scaled = Vec::from_iter(addends.iter().map(|&(id, k)| (id, k / divisor)));
                let rest = self.sum(0, &scaled);
                self.within(rest, interval::quotients([low - offset, high - offset], divisor))
            }
            Term::Choose([test, then, otherwise])
                if self.value(then).or(self.value(otherwise)).is_some() =>
            {
                let [then, otherwise] =
                    [then, otherwise].map(|id| deeper(|| self.within(id, ends)));
                self.choose(test, then, otherwise)
            }
            _ if range == [0, 1] && low == 1 => id,
            _ if range == [0, 1] => self.not(id),
            _ => self.intern(Term::Within(id, [low, high])),
        }
    }

    pub fn not(&mut self, condition: TermId) -> TermId {
        match self[condition] {
            Term::Constant(value) => self.constant(1 - value),
            Term::Not(inner) => inner,
            Term::Within(id, [low, high]) if low == self.range(id)[0] => {
                self.within(id, [high + 1, Word::MAX])
            }
            Term::Within(id, [low, high]) if high == self.range(id)[1] => {
                self.within(id, [Word::MIN, low - 1])
            }
            _ => self.intern(Term::Not(condition)),
        }
    }

    /// The conditions whose conjunction `condition` is.
    pub fn conjuncts<'a>(&'a self, condition: &'a TermId) -> &'a [TermId] {
        match &self[*condition] {
            Term::All(conjuncts) => conjuncts,
            Term::Constant(1) => &[],
            _ => std::slice::from_ref(condition),
        }
    }

    pub fn all(&mut self, conditions: &[TermId]) -> TermId {
        let (mut conjuncts, mut ranges) = (Vec::new(), Vec::new());
        for &conjunct in conditions.iter().flat_map(|condition| self.conjuncts(condition)) {
            match self[conjunct] {
                Term::Constant(_) => return TermId::FALSE,
                Term::Within(id, ends) => ranges.push((id, ends, conjunct)),
                _ => conjuncts.push(conjunct),
            }
        }
        ranges.sort_unstable();
        for same in ranges.chunk_by(|a, b| a.0 == b.0) {
            let common = same.iter().map(|range| range.1).try_fold(same[0].1, interval::meet);
            let Some(common) = common else { return TermId::FALSE };
            let (id, ends, first) = same[0];
            conjuncts.push(if common == ends { first } else { self.within(id, common) });
        }
        conjuncts.sort_unstable();
        conjuncts.dedup();
        let is_denied = |&conjunct: &TermId| match self[conjunct] {
            Term::Not(inner) => conjuncts.binary_search(&inner).is_ok(),
            _ => false,
        };
        match conjuncts[..] {
            [] => TermId::TRUE,
            [only] => only,
            _ if conjuncts.iter().any(is_denied) => TermId::FALSE,
            _ => self.intern(Term::All(conjuncts.into())),
        }
    }

    pub fn any(&mut self, conditions: &[TermId]) -> TermId {
        let negated = Vec::from_iter(conditions.iter().map(|&condition| self.not(condition)));
        let none = self.all(&negated);
        self.not(none)
    }

    pub fn choose(&mut self, test: TermId, then: TermId, otherwise: TermId) -> TermId {
        if test == TermId::TRUE || then == otherwise {
            return then;
        } else if test == TermId::FALSE {
            return otherwise;
        }
        let negated = self.not(test);
        for (test, fixed, other) in [(test, then, otherwise), (negated, otherwise, then)] {
            if fixed <= TermId::TRUE && (other <= TermId::TRUE || self.is_condition(other)) {
                let (other, fails) = (self.truth(other), self.not(test));
                return match fixed {
                    TermId::TRUE => self.any(&[test, other]),
                    _ => self.all(&[fails, other]),
                };
            }
        }
        // So `if (c) n++` adds `c` to a sum, whatever the order of such statements.
        let gain = self.difference(then, otherwise);
        match self.value(gain) {
            Some(gain) => self.sum(0, &[(otherwise, 1), (test, gain)]),
            None => self.intern(Term::Choose([test, then, otherwise])),
        }
    }

    /// `term` in normal form, with each of its operands replaced. A constant or a variable has none.
    pub fn rebuild(
        &mut self,
        term: &Term,
        mut replace: impl FnMut(&mut Terms, TermId) -> TermId,
    ) -> TermId {
        match *term {
            Term::Constant(_) | Term::Variable(_) => self.intern(term.clone()),
            Term::Sum(offset, ref addends) => {
                let addends = addends.iter().map(|&(id, factor)| (replace(self, id), factor));
                let addends = Vec::from_iter(addends);
                self.sum(offset, &addends)
            }
            Term::Apply(op, operands) => {
                let [a, b] = operands.map(|id| replace(self, id));
                self.apply(op, a, b)
            }
            Term::Choose(operands) => {
                let [test, then, otherwise] = operands.map(|id| replace(self, id));
                let test = self.truth(test);
                self.choose(test, then, otherwise)
            }
            Term::Within(id, ends) => {
                let id = replace(self, id);
                self.within(id, ends)
            }
            Term::Not(id) => {
                let id = replace(self, id);
                self.equals(id, 0)
            }
            Term::All(ref conjuncts) => {
                let mut replaced = Vec::with_capacity(conjuncts.len());
                for &conjunct in conjuncts {
                    let conjunct = replace(self, conjunct);
                    if *replaced.push_mut(self.equals(conjunct, 1)) == TermId::FALSE {
                        return TermId::FALSE;
                    }
                }
                self.all(&replaced)
            }
        }
    }

    /// A term of `source` as one of this store, with `replace` giving the term for each variable.
    /// `done` remembers the translated terms from call to call.
    pub fn translate(
        &mut self,
        source: &Terms,
        id: TermId,
        replace: &impl Fn(&mut Terms, usize) -> TermId,
        done: &mut FxHashMap<TermId, TermId>,
    ) -> TermId {
        if let Some(&known) = done.get(&id) {
            return known;
        }
        let translated = match source[id] {
            Term::Variable(variable) => replace(self, variable),
            ref term => deeper(|| {
                self.rebuild(term, |terms, operand| terms.translate(source, operand, replace, done))
            }),
        };
        done.insert(id, translated);
        translated
    }

    /// Like [`Terms::translate`], for a term of this store.
    pub fn substitute(
        &mut self,
        id: TermId,
        replace: &impl Fn(&mut Terms, usize) -> TermId,
        done: &mut FxHashMap<TermId, TermId>,
    ) -> TermId {
        if let Some(&known) = done.get(&id) {
            return known;
        }
        let result = match self[id].clone() {
            Term::Variable(variable) => replace(self, variable),
            term => deeper(|| self.rebuild(&term, |terms, id| terms.substitute(id, replace, done))),
        };
        done.insert(id, result);
        result
    }

    /// The value in a state. `done` remembers the values of compound terms in that state.
    pub fn evaluate(&self, id: TermId, state: &[Word], done: &mut FxHashMap<TermId, Word>) -> Word {
        if let Some(&known) = done.get(&id) {
            return known;
        }
        let mut of = |operand: TermId| deeper(|| self.evaluate(operand, state, done));
        let value = match self[id] {
            Term::Constant(value) => return value,
            Term::Variable(variable) => return state[variable],
            Term::Within(operand, [low, high]) => {
                return (low..=high).contains(&of(operand)).into();
            }
            Term::Not(operand) => return 1 - of(operand),
            Term::Sum(offset, ref addends) => {
                addends.iter().fold(offset, |sum, &(id, factor)| sum.wrapping_add(of(id) * factor))
            }
            Term::Apply(op, [a, b]) => op.apply(false, of(a), of(b)).unwrap_or(0),
            Term::Choose([test, then, otherwise]) => {
                let chosen = if of(test) == 1 { then } else { otherwise };
                of(chosen)
            }
            Term::All(ref conjuncts) => conjuncts.iter().all(|&id| of(id) == 1).into(),
        };
        done.insert(id, value);
        value
    }

    /// The variables that `roots` read, in rising order.
    pub fn variables_in(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<usize> {
        let (mut pending, mut seen) = (Vec::from_iter(roots), FxHashSet::default());
        let mut variables = Vec::new();
        while let Some(id) = pending.pop() {
            match self[id] {
                _ if !seen.insert(id) => {}
                Term::Variable(variable) => variables.push(variable),
                ref term => pending.extend(term.operands()),
            }
        }
        variables.sort_unstable();
        variables
    }
}
