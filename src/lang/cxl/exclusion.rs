//! Resolves `<exclusive>`, `exclusive(…)` and `signal from Machine`, which tell the machines that
//! emit one signal apart.

use super::declare::Declarations;
use super::recording::Written;
use super::scope::{ConstantEvaluator, Scope};
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::Name;
use crate::lang::xml::Text;
use crate::model::{
    Atom, Formula, MachineId, NodeId, Operator, SignalId, matches_indices, quote_if_needed,
};

/// A machine, and a signal that it emits.
pub type Emission = (MachineId, SignalId);

pub fn at_most_one(mut emissions: Vec<Emission>) -> Formula<Atom> {
    emissions.sort_unstable();
    emissions.dedup();
    let atom = |(machine, signal)| Formula::Atom(Atom::Emits(machine, signal));
    Formula::Apply(Operator::AtMostOne, emissions.into_iter().map(atom).collect())
}

pub struct Emitters<'a> {
    declarations: &'a Declarations,
    /// Made on first use, since most models need none.
    by_signal: Option<Vec<Vec<(MachineId, NodeId)>>>,
}

impl<'a> Emitters<'a> {
    pub fn of(declarations: &'a Declarations) -> Self {
        Emitters { declarations, by_signal: None }
    }

    /// The emissions of the signals that match `name`, and a text that names those in a formula.
    pub fn matching(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        name: &Name,
        text: &Text,
        scope: &Scope,
    ) -> Option<(Vec<Emission>, String)> {
        let (model, span) = (&self.declarations.model, text.span_of(&name.range));
        let pattern = evaluator.expand_name(name, text, scope)?;
        let signals =
            self.declarations.matching_signals(&pattern, span, &mut evaluator.diagnostics);
        let full = || {
            signals.first().map(|&signal| (SymbolKind::Signal, model.signals[signal].name.clone()))
        };
        evaluator.note_use(Written { name, text, scope }, full, &[SymbolKind::Signal]);
        let diagnostics = &mut evaluator.diagnostics;
        let (emitters, mut emissions) =
            (self.by_signal.get_or_insert_with(|| model.emitters()), Vec::new());
        for &signal in &signals {
            if model.signals[signal].is_input {
                let name = &model.signals[signal].name;
                let message = format!(
                    "the input `{name}` belongs to a step, and `exclusive` speaks of states"
                );
                let help =
                    || Some(format!("use the path form in a `property`: `G !({name} && …)`"));
                diagnostics.error_with_help(span, message, help);
            }
            emissions
                .extend(emitters[signal.index()].iter().map(|&(machine, _)| (machine, signal)));
        }
        emissions.dedup();
        let names = || signals.iter().map(|&signal| model.signals[signal].name.as_str());
        let sample = pattern.text.replace("[*]", "[0]");
        let is_full_pattern = signals.len() > 1
            && quote_if_needed(&sample) == sample
            && names().all(|name| matches_indices(&pattern.text, name));
        let spelling = match is_full_pattern {
            true => pattern.text,
            false => names().map(quote_if_needed).collect::<Vec<_>>().join(", "),
        };
        (!signals.is_empty()).then_some((emissions, spelling))
    }
}
