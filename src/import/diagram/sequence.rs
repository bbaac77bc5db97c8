//! Sequence diagrams in PlantUML and Mermaid.

use super::blocks::Block;
use super::chart::mark;
use super::label::plain;
use super::scenario::Demand;
use super::states::MOST_NESTING;
use super::{pattern, unsupported};
use crate::base::{Diagnostics, Span};

const MOST_ROUNDS: usize = 20;
const MOST_MESSAGES: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// By its position among the scenario's messages.
    Message(usize),
    OneOf(Vec<Vec<Item>>),
    AllOf(Vec<Vec<Item>>),
}

pub struct Scenario {
    pub name: String,
    pub span: Span,
    pub demand: Option<Demand>,
    pub messages: Vec<(String, Span)>,
    pub items: Vec<Item>,
}

struct Fragment {
    keyword: String,
    argument: String,
    span: Span,
    operands: Vec<Vec<Item>>,
}

fn size(items: &[Item]) -> usize {
    let own = |item: &Item| match item {
        Item::Message(_) => 1,
        Item::OneOf(operands) | Item::AllOf(operands) => {
            1 + operands.iter().map(|own| size(own)).sum::<usize>()
        }
    };
    items.iter().map(own).sum()
}

impl Fragment {
    fn close(self, diagnostics: &mut Diagnostics) -> Vec<Item> {
        let Fragment { keyword, argument, span, mut operands } = self;
        let rounds = pattern!(r"^\(?(\d+)\s*(?:times|x|\)|$|,|\.\.)")
            .captures(&argument)
            .map(|own| own[1].parse().unwrap_or(usize::MAX));
        match (keyword.as_str(), operands.len(), rounds) {
            ("par", ..) => vec![Item::AllOf(operands)],
            ("alt", 2.., _) => vec![Item::OneOf(operands)],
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
                vec![Item::OneOf(vec![operands.remove(0), Vec::new()])]
            }
            (_, 1, _) => operands.remove(0),
            _ => {
                unsupported(diagnostics, span, &format!("a `{keyword}` with several parts"));
                Vec::new()
            }
        }
    }
}

pub fn scenario(block: &Block, name: String, diagnostics: &mut Diagnostics) -> Scenario {
    let mut own =
        Scenario { name, span: block.span, demand: None, messages: Vec::new(), items: Vec::new() };
    let mut open: Vec<Fragment> = Vec::new();
    for line in &block.lines {
        if let Some(word) = mark(&line.marks, "scenario") {
            own.demand = clap::ValueEnum::from_str(word, true).ok();
        }
        if line.marks.iter().any(|mark| mark.0 != "scenario" || own.demand.is_none()) {
            diagnostics.error(line.span, "a `csmv:` comment here takes `scenario=` with \"possible\", \"required\" or \"forbidden\"");
        }
        let text = line.text.trim_start_matches(['&', ' ']);
        let (keyword, argument) =
            text.split_once([' ', '\t', '#', '(']).map_or((text, ""), |own| (own.0, own.1.trim()));
        let is_keyword = !argument.starts_with(['-', '<']);
        let (keyword, argument) = match (keyword.to_lowercase(), argument.split(' ').next()) {
            (own, Some(inner @ ("neg" | "assert" | "ignore" | "consider" | "strict")))
                if own == "group" =>
            {
                (inner.to_owned(), "")
            }
            (own, _) => (if is_keyword { own } else { String::new() }, argument),
        };
        let mut message = |text: &str| {
            own.messages.push((plain(text), line.span));
            vec![Item::Message(own.messages.len() - 1)]
        };
        let added = match keyword.as_str() {
            "alt" | "opt" | "loop" | "par" | "group" | "rect" | "box" | "break" | "critical"
            | "neg" | "assert" | "ignore" | "consider" | "strict" => {
                if !["alt", "opt", "loop", "par", "group", "rect", "box"]
                    .contains(&keyword.as_str())
                {
                    unsupported(diagnostics, line.span, &format!("the fragment `{keyword}`"));
                }
                open.push(Fragment {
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
                match arrow.get(2).map(|own| own.as_str().trim()).filter(|own| !own.is_empty()) {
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
        let items = open
            .last_mut()
            .and_then(|fragment| fragment.operands.last_mut())
            .unwrap_or(&mut own.items);
        items.extend(added);
        if is_too_deep || size(items) > MOST_MESSAGES {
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
    open.first()
        .filter(|_| !diagnostics.has_errors())
        .inspect(|own| diagnostics.error(own.span, format!("this `{}` has no `end`", own.keyword)));
    own
}
