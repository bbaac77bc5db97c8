//! Scopes, which bind parameters, loop variables and template arguments during expansion, and the
//! evaluation of constants and indexed names in a scope.

use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::items::{BoundValue, Parsed};
use super::value::{KnownValue, Place};
use crate::base::cancellation::checkpoint;
use crate::base::{Diagnostics, Span, nearest};
use crate::lang::symbols::Recorder;
use crate::lang::syntax::code::Number;
use crate::lang::syntax::{
    Constant, ConstantError, FormulaAst, MOST_NESTING, Name, Piece, Range, TextError,
};
use crate::lang::xml::{Text, one_line};
use crate::model::data_type::DataType;

/// How many operators and atoms the guards, formulas and bound values of one project may expand to.
const MOST_TERMS: u64 = 4_000_000;
const BYTES_PER_TERM: usize = 48;
const MOST_BOUND_NESTING: usize = 10 * MOST_NESTING;

#[derive(Clone)]
pub enum Binding {
    /// `None` after an error that has been reported.
    Number(Option<i64>),
    Real(f64),
    /// Of any other type, such as a value of an enum.
    Value(Rc<KnownValue>),
    /// `None` after an error that has been reported.
    Type(Option<DataType>),
    Argument(Rc<Argument>),
    /// A value of the message that an edge receives.
    Received(Place),
    Node(String),
    Recursion(u32),
    State(u32),
}

/// A value from `<bind>`, with the scope of the instance that gave it.
pub struct Argument {
    pub value: Parsed<BoundValue>,
    pub scope: Scope,
    pub is_used: Cell<bool>,
    number: Cell<Option<i64>>,
    /// Estimates of its size and nesting depth once the arguments that it names are substituted.
    pub terms: u64,
    pub depth: usize,
}

impl Argument {
    pub fn is_used_as_a_number(&self) -> bool {
        self.number.get().is_some()
    }

    pub fn new(value: Parsed<BoundValue>, scope: Scope) -> Argument {
        let words = value
            .text
            .value
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty());
        let (mut terms, mut below) = (0u64, 0);
        for word in words {
            let inner = if let Some(Binding::Argument(argument)) = scope.find(word) {
                Some(argument)
            } else {
                None
            };
            terms = terms.saturating_add(inner.map_or(1, |argument| argument.terms));
            below = below.max(inner.map_or(0, |argument| argument.depth));
        }
        let signs = value.text.value.bytes().filter(u8::is_ascii_punctuation).count();
        Argument {
            value,
            scope,
            is_used: Cell::new(false),
            number: Cell::new(None),
            terms,
            depth: below + signs.min(MOST_NESTING),
        }
    }
}

struct ScopeLink {
    word: String,
    binding: Binding,
    definition: Option<Span>,
    outer: Option<Rc<ScopeLink>>,
}

#[derive(Clone, Default)]
pub struct Scope {
    innermost: Option<Rc<ScopeLink>>,
    /// The prefixes of the enclosing instances, such as `Up.`, innermost first.
    prefixes: Rc<[Rc<str>]>,
    /// The full name of the enclosing machine.
    machine: Option<Rc<str>>,
}

impl Scope {
    pub fn in_machine(&self, name: &str) -> Scope {
        Scope { machine: Some(name.into()), ..self.clone() }
    }

    pub fn machine(&self) -> Option<&str> {
        self.machine.as_deref()
    }

    /// What may stand before the name of a function, innermost first.
    pub fn prefixes_for_code(&self) -> impl Iterator<Item = String> {
        let machine_prefix = self.machine.iter().map(|machine| format!("{machine}."));
        machine_prefix.chain(self.prefixes.iter().map(Rc::to_string)).chain([String::new()])
    }

    /// Code on one line, with the value of each loop variable in its place.
    pub fn filled_in(&self, code: &str) -> String {
        let is_sign = |c: char| !c.is_alphanumeric() && c != '_';
        let filled = |piece: &str| {
            let word = piece.trim_end_matches(is_sign);
            match self.find(word) {
                Some(Binding::Number(Some(value))) => format!("{value}{}", &piece[word.len()..]),
                Some(Binding::Value(known)) => known.text() + &piece[word.len()..],
                _ => piece.to_owned(),
            }
        };
        one_line(code).split_inclusive(is_sign).map(filled).collect()
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.links().map(|link| link.word.as_str())
    }

    pub fn type_names(&self) -> impl Iterator<Item = &str> {
        let types = self.links().filter(|link| matches!(link.binding, Binding::Type(_)));
        types.map(|link| link.word.as_str())
    }

    pub fn with(&self, word: &str, binding: Binding) -> Scope {
        self.with_definition(word, binding, None)
    }

    pub fn with_definition(&self, word: &str, binding: Binding, definition: Option<Span>) -> Scope {
        let outer = self.innermost.clone();
        let link = ScopeLink { word: word.to_owned(), binding, definition, outer };
        Scope { innermost: Some(Rc::new(link)), ..self.clone() }
    }

    /// These bindings, inside the instance `name` that was made in the scope `site`.
    pub fn inside(&self, name: &str, site: &Scope) -> Scope {
        let prefixes =
            std::iter::once(format!("{name}.").into()).chain(site.prefixes.iter().cloned());
        Scope { innermost: self.innermost.clone(), prefixes: prefixes.collect(), machine: None }
    }

    fn links(&self) -> impl Iterator<Item = &ScopeLink> {
        std::iter::successors(self.innermost.as_deref(), |link| link.outer.as_deref())
    }

    pub fn find(&self, word: &str) -> Option<&Binding> {
        self.links().find(|link| link.word == word).map(|link| &link.binding)
    }

    /// Where the binding of `word` is written.
    pub fn definition(&self, word: &str) -> Option<Span> {
        self.links().find(|link| link.word == word)?.definition
    }
}

/// A name with its indices evaluated and a template parameter at its head substituted.
pub struct ExpandedName {
    pub text: String,
    prefixes: Rc<[Rc<str>]>,
}

impl ExpandedName {
    /// The full name of a thing that is declared with this name.
    pub fn declared(&self) -> String {
        format!("{}{}", self.prefixes.first().map_or("", Rc::as_ref), self.text)
    }

    /// The full names that it may refer to, innermost first.
    pub fn candidates(&self) -> impl Iterator<Item = String> {
        self.prefixes
            .iter()
            .map(|prefix| format!("{prefix}{}", self.text))
            .chain([self.text.clone()])
    }

    /// A full name as it would be written where this one was.
    pub fn shorten<'a>(&self, full: &'a str) -> &'a str {
        self.prefixes.iter().find_map(|prefix| full.strip_prefix(&**prefix)).unwrap_or(full)
    }
}

/// Evaluates constants and expands names, within a budget of terms. A method that returns `None`
/// has reported the error.
#[derive(Default)]
pub struct ConstantEvaluator {
    /// The parameters at the root.
    pub parameters: FxHashMap<String, Option<Number>>,
    /// The types at the root; `None` for one whose error has been reported.
    pub types: FxHashMap<String, Option<DataType>>,
    /// The values of the enums at the root, by their bare and by their qualified names.
    pub enum_values: FxHashMap<String, Vec<Rc<KnownValue>>>,
    /// The name and value of each parameter that a division has rounded down.
    pub rounded_parameters: FxHashSet<(String, i64)>,
    /// Whether code has rounded a constant down, with no warning, since this was last cleared.
    pub has_rounded: bool,
    pub diagnostics: Diagnostics,
    /// The symbol table that is being filled, if there is one.
    pub symbols: Option<Rc<RefCell<Recorder>>>,
    terms_spent: u64,
}

impl ConstantEvaluator {
    pub fn with(diagnostics: Diagnostics) -> ConstantEvaluator {
        ConstantEvaluator { diagnostics, ..ConstantEvaluator::default() }
    }

    pub fn has_terms_left(&self) -> bool {
        self.terms_spent < MOST_TERMS
    }

    /// Takes `terms` from the budget. It fails early if the `coming` terms, which are certain to
    /// follow, would not fit.
    pub fn charge(&mut self, terms: u64, coming: u64, span: impl FnOnce() -> Span) -> Option<()> {
        if self.has_terms_left() && terms.saturating_add(coming) >= MOST_TERMS - self.terms_spent {
            // This is said only once, so it may not be lost.
            self.diagnostics.is_muted = false;
            self.diagnostics.error(
                span(),
                format!("the guards and formulas expand to more than {MOST_TERMS} terms"),
            );
            self.terms_spent = MOST_TERMS;
        }
        self.terms_spent = self.terms_spent.saturating_add(terms);
        self.has_terms_left().then(|| checkpoint(terms as usize * BYTES_PER_TERM))
    }

    /// Marks `argument` as used, and checks that substituting it stays within the limits.
    pub fn admit_argument(&mut self, argument: &Argument) -> Option<()> {
        argument.is_used.set(true);
        let span = argument.value.text.span();
        if argument.depth > MOST_BOUND_NESTING {
            self.diagnostics.error(span, format!("with the values that it names, this is nested more than {MOST_BOUND_NESTING} deep"));
            return None;
        }
        self.charge(0, argument.terms, || span)
    }

    pub fn number(&mut self, constant: &Constant, text: &Text, scope: &Scope) -> Option<i64> {
        self.note_constant(constant, text, scope);
        match constant.evaluate(&mut |word, range| self.parameter(word, range, scope)) {
            Ok(value) => return Some(value),
            Err(ConstantError::NoValue) => {}
            Err(ConstantError::Invalid(mistake)) => text.report(mistake, &mut self.diagnostics),
        }
        None
    }

    fn parameter(
        &mut self,
        word: &str,
        range: &Range,
        scope: &Scope,
    ) -> Result<i64, ConstantError> {
        let not_whole = || TextError::new(range, format!("`{word}` is not a whole number")).into();
        let value = match scope.find(word) {
            Some(Binding::Number(value)) => *value,
            Some(Binding::Argument(argument)) => self.argument_number(word, argument),
            Some(Binding::Value(known)) if known.ty.ends().is_some() => Some(known.leaves[0][0]),
            Some(_) => return Err(not_whole()),
            None if let Some([only]) = self.enum_values.get(word).map(Vec::as_slice) => Some(only.leaves[0][0]),
            None if matches!(word, "true" | "false") && !self.parameters.contains_key(word) => Some((word == "true").into()),
            None if let Some(Some(Number::Real(_))) = self.parameters.get(word) => {
                return Err(not_whole());
            }
            None => self
                .parameters
                .get(word)
                .map(|number| if let Some(Number::Int(number)) = *number { Some(number) } else { None })
                .ok_or_else(|| {
                    let known = scope.links().map(|link| &link.word).chain(self.parameters.keys());
                    let message =
                        format!("unknown parameter `{word}`; a `param` before it, or a `for` around it, must declare it");
                    TextError { help: nearest(word, known), ..TextError::new(range, message) }
                })?,
        };
        value.ok_or(ConstantError::NoValue)
    }

    pub fn argument_number(&mut self, word: &str, argument: &Argument) -> Option<i64> {
        argument.is_used.set(true);
        let text = &argument.value.text;
        match (&argument.value.tree.number, argument.number.get()) {
            (_, Some(_)) => {}
            (Ok(constant), _) => argument.number.set(self.number(constant, text, &argument.scope)),
            (Err(_), _) => self
                .diagnostics
                .error(text.span(), format!("the template needs a whole number for `{word}`")),
        }
        argument.number.get()
    }

    /// Expands a node's name. Its indices are evaluated, but its head is never a parameter.
    pub fn expand_node_name(&mut self, name: &Name, text: &Text, scope: &Scope) -> Option<String> {
        let mut expanded = name.head.clone();
        self.expand_suffixes(&mut expanded, name, text, scope)?;
        Some(expanded)
    }

    pub fn expand_name(&mut self, name: &Name, text: &Text, scope: &Scope) -> Option<ExpandedName> {
        let mut expanded = match scope.find(&name.head) {
            Some(Binding::Argument(argument)) => {
                argument.is_used.set(true);
                let value = &argument.value;
                let Some(bound) = value.tree.guard.as_ref().ok().and_then(FormulaAst::as_name)
                else {
                    let message = format!(
                        "the template emits, declares or indexes `{}`, so it needs a single name",
                        name.head
                    );
                    self.diagnostics.error(value.text.span(), message);
                    self.note_parameters_in(name, text, scope);
                    return None;
                };
                self.expand_name(&bound, &value.text, &argument.scope)?
            }
            _ => ExpandedName { text: name.head.clone(), prefixes: scope.prefixes.clone() },
        };
        self.expand_suffixes(&mut expanded.text, name, text, scope)?;
        Some(expanded)
    }

    fn expand_suffixes(
        &mut self,
        expanded: &mut String,
        name: &Name,
        text: &Text,
        scope: &Scope,
    ) -> Option<()> {
        for (position, piece) in name.rest.iter().enumerate() {
            match piece {
                Piece::Dot => expanded.push('.'),
                Piece::EveryIndex => expanded.push_str("[*]"),
                Piece::Index(index) => {
                    write!(expanded, "[{}]", self.number(index, text, scope)?).ok()?
                }
                Piece::Text(word) => match scope.find(word) {
                    Some(Binding::Node(node)) if position + 1 == name.rest.len() => {
                        expanded.push_str(node)
                    }
                    _ => expanded.push_str(word),
                },
            }
        }
        Some(())
    }
}
