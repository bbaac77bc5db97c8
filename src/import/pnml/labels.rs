//! The labels of places, transitions and arcs, in the standard's form and in those of editors.
//!
//! A label that is not known may change what the net does, so it is refused.

use super::document::{Element, Result};
use crate::model::code::Word;

/// The most tokens that a marking or an arc may state.
pub const MOST_TOKENS: Word = 1_000_000_000_000_000_000;

/// What an element may have, besides a name, graphics and data of a tool.
pub struct Allowed {
    role: &'static str,
    attributes: &'static [&'static str],
    labels: &'static [&'static str],
}

pub const ON_A_PLACE: Allowed = Allowed {
    role: "on a place",
    attributes: &["initialMarking"],
    labels: &["initialMarking", "capacity", "type", "hlinitialMarking", "finalMarking"],
};

/// A rate says how likely a run is, and not whether it is possible.
pub const ON_A_TRANSITION: Allowed = Allowed {
    role: "on a transition",
    attributes: &[],
    labels: &["condition", "priority", "timed", "rate", "infiniteServer", "orientation"],
};

pub const ON_AN_ARC: Allowed = Allowed {
    role: "on an arc",
    attributes: &["source", "target", "type", "weight"],
    labels: &["inscription", "hlinscription", "type", "arctype", "tagged"],
};

pub const ON_A_REFERENCE: Allowed =
    Allowed { role: "on a reference", attributes: &["ref"], labels: &[] };

impl Allowed {
    pub fn check(&self, element: Element<'_>) -> Result<()> {
        let is_known =
            |name: &str| ["id", "name"].contains(&name) || self.attributes.contains(&name);
        if let Some((name, _)) = element.attributes().find(|(name, _)| !is_known(name)) {
            let message = format!("the attribute `{name}` is not supported {}", self.role);
            return Err(element.refusal(message));
        }
        let mut seen = 0u32;
        for label in element.children().filter(|label| !is_annotation(*label)) {
            let Some(position) = self.labels.iter().position(|&known| known == label.name()) else {
                return Err(label.unsupported(self.role));
            };
            if seen & 1 << position != 0 {
                return Err(label.refusal(format!("`<{}>` is given twice", label.name())));
            }
            seen |= 1 << position;
        }
        Ok(())
    }
}

/// Whether it is only for people or for an editor.
pub fn is_annotation(element: Element<'_>) -> bool {
    matches!(
        element.name(),
        "name" | "graphics" | "toolspecific" | "description" | "label" | "arcpath"
    )
}

/// The standard has `<text>`. Older editors have `<value>`, an attribute, or bare text.
pub fn text_of(label: Element<'_>) -> &str {
    let inner = label.child("text").or_else(|| label.child("value"));
    inner.map(Element::text).or_else(|| label.attribute("value")).unwrap_or(label.text())
}

/// The number in the label or else the attribute of `owner` with one of these names.
pub fn count(owner: Element<'_>, label: &str, attribute: &str) -> Result<Option<Word>> {
    let (element, text) = match (owner.child(label), owner.attribute(attribute)) {
        (Some(_), Some(_)) => {
            return Err(owner.refusal(format!("this has both `<{label}>` and `{attribute}`")));
        }
        (Some(label), None) => (label, text_of(label)),
        (None, text) => (owner, text.unwrap_or_default()),
    };
    if text.is_empty() {
        let unread = element.children().find(|inner| {
            element.name() == label && !is_annotation(*inner) && !is_plain_text(*inner)
        });
        return unread.map_or(Ok(None), |inner| Err(inner.unsupported("as a number of tokens")));
    }
    // PIPE lists each class of tokens with its number.
    let parts = Vec::from_iter(text.split(',').map(str::trim));
    match parts[..] {
        ["Default", number, ref others @ ..]
            if others.chunks(2).all(|class| class.get(1) == Some(&"0")) =>
        {
            tokens(element, number).map(Some)
        }
        _ => tokens(element, text).map(Some),
    }
}

fn is_plain_text(element: Element<'_>) -> bool {
    matches!(element.name(), "text" | "value") && element.children().next().is_none()
}

pub fn tokens(element: Element<'_>, text: &str) -> Result<Word> {
    let number = text.parse().ok().filter(|number| (0..=MOST_TOKENS).contains(number));
    number.ok_or_else(|| {
        element.refusal(format!("`{text}` is not a number of tokens from 0 to 10^18"))
    })
}

/// The term or sort of a label of a coloured net. Its text is only a comment.
pub fn structure<'a>(owner: Element<'a>, label: &str) -> Result<Option<Element<'a>>> {
    let Some(label) = owner.child(label) else { return Ok(None) };
    match label.child("structure") {
        Some(structure) => structure.only_child().map(Some),
        None if text_of(label).is_empty() => Ok(None),
        None => Err(label.refusal(format!(
            "`<{}>` has only text, and is not supported without a `<structure>`",
            label.name()
        ))),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArcKind {
    Normal,
    Read,
    Inhibitor,
    Reset,
}

impl ArcKind {
    fn named(name: &str) -> Option<ArcKind> {
        match name.to_ascii_lowercase().as_str() {
            "" | "normal" | "regular" => Some(ArcKind::Normal),
            "read" | "test" => Some(ArcKind::Read),
            "inhibitor" | "inhibition" => Some(ArcKind::Inhibitor),
            "reset" => Some(ArcKind::Reset),
            _ => None,
        }
    }

    pub fn of(arc: Element<'_>) -> Result<ArcKind> {
        let labels = ["type", "arctype"].into_iter().filter_map(|name| arc.child(name));
        let stated = labels.map(|label| (label, text_of(label)));
        let mut kind = None;
        for (element, name) in stated.chain(arc.attribute("type").map(|name| (arc, name))) {
            let unknown =
                || element.refusal(format!("arcs of the type `{name}` are not supported"));
            let named = ArcKind::named(name).ok_or_else(unknown)?;
            if let Some(inner) = element.children().find(|_| name.is_empty())
                && element.name() != "arc"
                && !is_plain_text(inner)
            {
                return Err(inner.unsupported("as the type of an arc"));
            } else if kind.replace(named).is_some_and(|earlier| earlier != named) {
                return Err(element.refusal("this arc has two types"));
            }
        }
        if let Some(tagged) = arc.child("tagged").filter(|&tagged| text_of(tagged) == "true") {
            return Err(tagged.unsupported(ON_AN_ARC.role));
        }
        let kind = kind.unwrap_or(ArcKind::Normal);
        kind.check_tool_data(arc).map(|()| kind)
    }

    /// Some editors keep the type of an arc among their own data, which is otherwise skipped.
    fn check_tool_data(self, arc: Element<'_>) -> Result<()> {
        let data = arc.children().filter(|label| label.name() == "toolspecific");
        for element in data.flat_map(|data| data.descendants().skip(1)) {
            let values = element.attributes().map(|attribute| attribute.1);
            let is_other_kind = |word: &&str| {
                ArcKind::named(word).is_some_and(|kind| kind != self && kind != ArcKind::Normal)
            };
            if let Some(word) = values.chain([element.name(), element.text()]).find(is_other_kind) {
                return Err(element.refusal(format!(
                    "`{word}` is not supported in `<toolspecific>`; give the arc a `<type value=\"{word}\"/>`"
                )));
            }
        }
        Ok(())
    }
}
