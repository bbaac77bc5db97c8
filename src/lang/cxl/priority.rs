//! Turns the priorities of edges into guards: an edge is enabled only if none of a higher priority
//! at its node is.

use std::collections::BTreeMap;

use super::scope::ConstantEvaluator;
use crate::base::Span;
use crate::model::{Formula, Guard, MachineId, Network, NodeId, Operator};

pub struct RankedEdge<'e> {
    pub machine: MachineId,
    pub from: NodeId,
    pub priority: i64,
    pub interrupts: bool,
    /// All that must hold for it to be enabled, once its node's delay is over.
    pub enabled: Guard,
    /// Its guard, to which the priorities are added.
    pub guard: &'e mut Guard,
    pub span: Span,
}

pub fn add_priorities(
    edges: Vec<RankedEdge<'_>>,
    model: &Network,
    evaluator: &mut ConstantEvaluator,
) -> Option<()> {
    let mut by_node: BTreeMap<_, Vec<RankedEdge<'_>>> = BTreeMap::new();
    edges
        .into_iter()
        .for_each(|edge| by_node.entry((edge.machine, edge.from)).or_default().push(edge));
    for ((machine, node), mut edges) in by_node {
        edges.sort_by_key(|edge| std::cmp::Reverse(edge.priority));
        let has_delay = model.machines[machine].nodes[node].delay.is_some();
        let (mut higher, mut higher_size, mut higher_waits) = (Vec::new(), 0, false);
        for level in edges.chunk_by_mut(|a, b| a.priority == b.priority) {
            for edge in level.iter_mut().filter(|_| !higher.is_empty()) {
                if has_delay && higher_waits && edge.interrupts {
                    let message = "an edge that interrupts cannot have a lower priority than one that waits for the delay";
                    evaluator.diagnostics.error(edge.span, message);
                }
                evaluator.charge(higher_size, 0, || edge.span)?;
                let none_higher = Formula::Apply(Operator::Or, higher.clone()).under(Operator::Not);
                *edge.guard = Formula::Apply(Operator::And, vec![edge.guard.clone(), none_higher]);
            }
            for edge in level {
                higher_waits |= !edge.interrupts;
                higher_size += edge.enabled.size() as u64;
                higher.push(edge.enabled.clone());
            }
        }
    }
    Some(())
}
