//! Lets a reduction keep a variable, as one signal for each of its values.

use super::signals_only::SignalsOnly;
use crate::model::code::{Code, CodeKind, DataVariableId, LValue, Op, Site, Type, Word};
use crate::model::{Network, Signal, SignalId, names_part_of};

const MOST_VALUES: Word = 256;

/// The slots of the variable `pattern`, or of its elements and fields.
pub fn slots_named(model: &Network, pattern: &str) -> Vec<usize> {
    let extension = &model.extension;
    let is_named =
        |&slot: &usize| names_part_of(pattern, &extension.variable_at(slot).slot_name(slot));
    (0..extension.initial.len()).filter(is_named).collect()
}

/// Adds a signal such as `count=3` for each value of `slot`, which no node emits. It refuses
/// a variable that has too many values.
pub fn add_value_signals(rewritten: &mut SignalsOnly, slot: usize) -> Result<(), String> {
    let Network { signals, extension, .. } = &mut rewritten.model;
    let id = DataVariableId::from_index(extension.position_of_slot(slot));
    let variable = extension.variables[id].clone();
    let (name, site) = (variable.slot_name(slot), Site(variable.span));
    let values = match (variable.ty, variable.bounds) {
        (Type::Bool, _) => 1..=1,
        (Type::Int, [Some(low), Some(high)]) if high.saturating_sub(low) < MOST_VALUES => {
            low..=high
        }
        _ => return Err(format!("`{name}` has more than {MOST_VALUES} values")),
    };
    let signal_for = |value: Word| {
        let name = match variable.enumeration() {
            _ if variable.ty == Type::Bool => name.clone(),
            Some(named) => format!("{name}={}", named.values[value as usize]),
            None => format!("{name}={value}"),
        };
        let operands = [CodeKind::Read(LValue::Slot(id, slot)), CodeKind::Constant(value)];
        let operands = operands.map(|kind| Code { kind, ty: variable.ty, site });
        let test =
            Code { kind: CodeKind::Apply(Op::Equal, Box::new(operands)), ty: Type::Bool, site };
        extension.predicates.push((test, name.clone()));
        signals.push(Signal { name, is_input: false, span: variable.span });
        let signal = SignalId::from_index(signals.len() - 1);
        rewritten.asked.insert(signal);
        (signal, extension.predicates.len() - 1)
    };
    rewritten.value_signals.extend(values.map(signal_for));
    Ok(())
}
