//! What the numbers in names suggest: which variables are alike, and which of their indices and
//! values may stand for instances.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::action::{NO_PEER, Permutation, Role};
use crate::model::Network;
use crate::model::code::Word;
use crate::model::semantics::State;
use crate::system::events::Interval;

const MOST_SHAPES: usize = 200;
const MOST_DIGITS: usize = 3;
/// Of a reference, such as "none" and "all".
const MOST_SPARE_VALUES: Word = 2;

/// A name without its numbers, and those numbers.
fn parse(name: &str) -> (String, Vec<Word>) {
    let (mut pattern, mut numbers) = (String::new(), Vec::new());
    let characters = Vec::from_iter(name.chars());
    let mut runs = characters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).peekable();
    while let Some(run) = runs.next() {
        // `P_1` and `P_2` may be instances, but `channel1[]` and `channel2[]` hardly are.
        let ends_array_name = runs.peek().is_some_and(|next| next[0] == '[');
        let text = String::from_iter(run);
        match text.parse::<u32>() {
            Ok(number) if run[0].is_ascii_digit() && !ends_array_name => {
                pattern.push('#');
                numbers.push(number.into());
            }
            _ => pattern.push_str(&text),
        }
    }
    (pattern, numbers)
}

/// The part `(index - low) / stride % size` of the index at a position in a name.
#[derive(Clone, Copy, PartialEq)]
pub struct Digit {
    pub position: usize,
    low: Word,
    stride: Word,
}

/// The indices that the instances have.
#[derive(Clone, Copy)]
pub struct Instances {
    pub first: Word,
    pub size: usize,
}

/// The variables whose names differ only in their numbers.
pub struct Family {
    pub are_machines: bool,
    pub variables: Vec<usize>,
    /// For each of the variables.
    indices: Vec<Vec<Word>>,
    /// By position in the names, the indices that occur there.
    pub ranges: Vec<Instances>,
}

/// Those of machines come first.
pub fn families(model: &Network, variables: usize) -> Vec<Family> {
    let mut families: IndexMap<_, Vec<(usize, Vec<Word>)>> = IndexMap::new();
    for (variable, name) in State::names(model).iter().enumerate().take(variables) {
        let ((pattern, numbers), are_machines) = (parse(name), variable < model.machines.len());
        families
            .entry((pattern, numbers.len(), are_machines))
            .or_default()
            .push((variable, numbers));
    }
    let family = |((_, positions, are_machines), members): (_, Vec<_>)| {
        let (variables, indices): (_, Vec<Vec<Word>>) = members.into_iter().unzip();
        let range = |position: usize| {
            let all = indices.iter().map(|indices| indices[position]);
            let [low, high] = [all.clone().min(), all.max()].map(Option::unwrap_or_default);
            Instances { first: low, size: (high - low + 1) as usize }
        };
        Family { are_machines, variables, ranges: (0..positions).map(range).collect(), indices }
    };
    families.into_iter().map(family).collect()
}

impl Family {
    /// Whether `permutation` changes the index at this position in the name of some variable.
    pub fn is_moved(&self, position: usize, permutation: &Permutation) -> bool {
        self.variables.iter().zip(&self.indices).any(|(&variable, indices)| {
            let target = self.variables.binary_search(&permutation.variable(variable));
            target.is_ok_and(|target| self.indices[target][position] != indices[position])
        })
    }

    /// The sets of digits that may be instances, the smallest first.
    pub fn shapes(&self, instances: Instances) -> Vec<Vec<Digit>> {
        let (mut shapes, size) = (vec![Vec::new()], instances.size as Word);
        for (position, range) in self.ranges.iter().enumerate() {
            let (low, length) = (range.first, range.size as Word);
            let strides = (1..=(length / size).min(self.variables.len() as Word))
                .filter(|stride| length % (stride * size) == 0);
            let mut digits = Vec::from_iter(strides.map(|stride| Digit { position, low, stride }));
            // An array may have a spare element for "none", or for a server.
            let spare = [low, low + 1].into_iter().filter(|_| length == size + 1);
            digits.extend(spare.map(|low| Digit { position, low, stride: 1 }));
            for digit in digits {
                let is_apart = |other: &Digit| {
                    other.position != position || digit.stride % (other.stride * size) == 0
                };
                let fits =
                    |shape: &&Vec<Digit>| shape.len() < MOST_DIGITS && shape.iter().all(is_apart);
                let longer =
                    shapes.iter().filter(fits).map(|shape| [&shape[..], &[digit]].concat());
                shapes
                    .extend(Vec::from_iter(longer.take(MOST_SHAPES.saturating_sub(shapes.len()))));
            }
        }
        shapes.sort_by_key(Vec::len);
        shapes
    }

    /// The roles of its variables, without names. `None` if the shape does not fit them.
    pub fn roles(&self, shape: &[Digit], size: usize) -> Option<Vec<Role>> {
        let base = size as Word;
        // Variables that differ only in their instances are peers.
        let mut groups: IndexMap<(Vec<Word>, Vec<bool>), Vec<usize>> = IndexMap::new();
        let mut places = Vec::new();
        for (&variable, indices) in self.variables.iter().zip(&self.indices) {
            let (mut rest, mut instances, mut are_spare) =
                (indices.clone(), Vec::new(), Vec::new());
            for &Digit { position, low, stride } in shape {
                let length = self.ranges[position].size as Word / base * base;
                let offset = indices[position] - low;
                if !*are_spare.push_mut(!(0..length).contains(&offset)) {
                    instances.push((offset / stride % base) as usize);
                    rest[position] -= offset / stride % base * stride;
                }
            }
            let count = size.pow(instances.len() as u32);
            (count <= 4 * self.variables.len()).then_some(())?;
            let entry = groups.entry((rest, are_spare));
            let group = entry.index();
            let number = instances.iter().fold(0, |number, digit| number * size + digit);
            let peer = &mut entry.or_insert_with(|| vec![NO_PEER; count])[number];
            (std::mem::replace(peer, variable) == NO_PEER).then_some(())?;
            places.push((instances, group));
        }
        let groups: Vec<Arc<[usize]>> = groups.into_values().map(Arc::from).collect();
        let role = |(instances, group): (Vec<usize>, usize)| Role {
            instances,
            peers: groups[group].clone(),
            names: Arc::default(),
        };
        Some(places.into_iter().map(role).collect())
    }

    /// The ways in which its values may name instances, each as [`Role::names`] by variable. The
    /// first is that they do not.
    pub fn namings(
        &self,
        model: &Network,
        domains: &[Interval],
        instances: Instances,
    ) -> Vec<Vec<Arc<[Option<Word>]>>> {
        let mut namings = vec![vec![Arc::default(); self.variables.len()]];
        if self.are_machines {
            let names = self.node_names(model, instances);
            namings.extend(names.iter().any(|row| !row.is_empty()).then_some(names));
            return namings;
        }
        let mut firsts = vec![instances.first, instances.first + 1, 0, 1];
        firsts.sort_by_key(|&first| (first.abs_diff(instances.first), first));
        firsts.dedup();
        for values in firsts.into_iter().map(|first| first..first + instances.size as Word) {
            let fits = |&variable: &usize| {
                let [low, high] = domains[variable];
                let spare = high - low + 1 - instances.size as Word;
                low <= values.start && values.end <= high + 1 && spare <= MOST_SPARE_VALUES
            };
            if self.variables.iter().all(fits) {
                namings.push(vec![values.map(Some).collect(); self.variables.len()]);
            }
        }
        namings
    }

    fn node_names(&self, model: &Network, instances: Instances) -> Vec<Arc<[Option<Word>]>> {
        let mut rows: BTreeMap<_, Vec<Vec<Option<Word>>>> = BTreeMap::new();
        for (member, &machine) in self.variables.iter().enumerate() {
            for (node, position) in model.machines[machine].nodes.iter().zip(0..) {
                let (pattern, numbers) = parse(&node.name);
                let Some((index, rest)) = numbers.split_first() else { continue };
                if (0..instances.size as Word).contains(&(index - instances.first)) {
                    let empty = || vec![vec![None; instances.size]; self.variables.len()];
                    let row = rows.entry((pattern, rest.to_vec())).or_insert_with(empty);
                    row[member][(index - instances.first) as usize] = Some(position);
                }
            }
        }
        let is_complete = |row: &Vec<Option<Word>>| row.iter().flatten().count() + 1 >= row.len();
        rows.retain(|_, by_member| by_member.iter().all(is_complete));
        let of_member = |member: usize| rows.values().flat_map(|row| row[member].clone()).collect();
        (0..self.variables.len()).map(of_member).collect()
    }
}
