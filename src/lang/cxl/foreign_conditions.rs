//! Formulas on a model whose format has its own names and values, such as the places of a net. The
//! connectives, operators and quantifiers are those of every formula.

use super::resolve::{FormulaContext, Resolver};
use super::scope::Binding;
use crate::base::limits::deeper;
use crate::lang::ForeignTerms;
use crate::lang::syntax::Name;
use crate::lang::syntax::code::CodeTerm;
use crate::model::{Atom, Formula, Operator};

impl Resolver<'_> {
    pub(super) fn foreign_expression(
        &mut self,
        terms: &dyn ForeignTerms,
        term: &CodeTerm,
        context: FormulaContext<'_>,
    ) -> Option<Formula<Atom>> {
        let FormulaContext { text, scope, .. } = context;
        let is_built_in = |word: &str| {
            ["true", "false", "deadlock", "initial"].contains(&word)
                || matches!(scope.find(word), Some(Binding::Recursion(_)))
        };
        if let Some(name) = Name::of(term).filter(|name| name.word().is_some_and(is_built_in)) {
            return self.recorded_name(&name, context);
        } else if let Some((sign, operands)) = term.as_connective() {
            let resolve = |operand| deeper(|| self.foreign_expression(terms, operand, context));
            let resolved: Vec<_> = operands.iter().map(resolve).collect();
            return Some(Formula::Apply(
                connective(sign),
                resolved.into_iter().collect::<Option<_>>()?,
            ));
        }
        let bound =
            |word: &str| if let Binding::Number(value) = scope.find(word)? { *value } else { None };
        let span = text.span_of(&term.range);
        let code = terms.compile(term, &bound, span);
        let code =
            code.map_err(|mistake| text.report(mistake, &mut self.evaluator.diagnostics)).ok()?;
        // The terms in one predicate cost far less than those of a formula.
        self.evaluator.charge(code.parts().count() as u64 / 16, 0, || span)?;
        let written = format!("{{{}}}", &text.value[term.range.clone()]);
        Some(self.data.predicate(code, scope.filled_in(&written)))
    }
}

/// The operator for a sign that [`CodeTerm::as_connective`] gives.
pub(super) fn connective(sign: &str) -> Operator {
    match sign {
        "!" => Operator::Not,
        "&&" => Operator::And,
        "||" => Operator::Or,
        _ => Operator::Xor,
    }
}
