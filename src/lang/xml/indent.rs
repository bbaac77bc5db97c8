//! Formats XML text by indenting its lines. Nothing else in it changes.

use std::collections::BTreeMap;

use super::tree::Element;

const INDENT: usize = 2;

/// `root` is the tree of `source`. A line that starts with a tag or a comment is indented by its
/// depth, and any other line moves as far as the last such line did.
pub fn reindented(source: &str, root: &Element) -> String {
    // The depths of the tags, and of what follows each; and the values that span lines.
    let (mut tags, mut insides, mut values) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let mut pending = vec![(root, 0)];
    while let Some((element, depth)) = pending.pop() {
        tags.insert(element.start(), depth);
        if element.head_end < element.end {
            tags.extend(source[..element.end].rfind("</").map(|end_tag| (end_tag, depth)));
            insides.insert(element.head_end, depth + 1);
        }
        insides.insert(element.end, depth);
        let names = element.attributes.iter().filter(|attribute| attribute.name == "name");
        values.extend(names.map(|attribute| (attribute.raw.start, attribute.raw.end)));
        pending.extend(element.children.iter().map(|child| (child, depth + 1)));
    }
    let (mut text, mut offset, mut shift) = (String::new(), 0, 0);
    for line in source.trim_end().split('\n') {
        let content = line.trim_start_matches([' ', '\t']);
        let (margin, start) = (line.len() - content.len(), offset + line.len() - content.len());
        let is_in_a_name =
            values.range(..=offset).next_back().is_some_and(|(_, &end)| offset <= end);
        offset += line.len() + "\n".len();
        let around = || insides.range(..=start).next_back().map_or(0, |(_, &depth)| depth);
        let depth = tags.get(&start).copied().or_else(|| content.starts_with("<!--").then(around));
        if let Some(depth) = depth {
            shift = (depth * INDENT) as isize - margin as isize;
        }
        match content.trim_end() {
            _ if is_in_a_name => text += line,
            "" => {}
            content => text.extend([&" ".repeat(margin.saturating_add_signed(shift)), content]),
        }
        text.push('\n');
    }
    text
}
