//! Picks the phases from the who-hears-whom graph.
//!
//! Groups are joined two at a time, first those whose union has the fewest signals that cross its
//! border. Each group of that tree is then tried, from the leaves up. One that fails hands its
//! machines to its parent, since a part often shrinks only once all of it is inside.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::phase::{Effort, Phases};
use crate::base::limits::{Limits, Result};
use crate::model::{MachineId, SignalId};

/// A group with more signals across its border is not tried.
const WIDEST_BORDER: usize = 24;
/// A signal that more groups than this share says nothing about which belong together.
const MOST_SHARERS: usize = 12;
/// The work for a group whose parent has a narrower border, and for any other.
const BRIEF_TRIAL: u64 = 20_000;
const FULL_TRIAL: u64 = 2_000_000;
/// After so many failures in a row, only a narrower border is tried again.
const MOST_FAILURES: usize = 2;

struct Group {
    halves: Option<[usize; 2]>,
    parent: Option<usize>,
    size: usize,
    /// The signals that cross its border, each with its listeners and emitters inside.
    border: BTreeMap<SignalId, (usize, usize)>,
    width: usize,
}

struct Tree<'a> {
    phases: &'a Phases,
    groups: Vec<Group>,
    /// By signal: the groups without a parent that have it on their border.
    sharers: Vec<BTreeSet<usize>>,
    candidates: BinaryHeap<Reverse<(i64, usize, [usize; 2])>>,
}

impl Tree<'_> {
    fn border(
        &self,
        uses: impl Iterator<Item = (SignalId, (usize, usize))>,
    ) -> BTreeMap<SignalId, (usize, usize)> {
        let mut border: BTreeMap<SignalId, (usize, usize)> = BTreeMap::new();
        for (signal, (listeners, emitters)) in uses {
            let sum = border.entry(signal).or_default();
            *sum = (sum.0 + listeners, sum.1 + emitters);
        }
        border.retain(|signal, &mut (listeners, emitters)| {
            listeners > 0 && self.phases.emitters[signal.index()] > emitters
                || emitters > 0 && self.phases.listeners[signal.index()] > listeners
        });
        border
    }

    fn joint_border(&self, halves: [usize; 2]) -> BTreeMap<SignalId, (usize, usize)> {
        let uses = halves.iter().flat_map(|&half| &self.groups[half].border);
        self.border(uses.map(|(&signal, &uses)| (signal, uses)))
    }

    fn add(
        &mut self,
        halves: Option<[usize; 2]>,
        size: usize,
        border: BTreeMap<SignalId, (usize, usize)>,
    ) {
        let own = self.groups.len();
        for half in halves.into_iter().flatten() {
            self.groups[half].parent = Some(own);
            for signal in std::mem::take(&mut self.groups[half].border).into_keys() {
                self.sharers[signal.index()].remove(&half);
            }
        }
        let sharers = border.keys().map(|signal| &self.sharers[signal.index()]);
        let neighbours: BTreeSet<usize> =
            sharers.filter(|sharers| sharers.len() < MOST_SHARERS).flatten().copied().collect();
        border.keys().for_each(|signal| _ = self.sharers[signal.index()].insert(own));
        self.groups.push(Group { halves, parent: None, size, width: border.len(), border });
        for other in neighbours {
            let (width, theirs) = (self.joint_border([other, own]).len(), &self.groups[other]);
            // A part that only its neighbour talks to goes first, however wide that neighbour is.
            let growth = width as i64 - theirs.width.max(self.groups[own].width) as i64;
            if width <= 2 * WIDEST_BORDER {
                self.candidates.push(Reverse((growth, size + theirs.size, [other, own])));
            }
        }
    }
}

/// The first groups are the `machines`, one each; every group comes after its halves.
fn group_tree(phases: &Phases, machines: &[MachineId]) -> Vec<Group> {
    let sharers = vec![BTreeSet::new(); phases.all.signals.len()];
    let mut tree = Tree { phases, groups: Vec::new(), sharers, candidates: BinaryHeap::new() };
    for &id in machines {
        let machine = &phases.all.machines[id];
        let heard = machine.heard().into_iter().map(|signal| (signal, (1, 0)));
        let emitted = machine.emitted().into_iter().map(|signal| (signal, (0, 1)));
        tree.add(None, 1, tree.border(heard.chain(emitted)));
    }
    while let Some(Reverse((_, size, halves))) = tree.candidates.pop() {
        if halves.iter().all(|&half| tree.groups[half].parent.is_none()) {
            tree.add(Some(halves), size, tree.joint_border(halves));
        }
    }
    tree.groups
}

/// What a group hands to its parent.
#[derive(Default)]
struct Remains {
    machines: Vec<MachineId>,
    /// The full trials that have failed in a row, and the narrowest border among them.
    failures: (usize, usize),
}

pub fn reduce_by_structure(phases: &mut Phases, limits: &Limits) -> Result<()> {
    let machines: Vec<MachineId> = phases.left().filter(|&id| phases.can_join(id)).collect();
    let groups = group_tree(phases, &machines);
    let mut remains: Vec<Remains> = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        limits.poll()?;
        let mut own =
            match group.halves.map(|halves| halves.map(|h| std::mem::take(&mut remains[h]))) {
                Some([a, b]) => Remains {
                    machines: [a.machines, b.machines].concat(),
                    failures: a.failures.max(b.failures),
                },
                None => Remains { machines: vec![machines[index]], failures: (0, 0) },
            };
        if group.width < own.failures.1 {
            own.failures = (0, 0);
        }
        let is_whole = group.parent.is_none_or(|parent| groups[parent].width >= group.width);
        if group.width <= WIDEST_BORDER && own.failures.0 < MOST_FAILURES {
            let effort = Effort::Trial(if is_whole { FULL_TRIAL } else { BRIEF_TRIAL });
            match phases.run(None, &own.machines, effort, limits)? {
                Some(joined) => own = Remains { machines: vec![joined], failures: (0, 0) },
                None if is_whole && group.size > 1 => {
                    own.failures = (own.failures.0 + 1, group.width)
                }
                None => {}
            }
        }
        remains.push(own);
    }
    Ok(())
}
