//! Declares variables: works out their types and initial values, and gives them their slots.

use std::sync::Arc;

use super::code::{CodeTables, Compiler, Effect};
use super::items::{VariableItem, WithText};
use super::recording::Written;
use super::scope::{ConstantEvaluator, Scope};
use super::types::{MOST_SLOTS, scalars_of};
use crate::base::Span;
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::code::{CodeForm, CodeTerm};
use crate::model::code::{DataVariableId, Type, Word};
use crate::model::data_type::{DataType, TypedVariable};
use crate::model::{DataVariable, MachineId, Network};

/// What an array of any dimension holds; any other type itself.
fn innermost(ty: &DataType) -> &DataType {
    if let DataType::Array(_, element) = ty { innermost(element) } else { ty }
}

fn with_innermost(ty: &DataType, replacement: DataType) -> DataType {
    match ty {
        DataType::Array(index, element) => {
            DataType::Array(index.clone(), Arc::new(with_innermost(element, replacement)))
        }
        _ => replacement,
    }
}

/// Whether it is a bool or a number, or an array of those with one index from 0.
fn is_plain(ty: &DataType) -> bool {
    match ty {
        DataType::Array(index, element) => {
            matches!(
                (&**index, &**element),
                (DataType::Scalar(Type::Int, [Some(0), _]), DataType::Scalar(..))
            )
        }
        _ => matches!(ty, DataType::Scalar(..)),
    }
}

/// The name and the type with which `variable` was declared, unless it is a later leaf of that.
fn as_declared(variable: &DataVariable) -> Option<(String, DataType)> {
    if let Some((whole, leaf)) = &variable.leaf_of {
        return (*leaf == 0).then(|| (whole.name.clone(), whole.ty.clone()));
    }
    let scalar = DataType::Scalar(variable.ty, variable.bounds);
    let array = |size: usize| {
        DataType::Array(Arc::new(DataType::range(0, size as Word - 1)), Arc::new(scalar.clone()))
    };
    Some((variable.name.clone(), variable.size.map_or(scalar.clone(), array)))
}

impl CodeTables {
    /// With the variables that `model` has already.
    pub fn of(model: &Network) -> CodeTables {
        let variables =
            model.extension.variables.iter().enumerate().filter_map(|(id, variable)| {
                let (name, ty) = as_declared(variable)?;
                Some((name, (DataVariableId::from_index(id), ty)))
            });
        CodeTables {
            extension: model.extension.clone(),
            variables: variables.collect(),
            notation: model.notation,
            ..CodeTables::default()
        }
    }

    pub fn declare_variable(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        item: &VariableItem,
        scope: &Scope,
        owner: Option<MachineId>,
    ) -> Option<()> {
        let (written, span) = (&item.name.tree, item.name.text.span());
        let name = match scope.machine() {
            Some(machine) => format!(
                "{machine}.{}",
                evaluator.expand_node_name(written, &item.name.text, scope)?
            ),
            None => evaluator.expand_name(written, &item.name.text, scope)?.declared(),
        };
        let ty = self.type_of(evaluator, item, scope);
        evaluator.note_declaration(
            SymbolKind::Variable,
            &name,
            Written::of(&item.name, scope),
            ty.as_ref(),
        );
        let Some(ty) = ty else {
            self.invalid_variables.insert(name);
            return None;
        };
        let initial = item.numbers[0]
            .as_ref()
            .and_then(|init| self.initial_value(evaluator, init, &ty, scope));
        let problem = match () {
            _ if evaluator.parameters.contains_key(&name) => {
                Some(format!("`{name}` is already a parameter"))
            }
            _ if evaluator.enum_values.contains_key(&written.head) => {
                Some(format!("`{}` is already a value of an enum", written.head))
            }
            _ if self.variables.contains_key(&name) => {
                Some(format!("the variable `{name}` is declared twice"))
            }
            _ => None,
        };
        problem.into_iter().for_each(|problem| evaluator.diagnostics.error(span, problem));
        if scope.machine().is_some()
            && scope.find(&written.head).is_some()
            && written.rest.is_empty()
        {
            let message = format!(
                "in code `{}` means the loop's variable or the parameter, and not this; rename one",
                written.head
            );
            evaluator.diagnostics.warning(span, message);
        }
        if !self.add_variable(TypedVariable { name: name.clone(), ty }, initial, owner, span) {
            evaluator.diagnostics.error(span, format!("`{name}` starts outside its range"));
        }
        Some(())
    }

    /// Each leaf of `initial` is repeated as often as it fits. Returns whether all of it is in range.
    pub fn add_variable(
        &mut self,
        whole: TypedVariable,
        initial: Option<Vec<Vec<Word>>>,
        owner: Option<MachineId>,
        span: Span,
    ) -> bool {
        let (whole, extension, mut is_in_range) = (Arc::new(whole), &mut self.extension, true);
        let id = DataVariableId::from_index(extension.variables.len());
        self.variables.insert(whole.name.clone(), (id, whole.ty.clone()));
        for (number, leaf) in whole.ty.leaves().into_iter().enumerate() {
            let (ty, bounds) = leaf.ty.scalar().expect("a leaf is a scalar");
            let variable = DataVariable {
                name: whole.name.clone() + &leaf.path,
                ty,
                owner,
                first_slot: extension.initial.len(),
                size: whole.ty.scalar_path(number, 0).contains('[').then_some(leaf.scalars),
                bounds,
                span,
                leaf_of: (!is_plain(&whole.ty)).then(|| (whole.clone(), number)),
            };
            let default = [leaf.ty.default_scalar()];
            let values = initial.as_ref().map_or(&default[..], |leaves| &leaves[number]);
            is_in_range &= values.iter().all(|&value| variable.admits(value));
            extension.initial.extend(values.iter().cycle().take(leaf.scalars));
            extension.variables.push(variable);
        }
        is_in_range
    }

    /// Its `type`, with its `min`, `max` and `size`.
    fn type_of(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        item: &VariableItem,
        scope: &Scope,
    ) -> Option<DataType> {
        let [_, min, max, size] = &item.numbers;
        let mut ty = match &item.ty {
            Some(written) => evaluator.data_type(written.as_ref()?, scope)?,
            None => DataType::plain(Type::Int),
        };
        let span = item.name.text.span();
        match *innermost(&ty) {
            _ if min.is_none() && max.is_none() => {}
            DataType::Scalar(scalar, [None, None]) => {
                let bounds =
                    [min, max].map(|end| self.number(evaluator, end.as_deref(), scope, scalar));
                ty = with_innermost(&ty, DataType::Scalar(scalar, bounds));
            }
            DataType::Scalar(Type::Bool, _) => {
                evaluator.diagnostics.error(span, "a bool has no `min` or `max`")
            }
            _ => {
                evaluator.diagnostics.error(span, "only an `int` or a `real` has a `min` or `max`")
            }
        }
        let size = match size {
            Some(size) => Some(self.number(evaluator, Some(size), scope, Type::Int)?),
            None => None,
        };
        if let Some(size @ 1..) = size {
            ty = DataType::Array(Arc::new(DataType::range(0, size - 1)), Arc::new(ty));
        }
        if size.is_some_and(|size| size < 1)
            || scalars_of(&ty) > MOST_SLOTS.saturating_sub(self.extension.initial.len())
        {
            let message =
                format!("an array has at least 1 element, and all together at most {MOST_SLOTS}");
            evaluator.diagnostics.error(span, message);
            return None;
        }
        Some(ty)
    }

    /// An array takes a list, or one value for all its elements.
    fn initial_value(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        WithText { text, tree }: &WithText<CodeTerm>,
        ty: &DataType,
        scope: &Scope,
    ) -> Option<Vec<Vec<Word>>> {
        let mut compiler = Compiler::new(self, evaluator, text, scope, Effect::Constant);
        compiler.divides_exactly = matches!(innermost(ty), DataType::Scalar(Type::Real, _));
        let value = compiler.value(
            tree,
            Some(if matches!(tree.form, CodeForm::List(_)) { ty } else { innermost(ty) }),
        )?;
        let ty = if matches!(value.ty, DataType::Array(..)) { ty } else { innermost(ty) };
        let leaves = compiler.coerced(value, ty, &tree.range)?.leaves.into_iter();
        leaves
            .map(|codes| {
                codes.into_iter().map(|code| compiler.evaluated(code)?.constant()).collect()
            })
            .collect()
    }
}
