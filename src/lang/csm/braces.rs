//! Finds the braces that are never closed. As rustc does, it goes by the indentation.

use std::collections::BTreeMap;

use super::grammar::{Rule, tokens};

/// The offset of each such `{`, and that of the line before which it should have been closed.
pub fn unclosed_braces(source: &str) -> BTreeMap<usize, usize> {
    let mut unclosed = BTreeMap::new();
    if source.matches('{').count() == source.matches('}').count() {
        return unclosed;
    }
    let tokens = tokens(source);
    let count = |brace: &str| tokens.iter().filter(|token| token.text == brace).count();
    let missing = count("{").saturating_sub(count("}"));
    // Each open brace, with the indentation of its line.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let (mut line_start, mut indentation) = (0, None);
    for token in tokens.iter().filter(|token| token.kind != Rule::comment) {
        if token.kind == Rule::newline {
            (line_start, indentation) = (token.end(), None);
            continue;
        }
        let is_first = indentation.is_none();
        let column = *indentation.get_or_insert(token.start - line_start);
        let is_brace = matches!(token.text, "{" | "}");
        let is_left =
            |&mut (_, outer): &mut (usize, usize)| column < outer || column == outer && !is_brace;
        while is_first
            && unclosed.len() < missing
            && let Some((brace, _)) = open.pop_if(is_left)
        {
            unclosed.insert(brace, line_start);
        }
        match token.text {
            "{" => open.push((token.start, column)),
            "}" => _ = open.pop(),
            _ => {}
        }
    }
    unclosed.extend(open.into_iter().map(|(brace, _)| (brace, source.len())));
    unclosed
}
