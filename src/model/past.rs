//! Carries the past into inner path quantifiers.
//!
//! A past operator looks back to the initial state, also from under an inner `A` or `E`. A tableau
//! starts afresh at each quantifier. All that a past operator needs of earlier steps is one bit, so
//! an inner quantifier is split into cases, one for each value of the bits inside it. The outer path
//! selects the case, and in the inner formula each operator starts with the value of its bit.

use std::fmt;

use super::formula::{Formula, Operator};
use crate::base::limits::deeper;

const MOST_BITS: usize = 8;
const MOST_TERMS: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PastError {
    UnderABinder,
    OfTheFuture,
    TooMany,
}

impl fmt::Display for PastError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PastError::UnderABinder => f.write_str(
                "a past operator cannot stand inside a fixpoint or a quantifier over states",
            ),
            PastError::OfTheFuture => f.write_str(
                "under an inner `A` or `E`, a future operator inside a past one needs its own `A` or `E`",
            ),
            PastError::TooMany => write!(
                f,
                "an inner `A` or `E` has too many past operators; it may have {MOST_BITS}, and fewer if such quantifiers are nested"
            ),
        }
    }
}

/// Past subformulas, each with what it remembers at the start of a path.
type Start<'a, A> = [(&'a Formula<A>, bool)];

impl<A: Clone + PartialEq> Formula<A> {
    /// The same property, for a checker whose past begins anew at each path quantifier.
    pub fn with_past_carried(self) -> Result<Formula<A>, PastError> {
        if !self.looks_back() {
            return Ok(self);
        }
        Rewriter { terms_left: MOST_TERMS }.rewrite(&self, &[], false)
    }

    /// Adds its subformulas that start with a past operator, each once.
    pub fn add_past_parts<'a>(&'a self, parts: &mut Vec<&'a Formula<A>>) {
        deeper(|| self.operands().iter().for_each(|operand| operand.add_past_parts(parts)));
        if self.operator().is_some_and(Operator::looks_back) && !parts.contains(&self) {
            parts.push(self);
        }
    }
}

impl<A> Formula<A> {
    /// Whether it has a future operator that no path quantifier governs.
    pub fn looks_ahead(&self) -> bool {
        match self.operator() {
            Some(operator) if operator.is_boolean() || operator.looks_back() => {
                deeper(|| self.operands().iter().any(Self::looks_ahead))
            }
            operator => operator.is_some_and(Operator::is_temporal),
        }
    }
}

fn remembered<A: PartialEq>(part: &Formula<A>, start: &Start<'_, A>) -> bool {
    let is_weak = matches!(part.operator(), Some(Operator::WeakPrevious | Operator::Triggered));
    start.iter().find(|entry| entry.0 == part).map_or(is_weak, |entry| entry.1)
}

/// The polarity of each occurrence of `part` in `formula`, as [`Operator::sign_of`] gives it.
fn add_signs<A: PartialEq>(
    part: &Formula<A>,
    formula: &Formula<A>,
    sign: Option<bool>,
    signs: &mut Vec<Option<bool>>,
) {
    signs.extend((formula == part).then_some(sign));
    let Formula::Apply(operator, operands) = formula else { return };
    for (position, operand) in operands.iter().enumerate() {
        deeper(|| add_signs(part, operand, operator.sign_of(position, sign), signs));
    }
}

fn previous(at_start: bool) -> Operator {
    if at_start { Operator::WeakPrevious } else { Operator::Previous }
}

struct Rewriter {
    terms_left: usize,
}

impl Rewriter {
    fn charge(&mut self, terms: usize) -> Result<(), PastError> {
        self.terms_left = self.terms_left.checked_sub(terms).ok_or(PastError::TooMany)?;
        Ok(())
    }

    fn rewrite<A: Clone + PartialEq>(
        &mut self,
        formula: &Formula<A>,
        start: &Start<'_, A>,
        is_on_a_path: bool,
    ) -> Result<Formula<A>, PastError> {
        use Operator::*;
        let Some(operator) = formula.operator().filter(|_| formula.looks_back()) else {
            self.charge(formula.size())?;
            return Ok(formula.clone());
        };
        self.charge(1)?;
        match (operator, formula.operands()) {
            (AllPaths | SomePath, [path]) if is_on_a_path => {
                return self.by_cases(operator, path, start);
            }
            (Diamond | Box, [guard, body]) => {
                let (quantifier, junction) =
                    if operator == Box { (AllPaths, Implies) } else { (SomePath, And) };
                let path = Formula::Apply(junction, vec![guard.clone(), body.clone().under(Next)]);
                return self.rewrite(&path.under(quantifier), start, is_on_a_path);
            }
            (AllPaths | SomePath, _) => {}
            _ if operator.is_boolean() || operator.is_temporal() => {}
            _ => return Err(PastError::UnderABinder),
        }
        let is_on_a_path = is_on_a_path || !operator.is_boolean();
        let operands = formula.operands().iter();
        let mut operands: Vec<Formula<A>> = operands
            .map(|operand| deeper(|| self.rewrite(operand, start, is_on_a_path)))
            .collect::<Result<_, _>>()?;
        Ok(match operator {
            Previous | WeakPrevious => {
                Formula::Apply(previous(remembered(formula, start)), operands)
            }
            // `b T (a + b)` obeys the same recurrence as `a S b`, and starts from true.
            Since | Triggered if remembered(formula, start) == (operator == Since) => {
                self.charge(operands[1].size())?;
                let (dual, junction) =
                    if operator == Since { (Triggered, Or) } else { (Since, And) };
                operands = vec![operands[1].clone(), Formula::Apply(junction, operands)];
                Formula::Apply(dual, operands)
            }
            _ => Formula::Apply(operator, operands),
        })
    }

    /// `quantifier path`, as a formula of the path around it.
    fn by_cases<A: Clone + PartialEq>(
        &mut self,
        quantifier: Operator,
        path: &Formula<A>,
        start: &Start<'_, A>,
    ) -> Result<Formula<A>, PastError> {
        let mut parts = Vec::new();
        path.add_past_parts(&mut parts);
        if parts.iter().any(|part| part.looks_ahead()) {
            return Err(PastError::OfTheFuture);
        } else if parts.len() > MOST_BITS {
            return Err(PastError::TooMany);
        }
        let mut bits = Vec::new();
        for part in &parts {
            let value = deeper(|| self.rewrite(part, start, true))?;
            bits.push(match part.operator() {
                Some(Operator::Previous | Operator::WeakPrevious) => value,
                _ => value.under(previous(remembered(part, start))),
            });
        }
        let signs = Vec::from_iter(parts.iter().map(|part| {
            let mut signs = Vec::new();
            add_signs(part, path, Some(true), &mut signs);
            signs.into_iter().reduce(|a, b| a.filter(|_| a == b)).flatten()
        }));
        let mut cases = Vec::new();
        for case in 0..1usize << parts.len() {
            let values = (0..parts.len()).map(|position| case >> position & 1 == 1);
            let inner_start = Vec::from_iter(parts.iter().copied().zip(values.clone()));
            self.charge(bits.iter().map(Formula::size).sum())?;
            let mut tests = Vec::new();
            for ((bit, value), sign) in bits.iter().zip(values).zip(&signs) {
                // Where one value of a bit can only help, the case for the other needs no test.
                if *sign != Some(!value) {
                    tests.push(if value { bit.clone() } else { bit.clone().under(Operator::Not) });
                }
            }
            tests.push(deeper(|| self.rewrite(path, &inner_start, true))?.under(quantifier));
            cases.push(Formula::Apply(Operator::And, tests));
        }
        Ok(Formula::Apply(Operator::Or, cases))
    }
}
