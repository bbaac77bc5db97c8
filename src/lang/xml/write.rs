//! Writes a tree as XML text. Parsing that text gives the same names and values.

use std::fmt::Write;

use quick_xml::escape::minimal_escape;

use super::text::{comment_lines, is_forbidden};
use super::tree::{Element, TriviaPosition};

/// `value` as it is written between double quotes.
pub fn escaped(value: &str) -> String {
    minimal_escape(value).replace('"', "&quot;").replace(is_forbidden, "")
}

/// One element a line, indented by two spaces a level. If the root's children have no empty lines of
/// their own, such lines surround each that has children.
pub fn write(root: &Element) -> String {
    let mut text = String::new();
    write_element(root, 0, &mut text);
    text
}

fn comment(content: &str, indent: &str) -> String {
    // XML forbids two hyphens in a row in a comment.
    let content = content.replace(is_forbidden, "").replace("--", "- -").replace("--", "- -");
    let lines = comment_lines(&content);
    let later =
        lines[1..].iter().map(|line| format!("\n{}", format!("{indent}     {line}").trim_end()));
    format!("<!-- {}{} -->", lines[0], later.collect::<String>())
}

fn write_trivia(element: &Element, position: TriviaPosition, indent: &str, text: &mut String) {
    for trivia in element.trivia.iter().filter(|trivia| trivia.position == position) {
        match &trivia.comment {
            Some(content) if position == TriviaPosition::Beside => {
                text.extend([" ", &comment(content, indent)])
            }
            Some(content) => text.extend([indent, &comment(content, indent), "\n"]),
            None if text.is_empty() || text.ends_with("\n\n") => {}
            None => text.push('\n'),
        }
    }
}

fn write_element(element: &Element, depth: usize, text: &mut String) {
    let Element { name, attributes, children, trivia, .. } = element;
    let indent = "  ".repeat(depth);
    // XML forbids `]]>` in text, and code such as `a[b[i]]>0` has it.
    let content = minimal_escape(&element.text.value).replace("]]>", "]]&gt;");
    write_trivia(element, TriviaPosition::Before, &indent, text);
    _ = write!(text, "{indent}<{name}");
    for attribute in attributes {
        _ = write!(text, " {}=\"{}\"", attribute.name, escaped(&attribute.value.value));
    }
    let ends_in_a_comment = trivia
        .iter()
        .any(|trivia| trivia.position == TriviaPosition::AtEnd && trivia.comment.is_some());
    if children.is_empty() && !ends_in_a_comment {
        _ = if content.is_empty() {
            write!(text, "/>")
        } else {
            write!(text, ">{content}</{name}>")
        };
    } else {
        _ = writeln!(text, ">{content}");
        let needs_spacing = depth == 0 && !element.has_empty_lines();
        for (position, child) in children.iter().enumerate() {
            let is_block = |element: &Element| !element.children.is_empty();
            if needs_spacing
                && position > 0
                && children[position - 1..=position].iter().any(is_block)
            {
                text.push('\n');
            }
            write_element(child, depth + 1, text);
        }
        write_trivia(element, TriviaPosition::AtEnd, &format!("{indent}  "), text);
        _ = write!(text, "{indent}</{name}>");
    }
    write_trivia(element, TriviaPosition::Beside, &indent, text);
    text.push('\n');
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Diagnostics, FileId, Span};
    use crate::lang::xml::{Text, parse};

    #[test]
    fn a_written_tree_parses_to_the_same_values() {
        let (value, span) = ("a[b[i]]>0 && 'x' < \"y\" &lt;", Span::default());
        let child = Element { text: Text::at(value, span), ..Element::new("do", span) };
        let root = Element::new("edge", span).with("guard", value).with_children([child]);
        let parsed = parse(FileId::default(), &write(&root), &mut Diagnostics::default()).unwrap();
        assert_eq!(parsed.value("guard"), Some(value));
        assert_eq!(parsed.children[0].text.value, value);
    }
}
