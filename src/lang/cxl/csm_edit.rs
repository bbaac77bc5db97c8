//! The splices that change a declaration of `.csm`. Its head is written anew, and its body stays.

use super::splice::{Splice, indentation};
use crate::base::{Diagnostics, FileId};
use crate::lang::convert::{name_text, names_text};
use crate::lang::csm::vocabulary::{Form, Kind};
use crate::lang::csm::{self, without_comments};
use crate::lang::syntax::{parse_declared_name, parse_names};
use crate::lang::xml::{Element, Text, one_line};

/// Where `element` starts, with the lines of its description.
pub fn described_start(text: &str, element: &Element) -> usize {
    let mut start = element.start();
    while let Some(margin) = indentation(text, start)
        && let Some(line) = text[..start - margin.len()].lines().next_back()
        && line.trim_start().starts_with("///")
    {
        start -= margin.len() + "\n".len() + line.trim_start().len();
    }
    start
}

/// For one of the names in `node A, B`, the text in which each has a declaration of its own.
pub fn on_lines_of_their_own(
    text: &str,
    parent: &Element,
    element: &Element,
) -> Result<Option<String>, String> {
    let shared = Vec::from_iter(parent.children.iter().filter(|child| child.end == element.end));
    let [first, _, ..] = shared[..] else { return Ok(None) };
    refuse_inner_comment(text, first)?;
    let start = described_start(text, first);
    let margin = indentation(text, start).unwrap_or_default();
    let heads = shared.iter().map(|&child| head(child.clone(), &[], margin));
    let heads = heads.collect::<Result<Vec<_>, _>>()?.join(&format!("\n{margin}"));
    Ok(Some([&text[..start], &heads, &text[element.end..]].concat()))
}

/// A head is written anew from its attributes, which would lose such a comment.
fn refuse_inner_comment(text: &str, element: &Element) -> Result<(), String> {
    let actions =
        element.attributes.iter().filter(|attribute| matches!(&*attribute.name, "do" | "entry"));
    let mut written = text[element.start()..element.head_end].to_owned();
    actions.rev().for_each(|action| {
        written.replace_range(
            action.raw.start - element.start()..action.raw.end - element.start(),
            "",
        );
    });
    match without_comments(&written, &mut Vec::new()) == written {
        true => Ok(()),
        false => {
            Err("there is a comment inside this declaration; change it in the text".to_owned())
        }
    }
}

/// The head of `element` with `values`. It fails unless that text reads back as those values.
fn head(mut element: Element, values: &[(String, String)], margin: &str) -> Result<String, String> {
    let form = Form::of(&element.name).ok_or("there is no such declaration")?;
    for (name, value) in values {
        let spelled = match form.kind_of(name) {
            _ if value.is_empty() => None,
            Some(Kind::Name) => {
                Some(name_text(&parse_declared_name(value).map_err(|why| why.message)?))
            }
            Some(Kind::Names) => Some(names_text(&parse_names(value).map_err(|why| why.message)?)),
            Some(Kind::Flag("true")) if value == "false" => None,
            _ => Some(value.clone()),
        };
        match spelled {
            Some(value) => element.set(name, Text::at(&value, element.span)),
            None => _ = element.remove(name),
        }
    }
    let written = csm::described_head(&element, form);
    let with_body = format!("{written}{}", if element.name == "machine" { " { }" } else { "" });
    let mut diagnostics = Diagnostics::default();
    let root = csm::parse(FileId::default(), &with_body, &mut diagnostics);
    let copy = root.as_ref().and_then(|root| root.descendants().last());
    let is_kept = element.attributes.iter().all(|attribute| {
        let value = copy.and_then(|copy| copy.value(&attribute.name)).map(one_line);
        value == Some(one_line(&attribute.value.value)) || matches!(&*attribute.name, "x" | "y")
    });
    if diagnostics.has_errors() || !is_kept {
        return Err(format!("`{}` is not a whole declaration", one_line(&written)));
    }
    let formatted = root.map_or(written, |root| csm::format(&with_body, &root));
    let without_body = formatted.rsplit_once('{').filter(|_| element.name == "machine");
    let written = without_body.map_or(&*formatted, |(head, _)| head).trim_end();
    Ok(written.replace('\n', &format!("\n{margin}")))
}

pub fn setting(
    text: &str,
    element: &Element,
    values: &[(String, String)],
) -> Result<Splice, String> {
    let (start, has_body) = (described_start(text, element), element.head_end < element.end);
    refuse_inner_comment(text, element)?;
    let head = head(element.clone(), values, indentation(text, start).unwrap_or_default())?;
    Ok(match element.name.as_str() {
        "cxl" if element.head_end == 0 => (0..0, head + "\n\n"),
        "machine" if has_body => (start..element.head_end, head + " {"),
        "cxl" => (start..element.head_end, head),
        _ if has_body => return Err("this is changed in the text".to_owned()),
        _ => (start..element.head_end, head),
    })
}

/// The splice that inserts a child into `parent` after the offset `after`.
pub fn addition(
    text: &str,
    parent: &Element,
    after: Option<usize>,
    name: &str,
    values: &[(String, String)],
) -> Result<Splice, String> {
    let is_root = parent.name == "cxl";
    let outer = indentation(text, parent.start()).unwrap_or_default();
    let usual = parent.children.iter().find_map(|child| indentation(text, child.start()));
    let margin = usual
        .map_or_else(|| if is_root { String::new() } else { format!("{outer}  ") }, str::to_owned);
    let mut line = head(Element::new(name, parent.span), values, &margin)?;
    if name == "machine" {
        line += &format!(" {{\n{margin}  node Idle\n{margin}}}");
    }
    let at = after.unwrap_or(parent.head_end);
    let rest = text[at..].lines().next().unwrap_or_default();
    Ok(match rest.trim() {
        _ if at == 0 => (0..0, line + "\n"),
        // A comment at the end of a line stays with that line.
        tail if tail.is_empty() || tail.starts_with("//") => {
            (at + rest.len()..at + rest.len(), format!("\n{margin}{line}"))
        }
        _ => (at..at, format!("\n{margin}{line}\n{outer}")),
    })
}
