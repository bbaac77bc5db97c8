//! Declares the inputs that have a type. Each scalar of such an input is one input of the model.

use super::code::{Compiler, Effect};
use super::items::{InputItem, WithText};
use super::recording::Written;
use super::resolve::Resolver;
use super::scope::Scope;
use super::types::scalars_of;
use super::value::{Value, scalar_type};
use crate::base::Span;
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::code::CodeTerm;
use crate::model::code::{Code, CodeKind, Site};
use crate::model::data_type::DataType;
use crate::model::{InputVariable, MOST_INPUT_SCALARS, TypedInput};

/// Whether any values of its scalars, each in its own range, make a value of the type.
fn is_product_of_ranges(ty: &DataType) -> bool {
    match ty {
        DataType::Record(record) => {
            record.fields.iter().all(|field| is_product_of_ranges(&field.1))
        }
        DataType::Array(_, element) => is_product_of_ranges(element),
        DataType::Set(_) => true,
        _ => ty.ends().is_some(),
    }
}

impl Resolver<'_> {
    /// After the variables, and before any code.
    pub fn declare_typed_inputs(&mut self) {
        for (name, item, scope) in &self.declarations.typed_inputs {
            if self.declare_typed_input(name, item, scope).is_none() {
                self.data.invalid_variables.insert(name.clone());
            }
            let ty = self.data.inputs.get(name).map(|input| &input.ty);
            self.evaluator.note_declaration(
                SymbolKind::Variable,
                name,
                Written::of(&item.name, scope),
                ty,
            );
        }
    }

    fn declare_typed_input(&mut self, name: &str, item: &InputItem, scope: &Scope) -> Option<()> {
        let written = item.ty.as_ref()?.as_ref()?;
        let (ty, span) = (self.evaluator.data_type(written, scope)?, item.name.text.span());
        if let Some(problem) = self.objection_to_input(name, &ty) {
            self.evaluator.diagnostics.error(span, problem);
            return None;
        }
        let inputs = &mut self.data.extension.inputs;
        let (first, mut value) = (inputs.len(), Value { ty: ty.clone(), leaves: Vec::new() });
        for (number, leaf) in ty.leaves().iter().enumerate() {
            let scalar = scalar_type(leaf);
            let read = |position: usize| {
                inputs.push(TypedInput::of_type(
                    name.to_owned() + &ty.scalar_path(number, position),
                    &leaf.ty,
                ));
                Code { kind: CodeKind::Input(inputs.len() - 1), ty: scalar, site: Site(span) }
            };
            value.leaves.push((0..leaf.scalars).map(read).collect());
        }
        let declared = InputVariable { name: name.to_owned(), ty, inputs: first..inputs.len() };
        self.data.extension.input_variables.push(declared);
        self.data.inputs.insert(name.to_owned(), value);
        Some(())
    }

    fn objection_to_input(&self, name: &str, ty: &DataType) -> Option<String> {
        let namesakes = [
            (self.data.inputs.contains_key(name), "an input"),
            (self.data.variables.contains_key(name), "a variable"),
            (self.declarations.signals.contains_key(name), "a signal"),
            (self.evaluator.parameters.contains_key(name), "a parameter"),
            (self.evaluator.enum_values.contains_key(name), "a value of an enum"),
        ];
        if let Some((_, kind)) = namesakes.iter().find(|namesake| namesake.0) {
            Some(format!("`{name}` is already {kind}"))
        } else if self.data.extension.continuous.is_some() {
            Some("a typed input has a value for each step, and here time is continuous; draw the value in an action".to_owned())
        } else if !is_product_of_ranges(ty) {
            Some(format!(
                "an input is a range, an enum or a bool, or a record, an array or a set of those, and not `{ty}`"
            ))
        } else {
            (scalars_of(ty) > MOST_INPUT_SCALARS)
                .then(|| format!("an input holds at most {MOST_INPUT_SCALARS} numbers"))
        }
    }

    pub fn add_distributions(&mut self) {
        for (name, item, scope) in &self.declarations.typed_inputs {
            if let Some(written) = &item.distribution {
                self.add_distribution(name, written, scope);
            }
        }
    }

    fn add_distribution(
        &mut self,
        name: &str,
        WithText { text, tree }: &WithText<CodeTerm>,
        scope: &Scope,
    ) -> Option<()> {
        let input = self.data.inputs.get(name)?.clone();
        let drawn = Compiler::new(&mut self.data, self.evaluator, text, scope, Effect::Draw)
            .typed(tree, &input.ty)?;
        for (read, code) in input.scalars().zip(drawn.scalars()) {
            self.refuse_inputs_in(code, "a distribution", text.span())?;
            if let CodeKind::Input(position) = read.kind {
                self.data.extension.inputs[position].distribution = Some(code.clone());
            }
        }
        Some(())
    }

    /// For code that is evaluated outside a step, or before its inputs are known.
    pub fn refuse_inputs_in(&mut self, code: &Code, place: &str, span: Span) -> Option<()> {
        let extension = &self.data.extension;
        let Some(&input) = extension.inputs_in([code]).first() else { return Some(()) };
        self.evaluator.diagnostics.error_with_help(
            span,
            format!("{place} cannot read the input `{}`", extension.inputs[input].name),
            || Some("an action can copy the input to a variable".to_owned()),
        );
        None
    }
}
