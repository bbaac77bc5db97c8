//! Parses a PlantUML sequence diagram into statements.

use pest::Parser;
use pest::iterators::Pair;

use super::statement::{JoinedLines, Message, Statement, StatementKind, lower_case, part, text_of};
use crate::import::diagram::excerpt::Phrase;
use crate::import::diagram::pattern;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/plantuml_sequence.pest"]
struct PlantUmlSequenceGrammar;

/// A label without its comments, line continuations, message numbers and link targets.
fn shown(Phrase { text, span }: Phrase) -> Phrase {
    let text = pattern!(r"/'.*?'/|\\\n *|%autonumber%").replace_all(&text, "");
    let text = pattern!(r"\[\[[^\s{\]]*\s*(?:\{[^}]*\})?(.*?)\]\]").replace_all(&text, "$1");
    Phrase::new(text, span)
}

/// `None` for what says only how the diagram looks.
fn kind(statement: &Pair<'_, Rule>, lines: &JoinedLines) -> Option<StatementKind> {
    let pair = statement.clone().into_inner().find(|pair| pair.as_rule() != Rule::parallel)?;
    let has = |rule| part(&pair, rule).is_some();
    let argument = text_of(&pair, Rule::text);
    Some(match pair.as_rule() {
        Rule::message | Rule::reply => StatementKind::Message(Message {
            label: part(&pair, Rule::text).map(|text| shown(lines.phrase(&text))),
            is_lost: has(Rule::cross),
            is_two_way: has(Rule::left_head) && has(Rule::right_head),
            is_hidden: has(Rule::hidden),
            has_remark: false,
        }),
        Rule::opening => {
            StatementKind::Opening { keyword: lower_case(&pair, Rule::operator), argument }
        }
        Rule::divider => StatementKind::Divider { keyword: "else".to_owned(), argument },
        Rule::closing => StatementKind::Closing,
        Rule::note | Rule::spacer => StatementKind::Illustration,
        Rule::duration => StatementKind::Duration,
        Rule::reference => StatementKind::Refused("a reference to another interaction".to_owned()),
        Rule::preprocessor => {
            StatementKind::Refused(format!("the preprocessor's `{}`", pair.as_str()))
        }
        _ => return None,
    })
}

pub fn statements(lines: &JoinedLines) -> Vec<Statement> {
    let pairs = PlantUmlSequenceGrammar::parse(Rule::diagram, &lines.text)
        .expect("the grammar matches every text");
    let statement = |pair: Pair<'_, Rule>| match pair.as_rule() {
        Rule::unknown => Some(lines.statement(&pair, StatementKind::Unknown)),
        Rule::long_comment | Rule::statement if part(&pair, Rule::unclosed).is_some() => {
            Some(lines.unclosed(&pair))
        }
        Rule::statement => Some(Statement {
            is_level: part(&pair, Rule::parallel).is_some(),
            ..lines.statement(&pair, kind(&pair, lines)?)
        }),
        _ => None,
    };
    pairs.filter_map(statement).collect()
}
