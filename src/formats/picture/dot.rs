//! Graphviz's language.

use std::fmt::Write;

use super::Picture;

/// Graphviz reads entities and backslashes even inside quotes.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let escaped =
        |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}

pub fn dot(picture: &Picture) -> String {
    let mut out =
        format!("digraph {} {{\n  node [shape=box, style=rounded];\n", quoted([&picture.title]));
    for (index, shape) in picture.boxes.iter().enumerate() {
        let looks = [
            (shape.is_initial, ", penwidth=3"),
            (shape.is_final, ", peripheries=2"),
            (shape.is_shaded, ", style=\"rounded,filled\", fillcolor=gray75"),
        ];
        let looks: String = looks.into_iter().filter(|look| look.0).map(|look| look.1).collect();
        let label = quoted([&shape.name].into_iter().chain(&shape.details));
        _ = writeln!(out, "  n{index} [label={label}{looks}];");
    }
    for (from, to, label) in &picture.arrows {
        let label =
            if label.is_empty() { String::new() } else { format!(" [label={}]", quoted(label)) };
        _ = writeln!(out, "  n{from} -> n{to}{label};");
    }
    out + "}\n"
}
