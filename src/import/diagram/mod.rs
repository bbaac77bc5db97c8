//! UML diagrams, in PlantUML, Mermaid and XMI. They are translated to CXL text, which is then read
//! like any other.
//!
//! `blocks` → `states`, or `xmi` → `chart` → `settle` → `naming` → `routes` and `flatten`;
//! and `blocks` → `sequence` → `scenario`.

mod blocks;
mod chart;
mod flatten;
pub mod label;
mod logic;
mod naming;
mod project;
mod routes;
mod scenario;
mod sequence;
mod settle;
mod states;
mod xmi;

use std::path::Path;

use blocks::{Block, Kind};
pub use project::Included;
pub use scenario::Demand;

use crate::base::{Diagnostic, Diagnostics, Severity, Sources, Span};
use crate::lang::{Content, Origin, Overrides, Reading, cxl};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    PlantUml,
    Mermaid,
    /// With either of those in its code blocks.
    Markdown,
    Xmi,
}

impl Notation {
    /// PlantUML too is saved as `.uml`.
    fn given(self, text: &str) -> Notation {
        if self == Notation::Xmi && !text.trim_start().starts_with('<') {
            Notation::PlantUml
        } else {
            self
        }
    }
}

/// A pattern that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new($text).expect("the pattern is well formed")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;

fn unsupported(diagnostics: &mut Diagnostics, span: Span, construct: &str) {
    diagnostics.error(span, format!("{construct} is not supported"));
}

/// All that some files hold.
#[derive(Default)]
struct Diagrams {
    charts: Vec<chart::Chart>,
    scenarios: Vec<sequence::Scenario>,
    /// CXL that comments pass through.
    elements: Vec<String>,
}

impl Diagrams {
    fn add(
        &mut self,
        origin: Origin<'_>,
        notation: Notation,
        sources: &mut Sources,
        diagnostics: &mut Diagnostics,
    ) {
        let file = match origin.load(sources, diagnostics) {
            Ok(file) => file,
            Err(message) => return diagnostics.error_without_place(message),
        };
        let (text, before) = (sources.text(file), self.charts.len() + self.scenarios.len());
        let notation = notation.given(text);
        if notation == Notation::Xmi {
            self.charts.extend(xmi::charts(file, text, diagnostics));
        } else {
            let blocks = blocks::blocks(file, text, notation);
            let is_alone = blocks.len() == 1;
            blocks
                .into_iter()
                .for_each(|block| self.add_block(block, &origin.stem(), is_alone, diagnostics));
        }
        if self.charts.len() + self.scenarios.len() == before && !diagnostics.has_errors() {
            diagnostics.error_without_place(format!(
                "{} holds no state diagram and no sequence diagram",
                sources.name(file)
            ));
        }
    }

    fn add_block(
        &mut self,
        block: Block,
        stem: &str,
        is_alone: bool,
        diagnostics: &mut Diagnostics,
    ) {
        let title = block.title.clone().filter(|title| !is_alone || !title.contains(' '));
        let name = label::name_of(&block.name.clone().or(title).unwrap_or_else(|| stem.to_owned()));
        match block.kind() {
            Kind::States => self.charts.push(states::chart(&block, name, diagnostics)),
            Kind::Sequence => self.scenarios.push(sequence::scenario(&block, name, diagnostics)),
            Kind::Other => {
                return diagnostics
                    .note(block.span, "a diagram of another kind is skipped".to_owned());
            }
        }
        block
            .refusals
            .iter()
            .for_each(|(span, construct)| unsupported(diagnostics, *span, construct));
        self.elements.extend(block.elements);
    }
}

/// Whether a file that was found in a folder has a state diagram.
pub fn has_states(path: &Path, notation: Notation) -> bool {
    let mut sources = Sources::default();
    let Ok(file) = sources.load(path, &mut Diagnostics::default()) else { return true };
    match notation.given(sources.text(file)) {
        Notation::Xmi => sources.text(file).contains(":StateMachine"),
        notation => blocks::blocks(file, sources.text(file), notation)
            .iter()
            .any(|block| block.kind() == Kind::States),
    }
}

/// One project from diagrams and CXL files. It is `None` if a diagnostic is an error.
pub fn translate(
    name: &str,
    origins: &[(Origin<'_>, Notation)],
    included: &[Included],
    demand: Demand,
) -> (Option<String>, Vec<Diagnostic>) {
    let (mut sources, mut diagnostics, mut diagrams) =
        (Sources::default(), Diagnostics::default(), Diagrams::default());
    origins.iter().for_each(|&(origin, notation)| {
        diagrams.add(origin, notation, &mut sources, &mut diagnostics)
    });
    let text = (!diagnostics.has_errors())
        .then(|| project::project(name, diagrams, included, demand, &mut diagnostics));
    let text = text.filter(|_| !diagnostics.has_errors());
    let mut diagnostics = diagnostics.finish(&sources);
    diagnostics.retain(|own| text.is_some() || own.severity != Severity::Note);
    (text, diagnostics)
}

pub fn read(path: &Path, origin: Origin<'_>, notation: Notation, overrides: &Overrides) -> Reading {
    let (text, mut diagnostics) =
        translate(&origin.stem(), &[(origin, notation)], &[], Demand::default());
    let Some(text) = text else {
        return Reading { content: Content::Invalid, sources: Sources::default(), diagnostics };
    };
    let reading =
        cxl::read(Origin::Unsaved(&path.with_added_extension("as-cxl"), &text), overrides);
    diagnostics.extend(reading.diagnostics);
    Reading { diagnostics, ..reading }
}
