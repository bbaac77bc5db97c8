//! Finds the wide variables that are copied, added or compared with each other.
//!
//! Their bits of equal weight must stand together in a BDD, or each such relation is exponential.

use std::collections::BTreeMap;

use crate::model::program::{ExprId, Op, Program, Type, VariableId};
use crate::model::value::Function;

/// A narrower variable costs less than tearing it from its neighbours would.
const LEAST_BITS: usize = 4;

struct Groups {
    leaders: Vec<usize>,
}

impl Groups {
    fn leader(&mut self, mut member: usize) -> usize {
        while self.leaders[member] != member {
            self.leaders[member] = self.leaders[self.leaders[member]];
            member = self.leaders[member];
        }
        member
    }

    fn join(&mut self, members: impl Iterator<Item = usize>) -> Option<usize> {
        members.reduce(|a, b| {
            let (a, b) = (self.leader(a), self.leader(b));
            self.leaders[a.max(b)] = a.min(b);
            a.min(b)
        })
    }
}

pub fn aligned_groups(program: &Program) -> Vec<Vec<VariableId>> {
    let is_wide = |id: VariableId| {
        program.variables[id].domain.bits() >= LEAST_BITS
            && program.variables[id].domain.ty() != Type::Symbolic
    };
    let mut groups = Groups { leaders: (0..program.variables.len()).collect() };
    // By expression: a wide variable whose bits flow into its value.
    let mut sources: Vec<Option<usize>> = Vec::new();
    for expr in &program.exprs {
        let operands: &[ExprId] = match expr.op {
            Op::Apply(Function::ShiftLeft | Function::ShiftRight) => &expr.operands[..1],
            _ => &expr.operands,
        };
        let source = match expr.op {
            Op::Variable(id) => is_wide(id).then_some(id.index()),
            _ => groups.join(operands.iter().filter_map(|operand| sources[operand.index()])),
        };
        sources.push(source.filter(|_| expr.ty != Type::Boolean));
    }
    for id in program.variable_ids().filter(|&id| is_wide(id)) {
        groups.join(
            program.variables[id]
                .assignments()
                .filter_map(|assignment| sources[assignment.value.index()])
                .chain([id.index()]),
        );
    }
    let mut by_leader: BTreeMap<usize, Vec<VariableId>> = BTreeMap::new();
    for id in program.variable_ids().filter(|&id| program.stored_bits(id) > 0) {
        by_leader.entry(groups.leader(id.index())).or_default().push(id);
    }
    by_leader.into_values().filter(|group| group.len() > 1).collect()
}
