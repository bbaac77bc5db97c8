//! Checks that the loop of a lasso is fair.
//!
//! A constraint is met if its guard is true in some step of the loop, or its condition in none. A
//! strongly fair edge must be taken if it is enabled in some step, and a weakly fair edge if it is
//! enabled in every step.

use std::collections::BTreeMap;

use crate::model::{EdgeFairness, Guard, MachineId, Network, NodeId};

/// What has been enabled, taken and true in the steps of a loop so far.
pub struct LoopFairness<'a> {
    model: &'a Network,
    steps: usize,
    /// By constraint: whether its condition and its guard were ever true.
    constraints: Vec<[bool; 2]>,
    /// By edge: in how many steps it was enabled, and whether it was ever taken.
    edges: BTreeMap<(MachineId, NodeId, usize), (usize, bool)>,
}

impl<'a> LoopFairness<'a> {
    pub fn new(model: &'a Network) -> Self {
        LoopFairness {
            model,
            steps: 0,
            constraints: vec![[false; 2]; model.constraints.len()],
            edges: BTreeMap::new(),
        }
    }

    pub fn add_step(&mut self, holds: impl Fn(&Guard) -> bool) {
        self.steps += 1;
        for (constraint, seen) in self.model.constraints.iter().zip(&mut self.constraints) {
            *seen = [seen[0] || holds(&constraint.condition), seen[1] || holds(&constraint.guard)];
        }
    }

    pub fn add_enabled(&mut self, id: MachineId, node: NodeId, edge: usize, is_taken: bool) {
        let seen = self.edges.entry((id, node, edge)).or_default();
        *seen = (seen.0 + 1, seen.1 || is_taken);
    }

    /// The error says which constraint or edge the loop is unfair to.
    pub fn check(self) -> Result<(), String> {
        let model = self.model;
        if let Some(unmet) = self.constraints.iter().position(|&seen| seen == [true, false]) {
            return Err(format!(
                "the loop never meets `{}`",
                model.text(&model.constraints[unmet].guard)
            ));
        }
        for ((id, node, edge), (enabled, is_taken)) in self.edges {
            let (machine, nodes) = (&model.machines[id].name, &model.machines[id].nodes);
            let edge = &nodes[node].edges[edge];
            let must_be_taken = edge.fairness == EdgeFairness::Strong
                || edge.fairness == EdgeFairness::Weak && enabled == self.steps;
            if must_be_taken && !is_taken {
                if let Some(label) = model.edge_label(id, edge) {
                    return Err(format!("the loop never takes `{label}`"));
                }
                return Err(format!(
                    "the loop never takes `{machine}` from `{}` to `{}`",
                    nodes[node].name, nodes[edge.to].name
                ));
            }
        }
        Ok(())
    }
}
