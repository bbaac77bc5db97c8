//! Runs one phase of the reduction, and keeps track of the machines that remain.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::product_model::as_machine;
use super::{PhaseReport, model_quotient};
use crate::base::limits::{Limits, Result, Stop};
use crate::engine::bdd::{Classifier, Equivalence, QuotientError, QuotientRequest};
use crate::model::{Atom, Formula, Machine, MachineId, Network, Signal, SignalId};

/// A phase that the user defined is abandoned beyond this many classes.
const MOST_USER_DEFINED_CLASSES: usize = 100_000;
/// A trial may have this many classes, or twice as many as its machines have nodes if that is more.
const CLASSES_ALWAYS_ALLOWED: usize = 64;
const EDGES_PER_CLASS: usize = 32;

#[derive(Clone, Copy)]
pub enum PhaseBudget {
    /// The phase is kept even if it merges no states.
    UserDefined,
    /// The phase is kept only if it merges states, within this much work.
    Trial(u64),
}

/// The machines that a quotient replaces, and which of their states each of its nodes stands for.
pub struct Composition {
    pub members: Vec<MachineId>,
    pub classifier: Classifier,
}

pub struct Phases {
    /// The original machines, followed by the quotients that phases made.
    pub all: Network,
    pub compositions: BTreeMap<MachineId, Composition>,
    pub is_remaining: Vec<bool>,
    /// By signal, how many remaining machines hear it. A signal that must stay visible has one more.
    pub listeners: Vec<usize>,
    /// By signal, how many remaining machines emit it. An input has one more.
    pub emitters: Vec<usize>,
    pub rows: Vec<PhaseReport>,
}

fn renamed(machine: &Machine, rename: &impl Fn(SignalId) -> SignalId) -> Machine {
    let mut machine = machine.clone();
    for node in &mut machine.nodes {
        node.emits.iter_mut().for_each(|signal| *signal = rename(*signal));
        for guard in
            node.edges.iter_mut().flat_map(|edge| &mut edge.guards).chain(&mut node.member_moves)
        {
            *guard = guard.map(&mut |&atom| {
                Formula::Atom(if let Atom::Signal(id) = atom {
                    Atom::Signal(rename(id))
                } else {
                    atom
                })
            });
        }
    }
    machine
}

impl Phases {
    pub fn new<'a>(model: &Network, visible: impl Iterator<Item = &'a SignalId>) -> Phases {
        let mut phases = Phases {
            all: model.clone(),
            compositions: BTreeMap::new(),
            is_remaining: vec![false; model.machines.len()],
            listeners: vec![0; model.signals.len()],
            emitters: model.signals.iter().map(|signal| usize::from(signal.is_input)).collect(),
            rows: Vec::new(),
        };
        visible.for_each(|signal| phases.listeners[signal.index()] = 1);
        model.machine_ids().for_each(|id| phases.set_remaining(id, true));
        phases
    }

    fn set_remaining(&mut self, id: MachineId, is_remaining: bool) {
        let machine = &self.all.machines[id];
        let count = |counts: &mut [usize], signals: BTreeSet<SignalId>| {
            for signal in signals {
                let count = &mut counts[signal.index()];
                *count = if is_remaining { *count + 1 } else { *count - 1 };
            }
        };
        count(&mut self.listeners, machine.heard());
        count(&mut self.emitters, machine.emitted());
        self.is_remaining[id.index()] = is_remaining;
    }

    /// A machine that can have a fault joins no group, because its fault halts all other machines too.
    pub fn can_join(&self, id: MachineId) -> bool {
        !self.all.machines[id].must_move
    }

    pub fn remaining_ids(&self) -> impl Iterator<Item = MachineId> {
        self.all.machine_ids().filter(|id| self.is_remaining[id.index()])
    }

    pub fn remaining(&self) -> Network {
        let machines = self.remaining_ids().map(|id| self.all.machines[id].clone()).collect();
        Network { machines, phases: Vec::new(), ..self.all.clone() }
    }

    /// Returns the members as a separate model, whose inputs are the signals emitted outside it; the
    /// number in `all` of each of its signals; and those of its signals that are heard outside.
    fn group(&self, members: &[MachineId]) -> (Network, Vec<SignalId>, BTreeSet<SignalId>) {
        let machines = || members.iter().map(|&id| &self.all.machines[id]);
        let mut inside: BTreeMap<SignalId, (usize, usize)> = BTreeMap::new();
        machines().flat_map(Machine::heard).for_each(|id| inside.entry(id).or_default().0 += 1);
        machines().flat_map(Machine::emitted).for_each(|id| inside.entry(id).or_default().1 += 1);
        let global: Vec<SignalId> = inside.keys().copied().collect();
        let local =
            |id: SignalId| SignalId::from_index(global.partition_point(|&earlier| earlier < id));
        let (mut group, mut kept) = (Network::default(), BTreeSet::new());
        for (&id, &(listeners, emitters)) in &inside {
            let is_input = listeners > 0 && self.emitters[id.index()] > emitters;
            group.signals.push(Signal { is_input, ..self.all.signals[id].clone() });
            kept.extend(
                (emitters > 0 && self.listeners[id.index()] > listeners).then(|| local(id)),
            );
        }
        group.machines = machines().map(|machine| renamed(machine, &local)).collect();
        (group, global, kept)
    }

    /// Replaces the members by their quotient and returns it, or `None` if the phase is abandoned.
    pub fn run(
        &mut self,
        name: Option<&str>,
        members: &[MachineId],
        budget: PhaseBudget,
        limits: &Limits,
    ) -> Result<Option<MachineId>> {
        let started = Instant::now();
        let (group, global, kept) = self.group(members);
        let nodes: usize = group.machines.iter().map(|machine| machine.nodes.len()).sum();
        let (most_classes, limits) = match budget {
            PhaseBudget::UserDefined => (MOST_USER_DEFINED_CLASSES, limits.clone()),
            PhaseBudget::Trial(work) => {
                (CLASSES_ALWAYS_ALLOWED.max(2 * nodes), limits.allowing(work))
            }
        };
        let most_edges = EDGES_PER_CLASS * most_classes;
        let request = QuotientRequest {
            observed: &[],
            keeps_faults: false,
            equivalence: Equivalence::CanMoveByInput,
            most_classes,
            most_edges,
        };
        let quotient = match model_quotient(&group, &kept, request, &limits) {
            Err(QuotientError::Stopped(Stop::Time)) => return Err(Stop::Time),
            Ok(quotient)
                if matches!(budget, PhaseBudget::UserDefined)
                    || quotient.states > quotient.count.into() =>
            {
                quotient
            }
            _ => return Ok(None),
        };
        let name = name.map_or_else(|| format!("phase-{}", self.rows.len() + 1), str::to_owned);
        let machine = as_machine(&name, &group, &kept, &quotient.classes);
        let id = MachineId::from_index(self.all.machines.len());
        self.all.machines.push(renamed(&machine, &|local| global[local.index()]));
        self.is_remaining.push(false);
        self.set_remaining(id, true);
        members.iter().for_each(|&member| self.set_remaining(member, false));
        self.compositions
            .insert(id, Composition { members: members.to_vec(), classifier: quotient.classifier });
        self.rows.push(PhaseReport {
            name,
            machines: group.machines.into_iter().map(|machine| machine.name).collect(),
            before: quotient.states,
            after: quotient.count,
            time: started.elapsed(),
        });
        Ok(Some(id))
    }
}
