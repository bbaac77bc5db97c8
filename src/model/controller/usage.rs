//! What some code and guards read, write and call.

use std::collections::BTreeSet;

use crate::model::code::{Action, Code, CodeKind, DataVariableId, LValue, expressions, nested};
use crate::model::{Atom, Extension, Guard, Machine, MachineId, Node, SignalId};

/// It takes in the functions that are called, but not the bodies of commands, which stand for hardware.
#[derive(Clone, Default)]
pub struct Usage {
    pub reads: BTreeSet<DataVariableId>,
    pub writes: BTreeSet<DataVariableId>,
    pub inputs: BTreeSet<usize>,
    pub signals: BTreeSet<SignalId>,
    /// The machines whose node is tested.
    pub machines: BTreeSet<MachineId>,
    pub functions: BTreeSet<usize>,
}

fn variable_of(place: &LValue) -> Option<DataVariableId> {
    if let LValue::Slot(id, _) | LValue::Element(id, _) = place { Some(*id) } else { None }
}

impl Usage {
    pub fn of_actions(extension: &Extension, actions: &[Action]) -> Usage {
        let mut usage = Usage::default();
        usage.add_actions(extension, actions);
        usage
    }

    pub fn add_code(&mut self, extension: &Extension, code: &Code) {
        for part in code.parts() {
            match &part.kind {
                CodeKind::Read(place) => self.reads.extend(variable_of(place)),
                CodeKind::Input(input) => _ = self.inputs.insert(*input),
                CodeKind::Call(function, _) => {
                    let is_command = extension
                        .external(*function)
                        .is_some_and(|external| external.returns.is_none());
                    if self.functions.insert(*function) && !is_command {
                        self.add_actions(extension, &extension.functions[*function].body);
                    }
                }
                _ => {}
            }
        }
    }

    pub fn add_actions(&mut self, extension: &Extension, actions: &[Action]) {
        expressions(actions).for_each(|code| self.add_code(extension, code));
        for action in nested(actions) {
            if let Action::Assign(place, ..) = action {
                self.writes.extend(variable_of(place));
            }
        }
    }

    pub fn add_guard(&mut self, extension: &Extension, guard: &Guard) {
        for atom in guard.atoms() {
            match *atom {
                Atom::Signal(signal) => _ = self.signals.insert(signal),
                Atom::Data(predicate) => {
                    self.add_code(extension, &extension.predicates[predicate].0)
                }
                _ => self.machines.extend(atom.machine()),
            }
        }
    }

    /// Adds its entry and its delay.
    pub fn add_arrival(&mut self, extension: &Extension, node: &Node) {
        self.add_actions(extension, &node.entry);
        node.delay.iter().for_each(|delay| self.add_code(extension, &delay.possible));
    }

    /// Adds all of a machine but its guards.
    pub fn add_moves(&mut self, extension: &Extension, machine: &Machine) {
        for node in &machine.nodes {
            self.add_arrival(extension, node);
            node.edges.iter().for_each(|edge| self.add_actions(extension, &edge.action));
        }
    }

    pub fn add_guards(&mut self, extension: &Extension, machine: &Machine) {
        machine
            .nodes
            .iter()
            .flat_map(Node::guards)
            .for_each(|guard| self.add_guard(extension, guard));
    }
}
