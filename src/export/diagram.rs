//! Writes machines as state diagrams, and a run as a sequence diagram. What a diagram cannot say
//! goes into `csmv:` comments, so that a model without data, time or chance can be read back whole.

use super::sequence_chart::{Event, Lifeline, SequenceChart};
use crate::base::unique_names::Names;
use crate::import::diagram::{Notation, pattern};
use crate::lang::cxl::{statements, tag};
use crate::model::semantics::{Party, Trace};
use crate::model::{Atom, EdgeFairness, Formula, Guard, Machine, Network, Operator};

struct DiagramWriter<'a> {
    model: &'a Network,
    is_mermaid: bool,
    identifiers: Names,
}

impl DiagramWriter<'_> {
    fn comment(&self, text: &str) -> String {
        format!(
            "{} csmv: {}",
            if self.is_mermaid { "%%" } else { "'" },
            text.trim_end().replace('\n', "&#10;")
        )
    }

    fn annotations(&self, annotations: &[(&str, Option<&str>)]) -> Option<String> {
        annotations
            .iter()
            .any(|(_, value)| value.is_some())
            .then(|| self.comment(&tag("", annotations, "")["< ".len()..]))
    }

    /// Text that neither language takes for markup, a command or the end of a label.
    fn escaped(&self, text: &str) -> String {
        let character = |c: char| match c {
            _ if c.is_control() => " ".to_owned(),
            '"' | '<' | '\\' | '%' | '#' | ';' | '$' | '`' | '~' | '*' if self.is_mermaid => {
                format!("#{};", u32::from(c))
            }
            ':' | '{' | '}' if self.is_mermaid => format!("#{};", u32::from(c)),
            '"' | '<' | '\\' | '%' | '$' | '~' | '*' | '/' | '#' if !self.is_mermaid => {
                format!("<U+{:04X}>", u32::from(c))
            }
            _ => c.to_string(),
        };
        text.chars().map(character).collect()
    }

    /// The text of a value. Braces and colons are plain text on an arrow, and `[[` would start a link.
    fn message(&self, text: &str) -> String {
        let character = |c: char| match c {
            '{' | '}' | ':' => c.to_string(),
            _ => self.escaped(&c.to_string()),
        };
        text.chars().map(character).collect::<String>().replace("[[", "[ [").replace("[[", "[ [")
    }

    fn identifier(&mut self, name: &str) -> String {
        let plain: String =
            name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let is_reserved = pattern!(
            r"(?i)^(\d.*|state|note|title|end|class|classdef|style|direction|hide|show|scale|skin|legend|header|footer|caption|default|as|click|link|alt|opt|loop|par|else|and|box|rect|actor|participant|queue)$"
        );
        self.identifiers.fresh(&if is_reserved.is_match(&plain) {
            format!("_{plain}")
        } else {
            plain
        })
    }

    fn name(&self, name: &str) -> String {
        let is_plain = crate::import::diagram::label::is_plain_name(name)
            && !pattern!(r"(?i)^(true|false|else|otherwise|after.*|defer|return|not|and|or)$")
                .is_match(name);
        if is_plain { name.to_owned() } else { format!("'{}'", self.escaped(name)) }
    }

    fn guard(&self, guard: &Guard, is_operand: bool) -> String {
        let operands: Vec<String> =
            guard.operands().iter().map(|operand| self.guard(operand, true)).collect();
        let text = match (guard, &operands[..]) {
            (Formula::Atom(Atom::Signal(id)), _) => {
                return self.name(&self.model.signals[*id].name);
            }
            (Formula::Atom(Atom::At(id, node)), _) => {
                let machine = &self.model.machines[*id];
                return self.name(&format!("{}.{}", machine.name, machine.nodes[*node].name));
            }
            (Formula::Atom(atom), _) => return self.escaped(&self.model.atom_text(atom)),
            (Formula::Apply(Operator::Not, _), [only]) => return format!("!{only}"),
            (Formula::Apply(operator, _), []) => return (*operator == Operator::And).to_string(),
            (Formula::Apply(Operator::Implies, _), [a, b]) => format!("!{a} || {b}"),
            (Formula::Apply(Operator::Iff, _), [a, b]) => format!("!{a} ^ {b}"),
            (Formula::Apply(Operator::And, _), _) => operands.join(" && "),
            (Formula::Apply(Operator::Or, _), _) => operands.join(" || "),
            (Formula::Apply(..), _) => operands.join(" ^ "),
        };
        if is_operand { format!("({text})") } else { text }
    }

    fn machine(&mut self, machine: &Machine) -> Vec<String> {
        let model = self.model;
        let has_data = (model.is_extended() || model.has_chances()).then_some("drawn");
        let annotations = [
            ("machine", Some(&*machine.name)),
            ("otherwise", machine.must_move.then_some("error")),
            ("data", has_data),
        ];
        let mut lines: Vec<String> = self.annotations(&annotations).into_iter().collect();
        let ids: Vec<String> =
            machine.nodes.iter().map(|node| self.identifier(&node.name)).collect();
        for (node, id) in machine.nodes.iter().zip(&ids) {
            let is_renamed = crate::import::diagram::label::name_of(id) != node.name;
            lines.extend(self.annotations(&[
                ("name", is_renamed.then_some(&node.name)),
                ("final", node.is_final.then_some("true")),
                ("safe", node.is_safe.then_some("true")),
            ]));
            lines.push(format!("state \"{}\" as {id}", self.escaped(&node.name)));
            let emits: Vec<String> =
                node.emits.iter().map(|&signal| self.name(&model.signals[signal].name)).collect();
            lines.extend((!emits.is_empty()).then(|| format!("{id} : do / {}", emits.join(", "))));
            lines.extend(
                node.captions.iter().map(|caption| format!("{id} : {}", self.escaped(caption))),
            );
        }
        lines.extend(machine.initial.iter().map(|node| format!("[*] --> {}", ids[node.index()])));
        for (node, id) in machine.nodes.iter().zip(&ids) {
            for (_, edge) in node.drawn_edges() {
                // The fairness of a rendezvous belongs to a pair of edges.
                let fair = [(EdgeFairness::Weak, "weak"), (EdgeFairness::None, "none")]
                    .into_iter()
                    .find(|&(fairness, _)| fairness == edge.fairness && edge.rendezvous.is_none());
                for guard in edge
                    .written_guards()
                    .iter()
                    .map(|guard| self.guard(guard, false))
                    .chain(edge.is_else.then(|| "else".to_owned()))
                {
                    let captions = edge.captions.iter().map(|caption| self.escaped(caption));
                    let label: Vec<String> = (guard != "true")
                        .then(|| format!("[{guard}]"))
                        .into_iter()
                        .chain(captions)
                        .collect();
                    lines.extend(self.annotations(&[("fair", fair.map(|(_, word)| word))]));
                    lines.push(format!(
                        "{id} --> {}{}{}",
                        ids[edge.to.index()],
                        if label.is_empty() { "" } else { " : " },
                        label.join(" ")
                    ));
                }
            }
        }
        lines
    }
}

/// One diagram, between the lines that open and close it in `notation`.
fn wrapped(notation: Notation, name: &str, mermaid_kind: &str, lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    match notation {
        Notation::Mermaid => format!("{mermaid_kind}\n{body}"),
        Notation::Markdown => format!("```mermaid\n{mermaid_kind}\n{body}```\n"),
        _ => format!("@startuml {name}\n{body}@enduml\n"),
    }
}

pub fn machines(model: &Network, notation: Notation) -> String {
    let mut writer = DiagramWriter {
        model,
        is_mermaid: notation != Notation::PlantUml,
        identifiers: Names::default(),
    };
    let is_plain = !model.is_extended() && !model.has_chances();
    let mut statement_comments: Vec<String> = statements(model, crate::model::Fairness::Strong)
        .concat()
        .iter()
        .filter(|_| is_plain)
        .map(|statement| writer.comment(statement))
        .collect();
    if notation == Notation::Mermaid && model.machines.len() > 1 {
        // A Mermaid file holds one diagram, so the machines become the regions of one state.
        let frame = writer.identifier(&model.name);
        let regions: Vec<Vec<String>> =
            model.machines.iter().map(|machine| writer.machine(machine)).collect();
        let regions =
            regions.join(&"--".to_owned()).into_iter().map(|line| format!("  {line}")).collect();
        return wrapped(
            notation,
            "",
            "stateDiagram-v2",
            &[
                vec![format!("[*] --> {frame}"), format!("state {frame} {{")],
                regions,
                vec!["}".to_owned()],
                statement_comments,
            ]
            .concat(),
        );
    }
    let mut titles = DiagramWriter { identifiers: Names::default(), ..writer };
    let diagram = |machine: &Machine| {
        writer.identifiers = Names::default();
        let lines = [writer.machine(machine), std::mem::take(&mut statement_comments)].concat();
        wrapped(notation, &titles.identifier(&machine.name), "stateDiagram-v2", &lines)
    };
    model.machines.iter().map(diagram).collect::<Vec<_>>().join("\n")
}

/// A run as a sequence diagram.
pub fn run(model: &Network, trace: &Trace, notation: Notation) -> String {
    let mut writer = DiagramWriter {
        model,
        is_mermaid: notation != Notation::PlantUml,
        identifiers: Names::default(),
    };
    let chart = SequenceChart::of(model, trace, 0..trace.inputs.len());
    let ids: Vec<String> =
        chart.lifelines.iter().map(|(_, name)| writer.identifier(name)).collect();
    let (arrow, note) =
        if writer.is_mermaid { ("->>", "Note over") } else { (" -> ", "hnote over") };
    let participant = |((lifeline, name), id): (&(Lifeline, String), &String)| match lifeline {
        _ if writer.is_mermaid => format!("participant {id} as {}", writer.escaped(name)),
        Lifeline::Of(Party::Container(_)) => format!("queue \"{}\" as {id}", writer.escaped(name)),
        _ => format!("participant \"{}\" as {id}", writer.escaped(name)),
    };
    let line = |event: &Event| match event {
        Event::Arrow { from, to, text, is_signal } => {
            let text = if *is_signal { writer.name(text) } else { writer.message(text) };
            format!("{}{arrow}{}: {text}", ids[*from], ids[*to])
        }
        Event::Note { at, text } => format!("{note} {}: {}", ids[*at], writer.escaped(text)),
    };
    let participants = chart.lifelines.iter().zip(&ids).map(participant);
    let mut lines: Vec<String> = participants.chain(chart.start.iter().map(line)).collect();
    for step in 0..trace.inputs.len() {
        lines.extend((trace.loop_to == Some(step)).then(|| "loop for ever".to_owned()));
        let Some(events) = chart.steps.get(&step) else { continue };
        let repeats = Some(trace.repeats_of(step)).filter(|&n| n > 1);
        lines.extend(repeats.map(|repeats| format!("loop {repeats} times")));
        lines.extend(events.iter().map(line));
        lines.extend(repeats.map(|_| "end".to_owned()));
    }
    lines.extend(trace.loop_to.map(|_| "end".to_owned()));
    wrapped(notation, "run", "sequenceDiagram", &lines)
}
