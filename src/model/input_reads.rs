//! Which typed inputs a piece of code reads.

use super::code::{Action, Code, CodeKind, Word, expressions};
use super::{Atom, Extension, Formula};

impl Extension {
    pub fn least_inputs(&self) -> Vec<Word> {
        self.inputs.iter().map(|input| input.ends[0]).collect()
    }

    /// The typed inputs that `code` may read, in rising order.
    pub fn inputs_in<'a>(&'a self, code: impl IntoIterator<Item = &'a Code>) -> Vec<usize> {
        if self.inputs.is_empty() {
            return Vec::new();
        }
        let read = self.reach(code).into_iter().filter_map(|part| match part.kind {
            CodeKind::Input(input) => Some(input),
            _ => None,
        });
        std::collections::BTreeSet::from_iter(read).into_iter().collect()
    }

    pub fn inputs_in_actions<'a>(
        &'a self,
        actions: impl Iterator<Item = &'a [Action]>,
    ) -> Vec<usize> {
        self.inputs_in(actions.flat_map(expressions))
    }

    pub fn inputs_in_formula(&self, formula: &Formula<Atom>) -> Vec<usize> {
        self.inputs_in(formula.atoms().filter_map(|atom| match *atom {
            Atom::Data(predicate) => Some(&self.predicates[predicate].0),
            _ => None,
        }))
    }
}
