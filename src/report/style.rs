//! Colours. The output stream strips them if it is not a terminal, or if `NO_COLOR` is set.

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const UNSURE: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", sanitized(text))
}

/// Replaces the control characters in a user's text, which a terminal could take as commands.
pub fn sanitized(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

pub fn unpainted(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// The first `most` characters of `text`.
pub fn clipped(text: &str, most: usize) -> String {
    text.char_indices()
        .nth(most)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// With at most so many significant `digits`, and an exponent if it is very small or large.
pub fn figure(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        f64::INFINITY => format!("{}infinity", if value < 0.0 { "-" } else { "" }),
        0.0 | 1e-4..1e9 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}
