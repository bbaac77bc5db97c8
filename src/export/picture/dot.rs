//! Writes pictures in Graphviz's DOT language, which leaves the layout to Graphviz.

use std::fmt::Write;

use super::{Arrow, Picture};

/// Graphviz reads entities and backslashes even inside quotes.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let escaped =
        |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}

/// If there are several pictures, each becomes a cluster.
pub fn dot(pictures: &[Picture]) -> String {
    let (title, body) = match pictures {
        [only] => (quoted([&only.title]), statements(only, "n")),
        _ => {
            let cluster = |(number, picture): (usize, &Picture)| {
                let body = statements(picture, &format!("m{number}n"));
                format!(
                    "  subgraph cluster{number} {{\n  label={};\n{body}  }}\n",
                    quoted([&picture.title])
                )
            };
            ("machines".to_owned(), pictures.iter().enumerate().map(cluster).collect())
        }
    };
    format!("digraph {title} {{\n  node [shape=box, style=rounded];\n{body}}}\n")
}

fn statements(picture: &Picture, id_prefix: &str) -> String {
    let mut out = String::new();
    for (index, shape) in picture.boxes.iter().enumerate() {
        let attributes = [
            (shape.is_initial, ", penwidth=3"),
            (shape.is_final, ", peripheries=2"),
            (shape.is_shaded, ", style=\"rounded,filled\", fillcolor=gray75"),
        ];
        let attributes: String =
            attributes.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect();
        let label = quoted([&shape.name].into_iter().chain(&shape.details));
        _ = writeln!(out, "  {id_prefix}{index} [label={label}{attributes}];");
    }
    for Arrow { from, to, label, .. } in &picture.arrows {
        let label =
            if label.is_empty() { String::new() } else { format!(" [label={}]", quoted(label)) };
        _ = writeln!(out, "  {id_prefix}{from} -> {id_prefix}{to}{label};");
    }
    out
}
