//! Changes to a CXL text that leave every other character where it is.

use serde::Deserialize;

use super::csm_edit;
use super::splice::{Splice, indentation, within_quotes};
use super::write::tag;
use crate::base::{Diagnostics, FileId};
use crate::lang::csm;
use crate::lang::syntax::parse_names;
use crate::lang::xml::{self, Element, escaped};
use crate::model::Notation;

/// An element is given by its position among the children at each level below the root.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Edit {
    /// An empty value removes the attribute.
    Set {
        path: Vec<usize>,
        values: Vec<(String, String)>,
    },
    Add {
        path: Vec<usize>,
        tag: String,
        values: Vec<(String, String)>,
    },
    /// Removing a node also removes its edges.
    Remove {
        path: Vec<usize>,
    },
}

/// `None` if the text has a syntax error.
pub fn tree(text: &str, notation: Notation) -> Option<Element> {
    let (file, mut diagnostics) = (FileId::default(), Diagnostics::default());
    match notation {
        Notation::Cxl => xml::parse(file, text, &mut diagnostics),
        Notation::Csm => {
            csm::parse(file, text, &mut diagnostics).filter(|_| !diagnostics.has_errors())
        }
    }
}

fn removal(text: &str, element: &Element) -> Splice {
    let start = match element.notation {
        Notation::Cxl => element.start(),
        Notation::Csm => csm_edit::described_start(text, element),
    };
    let after = text[element.end..].trim_start_matches([' ', '\t']);
    let separated = after.strip_prefix(';').filter(|_| element.notation == Notation::Csm);
    let end = separated
        .map_or(element.end, |rest| text.len() - rest.trim_start_matches([' ', '\t']).len());
    let rest = text[end..].trim_start_matches([' ', '\t']).strip_prefix('\n');
    let range = match indentation(text, start).zip(rest) {
        Some((blanks, rest)) => start - blanks.len()..text.len() - rest.len(),
        None => start..end,
    };
    (range, String::new())
}

fn settings(
    text: &str,
    element: &Element,
    values: &[(String, String)],
) -> Result<Vec<Splice>, String> {
    Ok(match element.notation {
        Notation::Cxl => {
            values.iter().map(|(name, value)| setting(text, element, name, value)).collect()
        }
        Notation::Csm => vec![csm_edit::setting(text, element, values)?],
    })
}

fn setting(text: &str, element: &Element, name: &str, value: &str) -> Splice {
    match element.attribute(name) {
        Some(attribute) if value.is_empty() => (
            text[..attribute.span.start as usize].trim_end().len()..attribute.raw.end + 1,
            String::new(),
        ),
        Some(attribute) => (attribute.raw.clone(), within_quotes(text, attribute, value)),
        None => {
            let at = text[..element.head_end].trim_end_matches(['>', '/']).trim_end().len();
            (
                at..at,
                if value.is_empty() {
                    String::new()
                } else {
                    format!(" {name}=\"{}\"", escaped(value))
                },
            )
        }
    }
}

/// New elements go after those that usually come before them.
fn rank(tag: &str) -> usize {
    match tag {
        "include" | "param" => 0,
        "input" | "var" | "clock" => 1,
        "node" | "machine" => 2,
        _ => 3,
    }
}

/// The position of the child after which a new element called `name` goes.
fn predecessor(parent: &Element, name: &str) -> Option<usize> {
    let comes_before =
        |child: &Element| child.descendants().any(|element| rank(&element.name) <= rank(name));
    parent.children.iter().rposition(comes_before)
}

/// The splice that inserts a child into `parent`, after the offset `after`.
fn addition(
    text: &str,
    parent: &Element,
    after: Option<usize>,
    name: &str,
    values: &[(String, String)],
) -> Splice {
    let full_name = &text[parent.span.start as usize..parent.span.end as usize];
    let prefix = full_name.strip_suffix(&parent.name).unwrap_or_default();
    let outer = indentation(text, parent.start()).unwrap_or_default();
    let usual = parent.children.iter().find_map(|child| indentation(text, child.start()));
    let margin = usual.map_or_else(|| format!("{outer}  "), str::to_owned);
    let values: Vec<_> = values
        .iter()
        .map(|(key, value)| (key.as_str(), Some(value.as_str()).filter(|value| !value.is_empty())))
        .collect();
    let end = match name {
        "machine" => format!(
            ">\n{margin}{}<{prefix}node name=\"Idle\"/>\n{margin}</{prefix}machine>",
            margin.strip_prefix(outer).unwrap_or("  ")
        ),
        _ => "/>".to_owned(),
    };
    let line = format!("\n{margin}{}", tag(&format!("{prefix}{name}"), &values, &end).trim_end());
    if parent.head_end == parent.end {
        return (parent.end - "/>".len()..parent.end, format!(">{line}\n{outer}</{full_name}>"));
    }
    let mut at = after.unwrap_or(parent.head_end);
    // A comment at the end of a line stays with that line.
    let rest = text[at..].lines().next().unwrap_or_default();
    if rest
        .trim()
        .strip_prefix("<!--")
        .and_then(|comment| comment.split_once("-->"))
        .is_some_and(|(_, after)| after.is_empty())
    {
        at += rest.len();
    }
    (at..at, line)
}

fn node_removal(text: &str, machine: &Element, node: &str) -> Result<Vec<Splice>, String> {
    let touches = |edge: &&Element| {
        edge.name == "edge" && ["from", "to"].iter().any(|end| edge.value(end) == Some(node))
    };
    let mut splices: Vec<Splice> =
        machine.descendants().filter(touches).map(|edge| removal(text, edge)).collect();
    if let Some(list) = machine.value("initial") {
        let names = parse_names(list).unwrap_or_default();
        let mut kept: Vec<&str> = names.iter().map(|name| &list[name.range.clone()]).collect();
        kept.retain(|name| list != node && name.trim_matches('\'') != node.trim_matches('\''));
        if kept.len() < names.len() {
            splices.extend(settings(text, machine, &[("initial".to_owned(), kept.join(" "))])?);
        }
    }
    Ok(splices)
}

/// The new text, and the path in it of the element that was changed or added.
pub fn apply(text: &str, notation: Notation, edit: &Edit) -> Result<(String, Vec<usize>), String> {
    let root = tree(text, notation).ok_or("the text has a syntax error; repair it first")?;
    let (Edit::Set { path, .. } | Edit::Add { path, .. } | Edit::Remove { path }) = edit;
    let (mut parent, mut element, mut path) = (&root, &root, path.clone());
    for &position in &path {
        (parent, element) =
            (element, element.children.get(position).ok_or("that element is gone")?);
    }
    if notation == Notation::Csm
        && let Some(apart) = csm_edit::on_lines_of_their_own(text, parent, element)?
    {
        return apply(&apart, notation, edit);
    }
    let mut splices = match edit {
        Edit::Set { values, .. } => {
            let name =
                values.iter().find(|(key, name)| key == "name" && element.value(key) != Some(name));
            refuse_duplicate(
                parent,
                &element.name,
                name.filter(|_| element.name != "edge").map(|(_, name)| name.as_str()),
            )?;
            settings(text, element, values)?
        }
        Edit::Add { tag, values, .. } => {
            let name = values.iter().find(|(key, _)| key == "name").map(|(_, name)| name.as_str());
            refuse_duplicate(element, tag, name)?;
            let last = predecessor(element, tag);
            let after = last.map(|last| element.children[last].end);
            path.push(last.map_or(0, |last| last + 1));
            vec![match notation {
                Notation::Cxl => addition(text, element, after, tag, values),
                Notation::Csm => csm_edit::addition(text, element, after, tag, values)?,
            }]
        }
        Edit::Remove { .. } => {
            path.pop().ok_or("the root cannot be removed")?;
            let node = element.value("name").filter(|_| element.name == "node");
            [
                node.map(|node| node_removal(text, parent, node)).transpose()?.unwrap_or_default(),
                vec![removal(text, element)],
            ]
            .concat()
        }
    };
    splices.sort_by_key(|splice| splice.0.start);
    let (mut edited, mut copied) = (String::new(), 0);
    for (range, new) in splices {
        edited.extend([text.get(copied..range.start).unwrap_or_default(), &new]);
        copied = copied.max(range.end);
    }
    edited += &text[copied..];
    // A line of `.csm` that ends with an operator would take in the next one.
    let edited_root = tree(&edited, notation).filter(|edited_root| {
        let (before, after) = (root.descendants().count(), edited_root.descendants().count());
        match edit {
            Edit::Set { .. } => after == before,
            Edit::Add { .. } => after > before,
            Edit::Remove { .. } => after < before,
        }
    });
    let edited_root =
        edited_root.ok_or("this is not a whole declaration, and would change those around it")?;
    // A text that was formatted stays so.
    if notation == Notation::Csm && csm::format(text, &root) == text {
        edited = csm::format(&edited, &edited_root);
    }
    Ok((edited, path))
}

fn refuse_duplicate(parent: &Element, tag: &str, name: Option<&str>) -> Result<(), String> {
    let is_alike = |other: &str| {
        other == tag
            || [other, tag].iter().all(|tag| ["property", "require", "exclusive"].contains(tag))
    };
    match name.filter(|&name| {
        parent
            .children
            .iter()
            .any(|child| is_alike(&child.name) && child.value("name") == Some(name))
    }) {
        Some(name) => Err(format!("there is already one called `{name}`")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "<cxl>\n\t<!-- M.A -->\n\t<machine name='M' initial='A, B'>\n\t\t<node name=\"A\" out=\"M\"/> <!-- first -->\n\t\t<node name=\"B\" />\n\t\t<for var=\"i\" from=\"0\" to=\"1\"><edge from=\"A\" to=\"B\"/></for>\n\t\t<edge from=\"B\" to=\"B\" guard='M &amp; M.A * !M.AB * N.M.A'/>\n\t</machine>\n\t<property>AG (M.A -> !stuck(M) * AX@M {M.x > 0})</property>\n</cxl>\n";

    fn edited(text: &str, edit: &str) -> String {
        let notation = if text.starts_with('<') { Notation::Cxl } else { Notation::Csm };
        apply(text, notation, &serde_json::from_str(edit).unwrap())
            .map_or_else(|why| why, |edited| edited.0)
    }

    #[test]
    fn the_text_form_is_edited_a_declaration_at_a_time() {
        let text = "machine M initial A, B {\n  /// First.\n  node A // stays\n  node B\n  A -> B when x do { n++; /* c */ }\n}\n";
        for (edit, expected) in [
            (
                r#"{"kind":"set","path":[0,0],"values":[["x","1"],["y","2"],["out","a b"]]}"#,
                text.replace("node A", "node A emits a, b at 1, 2"),
            ),
            (
                r#"{"kind":"set","path":[0,2],"values":[["guard","else"]]}"#,
                text.replace("when x", "else"),
            ),
            (
                r#"{"kind":"set","path":[0,2],"values":[["guard","x &&"]]}"#,
                "`A -> B when x && do { n++; /* c */ }` is not a whole declaration".to_owned(),
            ),
            (
                r#"{"kind":"add","path":[0],"tag":"node","values":[["name","c d"]]}"#,
                text.replace("node B", "node B\n  node 'c d'"),
            ),
            (
                r#"{"kind":"add","path":[],"tag":"input","values":[["name","x"]]}"#,
                format!("input x\n{text}"),
            ),
            (
                r#"{"kind":"remove","path":[0,0]}"#,
                "machine M initial B {\n  // stays\n  node B\n}\n".to_owned(),
            ),
        ] {
            assert_eq!(edited(text, edit), expected);
        }
    }

    #[test]
    fn an_edit_of_a_text_that_is_not_formatted_is_tidy() {
        let text = "machine M {\n    node A; node B\n    A->B\n}\n";
        let added = edited(
            text,
            r#"{"kind":"add","path":[0],"tag":"var","values":[["name","v"],["type","0..3"]]}"#,
        );
        assert_eq!(added, text.replace("{\n", "{\n    var v: 0..3\n"));
        assert_eq!(
            edited(text, r#"{"kind":"remove","path":[0,0]}"#),
            "machine M {\n    node B\n}\n"
        );
    }

    #[test]
    fn a_half_written_guard_takes_in_no_other_line() {
        let text = "machine M {\n  node A\n  A -> A\n  A -> A when y\n}\n";
        let refusal = edited(text, r#"{"kind":"set","path":[0,1],"values":[["guard","x &&"]]}"#);
        assert!(refusal.contains("not a whole declaration"), "{refusal}");
    }

    #[test]
    fn a_declaration_of_several_names_is_split_before_one_is_changed() {
        let text = "machine M {\n  node A, B // both\n  A -> B\n}\n";
        assert_eq!(
            edited(text, r#"{"kind":"set","path":[0,1],"values":[["x","1"],["y","2"]]}"#),
            "machine M {\n  node A\n  node B at 1, 2 // both\n  A -> B\n}\n"
        );
    }

    #[test]
    fn a_node_leaves_with_its_edges() {
        let expected = TEXT
            .replace("'A, B'", "'B'")
            .replace("<node name=\"A\" out=\"M\"/>", "")
            .replace("<edge from=\"A\" to=\"B\"/>", "");
        assert_eq!(edited(TEXT, r#"{"kind":"remove","path":[0,0]}"#), expected);
    }

    #[test]
    fn additions_follow_the_layout_and_can_be_taken_back() {
        let added = edited(
            TEXT,
            r#"{"kind":"add","path":[0],"tag":"node","values":[["name","<C>"],["out",""]]}"#,
        );
        assert_eq!(added, TEXT.replace(" />\n", " />\n\t\t<node name=\"&lt;C>\"/>\n"));
        assert_eq!(edited(&added, r#"{"kind":"remove","path":[0,2]}"#), TEXT);
        let moved = edited(TEXT, r#"{"kind":"set","path":[0,1],"values":[["x","1"],["y","2"]]}"#);
        assert_eq!(moved, TEXT.replace(" />", " x=\"1\" y=\"2\" />"));
        assert_eq!(
            edited(&moved, r#"{"kind":"set","path":[0,1],"values":[["x",""],["y",""]]}"#),
            TEXT
        );
        let first = edited(
            "<c:cxl xmlns:c='x'/>",
            r#"{"kind":"add","path":[],"tag":"input","values":[["name","go"]]}"#,
        );
        assert_eq!(first, "<c:cxl xmlns:c='x'>\n  <c:input name=\"go\"/>\n</c:cxl>");
    }
}
