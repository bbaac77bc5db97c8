//! Finds, in a system's circuit, the variables whose bits are copied to or compared with each other.
//!
//! Every copy, comparison and sum has an exclusive or of two bits, which may have come through
//! multiplexers. What only selects among values is control, and joins nothing. So the bits of one
//! weight in all slots of a queue form one group, even if each is declared as a Boolean.

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;

use crate::system::{Bit, Gate, System, Variable, VariableId};

/// `Bit::State` or `Bit::Input`.
type BitKind = fn(usize) -> Bit;

/// The groups of more than one variable, each variable given as its bits. Within a group they are
/// sorted by the numbers in their names, since `a[3]` has more to do with `b[3]` than with `a[9]`.
pub fn groups(system: &System) -> Vec<Vec<Vec<Bit>>> {
    let variables = &system.variables;
    let gates: Vec<&Gate> = system.circuit.gates().collect();
    // By gate: whether its value flows into an exclusive or.
    let mut is_data = vec![false; gates.len()];
    let data_operands = |gate: &Gate| match *gate {
        Gate::Xor([a, b]) | Gate::Choose([_, a, b]) => Some([a.gate(), b.gate()]),
        _ => None,
    };
    for (index, gate) in gates.iter().enumerate().rev() {
        if is_data[index] || matches!(gate, Gate::Xor(_)) {
            is_data[index] = true;
            data_operands(gate).into_iter().flatten().for_each(|operand| is_data[operand] = true);
        }
    }

    let mut joined = UnionFind::<usize>::new(variables.state.len() + variables.inputs.len());
    // By gate: a variable whose bits flow into it.
    let mut sources: Vec<Option<usize>> = Vec::new();
    for (gate, is_data) in gates.into_iter().zip(is_data) {
        let flowing = data_operands(gate).filter(|_| is_data).into_iter().flatten();
        let source = match *gate {
            Gate::Bit(bit) => Some(match variables.owner(bit) {
                VariableId::State(index) => index,
                VariableId::Input(index) => variables.state.len() + index,
            }),
            _ => flowing.filter_map(|operand| sources[operand]).reduce(|first, other| {
                joined.union(first, other);
                first
            }),
        };
        sources.push(source);
    }

    let kinds: [(_, BitKind); 2] =
        [(&variables.state, Bit::State), (&variables.inputs, Bit::Input)];
    let all = kinds
        .into_iter()
        .flat_map(|(list, kind)| list.iter().map(move |variable| (variable, kind)));
    let mut groups: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for (index, member) in all.enumerate() {
        groups.entry(joined.find(index)).or_default().push(member);
    }
    groups.retain(|_, group| group.len() > 1);
    let sorted = |mut group: Vec<(&Variable, BitKind)>| {
        group.sort_by_cached_key(|(variable, _)| numbers_in(&variable.name));
        group
            .into_iter()
            .map(|(variable, kind)| variable.bits.clone().map(kind).collect())
            .collect()
    };
    groups.into_values().map(sorted).collect()
}

fn numbers_in(name: &str) -> Vec<u64> {
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
