//! Follows the data flow of a model's code to find the slots whose bits should be interleaved.

use crate::model::code::{Action, Code, CodeKind, LValue, Type, expressions, nested};
use crate::model::{Field, Network};
use crate::system::alignment::{AlignedGroups, LEAST_ALIGNED_BITS};

struct DataFlow<'a> {
    model: &'a Network,
    fields: &'a [Field],
    /// The fields are numbered first, then the typed inputs, and from here on the local variables.
    first_local: usize,
    groups: AlignedGroups,
}

impl DataFlow<'_> {
    fn place(&mut self, place: &LValue) -> Option<usize> {
        let slots = match place {
            LValue::Local(local) => return Some(self.first_local + local),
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
            CodeKind::Input(input) => {
                let is_wide = self.model.extension.inputs[*input].bits() >= LEAST_ALIGNED_BITS;
                is_wide.then_some(self.fields.len() + input)
            }
            CodeKind::Call(function, _) => {
                let (function, locals) =
                    (&self.model.extension.functions[*function], self.first_local);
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

/// A number beyond `fields` stands for a typed input.
pub fn aligned_slots(model: &Network, fields: &[Field]) -> Vec<Vec<usize>> {
    let extension = &model.extension;
    let first_local = fields.len() + extension.inputs.len();
    let groups = AlignedGroups::new(first_local + extension.locals.len());
    let mut flow = DataFlow { model, fields, first_local, groups };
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
    let variable = |number: usize| match number < fields.len() {
        true => extension.position_of_slot(number),
        false => number,
    };
    flow.groups
        .split((0..extension.initial.len()).chain(fields.len()..first_local))
        .filter(|group| variable(group[0]) != variable(group[group.len() - 1]))
        .collect()
}
