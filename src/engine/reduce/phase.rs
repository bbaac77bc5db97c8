//! Runs one phase, and keeps track of which machines are left.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::graph::as_machine;
use super::{Row, whole_quotient};
use crate::base::limits::{Limits, Result, Stop};
use crate::engine::bdd::{Classifier, Demand, Movement, Refusal};
use crate::model::{Atom, Formula, Machine, MachineId, Network, Signal, SignalId};

/// A phase that the user named is given up past this many classes.
const MOST_ASKED_CLASSES: usize = 100_000;
/// Any phase may have this many, and otherwise twice as many as its machines have nodes.
const FEW_CLASSES: usize = 64;
const EDGES_PER_CLASS: usize = 32;

#[derive(Clone, Copy)]
pub enum Effort {
    Asked,
    /// The phase is kept only if it merges states, within this much work.
    Trial(u64),
}

/// What a machine that a phase made stands for.
pub struct Origin {
    pub members: Vec<MachineId>,
    pub classifier: Classifier,
}

pub struct Phases {
    /// The original machines, and after them those that phases made.
    pub all: Network,
    pub origins: BTreeMap<MachineId, Origin>,
    pub is_left: Vec<bool>,
    /// By signal: how many of the machines that are left hear it, and emit it. What must stay
    /// visible has one listener more, and an input one emitter more.
    pub listeners: Vec<usize>,
    pub emitters: Vec<usize>,
    pub rows: Vec<Row>,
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
            origins: BTreeMap::new(),
            is_left: vec![false; model.machines.len()],
            listeners: vec![0; model.signals.len()],
            emitters: model.signals.iter().map(|signal| usize::from(signal.is_input)).collect(),
            rows: Vec::new(),
        };
        visible.for_each(|signal| phases.listeners[signal.index()] = 1);
        model.machine_ids().for_each(|id| phases.set_left(id, true));
        phases
    }

    fn set_left(&mut self, id: MachineId, is_left: bool) {
        let machine = &self.all.machines[id];
        let count = |counts: &mut [usize], signals: BTreeSet<SignalId>| {
            for signal in signals {
                let count = &mut counts[signal.index()];
                *count = if is_left { *count + 1 } else { *count - 1 };
            }
        };
        count(&mut self.listeners, machine.heard());
        count(&mut self.emitters, machine.emitted());
        self.is_left[id.index()] = is_left;
    }

    /// A fault halts every machine, so one that can have a fault cannot be seen apart.
    pub fn can_join(&self, id: MachineId) -> bool {
        !self.all.machines[id].must_move
    }

    pub fn left(&self) -> impl Iterator<Item = MachineId> {
        self.all.machine_ids().filter(|id| self.is_left[id.index()])
    }

    pub fn remaining(&self) -> Network {
        let machines = self.left().map(|id| self.all.machines[id].clone()).collect();
        Network { machines, phases: Vec::new(), ..self.all.clone() }
    }

    /// The members as a model of their own, the real number of each of its signals, and those of
    /// them that are heard outside.
    fn group(&self, members: &[MachineId]) -> (Network, Vec<SignalId>, BTreeSet<SignalId>) {
        let machines = || members.iter().map(|&id| &self.all.machines[id]);
        let mut inside: BTreeMap<SignalId, (usize, usize)> = BTreeMap::new();
        machines().flat_map(Machine::heard).for_each(|id| inside.entry(id).or_default().0 += 1);
        machines().flat_map(Machine::emitted).for_each(|id| inside.entry(id).or_default().1 += 1);
        let real: Vec<SignalId> = inside.keys().copied().collect();
        let local = |id: SignalId| SignalId::from_index(real.partition_point(|&own| own < id));
        let (mut group, mut kept) = (Network::default(), BTreeSet::new());
        for (&id, &(listeners, emitters)) in &inside {
            let is_input = listeners > 0 && self.emitters[id.index()] > emitters;
            group.signals.push(Signal { is_input, ..self.all.signals[id].clone() });
            kept.extend(
                (emitters > 0 && self.listeners[id.index()] > listeners).then(|| local(id)),
            );
        }
        group.machines = machines().map(|machine| renamed(machine, &local)).collect();
        (group, real, kept)
    }

    /// Replaces the members by one machine, unless the phase is given up.
    pub fn run(
        &mut self,
        name: Option<&str>,
        members: &[MachineId],
        effort: Effort,
        limits: &Limits,
    ) -> Result<Option<MachineId>> {
        let started = Instant::now();
        let (group, real, kept) = self.group(members);
        let nodes: usize = group.machines.iter().map(|machine| machine.nodes.len()).sum();
        let (most_classes, limits) = match effort {
            Effort::Asked => (MOST_ASKED_CLASSES, limits.clone()),
            Effort::Trial(work) => (FEW_CLASSES.max(2 * nodes), limits.allowing(work)),
        };
        let most_edges = EDGES_PER_CLASS * most_classes;
        let demand = Demand {
            observed: &[],
            keeps_faults: false,
            movement: Movement::ByInput,
            most_classes,
            most_edges,
        };
        let quotient = match whole_quotient(&group, &kept, demand, &limits) {
            Err(Refusal::Stopped(Stop::Time)) => return Err(Stop::Time),
            Ok(own) if matches!(effort, Effort::Asked) || own.states > own.count.into() => own,
            _ => return Ok(None),
        };
        let name = name.map_or_else(|| format!("phase-{}", self.rows.len() + 1), str::to_owned);
        let machine = as_machine(&name, &group, &kept, &quotient.classes);
        let id = MachineId::from_index(self.all.machines.len());
        self.all.machines.push(renamed(&machine, &|local| real[local.index()]));
        self.is_left.push(false);
        self.set_left(id, true);
        members.iter().for_each(|&member| self.set_left(member, false));
        self.origins
            .insert(id, Origin { members: members.to_vec(), classifier: quotient.classifier });
        self.rows.push(Row {
            name,
            machines: group.machines.into_iter().map(|machine| machine.name).collect(),
            before: quotient.states,
            after: quotient.count,
            time: started.elapsed(),
        });
        Ok(Some(id))
    }
}
