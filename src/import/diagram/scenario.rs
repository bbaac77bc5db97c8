//! Turns a scenario into a temporal formula over signals.
//!
//! The formula follows the scenario's partial derivatives: for each message that can come first, the
//! scenario that remains after it. A remainder becomes `quiet U (message * rest)`, where `quiet`
//! forbids the messages whose turn has not come. A message that has been seen may come again. The
//! environment need not send an input, so `W` replaces `U` there, and no input counts as early.
//!
//! Partial derivatives are from Antimirov, "Partial derivatives of regular expressions and finite
//! automaton constructions" (1996). They are not shared here, so the formula is a tree that `par`
//! makes exponentially large; [`MOST_POINTS`] bounds it.

use std::collections::{BTreeMap, BTreeSet};

use super::excerpt::Phrase;
use super::label::name_of;
use super::logic::{SignalFormula, all, any, formula_text, not};
use super::sequence::{Interaction, Scenario, ScenarioMode};
use crate::base::{Diagnostics, nearest};
use crate::lang::cxl::declared;
use crate::lang::xml::Element;
use crate::model::{Formula, Operator, Spelling};

/// How many remainders the alternatives and interleavings of a scenario may have.
const MOST_POINTS: usize = 3000;

/// The signals of the project, which are all that a message may name.
pub struct KnownSignals {
    pub emitted: BTreeSet<String>,
    pub inputs: BTreeSet<String>,
}

/// A message that can come first, and what remains after it.
type Derivative = (usize, Vec<Interaction>);

/// The derivatives of `sequence`, and whether it allows no message at all.
fn derivatives(sequence: &[Interaction]) -> (Vec<Derivative>, bool) {
    let mut found = Vec::new();
    for (at, interaction) in sequence.iter().enumerate() {
        let mut add = |message, rest: &[Interaction]| {
            found.push((message, [rest, &sequence[at + 1..]].concat()))
        };
        let mut is_optional = matches!(interaction, Interaction::AllOf(_));
        match interaction {
            Interaction::Message(message) => add(*message, &[]),
            Interaction::OneOf(operands) => {
                for (firsts, may_be_empty) in operands.iter().map(|operand| derivatives(operand)) {
                    is_optional |= may_be_empty;
                    firsts.into_iter().for_each(|(message, rest)| add(message, &rest));
                }
            }
            Interaction::AllOf(operands) => {
                for (position, operand) in operands.iter().enumerate() {
                    let (firsts, may_be_empty) = derivatives(operand);
                    is_optional &= may_be_empty;
                    for (message, rest) in firsts {
                        let operands =
                            [&operands[..position], &[rest], &operands[position + 1..]].concat();
                        add(message, &[Interaction::AllOf(operands)]);
                    }
                }
            }
        }
        if !is_optional {
            return (found, false);
        }
    }
    (found, true)
}

fn add_messages(sequence: &[Interaction], messages: &mut BTreeSet<usize>) {
    for interaction in sequence {
        match interaction {
            Interaction::Message(message) => _ = messages.insert(*message),
            Interaction::OneOf(operands) | Interaction::AllOf(operands) => {
                operands.iter().for_each(|operand| add_messages(operand, messages))
            }
        }
    }
}

struct FormulaBuilder<'a> {
    /// By message.
    signals: &'a [Phrase],
    inputs: &'a BTreeSet<String>,
    is_required: bool,
    points: usize,
}

impl<'a> FormulaBuilder<'a> {
    /// For each signal that can come next: what must hold from the step in which it comes.
    fn continuations(
        &mut self,
        derivatives: Vec<Derivative>,
        seen: &[&'a Phrase],
    ) -> Vec<(&'a Phrase, SignalFormula)> {
        let mut by_signal: BTreeMap<&Phrase, Vec<SignalFormula>> = BTreeMap::new();
        for (message, rest) in derivatives {
            let signal = &self.signals[message];
            let rest =
                crate::base::limits::deeper(|| self.remainder(&rest, &[seen, &[signal]].concat()));
            by_signal.entry(signal).or_default().push(rest);
        }
        by_signal.into_iter().map(|(signal, rests)| (signal, any(rests))).collect()
    }

    /// The formula for `sequence`, evaluated in the step of the last message in `seen`.
    fn remainder(&mut self, sequence: &[Interaction], seen: &[&'a Phrase]) -> SignalFormula {
        self.points += 1;
        let (firsts, is_optional) = derivatives(sequence);
        if firsts.is_empty() || is_optional && !self.is_required || self.points > MOST_POINTS {
            return Formula::constant(true);
        }
        let mut ahead = BTreeSet::new();
        add_messages(sequence, &mut ahead);
        let continuations = self.continuations(firsts, seen);
        let awaited = || continuations.iter().map(|&(signal, _)| signal);
        let is_input = |signal: &Phrase| self.inputs.contains(&signal.text);
        let ends_the_wait: BTreeSet<&Phrase> = ahead
            .iter()
            .map(|&message| &self.signals[message])
            .filter(|signal| !seen.contains(signal) && !is_input(signal))
            .chain(awaited())
            .collect();
        let quiet = not(any(ends_the_wait.into_iter().cloned().map(Formula::Atom)));
        let may_wait_for_ever = self.is_required && (is_optional || awaited().any(is_input));
        // One step can hold several effects, but not an input and its answer, nor one signal twice.
        let needs_a_later_step = seen.last().is_some_and(|last| is_input(last))
            || awaited().any(|signal| is_input(signal) || seen.contains(&signal));
        let next = any(continuations
            .into_iter()
            .map(|(signal, rest)| all([Formula::Atom(signal.clone()), rest])));
        let until = if may_wait_for_ever { Operator::WeakUntil } else { Operator::Until(None) };
        let waiting = Formula::Apply(until, vec![quiet, next]);
        if needs_a_later_step { waiting.under(Operator::Next) } else { waiting }
    }
}

/// The `<property>` of a scenario. `default_mode` applies unless the scenario states one.
pub fn property(
    scenario: &Scenario,
    name: &str,
    default_mode: ScenarioMode,
    KnownSignals { emitted, inputs }: &KnownSignals,
    diagnostics: &mut Diagnostics,
) -> Element {
    let signal = |message: &Phrase| {
        let signal = name_of(&message.text);
        if !emitted.contains(&signal) && !inputs.contains(&signal) {
            diagnostics.error_with_help(
                message.span,
                format!("no machine emits or hears `{signal}`"),
                || nearest(&signal, emitted.iter().chain(inputs)),
            );
        } else if signal != message.text.trim_matches('\'') {
            diagnostics.note(message.span, format!("\"{message}\" is called `{signal}`"));
        }
        Phrase::new(signal, message.span)
    };
    let signals: Vec<Phrase> = scenario.messages.iter().map(signal).collect();
    let mode = scenario.mode.unwrap_or(default_mode);
    let is_required = mode == ScenarioMode::Required;
    let mut builder = FormulaBuilder { signals: &signals, inputs, is_required, points: 0 };
    let starts = builder.continuations(derivatives(&scenario.interactions).0, &[]);
    let starts = starts.iter().map(|(first, rest)| (Formula::Atom((*first).clone()), rest.clone()));
    if builder.points > MOST_POINTS {
        diagnostics.error(
            scenario.span,
            format!(
                "this scenario's alternatives come to more than {MOST_POINTS} points; split it"
            ),
        );
    } else if builder.points == 0 {
        diagnostics.error(scenario.span, "this sequence diagram has no message");
    }
    let happens = any(starts.clone().map(|(first, rest)| all([first, rest])));
    let (formula, description) = match mode {
        ScenarioMode::Possible => (
            happens.under(Operator::Finally(None)).under(Operator::SomePath),
            "This scenario can happen.",
        ),
        ScenarioMode::Forbidden => {
            (not(happens).under(Operator::Globally(None)), "This scenario never happens.")
        }
        ScenarioMode::Required => {
            let follows =
                all(starts
                    .map(|(first, rest)| Formula::Apply(Operator::Implies, vec![first, rest])));
            (
                follows.under(Operator::Globally(None)),
                "Once this scenario has begun, the rest follows in order.",
            )
        }
    };
    // `E F` takes a path formula with inputs, and `EF` does not.
    let spelling = Spelling { joins_quantifiers: false, ..Spelling::default() };
    Element::new("property", scenario.span)
        .with("name", declared(name))
        .with("description", description)
        .with_text("formula", formula_text(&formula, spelling, scenario.span))
}
