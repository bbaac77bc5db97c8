//! Classifies the words of a text. Names get their class from the symbol table.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::documents::Document;
use crate::lang::csm::{self, Lexeme};
use crate::lang::cxl::vocabulary;
use crate::lang::symbols::{SymbolKind, SymbolTable};
use crate::lang::syntax::Range;

/// A start and an end, in UTF-16 units, and a class.
pub type Highlight = (usize, usize, &'static str);

static XML_PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?s)(?<comment><!--.*?(?:-->|$))|</?(?<keyword>[\w:]+)|\s(?<attribute>[\w:-]+)=["']"#;
    Regex::new(pattern).expect("it is valid")
});

fn class_of(kind: SymbolKind) -> &'static str {
    use SymbolKind::*;
    match kind {
        Machine | Instance | Template | Phase | Prefix | Type => "type",
        Node | Edge | EnumValue => "state",
        Input | Signal | Channel => "signal",
        Parameter | LoopVariable | TemplateParameter => "number",
        _ => "variable",
    }
}

fn xml_parts(text: &str) -> Vec<(Range, &'static str)> {
    let classified = XML_PARTS.captures_iter(text).filter_map(|found| {
        let mut classes = ["comment", "keyword", "attribute"].into_iter();
        classes.find_map(|class| Some((found.name(class)?.range(), class)))
    });
    classified.collect()
}

fn csm_parts(text: &str) -> Vec<(Range, &'static str)> {
    let keywords = rustc_hash::FxHashSet::from_iter(
        (csm::vocabulary::FORMS.iter().flat_map(|form| form.clause_words()))
            .chain(csm::vocabulary::keywords())
            .flat_map(|keyword| keyword.split('-'))
            .chain(vocabulary::BASIC_TYPES)
            .chain(vocabulary::STATEMENT_WORDS)
            .chain(vocabulary::FORMULA_WORDS.split(' '))
            .chain(["true", "false", "extern", "void", "G", "F", "X", "U"]),
    );
    let classified = csm::lexemes(text).filter_map(|(range, lexeme)| {
        let class = match lexeme {
            Lexeme::Comment => "comment",
            Lexeme::Number => "number",
            Lexeme::Quoted => "attribute",
            Lexeme::Word => keywords.contains(&text[range.clone()]).then_some("keyword")?,
        };
        Some((range, class))
    });
    classified.collect()
}

/// In ascending order, and without overlaps.
pub fn highlights(document: &Document, table: Option<&SymbolTable>) -> Vec<Highlight> {
    let (text, mut parts) = (&*document.text, Vec::new());
    if let Some(table) = table {
        let file = table.files.id_of(&document.canonical);
        for symbol in &table.symbols {
            let spans = symbol.occurrences.iter().filter(|span| Some(span.file) == file);
            parts.extend(
                spans.map(|span| (span.start as usize..span.end as usize, class_of(symbol.kind))),
            );
        }
    }
    parts.extend(if document.is_xml() { xml_parts(text) } else { csm_parts(text) });
    // The sort is stable, so a name wins over a keyword of the same spelling.
    parts.sort_by_key(|(range, _)| range.start);
    let (mut bytes, mut units) = (0, 0);
    let in_units = parts.into_iter().filter_map(|(range, class)| {
        let (gap, word) = (text.get(bytes..range.start)?, text.get(range.clone())?);
        let start = units + gap.encode_utf16().count();
        (bytes, units) = (range.end, start + word.encode_utf16().count());
        Some((start, units, class))
    });
    in_units.collect()
}
