//! One HTML page that needs no other file. Only the trace player needs scripts.

mod markup;
mod outcome;
mod scene;
mod simulation;

use markup::{Status, text};
pub use outcome::outcome_section;
pub use scene::{MOST_DRAWN_MACHINES, Scene};
pub use simulation::{simulation_section, sweep_section};

use super::style::unpainted;

pub const STYLE: &str = include_str!("../../../web/report.css");
/// The name and text of each script. A script imports only from those before it.
pub const MODULES: [(&str, &str); 6] = [
    ("dom.js", include_str!("../../../web/dom.js")),
    ("scene.js", include_str!("../../../web/scene.js")),
    ("timing.js", include_str!("../../../web/timing.js")),
    ("sequence.js", include_str!("../../../web/sequence.js")),
    ("player.js", include_str!("../../../web/player.js")),
    ("report.js", include_str!("../../../web/report.js")),
];
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
pub const ARROW_HEAD: &str = r#"<svg width="0" height="0" aria-hidden="true"><marker id="head" viewBox="0 0 10 8" refX="10" refY="4" markerUnits="userSpaceOnUse" markerWidth="10" markerHeight="8" orient="auto-start-reverse"><path d="M0,0 10,4 0,8z"/></marker></svg>"#;

/// What a page says of one file.
pub struct Section {
    file: String,
    status: Status,
    facts: String,
    body: String,
}

/// Concatenates the modules, since a self-contained page has no files to import.
fn script() -> String {
    let lines = MODULES
        .iter()
        .flat_map(|module| module.1.lines())
        .filter(|line| !line.starts_with("import "));
    lines.map(|line| line.strip_prefix("export ").unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

fn index(sections: &[Section]) -> String {
    let row = |(number, Section { file, status, facts, .. }): (usize, &Section)| {
        let (badge, file, facts) = (status.badge(status.word()), text(file), text(facts));
        format!(
            "<tr><td>{badge}</td><td><a href=\"#file-{number}\">{file}</a></td><td>{facts}</td></tr>\n"
        )
    };
    let rows: String = sections.iter().enumerate().map(row).collect();
    format!("<nav aria-label=\"Files\"><table>{rows}</table></nav>")
}

/// Failures come first.
pub fn page(command: &str, summary: &str, mut sections: Vec<Section>) -> String {
    sections.sort_by_key(|section| section.status);
    let status = sections.first().map_or(Status::Good, |section| section.status);
    let article = |(number, Section { file, status, facts, body }): (usize, &Section)| {
        let (badge, file, facts) = (status.badge(status.word()), text(file), text(facts));
        format!(
            "<article id=\"file-{number}\"><h2>{badge} {file}</h2><p class=\"faint\">{facts}</p>\n{body}</article>\n"
        )
    };
    let articles: String = sections.iter().enumerate().map(article).collect();
    let index = if sections.len() > 1 { index(&sections) } else { String::new() };
    let (word, command, summary) =
        (status.word(), text(command), text(unpainted(summary).trim_end()));
    let (version, script) = (env!("CARGO_PKG_VERSION"), script());
    format!(
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>csmv: {word}</title>
<style>{STYLE}</style></head>
<body><header><h1>csmv report</h1><p>{summary}</p><p class="faint"><code>{command}</code> with csmv {version}</p></header>
{index}<main>{articles}</main>{ARROW_HEAD}
<script type="module">{script}</script></body></html>
"#
    )
}
