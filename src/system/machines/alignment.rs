//! Follows the data flow of a model's code to find the slots whose bits should be interleaved.

use crate::model::code::{Action, Code, CodeKind, LValue, Type, expressions, nested};
use crate::model::{Field, Network};
use crate::system::alignment::{AlignedGroups, LEAST_ALIGNED_BITS};

struct DataFlow<'a> {
    model: &'a Network,
    fields: &'a [Field],
    /// The slots are numbered first, and the local variables after them.
    groups: AlignedGroups,
}

impl DataFlow<'_> {
    fn place(&mut self, place: &LValue) -> Option<usize> {
        let slots = match place {
            LValue::Local(local) => return Some(self.fields.len() + local),
            LValue::Slot(_, slot) => *slot..slot + 1,
            LValue::Element(id, _) => self.model.extension.variables[*id].slots(),
        };
        (self.fields[slots.start].bits() >= LEAST_ALIGNED_BITS)
            .then(|| self.groups.join(slots))
            .flatten()
    }

    /// A slot or local variable whose bits flow into the value of `code`. Joins all that do.
    fn source(&mut self, code: &Code) -> Option<usize> {
        let sources: Vec<Option<usize>> = code
            .operands()
            .iter()
            .map(|operand| crate::base::limits::deeper(|| self.source(operand)))
            .collect();
        let source = match &code.kind {
            CodeKind::Read(place) => self.place(place),
            CodeKind::Call(function, _) => {
                let (function, locals) =
                    (&self.model.extension.functions[*function], self.fields.len());
                for (parameter, source) in function.parameters.iter().zip(sources) {
                    self.groups.join(source.into_iter().chain([locals + parameter]));
                }
                Some(locals + function.result)
            }
            _ => self.groups.join(sources.into_iter().flatten()),
        };
        source.filter(|_| code.ty != Type::Bool)
    }
}

pub fn aligned_slots(model: &Network, fields: &[Field]) -> Vec<Vec<usize>> {
    let extension = &model.extension;
    let mut flow = DataFlow {
        model,
        fields,
        groups: AlignedGroups::new(fields.len() + extension.locals.len()),
    };
    let nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    let bodies =
        nodes.flat_map(|node| node.edges.iter().map(|edge| &edge.action).chain([&node.entry]));
    for body in bodies.chain(extension.functions.iter().map(|function| &function.body)) {
        expressions(body).for_each(|code| _ = flow.source(code));
        for action in nested(body) {
            if let Action::Assign(place, value, _) = action {
                let ends = [flow.place(place), flow.source(value)];
                flow.groups.join(ends.into_iter().flatten());
            }
        }
    }
    extension.predicates.iter().for_each(|(code, _)| _ = flow.source(code));
    // A group that is only the elements of one array comes from indexing it, which relates no
    // element to another.
    let variable =
        |slot: usize| extension.variables.partition_point(|variable| variable.first_slot <= slot);
    flow.groups
        .split(0..extension.initial.len())
        .filter(|group| variable(group[0]) != variable(group[group.len() - 1]))
        .collect()
}
