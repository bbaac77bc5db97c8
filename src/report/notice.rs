//! Errors and warnings, laid out as a compiler does.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::style::{clipped, inert, unpainted};
use super::table::trace_table;
use crate::base::Severity;
use crate::check::Notice;

/// `file` is named where the notice has no place of its own.
pub fn notice_text(notice: &Notice, file: &str) -> String {
    let diagnostic = &notice.diagnostic;
    if let (Severity::Note, Some(place)) = (diagnostic.severity, &diagnostic.place) {
        return inert(&format!(
            "note: {}:{}: {}",
            place.file,
            place.line,
            clipped(&diagnostic.message, 600)
        )) + "\n";
    }
    let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let mut group =
        Group::with_title(level.primary_title(inert(&clipped(&diagnostic.message, 600))));
    if let Some(place) = &diagnostic.place {
        // The excerpt may be a part of its line, so the column is given apart from it.
        let origin = Origin::path(inert(&place.file)).line(place.line).char_column(place.column);
        let mark = AnnotationKind::Primary.span(place.marked.clone());
        let snippet =
            Snippet::source(place.excerpt.as_str()).line_start(place.line).annotation(mark);
        let is_whole_line = place.excerpt[..place.marked.start].chars().count() + 1 == place.column;
        group = if is_whole_line {
            group.element(snippet.path(inert(&place.file)))
        } else {
            group.element(origin).element(snippet)
        };
    } else if !diagnostic.message.contains(file) {
        group = group.element(Origin::path(inert(file)));
    }
    if let Some(help) = &diagnostic.help {
        group = group.element(Level::HELP.message(inert(&clipped(help, 600))));
    }
    let trace = notice.trace.as_ref().map(|trace| {
        format!("\n  The shortest run that leads there:\n\n{}", trace_table(trace, 4))
    });
    format!("{}\n{}\n", Renderer::styled().render(&[group]), trace.unwrap_or_default())
}

pub fn plain_notice(notice: &Notice, file: &str) -> String {
    unpainted(&notice_text(notice, file)).trim_end().to_owned()
}

/// All errors among `notices`, if there are any.
pub fn errors_text(notices: &[Notice], file: &str) -> Option<String> {
    let errors = notices.iter().filter(|own| own.diagnostic.severity == Severity::Error);
    Some(errors.map(|own| plain_notice(own, file)).collect::<Vec<_>>().join("\n\n"))
        .filter(|own| !own.is_empty())
}
