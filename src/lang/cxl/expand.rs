//! Unrolls includes, loops, tests and instances into a flat list of declarations.
//!
//! It walks the project twice. The first walk only finds the templates, so that an instance may
//! come before its template.
//!
//! Every element is charged to a budget before it is made. A loop or an instance is also refused up
//! front if a lower bound on its size exceeds what is left, so a huge parameter fails at once.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{CodeTables, Compiler, Effect};
use super::declare::Declarations;
use super::files::{ProjectFile, ProjectFiles};
use super::items::{BoundValue, CxlDocument, Item, Parsed, Template, WithText};
use super::scope::{Argument, Binding, ConstantEvaluator, Scope};
use super::types::nth_binding;
use crate::base::cancellation::checkpoint;
use crate::base::{FileId, Span, nearest};
use crate::lang::symbols::{Pass, SymbolKind};
use crate::lang::syntax::code::{CodeTerm, Number, Selection, TypeForm, parse_term};
use crate::lang::syntax::{Constant, Name, parse_constant, parse_formula};
use crate::lang::xml::Text;
use crate::model::code::{Type, real};

/// How many elements the loops and instances of one project may expand to.
const MOST_ELEMENTS: u64 = 2_000_000;
/// How deep includes and instances may nest.
const MOST_DEPTH: usize = 100;
/// About what a declared element takes, in the declarations and then in the model.
const BYTES_PER_ELEMENT: usize = 400;

pub struct ProjectExpander<'a> {
    pub files: &'a mut ProjectFiles,
    pub evaluator: ConstantEvaluator,
    pub declarations: Declarations,
    pub templates: BTreeMap<String, (Rc<Template>, Scope)>,
    /// Every bound value, by its parameter's name.
    pub arguments: Vec<(String, Rc<Argument>)>,
    /// Whether an error has kept a part from being expanded, so that its names are missing.
    pub is_incomplete: bool,
    defines: &'a [(String, Number)],
    only_templates: bool,
    included: FxHashSet<FileId>,
    including: Vec<FileId>,
    instantiating: Vec<String>,
    instances: FxHashSet<String>,
    /// The templates that have an instance, by the places of their names.
    instantiated: FxHashSet<Span>,
    binds: Vec<(Text, Rc<Argument>)>,
    /// Loops, machines and instances around the present item; inside one a parameter is local.
    enclosures: usize,
    elements_left: u64,
    least_by_template: FxHashMap<String, u64>,
    /// The main file's settings, which those of an included file are compared with.
    settings: [Option<String>; 3],
}

impl<'a> ProjectExpander<'a> {
    pub fn new(
        files: &'a mut ProjectFiles,
        evaluator: ConstantEvaluator,
        defines: &'a [(String, Number)],
    ) -> Self {
        ProjectExpander {
            files,
            evaluator,
            declarations: Declarations::default(),
            templates: BTreeMap::new(),
            arguments: Vec::new(),
            is_incomplete: false,
            defines,
            only_templates: true,
            included: FxHashSet::default(),
            including: Vec::new(),
            instantiating: Vec::new(),
            instances: FxHashSet::default(),
            instantiated: FxHashSet::default(),
            binds: Vec::new(),
            enclosures: 0,
            elements_left: MOST_ELEMENTS,
            least_by_template: FxHashMap::default(),
            settings: Default::default(),
        }
    }

    /// The first walk, which also finds the parameters.
    pub fn find_templates(&mut self, root: &ProjectFile) {
        self.settings = root.document.settings();
        self.file(root, &mut Scope::default());
    }

    pub fn declare_all(&mut self, root: &ProjectFile) {
        if self.elements_left > 0 {
            (self.only_templates, self.elements_left) = (false, MOST_ELEMENTS);
            self.included.clear();
            self.evaluator.parameters.clear();
            self.evaluator.types.clear();
            self.evaluator.enum_values.clear();
            self.file(root, &mut Scope::default());
            self.explore_templates();
        }
    }

    /// For the symbol table, expands each template that has no instance, with a number for each
    /// of its parameters.
    fn explore_templates(&mut self) {
        const STAND_IN: &str = "2";
        for (name, (template, home)) in self.templates.clone() {
            if self.instantiated.contains(&template.name.span()) || !self.evaluator.explores() {
                continue;
            }
            let instance = format!("({})", name.replace('.', " "));
            let mut scope = home.inside(&instance, &Scope::default());
            for (param, span) in &template.params {
                let (number, guard, code) =
                    (parse_constant(STAND_IN), parse_formula(STAND_IN), parse_term(STAND_IN));
                let value = WithText {
                    text: Text::at(STAND_IN, *span),
                    tree: BoundValue { number, guard, code },
                };
                let argument = Rc::new(Argument::new(Rc::new(value), Scope::default()));
                scope = scope.with_definition(param, Binding::Argument(argument), Some(*span));
            }
            self.expand_template(&template, &instance, scope);
        }
    }

    fn expand_template(&mut self, template: &Template, instance: &str, scope: Scope) {
        self.evaluator.record(|symbols| symbols.add_prefix(template.name.span(), instance));
        self.instantiated.insert(template.name.span());
        self.instantiating.push(template.name.value.clone());
        self.enclosed(&template.body, scope);
        self.instantiating.pop();
    }

    fn fail(&mut self, span: Span, message: String) {
        self.is_incomplete = true;
        self.evaluator.diagnostics.error(span, message);
    }

    fn number(&mut self, constant: &Parsed<Constant>, scope: &Scope) -> Option<i64> {
        let value = self.evaluator.number(&constant.tree, &constant.text, scope);
        self.is_incomplete |= value.is_none();
        value
    }

    /// Takes `elements` from the budget. Returns false, with one error, once the budget is spent.
    fn charge(&mut self, elements: u64, span: Span) -> bool {
        if self.elements_left > 0 && elements >= self.elements_left {
            self.fail(span, format!("the project expands to more than {MOST_ELEMENTS} elements"));
        }
        self.elements_left = self.elements_left.saturating_sub(elements);
        self.elements_left > 0
    }

    /// A lower bound on the elements that the machines and instances among `items` expand to.
    fn least_cost(&mut self, items: &[Item]) -> u64 {
        let cost = |item: &Item| match item {
            _ if self.only_templates => 0,
            Item::Machine { body, .. } => body.len() as u64,
            Item::Instance { template, .. } => self.least_cost_of(&template.value),
            _ => 0,
        };
        items.iter().map(cost).fold(0, u64::saturating_add)
    }

    fn least_cost_of(&mut self, name: &str) -> u64 {
        if let Some(&known) = self.least_by_template.get(name) {
            return known;
        }
        let Some((template, _)) = self.templates.get(name).cloned() else { return 0 };
        // A cycle is reported when it is expanded.
        self.least_by_template.insert(name.to_owned(), 0);
        let within = crate::base::limits::deeper(|| self.least_cost(&template.body));
        let cost = within.saturating_add(template.body.len() as u64);
        self.least_by_template.insert(name.to_owned(), cost);
        cost
    }

    /// Whether `elements` would fit in the budget. It takes nothing if they do.
    fn has_room_for(&mut self, elements: u64, span: Span) -> bool {
        elements < self.elements_left || self.charge(elements, span)
    }

    fn file(&mut self, file: &ProjectFile, scope: &mut Scope) {
        if self.included.insert(file.id) {
            self.including.push(file.id);
            self.items(&file.document.items, scope);
            self.including.pop();
        }
    }

    fn enclosed(&mut self, items: &[Item], mut scope: Scope) {
        self.enclosures += 1;
        self.items(items, &mut scope);
        self.enclosures -= 1;
    }

    fn items(&mut self, items: &[Item], scope: &mut Scope) {
        for item in items {
            let declares = !self.only_templates
                && !matches!(item, Item::For { .. } | Item::If { .. } | Item::Param { .. });
            checkpoint(if declares { BYTES_PER_ELEMENT } else { 0 });
            crate::base::limits::deeper(|| self.item(item, scope));
        }
    }

    fn item(&mut self, item: &Item, scope: &mut Scope) {
        match item {
            Item::Include(href) => self.include(href, scope),
            Item::Param { name, value } => self.param(name, value.as_ref(), scope),
            Item::For { var, bounds, body } => self.repeat(var, bounds, body, scope),
            Item::Select { selections, body } => {
                self.select(&selections.tree, &selections.text, body, scope)
            }
            Item::If { test, body, otherwise } => {
                let value = self.number(test, scope);
                let [chosen, other] =
                    if value != Some(0) { [body, otherwise] } else { [otherwise, body] };
                let explores = (value.is_none() || !other.is_empty()) && self.evaluator.explores();
                let takes_chosen = match self.evaluator.pass() {
                    Pass::AsWritten => value.is_some(),
                    pass => pass == Pass::BothBranches,
                };
                for (branch, is_taken) in [(chosen, takes_chosen), (other, explores)] {
                    if is_taken && self.charge(branch.len() as u64, test.text.span()) {
                        self.items(branch, scope);
                    }
                }
            }
            Item::Type(item) => self.evaluator.declare_type(item, scope, self.enclosures > 0),
            Item::Template(template) if self.only_templates => {
                let name = &template.name;
                self.evaluator.note_global(SymbolKind::Template, name, None::<&str>);
                for (param, span) in &template.params {
                    self.evaluator.record(|symbols| {
                        _ = symbols.define(SymbolKind::TemplateParameter, *span, param)
                    });
                }
                if self
                    .templates
                    .insert(name.value.clone(), (template.clone(), scope.clone()))
                    .is_some()
                {
                    self.evaluator.diagnostics.error(
                        name.span(),
                        format!("the template `{}` is declared twice", name.value),
                    );
                }
            }
            _ if self.only_templates => {}
            Item::Instance { template, name, body } => self.instance(template, name, body, scope),
            Item::Bind { name, value } => {
                self.binds
                    .push((name.clone(), Rc::new(Argument::new(value.clone(), scope.clone()))));
            }
            Item::Machine { name, initial, must_move, body } => {
                if self.charge(body.len() as u64, name.text.span()) {
                    self.declarations.begin_machine(&mut self.evaluator, name, *must_move, scope);
                    let machines = &self.declarations.model.machines;
                    self.enclosed(body, scope.in_machine(&machines[machines.len() - 1].name));
                    let is_incomplete = self.is_incomplete && self.evaluator.symbols.is_none();
                    self.declarations.end_machine(
                        &mut self.evaluator,
                        name,
                        initial.as_ref(),
                        scope,
                        is_incomplete,
                    );
                }
            }
            _ => self.declarations.declare(&mut self.evaluator, item, scope),
        }
    }

    fn include(&mut self, href: &Text, scope: &mut Scope) {
        let Some(file) = self.files.include(href, &mut self.evaluator.diagnostics) else {
            self.is_incomplete = true;
            return;
        };
        if let Some(start) = self.including.iter().position(|&id| id == file.id) {
            let cycle = self.including[start..].iter().chain([&file.id]);
            let names: Vec<&str> = cycle.map(|&id| self.files.sources.name(id)).collect();
            self.evaluator
                .diagnostics
                .error(href.span(), format!("a cycle of includes: {}", names.join(" -> ")));
        } else if self.including.len() >= MOST_DEPTH {
            self.fail(href.span(), format!("includes are nested more than {MOST_DEPTH} deep"));
        } else {
            self.warn_of_ignored_settings(&file.document, href);
            self.file(&file, scope);
        }
    }

    fn warn_of_ignored_settings(&mut self, included: &CxlDocument, href: &Text) {
        let stated = included
            .settings()
            .into_iter()
            .zip(&self.settings)
            .filter(|(setting, root)| setting != *root);
        let ignored: Vec<String> = stated.filter_map(|(setting, _)| setting).collect();
        if !ignored.is_empty() {
            let message = format!(
                "that file says {}, and only the main file's settings count",
                ignored.join(" and ")
            );
            self.evaluator.diagnostics.warning(href.span(), message);
        }
    }

    fn param(&mut self, name: &Text, value: Option<&Parsed<CodeTerm>>, scope: &mut Scope) {
        self.evaluator.has_rounded = false;
        let code = value.and_then(|value| {
            CodeTables::default().constant(&mut self.evaluator, value, scope, None)
        });
        let value = code.and_then(|code| {
            Some(if code.ty == Type::Real {
                Number::Real(real(code.constant()?))
            } else {
                Number::Int(code.constant()?)
            })
        });
        self.is_incomplete |= value.is_none();
        let is_overridden =
            self.enclosures == 0 && self.defines.iter().any(|define| define.0 == name.value);
        if let Some(Number::Int(value)) =
            value.filter(|_| self.evaluator.has_rounded && !is_overridden)
        {
            self.evaluator.rounded_parameters.insert((name.value.clone(), value));
        }
        let is_repeated = if self.enclosures > 0 {
            let is_repeated = scope.find(&name.value).is_some();
            let binding = match value {
                Some(Number::Real(value)) => Binding::Real(value),
                Some(Number::Int(value)) => Binding::Number(Some(value)),
                None => Binding::Number(None),
            };
            *scope = self.evaluator.bind(
                scope,
                SymbolKind::Parameter,
                &name.value,
                name.span(),
                binding,
            );
            is_repeated
        } else {
            let given = self.defines.iter().rev().find(|define| define.0 == name.value);
            let value = match (given.map(|define| define.1), value) {
                (Some(Number::Int(given)), Some(Number::Real(_))) => {
                    Some(Number::Real(given as f64))
                }
                (Some(Number::Real(given)), Some(Number::Int(_))) => {
                    self.fail(name.span(), format!("`{}` is a whole number, so it cannot be set to {given}; declare it as `1.0` if it is a real", name.value));
                    None
                }
                (given, declared) => given.or(declared),
            };
            self.evaluator.note_global(SymbolKind::Parameter, name, value);
            self.evaluator.parameters.insert(name.value.clone(), value).is_some()
        };
        if is_repeated {
            self.evaluator
                .diagnostics
                .error(name.span(), format!("the parameter `{}` is declared twice", name.value));
        }
    }

    fn repeat(&mut self, var: &Text, bounds: &[Parsed<Constant>; 2], body: &[Item], scope: &Scope) {
        self.refuse_shadowing(&var.value, var.span(), scope);
        let ends = bounds.each_ref().map(|bound| self.number(bound, scope));
        let Some([from, to]) = self.evaluator.rounds(ends) else { return };
        let rounds = if to < from { 0 } else { to.abs_diff(from).saturating_add(1) };
        if self.has_room_for_rounds(rounds, body, bounds[1].text.span()) {
            for value in from..=to {
                if self.elements_left == 0 {
                    break;
                }
                self.enclosed(
                    body,
                    self.in_round(scope, &var.value, var.span(), Binding::Number(Some(value))),
                );
            }
        }
    }

    fn in_round(&self, scope: &Scope, var: &str, span: Span, value: Binding) -> Scope {
        self.evaluator.bind(scope, SymbolKind::LoopVariable, var, span, value)
    }

    fn refuse_shadowing(&mut self, var: &str, span: Span, scope: &Scope) {
        if scope.find(var).is_some() {
            let message =
                format!("`{var}` already names an enclosing loop's variable or a parameter");
            self.evaluator.diagnostics.error(span, message);
        }
    }

    fn has_room_for_rounds(&mut self, rounds: u64, body: &[Item], span: Span) -> bool {
        let least = self.least_cost(body);
        self.charge(rounds.saturating_mul(body.len().max(1) as u64), span)
            && self.has_room_for(rounds.saturating_mul(least), span)
    }

    fn select(&mut self, selections: &[Selection], text: &Text, body: &[Item], scope: &Scope) {
        let Some(((var, domain), inner)) = selections.split_first() else {
            return self.enclosed(body, scope.clone());
        };
        let (span, mut tables) = (text.span_of(&domain.range), CodeTables::default());
        self.refuse_shadowing(&var.text, text.span_of(&var.range), scope);
        let mut compiler =
            Compiler::new(&mut tables, &mut self.evaluator, text, scope, Effect::Constant);
        // An empty range is no type, but a loop may run over it.
        let is_empty = matches!(&domain.form, TypeForm::Range(ends)
            if matches!(ends.each_ref().map(|end| compiler.whole_number(end)), [Some(low), Some(high)] if high < low));
        let place = text.span_of(&var.range);
        let Some(ty) = (!is_empty).then(|| compiler.data_type(domain)).flatten() else {
            self.is_incomplete |= !is_empty && !matches!(body, [Item::Edge(_)]);
            if self.evaluator.explores() {
                let scope = self.in_round(scope, &var.text, place, Binding::Number(Some(0)));
                crate::base::limits::deeper(|| self.select(inner, text, body, &scope));
            }
            return;
        };
        let Some(values) = ty.cardinality() else {
            return self.fail(span, format!("the values of `{ty}` cannot be listed"));
        };
        if self.has_room_for_rounds(values as u64, body, span) {
            for number in 0..values {
                if self.elements_left == 0 {
                    break;
                }
                let scope = self.in_round(scope, &var.text, place, nth_binding(&ty, number));
                crate::base::limits::deeper(|| self.select(inner, text, body, &scope));
            }
        }
    }

    fn instance(&mut self, wanted: &Text, name: &Parsed<Name>, body: &[Item], site: &Scope) {
        let Some((template, home)) = self.templates.get(&wanted.value).cloned() else {
            self.is_incomplete = true;
            let help = || nearest(&wanted.value, self.templates.keys());
            return self.evaluator.diagnostics.error_with_help(
                wanted.span(),
                format!("unknown template `{}`", wanted.value),
                help,
            );
        };
        self.evaluator.note_global_use(SymbolKind::Template, &wanted.value, wanted, 0);
        if let Some(start) = self.instantiating.iter().position(|outer| *outer == wanted.value) {
            let cycle = self.instantiating[start..].join(" -> ");
            return self
                .fail(wanted.span(), format!("a cycle of templates: {cycle} -> {}", wanted.value));
        } else if self.instantiating.len() >= MOST_DEPTH {
            return self
                .fail(wanted.span(), format!("instances are nested more than {MOST_DEPTH} deep"));
        }
        let Some(full_name) = self.evaluator.declared_name(SymbolKind::Instance, name, site) else {
            return;
        };
        // While exploring, both branches of a test may declare it.
        if !self.instances.insert(full_name.clone()) && self.evaluator.pass() == Pass::AsWritten {
            return self
                .fail(name.text.span(), format!("the instance `{full_name}` is declared twice"));
        }
        let least = self.least_cost_of(&wanted.value);
        if !self.has_room_for(least, wanted.span())
            || !self.charge((body.len() + template.body.len()) as u64, wanted.span())
        {
            return;
        }
        self.enclosed(body, site.clone());
        if let Some(scope) = self.bind(&template, wanted.span(), home.inside(&full_name, site)) {
            self.expand_template(&template, &full_name, scope);
        }
    }

    /// Adds the binds just read to `scope`, if there is one for each parameter.
    fn bind(&mut self, template: &Template, instance: Span, mut scope: Scope) -> Option<Scope> {
        let mut missing = template.params.clone();
        for (name, argument) in std::mem::take(&mut self.binds) {
            let param = template.params.iter().find(|param| param.0 == name.value);
            if let Some(&(_, span)) = param {
                self.evaluator.record(|symbols| symbols.link(name.span(), &name.value, span));
            }
            if let Some(position) = missing.iter().position(|param| param.0 == name.value) {
                let ((_, span), binding) =
                    (missing.remove(position), Binding::Argument(argument.clone()));
                scope = self.evaluator.bind(
                    &scope,
                    SymbolKind::TemplateParameter,
                    &name.value,
                    span,
                    binding,
                );
                self.arguments.push((name.value, argument));
            } else if param.is_some() {
                self.evaluator
                    .diagnostics
                    .error(name.span(), format!("`{}` is bound twice", name.value));
            } else {
                let message = format!(
                    "the template `{}` has no parameter `{}`",
                    template.name.value, name.value
                );
                self.evaluator.diagnostics.error_with_help(name.span(), message, || {
                    nearest(&name.value, template.params.iter().map(|param| &param.0))
                });
            }
        }
        let missing: Vec<String> = missing.into_iter().map(|param| param.0).collect();
        if !missing.is_empty() {
            self.fail(
                instance,
                format!("this instance needs a value for `{}`", missing.join("`, `")),
            );
        }
        missing.is_empty().then_some(scope)
    }
}
