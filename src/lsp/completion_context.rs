//! Tells from the text around the cursor what is being typed, and makes that text fit to be read.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::lang::symbols::is_in_a_word;
use crate::lang::syntax::Range;

#[derive(Debug, PartialEq)]
pub enum Context<'t> {
    Comment,
    ElementName,
    /// With all of the tag up to the cursor.
    AttributeName {
        element: &'t str,
        tag: &'t str,
    },
    /// `start` is the offset after the quote.
    AttributeValue {
        element: &'t str,
        attribute: &'t str,
        start: usize,
    },
    /// Between two tags of XML.
    Content,
    /// Anywhere else in `.csm`.
    Text,
}

static OPEN_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        ^<(?:\w+:)?(?<element>[\w.-]*) (?:\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'))*
        (?:\s+(?<attribute>[\w:.-]*) (?:\s*=\s*(?<value>"[^"]*|'[^']*))?)?$"#;
    Regex::new(pattern).expect("it is valid")
});

fn is_open(before: &str, [start, end]: [&str; 2]) -> bool {
    before.rsplit_once(start).is_some_and(|(_, inside)| !inside.contains(end))
}

/// `before` is the text up to the cursor.
pub fn context(before: &str, is_xml: bool) -> Context<'_> {
    let is_in_a_comment = || is_open(before, ["/*", "*/"]) || is_open(before, ["//", "\n"]);
    if !is_xml || is_open(before, ["<!--", "-->"]) {
        return if is_xml || is_in_a_comment() { Context::Comment } else { Context::Text };
    }
    // A `<` may also be a comparison.
    let starts_a_tag = |&at: &usize| {
        let last = before[..at].trim_end_matches([' ', '\t']);
        last.is_empty()
            || last.ends_with(['\n', '>'])
            || before[at + 1..].starts_with(char::is_alphabetic)
    };
    let start = before.rmatch_indices('<').map(|(at, _)| at).find(starts_a_tag);
    let Some((tag, parts)) =
        start.and_then(|start| Some((&before[start..], OPEN_TAG.captures(&before[start..])?)))
    else {
        return Context::Content;
    };
    let part = |name: &str| parts.name(name).map(|part| part.as_str());
    let element = part("element").unwrap_or_default();
    match (part("attribute"), part("value")) {
        (Some(attribute), Some(value)) => {
            Context::AttributeValue { element, attribute, start: before.len() - value.len() + 1 }
        }
        (Some(_), None) => Context::AttributeName { element, tag },
        (None, _) if tag.ends_with(['"', '\'']) => Context::Comment,
        (None, _) => Context::ElementName,
    }
}

/// The end of the word that the cursor is in or after.
pub fn word_end(text: &str, cursor: usize) -> usize {
    text.len() - text[cursor..].trim_start_matches(is_in_a_word).len()
}

/// An expression or a statement that is being typed.
pub struct Draft<'t> {
    text: &'t str,
    /// The dotted name at the cursor.
    name: Range,
    /// The attribute's value, or else the line.
    unit: Range,
    /// What the tag lacks, if the value has no closing quote.
    tag_end: String,
}

impl<'t> Draft<'t> {
    pub fn new(text: &'t str, name: Range, context: &Context<'_>) -> Draft<'t> {
        let line_end = text[name.end..].find('\n').map_or(text.len(), |length| name.end + length);
        let (mut unit, mut tag_end) =
            (text[..name.start].rfind('\n').map_or(0, |at| at + 1)..line_end, String::new());
        match *context {
            Context::AttributeValue { start, .. } if start <= name.start => {
                let quote = &text[start - 1..start];
                let end = text[name.end..].find(quote).map(|length| name.end + length);
                // Otherwise that quote opens a later value.
                let end = end.filter(|&end| !text[name.end..end].trim_end().ends_with('='));
                unit = start..end.unwrap_or(line_end);
                tag_end = if end.is_none() { format!("{quote}/>") } else { String::new() };
            }
            Context::Content => {
                let tag = text[unit.start..name.start]
                    .find('>')
                    .filter(|_| text[unit.start..].trim_start().starts_with('<'));
                unit.start += tag.map_or(0, |at| at + 1);
                unit.end = text[name.end..line_end]
                    .find("</")
                    .map_or(line_end, |length| name.end + length);
            }
            _ => {}
        }
        Draft { text, name, unit, tag_end }
    }

    pub fn unit(&self) -> Range {
        self.unit.clone()
    }

    /// The text up to `end`, `filling` in place of the rest up to `resumed`, and what follows.
    fn with(&self, end: usize, filling: &str, resumed: usize) -> String {
        [
            &self.text[..end],
            filling,
            &self.text[resumed..self.unit.end],
            &self.tag_end,
            &self.text[self.unit.end..],
        ]
        .concat()
    }

    /// With a number in place of the name, and the brackets closed that are left open.
    pub fn as_operand(&self, closes_braces: bool) -> String {
        let mut open = Vec::new();
        for sign in
            self.text[self.unit()].chars().filter(|&sign| closes_braces || !"{}".contains(sign))
        {
            match "([{".find(sign) {
                Some(kind) => open.push([')', ']', '}'][kind]),
                None => _ = open.pop_if(|closer| *closer == sign),
            }
        }
        self.with(
            self.name.start,
            &['1'].into_iter().chain(open.into_iter().rev()).collect::<String>(),
            self.name.end,
        )
    }

    /// With blanks in place of the statement that holds the name.
    pub fn without_statement(&self) -> String {
        let Range { start, end } = self.unit();
        let before = &self.text[start..self.name.start];
        // The `;` of an entity ends no statement.
        let is_an_end = |&(at, _): &(usize, &str)| {
            !["&lt", "&gt", "&amp"].iter().any(|entity| before[..at].ends_with(entity))
        };
        let first = before
            .rmatch_indices([';', '{', '}'])
            .find(is_an_end)
            .map_or(start, |(at, _)| start + at + 1);
        let last = self.text[self.name.end..end]
            .find([';', '{', '}', '\n'])
            .map_or(end, |length| self.name.end + length);
        self.with(first, &" ".repeat(last - first), last)
    }
}
