//! Turns the parts of a parsed declaration into the attributes of an element.

use super::comments::without_comments;
use super::grammar::{Rule, Token};
use super::parts::Parts;
use super::vocabulary::{Form, Kind};
use crate::base::{FileId, Span};
use crate::lang::syntax::{Range, TextError};
use crate::lang::xml::{Attribute, Element, Text};
use crate::model::Notation;

pub struct AttributeReader<'a> {
    pub file: FileId,
    pub source: &'a str,
    pub mistakes: &'a mut Vec<TextError>,
}

impl AttributeReader<'_> {
    fn span(&self, range: &Range) -> Span {
        Span::new(self.file, range.start, range.end)
    }

    /// One element for each name that the declaration lists. `first` is its first token.
    pub fn elements(&mut self, form: &Form, parts: &Parts, first: Token<'_>) -> Vec<Element> {
        let start = first.start;
        let mut element = Element::new(form.element, self.span(&first.range()));
        let end = start + parts.length;
        (element.head_end, element.end, element.notation) = (end, end, Notation::Csm);
        if form.rule == Rule::function {
            element.text = Text::verbatim(&self.source[start..end], self.file, start);
            return vec![element];
        }
        let range_of = |part: &(Rule, Range)| start + part.1.start..start + part.1.end;
        let (mut head, mut more_names, mut covered) = (form.head.iter(), Vec::new(), start);
        let mut parts = parts.list.iter();
        while let Some(part) = parts.next() {
            let mut range = range_of(part);
            let written = &self.source[range.clone()];
            without_comments(&self.source[covered..range.start], &mut element.trivia);
            covered = range.end;
            let clause = form.clauses.iter().find(|clause| clause.keyword == written);
            let (attribute, kind, keyword) = match part.0 {
                Rule::open | Rule::arguments => continue,
                Rule::label => ("name", Kind::Name, range.clone()),
                rule if !is_keyword(rule) => match head.next() {
                    Some(&(attribute, kind)) => (attribute, kind, range.clone()),
                    None => {
                        more_names.push(range);
                        continue;
                    }
                },
                _ => {
                    let Some(clause) = clause else {
                        let message = format!("`{}` has no `{written}`", form.keyword);
                        self.mistakes.push(TextError::new(&range, message));
                        covered = parts.next().map_or(covered, |value| range_of(value).end);
                        continue;
                    };
                    let keyword = range.clone();
                    if !matches!(clause.kind, Kind::Flag(_) | Kind::Punctuation) {
                        range = parts.next().map_or(range, range_of);
                        without_comments(&self.source[covered..range.start], &mut element.trivia);
                        covered = range.end;
                    }
                    (clause.attribute, clause.kind, keyword)
                }
            };
            if element.attribute(attribute).is_some() {
                let message =
                    format!("`{}` repeats an earlier clause", &self.source[keyword.clone()]);
                self.mistakes.push(TextError::new(&keyword, message));
            } else if kind != Kind::Punctuation {
                self.add(&mut element, attribute, kind, &keyword, range);
            }
            if kind == Kind::Position
                && let Some(y) = parts.next()
            {
                element.remove("y");
                self.add(&mut element, "y", kind, &keyword, range_of(y));
            }
            if form.rule == Rule::edge && attribute == "to" {
                element.span.end = covered as u32;
            }
        }
        let is_truth = matches!(element.value("init"), Some("true" | "false"));
        if is_truth && element.attribute("type").is_none() {
            element.set("type", Text::at("bool", element.span));
        }
        if let ("node", [_, ..], Some(clause)) =
            (form.element, &more_names[..], element.attributes.get(1))
        {
            let keyword = clause.span.start as usize..clause.span.end as usize;
            let message =
                "this could be meant for one node or for all; give its node a line of its own";
            self.mistakes.push(TextError::new(&keyword, message));
        }
        let copy = |name: Range| {
            let mut copy = Element { trivia: Vec::new(), ..element.clone() };
            copy.remove("name");
            self.add(&mut copy, "name", Kind::Name, &name, name.clone());
            Element { span: self.span(&name), ..copy }
        };
        let copies: Vec<Element> = more_names.into_iter().map(copy).collect();
        [element].into_iter().chain(copies).collect()
    }

    fn add(&self, element: &mut Element, name: &str, kind: Kind, keyword: &Range, written: Range) {
        let is_enclosed = match kind {
            Kind::Action | Kind::Listed | Kind::Values | Kind::Path => true,
            Kind::Title => self.source[written.clone()].starts_with(['\'', '"']),
            _ => false,
        };
        let raw = if is_enclosed { written.start + 1..written.end - 1 } else { written };
        let text = &self.source[raw.clone()];
        let mut value = match kind {
            Kind::Flag(value) => Text::at(value, self.span(keyword)),
            Kind::Action | Kind::Path | Kind::Title => Text::verbatim(text, self.file, raw.start),
            _ => Text::verbatim(&without_comments(text, &mut element.trivia), self.file, raw.start),
        };
        value.trim();
        let span = self.span(keyword);
        element.attributes.push(Attribute { name: name.to_owned(), span, value, raw });
    }
}

fn is_keyword(rule: Rule) -> bool {
    use Rule::*;
    matches!(
        rule,
        colon
            | equals
            | arrow
            | in_key
            | if_key
            | system_flag
            | system_key
            | variable_key
            | size_key
            | input_key
            | initial_key
            | otherwise_key
            | node_key
            | emits_key
            | node_flag
            | entry_key
            | at_key
            | edge_key
            | edge_flag
            | do_key
            | for_key
            | fair_key
            | property_key
            | deadlock_key
            | require_key
            | quantity_key
            | extreme_key
            | assuming_key
            | end_key
            | limit_key
            | simulation_key
    )
}
