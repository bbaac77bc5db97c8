//! Follows a program's data flow to find the variables whose bits should be interleaved.

use crate::model::program::{ExprId, Op, Program, Type, VariableId};
use crate::model::value::Function;
use crate::system::alignment::{AlignedGroups, LEAST_ALIGNED_BITS};

pub fn aligned_groups(program: &Program) -> Vec<Vec<VariableId>> {
    let is_wide = |id: VariableId| {
        program.variables[id].domain.bits() >= LEAST_ALIGNED_BITS
            && program.variables[id].domain.ty() != Type::Symbolic
    };
    let mut groups = AlignedGroups::new(program.variables.len());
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
    let stored = program.variable_ids().filter(|&id| program.stored_bits(id) > 0);
    groups
        .split(stored.map(|id| id.index()))
        .filter(|group| group.len() > 1)
        .map(|group| group.into_iter().map(VariableId::from_index).collect())
        .collect()
}
