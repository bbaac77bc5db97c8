//! Makes signals of the texts on charts, and steps of their times.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::chart::{Chart, Kind, RegionId, VertexId};
use super::label::{decides, is_plain_name, name_of};
use super::settle::machine_region;
use super::{pattern, unsupported};
use crate::base::unique_names::Names;
use crate::base::{Diagnostics, Span};
use crate::model::Formula;

struct Namer<'a> {
    diagnostics: &'a mut Diagnostics,
    /// Each with where it is first tested.
    heard: BTreeMap<String, Span>,
    emitted: BTreeSet<String>,
    /// By its usual name and its gist.
    conditions: FxHashMap<[String; 2], String>,
    condition_names: Names,
    signal_stems: Names,
}

impl Namer<'_> {
    fn noted(&mut self, text: &str, name: String, span: Span) -> String {
        if name != text.trim_matches('\'') {
            self.diagnostics
                .note(span, format!("\"{}\" is called `{name}`", text.replace('\n', " ")));
        }
        name
    }

    /// Two conditions must never share an input, or `a && !b` would be false.
    fn name_of_a_condition(&mut self, text: &str) -> String {
        let usual = name_of(&if text.starts_with('\'') {
            text.to_owned()
        } else {
            text.replace("()", "").replace('(', " (")
        });
        let gist: String = text
            .replace("()", "")
            .chars()
            .filter(|c| !c.is_whitespace() && !"_'?".contains(*c))
            .collect();
        let fresh = |[usual, _]: &[String; 2]| self.condition_names.fresh(usual);
        self.conditions.entry([usual, gist]).or_insert_with_key(fresh).clone()
    }

    fn hear(&mut self, text: &str, is_a_condition: bool, span: Span) -> String {
        let is_a_time = pattern!(r"(?i)^(after|at|every)\s*\(").is_match(text);
        if is_a_time {
            self.diagnostics.warning(
                span,
                format!("`{text}` is no wait that csmv can count, so it may be over at any time"),
            );
        }
        let name = if is_a_condition || is_a_time {
            self.name_of_a_condition(text)
        } else {
            name_of(text)
        };
        let name = self.noted(text, name, span);
        self.heard.entry(name.clone()).or_insert(span);
        name
    }

    /// `send ack`, `peer.ack()` and `port.ack().send()` are `ack`, if something listens for that.
    fn emit(&mut self, text: &str, span: Span) -> String {
        let is_heard = |own: &String| self.heard.contains_key(own);
        if decides(text)
            && pattern!(r"\w+").find_iter(text).any(|own| is_heard(&own.as_str().to_owned()))
        {
            unsupported(self.diagnostics, span, "an effect whose code decides what it sends");
        }
        let verb =
            pattern!(r"(?i)^(?:send|raise|emit|signal|fire)(?:\s+(.+?)(?:\s+to\s+\S+)?|\((.+)\))$")
                .captures(text);
        let member = pattern!(r"(\w+)(?:\([^()]*\))?(?:\.send\(\))?$")
            .captures(text)
            .filter(|own| text[..text.len() - own[0].len()].ends_with('.'));
        let inner = verb
            .iter()
            .chain(&member)
            .flat_map(|own| own.iter().skip(1).flatten())
            .map(|own| name_of(own.as_str()));
        let is_exact = text.starts_with('\'');
        let name = [name_of(text)]
            .into_iter()
            .chain(inner.filter(|_| !is_exact))
            .find(is_heard)
            .unwrap_or_else(|| name_of(text));
        self.emitted.insert(name.clone());
        self.noted(text, name, span)
    }

    fn name_conditions(&mut self, chart: &mut Chart) {
        let mut variable_stems = Names::default();
        for vertex in &mut chart.vertices {
            vertex.name = match (vertex.name.as_str(), vertex.kind) {
                ("", Kind::Final) => "Final".to_owned(),
                (own, _) => name_of(&own.replace('.', " ")),
            };
            if vertex.kind == Kind::State {
                vertex.variable_stem =
                    variable_stems.fresh(&name_of(&vertex.name.replace(['.', '['], " ")));
            }
            if vertex.regions.len() > 1 {
                vertex.signal_stem =
                    self.signal_stems.fresh(&format!("{}_{}", chart.name, vertex.name));
            }
        }
        for own in &mut chart.transitions {
            own.label
                .events
                .iter_mut()
                .for_each(|event| *event = self.hear(event, false, own.span));
            own.label.guard =
                own.label.guard.as_ref().map(|guard| {
                    guard.map(&mut |atom| Formula::Atom(self.hear(atom, true, own.span)))
                });
        }
    }

    fn name_effects(&mut self, chart: &mut Chart) {
        let of_states = chart.vertices.iter_mut().flat_map(|own| {
            [&mut own.entry, &mut own.exit, &mut own.during].map(|list| (list, own.span))
        });
        for (list, span) in of_states
            .chain(chart.transitions.iter_mut().map(|own| (&mut own.label.effects, own.span)))
        {
            list.iter_mut().for_each(|effect| *effect = self.emit(effect, span));
        }
    }
}

/// A step is the smallest unit of time that is used, or as much less as makes every wait whole.
pub fn count_in_steps(charts: &mut [Chart], diagnostics: &mut Diagnostics) {
    let transitions = || charts.iter().flat_map(|chart| &chart.transitions);
    let Some((step, span)) =
        transitions().filter_map(|own| Some((own.label.wait?.unit?, own.span))).min()
    else {
        return;
    };
    let lengths = transitions().filter_map(|own| {
        Some((own.label.wait?.amount * own.label.wait?.unit? as f64).round() as u64)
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
        .flat_map(|own| &mut own.label.wait)
    {
        wait.amount =
            wait.unit.map_or(wait.amount, |unit| (wait.amount * unit as f64).round() / step as f64);
    }
}

/// An effect lasts one step, in which its own machine hears nothing.
fn warn_of_echoes(charts: &[Chart], diagnostics: &mut Diagnostics) {
    let mut senders: FxHashMap<&String, BTreeSet<Option<(usize, RegionId)>>> = FxHashMap::default();
    for (number, chart) in charts.iter().enumerate() {
        for (id, vertex) in (0..).map(VertexId::from_index).zip(&chart.vertices) {
            let effects = vertex
                .entry
                .iter()
                .chain(&vertex.exit)
                .chain(chart.outgoing(id).flat_map(|own| &own.label.effects));
            effects.for_each(|own| {
                _ = senders
                    .entry(own)
                    .or_default()
                    .insert(Some((number, machine_region(chart, id))))
            });
            vertex.during.iter().for_each(|own| _ = senders.entry(own).or_default().insert(None));
        }
    }
    for (number, chart) in charts.iter().enumerate() {
        for (own, event) in chart
            .transitions
            .iter()
            .flat_map(|own| own.label.events.iter().map(move |event| (own, event)))
        {
            if senders.get(event).is_some_and(|all| {
                all.iter().eq([&Some((number, machine_region(chart, own.from)))])
            }) {
                diagnostics.warning(own.span, format!("only this machine emits `{event}`, and it cannot hear its own effects, so this is never taken"));
            }
        }
    }
}

/// Returns what is tested, each with its first place, and what is emitted.
pub fn name_all(
    charts: &mut [Chart],
    diagnostics: &mut Diagnostics,
) -> (BTreeMap<String, Span>, BTreeSet<String>) {
    let mut namer = Namer {
        diagnostics,
        heard: BTreeMap::new(),
        emitted: BTreeSet::new(),
        conditions: FxHashMap::default(),
        condition_names: Names::default(),
        signal_stems: Names::default(),
    };
    // A condition that is a name already keeps it, whatever else comes to the same name.
    let guards =
        charts.iter().flat_map(|chart| &chart.transitions).flat_map(|own| &own.label.guard);
    for atom in guards.flat_map(Formula::atoms).filter(|own| is_plain_name(own)) {
        namer.name_of_a_condition(atom);
    }
    charts.iter_mut().for_each(|chart| namer.name_conditions(chart));
    charts.iter_mut().for_each(|chart| namer.name_effects(chart));
    warn_of_echoes(charts, namer.diagnostics);
    (namer.heard, namer.emitted)
}
