//! Resolves the names in a term, through instances, parameters, defines and arrays.

use std::sync::Arc;

use num_bigint::BigInt;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ast::{Ast, ModuleItem, SmvForm, TermId};
use super::typing::{NOT_EXHAUSTIVE, ProgramBuilder};
use crate::base::index::index_type;
use crate::base::limits::deeper;
use crate::base::{Span, nearest};
use crate::model::program::{ExprId, ExprOp};
use crate::model::value::ProgramValue;

/// How many expressions the instances of one file may expand to.
const MOST_EXPRESSIONS: usize = 5_000_000;

index_type!(InstanceId);

pub struct Instance<'a> {
    /// Its full name; empty for `main`.
    pub path: String,
    /// With those of the modules that it inherits by `ISA`.
    pub items: Vec<&'a ModuleItem>,
    /// 0 for `main`, and for all that no `process` encloses.
    pub process: usize,
}

#[derive(Clone)]
pub enum Entity {
    /// A variable, or `running`.
    Value(ExprId),
    /// The lowest index and the length. Each element is a separate entity, such as `a[0]`.
    Array(BigInt, usize),
    Instance(InstanceId),
    /// A define or a parameter: a term, and the instance in which it was written.
    Alias(TermId, InstanceId),
    /// Its declaration had a mistake.
    Broken,
}

/// What a name stands for.
#[derive(Clone)]
pub enum Referent {
    Named(String),
    Value(ExprId),
    /// An array that a define lists or an operator gives: its lowest index, and its elements.
    Listed(BigInt, Arc<[Referent]>),
    /// The option whose condition holds, for an index that is not constant.
    Chosen(Arc<[(ExprId, Referent)]>),
}

pub struct ModuleFlattener<'a> {
    pub ast: &'a Ast,
    pub builder: ProgramBuilder,
    pub instances: Vec<Instance<'a>>,
    /// By full name.
    pub entities: FxHashMap<String, Entity>,
    pub symbols: FxHashSet<Arc<str>>,
    /// The values of `_process_selector_`; empty if the model has no process.
    pub processes: FxHashSet<String>,
    has_dotted_symbols: bool,
    aliases: FxHashMap<String, Option<Referent>>,
    /// The aliases being resolved, each with its depth.
    resolving: FxHashMap<String, usize>,
    is_too_large: bool,
}

type Combine<'c> = dyn FnMut(&mut ProgramBuilder, Vec<ExprId>) -> Option<ExprId> + 'c;

pub fn joined(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

impl<'a> ModuleFlattener<'a> {
    pub fn new(ast: &'a Ast, builder: ProgramBuilder) -> Self {
        ModuleFlattener {
            ast,
            builder,
            instances: Vec::new(),
            entities: FxHashMap::default(),
            symbols: FxHashSet::default(),
            processes: FxHashSet::default(),
            has_dotted_symbols: false,
            aliases: FxHashMap::default(),
            resolving: FxHashMap::default(),
            is_too_large: false,
        }
    }

    pub fn span(&self, term: TermId) -> Span {
        self.ast.terms[term].span
    }

    /// A name with its members and constant indices, as it was written.
    pub fn literal_name(&self, term: TermId) -> Option<String> {
        let (form, operands) = (&self.ast.terms[term].form, &self.ast.terms[term].operands);
        deeper(|| match (form, &operands[..]) {
            (SmvForm::Name(name), _) => Some(name.clone()),
            (SmvForm::Constant(ProgramValue::Integer(index)), _) => Some(index.to_string()),
            (SmvForm::Operator("neg"), &[index]) => Some(format!("-{}", self.literal_name(index)?)),
            (SmvForm::Member(field), &[base]) => {
                Some(format!("{}.{field}", self.literal_name(base)?))
            }
            (SmvForm::Subscript, &[base, index]) => {
                Some(format!("{}[{}]", self.literal_name(base)?, self.literal_name(index)?))
            }
            _ => None,
        })
    }

    pub fn add_symbol(&mut self, symbol: Arc<str>) {
        self.has_dotted_symbols |= symbol.contains('.');
        self.symbols.insert(symbol);
    }

    /// An enumeration may list a name with a dot in it.
    fn dotted_symbol(&self, term: TermId) -> Option<String> {
        self.has_dotted_symbols
            .then(|| self.literal_name(term))?
            .filter(|name| self.symbols.contains(&**name))
    }

    pub fn value(&mut self, term: TermId, instance: InstanceId) -> Option<ExprId> {
        let referent = self.referent(term, instance)?;
        self.value_at(referent, self.span(term))
    }

    pub fn condition(&mut self, term: TermId, instance: InstanceId) -> Option<ExprId> {
        let value = self.value(term, instance)?;
        self.builder.condition(value, self.span(term))
    }

    /// Resolves every term even after one has failed, so that all errors are reported.
    fn values(&mut self, terms: &[TermId], instance: InstanceId) -> Option<Vec<ExprId>> {
        terms
            .iter()
            .map(|&term| self.value(term, instance))
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }

    pub fn referent(&mut self, term: TermId, instance: InstanceId) -> Option<Referent> {
        if self.builder.program.exprs.len() > MOST_EXPRESSIONS {
            if !std::mem::replace(&mut self.is_too_large, true) {
                self.builder.diagnostics.error(
                    self.span(term),
                    format!("the model expands to more than {MOST_EXPRESSIONS} expressions"),
                );
            }
            return None;
        }
        deeper(|| self.resolve(term, instance))
    }

    fn resolve(&mut self, id: TermId, instance: InstanceId) -> Option<Referent> {
        let term = &self.ast.terms[id];
        let span = term.span;
        let value = match (&term.form, &term.operands[..]) {
            (SmvForm::Name(name), _) => return self.name(name, instance, span),
            (SmvForm::Member(field), &[base]) => match self.dotted_symbol(id) {
                Some(symbol) => return self.name(&symbol, instance, span),
                None => return self.base(base, instance).and_then(|base| self.member(base, field, span)),
            },
            (SmvForm::Subscript, &[base, index]) => {
                let (base, index) = (self.base(base, instance), self.value(index, instance));
                return self.element(base?, index?, span);
            }
            (SmvForm::Array, elements) => return elements.iter().map(|&element| self.referent(element, instance)).collect::<Option<_>>().map(|elements| Referent::Listed(BigInt::ZERO, elements)),
            (SmvForm::Constant(value), _) => Some(self.builder.constant(value.clone(), span)),
            (SmvForm::Temporal(word, _), _) => {
                self.builder.fail(span, format!("`{word}` may stand only in a property, and there only under Boolean and temporal operators"))
            }
            (SmvForm::Case, arms) => {
                let conditions: Vec<Option<ExprId>> = arms.iter().step_by(2).map(|&term| self.condition(term, instance)).collect();
                let results: Vec<TermId> = arms.iter().skip(1).step_by(2).copied().collect();
                return self.elementwise(&results, instance, &mut |builder, values| {
                    let arms = conditions.iter().zip(values).flat_map(|(&condition, value)| [condition, Some(value)]);
                    builder.case(arms.collect::<Option<_>>()?, NOT_EXHAUSTIVE, span)
                });
            }
            (SmvForm::Operator("next"), operands) => {
                return self.elementwise(operands, instance, &mut |builder, values| builder.operator("next", values, span));
            }
            (&SmvForm::Operator(word @ ("=" | "!=")), operands) => {
                let mut comparisons = Vec::new();
                self.elementwise(operands, instance, &mut |builder, values| {
                    builder.operator(word, values, span).inspect(|&compared| comparisons.push(compared))
                })?;
                match comparisons[..] {
                    [only] => Some(only),
                    _ => self.builder.operator(if word == "=" { "&" } else { "|" }, comparisons, span),
                }
            }
            (form, operands) => {
                let operands = self.values(operands, instance)?;
                match form {
                    SmvForm::Operator(word) => self.builder.operator(word, operands, span),
                    SmvForm::Subscript => self.builder.slice(operands[0], [operands[1], operands[2]], span),
                    _ => self.builder.union(operands, span),
                }
            }
        };
        value.map(Referent::Value)
    }

    /// Applies `combine` to the values of `terms`, or, if they are arrays, at each index.
    fn elementwise(
        &mut self,
        terms: &[TermId],
        instance: InstanceId,
        combine: &mut Combine<'_>,
    ) -> Option<Referent> {
        let operand = |&term: &TermId| Some((self.referent(term, instance)?, self.span(term)));
        let operands: Vec<Option<(Referent, Span)>> = terms.iter().map(operand).collect();
        self.combined(operands.into_iter().collect::<Option<_>>()?, combine)
    }

    fn combined(
        &mut self,
        operands: Vec<(Referent, Span)>,
        combine: &mut Combine<'_>,
    ) -> Option<Referent> {
        let Some(indices) = self.indices(&operands[0].0) else {
            let values: Vec<Option<ExprId>> =
                operands.into_iter().map(|(operand, span)| self.value_at(operand, span)).collect();
            let values = values.into_iter().collect::<Option<_>>()?;
            return combine(&mut self.builder, values).map(Referent::Value);
        };
        let (low, high) = (&indices[0], &indices[indices.len() - 1]);
        if let Some(&(_, span)) =
            operands.iter().find(|other| self.indices(&other.0).as_ref() != Some(&indices))
        {
            return self.builder.fail(
                span,
                format!(
                    "this must be an array with the indices {low}..{high}, like the first operand"
                ),
            );
        }
        let element = |index: &BigInt| {
            let index = self.builder.constant(ProgramValue::Integer(index.clone()), operands[0].1);
            let at_index = |(array, span): &(Referent, Span)| {
                Some((self.element(array.clone(), index, *span)?, *span))
            };
            let elements = operands.iter().map(at_index).collect::<Option<_>>()?;
            deeper(|| self.combined(elements, combine))
        };
        Some(Referent::Listed(low.clone(), indices.iter().map(element).collect::<Option<_>>()?))
    }

    /// What stands before a dot or an index. `a[0]` may be declared without `a`.
    pub fn base(&mut self, term: TermId, instance: InstanceId) -> Option<Referent> {
        match &self.ast.terms[term].form {
            SmvForm::Name(name) if name != "self" => {
                self.follow(joined(&self.instances[instance.index()].path, name), self.span(term))
            }
            _ => self.referent(term, instance),
        }
    }

    fn name(&mut self, name: &str, instance: InstanceId, span: Span) -> Option<Referent> {
        let path = &self.instances[instance.index()].path;
        if name == "self" {
            return Some(Referent::Named(path.clone()));
        }
        let full = joined(path, name);
        match (self.symbols.get(name), self.entities.contains_key(&full)) {
            (Some(_), true) => self.builder.fail(
                span,
                format!(
                    "`{name}` is ambiguous: it is declared here and is also a symbolic constant"
                ),
            ),
            (Some(symbol), false) => Some(Referent::Value(
                self.builder.constant(ProgramValue::Symbol(symbol.clone()), span),
            )),
            (None, false) if name == "main" && self.processes.contains(name) => Some(
                Referent::Value(self.builder.constant(ProgramValue::Symbol(name.into()), span)),
            ),
            (None, _) => self.follow(full, span),
        }
    }

    /// The referent that a full name leads to, once defines and parameters are seen through.
    fn follow(&mut self, full: String, span: Span) -> Option<Referent> {
        let (term, home) = match self.entities.get(&full) {
            Some(&Entity::Alias(term, home)) => (term, home),
            Some(Entity::Broken) => return None,
            _ => return Some(Referent::Named(full)),
        };
        if let Some(known) = self.aliases.get(&full) {
            return known.clone();
        }
        if let Some(&start) = self.resolving.get(&full) {
            let mut cycle: Vec<(usize, &str)> = self
                .resolving
                .iter()
                .filter(|entry| *entry.1 >= start)
                .map(|(name, &depth)| (depth, name.as_str()))
                .collect();
            cycle.sort_unstable();
            let names: Vec<&str> = cycle.into_iter().map(|entry| entry.1).collect();
            return self
                .builder
                .fail(span, format!("a circular definition: {} -> {full}", names.join(" -> ")));
        }
        self.resolving.insert(full.clone(), self.resolving.len());
        let referent = self.referent(term, home);
        self.resolving.remove(&full);
        self.aliases.insert(full, referent.clone());
        referent
    }

    fn each_option(
        &mut self,
        options: Arc<[(ExprId, Referent)]>,
        mut step: impl FnMut(&mut Self, Referent) -> Option<Referent>,
    ) -> Option<Referent> {
        options
            .iter()
            .cloned()
            .map(|(condition, option)| Some((condition, step(self, option)?)))
            .collect::<Option<_>>()
            .map(Referent::Chosen)
    }

    fn member(&mut self, base: Referent, field: &str, span: Span) -> Option<Referent> {
        match base {
            Referent::Named(path) => self.follow(joined(&path, field), span),
            Referent::Chosen(options) => {
                self.each_option(options, |flattener, option| flattener.member(option, field, span))
            }
            _ => self
                .builder
                .fail(span, format!("only an instance of a module has a member such as `{field}`")),
        }
    }

    /// The indices of an array.
    pub fn indices(&self, referent: &Referent) -> Option<Vec<BigInt>> {
        let (low, count) = match referent {
            Referent::Named(name)
                if let Some(Entity::Array(low, count)) = self.entities.get(name) =>
            {
                (low.clone(), *count)
            }
            Referent::Listed(low, elements) => (low.clone(), elements.len()),
            Referent::Chosen(options) => return self.indices(&options[0].1),
            _ => return None,
        };
        Some((0..count).map(|offset| &low + offset).collect())
    }

    pub fn element(&mut self, base: Referent, index: ExprId, span: Span) -> Option<Referent> {
        let fixed = self
            .builder
            .value_of(index)
            .filter(|value| matches!(value, ProgramValue::Integer(_) | ProgramValue::Word(..)))
            .map(ProgramValue::number);
        match (base, fixed) {
            (Referent::Chosen(options), _) => self.each_option(options, |flattener, option| flattener.element(option, index, span)),
            (Referent::Named(name), Some(fixed)) => match self.entities.get(&name) {
                Some(Entity::Array(low, count)) if fixed < *low || fixed >= low + count => {
                    self.builder.fail(span, format!("the index {fixed} is outside {low}..{} of `{name}`", low + count - 1))
                }
                Some(Entity::Value(_)) => self.builder.fail(span, format!("`{name}` is not an array; a bit of a word is selected by `[{fixed}:{fixed}]`")),
                _ => self.follow(format!("{name}[{fixed}]"), span),
            },
            (Referent::Listed(low, elements), Some(fixed)) => match usize::try_from(&fixed - &low).ok().filter(|&at| at < elements.len()) {
                Some(at) => Some(elements[at].clone()),
                None => self.builder.fail(span, format!("the index {fixed} is outside {low}..{}", &low + elements.len() - 1)),
            },
            (base, _) => {
                let indices = self.indices(&base).or_else(|| self.builder.fail(span, "this is not an array"))?;
                let index = self.builder.operator("toint", vec![index], span)?;
                let option = |at: BigInt| {
                    let at = self.builder.constant(ProgramValue::Integer(at), span);
                    Some((self.builder.operator("=", vec![index, at], span)?, self.element(base.clone(), at, span)?))
                };
                indices.into_iter().map(option).collect::<Option<_>>().map(Referent::Chosen)
            }
        }
    }

    pub fn value_at(&mut self, referent: Referent, span: Span) -> Option<ExprId> {
        let name = match referent {
            Referent::Value(value) => return Some(value),
            Referent::Listed(..) => {
                return self.builder.fail(span, "this is an array; it needs an index");
            }
            Referent::Chosen(options) => {
                let arms = options
                    .iter()
                    .cloned()
                    .map(|(condition, option)| Some([condition, self.value_at(option, span)?]));
                let arms: Vec<[ExprId; 2]> = arms.collect::<Option<_>>()?;
                return self.builder.case(
                    arms.into_flattened(),
                    "this index is outside its array",
                    span,
                );
            }
            Referent::Named(name) => name,
        };
        match self.entities.get(&name) {
            Some(Entity::Value(value)) => return Some(*value),
            Some(Entity::Array(..)) => {
                return self.builder.fail(span, format!("`{name}` is an array; it needs an index"));
            }
            Some(_) if self.processes.contains(&name) => {
                return Some(self.builder.constant(ProgramValue::Symbol(name.into()), span));
            }
            Some(_) => {
                return self
                    .builder
                    .fail(span, format!("`{name}` is an instance of a module, not a value"));
            }
            None => {}
        }
        let help = || match name.rsplit('.').next().and_then(|last| last.split_once('-')) {
            Some((left, right))
                if self
                    .entities
                    .contains_key(name.trim_end_matches(right).trim_end_matches('-')) =>
            {
                Some(format!("`-` can be part of a name; to subtract, write `{left} - {right}`"))
            }
            _ => {
                let mut known: Vec<&str> = self
                    .entities
                    .keys()
                    .map(String::as_str)
                    .chain(self.symbols.iter().map(|symbol| &**symbol))
                    .collect();
                known.sort_unstable();
                nearest(&name, known)
            }
        };
        self.builder.diagnostics.error_with_help(span, format!("`{name}` is not declared"), help);
        None
    }

    /// The variable that `referent` is, if it is one.
    pub fn variable_at(
        &mut self,
        referent: Referent,
        span: Span,
    ) -> Option<crate::model::program::ProgramVariableId> {
        let value = self.value_at(referent, span)?;
        match self.builder.program.exprs[value].op {
            ExprOp::Variable(id) => Some(id),
            _ => self
                .builder
                .fail(span, "only a variable can be assigned, and only at a constant index"),
        }
    }
}
