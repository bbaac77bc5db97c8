//! A state of a network, and its conversion to and from bits and named values.

use super::columns::{Columns, TypedColumns};
use super::shown_value::Value;
use crate::model::code::Word;
use crate::model::{Field, Machine, MachineId, Network, NodeId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// By machine.
    pub nodes: Vec<NodeId>,
    /// By slot.
    pub values: Vec<Word>,
    /// By machine: the steps that remain of its delay, in a model with `time="steps"`.
    pub waits: Vec<i64>,
}

impl State {
    /// The state with these nodes, the initial values, and no delay running. In a model without
    /// data and delays every state is of this form.
    pub fn at(model: &Network, nodes: Vec<NodeId>) -> State {
        State { waits: vec![0; nodes.len()], values: model.extension.initial.clone(), nodes }
    }

    /// The columns of a trace: the machines, the slots, and the delays of the timed machines.
    pub fn names(model: &Network) -> Vec<String> {
        let machines = model.machines.iter().map(|machine| machine.name.clone());
        let variables = model.extension.variables.iter();
        let slots =
            variables.flat_map(|variable| variable.slots().map(|slot| variable.slot_name(slot)));
        let delays = State::timed(model).map(|id| model.machines[id].delay_name());
        machines.chain(slots).chain(delays).collect()
    }

    /// Those columns as a reader sees them.
    pub fn columns(model: &Network) -> Columns {
        Columns::new(&State::names(model), &TypedColumns::of(model))
            .of_a_net_if(model.net.is_some())
    }

    /// The machines whose remaining delay is a part of the state.
    pub fn timed(model: &Network) -> impl Iterator<Item = MachineId> {
        model
            .machine_ids()
            .filter(|&id| model.extension.continuous.is_none() && model.machines[id].has_delays())
    }

    /// Its values in the order of [`State::names`].
    pub fn shown(&self, model: &Network) -> Vec<Value> {
        let nodes = model.machines.iter().zip(&self.nodes);
        let nodes = nodes.map(|(machine, &node)| Value::Name(machine.nodes[node].name[..].into()));
        let timed: Vec<MachineId> = State::timed(model).collect();
        nodes.chain(self.shown_data(model, &timed)).collect()
    }

    /// The part of [`State::shown`] after the nodes.
    pub(super) fn shown_data(
        &self,
        model: &Network,
        timed: &[MachineId],
    ) -> impl Iterator<Item = Value> {
        let typed = model.extension.slot_types().zip(&self.values);
        let waits = timed.iter().map(|id| Value::Number(self.waits[id.index()]));
        typed.map(|(ty, &value)| Value::of(ty, value)).chain(waits)
    }

    /// The state bits of the model's transition system: each machine's node, and then each of
    /// [`Network::fields`], most significant bit first. `None` if the model is not finite-state.
    pub fn bits(&self, model: &Network) -> Option<Vec<bool>> {
        State::encode(model, std::slice::from_ref(self))?.pop()
    }

    /// [`State::bits`], for many states.
    pub fn encode(model: &Network, states: &[State]) -> Option<Vec<Vec<bool>>> {
        let (fields, codes) =
            (model.fields().ok()?, Vec::from_iter(model.machines.iter().map(Machine::codes)));
        let encode = |state: &State| {
            let nodes = model.machines.iter().zip(&codes).zip(&state.nodes);
            let nodes =
                nodes.map(|((machine, codes), node)| (codes[node.index()] as u64, machine.bits()));
            let values = fields.iter().zip(state.values.iter().chain(&state.waits));
            let values = values.map(|(field, value)| (value.abs_diff(field.low), field.bits()));
            let binary = |(number, width): (u64, usize)| {
                (0..width).rev().map(move |bit| number >> bit & 1 == 1)
            };
            nodes.chain(values).flat_map(binary).collect()
        };
        Some(states.iter().map(encode).collect())
    }

    /// The inverse of [`State::bits`], for many states. `None` if a code stands for no node.
    pub fn decode(model: &Network, states: &[Vec<bool>]) -> Option<Vec<State>> {
        let fields = model.fields().ok()?;
        let nodes_by_code: Vec<Vec<NodeId>> =
            model.machines.iter().map(Machine::nodes_by_distance).collect();
        let decode = |bits: &Vec<bool>| {
            let mut bits = bits.iter();
            let mut number = |width: usize| {
                bits.by_ref().take(width).fold(0i64, |number, &bit| number << 1 | i64::from(bit))
            };
            let node = |(machine, nodes): (&Machine, &Vec<NodeId>)| {
                nodes.get(number(machine.bits()) as usize).copied()
            };
            let nodes =
                model.machines.iter().zip(&nodes_by_code).map(node).collect::<Option<_>>()?;
            let (slots, delays) = fields.split_at(model.extension.initial.len());
            let mut value = |field: &Field| field.low.wrapping_add(number(field.bits()));
            let values = slots.iter().map(&mut value).collect();
            Some(State { nodes, values, waits: delays.iter().map(value).collect() })
        };
        states.iter().map(decode).collect()
    }
}
