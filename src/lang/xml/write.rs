//! Writes a tree as XML text. Parsing that text gives the same names and values.

use std::fmt::Write;

use quick_xml::escape::minimal_escape;

use super::text::is_forbidden;
use super::tree::Element;

/// `value` as it is written between double quotes.
pub fn escaped(value: &str) -> String {
    minimal_escape(value).replace('"', "&quot;").replace(is_forbidden, "")
}

/// One element a line, indented by two spaces a level. Among the root's children, blank lines
/// surround each element that has children.
pub fn write(root: &Element) -> String {
    let mut text = String::new();
    write_element(root, 0, &mut text);
    text
}

fn write_element(element: &Element, depth: usize, text: &mut String) {
    let Element { name, attributes, children, .. } = element;
    let indent = "  ".repeat(depth);
    // XML forbids `]]>` in text, and code such as `a[b[i]]>0` has it.
    let content = minimal_escape(&element.text.value).replace("]]>", "]]&gt;");
    _ = write!(text, "{indent}<{name}");
    for attribute in attributes {
        _ = write!(text, " {}=\"{}\"", attribute.name, escaped(&attribute.value.value));
    }
    if children.is_empty() {
        _ = if content.is_empty() {
            writeln!(text, "/>")
        } else {
            writeln!(text, ">{content}</{name}>")
        };
        return;
    }
    _ = writeln!(text, ">{content}");
    for (position, child) in children.iter().enumerate() {
        let is_block = |element: &Element| !element.children.is_empty();
        if depth == 0 && position > 0 && (is_block(child) || is_block(&children[position - 1])) {
            text.push('\n');
        }
        write_element(child, depth + 1, text);
    }
    _ = writeln!(text, "{indent}</{name}>");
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
