//! Reads the state machines in an XMI file, as Eclipse Papyrus saves it, into charts. The properties
//! of each element are those of the UML 2.5.1 metamodel, and a child that is none of them is an error.

mod behaviour;
mod document;

use behaviour::BehaviourReader;
use document::{ANNOTATIONS, Document, children, contents, mention, name, word};
use rustc_hash::FxHashMap;

use super::chart::{Chart, VertexId, VertexKind};
use super::excerpt::{Excerpt, Phrase};
use super::label::TransitionLabel;
use super::{label, pattern, unsupported};
use crate::base::{Diagnostics, Span};
use crate::lang::xml::{self, Element};

/// The properties that have a meaning and no translation.
const REFUSED: [(&str, &str); 12] = [
    ("submachine", "a submachine state"),
    ("connection", "an entry or exit point"),
    ("connectionPoint", "an entry or exit point"),
    ("deferrableTrigger", "a deferred event"),
    ("stateInvariant", "a state invariant"),
    ("postCondition", "a postcondition of a transition"),
    ("extendedStateMachine", "a machine that extends another"),
    ("generalization", "a machine that extends another"),
    ("extendedRegion", "a region that extends another"),
    ("redefinedState", "a state that redefines another"),
    ("redefinedVertex", "a state that redefines another"),
    ("redefinedTransition", "a transition that redefines another"),
];

/// The other children that each element may have, beside annotations and those of a namespace.
const OF_MACHINE: &str = "region ownedAttribute ownedOperation ownedReception ownedParameter \
    ownedParameterSet ownedConnector ownedBehavior classifierBehavior ownedTrigger ownedUseCase \
    useCase nestedClassifier specification submachineState precondition postcondition conformance \
    interfaceRealization collaborationUse substitution ownedTemplateSignature";
const OF_REGION: &str = "subvertex transition";
const OF_VERTEX: &str = "region entry exit doActivity kind incoming outgoing container";
const OF_TRANSITION: &str =
    "source target trigger guard preCondition effect kind container referred";
const OF_NAMESPACE: &str = "ownedRule elementImport packageImport clientDependency visibility";

struct XmiReader<'a, 'r> {
    document: &'r Document<'a>,
    diagnostics: &'r mut Diagnostics,
    chart: Chart,
    /// By the span of their elements.
    vertices: FxHashMap<Span, VertexId>,
    transitions: Vec<&'a Element>,
    /// The signals that have a more general one.
    special_signals: &'r [&'a Element],
}

impl<'a> XmiReader<'a, '_> {
    fn behaviours(&mut self) -> BehaviourReader<'a, '_> {
        BehaviourReader { document: self.document, diagnostics: self.diagnostics }
    }

    fn values(&mut self, element: &'a Element, key: &'a str) -> Option<Vec<&'a Element>> {
        self.document.values(element, key, self.diagnostics)
    }

    fn refuse<T>(&mut self, element: &Element, construct: &str) -> Option<T> {
        unsupported(self.diagnostics, element.span, construct);
        None
    }

    /// Reports the properties of `element` that are refused, and its children that are not `known`.
    fn check_properties(&mut self, element: &'a Element, known: &str) {
        for (key, construct) in REFUSED {
            if let Some(culprit) = mention(element, key) {
                unsupported(self.diagnostics, culprit.span, construct);
            }
        }
        for child in &element.children {
            let tags = known.split(' ').chain(OF_NAMESPACE.split(' ')).chain(ANNOTATIONS);
            if !tags.chain(REFUSED.map(|(key, _)| key)).any(|tag| tag == child.name) {
                let construct = format!("`<{}>` inside `<{}>`", child.name, element.name);
                unsupported(self.diagnostics, child.span, &construct);
            }
        }
        let guards = ["guard", "preCondition"].map(|key| self.values(element, key));
        for rule in children(element, "ownedRule") {
            if !guards.iter().flatten().flatten().any(|guard| guard.span == rule.span) {
                let called = word(rule, "name").or(rule.value("id")).unwrap_or_default();
                let message = format!("the constraint `{called}` is no guard here, and is skipped");
                self.diagnostics.note(rule.span, message);
            }
        }
    }

    /// `signal`, and the signals that specialize it: a trigger accepts them all.
    fn with_special_signals(&mut self, signal: &'a Element) -> Vec<&'a Element> {
        let (mut family, mut next) = (vec![signal], 0);
        while let Some(general) = family.get(next).map(|general| general.span) {
            for &special in self.special_signals {
                // A general signal that lies in another file is not this one.
                let extends = children(special, "generalization")
                    .filter_map(|link| {
                        self.document.values(link, "general", &mut Diagnostics::default())
                    })
                    .flatten()
                    .any(|parent| parent.span == general);
                if extends && family.iter().all(|known| known.span != special.span) {
                    family.push(special);
                }
            }
            next += 1;
        }
        family
    }

    /// What a trigger of a transition from `source` waits for. `None` means that an error has been
    /// reported.
    fn trigger(&mut self, trigger: &'a Element, source: &Element) -> Option<TransitionLabel> {
        let mut label = TransitionLabel::default();
        if mention(trigger, "port").is_some() {
            let message = "the port of a trigger is not read: its event counts from any port";
            self.diagnostics.note(trigger.span, message.to_owned());
        }
        let Some(event) = self.values(trigger, "event")?.pop() else {
            let named = self.behaviours().name_as_text(trigger, "event");
            label
                .events
                .push(named.or_else(|| self.refuse(trigger, "a trigger without an event"))?);
            return Some(label);
        };
        let is_final = |vertex: &Element| self.document.kind(vertex) == "FinalState";
        match self.document.kind(event).as_str() {
            "AnyReceiveEvent" => return self.refuse(trigger, "a trigger on any event"),
            // It becomes a guard, and a transition with only a guard waits for those final states.
            "ChangeEvent" if contents(source).any(is_final) => {
                return self.refuse(trigger, "a change event on a state that holds a final state");
            }
            "ChangeEvent" => {
                let condition =
                    self.behaviours().specification(event, "changeExpression", "condition")?;
                self.behaviours().add_condition(&condition, &mut label);
                let message = "a change event is taken as a guard: it occurs whenever it is true";
                self.diagnostics.note(trigger.span, message.to_owned());
            }
            "TimeEvent" if !matches!(word(event, "isRelative"), Some("true" | "1")) => {
                return self.refuse(event, "a time event that is not relative");
            }
            "TimeEvent" => {
                let time = self.behaviours().specification(event, "when", "time")?;
                // The MARTE profile writes `{value=50, unit=ms}`.
                let amount = pattern!(r"[{}()]|value\s*=|,?\s*unit\s*=|,\s*([a-z])")
                    .replace_all(&time.text, " $1");
                let wait = label::wait(&amount, time.span);
                label.wait =
                    Some(wait.or_else(|| self.refuse(event, "a time that is not one number"))?);
            }
            _ => {
                let mut received = self.values(event, "operation")?;
                for signal in self.values(event, "signal")? {
                    received.extend(self.with_special_signals(signal));
                }
                let names = received.into_iter().filter_map(|received| word(received, "name"));
                label.events.extend(names.map(|name| Phrase::new(name, trigger.span)));
                if label.events.is_empty() {
                    let named = [event, trigger]
                        .iter()
                        .find_map(|element| self.behaviours().name_as_text(element, "event"))
                        .or_else(|| self.refuse(event, "an event without a name"))?;
                    label.events.push(Phrase::new(named.text, trigger.span));
                }
            }
        }
        Some(label)
    }

    fn vertex_kind(&mut self, vertex: &Element) -> Option<VertexKind> {
        match (self.document.kind(vertex).as_str(), word(vertex, "kind").unwrap_or("initial")) {
            ("State", _) => Some(VertexKind::State),
            ("FinalState", _) => Some(VertexKind::Final),
            ("Pseudostate", "initial") => Some(VertexKind::Initial),
            ("Pseudostate", "choice" | "junction") => Some(VertexKind::Choice),
            ("Pseudostate", "shallowHistory") => Some(VertexKind::History),
            ("Pseudostate", other) => self.refuse(vertex, &format!("a `{other}` pseudostate")),
            (other, _) => self.refuse(vertex, &format!("a vertex of the type `{other}`")),
        }
    }

    fn add_regions(&mut self, holder: &'a Element, owner: Option<VertexId>) {
        for element in children(holder, "region") {
            self.check_properties(element, OF_REGION);
            if element.value("href").or(element.value("idref")).is_some() {
                unsupported(self.diagnostics, element.span, "a region that is stored elsewhere");
            }
            let region = self.chart.add_region(owner, element.span);
            self.chart.regions[region].name = word(element, "name").map(label::name_of);
            let transitions = self.values(element, "transition");
            self.transitions.extend(transitions.unwrap_or_default());
            for vertex in children(element, "subvertex") {
                self.check_properties(vertex, OF_VERTEX);
                if vertex.value("href").or(vertex.value("idref")).is_some() {
                    unsupported(self.diagnostics, vertex.span, "a state that is stored elsewhere");
                }
                let kind = self.vertex_kind(vertex).unwrap_or(VertexKind::Choice);
                let (written, span) = name(vertex)
                    .map_or(("", vertex.span), |name| (name.value.as_str(), name.span()));
                let id = self.chart.add_vertex(written, kind, region, span);
                self.vertices.insert(vertex.span, id);
                let behaviours = ["entry", "exit", "doActivity"]
                    .map(|key| self.behaviours().effects(vertex, key));
                let added = &mut self.chart.vertices[id];
                [added.entry, added.exit, added.during] = behaviours;
                crate::base::limits::deeper(|| self.add_regions(vertex, Some(id)));
            }
        }
    }

    /// The source or target of a transition.
    fn end(&mut self, transition: &'a Element, key: &'a str) -> Option<(&'a Element, VertexId)> {
        let end = self.values(transition, key)?.pop();
        let found = end.and_then(|end| Some((end, *self.vertices.get(&end.span)?)));
        // An end that was refused has been reported already.
        if found.is_none() && !self.diagnostics.has_errors() {
            let message = "an end of this transition is not in its state machine";
            self.diagnostics.error(transition.span, message);
        }
        found
    }

    /// `None` means that an error has been reported.
    fn add_transition(&mut self, element: &'a Element) -> Option<()> {
        self.check_properties(element, OF_TRANSITION);
        let ((source, from), (_, to)) =
            (self.end(element, "source")?, self.end(element, "target")?);
        let to = match word(element, "kind").unwrap_or("external") {
            "external" => Some(to),
            "internal" if from == to => None,
            "internal" => return self.refuse(element, "an internal transition to another state"),
            other => return self.refuse(element, &format!("a {other} transition")),
        };
        // Any one trigger is enough, but the events, wait and guard of a label must come together.
        let mut labels: Vec<TransitionLabel> = Vec::new();
        for trigger in self.values(element, "trigger")? {
            let label = self.trigger(trigger, source)?;
            match labels.iter_mut().find(|known| !known.events.is_empty()) {
                Some(known) if !label.events.is_empty() => known.events.extend(label.events),
                _ => labels.push(label),
            }
        }
        let mut conditions = Vec::new();
        for guard in
            [self.values(element, "guard")?, self.values(element, "preCondition")?].concat()
        {
            conditions.push(self.behaviours().specification(guard, "specification", "guard")?);
        }
        conditions.dedup();
        if labels.is_empty() {
            labels.push(TransitionLabel::default());
            if let Some(name) = word(element, "name")
                && conditions.is_empty()
                && self.chart.vertices[from].is_state()
            {
                let message =
                    format!("the transition `{name}` has no trigger; its name is no event");
                self.diagnostics.note(element.span, message);
            }
        }
        let effects = self.behaviours().effects(element, "effect");
        for mut label in labels {
            for condition in &conditions {
                self.behaviours().add_condition(condition, &mut label);
            }
            label.effects.clone_from(&effects);
            self.chart.connect(from, to, label, element.span);
        }
        Some(())
    }
}

/// Signals go by their names, so namesakes in two packages become one.
fn note_namesakes(signals: &[&Element], diagnostics: &mut Diagnostics) {
    let mut seen = rustc_hash::FxHashSet::default();
    for name in signals.iter().filter_map(|signal| name(signal)) {
        if !seen.insert(&name.value) {
            let message = format!("the signals called `{}` are taken to be one", name.value);
            diagnostics.note(name.span(), message);
        }
    }
}

pub fn charts(file: Excerpt<'_>, diagnostics: &mut Diagnostics) -> Vec<Chart> {
    let Some(root) = xml::parse(file.span.file, file.text, diagnostics) else { return Vec::new() };
    let document = Document::new(file, &root);
    let defined = |kinds: &[&str]| -> Vec<&Element> {
        let is_wanted = |element: &&Element| {
            element.value("href").or(element.value("idref")).is_none()
                && kinds.contains(&document.kind(element).as_str())
        };
        document.elements.iter().copied().filter(is_wanted).collect()
    };
    let mut signals = defined(&["Signal"]);
    note_namesakes(&signals, diagnostics);
    signals.retain(|signal| mention(signal, "generalization").is_some());
    let mut charts = Vec::new();
    for machine in defined(&["StateMachine", "ProtocolStateMachine"]) {
        let name = label::name_of(word(machine, "name").unwrap_or("Machine"));
        let mut reader = XmiReader {
            document: &document,
            diagnostics,
            chart: Chart { name, span: machine.span, ..Chart::default() },
            vertices: FxHashMap::default(),
            transitions: Vec::new(),
            special_signals: &signals,
        };
        reader.check_properties(machine, OF_MACHINE);
        reader.add_regions(machine, None);
        reader.transitions.sort_by_key(|transition| transition.span);
        for transition in std::mem::take(&mut reader.transitions) {
            reader.add_transition(transition);
        }
        charts.push(reader.chart);
    }
    for interaction in defined(&["Interaction"]) {
        let message = "an interaction in XMI is skipped; only state machines are read";
        diagnostics.note(interaction.span, message.to_owned());
    }
    charts
}
