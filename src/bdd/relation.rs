//! A transition relation, kept as the parts of a conjunction.

use std::cell::Cell;

use super::kernel::Kernel;
use super::product::Product;
use super::{Bdd, Manager};
use crate::limits::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

pub struct Relation {
    manager: Manager,
    parts: Vec<Bdd>,
    /// With the generation of cells that it belongs to.
    product: Cell<Option<(u64, Product)>>,
}

impl Relation {
    pub fn new(manager: &Manager, parts: Vec<Bdd>) -> Relation {
        Relation { manager: manager.clone(), parts, product: Cell::new(None) }
    }

    pub fn parts(&self) -> &[Bdd] {
        &self.parts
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

    /// The states one step from `set`, by the steps that also satisfy `through`.
    pub fn image(&self, direction: Direction, set: &Bdd, through: &Bdd) -> Result<Bdd> {
        self.manager.run(|kernel| {
            let steps = self.product(kernel);
            match direction {
                Direction::Forward => kernel.image::<true>(set.edge(), steps, through.edge()),
                Direction::Backward => kernel.image::<false>(set.edge(), steps, through.edge()),
            }
        })
    }

    /// Grows `set` by all states any number of steps from it. On an error it has grown part way.
    pub fn close(&self, direction: Direction, set: &mut Bdd, through: &Bdd) -> Result<()> {
        let growing = |kernel: &mut Kernel| {
            let steps = self.product(kernel);
            let grown = match direction {
                Direction::Forward => kernel.closure::<true>(set.edge(), steps, through.edge()),
                Direction::Backward => kernel.closure::<false>(set.edge(), steps, through.edge()),
            };
            self.manager.0.roots.borrow_mut().edges[set.slot] = grown;
            grown
        };
        self.manager.run(growing).map(drop)
    }
}
