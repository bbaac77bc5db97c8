//! A BDD as plain data, which can outlive its manager and enter one with another order.

use rustc_hash::FxHashMap;

use super::kernel::Kernel;
use super::store::BddEdge;
use super::{Bdd, Manager, Var};
use crate::base::limits::Result;

/// A node's position plus one, doubled, plus one if it is complemented. 0 is true and 1 is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link(u32);

impl Link {
    pub const TRUE: Link = Link(0);
    pub const FALSE: Link = Link(1);
}

pub struct Snapshot {
    /// Each after its branches.
    nodes: Vec<(Var, [Link; 2])>,
    pub root: Link,
}

impl Snapshot {
    /// Where `link` leads when `var` has `value`. No variable above `var` may be left in it.
    pub fn follow(&self, link: Link, var: Var, value: bool) -> Link {
        match (link.0 as usize / 2).checked_sub(1).map(|node| self.nodes[node]) {
            Some((top_var, branches)) if top_var == var => {
                Link(branches[usize::from(value)].0 ^ link.0 & 1)
            }
            _ => link,
        }
    }

    fn copy(
        &mut self,
        kernel: &Kernel,
        edge: BddEdge,
        known: &mut FxHashMap<BddEdge, u32>,
    ) -> Link {
        let plain = edge.regular();
        if !plain.is_constant() && !known.contains_key(&plain) {
            let level = kernel.store.level(plain);
            let branches = kernel.store.branches(plain, level).map(|b| self.copy(kernel, b, known));
            self.nodes.push((kernel.var_at[level as usize], branches));
            known.insert(plain, 2 * self.nodes.len() as u32);
        }
        Link(known.get(&plain).unwrap_or(&0) + u32::from(edge.is_complemented()))
    }
}

impl Bdd {
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot { nodes: Vec::new(), root: Link::FALSE };
        let edge = self.edge();
        snapshot.root = snapshot.copy(&self.manager.kernel(), edge, &mut FxHashMap::default());
        snapshot
    }
}

impl Manager {
    pub fn restore(&self, snapshot: &Snapshot) -> Result<Bdd> {
        let mut readers = vec![0u32; snapshot.nodes.len() + 1];
        let links = snapshot.nodes.iter().flat_map(|node| node.1).chain([snapshot.root]);
        links.for_each(|link| readers[link.0 as usize / 2] += 1);
        let mut built = vec![self.constant(true)];
        // A node's function is dropped after its last reader, since it may be large in this order.
        let mut read = |built: &mut Vec<Bdd>, link: Link| {
            let node = link.0 as usize / 2;
            let function = if link.0 & 1 == 1 { built[node].not() } else { built[node].clone() };
            readers[node] -= 1;
            if readers[node] == 0 {
                built[node] = self.constant(true);
            }
            function
        };
        for &(var, branches) in &snapshot.nodes {
            let [low, high] = branches.map(|link| read(&mut built, link));
            built.push(self.variable(var)?.ite(&high, &low)?);
        }
        Ok(read(&mut built, snapshot.root))
    }
}
