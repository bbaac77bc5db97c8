//! The specification patterns of Dwyer, Avrunin and Corbett (1999), as formulas and as sentences.
//!
//! A scope is a set of stretches of a run. A stretch includes the step that opens it, and not the
//! one that closes it.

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
pub enum Scope<T> {
    Global,
    Before(T),
    After(T),
    Between(T, T),
    AfterUntil(T, T),
}

#[derive(Clone, Debug)]
pub struct Requirement<T> {
    pub pattern: Pattern<T>,
    pub scope: Scope<T>,
}

impl<T> Requirement<T> {
    pub fn map<U>(&self, own: &mut impl FnMut(&T) -> U) -> Requirement<U> {
        let pattern = match &self.pattern {
            Pattern::Absence(p) => Pattern::Absence(own(p)),
            Pattern::Universality(p) => Pattern::Universality(own(p)),
            Pattern::Existence(p) => Pattern::Existence(own(p)),
            Pattern::Response { request, answer } => {
                Pattern::Response { request: own(request), answer: own(answer) }
            }
            Pattern::Precedence { first, then } => {
                Pattern::Precedence { first: own(first), then: own(then) }
            }
        };
        let scope = match &self.scope {
            Scope::Global => Scope::Global,
            Scope::Before(r) => Scope::Before(own(r)),
            Scope::After(q) => Scope::After(own(q)),
            Scope::Between(q, r) => Scope::Between(own(q), own(r)),
            Scope::AfterUntil(q, r) => Scope::AfterUntil(own(q), own(r)),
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
            Scope::Global => "In every run".to_owned(),
            Scope::Before(r) => format!("Before the first `{r}`, if one comes"),
            Scope::After(q) => format!("From the first `{q}` on"),
            Scope::Between(q, r) => format!("From each `{q}` to the next `{r}`, if one comes"),
            Scope::AfterUntil(q, r) => format!("From each `{q}` to the next `{r}`, or for ever"),
        };
        format!("{scope}, {claim}.")
    }
}

impl<A: Clone> Requirement<Formula<A>> {
    /// CTL if `may_branch` and the scope allows it, which `global` fairness needs; else LTL, with no
    /// quantifier around it.
    pub fn formula(&self, within: Option<u64>, may_branch: bool) -> Formula<A> {
        use Operator::*;
        let branches = may_branch && !matches!(self.scope, Scope::Before(_) | Scope::Between(..));
        let apply = |operator: Operator, operands: &[&Formula<A>]| {
            let formula =
                Formula::Apply(operator, operands.iter().map(|&own| own.clone()).collect());
            if branches && operator.is_temporal() { formula.under(AllPaths) } else { formula }
        };
        let not = |own: &Formula<A>| apply(Not, &[own]);
        let bounds = within.map(|to| Bounds { from: 0, to });
        // What the pattern says of the stretch from now to `end`.
        let stretch = |end: Option<&Formula<A>>| {
            let always = |own: &Formula<A>| {
                end.map_or_else(
                    || apply(Globally(None), &[own]),
                    |end| apply(WeakUntil, &[own, end]),
                )
            };
            let comes = |own: &Formula<A>| {
                let in_time = apply(Finally(bounds), &[own]);
                let Some(end) = end else { return in_time };
                let inside = apply(Until(None), &[&not(end), &apply(And, &[own, &not(end)])]);
                if bounds.is_some() { apply(And, &[&inside, &in_time]) } else { inside }
            };
            match &self.pattern {
                Pattern::Absence(p) => always(&not(p)),
                Pattern::Universality(p) => always(p),
                Pattern::Existence(p) => comes(p),
                Pattern::Response { request, answer } => {
                    always(&apply(Implies, &[request, &comes(answer)]))
                }
                Pattern::Precedence { first, then } => apply(
                    WeakUntil,
                    &[&not(then), &end.map_or(first.clone(), |end| apply(Or, &[first, end]))],
                ),
            }
        };
        let if_closed = |end: &Formula<A>| {
            apply(Implies, &[&apply(Finally(None), &[end]), &stretch(Some(end))])
        };
        let from_each = |start: &Formula<A>, claim: &Formula<A>| {
            apply(Globally(None), &[&apply(Implies, &[start, claim])])
        };
        match (&self.scope, &self.pattern) {
            (Scope::Global, _) => stretch(None),
            (Scope::Before(end), _) => if_closed(end),
            (Scope::After(start), Pattern::Existence(_) | Pattern::Precedence { .. }) => {
                apply(WeakUntil, &[&not(start), &apply(And, &[start, &stretch(None)])])
            }
            (Scope::After(start), _) => from_each(start, &stretch(None)),
            (Scope::Between(start, end), _) => {
                from_each(&apply(And, &[start, &not(end)]), &if_closed(end))
            }
            (Scope::AfterUntil(start, end), _) => {
                from_each(&apply(And, &[start, &not(end)]), &stretch(Some(end)))
            }
        }
    }
}
