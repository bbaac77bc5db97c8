//! Turns the priorities of edges into guards: an edge is enabled only if none of a higher priority
//! at its node is. A rendezvous must pass that test in both of its machines.

use std::collections::BTreeMap;

use super::scope::ConstantEvaluator;
use crate::base::Span;
use crate::base::limits::deeper;
use crate::model::{Formula, Guard, MachineId, Network, NodeId, Operator};

pub struct RankedEdge {
    pub machine: MachineId,
    pub from: NodeId,
    pub priority: i64,
    pub interrupts: bool,
    /// All that must hold for it to be enabled, once its node's delay is over. `None` for `else`,
    /// which yields to every other edge anyway.
    pub enabled: Option<Guard>,
    /// The position of its other half, in a rendezvous.
    pub twin: Option<usize>,
    pub span: Span,
}

struct Ranking<'a> {
    edges: &'a [RankedEdge],
    /// Positions in `edges`, the highest priority first.
    by_node: BTreeMap<(MachineId, NodeId), Vec<usize>>,
    /// What [`Ranking::rivals`] gives; `None` while that is being worked out.
    rivals: BTreeMap<(MachineId, NodeId, i64), Option<Vec<Guard>>>,
    evaluator: &'a mut ConstantEvaluator,
}

/// By edge, the guards that its priority adds. `None` after an error.
pub fn priority_guards(
    edges: &[RankedEdge],
    model: &Network,
    evaluator: &mut ConstantEvaluator,
) -> Option<Vec<Vec<Guard>>> {
    let mut by_node: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (position, edge) in edges.iter().enumerate().filter(|(_, edge)| edge.enabled.is_some()) {
        by_node.entry((edge.machine, edge.from)).or_default().push(position);
    }
    for (&(machine, node), ranked) in &mut by_node {
        ranked.sort_by_key(|&at| std::cmp::Reverse(edges[at].priority));
        let ranked = || ranked.iter().map(|&at| &edges[at]);
        if model.machines[machine].nodes[node].delay.is_some()
            && let Some(waiting) = ranked().find(|edge| !edge.interrupts)
        {
            for edge in ranked().filter(|edge| edge.interrupts && edge.priority < waiting.priority)
            {
                let message = "an edge that interrupts cannot have a lower priority than one that waits for the delay";
                evaluator.diagnostics.error(edge.span, message);
            }
        }
    }
    let mut ranking = Ranking { edges, by_node, rivals: BTreeMap::new(), evaluator };
    let guards = |(position, edge): (usize, &RankedEdge)| {
        let sides = [position].into_iter().chain(edge.twin).filter(|_| edge.enabled.is_some());
        sides.filter_map(|side| ranking.unrivalled(side).transpose()).map(Result::ok).collect()
    };
    edges.iter().enumerate().map(guards).collect()
}

/// An error has been reported.
struct Reported;

impl Ranking<'_> {
    /// The guard that no edge of a higher priority is enabled at this one's node, if it has any.
    fn unrivalled(&mut self, position: usize) -> Result<Option<Guard>, Reported> {
        let rivals = deeper(|| self.rivals(position))?;
        let size = rivals.iter().map(Guard::size).sum::<usize>() as u64;
        self.evaluator.charge(size, 0, || self.edges[position].span).ok_or(Reported)?;
        Ok((!rivals.is_empty()).then(|| Formula::Apply(Operator::Or, rivals).under(Operator::Not)))
    }

    /// For each edge of a higher priority at this one's node, the guard that it is enabled but for
    /// the priorities at that node. If one of these holds, the highest of them is enabled.
    fn rivals(&mut self, position: usize) -> Result<Vec<Guard>, Reported> {
        let edges = self.edges;
        let RankedEdge { machine, from, priority, span, .. } = edges[position];
        match self.rivals.get(&(machine, from, priority)) {
            Some(Some(known)) => return Ok(known.clone()),
            Some(None) => {
                self.evaluator.diagnostics.error_with_help(
                    span,
                    "the priorities of this rendezvous and of others go round in a circle, so that each waits to see whether the next is enabled",
                    || Some("let the machines agree on which channel comes first".to_owned()),
                );
                return Err(Reported);
            }
            None => _ = self.rivals.insert((machine, from, priority), None),
        }
        let ranked = &self.by_node[&(machine, from)];
        let higher = ranked[..ranked.partition_point(|&at| edges[at].priority > priority)].to_vec();
        let mut rivals = Vec::new();
        for rival in higher.into_iter().map(|at| &edges[at]) {
            let elsewhere = rival.twin.map_or(Ok(None), |twin| self.unrivalled(twin))?;
            rivals.extend(rival.enabled.clone().map(|enabled| match elsewhere {
                Some(elsewhere) => Formula::Apply(Operator::And, vec![enabled, elsewhere]),
                None => enabled,
            }));
        }
        self.rivals.insert((machine, from, priority), Some(rivals.clone()));
        Ok(rivals)
    }
}
