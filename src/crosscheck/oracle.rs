//! A slow model checker on an explicit graph, which shares no algorithm with the real one.
//!
//! Every path formula is decided on the product with a tableau that has one bit for each future or
//! past operator (Lichtenstein, Pnueli and Zuck, "The glory of the past", 1985). Fairness conditions
//! are Streett pairs on steps. A fair cycle is found by splitting the graph into strongly connected
//! components, removing the steps whose conditions a component cannot answer, and splitting again
//! (Emerson and Lei, "Modalities for model checking: branching time logic strikes back", 1987).

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Bounds, Formula, Operator};

#[derive(Clone, Debug)]
pub struct OracleStep {
    pub from: usize,
    pub to: usize,
    /// The fairness conditions that it triggers, and those that it answers.
    pub triggers: Vec<usize>,
    pub answers: Vec<usize>,
}

pub struct Oracle<'a, A> {
    pub states: usize,
    pub steps: Vec<OracleStep>,
    /// An atom's value in a step; one of the state is the same in every step that leaves it.
    pub atom: &'a dyn Fn(&A, usize) -> bool,
}

#[derive(Clone, Default)]
struct Bindings {
    sets: BTreeMap<u32, Vec<bool>>,
    states: BTreeMap<u32, usize>,
}

/// A path formula whose temporal operators each have a bit of a tableau.
enum TableauFormula {
    Leaf(Vec<bool>),
    Boolean(Operator, Vec<TableauFormula>),
    Temporal(Operator, usize, Vec<TableauFormula>),
}

fn looks_back(operator: Operator) -> bool {
    matches!(operator, Operator::Previous | Operator::WeakPrevious | Operator::Since)
}

fn boolean(operator: Operator, values: impl Iterator<Item = bool>) -> bool {
    Formula::Apply(operator, values.map(Formula::Atom).collect()).evaluate(&|&value| value)
}

/// One step of the product with a tableau.
struct ProductStep {
    step: usize,
    before: usize,
    after: usize,
    is_consistent: bool,
    unfulfilled: Vec<usize>,
}

impl ProductStep {
    fn value(&mut self, path: &TableauFormula) -> bool {
        let (operator, bit, operands) = match path {
            TableauFormula::Leaf(values) => return values[self.step],
            TableauFormula::Boolean(operator, operands) => {
                let values: Vec<bool> =
                    operands.iter().map(|operand| self.value(operand)).collect();
                return boolean(*operator, values.into_iter());
            }
            TableauFormula::Temporal(operator, bit, operands) => (*operator, *bit, operands),
        };
        let (first, last) =
            (self.value(&operands[0]), operands.get(1).map(|operand| self.value(operand)));
        let (before, after) = (self.before >> bit & 1 == 1, self.after >> bit & 1 == 1);
        let (carried, stored) =
            if looks_back(operator) { (before, after) } else { (after, before) };
        let value = last.map_or(carried, |goal| goal || first && carried);
        self.is_consistent &= stored == if last.is_some() { value } else { first };
        if matches!(operator, Operator::Until(_)) && value && last == Some(false) {
            self.unfulfilled.push(bit);
        }
        value
    }
}

/// Rewrites a temporal operator by `X`, `U`, `Y`, `Z` and `S`.
fn in_basic_operators<A: Clone>(operator: Operator, operands: &[Formula<A>]) -> Option<Formula<A>> {
    use Operator::*;
    let (a, b) = (operands[0].clone(), operands[operands.len() - 1].clone());
    let not = |formula: Formula<A>| formula.under(Not);
    let two =
        |operator: Operator, a: Formula<A>, b: Formula<A>| Formula::Apply(operator, vec![a, b]);
    Some(match operator {
        Finally(bounds) => two(Until(bounds), Formula::constant(true), a),
        Globally(bounds) => not(not(a).under(Finally(bounds))),
        Release => not(two(Until(None), not(a), not(b))),
        Triggered => not(two(Since, not(a), not(b))),
        WeakUntil => not(two(Until(None), not(b.clone()), two(And, not(a), not(b)))),
        NextChange => two(Until(None), not(a.clone()), two(And, a, b.under(Next))),
        Until(Some(Bounds { to: 0, .. })) => b,
        Until(Some(Bounds { from, to })) => {
            let rest = two(
                Until(Some(Bounds { from: from.saturating_sub(1), to: to - 1 })),
                a.clone(),
                b.clone(),
            );
            two(
                Or,
                if from == 0 { b } else { Formula::constant(false) },
                two(And, a, rest.under(Next)),
            )
        }
        _ => return None,
    })
}

impl<A: Clone> Oracle<'_, A> {
    /// By state. Every state must have a step.
    pub fn holds(&self, formula: &Formula<A>) -> Vec<bool> {
        self.in_states(formula, &Bindings::default())
    }

    fn in_states(&self, formula: &Formula<A>, bindings: &Bindings) -> Vec<bool> {
        let values = self.in_steps(formula, bindings);
        self.leaving(|step| values[step])
    }

    fn leaving(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut states = vec![false; self.states];
        (0..self.steps.len())
            .filter(|&step| is_wanted(step))
            .for_each(|step| states[self.steps[step].from] = true);
        states
    }

    fn in_steps(&self, formula: &Formula<A>, bindings: &Bindings) -> Vec<bool> {
        use Operator::*;
        let (operator, operands) = match formula {
            Formula::Atom(atom) => {
                return (0..self.steps.len()).map(|step| (self.atom)(atom, step)).collect();
            }
            Formula::Apply(operator, operands) => (*operator, operands),
        };
        let negated = |states: Vec<bool>| states.into_iter().map(|value| !value).collect();
        let states: Vec<bool> = match operator {
            SomePath => self.exists(&operands[0], bindings),
            AllPaths => negated(self.exists(&operands[0].clone().under(Not), bindings)),
            Diamond | Box => {
                let (guard, body) =
                    (self.in_steps(&operands[0], bindings), self.in_states(&operands[1], bindings));
                let found = self.leaving(|step| {
                    guard[step] && body[self.steps[step].to] == (operator == Diamond)
                });
                if operator == Diamond { found } else { negated(found) }
            }
            Least(variable) | Greatest(variable) => {
                let mut bindings = bindings.clone();
                let mut set = vec![operator == Greatest(variable); self.states];
                while bindings.sets.insert(variable, set.clone()).as_ref() != Some(&set)
                    || self.in_states(&operands[0], &bindings) != set
                {
                    set = self.in_states(&operands[0], &bindings);
                }
                set
            }
            Recursion(variable) => bindings.sets[&variable].clone(),
            InState(copy) => {
                (0..self.states).map(|state| state == bindings.states[&copy]).collect()
            }
            AtState(copy) => {
                vec![self.in_states(&operands[0], bindings)[bindings.states[&copy]]; self.states]
            }
            AllStates(copy) | SomeState(copy) => {
                let (mut bindings, is_all) = (bindings.clone(), operator == AllStates(copy));
                let mut result = vec![is_all; self.states];
                for chosen in 0..self.states {
                    bindings.states.insert(copy, chosen);
                    if self.in_states(&operands[0], &bindings)[chosen] {
                        let body = self.in_states(&operands[1], &bindings);
                        (0..self.states)
                            .filter(|&state| body[state] != is_all)
                            .for_each(|state| result[state] = !is_all);
                    }
                }
                result
            }
            _ => {
                let values: Vec<Vec<bool>> =
                    operands.iter().map(|operand| self.in_steps(operand, bindings)).collect();
                return (0..self.steps.len())
                    .map(|step| boolean(operator, values.iter().map(|value| value[step])))
                    .collect();
            }
        };
        self.steps.iter().map(|step| states[step.from]).collect()
    }

    fn path(
        &self,
        formula: &Formula<A>,
        bindings: &Bindings,
        bits: &mut Vec<Operator>,
    ) -> TableauFormula {
        match formula {
            Formula::Apply(operator, operands) if formula.speaks_of_paths() => {
                if let Some(rewritten) = in_basic_operators(*operator, operands) {
                    return self.path(&rewritten, bindings, bits);
                }
                let operands =
                    operands.iter().map(|operand| self.path(operand, bindings, bits)).collect();
                if operator.is_boolean() {
                    return TableauFormula::Boolean(*operator, operands);
                }
                bits.push(*operator);
                TableauFormula::Temporal(*operator, bits.len() - 1, operands)
            }
            _ => TableauFormula::Leaf(self.in_steps(formula, bindings)),
        }
    }

    fn exists(&self, formula: &Formula<A>, bindings: &Bindings) -> Vec<bool> {
        let mut bits = Vec::new();
        let path = self.path(formula, bindings, &mut bits);
        let valuations = 1 << bits.len();
        let starts_a_path = |before: usize| {
            bits.iter().enumerate().all(|(bit, &op)| {
                !looks_back(op) || (before >> bit & 1 == 1) == (op == Operator::WeakPrevious)
            })
        };
        let promise = |bit: usize| usize::MAX - bit;
        let (mut product, mut first_steps) = (Vec::new(), Vec::new());
        for (index, step) in self.steps.iter().enumerate() {
            for (before, after) in
                (0..valuations * valuations).map(|pair| (pair / valuations, pair % valuations))
            {
                let mut product_step = ProductStep {
                    step: index,
                    before,
                    after,
                    is_consistent: true,
                    unfulfilled: Vec::new(),
                };
                let value = product_step.value(&path);
                if product_step.is_consistent {
                    let kept =
                        (0..bits.len()).filter(|bit| !product_step.unfulfilled.contains(bit));
                    let to = step.to * valuations + after;
                    first_steps.extend((value && starts_a_path(before)).then_some((step.from, to)));
                    product.push(OracleStep {
                        from: step.from * valuations + before,
                        to,
                        triggers: step
                            .triggers
                            .iter()
                            .copied()
                            .chain((0..bits.len()).map(promise))
                            .collect(),
                        answers: step.answers.iter().copied().chain(kept.map(promise)).collect(),
                    });
                }
            }
        }
        let is_fair = starts_fair_run(self.states * valuations, &product);
        let mut states = vec![false; self.states];
        first_steps
            .into_iter()
            .filter(|&(_, to)| is_fair[to])
            .for_each(|(from, _)| states[from] = true);
        states
    }
}

/// By state: its distance from `sources` along `edges`.
pub fn distances(
    states: usize,
    edges: impl Iterator<Item = (usize, usize)>,
    sources: impl Iterator<Item = usize>,
) -> Vec<Option<usize>> {
    let mut onward = vec![Vec::new(); states];
    edges.for_each(|(from, to)| onward[from].push(to));
    let mut distances = vec![None; states];
    let mut queue: std::collections::VecDeque<(usize, usize)> =
        sources.map(|source| (source, 0)).collect();
    while let Some((state, distance)) = queue.pop_front() {
        if distances[state].is_none() {
            distances[state] = Some(distance);
            queue.extend(onward[state].iter().map(|&next| (next, distance + 1)));
        }
    }
    distances
}

pub fn starts_fair_run(states: usize, steps: &[OracleStep]) -> Vec<bool> {
    let mut on_fair_cycle = Vec::new();
    let mut pending: Vec<Vec<&OracleStep>> = vec![steps.iter().collect()];
    while let Some(steps) = pending.pop() {
        for component in components(&steps) {
            let answered: BTreeSet<usize> =
                component.iter().flat_map(|step| &step.answers).copied().collect();
            let is_allowed =
                |step: &&OracleStep| step.triggers.iter().all(|trigger| answered.contains(trigger));
            if component.iter().all(is_allowed) {
                on_fair_cycle.push(component[0].from);
            } else {
                pending.push(component.into_iter().filter(is_allowed).collect());
            }
        }
    }
    distances(states, steps.iter().map(|step| (step.to, step.from)), on_fair_cycle.into_iter())
        .iter()
        .map(Option::is_some)
        .collect()
}

/// The steps inside each strongly connected component that has any.
fn components<'s>(steps: &[&'s OracleStep]) -> Vec<Vec<&'s OracleStep>> {
    let graph: petgraph::graphmap::DiGraphMap<usize, ()> =
        steps.iter().map(|step| (step.from, step.to)).collect();
    let found = petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate();
    let component_of: BTreeMap<usize, usize> =
        found.flat_map(|(id, states)| states.into_iter().map(move |state| (state, id))).collect();
    let mut inside: BTreeMap<usize, Vec<&OracleStep>> = BTreeMap::new();
    for step in steps.iter().filter(|step| component_of[&step.from] == component_of[&step.to]) {
        inside.entry(component_of[&step.from]).or_default().push(step);
    }
    inside.into_values().collect()
}
