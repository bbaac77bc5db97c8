//! The part of `csmv convert` that writes a project as `.csm` or `.cxl` without expanding it.

use std::path::Path;

use super::args::ConvertArgs;
use crate::base::disk::{folder_of, relative_href};
use crate::base::{Diagnostic, Diagnostics, FileId, Severity, Sources};
use crate::lang::xml::{Element, Text};
use crate::lang::{Content, Origin, Overrides, convert, cxl, notation_of, parse_source};

fn tree(sources: &Sources, file: FileId) -> Option<Element> {
    parse_source(file, sources.name(file), sources.text(file), &mut Diagnostics::default())
}

/// The first of `sources` in the notation of `args.output`. `content` is what it was read as.
pub fn project(
    args: &ConvertArgs,
    content: &Content,
    sources: &Sources,
    overrides: &Overrides,
) -> Result<String, Diagnostic> {
    let mut trees = sources.files().filter_map(|file| tree(sources, file));
    let mut root = trees.next().ok_or_else(|| Diagnostic::error("the file has no model"))?;
    // Those of `csmv.toml` stay open, for the entries that match the output.
    let given = args.defines.only()?;
    let mut defines = cxl::typed_defines(Origin::File(&args.files[0]), overrides);
    defines.retain(|(name, _)| given.iter().any(|define| define.0 == *name));
    convert::set_parameters(&mut root, &defines).map_err(|name| {
        Diagnostic::error(format!(
            "`{name}` is declared in an included file, so the result cannot hold its value; give it to `check`"
        ))
    })?;
    if let Some(fairness) = args.fairness {
        root.set("fairness", Text::at(cxl::fairness_word(fairness).unwrap_or("strong"), root.span));
    }
    move_includes(&mut root, folder_of(&args.files[0]), folder_of(&args.output));
    let text = convert::write(root, &trees.collect::<Vec<_>>(), notation_of(&args.output));
    confirmed(text, &args.output, content, overrides)
}

/// `text`, which is CXL that csmv has written, in the notation of `output`.
pub fn in_notation_of(output: &Path, text: String, included: &Sources) -> String {
    let trees: Vec<Element> = included.files().filter_map(|file| tree(included, file)).collect();
    convert::from_cxl(text, &trees, notation_of(output))
}

fn move_includes(element: &mut Element, from: &Path, to: &Path) {
    let is_relative = |href: &&str| !href.starts_with("std:") && Path::new(href).is_relative();
    if let Some(href) = element.value("href").filter(is_relative)
        && from.canonicalize().ok() != to.canonicalize().ok()
    {
        let href = relative_href(&from.join(href.replace('\\', "/")), to);
        element.set("href", Text::at(&href, element.span));
    }
    element.children.iter_mut().for_each(|child| move_includes(child, from, to));
}

/// How many there are of each thing that a model is made of.
fn sizes(content: &Content) -> Vec<usize> {
    let Content::Machines(model) = content else { return Vec::new() };
    let nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    let wholes = [model.signals.len(), model.extension.initial.len(), model.properties.len()];
    wholes.into_iter().chain(nodes.map(|node| node.edges.len())).collect()
}

/// Reads `text` back, so that a file is never written that does not stand for `content`.
pub fn confirmed(
    text: String,
    output: &Path,
    content: &Content,
    overrides: &Overrides,
) -> Result<String, Diagnostic> {
    let reading = cxl::read(Origin::Unsaved(output, &text), overrides);
    let mut errors =
        reading.diagnostics.into_iter().filter(|found| found.severity == Severity::Error);
    match errors.next() {
        Some(error) => {
            let message =
                format!("nothing is written, since the result would be wrong: {}", error.message);
            Err(Diagnostic { message, ..error })
        }
        None if sizes(&reading.content) != sizes(content) => {
            Err(Diagnostic::error("nothing is written, since the result would be another model"))
        }
        None => Ok(text),
    }
}
