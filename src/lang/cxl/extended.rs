//! Completes an extended model: its delays, actions, weights and sources.

use super::code::{CodeTables, Compiler, Effect, constant, to_real, to_truth, unary};
use super::declare::Declarations;
use super::items::WithText;
use super::resolve::Resolver;
use super::scope::{ConstantEvaluator, Scope};
use super::statements::StatementContext;
use crate::lang::syntax::code::{CodeTerm, Statement};
use crate::model::code::{
    Action, Code, CodeKind, DataVariableId, Distribution, Op, Type, Word, real,
};
use crate::model::data_type::DataType;
use crate::model::{Atom, DataVariable, Delay, Formula, Guard, MachineId, Network, Source};

impl CodeTables {
    pub fn constant(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        written: &WithText<CodeTerm>,
        scope: &Scope,
        ty: Option<Type>,
    ) -> Option<Code> {
        let mut compiler = Compiler::new(self, evaluator, &written.text, scope, Effect::Constant);
        compiler.divides_exactly = ty == Some(Type::Real);
        let code = compiler.whole(&written.tree)?;
        let ty = ty.unwrap_or(code.ty);
        compiler.converted(code, ty)
    }

    pub fn number(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        written: Option<&WithText<CodeTerm>>,
        scope: &Scope,
        ty: Type,
    ) -> Option<Word> {
        self.constant(evaluator, written?, scope, Some(ty))?.constant()
    }

    pub fn predicate(&mut self, code: Code, text: String) -> Guard {
        let code = to_truth(code);
        if let Some(value) = code.constant() {
            return Formula::constant(value != 0);
        }
        // Equal guards mostly stand close together.
        let predicates = &mut self.extension.predicates;
        let known = (predicates.len().saturating_sub(64)..predicates.len())
            .find(|&at| predicates[at].0 == code);
        Formula::Atom(Atom::Data(known.unwrap_or_else(|| {
            predicates.push((code, text));
            predicates.len() - 1
        })))
    }
}

impl Resolver<'_> {
    /// In a progress measure, a machine's name stands for the number of its node.
    pub fn add_progress(&mut self, written: &WithText<CodeTerm>, model: &Network) {
        let (variables, slots) =
            (self.data.extension.variables.len(), self.data.extension.initial.len());
        for (first_slot, machine) in (slots..).zip(&model.machines) {
            let (name, all) = (machine.name.clone(), &mut self.data.extension.variables);
            self.data
                .variables
                .entry(name.clone())
                .or_insert((DataVariableId::from_index(all.len()), DataType::plain(Type::Int)));
            all.push(DataVariable {
                name,
                ty: Type::Int,
                owner: None,
                first_slot,
                size: None,
                bounds: [None; 2],
                span: machine.span,
                leaf_of: None,
            });
        }
        let scope = Scope::default();
        let mut compiler =
            Compiler::new(&mut self.data, self.evaluator, &written.text, &scope, Effect::Read);
        let measure =
            compiler.whole(&written.tree).and_then(|code| compiler.converted(code, Type::Int));
        measure.iter().for_each(|code| {
            self.refuse_inputs_in(code, "a progress measure", written.text.span());
        });
        self.data.extension.progress = measure.map(Box::new);
        self.data.extension.variables.truncate(variables);
    }

    pub fn action(
        &mut self,
        written: Option<&WithText<Vec<Statement>>>,
        scope: &Scope,
        machine: MachineId,
    ) -> Vec<Action> {
        let compiled = written.and_then(|WithText { text, tree }| {
            let compiler =
                Compiler::new(&mut self.data, self.evaluator, text, scope, Effect::Write);
            Compiler { machine: Some(machine), ..compiler }.block(tree, StatementContext::default())
        });
        compiled.unwrap_or_default()
    }

    /// A weight or a probability, as a real.
    fn chance(&mut self, written: &WithText<CodeTerm>, scope: &Scope) -> Option<Code> {
        let compiler =
            Compiler::new(&mut self.data, self.evaluator, &written.text, scope, Effect::Read);
        Compiler { divides_exactly: true, ..compiler }.whole(&written.tree).map(to_real)
    }

    /// The weight, and the guard that it is above 0.
    pub fn weight(&mut self, written: &WithText<CodeTerm>, scope: &Scope) -> Option<(Code, Guard)> {
        let weight = self.chance(written, scope)?;
        if weight.constant().is_some_and(|value| real(value) < 0.0) {
            self.evaluator.diagnostics.error(written.text.span(), "the weight is negative");
            return None;
        }
        let is_positive = self.data.predicate(
            unary(Op::Weighs, weight.clone(), Type::Bool),
            format!("{{{} > 0}}", written.text.value),
        );
        Some((weight, is_positive))
    }

    fn duration(&mut self, written: &WithText<Vec<CodeTerm>>, scope: &Scope) -> Option<Code> {
        let is_continuous = self.data.extension.continuous.is_some();
        let mut compiler =
            Compiler::new(&mut self.data, self.evaluator, &written.text, scope, Effect::Draw);
        compiler.divides_exactly = is_continuous;
        let (distribution, ty) = if is_continuous {
            (Distribution::Uniform, Type::Real)
        } else {
            (Distribution::Randint, Type::Int)
        };
        let code = match &written.tree[..] {
            [only] => compiler.whole(only)?,
            ends => {
                let ends = ends
                    .iter()
                    .map(|end| compiler.operand(end, ty, is_continuous))
                    .collect::<Option<_>>()?;
                Code {
                    kind: CodeKind::Draw(distribution, ends),
                    ty,
                    site: compiler.site(&(0..written.text.value.len())),
                }
            }
        };
        if code.constant().is_some_and(|value| code.number(value) < 0.0) {
            return compiler.fail(&written.tree[0].range, "a time cannot be negative");
        }
        self.refuse_inputs_in(&code, "a time", written.text.span())?;
        Some(code)
    }

    pub fn add_nodes_and_sources(&mut self, declarations: &Declarations, model: &mut Network) {
        for (machine, node_id, item, scope) in &declarations.nodes_with_code {
            let node = &mut model.machines[*machine].nodes[*node_id];
            node.entry = self.action(item.entry.as_deref(), scope, *machine);
            let drawn = item.delay.as_ref().and_then(|delay| self.duration(delay, scope));
            node.delay = drawn.map(|drawn| Delay {
                possible: possible_steps(&drawn).unwrap_or_else(|| drawn.clone()),
                drawn,
            });
        }
        for (input, item, scope) in &declarations.sources {
            let value = match (&item.probability, &item.every) {
                (Some(chance), None) => self.chance(chance, scope).filter(|code| {
                    self.refuse_inputs_in(code, "a probability", chance.text.span()).is_some()
                }),
                (None, Some(every)) => self.duration(every, scope),
                _ => None,
            };
            let is_periodic = item.every.is_some();
            let problem = match value.as_ref().and_then(|code| Some(code.number(code.constant()?)))
            {
                _ if is_periodic && item.probability.is_some() => {
                    Some("an input has `probability` or `every`, not both")
                }
                _ if !is_periodic && self.data.extension.continuous.is_some() => {
                    Some("in continuous time an input needs `every`, the time between its pulses")
                }
                Some(chance) if !is_periodic && !(0.0..=1.0).contains(&chance) => {
                    Some("a probability is between 0 and 1")
                }
                _ => None,
            };
            problem.into_iter().for_each(|problem| {
                self.evaluator.diagnostics.error(item.name.text.span(), problem)
            });
            self.data.extension.sources.extend(value.map(|value| Source {
                input: *input,
                is_periodic,
                value,
            }));
        }
    }
}

/// For a draw of a real between constants, the whole numbers that it rounds up to.
fn possible_steps(drawn: &Code) -> Option<Code> {
    let CodeKind::Draw(Distribution::Uniform | Distribution::Triangular, ends) = &drawn.kind else {
        return None;
    };
    let ends: Vec<f64> = ends.iter().map(|end| end.constant().map(real)).collect::<Option<_>>()?;
    let (low, high) = (ends[0], ends[ends.len() - 1].ceil());
    let steps = [(low.floor() + 1.0).min(high), high]
        .map(|bound| constant(bound as Word, Type::Int, drawn.site));
    let kind = CodeKind::Draw(Distribution::Randint, steps.into());
    (low >= 0.0 && ends.is_sorted()).then_some(Code { kind, ty: Type::Int, site: drawn.site })
}
