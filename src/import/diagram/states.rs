//! Parses a state diagram in PlantUML or Mermaid into a chart. The two are nearly one language.

use regex_lite::Captures;
use rustc_hash::FxHashMap;

use super::blocks::{DiagramLine, DiagramText};
use super::chart::{Chart, MOST_NESTING, ONE_STATE_FOR_A_NAME, RegionId, VertexId, VertexKind};
use super::excerpt::Excerpt;
use super::label::TransitionLabel;
use super::{label, pattern, unsupported};
use crate::base::{Diagnostics, Span};

struct ChartParser<'a> {
    chart: Chart,
    diagnostics: &'a mut Diagnostics,
    is_mermaid: bool,
    named: FxHashMap<String, VertexId>,
    pseudostates: FxHashMap<(RegionId, VertexKind), VertexId>,
    /// The regions around the current line, the innermost last, each with the line of its `{`.
    open: Vec<(RegionId, Span)>,
    /// Of the current line.
    span: Span,
}

/// A group of a match in `line`. One that took no part in the match is empty.
fn group<'a>(line: Excerpt<'a>, captures: &Captures<'a>, number: usize) -> Excerpt<'a> {
    line.part(captures.get(number).map_or("", |group| group.as_str()))
}

impl ChartParser<'_> {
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

    /// Finds or adds a state. It lies in the region that first names it, but moves into a composite
    /// state further in that declares it. In Mermaid, naming it there is enough.
    fn state(&mut self, written: Excerpt<'_>, is_declared: bool) -> VertexId {
        let (mut name, mut region) = (written.text.trim_matches('"'), self.region());
        let whole = name;
        while let Some((outer, inner)) =
            name.split_once('.').filter(|&(outer, _)| self.named.contains_key(outer))
        {
            (region, name) = (self.inside(self.named[outer]), inner);
        }
        let id = *self.named.entry(name.to_owned()).or_insert_with(|| {
            self.chart.add_vertex(name, VertexKind::State, region, written.span)
        });
        let owner = self.chart.regions[region].owner;
        let holds_this_place = owner.is_some_and(|owner| {
            owner == id || self.chart.ancestors(owner).any(|ancestor| ancestor == id)
        });
        let lies_further_out = owner.is_some_and(|owner| {
            self.chart
                .parent(id)
                .is_none_or(|parent| self.chart.ancestors(owner).any(|ancestor| ancestor == parent))
        });
        let lies_within =
            owner.is_none_or(|owner| self.chart.ancestors(id).any(|ancestor| ancestor == owner));
        if (is_declared || self.is_mermaid) && lies_further_out && !holds_this_place {
            self.chart.vertices[id].region = region;
        } else if (is_declared || name != whole) && !lies_within && !holds_this_place {
            let place = self.chart.parent(id).map_or("at the top".to_owned(), |parent| {
                format!("in `{}`", self.chart.vertices[parent].name)
            });
            self.diagnostics.error(
                written.span,
                format!("`{name}` already lies {place}; {ONE_STATE_FOR_A_NAME}"),
            );
        }
        id
    }

    /// One end of an arrow. `star` is what `[*]` means there.
    fn end(&mut self, written: Excerpt<'_>, star: VertexKind) -> VertexId {
        match pattern!(r"^(.*)\[H(\*?)\]$").captures(written.text) {
            _ if written.text == "[*]" => self.pseudostate(self.region(), star, written.span),
            None => self.state(written, false),
            Some(history) => {
                let (_, [owner, deep]) = history.extract();
                if !deep.is_empty() {
                    unsupported(self.diagnostics, written.span, "deep history");
                }
                let owner = (!owner.is_empty()).then(|| self.state(written.part(owner), false));
                let region = owner.map_or(self.region(), |owner| self.inside(owner));
                self.pseudostate(region, VertexKind::History, written.span)
            }
        }
    }

    /// `None` if the line is no transition.
    fn transition(&mut self, line: &DiagramLine<'_>) -> Option<()> {
        let written = line.excerpt();
        let arrow = pattern!(concat!(
            r#"^(\[\*\]|"[^"]+"|[^\s:<>\["-]*\[H\*?\]|[^\s:<>\["]*?[^\s:<>\["-])\s*"#,
            r"(<?)([-.]+(?:\[[^\]]*\])?(?:up?|d(?:own|o)?|l(?:eft|e)?|r(?:ight|i)?)?(?:\[[^\]]*\])?[-.]*>|-+(?:\[[^\]]*\])?(?:(?:up?|d(?:own)?|l(?:eft)?|r(?:ight)?)?-+)?)\s*",
            r#"(\[\*\]|"[^"]+"|[^\s:<>\["]*\[H\*?\]|[^\s:<>\["]+)\s*(?:<<[^>]*>>\s*|#\S+\s*)*(?::(.*))?$"#
        )).captures(written.text)?;
        let is_reversed = !arrow[2].is_empty();
        (is_reversed != arrow[3].ends_with('>')).then_some(())?;
        if arrow[3].contains("hidden") {
            return Some(());
        }
        let (from, to) = if is_reversed { (4, 1) } else { (1, 4) };
        let [from, to, label] = [from, to, 5].map(|number| group(written, &arrow, number));
        let (from, to) = (self.end(from, VertexKind::Initial), self.end(to, VertexKind::Final));
        let label = TransitionLabel::parse(label);
        self.chart
            .connect(from, Some(to), label, self.span)
            .annotations
            .clone_from(&line.annotations);
        Some(())
    }

    /// `None` if the line does not declare a state.
    fn declaration(&mut self, line: &DiagramLine<'_>) -> Option<()> {
        let written = line.excerpt();
        let declaration = pattern!(concat!(
            r#"^(?i:state)\s+("[^"]*"|[^\s:{<"\[]+)(?:\s+as\s+("[^"]*"|[^\s:{<"\[]+))?"#,
            r"((?:\s*(?:<<[^>]*>>|\[\[[^\]]*\]\]|#[^\s{]+))*)\s*(?::(.*)|(\{)\s*(\})?)?$"
        ))
        .captures(written.text)?;
        let (name_group, shown) = match declaration.get(2).map(|alias| alias.as_str()) {
            Some(second) if second.starts_with('"') => (1, Some(second)),
            Some(_) => (2, Some(&declaration[1])),
            None => (1, None),
        };
        let id = self.state(group(written, &declaration, name_group), true);
        let vertex = &mut self.chart.vertices[id];
        vertex.annotations.0.extend(line.annotations.0.iter().cloned());
        vertex.descriptions.extend(
            shown
                .map(|text| label::plain(text.trim_matches('"')))
                .filter(|text| *text != vertex.name),
        );
        for stereotype in pattern!(r"(?:<<|\[\[)\s*([\w*]+)").captures_iter(&declaration[3]) {
            self.chart.vertices[id].kind = match stereotype[1].to_lowercase().as_str() {
                "choice" | "junction" => VertexKind::Choice,
                "start" => VertexKind::Initial,
                "end" => VertexKind::Final,
                "history" => VertexKind::History,
                "history*" => {
                    self.refuse("deep history");
                    continue;
                }
                pseudostate @ ("fork" | "join") => {
                    self.refuse(&format!("a {pseudostate}"));
                    continue;
                }
                "entrypoint" | "exitpoint" | "inputpin" | "outputpin" | "expansioninput"
                | "expansionoutput" => {
                    self.refuse("an entry or exit point");
                    continue;
                }
                _ => continue,
            };
        }
        self.describe(id, group(written, &declaration, 4));
        if declaration.get(5).is_some() && declaration.get(6).is_none() {
            let region = self.inside(id);
            self.open.push((region, self.span));
        }
        Some(())
    }

    /// Reads what follows `State :`, which is behaviour, internal transitions or description.
    fn describe(&mut self, id: VertexId, written: Excerpt<'_>) {
        let behaviour_pattern = pattern!(
            r"(?i)^(?:on[ _]?)?(entry|enter|exit|do)(?: action| activity)?\s*(\[[^\]]*\])?\s*[/:](.*)$"
        );
        // A line break starts another part only where a behaviour follows.
        let text =
            pattern!(r"(?i)(?:\\n|<br\s*/?>)\s*((?:\*\*)?\w+(?:\*\*)?\s*(?:\[[^\]]*\])?\s*/)")
                .replace_all(written.text, "\n$1");
        for marked_up in text.lines() {
            let part = label::plain(marked_up);
            if part.is_empty() {
                continue;
            }
            let source = written.rewritten(&text).part(marked_up).trim().rewritten(&part);
            let vertex = &mut self.chart.vertices[id];
            if let Some(behaviour) = behaviour_pattern.captures(&part) {
                let list = match behaviour[1].to_lowercase().as_str() {
                    "exit" => &mut vertex.exit,
                    "do" => &mut vertex.during,
                    _ => &mut vertex.entry,
                };
                list.extend(label::effects(group(source, &behaviour, 3)));
                if let Some(guard) = behaviour.get(2) {
                    let span = source.part(guard.as_str()).span;
                    unsupported(self.diagnostics, span, "a guard on an entry, exit or do");
                }
            } else if pattern!(r"(?i)/\s*defer$|^defer\s*/").is_match(&part) {
                unsupported(self.diagnostics, source.span, "a deferred event");
            } else if pattern!(r"^[^/]*(\]\s*/|\s/|/\s)").is_match(&part) {
                self.diagnostics
                    .note(self.span, format!("\"{part}\" is taken for an internal transition"));
                self.chart.connect(id, None, TransitionLabel::parse(source), source.span);
            } else {
                if pattern!(r"^\w+/\w+(\(\))?$").is_match(&part) {
                    self.diagnostics.note(self.span, format!("\"{part}\" is taken for a description; an internal transition has a space beside its slash"));
                }
                vertex.descriptions.push(part);
            }
        }
    }

    fn line(&mut self, line: &DiagramLine<'_>) {
        let (region, written) = (self.region(), line.excerpt());
        let text = written.text;
        self.span = written.span;
        for annotation @ (key, _) in &line.annotations.0 {
            match key.text.as_str() {
                "machine" | "otherwise" => {
                    self.chart.regions[region].annotations.0.push(annotation.clone())
                }
                "name" | "final" | "fair" => {}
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
        if text == "}" || text.eq_ignore_ascii_case("end state") {
            match self.open.len() {
                1 => self.diagnostics.error(self.span, "this closes no state"),
                depth => self.open.truncate(depth - 1),
            }
        } else if pattern!(r"^(--+|\|\|+)$").is_match(text) {
            let (last, next) = (
                self.open.len() - 1,
                self.chart.add_region(self.chart.regions[region].owner, self.span),
            );
            self.open[last].0 = next;
        } else if text.is_empty()
            || self.transition(line).or_else(|| self.declaration(line)).is_some()
        {
        } else if let Some(description) =
            pattern!(r#"^("[^"]+"|[^\s:<>{}\[]+)\s*(?::(.*))?$"#).captures(text)
        {
            let id = self.state(group(written, &description, 1), false);
            self.describe(id, group(written, &description, 2));
        } else {
            self.diagnostics
                .error(self.span, "this is no state, transition, note or style that csmv knows");
        }
    }
}

pub fn chart(block: &DiagramText<'_>, name: String, diagnostics: &mut Diagnostics) -> Chart {
    let mut chart = Chart { name, span: block.span, ..Chart::default() };
    let open = vec![(chart.add_region(None, block.span), block.span)];
    let (named, pseudostates) = Default::default();
    let mut parser = ChartParser {
        chart,
        diagnostics,
        is_mermaid: block.is_mermaid,
        named,
        pseudostates,
        open,
        span: block.span,
    };
    for line in &block.lines {
        parser.line(line);
        if parser.open.len() > MOST_NESTING {
            parser.refuse(&format!("nesting more than {MOST_NESTING} deep"));
            return parser.chart;
        }
    }
    parser
        .open
        .get(1)
        .inspect(|&&(_, span)| parser.diagnostics.error(span, "this state is never closed"));
    parser.chart
}
