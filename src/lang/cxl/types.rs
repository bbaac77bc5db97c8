//! Resolves written types, and declares named types, enums and records.

use std::rc::Rc;
use std::sync::Arc;

use super::code::{CodeTables, Compiler, Effect};
use super::items::{Parsed, TypeDefinition, TypeItem};
use super::scope::{Binding, ConstantEvaluator, Scope};
use super::value::KnownValue;
use crate::base::{Span, nearest};
use crate::lang::syntax::Range;
use crate::lang::syntax::code::{CodeForm, CodeTerm, TypeAst, TypeForm, parse_type};
use crate::model::code::{MOST_ROUNDS, Type, Word};
use crate::model::data_type::{DataType, Enumeration, Record};

/// The most scalars in all variables together.
pub const MOST_SLOTS: usize = 2_000_000;
const MOST_LEAVES: usize = 1000;
const MOST_TYPE_DEPTH: usize = 50;
const MOST_SET_MEMBERS: usize = 1 << 16;

const BASIC_TYPES: [(&str, Type); 4] =
    [("bool", Type::Bool), ("int", Type::Int), ("real", Type::Real), ("double", Type::Real)];

pub fn scalars_of(ty: &DataType) -> usize {
    ty.leaves().iter().fold(0, |sum, leaf| sum.saturating_add(leaf.scalars))
}

/// The limit that `ty` is past, if any.
fn excess(ty: &DataType) -> Option<String> {
    if ty.depth() > MOST_TYPE_DEPTH {
        Some(format!("types are nested more than {MOST_TYPE_DEPTH} deep"))
    } else if ty.leaf_count() > MOST_LEAVES {
        Some(format!("with its nested records, this type has more than {MOST_LEAVES} fields"))
    } else {
        (scalars_of(ty) > MOST_SLOTS).then(|| {
            format!("an array has at least 1 element, and all together at most {MOST_SLOTS}")
        })
    }
}

impl ConstantEvaluator {
    /// The outer `None` means that no type has the name, and the inner one that its error is reported.
    pub fn named_type(&mut self, name: &str, scope: &Scope) -> Option<Option<DataType>> {
        if let Some(&(_, ty)) = BASIC_TYPES.iter().find(|basic| basic.0 == name) {
            return Some(Some(DataType::plain(ty)));
        }
        match scope.find(name) {
            Some(Binding::Type(ty)) => Some(ty.clone()),
            Some(Binding::Argument(argument)) => {
                let text = &argument.value.text;
                let written = parse_type(&text.value).ok()?;
                if let Some(word) = written.word() {
                    return self.named_type(word, &argument.scope).inspect(|_| {
                        argument.is_used.set(true);
                        self.note_type(word, text, 0, &argument.scope);
                    });
                }
                let mut tables = CodeTables::default();
                let mut compiler =
                    Compiler::new(&mut tables, self, text, &argument.scope, Effect::Constant);
                // `x[i]` is a value more often than a type.
                compiler.quietly(|compiler| compiler.data_type(&written)).map(|ty| {
                    argument.is_used.set(true);
                    Some(ty)
                })
            }
            Some(_) => None,
            None => self.types.get(name).cloned(),
        }
    }

    pub fn data_type(&mut self, written: &Parsed<TypeAst>, scope: &Scope) -> Option<DataType> {
        let mut tables = CodeTables::default();
        Compiler::new(&mut tables, self, &written.text, scope, Effect::Constant)
            .data_type(&written.tree)
    }

    /// A local type is added to `scope`, and any other to the project.
    pub fn declare_type(&mut self, item: &TypeItem, scope: &mut Scope, is_local: bool) {
        let (name, span) = (&item.name.value, item.name.span());
        let ty = self.definition(item, scope);
        let problem = ty.as_ref().and_then(excess);
        let ty = ty.filter(|_| problem.is_none());
        self.note_type_declaration(item, ty.as_ref(), scope);
        problem.into_iter().for_each(|problem| self.diagnostics.error(span, problem));
        if self.named_type(name, scope).is_some() {
            self.diagnostics.error(span, format!("the type `{name}` is declared twice"));
        } else if self.parameters.contains_key(name) || scope.find(name).is_some() {
            self.diagnostics.error(span, format!("`{name}` is already a parameter"));
        }
        if let (TypeDefinition::Enum(written), Some(ty)) = (&item.definition, &ty) {
            for (number, value) in written.tree.iter().enumerate() {
                let known =
                    Rc::new(KnownValue { ty: ty.clone(), leaves: vec![vec![number as Word]] });
                let word = &value.head;
                let span = written.text.span_of(&value.range);
                if self.parameters.contains_key(word) {
                    self.diagnostics.error(span, format!("`{word}` is already a parameter"));
                }
                for spelling in [word.clone(), format!("{name}.{word}")] {
                    match is_local {
                        true => {
                            *scope = scope.with_definition(
                                &spelling,
                                Binding::Value(known.clone()),
                                Some(span),
                            )
                        }
                        false => self.enum_values.entry(spelling).or_default().push(known.clone()),
                    }
                }
            }
        }
        match is_local {
            true => *scope = scope.with_definition(name, Binding::Type(ty), Some(span)),
            false => _ = self.types.insert(name.clone(), ty),
        }
    }

    fn definition(&mut self, item: &TypeItem, scope: &Scope) -> Option<DataType> {
        let name = item.name.value.clone();
        match &item.definition {
            TypeDefinition::Alias(written) => self.data_type(written.as_ref()?, scope),
            TypeDefinition::Enum(list) => {
                let values =
                    list.tree.iter().map(|value| (&value.head, list.text.span_of(&value.range)));
                self.check_members(values, item, "value")?;
                let values = list.tree.iter().map(|value| value.head.clone()).collect();
                Some(DataType::Enum(Arc::new(Enumeration { name, values })))
            }
            TypeDefinition::Record(fields) => {
                let types: Vec<Option<DataType>> =
                    fields.iter().map(|(_, ty)| self.data_type(ty.as_ref()?, scope)).collect();
                self.check_members(
                    fields.iter().map(|(name, _)| (&name.value, name.span())),
                    item,
                    "field",
                )?;
                let names = fields.iter().map(|(name, _)| name.value.clone());
                let fields = names.zip(types).map(|(name, ty)| Some((name, ty?)));
                Some(DataType::Record(Arc::new(Record {
                    name,
                    fields: fields.collect::<Option<_>>()?,
                })))
            }
        }
    }

    /// There must be at least one, and no two may have one name.
    fn check_members<'m>(
        &mut self,
        members: impl Iterator<Item = (&'m String, Span)>,
        item: &TypeItem,
        kind: &str,
    ) -> Option<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        for (name, span) in members {
            if !seen.insert(name) {
                self.diagnostics.error(span, format!("the {kind} `{name}` is listed twice"));
            }
        }
        if seen.is_empty() {
            let message = format!("`{}` needs at least one {kind}", item.name.value);
            self.diagnostics.error(item.name.span(), message);
        }
        (!seen.is_empty()).then_some(())
    }
}

/// What a loop's variable or a quantifier's is bound to, for the value of `ty` with this number.
pub fn nth_binding(ty: &DataType, number: usize) -> Binding {
    let leaves = ty.nth(number);
    match ty {
        DataType::Scalar(Type::Int, _) => Binding::Number(Some(leaves[0][0])),
        _ => Binding::Value(Rc::new(KnownValue { ty: ty.clone(), leaves })),
    }
}

impl Compiler<'_> {
    pub fn data_type(&mut self, written: &TypeAst) -> Option<DataType> {
        let range = &written.range;
        let inner = |compiler: &mut Self, inner: &TypeAst| {
            crate::base::limits::deeper(|| compiler.data_type(inner)).map(Arc::new)
        };
        let ty = match &written.form {
            TypeForm::Named(name) => return self.type_named(&name.text, &name.range),
            TypeForm::Range(ends) => self.range_type(&ends[..])?,
            TypeForm::Array(dimension, element) => {
                let (index, element) = (self.index_type(dimension), inner(self, element));
                DataType::Array(Arc::new(index?), element?)
            }
            TypeForm::Queue(capacity, element) => {
                let (room, element) = (self.whole_number(&capacity[0]), inner(self, element));
                if capacity.len() > 1 || !(1..=MOST_ROUNDS as Word).contains(&room?) {
                    let message = format!("a queue has room for 1 to {MOST_ROUNDS} elements");
                    return self.fail(&capacity[0].range, message);
                }
                DataType::Queue(room? as usize, element?)
            }
            TypeForm::Set(member) => {
                let member = inner(self, member)?;
                if member.cardinality().is_none_or(|values| values > MOST_SET_MEMBERS) {
                    let message = format!(
                        "the members of a set need a type with at most {MOST_SET_MEMBERS} values, which `{member}` is not"
                    );
                    return self.fail(range, message);
                }
                DataType::Set(member)
            }
        };
        match excess(&ty) {
            Some(problem) => self.fail(range, problem),
            None => Some(ty),
        }
    }

    pub fn type_named(&mut self, name: &str, range: &Range) -> Option<DataType> {
        self.evaluator.note_type(name, self.text, range.start, self.scope);
        if let Some(found) = self.evaluator.named_type(name, self.scope) {
            return found;
        } else if name == "void" {
            return self.fail(range, "only the result of a function can be `void`");
        }
        let ConstantEvaluator { types, diagnostics, .. } = &mut *self.evaluator;
        let known = types.keys().map(String::as_str).chain(self.scope.type_names());
        let help = || match name {
            "queue" | "set" | "array" => {
                Some("these are written `queue[4] of T`, `set of T` and `array[4] of T`".to_owned())
            }
            _ => nearest(name, known.chain(BASIC_TYPES.iter().map(|basic| basic.0))),
        };
        let message = format!("unknown type `{name}`; a type is declared before its use");
        diagnostics.error_with_help(self.text.span_of(range), message, help);
        None
    }

    /// A constant, whatever the code around it may do.
    pub fn whole_number(&mut self, term: &CodeTerm) -> Option<Word> {
        let mut compiler =
            Compiler::new(self.data, self.evaluator, self.text, self.scope, Effect::Constant);
        let code = compiler.whole(term)?;
        compiler.converted(code, Type::Int)?.constant()
    }

    fn range_type(&mut self, ends: &[CodeTerm]) -> Option<DataType> {
        let [low, high] = [0, 1].map(|end| self.whole_number(&ends[end]));
        let (low, high) = (low?, high?);
        if low > high {
            let range = ends[0].range.start..ends[1].range.end;
            return self.fail(&range, format!("the range {low}..{high} is empty"));
        }
        Some(DataType::range(low, high))
    }

    fn index_type(&mut self, dimension: &[CodeTerm]) -> Option<DataType> {
        let [size] = dimension else { return self.range_type(dimension) };
        if let CodeForm::Name(name, selectors) = &size.form
            && selectors.is_empty()
            && let Some(index) = self.evaluator.named_type(&name.text, self.scope)
        {
            self.note_type(name);
            return match index? {
                index if index.ends().is_some() => Some(index),
                index => self.fail(
                    &size.range,
                    format!("an index is a range, an enum or a bool, and not `{index}`"),
                ),
            };
        }
        match self.whole_number(size)? {
            elements @ 1.. => Some(DataType::range(0, elements - 1)),
            _ => self.fail(&size.range, "an array has at least 1 element"),
        }
    }
}
