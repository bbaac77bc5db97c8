//! The properties of a DVE file: its assertions, and that its property process accepts no run.

use std::collections::BTreeMap;

use super::automaton::Automaton;
use super::expressions::joined;
use super::scope::Scope;
use super::syntax::{OrMistake, Rule, Token};
use crate::base::Span;
use crate::lang::cxl::folding::{compare, integer};
use crate::model::code::{Code, CodeKind, Op, Site, Type, Word};
use crate::model::{Atom, Fairness, Formula, Guard, Operator, Property, TypedInput, Verdict};

/// The formula for a property process grows with the third power of its states.
const MOST_PROPERTY_STATES: usize = 64;

fn property(name: String, text: String, formula: Formula<Atom>, span: Span) -> Property<Atom> {
    Property {
        name,
        description: None,
        sentence: None,
        text,
        formula,
        fairness: Fairness::None,
        expected: Verdict::Holds,
        span: Some(span),
    }
}

impl<'a> Scope<'a> {
    pub fn properties(&mut self) -> Vec<Property<Atom>> {
        let (mut properties, mut numbers) = (Vec::new(), 1..);
        for current in 0..self.processes.len() {
            self.current = Some(current);
            let token = self.process().token.clone();
            let Some(machine) = self.process().machine else {
                properties.extend(self.reporting(|scope| scope.accepts_no_run(&token)));
                continue;
            };
            let assertions = token.all(Rule::assertions).flat_map(|list| list.all(Rule::assertion));
            for (assertion, number) in assertions.zip(&mut numbers) {
                properties.extend(self.reporting(|scope| {
                    let state = scope.process().state(&assertion.part(Rule::name))?;
                    let holds = scope.guard_of(Some(assertion.clone()))?;
                    let sides = vec![Formula::Atom(Atom::At(machine, state)), holds];
                    let formula = Formula::Apply(Operator::Implies, sides).always();
                    let text = scope.model.text(&formula);
                    Ok(property(format!("assert-{number}"), text, formula, assertion.span()))
                }));
            }
        }
        properties
    }

    fn automaton(&mut self, token: &Token<'a>) -> OrMistake<Automaton> {
        let states = self.process().states.len();
        if states > MOST_PROPERTY_STATES {
            let construct =
                format!("a property process of more than {MOST_PROPERTY_STATES} states");
            return Err(token.part(Rule::name).unsupported(&construct));
        }
        let mut is_accepting = vec![false; states];
        for state in token.all(Rule::accepting).flat_map(|list| list.all(Rule::name)) {
            is_accepting[self.process().state(&state)?.index()] = true;
        }
        let mut guards = vec![BTreeMap::<usize, Vec<Guard>>::new(); states];
        for (transition, [from, to]) in self.written_transitions() {
            if let Some(part) = transition.find(Rule::sync).or(transition.find(Rule::effect)) {
                return Err(part.unsupported("`sync` and `effect` in the property process"));
            }
            let guard = self.guard_of(transition.find(Rule::guard))?;
            guards[from.index()].entry(to.index()).or_default().push(guard);
        }
        let merged = |by_target: BTreeMap<usize, Vec<Guard>>| {
            by_target.into_iter().map(|(to, guards)| (to, joined(false, guards))).collect()
        };
        let transitions = guards.into_iter().map(merged).collect();
        Ok(Automaton { initial: self.process().initial.index(), is_accepting, transitions })
    }

    /// The process is no part of the state. Unless it has a short formula of its own, an input
    /// guesses its states.
    fn accepts_no_run(&mut self, token: &Token<'a>) -> OrMistake<Property<Atom>> {
        let (name, automaton) = (token.part(Rule::name), self.automaton(token)?);
        let accepts = match automaton.as_nested_formula() {
            Some(formula) => formula,
            None => automaton.as_guessed_formula(&self.guessed_states(&name)),
        };
        self.charge(accepts.size(), name.span())?;
        let formula = accepts.under(Operator::Not).under(Operator::AllPaths);
        let text = format!("{} has no accepting cycle", name.text());
        Ok(property(name.text().to_owned(), text, formula, name.span()))
    }

    /// Adds an input whose values are the states of the process, and returns the test for each.
    fn guessed_states(&mut self, name: &Token<'a>) -> Vec<Guard> {
        let value_names = Vec::from_iter(self.process().states.keys().map(|&it| it.to_owned()));
        let (data, site) = (&mut self.model.extension, Site(name.span()));
        let guess = Code { kind: CodeKind::Input(data.inputs.len()), ty: Type::Int, site };
        let test = |(number, state): (Word, &String)| {
            let code = compare(Op::Equal, guess.clone(), integer(number, site), site);
            data.predicates.push((code, format!("{{{} == {state}}}", name.text())));
            Formula::Atom(Atom::Data(data.predicates.len() - 1))
        };
        let tests = (0..).zip(&value_names).map(test).collect();
        data.inputs.push(TypedInput {
            name: name.text().to_owned(),
            ty: Type::Int,
            ends: [0, value_names.len() as Word - 1],
            value_names,
            enumeration: None,
            distribution: None,
        });
        tests
    }
}
