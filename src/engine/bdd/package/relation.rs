//! A transition relation, kept as the parts of a conjunction.

use std::cell::{Cell, OnceCell};

use super::kernel::Kernel;
use super::product::Product;
use super::schedule::Schedule;
use super::store::{Edge, FALSE};
use super::{Bdd, Manager};
use crate::base::limits::Result;
use crate::engine::graph::Direction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One pass over the product of the parts, and fixpoints by saturation.
    Saturation,
    /// One part after another, and fixpoints step by step.
    Stepwise,
}

pub struct Relation {
    manager: Manager,
    parts: Vec<Bdd>,
    method: Method,
    /// With the generation of cells that it belongs to.
    product: Cell<Option<(u64, Product)>>,
    /// By direction.
    schedules: [OnceCell<Schedule>; 2],
}

impl Relation {
    pub fn new(manager: &Manager, parts: Vec<Bdd>, method: Method) -> Relation {
        Relation {
            manager: manager.clone(),
            parts,
            method,
            product: Cell::new(None),
            schedules: Default::default(),
        }
    }

    fn product(&self, kernel: &mut Kernel) -> Product {
        match self.product.get() {
            Some((generation, product)) if generation == kernel.cells.generation => product,
            _ => {
                let product = kernel.product(self.parts.iter().map(Bdd::edge));
                self.product.set(Some((kernel.cells.generation, product)));
                product
            }
        }
    }

    fn schedule(&self, direction: Direction) -> Result<&Schedule> {
        let slot = &self.schedules[direction as usize];
        if let Some(schedule) = slot.get() {
            return Ok(schedule);
        }
        let schedule =
            self.manager.unhurried(|| Schedule::new(&self.manager, &self.parts, direction))?;
        Ok(slot.get_or_init(|| schedule))
    }

    /// The states one step from `set`, by the steps that also satisfy `through`.
    pub fn image(&self, direction: Direction, set: &Bdd, through: &Bdd) -> Result<Bdd> {
        if self.method == Method::Stepwise {
            return self.schedule(direction)?.image(set, through);
        }
        self.manager.run(|kernel| {
            let steps = self.product(kernel);
            match direction {
                Direction::Forward => kernel.image::<true>(set.edge(), steps, through.edge()),
                Direction::Backward => kernel.image::<false>(set.edge(), steps, through.edge()),
            }
        })
    }

    /// Runs a fixpoint that stores its progress in `set`, and so loses none when it is halted.
    fn advance(
        &self,
        set: &mut Bdd,
        fixpoint: impl Fn(&mut Kernel, Edge, Product) -> Edge,
    ) -> Result<()> {
        let job = |kernel: &mut Kernel| {
            let steps = self.product(kernel);
            let reached = fixpoint(kernel, set.edge(), steps);
            self.manager.0.roots.borrow_mut().edges[set.slot] = reached;
            reached
        };
        self.manager.run(job).map(drop)
    }

    /// Grows `set` by all states any number of steps from it. On an error it has grown part way.
    pub fn close(&self, direction: Direction, set: &mut Bdd, through: &Bdd) -> Result<()> {
        if self.method == Method::Saturation {
            return self.advance(set, |kernel, set, steps| match direction {
                Direction::Forward => kernel.closure::<true>(set, steps, through.edge()),
                Direction::Backward => kernel.closure::<false>(set, steps, through.edge()),
            });
        }
        let mut frontier = set.clone();
        while !frontier.is_false() {
            frontier = self.image(direction, &frontier, through)?.and(&set.not())?;
            *set = set.or(&frontier)?;
        }
        Ok(())
    }

    /// νZ. states ∧ EX Z, by the steps that also satisfy `through`.
    pub fn endless(&self, states: &Bdd, through: &Bdd) -> Result<Bdd> {
        if self.method == Method::Saturation && through.is_of_states()? {
            let mut rest = states.and(through)?;
            return self
                .advance(&mut rest, |kernel, set, steps| kernel.endless(set, steps, FALSE))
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
