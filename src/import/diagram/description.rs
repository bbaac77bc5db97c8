//! Reads the text after `State :`, which is behaviour, a submachine, an internal transition or a caption.

use super::chart::{Chart, VertexId};
use super::excerpt::{Excerpt, Phrase};
use super::label::{self, TransitionLabel};
use super::{pattern, unsupported};
use crate::base::Diagnostics;

/// Whether `text` is `event [guard] / action`, with one word for each event, and a call or an
/// assignment for each action. Captions have slashes too, and an edge made of one hides a dead end.
fn is_internal_transition(text: Excerpt<'_>) -> bool {
    let label = TransitionLabel::parse(text);
    let is_one_word = |event: &str| pattern!(r"^('[^']+'|[^\s:()]+(\(.*\))?)$").is_match(event);
    label.has_condition()
        && !label.effects.is_empty()
        && label.events.iter().all(|event| is_one_word(&event.text))
        && label.effects.iter().all(|effect| label::is_call_or_assignment(&effect.text))
}

/// `part` is `marked_up` as plain text.
fn add_part(
    chart: &mut Chart,
    id: VertexId,
    part: Excerpt<'_>,
    marked_up: &str,
    diagnostics: &mut Diagnostics,
) {
    let behaviour_pattern = pattern!(
        r"(?i)^(?:on[ _]?)?(entry|enter|exit|do)(?: action| activity)?\s*(\[[^\]]*\])?\s*[/:](.*)$"
    );
    let (vertex, text) = (&mut chart.vertices[id], part.text);
    if let Some(behaviour) = behaviour_pattern.captures(text) {
        let list = match behaviour[1].to_lowercase().as_str() {
            "exit" => &mut vertex.exit,
            "do" => &mut vertex.during,
            _ => &mut vertex.entry,
        };
        let code = behaviour.get(3).map_or("", |code| code.as_str());
        let mut effects = label::effects(part.part(code));
        label::restore_line_breaks(&mut effects, marked_up);
        list.extend(effects);
        if code.trim().is_empty() {
            let message = format!("\"{text}\" has no effect; effects must follow on the same line");
            diagnostics.note(part.span, message);
        }
        if let Some(guard) = behaviour.get(2) {
            let span = part.part(guard.as_str()).span;
            unsupported(diagnostics, span, "a guard on an entry, exit or do");
        }
    } else if pattern!(r"(?i)/\s*defer$|^defer\s*/").is_match(text) {
        unsupported(diagnostics, part.span, "a deferred event");
    } else if let Some(found) = pattern!(r"(?i)^(?:include|submachine)\s*/(.*)").captures(text) {
        if vertex.submachine.replace(Phrase::new(found[1].trim(), part.span)).is_some() {
            unsupported(diagnostics, part.span, "a second submachine in one state");
        }
    } else if is_internal_transition(part) {
        diagnostics.note(part.span, format!("\"{text}\" is taken for an internal transition"));
        let mut read = TransitionLabel::read(part, diagnostics);
        label::restore_line_breaks(&mut read.effects, marked_up);
        chart.connect(id, None, read, part.span);
    } else {
        if text.contains('/') {
            diagnostics.note(part.span, format!("\"{text}\" is taken for a caption; an internal transition has a one-word event and a call or an assignment, as in `tick / count()`"));
        } else if text.contains("-->") || text.contains(" -> ") {
            diagnostics.note(
                part.span,
                format!("\"{text}\" is taken for a caption, not for a transition"),
            );
        }
        vertex.descriptions.push(text.to_owned());
    }
}

pub fn describe(
    chart: &mut Chart,
    id: VertexId,
    written: Excerpt<'_>,
    diagnostics: &mut Diagnostics,
) {
    // A line break starts another part only where a behaviour follows.
    let text = pattern!(
        r"(?i)(?:\\[nlr]|<br\s*/?>|%n(?:ewline)?\(\))\s*((?:\*\*|<b>)?(?:\w+(?:\*\*|</b>)?\s*(?:\([^()]*\))?\s*(?:\[[^\]]*\])?\s*/|(?:entry|exit|do)(?:\*\*|</b>)?\s*:))"
    )
    .replace_all(written.text, "\n$1");
    for marked_up in text.lines() {
        let part = label::plain(marked_up);
        if !part.is_empty() {
            let source = written.rewritten(&text).part(marked_up).trim().rewritten(&part);
            add_part(chart, id, source, marked_up, diagnostics);
        }
    }
}
