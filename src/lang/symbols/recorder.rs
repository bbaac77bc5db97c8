//! Collects what the reader finds each word to mean.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::kind::SymbolKind;
use super::layout::Layout;
use super::words::{Word, without_indices};
use crate::base::Span;
use crate::base::cancellation::checkpoint;
use crate::lang::xml::Element;
use crate::model::data_type::DataType;

/// How many of a loop variable's values are kept.
pub(super) const MOST_VALUES: usize = 8;
const BYTES_PER_WORD: usize = 150;
/// A guess takes time that is quadratic in this.
const MOST_GUESSED_WORDS: usize = 200;

/// The reader skips what the parameters switch off, but a name must mean the same under other
/// parameters. So a model with such parts is read several times.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Pass {
    #[default]
    AsWritten,
    /// Both branches of each test. Each loop runs, and each template is expanded.
    BothBranches,
    /// The same, with only the branch that the test does not choose.
    OtherBranch,
}

pub struct Definition {
    pub(super) kind: SymbolKind,
    pub(super) pass: Pass,
    pub ty: Option<DataType>,
    pub(super) values: Vec<String>,
    pub signature: Option<String>,
}

/// A name space, and a full name without indices.
pub(super) type Key = (SymbolKind, String);

/// A name that the reader could not resolve, as when its index is out of range.
struct Guess {
    words: Vec<Word>,
    /// What it may be, with the prefix that it would have. The first that exists is taken.
    readings: Vec<Key>,
}

#[derive(Default)]
pub struct Recorder {
    pub pass: Pass,
    /// Whether a part of the model has been left unread.
    pub has_skipped: bool,
    pub(super) layout: Layout,
    pub(super) syntax_error: Option<Span>,
    pub(super) words: IndexMap<Span, String, FxBuildHasher>,
    /// Pairs of words that mean the same.
    pub(super) links: FxHashSet<(Span, Span)>,
    pub(super) definitions: FxHashMap<Span, Definition>,
    /// The first word that had each key.
    pub(super) named: FxHashMap<Key, Span>,
    /// What has been reached through the variable of `forall n in Machine`, by its place.
    pub(super) computed: FxHashSet<(Span, Key)>,
    pub(super) built_in: FxHashSet<Span>,
    /// By the `name` of a machine or a template, what stands before the names declared in it.
    pub(super) prefixes: FxHashMap<Span, String>,
    guesses: IndexMap<(Span, Span), Guess, FxBuildHasher>,
    /// The full names of enums and records, by their addresses. The type keeps its address in use.
    type_names: FxHashMap<usize, (String, DataType)>,
}

fn address(ty: &DataType) -> Option<(usize, SymbolKind)> {
    match ty {
        DataType::Enum(it) => Some((Arc::as_ptr(it).addr(), SymbolKind::EnumValue)),
        DataType::Record(it) => Some((Arc::as_ptr(it).addr(), SymbolKind::Field)),
        _ => None,
    }
}

impl Recorder {
    pub fn add_file(&mut self, root: Option<&Element>, syntax_error: Option<Span>) {
        self.syntax_error = self.syntax_error.or(syntax_error);
        root.into_iter().for_each(|root| self.layout.add(root));
    }

    fn add_word(&mut self, span: Span, word: &str) {
        self.words.entry(span).or_insert_with(|| {
            checkpoint(BYTES_PER_WORD);
            word.to_owned()
        });
    }

    pub fn define(&mut self, kind: SymbolKind, span: Span, word: &str) -> &mut Definition {
        self.add_word(span, word);
        let new = Definition { kind, pass: self.pass, ty: None, values: vec![], signature: None };
        self.definitions.entry(span).or_insert(new)
    }

    pub fn definition(&mut self, span: Span) -> Option<&mut Definition> {
        self.definitions.get_mut(&span)
    }

    /// One of the values that the thing defined at `span` has in the model as it is written.
    pub fn add_value(&mut self, span: Span, value: impl FnOnce() -> String) {
        if let Some(Definition { values, .. }) = self.definitions.get_mut(&span)
            && self.pass == Pass::AsWritten
            && values.len() <= MOST_VALUES
        {
            let value = value();
            if !values.contains(&value) {
                values.push(value);
            }
        }
    }

    /// The word at `span` means what the one at `other` does.
    pub fn link(&mut self, span: Span, word: &str, other: Span) {
        self.add_word(span, word);
        self.add_word(other, word);
        self.links.insert((span, other));
    }

    /// The word at `span` is the last one of the full name `name`.
    pub fn mention(&mut self, kind: SymbolKind, name: String, span: Span, word: &str) {
        let first = *self.named.entry((kind.name_space(), name)).or_insert(span);
        self.link(span, word, first);
    }

    /// `words` are the last words of `full`, and each one before a dot names a machine or an instance.
    pub fn mention_path(&mut self, mut kind: SymbolKind, full: &str, words: &[Word]) {
        let full = without_indices(full);
        let mut name = full.as_str();
        for word in words.iter().rev() {
            let (outer, last) = name.rsplit_once('.').unwrap_or(("", name));
            if word.is_computed {
                self.computed.insert((word.span, (kind.name_space(), name.to_owned())));
            } else if !last.is_empty() {
                self.mention(kind, name.to_owned(), word.span, last);
            }
            (kind, name) = (SymbolKind::Machine, outer);
        }
    }

    /// The variable that is bound at `variable` takes the name of the node `full` as a value.
    pub fn add_computed_node(&mut self, variable: Span, full: &str) {
        self.computed.insert((variable, (SymbolKind::Node, without_indices(full))));
    }

    pub fn name_type(&mut self, ty: &DataType, full: &str) {
        if let Some((address, _)) = address(ty) {
            self.type_names.insert(address, (without_indices(full), ty.clone()));
        }
    }

    /// `word` is a value of the enum `ty`, or a field of the record.
    pub fn mention_member(&mut self, ty: &DataType, span: Span, word: &str) {
        if let Some((address, kind)) = address(ty)
            && let Some((owner, _)) = self.type_names.get(&address)
        {
            self.mention(kind, format!("{owner}.{word}"), span, word);
        }
    }

    pub fn add_built_in(&mut self, span: Span) {
        self.built_in.insert(span);
    }

    /// `name` is that of a machine or a template, and `full` that of the machine or of an instance.
    pub fn add_prefix(&mut self, name: Span, full: &str) {
        self.prefixes.entry(name).or_insert_with(|| without_indices(full) + ".");
    }

    /// Keeps a name that was not found. It is looked up without its indices once all are declared.
    pub fn guess(&mut self, words: Vec<Word>, readings: impl FnOnce() -> Vec<Key>) {
        if let (Some(first), Some(last)) = (words.first(), words.last()) {
            let ends = (first.span, last.span);
            self.guesses.entry(ends).or_insert_with(|| Guess { words, readings: readings() });
        }
    }

    /// Takes as many of each guess's words as name something.
    pub(super) fn settle_guesses(&mut self) {
        let mut found = Vec::new();
        for Guess { words, readings } in std::mem::take(&mut self.guesses).into_values() {
            let last = &words[words.len() - 1];
            if !last.is_computed && self.words.contains_key(&last.span) {
                continue;
            }
            let reading = |count: usize| {
                let written: Vec<&str> = words[..count].iter().map(|word| &*word.text).collect();
                let owners = readings.iter().filter(|_| count < words.len());
                let owners = owners.map(|(_, prefix)| (SymbolKind::Machine, prefix));
                (readings.iter().map(|(kind, prefix)| (*kind, prefix)).chain(owners))
                    .map(|(kind, prefix)| (kind, without_indices(prefix) + &written.join(".")))
                    .find(|key| self.named.contains_key(key))
                    .map(|key| (key, words[..count].to_vec()))
            };
            let is_open = |(_, words): &(Key, Vec<Word>)| {
                words.last().is_some_and(|w| w.is_computed || !self.words.contains_key(&w.span))
            };
            found.extend(
                (1..=words.len().min(MOST_GUESSED_WORDS)).rev().find_map(reading).filter(is_open),
            );
        }
        for ((kind, full), words) in found {
            self.mention_path(kind, &full, &words);
        }
    }
}
