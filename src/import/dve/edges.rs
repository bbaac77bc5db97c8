//! Adds the transitions of all processes to their machines, as edges. Each sender is paired with
//! each receiver of another process, and committed states become guards.

use super::expressions::joined;
use super::scope::Scope;
use super::syntax::OrMistake;
use super::transitions::Transition;
use crate::model::code::{Code, expressions};
use crate::model::{
    Atom, Edge, EdgeFairness, Formula, Guard, MachineId, NodeId, Operator, Partner,
};

/// A transition of one process.
struct Offer {
    machine: MachineId,
    is_committed: bool,
    transition: Transition,
}

impl Offer {
    fn sends(&self) -> Option<bool> {
        Some(self.transition.edge.rendezvous.as_ref()?.sends)
    }

    fn is_at_source(&self) -> Guard {
        Formula::Atom(Atom::At(self.machine, self.transition.from))
    }
}

impl Scope<'_> {
    pub fn add_edges(&mut self, fairness: EdgeFairness) {
        let mut offers = Vec::new();
        for current in 0..self.processes.len() {
            self.current = Some(current);
            let Some(machine) = self.process().machine else { continue };
            for (token, ends) in self.written_transitions() {
                let is_committed = self.process().is_committed[ends[0].index()];
                let transition = self.reporting(|scope| scope.transition(&token, ends, fairness));
                offers.extend(transition.map(|transition| Offer {
                    machine,
                    is_committed,
                    transition,
                }));
            }
        }
        self.reporting(|scope| scope.place(offers));
    }

    /// The committed states of all processes.
    fn committed_states(&self) -> Vec<Atom> {
        let mut states = Vec::new();
        for process in self.processes.values() {
            let own = process.states.values().filter(|state| process.is_committed[state.index()]);
            states.extend(own.filter_map(|&state| Some(Atom::At(process.machine?, state))));
        }
        states
    }

    /// While a process is in a committed state, only transitions from such states are enabled.
    fn unless_committed(&mut self, offer: &Offer, committed: &[Atom]) -> OrMistake<Guard> {
        let rivals = committed.iter().filter(|state| state.machine() != Some(offer.machine));
        let rivals = rivals.filter(|_| !offer.is_committed);
        let guard = joined(true, rivals.map(|&state| Formula::Atom(state).under(Operator::Not)));
        self.charge(guard.size(), offer.transition.edge.span).map(|()| guard)
    }

    fn place(&mut self, offers: Vec<Offer>) -> OrMistake<()> {
        let committed = self.committed_states();
        let mut receivers = vec![Vec::new(); self.channels.len()];
        for (position, offer) in offers.iter().enumerate() {
            let channel = offer.transition.channel.filter(|_| offer.sends() == Some(false));
            channel.inspect(|&channel| receivers[channel].push(position));
        }
        // By offer: its edges, each with the offer of its twin and the twin's position there.
        let mut copies: Vec<Vec<(Edge, [usize; 2])>> = offers.iter().map(|_| Vec::new()).collect();
        for (from, sender) in offers.iter().enumerate().filter(|it| it.1.sends() == Some(true)) {
            for &to in sender.transition.channel.iter().flat_map(|&channel| &receivers[channel]) {
                if let Some([sending, receiving]) = self.pair(sender, &offers[to], &committed)? {
                    let ends = [from, to].map(|end| [end, copies[end].len()]);
                    copies[from].push((sending, ends[1]));
                    copies[to].push((receiving, ends[0]));
                }
            }
        }
        let mut degrees = rustc_hash::FxHashMap::<(MachineId, NodeId), usize>::default();
        let first_edge = |(offer, copies): (&Offer, &Vec<_>)| {
            let (machine, from) = (offer.machine, offer.transition.from);
            let degree = degrees.entry((machine, from)).or_default();
            Partner {
                machine,
                from,
                edge: std::mem::replace(degree, *degree + copies.len().max(1)),
            }
        };
        let firsts = Vec::from_iter(offers.iter().zip(&copies).map(first_edge));
        for (offer, copies) in offers.into_iter().zip(copies) {
            let may_move = match offer.sends() {
                Some(_) => Guard::constant(false),
                None => self.unless_committed(&offer, &committed)?,
            };
            let Transition { from, edge, .. } = offer.transition;
            let edges = &mut self.model.machines[offer.machine].nodes[from].edges;
            if copies.is_empty() {
                let guard = joined(true, [may_move].into_iter().chain(edge.guards));
                edges.push(Edge { guards: vec![guard], ..edge });
            }
            for (copy, (mut edge, [twin, position])) in copies.into_iter().enumerate() {
                let partner = Some(Partner { edge: firsts[twin].edge + position, ..firsts[twin] });
                edge.rendezvous
                    .iter_mut()
                    .for_each(|own| (own.copy, own.partner) = (copy, partner));
                edges.push(edge);
            }
        }
        Ok(())
    }

    /// The two edges of a rendezvous, if it can take place.
    fn pair(
        &mut self,
        sender: &Offer,
        receiver: &Offer,
        committed: &[Atom],
    ) -> OrMistake<Option<[Edge; 2]>> {
        let [own, other] = [sender, receiver].map(|offer| &offer.transition);
        self.charge(1, own.edge.span)?;
        if sender.machine == receiver.machine || sender.is_committed != receiver.is_committed {
            return Ok(None);
        }
        let written = [own, other].map(|transition| transition.edge.guards[0].clone());
        let both =
            joined(true, [self.unless_committed(sender, committed)?].into_iter().chain(written));
        let code = [own, other].into_iter().flat_map(|it| expressions(&it.edge.action));
        self.charge(2 * both.size() + code.flat_map(Code::parts).count() + 6, own.edge.span)?;
        let [mut sending, mut receiving] =
            [(own, receiver), (other, sender)].map(|(it, partner)| {
                let guard = joined(true, [partner.is_at_source(), both.clone()]);
                Edge { guards: vec![guard], ..it.edge.clone() }
            });
        // The twins make the same steps, so it is enough to be fair to the sender's.
        receiving.fairness = EdgeFairness::None;
        // In DVE the sender's effects come last, and in a network they come first.
        let commute = own.writes.is_disjoint(&other.reads)
            && own.writes.is_disjoint(&other.writes)
            && own.reads.is_disjoint(&other.writes);
        if let Some(rendezvous) = own.edge.rendezvous.as_ref().filter(|_| !commute) {
            receiving.action.extend(sending.action.drain(rendezvous.message_actions..));
        }
        Ok(Some([sending, receiving]))
    }
}
