//! Which named edges the steps of a run take.
//!
//! Two edges can make the same step, so a run says which it took, and replay holds it to that. Where
//! it does not say, any edge that makes the step is filled in.

use super::membership::TakenEdges;
use super::moves::{MoveLimit, WantedEdge};
use super::network::{Semantics, Successors};
use super::network_run::NetworkRun;
use super::schedule::Turn;
use super::state::State;
use crate::base::cancellation::timed_checkpoint;
use crate::model::Network;

/// An edge is filled in from this many of its outcomes, and one that aims at the next state.
const MOST_OUTCOMES: usize = 2000;

impl Successors<'_> {
    /// From now on a move fits only if it takes the machine's edge in `named`, or is as `otherwise`.
    pub(super) fn demand(&mut self, named: &TakenEdges, otherwise: WantedEdge) {
        self.wanted = vec![otherwise; self.model.machines.len()];
        for &(machine, position) in named {
            self.wanted[machine.index()] = WantedEdge::Like(position);
        }
    }

    /// The named edges of some step to `target` that takes all of `known`, and else few.
    fn named_edges_towards(&mut self, target: &State, known: &TakenEdges) -> Option<TakenEdges> {
        self.demand(known, WantedEdge::Unnamed);
        if self.edges_towards(target).is_some() {
            return Some(known.clone());
        }
        self.demand(known, WantedEdge::Any);
        self.edges_towards(target)?;
        let (mut named, always_has_turn) = (Vec::new(), Turn::all(self.model).len() == 1);
        for machine in self.model.machine_ids() {
            if self.wanted[machine.index()] == WantedEdge::Any {
                let fitting =
                    self.moves(machine).iter().filter(|made| self.fits(machine, made, target));
                let mut options =
                    Vec::from_iter(fitting.map(|made| self.demand_for(machine, made)));
                options.extend((!always_has_turn).then_some(WantedEdge::Unnamed));
                options.sort_by_key(|&option| option != WantedEdge::Unnamed);
                options.dedup();
                // One of them makes the step, so the last needs no test.
                for (tried, &option) in options.iter().enumerate() {
                    self.wanted[machine.index()] = option;
                    if tried + 1 == options.len() || self.edges_towards(target).is_some() {
                        break;
                    }
                }
            }
            if let WantedEdge::Like(position) = self.wanted[machine.index()] {
                named.push((machine, position));
            }
        }
        Some(named)
    }

    /// The edge whose action is the first fault of a step, if it has a name, and its partner's.
    fn faulty_edges(&self) -> Option<TakenEdges> {
        let fault = self.possible_fault()?;
        self.model.machine_ids().find_map(|machine| {
            let made =
                self.moves(machine).iter().find(|made| made.fault.as_ref() == Some(&*fault))?;
            let WantedEdge::Like(position) = self.demand_for(machine, made) else { return None };
            let partner = made.partner.and_then(|other| Some((other.machine, other.edge?)));
            Some([(machine, position)].into_iter().chain(partner).collect())
        })
    }
}

impl NetworkRun {
    /// Gives each step the named edges that it must take beside those that it has. A step that is
    /// none of the model's is left for replay to report.
    pub(super) fn fill_in_edges(&mut self, model: &Network, ends_in_fault: bool) {
        if !model.has_named_edges() {
            return self.edges.clear();
        }
        self.edges.resize(self.inputs.len(), Vec::new());
        for entry in 0..self.inputs.len() {
            timed_checkpoint();
            let Ok(stretch) = self.stretch(model, entry) else { continue };
            let target = stretch.first_target();
            let (source, inputs) = (stretch.source, &self.inputs[entry]);
            let is_fault = ends_in_fault && entry + 1 == self.inputs.len();
            let named = [MOST_OUTCOMES, usize::MAX].into_iter().find_map(|per_edge| {
                let limit = MoveLimit { per_edge, target: Some(&target) };
                match Semantics::new(model).successors_within(source, inputs, limit) {
                    Ok(successors) if is_fault => {
                        Some(successors.faulty_edges().unwrap_or_default())
                    }
                    Ok(mut successors) => {
                        successors.named_edges_towards(&target, &self.edges[entry])
                    }
                    Err(_) => is_fault.then(Vec::new),
                }
            });
            if let Some(mut named) = named {
                named.sort_unstable();
                self.edges[entry] = named;
            }
        }
    }
}
