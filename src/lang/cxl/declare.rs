//! Numbers the machines, nodes and signals as the expansion meets them. Whatever refers to a name
//! is stored with its scope, and resolved by `assemble` once all names are known.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::items::{
    ChannelItem, EdgeItem, InputItem, Item, MeasureItem, NodeItem, Parsed, PropertyItem,
    SimulationItem, VariableItem,
};
use super::recording::Written;
use super::scope::{ConstantEvaluator, Scope};
use crate::base::nearest;
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::code::Definition;
use crate::lang::syntax::{FormulaAst, Name, Piece};
use crate::lang::xml::Text;
use crate::model::{Machine, MachineId, Network, Node, NodeId, Signal, SignalId, Verdict};

pub struct DeadlockSettings {
    pub expected: Verdict,
    pub is_checked: bool,
    pub description: Option<String>,
}

/// Its name, its members and its assumption.
pub type DeclaredPhase = (Parsed<Name>, Parsed<Vec<Name>>, Option<Parsed<FormulaAst>>, Scope);

#[derive(Default)]
pub struct Declarations {
    /// Without edges, assumptions, constraints and properties.
    pub model: Network,
    pub signals: FxHashMap<String, SignalId>,
    /// `signals` in sorted order, built when the first `[*]` pattern is matched.
    pub signals_by_name: std::cell::OnceCell<std::collections::BTreeMap<String, SignalId>>,
    pub machines: FxHashMap<String, MachineId>,
    /// For each machine, its nodes by name.
    pub nodes: Vec<FxHashMap<String, NodeId>>,
    /// By machine and name: the position in [`Network::edge_names`], and the first place.
    pub edge_names: std::collections::BTreeMap<(MachineId, String), (usize, crate::base::Span)>,
    /// What stands for signals and variables in a model of another format.
    pub foreign_terms: Option<Rc<dyn crate::lang::ForeignTerms>>,
    pub deadlock: Option<DeadlockSettings>,
    pub progress: Option<Parsed<crate::lang::syntax::code::CodeTerm>>,
    /// Variables and functions, each with its machine.
    pub variables: Vec<(Rc<VariableItem>, Scope, Option<MachineId>)>,
    pub clocks: Vec<(Rc<VariableItem>, Scope, Option<MachineId>)>,
    pub functions: Vec<(Parsed<Vec<Definition>>, Scope, Option<MachineId>)>,
    /// The nodes that have an entry action, a delay or an invariant.
    pub nodes_with_code: Vec<(MachineId, NodeId, Rc<NodeItem>, Scope)>,
    pub sources: Vec<(SignalId, Rc<InputItem>, Scope)>,
    /// Each with its full name.
    pub typed_inputs: Vec<(String, Rc<InputItem>, Scope)>,
    pub channels: Vec<(Rc<ChannelItem>, Scope)>,
    pub measures: Vec<(Rc<MeasureItem>, Scope)>,
    pub simulations: Vec<(Rc<SimulationItem>, Scope)>,
    pub edges: Vec<(MachineId, Rc<EdgeItem>, Scope)>,
    pub assumptions: Vec<(Parsed<FormulaAst>, Scope)>,
    /// The guard, and its condition.
    pub constraints: Vec<(Parsed<FormulaAst>, Option<Parsed<FormulaAst>>, Scope)>,
    pub properties: Vec<(Rc<PropertyItem>, Scope)>,
    pub computes: Vec<(Rc<super::items::ComputeItem>, Scope)>,
    /// The name, and the members.
    pub phases: Vec<DeclaredPhase>,
}

impl Declarations {
    /// The names of a finished model, against which more formulas can be resolved.
    pub fn of(model: &Network) -> Declarations {
        let nodes = |machine: &Machine| {
            machine.nodes.iter().map(|node| node.name.clone()).zip(machine.node_ids()).collect()
        };
        // Formulas do not speak of edges, and a graph may have millions.
        let without_edges = |machine: &Machine| {
            let bare = |node: &Node| Node {
                name: node.name.clone(),
                emits: node.emits.clone(),
                is_final: node.is_final,
                ..Node::default()
            };
            Machine {
                name: machine.name.clone(),
                nodes: machine.nodes.iter().map(bare).collect(),
                initial: machine.initial.clone(),
                ..*machine
            }
        };
        Declarations {
            signals: model
                .signals
                .iter()
                .map(|signal| signal.name.clone())
                .zip(model.signal_ids())
                .collect(),
            machines: model
                .machines
                .iter()
                .map(|machine| machine.name.clone())
                .zip(model.machine_ids())
                .collect(),
            nodes: model.machines.iter().map(nodes).collect(),
            model: Network {
                notation: model.notation,
                signals: model.signals.clone(),
                machines: model.machines.iter().map(without_edges).collect(),
                extension: model.extension.clone(),
                ..Network::default()
            },
            ..Declarations::default()
        }
    }

    fn open_machine(&self) -> MachineId {
        MachineId::from_index(self.model.machines.len() - 1)
    }

    pub fn begin_machine(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        name: &Parsed<Name>,
        must_move: bool,
        scope: &Scope,
    ) {
        let expanded = evaluator.declared_name(SymbolKind::Machine, name, scope);
        let full_name = expanded.clone().unwrap_or_else(|| name.text.value.clone());
        evaluator.record(|symbols| symbols.add_prefix(name.text.span(), &full_name));
        self.model.machines.push(Machine {
            name: full_name.clone(),
            nodes: Vec::new(),
            initial: Vec::new(),
            must_move,
            span: name.text.span(),
        });
        self.nodes.push(FxHashMap::default());
        let id = self.open_machine();
        if expanded.is_some() && *self.machines.entry(full_name.clone()).or_insert(id) != id {
            let (span, first) =
                (name.text.span(), self.model.machines[self.machines[&full_name]].span);
            let help = || {
                (span == first).then(|| {
                    format!(
                        "each round of a loop needs a name of its own, such as `{}[i]`",
                        name.text.value.split(['{', '$', '_']).next().unwrap_or_default()
                    )
                })
            };
            evaluator.diagnostics.error_with_help(
                span,
                format!("the machine `{full_name}` is declared twice"),
                help,
            );
        }
    }

    pub fn end_machine(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        name: &Parsed<Name>,
        initial: Option<&Parsed<Vec<Name>>>,
        scope: &Scope,
        is_incomplete: bool,
    ) {
        let id = self.open_machine();
        if is_incomplete {
            return;
        } else if self.model.machines[id].nodes.is_empty() {
            let message = format!("the machine `{}` has no node", self.model.machines[id].name);
            return evaluator.diagnostics.error(name.text.span(), message);
        }
        let mut nodes = vec![NodeId::from_index(0)];
        if let Some(list) = initial {
            // A single name needs no quotes for its spaces, as in `from` and `to`.
            nodes = match self.nodes[id.index()].get(&list.text.value) {
                Some(&only) => {
                    let (text, head) = (&list.text, list.text.value.clone());
                    let name =
                        Name { range: 0..head.len(), head, is_quoted: true, rest: Vec::new() };
                    self.node(evaluator, id, &name, text, scope);
                    vec![only]
                }
                None => list
                    .tree
                    .iter()
                    .filter_map(|name| self.node(evaluator, id, name, &list.text, scope))
                    .collect(),
            };
            if list.tree.is_empty() {
                evaluator
                    .diagnostics
                    .error(list.text.span(), "`initial` must list at least one node");
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        self.model.machines[id].initial = nodes;
    }

    pub fn node(
        &self,
        evaluator: &mut ConstantEvaluator,
        machine: MachineId,
        name: &Name,
        text: &Text,
        scope: &Scope,
    ) -> Option<NodeId> {
        let expanded = evaluator.expand_node_name(name, text, scope)?;
        let found = self.nodes[machine.index()].get(&expanded).copied();
        let full = || {
            found.map(|_| {
                (SymbolKind::Node, format!("{}.{expanded}", self.model.machines[machine].name))
            })
        };
        evaluator.note_use(Written { name, text, scope }, full, &[SymbolKind::Node]);
        if found.is_none() {
            let Machine { name: owner, nodes, .. } = &self.model.machines[machine];
            let message = format!("the machine `{owner}` has no node `{expanded}`");
            let help = || nearest(&expanded, nodes.iter().map(|node| &node.name));
            evaluator.diagnostics.error_with_help(text.span_of(&name.range), message, help);
        }
        found
    }

    pub fn declare(&mut self, evaluator: &mut ConstantEvaluator, item: &Item, scope: &Scope) {
        let owner = scope.machine().map(|_| self.open_machine());
        if let Item::Edge(edge) = item {
            self.declare_edge_name(evaluator, self.open_machine(), edge, scope);
        }
        match item {
            Item::Variable(variable) => {
                self.variables.push((variable.clone(), scope.clone(), owner))
            }
            Item::Clock(clock) => self.clocks.push((clock.clone(), scope.clone(), owner)),
            Item::Functions(all) => self.functions.push((all.clone(), scope.clone(), owner)),
            Item::Measure(measure) => self.measures.push((measure.clone(), scope.clone())),
            Item::Simulation(settings) => self.simulations.push((settings.clone(), scope.clone())),
            Item::Channel(channel) => self.channels.push((channel.clone(), scope.clone())),
            Item::Input(input) if input.ty.is_some() => {
                let name = evaluator.expand_name(&input.name.tree, &input.name.text, scope);
                let declared = name.map(|name| (name.declared(), input.clone(), scope.clone()));
                self.typed_inputs.extend(declared);
            }
            Item::Input(input) => {
                let name = &input.name;
                let Some(id) = self.signal(evaluator, &name.tree, &name.text, scope) else {
                    return;
                };
                self.sources.push((id, input.clone(), scope.clone()));
                let signal = &mut self.model.signals[id];
                if std::mem::replace(&mut signal.is_input, true) {
                    evaluator.diagnostics.error(
                        name.text.span(),
                        format!("the input `{}` is declared twice", signal.name),
                    );
                }
            }
            Item::Node(node) => self.add_node(evaluator, node, scope),
            Item::Edge(edge) => self.edges.push((self.open_machine(), edge.clone(), scope.clone())),
            Item::Assume(guard) => self.assumptions.push((guard.clone(), scope.clone())),
            Item::Fair { guard, condition } => {
                self.constraints.push((guard.clone(), condition.clone(), scope.clone()))
            }
            Item::Phase { name, members, assumption } => {
                self.phases.push((name.clone(), members.clone(), assumption.clone(), scope.clone()))
            }
            Item::Property(property) => self.properties.push((property.clone(), scope.clone())),
            Item::Compute(compute) => self.computes.push((compute.clone(), scope.clone())),
            Item::Deadlock { span, expected, is_checked, description } => {
                let settings = DeadlockSettings {
                    expected: *expected,
                    is_checked: *is_checked,
                    description: description.clone(),
                };
                if self.deadlock.replace(settings).is_some() {
                    evaluator.diagnostics.error(*span, "a project has only one `deadlock`");
                }
            }
            _ => {}
        }
    }

    fn add_node(&mut self, evaluator: &mut ConstantEvaluator, item: &Rc<NodeItem>, scope: &Scope) {
        let (name, emits, is_final) = (&item.name, &item.emits, item.is_final);
        let listed =
            emits.iter().flat_map(|list| list.tree.iter().map(|signal| (signal, &list.text)));
        let mut emits: Vec<SignalId> = listed
            .filter_map(|(signal, text)| self.signal(evaluator, signal, text, scope))
            .collect();
        emits.sort_unstable();
        emits.dedup();
        let Some(expanded) = evaluator.expand_node_name(&name.tree, &name.text, scope) else {
            return;
        };
        let id = self.open_machine();
        let machine = &mut self.model.machines[id];
        evaluator.note_member_of(
            &machine.name,
            SymbolKind::Node,
            &expanded,
            Written::of(name, scope),
        );
        if self.nodes[id.index()]
            .insert(expanded.clone(), NodeId::from_index(machine.nodes.len()))
            .is_some()
        {
            let message = format!("the node `{expanded}` is declared twice in `{}`", machine.name);
            evaluator.diagnostics.error(name.text.span(), message);
        }
        if item.is_safe
            && let Some(other) = machine.safe_node()
        {
            let message = format!(
                "`{}` already has the safe node `{}`",
                machine.name, machine.nodes[other].name
            );
            evaluator.diagnostics.error(name.text.span(), message);
        }
        if item.entry.is_some() || item.delay.is_some() || item.invariant.is_some() {
            self.nodes_with_code.push((
                id,
                NodeId::from_index(machine.nodes.len()),
                item.clone(),
                scope.clone(),
            ));
        }
        let delay = item.delay.iter().map(|delay| format!("delay {}", delay.text.value));
        let entry = item.entry.iter().map(|entry| format!("entry {}", entry.text.value));
        let invariant =
            item.invariant.iter().map(|guard| format!("invariant {}", guard.text.value));
        machine.nodes.push(Node {
            name: expanded,
            position: item.position,
            captions: invariant.chain(delay).chain(entry).collect(),
            emits,
            is_final,
            is_safe: item.is_safe,
            span: name.text.span(),
            ..Node::default()
        });
    }

    fn signal(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        name: &Name,
        text: &Text,
        scope: &Scope,
    ) -> Option<SignalId> {
        if name.rest.iter().any(|piece| matches!(piece, Piece::EveryIndex)) {
            evaluator
                .diagnostics
                .error(text.span_of(&name.range), "`[*]` may stand only in `exclusive`");
            return None;
        }
        let signals = &mut self.model.signals;
        let id = self
            .signals
            .entry(evaluator.expand_name(name, text, scope)?.declared())
            .or_insert_with_key(|expanded| {
                signals.push(Signal {
                    name: expanded.clone(),
                    is_input: false,
                    span: text.span_of(&name.range),
                });
                SignalId::from_index(signals.len() - 1)
            });
        evaluator.note_declaration(
            SymbolKind::Signal,
            &signals[*id].name,
            Written { name, text, scope },
            None,
        );
        Some(*id)
    }
}
