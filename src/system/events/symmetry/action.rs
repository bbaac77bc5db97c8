//! What a permutation of instances does to the state variables and their values.

use std::sync::Arc;

use crate::model::code::Word;

/// Marks a list of instances that no variable of a family has, as with `link[i][i]`.
pub const NO_PEER: usize = usize::MAX;

/// What one variable has to do with the instances.
#[derive(Clone, Default)]
pub struct Role {
    /// Those that its indices name: `i` and `j` for `rv[i * N + j]`.
    pub instances: Vec<usize>,
    /// The variables with other instances in those places, by the number with those digits.
    pub peers: Arc<[usize]>,
    /// Rows that have, by instance, the value that names it. A *reference* such as `owner` has one
    /// row, and a machine has one for each family of nodes.
    pub names: Arc<[Option<Word>]>,
}

/// A group action of the permutations of `0..size`. Such a permutation is called an *order* here,
/// and gives the new number of each instance.
#[derive(Clone)]
pub struct Action {
    pub size: usize,
    /// By variable.
    pub roles: Vec<Role>,
}

impl Role {
    /// The variable that takes the value of this one, if this one has instances.
    #[inline]
    pub fn peer(&self, order: &[usize]) -> Option<usize> {
        let digits = self.instances.iter().map(|&instance| order[instance]);
        self.peers.get(digits.fold(0, |number, digit| number * order.len() + digit)).copied()
    }
}

impl Action {
    #[inline]
    pub fn variable(&self, variable: usize, order: &[usize]) -> usize {
        self.roles[variable].peer(order).unwrap_or(variable)
    }

    /// What a value of `variable` becomes. `None` if the variable that takes it has no such value.
    #[inline]
    pub fn value(&self, variable: usize, value: Word, order: &[usize]) -> Option<Word> {
        let names = &self.roles[variable].names;
        let Some(at) = names.iter().position(|&name| name == Some(value)) else {
            return Some(value);
        };
        let instance = at % self.size;
        *self.roles[self.variable(variable, order)].names.get(at - instance + order[instance])?
    }

    /// The values of `variable` that change, with what they become. `None` unless that is a bijection.
    pub fn moved_values(&self, variable: usize, order: &[usize]) -> Option<Vec<[Word; 2]>> {
        let moved = |&old: &Word| Some([old, self.value(variable, old, order)?]);
        let names = self.roles[variable].names.iter().flatten();
        let mut pairs = names.map(moved).collect::<Option<Vec<_>>>()?;
        let is_taken = |old: &[Word; 2]| pairs.iter().any(|new| new[1] == old[0]);
        pairs.iter().all(is_taken).then_some(())?;
        pairs.retain(|[old, new]| old != new);
        pairs.sort_unstable();
        Some(pairs)
    }

    /// `order` must be a product of those that the action was verified for.
    pub fn permutation(&self, order: &[usize]) -> Permutation {
        let variables = 0..self.roles.len();
        let moved = |variable| self.moved_values(variable, order).expect("a verified order").into();
        Permutation {
            targets: variables.clone().map(|variable| self.variable(variable, order)).collect(),
            moved_values: variables.map(moved).collect(),
        }
    }
}

pub fn swap(size: usize, a: usize, b: usize) -> Vec<usize> {
    cycle(size, &[a, b])
}

/// Takes each of `members` to the next.
pub fn cycle(size: usize, members: &[usize]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..size);
    for (position, &member) in members.iter().enumerate() {
        order[member] = members[(position + 1) % members.len()];
    }
    order
}

/// A bijection on states that moves the value of each variable to a variable, and may change it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Permutation {
    targets: Box<[usize]>,
    /// By variable, the values that change, in rising order, with what they become.
    moved_values: Box<[Box<[[Word; 2]]>]>,
}

impl Permutation {
    pub fn identity(variables: usize) -> Permutation {
        let moved_values = vec![Box::default(); variables].into();
        Permutation { targets: (0..variables).collect(), moved_values }
    }

    /// With [`Permutation::value`], the image of the literal `variable == value`.
    pub fn variable(&self, variable: usize) -> usize {
        self.targets[variable]
    }

    pub fn value(&self, variable: usize, value: Word) -> Word {
        let mut moved = self.moved_values[variable].iter();
        moved.find(|pair| pair[0] == value).map_or(value, |pair| pair[1])
    }

    pub fn state(&self, state: &[Word]) -> Vec<Word> {
        let mut image = state.to_vec();
        for (variable, &value) in state.iter().enumerate() {
            image[self.variable(variable)] = self.value(variable, value);
        }
        image
    }

    /// This permutation first, and `next` after it.
    pub fn then(&self, next: &Permutation) -> Permutation {
        let moved_values = self.targets.iter().enumerate().map(|(variable, &target)| {
            // Each of the two moves its values among themselves, so no other value moves.
            let either = self.moved_values[variable].iter().chain(&next.moved_values[target]);
            let both = either.map(|&[old, _]| [old, next.value(target, self.value(variable, old))]);
            let mut pairs = Vec::from_iter(both.filter(|[old, new]| old != new));
            pairs.sort_unstable();
            pairs.dedup();
            pairs.into()
        });
        let targets = self.targets.iter().map(|&target| next.variable(target)).collect();
        Permutation { targets, moved_values: moved_values.collect() }
    }

    pub fn inverse(&self) -> Permutation {
        let mut inverse = self.clone();
        for (variable, &target) in self.targets.iter().enumerate() {
            inverse.targets[target] = variable;
            let moved = self.moved_values[variable].iter();
            inverse.moved_values[target] = moved.map(|&[old, new]| [new, old]).collect();
            inverse.moved_values[target].sort_unstable();
        }
        inverse
    }
}
