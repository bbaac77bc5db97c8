//! Offers the keywords and the names that fit at the cursor.

use std::collections::BTreeSet;

use gen_lsp_types::{CompletionItem, CompletionItemKind as Icon, TextDocumentPositionParams};

use super::completion_context::{Context, Draft, context, word_end};
use super::documents::Document;
use super::workspace::Workspace;
use crate::base::Span;
use crate::lang::csm;
use crate::lang::cxl::{operations_of, vocabulary};
use crate::lang::symbols::{Members, Symbol, SymbolKind, SymbolTable, is_in_a_word, path_before};
use crate::model::data_type::DataType;
use crate::model::quote_if_needed;

/// What may be written at the cursor.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Nothing,
    /// Of the machine around the cursor.
    Nodes,
    Templates,
    TemplateParameters,
    Signals,
    Channels,
    Types,
    Code,
    Formula,
    /// At the start of a line of `.csm`.
    Declaration,
}

fn in_attribute(element: &str, attribute: &str, value: &str) -> Wanted {
    match (element, attribute) {
        (_, "description" | "params" | "values" | "var" | "version" | "x" | "y") => Wanted::Nothing,
        _ if value.matches('[').count() > value.matches(']').count() => Wanted::Code,
        ("bind", "name") => Wanted::TemplateParameters,
        (_, "name") => Wanted::Nothing,
        ("edge", "from" | "to") | ("machine", "initial") => Wanted::Nodes,
        (_, "send" | "receive") if value.contains('(') => Wanted::Code,
        (_, "send" | "receive") => Wanted::Channels,
        (_, "template") => Wanted::Templates,
        (_, "out" | "signals") => Wanted::Signals,
        (_, "type" | "is" | "in" | "returns") => Wanted::Types,
        (_, "do" | "entry" | "init" | "min" | "max" | "size" | "delay" | "weight" | "test")
        | ("param" | "for", _) => Wanted::Code,
        _ => Wanted::Formula,
    }
}

/// `line` ends where the name starts, and `element` is the innermost one around it but for loops and tests.
fn in_text(line: &str, element: &str) -> Wanted {
    let (line, words) = (line.trim_end(), line.split_whitespace().collect::<Vec<_>>());
    let is_in_braces = line.matches('{').count() > line.matches('}').count();
    match words[..] {
        _ if line.matches('[').count() > line.matches(']').count() => Wanted::Code,
        [] if element == "instance" => Wanted::TemplateParameters,
        [] | [.., "{"] if matches!(element, "cxl" | "template" | "machine") => Wanted::Declaration,
        _ if element == "function"
            || is_in_braces && words.iter().any(|word| matches!(*word, "do" | "entry")) =>
        {
            Wanted::Code
        }
        [_, "->"] | [_, _, "->"] if matches!(element, "edge" | "machine") => Wanted::Nodes,
        [.., "initial"] if words[0] == "machine" => Wanted::Nodes,
        [label] if label.ends_with(':') && matches!(element, "edge" | "machine") => Wanted::Nodes,
        ["instance", .., "="] if !line.contains('(') => Wanted::Templates,
        ["instance", ..] if line.ends_with(['(', ',']) => Wanted::TemplateParameters,
        [.., "of"] | ["type", .., "="] => Wanted::Types,
        ["var" | "input", ..] if line.ends_with(':') => Wanted::Types,
        _ if matches!(element, "field" | "record") && line.ends_with(':') => Wanted::Types,
        [.., "send" | "receive"] if words.contains(&"->") => Wanted::Channels,
        [.., "emits"] => Wanted::Signals,
        [keyword]
            if csm::vocabulary::keywords().any(|word| word == keyword)
                && !["assume", "fair", "if", "property", "exclusive"].contains(&keyword) =>
        {
            Wanted::Nothing
        }
        ["var" | "param" | "for" | "if", ..] => Wanted::Code,
        // The lines of an action.
        _ if matches!(element, "edge" | "node")
            && !words
                .iter()
                .any(|word| matches!(*word, "->" | "node" | "when" | "where" | "&&" | "||")) =>
        {
            Wanted::Code
        }
        _ => Wanted::Formula,
    }
}

/// The keywords that may go on with the declaration that `line` starts.
fn clause_words(line: &str) -> impl Iterator<Item = &'static str> {
    let first = line.split_whitespace().next().filter(|_| !line.contains('{'));
    let form = csm::vocabulary::FORMS.iter().find(|form| Some(form.keyword) == first);
    let edge = first.filter(|_| line.contains("->")).map(|_| &csm::vocabulary::EDGE);
    let follows_an_operand = line.trim_end().ends_with(|c| is_in_a_word(c) || ")]'".contains(c));
    form.or(edge).filter(|_| follows_an_operand).into_iter().flat_map(|form| form.clause_words())
}

fn item(label: &str, icon: Icon, detail: Option<String>) -> CompletionItem {
    CompletionItem {
        label: label.to_owned(),
        kind: Some(icon),
        detail,
        ..CompletionItem::default()
    }
}

fn keywords<'w>(words: impl IntoIterator<Item = &'w str>) -> Vec<CompletionItem> {
    words.into_iter().map(|word| item(word, Icon::Keyword, None)).collect()
}

fn symbol_item(symbol: &Symbol) -> CompletionItem {
    use SymbolKind::*;
    let icon = match symbol.kind {
        Parameter | LoopVariable | TemplateParameter | BoundVariable => Icon::Constant,
        Template => Icon::Interface,
        Machine | Instance | Phase | Prefix => Icon::Class,
        Node | EnumValue => Icon::EnumMember,
        Edge => Icon::Method,
        Input | Signal | Channel => Icon::Event,
        Function => Icon::Function,
        Type => Icon::Struct,
        _ => Icon::Variable,
    };
    let is_a_word = symbol.name.chars().all(is_in_a_word);
    let insert_text =
        (!is_a_word && symbol.kind != Template).then(|| quote_if_needed(&symbol.name).into_owned());
    CompletionItem { insert_text, ..item(&symbol.name, icon, Some(symbol.summary())) }
}

fn member_items(members: Members<'_>) -> Vec<CompletionItem> {
    match members {
        Members::Symbols(symbols) => symbols.into_iter().map(symbol_item).collect(),
        Members::OfType(DataType::Enum(it)) => it
            .values
            .iter()
            .map(|value| item(value, Icon::EnumMember, Some(it.name.clone())))
            .collect(),
        Members::OfType(_) => Vec::new(),
        Members::OfValue(DataType::Record(it)) => it
            .fields
            .iter()
            .map(|(name, ty)| item(name, Icon::Field, Some(ty.to_string())))
            .collect(),
        Members::OfValue(ty) => operations_of(&ty)
            .iter()
            .map(|name| item(name, Icon::Method, Some(ty.to_string())))
            .collect(),
    }
}

fn names(table: &SymbolTable, place: Span, wanted: Wanted) -> Vec<CompletionItem> {
    use SymbolKind::*;
    let fits = |symbol: &&Symbol| match (wanted, symbol.kind) {
        (Wanted::Nothing, _) | (_, Edge | Phase) => false,
        (Wanted::TemplateParameters, _) => true,
        (Wanted::Declaration, kind) => matches!(kind, Node | Type),
        (Wanted::Nodes, kind) => kind == Node,
        (Wanted::Templates, kind) => kind == Template,
        (Wanted::Signals, kind) => matches!(kind, Signal | TemplateParameter),
        (Wanted::Channels, kind) => matches!(kind, Channel | Instance | TemplateParameter),
        (Wanted::Types, kind) => matches!(kind, Type | Parameter | TemplateParameter),
        (Wanted::Code, Input) => symbol.has_type(),
        (Wanted::Code, Signal) | (_, Node | Template | Channel) => false,
        (Wanted::Code | Wanted::Formula, _) => true,
    };
    let symbols = if wanted == Wanted::TemplateParameters {
        table.parameters_to_bind(place)
    } else {
        table.visible(place)
    };
    let mut items: Vec<CompletionItem> =
        symbols.into_iter().filter(fits).map(symbol_item).collect();
    let is = |kinds: &[Wanted]| kinds.contains(&wanted);
    if is(&[Wanted::Declaration]) {
        items.extend(keywords(csm::vocabulary::keywords()));
    }
    if is(&[Wanted::Types, Wanted::Code]) {
        items.extend(keywords(vocabulary::BASIC_TYPES));
    }
    if is(&[Wanted::Code]) {
        items.extend(keywords(vocabulary::STATEMENT_WORDS));
    }
    if is(&[Wanted::Formula]) {
        items.extend(keywords(vocabulary::FORMULA_WORDS.split(' ')));
    }
    if is(&[Wanted::Code, Wanted::Formula]) {
        items.extend(keywords(["true", "false"]));
        items.extend(vocabulary::functions().map(|name| item(name, Icon::Function, None)));
    }
    items
}

/// The half-typed expression does not parse, and would hide its locals and quantifiers. So the
/// model is read with an operand in its place, and if that is no good, without its statement.
fn in_expression(
    workspace: &mut Workspace,
    document: &Document,
    cursor: usize,
    context: &Context<'_>,
) -> Result<Vec<CompletionItem>, String> {
    let (text, file) = (&*document.text, &document.canonical);
    let (path, start) = path_before(text[..cursor].trim_end_matches(is_in_a_word));
    let draft = Draft::new(text, start..word_end(text, cursor), context);
    let (unit, mut items) = (draft.unit(), Vec::new());
    for attempt in [
        draft.as_operand(matches!(context, Context::AttributeValue { .. })),
        draft.without_statement(),
    ] {
        let Some(table) = workspace.table_with(file, &attempt)? else { break };
        let Some(place) = table.place(file, start) else { break };
        let (written, mut around) = (&text[unit.start..start], table.elements_around(place));
        let wanted = match *context {
            Context::AttributeValue { element, attribute, .. } => {
                in_attribute(element, attribute, written)
            }
            Context::Text => in_text(
                written,
                around.find(|name| !matches!(*name, "for" | "if" | "else")).unwrap_or("cxl"),
            ),
            _ => match around.next() {
                Some("do" | "entry" | "function") => Wanted::Code,
                Some("property") => Wanted::Formula,
                _ => Wanted::Nothing,
            },
        };
        // What only the second reading sees is declared nearer.
        let earlier = std::mem::take(&mut items);
        match &path[..] {
            _ if wanted == Wanted::Nothing => return Ok(earlier),
            [] => {
                items.extend(names(&table, place, wanted));
                items.extend(keywords(clause_words(written).filter(|_| *context == Context::Text)));
            }
            path => items.extend(table.members(place, path).map(member_items).unwrap_or_default()),
        }
        items.retain(|item| !earlier.contains(item));
        items.extend(earlier);
        let mut errors = table.errors.iter().filter_map(|error| error.0).chain(table.syntax_error);
        if !errors.any(|error| {
            error.file == place.file
                && (unit.start..=unit.end + 1).contains(&(error.start as usize))
        }) {
            break;
        }
    }
    Ok(items)
}

pub fn complete(
    workspace: &mut Workspace,
    params: TextDocumentPositionParams,
) -> Result<Vec<CompletionItem>, String> {
    let (document, cursor) = workspace.documents.place(&params)?;
    let before = &document.text[..cursor];
    let mut items = match context(before, document.is_xml()) {
        Context::Comment => Vec::new(),
        Context::ElementName => {
            let start = before.rfind('<').unwrap_or_default();
            let text =
                [&before[..start], &document.text[word_end(&document.text, cursor)..]].concat();
            let table = workspace.table_with(&document.canonical, &text)?;
            let around = table.iter().filter_map(|table| {
                Some(table.elements_around(table.place(&document.canonical, start)?))
            });
            keywords(vocabulary::elements_within(around.flatten()))
        }
        Context::AttributeName { element, tag } => {
            let is_given = |name: &str| {
                tag.split('=')
                    .rev()
                    .skip(1)
                    .any(|part| part.split_whitespace().last() == Some(name))
            };
            keywords(vocabulary::attributes_of(element).filter(|name| !is_given(name)))
        }
        Context::AttributeValue { attribute, .. }
            if let Some(words) = vocabulary::choices(attribute) =>
        {
            keywords(words)
        }
        // These have made the editor ask, and no name need follow.
        _ if before.ends_with('<') || before.ends_with("..") => Vec::new(),
        context => in_expression(workspace, &document, cursor, &context)?,
    };
    let mut labels = BTreeSet::new();
    items.retain(|item| labels.insert(item.label.clone()));
    for (position, item) in items.iter_mut().enumerate() {
        item.sort_text = Some(format!("{position:06}"));
    }
    Ok(items)
}
