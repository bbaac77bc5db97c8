//! Bounds on terms when each variable has a set of values, and the literals that explain them.

use super::cube::{Cube, Literal, Position, Values, hull, restrict, span, values_within};
use crate::base::limits::deeper;
use crate::model::code::Word;
use crate::system::events::{Interval, Term, TermId, Terms};

const TRUE: Interval = [1, 1];
const FALSE: Interval = [0, 0];

/// One state, or a set of values for each variable.
pub trait Assignment {
    fn values(&self, variable: usize) -> Values;
}

impl Assignment for [Values] {
    fn values(&self, variable: usize) -> Values {
        self[variable]
    }
}

impl Assignment for [Position] {
    fn values(&self, variable: usize) -> Values {
        1 << self[variable]
    }
}

/// A term has one of some values, of which bit 0 is `least`.
#[derive(Clone, Copy)]
pub struct Constraint {
    pub term: TermId,
    pub least: Word,
    pub values: Values,
}

impl Constraint {
    pub fn that(condition: TermId) -> Constraint {
        Constraint { term: condition, least: 1, values: 1 }
    }
}

/// It remembers bounds until it is told to [`forget`](Bounds::forget) them.
pub struct Bounds<'a> {
    terms: &'a Terms,
    /// By term, with the generation in which they were found.
    known: Vec<(u64, Interval)>,
    /// By term, the generation in which it was last explained, and what was asked of it.
    explained: Vec<(u64, Interval)>,
    generation: u64,
    /// How many terms have been visited.
    pub work: u64,
}

fn is_within(inner: Interval, outer: Interval) -> bool {
    outer[0] <= inner[0] && inner[1] <= outer[1]
}

impl<'a> Bounds<'a> {
    pub fn new(terms: &'a Terms) -> Self {
        let known = vec![(0, FALSE); terms.count()];
        Bounds { terms, explained: known.clone(), known, generation: 1, work: 0 }
    }

    pub fn forget(&mut self) {
        self.generation += 1;
    }

    /// Its variable and that variable's least value, if the term is a variable.
    fn as_variable(&self, id: TermId) -> Option<(usize, Word)> {
        let Term::Variable(variable) = self.terms[id] else { return None };
        Some((variable, self.terms.domains()[variable][0]))
    }

    /// They are exact if each variable has one value.
    pub fn of<A: Assignment + ?Sized>(&mut self, id: TermId, at: &A) -> Interval {
        let (generation, known) = self.known[id.index()];
        if generation == self.generation {
            return known;
        }
        self.work += 1;
        let terms = self.terms;
        let bounds = match terms[id] {
            Term::Constant(value) => [value; 2],
            Term::Variable(variable) => {
                hull(at.values(variable)).map(|end| end + terms.domains()[variable][0])
            }
            Term::Within(operand, ends)
                if let Some((variable, least)) = self.as_variable(operand) =>
            {
                let (values, inside) = (at.values(variable), values_within(ends, least));
                [(values & !inside == 0).into(), (values & inside != 0).into()]
            }
            _ => deeper(|| self.of_compound(id, at)),
        };
        self.known[id.index()] = (self.generation, bounds);
        bounds
    }

    fn of_compound<A: Assignment + ?Sized>(&mut self, id: TermId, at: &A) -> Interval {
        let terms = self.terms;
        match terms[id] {
            Term::All(ref conjuncts) => {
                let mut least = 1;
                for &conjunct in conjuncts {
                    match self.of(conjunct, at) {
                        FALSE => return FALSE,
                        [low, _] => least &= low,
                    }
                }
                return [least, 1];
            }
            Term::Choose([test, then, otherwise]) => match self.of(test, at) {
                TRUE => return self.of(then, at),
                FALSE => return self.of(otherwise, at),
                _ => {}
            },
            Term::Apply(op, operands) => {
                if let [[a, a_high], [b, b_high]] = operands.map(|operand| self.of(operand, at))
                    && [a, b] == [a_high, b_high]
                {
                    return [op.apply(false, a, b).unwrap_or(0); 2];
                }
            }
            _ => {}
        }
        terms[id].operands().for_each(|operand| _ = self.of(operand, at));
        let bounds = terms.bounds(&terms[id], |operand| self.known[operand.index()].1);
        let [low, high] = terms.range(id);
        bounds.map_or([low, high], |bounds| bounds.map(|end| end.clamp(low, high)))
    }

    /// The branch that a term is known to take, past tests that are added to `tests`.
    fn chosen(&mut self, mut id: TermId, at: &[Values], tests: &mut Vec<TermId>) -> TermId {
        while let Term::Choose([test, then, otherwise]) = self.terms[id] {
            id = match self.of(test, at) {
                TRUE => then,
                FALSE => otherwise,
                _ => break,
            };
            tests.push(test);
        }
        id
    }

    /// The values of a variable that meet a constraint on it.
    fn allowed(constraint: Constraint, least: Word) -> Values {
        let distance = u32::try_from(constraint.least.abs_diff(least)).unwrap_or(u32::MAX);
        match constraint.least < least {
            true => constraint.values.unbounded_shr(distance),
            false => constraint.values.unbounded_shl(distance),
        }
    }

    /// Whether the constraint holds in all states, or in none. If neither is known, the error is a
    /// literal to split on.
    pub fn decide(&mut self, constraint: Constraint, at: &[Values]) -> Result<bool, Literal> {
        let term = self.chosen(constraint.term, at, &mut Vec::new());
        if let Some((variable, least)) = self.as_variable(term) {
            let values = at[variable] & Bounds::allowed(constraint, least);
            let is_decided = values == 0 || values == at[variable];
            return if is_decided { Ok(values != 0) } else { Err(Literal { variable, values }) };
        }
        let [low, high] = self.of(term, at);
        let possible = values_within([low, high], constraint.least) & constraint.values;
        match Word::from(possible.count_ones()) {
            0 => Ok(false),
            count if count == high - low + 1 => Ok(true),
            _ => Err(self.split(term, at)),
        }
    }

    /// For a term that has several values.
    fn split(&mut self, mut id: TermId, at: &[Values]) -> Literal {
        let terms = self.terms;
        loop {
            id = self.chosen(id, at, &mut Vec::new());
            match terms[id] {
                Term::Variable(variable) => {
                    let [low, high] = hull(at[variable]);
                    return Literal {
                        variable,
                        values: at[variable] & span([low, (low + high) / 2]),
                    };
                }
                Term::Within(operand, ends)
                    if let Some((variable, least)) = self.as_variable(operand) =>
                {
                    return Literal { variable, values: at[variable] & values_within(ends, least) };
                }
                ref term => {
                    let is_open =
                        |&operand: &TermId| matches!(self.of(operand, at), [a, b] if a < b);
                    id = term.operands().find(is_open).expect("constants give a constant");
                }
            }
        }
    }

    /// Adds to `cube` literals that `at` satisfies, and under which a constraint is decided as it is
    /// at `at`.
    pub fn explain(&mut self, constraint: Constraint, at: &[Values], cube: &mut Cube) {
        let mut tests = Vec::new();
        let term = self.chosen(constraint.term, at, &mut tests);
        tests.into_iter().for_each(|test| self.keep_exactly(test, at, cube));
        if let Some((variable, least)) = self.as_variable(term) {
            let allowed = Bounds::allowed(constraint, least);
            let values = if at[variable] & allowed == 0 { !allowed } else { allowed };
            return self.add(variable, values, cube);
        }
        let is_allowed =
            |value: Word| values_within([value; 2], constraint.least) & constraint.values != 0;
        let ([mut low, mut high], range) = (self.of(term, at), self.terms.range(term));
        let is_met = is_allowed(low);
        let first = range[0].max(constraint.least - 1);
        let last = range[1].min(constraint.least + Word::from(Values::BITS));
        while low > first && is_allowed(low - 1) == is_met {
            low = (low - 1).min(last);
        }
        while high < last && is_allowed(high + 1) == is_met {
            high = (high + 1).max(first);
        }
        let ends =
            [if low <= first { range[0] } else { low }, if high >= last { range[1] } else { high }];
        self.keep(term, ends, at, cube);
    }

    fn add(&self, variable: usize, values: Values, cube: &mut Cube) {
        let domain = self.terms.domains()[variable];
        let all = values_within(domain, domain[0]);
        if values & all != all {
            restrict(cube, Literal { variable, values: values & all });
        }
    }

    fn keep_exactly(&mut self, id: TermId, at: &[Values], cube: &mut Cube) {
        let bounds = self.of(id, at);
        self.keep(id, bounds, at, cube);
    }

    /// Adds literals that keep the term within `ends`, as it is at `at`.
    fn keep(&mut self, id: TermId, ends: Interval, at: &[Values], cube: &mut Cube) {
        let (generation, kept) = self.explained[id.index()];
        if is_within(self.terms.range(id), ends)
            || generation == self.generation && is_within(kept, ends)
        {
            return;
        }
        self.explained[id.index()] = (self.generation, ends);
        self.work += 1;
        deeper(|| self.keep_operands(id, ends, at, cube));
    }

    fn keep_operands(&mut self, id: TermId, ends: Interval, at: &[Values], cube: &mut Cube) {
        let (terms, bounds) = (self.terms, self.of(id, at));
        match terms[id] {
            Term::Variable(variable) => {
                self.add(variable, values_within(ends, terms.domains()[variable][0]), cube)
            }
            Term::Within(operand, inside) if bounds == TRUE => self.keep(operand, inside, at, cube),
            Term::Within(operand, [low, high]) => match self.as_variable(operand) {
                Some((variable, least)) => {
                    self.add(variable, !values_within([low, high], least), cube)
                }
                None if self.of(operand, at)[1] < low => {
                    self.keep(operand, [Word::MIN, low - 1], at, cube)
                }
                None => self.keep(operand, [high + 1, Word::MAX], at, cube),
            },
            Term::All(ref conjuncts) if bounds == FALSE => {
                let failing = conjuncts.iter().find(|&&conjunct| self.of(conjunct, at) == FALSE);
                self.keep(*failing.expect("a conjunct is false"), FALSE, at, cube)
            }
            Term::Choose([test, then, otherwise]) => {
                self.keep_exactly(test, at, cube);
                for (branch, excluding) in [(then, FALSE), (otherwise, TRUE)] {
                    if self.of(test, at) != excluding {
                        self.keep(branch, ends, at, cube);
                    }
                }
            }
            Term::Sum(_, ref addends) => {
                // How far the sum may still fall, and rise.
                let mut slack =
                    [bounds[0].saturating_sub(ends[0]), ends[1].saturating_sub(bounds[1])];
                for &(addend, factor) in addends.iter().rev() {
                    let (mut own, range) = (self.of(addend, at), terms.range(addend));
                    for (end, direction) in [(0, -1), (1, 1)] {
                        let slack = &mut slack[end ^ usize::from(factor < 0)];
                        let gain = (range[end] - own[end]).abs().min(*slack / factor.abs());
                        own[end] += direction * gain;
                        *slack -= gain * factor.abs();
                    }
                    self.keep(addend, own, at, cube);
                }
            }
            ref term => term.operands().for_each(|operand| self.keep_exactly(operand, at, cube)),
        }
    }
}
