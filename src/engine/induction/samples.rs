//! Some reachable states, with the way to each, indexed so that a cube is quickly tested on all.

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::cube::{Cube, Literal, Position, Renaming, Values, hull, positions};
use super::steps::Steps;

/// So many words of 64 samples are tested at once.
const LANES: usize = 8;
const BLOCK: usize = 64 * LANES;
type Block = [u64; LANES];

/// How a sample was reached.
#[derive(Clone, Copy)]
pub enum Origin {
    Initial,
    /// From an earlier sample by a step.
    Step {
        from: usize,
    },
    /// Its image under one of the renamings is an earlier sample.
    Renamed {
        from: usize,
        renaming: usize,
    },
}

/// The samples that satisfy a literal.
struct Column {
    blocks: Vec<Block>,
    /// How many samples there were when it was last used.
    length: usize,
    /// For a single value, how many samples have it.
    count: usize,
}

pub struct Samples {
    states: IndexMap<Box<[Position]>, Origin, FxBuildHasher>,
    /// Symmetries that keep the initial states, the identity first.
    renamings: Vec<Renaming>,
    initial_values: Vec<Values>,
    /// The first are those of single values, by variable and position. The others are brought up to
    /// date when they are used.
    columns: Vec<Column>,
    first_column: Vec<usize>,
    /// By variable, the columns for several values.
    unions: Vec<Vec<(Values, usize)>>,
    pub work: u64,
}

impl Samples {
    pub fn new(steps: &Steps<'_>, renamings: Vec<Renaming>) -> Samples {
        let (mut columns, mut first_column) = (Vec::new(), Vec::new());
        for &values in &steps.all_values {
            first_column.push(columns.len());
            columns.extend(positions(values).map(|_| Column {
                blocks: Vec::new(),
                length: 0,
                count: 0,
            }));
        }
        let (states, unions) = (IndexMap::default(), vec![Vec::new(); first_column.len()]);
        let initial_values = steps.initial_values.clone();
        Samples { states, renamings, initial_values, columns, first_column, unions, work: 0 }
    }

    pub fn count(&self) -> usize {
        self.states.len()
    }

    pub fn bytes(&self) -> usize {
        self.count() * (self.unions.len() + self.columns.len() / 4 + 80)
    }

    pub fn get(&self, sample: usize) -> (&[Position], Origin) {
        let (state, origin) = self.states.get_index(sample).expect("a sample's number");
        (state, *origin)
    }

    /// Gives its number.
    pub fn insert(&mut self, state: Box<[Position]>, origin: Origin) -> usize {
        self.work += 2 + state.len() as u64 / 32;
        let entry = self.states.entry(state);
        let sample = entry.index();
        if let Entry::Vacant(entry) = entry {
            self.work += entry.key().len() as u64 / 16;
            for (&position, first) in entry.key().iter().zip(&self.first_column) {
                let column = &mut self.columns[first + usize::from(position)];
                column.blocks.resize(sample / BLOCK + 1, Block::default());
                column.blocks[sample / BLOCK][sample % BLOCK / 64] |= 1 << (sample % 64);
                column.count += 1;
            }
            entry.insert(origin);
        }
        sample
    }

    /// How many samples satisfy a literal.
    pub fn frequency(&self, literal: Literal) -> usize {
        let first = self.first_column[literal.variable];
        positions(literal.values).map(|position| self.columns[first + position].count).sum()
    }

    /// Of the 64 samples from `64 * word` on, those that satisfy a literal.
    pub fn word(&self, literal: Literal, word: usize) -> u64 {
        let first = self.first_column[literal.variable];
        let blocks = positions(literal.values)
            .filter_map(|at| self.columns[first + at].blocks.get(word / LANES));
        blocks.fold(0, |samples, block| samples | block[word % LANES])
    }

    /// The number of an up-to-date column.
    fn column(&mut self, literal: Literal) -> usize {
        let (Literal { variable, values }, length) = (literal, self.count());
        let number = match self.unions[variable].iter().find(|union| union.0 == values) {
            _ if values.is_power_of_two() => self.first_column[variable] + values.ilog2() as usize,
            Some(union) => union.1,
            None => {
                self.unions[variable].push((values, self.columns.len()));
                self.columns.push(Column { blocks: Vec::new(), length: 0, count: 0 });
                self.columns.len() - 1
            }
        };
        let covered = std::mem::replace(&mut self.columns[number].length, length);
        if covered < length {
            self.columns[number].blocks.resize(length.div_ceil(BLOCK), Block::default());
            for word in (covered / 64..length.div_ceil(64)).filter(|_| !values.is_power_of_two()) {
                self.columns[number].blocks[word / LANES][word % LANES] = self.word(literal, word);
            }
            self.work += ((length - covered) / BLOCK) as u64;
        }
        number
    }

    /// A renaming, and a sample in the image of `cube` under it. All initial states count as samples.
    fn find(&mut self, cube: &[Literal]) -> Option<(usize, usize)> {
        if cube.iter().all(|literal| literal.values & self.initial_values[literal.variable] != 0) {
            let mut values = self.initial_values.clone();
            cube.iter().for_each(|literal| values[literal.variable] &= literal.values);
            let state = values.into_iter().map(|values| hull(values)[0] as Position).collect();
            return Some((0, self.insert(state, Origin::Initial)));
        }
        let mut rarest_first = cube.to_vec();
        rarest_first.sort_by_cached_key(|&literal| self.frequency(literal));
        let (mut images, mut seen) = (Vec::new(), FxHashSet::default());
        for renaming in 0..self.renamings.len() {
            images.clear();
            for &literal in &rarest_first {
                images.push(self.column(self.renamings[renaming].literal(literal)));
            }
            self.work += 1 + images.len() as u64 / 4;
            // Images are often equal. A collision only makes a guess worse.
            let digest = |sum: u64, &column: &usize| {
                let hash = (column as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                sum.wrapping_add(hash.wrapping_mul(hash >> 29))
            };
            if seen.insert(images.iter().fold(0, digest))
                && let Some(sample) = self.first_common(&images)
            {
                return Some((renaming, sample));
            }
        }
        None
    }

    fn first_common(&mut self, columns: &[usize]) -> Option<usize> {
        let columns =
            Vec::from_iter(columns.iter().map(|&column| &self.columns[column].blocks[..]));
        let mut visited = 0;
        let found = (0..self.states.len().div_ceil(BLOCK)).find_map(|block| {
            let mut common = [u64::MAX; LANES];
            for some in columns.chunks(3) {
                for column in some {
                    common
                        .iter_mut()
                        .zip(&column[block])
                        .for_each(|(common, word)| *common &= word);
                }
                visited += some.len() as u64;
                (common.iter().fold(0, |any, word| any | word) != 0).then_some(())?;
            }
            let lane = common.iter().position(|&word| word != 0)?;
            Some(block * BLOCK + 64 * lane + common[lane].trailing_zeros() as usize)
        });
        self.work += visited / 24;
        found
    }

    /// A sample in `cube`, which may be a new one.
    pub fn within(&mut self, cube: &[Literal]) -> Option<usize> {
        let (renaming, from) = self.find(cube)?;
        let state = self.renamings[renaming].original(self.get(from).0);
        Some(self.insert(state, Origin::Renamed { from, renaming }))
    }

    /// A maximal cube around one that has no sample, which still has none. Rare literals are dropped
    /// first, since it says more about a cube of frequent ones that no sample is in it.
    pub fn generalized(&mut self, mut cube: Cube, all_values: &[Values]) -> Cube {
        cube.sort_by_cached_key(|&literal| self.frequency(literal));
        let mut at = 0;
        while at < cube.len() {
            let literal = cube.remove(at);
            if self.find(&cube).is_some() {
                cube.insert(at, literal);
                at += 1;
            }
        }
        for at in 0..cube.len() {
            let Literal { variable, values } = cube[at];
            cube[at].values = all_values[variable] & !values;
            while cube[at].values != 0
                && let Some((renaming, sample)) = self.find(&cube)
            {
                let state = self.renamings[renaming].original(self.get(sample).0);
                cube[at].values &= !(1 << state[variable]);
            }
            cube[at].values |= values;
        }
        cube.retain(|literal| literal.values != all_values[literal.variable]);
        cube.sort_unstable();
        cube
    }

    /// The states of a run from an initial state to the sample.
    pub fn run_to(&self, mut sample: usize) -> Vec<Box<[Position]>> {
        let mut origins = Vec::new();
        let first = loop {
            match self.get(sample) {
                (state, Origin::Initial) => break state,
                (state, origin @ (Origin::Step { from } | Origin::Renamed { from, .. })) => {
                    origins.push((state, origin));
                    sample = from;
                }
            }
        };
        let mut run = vec![Box::<[Position]>::from(first)];
        for (state, origin) in origins.into_iter().rev() {
            match origin {
                Origin::Renamed { renaming, .. } => run
                    .iter_mut()
                    .for_each(|state| *state = self.renamings[renaming].original(state)),
                _ => run.push(state.into()),
            }
        }
        run
    }
}
