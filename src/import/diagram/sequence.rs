//! Gives the statements of a sequence diagram their meaning as a scenario: its messages, in sequence,
//! as alternatives and in parallel.

use super::blocks::DiagramText;
use super::chart::MOST_NESTING;
use super::excerpt::Phrase;
use super::label::plain;
use super::sequence_syntax::{Message, Statement, StatementKind, statements};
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

/// The interactions of the whole diagram, or of one part of a fragment.
#[derive(Default)]
struct Operand {
    interactions: Vec<Interaction>,
    /// Where those of the picture's last row start.
    last_row: usize,
}

/// A combined fragment, such as `alt` or `loop`, whose `end` has not come yet.
struct OpenFragment {
    keyword: String,
    argument: String,
    span: Span,
    is_level: bool,
    operands: Vec<Operand>,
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

impl Operand {
    /// What stands level in the picture may come in any order.
    fn add(&mut self, added: Vec<Interaction>, is_level: bool) {
        if !is_level {
            self.last_row = self.interactions.len();
        }
        if added.is_empty() || self.last_row == self.interactions.len() {
            return self.interactions.extend(added);
        }
        let mut row = self.interactions.split_off(self.last_row);
        let mut operands = match &mut row[..] {
            [Interaction::AllOf(operands)] => std::mem::take(operands),
            _ => vec![row],
        };
        operands.push(added);
        self.interactions.push(Interaction::AllOf(operands));
    }
}

fn note_condition(condition: &str, span: Span, diagnostics: &mut Diagnostics) {
    if !condition.is_empty() {
        let condition = plain(condition);
        let message = format!("the condition \"{condition}\" is not read, so it may hold or not");
        diagnostics.note(span, message);
    }
}

impl OpenFragment {
    fn new(keyword: String, argument: String, span: Span, is_level: bool) -> OpenFragment {
        // PlantUML draws `group alt [ready]` as it draws `alt ready`.
        let operator = pattern!(
            r"(?i)^(?:(alt|opt|loop|par|break|critical)\s*(?:\[(.*)\]|(\(.*\)))?|(neg|assert|ignore|consider|strict)(?:[\s\[{].*)?)$"
        )
        .captures(&argument)
        .filter(|_| keyword == "group")
        .map(|found| {
            let [operator, argument] = [[1, 4], [2, 3]].map(|groups| {
                groups.iter().find_map(|&group| found.get(group)).map_or("", |text| text.as_str())
            });
            (operator.to_lowercase(), argument.to_owned())
        });
        let (keyword, argument) = operator.unwrap_or((keyword, argument));
        OpenFragment { keyword, argument, span, is_level, operands: vec![Operand::default()] }
    }

    fn is_parallel(&self) -> bool {
        matches!(self.keyword.as_str(), "par" | "par2" | "par_over")
    }

    /// The rounds of a loop that are examined. A message that has been seen may come again, so further
    /// rounds break no scenario.
    fn rounds(&self, body: Vec<Interaction>, diagnostics: &mut Diagnostics) -> Vec<Interaction> {
        let bounds = pattern!(
            r"(?i)^[(\[]?\s*(\d+(?:,\d{3})*)\s*(?:(?:,|\.\.|-|to)\s*(\d+|\*|n)\s*)?(?:(?:times?|x|iterations?|rounds?)\b.*|[)\]])?$"
        );
        let argument = plain(&self.argument);
        let bounds = bounds.captures(&argument);
        let least =
            bounds.as_ref().map(|bounds| bounds[1].replace(',', "").parse().unwrap_or(usize::MAX));
        let is_exact = bounds.is_some_and(|bounds| bounds.get(2).is_none());
        let called = format!("loop {argument}");
        let called = called.trim_end();
        match least {
            Some(rounds @ 0..=MOST_ROUNDS) if is_exact || rounds > 0 => {
                if !is_exact {
                    let message = format!("`{called}` is examined up to round {rounds}");
                    diagnostics.note(self.span, message);
                }
                vec![body; rounds].concat()
            }
            Some(1..) => {
                let construct = format!("a loop of more than {MOST_ROUNDS} rounds");
                unsupported(diagnostics, self.span, &construct);
                Vec::new()
            }
            _ => {
                let message =
                    format!("`{called}` may be left out, and only its first round is examined");
                diagnostics.note(self.span, message);
                vec![Interaction::OneOf(vec![body, Vec::new()])]
            }
        }
    }

    fn close(mut self, diagnostics: &mut Diagnostics) -> Vec<Interaction> {
        let mut operands: Vec<_> =
            self.operands.drain(..).map(|operand| operand.interactions).collect();
        let keyword = self.keyword.as_str();
        match (keyword, operands.len()) {
            (_, count) if self.is_parallel() => {
                if count == 1 && operands[0].len() > 1 {
                    let message = format!("a `{keyword}` of one part keeps its messages in order");
                    diagnostics.note(self.span, message);
                }
                vec![Interaction::AllOf(operands)]
            }
            ("alt", 2..) | ("alt" | "opt", 1) => {
                note_condition(&self.argument, self.span, diagnostics);
                operands.resize(operands.len().max(2), Vec::new());
                vec![Interaction::OneOf(operands)]
            }
            ("loop", 1) => self.rounds(operands.remove(0), diagnostics),
            ("group" | "partition" | "rect" | "box", 1) => {
                if pattern!(r"(?i)^(alt|opt|loop|par|break|critical)\b").is_match(&self.argument) {
                    let message = format!("`{keyword} {}` is only a frame", self.argument);
                    diagnostics.note(self.span, message);
                }
                operands.remove(0)
            }
            ("group" | "partition" | "rect" | "box" | "opt" | "loop", _) => {
                unsupported(diagnostics, self.span, &format!("a `{keyword}` with several parts"));
                Vec::new()
            }
            _ => {
                unsupported(diagnostics, self.span, &format!("the fragment `{keyword}`"));
                Vec::new()
            }
        }
    }
}

struct ScenarioBuilder<'d> {
    messages: Vec<Phrase>,
    outermost: Operand,
    open: Vec<OpenFragment>,
    diagnostics: &'d mut Diagnostics,
}

impl ScenarioBuilder<'_> {
    fn innermost(&mut self) -> &mut Operand {
        let part = self.open.last_mut().and_then(|fragment| fragment.operands.last_mut());
        part.unwrap_or(&mut self.outermost)
    }

    fn message(&mut self, message: Message, span: Span) -> Option<Interaction> {
        let label = message.label.map(|label| Phrase::new(plain(&label.text), label.span));
        let mut note = |text: String| self.diagnostics.note(span, text);
        let Some(label) = label.filter(|label| !label.text.is_empty()) else {
            note("an arrow without a label names no signal, and is skipped".to_owned());
            return None;
        };
        if message.is_hidden {
            note(format!("the arrow of \"{label}\" is hidden, and is skipped"));
            return None;
        }
        let guesses = [
            (message.is_lost, "has a cross, but counts as any other message"),
            (message.is_two_way, "points both ways, and counts as one message"),
            (message.has_remark, "is followed by `%%`, which is taken to start a comment"),
        ];
        for (_, guess) in guesses.iter().filter(|(applies, _)| *applies) {
            note(format!("\"{label}\" {guess}"));
        }
        self.messages.push(label);
        Some(Interaction::Message(self.messages.len() - 1))
    }

    fn add(&mut self, Statement { kind, span, is_level }: Statement) {
        match kind {
            StatementKind::Message(message) => {
                let added = self.message(message, span).into_iter().collect();
                self.innermost().add(added, is_level);
            }
            StatementKind::Illustration => self.innermost().add(Vec::new(), is_level),
            StatementKind::Opening { keyword, argument } => {
                self.open.push(OpenFragment::new(keyword, argument, span, is_level))
            }
            StatementKind::Divider { keyword, argument } => match self.open.last_mut() {
                Some(fragment) if keyword == "else" || fragment.keyword != "alt" => {
                    if fragment.keyword == "alt" {
                        note_condition(&argument, span, self.diagnostics);
                    }
                    fragment.operands.push(Operand::default());
                }
                _ => self
                    .diagnostics
                    .error(span, format!("this `{keyword}` has no fragment to divide")),
            },
            StatementKind::Closing => match self.open.pop() {
                Some(fragment) => {
                    let is_level = fragment.is_level;
                    let added = fragment.close(self.diagnostics);
                    self.innermost().add(added, is_level);
                }
                None => self.diagnostics.error(span, "this `end` has no fragment to close"),
            },
            StatementKind::Duration => {
                self.diagnostics.note(span, "the time between messages is not checked".to_owned())
            }
            StatementKind::Refused(construct) => unsupported(self.diagnostics, span, &construct),
            StatementKind::Unknown => self
                .diagnostics
                .error(span, "this is no message, fragment, note or style that csmv knows"),
        }
    }
}

/// The mode that the diagram's `csmv:` comments state.
fn stated_mode(block: &DiagramText<'_>, diagnostics: &mut Diagnostics) -> Option<ScenarioMode> {
    let mut stated = None;
    for (key, value) in block.lines.iter().flat_map(|line| &line.annotations.0) {
        let is_scenario = key.text == "scenario";
        match clap::ValueEnum::from_str(&value.text, true) {
            Ok(mode) if is_scenario => stated = Some(mode),
            _ => diagnostics.error(
                if is_scenario { value.span } else { key.span },
                "a `csmv:` comment here takes `scenario=` with \"possible\", \"required\" or \"forbidden\"",
            ),
        }
    }
    stated
}

pub fn scenario(block: &DiagramText<'_>, name: String, diagnostics: &mut Diagnostics) -> Scenario {
    let mode = stated_mode(block, diagnostics);
    let mut builder = ScenarioBuilder {
        messages: Vec::new(),
        outermost: Operand::default(),
        open: Vec::new(),
        diagnostics,
    };
    for statement in statements(&block.written, block.is_mermaid) {
        let span = statement.span;
        builder.add(statement);
        if builder.open.len() > MOST_NESTING
            || size(&builder.innermost().interactions) > MOST_MESSAGES
        {
            let construct = format!(
                "a scenario of more than {MOST_MESSAGES} messages, or {MOST_NESTING} levels,"
            );
            unsupported(builder.diagnostics, span, &construct);
            break;
        }
    }
    let ScenarioBuilder { messages, outermost, open, diagnostics } = builder;
    if let Some(fragment) = open.first().filter(|_| !diagnostics.has_errors()) {
        diagnostics.error(fragment.span, format!("this `{}` has no `end`", fragment.keyword));
    }
    Scenario { name, span: block.span, mode, messages, interactions: outermost.interactions }
}
