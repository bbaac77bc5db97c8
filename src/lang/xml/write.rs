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
