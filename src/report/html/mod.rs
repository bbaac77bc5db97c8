//! One HTML page that needs no other file. Only the trace player needs scripts.

mod markup;
mod outcome;
mod scene;
mod simulation;

use std::collections::BTreeMap;

use markup::Status;
pub use markup::text;
pub use outcome::outcome_section;
pub use scene::{MOST_DRAWN_MACHINES, Scene};
pub use simulation::{simulation_section, sweep_section};

use super::style::unpainted;

pub const STYLE: &str = include_str!("../../../web/report.css");
/// The name and text of each script. A script imports only from those before it.
pub const MODULES: [(&str, &str); 7] = [
    ("dom.js", include_str!("../../../web/dom.js")),
    ("scene.js", include_str!("../../../web/scene.js")),
    ("timing.js", include_str!("../../../web/timing.js")),
    ("sequence.js", include_str!("../../../web/sequence.js")),
    ("viewport.js", include_str!("../../../web/viewport.js")),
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
    /// How many findings are errors and how many are warnings, if the file was analysed.
    findings: Option<[usize; 2]>,
    body: String,
}

impl Section {
    /// With a `number`, the index can link to it.
    pub fn article(&self, number: Option<usize>) -> String {
        let id = number.map(|number| format!(" id=\"file-{number}\"")).unwrap_or_default();
        let Section { file, status, facts, body, .. } = self;
        let (badge, file, facts) = (status.badge(status.word()), text(file), text(facts));
        format!(
            "<article{id}><h2>{badge} {file}</h2><p class=\"faint\">{facts}</p>\n{body}</article>\n"
        )
    }
}

/// Concatenates the modules, since a self-contained page has no files to import.
fn script() -> String {
    let lines = MODULES
        .iter()
        .flat_map(|module| module.1.lines())
        .filter(|line| !line.starts_with("import "));
    lines.map(|line| line.strip_prefix("export ").unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

fn index(sections: &[Section], skipped: &BTreeMap<String, String>) -> String {
    let has_findings = sections.iter().any(|section| section.findings.is_some());
    let row = |badge: String, file: String, findings: Option<[usize; 2]>, remark: &str| {
        let counts =
            findings.map_or_else(Default::default, |counts| counts.map(|count| count.to_string()));
        let counts = counts.into_iter().filter(|_| has_findings);
        let cells = [badge, file].into_iter().chain(counts).chain([text(remark)]);
        format!("<tr>{}</tr>\n", String::from_iter(cells.map(|cell| format!("<td>{cell}</td>"))))
    };
    let checked = sections.iter().enumerate().map(
        |(number, Section { file, status, facts, findings, .. })| {
            row(
                status.badge(status.word()),
                format!("<a href=\"#file-{number}\">{}</a>", text(file)),
                *findings,
                facts,
            )
        },
    );
    let skipped = skipped.iter().map(|(file, why)| {
        row("<span class=\"badge skipped\">– skipped</span>".to_owned(), text(file), None, why)
    });
    let titles = if has_findings {
        "<tr><th></th><th>file</th><th>errors</th><th>warnings</th><th></th></tr>\n"
    } else {
        ""
    };
    format!(
        "<nav aria-label=\"Files\"><table>{titles}{}</table></nav>",
        String::from_iter(checked.chain(skipped))
    )
}

/// Failures come first. `skipped` has the reason for each file that was left out.
pub fn page(
    command: &str,
    summary: &str,
    mut sections: Vec<Section>,
    skipped: &BTreeMap<String, String>,
) -> String {
    sections.sort_by_key(|section| section.status);
    let status = sections.first().map_or(Status::Good, |section| section.status);
    let article = |(number, section): (usize, &Section)| section.article(Some(number));
    let articles: String = sections.iter().enumerate().map(article).collect();
    let has_index = sections.len() + skipped.len() > 1;
    let index = if has_index { index(&sections, skipped) } else { String::new() };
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
