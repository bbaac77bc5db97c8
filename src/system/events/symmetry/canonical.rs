//! Picks a representative of a state's orbit.
//!
//! Instances are sorted by a signature that no permutation changes. Where instances refer to each
//! other, signatures are refined by those of their neighbours and ties are broken one at a time, as
//! in McKay's canonical labelling but without its backtracking. So an orbit may, rarely, have several
//! representatives. A ring is turned to where the state is least.

use petgraph::unionfind::UnionFind;

use super::action::Permutation;
use super::group::{Factor, Symmetry};
use crate::model::code::Word;

fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b ^ 0xd1b5_4a32_d192_ed03);
    (product as u64) ^ (product >> 64) as u64
}

/// A variable that has to do with some *points*: the members of all factors but rings, numbered.
#[derive(Clone)]
struct Site {
    variable: usize,
    /// The same for all variables that it can be moved to.
    orbit: u64,
    /// Those in its indices.
    points: Vec<usize>,
    /// The values that name a point, each with that point and with its row.
    names: Vec<(Word, usize, u64)>,
}

/// Each thread needs its own.
#[derive(Clone)]
pub struct Canonicalizer {
    factors: Vec<Factor>,
    sites: Vec<Site>,
    /// Some site has to do with two points at once.
    has_relations: bool,
    /// By factor: its first point, the variables that it moves or changes, and its last order.
    first_points: Vec<usize>,
    affected: Vec<Vec<usize>>,
    orders: Vec<Vec<usize>>,
    signatures: Vec<u64>,
    refined: Vec<u64>,
    sorted: Vec<usize>,
    image: Vec<Word>,
}

impl Canonicalizer {
    pub fn new(symmetry: &Symmetry) -> Canonicalizer {
        let (factors, variables) = (symmetry.factors.clone(), 0..symmetry.variables);
        let mut orbits = UnionFind::new(variables.len());
        for generator in symmetry.generators() {
            variables.clone().for_each(|at| _ = orbits.union(at, generator.variable(at)));
        }
        let site = |variable: usize| {
            let orbit = mix(orbits.find(variable) as u64, 0);
            Site { variable, orbit, points: Vec::new(), names: Vec::new() }
        };
        let mut sites = Vec::from_iter(variables.clone().map(site));
        let (mut points, mut first_points, mut affected) = (0, Vec::new(), Vec::new());
        for Factor { action, members, is_ring } in &factors {
            first_points.push(points);
            let point = |instance| Some(points + members.iter().position(|&it| it == instance)?);
            for (site, role) in sites.iter_mut().zip(&action.roles).filter(|_| !is_ring) {
                site.points.extend(role.instances.iter().filter_map(|&instance| point(instance)));
                site.names.extend(role.names.iter().enumerate().filter_map(|(at, &name)| {
                    let row = mix(points as u64, (at / action.size) as u64);
                    Some((name?, point(at % action.size)?, row))
                }));
            }
            points += if *is_ring { 0 } else { members.len() };
            affected.push(Vec::from_iter(variables.clone().filter(|&variable| {
                let role = &action.roles[variable];
                !role.instances.is_empty() || !role.names.is_empty()
            })));
        }
        sites.retain(|site| !site.points.is_empty() || !site.names.is_empty());
        Canonicalizer {
            has_relations: sites.iter().any(|it| it.points.len() + it.names.len().min(1) > 1),
            orders: factors.iter().map(|factor| (0..factor.action.size).collect()).collect(),
            factors,
            sites,
            first_points,
            affected,
            signatures: vec![0; points],
            refined: vec![0; points],
            sorted: Vec::new(),
            image: vec![0; variables.len()],
        }
    }

    /// Replaces `state` by its representative.
    pub fn canonicalize(&mut self, state: &mut [Word]) {
        self.signatures.fill(0);
        self.refine(state);
        for factor in 0..self.factors.len() {
            if !self.factors[factor].is_ring {
                self.sort(factor, state);
            }
        }
        for factor in 0..self.factors.len() {
            if self.factors[factor].is_ring {
                self.turn(factor, state);
            }
            if self.orders[factor].iter().zip(0..).any(|(&new, old)| new != old) {
                self.set_image(factor, state);
                state.copy_from_slice(&self.image);
            }
        }
    }

    /// The permutation that took the last state to its representative.
    pub fn last_permutation(&self) -> Permutation {
        let parts = self.factors.iter().zip(&self.orders);
        let parts = parts.map(|(factor, order)| factor.action.permutation(order));
        parts.fold(Permutation::identity(self.image.len()), |whole, part| whole.then(&part))
    }

    fn refine(&mut self, state: &[Word]) {
        self.refined.copy_from_slice(&self.signatures);
        for Site { variable, orbit, points, names } in &self.sites {
            let value = state[*variable];
            let named = names.iter().find(|name| name.0 == value);
            let mut hash = match named {
                None => mix(*orbit, value as u64),
                Some(&(_, point, row)) => {
                    let place = points.iter().position(|&own| own == point).map_or(0, |at| at + 1);
                    mix(orbit ^ row, self.signatures[point].wrapping_add(place as u64))
                }
            };
            points.iter().for_each(|&point| hash = mix(hash, self.signatures[point]));
            for &point in points.iter().chain(named.map(|name| &name.1)) {
                self.refined[point] = self.refined[point].wrapping_add(hash);
                hash = hash.rotate_left(21);
            }
        }
        std::mem::swap(&mut self.signatures, &mut self.refined);
    }

    fn sort(&mut self, factor: usize, state: &[Word]) {
        let (first, size) = (self.first_points[factor], self.factors[factor].members.len());
        self.sorted.clear();
        self.sorted.extend(first..first + size);
        self.sorted.sort_by_key(|&point| self.signatures[point]);
        let mut is_refined = false;
        for next in 1..if self.has_relations { size } else { 0 } {
            while self.signatures[self.sorted[next - 1]] == self.signatures[self.sorted[next]] {
                if std::mem::replace(&mut is_refined, true) {
                    let chosen = &mut self.signatures[self.sorted[next - 1]];
                    *chosen = mix(*chosen, next as u64);
                    self.refine(state);
                    self.sorted[next..].sort_by_key(|&point| self.signatures[point]);
                    break;
                }
                self.refine(state);
                self.sorted[next - 1..].sort_by_key(|&point| self.signatures[point]);
            }
        }
        let members = &self.factors[factor].members;
        for (&point, &member) in self.sorted.iter().zip(members) {
            self.orders[factor][members[point - first]] = member;
        }
    }

    fn turn(&mut self, factor: usize, state: &[Word]) {
        let size = self.orders[factor].len();
        let mut least: Option<(Vec<Word>, usize)> = None;
        let turned = |by: usize, order: &mut [usize]| {
            order.iter_mut().zip(by..).for_each(|(new, number)| *new = number % size)
        };
        for by in 0..size {
            turned(by, &mut self.orders[factor]);
            self.set_image(factor, state);
            if least.as_ref().is_none_or(|least| self.image < least.0) {
                least = Some((self.image.clone(), by));
            }
        }
        turned(least.map_or(0, |least| least.1), &mut self.orders[factor]);
    }

    fn set_image(&mut self, factor: usize, state: &[Word]) {
        let (action, order) = (&self.factors[factor].action, &self.orders[factor]);
        self.image.copy_from_slice(state);
        for &variable in &self.affected[factor] {
            let value = action.value(variable, state[variable], order).expect("a verified order");
            self.image[action.variable(variable, order)] = value;
        }
    }
}
