//! Parses one declaration into a flat list of its parts, which a language server can keep.

use std::sync::Arc;

use super::grammar::{ParseError, Rule, prefix};
use super::vocabulary::Form;
use crate::lang::syntax::{Memo, Range, keeps_trees};

#[derive(Clone, Debug, PartialEq)]
pub struct Parts {
    pub length: usize,
    /// Its keywords and values, by their offsets from its start. A label is without its colon.
    pub list: Arc<[(Rule, Range)]>,
}

fn parsed(form: &Form, text: &str) -> Result<Parts, ParseError> {
    let pair = prefix(form.rule, text)?;
    let length = pair.as_str().len();
    let list = pair.into_inner().map(|part| {
        let (rule, whole) = (part.as_rule(), part.as_span());
        let span = part.into_inner().next().map_or(whole, |name| name.as_span());
        (rule, span.start()..span.end())
    });
    Ok(Parts { length, list: list.collect() })
}

/// The first lines of `text`, if nothing after them can belong to a declaration that ends with them.
fn closed_lines<'a>(form: &Form, text: &'a str) -> Option<&'a str> {
    let (mut end, mut depth) = (0, 0);
    // A longer declaration is parsed anew.
    for line in text.split_inclusive('\n').take(50) {
        end += line.len();
        depth +=
            line.bytes().map(|byte| i32::from(byte == b'{') - i32::from(byte == b'}')).sum::<i32>();
        if depth <= 0 {
            break;
        }
    }
    let (lines, next) = (text[..end].trim_end(), text[end..].trim_start());
    let word = next.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let starts_anew = next.starts_with('}')
        || !word.is_empty() && !form.clause_words().any(|keyword| keyword.starts_with(word));
    let ends_in_an_operand = lines.ends_with(|c: char| c.is_alphanumeric() || ")]}'".contains(c));
    (starts_anew && ends_in_an_operand).then_some(lines)
}

fn remembered(form: &Form, text: &str) -> Option<Parts> {
    static PARTS: Memo<(Rule, Option<Parts>)> = Memo::new();
    // The others have a body, or share keywords that are not their own clauses.
    let is_plain = matches!(
        form.rule,
        Rule::edge | Rule::node | Rule::variable | Rule::input | Rule::property
    );
    let lines = is_plain.then(|| closed_lines(form, text))??;
    let (rule, parts) = PARTS.tree(lines, || Ok((form.rule, parsed(form, lines).ok()))).ok()?;
    parts.filter(|parts| rule == form.rule && parts.length == lines.len())
}

/// The declaration at the start of `text`.
pub fn parts(form: &Form, text: &str) -> Result<Parts, ParseError> {
    keeps_trees().then(|| remembered(form, text)).flatten().map_or_else(|| parsed(form, text), Ok)
}

#[test]
fn lines_by_themselves_parse_as_they_do_in_their_file() {
    let tricky = "A -> B\n when x\nA -> B when x &&\n y\nA -> B when x\n && y\nnode A\n final\nnode B\n\
                  A -> B do { /* } */\n x = 1; }\nvar x\n : bool\nproperty p:\n AG x\nproperty q: a\n expect fails\nnode C // c\n}";
    let text = [tricky, include_str!("../../../examples/go-back-n.csm")].join("\n");
    let mut kept = 0;
    for start in text.match_indices(['\n', ' ']).map(|(at, _)| at + 1).chain([0]) {
        let rest = &text[start..];
        for form in super::vocabulary::FORMS
            .iter()
            .filter(|form| rest.starts_with(form.keyword) && form.rule != Rule::field)
        {
            if let Some(parts) = remembered(form, rest) {
                assert_eq!(Some(parts), parsed(form, rest).ok(), "{rest}");
                kept += 1;
            }
        }
    }
    assert!(kept > 20, "{kept}");
}
