//! A guard or formula whose names are resolved. Each layer brings its own kind of atom.

use serde::{Deserialize, Serialize};

use crate::base::Span;

/// Steps from the present, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    pub from: u64,
    pub to: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Not,
    /// This and the next three take any number of operands. An empty `And` is true.
    And,
    Or,
    Xor,
    AtMostOne,
    Implies,
    Iff,

    /// Only at the top: true in every reachable state and step, whether or not a fair run goes on.
    Invariant,
    AllPaths,
    SomePath,
    Next,
    Finally(Option<Bounds>),
    Globally(Option<Bounds>),
    Until(Option<Bounds>),
    WeakUntil,
    Release,
    /// `X@M p`. The first operand is true of a step in which M changes node.
    NextChange,

    /// True if there is a previous step and the operand held there.
    Previous,
    /// Like `Previous`, but true at the start.
    WeakPrevious,
    Since,
    Triggered,

    /// This and `Box` take a guard on the step, and a state formula.
    Diamond,
    Box,
    /// Variables are de Bruijn levels: a binder's number counts the binders of its kind around it.
    Least(u32),
    Greatest(u32),
    Recursion(u32),

    /// The two state quantifiers take a filter and a body.
    AllStates(u32),
    SomeState(u32),
    InState(u32),
    AtState(u32),
}

impl Operator {
    /// The value with which one operand decides the result, even if the others have no value. This
    /// is Kleene's strong three-valued logic.
    pub fn deciding_value(self, operand: usize) -> Option<bool> {
        match self {
            Operator::And | Operator::Or => Some(self == Operator::Or),
            Operator::Implies => Some(operand == 1),
            _ => None,
        }
    }

    pub fn is_boolean(self) -> bool {
        use Operator::*;
        matches!(self, Not | And | Or | Xor | AtMostOne | Implies | Iff)
    }

    /// The polarity of an operand, given the operator's: true is positive, and `None` is both.
    pub fn sign_of(self, operand: usize, sign: Option<bool>) -> Option<bool> {
        match (self, operand) {
            (Operator::Not, _) | (Operator::Implies | Operator::AllStates(_), 0) => {
                sign.map(|sign| !sign)
            }
            (Operator::Xor | Operator::Iff | Operator::AtMostOne, _) => None,
            _ => sign,
        }
    }

    pub fn looks_back(self) -> bool {
        use Operator::*;
        matches!(self, Previous | WeakPrevious | Since | Triggered)
    }

    /// Whether it speaks of a path, and so needs a path quantifier above it.
    pub fn is_temporal(self) -> bool {
        use Operator::*;
        matches!(
            self,
            Next | Finally(_)
                | Globally(_)
                | Until(_)
                | WeakUntil
                | Release
                | NextChange
                | Previous
                | WeakPrevious
                | Since
                | Triggered
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Formula<A> {
    Atom(A),
    Apply(Operator, Vec<Formula<A>>),
}

impl<A> Formula<A> {
    pub fn constant(value: bool) -> Self {
        Formula::Apply(if value { Operator::And } else { Operator::Or }, Vec::new())
    }

    pub fn under(self, operator: Operator) -> Self {
        Formula::Apply(operator, vec![self])
    }

    /// `AG self`
    pub fn always(self) -> Self {
        self.under(Operator::Globally(None)).under(Operator::AllPaths)
    }

    pub fn operator(&self) -> Option<Operator> {
        if let Formula::Apply(operator, _) = self { Some(*operator) } else { None }
    }

    pub fn operands(&self) -> &[Formula<A>] {
        match self {
            Formula::Atom(_) => &[],
            Formula::Apply(_, operands) => operands,
        }
    }

    pub fn atoms(&self) -> impl Iterator<Item = &A> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    Formula::Atom(atom) => return Some(atom),
                    Formula::Apply(_, operands) => pending.extend(operands.iter().rev()),
                }
            }
        })
    }

    /// The number of its atoms and operators.
    pub fn size(&self) -> usize {
        1 + self.operands().iter().map(Self::size).sum::<usize>()
    }

    /// Whether it or any part of it passes `test`.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.any(test))
    }

    /// Whether it has a past operator.
    pub fn looks_back(&self) -> bool {
        self.any(&|part| part.operator().is_some_and(Operator::looks_back))
    }

    /// Whether it has a temporal operator that no path quantifier governs.
    pub fn speaks_of_paths(&self) -> bool {
        match self {
            Formula::Apply(operator, operands) if operator.is_boolean() => {
                operands.iter().any(Self::speaks_of_paths)
            }
            Formula::Apply(operator, _) => operator.is_temporal(),
            Formula::Atom(_) => false,
        }
    }

    pub fn map<B>(&self, atom: &mut impl FnMut(&A) -> Formula<B>) -> Formula<B> {
        match self {
            Formula::Atom(leaf) => atom(leaf),
            Formula::Apply(operator, operands) => Formula::Apply(
                *operator,
                operands.iter().map(|operand| operand.map(atom)).collect(),
            ),
        }
    }

    /// Every finite path extends to a fair run, so fairness matters only where `E` needs an
    /// infinite path as its witness.
    pub fn depends_on_fairness(&self) -> bool {
        self.any(&|part| match part {
            Formula::Apply(quantifier @ (Operator::AllPaths | Operator::SomePath), path) => {
                path[0].needs_an_infinite_path(Some(*quantifier == Operator::SomePath))
            }
            _ => false,
        })
    }

    /// `sign` is `None` where the formula stands both plain and negated.
    fn needs_an_infinite_path(&self, sign: Option<bool>) -> bool {
        let Formula::Apply(operator, operands) = self else { return false };
        let is_unbounded_here = match operator {
            Operator::Globally(None) | Operator::Release | Operator::WeakUntil => {
                sign != Some(false)
            }
            Operator::Finally(None) | Operator::Until(None) | Operator::NextChange => {
                sign != Some(true)
            }
            _ => false,
        };
        is_unbounded_here
            || self.speaks_of_paths()
                && operands.iter().enumerate().any(|(position, operand)| {
                    operand.needs_an_infinite_path(operator.sign_of(position, sign))
                })
    }

    /// For vacuity checks: if the formula is a conjunction of `AG (p -> q)`, each `p`; else none.
    pub fn premises(&self) -> Vec<&Self> {
        self.premises_under(false).unwrap_or_default()
    }

    /// Its `p`, if it is `AG p`.
    pub fn as_invariant(&self) -> Option<&Self> {
        self.operand_of(Operator::AllPaths)?.operand_of(Operator::Globally(None))
    }

    /// Its `p`, if it is `EF p`.
    pub fn as_possibility(&self) -> Option<&Self> {
        self.operand_of(Operator::SomePath)?.operand_of(Operator::Finally(None))
    }

    /// Its `p`, if it is `O p`.
    pub fn as_once(&self) -> Option<&Self> {
        let Formula::Apply(Operator::Since, operands) = self else { return None };
        matches!(&operands[0], Formula::Apply(Operator::And, none) if none.is_empty())
            .then(|| &operands[1])
    }

    fn operand_of(&self, operator: Operator) -> Option<&Self> {
        self.operands().first().filter(|_| self.operator() == Some(operator))
    }

    /// Whether it has only Boolean operators.
    pub fn is_condition(&self) -> bool {
        !self.any(&|part| part.operator().is_some_and(|operator| !operator.is_boolean()))
    }

    fn premises_under(&self, is_always: bool) -> Option<Vec<&Self>> {
        let Formula::Apply(operator, operands) = self else { return None };
        match operator {
            Operator::Implies if is_always && !operands[0].speaks_of_paths() => {
                Some(vec![&operands[0]])
            }
            Operator::Globally(None) | Operator::Invariant => operands[0].premises_under(true),
            Operator::AllPaths | Operator::And => {
                let by_operand: Option<Vec<_>> =
                    operands.iter().map(|operand| operand.premises_under(is_always)).collect();
                Some(by_operand?.concat())
            }
            _ => None,
        }
    }

    /// Evaluates a guard in Kleene's strong three-valued logic, with an error as the third value. An
    /// atom's error is returned only if the other operands do not decide the result: `0 * x` is 0.
    pub fn decide<E>(&self, atom: &mut impl FnMut(&A) -> Result<bool, E>) -> Result<bool, E> {
        let (operator, operands) = match self {
            Formula::Atom(leaf) => return atom(leaf),
            Formula::Apply(operator, operands) => (*operator, operands),
        };
        let (mut open, mut trues) = (None, 0);
        for (position, operand) in operands.iter().enumerate() {
            match (operator, operand.decide(atom)) {
                (Operator::And, Ok(false)) => return Ok(false),
                (Operator::Or, Ok(true)) => return Ok(true),
                (Operator::Implies, Ok(value)) if value == (position == 1) => return Ok(true),
                (_, Ok(value)) => trues += usize::from(value),
                (_, Err(why)) => open = open.or(Some(why)),
            }
        }
        open.map_or(
            Ok(match operator {
                Operator::And => true,
                Operator::Not => trues == 0,
                Operator::Xor => trues % 2 == 1,
                Operator::Iff => trues != 1,
                Operator::AtMostOne => trues <= 1,
                _ => false,
            }),
            Err,
        )
    }

    /// The value of a guard, which has only Boolean operators.
    pub fn evaluate(&self, atom: &impl Fn(&A) -> bool) -> bool {
        let (operator, operands) = match self {
            Formula::Atom(leaf) => return atom(leaf),
            Formula::Apply(operator, operands) => (operator, operands),
        };
        let mut values = operands.iter().map(|operand| operand.evaluate(atom));
        match operator {
            Operator::Not => !values.all(|value| value),
            Operator::And => values.all(|value| value),
            Operator::Or => values.any(|value| value),
            Operator::Xor => values.filter(|&value| value).count() % 2 == 1,
            Operator::AtMostOne => values.filter(|&value| value).count() <= 1,
            Operator::Implies => values.next() <= values.next(),
            Operator::Iff => values.next() == values.next(),
            _ => unreachable!("readers keep {operator:?} out of guards"),
        }
    }
}

/// The runs that `A` and `E` range over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fairness {
    /// An edge that is enabled infinitely often is taken infinitely often
    Strong,
    /// All runs count
    None,
    /// A step of the whole system that is possible infinitely often is taken (CTL only)
    Global,
}

impl Fairness {
    pub const NAMES: [(&str, Fairness); 3] =
        [("strong", Fairness::Strong), ("none", Fairness::None), ("global", Fairness::Global)];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Holds,
    Fails,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Property<A> {
    pub name: String,
    pub description: Option<String>,
    /// What it says, in English, if it comes from a pattern.
    pub sentence: Option<String>,
    /// As written, with parameters filled in.
    pub text: String,
    pub formula: Formula<A>,
    pub fairness: Fairness,
    pub expected: Verdict,
    pub span: Option<Span>,
}

impl<A> Property<A> {
    pub fn with_formula<B>(&self, formula: Formula<B>) -> Property<B> {
        Property {
            name: self.name.clone(),
            description: self.description.clone(),
            sentence: self.sentence.clone(),
            text: self.text.clone(),
            formula,
            fairness: self.fairness,
            expected: self.expected,
            span: self.span,
        }
    }
}

/// The least or the greatest number of steps from one condition to the next time that another holds:
/// `compute`, or SMV's `COMPUTE`.
#[derive(Clone, Debug)]
pub struct Distance<A> {
    pub name: String,
    pub text: String,
    pub is_longest: bool,
    pub ends: [Formula<A>; 2],
}

impl<A> Distance<A> {
    pub fn map<B>(&self, atom: &mut impl FnMut(&A) -> Formula<B>) -> Distance<B> {
        Distance {
            name: self.name.clone(),
            text: self.text.clone(),
            is_longest: self.is_longest,
            ends: self.ends.each_ref().map(|end| end.map(atom)),
        }
    }
}
