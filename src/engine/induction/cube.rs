//! Sets of states that restrict each variable by itself, and their images under a symmetry.

use crate::model::code::Word;
use crate::system::events::Interval;
use crate::system::events::symmetry::Permutation;

/// A set of values of one variable. Bit 0 is the least value of its domain.
pub type Values = u64;

/// The position of a value in its variable's domain.
pub type Position = u8;

/// A variable has one of some values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal {
    pub variable: usize,
    pub values: Values,
}

/// The states that satisfy all of these literals, which are in rising order of their variables.
pub type Cube = Vec<Literal>;

/// The positions from `low` to `high`, as far as they exist.
pub fn span([low, high]: Interval) -> Values {
    let below = |end: Word| match end.clamp(0, Values::BITS.into()) {
        0 => 0,
        bits => Values::MAX >> (Word::from(Values::BITS) - bits),
    };
    below(high.saturating_add(1)) & !below(low)
}

/// The values of `ends`, for a domain that starts at `least`.
pub fn values_within(ends: Interval, least: Word) -> Values {
    span(ends.map(|end| end.saturating_sub(least)))
}

/// The least and the greatest position in a set that is not empty.
pub fn hull(values: Values) -> Interval {
    [values.trailing_zeros().into(), values.ilog2().into()]
}

pub fn positions(mut values: Values) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let next = (values != 0).then(|| values.trailing_zeros() as usize);
        values &= values.wrapping_sub(1);
        next
    })
}

/// Adds a literal to a cube, and says whether any state is left.
pub fn restrict(cube: &mut Cube, literal: Literal) -> bool {
    let at = match cube.binary_search_by_key(&literal.variable, |known| known.variable) {
        Ok(at) => at,
        Err(at) => {
            cube.insert(at, literal);
            at
        }
    };
    cube[at].values &= literal.values;
    cube[at].values != 0
}

pub fn contains(cube: &[Literal], state: &[Position]) -> bool {
    cube.iter().all(|literal| literal.values >> state[literal.variable] & 1 == 1)
}

/// A [`Permutation`] as tables.
pub struct Renaming {
    targets: Box<[usize]>,
    /// By variable and position. Empty if no value changes.
    positions: Box<[Box<[Position]>]>,
}

impl Renaming {
    pub fn new(permutation: &Permutation, domains: &[Interval]) -> Renaming {
        let table = |(variable, &[low, high]): (usize, &Interval)| {
            let images = (low..=high).map(|value| permutation.value(variable, value));
            match images.clone().eq(low..=high) {
                true => Box::default(),
                false => images.map(|image| (image - low) as Position).collect(),
            }
        };
        Renaming {
            targets: (0..domains.len()).map(|variable| permutation.variable(variable)).collect(),
            positions: domains.iter().enumerate().map(table).collect(),
        }
    }

    pub fn literal(&self, Literal { variable, mut values }: Literal) -> Literal {
        let table = &self.positions[variable];
        if !table.is_empty() {
            values = positions(values).fold(0, |image, position| image | 1 << table[position]);
        }
        Literal { variable: self.targets[variable], values }
    }

    pub fn cube(&self, cube: &[Literal]) -> Cube {
        let mut image = Vec::from_iter(cube.iter().map(|&literal| self.literal(literal)));
        image.sort_unstable();
        image
    }

    /// The state whose image is `state`.
    pub fn original(&self, state: &[Position]) -> Box<[Position]> {
        let original = |(&target, table): (&usize, &[Position])| {
            let position = table.iter().position(|&image| image == state[target]);
            position.map_or(state[target], |position| position as Position)
        };
        self.targets.iter().zip(self.positions.iter().map(|table| &**table)).map(original).collect()
    }
}
