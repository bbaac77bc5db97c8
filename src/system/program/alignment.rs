//! Follows a program's data flow to find the variables whose bits should be interleaved.

use crate::model::program::{ExprId, ExprOp, ExprType, Program, ProgramVariableId};
use crate::model::value::Primitive;
use crate::system::alignment::{AlignedGroups, LEAST_ALIGNED_BITS};

pub fn aligned_groups(program: &Program) -> Vec<Vec<ProgramVariableId>> {
    let is_wide = |id: ProgramVariableId| {
        program.variables[id].domain.bits() >= LEAST_ALIGNED_BITS
            && program.variables[id].domain.ty() != ExprType::Symbolic
    };
    let mut groups = AlignedGroups::new(program.variables.len());
    // By expression: a wide variable whose bits flow into its value.
    let mut sources: Vec<Option<usize>> = Vec::new();
    for expr in &program.exprs {
        let operands: &[ExprId] = match expr.op {
            ExprOp::Apply(Primitive::ShiftLeft | Primitive::ShiftRight) => &expr.operands[..1],
            _ => &expr.operands,
        };
        let source = match expr.op {
            ExprOp::Variable(id) => is_wide(id).then_some(id.index()),
            _ => groups.join(operands.iter().filter_map(|operand| sources[operand.index()])),
        };
        sources.push(source.filter(|_| expr.ty != ExprType::Boolean));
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
        .map(|group| group.into_iter().map(ProgramVariableId::from_index).collect())
        .collect()
}
