//! Translates specification patterns into formulas and into English sentences.
//!
//! The patterns and scopes are those of Dwyer, Avrunin and Corbett, "Patterns in Property
//! Specifications for Finite-State Verification" (ICSE 1999). A scope is a set of intervals of a
//! run. An interval includes the step that opens it, and not the one that closes it.

use crate::model::{Bounds, Formula, Operator};

#[derive(Clone, Debug)]
pub enum Pattern<T> {
    Absence(T),
    Universality(T),
    Existence(T),
    Response { request: T, answer: T },
    Precedence { first: T, then: T },
}

#[derive(Clone, Debug)]
pub enum PatternScope<T> {
    Global,
    Before(T),
    After(T),
    Between(T, T),
    AfterUntil(T, T),
}

#[derive(Clone, Debug)]
pub struct Requirement<T> {
    pub pattern: Pattern<T>,
    pub scope: PatternScope<T>,
}

impl<T> Requirement<T> {
    pub fn map<U>(&self, convert: &mut impl FnMut(&T) -> U) -> Requirement<U> {
        let pattern = match &self.pattern {
            Pattern::Absence(p) => Pattern::Absence(convert(p)),
            Pattern::Universality(p) => Pattern::Universality(convert(p)),
            Pattern::Existence(p) => Pattern::Existence(convert(p)),
            Pattern::Response { request, answer } => {
                Pattern::Response { request: convert(request), answer: convert(answer) }
            }
            Pattern::Precedence { first, then } => {
                Pattern::Precedence { first: convert(first), then: convert(then) }
            }
        };
        let scope = match &self.scope {
            PatternScope::Global => PatternScope::Global,
            PatternScope::Before(r) => PatternScope::Before(convert(r)),
            PatternScope::After(q) => PatternScope::After(convert(q)),
            PatternScope::Between(q, r) => PatternScope::Between(convert(q), convert(r)),
            PatternScope::AfterUntil(q, r) => PatternScope::AfterUntil(convert(q), convert(r)),
        };
        Requirement { pattern, scope }
    }
}

impl Requirement<String> {
    pub fn sentence(&self, within: Option<u64>) -> String {
        let when = match within {
            Some(0) => "in the same step".to_owned(),
            Some(1) => "within 1 step".to_owned(),
            Some(steps) => format!("within {steps} steps"),
            None if matches!(self.pattern, Pattern::Existence(_)) => "at some time".to_owned(),
            None => "then or later".to_owned(),
        };
        let claim = match &self.pattern {
            Pattern::Absence(p) => format!("`{p}` never holds"),
            Pattern::Universality(p) => format!("`{p}` always holds"),
            Pattern::Existence(p) => format!("`{p}` holds {when}"),
            Pattern::Response { request, answer } => {
                format!("whenever `{request}` holds, `{answer}` holds {when}")
            }
            Pattern::Precedence { first, then } => {
                format!("`{then}` holds only once `{first}` has held")
            }
        };
        let scope = match &self.scope {
            PatternScope::Global => "In every run".to_owned(),
            PatternScope::Before(r) => format!("Before the first `{r}`, if one comes"),
            PatternScope::After(q) => format!("From the first `{q}` on"),
            PatternScope::Between(q, r) => {
                format!("From each `{q}` to the next `{r}`, if one comes")
            }
            PatternScope::AfterUntil(q, r) => {
                format!("From each `{q}` to the next `{r}`, or for ever")
            }
        };
        format!("{scope}, {claim}.")
    }
}

impl<A: Clone> Requirement<Formula<A>> {
    /// CTL if `may_use_ctl` and the scope allows it, which `global` fairness needs; else LTL, with no
    /// quantifier around it.
    pub fn formula(&self, within: Option<u64>, may_use_ctl: bool) -> Formula<A> {
        use Operator::*;
        let is_ctl = may_use_ctl
            && !matches!(self.scope, PatternScope::Before(_) | PatternScope::Between(..));
        let apply = |operator: Operator, operands: &[&Formula<A>]| {
            let formula =
                Formula::Apply(operator, operands.iter().map(|&operand| operand.clone()).collect());
            if is_ctl && operator.is_temporal() { formula.under(AllPaths) } else { formula }
        };
        let not = |operand: &Formula<A>| apply(Not, &[operand]);
        let bounds = within.map(|to| Bounds { from: 0, to });
        // What the pattern says of the interval from now to `end`.
        let interval = |end: Option<&Formula<A>>| {
            let always = |invariant: &Formula<A>| {
                end.map_or_else(
                    || apply(Globally(None), &[invariant]),
                    |end| apply(WeakUntil, &[invariant, end]),
                )
            };
            let eventually = |goal: &Formula<A>| {
                let in_time = apply(Finally(bounds), &[goal]);
                let Some(end) = end else { return in_time };
                let inside = apply(Until(None), &[&not(end), &apply(And, &[goal, &not(end)])]);
                if bounds.is_some() { apply(And, &[&inside, &in_time]) } else { inside }
            };
            match &self.pattern {
                Pattern::Absence(p) => always(&not(p)),
                Pattern::Universality(p) => always(p),
                Pattern::Existence(p) => eventually(p),
                Pattern::Response { request, answer } => {
                    always(&apply(Implies, &[request, &eventually(answer)]))
                }
                Pattern::Precedence { first, then } => apply(
                    WeakUntil,
                    &[&not(then), &end.map_or(first.clone(), |end| apply(Or, &[first, end]))],
                ),
            }
        };
        let if_closed = |end: &Formula<A>| {
            apply(Implies, &[&apply(Finally(None), &[end]), &interval(Some(end))])
        };
        let from_each = |start: &Formula<A>, claim: &Formula<A>| {
            apply(Globally(None), &[&apply(Implies, &[start, claim])])
        };
        match (&self.scope, &self.pattern) {
            (PatternScope::Global, _) => interval(None),
            (PatternScope::Before(end), _) => if_closed(end),
            (PatternScope::After(start), Pattern::Existence(_) | Pattern::Precedence { .. }) => {
                apply(WeakUntil, &[&not(start), &apply(And, &[start, &interval(None)])])
            }
            (PatternScope::After(start), _) => from_each(start, &interval(None)),
            (PatternScope::Between(start, end), _) => {
                from_each(&apply(And, &[start, &not(end)]), &if_closed(end))
            }
            (PatternScope::AfterUntil(start, end), _) => {
                from_each(&apply(And, &[start, &not(end)]), &interval(Some(end)))
            }
        }
    }
}
