//! Reads `.csm` into a tree of elements. After a mistake it goes on with the next declaration.

use std::collections::BTreeMap;

use super::attributes::AttributeReader;
use super::braces::unclosed_braces;
use super::comments::{PendingComments, description_in, put_beside, without_comments};
use super::grammar::{Rule, Token, prefix, token_at, tokens_from};
use super::mistakes;
use super::parts::parts;
use super::vocabulary::{ARGUMENT, EDGE, FIELD, FORMS, FUNCTION, Form, keywords};
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::base::{Diagnostics, FileId, Span};
use crate::lang::syntax::{MOST_NESTING, Range, TextError, too_deep, too_deep_at};
use crate::lang::xml::{Attribute, Element};
use crate::model::Notation;

/// A file with more syntax errors than this is hardly a model, and is read no further.
const MOST_MISTAKES: usize = 500;

/// What stands between a pair of brackets.
#[derive(Clone, Copy, PartialEq)]
enum Body {
    File,
    Declarations,
    Fields,
    Arguments,
}

struct Reader<'a> {
    file: FileId,
    whole: &'a str,
    /// `whole`, up to where the innermost brace that is never closed should have been.
    source: &'a str,
    at: usize,
    unclosed: BTreeMap<usize, usize>,
    mistakes: Vec<TextError>,
    /// The names in the declarations that were left out.
    lost_names: Vec<&'a str>,
}

/// The root element. `None` means that an error has been reported, but a tree may have errors too.
pub fn parse(file: FileId, source: &str, diagnostics: &mut Diagnostics) -> Option<Element> {
    let span = |range: &Range| Span::new(file, range.start, range.end);
    if let Some(at) = too_deep_at(source, 0, &[["/*", "*/"], ["//", "\n"], ["'", "'"]]) {
        diagnostics.error(span(&(at..at + 1)), too_deep(&(at..at)).message);
        return None;
    }
    let mut reader = Reader {
        file,
        whole: source,
        source,
        at: 0,
        unclosed: unclosed_braces(source),
        mistakes: Vec::new(),
        lost_names: Vec::new(),
    };
    let braces = reader.unclosed.keys().filter_map(|&brace| token_at(source, brace));
    reader.mistakes = braces.map(mistakes::never_closed).collect();
    let mut root = Element { notation: Notation::Csm, ..Element::new("cxl", span(&(0..0))) };
    reader.body(&mut root, Body::File, 0);
    if root.children.first().is_some_and(|first| first.name == "cxl") {
        let mut system = root.children.remove(0);
        system.trivia.append(&mut root.trivia);
        root = Element { children: root.children, ..system };
    }
    let is_abandoned = reader.mistakes.len() >= MOST_MISTAKES;
    for TextError { range, message, help } in reader.mistakes {
        diagnostics.error_with_help(span(&range), message, || help);
    }
    diagnostics.excuse(reader.lost_names);
    (!is_abandoned).then_some(Element { end: source.len(), ..root })
}

impl<'a> Reader<'a> {
    /// Reads the children of `parent`, and the bracket after them.
    fn body(&mut self, parent: &mut Element, body: Body, depth: usize) {
        let closer = if body == Body::Arguments { ")" } else { "}" };
        let (mut pending, mut line_ends) = (PendingComments::default(), 0);
        while let Some(token) = token_at(self.source, self.at)
            && self.mistakes.len() < MOST_MISTAKES
        {
            self.at = token.end();
            match (token.kind, token.text) {
                (Rule::newline, _) => {
                    line_ends += 1;
                    if line_ends == 2 {
                        pending.push_empty_line();
                    }
                    continue;
                }
                (Rule::comment, text) => {
                    if text.strip_prefix("/*").is_some_and(|rest| !rest.ends_with("*/")) {
                        self.mistakes.push(mistakes::never_closed(Token { text: "/*", ..token }));
                    }
                    let describes_parent = body != Body::File
                        && description_in(text).is_some()
                        && !self.whole[parent.head_end..token.start].contains('\n');
                    let is_beside = |last: &&mut Element| {
                        self.whole.get(last.end..token.start).is_some_and(|gap| !gap.contains('\n'))
                    };
                    match parent.children.last_mut().filter(is_beside) {
                        Some(last) => put_beside(last, token, self.file),
                        None if describes_parent => put_beside(parent, token, self.file),
                        None => pending.push(token, self.file),
                    }
                }
                (_, text) if text == closer && body != Body::File => {
                    return pending.put_at_end(parent);
                }
                (_, ";") => {}
                (_, ",") if matches!(body, Body::Fields | Body::Arguments) => {}
                // The `)` is missing, and this brace is not this body's.
                (_, "}") if body == Body::Arguments => {
                    self.at = token.start;
                    break;
                }
                _ if token.closes() => {
                    let message = format!("this `{}` closes nothing", token.text);
                    self.mistakes.push(TextError::new(&token.range(), message));
                }
                _ => {
                    let is_first = body == Body::File && parent.children.is_empty();
                    let mut elements = deeper(|| self.declaration(token, body, depth));
                    if !is_first && elements.pop_if(|element| element.name == "cxl").is_some() {
                        let message = "`system` belongs at the top of the file, once";
                        self.mistakes.push(TextError::new(&token.range(), message));
                    }
                    elements.first_mut().into_iter().for_each(|first| pending.put_before(first));
                    if let [first, others @ ..] = &mut elements[..]
                        && let Some(description) = first.attribute("description")
                    {
                        others
                            .iter_mut()
                            .for_each(|other| other.set("description", description.value.clone()));
                    }
                    parent.children.append(&mut elements);
                }
            }
            line_ends = 0;
        }
        if body != Body::File {
            let opener = token_at(self.whole, parent.head_end - 1);
            self.mistakes.extend(opener.map(mistakes::never_closed));
        }
        pending.put_at_end(parent);
    }

    /// The text in which a declaration at `start` is looked for.
    fn text_from(&self, start: usize) -> &'a str {
        let limit = self.unclosed.range(start..).next().map_or(usize::MAX, |(_, &end)| end);
        &self.source[start..limit.min(self.source.len())]
    }

    fn form_at(&self, first: Token<'_>, body: Body) -> Option<&'static Form> {
        let text = self.text_from(first.start);
        let starts = |rule: Rule| prefix(rule, text).is_ok_and(|pair| !pair.as_str().is_empty());
        let after = self.source[first.end()..].trim_start_matches(' ');
        let is_before_a_word =
            first.kind == Rule::operand && after.starts_with(|c: char| c.is_ascii_alphabetic());
        match body {
            Body::Fields => Some(&FIELD),
            Body::Arguments => Some(&ARGUMENT),
            _ if first.kind == Rule::operand && after.starts_with("->") => Some(&EDGE),
            _ if !is_before_a_word && starts(Rule::maybe_edge) => Some(&EDGE),
            _ if matches!(first.text, "function" | "fn" | "def") => None,
            _ => FORMS
                .iter()
                .find(|form| form.keyword == first.text)
                .or_else(|| starts(Rule::function).then_some(&FUNCTION)),
        }
    }

    /// One element for each name that the declaration lists, or none after a mistake.
    fn declaration(&mut self, first: Token<'a>, body: Body, depth: usize) -> Vec<Element> {
        checkpoint(size_of::<Element>() + 4 * size_of::<Attribute>());
        let Some(form) = self.form_at(first, body) else {
            return self.skip(first.start, mistakes::no_declaration(first, self.source));
        };
        let parts = match parts(form, self.text_from(first.start)) {
            Ok(parts) => parts,
            Err(error) => {
                let mistake = mistakes::incomplete(form, &error, self.source, first.start);
                return self.skip(first.start, mistake);
            }
        };
        self.at = first.start + parts.length;
        let last = parts.list.last().map(|last| last.0);
        let Reader { file, source, .. } = *self;
        let mut elements = AttributeReader { file, source, mistakes: &mut self.mistakes }
            .elements(form, &parts, first);
        match last {
            Some(Rule::arguments) => self.enclosed(&mut elements[0], Body::Arguments, depth),
            Some(Rule::open) if form.element == "record" => {
                self.enclosed(&mut elements[0], Body::Fields, depth);
            }
            Some(Rule::open) => self.enclosed(&mut elements[0], Body::Declarations, depth),
            _ if form.element == "else" => {
                let next =
                    tokens_from(self.source, self.at).find(|next| next.kind != Rule::comment);
                let Some(next) = next.filter(|next| next.text == "if" && depth < MOST_NESTING)
                else {
                    let mistake = mistakes::expected("`{` or `if`", self.source, self.at, None);
                    return self.skip(first.start, mistake);
                };
                without_comments(&self.source[self.at..next.start], &mut elements[0].trivia);
                elements[0].children = self.else_if(next, depth + 1);
                elements[0].end = self.at;
            }
            _ if form.element == "function" => {}
            _ => return self.ended(elements, form, first),
        }
        elements
    }

    /// The `if` after an `else`, and its own `else`.
    fn else_if(&mut self, first: Token<'a>, depth: usize) -> Vec<Element> {
        let mut elements = deeper(|| self.declaration(first, Body::Declarations, depth));
        let is_blank = |token: &Token<'_>| matches!(token.kind, Rule::newline | Rule::comment);
        let next = tokens_from(self.source, self.at).find(|token| !is_blank(token));
        if let Some(next) = next.filter(|next| next.text == "else") {
            let mut between = Vec::new();
            without_comments(&self.source[self.at..next.start], &mut between);
            elements.append(&mut deeper(|| self.declaration(next, Body::Declarations, depth)));
            elements.last_mut().into_iter().for_each(|last| last.trivia.append(&mut between));
        }
        elements
    }

    fn enclosed(&mut self, element: &mut Element, body: Body, depth: usize) {
        let (outer, presumed_end) = (self.source, self.unclosed.get(&(self.at - 1)).copied());
        self.source = &outer[..presumed_end.unwrap_or(usize::MAX).min(outer.len())];
        self.body(element, body, depth + 1);
        (self.source, element.end) = (outer, self.at);
    }

    /// Checks that nothing follows a declaration on its line.
    fn ended(&mut self, elements: Vec<Element>, form: &Form, first: Token<'a>) -> Vec<Element> {
        let is_listed = matches!(form.rule, Rule::field | Rule::argument);
        let is_end = |next: &Token<'_>| match next.text {
            "\n" | ";" | "}" => true,
            "," | ")" => is_listed,
            _ => false,
        };
        let next = tokens_from(self.source, self.at).find(|token| token.kind != Rule::comment);
        let Some(extra) = next.filter(|next| !is_end(next)) else { return elements };
        let mistake = mistakes::leftover(form, extra, self.source);
        if extra.kind == Rule::bracket {
            // The expression before it is cut short, and would be reported as well.
            return self.skip(first.start, mistake);
        }
        self.skip(extra.start, mistake);
        elements
    }

    /// Reports `mistake`, or else the bracket that has caused it, and passes over the rest of the
    /// line from `start` with the brackets that open on it.
    fn skip(&mut self, start: usize, mistake: TextError) -> Vec<Element> {
        let (mut mistake, mut depth) = (Some(mistake), 0);
        self.at = start;
        while let Some(token) = token_at(self.source, self.at) {
            if depth == 0 && token.start > start && matches!(token.text, "\n" | "}") {
                break;
            }
            self.at = token.end();
            if token.text == "\u{1B}" {
                let message = "this is a terminal's colour code; save the text without colours";
                mistake = Some(TextError::new(&token.range(), message));
                self.at += self.source[self.at..].find('\n').unwrap_or(self.source.len() - self.at);
                break;
            } else if let Some(&end) = self.unclosed.get(&token.start) {
                let inside = tokens_from(&self.source[..end.min(self.source.len())], self.at);
                self.lost_names.extend(inside.map(|token| token.text.trim_matches('\'')));
                (self.at, mistake) = (end.min(self.source.len()), None);
                break;
            } else if token.opens() {
                let text = &self.source[token.start..];
                let rule = match token.text {
                    "(" => Rule::listed,
                    "[" => Rule::indices,
                    _ => Rule::action,
                };
                let is_closed = prefix(rule, text).is_ok();
                // A bracket that is open inside it also keeps it from matching.
                if !is_closed {
                    mistake = Some(mistakes::never_closed(token));
                }
                depth += usize::from(is_closed || token.text == "{");
            } else if token.closes() && depth > 0 {
                depth -= 1;
            } else if token.kind == Rule::operand && !keywords().any(|word| word == token.text) {
                self.lost_names.push(token.text.trim_matches('\''));
            }
        }
        self.mistakes.extend(mistake);
        Vec::new()
    }
}
