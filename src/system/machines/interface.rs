//! The interface of a network: its signals, nodes and variables, and its inputs.

use super::NetworkWires;
use crate::model::code::Type;
use crate::model::isomorphism::Observable;
use crate::model::{Network, TypedInput};
use crate::system::integer::Integer;
use crate::system::interface::{
    InputValues, Interface, NamedInput, Output, OutputKind, OutputValue,
};
use crate::system::{Bit, Circuit, Wire};

fn values_of(input: &TypedInput) -> InputValues {
    match input.ty {
        Type::Bool => InputValues::Truth,
        _ if input.value_names.is_empty() => {
            InputValues::Range(input.ends[0].into(), input.ends[1].into())
        }
        _ => InputValues::Listed(input.value_names.clone()),
    }
}

impl NetworkWires {
    /// `circuit` is that of the system which `model` was lowered to with these wires.
    pub fn interface(&self, model: &Network, circuit: &mut Circuit) -> Interface {
        let mut outputs = Vec::new();
        let mut add = |name, kind, value, observable| {
            outputs.push(Output { name, kind, value, observable: Some(observable) })
        };
        for id in model.signal_ids().filter(|id| !self.emissions[id.index()].is_empty()) {
            let value = OutputValue::Truth(self.emitted(id, circuit));
            add(model.signals[id].name.clone(), OutputKind::Signal, value, Observable::Signal(id));
        }
        for (id, machine) in model.machine_ids().zip(&model.machines) {
            for (node, wires) in machine.node_ids().zip(&self.nodes[id.index()]) {
                let name = format!("{}.{}", machine.name, machine.nodes[node].name);
                let value = OutputValue::Truth(wires.at);
                add(name, OutputKind::Internal, value, Observable::Node(id, node));
            }
        }
        let mut next_bit: usize = model.machines.iter().map(|machine| machine.bits()).sum();
        let fields = model.fields().unwrap_or_default();
        for (slot, field) in fields.into_iter().enumerate().take(model.extension.initial.len()) {
            let bits = (next_bit..next_bit + field.bits()).rev();
            let bits: Vec<Wire> = bits.map(|bit| circuit.bit(Bit::State(bit))).collect();
            next_bit += bits.len();
            let variable = model.extension.variable_at(slot);
            let value = match (variable.enumeration(), &bits[..]) {
                (Some(enumeration), _) => OutputValue::listed(circuit, &enumeration.values, &bits),
                (None, &[only]) if variable.ty == Type::Bool => OutputValue::Truth(only),
                _ => OutputValue::Number(Integer {
                    low: field.low.into(),
                    bits,
                    high: field.high.into(),
                }),
            };
            let kind = variable.owner.map_or(OutputKind::SharedVariable, |_| OutputKind::Internal);
            add(field.name, kind, value, Observable::Slot(slot));
        }

        let signals = model.inputs().map(|id| (&model.signals[id].name, 1, InputValues::Truth));
        let typed = model.extension.inputs.iter();
        let typed = typed.map(|input| (&input.name, input.bits(), values_of(input)));
        let mut next_bit = 0;
        let named = |(name, width, values): (&String, usize, InputValues)| {
            next_bit += width;
            NamedInput { name: name.clone(), bits: next_bit - width..next_bit, values }
        };
        Interface { outputs, inputs: signals.chain(typed).map(named).collect() }
    }
}
