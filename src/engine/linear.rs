//! Turns a formula into one about a single run, in negation normal form.
//!
//! Nested path quantifiers can often be dropped: `EF (p * EX q)` says that some run satisfies
//! `F (p * X q)`. Where that changes the meaning, the result is made weaker or stronger, as asked.

use crate::base::limits::deeper;
use crate::model::{Atom, Bounds, Formula, Guard, Network, Operator};

/// Larger numbers stay out of bounds and zones, so that no sum of them overflows.
pub const LARGEST_NUMBER: i64 = 1_000_000_000_000_000;

/// `W` copies an operand, so nested ones double a formula again and again.
const MOST_PARTS: usize = 2000;

/// Where several such waits can overlap, each step of the wait is an obligation of its own.
const LONGEST_UNROLLED_WAIT: u64 = 8;

#[derive(Clone, Debug)]
pub enum Linear {
    /// It may have `Y` and `S`, for which the monitor keeps a history.
    Now(Guard),
    And(Vec<Linear>),
    Or(Vec<Linear>),
    /// After this many steps, at least one.
    After(i64, Box<Linear>),
    /// What holds meanwhile, and the goal; with the most steps to the goal.
    Until(Box<[Linear; 2]>, Option<i64>),
    /// What releases, and what holds up to and including that step, or for that many steps.
    Release(Box<[Linear; 2]>, Option<i64>),
}

impl Linear {
    pub fn eventually(goal: Guard) -> Linear {
        Linear::Until(Box::new([Linear::constant(true), Linear::Now(goal)]), None)
    }

    /// Only an endless run shows it.
    pub fn for_ever() -> Linear {
        Linear::Release(Box::new([false, true].map(Linear::constant)), None)
    }

    fn constant(value: bool) -> Linear {
        Linear::Now(Formula::constant(value))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Approximation {
    /// If the formula is true in a state, some run from there satisfies the result.
    Weaker,
    /// If some run from a state satisfies the result, the formula is true there.
    Stronger,
}

pub struct Translation {
    pub linear: Linear,
    pub is_exact: bool,
}

/// Of `formula` if `sign` is true, and else of its negation. `None` if it has an unsupported part.
pub fn translate(
    model: &Network,
    formula: &Formula<Atom>,
    sign: bool,
    approximation: Approximation,
) -> Option<Translation> {
    let is_supported = |atom: &Atom| {
        !matches!(atom, Atom::Changes(_) | Atom::Stuck(_) | Atom::Deadlock | Atom::Initial)
    };
    formula.atoms().all(is_supported).then_some(())?;
    let mut translator =
        Translator { model, approximation, is_exact: true, parts_left: MOST_PARTS };
    let place = Place { sign, owns_the_rest: true, may_overlap: false };
    let linear = translator.formula(formula, place)?;
    Some(Translation { linear, is_exact: translator.is_exact })
}

/// Whether it is made of conditions and past operators.
fn is_known_by_now(formula: &Formula<Atom>) -> bool {
    let is_allowed = |operator: Operator| {
        operator.is_boolean() || matches!(operator, Operator::Previous | Operator::Since)
    };
    !formula.any(&|part| !part.operator().is_none_or(is_allowed))
}

/// Where a subformula stands.
#[derive(Clone, Copy)]
struct Place {
    sign: bool,
    /// Nothing else speaks of the run from here on, so the subformula may choose how it goes on.
    owns_the_rest: bool,
    /// It can be required in several steps of one run.
    may_overlap: bool,
}

impl Place {
    fn negated(self) -> Place {
        Place { sign: !self.sign, ..self }
    }

    fn shared(self) -> Place {
        Place { owns_the_rest: false, ..self }
    }

    fn throughout(self) -> Place {
        Place { may_overlap: true, ..self.shared() }
    }
}

struct Translator<'a> {
    model: &'a Network,
    approximation: Approximation,
    is_exact: bool,
    parts_left: usize,
}

impl Translator<'_> {
    fn formula(&mut self, formula: &Formula<Atom>, place: Place) -> Option<Linear> {
        self.parts_left = self.parts_left.checked_sub(1)?;
        deeper(|| self.operation(formula, place))
    }

    fn operation(&mut self, formula: &Formula<Atom>, place: Place) -> Option<Linear> {
        if is_known_by_now(formula) {
            let condition = formula.clone();
            return Some(Linear::Now(if place.sign {
                condition
            } else {
                condition.under(Operator::Not)
            }));
        }
        let (operator, operands) = (formula.operator()?, formula.operands());
        let (truth, falsity) = (Formula::constant(true), Formula::constant(false));
        let negation = |operand: &Formula<Atom>| operand.clone().under(Operator::Not);
        let either =
            |a: Formula<Atom>, b: &Formula<Atom>| Formula::Apply(Operator::Or, vec![a, b.clone()]);
        match (operator, operands) {
            (Operator::Not, [operand]) => self.formula(operand, place.negated()),
            (Operator::And | Operator::Or, _) if (operator == Operator::And) == place.sign => {
                self.conjunction(operands, place)
            }
            (Operator::And | Operator::Or, _) => {
                let options = operands.iter().map(|operand| self.formula(operand, place));
                options.collect::<Option<_>>().map(Linear::Or)
            }
            (Operator::Implies, [a, b]) => self.formula(&either(negation(a), b), place),
            (Operator::AllPaths | Operator::SomePath, [path]) => {
                self.quantified(path, (operator == Operator::SomePath) == place.sign, place)
            }
            (Operator::Next, [operand]) => {
                Some(Linear::After(1, Box::new(self.formula(operand, place)?)))
            }
            (Operator::Finally(bounds), [goal]) => self.binary(true, [&truth, goal], bounds, place),
            (Operator::Globally(bounds), [held]) => {
                self.binary(false, [&falsity, held], bounds, place)
            }
            (Operator::Until(None), [a, b]) => self.binary(true, [a, b], None, place),
            (Operator::Release, [a, b]) => self.binary(false, [a, b], None, place),
            (Operator::WeakUntil, [a, b]) => {
                self.binary(false, [b, &either(a.clone(), b)], None, place)
            }
            _ => None,
        }
    }

    fn quantified(
        &mut self,
        path: &Formula<Atom>,
        is_existential: bool,
        place: Place,
    ) -> Option<Linear> {
        if is_existential && place.owns_the_rest {
            return self.formula(path, place);
        }
        self.is_exact = false;
        // What all runs do, this one does; and what this one does, some run does.
        match (is_existential, self.approximation) {
            (true, Approximation::Weaker) => Some(Linear::constant(true)),
            (false, Approximation::Stronger) => Some(Linear::constant(false)),
            _ => self.formula(path, place.shared()),
        }
    }

    /// Whether it says something of the run itself, and not only of its present state.
    fn constrains_the_run(&self, formula: &Formula<Atom>) -> bool {
        match formula {
            Formula::Atom(_) => self.model.tests_a_step(formula),
            Formula::Apply(operator, operands) if operator.is_boolean() => {
                operands.iter().any(|operand| self.constrains_the_run(operand))
            }
            Formula::Apply(operator, _) => operator.is_temporal(),
        }
    }

    /// The rest of the run goes to the largest operand, if no other one speaks of it.
    fn conjunction(&mut self, operands: &[Formula<Atom>], place: Place) -> Option<Linear> {
        let temporal = (0..operands.len()).filter(|&position| !operands[position].is_condition());
        let largest = temporal.max_by_key(|&position| operands[position].size())?;
        let mut others = operands.iter().enumerate().filter(|&(position, _)| position != largest);
        let is_free = !others.any(|(_, other)| self.constrains_the_run(other));
        let parts = operands.iter().enumerate().map(|(position, operand)| {
            self.formula(
                operand,
                if is_free && position == largest { place } else { place.shared() },
            )
        });
        parts.collect::<Option<_>>().map(Linear::And)
    }

    /// `a U b` or `a R b`, of which each is the negation of the other.
    fn binary(
        &mut self,
        is_until: bool,
        [a, b]: [&Formula<Atom>; 2],
        bounds: Option<Bounds>,
        place: Place,
    ) -> Option<Linear> {
        let (wait, within) = match bounds {
            None => (0, None),
            Some(Bounds { from, to }) if from <= to && to <= LARGEST_NUMBER as u64 => {
                (from, Some((to - from) as i64))
            }
            Some(_) => return None,
        };
        let linear = if is_until == place.sign {
            let of_goal = if a.speaks_of_paths() { place.shared() } else { place };
            let operands = [self.formula(a, place.throughout())?, self.formula(b, of_goal)?];
            Linear::Until(Box::new(operands), within)
        } else {
            let operands = [self.formula(a, place.shared())?, self.formula(b, place.throughout())?];
            Linear::Release(Box::new(operands), within)
        };
        match wait {
            1.. if !place.may_overlap => Some(Linear::After(wait as i64, Box::new(linear))),
            0..=LONGEST_UNROLLED_WAIT => {
                Some((0..wait).fold(linear, |later, _| Linear::After(1, Box::new(later))))
            }
            _ => None,
        }
    }
}
