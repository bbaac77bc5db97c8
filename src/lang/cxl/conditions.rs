//! Resolves an expression of C that stands as a guard, and may name signals and nodes beside data.
//!
//! Each largest part that names only data becomes one predicate, which is evaluated as in C.
//! Connectives above those become the operators of a formula. Any other operator on signals, as in
//! `a + b + c <= 1`, is removed by Shannon expansion.

use super::code::{Compiler, Effect};
use super::foreign_conditions::connective;
use super::resolve::{FormulaContext, Resolver};
use super::scope::Binding;
use crate::base::limits::deeper;
use crate::lang::syntax::code::{CodeForm, CodeTerm, Number};
use crate::lang::syntax::{Name, Range};
use crate::model::{Atom, Formula, Operator};

/// Shannon expansion doubles a condition for each of these.
const MOST_SIGNALS_IN_ARITHMETIC: usize = 12;

type Resolved = Formula<Atom>;

impl Resolver<'_> {
    /// With `prefers_signals`, an operand of a connective means the signal if a variable has its name too.
    pub(super) fn expression(
        &mut self,
        term: &CodeTerm,
        prefers_signals: bool,
        context: FormulaContext<'_>,
    ) -> Option<Resolved> {
        if let Some(terms) = &self.declarations.foreign_terms {
            return self.foreign_expression(&**terms, term, context);
        }
        let signals = self.signals_in(term, prefers_signals, context);
        if signals.is_empty() {
            return self.predicate(term, &[], context);
        } else if signals[0].range == term.range {
            return self.recorded_name(&signals[0], context);
        }
        let Some((sign, operands)) = term.as_connective() else {
            if let CodeForm::Operator(sign, operands) = &term.form
                && self.is_in_measure
                && sign.starts_with(['<', '>'])
                && operands
                    .iter()
                    .any(|operand| matches!(operand.form, CodeForm::Number(Number::Real(_))))
            {
                let message = "this compares a signal with a fraction in each state; `at-most` and `at-least` set a limit on the measure";
                self.evaluator.diagnostics.warning(context.text.span(), message);
            }
            return self.expanded(term, &signals, context);
        };
        let has_signal = |operand: &CodeTerm| {
            let first = signals.partition_point(|signal| signal.range.start < operand.range.start);
            signals.get(first).is_some_and(|signal| signal.range.end <= operand.range.end)
        };
        let resolve = |run: &[CodeTerm]| match run {
            [only] => deeper(|| self.expression(only, prefers_signals, context)),
            _ => {
                let range = run[0].range.start..run[run.len() - 1].range.end;
                self.predicate(
                    &CodeTerm { range, form: CodeForm::Operator(sign.to_owned(), run.to_vec()) },
                    &[],
                    context,
                )
            }
        };
        let resolved: Vec<_> =
            operands.chunk_by(|a, b| !has_signal(a) && !has_signal(b)).map(resolve).collect();
        Some(Formula::Apply(connective(sign), resolved.into_iter().collect::<Option<_>>()?))
    }

    /// The names in `term` that are not data, from left to right.
    pub(super) fn signals_in(
        &mut self,
        term: &CodeTerm,
        prefers_signals: bool,
        context: FormulaContext<'_>,
    ) -> Vec<Name> {
        let (mut signals, mut pending) = (Vec::new(), vec![(term, prefers_signals)]);
        while let Some((part, prefers_signals)) = pending.pop() {
            match Name::of(part).filter(|name| self.is_signal(part, name, prefers_signals, context))
            {
                Some(name) => signals.push(name),
                None => {
                    let prefers_signals = prefers_signals && part.as_connective().is_some();
                    pending.extend(
                        part.operands().into_iter().rev().map(|operand| (operand, prefers_signals)),
                    );
                }
            }
        }
        signals
    }

    /// Where signals are preferred, an unknown name counts as one, and is reported as one.
    fn is_signal(
        &mut self,
        term: &CodeTerm,
        name: &Name,
        prefers_signals: bool,
        context: FormulaContext<'_>,
    ) -> bool {
        match (name.word(), context.scope.find(&name.head)) {
            (Some(_), Some(Binding::Recursion(_))) => return true,
            (Some(_), Some(Binding::Argument(argument))) => {
                let inner = FormulaContext {
                    text: &argument.value.text,
                    scope: &argument.scope,
                    ..context
                };
                let is_admitted = self.evaluator.admit_argument(argument).is_some();
                let has_signals = |code: &CodeTerm| {
                    !deeper(|| self.signals_in(code, prefers_signals, inner)).is_empty()
                };
                return is_admitted && argument.value.tree.code.as_ref().map_or(true, has_signals);
            }
            (Some("true" | "false"), _) => return false,
            _ => {}
        }
        // What the name turns out to mean is recorded when it is resolved.
        let symbols = self.evaluator.symbols.take();
        let is_signal = self.names_a_signal(term, name, prefers_signals, context);
        self.evaluator.symbols = symbols;
        is_signal
    }

    fn names_a_signal(
        &mut self,
        term: &CodeTerm,
        name: &Name,
        prefers_signals: bool,
        FormulaContext { text, scope, .. }: FormulaContext<'_>,
    ) -> bool {
        let declarations = self.declarations;
        let mut compiler = Compiler::new(&mut self.data, self.evaluator, text, scope, Effect::Read);
        let is_atom = |compiler: &mut Compiler<'_>| {
            compiler.quietly(|Compiler { evaluator, .. }| {
                let expanded = evaluator.expand_name(name, text, scope)?;
                declarations.atom(&expanded, text.span(), &mut evaluator.diagnostics)
            })
        };
        match (compiler.names_data(term), prefers_signals) {
            (false, _) => prefers_signals || is_atom(&mut compiler).is_some(),
            (true, false) => false,
            (true, true) => {
                let is_both = is_atom(&mut compiler).is_some();
                if is_both && !self.evaluator.parameters.contains_key(&name.head) {
                    let written = &text.value[name.range.clone()];
                    let message = format!(
                        "`{written}` is also a variable or a value, which is not meant here; that one is written `{{{written}}}`"
                    );
                    self.evaluator.diagnostics.warning(text.span_of(&name.range), message);
                }
                is_both
            }
        }
    }

    /// `assumed` gives a truth value to each signal in `term`.
    fn predicate(
        &mut self,
        term: &CodeTerm,
        assumed: &[(Range, bool)],
        context: FormulaContext<'_>,
    ) -> Option<Resolved> {
        let FormulaContext { text, scope, .. } = context;
        let compiler = Compiler::new(&mut self.data, self.evaluator, text, scope, Effect::Read);
        let mut compiler = Compiler { assumed, ..compiler };
        let code = compiler.condition(term).and_then(|code| compiler.evaluated(code))?;
        self.note_typed_inputs(&code, &term.range, context);
        let (mut written, mut copied) = (String::from("{"), term.range.start);
        for (range, is_present) in assumed {
            written.extend([&text.value[copied..range.start], if *is_present { "1" } else { "0" }]);
            copied = range.end;
        }
        written.extend([&text.value[copied..term.range.end], "}"]);
        Some(self.data.predicate(code, scope.filled_in(&written)))
    }

    fn expanded(
        &mut self,
        term: &CodeTerm,
        names: &[Name],
        context: FormulaContext<'_>,
    ) -> Option<Resolved> {
        let resolved: Vec<_> = names.iter().map(|name| self.recorded_name(name, context)).collect();
        let (mut signals, mut uses) = (Vec::new(), Vec::new());
        for (name, signal) in names.iter().zip(resolved) {
            let signal = signal?;
            let known = signals.iter().position(|earlier| *earlier == signal);
            uses.push((name.range.clone(), known.unwrap_or(signals.len())));
            signals.extend(known.is_none().then_some(signal));
            if signals.len() > MOST_SIGNALS_IN_ARITHMETIC {
                let message = format!(
                    "this computes with more than {MOST_SIGNALS_IN_ARITHMETIC} signals and nodes"
                );
                let help = || {
                    Some("any number can be joined by `&&`, `||` and `^`, or listed in `exclusive(…)`".to_owned())
                };
                self.evaluator.diagnostics.error_with_help(
                    context.text.span_of(&term.range),
                    message,
                    help,
                );
                return None;
            }
        }
        let (cases, size) = (1u64 << signals.len(), term.parts().count() as u64);
        self.evaluator.charge(cases * size, 0, || context.text.span_of(&term.range))?;
        let case = |present: u64| {
            let assumed: Vec<(Range, bool)> =
                uses.iter().map(|(range, at)| (range.clone(), present >> at & 1 == 1)).collect();
            self.predicate(term, &assumed, context)
        };
        Some(decision_tree(&signals, &(0..cases).map(case).collect::<Option<Vec<_>>>()?))
    }
}

/// The case whose number has a 1 for each of `signals` that is present, the first as the lowest bit.
fn decision_tree(signals: &[Resolved], cases: &[Resolved]) -> Resolved {
    let Some((signal, lower)) = signals.split_last() else { return cases[0].clone() };
    let (absent, present) = cases.split_at(cases.len() / 2);
    let [absent, present] = [absent, present].map(|cases| decision_tree(lower, cases));
    if absent == present {
        return absent;
    }
    let branches = [(signal.clone(), present), (signal.clone().under(Operator::Not), absent)];
    let possible = branches.into_iter().filter(|(_, rest)| *rest != Formula::constant(false));
    let joined = possible.map(|(test, rest)| match rest == Formula::constant(true) {
        true => test,
        false => Formula::Apply(Operator::And, vec![test, rest]),
    });
    Formula::Apply(Operator::Or, joined.collect())
}
