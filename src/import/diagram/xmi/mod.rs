//! Reads the state machines in an XMI file, as Eclipse Papyrus saves it, into charts. The properties
//! of each element are those of the UML 2.5.1 metamodel, and a child that is none of them is an error.

mod behaviour;
mod document;

use behaviour::BehaviourReader;
use document::{ANNOTATIONS, Document, children, mention, name, word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::chart::{
    Chart, MOST_NESTING, MOST_PARTS, RegionId, TransitionKind, VertexId, VertexKind,
};
use super::excerpt::{Excerpt, Phrase};
use super::label::TransitionLabel;
use super::pseudostates::{self, Pseudostate};
use super::submachines::{runs_only_inside, too_many_parts};
use super::{label, pattern, unsupported};
use crate::base::{Diagnostics, Span};
use crate::lang::xml::{self, Element};

/// The properties that have a meaning and no translation.
const REFUSED: [(&str, &str); 9] = [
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
const OF_MACHINE: &str = "region connectionPoint ownedAttribute ownedOperation ownedReception \
    ownedParameter ownedParameterSet ownedConnector ownedBehavior classifierBehavior ownedTrigger \
    ownedUseCase useCase nestedClassifier specification submachineState precondition postcondition \
    conformance interfaceRealization collaborationUse substitution ownedTemplateSignature";
const OF_REGION: &str = "subvertex transition";
const OF_VERTEX: &str = "region submachine connection connectionPoint entry exit doActivity kind incoming outgoing container";
const OF_TRANSITION: &str =
    "source target trigger guard preCondition effect kind container referred";
const OF_NAMESPACE: &str = "ownedRule elementImport packageImport clientDependency visibility";

/// The submachine state whose copy of a machine an element belongs to, if there is one.
type Instance = Option<VertexId>;

struct XmiReader<'a, 'r> {
    document: &'r Document<'a>,
    diagnostics: &'r mut Diagnostics,
    chart: Chart,
    /// By the span of their elements.
    vertices: FxHashMap<(Instance, Span), VertexId>,
    transitions: Vec<(Instance, &'a Element)>,
    pseudostates: Vec<(VertexId, Pseudostate)>,
    /// The machines that are being read, the outermost first.
    open_machines: Vec<Span>,
    /// The machines of the file that have been copied into a state.
    submachines: &'r mut FxHashSet<Span>,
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
    fn trigger(&mut self, trigger: &'a Element, source: VertexId) -> Option<TransitionLabel> {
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
        let can_complete = |chart: &Chart| {
            let mut finals = chart.vertices.iter().filter(|end| end.kind == VertexKind::Final);
            finals.any(|end| chart.regions[end.region].owner == Some(source))
        };
        match self.document.kind(event).as_str() {
            "AnyReceiveEvent" => return self.refuse(trigger, "a trigger on any event"),
            // It becomes a guard, and a transition with only a guard waits for those final states.
            "ChangeEvent" if can_complete(&self.chart) => {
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

    /// An entry or exit point on the border of `state`.
    fn add_point(
        &mut self,
        element: &'a Element,
        state: Option<VertexId>,
        instance: Instance,
    ) -> Option<()> {
        let (state, point) = match (state, word(element, "kind")) {
            (Some(state), Some("entryPoint")) => (state, Pseudostate::EntryPoint(state)),
            (Some(state), Some("exitPoint")) => (state, Pseudostate::ExitPoint(state)),
            (Some(_), _) => return self.refuse(element, "a connection point of another kind"),
            (None, _) => {
                return self.refuse(element, "an entry or exit point of the outermost machine");
            }
        };
        let (name, region) = (word(element, "name"), self.chart.vertices[state].region);
        let id = self.chart.add_vertex(
            name.unwrap_or_default(),
            VertexKind::Choice,
            region,
            element.span,
        );
        self.vertices.insert((instance, element.span), id);
        self.pseudostates.push((id, point));
        Some(())
    }

    /// Copies the machine that the state `element` refers to, if there is one, into that state.
    fn add_submachine(
        &mut self,
        element: &'a Element,
        state: VertexId,
        instance: Instance,
    ) -> Option<()> {
        let machine = self.values(element, "submachine")?.pop()?;
        if !self.document.kind(machine).ends_with("StateMachine") {
            return self.refuse(element, "a submachine that is no state machine");
        } else if mention(element, "region").is_some() {
            return self.refuse(element, "a state with both regions and a submachine");
        } else if self.open_machines.contains(&machine.span) {
            return self.refuse(element, "a machine that is its own submachine");
        } else if self.open_machines.len() > MOST_NESTING
            || self.chart.vertices.len() + self.transitions.len() > MOST_PARTS
        {
            return self.refuse(element, &too_many_parts());
        }
        self.submachines.insert(machine.span);
        self.chart.copied_machines.extend(word(machine, "name").map(label::name_of));
        self.add_machine(machine, Some(state));
        for reference in children(element, "connection") {
            let points =
                [self.values(reference, "entry")?, self.values(reference, "exit")?].concat();
            match points[..] {
                [point] if let Some(&id) = self.vertices.get(&(Some(state), point.span)) => {
                    self.vertices.insert((instance, reference.span), id)
                }
                _ => {
                    self.refuse(reference, "a reference that is not to one point of the submachine")
                }
            };
        }
        Some(())
    }

    fn add_vertex(&mut self, element: &'a Element, region: RegionId, instance: Instance) {
        self.check_properties(element, OF_VERTEX);
        if element.value("href").or(element.value("idref")).is_some() {
            unsupported(self.diagnostics, element.span, "a state that is stored elsewhere");
        }
        let (class, variety) = (self.document.kind(element), word(element, "kind"));
        let (kind, pseudostate) = match (class.as_str(), variety.unwrap_or("initial")) {
            ("State", _) => (VertexKind::State, None),
            ("FinalState", _) => (VertexKind::Final, None),
            ("Pseudostate", "initial") => (VertexKind::Initial, None),
            ("Pseudostate", "choice" | "junction") => (VertexKind::Choice, None),
            ("Pseudostate", "shallowHistory") => (VertexKind::ShallowHistory, None),
            ("Pseudostate", "deepHistory") => (VertexKind::DeepHistory, None),
            ("Pseudostate", "terminate") => (VertexKind::Choice, Some(Pseudostate::Terminate)),
            ("Pseudostate", "fork") => (VertexKind::Choice, Some(Pseudostate::Fork)),
            ("Pseudostate", "join") => (VertexKind::Choice, Some(Pseudostate::Join)),
            ("Pseudostate", "entryPoint" | "exitPoint") => {
                self.add_point(element, self.chart.regions[region].owner, instance);
                return;
            }
            ("Pseudostate", other) => {
                let construct = format!("a `{other}` pseudostate");
                return unsupported(self.diagnostics, element.span, &construct);
            }
            (other, _) => {
                let construct = format!("a vertex of the type `{other}`");
                return unsupported(self.diagnostics, element.span, &construct);
            }
        };
        // Each copy of a submachine needs names of its own.
        let (written, span) = match (name(element), instance) {
            (None, _) => (String::new(), element.span),
            (Some(name), None) => (name.value.clone(), name.span()),
            (Some(name), Some(state)) => {
                (format!("{}_{}", self.chart.vertices[state].name, name.value), name.span())
            }
        };
        let id = self.chart.add_vertex(&written, kind, region, span);
        self.vertices.insert((instance, element.span), id);
        self.pseudostates.extend(pseudostate.map(|pseudostate| (id, pseudostate)));
        let behaviours =
            ["entry", "exit", "doActivity"].map(|key| self.behaviours().effects(element, key));
        let added = &mut self.chart.vertices[id];
        [added.entry, added.exit, added.during] = behaviours;
        added.is_junction = variety == Some("junction");
        self.add_regions(element, Some(id), instance);
        if instance.is_some() && self.chart.is_concurrent(id) {
            self.chart.copied_machines.extend(word(element, "name").map(label::name_of));
        }
        self.add_submachine(element, id, instance);
    }

    /// Adds the regions and the connection points of a machine or a state.
    fn add_regions(&mut self, holder: &'a Element, owner: Option<VertexId>, instance: Instance) {
        for element in children(holder, "region") {
            self.check_properties(element, OF_REGION);
            if element.value("href").or(element.value("idref")).is_some() {
                unsupported(self.diagnostics, element.span, "a region that is stored elsewhere");
            }
            let region = self.chart.add_region(owner, element.span);
            self.chart.regions[region].name = word(element, "name").map(label::name_of);
            let transitions = self.values(element, "transition").into_iter().flatten();
            self.transitions.extend(transitions.map(|transition| (instance, transition)));
            for vertex in children(element, "subvertex") {
                crate::base::limits::deeper(|| self.add_vertex(vertex, region, instance));
            }
        }
        for point in children(holder, "connectionPoint") {
            self.add_point(point, owner, instance);
        }
    }

    fn add_machine(&mut self, machine: &'a Element, instance: Instance) {
        self.check_properties(machine, OF_MACHINE);
        self.open_machines.push(machine.span);
        self.add_regions(machine, instance, instance);
        self.open_machines.pop();
    }

    /// The source or target of a transition.
    fn end(
        &mut self,
        transition: &'a Element,
        key: &'a str,
        instance: Instance,
    ) -> Option<VertexId> {
        let end = self.values(transition, key)?.pop();
        let found = end.and_then(|end| self.vertices.get(&(instance, end.span)).copied());
        // An end that was refused has been reported already.
        if found.is_none() && !self.diagnostics.has_errors() {
            let message = "an end of this transition is not in its state machine";
            self.diagnostics.error(transition.span, message);
        }
        found
    }

    /// How a transition that is marked `local` behaves. `None` means that an error has been reported.
    fn kind_of_local(
        &mut self,
        element: &'a Element,
        from: VertexId,
        to: VertexId,
    ) -> Option<TransitionKind> {
        let chart = &self.chart;
        let is_a_point_of_the_source = |&(vertex, pseudostate): &(VertexId, Pseudostate)| {
            vertex == to && matches!(pseudostate, Pseudostate::EntryPoint(state) if state == from)
        };
        let has_an_event = mention(element, "trigger").is_some();
        if chart.is_inside(to, from) && chart.is_concurrent(from) && !has_an_event {
            self.refuse(element, "a local transition of a concurrent state without a trigger")
        } else if chart.is_inside(to, from) {
            Some(TransitionKind::Local)
        } else if from == to
            || chart.is_inside(from, to)
            || self.pseudostates.iter().any(is_a_point_of_the_source)
        {
            self.refuse(element, "a local transition to its source, or to a state around it,")
        } else {
            if chart.vertices[from].is_state() {
                let message = "this local transition leads out of its source, so it is external";
                self.diagnostics.note(element.span, message.to_owned());
            }
            Some(TransitionKind::External)
        }
    }

    /// `None` means that an error has been reported.
    fn add_transition(&mut self, element: &'a Element, instance: Instance) -> Option<()> {
        self.check_properties(element, OF_TRANSITION);
        let from = self.end(element, "source", instance)?;
        let to = self.end(element, "target", instance)?;
        let (to, kind) = match word(element, "kind").unwrap_or("external") {
            "external" => (Some(to), TransitionKind::External),
            "local" => (Some(to), self.kind_of_local(element, from, to)?),
            "internal" if from == to => (None, TransitionKind::External),
            "internal" => return self.refuse(element, "an internal transition to another state"),
            other => return self.refuse(element, &format!("a {other} transition")),
        };
        // Any one trigger is enough, but the events, wait and guard of a label must come together.
        let mut labels: Vec<TransitionLabel> = Vec::new();
        for trigger in self.values(element, "trigger")? {
            let label = self.trigger(trigger, from)?;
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
            self.chart.connect(from, to, label, element.span).kind = kind;
        }
        Some(())
    }
}

/// Signals go by their names, so namesakes in two packages become one.
fn note_namesakes(signals: &[&Element], diagnostics: &mut Diagnostics) {
    let mut seen = FxHashSet::default();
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
    let mut machines = defined(&["StateMachine", "ProtocolStateMachine"]);
    // A machine that a state refers to comes last. By then it has been copied, or lies on a cycle.
    let referred: FxHashSet<Span> = defined(&["State"])
        .into_iter()
        .filter_map(|state| document.values(state, "submachine", diagnostics)?.pop())
        .map(|machine| machine.span)
        .collect();
    machines.sort_by_key(|machine| referred.contains(&machine.span));
    let (mut charts, mut submachines) = (Vec::new(), FxHashSet::default());
    for machine in machines {
        let name = label::name_of(word(machine, "name").unwrap_or("Machine"));
        if submachines.contains(&machine.span) {
            diagnostics.note(machine.span, runs_only_inside(&name));
            continue;
        }
        let mut reader = XmiReader {
            document: &document,
            diagnostics,
            chart: Chart { name, span: machine.span, ..Chart::default() },
            vertices: FxHashMap::default(),
            transitions: Vec::new(),
            pseudostates: Vec::new(),
            open_machines: Vec::new(),
            submachines: &mut submachines,
            special_signals: &signals,
        };
        reader.add_machine(machine, None);
        reader.transitions.sort_by_key(|(_, transition)| transition.span);
        for (instance, transition) in std::mem::take(&mut reader.transitions) {
            reader.add_transition(transition, instance);
        }
        if !reader.diagnostics.has_errors() {
            pseudostates::rewrite(&mut reader.chart, &reader.pseudostates, reader.diagnostics);
        }
        charts.push(reader.chart);
    }
    for interaction in defined(&["Interaction"]) {
        let message = "an interaction in XMI is skipped; only state machines are read";
        diagnostics.note(interaction.span, message.to_owned());
    }
    charts
}
