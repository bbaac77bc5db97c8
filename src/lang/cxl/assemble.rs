//! Completes a model: resolves its data, assumptions and properties against its declarations.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::clocks::{add_time, declare_clocks};
use super::declare::Declarations;
use super::edges::{EdgeAssembler, expand_else_guards};
use super::exclusion::at_most_one;
use super::invariants::Invariants;
use super::items::{Parsed, PropertyBody, PropertyItem, WithText};
use super::past::with_fewer_quantifiers;
use super::resolve::Resolver;
use super::scope::{Argument, ConstantEvaluator, Scope};
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::{Constant, FormulaAst, Name, Requirement};
use crate::model::{
    Assumption, Atom, FairConstraint, Fairness, Formula, NO_DEADLOCK, NO_FAULT, NO_TIME_LOCK,
    Network, Operator, Property, Verdict, no_deadlock,
};

struct Assembler<'a> {
    declarations: &'a Declarations,
    resolver: Resolver<'a>,
    fairness: Fairness,
}

/// `given` formulas, if there are any, take the place of the file's properties.
pub fn assemble(
    declarations: &Declarations,
    evaluator: &mut ConstantEvaluator,
    arguments: &[(String, Rc<Argument>)],
    fairness: Fairness,
    given: Option<&[PropertyItem]>,
) -> Network {
    let mut model = declarations.model.clone();
    let mut assembler =
        Assembler { declarations, resolver: Resolver::new(declarations, evaluator), fairness };
    let Resolver { data, evaluator, .. } = &mut assembler.resolver;
    declarations.functions.iter().for_each(|(definitions, scope, owner)| {
        data.declare_functions(evaluator, definitions, scope, *owner)
    });
    declarations.variables.iter().for_each(|(variable, scope, owner)| {
        _ = data.declare_variable(evaluator, variable, scope, *owner)
    });
    assembler.resolver.declare_typed_inputs();
    let Resolver { data, evaluator, .. } = &mut assembler.resolver;
    declare_clocks(data, evaluator, declarations);
    data.compile_functions(evaluator);
    declarations.check_edge_names(&data.extension.variables, &mut evaluator.diagnostics);
    assembler.resolver.add_nodes_and_sources(declarations, &mut model);
    assembler.resolver.add_distributions();
    assembler.resolver.add_measures(declarations);
    let mut invariants = Invariants::resolve(&mut assembler.resolver, declarations);
    let elses = EdgeAssembler { declarations, resolver: &mut assembler.resolver }
        .add_edges(&mut model, &mut invariants);
    let resolver = &mut assembler.resolver;
    for (guard, scope) in &declarations.assumptions {
        model
            .assumptions
            .push(Assumption { guard: resolver.guard(guard, scope), span: guard.text.span() });
    }
    for (guard, condition, scope) in &declarations.constraints {
        let condition = condition
            .as_ref()
            .map_or(Formula::constant(true), |condition| resolver.guard(condition, scope));
        model.constraints.push(FairConstraint {
            condition,
            guard: resolver.guard(guard, scope),
            span: guard.text.span(),
        });
    }
    let written = declarations.properties.iter().map(|(item, scope)| (&**item, scope));
    model.properties = assembler
        .no_deadlock()
        .into_iter()
        .chain(assembler.properties(written, "property"))
        .collect();
    model.distances = assembler.resolver.distances(&declarations.computes, &model.properties);
    if let Some(given) = given {
        model.distances.clear();
        let root = Scope::default();
        model.properties = assembler.properties(given.iter().map(|item| (item, &root)), "formula");
    }
    arguments.iter().for_each(|(_, argument)| assembler.resolver.evaluator.note_argument(argument));
    for (word, argument) in arguments.iter().filter(|(_, argument)| !argument.is_used.get()) {
        assembler.resolver.check_unused(word, argument);
    }
    model.phases = super::phases::resolve(declarations, &mut assembler.resolver);
    declarations
        .progress
        .iter()
        .for_each(|measure| assembler.resolver.add_progress(measure, &model));
    model.extension = assembler.resolver.data.extension;
    expand_else_guards(&mut model, elses);
    add_time(&mut model, declarations, invariants, &mut assembler.resolver.evaluator.diagnostics);
    model
}

/// Whether it tests the state outside all temporal operators, which is seldom meant.
fn lacks_an_always(formula: &Formula<Atom>) -> bool {
    fn tests_the_state(formula: &Formula<Atom>) -> bool {
        match formula {
            Formula::Atom(_) => true,
            Formula::Apply(operator, operands) => {
                (operator.is_boolean() || *operator == Operator::AllPaths)
                    && operands.iter().any(tests_the_state)
            }
        }
    }
    tests_the_state(formula) && !formula.atoms().any(|atom| *atom == Atom::Initial)
}

impl Assembler<'_> {
    fn no_deadlock(&self) -> Option<Property<Atom>> {
        let settings = self.declarations.deadlock.as_ref();
        settings.is_none_or(|settings| settings.is_checked).then(|| Property {
            description: settings.and_then(|settings| settings.description.clone()),
            fairness: self.fairness,
            expected: settings.map_or(Verdict::Holds, |settings| settings.expected),
            ..no_deadlock()
        })
    }

    /// A property without a name is called `stem-1`, `stem-2`, … by its position.
    fn properties<'i>(
        &mut self,
        items: impl Iterator<Item = (&'i PropertyItem, &'i Scope)>,
        stem: &str,
    ) -> Vec<Property<Atom>> {
        let mut names: FxHashSet<String> =
            [NO_DEADLOCK, NO_FAULT].map(str::to_owned).into_iter().collect();
        let mut nodes = self.declarations.nodes_with_code.iter();
        names.extend(nodes.any(|node| node.2.invariant.is_some()).then(|| NO_TIME_LOCK.to_owned()));
        let property = |(position, (item, scope)): (usize, (&PropertyItem, &Scope))| {
            let mut sentence = None;
            let ((formula, text), span) = match &item.body {
                PropertyBody::Require(written, within, span) => {
                    let (formula, text, in_words) =
                        self.requirement(written, within.as_deref(), scope);
                    sentence = Some(in_words);
                    ((formula, text), *span)
                }
                PropertyBody::Formula(formula) => {
                    (self.resolver.property(formula, scope), formula.text.span())
                }
                PropertyBody::Exclusive(signals) => {
                    (self.exclusive(signals, scope), signals.text.span())
                }
            };
            let evaluator = &mut *self.resolver.evaluator;
            let (model, extension) = (&self.declarations.model, &self.resolver.data.extension);
            let formula =
                with_fewer_quantifiers(formula, &|atom| model.tests_a_step_with(atom, extension));
            if formula.looks_back()
                && let Err(error) = formula.clone().with_past_carried()
            {
                evaluator.diagnostics.error(span, error.to_string());
            }
            let expanded = item
                .name
                .as_ref()
                .and_then(|name| evaluator.declared_name(SymbolKind::Property, name, scope));
            let name = expanded.unwrap_or_else(|| format!("{stem}-{}", position + 1));
            if !names.insert(name.clone()) {
                let place = item.name.as_ref().map_or(span, |name| name.text.span());
                evaluator.diagnostics.error(place, format!("there is already a property `{name}`"));
            }
            if lacks_an_always(&formula) {
                let message = "this is tested in the initial states only; for every state write `AG (…)`, or start it with `initial ->` if that is meant";
                evaluator.diagnostics.warning(span, message);
            }
            let fairness = item.fairness.unwrap_or(self.fairness);
            Property {
                name,
                description: item.description.clone(),
                sentence,
                text,
                formula,
                fairness,
                expected: item.expected,
                span: Some(span),
            }
        };
        items.enumerate().map(property).collect()
    }

    /// The formula, its text and its sentence.
    fn requirement(
        &mut self,
        written: &Requirement<Parsed<FormulaAst>>,
        within: Option<&WithText<Constant>>,
        scope: &Scope,
    ) -> (Formula<Atom>, String, String) {
        let (model, evaluator) = (&self.declarations.model, &mut *self.resolver.evaluator);
        let within = within.and_then(|WithText { tree, text }| {
            let steps = u64::try_from(evaluator.number(tree, text, scope)?);
            steps
                .map_err(|_| {
                    evaluator
                        .diagnostics
                        .error(text.span(), "`within` is a number of steps, from 0 up")
                })
                .ok()
        });
        let mut tests_inputs = false;
        let requirement = written.map(&mut |condition| {
            let condition = self.resolver.condition(condition, scope);
            tests_inputs |= model.tests_a_step_with(&condition, &self.resolver.data.extension);
            condition
        });
        let formula = requirement.formula(within, !tests_inputs);
        let extension = &self.resolver.data.extension;
        let text = model.text_with(&formula, extension);
        let sentence = requirement
            .map(&mut |condition| model.text_with(condition, extension))
            .sentence(within);
        (
            if formula.speaks_of_paths() { formula.under(Operator::AllPaths) } else { formula },
            text,
            sentence,
        )
    }

    fn exclusive(&mut self, list: &WithText<Vec<Name>>, scope: &Scope) -> (Formula<Atom>, String) {
        if list.tree.is_empty() {
            let diagnostics = &mut self.resolver.evaluator.diagnostics;
            diagnostics.error(list.text.span(), "`signals` must list at least one signal");
        }
        let Resolver { emitters, evaluator, .. } = &mut self.resolver;
        let listed = list
            .tree
            .iter()
            .filter_map(|name| emitters.matching(evaluator, name, &list.text, scope));
        let (emissions, spellings): (Vec<_>, Vec<_>) = listed.unzip();
        (
            at_most_one(emissions.concat()).always(),
            format!("AG exclusive({})", spellings.join(", ")),
        )
    }
}
