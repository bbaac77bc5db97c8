//! Instantiates `main` and all below it, and declares every name.

use std::sync::Arc;

use num_traits::ToPrimitive;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ast::{Module, ModuleItem, SmvForm, TermId, TypeSpec};
use super::literal::MOST_WORD_BITS;
use super::names::{Entity, Instance, InstanceId, ModuleFlattener, Referent, joined};
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::base::{Span, nearest};
use crate::model::program::{
    Domain, ExprId, ExprOp, Lifetime, PROCESS_SELECTOR, ProgramVariable, ProgramVariableId,
};
use crate::model::value::{ProgramValue, WordType};

/// How many variables, defines and other items the instances and arrays of one file may expand to.
const MOST_DECLARATIONS: usize = 1_000_000;
/// About what one takes, apart from its name.
const BYTES_PER_DECLARATION: usize = 200;
const MOST_MODULE_DEPTH: usize = 200;

struct Declarer<'f, 'a> {
    flattener: &'f mut ModuleFlattener<'a>,
    modules: FxHashMap<&'a str, &'a Module>,
    /// The modules that are being instantiated or inherited.
    enclosing: Vec<&'a str>,
    processes: Vec<String>,
    /// These wait until all instances and defines are known, since a type may use a define.
    variables: Vec<(TermId, Lifetime, &'a TypeSpec, InstanceId)>,
    /// `left.ack := …`, which declares a name in another instance.
    foreign_defines: Vec<(TermId, TermId, InstanceId)>,
    declarations: usize,
}

/// Returns, for each process, the condition that it runs; `None` if there is no usable `main`.
pub fn declare_all(flattener: &mut ModuleFlattener<'_>) -> Option<Vec<ExprId>> {
    let ast = flattener.ast;
    let mut modules = FxHashMap::default();
    for module in &ast.modules {
        if modules.insert(module.name.as_str(), module).is_some() {
            flattener
                .builder
                .diagnostics
                .error(module.span, format!("the module `{}` is declared twice", module.name));
        }
    }
    let first = ast.modules.first()?.span;
    let main = *modules
        .get("main")
        .or_else(|| flattener.builder.fail(first, "there is no `MODULE main`"))?;
    if let Some((_, span)) = main.parameters.first() {
        return flattener.builder.fail(*span, "`main` cannot have parameters");
    }
    let processes = vec!["main".to_owned()];
    let mut declarer = Declarer {
        flattener,
        modules,
        enclosing: Vec::new(),
        processes,
        variables: Vec::new(),
        foreign_defines: Vec::new(),
        declarations: 0,
    };
    let least = least_declarations(main, &declarer.modules, &mut FxHashMap::default())
        .saturating_sub(main.items.len() + 1);
    if least > MOST_DECLARATIONS {
        declarer.charge(least, main.span)?;
    }
    declarer.instantiate(main, String::new(), 0);
    for (name, body, home) in std::mem::take(&mut declarer.foreign_defines) {
        if let Some(full) = declarer.full_name(name, home) {
            declarer.add(full, Entity::Alias(body, home), ast.terms[name].span);
        }
    }
    let running = declarer.declare_selector(main.span);
    for (term, lifetime, spec, home) in std::mem::take(&mut declarer.variables) {
        let Some(name) = declarer.full_name(term, home) else { continue };
        let span = ast.terms[term].span;
        if declarer.variable(name.clone(), lifetime, spec, home, span).is_none() {
            declarer.flattener.entities.insert(name, Entity::Broken);
        }
    }
    (declarer.declarations <= MOST_DECLARATIONS).then_some(running)
}

/// A lower bound on the declarations in an instance of `module`, so that a model that is too large
/// is refused before it is expanded.
fn least_declarations<'a>(
    module: &'a Module,
    modules: &FxHashMap<&str, &'a Module>,
    known: &mut FxHashMap<&'a str, usize>,
) -> usize {
    if let Some(&count) = known.get(module.name.as_str()) {
        return count;
    }
    // A cycle is reported when it is instantiated.
    known.insert(&module.name, 0);
    let inner = module.items.iter().filter_map(|item| match item {
        ModuleItem::Isa(name, _)
        | ModuleItem::Variable(_, _, TypeSpec::Instance { module: name, .. }) => {
            modules.get(name.as_str())
        }
        _ => None,
    });
    let count = inner
        .map(|inner| deeper(|| least_declarations(inner, modules, known)))
        .fold(module.items.len() + 1, usize::saturating_add);
    known.insert(&module.name, count);
    count
}

impl<'a> Declarer<'_, 'a> {
    fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Option<T> {
        self.flattener.builder.fail(span, message)
    }

    fn charge(&mut self, count: usize, span: Span) -> Option<()> {
        let before = self.declarations;
        self.declarations = before.saturating_add(count);
        if (before..self.declarations).contains(&MOST_DECLARATIONS) {
            return self.fail(
                span,
                format!("the model expands to more than {MOST_DECLARATIONS} declarations"),
            );
        }
        (self.declarations <= MOST_DECLARATIONS).then_some(())
    }

    fn add(&mut self, name: String, entity: Entity, span: Span) {
        checkpoint(BYTES_PER_DECLARATION + 2 * name.len());
        if self.flattener.entities.insert(name.clone(), entity).is_some() {
            self.fail::<()>(span, format!("`{name}` is declared twice"));
        }
    }

    fn module(&mut self, name: &str, span: Span) -> Option<&'a Module> {
        if let Some(start) = self.enclosing.iter().position(|outer| *outer == name) {
            return self.fail(
                span,
                format!("a cycle of modules: {} -> {name}", self.enclosing[start..].join(" -> ")),
            );
        } else if self.enclosing.len() > MOST_MODULE_DEPTH {
            return self
                .fail(span, format!("modules are nested more than {MOST_MODULE_DEPTH} deep"));
        }
        let Some(&module) = self.modules.get(name) else {
            if matches!(name, "integer" | "real" | "clock") {
                return self.fail(span, format!("csmv does not support the infinite type `{name}`; give a range such as `0..100`"));
            }
            let help = || nearest(name, self.modules.keys().chain(&["boolean"]));
            self.flattener.builder.diagnostics.error_with_help(
                span,
                format!("unknown module or type `{name}`"),
                help,
            );
            return None;
        };
        self.charge(module.items.len() + 1, span).map(|()| module)
    }

    fn instantiate(&mut self, module: &'a Module, path: String, process: usize) {
        let id = InstanceId::from_index(self.flattener.instances.len());
        self.flattener.entities.entry(path.clone()).or_insert(Entity::Instance(id));
        self.flattener.instances.push(Instance { path, items: Vec::new(), process });
        self.include(module, id);
    }

    fn include(&mut self, module: &'a Module, instance: InstanceId) {
        self.enclosing.push(&module.name);
        for item in &module.items {
            self.flattener.instances[instance.index()].items.push(item);
            deeper(|| self.item(item, instance));
        }
        self.enclosing.pop();
    }

    fn has_member(&self, mut name: TermId) -> bool {
        let terms = &self.flattener.ast.terms;
        while matches!(terms[name].form, SmvForm::Subscript) {
            name = terms[name].operands[0];
        }
        matches!(terms[name].form, SmvForm::Member(_))
    }

    /// The name that a declaration in `home` declares. Before a dot may stand a parameter.
    fn full_name(&mut self, name: TermId, home: InstanceId) -> Option<String> {
        let term = &self.flattener.ast.terms[name];
        match (&term.form, &term.operands[..]) {
            (SmvForm::Name(name), _) => {
                Some(joined(&self.flattener.instances[home.index()].path, name))
            }
            (SmvForm::Member(field), &[owner]) => match self.flattener.base(owner, home)? {
                Referent::Named(owner) => Some(joined(&owner, field)),
                _ => self
                    .fail(term.span, "what stands before the dot is not an instance of a module"),
            },
            (SmvForm::Subscript, &[array, index])
                if let Some(index) = self.flattener.literal_name(index) =>
            {
                Some(format!("{}[{index}]", deeper(|| self.full_name(array, home))?))
            }
            _ => self.fail(term.span, "a declared name may have only numbers as indices"),
        }
    }

    fn item(&mut self, item: &'a ModuleItem, instance: InstanceId) -> Option<()> {
        let terms = &self.flattener.ast.terms;
        match item {
            ModuleItem::Isa(name, span) => {
                let module = self.module(name, *span)?;
                if !module.parameters.is_empty() {
                    return self.fail(
                        *span,
                        format!("`ISA` needs a module without parameters, and `{name}` has some"),
                    );
                }
                self.include(module, instance);
            }
            ModuleItem::Constant(name) => {
                self.flattener.add_symbol(self.flattener.literal_name(*name)?.into())
            }
            ModuleItem::Define(name, body) if self.has_member(*name) => {
                self.foreign_defines.push((*name, *body, instance))
            }
            ModuleItem::Define(name, body) => {
                let full = self.full_name(*name, instance)?;
                self.add(full, Entity::Alias(*body, instance), terms[*name].span);
            }
            ModuleItem::Variable(name, lifetime, spec) => {
                if !matches!(spec, TypeSpec::Instance { .. }) {
                    self.collect_symbols(spec);
                    self.variables.push((*name, *lifetime, spec, instance));
                    return Some(());
                }
                let (full, span) = (self.full_name(*name, instance)?, terms[*name].span);
                if self.instance(full.clone(), *lifetime, spec, instance, span).is_none() {
                    // Its members would all be reported as missing.
                    self.flattener.entities.insert(full, Entity::Broken);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn instance(
        &mut self,
        path: String,
        lifetime: Lifetime,
        spec: &'a TypeSpec,
        parent: InstanceId,
        name_span: Span,
    ) -> Option<()> {
        let TypeSpec::Instance { module, arguments, is_process, span } = spec else { return None };
        let module = self.module(module, *span)?;
        if lifetime != Lifetime::State {
            return self.fail(*span, "an instance of a module is declared under `VAR`");
        } else if arguments.len() != module.parameters.len() {
            return self.fail(
                *span,
                format!(
                    "`{}` has {} parameters, and is given {}",
                    module.name,
                    module.parameters.len(),
                    arguments.len()
                ),
            );
        } else if self.flattener.entities.contains_key(&path) {
            return self.fail(name_span, format!("`{path}` is declared twice"));
        }
        for ((parameter, span), &argument) in module.parameters.iter().zip(arguments) {
            self.add(joined(&path, parameter), Entity::Alias(argument, parent), *span);
        }
        let process = if *is_process {
            self.processes.len()
        } else {
            self.flattener.instances[parent.index()].process
        };
        self.processes.extend(is_process.then(|| path.clone()));
        self.instantiate(module, path, process);
        Some(())
    }

    fn symbol(&self, term: TermId) -> Option<Arc<str>> {
        let is_name =
            matches!(self.flattener.ast.terms[term].form, SmvForm::Name(_) | SmvForm::Member(_));
        self.flattener.literal_name(term).filter(|_| is_name).map(Arc::from)
    }

    fn collect_symbols(&mut self, mut spec: &TypeSpec) {
        while let TypeSpec::Array(_, element) = spec {
            spec = element;
        }
        if let TypeSpec::Listed(values) = spec {
            let symbols: Vec<Arc<str>> =
                values.iter().filter_map(|&value| self.symbol(value)).collect();
            symbols.into_iter().for_each(|symbol| self.flattener.add_symbol(symbol));
        }
    }

    fn add_variable(
        &mut self,
        name: String,
        domain: Domain,
        lifetime: Lifetime,
        span: Span,
    ) -> ExprId {
        let builder = &mut self.flattener.builder;
        let id = ProgramVariableId::from_index(builder.program.variables.len());
        builder.program.variables.push(ProgramVariable {
            name: name.clone(),
            domain,
            lifetime,
            always: None,
            init: None,
            next: Vec::new(),
        });
        let value = builder.variable(id, span);
        self.add(name, Entity::Value(value), span);
        value
    }

    /// With processes, an input picks the one that runs in each step; `main` is one of them.
    fn declare_selector(&mut self, span: Span) -> Vec<ExprId> {
        if self.processes.len() == 1 {
            return vec![self.flattener.builder.constant(ProgramValue::Truth(true), span)];
        }
        let names: Arc<[ProgramValue]> =
            self.processes.iter().map(|name| ProgramValue::Symbol(name.as_str().into())).collect();
        let selector = self.add_variable(
            PROCESS_SELECTOR.to_owned(),
            Domain::Listed(names.clone()),
            Lifetime::Input,
            span,
        );
        self.flattener.processes.extend(self.processes.iter().cloned());
        let ModuleFlattener { builder, instances, entities, .. } = &mut *self.flattener;
        let runs = |name: &ProgramValue| {
            let name = builder.constant(name.clone(), span);
            builder.operator("=", vec![selector, name], span)
        };
        let running: Vec<ExprId> = names.iter().filter_map(runs).collect();
        for instance in instances {
            entities
                .entry(joined(&instance.path, "running"))
                .or_insert(Entity::Value(running[instance.process]));
        }
        running
    }

    fn range(&mut self, term: TermId, home: InstanceId) -> Option<Domain> {
        let value = self.flattener.value(term, home)?;
        match &self.flattener.builder.program.exprs[value].op {
            ExprOp::Range(low, high) => Some(Domain::Range(low.clone(), high.clone())),
            _ => self.fail(
                self.flattener.span(term),
                "expected a type, such as `boolean`, `0..7`, `{a, b}` or `word[8]`",
            ),
        }
    }

    fn listed(&mut self, terms: &[TermId], home: InstanceId) -> Option<Domain> {
        let (mut values, mut seen) = (Vec::new(), FxHashSet::default());
        for &term in terms {
            let value = match self.symbol(term) {
                Some(symbol) => Some(ProgramValue::Symbol(symbol)),
                None => self
                    .flattener
                    .value(term, home)
                    .map(|value| self.flattener.builder.value_of(value).cloned())?,
            };
            match value {
                Some(value @ (ProgramValue::Symbol(_) | ProgramValue::Integer(_))) => {
                    values.extend(seen.insert(value.clone()).then_some(value))
                }
                _ => return self.fail(
                    self.flattener.span(term),
                    "an enumeration lists names and integers; for truth values there is `boolean`",
                ),
            }
        }
        Some(Domain::Listed(values.into()))
    }

    fn variable(
        &mut self,
        name: String,
        lifetime: Lifetime,
        spec: &TypeSpec,
        home: InstanceId,
        span: Span,
    ) -> Option<()> {
        let domain = match spec {
            TypeSpec::Boolean => Domain::Boolean,
            TypeSpec::Range(range) => self.range(*range, home)?,
            TypeSpec::Listed(values) => self.listed(values, home)?,
            TypeSpec::Word { is_signed, width } => {
                let (value, span) =
                    (self.flattener.value(*width, home)?, self.flattener.span(*width));
                Domain::Word(WordType {
                    is_signed: *is_signed,
                    width: self.flattener.builder.bit_count(value, 1..=MOST_WORD_BITS, span)?,
                })
            }
            TypeSpec::Instance { span, .. } => {
                return self
                    .fail(*span, "csmv does not support arrays of modules or of infinite types");
            }
            TypeSpec::Array(range, element) => {
                let indices = self.range(*range, home)?;
                let (low, count) = (
                    indices.value(0.into())?.number(),
                    indices.size().to_usize().unwrap_or(usize::MAX),
                );
                self.charge(count, span)?;
                self.add(name.clone(), Entity::Array(low.clone(), count), span);
                let names = (0..count).map(|at| format!("{name}[{}]", &low + at));
                if let TypeSpec::Listed(values) = &**element {
                    let shared = self.listed(values, home)?;
                    names.for_each(|element_name| {
                        _ = self.add_variable(element_name, shared.clone(), lifetime, span)
                    });
                    return Some(());
                }
                return names.into_iter().try_for_each(|element_name| {
                    deeper(|| self.variable(element_name, lifetime, element, home, span))
                });
            }
        };
        self.add_variable(name, domain, lifetime, span);
        Some(())
    }
}
