//! Checks a proof again, from the events' own terms and with none of the search's code.
//!
//! The invariant is that no image of a lemma is reached. No lemma may have an initial state, and the
//! goal and each event's predecessors of each lemma must be within such images. Only the symmetry,
//! and that a cube is an image of its lemma, are taken on trust.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cube::{Literal, Values, hull, positions, span, values_within};
use super::lemmas::{Lemma, Lemmas, Status};
use super::prover::Goal;
use super::solver::Cover;
use super::steps::Steps;
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::model::code::Word;
use crate::system::events::{Command, Interval, Term, TermId, Terms};

/// A term, a least value, and the values from that on which the term must have.
type Requirement = (TermId, Word, Values);

struct Checker<'a> {
    terms: &'a Terms,
    lemmas: &'a Lemmas<'a>,
    claimed: FxHashSet<usize>,
    all_values: Vec<Values>,
    /// By term, its variable if it has just one.
    sole_variables: FxHashMap<TermId, Option<usize>>,
}

/// Whether `claimed`, with the lemmas that are proved already, shows that `goal` is not reached. It
/// calls [`checkpoint`].
pub fn is_proof(steps: &Steps<'_>, lemmas: &Lemmas<'_>, claimed: &[usize], goal: &Goal) -> bool {
    let (system, terms) = (steps.system, &steps.system.terms);
    let mut checker = Checker {
        terms,
        lemmas,
        claimed: claimed.iter().copied().collect(),
        all_values: terms.domains().iter().map(|&ends| values_within(ends, ends[0])).collect(),
        sole_variables: FxHashMap::default(),
    };
    let is_never_initial = |literal: &Literal| {
        let least = terms.domains()[literal.variable][0];
        system.initial[literal.variable]
            .iter()
            .all(|value| literal.values >> (value - least) & 1 == 0)
    };
    let is_excluded = |checker: &mut Checker<'_>, Lemma { cube, covers, .. }: &Lemma| {
        let covers: FxHashMap<&Command, _> = (covers.iter())
            .map(|(step, cover)| (&system.events[steps.steps[*step].event].command, cover))
            .collect();
        cube.iter().any(is_never_initial)
            && system.events.iter().all(|event| {
                let cover = covers.get(&event.command).and_then(|cover| cover.as_ref());
                checker.cannot_enter(&event.command, cube, cover)
            })
    };
    claimed.iter().all(|&lemma| is_excluded(&mut checker, &lemmas.all[lemma]))
        && goal.parts.iter().all(|(condition, _, cover)| {
            let requirements = checker.requirements(*condition);
            checker.is_covered(&[], &requirements, cover.as_ref())
        })
}

impl Checker<'_> {
    fn requirements(&self, condition: TermId) -> Vec<Requirement> {
        self.terms.conjuncts(&condition).iter().map(|&conjunct| (conjunct, 1, 1)).collect()
    }

    fn cannot_enter(&mut self, command: &Command, cube: &[Literal], cover: Option<&Cover>) -> bool {
        let new_value = |literal: &Literal| {
            let update = command.updates.iter().find(|update| update.0 == literal.variable)?;
            Some((update.1, self.terms.domains()[literal.variable][0], literal.values))
        };
        let mut requirements = Vec::from_iter(cube.iter().filter_map(new_value));
        if requirements.is_empty() {
            return true;
        }
        let unchanged = Vec::from_iter(cube.iter().copied().filter(|it| new_value(it).is_none()));
        requirements.extend(self.requirements(command.guard));
        self.is_covered(&unchanged, &requirements, cover)
    }

    /// Whether the states of `cube` that meet `requirements` are all in lemmas.
    fn is_covered(
        &mut self,
        cube: &[Literal],
        requirements: &[Requirement],
        cover: Option<&Cover>,
    ) -> bool {
        let mut region = self.within(&self.all_values, cube);
        for &requirement @ (term, least, values) in requirements {
            checkpoint(0);
            if self.terms.value(term).is_some() && self.fails(requirement, &region) {
                return true;
            }
            let sole =
                || self.terms.variables_in([term]).try_into().ok().map(|[only]: [_; 1]| only);
            let Some(variable) = *self.sole_variables.entry(term).or_insert_with(sole) else {
                continue;
            };
            let before = region[variable];
            let meets = |&position: &usize| {
                region[variable] = 1 << position;
                !self.fails((term, least, values), &region)
            };
            region[variable] = positions(before).filter(meets).fold(0, |all, at| all | 1 << at);
            if region[variable] == 0 {
                return true;
            }
        }
        let Some(cover) = cover else { return false };
        let is_true = |lemma: usize| {
            self.claimed.contains(&lemma) || self.lemmas.all[lemma].status == Status::Proved
        };
        let images = cover.cubes.iter().map(|&image| self.lemmas.solver.cube(image));
        let mut known = Vec::from_iter(images.chain(cover.cases.iter().map(Vec::as_slice)));
        self.lemmas.in_cover(cover).all(is_true)
            && cover
                .cases
                .iter()
                .all(|case| self.is_impossible(requirements, self.within(&region, case), case))
            && cover.derived.iter().all(|derived| {
                let follows = follows(self.within(&region, derived), &known);
                known.push(derived);
                follows
            })
            && follows(region, &known)
    }

    fn within(&self, region: &[Values], cube: &[Literal]) -> Vec<Values> {
        let mut region = region.to_vec();
        cube.iter().for_each(|literal| region[literal.variable] &= literal.values);
        region
    }

    /// Bounds ignore the gaps in a set of values, so `region` is split at those of `case`.
    fn is_impossible(
        &self,
        requirements: &[Requirement],
        region: Vec<Values>,
        case: &[Literal],
    ) -> bool {
        if region.contains(&0) || requirements.iter().any(|&it| self.fails(it, &region)) {
            return true;
        }
        let has_gap = |at: &&Literal| region[at.variable] != span(hull(region[at.variable]));
        let Some(&Literal { variable, .. }) = case.iter().find(has_gap) else { return false };
        let values = region[variable];
        let beyond_first_run = values & values.wrapping_add(values & values.wrapping_neg());
        [beyond_first_run, !beyond_first_run].into_iter().all(|values| {
            let part = self.within(&region, &[Literal { variable, values }]);
            deeper(|| self.is_impossible(requirements, part, case))
        })
    }

    fn fails(&self, (term, least, values): Requirement, region: &[Values]) -> bool {
        values_within(self.bounds(term, region, &mut FxHashMap::default()), least) & values == 0
    }

    fn bounds(
        &self,
        id: TermId,
        region: &[Values],
        done: &mut FxHashMap<TermId, Interval>,
    ) -> Interval {
        let term = &self.terms[id];
        match *term {
            Term::Constant(value) => return [value; 2],
            Term::Variable(at) => {
                return hull(region[at]).map(|end| end + self.terms.domains()[at][0]);
            }
            _ if let Some(&known) = done.get(&id) => return known,
            _ => checkpoint(0),
        }
        for operand in term.operands() {
            let bounds = deeper(|| self.bounds(operand, region, done));
            done.insert(operand, bounds);
        }
        match *term {
            Term::All(ref conjuncts) => {
                [0, 1].map(|end| conjuncts.iter().all(|it| done[it][end] == 1).into())
            }
            Term::Choose([test, then, _]) if done[&test] == [1, 1] => done[&then],
            Term::Choose([test, _, otherwise]) if done[&test] == [0, 0] => done[&otherwise],
            Term::Apply(op, [a, b]) if [a, b].iter().all(|it| done[it][0] == done[it][1]) => {
                [op.apply(false, done[&a][0], done[&b][0]).unwrap_or(0); 2]
            }
            _ => self.terms.bounds(term, |operand| done[&operand]).unwrap_or(self.terms.range(id)),
        }
    }
}

/// Whether unit propagation shows that `region` is within the union of `cubes`.
fn follows(mut region: Vec<Values>, cubes: &[&[Literal]]) -> bool {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (position, cube) in cubes.iter().rev().enumerate() {
            if position.is_multiple_of(8) {
                checkpoint(0);
            }
            let mut open = cube.iter().filter(|it| region[it.variable] & !it.values != 0);
            match (open.next(), open.next()) {
                (None, _) => return true,
                (Some(only), None) if region[only.variable] & only.values != 0 => {
                    region[only.variable] &= !only.values;
                    has_changed = true;
                }
                _ => {}
            }
        }
    }
    region.contains(&0)
}
