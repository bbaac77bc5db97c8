//! Finds a state of a given bisimulation class, in order to map a run of a quotient back.
//!
//! The partition is kept as a snapshot of its BDD, so it outlives the BDD manager. The search is
//! depth-first along the variable order, and visits each pair of a variable and a BDD node once.

use rustc_hash::FxHashSet;

use crate::engine::bdd::package::{Link, Snapshot, Var};

pub struct Classifier {
    /// True of a state and the number of its class.
    pub(super) partition: Snapshot,
    /// The system's variables in BDD order: each one's index and its bits, the most significant first.
    pub(super) variables: Vec<(usize, Vec<Var>)>,
    pub(super) digits: Vec<Var>,
}

struct MemberSearch<'a> {
    classifier: &'a Classifier,
    candidates: &'a [Vec<usize>],
    class: usize,
    visited: FxHashSet<(usize, Link)>,
    chosen: Vec<usize>,
}

impl Classifier {
    /// Picks one of the `candidates` of each variable, so that together they are a state of `class`.
    /// Earlier candidates are preferred.
    pub fn member(&self, class: usize, candidates: &[Vec<usize>]) -> Option<Vec<usize>> {
        let chosen =
            candidates.iter().map(|values| values.first().copied()).collect::<Option<_>>()?;
        let mut search = MemberSearch {
            classifier: self,
            candidates,
            class,
            visited: FxHashSet::default(),
            chosen,
        };
        search.completes(0, self.partition.root).then_some(search.chosen)
    }
}

impl MemberSearch<'_> {
    /// Whether the variables from `position` on can be given values that lead from `link` to the class.
    fn completes(&mut self, position: usize, link: Link) -> bool {
        let Classifier { partition, variables, digits } = self.classifier;
        let Some((variable, bits)) = variables.get(position) else {
            let follow = |link: Link, (weight, &digit): (usize, &Var)| {
                partition.follow(link, digit, self.class >> weight & 1 == 1)
            };
            return digits.iter().enumerate().fold(link, follow) == Link::TRUE;
        };
        if link == Link::FALSE || !self.visited.insert((position, link)) {
            return false;
        }
        self.candidates[*variable].iter().any(|&value| {
            let follow = |link: Link, (weight, &bit): (usize, &Var)| {
                partition.follow(link, bit, value >> weight & 1 == 1)
            };
            self.chosen[*variable] = value;
            let below = bits.iter().rev().enumerate().rev().fold(link, follow);
            crate::base::limits::deeper(|| self.completes(position + 1, below))
        })
    }
}
