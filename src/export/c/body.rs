//! The body of one C function while it is being built. `expression` and `statement` add to it.

use std::collections::{BTreeSet, HashMap};

use super::symbols::{Symbols, message_field};
use super::syntax::{CExpr, CStatement, Record};
use crate::base::unique_names::Names;
use crate::model::Network;
use crate::model::code::DataVariableId;

pub struct BodyBuilder<'a> {
    pub model: &'a Network,
    pub symbols: &'a Symbols,
    /// The variables whose writes are buffered until the end of the step.
    pub buffered: &'a BTreeSet<DataVariableId>,
    /// The state that variables are read from: the present one in a guard, the next in an action.
    pub reads_from: Record,
    pub names: Names,
    /// The C names of the model's locals that have been declared.
    pub locals: HashMap<usize, String>,
    pub read_locals: BTreeSet<usize>,
    /// In a function of the model, the local that stands for its result.
    pub result: Option<usize>,
    pub statements: Vec<CStatement>,
}

impl<'a> BodyBuilder<'a> {
    pub fn new(
        model: &'a Network,
        symbols: &'a Symbols,
        buffered: &'a BTreeSet<DataVariableId>,
    ) -> Self {
        BodyBuilder {
            model,
            symbols,
            buffered,
            reads_from: Record::Next,
            names: symbols.barred_for_locals.clone(),
            locals: HashMap::new(),
            read_locals: BTreeSet::new(),
            result: None,
            statements: Vec::new(),
        }
    }

    /// Where a local is kept if it carries a message, and so outlives the action that sets it.
    pub fn message(&self, local: usize) -> Option<CExpr> {
        let position = self.model.extension.message_locals.binary_search(&local).ok()?;
        Some(CExpr::field(Record::Work, &message_field(position)))
    }

    /// Runs `job`, and returns the statements that it adds instead of keeping them.
    pub fn capture<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> (T, Vec<CStatement>) {
        let outer = std::mem::take(&mut self.statements);
        (job(self), std::mem::replace(&mut self.statements, outer))
    }
}
