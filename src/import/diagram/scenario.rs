//! A sequence diagram as a formula over signals.
//!
//! At each point the formula waits for a message that may come next, while no later one comes early.
//! One that has been seen may come again. The environment owes no message, and none of its messages
//! is early.

use std::collections::{BTreeMap, BTreeSet};

use super::flatten::guard_text;
use super::label::name_of;
use super::logic::{Condition, all, any, not};
use super::sequence::{Item, Scenario};
use crate::base::{Diagnostics, nearest};
use crate::lang::cxl::{declared, tag};
use crate::model::{Formula, Operator};

/// How many points a scenario's alternatives and interleavings may come to.
const MOST_POINTS: usize = 3000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Demand {
    /// The scenario can happen
    #[default]
    Possible,
    /// Once its first message occurs, the rest must follow in order
    Required,
    /// It must never happen
    Forbidden,
}

/// Each message that can come first, with what is left after it; and whether none has to.
fn openings(items: &[Item]) -> (Vec<(usize, Vec<Item>)>, bool) {
    let mut found = Vec::new();
    for (at, item) in items.iter().enumerate() {
        let (mut own, mut optional) = (Vec::new(), Vec::new());
        match item {
            Item::Message(message) => own.push((*message, Vec::new())),
            Item::OneOf(operands) | Item::AllOf(operands) => {
                for (position, operand) in operands.iter().enumerate() {
                    let (inner, is_optional) = openings(operand);
                    optional.push(is_optional);
                    own.extend(inner.into_iter().map(|(message, rest)| match item {
                        Item::AllOf(_) => (
                            message,
                            vec![Item::AllOf(
                                    [&operands[..position], &[rest], &operands[position + 1..]]
                                        .concat(),
                                )],
                        ),
                        _ => (message, rest),
                    }));
                }
            }
        }
        found.extend(
            own.into_iter().map(|(message, rest)| (message, [&rest, &items[at + 1..]].concat())),
        );
        if !(if let Item::AllOf(_) = item {
            !optional.contains(&false)
        } else {
            optional.contains(&true)
        }) {
            return (found, false);
        }
    }
    (found, true)
}

fn messages_in(items: &[Item], found: &mut BTreeSet<usize>) {
    for item in items {
        match item {
            Item::Message(message) => _ = found.insert(*message),
            Item::OneOf(operands) | Item::AllOf(operands) => {
                operands.iter().for_each(|own| messages_in(own, found))
            }
        }
    }
}

struct Writer<'a> {
    /// By message.
    signals: Vec<String>,
    inputs: &'a BTreeSet<String>,
    is_required: bool,
    points: usize,
}

impl Writer<'_> {
    /// By signal: what follows if it comes next.
    fn onward(
        &mut self,
        openings: Vec<(usize, Vec<Item>)>,
        seen: &[String],
    ) -> BTreeMap<String, Condition> {
        let mut ways: BTreeMap<String, Vec<Condition>> = BTreeMap::new();
        for (message, rest) in openings {
            let signal = self.signals[message].clone();
            let rest = crate::base::limits::deeper(|| {
                self.rest(&rest, &[seen, std::slice::from_ref(&signal)].concat())
            });
            ways.entry(signal).or_default().push(rest);
        }
        ways.into_iter().map(|(signal, rests)| (signal, any(rests))).collect()
    }

    /// Speaks from the step of the last message that was seen.
    fn rest(&mut self, items: &[Item], seen: &[String]) -> Condition {
        self.points += 1;
        let (first, is_optional) = openings(items);
        if first.is_empty() || is_optional && !self.is_required || self.points > MOST_POINTS {
            return Formula::constant(true);
        }
        let mut ahead = BTreeSet::new();
        messages_in(items, &mut ahead);
        let ways = self.onward(first, seen);
        let is_input = |signal: &String| self.inputs.contains(signal);
        let is_early = |signal: &&String| !seen.contains(signal) && !is_input(signal);
        let ending: BTreeSet<&String> = ahead
            .iter()
            .map(|&own| &self.signals[own])
            .filter(is_early)
            .chain(ways.keys())
            .collect();
        let quiet = not(any(ending.into_iter().cloned().map(Formula::Atom)));
        let may_wait = self.is_required && (is_optional || ways.keys().any(is_input));
        // One step can hold several effects, but not an input and its answer, nor one signal twice.
        let is_later = seen.last().is_some_and(is_input)
            || ways.keys().any(|own| is_input(own) || seen.contains(own));
        let next = any(ways.into_iter().map(|(signal, rest)| all([Formula::Atom(signal), rest])));
        let waiting = Formula::Apply(
            if may_wait { Operator::WeakUntil } else { Operator::Until(None) },
            vec![quiet, next],
        );
        if is_later { waiting.under(Operator::Next) } else { waiting }
    }
}

/// The CXL element.
pub fn property(
    scenario: &Scenario,
    name: &str,
    usual: Demand,
    [emitted, inputs]: [&BTreeSet<String>; 2],
    diagnostics: &mut Diagnostics,
) -> String {
    let signal = |(text, span): &(String, _)| {
        let signal = name_of(text);
        if !emitted.contains(&signal) && !inputs.contains(&signal) {
            let help = || nearest(&signal, emitted.iter().chain(inputs));
            diagnostics.error_with_help(
                *span,
                format!("no machine emits or hears `{signal}`"),
                help,
            );
        }
        signal
    };
    let demand = scenario.demand.unwrap_or(usual);
    let mut writer = Writer {
        signals: scenario.messages.iter().map(signal).collect(),
        inputs,
        is_required: demand == Demand::Required,
        points: 0,
    };
    let ways = writer.onward(openings(&scenario.items).0, &[]);
    let ways = ways.iter().map(|(signal, rest)| (Formula::Atom(signal.clone()), rest.clone()));
    if writer.points > MOST_POINTS {
        diagnostics.error(
            scenario.span,
            format!(
                "this scenario's alternatives come to more than {MOST_POINTS} points; split it"
            ),
        );
    } else if writer.points == 0 {
        diagnostics.error(scenario.span, "this sequence diagram has no message");
    }
    let happens = any(ways.clone().map(|(first, rest)| all([first, rest])));
    let (formula, sentence) = match demand {
        Demand::Possible => (
            happens.under(Operator::Finally(None)).under(Operator::SomePath),
            "This scenario can happen.",
        ),
        Demand::Forbidden => {
            (not(happens).under(Operator::Globally(None)), "This scenario never happens.")
        }
        Demand::Required => {
            let follows =
                all(ways.map(|(first, rest)| Formula::Apply(Operator::Implies, vec![first, rest])));
            (
                follows.under(Operator::Globally(None)),
                "Once this scenario has begun, the rest follows in order.",
            )
        }
    };
    let formula = formula.spelled(
        crate::model::Spelling { joins_quantifiers: false, ..Default::default() },
        &|atom| guard_text(&Formula::Atom(atom.clone())),
    );
    tag(
        "property",
        &[
            ("name", Some(&declared(name))),
            ("description", Some(sentence)),
            ("formula", Some(&formula)),
        ],
        "/>",
    )
}
