//! Which states a class stands for, kept as plain data so that a trace can be put back into them.

use rustc_hash::FxHashSet;

use crate::engine::bdd::package::{Link, Snapshot, Var};

pub struct Classifier {
    /// True of a state and the number of its class.
    pub(super) partition: Snapshot,
    /// The system's variables in the order, each with its bits, the most significant first.
    pub(super) variables: Vec<(usize, Vec<Var>)>,
    pub(super) digits: Vec<Var>,
}

struct Search<'a> {
    classifier: &'a Classifier,
    options: &'a [Vec<usize>],
    class: usize,
    failed: FxHashSet<(usize, Link)>,
    chosen: Vec<usize>,
}

impl Classifier {
    /// For each variable one of its `options`, the earlier the better, so that together they are a
    /// state of `class`.
    pub fn member(&self, class: usize, options: &[Vec<usize>]) -> Option<Vec<usize>> {
        let chosen = options.iter().map(|own| own.first().copied()).collect::<Option<_>>()?;
        let mut search =
            Search { classifier: self, options, class, failed: FxHashSet::default(), chosen };
        search.completes(0, self.partition.root).then_some(search.chosen)
    }
}

impl Search<'_> {
    fn completes(&mut self, position: usize, link: Link) -> bool {
        let Classifier { partition, variables, digits } = self.classifier;
        let Some((variable, bits)) = variables.get(position) else {
            let follow = |link: Link, (weight, &digit): (usize, &Var)| {
                partition.follow(link, digit, self.class >> weight & 1 == 1)
            };
            return digits.iter().enumerate().fold(link, follow) == Link::TRUE;
        };
        if link == Link::FALSE || !self.failed.insert((position, link)) {
            return false;
        }
        self.options[*variable].iter().any(|&value| {
            let follow = |link: Link, (weight, &bit): (usize, &Var)| {
                partition.follow(link, bit, value >> weight & 1 == 1)
            };
            self.chosen[*variable] = value;
            let below = bits.iter().rev().enumerate().rev().fold(link, follow);
            crate::base::limits::deeper(|| self.completes(position + 1, below))
        })
    }
}
