//! Small pieces of HTML. Each takes plain text, unless its parameter is called `html`.

use crate::report::style::unpainted;

/// Ordered from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Bad,
    Unsure,
    Good,
}

impl Status {
    pub fn word(self) -> &'static str {
        ["failed", "undecided", "passed"][self as usize]
    }

    pub fn class(self) -> &'static str {
        ["bad", "unsure", "good"][self as usize]
    }

    pub fn badge(self, word: &str) -> String {
        let mark = ["✗", "?", "✓"][self as usize];
        format!("<span class=\"badge {}\">{mark} {}</span>", self.class(), text(word))
    }
}

pub fn text(plain: &str) -> String {
    let shown = plain.replace(|c: char| c.is_control() && c != '\n', "\u{FFFD}");
    quick_xml::escape::escape(shown).into_owned()
}

pub fn paragraph(plain: &str) -> String {
    format!("<p>{}</p>\n", text(plain))
}

/// Shows text that was laid out for a terminal. Empty text gives no element.
pub fn preformatted(painted: &str) -> String {
    match unpainted(painted).trim_end() {
        "" => String::new(),
        plain => format!("<pre>{}</pre>\n", text(plain)),
    }
}

pub fn card(status: Status, word: &str, title: &str, html: &str) -> String {
    format!(
        "<section class=\"card {}\"><h3>{} {}</h3>\n{html}</section>\n",
        status.class(),
        status.badge(word),
        text(title)
    )
}

pub fn folded(summary: &str, is_open: bool, html: &str) -> String {
    let open = if is_open { " open" } else { "" };
    format!("<details{open}><summary>{}</summary>\n{html}</details>\n", text(summary))
}

/// The first row has the titles.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let row = |(number, cells): (usize, &[String; N])| {
        let tag = if number == 0 { "th" } else { "td" };
        let cells: String =
            cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", text(cell))).collect();
        format!("<tr>{cells}</tr>\n")
    };
    format!("<table>{}</table>\n", rows.iter().enumerate().map(row).collect::<String>())
}
