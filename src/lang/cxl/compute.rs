//! Reads `compute`: the least or the greatest number of steps between two conditions.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::element_reader::ElementReader;
use super::items::{ComputeItem, Item};
use super::resolve::Resolver;
use super::scope::Scope;
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::parse_declared_name;
use crate::model::{Atom, Distance, NO_DEADLOCK, NO_FAULT, NO_TIME_LOCK, Property};

impl ElementReader<'_> {
    pub fn compute(&mut self) -> Option<Item> {
        let is_longest = self.has("max");
        if is_longest == self.has("min") {
            self.diagnostics.error(self.element.span, "`compute` takes either `min` or `max`");
            return None;
        }
        let name = self.parse_optional("name", parse_declared_name);
        let parse_formula = self.formula_parser();
        let from = self.parse_required(if is_longest { "max" } else { "min" }, parse_formula);
        let to = self.parse_required("to", parse_formula);
        Some(Item::Compute(Rc::new(ComputeItem { name, is_longest, ends: [from?, to?] })))
    }
}

impl Resolver<'_> {
    /// One without a name is called `compute-1`, `compute-2`, … by its position. `--property` selects
    /// them too, so they share the names of `properties`.
    pub fn distances(
        &mut self,
        items: &[(Rc<ComputeItem>, Scope)],
        properties: &[Property<Atom>],
    ) -> Vec<Distance<Atom>> {
        let taken = properties.iter().map(|property| property.name.as_str());
        let mut names: FxHashSet<String> =
            taken.chain([NO_DEADLOCK, NO_FAULT, NO_TIME_LOCK]).map(str::to_owned).collect();
        let mut distances = Vec::new();
        for (item, scope) in items {
            let [(from, from_text), (to, to_text)] = item.ends.each_ref().map(|end| {
                let (condition, text) = self.spelled_formula(end, scope);
                if !condition.is_condition() {
                    let message =
                        "`compute` counts between conditions, which have no temporal operator";
                    self.evaluator.diagnostics.error(end.text.span(), message);
                }
                (condition, text)
            });
            let written = item.name.as_ref();
            let name = written
                .and_then(|name| self.evaluator.declared_name(SymbolKind::Property, name, scope))
                .unwrap_or_else(|| format!("compute-{}", distances.len() + 1));
            if !names.insert(name.clone()) {
                let place = written.map_or(&item.ends[0].text, |name| &name.text).span();
                let message = format!("there is already a property or a `compute` called `{name}`");
                self.evaluator.diagnostics.error(place, message);
            }
            let word = if item.is_longest { "max" } else { "min" };
            let text = format!("{word} {from_text} to {to_text}");
            distances.push(Distance { name, text, is_longest: item.is_longest, ends: [from, to] });
        }
        distances
    }
}
