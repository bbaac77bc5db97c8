//! Finds instances of a loop that are interchangeable: swapping any two of them maps each step of
//! the model to a step. The initial states need not be symmetric. The indices in names only suggest
//! what to swap, and `swap.rs` tests it.

mod instances;
mod swap;

use std::collections::BTreeMap;

use instances::{Instance, Reference};
pub use instances::{Place, Symmetry};
use swap::Swap;

use super::code::Word;
use super::{Guard, MachineId, Network};

/// A larger product of a family's size and the model's edges takes too long to compare.
const MOST_COMPARED_EDGES: usize = 100_000;

/// Larger families are not tried.
const MOST_INSTANCES: usize = 64;

/// Of the variables and nodes that may name an instance, at most this many combinations are tried.
const MOST_GUESSES: usize = 64;

/// A name without its first index, and that index.
fn split_index(name: &str) -> Option<(String, Word)> {
    let (before, rest) = name.split_once('[')?;
    let (index, after) = rest.split_once(']')?;
    Some((format!("{before}[]{after}"), index.parse().ok()?))
}

/// For each name without its first index, the position of the name with each index.
fn families<S: AsRef<str>>(
    names: impl Iterator<Item = S>,
) -> BTreeMap<String, BTreeMap<Word, usize>> {
    let mut families: BTreeMap<String, BTreeMap<Word, usize>> = BTreeMap::new();
    for (position, name) in names.enumerate() {
        if let Some((family, index)) = split_index(name.as_ref()) {
            families.entry(family).or_default().insert(index, position);
        }
    }
    families
}

/// For each family that has all of `indices`, the positions of those members.
fn members<S: AsRef<str>>(
    names: impl Iterator<Item = S>,
    indices: &[Word],
) -> Vec<(String, Vec<usize>)> {
    let complete = |(name, family): (String, BTreeMap<Word, usize>)| {
        Some((name, indices.iter().map(|index| family.get(index).copied()).collect::<Option<_>>()?))
    };
    families(names).into_iter().filter_map(complete).collect()
}

fn instances(model: &Network, indices: &[Word]) -> Vec<Instance> {
    let mut instances = vec![Instance::default(); indices.len()];
    let mut share_out = |families: Vec<(String, Vec<usize>)>, add: fn(&mut Instance, usize)| {
        for (_, family) in families {
            instances.iter_mut().zip(family).for_each(|(instance, member)| add(instance, member));
        }
    };
    let variables = model.extension.variables.iter();
    let slots =
        variables.flat_map(|variable| variable.slots().map(|slot| variable.slot_name(slot)));
    share_out(members(slots, indices), |instance, slot| instance.slots.push(slot));
    let signals = model.signals.iter().map(|signal| &signal.name);
    share_out(members(signals, indices), |instance, signal| instance.signals.push(signal));
    let machines = model.machines.iter().map(|machine| &machine.name);
    share_out(members(machines, indices), |instance, at| {
        instance.machines.push(MachineId::from_index(at))
    });
    instances
}

/// Sets of references that may go with `indices`: none, each group, and each pair of groups.
fn guesses(model: &Network, indices: &[Word]) -> Vec<Vec<Reference>> {
    let mut groups: BTreeMap<(String, Word), Vec<Reference>> = BTreeMap::new();
    let family = |name: &str| split_index(name).map_or(name.to_owned(), |(family, _)| family);
    for (id, machine) in model.machine_ids().zip(&model.machines) {
        for (_, nodes) in members(machine.nodes.iter().map(|node| &node.name), indices) {
            let values = nodes.into_iter().map(|node| node as Word).collect();
            let group = groups.entry((family(&machine.name), 0)).or_default();
            group.push(Reference { place: Place::Node(id), values });
        }
    }
    let scalars = model.extension.variables.iter().filter(|variable| variable.size.is_none());
    for variable in scalars.filter(|scalar| !model.extension.clocks.has_slot(scalar.first_slot)) {
        // Instances that are numbered from 0 are often named from 1, with 0 for none.
        for offset in [0, 1] {
            let values: Vec<Word> =
                indices.iter().map(|index| index.saturating_add(offset)).collect();
            if values.iter().all(|&value| variable.admits(value)) {
                let group = groups.entry((family(&variable.name), offset)).or_default();
                group.push(Reference { place: Place::Slot(variable.first_slot), values });
            }
        }
    }
    let groups = Vec::from_iter(groups);
    let pairs = groups.iter().enumerate().flat_map(|(position, ((name, _), first))| {
        let others = groups[..position].iter().filter(move |((other, _), _)| other != name);
        others.map(move |(_, second)| [&first[..], second].concat())
    });
    let singles = groups.iter().map(|(_, group)| group.clone());
    std::iter::once(Vec::new()).chain(singles).chain(pairs).take(MOST_GUESSES).collect()
}

/// The largest set of interchangeable instances that was found. No swap changes any of `conditions`.
pub fn largest_symmetry(model: &Network, conditions: &[&Guard]) -> Option<Symmetry> {
    let families = families(model.machines.iter().map(|machine| &machine.name));
    let mut index_sets: Vec<Vec<Word>> =
        families.into_values().map(|family| family.into_keys().collect()).collect();
    index_sets.retain(|indices| (2..=MOST_INSTANCES).contains(&indices.len()));
    let nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    let edges: usize = nodes.map(|node| node.edges.len()).sum();
    index_sets.retain(|indices| indices.len() * edges <= MOST_COMPARED_EDGES);
    index_sets.sort();
    index_sets.dedup();
    let among =
        |indices: &Vec<Word>| {
            let instances = instances(model, indices);
            guesses(model, indices).into_iter().find_map(|references| {
                let all = Symmetry { instances: instances.clone(), references };
                let is_like =
                    |a: usize, b: usize| a == b || Swap::new(model, &all, [a, b]).keeps(conditions);
                // A property mostly singles out the first instances or the last ones.
                let last = indices.len() - 1;
                let (anchor, _) = [(last, last - 1), (0, 1), (last - 1, 1)]
                    .into_iter()
                    .find(|&(a, b)| a != b && is_like(a, b))?;
                Some(all.restricted_to(&Vec::from_iter(
                    (0..=last).filter(|&other| is_like(anchor, other)),
                )))
            })
        };
    index_sets.iter().filter_map(among).max_by_key(|symmetry| symmetry.instances.len())
}
