//! A conjunctively partitioned transition relation, with its images and fixpoints by either
//! [`Method`].

use std::cell::{Cell, OnceCell};

use super::conjunction::Conjunction;
use super::kernel::Kernel;
use super::schedule::QuantificationSchedule;
use super::store::{BddEdge, FALSE};
use super::{Bdd, Manager};
use crate::base::limits::Result;
use crate::engine::graph::Direction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Images in one pass over the conjunction of the parts, and fixpoints by saturation.
    Saturation,
    /// Images with early quantification, part by part, and fixpoints by breadth-first iteration.
    Stepwise,
}

pub struct Relation {
    manager: Manager,
    parts: Vec<Bdd>,
    method: Method,
    /// The list of `parts` in the kernel, with the generation of cells that it belongs to.
    conjunction: Cell<Option<(u64, Conjunction)>>,
    /// By direction.
    schedules: [OnceCell<QuantificationSchedule>; 2],
}

impl Relation {
    pub fn new(manager: &Manager, parts: Vec<Bdd>, method: Method) -> Relation {
        Relation {
            manager: manager.clone(),
            parts,
            method,
            conjunction: Cell::new(None),
            schedules: Default::default(),
        }
    }

    fn conjunction(&self, kernel: &mut Kernel) -> Conjunction {
        match self.conjunction.get() {
            Some((generation, conjunction)) if generation == kernel.cells.generation => conjunction,
            _ => {
                let conjunction =
                    kernel.conjunction(self.parts.iter().map(|part| self.manager.edge_of(part)));
                self.conjunction.set(Some((kernel.cells.generation, conjunction)));
                conjunction
            }
        }
    }

    fn schedule(&self, direction: Direction) -> Result<&QuantificationSchedule> {
        let slot = &self.schedules[direction as usize];
        if let Some(schedule) = slot.get() {
            return Ok(schedule);
        }
        let schedule = self
            .manager
            .unbudgeted(|| QuantificationSchedule::new(&self.manager, &self.parts, direction))?;
        Ok(slot.get_or_init(|| schedule))
    }

    /// The states one step from `set`, by the steps that also satisfy `through`.
    pub fn image(&self, direction: Direction, set: &Bdd, through: &Bdd) -> Result<Bdd> {
        if self.method == Method::Stepwise {
            return self.schedule(direction)?.image(set, through);
        }
        self.manager.run(|kernel| {
            let steps = self.conjunction(kernel);
            match direction {
                Direction::Forward => kernel.image::<true>(
                    self.manager.edge_of(set),
                    steps,
                    self.manager.edge_of(through),
                ),
                Direction::Backward => kernel.image::<false>(
                    self.manager.edge_of(set),
                    steps,
                    self.manager.edge_of(through),
                ),
            }
        })
    }

    /// Runs a fixpoint that stores its progress in `set`, and so loses none when it is aborted.
    fn run_fixpoint(
        &self,
        set: &mut Bdd,
        fixpoint: impl Fn(&mut Kernel, BddEdge, Conjunction) -> BddEdge,
    ) -> Result<()> {
        let job = |kernel: &mut Kernel| {
            let steps = self.conjunction(kernel);
            let reached = fixpoint(kernel, self.manager.edge_of(set), steps);
            self.manager.0.roots.borrow_mut().edges[set.slot] = reached;
            reached
        };
        self.manager.run(job).map(drop)
    }

    /// Grows `set` by all states any number of steps from it. On an error it has grown part way.
    pub fn close(&self, direction: Direction, set: &mut Bdd, through: &Bdd) -> Result<()> {
        if self.method == Method::Saturation {
            return self.run_fixpoint(set, |kernel, set, steps| match direction {
                Direction::Forward => {
                    kernel.closure::<true>(set, steps, self.manager.edge_of(through))
                }
                Direction::Backward => {
                    kernel.closure::<false>(set, steps, self.manager.edge_of(through))
                }
            });
        }
        let mut frontier = set.clone();
        while !frontier.is_false() {
            frontier = self.image(direction, &frontier, through)?.and(&set.not())?;
            *set = set.or(&frontier)?;
        }
        Ok(())
    }

    /// `EG states = νZ. states ∧ EX Z`, by the steps that also satisfy `through`.
    pub fn exists_globally(&self, states: &Bdd, through: &Bdd) -> Result<Bdd> {
        if self.method == Method::Saturation && through.is_of_states()? {
            let mut rest = states.and(through)?;
            return self
                .run_fixpoint(&mut rest, |kernel, set, steps| {
                    kernel.exists_globally(set, steps, FALSE)
                })
                .map(|()| rest);
        }
        let mut rest = states.clone();
        loop {
            let fewer = self.image(Direction::Backward, &rest, &through.and(&rest)?)?;
            if fewer == rest {
                return Ok(rest);
            }
            rest = fewer;
        }
    }
}
