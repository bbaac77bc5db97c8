//! The state of one translation: the static functions so far, and the names that they have taken.

use std::collections::{BTreeMap, BTreeSet};

use super::body::BodyBuilder;
use super::function::CFunction;
use super::symbols::Symbols;
use super::syntax::CExpr;
use crate::base::unique_names::Names;
use crate::model::Network;
use crate::model::code::DataVariableId;

pub struct CTranslator<'a> {
    pub model: &'a Network,
    pub symbols: &'a Symbols,
    /// The variables whose writes are buffered until the end of the step.
    pub buffered: &'a BTreeSet<DataVariableId>,
    pub globals: Names,
    /// Each comes after those that it calls.
    pub definitions: Vec<CFunction>,
    /// By predicate: its expression or, if it may fault, the call of a function that gives a
    /// `truth`.
    pub predicates: BTreeMap<usize, CExpr>,
}

impl<'a> CTranslator<'a> {
    pub fn new(
        model: &'a Network,
        symbols: &'a Symbols,
        buffered: &'a BTreeSet<DataVariableId>,
    ) -> Self {
        CTranslator {
            model,
            symbols,
            buffered,
            globals: symbols.globals.clone(),
            definitions: Vec::new(),
            predicates: BTreeMap::new(),
        }
    }

    pub fn new_body(&self) -> BodyBuilder<'a> {
        BodyBuilder::new(self.model, self.symbols, self.buffered)
    }
}
