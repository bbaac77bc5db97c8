//! Finds the wide variables that are copied, added or compared with each other.
//!
//! Their bits of equal weight must stand together in a BDD, or each such relation is exponential.

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;

use crate::model::code::{Action, Code, Kind, Place, Type, expressions, nested};
use crate::model::{Field, Network};

/// A narrower variable costs less than tearing it from its neighbours would.
const LEAST_BITS: usize = 4;

/// Its members are the slots, and after them the locals.
struct Flows<'a> {
    model: &'a Network,
    fields: &'a [Field],
    groups: UnionFind<usize>,
}

impl Flows<'_> {
    fn join(&mut self, members: impl IntoIterator<Item = usize>) -> Option<usize> {
        members.into_iter().reduce(|a, b| {
            self.groups.union(a, b);
            a
        })
    }

    fn place(&mut self, place: &Place) -> Option<usize> {
        let slots = match place {
            Place::Local(local) => return Some(self.fields.len() + local),
            Place::Slot(_, slot) => *slot..slot + 1,
            Place::Element(id, _) => self.model.extension.variables[*id].slots(),
        };
        (self.fields[slots.start].bits() >= LEAST_BITS).then(|| self.join(slots)).flatten()
    }

    /// A member whose bits flow into the value of `code`.
    fn source(&mut self, code: &Code) -> Option<usize> {
        let sources: Vec<Option<usize>> = code
            .operands()
            .iter()
            .map(|own| crate::base::limits::deeper(|| self.source(own)))
            .collect();
        let source = match &code.kind {
            Kind::Read(place) => self.place(place),
            Kind::Call(function, _) => {
                let (function, locals) =
                    (&self.model.extension.functions[*function], self.fields.len());
                for (parameter, source) in function.parameters.iter().zip(sources) {
                    self.join(source.into_iter().chain([locals + parameter]));
                }
                Some(locals + function.result)
            }
            _ => self.join(sources.into_iter().flatten()),
        };
        source.filter(|_| code.ty != Type::Bool)
    }
}

pub fn aligned_slots(model: &Network, fields: &[Field]) -> Vec<Vec<usize>> {
    let extension = &model.extension;
    let mut flows =
        Flows { model, fields, groups: UnionFind::new(fields.len() + extension.locals.len()) };
    let nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    let bodies =
        nodes.flat_map(|node| node.edges.iter().map(|edge| &edge.action).chain([&node.entry]));
    for body in bodies.chain(extension.functions.iter().map(|function| &function.body)) {
        expressions(body).for_each(|code| _ = flows.source(code));
        for action in nested(body) {
            if let Action::Assign(place, value, _) = action {
                let ends = [flows.place(place), flows.source(value)];
                flows.join(ends.into_iter().flatten());
            }
        }
    }
    extension.predicates.iter().for_each(|(code, _)| _ = flows.source(code));
    let mut by_leader: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    (0..extension.initial.len())
        .for_each(|slot| by_leader.entry(flows.groups.find(slot)).or_default().push(slot));
    // The elements of one array do not flow into each other just by sharing an index.
    let variable = |slot: usize| extension.variables.partition_point(|own| own.first_slot <= slot);
    by_leader
        .into_values()
        .filter(|group| variable(group[0]) != variable(group[group.len() - 1]))
        .collect()
}
