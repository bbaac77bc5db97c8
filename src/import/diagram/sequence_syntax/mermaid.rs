//! Parses a Mermaid sequence diagram into statements.

use pest::Parser;
use pest::iterators::Pair;

use super::statement::{JoinedLines, Message, Statement, StatementKind, lower_case, part, text_of};

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/mermaid_sequence.pest"]
struct MermaidSequenceGrammar;

pub fn statements(lines: &JoinedLines) -> Vec<Statement> {
    let pairs = MermaidSequenceGrammar::parse(Rule::diagram, &lines.text)
        .expect("the grammar matches every text");
    let statement = |pair: Pair<'_, Rule>| {
        let has = |rule| part(&pair, rule).is_some();
        let argument = text_of(&pair, Rule::text);
        let kind = match pair.as_rule() {
            _ if has(Rule::unclosed) => return Some(lines.unclosed(&pair)),
            Rule::message => StatementKind::Message(Message {
                label: part(&pair, Rule::text).map(|text| lines.phrase(&text)),
                is_lost: has(Rule::cross),
                is_two_way: has(Rule::two_way),
                is_hidden: false,
                has_remark: has(Rule::remark),
            }),
            Rule::opening => {
                StatementKind::Opening { keyword: lower_case(&pair, Rule::operator), argument }
            }
            Rule::divider => {
                StatementKind::Divider { keyword: lower_case(&pair, Rule::separator), argument }
            }
            Rule::closing => StatementKind::Closing,
            Rule::unknown => StatementKind::Unknown,
            _ => return None,
        };
        Some(lines.statement(&pair, kind))
    };
    pairs.filter_map(statement).collect()
}
