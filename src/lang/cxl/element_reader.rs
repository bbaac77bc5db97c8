//! Takes the attributes out of one XML element and parses them, reporting what is missing or wrong.

use std::rc::Rc;

use super::items::{Parsed, WithText};
use crate::base::{Diagnostics, near_miss, nearest};
use crate::lang::csm::vocabulary::Form;
use crate::lang::syntax::{FormulaAst, FormulaKind, TextError, formula_parser, parse_formula};
use crate::lang::xml::{Element, Text, one_line};
use crate::model::Notation;

/// A method that returns `None` has reported the error, unless an optional attribute was absent.
pub struct ElementReader<'a> {
    pub element: Element,
    pub diagnostics: &'a mut Diagnostics,
}

impl ElementReader<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.element.attributes.iter().any(|attribute| attribute.name == name)
    }

    pub fn optional(&mut self, name: &str) -> Option<Text> {
        self.element.remove(name)
    }

    pub fn required(&mut self, name: &str) -> Option<Text> {
        let text = self.optional(name);
        if text.is_none() {
            let message = match self.element.notation {
                Notation::Cxl => format!("`<{}>` needs the attribute `{name}`", self.element.name),
                Notation::Csm => format!("this `{}` needs `{name}`", self.element.name),
            };
            self.diagnostics.error(self.element.span, message);
        }
        text
    }

    pub fn parse<T>(
        &mut self,
        text: Text,
        parser: impl Fn(&str) -> Result<T, TextError>,
    ) -> Option<Parsed<T>> {
        match parser(&text.value) {
            Ok(tree) => return Some(Rc::new(WithText { text, tree })),
            Err(mistake) => {
                let help = self.misspelt_keyword(&text, &mistake).or(mistake.help);
                text.report(TextError { help, ..mistake }, self.diagnostics);
            }
        }
        None
    }

    /// In `.csm` an expression takes in a keyword that is misspelt, and ends in an error there.
    fn misspelt_keyword(&self, text: &Text, mistake: &TextError) -> Option<String> {
        let form =
            Form::of(&self.element.name).filter(|_| self.element.notation == Notation::Csm)?;
        let (before, word) =
            (text.value.get(..mistake.range.start)?, text.value.get(mistake.range.clone())?);
        if word == ":" && form.has_label && before.contains('-') && !before.contains(' ') {
            return Some(format!(
                "a name with `-` in it is written in single quotes: `'{before}'`"
            ));
        } else if word.len() < 2 || form.clause_words().any(|keyword| keyword == word) {
            return None;
        }
        near_miss(word, form.clause_words()).filter(|_| mistake.help.is_none())
    }

    pub fn parse_required<T>(
        &mut self,
        name: &str,
        parser: impl Fn(&str) -> Result<T, TextError>,
    ) -> Option<Parsed<T>> {
        self.required(name).and_then(|text| self.parse(text, parser))
    }

    pub fn parse_optional<T>(
        &mut self,
        name: &str,
        parser: impl Fn(&str) -> Result<T, TextError>,
    ) -> Option<Parsed<T>> {
        self.optional(name).and_then(|text| self.parse(text, parser))
    }

    /// The parser of this element's guards and formulas.
    pub fn formula_parser(&self) -> fn(&str) -> Result<FormulaAst, TextError> {
        formula_parser(self.element.notation)
    }

    pub fn identifier(&mut self, name: &str) -> Option<Text> {
        let text = self.required(name)?;
        if !is_identifier(&text.value) {
            self.diagnostics.error(text.span(), "this must be one word of letters, digits and `_`");
        }
        Some(text)
    }

    pub fn choice<T: Copy>(&mut self, name: &str, options: &[(&str, T)]) -> Option<T> {
        let text = self.optional(name)?;
        let chosen = options.iter().find(|(word, _)| *word == text.value).map(|option| option.1);
        if chosen.is_none() {
            let words: Vec<String> = options.iter().map(|(word, _)| format!("`{word}`")).collect();
            let message =
                format!("`{name}` cannot be `{}`; it takes {}", text.value, words.join(" or "));
            // All words are listed, so only a likely typo is worth a guess.
            let help = || near_miss(&text.value, options.iter().map(|option| option.0));
            self.diagnostics.error_with_help(text.span(), message, help);
        }
        chosen
    }

    pub fn description(&mut self) -> Option<String> {
        self.optional("description").map(|text| one_line(&text.value))
    }

    pub fn check_attributes(&mut self, allowed: &[&str]) {
        let allowed = || allowed.iter().chain(&["description"]);
        for (at, attribute) in self.element.attributes.iter().enumerate() {
            if !allowed().any(|name| *name == attribute.name) {
                let message =
                    format!("`<{}>` has no attribute `{}`", self.element.name, attribute.name);
                self.diagnostics.error_with_help(attribute.span, message, || {
                    foreign_word_help(&attribute.name)
                        .or_else(|| nearest(&attribute.name, allowed()))
                });
            } else if self.element.attributes[..at]
                .iter()
                .any(|earlier| earlier.name == attribute.name)
            {
                self.diagnostics.error(
                    attribute.span,
                    format!("`{}` is given twice, with different prefixes", attribute.name),
                );
            }
        }
    }

    pub fn check_nothing_is_left(&mut self) {
        let Element { name, children, text, .. } = &self.element;
        for child in children {
            self.diagnostics.error(child.span, format!("`<{name}>` cannot hold other elements"));
        }
        if !text.value.is_empty() {
            let help = || Some("a comment is written `<!-- like this -->`".to_owned());
            self.diagnostics.error_with_help(
                text.span(),
                format!("`<{name}>` cannot hold text"),
                help,
            );
        }
    }

    pub fn take_text(&mut self) -> Text {
        std::mem::replace(&mut self.element.text, Text::empty(self.element.span))
    }
}

/// Help for an element or attribute name that other state machine notations use.
pub fn foreign_word_help(word: &str) -> Option<String> {
    let help = match word {
        "transition" | "arc" => "write `<edge>`",
        "state" | "location" => "write `<node>`",
        "initial" => "a machine names its initial node: `<machine initial=\"…\">`",
        "event" | "condition" | "trigger" => "an edge's condition is its `guard`",
        "out" | "emit" | "emits" | "output" => "signals are emitted by a node, with `out`",
        "probability" => "an edge has a `weight`, and an input a `probability`",
        "timeout" | "after" | "wait" => "a node waits with `delay`",
        "value" | "default" => "a `<var>` starts at its `init`, and a `<param>` has a `value`",
        "channel" => "write `<chan>`",
        "sync" | "recv" => "an edge takes part in a rendezvous with `send` or `receive`",
        "action" | "effect" => "an edge's action is its `do`",
        _ => return None,
    };
    Some(help.to_owned())
}

pub fn is_identifier(text: &str) -> bool {
    parse_formula(text)
        .is_ok_and(|expr| matches!(expr.kind, FormulaKind::Name(name) if name.word() == Some(text)))
}
