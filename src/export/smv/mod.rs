//! Exports machines as an SMV model with the same states, the same steps and the same verdicts.
//!
//! Each machine becomes an enumerated variable with one `TRANS`, and each signal a `DEFINE`.

mod circuit;
mod formula;
mod properties;

use std::fmt::Write;

use circuit::CircuitExport;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::Span;
use crate::model::{
    Atom, Formula, Guard, MachineId, NO_TIME_LOCK, Network, Node, NodeId, SignalId,
};

const RESERVED: &str = "MODULE DEFINE MDEFINE CONSTANTS VAR IVAR FROZENVAR INIT TRANS INVAR SPEC CTLSPEC LTLSPEC PSLSPEC \
    COMPUTE NAME INVARSPEC FAIRNESS JUSTICE COMPASSION ISA ASSIGN CONSTRAINT SIMPWFF NEXTWFF CTLWFF LTLWFF PSLWFF COMPWFF \
    COMPID ITYPE FUN IN MIN MAX MIRROR PRED PREDICATES READ WRITE CONSTARRAY typeof process array of boolean integer real \
    word Word word1 bool signed unsigned extend resize sizeof uwconst swconst toint floor count abs max min EX AX EF AF EG \
    AG E F O G H X Y Z A U S V T BU EBF ABF EBG ABG case esac mod next init union in xor xnor self running main TRUE FALSE";

pub struct Export {
    pub text: String,
    /// A message for each property that is left out, and each range that NuSMV cannot read.
    pub warnings: Vec<(Option<Span>, String)>,
}

/// A name in the characters that SMV allows. It may still be a keyword.
pub fn plain_identifier(wanted: &str) -> String {
    let letter = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c.to_string(),
        _ if c.is_alphanumeric() => format!("u{:x}", u32::from(c)),
        _ => "_".to_owned(),
    };
    let plain: String = wanted.chars().filter(|&c| c != ']').map(letter).collect();
    if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { plain } else { format!("n{plain}") }
}

/// Makes valid SMV identifiers that differ from each other and from the keywords.
struct SmvNames {
    taken: FxHashSet<String>,
    collisions: FxHashMap<String, usize>,
}

impl SmvNames {
    fn new() -> SmvNames {
        SmvNames {
            taken: RESERVED.split_whitespace().map(str::to_owned).collect(),
            collisions: FxHashMap::default(),
        }
    }

    pub fn fresh(&mut self, wanted: &str) -> String {
        let stem = plain_identifier(wanted);
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            name = format!(
                "{stem}_{}",
                self.collisions.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1)
            );
        }
        name
    }

    /// As [`Self::fresh`], but a property's name may keep its dots, hyphens and indices.
    fn fresh_property(&mut self, wanted: &str) -> String {
        let is_valid = |segment: &str| {
            let (word, indices) = segment.split_at(segment.find('[').unwrap_or(segment.len()));
            let is_index = |index: &str| {
                index
                    .strip_prefix('[')
                    .and_then(|rest| rest.strip_suffix(']'))
                    .is_some_and(|n| n.parse::<u32>().is_ok())
            };
            word.starts_with(|c: char| c.is_ascii_alphabetic())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
                && !word.contains("--")
                && !RESERVED.split_whitespace().any(|reserved| reserved == word)
                && indices.split_inclusive(']').all(is_index)
        };
        if wanted.split('.').all(is_valid) && self.taken.insert(wanted.to_owned()) {
            wanted.to_owned()
        } else {
            self.fresh(wanted)
        }
    }
}

struct SmvWriter<'a> {
    pub model: &'a Network,
    machines: Vec<String>,
    nodes: FxHashMap<&'a str, String>,
    signals: Vec<String>,
    /// For each input that a machine also emits, the name of the `IVAR` that the environment sets.
    emitted_inputs: FxHashMap<SignalId, String>,
    emitters: Vec<Vec<(MachineId, NodeId)>>,
    fault: Option<String>,
    /// The steps of a model with data, delays or interleaving.
    pub circuit: Option<CircuitExport>,
}

fn junction(operator: &str, empty: &str, parts: impl IntoIterator<Item = String>) -> String {
    let mut parts: Vec<String> = parts.into_iter().filter(|part| part != empty).collect();
    match parts.len() {
        0 => empty.to_owned(),
        1 => parts.remove(0),
        _ => format!("({})", parts.join(operator)),
    }
}

fn all(parts: impl IntoIterator<Item = String>) -> String {
    junction(" & ", "TRUE", parts)
}

fn any(parts: impl IntoIterator<Item = String>) -> String {
    junction(" | ", "FALSE", parts)
}

fn comment(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

fn section(out: &mut String, keyword: &str, lines: impl Iterator<Item = String>) {
    let body: String = lines.map(|line| format!("  {line}\n")).collect();
    if !body.is_empty() {
        _ = write!(out, "\n{keyword}\n{body}");
    }
}

/// The error says why the model is not finite-state, and where.
pub fn write(model: &Network) -> Result<Export, (Span, String)> {
    let mut names = SmvNames::new();
    let emitters = model.emitters();
    let mut writer = SmvWriter {
        model,
        machines: model.machines.iter().map(|machine| names.fresh(&machine.name)).collect(),
        signals: model.signals.iter().map(|signal| names.fresh(&signal.name)).collect(),
        nodes: FxHashMap::default(),
        emitted_inputs: FxHashMap::default(),
        fault: None,
        emitters,
        circuit: None,
    };
    for node in model.machines.iter().flat_map(|machine| &machine.nodes) {
        writer.nodes.entry(&node.name).or_insert_with(|| names.fresh(&node.name));
    }
    for input in model.inputs().filter(|input| !writer.emitters[input.index()].is_empty()) {
        writer
            .emitted_inputs
            .insert(input, names.fresh(&format!("{}_input", model.signals[input].name)));
    }
    writer.circuit =
        model.records_choices().then(|| CircuitExport::new(model, &mut names)).transpose()?;
    let can_fault = model.machines.iter().any(|machine| machine.must_move)
        || writer.circuit.as_ref().is_some_and(CircuitExport::can_fault);
    writer.fault = can_fault.then(|| names.fresh("fault"));

    let mut text = format!(
        "-- {}, exported by csmv. Each machine is a variable, and all take a step together.\nMODULE main\n",
        comment(&model.name)
    );
    if let Some(fault) = &writer.fault {
        _ = writeln!(
            text,
            "-- A step in which `{fault}` is true is a fault in the model. Here it leaves the state unchanged."
        );
    }
    writer.declarations(&mut text);
    match &writer.circuit {
        Some(circuit) => circuit.behaviour(&writer, writer.fault.as_ref(), &mut text),
        None => writer.behaviour(&mut text),
    }
    for assumption in &model.assumptions {
        _ = writeln!(
            text,
            "\n-- An assumption about the inputs.\nTRANS {}",
            writer.guard(&assumption.guard)
        );
    }
    let mut warnings = writer.properties(&mut text);
    let clocks = &model.extension.clocks;
    warnings.extend(clocks.time_can_pass.as_ref().map(|_| {
        let message = format!(
            "`{NO_TIME_LOCK}` is not exported, and SMV ignores the runs that end in a time-lock; `csmv check` finds those"
        );
        (Some(clocks.span), message)
    }));
    warnings.extend(
        writer.circuit.iter().flat_map(CircuitExport::wide_ranges).map(|message| (None, message)),
    );
    Ok(Export { text, warnings })
}

impl SmvWriter<'_> {
    pub fn machine(&self, id: MachineId) -> &str {
        &self.machines[id.index()]
    }

    fn node(&self, machine: MachineId, node: NodeId) -> &str {
        &self.nodes[self.model.machines[machine].nodes[node].name.as_str()]
    }

    fn set(&self, machine: MachineId, nodes: impl IntoIterator<Item = NodeId>) -> String {
        format!(
            "{{{}}}",
            nodes.into_iter().map(|node| self.node(machine, node)).collect::<Vec<_>>().join(", ")
        )
    }

    pub fn at(&self, machine: MachineId, nodes: impl IntoIterator<Item = NodeId>) -> String {
        match nodes.into_iter().collect::<Vec<_>>()[..] {
            [] => "FALSE".to_owned(),
            [only] => format!("({} = {})", self.machine(machine), self.node(machine, only)),
            ref several => format!(
                "({} in {})",
                self.machine(machine),
                self.set(machine, several.iter().copied())
            ),
        }
    }

    /// NuSMV treats a variable with one value as a constant, and rejects `init` and `next` of it.
    pub fn is_constant(&self, machine: MachineId) -> bool {
        self.model.machines[machine].nodes.len() == 1
    }

    fn arrives(&self, machine: MachineId, node: NodeId) -> String {
        match self.is_constant(machine) {
            true => "TRUE".to_owned(),
            false => format!("next({}) = {}", self.machine(machine), self.node(machine, node)),
        }
    }

    pub fn at_final(&self, id: MachineId) -> String {
        let machine = &self.model.machines[id];
        self.at(id, machine.node_ids().filter(|&node| machine.nodes[node].is_final))
    }

    pub fn signal(&self, id: SignalId) -> String {
        self.signals[id.index()].clone()
    }

    pub fn emits(&self, machine: MachineId, signal: SignalId) -> String {
        self.at(
            machine,
            self.emitters[signal.index()]
                .iter()
                .filter(|emitter| emitter.0 == machine)
                .map(|emitter| emitter.1),
        )
    }

    fn guard(&self, guard: &Guard) -> String {
        self.formula(guard, false).unwrap_or_default()
    }

    fn no_guard_holds(&self, node: &Node) -> String {
        let guards: Vec<&Guard> = node.edges.iter().flat_map(|edge| &edge.guards).collect();
        match guards.contains(&&Formula::constant(true)) {
            true => "FALSE".to_owned(),
            false => all(guards.into_iter().map(|guard| format!("!{}", self.guard(guard)))),
        }
    }

    fn enabled(&self, node: &Node, edge: usize) -> String {
        let edge = &node.edges[edge];
        any(edge
            .guards
            .iter()
            .map(|guard| self.guard(guard))
            .chain(edge.is_else.then(|| self.no_guard_holds(node))))
    }

    /// The step takes an edge of the machine that has this one of the model's names of edges.
    pub fn takes(&self, id: MachineId, name: usize) -> String {
        let (model, machine) = (self.model, &self.model.machines[id]);
        let edges = machine.node_ids().zip(&machine.nodes).flat_map(|(source, node)| {
            let named =
                node.edges.iter().enumerate().filter(move |(_, edge)| model.is_named(edge, name));
            named.map(move |(position, edge)| {
                all([
                    self.at(id, [source]),
                    self.enabled(node, position),
                    self.arrives(id, edge.to),
                ])
            })
        });
        let taken = match &self.circuit {
            Some(circuit) => circuit.atom(Atom::Takes(id, name)),
            None => format!("({})", any(edges)),
        };
        all([taken].into_iter().chain(self.fault.iter().map(|fault| format!("!{fault}"))))
    }

    fn is_blocked(&self, node: &Node) -> String {
        if node.edges.iter().any(|edge| edge.is_else) {
            "FALSE".to_owned()
        } else {
            self.no_guard_holds(node)
        }
    }

    pub fn input_names(&self) -> Vec<String> {
        self.model
            .inputs()
            .map(|id| self.emitted_inputs.get(&id).unwrap_or(&self.signals[id.index()]).clone())
            .collect()
    }

    fn declarations(&self, out: &mut String) {
        let model = self.model;
        section(
            out,
            "VAR",
            model.machine_ids().map(|id| {
                format!("{} : {};", self.machine(id), self.set(id, model.machines[id].node_ids()))
            }),
        );
        section(
            out,
            "IVAR",
            self.input_names().into_iter().map(|name| format!("{name} : boolean;")),
        );
        let emitted = (0..model.signals.len())
            .map(SignalId::from_index)
            .filter(|id| !self.emitters[id.index()].is_empty());
        let signals = emitted.map(|id| {
            let sources = self.emitters[id.index()]
                .chunk_by(|a, b| a.0 == b.0)
                .map(|nodes| self.at(nodes[0].0, nodes.iter().map(|emitter| emitter.1)));
            format!(
                "{} := {};",
                self.signal(id),
                any(self.emitted_inputs.get(&id).cloned().into_iter().chain(sources))
            )
        });
        let fault = self.fault.iter().filter(|_| self.circuit.is_none()).map(|fault| {
            let must_move = model.machine_ids().filter(|&id| model.machines[id].must_move);
            let nodes =
                must_move.flat_map(|id| model.machines[id].node_ids().map(move |node| (id, node)));
            format!(
                "{fault} := {};",
                any(nodes.map(|(id, node)| all([
                    self.at(id, [node]),
                    self.is_blocked(&model.machines[id].nodes[node])
                ])))
            )
        });
        section(out, "DEFINE", signals.chain(fault));
    }

    fn behaviour(&self, out: &mut String) {
        let model = self.model;
        let start = |id: MachineId| match model.machines[id].initial[..] {
            [only] => self.node(id, only).to_owned(),
            ref several => self.set(id, several.iter().copied()),
        };
        let varying = model.machine_ids().filter(|&id| !self.is_constant(id));
        section(
            out,
            "ASSIGN",
            varying.map(|id| format!("init({}) := {};", self.machine(id), start(id))),
        );
        for id in model.machine_ids() {
            let (machine, name) = (&model.machines[id], self.machine(id));
            _ = writeln!(out, "\n-- {}\nTRANS case", comment(&machine.name));
            self.fault
                .iter()
                .for_each(|fault| _ = writeln!(out, "  {fault} : next({name}) = {name};"));
            for (source, node) in machine.node_ids().zip(&machine.nodes) {
                let edges = node
                    .edges
                    .iter()
                    .enumerate()
                    .map(|(position, edge)| (self.enabled(node, position), edge.to));
                let alternatives = edges
                    .chain([(self.is_blocked(node), source)])
                    .filter(|(enabled, _)| enabled != "FALSE");
                let alternatives: Vec<String> = alternatives
                    .map(|(enabled, to)| all([enabled, self.arrives(id, to)]))
                    .collect();
                _ = writeln!(
                    out,
                    "  {name} = {} : {};",
                    self.node(id, source),
                    alternatives.join("\n      | ")
                );
            }
            out.push_str("esac\n");
        }
    }
}
