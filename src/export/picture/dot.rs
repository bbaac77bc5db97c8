//! Graphviz's language.

use std::fmt::Write;

use super::{Arrow, Picture};

/// Graphviz reads entities and backslashes even inside quotes.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let escaped =
        |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}

/// Each of several is a cluster.
pub fn dot(pictures: &[Picture]) -> String {
    let (title, body) = match pictures {
        [only] => (quoted([&only.title]), statements(only, "n")),
        _ => {
            let cluster = |(number, own): (usize, &Picture)| {
                let body = statements(own, &format!("m{number}n"));
                format!(
                    "  subgraph cluster{number} {{\n  label={};\n{body}  }}\n",
                    quoted([&own.title])
                )
            };
            ("machines".to_owned(), pictures.iter().enumerate().map(cluster).collect())
        }
    };
    format!("digraph {title} {{\n  node [shape=box, style=rounded];\n{body}}}\n")
}

fn statements(picture: &Picture, n: &str) -> String {
    let mut out = String::new();
    for (index, shape) in picture.boxes.iter().enumerate() {
        let looks = [
            (shape.is_initial, ", penwidth=3"),
            (shape.is_final, ", peripheries=2"),
            (shape.is_shaded, ", style=\"rounded,filled\", fillcolor=gray75"),
        ];
        let looks: String = looks.into_iter().filter(|look| look.0).map(|look| look.1).collect();
        let label = quoted([&shape.name].into_iter().chain(&shape.details));
        _ = writeln!(out, "  {n}{index} [label={label}{looks}];");
    }
    for Arrow { from, to, label, .. } in &picture.arrows {
        let label =
            if label.is_empty() { String::new() } else { format!(" [label={}]", quoted(label)) };
        _ = writeln!(out, "  {n}{from} -> {n}{to}{label};");
    }
    out
}
