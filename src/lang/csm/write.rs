//! Writes a tree as `.csm`. The values of its attributes must be in that notation already. Only the
//! line ends are chosen here, and the formatter indents the result.

use super::vocabulary::{ARGUMENT, Form, Kind, SYSTEM};
use crate::lang::xml::{Element, TriviaPosition, comment_lines, one_line};

/// Past this width a description is wrapped, and the clauses of a declaration go on further lines.
const WIDTH: usize = 100;

pub fn write(root: &Element) -> String {
    let mut text = String::new();
    preamble(root, &mut text);
    if !root.attributes.is_empty() {
        text += &head(root, &SYSTEM);
        beside(root, &mut text);
        text.push('\n');
    }
    children(root, &mut text);
    text
}

fn comments(element: &Element, position: TriviaPosition, text: &mut String) {
    for trivia in element.trivia.iter().filter(|trivia| trivia.position == position) {
        match &trivia.comment {
            Some(comment) => {
                comment_lines(comment).iter().for_each(|line| text.extend(["// ", line, "\n"]));
            }
            None => text.push('\n'),
        }
    }
}

fn preamble(element: &Element, text: &mut String) {
    comments(element, TriviaPosition::Before, text);
    description(element, text);
}

fn description(element: &Element, text: &mut String) {
    if let Some(description) = element.value("description") {
        let words = description.split_whitespace().map(str::to_owned);
        filled(words, WIDTH - 10).iter().for_each(|line| text.extend(["/// ", line, "\n"]));
    }
}

/// Ends the line.
fn beside(element: &Element, text: &mut String) {
    text.push(' ');
    comments(element, TriviaPosition::Beside, text);
    if !text.ends_with('\n') {
        text.push('\n');
    }
}

/// `parts` on as few lines of `width` as will hold them.
fn filled(parts: impl IntoIterator<Item = String>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        let first_line = part.lines().next().unwrap_or_default();
        match lines.last_mut().filter(|line| line.len() + first_line.len() < width) {
            Some(line) => line.extend([" ", &part]),
            None => lines.push(part),
        }
    }
    lines
}

/// Statements in their braces.
fn block(code: &str) -> String {
    let is_one_line = !code.contains('\n') && !code.contains("//");
    if is_one_line { format!("{{ {code} }}") } else { format!("{{\n{code}\n}}") }
}

fn value(element: &Element, attribute: &str, kind: Kind) -> Option<String> {
    let value = element.value(attribute)?;
    Some(match kind {
        Kind::Flag(flag) => return (value == flag).then(String::new),
        Kind::Position => format!("{value}, {}", element.value("y")?),
        Kind::Action => block(value),
        Kind::Listed => format!("({})", one_line(value)),
        Kind::Values => format!("{{ {} }}", one_line(value)),
        Kind::Title
            if super::is_word(value) && !SYSTEM.clause_words().any(|word| word == value) =>
        {
            value.to_owned()
        }
        Kind::Title if !value.is_empty() && !value.contains('\'') => format!("'{value}'"),
        Kind::Title | Kind::Path => format!("\"{value}\""),
        _ => value.split('\n').map(str::trim).collect::<Vec<_>>().join(" "),
    })
}

/// A declaration without its body.
fn head(element: &Element, form: &Form) -> String {
    let label = element.value("name").filter(|_| form.has_label).map(|name| format!("{name}:"));
    let mut start = [form.keyword, &label.unwrap_or_default()].join(" ");
    for &(attribute, kind) in form.head {
        let gap = if kind == Kind::Listed { "" } else { " " };
        start.extend(value(element, attribute, kind).map(|value| format!("{gap}{value}")));
    }
    let (mut parts, mut written) = (vec![start.trim().to_owned()], Vec::new());
    for clause in form.clauses {
        let value = match clause.kind {
            Kind::Punctuation => Some(String::new()),
            _ if written.contains(&clause.attribute) => None,
            kind => value(element, clause.attribute, kind),
        };
        let Some(value) = value else { continue };
        written.push(clause.attribute);
        let part = format!("{} {value}", clause.keyword);
        // What a declaration cannot do without stays on its first line.
        let is_attached = ["->", ":", "=", "in"].contains(&clause.keyword)
            || parts.len() == 1 && matches!(form.element, "measure" | "compute");
        match parts.last_mut().filter(|_| is_attached) {
            Some(last) => last.extend([" ", &part]),
            None => parts.push(part),
        }
    }
    filled(parts, WIDTH).join("\n")
}

/// A declaration with its description, but without its comments and its body.
pub fn described_head(element: &Element, form: &Form) -> String {
    let mut text = String::new();
    description(element, &mut text);
    text + &head(element, form)
}

fn has_body(element: &Element) -> bool {
    matches!(element.name.as_str(), "machine" | "template" | "for" | "if" | "else")
}

fn children(parent: &Element, text: &mut String) {
    // A tree that was built has no empty lines of its own.
    let needs_spacing =
        matches!(parent.name.as_str(), "cxl" | "template") && !parent.has_empty_lines();
    for (position, child) in parent.children.iter().enumerate() {
        let is_plain = child.trivia.is_empty() && child.attribute("description").is_none();
        if child.name == "else" && is_plain && text.ends_with("} \n") {
            text.pop();
        } else if needs_spacing
            && position > 0
            && parent.children[position - 1..=position].iter().any(has_body)
        {
            text.push('\n');
        }
        crate::base::limits::deeper(|| declaration(child, text));
    }
    comments(parent, TriviaPosition::AtEnd, text);
}

/// The children of a record or an instance on one line, if they have no comments and they fit.
fn listed(parent: &Element, form: &Form) -> Option<String> {
    let is_plain = |child: &Element| {
        child.name == form.element
            && child.trivia.is_empty()
            && child.value("description").is_none()
    };
    let has_comment = parent
        .trivia
        .iter()
        .any(|trivia| trivia.position == TriviaPosition::AtEnd && trivia.comment.is_some());
    if has_comment || !parent.children.iter().all(is_plain) {
        return None;
    }
    let parts: Vec<String> = parent.children.iter().map(|child| head(child, form)).collect();
    let line = parts.join(", ");
    Some(if line.len() < WIDTH - 30 { line } else { format!("\n{},\n", parts.join(",\n")) })
}

fn declaration(element: &Element, text: &mut String) {
    let Some(form) = Form::of(&element.name) else { return };
    preamble(element, text);
    *text += &head(element, form);
    match element.name.as_str() {
        "function" => {
            *text += &element.text.value;
            comments_after(element, text);
        }
        "instance" if let Some(arguments) = listed(element, &ARGUMENT) => {
            text.extend(["(", &arguments, ")"]);
        }
        "record" if let Some(fields) = Form::of("field").and_then(|form| listed(element, form)) => {
            text.extend([" { ", &fields, " }"]);
        }
        name if has_body(element) || matches!(name, "instance" | "record") => {
            *text += " {\n";
            children(element, text);
            text.push('}');
        }
        _ => comments_after(element, text),
    }
    beside(element, text);
}

/// The comments that stood inside an element which has no body here.
fn comments_after(element: &Element, text: &mut String) {
    let inner = element.trivia.iter().filter(|trivia| trivia.position == TriviaPosition::AtEnd);
    for comment in inner.filter_map(|trivia| trivia.comment.as_deref()) {
        text.extend([" // ", &one_line(comment)]);
    }
}
