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

use std::rc::Rc;

use super::xml::Text;
use super::{Content, Glance, Origin, Overrides, Reading};
use crate::base::{Diagnostics, Sources, Span};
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

/// Gives machines that have mistakes too. Those are good only for drawing.
pub fn read_leniently(
    origin: Origin<'_>,
    overrides: &Overrides,
) -> (Content, Sources, Diagnostics) {
    let (mut files, mut evaluator) = (Files::within(overrides.fence.clone()), Evaluator::default());
    let mut content = Content::Invalid;
    if let Some(root) = open(origin, &mut files, &mut evaluator.diagnostics) {
        let formulas = overrides.formulas.as_ref().map(|formulas| {
            given_formulas(formulas, &mut files.sources, &mut evaluator.diagnostics)
        });
        let measure = overrides.sweep.as_ref().and_then(|own| {
            let own = own.trim().trim_start_matches('{').trim_end_matches('}');
            given(
                "--sweep",
                own,
                crate::lang::syntax::code::parse_term,
                &mut files.sources,
                &mut evaluator.diagnostics,
            )
        });
        let mut expander = Expander::new(&mut files, evaluator, &overrides.defines);
        expander.find_templates(&root);
        expander.declare_all(&root);
        let Expander {
            mut declarations, arguments, templates, is_incomplete, evaluator: used, ..
        } = expander;
        evaluator = used;
        declarations.model.extension.continuous = root.document.continuous;
        declarations.model.extension.is_interleaved = root.document.is_interleaved;
        // With a part missing, every name that it declares would be reported as well.
        if !is_incomplete {
            let fairness =
                overrides.fairness.or(root.document.fairness).unwrap_or(Fairness::Strong);
            let has_no_machine = declarations.model.machines.is_empty();
            declarations.progress = measure;
            let given = formulas.as_deref().filter(|_| !has_no_machine);
            let mut model =
                assemble::assemble(&declarations, &mut evaluator, &arguments, fairness, given);
            model.name = root.document.name.clone().unwrap_or_else(|| origin.stem());
            if !has_no_machine {
                content = Content::Machines(model);
            } else if !templates.is_empty() && declarations.properties.is_empty() {
                if items::mentions_a_machine(&root.document.items) {
                    evaluator.diagnostics.warning(
                        root.document.span,
                        "skipped: its loops and tests leave no machine",
                    );
                }
                content = Content::Library;
            } else if !evaluator.diagnostics.has_errors() {
                evaluator.diagnostics.error(root.document.span, "this project has no machine");
            }
        }
    }
    (content, files.sources, evaluator.diagnostics)
}

pub fn glance(origin: Origin<'_>, overrides: &Overrides) -> Glance {
    let (mut files, mut evaluator) = (Files::default(), Evaluator::default());
    let parameters = open(origin, &mut files, &mut evaluator.diagnostics).and_then(|root| {
        let mut expander = Expander::new(&mut files, evaluator, &overrides.defines);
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
    let mut text = Text::empty(Span::new(sources.add(flag, value), 0, 0));
    text.push(value, 0);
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
