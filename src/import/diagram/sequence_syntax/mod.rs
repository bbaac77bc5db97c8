//! Parses the text of a sequence diagram, in either notation, into a flat list of statements.

mod mermaid;
mod plantuml;
mod statement;

use statement::JoinedLines;
pub use statement::{Message, Statement, StatementKind};

use super::excerpt::Excerpt;

pub fn statements(lines: &[Excerpt<'_>], is_mermaid: bool) -> Vec<Statement> {
    let lines = JoinedLines::new(lines);
    if is_mermaid { mermaid::statements(&lines) } else { plantuml::statements(&lines) }
}

/// PlantUML does not name the kind of a diagram. It draws a sequence diagram if every line fits one.
pub fn is_plantuml_sequence(lines: &[Excerpt<'_>]) -> bool {
    let statements = statements(lines, false);
    let kinds = || statements.iter().map(|statement| &statement.kind);
    kinds().any(|kind| matches!(kind, StatementKind::Message(_)))
        && !kinds().any(|kind| matches!(kind, StatementKind::Unknown))
}
