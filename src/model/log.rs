//! What a log can say about a run. A row has a state, and the inputs of the step that leaves it.

use super::code::{Type, Word};
use super::semantics::State;
use super::{MachineId, Network, SignalId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observable {
    /// It is present if the environment raises it, or a machine emits it.
    Input(SignalId),
    TypedInput(usize),
    Signal(SignalId),
    Node(MachineId),
    Slot(usize),
    /// The steps that remain of it.
    Delay(MachineId),
}

#[derive(Clone, Debug)]
pub struct LogColumn {
    pub name: String,
    pub observable: Observable,
    pub is_bool: bool,
    /// What its values are called, from 0 up. It is empty for a number or a bool.
    pub value_names: Vec<String>,
    /// `None` if its values have no lower bound.
    pub least: Option<Word>,
}

/// `None` is unobserved, and may be anything.
pub type Cell = Option<Word>;

impl LogColumn {
    pub fn text(&self, value: Word) -> String {
        self.value_names.get(value as usize).cloned().unwrap_or_else(|| value.to_string())
    }
}

impl Network {
    /// The inputs come first, and then the signals, the machines, the variables and the delays. One that has
    /// the name of an earlier one gets `(node)` or `(value)` after it.
    pub fn log_columns(&self) -> Vec<LogColumn> {
        let plain = |name: String, observable: Observable| LogColumn {
            name,
            observable,
            is_bool: false,
            value_names: Vec::new(),
            least: Some(0),
        };
        let signals = |are_inputs: bool| {
            let ids = self.signal_ids().filter(move |&id| self.signals[id].is_input == are_inputs);
            let observable = if are_inputs { Observable::Input } else { Observable::Signal };
            ids.map(move |id| LogColumn {
                is_bool: true,
                ..plain(self.signals[id].name.clone(), observable(id))
            })
        };
        let typed = self.extension.inputs.iter().enumerate().map(|(position, input)| LogColumn {
            is_bool: input.ty == Type::Bool,
            value_names: if input.ty == Type::Bool {
                Vec::new()
            } else {
                input.value_names.clone()
            },
            least: Some(input.ends[0]),
            ..plain(input.name.clone(), Observable::TypedInput(position))
        });
        let nodes = self.machine_ids().zip(&self.machines).map(|(id, machine)| LogColumn {
            value_names: machine.nodes.iter().map(|node| node.name.clone()).collect(),
            ..plain(machine.name.clone(), Observable::Node(id))
        });
        let slots = self.extension.variables.iter().flat_map(|variable| {
            variable.slots().map(move |slot| LogColumn {
                is_bool: variable.ty == Type::Bool,
                value_names: variable
                    .enumeration()
                    .map(|named| named.values.clone())
                    .unwrap_or_default(),
                least: variable.bounds[0],
                ..plain(variable.slot_name(slot), Observable::Slot(slot))
            })
        });
        let delays = State::timed(self)
            .map(|id| plain(self.machines[id].delay_name(), Observable::Delay(id)));
        let mut names = rustc_hash::FxHashSet::default();
        let distinct = |mut column: LogColumn| {
            if !names.insert(column.name.clone()) {
                column.name += if matches!(column.observable, Observable::Node(_)) {
                    "(node)"
                } else {
                    "(value)"
                };
            }
            column
        };
        signals(true)
            .chain(typed)
            .chain(signals(false))
            .chain(nodes)
            .chain(slots)
            .chain(delays)
            .map(distinct)
            .collect()
    }
}
