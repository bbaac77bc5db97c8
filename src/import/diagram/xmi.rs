//! Reads the state machines in an XMI file, as Eclipse Papyrus saves it, into charts.

use rustc_hash::FxHashMap;

use super::chart::{Chart, VertexId, VertexKind};
use super::excerpt::{Excerpt, Phrase};
use super::label::TransitionLabel;
use super::{label, pattern, unsupported};
use crate::base::Diagnostics;
use crate::lang::xml;
use crate::lang::xml::{Element, Text};

struct XmiReader<'a, 'd> {
    file: Excerpt<'a>,
    by_id: FxHashMap<&'a str, &'a Element>,
    diagnostics: &'d mut Diagnostics,
    chart: Chart,
    vertices: FxHashMap<&'a str, VertexId>,
}

fn children<'a>(element: &'a Element, tag: &'a str) -> impl Iterator<Item = &'a Element> {
    element.children.iter().filter(move |child| child.name == tag)
}

fn attribute<'a>(element: &'a Element, key: &str) -> Option<&'a Text> {
    element.attribute(key).map(|attribute| &attribute.value)
}

fn name(element: &Element) -> Option<&Text> {
    attribute(element, "name").filter(|name| !name.value.is_empty())
}

/// The text of an opaque expression or behaviour, or of a literal.
fn body(element: &Element) -> Option<&Text> {
    let nested =
        children(element, "body").map(|body| &body.text).find(|text| !text.value.is_empty());
    let written = nested.or(attribute(element, "body")).or(attribute(element, "value"));
    written.filter(|text| !text.value.is_empty())
}

impl<'a> XmiReader<'a, '_> {
    fn excerpt(&self, text: &'a Text) -> Excerpt<'a> {
        self.file.at(text.span(), &text.value)
    }

    /// The `xmi:type` of an element without the `uml:`, or else its tag. An attribute `type` without
    /// a prefix is a reference, and does not count.
    fn kind(&self, element: &'a Element) -> &'a str {
        let is_prefixed = |attribute: &&xml::Attribute| {
            attribute.name == "type"
                && self.file.text[attribute.span.start as usize..attribute.span.end as usize]
                    .contains(':')
        };
        let written = element
            .attributes
            .iter()
            .find(is_prefixed)
            .map(|attribute| attribute.value.value.as_str());
        written.and_then(|qualified| qualified.rsplit(':').next()).unwrap_or(&element.name)
    }

    /// The element that an attribute or child called `key` refers to.
    fn target(&self, element: &'a Element, key: &'a str) -> Option<&'a Element> {
        let nested = || children(element, key).find_map(|reference| reference.value("idref"));
        self.by_id.get(element.value(key).or_else(nested)?).copied()
    }

    fn refuse(&mut self, element: &Element, construct: &str) {
        unsupported(self.diagnostics, element.span, construct);
    }

    /// The signals that the behaviour called `tag` sends, or else the statements of its text or name.
    fn effects(&mut self, owner: &'a Element, tag: &'a str) -> Vec<Phrase> {
        let Some(behaviour) = children(owner, tag).next() else { return Vec::new() };
        let sends = behaviour.descendants().filter(|action| {
            matches!(self.kind(action), "SendSignalAction" | "BroadcastSignalAction")
        });
        let (mut sent, sends) = (Vec::new(), sends.collect::<Vec<_>>());
        for send in sends {
            match self.target(send, "signal").and_then(name) {
                Some(signal) => sent.push(Phrase::new(&signal.value, send.span)),
                None if children(send, "signal").next().is_some() => {
                    self.refuse(send, "a signal in another file")
                }
                None => {}
            }
        }
        if sent.is_empty() {
            let called =
                || name(behaviour).or_else(|| name(self.target(behaviour, "specification")?));
            let code = body(behaviour).or_else(called);
            return code.map(|code| label::effects(self.excerpt(code))).unwrap_or_default();
        } else if behaviour
            .descendants()
            .any(|node| matches!(self.kind(node), "DecisionNode" | "ConditionalNode" | "LoopNode"))
        {
            self.refuse(behaviour, "an activity that decides what it sends");
        }
        sent
    }

    fn add_trigger(&mut self, trigger: &'a Element, label: &mut TransitionLabel) {
        let Some(event) = self.target(trigger, "event") else {
            match name(trigger) {
                Some(event) => label.events.push(self.excerpt(event).phrase()),
                None if trigger.value("event").is_some() || !trigger.children.is_empty() => {
                    self.refuse(trigger, "an event in another file")
                }
                None => {}
            }
            return;
        };
        let written = event.descendants().skip(1).find_map(body);
        match self.kind(event) {
            "AnyReceiveEvent" => self.refuse(trigger, "a trigger on any event"),
            "ChangeEvent" => label.add_guard(match written.or(name(event)) {
                Some(condition) => self.excerpt(condition),
                None => self.file.at(event.span, "changed"),
            }),
            "TimeEvent" if event.value("isRelative") != Some("true") => {
                self.refuse(event, "a time event that is not relative")
            }
            "TimeEvent" => {
                // The MARTE profile writes `{value=50, unit=ms}`.
                let marte = pattern!(r"[{}(),]|value\s*=|unit\s*=");
                match written
                    .and_then(|time| label::wait(&marte.replace_all(&time.value, ""), time.span()))
                {
                    Some(wait) if label.wait.is_none() => label.wait = Some(wait),
                    _ => self.refuse(event, "a time that is not one number"),
                }
            }
            _ => match ["signal", "operation"]
                .iter()
                .find_map(|key| name(self.target(event, key)?))
                .or(name(event))
                .or(name(trigger))
            {
                Some(signal) => label.events.push(Phrase::new(&signal.value, trigger.span)),
                None => self.refuse(event, "an event without a name"),
            },
        }
    }

    fn add_regions(&mut self, holder: &'a Element, owner: Option<VertexId>) {
        let constructs = [
            ("submachine", "a submachine state"),
            ("connectionPoint", "an entry or exit point"),
            ("deferrableTrigger", "a deferred event"),
            ("stateInvariant", "a state invariant"),
            ("extendedStateMachine", "a machine that extends another"),
        ];
        for (key, construct) in constructs {
            children(holder, key)
                .next()
                .or(holder.value(key).map(|_| holder))
                .inspect(|culprit| self.refuse(culprit, construct));
        }
        for element in children(holder, "region") {
            let region = self.chart.add_region(owner, element.span);
            self.chart.regions[region].name = name(element).map(|name| label::name_of(&name.value));
            for vertex in children(element, "subvertex") {
                let kind = match (self.kind(vertex), vertex.value("kind").unwrap_or("initial")) {
                    ("State", _) => VertexKind::State,
                    ("FinalState", _) => VertexKind::Final,
                    ("Pseudostate", "initial") => VertexKind::Initial,
                    ("Pseudostate", "choice" | "junction") => VertexKind::Choice,
                    ("Pseudostate", "shallowHistory") => VertexKind::History,
                    (kind, other) => {
                        self.refuse(
                            vertex,
                            &if kind == "Pseudostate" {
                                format!("a `{other}` pseudostate")
                            } else {
                                format!("a vertex of the type `{kind}`")
                            },
                        );
                        VertexKind::Choice
                    }
                };
                let (written, span) = name(vertex)
                    .map_or(("", vertex.span), |name| (name.value.as_str(), name.span()));
                let id = self.chart.add_vertex(written, kind, region, span);
                self.vertices.extend(vertex.value("id").map(|key| (key, id)));
                let behaviours =
                    ["entry", "exit", "doActivity"].map(|tag| self.effects(vertex, tag));
                let added = &mut self.chart.vertices[id];
                [added.entry, added.exit, added.during] = behaviours;
                crate::base::limits::deeper(|| self.add_regions(vertex, Some(id)));
            }
        }
    }

    fn add_transition(&mut self, element: &'a Element) {
        let ends = ["source", "target"]
            .map(|key| self.vertices.get(self.target(element, key)?.value("id")?).copied());
        let [Some(from), Some(to)] = ends else {
            // An end that was refused has been reported already.
            if !self.diagnostics.has_errors() {
                self.diagnostics
                    .error(element.span, "an end of this transition is not in its state machine");
            }
            return;
        };
        let mut label = TransitionLabel {
            effects: self.effects(element, "effect"),
            ..TransitionLabel::default()
        };
        children(element, "trigger").for_each(|trigger| self.add_trigger(trigger, &mut label));
        if let Some(guard) = self.target(element, "guard").or(children(element, "guard").next()) {
            // XMI leaves out a value that is the default, which for a Boolean is false.
            let literal = children(guard, "specification")
                .find(|specification| self.kind(specification) == "LiteralBoolean");
            let written = guard.descendants().find_map(body).map(|text| self.excerpt(text));
            match written
                .or(literal.map(|literal| self.file.at(literal.span, "false")))
                .or(guard.descendants().find_map(name).map(|name| self.excerpt(name)))
            {
                Some(text) => label.add_guard(text),
                None => self.refuse(guard, "a guard without a text"),
            }
        }
        if element.value("kind") == Some("local") {
            self.refuse(element, "a local transition");
        }
        self.chart.connect(
            from,
            (element.value("kind") != Some("internal")).then_some(to),
            label,
            element.span,
        );
    }
}

pub fn charts(file: Excerpt<'_>, diagnostics: &mut Diagnostics) -> Vec<Chart> {
    let Some(root) = xml::parse(file.span.file, file.text, diagnostics) else { return Vec::new() };
    let by_id =
        root.descendants().filter_map(|element| Some((element.value("id")?, element))).collect();
    let mut reader = XmiReader {
        file,
        by_id,
        diagnostics,
        chart: Chart::default(),
        vertices: FxHashMap::default(),
    };
    let is_machine = |element: &&Element| {
        reader.kind(element).ends_with("StateMachine") && element.value("href").is_none()
    };
    let machines: Vec<&Element> = root.descendants().filter(is_machine).collect();
    let chart = |machine| {
        reader.chart = Chart {
            name: label::name_of(name(machine).map_or("Machine", |name| &name.value)),
            span: machine.span,
            ..Chart::default()
        };
        reader.vertices.clear();
        reader.add_regions(machine, None);
        machine
            .descendants()
            .filter(|element| element.name == "transition")
            .for_each(|transition| reader.add_transition(transition));
        std::mem::take(&mut reader.chart)
    };
    machines.into_iter().map(chart).collect()
}
