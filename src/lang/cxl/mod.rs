//! CXL, the XML form of Concurrent State Machines.
//!
//! Reading goes `xml` → `schema` → `expand` and `declare` → `assemble`, which has `resolve` for
//! formulas, and `code`, `functions`, `extended` and `measures` for the rest.

mod assemble;
mod code;
mod declare;
pub mod edit;
mod expand;
mod extended;
mod extended_items;
mod files;
mod functions;
mod items;
mod measures;
mod names;
mod pattern;
mod phases;
mod rename;
mod resolve;
mod schema;
mod scope;
mod write;

use std::path::Path;
use std::rc::Rc;

use super::xml::{Element, Text};
use super::{Content, Glance, Origin, Overrides, Reading};
use crate::base::{Diagnostics, Sources};
use crate::lang::syntax::code::parse_term;
use crate::lang::syntax::parse_formula;
use crate::model::{Atom, Fairness, Network, Property, Verdict};
use expand::Expander;
use files::{File, Files};
use items::{Claim, PropertyItem, Written};
use scope::Evaluator;
pub use write::{declared, fairness_word, statements, tag, write};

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
    let mut files = Files::within(overrides.fence.clone());
    let root = files.adopt(root, path, sources, &mut diagnostics);
    let stem = Origin::File(path).stem();
    let (content, diagnostics) = elaborate(root, stem, &mut files, diagnostics, overrides);
    Reading::new(content, files.sources, diagnostics)
}

/// As [`read`], but it gives machines even if they have mistakes. Those are good only for drawing.
pub fn read_leniently(
    origin: Origin<'_>,
    overrides: &Overrides,
) -> (Content, Sources, Diagnostics) {
    let mut files = Files::within(overrides.fence.clone());
    let mut diagnostics = Diagnostics::default();
    let root = open(origin, &mut files, &mut diagnostics);
    let (content, diagnostics) = elaborate(root, origin.stem(), &mut files, diagnostics, overrides);
    (content, files.sources, diagnostics)
}

/// Expands the main file and assembles its model. `root` is `None` if that file was unreadable.
fn elaborate(
    root: Option<File>,
    default_name: String,
    files: &mut Files,
    mut diagnostics: Diagnostics,
    overrides: &Overrides,
) -> (Content, Diagnostics) {
    let Some(root) = root else { return (Content::Invalid, diagnostics) };
    let formulas = overrides
        .formulas
        .as_ref()
        .map(|formulas| given_formulas(formulas, &mut files.sources, &mut diagnostics));
    let progress = overrides.sweep.as_ref().and_then(|measure| {
        let measure = measure.trim().trim_start_matches('{').trim_end_matches('}');
        given("--sweep", measure, parse_term, &mut files.sources, &mut diagnostics)
    });
    let mut expander = Expander::new(files, Evaluator::with(diagnostics), &overrides.defines);
    expander.find_templates(&root);
    expander.declare_all(&root);
    let Expander { mut declarations, arguments, templates, is_incomplete, mut evaluator, .. } =
        expander;
    // With a part missing, every name that it declares would be reported as well.
    if is_incomplete {
        return (Content::Invalid, evaluator.diagnostics);
    }

    let document = &root.document;
    declarations.model.extension.continuous = document.continuous;
    declarations.model.extension.is_interleaved = document.is_interleaved;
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

pub fn glance(origin: Origin<'_>, overrides: &Overrides) -> Glance {
    let (mut files, mut diagnostics) = (Files::default(), Diagnostics::default());
    let root = open(origin, &mut files, &mut diagnostics);
    glance_from(root, files, overrides)
}

/// As [`glance`], for the arguments of [`read_tree`].
pub fn glance_at_tree(
    root: Element,
    path: &Path,
    sources: Sources,
    overrides: &Overrides,
) -> Glance {
    let mut files = Files::default();
    let root = files.adopt(root, path, sources, &mut Diagnostics::default());
    glance_from(root, files, overrides)
}

fn glance_from(root: Option<File>, mut files: Files, overrides: &Overrides) -> Glance {
    let parameters = root.and_then(|root| {
        let mut expander = Expander::new(&mut files, Evaluator::default(), &overrides.defines);
        expander.find_templates(&root);
        (!expander.is_incomplete).then(|| expander.evaluator.parameters.into_keys().collect())
    });
    Glance { parameters, sources: files.sources }
}

fn open(origin: Origin<'_>, files: &mut Files, diagnostics: &mut Diagnostics) -> Option<File> {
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

/// Formulas from the command line, for a model that another format has read.
pub fn properties_for(
    model: &Network,
    formulas: &[String],
    sources: &mut Sources,
    diagnostics: Diagnostics,
) -> (Vec<Property<Atom>>, Diagnostics) {
    let mut evaluator = Evaluator::with(diagnostics);
    let given = given_formulas(formulas, sources, &mut evaluator.diagnostics);
    let declarations = declare::Declarations::of(model);
    let properties =
        assemble::assemble(&declarations, &mut evaluator, &[], Fairness::None, Some(&given))
            .properties;
    (properties, evaluator.diagnostics)
}

/// Parses the value of a flag.
fn given<T>(
    flag: &str,
    value: &str,
    parser: fn(&str) -> Result<T, crate::lang::syntax::Mistake>,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Option<Rc<Written<T>>> {
    let text = Text::verbatim(value, sources.add(flag, value), 0);
    let tree = parser(value).map_err(|mistake| text.report(mistake, diagnostics)).ok()?;
    Some(Rc::new(Written { text, tree }))
}

fn given_formulas(
    formulas: &[String],
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Vec<PropertyItem> {
    let property = |formula: &String| {
        let claim =
            Claim::Formula(given("--formula", formula, parse_formula, sources, diagnostics)?);
        Some(PropertyItem {
            name: None,
            description: None,
            claim,
            fairness: None,
            expected: Verdict::Holds,
        })
    };
    formulas.iter().filter_map(property).collect()
}
