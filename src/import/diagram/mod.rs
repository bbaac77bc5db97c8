//! Reads UML diagrams in PlantUML, Mermaid and XMI. They become a tree of CXL elements whose spans
//! lie in the diagrams, so every later message about the model points into the user's file.
//!
//! | input | passes |
//! |---|---|
//! | a state diagram as text | `blocks` with `state_syntax`, `states` with `description`, `namesakes`, `placement`, `pseudostates` and `forks` → `chart` |
//! | a state machine in XMI | `xmi` with `pseudostates` → `chart` |
//! | a `chart` | `submachines` with `pseudostates`, `normalize`, `borders`, `naming`, `flatten` with `routes` → a `<machine>` for each region |
//! | a sequence diagram | `blocks`, `sequence_syntax`, `sequence`, `scenario` → a `<property>` |
//!
//! `project` runs the later passes and joins their elements under one root.

mod blocks;
mod borders;
mod chart;
mod description;
mod dynamic_guards;
mod excerpt;
mod flatten;
mod forks;
pub mod label;
mod logic;
mod machine;
mod namesakes;
mod naming;
mod normalize;
mod placement;
mod project;
mod pseudostates;
mod routes;
mod scenario;
mod sequence;
mod sequence_syntax;
mod state_syntax;
mod states;
mod submachines;
mod xmi;

use std::path::Path;

use blocks::{DiagramKind, DiagramText};
use excerpt::Excerpt;
use project::Diagrams;
pub use project::Included;
pub use sequence::ScenarioMode;

use crate::base::{Diagnostics, FileId, Severity, Sources, Span};
use crate::lang::xml::Element;
use crate::lang::{Content, Origin, Overrides, Prescan, Reading, cxl, xml};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    PlantUml,
    Mermaid,
    /// With either of those in its code blocks.
    Markdown,
    Xmi,
}

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new($text).expect("the pattern is well formed")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// A construct that is not supported, and its place.
type Refusal = (Span, &'static str);

fn unsupported(diagnostics: &mut Diagnostics, span: Span, construct: &str) {
    diagnostics.error(span, format!("{construct} is not supported"));
}

/// Adds a file to `sources`. `by_extension` is the notation that its name suggests, and the result
/// has the one that it is written in.
fn load(
    origin: Origin<'_>,
    by_extension: Notation,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Result<(FileId, Notation), String> {
    let file = origin.load(sources, diagnostics)?;
    let notation = match by_extension {
        Notation::Xmi if sources.text(file).trim_start().starts_with('<') => {
            return Ok((file, Notation::Xmi));
        }
        // PlantUML too is saved as `.uml`.
        Notation::Xmi => Notation::PlantUml,
        other => other,
    };
    sources.replace_text(file, blocks::with_plain_spaces(sources.text(file)));
    Ok((file, notation))
}

fn add_file(
    diagrams: &mut Diagrams,
    (origin, notation): (Origin<'_>, Notation),
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) {
    let (file, notation) = match load(origin, notation, sources, diagnostics) {
        Ok(loaded) => loaded,
        Err(message) => return diagnostics.error_without_place(message),
    };
    let (source, before) = (Excerpt::of_file(file, sources.text(file)), diagrams.count());
    if notation == Notation::Xmi {
        diagrams.charts.extend(xmi::charts(source, diagnostics));
    } else {
        let blocks = blocks::blocks(source, notation);
        for block in &blocks {
            // The title of a file's only diagram is often a sentence, and then the file names it.
            let title =
                block.title.clone().filter(|title| blocks.len() > 1 || !title.contains(' '));
            let name = block.name.clone().or(title).unwrap_or_else(|| origin.stem());
            add_block(diagrams, block, label::name_of(&name), diagnostics);
        }
        blocks::refuse_stray_directives(source, notation, &blocks, diagnostics);
        if let [only] = &blocks[..]
            && only.lines.is_empty()
            && diagrams.count() == before
            && source.text.contains("@startuml")
        {
            diagnostics.error(only.span, "this diagram has no state");
        }
        diagrams.elements.extend(blocks::embedded_elements(source, &blocks, diagnostics));
    }
    if diagrams.count() == before && !diagnostics.has_errors() {
        diagnostics.error_without_place(format!(
            "{} holds no state diagram and no sequence diagram",
            sources.name(file)
        ));
    }
}

fn add_block(
    diagrams: &mut Diagrams,
    block: &DiagramText<'_>,
    name: String,
    diagnostics: &mut Diagnostics,
) {
    match block.kind() {
        DiagramKind::States => diagrams.charts.push(states::chart(block, name, diagnostics)),
        DiagramKind::Sequence => {
            diagrams.scenarios.push(sequence::scenario(block, name, diagnostics))
        }
        DiagramKind::Other => {
            return diagnostics.note(block.span, "a diagram of another kind is skipped".to_owned());
        }
    }
    for (span, construct) in &block.refusals {
        unsupported(diagnostics, *span, construct);
    }
}

/// Whether a file that was found in a folder has a state diagram. An unreadable one counts, so that
/// it is reported.
pub fn has_states(path: &Path, notation: Notation) -> bool {
    let mut sources = Sources::default();
    match load(Origin::File(path), notation, &mut sources, &mut Diagnostics::default()) {
        Err(_) => true,
        Ok((file, Notation::Xmi)) => sources.text(file).contains("StateMachine"),
        Ok((file, notation)) => {
            blocks::blocks(Excerpt::of_file(file, sources.text(file)), notation)
                .iter()
                .any(|block| block.kind() == DiagramKind::States)
        }
    }
}

/// Diagrams as one CXL project, whose names have not been resolved yet.
pub struct Translation {
    /// `None` if a diagnostic is an error.
    root: Option<Element>,
    sources: Sources,
    diagnostics: Diagnostics,
}

impl Translation {
    /// The project as a CXL file, unless the diagrams have errors.
    pub fn text(&self) -> Option<String> {
        self.root.as_ref().map(xml::write)
    }

    /// The project as a model. Its includes are relative to the folder of `path`.
    pub fn read(self, path: &Path, overrides: &Overrides) -> Reading {
        let Translation { root, sources, diagnostics } = self;
        if let Some(root) = root {
            return cxl::read_tree(root, path, sources, diagnostics, overrides);
        }
        let mut reading = Reading::new(Content::Invalid, sources, diagnostics);
        // Notes say what the translation assumed, and there is no translation.
        reading.diagnostics.retain(|diagnostic| diagnostic.severity != Severity::Note);
        reading
    }
}

/// Joins diagrams and CXL files into a project called `name`. `mode` is for the sequence diagrams
/// that state none.
pub fn translate(
    name: &str,
    files: &[(Origin<'_>, Notation)],
    included: &[Included],
    mode: ScenarioMode,
) -> Translation {
    let (mut sources, mut diagnostics, mut diagrams) =
        (Sources::default(), Diagnostics::default(), Diagrams::default());
    for &file in files {
        add_file(&mut diagrams, file, &mut sources, &mut diagnostics);
    }
    let root = if diagnostics.has_errors() {
        None
    } else {
        project::project(name, diagrams, included, mode, &mut sources, &mut diagnostics)
    };
    Translation { root, sources, diagnostics }
}

pub fn read(origin: Origin<'_>, notation: Notation, overrides: &Overrides) -> Reading {
    translate(&origin.stem(), &[(origin, notation)], &[], ScenarioMode::default())
        .read(origin.path(), overrides)
}

/// The parameters and included files of a diagram. Only its `csmv:` comments can have any.
pub fn prescan(origin: Origin<'_>, notation: Notation, overrides: &Overrides) -> Prescan {
    let mut sources = Sources::default();
    let Ok((file, notation)) = load(origin, notation, &mut sources, &mut Diagnostics::default())
    else {
        return Prescan { parameters: None, sources };
    };
    let source = Excerpt::of_file(file, sources.text(file));
    if notation == Notation::Xmi || !source.text.contains(blocks::COMMENT_PREFIX) {
        return Prescan { parameters: Some(Vec::new()), sources };
    }
    let mut diagnostics = Diagnostics::default();
    let elements =
        blocks::embedded_elements(source, &blocks::blocks(source, notation), &mut diagnostics);
    if diagnostics.has_errors() {
        return Prescan { parameters: None, sources };
    }
    let root = Element::new("cxl", source.span).with_children(elements);
    cxl::prescan_tree(root, origin.path(), sources, overrides)
}
