//! Makes a chart of the statements of a state diagram in PlantUML or Mermaid.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::{Annotations, DiagramLine, DiagramText};
use super::chart::{
    Chart, ConnectionPoint, MOST_NESTING, ONE_STATE_FOR_A_NAME, RegionId, VertexId, VertexKind,
};
use super::description::describe;
use super::excerpt::{Excerpt, Phrase};
use super::forks::{replace_bars, wait_after_join};
use super::label::TransitionLabel;
use super::namesakes::{NameUses, Namesakes, Role};
use super::placement::{self, WrittenArrow};
use super::pseudostates::{self, Pseudostate};
use super::state_syntax::{Rule, Syntax};
use super::{label, pattern, unsupported};
use crate::base::{Diagnostics, Span};

const NAMES: &[Rule] = &[Rule::plantuml_name, Rule::mermaid_name];
const TEXTS: &[Rule] = &[Rule::plantuml_text, Rule::mermaid_text];

/// Each reading tells apart the namesakes of one more level of nesting.
const MOST_READINGS: usize = 8;

/// How a statement names a state.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Mention,
    Declaration,
    /// As in `State : text`, which places a state in PlantUML as a declaration does.
    Description,
    /// After the state around it, as in `Outer.Inner`.
    Path,
}

struct ChartBuilder<'a> {
    chart: Chart,
    diagnostics: &'a mut Diagnostics,
    is_mermaid: bool,
    /// What parts the names in a path. Mermaid has no paths.
    separator: Option<&'a str>,
    note_names: FxHashSet<&'a str>,
    /// What the reading before this one has found, and what this one finds.
    namesakes: &'a Namesakes,
    uses: NameUses,
    /// Only a path or `namesakes` can give a name a second state.
    named: FxHashMap<String, Vec<VertexId>>,
    /// The name of the state that shows each text.
    shown_as: FxHashMap<String, String>,
    /// The states whose place a declaration, a description or a path has given.
    placed: FxHashSet<VertexId>,
    /// Each naming of a state, with the composite state in which that happens and the place.
    mentions: Vec<(VertexId, Option<VertexId>, Span)>,
    pseudostates: FxHashMap<(RegionId, VertexKind), VertexId>,
    /// The forks and joins.
    bars: BTreeSet<VertexId>,
    /// The entry and exit points. Their states are known only at the end.
    points: BTreeMap<VertexId, ConnectionPoint>,
    /// The states that are marked `<<submachine>>`.
    submachine_states: Vec<VertexId>,
    /// The transitions with an end that is written `State[H]` or `State[H*]`, each with that end.
    state_histories: Vec<(usize, VertexId)>,
    arrows: Vec<WrittenArrow>,
    /// The regions around the current statement, the innermost last, each with the line of its `{`.
    open: Vec<(RegionId, Span)>,
    /// Of the current statement.
    span: Span,
}

impl ChartBuilder<'_> {
    fn region(&self) -> RegionId {
        self.open[self.open.len() - 1].0
    }

    fn refuse(&mut self, construct: &str) {
        unsupported(self.diagnostics, self.span, construct);
    }

    fn pseudostate(&mut self, region: RegionId, kind: VertexKind, span: Span) -> VertexId {
        *self
            .pseudostates
            .entry((region, kind))
            .or_insert_with(|| self.chart.add_vertex("", kind, region, span))
    }

    /// The first region of a state, which is added if there is none.
    fn inside(&mut self, state: VertexId) -> RegionId {
        self.chart.vertices[state]
            .regions
            .first()
            .copied()
            .unwrap_or_else(|| self.chart.add_region(Some(state), self.span))
    }

    /// Whether `inner` is `outer` or lies within it. `None` stands for the whole diagram.
    fn encloses(&self, outer: Option<VertexId>, inner: Option<VertexId>) -> bool {
        let mut around = inner.into_iter().flat_map(|inner| self.chart.ancestors(inner));
        outer.is_none_or(|outer| inner == Some(outer) || around.any(|state| state == outer))
    }

    fn place_of(&self, state: VertexId) -> String {
        self.chart.parent(state).map_or("at the top".to_owned(), |parent| {
            format!("in `{}`", self.chart.vertices[parent].name)
        })
    }

    fn named_from_afar(&self, state: VertexId, composite: VertexId) -> String {
        let [name, here] = [state, composite].map(|id| &self.chart.vertices[id].name);
        format!("`{name}` is named in `{here}`, but lies {}", self.place_of(state))
    }

    /// Finds or adds a state that is named in `region`. In PlantUML it lies where it is first
    /// declared or described, or else where it is first named. In Mermaid it lies in the last
    /// composite state that names it, unless it is an entry or exit point by then.
    fn state_in(&mut self, region: RegionId, name: &str, naming: Naming, span: Span) -> VertexId {
        let owner = self.chart.regions[region].owner;
        let known = self.named.entry(name.to_owned()).or_default();
        let nearest = known.iter().find(|&&id| self.chart.parent(id) == owner);
        let id = match nearest.or(known.first().filter(|_| naming != Naming::Path)) {
            Some(&id) => id,
            None => *known.push_mut(self.chart.add_vertex(name, VertexKind::State, region, span)),
        };
        let parent = self.chart.parent(id);
        self.mentions.push((id, owner, span));
        if self.encloses(Some(id), owner) {
            return id;
        }
        let was_placed = naming != Naming::Mention && !self.placed.insert(id);
        let is_a_namesake = match naming {
            Naming::Mention | Naming::Description | Naming::Path => false,
            Naming::Declaration => {
                was_placed && !self.encloses(owner, parent) && !self.encloses(parent, owner)
            }
        };
        let moves = match self.is_mermaid {
            true => owner.is_some() && !self.points.contains_key(&id),
            false => matches!(naming, Naming::Declaration | Naming::Description) && !was_placed,
        };
        if is_a_namesake {
            let place = self.place_of(id);
            let remedy = self.separator.map_or(String::new(), |separator| {
                format!(", unless it is written as a path, such as `Outer{separator}{name}`")
            });
            self.diagnostics.error(
                span,
                format!("`{name}` already lies {place}; {ONE_STATE_FOR_A_NAME}{remedy}"),
            );
        } else if moves {
            self.chart.vertices[id].region = region;
        }
        id
    }

    /// Finds or adds the state of a name without a path. Of namesakes it is that of the innermost
    /// open region that has one.
    fn state_here(&mut self, name: &str, naming: Naming, span: Span) -> VertexId {
        let mut open = self.open.iter().rev().map(|&(region, _)| region);
        let Some(home) = open.find(|&region| self.namesakes.is_in(name, &self.chart, region))
        else {
            if self.namesakes.contains(name) {
                self.report_ambiguity(name, span);
            }
            return self.state_in(self.region(), name, naming, span);
        };
        let known = self.named.entry(name.to_owned()).or_default();
        let id = known.iter().copied().find(|&id| self.chart.vertices[id].region == home);
        let id = id.unwrap_or_else(|| {
            if !known.is_empty() {
                let message =
                    format!("this `{name}` is taken for another state than the one before it");
                self.diagnostics.note(span, message);
            }
            *known.push_mut(self.chart.add_vertex(name, VertexKind::State, home, span))
        });
        self.placed.insert(id);
        if let Some(here) = self.chart.regions[self.region()].owner
            && home != self.region()
            && !self.encloses(Some(id), Some(here))
        {
            self.diagnostics.note(span, self.named_from_afar(id, here));
        }
        id
    }

    fn report_ambiguity(&mut self, name: &str, span: Span) {
        let remedy = match self.separator {
            Some(_) => "write the path to the one that is meant, or rename it",
            None => "rename the one that is meant",
        };
        self.diagnostics.error(span, format!("several states are called `{name}`; {remedy}"));
    }

    /// A path has no role, since it says itself where its state lies.
    fn add_use(&mut self, written: Excerpt<'_>, state: VertexId, role: Role) {
        let (name, region) = (&self.chart.vertices[state].name, self.region());
        if name == written.text.trim_matches('"') {
            self.uses.add(name, region, role);
        }
    }

    /// Finds or adds the state of a name or a path, and the states that the path leads through.
    fn state(&mut self, written: Excerpt<'_>, naming: Naming) -> VertexId {
        let (name, span) = (written.text.trim_matches('"'), written.span);
        let path: Vec<&str> = match self.separator {
            Some(separator) => name.split(separator).collect(),
            None => Vec::new(),
        };
        if path.len() < 2 || path.contains(&"") {
            return self.state_here(name, naming, span);
        } else if path.len() > MOST_NESTING {
            self.refuse(&format!("nesting more than {MOST_NESTING} deep"));
            return self.state_in(self.region(), name, naming, span);
        }
        // As in PlantUML, a path starts at the top if it can.
        let known = self.named.get(path[0]).into_iter().flatten();
        let at_the_top = known.copied().find(|&id| self.chart.parent(id).is_none());
        let mut id = match at_the_top.map(|id| self.chart.vertices[id].region) {
            Some(region) => self.state_in(region, path[0], Naming::Mention, span),
            None => self.state_here(path[0], Naming::Mention, span),
        };
        for inner in &path[1..] {
            let is_unplaced = matches!(self.named.get(*inner).map(Vec::as_slice), Some(&[only])
                if !self.placed.contains(&only) && !self.encloses(Some(only), Some(id)));
            let naming =
                if naming != Naming::Mention && is_unplaced { naming } else { Naming::Path };
            let region = self.inside(id);
            id = self.state_in(region, inner, naming, span);
        }
        id
    }

    fn make_bar(&mut self, id: VertexId) {
        self.chart.vertices[id].kind = VertexKind::Choice;
        self.bars.insert(id);
    }

    fn make_point(&mut self, vertex: VertexId, is_entry: bool) {
        if self.is_mermaid {
            let message = "Mermaid has no entry or exit points, so this is read as in PlantUML";
            self.diagnostics.note(self.span, message.to_owned());
        }
        self.chart.vertices[vertex].kind = VertexKind::Choice;
        let name = self.chart.vertices[vertex].name.clone();
        let point = ConnectionPoint { vertex, name, is_entry, state: None };
        if self.points.insert(vertex, point).is_some_and(|before| before.is_entry != is_entry) {
            self.refuse("a point that is both an entry and an exit");
        }
    }

    /// On an arrow, a stereotype can put a state on a border, but does not change its shape otherwise.
    fn add_stereotype(&mut self, id: VertexId, written: &str, is_declared: bool) {
        let kind = match written.trim().to_lowercase().replace([' ', '_'], "").as_str() {
            "entrypoint" => return self.make_point(id, true),
            "exitpoint" => return self.make_point(id, false),
            "inputpin" | "expansioninput" => {
                self.diagnostics
                    .note(self.span, format!("`<<{written}>>` is taken for an entry point"));
                return self.make_point(id, true);
            }
            "outputpin" | "expansionoutput" => {
                self.diagnostics
                    .note(self.span, format!("`<<{written}>>` is taken for an exit point"));
                return self.make_point(id, false);
            }
            "submachine" => return self.submachine_states.push(id),
            "fork" | "join" if is_declared => return self.make_bar(id),
            "choice" if is_declared => VertexKind::Choice,
            "junction" if is_declared => {
                self.chart.vertices[id].is_junction = true;
                VertexKind::Choice
            }
            "start" if is_declared => VertexKind::Initial,
            "end" if is_declared => VertexKind::Final,
            "history" if is_declared => VertexKind::ShallowHistory,
            "history*" | "deephistory" if is_declared => VertexKind::DeepHistory,
            _ => {
                let place = if is_declared { "" } else { " on an arrow" };
                let message = format!("`<<{written}>>`{place} is taken for a style");
                return self.diagnostics.note(self.span, message);
            }
        };
        self.note_history(kind);
        self.chart.vertices[id].kind = kind;
    }

    fn note_history(&mut self, kind: VertexKind) {
        if self.is_mermaid && kind.is_history() {
            let message = "Mermaid has no history, so this is read as in PlantUML";
            self.diagnostics.note(self.span, message.to_owned());
        }
    }

    /// After `state "Long text" as A`, an arrow to `"Long text"` would make a second state that
    /// looks like the first.
    fn refuse_shown_text(&mut self, written: Excerpt<'_>) {
        let text = written.text.trim_matches('"');
        if text != written.text
            && !self.named.contains_key(text)
            && let Some(name) = self.shown_as.get(text)
        {
            let message = format!("this is the text of the state `{name}`; write that name");
            self.diagnostics.error(written.span, message);
        }
    }

    /// One end of an arrow. `star` is what `[*]` means there.
    fn end(&mut self, end: &Syntax, line: Excerpt<'_>, star: VertexKind, role: Role) -> VertexId {
        let span = end.excerpt(line).span;
        if end.has(Rule::star) {
            return self.pseudostate(self.region(), star, span);
        }
        let name = end.part(Rule::bar).unwrap_or(end).all(NAMES).next();
        name.inspect(|name| self.refuse_shown_text(name.excerpt(line)));
        let state = name.map(|name| self.state(name.excerpt(line), Naming::Mention));
        let is_deep = end.has(Rule::deep_history);
        let Some(id) = state.filter(|_| !is_deep && !end.has(Rule::shallow_history)) else {
            let region = state.map_or(self.region(), |owner| self.inside(owner));
            let kind = if is_deep { VertexKind::DeepHistory } else { VertexKind::ShallowHistory };
            self.note_history(kind);
            let history = self.pseudostate(region, kind, span);
            self.state_histories.extend(state.map(|_| (self.chart.transitions.len(), history)));
            return history;
        };
        if let Some(name) = name {
            self.add_use(name.excerpt(line), id, role);
        }
        if end.has(Rule::bar) {
            self.make_bar(id);
        }
        for stereotype in end.all(&[Rule::stereotype]) {
            self.add_stereotype(id, stereotype.text(line.text), false);
        }
        id
    }

    /// `written` with each of PlantUML's hyperlinks replaced by the text that it shows.
    fn without_links<'t>(&mut self, written: Excerpt<'t>) -> Cow<'t, str> {
        if self.is_mermaid {
            return Cow::Borrowed(written.text);
        }
        let link = pattern!(r"\[\[\s*([^\s\[\]{]*)\s*(?:\{[^{}]*\})?([^\[\]]*)\]\]");
        for found in link.captures_iter(written.text).filter(|found| !found[1].contains('/')) {
            let message = format!("`{}` is a hyperlink; a guard has single brackets", &found[0]);
            self.diagnostics.note(written.span, message);
        }
        link.replace_all(written.text, "$2")
    }

    fn arrow(&mut self, arrow: &Syntax, line: Excerpt<'_>, annotations: &Annotations) {
        let [left, shaft, right, ..] = &arrow.parts[..] else { return };
        let is_a_note = |end: &Syntax| {
            end.all(NAMES).any(|name| self.note_names.contains(name.text(line.text)))
        };
        if is_a_note(left) || is_a_note(right) {
            if self.is_mermaid {
                let message = "this is taken to attach a note, though Mermaid draws a transition";
                self.diagnostics.note(self.span, message.to_owned());
            }
            return;
        } else if shaft.has(Rule::hidden) {
            for name in left.all(NAMES).chain(right.all(NAMES)) {
                self.state(name.excerpt(line), Naming::Mention);
            }
            return;
        } else if shaft.rule == Rule::undirected {
            return self.diagnostics.error(self.span, "this line between states has no arrowhead");
        }
        let (from, to) = if shaft.rule == Rule::backward { (right, left) } else { (left, right) };
        let role = if from.has(Rule::star) { Role::Member } else { Role::Target };
        let from = self.end(from, line, VertexKind::Initial, Role::Source);
        let to = self.end(to, line, VertexKind::Final, role);
        self.arrows.push(WrittenArrow { region: self.region(), from, to });
        if !self.is_mermaid
            && let Some(joined) = pattern!(r"^[^:]*?([\w.]+:[\w.]+)$").captures(line.text)
        {
            let message = format!(
                "the colon is taken to start a label, though PlantUML draws a state `{}`",
                &joined[1]
            );
            self.diagnostics.note(self.span, message);
        }
        let label = arrow.all(TEXTS).next().map_or_else(TransitionLabel::default, |text| {
            let written = text.excerpt(line);
            let shown = self.without_links(written);
            TransitionLabel::read(written.rewritten(&shown), self.diagnostics)
        });
        self.chart.connect(from, Some(to), label, self.span).annotations.clone_from(annotations);
    }

    /// Reads a declaration, or a state's name with or without a description.
    fn state_statement(&mut self, syntax: &Syntax, line: Excerpt<'_>, annotations: &Annotations) {
        let names: Vec<Excerpt<'_>> = syntax.all(NAMES).map(|name| name.excerpt(line)).collect();
        let (name, shown) = match names[..] {
            [name, shown] if shown.text.starts_with('"') => (name, Some(shown)),
            [shown, name] => (name, Some(shown)),
            [name] => (name, None),
            _ => return,
        };
        let naming = match syntax.rule {
            Rule::plantuml_declaration | Rule::mermaid_declaration => Naming::Declaration,
            Rule::plantuml_description => Naming::Description,
            _ => Naming::Mention,
        };
        let is_known = self.named.contains_key(name.text);
        let id = self.state(name, naming);
        if let Some(shown) = shown {
            if !shown.text.starts_with('"') || name.text.starts_with('"') {
                let message = format!(
                    "`{}` is taken for the name, and `{}` for its text",
                    name.text, shown.text
                );
                self.diagnostics.note(self.span, message);
            }
            self.shown_as.insert(shown.text.trim_matches('"').to_owned(), name.text.to_owned());
        }
        if naming == Naming::Declaration {
            self.add_use(name, id, Role::Member);
        }
        let vertex = &mut self.chart.vertices[id];
        vertex.annotations.0.extend(annotations.0.iter().cloned());
        let shown = shown.map(|shown| label::plain(shown.text.trim_matches('"')));
        vertex.descriptions.extend(shown.filter(|text| *text != vertex.name));
        for stereotype in syntax.all(&[Rule::stereotype]) {
            let written = stereotype.text(line.text);
            if self.is_mermaid && is_known && matches!(written, "choice" | "fork" | "join") {
                let message = format!(
                    "`{}` is taken for a {written}, though Mermaid draws one only if it is marked before it is used",
                    name.text
                );
                self.diagnostics.note(self.span, message);
            }
            self.add_stereotype(id, written, true);
        }
        for text in syntax.all(TEXTS).map(|text| text.excerpt(line)) {
            let shown = self.without_links(text);
            describe(&mut self.chart, id, text.rewritten(&shown), self.diagnostics);
        }
        if (syntax.has(Rule::opening) || syntax.has(Rule::begin)) && !syntax.has(Rule::closing) {
            let region = self.inside(id);
            self.open.push((region, self.span));
        }
    }

    /// Notes where Mermaid draws a line otherwise than its author is taken to mean it.
    fn note_mermaid_drawing(&mut self, syntax: &Syntax, line: &DiagramLine<'_>) {
        let text = line.excerpt().text;
        let label = syntax.part(Rule::mermaid_text).filter(|_| !syntax.is_presentation());
        if let Some(span) = line.trailing_comment
            && label.is_some_and(|label| text.ends_with(label.text(text)))
        {
            let message = "this is taken for a comment, though Mermaid draws it in the label";
            self.diagnostics.note(span, message.to_owned());
        }
        if label.is_some_and(|label| pattern!(r"(^|[^\w&#])\w*;\s*\S").is_match(label.text(text))) {
            let message =
                "the label is taken to go on after its semicolon, though Mermaid ends it there";
            self.diagnostics.note(syntax.excerpt(line.excerpt()).span, message.to_owned());
        }
        // A note on a state names it, and so draws it into the composite state around the note.
        if syntax.rule == Rule::mermaid_note
            && self.open.len() > 1
            && let Some(name) = syntax.part(Rule::mermaid_name).map(|name| name.text(text))
            && let Some(&[state]) = self.named.get(name).map(Vec::as_slice)
            && let owner = self.chart.regions[self.region()].owner
            && self.chart.parent(state) != owner
            && !self.encloses(Some(state), owner)
        {
            let message = format!(
                "this note is not taken to move `{name}`, though Mermaid draws that state where the note is written"
            );
            self.diagnostics.note(syntax.excerpt(line.excerpt()).span, message);
        }
    }

    fn annotate_region(&mut self, annotations: &Annotations) {
        let region = self.region();
        for annotation @ (key, _) in &annotations.0 {
            match key.text.as_str() {
                "machine" | "otherwise" => {
                    self.chart.regions[region].annotations.0.push(annotation.clone())
                }
                "name" | "final" | "safe" | "fair" => {}
                "data" => unsupported(
                    self.diagnostics,
                    key.span,
                    "reading back the drawing of a model with data, time or chance",
                ),
                _ => unsupported(
                    self.diagnostics,
                    key.span,
                    &format!("`{key}` in a `csmv:` comment"),
                ),
            }
        }
    }

    fn statement(&mut self, syntax: &Syntax, line: Excerpt<'_>, annotations: &Annotations) {
        self.span = syntax.excerpt(line).span;
        match syntax.rule {
            Rule::plantuml_arrow | Rule::mermaid_arrow => self.arrow(syntax, line, annotations),
            Rule::plantuml_declaration
            | Rule::mermaid_declaration
            | Rule::plantuml_description
            | Rule::mermaid_description => self.state_statement(syntax, line, annotations),
            Rule::bare_name => {
                self.diagnostics.note(self.span, format!("`{}` is taken for a state", line.text));
                self.state_statement(syntax, line, annotations);
            }
            Rule::closing | Rule::end_state => match self.open.len() {
                1 => self.diagnostics.error(self.span, "this closes no state"),
                depth => self.open.truncate(depth - 1),
            },
            Rule::divider => {
                let (last, owner) = (self.open.len() - 1, self.chart.regions[self.region()].owner);
                self.open[last].0 = self.chart.add_region(owner, self.span);
            }
            Rule::removal => self.refuse("removing or restoring a part of the diagram"),
            Rule::page_break => self.refuse("a state diagram of several pages"),
            _ => self
                .diagnostics
                .error(self.span, "this is no state, transition, note or style that csmv knows"),
        }
    }

    /// `State[H]` names no region. On a concurrent state it is the history of the region in which the
    /// other end of its arrow lies, and from outside it is that of every region.
    fn spread_histories(&mut self) {
        for (at, history) in std::mem::take(&mut self.state_histories) {
            let (chart, arrow) = (&self.chart, &self.chart.transitions[at]);
            let state = chart.parent(history).filter(|&state| chart.is_concurrent(state));
            let (Some(state), Some(to)) = (state, arrow.to) else { continue };
            let (from, span, kind) = (arrow.from, arrow.span, chart.vertices[history].kind);
            match chart.region_around(if from == history { to } else { from }, state) {
                Some(region) if from == history => {
                    self.chart.transitions[at].from = self.pseudostate(region, kind, span)
                }
                Some(region) => {
                    let message = format!(
                        "this is taken for the history of the region in which `{}` lies",
                        chart.vertices[from].name
                    );
                    self.diagnostics.note(span, message);
                    self.chart.transitions[at].to = Some(self.pseudostate(region, kind, span))
                }
                None if from == history => {}
                None => {
                    let message = format!(
                        "this is taken for the history of every region of `{}`",
                        chart.vertices[state].name
                    );
                    self.diagnostics.note(span, message);
                    let number = chart.unused_entrance(state);
                    for region in chart.vertices[state].regions.clone() {
                        let start =
                            self.chart.add_entrance(region, number, VertexKind::Choice, span);
                        let history = self.pseudostate(region, kind, span);
                        self.chart.connect(start, Some(history), TransitionLabel::default(), span);
                    }
                    let arrow = &mut self.chart.transitions[at];
                    (arrow.to, arrow.entrance) = (Some(state), Some(number));
                }
            }
        }
    }

    /// Moves each entry or exit point out of the state in which it is written, onto its border. Returns
    /// those that need no submachine.
    fn place_points(&mut self) -> Vec<(VertexId, Pseudostate)> {
        let (mut placed, all): (_, BTreeSet<VertexId>) =
            (Vec::new(), self.points.keys().copied().collect());
        let is_point = |vertex: VertexId| all.contains(&vertex);
        for (id, point) in std::mem::take(&mut self.points) {
            let state = self.chart.parent(id);
            if self.chart.vertices[id].kind != VertexKind::Choice || self.bars.contains(&id) {
                let construct = "an entry or exit point that is also another pseudostate";
                unsupported(self.diagnostics, self.chart.vertices[id].span, construct);
            }
            if let Some(state) = state {
                let mut onward = self.chart.transitions.iter().filter(|arrow| arrow.from == id);
                let leads_inside = |to: VertexId| self.chart.is_inside(to, state) && !is_point(to);
                if let Some(arrow) = onward.find(|arrow| arrow.to.is_some_and(leads_inside))
                    && !point.is_entry
                {
                    let message = format!(
                        "this leaves `{}` and enters it again, since its target lies there",
                        self.chart.vertices[state].name
                    );
                    self.diagnostics.note(arrow.span, message);
                }
                self.chart.vertices[id].region = self.chart.vertices[state].region;
            }
            match state.filter(|&state| self.chart.vertices[state].submachine.is_none()) {
                Some(state) => placed.push((id, Pseudostate::point(state, point.is_entry))),
                None => self.chart.open_points.push(ConnectionPoint { state, ..point }),
            }
        }
        placed
    }

    /// A `<<submachine>>` without states of its own is written `State : Machine`, as in UML, or else
    /// is called like its machine.
    fn name_submachines(&mut self) {
        let composites: FxHashSet<VertexId> = (0..self.chart.vertices.len())
            .map(VertexId::from_index)
            .filter(|id| !self.points.contains_key(id))
            .filter_map(|id| self.chart.parent(id))
            .collect();
        for &id in &self.submachine_states {
            let vertex = &mut self.chart.vertices[id];
            if vertex.submachine.is_some() {
                continue;
            } else if composites.contains(&id) {
                let message = format!(
                    "`{}` has states of its own, so it holds no other diagram",
                    vertex.name
                );
                self.diagnostics.note(vertex.span, message);
            } else {
                let shown = vertex.descriptions.iter().find_map(|text| text.split_once(':'));
                let machine = shown.map_or(vertex.name.as_str(), |(_, machine)| machine.trim());
                let message = format!("`{}` is taken to hold the diagram `{machine}`", vertex.name);
                self.diagnostics.note(vertex.span, message);
                vertex.submachine = Some(Phrase::new(machine, vertex.span));
            }
        }
    }

    fn report_mentions_from_afar(&mut self) {
        for (state, composite, span) in std::mem::take(&mut self.mentions) {
            let name = &self.chart.vertices[state].name.clone();
            let namesakes = &self.named[name];
            let mut nearest = namesakes.iter().filter(|&&id| self.chart.parent(id) == composite);
            if namesakes.len() > 1 && (nearest.next() != Some(&state) || nearest.next().is_some()) {
                self.report_ambiguity(name, span);
            } else if let Some(composite) = composite
                && !self.encloses(Some(composite), Some(state))
                && !self.encloses(Some(state), Some(composite))
            {
                let message = self.named_from_afar(state, composite);
                if self.namesakes.is_empty()
                    || self.encloses(self.chart.parent(state), Some(composite))
                {
                    self.diagnostics.note(span, message);
                } else {
                    let remedy =
                        "since names are shared here, declare it in both, or move this line out";
                    self.diagnostics.error(span, format!("{message}; {remedy}"));
                }
            }
        }
    }

    /// Puts the name of its composite state before that of each state that shares its name. One
    /// that lies directly in a concurrent region keeps its name, since that region is a machine.
    fn rename_namesakes(&mut self) {
        let mut namesakes: Vec<VertexId> =
            self.named.values().filter(|states| states.len() > 1).flatten().copied().collect();
        namesakes.sort_by_key(|&state| (self.chart.ancestors(state).count(), state));
        for state in namesakes {
            let parent = self.chart.parent(state).filter(|&id| !self.chart.is_concurrent(id));
            let Some(parent) = parent else { continue };
            let (place, vertex) = (self.place_of(state), &self.chart.vertices[state]);
            let mut name = format!("{}_{}", self.chart.vertices[parent].name, vertex.name);
            while self.named.contains_key(&name) {
                name = format!("{}_{name}", self.chart.vertices[parent].name);
            }
            let message =
                format!("`{}` {place} is called `{}`", vertex.name, label::name_of(&name));
            self.diagnostics.note(vertex.span, message);
            self.named.insert(name.clone(), vec![state]);
            self.chart.vertices[state].name = name;
        }
    }

    fn finish(mut self) -> Chart {
        if let Some(&(_, span)) = self.open.get(1) {
            self.diagnostics.error(span, "this state is never closed");
        }
        let is_movable = |state: VertexId| {
            let namesakes = self.named.get(&self.chart.vertices[state].name);
            namesakes.is_some_and(|all| all.len() == 1) && !self.points.contains_key(&state)
        };
        let strays = placement::strays(&self.chart, &self.arrows, is_movable);
        placement::adopt(&mut self.chart, &strays, self.diagnostics);
        self.report_mentions_from_afar();
        self.name_submachines();
        self.rename_namesakes();
        let mut pseudostates = self.place_points();
        for &bar in &self.bars {
            wait_after_join(&mut self.chart, bar, self.diagnostics);
        }
        self.chart.finish();
        self.spread_histories();
        self.bars.retain(|&bar| {
            let role = pseudostates::role_of_bar(&self.chart, bar);
            pseudostates.extend(role.map(|role| (bar, role)));
            role.is_none()
        });
        if !self.diagnostics.has_errors() {
            pseudostates::rewrite(&mut self.chart, &pseudostates, self.diagnostics);
        }
        if !self.diagnostics.has_errors() {
            replace_bars(&mut self.chart, &self.bars, self.diagnostics);
        }
        self.chart
    }
}

fn read_statements<'a>(
    block: &'a DiagramText<'_>,
    namesakes: &'a Namesakes,
    diagnostics: &'a mut Diagnostics,
) -> ChartBuilder<'a> {
    let mut chart = Chart { span: block.span, ..Chart::default() };
    let open = vec![(chart.add_region(None, block.span), block.span)];
    let written = |rule: Rule| {
        block.lines.iter().flat_map(move |line| {
            let parts = line.statements.iter().filter_map(move |syntax| syntax.part(rule));
            parts.map(move |part| part.text(line.excerpt().text))
        })
    };
    let separator = written(Rule::separator).last().unwrap_or(".");
    let (named, placed, mentions, pseudostates, bars, points, state_histories) = Default::default();
    let mut builder = ChartBuilder {
        chart,
        diagnostics,
        is_mermaid: block.is_mermaid,
        separator: (!block.is_mermaid && !separator.eq_ignore_ascii_case("none"))
            .then_some(separator),
        note_names: written(Rule::note_name).collect(),
        namesakes,
        uses: NameUses::default(),
        named,
        shown_as: FxHashMap::default(),
        placed,
        mentions,
        pseudostates,
        bars,
        points,
        submachine_states: Vec::new(),
        state_histories,
        arrows: Vec::new(),
        open,
        span: block.span,
    };
    // They wait for the next statement that has a meaning.
    let mut annotations = Annotations::default();
    let has_meaning =
        |syntax: &&Syntax| !syntax.is_presentation() && syntax.rule != Rule::directive;
    for line in &block.lines {
        builder.annotate_region(&line.annotations);
        annotations.0.extend(line.annotations.0.iter().cloned());
        if block.is_mermaid {
            line.statements.iter().for_each(|syntax| builder.note_mermaid_drawing(syntax, line));
        }
        for syntax in line.statements.iter().filter(has_meaning) {
            builder.statement(syntax, line.excerpt(), &std::mem::take(&mut annotations));
            if builder.open.len() > MOST_NESTING {
                builder.refuse(&format!("nesting more than {MOST_NESTING} deep"));
                return builder;
            }
        }
    }
    builder
}

pub fn chart(block: &DiagramText<'_>, name: String, diagnostics: &mut Diagnostics) -> Chart {
    // What a name means at its first use depends on the statements after it.
    let mut namesakes = Namesakes::default();
    for _ in 0..MOST_READINGS {
        let mut unreported = Diagnostics::default();
        let ChartBuilder { chart, uses, .. } = read_statements(block, &namesakes, &mut unreported);
        let found = uses.namesakes(&chart);
        if std::mem::replace(&mut namesakes, found) == namesakes {
            break;
        }
    }
    let builder = read_statements(block, &namesakes, diagnostics);
    let chart = if builder.open.len() > MOST_NESTING { builder.chart } else { builder.finish() };
    Chart { name, ..chart }
}
