//! Replaces the phrases on charts by signal names, and their times by numbers of steps.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::chart::{Chart, RegionId, VertexId, VertexKind};
use super::excerpt::{Excerpt, Phrase};
use super::label::{
    effects, has_control_flow, is_call_or_assignment, is_one_word, is_plain_name, name_of,
    short_circuits,
};
use super::normalize::machine_region;
use super::{pattern, unsupported};
use crate::base::unique_names::Names;
use crate::base::{Diagnostics, Span};
use crate::model::Formula;

struct SignalNamer<'a> {
    diagnostics: &'a mut Diagnostics,
    /// The signals that events and guards test, each with the first place that does.
    heard: BTreeMap<String, Span>,
    /// Those that trigger a transition.
    events: BTreeSet<String>,
    emitted: BTreeSet<String>,
    /// The signal of each condition, by its plain name and its spelling without spaces outside strings.
    conditions: FxHashMap<[String; 2], String>,
    condition_names: Names,
    signal_stems: Names,
}

impl SignalNamer<'_> {
    fn note_renaming(&mut self, Phrase { text, span }: &Phrase, name: String) -> Phrase {
        if name != text.trim_matches('\'') {
            self.diagnostics
                .note(*span, format!("\"{}\" is called `{name}`", text.replace('\n', " ")));
        }
        Phrase::new(name, *span)
    }

    /// Two different conditions must never share an input, or `a && !b` would be false.
    fn condition_name(&mut self, text: &str) -> String {
        let name = name_of(&if text.starts_with('\'') {
            text.to_owned()
        } else {
            text.replace("()", "").replace('(', " (")
        });
        let mut spelling: String = text
            .replace("()", "")
            .chars()
            .filter(|c| !c.is_whitespace() && !"_'?".contains(*c))
            .collect();
        let strings = pattern!(r#""[^"]*"|'[^']*'"#).find_iter(text).map(|found| found.as_str());
        spelling.extend(strings.filter(|string| string.len() < text.len()));
        let fresh = |[name, _]: &[String; 2]| self.condition_names.fresh(name);
        self.conditions.entry([name, spelling]).or_insert_with_key(fresh).clone()
    }

    /// The signal that an event or a condition tests.
    fn hear(&mut self, phrase: &Phrase, is_a_condition: bool) -> Phrase {
        let (text, span) = (phrase.text.as_str(), phrase.span);
        let is_a_time = pattern!(r"(?i)^(after|at|every)\s*\(").is_match(text);
        if is_a_time {
            self.diagnostics.warning(
                span,
                format!("`{text}` is no wait that csmv can count, so it may be over at any time"),
            );
        }
        let name =
            if is_a_condition || is_a_time { self.condition_name(text) } else { name_of(text) };
        self.events.extend((!is_a_condition).then(|| name.clone()));
        self.heard.entry(name.clone()).or_insert(span);
        self.note_renaming(phrase, name)
    }

    /// The signal that an effect sends, if something listens for it. For `send ack`, `peer.ack()`,
    /// `peer->ack()` and `port.ack().send()` that is `ack`.
    fn sent_by(&self, text: &str) -> Option<String> {
        let verb =
            pattern!(r"(?i)^(?:send|raise|emit|signal|fire)(?:\s+(.+?)(?:\s+to\s+\S+)?|\((.+)\))$")
                .captures(text);
        let member =
            pattern!(r"(\w+)(?:\([^()]*\))?(?:\.send\(\))?$").captures(text).filter(|member| {
                pattern!(r"(\.|->|::)$").is_match(&text[..text.len() - member[0].len()])
            });
        let inner = verb
            .iter()
            .chain(&member)
            .flat_map(|captures| captures.iter().skip(1).flatten())
            .map(|group| name_of(group.as_str()));
        let is_exact = text.starts_with('\'');
        let mut names = [name_of(text)].into_iter().chain(inner.filter(|_| !is_exact));
        names.find(|name| self.heard.contains_key(name))
    }

    /// The events that `text` calls, or has on a line of their own.
    fn events_in(&self, text: &str) -> Vec<String> {
        // A string is matched too, so that a call inside it is passed over.
        let found = pattern!(r#""[^"]*"|(\w+)\s*\("#).captures_iter(text);
        let calls = found.filter_map(|call| Some(call.get(1)?.as_str().to_owned()));
        calls.chain(text.lines().map(name_of)).filter(|name| self.events.contains(name)).collect()
    }

    fn decides_what_it_sends(&self, text: &str) -> bool {
        let mut words = pattern!(r"\w+").find_iter(text).map(|word| word.as_str());
        if has_control_flow(text) {
            return words.any(|word| self.heard.contains_key(word));
        }
        let flat = text.replace('\n', " ");
        let is_bare = !flat.contains(['(', '=']);
        short_circuits(&flat)
            && !self.heard.contains_key(&name_of(&flat))
            && (!self.events_in(text).is_empty()
                || is_bare && words.any(|word| self.events.contains(word)))
    }

    /// The effects on the lines of `effect`, unless those are one phrase that has been wrapped.
    fn by_line(&mut self, effect: Phrase) -> Vec<Phrase> {
        let flat = effect.text.replace('\n', " ");
        if flat == effect.text
            || has_control_flow(&flat)
            || short_circuits(&flat)
            || self.heard.contains_key(&name_of(&flat))
        {
            return vec![effect];
        }
        let parts = effects(Excerpt::of_phrase(&effect));
        let is_sure =
            |part: &Phrase| is_call_or_assignment(&part.text) || self.sent_by(&part.text).is_some();
        if !parts.iter().any(is_sure)
            || !parts.iter().all(|part| is_sure(part) || is_one_word(&part.text))
        {
            return vec![effect];
        }
        self.diagnostics
            .note(effect.span, format!("each line of \"{flat}\" is taken for an effect"));
        parts
    }

    /// The signal that an effect emits.
    fn emit(&mut self, effect: &Phrase) -> Phrase {
        let (text, span) = (effect.text.replace('\n', " "), effect.span);
        let sent = self.sent_by(&text);
        if self.decides_what_it_sends(&effect.text) {
            unsupported(self.diagnostics, span, "an effect whose code decides what it sends");
        } else if sent.is_none()
            && let Some(event) = self.events_in(&effect.text).first()
        {
            let message = format!(
                "this effect is not taken to send `{event}`; to send it, make that an effect of its own"
            );
            self.diagnostics.warning(span, message);
        }
        let name = sent.unwrap_or_else(|| name_of(&text));
        self.emitted.insert(name.clone());
        self.note_renaming(effect, name)
    }

    fn name_conditions(&mut self, chart: &mut Chart) {
        let mut variable_stems = Names::default();
        for vertex in &mut chart.vertices {
            vertex.name = match (vertex.name.as_str(), vertex.kind) {
                ("", VertexKind::Final) => "Final".to_owned(),
                (written, _) => name_of(&written.replace('.', " ")),
            };
            if vertex.kind == VertexKind::State {
                vertex.variable_stem =
                    variable_stems.fresh(&name_of(&vertex.name.replace(['.', '['], " ")));
            }
            if vertex.regions.len() > 1 || vertex.kind == VertexKind::Departure {
                vertex.signal_stem =
                    self.signal_stems.fresh(&format!("{}_{}", chart.name, vertex.name));
            }
        }
        for transition in &mut chart.transitions {
            transition.label.events.iter_mut().for_each(|event| *event = self.hear(event, false));
            transition.label.guard = transition
                .label
                .guard
                .as_ref()
                .map(|guard| guard.map(&mut |atom| Formula::Atom(self.hear(atom, true))));
        }
    }

    fn name_effects(&mut self, chart: &mut Chart) {
        let of_states = chart
            .vertices
            .iter_mut()
            .flat_map(|vertex| [&mut vertex.entry, &mut vertex.exit, &mut vertex.during]);
        let of_transitions =
            chart.transitions.iter_mut().map(|transition| &mut transition.label.effects);
        for list in of_states.chain(of_transitions) {
            let written: Vec<_> = list.drain(..).flat_map(|effect| self.by_line(effect)).collect();
            list.extend(written.iter().map(|effect| self.emit(effect)));
        }
    }
}

/// Converts waits with units to steps. A step lasts the greatest common divisor of those waits and
/// of the smallest unit among them.
pub fn count_in_steps(charts: &mut [Chart], diagnostics: &mut Diagnostics) {
    let transitions = || charts.iter().flat_map(|chart| &chart.transitions);
    let Some((step, span)) = transitions()
        .filter_map(|transition| transition.label.wait)
        .filter_map(|wait| Some((wait.unit?, wait.span)))
        .min()
    else {
        return;
    };
    let lengths = transitions().filter_map(|transition| {
        Some((transition.label.wait?.amount * transition.label.wait?.unit? as f64).round() as u64)
    });
    let step = lengths.fold(step, |mut divisor, mut rest| {
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        divisor
    });
    diagnostics.note(
        span,
        format!(
            "a step is taken to last {}",
            if !step.is_multiple_of(1000) {
                format!("{step} ms")
            } else {
                format!("{} s", step / 1000)
            }
        ),
    );
    for wait in charts
        .iter_mut()
        .flat_map(|chart| &mut chart.transitions)
        .flat_map(|transition| &mut transition.label.wait)
    {
        wait.amount =
            wait.unit.map_or(wait.amount, |unit| (wait.amount * unit as f64).round() / step as f64);
    }
}

/// A machine is at an effect node while it emits an effect, so its transitions cannot react to it.
fn warn_of_self_sent_events(charts: &[Chart], diagnostics: &mut Diagnostics) {
    // A sender is a chart and a region, or `None` for a `do` activity, which its machine does hear.
    let mut senders: FxHashMap<&Phrase, BTreeSet<Option<(usize, RegionId)>>> = FxHashMap::default();
    for (number, chart) in charts.iter().enumerate() {
        for (id, vertex) in (0..).map(VertexId::from_index).zip(&chart.vertices) {
            let effects = vertex
                .entry
                .iter()
                .chain(&vertex.exit)
                .chain(chart.outgoing(id).flat_map(|transition| &transition.label.effects));
            effects.for_each(|effect| {
                _ = senders
                    .entry(effect)
                    .or_default()
                    .insert(Some((number, machine_region(chart, id))))
            });
            vertex
                .during
                .iter()
                .for_each(|activity| _ = senders.entry(activity).or_default().insert(None));
        }
    }
    for (number, chart) in charts.iter().enumerate() {
        for (transition, event) in chart.transitions.iter().flat_map(|transition| {
            transition.label.events.iter().map(move |event| (transition, event))
        }) {
            if senders.get(event).is_some_and(|senders| {
                senders.iter().eq([&Some((number, machine_region(chart, transition.from)))])
            }) {
                diagnostics.warning(event.span, format!("only this machine emits `{event}`, and it cannot hear its own effects, so this is never taken"));
            }
        }
    }
}

/// Returns the signals that are tested, each with its first place, and those that are emitted.
pub fn name_signals(
    charts: &mut [Chart],
    diagnostics: &mut Diagnostics,
) -> (BTreeMap<String, Span>, BTreeSet<String>) {
    let mut namer = SignalNamer {
        diagnostics,
        heard: BTreeMap::new(),
        events: BTreeSet::new(),
        emitted: BTreeSet::new(),
        conditions: FxHashMap::default(),
        condition_names: Names::default(),
        signal_stems: Names::default(),
    };
    // A condition that is a name already keeps it, whatever else comes to the same name.
    let guards = charts
        .iter()
        .flat_map(|chart| &chart.transitions)
        .flat_map(|transition| &transition.label.guard);
    for atom in guards.flat_map(Formula::atoms).filter(|atom| is_plain_name(&atom.text)) {
        namer.condition_name(&atom.text);
    }
    charts.iter_mut().for_each(|chart| namer.name_conditions(chart));
    charts.iter_mut().for_each(|chart| namer.name_effects(chart));
    warn_of_self_sent_events(charts, namer.diagnostics);
    (namer.heard, namer.emitted)
}
