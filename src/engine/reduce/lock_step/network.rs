//! Keeps track of the machines that remain after each phase, and of who hears and emits what.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::reduce::ports::{Ports, drop_unused_data};
use crate::model::{Atom, Formula, Guard, Machine, MachineId, Network, SignalId, signals_in};

pub struct Remaining {
    /// Its model has the original machines, followed by the quotients that phases made.
    pub ports: Ports,
    /// By machine, the quotient that has taken its place.
    replacements: Vec<Option<MachineId>>,
    /// By machine.
    pub heard: Vec<BTreeSet<SignalId>>,
    /// By machine, with the ports of its unit if it is the first of that.
    pub emitted: Vec<BTreeSet<SignalId>>,
    /// By signal, how many remaining machines hear it. A signal that must stay visible has one more.
    pub listeners: Vec<usize>,
    /// By signal, the remaining machines that emit it.
    pub emitters: Vec<BTreeSet<MachineId>>,
}

pub fn with_signals(guard: &Guard, replace: &mut impl FnMut(SignalId) -> Guard) -> Guard {
    guard.map(&mut |&atom| {
        if let Atom::Signal(id) = atom { replace(id) } else { Formula::Atom(atom) }
    })
}

/// `machine` with each signal in its guards replaced.
pub fn hearing(machine: &Machine, replace: &mut impl FnMut(SignalId) -> Guard) -> Machine {
    let mut machine = machine.clone();
    for node in &mut machine.nodes {
        for guard in
            node.edges.iter_mut().flat_map(|edge| &mut edge.guards).chain(&mut node.member_moves)
        {
            *guard = with_signals(guard, replace);
        }
    }
    machine
}

impl Remaining {
    pub fn new(ports: Ports, kept: &BTreeSet<SignalId>) -> Remaining {
        let (model, signals) = (&ports.model, ports.model.signals.len());
        let mut listeners = vec![0; signals];
        let assumed =
            model.phases.iter().flat_map(|phase| &phase.assumption).map(|assumed| &assumed.guard);
        let tested =
            signals_in(model.formulas()).into_iter().filter(|id| ports.predicates.contains_key(id));
        for signal in signals_in(model.conditions().chain(assumed))
            .into_iter()
            .chain(tested)
            .chain(kept.clone())
        {
            listeners[signal.index()] = 1;
        }
        let mut emitted = Vec::from_iter(model.machines.iter().map(Machine::emitted));
        ports.owners.iter().for_each(|(&port, owner)| _ = emitted[owner.index()].insert(port));
        let mut remaining = Remaining {
            replacements: vec![None; model.machines.len()],
            heard: model.machines.iter().map(Machine::heard).collect(),
            emitted,
            listeners,
            emitters: vec![BTreeSet::new(); signals],
            ports,
        };
        remaining.ports.model.machine_ids().for_each(|id| remaining.enter(id));
        remaining
    }

    fn enter(&mut self, id: MachineId) {
        self.heard[id.index()].iter().for_each(|signal| self.listeners[signal.index()] += 1);
        self.emitted[id.index()]
            .iter()
            .for_each(|signal| _ = self.emitters[signal.index()].insert(id));
    }

    /// Puts `quotient` in the place of `members`, and gives its number.
    pub fn replace(&mut self, members: &[MachineId], quotient: Machine) -> MachineId {
        let id = MachineId::from_index(self.replacements.len());
        for member in members {
            self.heard[member.index()]
                .iter()
                .for_each(|signal| self.listeners[signal.index()] -= 1);
            self.emitted[member.index()]
                .iter()
                .for_each(|signal| _ = self.emitters[signal.index()].remove(member));
            self.replacements[member.index()] = Some(id);
        }
        self.replacements.push(None);
        self.heard.push(quotient.heard());
        self.emitted.push(quotient.emitted());
        self.ports.unit_of.push(id);
        self.ports.model.machines.push(quotient);
        self.enter(id);
        id
    }

    pub fn remains(&self, id: MachineId) -> bool {
        self.replacements[id.index()].is_none()
    }

    pub fn ids(&self) -> impl Iterator<Item = MachineId> {
        self.ports.model.machine_ids().filter(|&id| self.remains(id))
    }

    /// The remaining machines that are, or have replaced, these.
    pub fn standing_for(&self, machines: &[MachineId]) -> Vec<MachineId> {
        let latest = |&id: &MachineId| {
            std::iter::successors(Some(id), |id| self.replacements[id.index()]).last()
        };
        machines.iter().filter_map(latest).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// By its first machine, each remaining unit.
    pub fn units(&self) -> BTreeMap<MachineId, Vec<MachineId>> {
        let mut units: BTreeMap<MachineId, Vec<MachineId>> = BTreeMap::new();
        self.ids().for_each(|id| units.entry(self.ports.unit_of[id.index()]).or_default().push(id));
        units
    }

    /// Whether something other than a machine can make the signal present.
    pub fn is_external(&self, signal: SignalId) -> bool {
        let Ports { model, predicates, owners, .. } = &self.ports;
        model.signals[signal].is_input
            || predicates.contains_key(&signal) && !owners.contains_key(&signal)
    }

    /// Whether there is a clock that no machine sets. It tells the time, and is part of no group.
    pub fn has_loose_clock(&self) -> bool {
        let Ports { model, slot_owners, .. } = &self.ports;
        model.extension.clocks.slots.iter().any(|&slot| slot_owners[slot].is_none())
    }

    /// The predicate of a port, unless a quotient now emits it.
    pub fn predicate_of(&self, signal: SignalId) -> Option<usize> {
        let is_original = self.ports.owners.get(&signal).is_none_or(|&owner| self.remains(owner));
        self.ports.predicates.get(&signal).copied().filter(|_| is_original)
    }

    pub fn model(&self) -> Network {
        let all = &self.ports.model;
        let restore = &mut |signal| {
            Formula::Atom(self.predicate_of(signal).map_or(Atom::Signal(signal), Atom::Data))
        };
        let machines = self.ids().map(|id| hearing(&all.machines[id], restore)).collect();
        let mut model = Network { machines, ..all.clone() };
        model
            .conditions_and_properties_mut()
            .for_each(|formula| *formula = with_signals(formula, restore));
        drop_unused_data(&mut model, &[], |slot| {
            self.ports.slot_owners[slot].is_none_or(|owner| self.remains(owner))
        });
        model
    }
}
