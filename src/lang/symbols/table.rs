//! Groups the recorded words into symbols, and answers which one stands at a place.

use std::collections::BTreeMap;
use std::path::Path;

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kind::SymbolKind;
use super::layout::{Layout, Part, contains};
use super::recorder::{MOST_VALUES, Pass, Recorder};
use crate::base::{Diagnostic, FileId, Span};
use crate::lang::reading::Files;
use crate::lang::xml::one_line;
use crate::model::data_type::DataType;

/// The attributes that say more about a definition, each with the words that introduce it.
const DETAILS: [(&str, &str, &str); 12] = [
    ("var", "init", "starts at"),
    ("node", "out", "emits"),
    ("node", "delay", "delay"),
    ("node", "invariant", "invariant"),
    ("edge", "from", "from"),
    ("edge", "to", "to"),
    ("template", "params", "takes"),
    ("instance", "template", "of the template"),
    ("enum", "values", "values"),
    ("chan", "type", "carries"),
    ("property", "formula", "says"),
    ("phase", "machines", "joins"),
];

pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    /// In ascending order, and never empty. Each node that emits a signal defines it.
    pub definitions: Vec<Span>,
    /// Its definitions and uses, in ascending order.
    pub occurrences: Vec<Span>,
    pub(super) ty: Option<DataType>,
    values: Vec<String>,
    signature: Option<String>,
    /// Whether it is part of the model with the parameters as they are written.
    is_in_use: bool,
    /// The variable of a quantifier that stands both for it and for another symbol of its name.
    pub(super) computed_by: Option<Span>,
}

pub struct SymbolTable {
    pub files: Files,
    /// In the order of their first occurrences.
    pub symbols: Vec<Symbol>,
    /// Those of the model as it is written, but for syntax errors.
    pub errors: Vec<(Option<Span>, Diagnostic)>,
    pub syntax_error: Option<Span>,
    /// In ascending order, each with the position of its symbol.
    pub(super) occurrences: Vec<(Span, usize)>,
    /// The symbols by their full names without indices, and by their name spaces.
    pub(super) named: BTreeMap<(String, SymbolKind), usize>,
    pub(super) layout: Layout,
    pub(super) prefixes: FxHashMap<Span, String>,
    pub(super) built_in: FxHashSet<Span>,
}

impl Symbol {
    fn new(name: &str) -> Symbol {
        Symbol {
            name: name.to_owned(),
            kind: SymbolKind::Prefix,
            definitions: Vec::new(),
            occurrences: Vec::new(),
            ty: None,
            values: Vec::new(),
            signature: None,
            is_in_use: false,
            computed_by: None,
        }
    }

    pub fn has_type(&self) -> bool {
        self.ty.is_some()
    }

    /// Its kind, name, type and value on one line.
    pub fn summary(&self) -> String {
        let mut text = format!("{} {}", self.kind.name(), self.name);
        // Elsewhere a type has been worked out from stand-ins for a template's arguments.
        if self.is_in_use {
            text += self.signature.as_deref().unwrap_or_default();
            match self.ty.as_ref().map(DataType::to_string) {
                Some(ty) if self.kind != SymbolKind::Type => text += &format!(": {ty}"),
                Some(ty) if ty != self.name => text += &format!(" = {ty}"),
                _ => {}
            }
        }
        if !self.values.is_empty() {
            let shown = &self.values[..self.values.len().min(MOST_VALUES)];
            let more = if shown.len() < self.values.len() { ", …" } else { "" };
            text += &format!(" = {}{more}", shown.join(", "));
        }
        text
    }
}

/// The element whose `name` holds `span`.
fn named_at(layout: &Layout, span: Span) -> Option<&Part> {
    let innermost = layout.around(span).next();
    innermost.filter(|part| part.name_span().is_some_and(|name| contains(name, span)))
}

impl SymbolTable {
    pub fn new(
        mut recorder: Recorder,
        files: Files,
        errors: Vec<(Option<Span>, Diagnostic)>,
    ) -> SymbolTable {
        recorder.settle_guesses();
        let Recorder { mut words, mut definitions, layout, .. } = recorder;
        words.sort_unstable_keys();
        let position = |span: &Span| words.get_index_of(span).expect("each linked word is kept");
        let mut sets = UnionFind::<usize>::new(words.len());
        recorder.links.iter().for_each(|(a, b)| _ = sets.union(position(a), position(b)));

        let (mut symbols, mut by_set) = (Vec::<Symbol>::new(), FxHashMap::default());
        let mut occurrences = Vec::with_capacity(words.len());
        for (at, (&span, word)) in words.iter().enumerate() {
            let number = *by_set.entry(sets.find_mut(at)).or_insert_with(|| {
                symbols.push(Symbol::new(word));
                symbols.len() - 1
            });
            occurrences.push((span, number));
            let symbol = &mut symbols[number];
            symbol.occurrences.push(span);
            let Some(definition) = definitions.remove(&span) else { continue };
            // The reader declares inputs and clocks as it does other signals and variables.
            let stated = named_at(&layout, span)
                .and_then(|part| SymbolKind::declared_by(&part.element.name));
            symbol.kind = symbol.kind.min(stated.unwrap_or(definition.kind));
            symbol.definitions.push(span);
            if !symbol.is_in_use {
                symbol.is_in_use = definition.pass == Pass::AsWritten;
                (symbol.ty, symbol.values) = (definition.ty, definition.values);
                symbol.signature = definition.signature;
            }
        }
        for prefix in symbols.iter_mut().filter(|symbol| symbol.definitions.is_empty()) {
            (prefix.definitions, prefix.is_in_use) = (vec![prefix.occurrences[0]], true);
        }

        let named = recorder.named.into_iter();
        let named: BTreeMap<_, _> = named
            .map(|((kind, name), span)| ((name, kind), occurrences[position(&span)].1))
            .collect();
        let mut reached = FxHashMap::default();
        for (variable, (kind, name)) in recorder.computed {
            let Some(&number) = named.get(&(name, kind)) else { continue };
            let namesake =
                *reached.entry((variable, symbols[number].name.clone())).or_insert(number);
            if namesake != number {
                (symbols[number].computed_by, symbols[namesake].computed_by) =
                    (Some(variable), Some(variable));
            }
        }
        let Recorder { syntax_error, prefixes, built_in, .. } = recorder;
        SymbolTable {
            files,
            symbols,
            errors,
            syntax_error,
            occurrences,
            named,
            layout,
            prefixes,
            built_in,
        }
    }

    /// The word that holds or touches `place`, and its symbol.
    pub fn at(&self, place: Span) -> Option<(Span, &Symbol)> {
        let started = self
            .occurrences
            .partition_point(|(span, _)| (span.file, span.start) <= (place.file, place.start));
        let &(span, number) = self.occurrences[..started].last()?;
        contains(span, place).then(|| (span, &self.symbols[number]))
    }

    /// The empty span at an offset of a file, if that is part of the model.
    pub fn place(&self, file: &Path, offset: usize) -> Option<Span> {
        self.files.id_of(file).map(|file: FileId| Span::new(file, offset, offset))
    }

    /// A few lines about `symbol`: its summary, more from its definition, and its description.
    pub fn describe(&self, symbol: &Symbol) -> String {
        let mut lines = vec![symbol.summary()];
        let part = symbol.definitions.iter().find_map(|&span| match symbol.kind {
            SymbolKind::Function => self.layout.around(span).next(),
            _ => named_at(&self.layout, span),
        });
        if let Some(Part { element, .. }) = part {
            for (_, attribute, words) in DETAILS.iter().filter(|detail| detail.0 == element.name) {
                lines.extend(
                    element.value(attribute).map(|value| format!("{words} {}", one_line(value))),
                );
            }
            if element.name == "property" && !element.text.value.is_empty() {
                lines.push(format!("says {}", one_line(&element.text.value)));
            }
            if let (SymbolKind::Type, Some(DataType::Record(record)), true) =
                (symbol.kind, &symbol.ty, symbol.is_in_use)
            {
                lines.extend(record.fields.iter().map(|(name, ty)| format!("  {name}: {ty}")));
            }
            lines.extend(element.value("description").map(|text| format!("\n{}", one_line(text))));
        }
        if !symbol.is_in_use {
            lines.push("\nWith these parameters it is not part of the model.".to_owned());
        }
        lines.join("\n")
    }
}
