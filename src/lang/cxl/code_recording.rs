//! Tells the symbol table what the names in code mean.

use super::code::Compiler;
use super::recording::Written;
use super::scope::Binding;
use crate::lang::symbols::{SymbolKind, push_words, word_span};
use crate::lang::syntax::code::{CodeForm, CodeTerm, Identifier, Selector};
use crate::lang::syntax::{Name, Piece};
use crate::model::code::DataVariableId;
use crate::model::data_type::DataType;

fn bare(head: &Identifier) -> Name {
    Name { range: head.range.clone(), head: head.text.clone(), is_quoted: false, rest: Vec::new() }
}

impl Compiler<'_> {
    pub fn note_bound(&self, word: &Identifier) {
        self.evaluator.note_bound(&word.text, self.text, word.range.start, self.scope);
    }

    pub fn note_type(&self, word: &Identifier) {
        self.evaluator.note_type(&word.text, self.text, word.range.start, self.scope);
    }

    pub fn note_member(&self, ty: &DataType, word: &Identifier) {
        self.evaluator.note_member(ty, &word.text, self.text, word.range.start);
    }

    pub fn note_root_parameter(&self, word: &Identifier) {
        self.evaluator.note_global_use(
            SymbolKind::Parameter,
            &word.text,
            self.text,
            word.range.start,
        );
    }

    pub fn note_built_in(&self, word: &Identifier) {
        self.evaluator.record(|symbols| {
            symbols.add_built_in(word_span(self.text, word.range.start, &word.text))
        });
    }

    pub fn note_new_local(&self, name: &Identifier, ty: Option<&DataType>) {
        self.evaluator.record(|symbols| {
            let definition =
                symbols.define(SymbolKind::Local, self.site(&name.range).0, &name.text);
            definition.ty = definition.ty.take().or(ty.cloned());
        });
    }

    /// Whether `word` is a local.
    pub fn note_local(&self, word: &Identifier) -> bool {
        let local = self.locals.iter().rfind(|local| local.0 == word.text);
        if let Some((_, place)) = local {
            let span = || word_span(self.text, word.range.start, &word.text);
            self.evaluator.record(|symbols| symbols.link(span(), &word.text, place.site.0));
        }
        local.is_some()
    }

    pub fn note_function(&self, name: &Identifier) {
        self.evaluator.record(|symbols| {
            if let Some(function) = self.data.functions.find(&name.text, self.scope) {
                let span = word_span(self.text, name.range.start, &name.text);
                symbols.link(span, &name.text, self.data.functions.name_span(function));
            }
        });
    }

    /// `head` and `selectors` are the name of the variable.
    pub fn note_variable(&self, id: DataVariableId, head: &Identifier, selectors: &[Selector]) {
        let variable = &self.data.extension.variables[id];
        let full = variable.leaf_of.as_ref().map_or(&variable.name, |(whole, _)| &whole.name);
        self.note_path(SymbolKind::Variable, full, head, selectors);
    }

    /// `head` and `selectors` name the thing whose full name is `full`.
    pub fn note_path(
        &self,
        kind: SymbolKind,
        full: &str,
        head: &Identifier,
        selectors: &[Selector],
    ) {
        if self.evaluator.symbols.is_none() {
            return;
        }
        let written = Written { name: &bare(head), text: self.text, scope: self.scope };
        let (mut words, _) = self.evaluator.words(written, true);
        for selector in selectors {
            if let Selector::Member(member) = selector {
                push_words(
                    &mut words,
                    self.text,
                    &mut member.range.start.clone(),
                    &member.text,
                    true,
                );
            }
        }
        self.evaluator.record(|symbols| symbols.mention_path(kind, full, &words));
    }

    /// Notes what can be told of the names in `term`, which the compiler has given up on.
    pub fn given_up<T>(&self, term: &CodeTerm) -> Option<T> {
        self.evaluator.symbols.as_ref()?;
        for part in term.parts() {
            match &part.form {
                CodeForm::Call(name, _) => self.note_function(name),
                CodeForm::Cast(name, _) | CodeForm::Record(Some(name), _) => self.note_type(name),
                CodeForm::Name(head, selectors) if !self.note_local(head) => {
                    self.guess(head, selectors)
                }
                _ => {}
            }
        }
        None
    }

    fn guess(&self, head: &Identifier, selectors: &[Selector]) {
        match (self.scope.find(&head.text), selectors) {
            (Some(Binding::Argument(_)), _) | (None, _) => {}
            (Some(_), [])
            | (Some(Binding::Value(_) | Binding::Received(_) | Binding::Type(_)), _) => {
                return self.note_bound(head);
            }
            _ => {}
        }
        use SymbolKind::{Edge, Node, Parameter, Signal, Variable};
        self.note_unknown(head, selectors, &[Variable, Parameter, Signal, Node, Edge]);
    }

    /// `head` and `selectors` were to name one of `sought`.
    pub fn note_unknown(&self, head: &Identifier, selectors: &[Selector], sought: &[SymbolKind]) {
        let mut name = bare(head);
        for selector in selectors {
            match selector {
                Selector::Member(member) => {
                    name.rest.extend([Piece::Dot, Piece::Text(member.text.clone())])
                }
                Selector::Index(_) => name.rest.push(Piece::EveryIndex),
                Selector::Method(..) => break,
            }
        }
        let written = Written { name: &name, text: self.text, scope: self.scope };
        self.evaluator.note_use(written, || None, sought);
    }
}
