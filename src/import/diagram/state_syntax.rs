//! Parses the lines of a state diagram into statements, by the grammar of PlantUML or of Mermaid.

use std::ops::Range;

use pest::Parser;
use pest::iterators::Pair;

use super::excerpt::Excerpt;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/state_diagram.pest"]
#[grammar = "../grammar/plantuml_states.pest"]
#[grammar = "../grammar/mermaid_states.pest"]
struct StateGrammar;

/// A statement, or a part of one.
pub struct Syntax {
    pub rule: Rule,
    /// Within the line on which the statement starts. What lies on later lines is cut off.
    range: Range<usize>,
    pub parts: Vec<Syntax>,
}

impl Syntax {
    fn of(pair: Pair<'_, Rule>, line: &Range<usize>) -> Syntax {
        let within = |offset: usize| offset.clamp(line.start, line.end) - line.start;
        Syntax {
            rule: pair.as_rule(),
            range: within(pair.as_span().start())..within(pair.as_span().end()),
            parts: pair.into_inner().map(|part| Syntax::of(part, line)).collect(),
        }
    }

    /// The parts that one of `rules` matched.
    pub fn all(&self, rules: &[Rule]) -> impl Iterator<Item = &Syntax> {
        self.parts.iter().filter(|part| rules.contains(&part.rule))
    }

    pub fn part(&self, rule: Rule) -> Option<&Syntax> {
        self.parts.iter().find(|part| part.rule == rule)
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.part(rule).is_some()
    }

    pub fn text<'a>(&self, line: &'a str) -> &'a str {
        &line[self.range.clone()]
    }

    pub fn excerpt<'a>(&self, line: Excerpt<'a>) -> Excerpt<'a> {
        line.part(self.text(line.text))
    }

    /// Whether the statement says only how the diagram looks.
    pub fn is_presentation(&self) -> bool {
        use Rule::*;
        matches!(
            self.rule,
            plantuml_note | plantuml_styling | mermaid_note | mermaid_styling | accessibility
        )
    }

    /// Whether the statement, on `line`, can only belong to a state diagram. PlantUML has no word
    /// for the kind of a diagram.
    pub fn implies_states(&self, line: &str) -> bool {
        match self.rule {
            Rule::plantuml_declaration => true,
            Rule::plantuml_styling => self.has(Rule::hides_empty),
            Rule::plantuml_arrow => self.parts.iter().any(|end| end.has(Rule::star)),
            Rule::unknown => {
                super::pattern!(r"(?i)^state\s+[^-<:\s]|^\[\*\]|^[^:]*>\s*\[\*\]").is_match(line)
            }
            _ => false,
        }
    }
}

/// The statements, each with the number of its first line in `lines`. What the grammar does not know
/// is a statement of the rule `unknown`.
pub fn statements(lines: &[&str], is_mermaid: bool) -> Vec<(usize, Syntax)> {
    let (mut text, mut places) = (String::new(), Vec::new());
    for (number, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
        places.push((number, text.len()..text.len() + line.len()));
        text.extend([line, "\n"]);
    }
    let place = |offset: usize| {
        &places[places.partition_point(|(_, line)| line.start <= offset).saturating_sub(1)]
    };
    match StateGrammar::parse(if is_mermaid { Rule::mermaid } else { Rule::plantuml }, &text) {
        Ok(pairs) => pairs
            .filter(|pair| pair.as_rule() != Rule::EOI)
            .map(|pair| {
                let (number, line) = place(pair.as_span().start());
                (*number, Syntax::of(pair, line))
            })
            .collect(),
        // Every line matches some rule, so this is one of the parser's limits.
        Err(error) => {
            use pest::error::InputLocation::{Pos, Span};
            let (Pos(offset) | Span((offset, _))) = error.location;
            let unknown = |(number, line): &(usize, Range<usize>)| {
                (*number, Syntax { rule: Rule::unknown, range: 0..line.len(), parts: Vec::new() })
            };
            (!places.is_empty()).then(|| unknown(place(offset))).into_iter().collect()
        }
    }
}
