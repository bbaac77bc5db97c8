//! Finds the variables that need not be part of a state, since they decide nothing and cause no fault.
//!
//! Such a variable is either never observed, or is a *counter*: code only adds to it, and a measure
//! only asks how fast it grows. Each step starts with these at fixed values.

use crate::model::code::{Action, Code, CodeKind, DataVariableId, LValue, Op, Type, nested};
use crate::model::{Atom, Extension, Network, Quantity};

struct Slicer<'a> {
    extension: &'a Extension,
    /// By variable.
    is_needed: Vec<bool>,
    is_counted: Vec<bool>,
}

fn variable_of(place: &LValue) -> Option<DataVariableId> {
    match place {
        LValue::Local(_) => None,
        LValue::Slot(id, _) | LValue::Element(id, _) => Some(*id),
    }
}

impl Slicer<'_> {
    /// Says whether a further variable is needed now.
    fn need(&mut self, code: &Code) -> bool {
        let read = code.parts().filter_map(|part| {
            if let CodeKind::Read(place) = &part.kind { variable_of(place) } else { None }
        });
        read.filter(|id| !std::mem::replace(&mut self.is_needed[id.index()], true)).count() > 0
    }

    /// A sum grows as its terms do.
    fn count(&mut self, code: &Code) {
        match &code.kind {
            CodeKind::Read(LValue::Slot(id, _)) => self.is_counted[id.index()] = true,
            CodeKind::Apply(Op::Add | Op::Subtract | Op::ToReal, operands) => {
                operands.iter().for_each(|term| self.count(term))
            }
            CodeKind::Apply(Op::Multiply, operands)
                if operands.iter().any(|factor| factor.constant().is_some()) =>
            {
                operands.iter().for_each(|factor| self.count(factor))
            }
            CodeKind::Apply(Op::Divide, operands)
                if code.ty == Type::Real && operands[1].constant().is_some() =>
            {
                self.count(&operands[0])
            }
            _ => _ = self.need(code),
        }
    }

    /// What an assignment adds to its variable, if that can never pass a bound.
    fn increment<'c>(&self, place: &LValue, value: &'c Code) -> Option<&'c Code> {
        let CodeKind::Apply(op @ (Op::Add | Op::Subtract), operands) = &value.kind else {
            return None;
        };
        let is_own =
            |operand: &Code| matches!(&operand.kind, CodeKind::Read(read) if read == place);
        let own = operands.iter().position(is_own).filter(|&side| side == 0 || *op == Op::Add)?;
        let (bounds, amount) =
            (self.extension.variables[variable_of(place)?].bounds, &operands[1 - own]);
        let [low, high] = self.extension.range(amount);
        let can_move =
            if *op == Op::Add { [low < 0.0, high > 0.0] } else { [high > 0.0, low < 0.0] };
        (0..2).all(|end| bounds[end].is_none() || !can_move[end]).then_some(amount)
    }

    fn is_harmless(&self, id: DataVariableId, value: &Code) -> bool {
        let [low, high] = match &value.kind {
            CodeKind::Apply(Op::Remainder, operands) if value.ty == Type::Int => {
                [0.0, self.extension.range(&operands[1])[1] - 1.0]
            }
            _ => self.extension.range(value),
        };
        let [least, most] =
            self.extension.variables[id].bounds.map(|end| end.map(|end| value.number(end)));
        crate::model::is_total(self.extension, value)
            && least.is_none_or(|least| least <= low)
            && most.is_none_or(|most| high <= most)
    }

    /// Says whether a further variable is needed now.
    fn visit(&mut self, action: &Action) -> bool {
        match action {
            Action::Assign(place, value, _) => {
                let has_grown = matches!(place, LValue::Element(_, index) if self.need(index));
                has_grown
                    | match variable_of(place).filter(|id| !self.is_needed[id.index()]) {
                        None => self.need(value),
                        Some(_) if let Some(amount) = self.increment(place, value) => {
                            self.need(amount)
                        }
                        Some(id) if !self.is_counted[id.index()] && self.is_harmless(id, value) => {
                            false
                        }
                        Some(id) => !std::mem::replace(&mut self.is_needed[id.index()], true),
                    }
            }
            Action::Evaluate(code) | Action::If(code, ..) | Action::Loop { test: code, .. } => {
                self.need(code)
            }
            Action::Break | Action::Continue | Action::Return => false,
        }
    }
}

/// By variable, whether a state has to hold it.
pub fn needed_variables(model: &Network) -> Vec<bool> {
    let extension = &model.extension;
    let none = vec![false; extension.variables.len()];
    let mut slicer = Slicer { extension, is_needed: none.clone(), is_counted: none };
    let nodes = || model.machines.iter().flat_map(|machine| &machine.nodes);
    let edges = || nodes().flat_map(|node| &node.edges);
    let measured = extension.measures.iter().flat_map(|measure| measure.quantity.guards());
    let assumed = model
        .assumptions
        .iter()
        .map(|assumption| &assumption.guard)
        .chain(&extension.clocks.time_can_pass);
    let guards = edges().flat_map(|edge| &edge.guards).chain(measured).chain(assumed);
    let predicates = guards.flat_map(|guard| guard.atoms()).filter_map(|atom| match *atom {
        Atom::Data(predicate) => Some(&extension.predicates[predicate].0),
        _ => None,
    });
    let weights = edges().flat_map(|edge| edge.weights.iter().flatten());
    let delays = nodes().flat_map(|node| &node.delay).map(|delay| &delay.drawn);
    let sources = extension.sources.iter().map(|source| &source.value);
    let distributions = extension.inputs.iter().flat_map(|input| &input.distribution);
    predicates
        .chain(weights)
        .chain(delays)
        .chain(sources)
        .chain(distributions)
        .for_each(|code| _ = slicer.need(code));
    for measure in &extension.measures {
        match &measure.quantity {
            Quantity::Average(code) => _ = slicer.need(code),
            Quantity::Growth(code) => slicer.count(code),
            _ => {}
        }
    }
    extension
        .clocks
        .slots
        .iter()
        .for_each(|&slot| slicer.is_needed[extension.position_of_slot(slot)] = true);
    let bodies = edges().map(|edge| &edge.action).chain(nodes().map(|node| &node.entry));
    let bodies = bodies.chain(extension.functions.iter().map(|function| &function.body));
    let actions = Vec::from_iter(bodies.flat_map(|body| nested(body)));
    while actions.iter().filter(|action| slicer.visit(action)).count() > 0 {}
    slicer.is_needed
}
