//! Resolves the `<measure>` and `<simulation>` elements.

use super::code::{Compiler, Effect};
use super::declare::Declarations;
use super::items::{MeasureItem, SimulationItem, WithText};
use super::resolve::{FormulaContext, Resolver};
use super::scope::Scope;
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::code::CodeForm;
use crate::lang::syntax::{FormulaAst, FormulaKind};
use crate::model::code::{Type, real};
use crate::model::{Formula, Measure, Operator, Quantity, Requirement, Settings};

impl Resolver<'_> {
    pub fn add_measures(&mut self, declarations: &Declarations) {
        let mut names = std::collections::BTreeSet::new();
        self.is_in_measure = true;
        for (item, scope) in &declarations.measures {
            let (span, name) = (
                item.name.text.span(),
                self.evaluator.declared_name(SymbolKind::Measure, &item.name, scope),
            );
            let (Some(name), Some(quantity)) = (name, self.quantity(item, scope)) else {
                continue;
            };
            if !names.insert(name.clone()) {
                self.evaluator
                    .diagnostics
                    .error(span, format!("there is already a measure `{name}`"));
            }
            let [at_least, at_most] = item.limits.each_ref().map(|limit| {
                self.data.number(self.evaluator, limit.as_deref(), scope, Type::Real).map(real)
            });
            if at_least.zip(at_most).is_some_and(|(least, most)| least > most) {
                self.evaluator.diagnostics.error(span, "`at-least` is above `at-most`");
            }
            let is_share = matches!(quantity, Quantity::Probability { .. } | Quantity::Share(_));
            if is_share && at_least.into_iter().chain(at_most).any(|limit| limit > 1.0) {
                let message = format!(
                    "`{name}` lies between 0 and 1, and its limit is above that; 20% is written 0.2"
                );
                self.evaluator.diagnostics.warning(span, message);
            }
            let requirement = Requirement { at_least, at_most };
            self.data.extension.measures.push(Measure { name, quantity, requirement, span });
        }
        self.is_in_measure = false;
        for (position, (item, scope)) in declarations.simulations.iter().enumerate() {
            if position > 0 {
                self.evaluator.diagnostics.error(item.span, "a project has only one `simulation`");
            }
            self.data.extension.settings = self.settings(item, scope);
        }
    }

    fn settings(&mut self, item: &SimulationItem, scope: &Scope) -> Settings {
        let mut number = |at: usize, ty: Type| {
            self.data.number(self.evaluator, item.numbers[at].as_deref(), scope, ty)
        };
        let [runs, seed] = [0, 3].map(|at| number(at, Type::Int));
        let [until, warmup] = [1, 2].map(|at| number(at, Type::Real).map(real));
        if runs.is_some_and(|runs| runs < 1)
            || until.is_some_and(|until| until <= 0.0)
            || warmup.is_some_and(|warmup| warmup < 0.0)
        {
            self.evaluator
                .diagnostics
                .error(item.span, "`runs` and `until` must be above 0, and `warmup` not below it");
        }
        Settings {
            runs: runs.map(|runs| runs as u64),
            until,
            warmup,
            seed: seed.map(|seed| seed as u64),
        }
    }

    fn quantity(&mut self, item: &MeasureItem, scope: &Scope) -> Option<Quantity> {
        let WithText { text, tree: (formula, bounds) } = &*item.formula;
        let context = FormulaContext { text, scope, is_guard: true, fixpoints: 0, states: 0 };
        let is_bare = matches!(formula.kind, FormulaKind::Expression(_));
        // Arithmetic on signals is not taken for a guard, and so is reported.
        if let ("average" | "count", FormulaKind::Data(term) | FormulaKind::Expression(term)) =
            (item.kind, &formula.kind)
            && (matches!(&term.form, CodeForm::Operator(sign, _) if "+-*/%".contains(sign.as_str()))
                || self.signals_in(term, is_bare, context).is_empty())
        {
            let code = Compiler::new(&mut self.data, self.evaluator, text, scope, Effect::Read)
                .whole(term)?;
            if code.ty != Type::Bool {
                return Some(if item.kind == "average" {
                    Quantity::Average(code)
                } else {
                    Quantity::Growth(code)
                });
            }
        }
        let mut window = [0.0, f64::INFINITY];
        for (end, term) in window.iter_mut().zip(bounds) {
            *end = real(self.data.number(
                self.evaluator,
                Some(&WithText { text: text.clone(), tree: term.clone() }),
                scope,
                Type::Real,
            )?);
        }
        let [to, cancel] = item.ends.each_ref().map(|end| {
            end.as_ref().map_or(Formula::constant(false), |guard| self.guard(guard, scope))
        });
        let mut guard = |part: &FormulaAst| self.guard_in(part, text, scope);
        let always = Formula::constant(true);
        let (hold, goal, is_negated) = match (item.kind, &formula.kind) {
            ("average", _) => return Some(Quantity::Share(guard(formula))),
            ("rate", _) => return Some(Quantity::Rate(guard(formula))),
            ("count", _) => return Some(Quantity::Count(guard(formula))),
            ("time-to", _) => return Some(Quantity::TimeTo(guard(formula))),
            ("latency", _) => return Some(Quantity::Latency { from: guard(formula), to, cancel }),
            (_, FormulaKind::Apply(Operator::Finally(_), operands)) if window[0] <= window[1] => {
                (always, guard(&operands[0]), false)
            }
            (_, FormulaKind::Apply(Operator::Globally(_), operands)) if window[0] <= window[1] => {
                (always, guard(&operands[0]).under(Operator::Not), true)
            }
            (_, FormulaKind::Apply(Operator::Until(_), operands)) if window[0] <= window[1] => {
                (guard(&operands[0]), guard(&operands[1]), false)
            }
            _ => {
                let message = "`probability` takes `F g`, `G g` or `g U h`, with bounds such as `F[0..10]` if you like";
                self.evaluator.diagnostics.error_with_help(text.span(), message, || {
                    Some("a longer guard goes in parentheses".to_owned())
                });
                return None;
            }
        };
        Some(Quantity::Probability { hold, goal, window, is_negated })
    }
}
