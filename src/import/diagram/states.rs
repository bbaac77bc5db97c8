//! State diagrams in PlantUML and Mermaid, which are nearly one language.

use rustc_hash::FxHashMap;

use super::blocks::{Block, Line};
use super::chart::{Chart, Kind, RegionId, VertexId, mark};
use super::label::Label;
use super::{label, pattern, unsupported};
use crate::base::{Diagnostics, Span};

pub const MOST_NESTING: usize = 100;
pub const ONE_STATE_FOR_A_NAME: &str = "a name stands for one state in the whole diagram";

struct Parser<'a> {
    chart: Chart,
    diagnostics: &'a mut Diagnostics,
    is_mermaid: bool,
    named: FxHashMap<String, VertexId>,
    pseudostates: FxHashMap<(RegionId, Kind), VertexId>,
    /// The innermost last, each with where it was opened.
    open: Vec<(RegionId, Span)>,
    span: Span,
}

impl Parser<'_> {
    fn region(&self) -> RegionId {
        self.open[self.open.len() - 1].0
    }

    fn refuse(&mut self, construct: &str) {
        unsupported(self.diagnostics, self.span, construct);
    }

    fn pseudostate(&mut self, region: RegionId, kind: Kind) -> VertexId {
        *self
            .pseudostates
            .entry((region, kind))
            .or_insert_with(|| self.chart.add_vertex("", kind, region, self.span))
    }

    fn inside(&mut self, state: VertexId) -> RegionId {
        self.chart.vertices[state]
            .regions
            .first()
            .copied()
            .unwrap_or_else(|| self.chart.add_region(Some(state)))
    }

    /// A state lies where it is first named, unless a composite within that place claims it.
    fn state(&mut self, name: &str, is_declared: bool) -> VertexId {
        let (mut name, mut region) = (name.trim_matches('"'), self.region());
        let whole = name;
        while let Some((outer, inner)) =
            name.split_once('.').filter(|own| self.named.contains_key(own.0))
        {
            (region, name) = (self.inside(self.named[outer]), inner);
        }
        let id = *self
            .named
            .entry(name.to_owned())
            .or_insert_with(|| self.chart.add_vertex(name, Kind::State, region, self.span));
        let owner = self.chart.regions[region].owner;
        let holds_this_place = owner
            .is_some_and(|owner| owner == id || self.chart.ancestors(owner).any(|own| own == id));
        let lies_further_out = owner.is_some_and(|owner| {
            self.chart
                .parent(id)
                .is_none_or(|parent| self.chart.ancestors(owner).any(|own| own == parent))
        });
        let lies_within =
            owner.is_none_or(|owner| self.chart.ancestors(id).any(|own| own == owner));
        if (is_declared || self.is_mermaid) && lies_further_out && !holds_this_place {
            self.chart.vertices[id].region = region;
        } else if (is_declared || name != whole) && !lies_within && !holds_this_place {
            let place = self.chart.parent(id).map_or("at the top".to_owned(), |own| {
                format!("in `{}`", self.chart.vertices[own].name)
            });
            self.diagnostics
                .error(self.span, format!("`{name}` already lies {place}; {ONE_STATE_FOR_A_NAME}"));
        }
        id
    }

    fn end(&mut self, text: &str, star: Kind) -> VertexId {
        match pattern!(r"^(.*)\[H(\*?)\]$").captures(text) {
            _ if text == "[*]" => self.pseudostate(self.region(), star),
            None => self.state(text, false),
            Some(own) => {
                if !own[2].is_empty() {
                    self.refuse("deep history");
                }
                let owner = (!own[1].is_empty()).then(|| self.state(&own[1], false));
                let region = owner.map_or(self.region(), |owner| self.inside(owner));
                self.pseudostate(region, Kind::History)
            }
        }
    }

    fn transition(&mut self, line: &Line) -> Option<()> {
        let own = pattern!(concat!(
            r#"^(\[\*\]|"[^"]+"|[^\s:<>\["-]*\[H\*?\]|[^\s:<>\["]*?[^\s:<>\["-])\s*"#,
            r"(<?)([-.]+(?:\[[^\]]*\])?(?:up?|d(?:own|o)?|l(?:eft|e)?|r(?:ight|i)?)?(?:\[[^\]]*\])?[-.]*>|-+(?:\[[^\]]*\])?(?:(?:up?|d(?:own)?|l(?:eft)?|r(?:ight)?)-+)?)\s*",
            r#"(\[\*\]|"[^"]+"|[^\s:<>\["]*\[H\*?\]|[^\s:<>\["]+)\s*(?:<<[^>]*>>\s*|#\S+\s*)*(?::(.*))?$"#
        )).captures(&line.text)?;
        let is_reversed = !own[2].is_empty();
        (is_reversed != own[3].ends_with('>')).then_some(())?;
        if own[3].contains("hidden") {
            return Some(());
        }
        let (from, to) = if is_reversed { (&own[4], &own[1]) } else { (&own[1], &own[4]) };
        let (from, to) = (self.end(from, Kind::Initial), self.end(to, Kind::Final));
        let label = Label::parse(own.get(5).map_or("", |own| own.as_str()));
        self.chart.connect(from, Some(to), label, self.span).marks.clone_from(&line.marks);
        Some(())
    }

    fn declaration(&mut self, line: &Line) -> Option<()> {
        let own = pattern!(concat!(
            r#"^(?i:state)\s+("[^"]*"|[^\s:{<"\[]+)(?:\s+as\s+("[^"]*"|[^\s:{<"\[]+))?"#,
            r"((?:\s*(?:<<[^>]*>>|\[\[[^\]]*\]\]|#[^\s{]+))*)\s*(?::(.*)|(\{)\s*(\})?)?$"
        ))
        .captures(&line.text)?;
        let (name, shown) = match own.get(2).map(|own| own.as_str()) {
            Some(second) if second.starts_with('"') => (&own[1], Some(second)),
            Some(second) => (second, Some(&own[1])),
            None => (&own[1], None),
        };
        let id = self.state(name, true);
        let vertex = &mut self.chart.vertices[id];
        vertex.marks.extend(line.marks.iter().cloned());
        vertex.descriptions.extend(
            shown.map(|own| label::plain(own.trim_matches('"'))).filter(|own| *own != vertex.name),
        );
        for stereotype in pattern!(r"(?:<<|\[\[)\s*([\w*]+)").captures_iter(&own[3]) {
            self.chart.vertices[id].kind = match stereotype[1].to_lowercase().as_str() {
                "choice" | "junction" => Kind::Choice,
                "start" => Kind::Initial,
                "end" => Kind::Final,
                "history" => Kind::History,
                "history*" => {
                    self.refuse("deep history");
                    continue;
                }
                own @ ("fork" | "join") => {
                    self.refuse(&format!("a {own}"));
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
        own.get(4).inspect(|text| self.describe(id, text.as_str()));
        if own.get(5).is_some() && own.get(6).is_none() {
            let region = self.inside(id);
            self.open.push((region, self.span));
        }
        Some(())
    }

    fn describe(&mut self, id: VertexId, text: &str) {
        let behaviour = pattern!(
            r"(?i)^(?:on[ _]?)?(entry|enter|exit|do)(?: action| activity)?\s*(\[[^\]]*\])?\s*[/:](.*)$"
        );
        // A line break starts another part only where a behaviour follows.
        let text =
            pattern!(r"(?i)(?:\\n|<br\s*/?>)\s*((?:\*\*)?\w+(?:\*\*)?\s*(?:\[[^\]]*\])?\s*/)")
                .replace_all(text, "\n$1");
        for part in text.lines().map(label::plain).filter(|own| !own.is_empty()) {
            let vertex = &mut self.chart.vertices[id];
            if let Some(own) = behaviour.captures(&part) {
                let list = match own[1].to_lowercase().as_str() {
                    "exit" => &mut vertex.exit,
                    "do" => &mut vertex.during,
                    _ => &mut vertex.entry,
                };
                list.extend(label::effects(&own[3]));
                own.get(2).inspect(|_| self.refuse("a guard on an entry, exit or do"));
            } else if pattern!(r"(?i)/\s*defer$|^defer\s*/").is_match(&part) {
                self.refuse("a deferred event");
            } else if pattern!(r"^[^/]*(\]\s*/|\s/|/\s)").is_match(&part) {
                self.diagnostics
                    .note(self.span, format!("\"{part}\" is taken for an internal transition"));
                self.chart.connect(id, None, Label::parse(&part), self.span);
            } else {
                if pattern!(r"^\w+/\w+(\(\))?$").is_match(&part) {
                    self.diagnostics.note(self.span, format!("\"{part}\" is taken for a description; an internal transition has a space beside its slash"));
                }
                vertex.descriptions.push(part);
            }
        }
    }

    fn line(&mut self, line: &Line) {
        let (region, text) = (self.region(), line.text.as_str());
        let is_of_the_machine =
            |own: &&(String, String)| matches!(own.0.as_str(), "machine" | "otherwise");
        self.chart.regions[region]
            .marks
            .extend(line.marks.iter().filter(is_of_the_machine).cloned());
        if mark(&line.marks, "data").is_some() {
            self.refuse("reading back the drawing of a model with data, time or chance");
        }
        let known = ["machine", "otherwise", "name", "final", "fair", "data"];
        if let Some((key, _)) = line.marks.iter().find(|own| !known.contains(&own.0.as_str())) {
            self.refuse(&format!("`{key}` in a `csmv:` comment"));
        }
        if text == "}" || text.eq_ignore_ascii_case("end state") {
            match self.open.len() {
                1 => self.diagnostics.error(self.span, "this closes no state"),
                depth => self.open.truncate(depth - 1),
            }
        } else if pattern!(r"^(--+|\|\|+)$").is_match(text) {
            let (last, next) =
                (self.open.len() - 1, self.chart.add_region(self.chart.regions[region].owner));
            self.open[last].0 = next;
        } else if text.is_empty()
            || self.transition(line).or_else(|| self.declaration(line)).is_some()
        {
        } else if let Some(own) =
            pattern!(r#"^("[^"]+"|[^\s:<>{}\[]+)\s*(?::(.*))?$"#).captures(text)
        {
            let id = self.state(&own[1], false);
            self.describe(id, own.get(2).map_or("", |own| own.as_str()));
        } else {
            self.diagnostics
                .error(self.span, "this is no state, transition, note or style that csmv knows");
        }
    }
}

pub fn chart(block: &Block, name: String, diagnostics: &mut Diagnostics) -> Chart {
    let mut chart = Chart { name, span: block.span, ..Chart::default() };
    let open = vec![(chart.add_region(None), block.span)];
    let (named, pseudostates) = Default::default();
    let mut parser = Parser {
        chart,
        diagnostics,
        is_mermaid: block.is_mermaid,
        named,
        pseudostates,
        open,
        span: block.span,
    };
    for line in &block.lines {
        parser.span = line.span;
        parser.line(line);
        if parser.open.len() > MOST_NESTING {
            parser.refuse(&format!("nesting more than {MOST_NESTING} deep"));
            return parser.chart;
        }
    }
    parser.open.get(1).inspect(|own| parser.diagnostics.error(own.1, "this state is never closed"));
    parser.chart
}
