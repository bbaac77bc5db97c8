//! State machines in XMI, as Eclipse Papyrus saves it.

use rustc_hash::FxHashMap;

use super::chart::{Chart, Kind, VertexId};
use super::label::Label;
use super::{label, pattern, unsupported};
use crate::base::{Diagnostics, FileId};
use crate::lang::xml;
use crate::lang::xml::Element;

struct Reader<'a, 'd> {
    text: &'a str,
    by_id: FxHashMap<&'a str, &'a Element>,
    diagnostics: &'d mut Diagnostics,
    chart: Chart,
    vertices: FxHashMap<&'a str, VertexId>,
}

fn children<'a>(element: &'a Element, tag: &'a str) -> impl Iterator<Item = &'a Element> {
    element.children.iter().filter(move |own| own.name == tag)
}

fn name(element: &Element) -> Option<&str> {
    element.value("name").filter(|own| !own.is_empty())
}

/// The text of an opaque expression or behaviour, or of a literal.
fn body(element: &Element) -> Option<&str> {
    let written =
        children(element, "body").map(|own| own.text.value.as_str()).find(|own| !own.is_empty());
    written.or(element.value("body")).or(element.value("value")).filter(|own| !own.is_empty())
}

impl<'a> Reader<'a, '_> {
    /// Without its prefix. A plain `type` is something else.
    fn kind(&self, element: &'a Element) -> &'a str {
        let is_prefixed = |own: &&xml::Attribute| {
            own.name == "type"
                && self.text[own.span.start as usize..own.span.end as usize].contains(':')
        };
        let written =
            element.attributes.iter().find(is_prefixed).map(|own| own.value.value.as_str());
        written.and_then(|own| own.rsplit(':').next()).unwrap_or(&element.name)
    }

    fn target(&self, element: &'a Element, key: &'a str) -> Option<&'a Element> {
        let nested = || children(element, key).find_map(|own| own.value("idref"));
        self.by_id.get(element.value(key).or_else(nested)?).copied()
    }

    fn refuse(&mut self, element: &Element, construct: &str) {
        unsupported(self.diagnostics, element.span, construct);
    }

    fn effects(&mut self, owner: &'a Element, tag: &'a str) -> Vec<String> {
        let Some(behaviour) = children(owner, tag).next() else { return Vec::new() };
        let sends = behaviour
            .descendants()
            .filter(|own| matches!(self.kind(own), "SendSignalAction" | "BroadcastSignalAction"));
        let (mut sent, sends) = (Vec::new(), sends.collect::<Vec<_>>());
        for send in sends {
            match self.target(send, "signal").and_then(name) {
                Some(signal) => sent.push(signal.to_owned()),
                None if children(send, "signal").next().is_some() => {
                    self.refuse(send, "a signal in another file")
                }
                None => {}
            }
        }
        if sent.is_empty() {
            let called =
                || name(behaviour).or_else(|| name(self.target(behaviour, "specification")?));
            return body(behaviour).or_else(called).map(label::effects).unwrap_or_default();
        } else if behaviour
            .descendants()
            .any(|own| matches!(self.kind(own), "DecisionNode" | "ConditionalNode" | "LoopNode"))
        {
            self.refuse(behaviour, "an activity that decides what it sends");
        }
        sent
    }

    fn add_trigger(&mut self, trigger: &'a Element, label: &mut Label) {
        let Some(event) = self.target(trigger, "event") else {
            match name(trigger) {
                Some(own) => label.events.push(own.to_owned()),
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
            "ChangeEvent" => label.add_guard(written.or(name(event)).unwrap_or("changed")),
            "TimeEvent" if event.value("isRelative") != Some("true") => {
                self.refuse(event, "a time event that is not relative")
            }
            "TimeEvent" => {
                // The MARTE profile writes `{value=50, unit=ms}`.
                let text =
                    written.map(|own| pattern!(r"[{}(),]|value\s*=|unit\s*=").replace_all(own, ""));
                match text.and_then(|own| label::wait(&own)) {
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
                Some(own) => label.events.push(own.to_owned()),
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
                .inspect(|own| self.refuse(own, construct));
        }
        for element in children(holder, "region") {
            let region = self.chart.add_region(owner);
            self.chart.regions[region].name = name(element).map(label::name_of);
            for vertex in children(element, "subvertex") {
                let kind = match (self.kind(vertex), vertex.value("kind").unwrap_or("initial")) {
                    ("State", _) => Kind::State,
                    ("FinalState", _) => Kind::Final,
                    ("Pseudostate", "initial") => Kind::Initial,
                    ("Pseudostate", "choice" | "junction") => Kind::Choice,
                    ("Pseudostate", "shallowHistory") => Kind::History,
                    (kind, other) => {
                        self.refuse(
                            vertex,
                            &if kind == "Pseudostate" {
                                format!("a `{other}` pseudostate")
                            } else {
                                format!("a vertex of the type `{kind}`")
                            },
                        );
                        Kind::Choice
                    }
                };
                let id = self.chart.add_vertex(
                    name(vertex).unwrap_or_default(),
                    kind,
                    region,
                    vertex.span,
                );
                self.vertices.extend(vertex.value("id").map(|key| (key, id)));
                let behaviours =
                    ["entry", "exit", "doActivity"].map(|tag| self.effects(vertex, tag));
                let own = &mut self.chart.vertices[id];
                [own.entry, own.exit, own.during] = behaviours;
                crate::base::limits::deeper(|| self.add_regions(vertex, Some(id)));
            }
        }
    }

    fn add_transition(&mut self, element: &'a Element) {
        let ends = ["source", "target"]
            .map(|key| self.vertices.get(self.target(element, key)?.value("id")?).copied());
        let [Some(from), Some(to)] = ends else {
            // An end that was refused has its own error.
            if !self.diagnostics.has_errors() {
                self.diagnostics
                    .error(element.span, "an end of this transition is not in its state machine");
            }
            return;
        };
        let mut label = Label { effects: self.effects(element, "effect"), ..Label::default() };
        children(element, "trigger").for_each(|trigger| self.add_trigger(trigger, &mut label));
        if let Some(guard) = self.target(element, "guard").or(children(element, "guard").next()) {
            let is_false =
                children(guard, "specification").any(|own| self.kind(own) == "LiteralBoolean");
            match guard
                .descendants()
                .find_map(body)
                .or(is_false.then_some("false"))
                .or(guard.descendants().find_map(name))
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

pub fn charts(file: FileId, text: &str, diagnostics: &mut Diagnostics) -> Vec<Chart> {
    let Some(root) = xml::parse(file, text, diagnostics) else { return Vec::new() };
    let by_id = root.descendants().filter_map(|own| Some((own.value("id")?, own))).collect();
    let mut reader = Reader {
        text,
        by_id,
        diagnostics,
        chart: Chart::default(),
        vertices: FxHashMap::default(),
    };
    let is_machine =
        |own: &&Element| reader.kind(own).ends_with("StateMachine") && own.value("href").is_none();
    let machines: Vec<&Element> = root.descendants().filter(is_machine).collect();
    let chart = |machine| {
        reader.chart = Chart {
            name: label::name_of(name(machine).unwrap_or("Machine")),
            span: machine.span,
            ..Chart::default()
        };
        reader.vertices.clear();
        reader.add_regions(machine, None);
        machine
            .descendants()
            .filter(|own| own.name == "transition")
            .for_each(|own| reader.add_transition(own));
        std::mem::take(&mut reader.chart)
    };
    machines.into_iter().map(chart).collect()
}
