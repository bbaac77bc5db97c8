//! Chooses the phases of a model that defines none, from which machine hears which.
//!
//! A group's interface is the set of signals that it shares with the rest of the model. Groups are
//! merged greedily in pairs, first the pair whose interface grows least, which gives a binary forest.
//! Each group is then tried as a phase, from the leaves up. If a trial fails, its machines go into
//! the parent's trial unreduced, because a subsystem often shrinks only once it is complete.
//!
//! The choice affects only speed: every grouping preserves bisimulation.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::phase::{PhaseBudget, Phases};
use crate::base::limits::{Limits, Result};
use crate::model::{MachineId, SignalId};

/// A group with more signals in its interface is not tried.
const WIDEST_INTERFACE: usize = 24;
/// A signal shared by this many groups, such as a clock, does not make them neighbours.
const MOST_SHARERS: usize = 12;
/// The work for a group whose parent has a narrower interface, and so is likelier to shrink.
const BRIEF_TRIAL: u64 = 20_000;
/// The work for any other group.
const FULL_TRIAL: u64 = 2_000_000;
/// After this many failed trials in a row, only a group with a narrower interface is tried.
const MOST_FAILURES: usize = 2;

struct Group {
    children: Option<[usize; 2]>,
    parent: Option<usize>,
    /// The number of its machines.
    size: usize,
    /// Each interface signal, with how many machines of the group hear it and how many emit it.
    /// Emptied once the group has a parent.
    interface: BTreeMap<SignalId, (usize, usize)>,
    /// The number of interface signals.
    width: usize,
}

struct GroupForest<'a> {
    phases: &'a Phases,
    groups: Vec<Group>,
    /// By signal: the groups without a parent that have it in their interface.
    sharers: Vec<BTreeSet<usize>>,
    /// Pairs to merge, by the growth of the interface and then by the number of machines.
    candidates: BinaryHeap<Reverse<(i64, usize, [usize; 2])>>,
}

impl GroupForest<'_> {
    fn interface(
        &self,
        uses: impl Iterator<Item = (SignalId, (usize, usize))>,
    ) -> BTreeMap<SignalId, (usize, usize)> {
        let mut interface: BTreeMap<SignalId, (usize, usize)> = BTreeMap::new();
        for (signal, (listeners, emitters)) in uses {
            let sum = interface.entry(signal).or_default();
            *sum = (sum.0 + listeners, sum.1 + emitters);
        }
        interface.retain(|signal, &mut (listeners, emitters)| {
            listeners > 0 && self.phases.emitters[signal.index()] > emitters
                || emitters > 0 && self.phases.listeners[signal.index()] > listeners
        });
        interface
    }

    fn joint_interface(&self, children: [usize; 2]) -> BTreeMap<SignalId, (usize, usize)> {
        let uses = children.iter().flat_map(|&child| &self.groups[child].interface);
        self.interface(uses.map(|(&signal, &uses)| (signal, uses)))
    }

    fn add(
        &mut self,
        children: Option<[usize; 2]>,
        size: usize,
        interface: BTreeMap<SignalId, (usize, usize)>,
    ) {
        let id = self.groups.len();
        for child in children.into_iter().flatten() {
            self.groups[child].parent = Some(id);
            for signal in std::mem::take(&mut self.groups[child].interface).into_keys() {
                self.sharers[signal.index()].remove(&child);
            }
        }
        let sharers = interface.keys().map(|signal| &self.sharers[signal.index()]);
        let neighbours: BTreeSet<usize> =
            sharers.filter(|sharers| sharers.len() < MOST_SHARERS).flatten().copied().collect();
        interface.keys().for_each(|signal| _ = self.sharers[signal.index()].insert(id));
        self.groups.push(Group { children, parent: None, size, width: interface.len(), interface });
        for other in neighbours {
            let (width, neighbour) = (self.joint_interface([other, id]).len(), &self.groups[other]);
            // Ranking by growth, not width, lets a group absorb a helper that talks only to it first,
            // however wide its interface is.
            let growth = width as i64 - neighbour.width.max(self.groups[id].width) as i64;
            if width <= 2 * WIDEST_INTERFACE {
                self.candidates.push(Reverse((growth, size + neighbour.size, [other, id])));
            }
        }
    }
}

/// The first groups are the leaves, one for each of `machines`. A group comes after its children.
fn group_forest(phases: &Phases, machines: &[MachineId]) -> Vec<Group> {
    let sharers = vec![BTreeSet::new(); phases.all.signals.len()];
    let mut forest =
        GroupForest { phases, groups: Vec::new(), sharers, candidates: BinaryHeap::new() };
    for &id in machines {
        let machine = &phases.all.machines[id];
        let heard = machine.heard().into_iter().map(|signal| (signal, (1, 0)));
        let emitted = machine.emitted().into_iter().map(|signal| (signal, (0, 1)));
        forest.add(None, 1, forest.interface(heard.chain(emitted)));
    }
    while let Some(Reverse((_, size, children))) = forest.candidates.pop() {
        if children.iter().all(|&child| forest.groups[child].parent.is_none()) {
            forest.add(Some(children), size, forest.joint_interface(children));
        }
    }
    forest.groups
}

/// The full trials that have failed in a row on the way up from a leaf.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Failures {
    count: usize,
    /// The width of the interface in the last of them.
    width: usize,
}

/// The machines that remain of a group after its trial, which go into its parent's trial.
#[derive(Default)]
struct GroupResult {
    machines: Vec<MachineId>,
    failures: Failures,
}

pub fn reduce_by_structure(phases: &mut Phases, limits: &Limits) -> Result<()> {
    let machines: Vec<MachineId> =
        phases.remaining_ids().filter(|&id| phases.can_join(id)).collect();
    let groups = group_forest(phases, &machines);
    let mut results: Vec<GroupResult> = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        limits.poll()?;
        let mut result = match group
            .children
            .map(|children| children.map(|child| std::mem::take(&mut results[child])))
        {
            Some([a, b]) => GroupResult {
                machines: [a.machines, b.machines].concat(),
                failures: a.failures.max(b.failures),
            },
            None => GroupResult { machines: vec![machines[index]], ..GroupResult::default() },
        };
        if group.width < result.failures.width {
            result.failures = Failures::default();
        }
        let is_local_minimum =
            group.parent.is_none_or(|parent| groups[parent].width >= group.width);
        if group.width <= WIDEST_INTERFACE && result.failures.count < MOST_FAILURES {
            let budget =
                PhaseBudget::Trial(if is_local_minimum { FULL_TRIAL } else { BRIEF_TRIAL });
            match phases.run(None, &result.machines, budget, limits)? {
                Some(joined) => {
                    result = GroupResult { machines: vec![joined], ..GroupResult::default() }
                }
                None if is_local_minimum && group.size > 1 => {
                    result.failures =
                        Failures { count: result.failures.count + 1, width: group.width }
                }
                None => {}
            }
        }
        results.push(result);
    }
    Ok(())
}
