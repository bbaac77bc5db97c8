//! Errors and warnings, laid out as a compiler lays them out.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::style::{clipped, sanitized, unpainted};
use super::table::trace_table;
use crate::base::Severity;
use crate::check::Notice;

/// A notice without a place is attributed to `file`, unless that is empty.
pub fn notice_text(notice: &Notice, file: &str) -> String {
    let diagnostic = &notice.diagnostic;
    if let (Severity::Note, Some(place)) = (diagnostic.severity, &diagnostic.place) {
        return sanitized(&format!(
            "note: {}:{}: {}",
            place.file,
            place.line,
            clipped(&diagnostic.message, 600)
        )) + "\n";
    }
    let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let mut group =
        Group::with_title(level.primary_title(sanitized(&clipped(&diagnostic.message, 600))));
    if let Some(place) = &diagnostic.place {
        // The excerpt may be a part of its line, so the column is given apart from it.
        let origin =
            Origin::path(sanitized(&place.file)).line(place.line).char_column(place.column);
        let mark = AnnotationKind::Primary.span(place.marked.clone());
        let snippet =
            Snippet::source(place.excerpt.as_str()).line_start(place.line).annotation(mark);
        let is_whole_line = place.excerpt[..place.marked.start].chars().count() + 1 == place.column;
        group = if place.excerpt.is_empty() {
            group.element(origin)
        } else if is_whole_line {
            group.element(snippet.path(sanitized(&place.file)))
        } else {
            group.element(origin).element(snippet)
        };
    } else if !diagnostic.names_file && !file.is_empty() {
        group = group.element(Origin::path(sanitized(file)));
    }
    if let Some(help) = &diagnostic.help {
        group = group.element(Level::HELP.message(sanitized(&clipped(help, 600))));
    }
    let trace = notice.trace.as_ref().map(|trace| {
        let caption = notice.caption();
        format!("\n  {caption}:\n\n{}", trace_table(trace, 4))
    });
    format!("{}\n{}\n", Renderer::styled().render(&[group]), trace.unwrap_or_default())
}

pub fn plain_notice(notice: &Notice, file: &str) -> String {
    unpainted(&notice_text(notice, file)).trim_end().to_owned()
}

/// All errors among `notices`, if there are any.
pub fn errors_text(notices: &[Notice], file: &str) -> Option<String> {
    let errors = notices.iter().filter(|notice| notice.diagnostic.severity == Severity::Error);
    Some(errors.map(|notice| plain_notice(notice, file)).collect::<Vec<_>>().join("\n\n"))
        .filter(|text| !text.is_empty())
}
