//! Removes the delays of an interleaved model, which stuttering cannot see.
//!
//! A machine that waits out a delay can be given the turn, and all delays then run on while nothing
//! else changes. So after finitely many hidden steps every delay is over. That fails if the machine
//! has an edge that interrupts, or if the end of a delay disables something. A self-loop that only
//! starts its delay again would become a deadlock.

use super::NoPhases;
use crate::engine::reduce::summary::Equivalence;
use crate::model::code::{
    Action, Code, CodeKind, Distribution, LValue, Op, Type, expressions, nested,
};
use crate::model::{Atom, Edge, Extension, Formula, Guard, Network, Node, Operator, is_total};

fn is_ready(atom: &Atom) -> bool {
    matches!(atom, Atom::Ready(_))
}

/// Whether the end of a delay can only make the guard true.
fn is_monotone(guard: &Guard) -> bool {
    match guard {
        Formula::Apply(Operator::And | Operator::Or, operands) => operands.iter().all(is_monotone),
        Formula::Apply(..) => !guard.atoms().any(is_ready),
        Formula::Atom(_) => true,
    }
}

/// Whether it is plain that drawing a delay is never a fault.
fn is_harmless(extension: &Extension, delay: &Code) -> bool {
    let has_value = match &delay.kind {
        CodeKind::Draw(Distribution::Randint, ends) => {
            let ranges = [0, 1].map(|end| extension.range(&ends[end]));
            ends.iter().all(|end| is_total(extension, end)) && ranges[0][1] <= ranges[1][0]
        }
        CodeKind::Apply(Op::ToReal, operands) => is_harmless(extension, &operands[0]),
        _ => is_total(extension, delay),
    };
    has_value && extension.range(delay)[0] >= 0.0
}

/// Whether it is plain that taking `edge` into `node` changes a variable: it counts one up or down,
/// and writes that nowhere else.
fn changes_a_variable(edge: &Edge, node: &Node) -> bool {
    let actions = || nested(&edge.action).chain(nested(&node.entry));
    let parts = expressions(&edge.action).chain(expressions(&node.entry)).flat_map(Code::parts);
    let is_only_write = |variable| {
        let writes = |action: &&Action| matches!(action, Action::Assign(LValue::Slot(id, _) | LValue::Element(id, _), ..) if *id == variable);
        actions().filter(writes).count() == 1
    };
    let counts = |action: &Action| match action {
        Action::Assign(
            place @ LValue::Slot(variable, _),
            Code { kind: CodeKind::Apply(Op::Add | Op::Subtract, operands), ty: Type::Int, .. },
            _,
        ) => {
            matches!(&operands[0].kind, CodeKind::Read(read) if read == place)
                && operands[1].constant().is_some_and(|amount| amount != 0)
                && is_only_write(*variable)
        }
        _ => false,
    };
    let may_undo = edge.rendezvous.is_some()
        || actions().any(|action| matches!(action, Action::Return))
        || parts.into_iter().any(|part| matches!(part.kind, CodeKind::Call(..)));
    !may_undo && edge.action.iter().chain(&node.entry).any(counts)
}

pub fn without_delays(model: &Network, equivalence: Equivalence) -> Result<Network, NoPhases> {
    let mut untimed = model.clone();
    if !model.machines.iter().any(|machine| machine.has_delays()) {
        return Ok(untimed);
    } else if equivalence == Equivalence::Strong {
        return Err(NoPhases::Unsuited(
            "needs stuttering, since each step of an interleaved model shortens all delays",
        ));
    }
    for machine in &mut untimed.machines {
        for (position, node) in machine.nodes.iter_mut().enumerate() {
            let only_restarts =
                |edge: &Edge| edge.to.index() == position && !changes_a_variable(edge, node);
            if node.delay.is_some() && node.edges.iter().any(only_restarts) {
                return Err(NoPhases::Unsuited(
                    "is not used, since a self-loop may do nothing but start a delay again",
                ));
            }
            let waits_for_partner = node.guards().flat_map(Formula::atoms).any(is_ready);
            let delay = node.delay.take();
            let is_seen = delay.is_some_and(|delay| {
                node.edges.iter().any(|edge| edge.interrupts)
                    || !is_harmless(&model.extension, &delay.possible)
            });
            if is_seen || machine.must_move && waits_for_partner || !node.guards().all(is_monotone)
            {
                return Err(NoPhases::Unsuited(
                    "is not used, since the model can tell how long a delay is",
                ));
            }
        }
    }
    Ok(untimed)
}
