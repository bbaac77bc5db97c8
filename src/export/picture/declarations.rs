//! The variables that are listed beside the drawing of a machine.

use crate::base::Span;
use crate::model::data_type::DataType;
use crate::model::{MachineId, Network};

const MOST_LINES: usize = 24;

/// The variables and clocks of a machine, or the shared ones, each with where it is declared.
pub fn declarations(model: &Network, owner: Option<MachineId>) -> Vec<(String, Span)> {
    let prefix = owner.map(|id| format!("{}.", model.machines[id].name)).unwrap_or_default();
    let clocks = Vec::from_iter(model.extension.clock_tops().map(|(slot, _)| slot));
    let variables = model.extension.variables.iter().filter(|variable| variable.owner == owner);
    let lines = variables.filter_map(|variable| {
        let scalar = DataType::Scalar(variable.ty, variable.bounds);
        let (name, ty) = match (&variable.leaf_of, variable.size) {
            (Some((whole, 0)), _) => (&whole.name, whole.ty.to_string()),
            (Some(_), _) => return None,
            _ if clocks.contains(&variable.first_slot) => (&variable.name, "clock".to_owned()),
            (None, Some(size)) => (&variable.name, format!("array[{size}] of {scalar}")),
            (None, None) => (&variable.name, scalar.to_string()),
        };
        Some((format!("{}: {ty}", name.strip_prefix(&prefix).unwrap_or(name)), variable.span))
    });
    let mut lines = Vec::from_iter(lines);
    if let Some(&(_, span)) = lines.get(MOST_LINES) {
        let rest = lines.drain(MOST_LINES - 1..).count();
        lines.push((format!("… and {rest} more"), span));
    }
    lines
}
