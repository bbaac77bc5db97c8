//! The formula of a measure's `probability`, whose bounds on time may be reals.

use super::code::{CodeTerm, parse_span};
use super::error::{Range, TextError};
use super::tree::FormulaAst;

/// Where the bounds of an `F`, `G` or `U` stand, with their brackets.
pub fn time_window(text: &str) -> Option<Range> {
    let is_operator = |at: usize| {
        let before = text[..at].trim_end().strip_suffix(['F', 'G', 'U']);
        before.is_some_and(|before| {
            !before.ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c))
        })
    };
    let brackets =
        text.match_indices('[').filter_map(|(at, _)| Some(at..at + text[at..].find(']')? + 1));
    brackets.take(100).find(|range| text[range.clone()].contains("..") && is_operator(range.start))
}

/// The formula without its bounds, and those.
pub fn parse_timed(
    text: &str,
    parse_formula: fn(&str) -> Result<FormulaAst, TextError>,
) -> Result<(FormulaAst, Vec<CodeTerm>), TextError> {
    let Some(window) = time_window(text) else {
        let hint = || Some("a bound on time is written `F[0..3] g`".to_owned());
        let formula = parse_formula(text)
            .map_err(|mistake| TextError { help: mistake.help.or_else(hint), ..mistake })?;
        return Ok((formula, Vec::new()));
    };
    let bounds = parse_span(&text[window.start + 1..window.end - 1], window.start + 1)?;
    let blanked = [&text[..window.start], &" ".repeat(window.len()), &text[window.end..]].concat();
    Ok((parse_formula(&blanked)?, bounds))
}
