//! A network as a labelled graph that holds all that its steps and its deadlocks depend on, and no
//! hidden name.
//!
//! The structs are taken apart field by field, so that a new field cannot be overlooked here.

use rustc_hash::FxHashMap;

use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::model::code::{Action, Code, CodeKind, DataVariableId, Function, LValue};
use crate::model::{
    Atom, DataVariable, Edge, Extension, Formula, Guard, Machine, MachineId, Network, Node, NodeId,
    Operator, SignalId, TypedInput,
};

/// What can be seen of a network's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observable {
    /// Some machine emits it.
    Signal(SignalId),
    Node(MachineId, NodeId),
    Slot(usize),
}

/// A kind of syntax, and its attributes as text.
type Label = (&'static str, String);

#[derive(Default)]
pub struct SyntaxGraph {
    pub labels: Vec<Label>,
    /// The source, the target's role in it, and the target.
    pub arcs: Vec<(u32, u32, u32)>,
}

/// What several places may refer to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Declared {
    Signal(SignalId),
    Machine(MachineId),
    Node(MachineId, NodeId),
    Edge(MachineId, NodeId, usize),
    Variable(DataVariableId),
    Input(usize),
    Local(usize),
    Function(usize),
    Predicate(usize),
}

struct GraphBuilder<'a> {
    model: &'a Network,
    sees_inputs: bool,
    graph: SyntaxGraph,
    vertices: FxHashMap<Declared, u32>,
    /// Those that have a vertex, and not yet its label and its arcs.
    pending: Vec<Declared>,
}

impl SyntaxGraph {
    pub fn of(model: &Network, kept: &[Observable], sees_inputs: bool) -> SyntaxGraph {
        let (graph, vertices, pending) = Default::default();
        let mut builder = GraphBuilder { model, sees_inputs, graph, vertices, pending };
        builder.add_network();
        for (position, observable) in kept.iter().enumerate() {
            builder.add_observable(position, *observable);
        }
        while let Some(declared) = builder.pending.pop() {
            builder.define(declared);
        }
        builder.graph
    }
}

impl GraphBuilder<'_> {
    fn link(&mut self, from: u32, role: u32, targets: impl IntoIterator<Item = u32>) {
        self.graph.arcs.extend(targets.into_iter().map(|to| (from, role, to)));
    }

    /// A new vertex whose operands have their positions as roles.
    fn add(&mut self, kind: &'static str, attributes: String, operands: &[u32]) -> u32 {
        checkpoint(size_of::<Label>() + 48 * operands.len());
        let vertex = self.graph.labels.len() as u32;
        self.graph.labels.push((kind, attributes));
        (0..).zip(operands).for_each(|(role, &operand)| self.link(vertex, role, [operand]));
        vertex
    }

    fn vertex(&mut self, declared: Declared) -> u32 {
        if let Some(&known) = self.vertices.get(&declared) {
            return known;
        }
        let vertex = self.add("", String::new(), &[]);
        self.vertices.insert(declared, vertex);
        self.pending.push(declared);
        vertex
    }

    fn add_network(&mut self) {
        let Network {
            assumptions,
            extension,
            signals: _,
            machines: _,
            name: _,
            notation: _,
            edge_names: _,
            constraints: _,
            properties: _,
            distances: _,
            phases: _,
            net: _,
        } = self.model;
        let Extension {
            input_variables: _,
            externals: _,
            continuous,
            is_interleaved,
            steps_take_edges,
            clocks,
            variables: _,
            initial: _,
            constants: _,
            inputs: _,
            locals: _,
            message_locals: _,
            functions: _,
            predicates: _,
            sources: _,
            measures: _,
            settings: _,
            progress: _,
        } = extension;
        let schedule = (continuous.is_some(), is_interleaved, steps_take_edges);
        let root = self.add("network", format!("{schedule:?}"), &[]);
        let assumed = Vec::from_iter(assumptions.iter().map(|assumed| self.guard(&assumed.guard)));
        self.link(root, 0, assumed);
        let tick = clocks.tick.map(|tick| self.vertex(Declared::Signal(tick)));
        self.link(root, 1, tick);
        let clocks = Vec::from_iter(clocks.slots.iter().map(|&slot| self.slot(slot)));
        self.link(root, 2, clocks);
        self.model.machine_ids().for_each(|id| _ = self.vertex(Declared::Machine(id)));
    }

    fn add_observable(&mut self, position: usize, observable: Observable) {
        let (target, names) = match observable {
            Observable::Signal(id) => (self.vertex(Declared::Signal(id)), None),
            Observable::Node(machine, node) => (self.vertex(Declared::Node(machine, node)), None),
            Observable::Slot(slot) => {
                (self.slot(slot), self.model.extension.variable_at(slot).enumeration())
            }
        };
        let names = names.as_ref().map(|enumeration| &enumeration.values);
        self.add("kept", format!("{position} {names:?}"), &[target]);
    }

    fn define(&mut self, declared: Declared) {
        let (model, vertex) = (self.model, self.vertices[&declared]);
        let (label, parts): (Label, Vec<Vec<u32>>) = match declared {
            Declared::Signal(id) => {
                let signal = &model.signals[id];
                let name = if signal.is_input && self.sees_inputs { &signal.name } else { "" };
                ((if signal.is_input { "input" } else { "signal" }, name.to_owned()), Vec::new())
            }
            Declared::Machine(id) => self.machine(id),
            Declared::Node(machine, node) => self.node(machine, node),
            Declared::Edge(machine, node, position) => {
                self.edge(machine, &model.machines[machine].nodes[node].edges[position])
            }
            Declared::Variable(id) => {
                let variable @ DataVariable {
                    ty,
                    size,
                    bounds,
                    name: _,
                    owner: _,
                    first_slot: _,
                    span: _,
                    leaf_of: _,
                } = &model.extension.variables[id];
                let initial = &model.extension.initial[variable.slots()];
                (("variable", format!("{:?}", (ty, size, bounds, initial))), Vec::new())
            }
            Declared::Input(input) => {
                let TypedInput { name, ty, ends, value_names, enumeration: _, distribution: _ } =
                    &model.extension.inputs[input];
                let names = self.sees_inputs.then_some((name, value_names));
                (("typed input", format!("{:?}", (ty, ends, names))), Vec::new())
            }
            Declared::Local(local) => {
                (("local", format!("{:?}", model.extension.locals[local].1)), Vec::new())
            }
            Declared::Function(function) => {
                let Function { returns, parameters, result, body, name: _ } =
                    &model.extension.functions[function];
                let locals = parameters.iter().chain([result]);
                let mut parts =
                    Vec::from_iter(locals.map(|&local| vec![self.vertex(Declared::Local(local))]));
                parts.push(vec![self.block(body)]);
                (("function", format!("{returns:?}")), parts)
            }
            Declared::Predicate(predicate) => {
                let code = self.code(&model.extension.predicates[predicate].0);
                (("predicate", String::new()), vec![vec![code]])
            }
        };
        self.graph.labels[vertex as usize] = label;
        (0..).zip(parts).for_each(|(role, targets)| self.link(vertex, role, targets));
    }

    fn machine(&mut self, id: MachineId) -> (Label, Vec<Vec<u32>>) {
        let machine @ Machine { initial, must_move, nodes: _, name: _, span: _ } =
            &self.model.machines[id];
        let parts = [machine.node_ids().collect(), initial.clone()].map(|nodes: Vec<NodeId>| {
            nodes.into_iter().map(|node| self.vertex(Declared::Node(id, node))).collect()
        });
        (("machine", must_move.to_string()), parts.into())
    }

    fn node(&mut self, machine: MachineId, node: NodeId) -> (Label, Vec<Vec<u32>>) {
        let Node {
            emits,
            is_final,
            is_safe,
            edges,
            member_moves,
            entry,
            delay,
            name: _,
            description: _,
            position: _,
            captions: _,
            span: _,
        } = &self.model.machines[machine].nodes[node];
        let parts = vec![
            emits.iter().map(|&signal| self.vertex(Declared::Signal(signal))).collect(),
            (0..edges.len()).map(|at| self.vertex(Declared::Edge(machine, node, at))).collect(),
            member_moves.iter().map(|guard| self.guard(guard)).collect(),
            Vec::from_iter((!entry.is_empty()).then(|| self.block(entry))),
            delay.iter().map(|delay| self.code(&delay.possible)).collect(),
        ];
        (("node", format!("{is_final} {is_safe}")), parts)
    }

    /// A weight of 0 is part of the guards.
    fn edge(&mut self, machine: MachineId, edge: &Edge) -> (Label, Vec<Vec<u32>>) {
        let Edge {
            to,
            guards,
            is_else,
            action,
            interrupts,
            rendezvous,
            name: _,
            selection: _,
            fairness: _,
            weights: _,
            captions: _,
            span: _,
        } = edge;
        let twin = edge.partner().map(|twin| Declared::Edge(twin.machine, twin.from, twin.edge));
        let parts = vec![
            vec![self.vertex(Declared::Node(machine, *to))],
            guards.iter().map(|guard| self.guard(guard)).collect(),
            Vec::from_iter((!action.is_empty()).then(|| self.block(action))),
            Vec::from_iter(twin.map(|twin| self.vertex(twin))),
        ];
        let sends = rendezvous.as_ref().map(|rendezvous| rendezvous.sends);
        (("edge", format!("{:?}", (is_else, interrupts, sends))), parts)
    }

    fn guard(&mut self, guard: &Guard) -> u32 {
        match *guard {
            Formula::Atom(Atom::Signal(id)) => self.vertex(Declared::Signal(id)),
            Formula::Atom(Atom::At(machine, node)) => self.vertex(Declared::Node(machine, node)),
            Formula::Atom(Atom::Ready(machine)) => self.vertex(Declared::Machine(machine)),
            Formula::Atom(Atom::Data(predicate)) => self.vertex(Declared::Predicate(predicate)),
            Formula::Atom(_) => {
                unreachable!("readers allow only signals, nodes and predicates in a guard")
            }
            Formula::Apply(operator, ref operands) => {
                let operands =
                    Vec::from_iter(operands.iter().map(|operand| deeper(|| self.guard(operand))));
                let (ordered, unordered) = operands.split_at(if operator == Operator::Implies {
                    operands.len()
                } else {
                    0
                });
                let vertex = self.add("guard", format!("{operator:?}"), ordered);
                self.link(vertex, 0, unordered.iter().copied());
                vertex
            }
        }
    }

    fn slot(&mut self, slot: usize) -> u32 {
        let extension = &self.model.extension;
        let variable = DataVariableId::from_index(extension.position_of_slot(slot));
        let whole = self.vertex(Declared::Variable(variable));
        self.add("slot", (slot - extension.variables[variable].first_slot).to_string(), &[whole])
    }

    fn place(&mut self, place: &LValue) -> u32 {
        match place {
            LValue::Local(local) => self.vertex(Declared::Local(*local)),
            LValue::Slot(_, slot) => self.slot(*slot),
            LValue::Element(id, index) => {
                let operands = [self.vertex(Declared::Variable(*id)), self.code(index)];
                self.add("element", String::new(), &operands)
            }
        }
    }

    fn code(&mut self, code @ Code { kind, ty, site: _ }: &Code) -> u32 {
        let mut operands = Vec::new();
        let operation = match kind {
            CodeKind::Read(place) => {
                let place = deeper(|| self.place(place));
                return self.add("read", format!("{ty:?}"), &[place]);
            }
            CodeKind::Constant(value) => value.to_string(),
            CodeKind::Apply(op, _) => format!("{op:?}"),
            CodeKind::Draw(distribution, _) => format!("{distribution:?}"),
            CodeKind::Choose(_) => "choose".to_owned(),
            CodeKind::Input(input) => {
                operands.push(self.vertex(Declared::Input(*input)));
                "input".to_owned()
            }
            CodeKind::Call(function, _) => {
                operands.push(self.vertex(Declared::Function(*function)));
                "call".to_owned()
            }
        };
        operands.extend(code.operands().iter().map(|operand| deeper(|| self.code(operand))));
        self.add("code", format!("{operation} {ty:?}"), &operands)
    }

    fn block(&mut self, actions: &[Action]) -> u32 {
        let statements =
            Vec::from_iter(actions.iter().map(|action| deeper(|| self.action(action))));
        self.add("block", String::new(), &statements)
    }

    fn action(&mut self, action: &Action) -> u32 {
        let (kind, operands) = match action {
            Action::Assign(place, value, _) => {
                ("assign", vec![self.place(place), self.code(value)])
            }
            Action::Evaluate(code) => ("evaluate", vec![self.code(code)]),
            Action::If(test, then, otherwise) => {
                ("if", vec![self.code(test), self.block(then), self.block(otherwise)])
            }
            Action::Loop { test, body, step, site: _ } => {
                ("loop", vec![self.code(test), self.block(body), self.block(step)])
            }
            Action::Break => ("break", Vec::new()),
            Action::Continue => ("continue", Vec::new()),
            Action::Return => ("return", Vec::new()),
        };
        self.add(kind, String::new(), &operands)
    }
}
