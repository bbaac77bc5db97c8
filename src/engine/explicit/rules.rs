//! A model's guards, compiled to tests on an unpacked state.

use super::packing::Packing;
use crate::model::{Atom, Field, Formula, Guard, MachineId, Network, NodeId, Operator};

pub enum Test {
    Constant(bool),
    /// A machine, and its nodes as a mask, or else in rising order.
    AtFew(usize, u64),
    At(usize, Box<[u32]>),
    Input(usize),
    /// One of [`Rules::signals`].
    Signal(usize),
    Data(usize),
    Deadlock,
    Terminated,
    Not(Box<Test>),
    /// The operands, and the value of one that decides the whole.
    Junction(Box<[Test]>, bool),
    /// Of any other Boolean operator.
    Count(Operator, Box<[Test]>),
}

pub struct MachineRules {
    /// By node, and one more: where its edges start among `guards`.
    pub first_edge: Vec<usize>,
    pub guards: Vec<Test>,
}

pub struct Rules<'a> {
    pub model: &'a Network,
    pub packing: Packing,
    pub signals: Vec<Test>,
    pub machines: Vec<MachineRules>,
    pub assumptions: Vec<Test>,
    /// The machines that have a delay, and those that have a final node.
    pub timed: Vec<usize>,
    pub ending: Vec<usize>,
}

fn at(machine: MachineId, nodes: impl Iterator<Item = NodeId>) -> Test {
    let mut nodes: Vec<u32> = nodes.map(|node| node.index() as u32).collect();
    nodes.sort_unstable();
    match nodes.last() {
        Some(64..) => Test::At(machine.index(), nodes.into()),
        _ => Test::AtFew(machine.index(), nodes.iter().fold(0, |mask, node| mask | 1 << node)),
    }
}

fn junction(mut operands: Vec<Test>, decisive: bool) -> Test {
    match operands.len() {
        0 => Test::Constant(!decisive),
        1 => operands.remove(0),
        _ => Test::Junction(operands.into(), decisive),
    }
}

impl<'a> Rules<'a> {
    /// `fields` are the model's variables and delays, in the order of a state.
    pub fn new(model: &'a Network, fields: &[Field]) -> Rules<'a> {
        let signal = |(number, emitters): (usize, Vec<(MachineId, NodeId)>)| {
            let emitted = emitters
                .chunk_by(|a, b| a.0 == b.0)
                .map(|group| at(group[0].0, group.iter().map(|&(_, node)| node)));
            junction(
                emitted
                    .chain(model.signals[number].is_input.then_some(Test::Input(number)))
                    .collect(),
                true,
            )
        };
        let those = |test: fn(&crate::model::Machine) -> bool| {
            (0..model.machines.len()).filter(|&index| test(&model.machines[index])).collect()
        };
        let mut rules = Rules {
            model,
            packing: Packing::new(model, fields),
            signals: model.emitters().into_iter().enumerate().map(signal).collect(),
            machines: Vec::new(),
            assumptions: Vec::new(),
            timed: those(|machine| machine.has_delays()),
            ending: those(|machine| machine.nodes.iter().any(|node| node.is_final)),
        };
        rules.assumptions =
            model.assumptions.iter().map(|assumption| rules.compile(&assumption.guard)).collect();
        for machine in &model.machines {
            let mut compiled = MachineRules { first_edge: vec![0], guards: Vec::new() };
            for node in &machine.nodes {
                compiled.guards.extend(node.edges.iter().map(|edge| rules.any(&edge.guards)));
                compiled.first_edge.push(compiled.guards.len());
            }
            rules.machines.push(compiled);
        }
        rules
    }

    fn any(&self, guards: &[Guard]) -> Test {
        let node = |guard: &Guard| {
            if let Formula::Atom(Atom::At(machine, node)) = *guard {
                Some((machine, node))
            } else {
                None
            }
        };
        match guards.iter().map(node).collect::<Option<Vec<_>>>() {
            Some(nodes) if !nodes.is_empty() && nodes.iter().all(|pair| pair.0 == nodes[0].0) => {
                at(nodes[0].0, nodes.iter().map(|pair| pair.1))
            }
            _ => junction(guards.iter().map(|guard| self.compile(guard)).collect(), true),
        }
    }

    /// Whether [`Rules::compile`] takes a formula.
    pub fn can_compile(formula: &Formula<Atom>) -> bool {
        !formula.any(&|part| match part {
            Formula::Atom(atom) => {
                matches!(atom, Atom::Changes(_) | Atom::Stuck(_) | Atom::Initial)
            }
            Formula::Apply(operator, _) => !operator.is_boolean(),
        })
    }

    pub fn compile(&self, guard: &Guard) -> Test {
        let all =
            || guard.operands().iter().map(|operand| self.compile(operand)).collect::<Vec<Test>>();
        match *guard {
            Formula::Atom(Atom::Signal(id)) => match self.signals[id.index()] {
                Test::AtFew(machine, mask) => Test::AtFew(machine, mask),
                Test::Input(input) => Test::Input(input),
                _ => Test::Signal(id.index()),
            },
            Formula::Atom(Atom::At(machine, node)) => at(machine, [node].into_iter()),
            Formula::Atom(Atom::Emits(id, signal)) => {
                let machine = &self.model.machines[id];
                at(
                    id,
                    machine.node_ids().filter(|&node| machine.nodes[node].emits.contains(&signal)),
                )
            }
            Formula::Atom(Atom::Data(predicate)) => Test::Data(predicate),
            Formula::Atom(Atom::Deadlock) => Test::Deadlock,
            Formula::Atom(Atom::Terminated) => Test::Terminated,
            Formula::Atom(_) => unreachable!("callers ask `can_compile` first"),
            Formula::Apply(Operator::Not, _) => Test::Not(Box::new(all().remove(0))),
            Formula::Apply(Operator::And, _) => junction(all(), false),
            Formula::Apply(Operator::Or, ref operands) => self.any(operands),
            Formula::Apply(Operator::Implies, ref sides) => junction(
                vec![Test::Not(Box::new(self.compile(&sides[0]))), self.compile(&sides[1])],
                true,
            ),
            Formula::Apply(operator, _) => Test::Count(operator, all().into()),
        }
    }
}
