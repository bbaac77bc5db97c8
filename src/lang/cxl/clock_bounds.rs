//! Finds the value at which each clock can stop, and refuses every use that could tell that it has.

use std::collections::BTreeMap;

use crate::base::Diagnostics;
use crate::base::limits::deeper;
use crate::model::code::{Action, Code, CodeKind, LValue, Op, Type, Word, expressions, nested};
use crate::model::{Extension, Network, Quantity};

/// The same limit as for a delay.
const LONGEST_TIME: f64 = 1e15;

const WHY: &str = "a clock stops just above the largest value that it is compared with; to calculate with time, count it in a variable";

struct Uses<'a> {
    extension: &'a Extension,
    diagnostics: &'a mut Diagnostics,
    /// By the first slot of a clock, or of an array of clocks.
    tops: BTreeMap<usize, Word>,
}

/// A clock plus and minus other terms.
struct ClockSum<'c> {
    slot: usize,
    /// The index of the clock is among them.
    terms: Vec<&'c Code>,
    /// The least that they add.
    least: f64,
}

/// Gives each clock its upper bound.
pub fn bound_clocks(model: &mut Network, diagnostics: &mut Diagnostics) {
    let extension = &model.extension;
    let slots = extension.clocks.slots.iter();
    let tops = slots.map(|&slot| (extension.variable_at(slot).first_slot, 1)).collect();
    let mut uses = Uses { extension, diagnostics, tops };
    let nodes = || model.machines.iter().flat_map(|machine| &machine.nodes);
    let of_nodes =
        nodes().flat_map(|node| node.edges.iter().map(|edge| &edge.action).chain([&node.entry]));
    for actions in of_nodes.chain(extension.functions.iter().map(|function| &function.body)) {
        expressions(actions).for_each(|code| uses.scan(code));
        nested(actions).for_each(|action| uses.note_assignment(action));
    }
    let measured = extension.measures.iter().filter_map(|measure| match &measure.quantity {
        Quantity::Average(code) | Quantity::Growth(code) => Some(code),
        _ => None,
    });
    // A weight is a part of the predicate that it is above 0.
    (extension.predicates.iter().map(|predicate| &predicate.0))
        .chain(nodes().filter_map(|node| Some(&node.delay.as_ref()?.drawn)))
        .chain(extension.sources.iter().map(|source| &source.value))
        .chain(measured)
        .for_each(|code| uses.scan(code));
    for (slot, top) in uses.tops {
        let position = model.extension.position_of_slot(slot);
        model.extension.variables[position].bounds[1] = Some(top);
    }
}

impl Uses<'_> {
    /// The first slot of its variable, if that holds clocks.
    fn clock_at(&self, place: &LValue) -> Option<usize> {
        let (LValue::Slot(id, _) | LValue::Element(id, _)) = *place else { return None };
        let slot = self.extension.variables[id].first_slot;
        self.extension.clocks.has_slot(slot).then_some(slot)
    }

    fn clock(&self, code: &Code) -> Option<usize> {
        if let CodeKind::Read(place) = &code.kind { self.clock_at(place) } else { None }
    }

    fn clock_sum<'c>(&self, code: &'c Code) -> Option<ClockSum<'c>> {
        if let Some(slot) = self.clock(code) {
            return Some(ClockSum { slot, terms: code.operands().iter().collect(), least: 0.0 });
        }
        let CodeKind::Apply(op @ (Op::Add | Op::Subtract), operands) = &code.kind else {
            return None;
        };
        let sum_at =
            |at: usize| Some((deeper(|| self.clock_sum(&operands[at]))?, &operands[1 - at]));
        let (mut sum, term) = sum_at(0).or_else(|| sum_at(1).filter(|_| *op == Op::Add))?;
        let [low, high] = self.extension.range(term);
        sum.least += if *op == Op::Add { low } else { -high };
        sum.terms.push(term);
        Some(sum)
    }

    fn refuse(&mut self, code: &Code, slot: usize, what: &str, help: &str) {
        let message = format!("the clock `{}` {what}", self.extension.variable_at(slot).name);
        self.diagnostics.error_with_help(code.site.0, message, || Some(help.to_owned()));
    }

    /// Lets a clock count to `top`, which `code` is the reason for.
    fn raise(&mut self, slot: usize, top: f64, code: &Code, verb: &str) {
        if top.is_nan() || top > LONGEST_TIME {
            let what = format!("is {verb} a value with no known bound below 1e15");
            return self.refuse(
                code,
                slot,
                &what,
                "give its variables bounds, or write `min(…, 100)`",
            );
        }
        self.tops.entry(slot).and_modify(|known| *known = (*known).max(top as Word));
    }

    fn note_assignment(&mut self, action: &Action) {
        let Action::Assign(place, value, _) = action else { return };
        let Some(slot) = self.clock_at(place) else { return };
        let most = self.extension.range(value)[1];
        // A copy of a clock has an error of its own.
        if most.is_finite() || value.parts().all(|part| self.clock(part).is_none()) {
            self.raise(slot, most, value, "set to");
        }
    }

    fn scan(&mut self, code: &Code) {
        use Op::*;
        if let Some(slot) = self.clock(code) {
            let what = "can only be set, and compared with a whole number; here its value is copied or calculated with";
            return self.refuse(code, slot, what, WHY);
        }
        if let CodeKind::Apply(Less | AtMost | Greater | AtLeast | Equal | Unequal, sides) =
            &code.kind
            && sides[0].ty != Type::Real
            && let Some((mut sum, other)) =
                [0, 1].iter().find_map(|&at| Some((self.clock_sum(&sides[at])?, &sides[1 - at])))
        {
            sum.terms.push(other);
            if sum.terms.iter().any(|term| self.clock_sum(term).is_some()) {
                let what = "is compared with another clock, or with a sum or difference of clocks";
                return self.refuse(code, sum.slot, what, WHY);
            }
            self.raise(
                sum.slot,
                self.extension.range(other)[1] - sum.least + 1.0,
                code,
                "compared with",
            );
            return sum.terms.into_iter().for_each(|term| deeper(|| self.scan(term)));
        }
        code.operands().iter().for_each(|operand| deeper(|| self.scan(operand)));
    }
}
