//! Tells the symbol table what the reader has found names to mean. Without a table, as in every
//! command but the language server, each method returns at once.

use super::items::{Parsed, TypeDefinition, TypeItem};
use super::scope::{Argument, Binding, ConstantEvaluator, Scope};
use crate::base::Span;
use crate::lang::symbols::{
    Pass, Recorder, SymbolKind, Word, push_words, skip_index, without_indices, word_span,
};
use crate::lang::syntax::{Constant, FormulaAst, Name, Piece};
use crate::lang::xml::{Text, one_line};
use crate::model::data_type::DataType;

/// One round of a loop shows what its names mean, and a few show it for `if i > 0` as well.
const MOST_ROUNDS_EXPLORED: i64 = 16;

/// A name as it is written.
#[derive(Clone, Copy)]
pub struct Written<'a> {
    pub name: &'a Name,
    pub text: &'a Text,
    pub scope: &'a Scope,
}

impl<'a> Written<'a> {
    pub fn of(name: &'a Parsed<Name>, scope: &'a Scope) -> Written<'a> {
        Written { name: &name.tree, text: &name.text, scope }
    }
}

impl ConstantEvaluator {
    pub fn record(&self, note: impl FnOnce(&mut Recorder)) {
        if let Some(symbols) = &self.symbols {
            note(&mut symbols.borrow_mut());
        }
    }

    pub fn pass(&self) -> Pass {
        self.symbols.as_ref().map_or(Pass::AsWritten, |symbols| symbols.borrow().pass)
    }

    /// Asked at a part that is not in the model: whether to read it all the same, for its names.
    pub fn explores(&self) -> bool {
        self.record(|symbols| symbols.has_skipped = true);
        self.pass() != Pass::AsWritten
    }

    /// The first and the last value of a loop. While exploring, it has at least one and not many.
    pub fn rounds(&self, ends: [Option<i64>; 2]) -> Option<[i64; 2]> {
        let ends = ends[0].zip(ends[1]);
        if ends.is_none_or(|(from, to)| to < from) {
            self.explores();
        }
        if self.pass() == Pass::AsWritten {
            return ends.map(Into::into);
        }
        let (from, to) = ends.unwrap_or_default();
        Some([from, to.clamp(from, from.saturating_add(MOST_ROUNDS_EXPLORED - 1))])
    }

    /// `scope` with a word that is defined at `span`.
    pub fn bind(
        &self,
        scope: &Scope,
        kind: SymbolKind,
        word: &str,
        span: Span,
        binding: Binding,
    ) -> Scope {
        self.record(|symbols| {
            let definition = symbols.define(kind, span, word);
            match &binding {
                Binding::Number(Some(value)) => symbols.add_value(span, || value.to_string()),
                Binding::Real(value) => symbols.add_value(span, || value.to_string()),
                Binding::Node(name) => symbols.add_value(span, || name.clone()),
                Binding::Argument(argument) => {
                    symbols.add_value(span, || one_line(&argument.value.text.value))
                }
                Binding::Value(known) => {
                    definition.ty.get_or_insert_with(|| known.ty.clone());
                    symbols.add_value(span, || known.text());
                }
                Binding::Received(place) => {
                    _ = definition.ty.get_or_insert_with(|| place.ty.clone())
                }
                _ => {}
            }
            // Both branches of a test may declare it.
            if let Some(earlier) = scope.definition(word).filter(|_| kind == SymbolKind::Parameter)
            {
                symbols.link(span, word, earlier);
            }
        });
        scope.with_definition(word, binding, Some(span))
    }

    /// Defines a name that is one word, and the same in all of the project.
    pub fn note_global(&self, kind: SymbolKind, name: &Text, value: Option<impl ToString>) {
        self.record(|symbols| {
            symbols.define(kind, name.span(), &name.value);
            symbols.mention(kind, name.value.clone(), name.span(), &name.value);
            value
                .into_iter()
                .for_each(|value| symbols.add_value(name.span(), || value.to_string()));
        });
    }

    /// Whether `scope` binds `word`, which stands at or after the offset `at`.
    pub fn note_bound(&self, word: &str, text: &Text, at: usize, scope: &Scope) -> bool {
        self.record(|symbols| {
            if let Some(definition) = scope.definition(word) {
                symbols.link(word_span(text, at, word), word, definition);
            }
        });
        self.symbols.is_some() && scope.find(word).is_some()
    }

    pub fn note_member(&self, ty: &DataType, word: &str, text: &Text, at: usize) {
        self.record(|symbols| symbols.mention_member(ty, word_span(text, at, word), word));
    }

    pub fn note_global_use(&self, kind: SymbolKind, word: &str, text: &Text, at: usize) {
        self.record(|symbols| {
            symbols.mention(kind, word.to_owned(), word_span(text, at, word), word)
        });
    }

    pub fn note_type(&self, word: &str, text: &Text, at: usize, scope: &Scope) {
        if self.symbols.is_some()
            && !self.note_bound(word, text, at, scope)
            && self.types.contains_key(word)
        {
            self.note_global_use(SymbolKind::Type, word, text, at);
        }
    }

    /// Notes all names in `constant`, also those that `&&` and `||` keep from being evaluated.
    pub fn note_constant(&self, constant: &Constant, text: &Text, scope: &Scope) {
        if self.symbols.is_none() {
            return;
        }
        for (name, range) in constant.names() {
            let known = match scope.find(name) {
                Some(Binding::Value(known)) => Some(known),
                _ => self.enum_values.get(name).filter(|all| all.len() == 1).map(|all| &all[0]),
            };
            match (name.split_once('.'), known) {
                (Some((ty, value)), Some(known)) => {
                    self.note_type(ty, text, range.start, scope);
                    let dot = text.value[range.clone()].find('.').unwrap_or_default();
                    self.note_member(&known.ty, value, text, range.start + dot);
                }
                _ if self.note_bound(name, text, range.start, scope) => {}
                (_, Some(known)) => self.note_member(&known.ty, name, text, range.start),
                _ if self.parameters.contains_key(name) => {
                    self.note_global_use(SymbolKind::Parameter, name, text, range.start)
                }
                _ => {}
            }
        }
    }

    pub fn note_type_declaration(&self, item: &TypeItem, ty: Option<&DataType>, scope: &Scope) {
        self.record(|symbols| {
            let (name, span) = (&item.name.value, item.name.span());
            let full =
                without_indices(&scope.prefixes_for_code().next().unwrap_or_default()) + name;
            let definition = symbols.define(SymbolKind::Type, span, name);
            definition.ty = definition.ty.take().or(ty.cloned());
            symbols.mention(SymbolKind::Type, full.clone(), span, name);
            let members: Vec<(SymbolKind, &str, Span)> = match &item.definition {
                TypeDefinition::Alias(_) => return,
                TypeDefinition::Enum(list) => (list.tree.iter())
                    .map(|value| {
                        (
                            SymbolKind::EnumValue,
                            &*value.head,
                            word_span(&list.text, value.range.start, &value.head),
                        )
                    })
                    .collect(),
                TypeDefinition::Record(fields) => fields
                    .iter()
                    .map(|(name, _)| (SymbolKind::Field, &*name.value, name.span()))
                    .collect(),
            };
            ty.into_iter().for_each(|ty| symbols.name_type(ty, &full));
            for (number, (kind, word, span)) in members.into_iter().enumerate() {
                let definition = symbols.define(kind, span, word);
                definition.ty = definition.ty.take().or_else(|| match ty? {
                    DataType::Record(record) => Some(record.fields[number].1.clone()),
                    other => Some(other.clone()),
                });
                symbols.mention(kind, format!("{full}.{word}"), span, word);
                if kind == SymbolKind::EnumValue {
                    symbols.add_value(span, || number.to_string());
                }
            }
        });
    }

    /// The words that a name expands to, and the scope of the first. It notes the parameters in it.
    /// There are none if its head is a template's parameter that is not bound to a name.
    pub fn words(
        &self,
        Written { name, text, scope }: Written<'_>,
        has_parameters: bool,
    ) -> (Vec<Word>, Scope) {
        let (mut words, mut home, mut at) = (Vec::new(), scope.clone(), name.range.start);
        if self.symbols.is_none() {
            return (words, home);
        }
        push_words(&mut words, text, &mut at, &name.head, true);
        if let Some(Binding::Argument(argument)) = scope.find(&name.head).filter(|_| has_parameters)
        {
            self.note_bound(&name.head, text, name.range.start, scope);
            let bound = argument.value.tree.guard.as_ref().ok().and_then(FormulaAst::as_name);
            (words, home) = bound.map_or_else(Default::default, |name| {
                self.words(
                    Written { name: &name, text: &argument.value.text, scope: &argument.scope },
                    true,
                )
            });
        }
        let (is_a_name, mut is_new) = (!words.is_empty(), false);
        for (position, piece) in name.rest.iter().enumerate() {
            match piece {
                Piece::Dot => {}
                Piece::EveryIndex => skip_index(text, &mut at),
                Piece::Index(index) => {
                    self.note_constant(index, text, scope);
                    skip_index(text, &mut at);
                }
                Piece::Text(word) => match (scope.find(word), scope.definition(word)) {
                    (Some(Binding::Node(node)), Some(span)) if position + 1 == name.rest.len() => {
                        self.note_bound(word, text, at, scope);
                        let computed =
                            |part| Word { text: without_indices(part), span, is_computed: true };
                        words.extend(node.split('.').map(computed));
                    }
                    _ => push_words(&mut words, text, &mut at, word, is_new),
                },
            }
            is_new = matches!(piece, Piece::Dot);
        }
        (if is_a_name { words } else { Vec::new() }, home)
    }

    pub fn note_parameters_in(&self, name: &Name, text: &Text, scope: &Scope) {
        self.words(Written { name, text, scope }, true);
    }

    /// Notes the names in a value from `<bind>` that is not used, or is evaluated only once.
    pub fn note_argument(&self, argument: &Argument) {
        let (Argument { value, scope, .. }, is_unused) = (argument, !argument.is_used.get());
        let text = &value.text;
        if is_unused || argument.is_used_as_a_number() {
            value.tree.number.iter().for_each(|number| self.note_constant(number, text, scope));
        }
        if let Some(name) =
            value.tree.guard.as_ref().ok().filter(|_| is_unused).and_then(FormulaAst::as_name)
        {
            use SymbolKind::{Channel, Machine, Node, Signal, Type, Variable};
            let sought = [Signal, Node, Variable, Channel, Machine, Type];
            self.note_use(Written { name: &name, text, scope }, || None, &sought);
        }
    }

    /// `written` declares the thing whose full name is `full`.
    pub fn note_declaration(
        &self,
        kind: SymbolKind,
        full: &str,
        written: Written<'_>,
        ty: Option<&DataType>,
    ) {
        if self.symbols.is_none() {
            return;
        }
        // What belongs to a machine keeps its name, even if a template's parameter has that too.
        let has_parameters = written.scope.machine().is_none() || kind == SymbolKind::Signal;
        let (words, _) = self.words(written, has_parameters);
        self.record(|symbols| {
            symbols.mention_path(kind, full, &words);
            if let Some(last) = words.last().filter(|last| !last.text.is_empty()) {
                let definition = symbols.define(kind, last.span, &last.text);
                definition.ty = definition.ty.take().or(ty.cloned());
            }
        });
    }

    /// `written` declares a node or an edge, whose name in its machine is `own`.
    pub fn note_member_of(&self, machine: &str, kind: SymbolKind, own: &str, written: Written<'_>) {
        if self.symbols.is_some() {
            self.note_declaration(kind, &format!("{machine}.{own}"), written, None);
        }
    }

    /// The full name that `name` declares.
    pub fn declared_name(
        &mut self,
        kind: SymbolKind,
        name: &Parsed<Name>,
        scope: &Scope,
    ) -> Option<String> {
        let full = self.expand_name(&name.tree, &name.text, scope)?.declared();
        self.note_declaration(kind, &full, Written::of(name, scope), None);
        Some(full)
    }

    /// `found` is the kind and the full name of what `written` means. If it means nothing, it was
    /// to be one of `sought`.
    pub fn note_use(
        &self,
        written: Written<'_>,
        found: impl FnOnce() -> Option<(SymbolKind, String)>,
        sought: &[SymbolKind],
    ) {
        if self.symbols.is_none() {
            return;
        }
        // Only the ends of an edge and the initial nodes name a node without its machine.
        let (words, home) = self.words(written, sought != [SymbolKind::Node]);
        let readings = || {
            let mut readings = Vec::new();
            let machine = written.scope.machine().map(|machine| format!("{machine}."));
            if let (Some(machine), [SymbolKind::Node] | [SymbolKind::Variable, ..]) =
                (machine, sought)
            {
                readings.push((sought[0], machine));
            }
            for prefix in home.prefixes_for_code().skip(home.machine().iter().len()) {
                readings.extend(sought.iter().map(|&kind| (kind, prefix.clone())));
            }
            readings
        };
        self.record(|symbols| match found() {
            Some((kind, full)) => symbols.mention_path(kind, &full, &words),
            None => symbols.guess(words, readings),
        });
    }
}
