//! The requests about the name under the cursor: hover, definition, references and rename.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use gen_lsp_types::{
    Contents, DocumentHighlight, Hover, Location, MarkupContent, MarkupKind, Range,
    ReferenceParams, RenameParams, TextDocumentPositionParams, TextEdit, Uri, WorkspaceEdit,
};

use super::documents::Document;
use super::positions::Lines;
use super::workspace::Workspace;
use crate::base::Span;
use crate::lang::symbols::{self, Symbol, SymbolTable};

/// The cursor, and the models that its file is a part of.
struct Cursor {
    document: Document,
    offset: usize,
    tables: Vec<Arc<SymbolTable>>,
}

impl Cursor {
    fn new(
        workspace: &mut Workspace,
        params: &TextDocumentPositionParams,
        most_models: usize,
    ) -> Result<Cursor, String> {
        let (document, offset) = workspace.documents.place(params)?;
        Ok(Cursor { tables: workspace.tables(&document.canonical, most_models)?, document, offset })
    }

    /// In each model, the word under the cursor and its symbol.
    fn symbols(&self) -> impl Iterator<Item = (&SymbolTable, Span, &Symbol)> {
        self.tables.iter().filter_map(|table| {
            let (span, symbol) = table.near(table.place(&self.document.canonical, self.offset)?)?;
            Some((&**table, span, symbol))
        })
    }

    fn range(&self, span: Span) -> Range {
        Lines::of(&self.document.text).range_of(span)
    }

    /// The places that `choose` gives in any model, in their order.
    fn locations(
        &self,
        workspace: &mut Workspace,
        choose: impl Fn(&Symbol) -> Vec<Span>,
    ) -> Vec<Location> {
        let mut found = BTreeSet::new();
        for (table, _, symbol) in self.symbols() {
            for spans in choose(symbol).chunk_by(|a, b| a.file == b.file) {
                let (id, sources) = (spans[0].file, &table.files.sources);
                let in_the_library = || workspace.library_file(sources.name(id), sources.text(id));
                let Some(file) =
                    table.files.path(id).map(ToOwned::to_owned).or_else(in_the_library)
                else {
                    continue;
                };
                let (uri, lines) = (workspace.documents.uri_of(&file), Lines::of(sources.text(id)));
                found.extend(spans.iter().map(|&span| (uri.0.clone(), lines.range_of(span))));
            }
        }
        found.into_iter().map(|(uri, range)| Location { uri: Uri(uri), range }).collect()
    }
}

pub fn hover(
    workspace: &mut Workspace,
    params: TextDocumentPositionParams,
) -> Result<Option<Hover>, String> {
    let cursor = Cursor::new(workspace, &params, 1)?;
    Ok(cursor.symbols().next().map(|(table, span, symbol)| Hover {
        // As Markdown, a description could hold links and pictures.
        contents: Contents::MarkupContent(MarkupContent {
            kind: MarkupKind::PlainText,
            value: table.describe(symbol),
        }),
        range: Some(cursor.range(span)),
    }))
}

pub fn definition(
    workspace: &mut Workspace,
    params: TextDocumentPositionParams,
) -> Result<Vec<Location>, String> {
    let cursor = Cursor::new(workspace, &params, usize::MAX)?;
    Ok(cursor.locations(workspace, |symbol| symbol.definitions.clone()))
}

pub fn references(
    workspace: &mut Workspace,
    params: ReferenceParams,
) -> Result<Vec<Location>, String> {
    let cursor = Cursor::new(workspace, &params.text_document_position_params, usize::MAX)?;
    Ok(cursor.locations(workspace, |symbol| {
        let is_wanted = |span: &Span| {
            params.context.include_declaration || symbol.definitions.binary_search(span).is_err()
        };
        symbol.occurrences.iter().copied().filter(is_wanted).collect()
    }))
}

pub fn highlights(
    workspace: &mut Workspace,
    params: TextDocumentPositionParams,
) -> Result<Vec<DocumentHighlight>, String> {
    let cursor = Cursor::new(workspace, &params, 1)?;
    let lines = Lines::of(&cursor.document.text);
    let spans = cursor.symbols().flat_map(|(_, word, symbol)| {
        symbol.occurrences.iter().filter(move |span| span.file == word.file)
    });
    Ok(spans.map(|&span| DocumentHighlight { range: lines.range_of(span), kind: None }).collect())
}

pub fn prepare_rename(
    workspace: &mut Workspace,
    params: TextDocumentPositionParams,
) -> Result<Option<Range>, String> {
    let cursor = Cursor::new(workspace, &params, 1)?;
    let Some((table, span, symbol)) = cursor.symbols().next() else { return Ok(None) };
    table.changeable(symbol).map(|_| Some(cursor.range(span)))
}

pub fn rename(workspace: &mut Workspace, params: RenameParams) -> Result<WorkspaceEdit, String> {
    let (document, offset) = workspace.documents.place(&params.text_document_position_params)?;
    workspace.look_at_the_disk();
    let mut changes = HashMap::new();
    for (file, change) in symbols::rename(workspace, &document.canonical, offset, &params.new_name)?
    {
        let lines = Lines::of(&change.before);
        let edits = change
            .replacements
            .into_iter()
            .map(|edit| TextEdit { range: lines.range(edit.range), new_text: edit.text });
        changes.insert(workspace.documents.uri_of(&file), edits.collect());
    }
    Ok(WorkspaceEdit { changes: Some(changes), ..WorkspaceEdit::default() })
}
