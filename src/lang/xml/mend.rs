//! Makes half-typed XML well-formed, so that an editor can still find its way in the rest.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::lang::syntax::Range;

/// A comment or the like, an end tag, a start tag, or else a broken tag up to the end of its line.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?sx)
        <!--.*?--> | <!\[CDATA\[.*?\]\]> | <\?.*?\?> | <!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>
        | </(?<end>[\w:.-]+)\s*>
        | <(?<start>[A-Za-z_][\w:.-]*)(?:\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'))*\s*(?<empty>/)?>
        | (?<broken><[A-Za-z_/!?][^<\n]*)"#;
    Regex::new(pattern).expect("it is valid")
});

/// `source` with blanks in place of its broken and unmatched tags, and the end tags that it lacks
/// at its end. All else keeps its offset.
pub fn mended(source: &str) -> String {
    let (mut open, mut faulty) = (Vec::<(&str, Range)>::new(), Vec::new());
    let mut end = source.len();
    for found in MARKUP.captures_iter(source) {
        let range = found.get(0).expect("that is the whole match").range();
        if let (Some(name), None) = (found.name("start"), found.name("empty")) {
            open.push((name.as_str(), range));
        } else if let Some(name) = found.name("end") {
            match open.iter().rposition(|tag| tag.0 == name.as_str()) {
                Some(0) => {
                    faulty.extend(open.drain(..).skip(1).map(|tag| tag.1));
                    end = range.end;
                    break;
                }
                Some(at) => faulty.extend(open.drain(at..).skip(1).map(|tag| tag.1)),
                None => faulty.push(range),
            }
        } else if found.name("broken").is_some() {
            faulty.push(range);
        }
    }
    let mut text = source.as_bytes()[..end].to_vec();
    faulty.into_iter().for_each(|range| text[range].fill(b' '));
    let end_tags = open.iter().rev().map(|(name, _)| format!("</{name}>"));
    String::from_utf8_lossy(&text).into_owned() + &end_tags.collect::<String>()
}
