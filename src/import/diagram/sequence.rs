//! Parses a sequence diagram in PlantUML or Mermaid into a scenario: its messages, in sequence, as
//! alternatives and in parallel.

use super::blocks::DiagramText;
use super::chart::MOST_NESTING;
use super::excerpt::Phrase;
use super::label::plain;
use super::{pattern, unsupported};
use crate::base::{Diagnostics, Span};

const MOST_ROUNDS: usize = 20;
const MOST_MESSAGES: usize = 300;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ScenarioMode {
    /// The scenario can happen
    #[default]
    Possible,
    /// Once its first message occurs, the rest must follow in order
    Required,
    /// It must never happen
    Forbidden,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Interaction {
    /// By its position among the scenario's messages.
    Message(usize),
    /// Any one of the sequences.
    OneOf(Vec<Vec<Interaction>>),
    /// Any interleaving of the sequences.
    AllOf(Vec<Vec<Interaction>>),
}

pub struct Scenario {
    pub name: String,
    pub span: Span,
    pub mode: Option<ScenarioMode>,
    pub messages: Vec<Phrase>,
    pub interactions: Vec<Interaction>,
}

/// A combined fragment, such as `alt` or `loop`, whose `end` has not come yet.
struct OpenFragment {
    keyword: String,
    argument: String,
    span: Span,
    operands: Vec<Vec<Interaction>>,
}

fn size(interactions: &[Interaction]) -> usize {
    let size_of = |interaction: &Interaction| match interaction {
        Interaction::Message(_) => 1,
        Interaction::OneOf(operands) | Interaction::AllOf(operands) => {
            1 + operands.iter().map(|operand| size(operand)).sum::<usize>()
        }
    };
    interactions.iter().map(size_of).sum()
}

impl OpenFragment {
    fn close(self, diagnostics: &mut Diagnostics) -> Vec<Interaction> {
        let OpenFragment { keyword, argument, span, mut operands } = self;
        let rounds = pattern!(r"^\(?(\d+)\s*(?:times|x|\)|$|,|\.\.)")
            .captures(&argument)
            .map(|count| count[1].parse().unwrap_or(usize::MAX));
        match (keyword.as_str(), operands.len(), rounds) {
            ("par", ..) => vec![Interaction::AllOf(operands)],
            ("alt", 2.., _) => vec![Interaction::OneOf(operands)],
            ("loop", 1, Some(rounds @ 1..=MOST_ROUNDS)) => {
                vec![operands.remove(0); rounds].concat()
            }
            ("loop", 1, Some(1..)) => {
                unsupported(
                    diagnostics,
                    span,
                    &format!("a loop of more than {MOST_ROUNDS} rounds"),
                );
                Vec::new()
            }
            // A message that has been seen may come again, so one round stands for any number.
            ("alt" | "opt" | "loop", 1, _) => {
                vec![Interaction::OneOf(vec![operands.remove(0), Vec::new()])]
            }
            (_, 1, _) => operands.remove(0),
            _ => {
                unsupported(diagnostics, span, &format!("a `{keyword}` with several parts"));
                Vec::new()
            }
        }
    }
}

pub fn scenario(block: &DiagramText<'_>, name: String, diagnostics: &mut Diagnostics) -> Scenario {
    let mut scenario = Scenario {
        name,
        span: block.span,
        mode: None,
        messages: Vec::new(),
        interactions: Vec::new(),
    };
    let mut open: Vec<OpenFragment> = Vec::new();
    for line in &block.lines {
        for (key, value) in &line.annotations.0 {
            let is_scenario = key.text == "scenario";
            match clap::ValueEnum::from_str(&value.text, true) {
                Ok(mode) if is_scenario => scenario.mode = Some(mode),
                _ => diagnostics.error(
                    if is_scenario { value.span } else { key.span },
                    "a `csmv:` comment here takes `scenario=` with \"possible\", \"required\" or \"forbidden\"",
                ),
            }
        }
        let line = line.excerpt();
        let text = line.text.trim_start_matches(['&', ' ']);
        let (first_word, argument) = text
            .split_once([' ', '\t', '#', '('])
            .map_or((text, ""), |(word, rest)| (word, rest.trim()));
        let (keyword, argument) = match (first_word.to_lowercase(), argument.split(' ').next()) {
            (word, Some(inner @ ("neg" | "assert" | "ignore" | "consider" | "strict")))
                if word == "group" =>
            {
                (inner.to_owned(), "")
            }
            // A participant may be called like a keyword.
            _ if argument.starts_with(['-', '<']) => (String::new(), argument),
            (word, _) => (word, argument),
        };
        let mut message = |label: &str| {
            scenario.messages.push(Phrase::new(plain(label), line.part(label).span));
            vec![Interaction::Message(scenario.messages.len() - 1)]
        };
        let added = match keyword.as_str() {
            "alt" | "opt" | "loop" | "par" | "group" | "rect" | "box" | "break" | "critical"
            | "neg" | "assert" | "ignore" | "consider" | "strict" => {
                if !["alt", "opt", "loop", "par", "group", "rect", "box"]
                    .contains(&keyword.as_str())
                {
                    unsupported(diagnostics, line.span, &format!("the fragment `{keyword}`"));
                }
                open.push(OpenFragment {
                    keyword,
                    argument: argument.to_owned(),
                    span: line.span,
                    operands: vec![Vec::new()],
                });
                Vec::new()
            }
            "else" | "and" | "option" if let Some(fragment) = open.last_mut() => {
                fragment.operands.push(Vec::new());
                Vec::new()
            }
            "end" | "endbox" if let Some(fragment) = open.pop() => fragment.close(diagnostics),
            "ref" => {
                unsupported(diagnostics, line.span, "a reference to another interaction");
                break;
            }
            "return" if !argument.is_empty() => message(argument),
            "participant" | "actor" | "boundary" | "control" | "entity" | "database"
            | "collections" | "queue" | "activate" | "deactivate" | "autoactivate"
            | "autonumber" | "create" | "destroy" | "newpage" | "return" => Vec::new(),
            _ if pattern!(r"^(==.*==|\.\.\..*|\|\|\d*\|+|)$").is_match(text) => Vec::new(),
            _ if let Some(arrow) = pattern!(
                r#"^((?:"[^"]*"|[^:"])*?(?:-[>)x/\\]|\]>|[</\\]-)(?:"[^"]*"|[^:"])*)(?::(.*))?$"#
            )
            .captures(text) =>
            {
                match arrow
                    .get(2)
                    .map(|label| label.as_str().trim())
                    .filter(|label| !label.is_empty())
                {
                    Some(label) => message(label),
                    None => {
                        diagnostics.note(
                            line.span,
                            "an arrow without a label names no signal, and is skipped".to_owned(),
                        );
                        Vec::new()
                    }
                }
            }
            _ => {
                diagnostics.error(
                    line.span,
                    "this is no message, fragment, note or style that csmv knows",
                );
                Vec::new()
            }
        };
        let is_too_deep = open.len() > MOST_NESTING;
        let interactions = open
            .last_mut()
            .and_then(|fragment| fragment.operands.last_mut())
            .unwrap_or(&mut scenario.interactions);
        interactions.extend(added);
        if is_too_deep || size(interactions) > MOST_MESSAGES {
            unsupported(
                diagnostics,
                line.span,
                &format!(
                    "a scenario of more than {MOST_MESSAGES} messages, or {MOST_NESTING} levels,"
                ),
            );
            break;
        }
    }
    if let Some(fragment) = open.first().filter(|_| !diagnostics.has_errors()) {
        diagnostics.error(fragment.span, format!("this `{}` has no `end`", fragment.keyword));
    }
    scenario
}
