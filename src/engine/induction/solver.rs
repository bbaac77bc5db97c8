//! Decides whether a region lies within a union of cubes.
//!
//! It is DPLL on sets of values, with two watched literals for each cube and with backjumping. A SAT
//! library would not do: cubes come and go, and each answer must name the cubes that it rests on.

use super::bounds::{Bounds, Constraint};
use super::cube::{Cube, Literal, Values, restrict};
use super::steps::Region;
use crate::base::limits::deeper;

/// Once the constraints hold, more conflicts than this count as a state outside the cubes.
const MOST_CONFLICTS_ON_CUBES: usize = 300;
const MOST_SPLITS: usize = 30_000;

/// The position of a cube among all that have been added.
pub type CubeId = usize;

/// Why a region lies within the cubes: each of its states is in one of these.
#[derive(Default)]
pub struct Cover {
    pub cubes: Vec<CubeId>,
    /// In each of them a constraint is false.
    pub cases: Vec<Cube>,
    /// Each is covered by the others and by those before it, as unit propagation shows.
    pub derived: Vec<Cube>,
}

impl Cover {
    fn lengths(&self) -> [usize; 3] {
        [self.cubes.len(), self.cases.len(), self.derived.len()]
    }
}

pub enum Coverage {
    Covered(Cover),
    /// A cube within the region that is within none of the cubes.
    Uncovered(Cube),
    TooHard,
}

#[derive(Clone, Copy)]
struct Watch {
    values: Values,
    cube: CubeId,
    /// Another literal of the cube. While it is false, the cube need not be visited.
    blocker: Literal,
}

/// A variable has lost values, by a decision or because of a cube.
struct Narrowing {
    variable: usize,
    before: Values,
    reason: Option<CubeId>,
}

pub struct Solver<'a> {
    bounds: Bounds<'a>,
    all_values: &'a [Values],
    /// By variable, the values to try first.
    preferred: Vec<Values>,
    /// The first two literals are watched. A cube that was removed has none.
    cubes: Vec<Box<[Literal]>>,
    /// The cubes with one literal.
    units: Vec<CubeId>,
    /// By variable.
    watches: Vec<Vec<Watch>>,
    values: Vec<Values>,
    trail: Vec<Narrowing>,
    propagated: usize,
    /// How many cubes have been removed since the watches were last cleared of such cubes.
    removed: usize,
    cover: Cover,
    conflicts_left: usize,
    splits_left: usize,
    work: u64,
}

/// The search has ended before it has covered the region.
enum Halt {
    ConstraintsHold,
    TooHard,
}

impl<'a> Solver<'a> {
    pub fn new(bounds: Bounds<'a>, all_values: &'a [Values], preferred: Vec<Values>) -> Self {
        Solver {
            bounds,
            all_values,
            preferred,
            cubes: Vec::new(),
            units: Vec::new(),
            watches: vec![Vec::new(); all_values.len()],
            values: all_values.to_vec(),
            trail: Vec::new(),
            propagated: 0,
            removed: 0,
            cover: Cover::default(),
            conflicts_left: 0,
            splits_left: 0,
            work: 0,
        }
    }

    pub fn work(&self) -> u64 {
        self.work / 5 + self.bounds.work / 3
    }

    /// Its literals are in no order. A cube that was removed has none.
    pub fn cube(&self, cube: CubeId) -> &[Literal] {
        &self.cubes[cube]
    }

    /// It needs a literal, and none that is always true.
    pub fn add(&mut self, literals: Cube) {
        let cube = self.cubes.len();
        match literals[..] {
            [_] => self.units.push(cube),
            _ => {
                for [own, blocker] in [[literals[0], literals[1]], [literals[1], literals[0]]] {
                    self.watches[own.variable].push(Watch { values: own.values, cube, blocker })
                }
            }
        }
        self.cubes.push(literals.into());
    }

    pub fn remove(&mut self, cube: CubeId) {
        if std::mem::take(&mut self.cubes[cube]).len() == 1 {
            self.units.retain(|&unit| unit != cube);
        }
        self.removed += 1;
        if self.removed > self.watches.len() + self.cubes.len() / 16 {
            self.removed = 0;
            for watches in &mut self.watches {
                watches.retain(|watch| !self.cubes[watch.cube].is_empty());
            }
        }
    }

    pub fn solve(&mut self, region: &Region) -> Coverage {
        (self.conflicts_left, self.splits_left) = (MOST_CONFLICTS_ON_CUBES, MOST_SPLITS);
        self.work += 20;
        region.cube.iter().for_each(|literal| self.narrow(literal.variable, literal.values, None));
        let coverage = match self.search(&region.constraints, 0, true) {
            Ok(_) => {
                let mut cover = std::mem::take(&mut self.cover);
                cover.cubes.sort_unstable();
                cover.cubes.dedup();
                Coverage::Covered(cover)
            }
            Err(Halt::TooHard) => Coverage::TooHard,
            Err(Halt::ConstraintsHold) => {
                let mut cube = region.cube.clone();
                cube.retain(|literal| literal.values != self.all_values[literal.variable]);
                self.bounds.forget();
                for &constraint in &region.constraints {
                    self.bounds.explain(constraint, &self.values, &mut cube);
                }
                Coverage::Uncovered(cube)
            }
        };
        self.undo(0, &mut Cube::new());
        self.cover = Cover::default();
        coverage
    }

    fn narrow(&mut self, variable: usize, values: Values, reason: Option<CubeId>) {
        let before = self.values[variable];
        if before & !values != 0 {
            self.values[variable] &= values;
            self.trail.push(Narrowing { variable, before, reason });
        }
    }

    fn is_true(&self, literal: Literal) -> bool {
        self.values[literal.variable] & !literal.values == 0
    }

    /// Gives a cube of which all literals have become true.
    fn propagate(&mut self, is_first: bool) -> Option<CubeId> {
        for at in 0..if is_first { self.units.len() } else { 0 } {
            let (cube, literal) = (self.units[at], self.cubes[self.units[at]][0]);
            if self.is_true(literal) {
                return Some(cube);
            }
            self.narrow(literal.variable, !literal.values, Some(cube));
        }
        while let Some(&Narrowing { variable, .. }) = self.trail.get(self.propagated) {
            self.propagated += 1;
            let (mut watches, mut at) = (std::mem::take(&mut self.watches[variable]), 0);
            let (values, mut conflict) = (self.values[variable], None);
            self.work += 2 + watches.len() as u64 / 8;
            while conflict.is_none() && at < watches.len() {
                let Watch { values: watched, cube, blocker } = watches[at];
                if values & !watched != 0
                    || self.values[blocker.variable] & blocker.values == 0
                    || self.visit(cube, variable, &mut conflict)
                {
                    at += 1;
                } else {
                    watches.swap_remove(at);
                }
            }
            self.watches[variable] = watches;
            if conflict.is_some() {
                return conflict;
            }
        }
        None
    }

    /// For a cube whose watched literal on `variable` is true. Says whether that stays watched.
    fn visit(&mut self, cube: CubeId, variable: usize, conflict: &mut Option<CubeId>) -> bool {
        self.work += 2;
        let (literals, values) = (&mut self.cubes[cube], &self.values);
        let [first, second, rest @ ..] = &mut literals[..] else { return false };
        let (own, other) =
            if first.variable == variable { (first, *second) } else { (second, *first) };
        if values[other.variable] & other.values == 0 {
            return true;
        }
        if let Some(open) = rest.iter_mut().find(|it| values[it.variable] & !it.values != 0) {
            std::mem::swap(own, open);
            self.watches[own.variable].push(Watch { values: own.values, cube, blocker: other });
            return false;
        }
        match self.is_true(other) {
            true => *conflict = Some(cube),
            false => self.narrow(other.variable, !other.values, Some(cube)),
        }
        true
    }

    /// Cuts the trail back, and widens a covered cube so that it still contains the assignment.
    fn undo(&mut self, length: usize, covered: &mut Cube) {
        for Narrowing { variable, before, reason } in self.trail.drain(length..).rev() {
            self.values[variable] = before;
            let needed =
                covered.iter().position(|it| it.variable == variable && before & !it.values != 0);
            let (Some(at), Some(reason)) = (needed, reason) else { continue };
            self.cover.cubes.push(reason);
            self.work += 8;
            resolve(covered, at, &self.cubes[reason]);
        }
        self.propagated = length;
    }

    /// Gives a covered cube that contains the assignment. The constraints before the first of
    /// `constraints` hold, and the variables before `free` need no decision.
    fn search(
        &mut self,
        constraints: &[Constraint],
        free: usize,
        is_first: bool,
    ) -> Result<Cube, Halt> {
        let length = self.trail.len();
        let mut covered = match self.propagate(is_first) {
            Some(conflict) => {
                self.cover.cubes.push(conflict);
                let mut covered = self.cubes[conflict].to_vec();
                covered.sort_unstable();
                covered
            }
            None => deeper(|| self.branch(constraints, free))?,
        };
        self.undo(length, &mut covered);
        Ok(covered)
    }

    fn branch(&mut self, mut constraints: &[Constraint], mut free: usize) -> Result<Cube, Halt> {
        self.bounds.forget();
        let Literal { variable, values } = loop {
            let Some((&constraint, rest)) = constraints.split_first() else {
                let is_open = |at: &usize| {
                    !self.values[*at].is_power_of_two() && !self.watches[*at].is_empty()
                };
                free = (free..self.values.len()).find(is_open).ok_or(Halt::ConstraintsHold)?;
                let (values, preferred) = (self.values[free], self.preferred[free]);
                let values = if values & preferred == 0 { values } else { values & preferred };
                break Literal { variable: free, values: values & values.wrapping_neg() };
            };
            match self.bounds.decide(constraint, &self.values) {
                Ok(true) => constraints = rest,
                Ok(false) => {
                    let mut case = Cube::new();
                    self.bounds.explain(constraint, &self.values, &mut case);
                    self.cover.cases.push(case.clone());
                    return Ok(case);
                }
                Err(literal) => break literal,
            }
        };
        let (before, length, mut first) = (self.values[variable], self.trail.len(), None::<Cube>);
        self.splits_left = self.splits_left.checked_sub(1).ok_or(Halt::TooHard)?;
        let start = self.cover.lengths();
        for side in [values, !values] {
            let middle = self.cover.lengths();
            self.work += 12;
            self.narrow(variable, side, None);
            let mut covered = self.search(constraints, free, false)?;
            self.undo(length, &mut Cube::new());
            let needed =
                covered.iter().position(|it| it.variable == variable && before & !it.values != 0);
            match (needed, first) {
                (None, _) => {
                    self.cover.cubes.drain(start[0]..middle[0]);
                    self.cover.cases.drain(start[1]..middle[1]);
                    self.cover.derived.drain(start[2]..middle[2]);
                    return Ok(covered);
                }
                (Some(at), Some(first)) => {
                    self.cover.derived.push(covered.clone());
                    resolve(&mut covered, at, &first);
                    return Ok(covered);
                }
                (Some(_), None) => first = Some(self.cover.derived.push_mut(covered).clone()),
            }
            if constraints.is_empty() {
                self.conflicts_left =
                    self.conflicts_left.checked_sub(1).ok_or(Halt::ConstraintsHold)?;
            }
        }
        unreachable!("the second side returns")
    }
}

/// Makes `cube` the resolvent of itself and `other`, on the variable of its literal `at`.
fn resolve(cube: &mut Cube, at: usize, other: &[Literal]) {
    let variable = cube[at].variable;
    let (pivot, rest): (Vec<Literal>, Vec<_>) =
        other.iter().partition(|it| it.variable == variable);
    cube[at].values |= pivot[0].values;
    rest.into_iter().for_each(|literal| _ = restrict(cube, literal));
}
