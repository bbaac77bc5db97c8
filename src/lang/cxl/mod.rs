//! CXL, the XML form of Concurrent State Machines.
//!
//! A model is read in four passes:
//!
//! 1. `schema` checks the XML tree and parses its attributes into `items`.
//! 2. `expand` unrolls includes, loops and instances, evaluating constants in a `scope`.
//! 3. `declare`, which `expand` drives, numbers the machines, nodes and signals.
//! 4. `assemble` resolves everything that refers to those: guards and formulas through `resolve`,
//!    and code through `code` and `statements`, which take values of all `types` apart into scalars.
//!
//! A pass reports an error and goes on, so that one run shows all the errors. `edit` and `write`
//! produce CXL text.

mod assemble;
mod channels;
mod clock_bounds;
mod clocks;
mod code;
mod code_recording;
mod compute;
mod conditions;
mod containers;
mod csm_edit;
mod declare;
mod edge_names;
mod edges;
pub mod edit;
mod effect;
mod element_reader;
mod exclusion;
mod expand;
mod extended;
mod extended_schema;
mod externals;
mod files;
pub mod folding;
mod foreign_conditions;
mod functions;
mod inspect;
mod invariants;
mod items;
mod literals;
mod measures;
mod names;
mod pairing;
mod past;
mod phases;
mod places;
mod priority;
mod recording;
mod require;
mod resolve;
mod schema;
mod scope;
mod splice;
mod statements;
mod type_schema;
mod typed_inputs;
pub mod types;
mod value;
mod variables;
pub mod vocabulary;
mod write;

use std::path::Path;
use std::rc::Rc;

use super::xml::{Element, Text};
use super::{Content, ForeignTerms, Origin, Overrides, Prescan, Reading};
use crate::base::{Diagnostics, Sources};
use crate::lang::syntax::code::{Number, parse_term};
use crate::lang::syntax::{FormulaAst, formula_parser};
use crate::model::{Atom, Fairness, Formula, Network, Notation, Property, Verdict};
pub use containers::operations_of;
use expand::ProjectExpander;
use files::{ProjectFile, ProjectFiles};
pub use inspect::{diagnose, symbol_table};
pub use items::fairness_word;
use items::{PropertyBody, PropertyItem, WithText};
use scope::ConstantEvaluator;
pub use write::{declared, statements, tag, write, write_machines};

pub fn read(origin: Origin<'_>, overrides: &Overrides) -> Reading {
    let (content, sources, diagnostics) = read_leniently(origin, overrides);
    Reading::new(content, sources, diagnostics)
}

/// Reads a tree that was built in memory; [`super::xml`] says how to build one.
///
/// The tree's spans point into `sources`, and `diagnostics` holds what its builder has reported so
/// far. `path` is where the model is taken to be: includes are relative to its folder, and its stem
/// names a model whose root has no `name`. No file need exist there.
pub fn read_tree(
    root: Element,
    path: &Path,
    sources: Sources,
    mut diagnostics: Diagnostics,
    overrides: &Overrides,
) -> Reading {
    let mut files = ProjectFiles::within(overrides.access.clone());
    let root = files.adopt(root, path, sources, &mut diagnostics);
    let stem = Origin::File(path).stem();
    let (content, diagnostics) = elaborate(root, stem, &mut files, diagnostics, overrides);
    Reading::new(content, files.sources, diagnostics)
}

/// As [`read`], but it returns the machines even after an error. Such a model is only fit for drawing.
pub fn read_leniently(
    origin: Origin<'_>,
    overrides: &Overrides,
) -> (Content, Sources, Diagnostics) {
    let mut files = ProjectFiles::within(overrides.access.clone());
    let mut diagnostics = Diagnostics::default();
    let root = open(origin, &mut files, &mut diagnostics);
    let (content, diagnostics) = elaborate(root, origin.stem(), &mut files, diagnostics, overrides);
    (content, files.sources, diagnostics)
}

/// Expands the main file and assembles its model. `root` is `None` if that file was unreadable.
fn elaborate(
    root: Option<ProjectFile>,
    default_name: String,
    files: &mut ProjectFiles,
    mut diagnostics: Diagnostics,
    overrides: &Overrides,
) -> (Content, Diagnostics) {
    let Some(root) = root else { return (Content::Invalid, diagnostics) };
    let formulas = overrides.formulas.as_ref().map(|formulas| {
        given_formulas(formulas, root.document.notation, &mut files.sources, &mut diagnostics)
    });
    let progress = overrides.sweep.as_ref().and_then(|measure| {
        let measure = measure.trim().trim_start_matches('{').trim_end_matches('}');
        given("--sweep", measure, parse_term, &mut files.sources, &mut diagnostics)
    });
    let mut evaluator = ConstantEvaluator::with(diagnostics);
    evaluator.symbols = files.symbols.clone();
    let mut expander = ProjectExpander::new(files, evaluator, &overrides.defines);
    expander.find_templates(&root);
    expander.declare_all(&root);
    let ProjectExpander {
        mut declarations,
        arguments,
        templates,
        is_incomplete,
        mut evaluator,
        ..
    } = expander;
    // With a part missing, every name that it declares would be reported as well.
    if is_incomplete && evaluator.symbols.is_none() {
        return (Content::Invalid, evaluator.diagnostics);
    }

    let document = &root.document;
    declarations.model.extension.continuous = document.continuous;
    declarations.model.extension.is_interleaved = document.is_interleaved;
    declarations.model.notation = document.notation;
    declarations.progress = progress;
    let fairness = overrides.fairness.or(document.fairness).unwrap_or(Fairness::Strong);
    let has_machines = !declarations.model.machines.is_empty();
    let formulas = formulas.as_deref().filter(|_| has_machines);
    let mut model =
        assemble::assemble(&declarations, &mut evaluator, &arguments, fairness, formulas);
    model.name = document.name.clone().unwrap_or(default_name);

    let mut diagnostics = evaluator.diagnostics;
    let content = if has_machines {
        Content::Machines(model)
    } else if !templates.is_empty() && declarations.properties.is_empty() {
        if items::mentions_a_machine(&document.items) {
            diagnostics.warning(document.span, "skipped: its loops and tests leave no machine");
        }
        Content::Library
    } else {
        if !diagnostics.has_errors() {
            diagnostics.error(document.span, "this project has no machine");
        }
        Content::Invalid
    };
    (content, diagnostics)
}

pub fn prescan(origin: Origin<'_>, overrides: &Overrides) -> Prescan {
    let (mut files, mut diagnostics) =
        (ProjectFiles::within(overrides.access.clone()), Diagnostics::default());
    let root = open(origin, &mut files, &mut diagnostics);
    prescan_root(root, files, overrides)
}

/// The parameters that `-D` can set, each with its value under `overrides`.
pub fn parameter_values(origin: Origin<'_>, overrides: &Overrides) -> Vec<(String, Number)> {
    let mut files = ProjectFiles::within(overrides.access.clone());
    let root = open(origin, &mut files, &mut Diagnostics::default());
    let mut expander =
        ProjectExpander::new(&mut files, ConstantEvaluator::default(), &overrides.defines);
    root.inspect(|root| expander.find_templates(root));
    expander
        .evaluator
        .parameters
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

/// The defines of `overrides`, each with the type that its parameter has.
pub fn typed_defines(origin: Origin<'_>, overrides: &Overrides) -> Vec<(String, Number)> {
    let values = parameter_values(origin, overrides);
    let typed =
        |(name, _): &(String, Number)| values.iter().find(|value| value.0 == *name).cloned();
    overrides.defines.iter().filter_map(typed).collect()
}

/// As [`prescan`], for the arguments of [`read_tree`].
pub fn prescan_tree(
    root: Element,
    path: &Path,
    sources: Sources,
    overrides: &Overrides,
) -> Prescan {
    let mut files = ProjectFiles::default();
    let root = files.adopt(root, path, sources, &mut Diagnostics::default());
    prescan_root(root, files, overrides)
}

fn prescan_root(
    root: Option<ProjectFile>,
    mut files: ProjectFiles,
    overrides: &Overrides,
) -> Prescan {
    let parameters = root.and_then(|root| {
        let mut expander =
            ProjectExpander::new(&mut files, ConstantEvaluator::default(), &overrides.defines);
        expander.find_templates(&root);
        (!expander.is_incomplete).then(|| expander.evaluator.parameters.into_keys().collect())
    });
    Prescan { parameters, sources: files.sources }
}

fn open(
    origin: Origin<'_>,
    files: &mut ProjectFiles,
    diagnostics: &mut Diagnostics,
) -> Option<ProjectFile> {
    match origin {
        Origin::File(path) => files.open(path, diagnostics).unwrap_or_else(|message| {
            diagnostics.error_without_place(message);
            None
        }),
        Origin::Unsaved(path, text) => files.open_unsaved(path, text, diagnostics),
        #[cfg(test)]
        Origin::Text(text) => {
            let id = files.sources.add(origin.stem(), text);
            files.parse(id, diagnostics)
        }
    }
}

/// Formulas from the command line, for a model that another format has read. The model gains the
/// predicates that they test.
pub fn properties_for(
    model: &mut Network,
    formulas: &[String],
    sources: &mut Sources,
    diagnostics: Diagnostics,
) -> (Vec<Property<Atom>>, Diagnostics) {
    properties_over(model, None, formulas, sources, diagnostics)
}

/// As [`properties_for`]. With `terms`, those take the place of the model's own names.
pub fn properties_over(
    model: &mut Network,
    terms: Option<Rc<dyn ForeignTerms>>,
    formulas: &[String],
    sources: &mut Sources,
    mut diagnostics: Diagnostics,
) -> (Vec<Property<Atom>>, Diagnostics) {
    let given = given_formulas(formulas, model.notation, sources, &mut diagnostics);
    let (resolved, diagnostics) = resolve_properties(model, terms, &given, diagnostics);
    model.extension = resolved.extension;
    (resolved.properties, diagnostics)
}

/// Resolves the names in `tree`, which was parsed from `text`, against the signals and nodes of
/// `model`. If that reports an error, the formula is only a placeholder.
pub fn resolve_formula(
    model: &Network,
    text: Text,
    tree: FormulaAst,
    diagnostics: &mut Diagnostics,
) -> Formula<Atom> {
    let given = [unnamed_property(Rc::new(WithText { text, tree }))];
    let mut resolved;
    (resolved, *diagnostics) = resolve_properties(model, None, &given, std::mem::take(diagnostics));
    resolved.properties.remove(0).formula
}

/// The result has the properties and the data, but no edges.
fn resolve_properties(
    model: &Network,
    foreign_terms: Option<Rc<dyn ForeignTerms>>,
    given: &[PropertyItem],
    diagnostics: Diagnostics,
) -> (Network, Diagnostics) {
    let mut evaluator = ConstantEvaluator::with(diagnostics);
    let constants = model.extension.constants.iter().cloned();
    evaluator.parameters.extend(constants.map(|(name, value)| (name, Some(Number::Int(value)))));
    let declarations = declare::Declarations { foreign_terms, ..declare::Declarations::of(model) };
    let model = assemble::assemble(&declarations, &mut evaluator, &[], Fairness::None, Some(given));
    (model, evaluator.diagnostics)
}

/// Parses the value of a flag.
fn given<T>(
    flag: &str,
    value: &str,
    parser: fn(&str) -> Result<T, crate::lang::syntax::TextError>,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Option<Rc<WithText<T>>> {
    let text = Text::verbatim(value, sources.add(flag, value), 0);
    let tree = parser(value).map_err(|mistake| text.report(mistake, diagnostics)).ok()?;
    Some(Rc::new(WithText { text, tree }))
}

fn given_formulas(
    formulas: &[String],
    notation: Notation,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Vec<PropertyItem> {
    let parse = |formula: &String| {
        given("--formula", formula, formula_parser(notation), sources, diagnostics)
    };
    formulas.iter().filter_map(parse).map(unnamed_property).collect()
}

fn unnamed_property(formula: Rc<WithText<FormulaAst>>) -> PropertyItem {
    PropertyItem {
        name: None,
        description: None,
        body: PropertyBody::Formula(formula),
        fairness: None,
        expected: Verdict::Holds,
    }
}
