//! Decides whether a given state is among the [`Successors`], without listing them.
//!
//! A move *fits* the target state if its node, its delay and every value that it writes agree with
//! that state. The target is a successor exactly if there is a turn such that
//!
//! - a stay fits for every machine outside the turn, except for the partner in a rendezvous, and
//! - the machines of the turn have fitting moves whose sets of written slots are disjoint, and
//!   together contain every slot that changes.
//!
//! The second condition is an exact cover problem. It is solved by backtracking, after the choices
//! that are forced have been made. A move whose writes depend on an unbounded draw may cover any
//! slot.

use std::collections::BTreeSet;

use super::moves::{Arrival, Move, WantedEdge};
use super::network::Successors;
use super::schedule::Turn;
use super::state::State;
use crate::base::limits::deeper;
use crate::model::{Edge, MachineId};

/// Edges, each as its machine and its position at that machine's node, in rising order.
pub type TakenEdges = Vec<(MachineId, usize)>;

impl Successors<'_> {
    /// If a step without a fault leads to `target`, the edges that may have been taken in it. Every
    /// edge of such a step is among them.
    pub(super) fn edges_towards(&self, target: &State) -> Option<TakenEdges> {
        let (slots, unwritten) = (0..target.values.len(), self.unwritten());
        let changed: BTreeSet<usize> =
            slots.filter(|&slot| unwritten.values[slot] != target.values[slot]).collect();
        let cannot_stay: Vec<MachineId> =
            self.model.machine_ids().filter(|&machine| !self.can_stay(machine, target)).collect();
        let mut by_turn = self.turns().filter_map(|turn| {
            let mut outside = cannot_stay.iter().copied().filter(|&other| !turn.includes(other));
            let partner = outside.next();
            outside
                .next()
                .is_none()
                .then(|| self.edges_in_turn(&turn, partner, target, &changed))?
        });
        let mut taken = by_turn.next()?;
        taken.extend(by_turn.flatten());
        // Where the limit left moves out, one of those may be the move that was made.
        for machine in self.model.machine_ids() {
            let moves = self.moves(machine);
            if moves.len() >= self.moves_per_edge {
                let node = target.nodes[machine.index()];
                let arriving =
                    moves.iter().filter(|made| made.node == node && self.is_wanted(machine, made));
                taken.extend(arriving.filter_map(|candidate| Some((machine, candidate.edge?))));
            }
        }
        taken.sort_unstable();
        taken.dedup();
        Some(taken)
    }

    /// A machine that can neither move nor stay as it would have to in a step to `target`.
    pub(super) fn machine_that_misses(&self, target: &State) -> Option<MachineId> {
        let always_has_turn = Turn::all(self.model).len() == 1;
        self.model.machine_ids().find(|&machine| {
            !self.moves(machine).iter().any(|candidate| self.fits(machine, candidate, target))
                && (always_has_turn || !self.can_stay(machine, target))
        })
    }

    fn edges_of(&self, machine: MachineId) -> &[Edge] {
        &self.model.machines[machine].nodes[self.source.nodes[machine.index()]].edges
    }

    pub(super) fn demand_for(&self, machine: MachineId, made: &Move) -> WantedEdge {
        self.demand_for_edge(machine, made.edge)
    }

    fn demand_for_edge(&self, machine: MachineId, edge: Option<usize>) -> WantedEdge {
        let named = edge.filter(|&position| self.edges_of(machine)[position].has_label());
        named.map_or(WantedEdge::Unnamed, WantedEdge::Like)
    }

    fn is_wanted(&self, machine: MachineId, made: &Move) -> bool {
        made.arrivals(machine).all(|arrival| self.is_edge_wanted(arrival.machine, arrival.edge))
    }

    fn is_edge_wanted(&self, machine: MachineId, edge: Option<usize>) -> bool {
        let edges = self.edges_of(machine);
        match (self.wanted.get(machine.index()), self.demand_for_edge(machine, edge)) {
            (None | Some(WantedEdge::Any), _) => true,
            (Some(&WantedEdge::Like(wanted)), WantedEdge::Like(position)) => {
                edges[wanted].is_labelled_like(&edges[position])
            }
            (Some(&wanted), found) => wanted == found,
        }
    }

    pub(super) fn fits(&self, machine: MachineId, candidate: &Move, target: &State) -> bool {
        let arrives = |Arrival { machine, node, wait, .. }| {
            node == target.nodes[machine.index()]
                && (self.model.extension.continuous.is_some()
                    || wait.is_none_or(|wait| wait == target.waits[machine.index()]))
        };
        let mut writes = candidate.writes.iter().flatten();
        candidate.fault.is_none()
            && (self.wanted.is_empty() || self.is_wanted(machine, candidate))
            && candidate.arrivals(machine).all(arrives)
            && writes.all(|&(slot, value, _)| target.values[slot] == value)
    }

    fn can_stay(&self, machine: MachineId, target: &State) -> bool {
        self.fits(machine, &Move::stay(self.source, machine), target)
    }

    /// `partner` is a machine outside the turn that cannot have stayed.
    fn edges_in_turn(
        &self,
        turn: &Turn,
        partner: Option<MachineId>,
        target: &State,
        changed: &BTreeSet<usize>,
    ) -> Option<TakenEdges> {
        let edge_of = |machine: MachineId, chosen: &Move| Some((machine, chosen.edge?));
        // Only the machines that may write take part in the search for a cover.
        let (mut taken, mut writers, mut fitting) = (Vec::new(), Vec::new(), Vec::new());
        for machine in turn.machines() {
            let moves = self.moves(machine).iter().filter(|candidate| {
                partner.is_none() || candidate.partner.map(|other| other.machine) == partner
            });
            fitting.extend(moves.filter(|candidate| self.fits(machine, candidate, target)));
            if fitting.is_empty() {
                return None;
            } else if fitting.iter().all(|chosen| chosen.writes.as_deref() == Some(&[])) {
                taken.extend(fitting.drain(..).filter_map(|chosen| edge_of(machine, chosen)));
            } else {
                writers.push((machine, std::mem::take(&mut fitting)));
            }
        }
        make_forced_choices(&mut writers, changed)?;
        can_cover(&writers, changed, &BTreeSet::new(), false).then_some(())?;
        for (machine, moves) in writers {
            taken.extend(moves.into_iter().filter_map(|chosen| edge_of(machine, chosen)));
        }
        Some(taken)
    }
}

/// A machine with the moves that it may still have made.
type WriterMoves<'m> = (MachineId, Vec<&'m Move>);

/// `None` if an unbounded draw decides them.
fn written_slots(chosen: &Move) -> Option<BTreeSet<usize>> {
    Some(chosen.writes.as_ref()?.iter().map(|&(slot, ..)| slot).collect())
}

/// If only one machine can write a changed slot, drops its moves that do not. `None` if no machine
/// can.
fn make_forced_choices(writers: &mut [WriterMoves<'_>], changed: &BTreeSet<usize>) -> Option<()> {
    let slots_of_any = |(_, moves): &WriterMoves<'_>| {
        moves.iter().try_fold(BTreeSet::new(), |mut slots, chosen| {
            slots.extend(chosen.writes.as_ref()?.iter().map(|&(slot, ..)| slot));
            Some(slots)
        })
    };
    let writable: Vec<Option<BTreeSet<usize>>> = writers.iter().map(slots_of_any).collect();
    for slot in changed {
        let mut able = (0..writers.len())
            .filter(|&writer| writable[writer].as_ref().is_none_or(|slots| slots.contains(slot)));
        if let (only, None) = (able.next()?, able.next()) {
            writers[only].1.retain(|chosen| {
                let writes = chosen.writes.as_ref();
                writes.is_none_or(|writes| writes.iter().any(|write| write.0 == *slot))
            });
        }
    }
    Some(())
}

/// Whether each of `writers` has a move such that no slot is written twice, given the slots that
/// are `written` already, and all of `changed` end up written.
fn can_cover(
    writers: &[WriterMoves<'_>],
    changed: &BTreeSet<usize>,
    written: &BTreeSet<usize>,
    has_unknown_writes: bool,
) -> bool {
    let Some(((_, moves), rest)) = writers.split_first() else {
        return has_unknown_writes || changed.is_subset(written);
    };
    let write_sets: BTreeSet<Option<BTreeSet<usize>>> =
        moves.iter().map(|chosen| written_slots(chosen)).collect();
    write_sets.into_iter().any(|slots| {
        deeper(|| match &slots {
            None => can_cover(rest, changed, written, true),
            Some(slots) => {
                slots.is_disjoint(written)
                    && can_cover(rest, changed, &(slots | written), has_unknown_writes)
            }
        })
    })
}
