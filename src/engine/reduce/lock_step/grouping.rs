//! Plans the groups of the phases: those that the user wrote, or else from which machine hears which.
//!
//! A group's interface is the set of signals that it shares with the rest of the model. Groups are
//! merged greedily in pairs, first the pair whose interface grows least, which gives a binary forest.
//! Each group is then tried as a phase, from the leaves up. If a trial fails, its machines go into
//! the parent's trial unreduced, because a subsystem often shrinks only once it is complete.
//!
//! The choice affects only speed: every grouping preserves bisimulation.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::network::Remaining;
use crate::engine::reduce::unfolding::GivenUp;
use crate::model::{MachineId, Member, SignalId};

/// A signal shared by this many groups, such as a clock, does not make them neighbours.
const MOST_SHARERS: usize = 12;

/// A group of a plan comes after its children.
#[derive(Default)]
pub struct PlannedGroup {
    pub children: Vec<usize>,
    pub parent: Option<usize>,
    /// All the original ones in it.
    pub machines: Vec<MachineId>,
    /// The number of signals in its interface, if csmv has chosen it.
    pub width: usize,
    /// The position of the user's phase that it is.
    pub phase: Option<usize>,
}

/// Each interface signal, with how many machines of a group hear it and how many emit it.
type Interface = BTreeMap<SignalId, (usize, usize)>;

/// Adds a group that holds `machines` and all of its children's.
fn add_group(plan: &mut Vec<PlannedGroup>, mut group: PlannedGroup) {
    for &child in &group.children {
        plan[child].parent = Some(plan.len());
        group.machines.extend(&plan[child].machines);
    }
    plan.push(group);
}

struct GroupForest<'a> {
    network: &'a Remaining,
    widest: usize,
    groups: Vec<PlannedGroup>,
    /// By group. It is emptied once the group has a parent.
    interfaces: Vec<Interface>,
    /// By signal: the groups without a parent that have it in their interface.
    sharers: Vec<BTreeSet<usize>>,
    /// Pairs to merge, by the growth of the interface and then by the number of machines.
    candidates: BinaryHeap<Reverse<(i64, usize, [usize; 2])>>,
}

impl GroupForest<'_> {
    fn interface(&self, uses: impl Iterator<Item = (SignalId, (usize, usize))>) -> Interface {
        let (mut interface, network) = (Interface::new(), self.network);
        for (signal, (listeners, emitters)) in uses {
            let sum = interface.entry(signal).or_default();
            *sum = (sum.0 + listeners, sum.1 + emitters);
        }
        interface.retain(|&signal, &mut (listeners, emitters)| {
            listeners > 0
                && (network.is_external(signal)
                    || network.emitters[signal.index()].len() > emitters)
                || emitters > 0 && network.listeners[signal.index()] > listeners
        });
        interface
    }

    fn joint_interface(&self, children: [usize; 2]) -> Interface {
        let uses = children.iter().flat_map(|&child| &self.interfaces[child]);
        self.interface(uses.map(|(&signal, &uses)| (signal, uses)))
    }

    fn add(&mut self, group: PlannedGroup, interface: Interface) {
        let (id, width) = (self.groups.len(), interface.len());
        for &child in &group.children {
            for signal in std::mem::take(&mut self.interfaces[child]).into_keys() {
                self.sharers[signal.index()].remove(&child);
            }
        }
        let sharers = interface.keys().map(|signal| &self.sharers[signal.index()]);
        let neighbours: BTreeSet<usize> =
            sharers.filter(|sharers| sharers.len() < MOST_SHARERS).flatten().copied().collect();
        interface.keys().for_each(|signal| _ = self.sharers[signal.index()].insert(id));
        add_group(&mut self.groups, PlannedGroup { width, ..group });
        self.interfaces.push(interface);
        for other in neighbours {
            let (joint, neighbour) = (self.joint_interface([other, id]).len(), &self.groups[other]);
            // Ranking by growth, not width, lets a group absorb a helper that talks only to it first,
            // however wide its interface is.
            let growth = joint as i64 - neighbour.width.max(width) as i64;
            if joint <= self.widest {
                let size = self.groups[id].machines.len() + neighbour.machines.len();
                self.candidates.push(Reverse((growth, size, [other, id])));
            }
        }
    }
}

/// The leaves are the units whose code reads no typed input. No interface is wider than `widest`,
/// but for a leaf's.
pub fn plan_by_structure(network: &Remaining, widest: usize) -> Vec<PlannedGroup> {
    let sharers = vec![BTreeSet::new(); network.listeners.len()];
    let (groups, interfaces, candidates) = Default::default();
    let mut forest = GroupForest { network, widest, groups, interfaces, sharers, candidates };
    for (_, machines) in
        network.units().into_iter().filter(|unit| !network.ports.reading_inputs.contains(&unit.0))
    {
        let heard = machines
            .iter()
            .flat_map(|id| &network.heard[id.index()])
            .map(|&signal| (signal, (1, 0)));
        let emitted = machines
            .iter()
            .flat_map(|id| &network.emitted[id.index()])
            .map(|&signal| (signal, (0, 1)));
        let interface = forest.interface(heard.chain(emitted));
        forest.add(PlannedGroup { machines, ..PlannedGroup::default() }, interface);
    }
    while let Some(Reverse((_, _, children))) = forest.candidates.pop() {
        if children.iter().all(|&child| forest.groups[child].parent.is_none()) {
            let group = PlannedGroup { children: children.into(), ..PlannedGroup::default() };
            forest.add(group, forest.joint_interface(children));
        }
    }
    forest.groups
}

/// The leaves are units, and the user's phases follow. A unit joins the first phase that has all its
/// machines.
pub fn plan_of_phases(network: &Remaining, given_up: &mut Vec<GivenUp>) -> Vec<PlannedGroup> {
    let (ports, model) = (&network.ports, &network.ports.model);
    let (mut plan, mut leaves) = (Vec::new(), BTreeMap::new());
    for (first, machines) in
        network.units().into_iter().filter(|unit| !ports.reading_inputs.contains(&unit.0))
    {
        leaves.insert(first, plan.len());
        plan.push(PlannedGroup { machines, ..PlannedGroup::default() });
    }
    for (position, phase) in model.phases.iter().enumerate() {
        let earlier = phase.members.iter().filter_map(|member| match *member {
            Member::Phase(earlier) => Some(leaves.len() + earlier),
            Member::Machine(_) => None,
        });
        let (mut children, machines) = (Vec::from_iter(earlier), model.machines_in_phase(position));
        for &id in &machines {
            let leaf = leaves.get(&ports.unit_of[id.index()]).copied();
            match leaf
                .filter(|&leaf| plan[leaf].machines.iter().all(|other| machines.contains(other)))
            {
                Some(leaf) if plan[leaf].parent.is_none() && !children.contains(&leaf) => {
                    children.push(leaf)
                }
                None if phase.members.contains(&Member::Machine(id)) => {
                    let why = leaf.map_or(
                        "reads a typed input",
                        |_| "shares a variable with a machine outside it",
                    );
                    given_up.push(GivenUp::new(
                        phase,
                        format!("leaves out `{}`, which {why}", model.machines[id].name),
                    ));
                }
                _ => {}
            }
        }
        add_group(
            &mut plan,
            PlannedGroup { children, phase: Some(position), ..PlannedGroup::default() },
        );
    }
    plan
}
