//! The language server's answers, in the form that the page's editor takes.

use gen_lsp_types::{DiagnosticSeverity, Position};
use serde_json::{Value, json};

use super::Reply;
use super::document::{Document, sentence};
use crate::base::disk::canonical;
use crate::base::{Diagnostic, Severity};
use crate::lang::symbols::SymbolKind;
use crate::lsp::{Analysis, Definition, Lines};

const MOST_SYMBOLS: usize = 1000;

/// A problem in another file has that `file`, and no `line`. The language server does not read
/// `csmv.toml`, so what only that causes is taken from `of_drawing`.
pub fn problems(
    document: &Document,
    analysis: &mut Analysis,
    of_drawing: &[Diagnostic],
) -> Vec<Value> {
    let (own, mut problems) = (canonical(&document.path), Vec::new());
    for (file, found) in analysis.diagnostics(&document.path) {
        let message = json!(found.message).as_str().unwrap_or_default().replace("\nhelp: ", "; ");
        let (is_error, line) =
            (found.severity == Some(DiagnosticSeverity::Error), found.range.start.line + 1);
        let elsewhere = (file != own).then(|| document.name_of(&file));
        problems.push(json!({
            "isError": is_error,
            "message": elsewhere.as_ref().map(|name| format!("{name}:{line}: ")).unwrap_or_default() + &message,
            "line": elsewhere.is_none().then_some(line),
            "file": elsewhere,
            "range": found.range,
        }));
    }
    let settings = document.settings();
    let has_errors = problems.iter().any(|problem| problem["isError"] == true);
    let from_parameters = of_drawing.iter().filter(|found| {
        found.severity == Severity::Error && !has_errors && !settings.overrides.defines.is_empty()
    });
    let prefixed = from_parameters.map(|found| ("with the parameters of csmv.toml: ", found));
    problems.extend(settings.notices.iter().map(|notice| ("", notice)).chain(prefixed).map(|(prefix, found)| {
        json!({ "isError": found.severity == Severity::Error, "message": prefix.to_owned() + &sentence(found), "line": null })
    }));
    problems
}

/// The names that are written in the file, each with a place where it is.
pub fn symbols(document: &Document, analysis: &mut Analysis) -> Vec<Value> {
    use SymbolKind::*;
    let Some(table) = analysis.symbol_table(&document.path) else { return Vec::new() };
    let (file, lines) = (table.files.id_of(&canonical(&document.path)), Lines::of(&document.text));
    let listed = table
        .symbols
        .iter()
        .filter(|symbol| !matches!(symbol.kind, Local | LoopVariable | BoundVariable | Received));
    let listed = listed.filter_map(|symbol| {
        let span = symbol.definitions.iter().chain(&symbol.occurrences).find(|span| Some(span.file) == file)?;
        Some(json!({ "name": symbol.name, "kind": symbol.kind.name(), "position": lines.position(span.start as usize) }))
    });
    listed.take(MOST_SYMBOLS).collect()
}

pub fn completions(document: &Document, analysis: &mut Analysis, position: Position) -> Reply {
    let items = analysis.completions(&document.path, position)?.into_iter().map(|item| {
        json!({ "text": item.insert_text.as_ref().unwrap_or(&item.label), "label": item.label, "detail": item.detail })
    });
    Ok(items.collect())
}

/// A definition in the library has no `file`.
pub fn definition(document: &Document, analysis: &mut Analysis, position: Position) -> Reply {
    let found = analysis.definition(&document.path, Lines::of(&document.text).offset(position));
    let Definition { name, file, position, description } =
        found.ok_or("There is no name here that the model declares.")?;
    let file = file.map(|file| document.name_of(&file));
    Ok(
        json!({ "name": name, "file": file.as_ref().ok(), "library": file.as_ref().err(), "position": position, "description": description }),
    )
}
