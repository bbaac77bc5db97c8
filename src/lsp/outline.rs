//! The outline of a file.

use gen_lsp_types::{DocumentSymbol, DocumentSymbolParams, SymbolKind as Icon};

use super::positions::Lines;
use super::workspace::Workspace;
use crate::base::FileId;
use crate::lang::symbols::{self, Heading, SymbolKind, parse_leniently};

/// Deeper than any valid model, and not too deep for a client's JSON parser.
const MOST_LEVELS: usize = 8;

fn icon(kind: SymbolKind) -> Icon {
    use SymbolKind::*;
    match kind {
        Parameter => Icon::Constant,
        Template => Icon::Interface,
        Machine => Icon::Class,
        Instance | Phase => Icon::Object,
        Node | EnumValue => Icon::EnumMember,
        Edge => Icon::Method,
        Input | Signal | Channel => Icon::Event,
        Function => Icon::Function,
        Type => Icon::Struct,
        Field => Icon::Field,
        Property | Measure => Icon::Property,
        _ => Icon::Variable,
    }
}

fn entries(headings: Vec<Heading>, lines: &Lines<'_>, levels: usize) -> Vec<DocumentSymbol> {
    let entry = |Heading { name, kind, span, extent, children }| {
        let (detail, children) =
            (Some(kind.name().to_owned()), entries(children, lines, levels - 1));
        let children = Some(children).filter(|children| !children.is_empty());
        DocumentSymbol::new(
            name,
            detail,
            icon(kind),
            None,
            None,
            lines.range_of(extent),
            lines.range_of(span),
            children,
        )
    };
    headings.into_iter().filter(|_| levels > 0).map(entry).collect()
}

pub fn outline(
    workspace: &mut Workspace,
    params: DocumentSymbolParams,
) -> Result<Vec<DocumentSymbol>, String> {
    let document = workspace.documents.get(&params.text_document.uri)?.clone();
    workspace.limited(move || {
        let (root, _) =
            parse_leniently(FileId::default(), &document.path.to_string_lossy(), &document.text);
        entries(
            root.as_ref().map(symbols::outline).unwrap_or_default(),
            &Lines::of(&document.text),
            MOST_LEVELS,
        )
    })
}
