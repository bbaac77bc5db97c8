//! The state of a translation to firmware, and the values that it passes around.
//!
//! No expression that it returns has an effect. A call that has one is a statement of its own, so the order of
//! evaluation is never left to the compiler. No arithmetic mixes types, as MISRA C demands.

use std::collections::{BTreeMap, BTreeSet};

use super::definition::{Access, Definition};
use super::layout::{CType, Layout};
use super::ranges::Ranges;
use crate::base::Sources;
use crate::base::unique_names::Names;
use crate::export::c::integer::Integer;
use crate::export::c::syntax::{CExpr, CExprKind, CStatement, Precedence};
use crate::model::code::{DataVariableId, Type, Word, word};

#[derive(Clone)]
pub enum Operand {
    /// An integer, which can be written in any type that holds it.
    Known(Word),
    Typed(CExpr, CType),
}

/// A function or a block that is being built.
#[derive(Default)]
pub struct Body {
    pub statements: Vec<CStatement>,
    pub names: Names,
    /// The names of the model's locals that have been declared.
    pub locals: BTreeMap<usize, String>,
    /// The variables that are read from the next state, since the machine may have written them.
    pub written: BTreeSet<DataVariableId>,
    /// The local that stands for the function's result.
    pub result: Option<usize>,
    /// What the innermost loop does before its next round.
    pub loop_step: Vec<CStatement>,
}

/// A function that has been defined.
#[derive(Clone)]
pub struct Routine {
    pub name: String,
    pub access: Access,
}

/// How a predicate of the model is evaluated.
#[derive(Clone)]
pub enum Predicate {
    Total(CExpr),
    /// By a call that gives a `truth`.
    Partial(CExpr),
}

pub struct Translator<'a> {
    pub layout: &'a Layout<'a>,
    pub ranges: &'a Ranges<'a>,
    pub sources: &'a Sources,
    pub globals: Names,
    /// Each comes after those that it uses.
    pub definitions: Vec<Definition>,
    /// By function of the model, and the variables that it reads from the next state.
    pub functions: BTreeMap<(usize, BTreeSet<DataVariableId>), Routine>,
    pub predicates: BTreeMap<usize, Predicate>,
    /// The function that enters each safe node that has code, with the node's place.
    pub safe_entries: Vec<(String, crate::base::Span)>,
    pub body: Body,
}

impl<'a> Translator<'a> {
    pub fn new(layout: &'a Layout<'a>, ranges: &'a Ranges<'a>, sources: &'a Sources) -> Self {
        let (definitions, functions, predicates, body) = Default::default();
        Translator {
            layout,
            ranges,
            sources,
            globals: layout.symbols.globals.clone(),
            definitions,
            safe_entries: Vec::new(),
            functions,
            predicates,
            body,
        }
    }

    pub fn push(&mut self, statement: CStatement) {
        self.body.statements.push(statement);
    }

    /// Runs `job`, and returns the statements that it adds instead of keeping them.
    pub fn capture<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> (T, Vec<CStatement>) {
        let outer = std::mem::take(&mut self.body.statements);
        (job(self), std::mem::replace(&mut self.body.statements, outer))
    }

    /// As [`Translator::capture`], in a body of its own.
    pub fn within<T>(
        &mut self,
        body: Body,
        job: impl FnOnce(&mut Self) -> T,
    ) -> (T, Vec<CStatement>) {
        let outer = std::mem::replace(&mut self.body, body);
        (job(self), std::mem::replace(&mut self.body, outer).statements)
    }

    /// Defines a static function, which takes as much of `work` as it needs.
    pub fn define(
        &mut self,
        returns: &str,
        name: String,
        parameters: Vec<String>,
        mut body: Vec<CStatement>,
        comment: Option<&str>,
    ) -> Routine {
        let access = Access::of(&mut body);
        let definition = Definition::function(
            &format!("static {returns} {name}"),
            &Vec::from_iter(access.parameter().into_iter().chain(parameters)),
            body,
        );
        self.definitions.push(comment.into_iter().fold(definition, Definition::with_comment));
        Routine { name, access }
    }

    /// Defines a function without parameters and result, and returns the statement that calls it.
    pub fn procedure(
        &mut self,
        name: String,
        body: Vec<CStatement>,
        comment: Option<&str>,
    ) -> CStatement {
        let Routine { name, access } = self.define("void", name, Vec::new(), body, comment);
        CStatement::Evaluate(access.call(&name, Vec::new()))
    }

    pub fn local_name(&mut self, wanted: &str) -> String {
        loop {
            let name = self.body.names.fresh(wanted);
            if !self.globals.has(&name) {
                return name;
            }
        }
    }

    pub fn local_type(&self, local: usize) -> CType {
        match self.layout.extension.locals[local].1 {
            Type::Bool => CType::Bool,
            Type::Int => CType::computing(self.ranges.of_local(local)),
            Type::Real => CType::Real,
        }
    }

    pub fn constant(&mut self, type_name: &str, wanted: &str, value: CExpr) -> CExpr {
        let name = self.local_name(wanted);
        self.push(CStatement::Declare(format!("const {type_name} {name}"), Some(value)));
        CExpr::leaf(name)
    }

    pub fn temporary(&mut self, value: CExpr, ty: CType) -> CExpr {
        self.constant(&self.layout.type_name(ty), "value", value)
    }

    /// The result of a helper that can meet a fault.
    pub fn checked(&mut self, helper: &str, arguments: Vec<CExpr>, ty: CType) -> CExpr {
        self.temporary(Access::Write.call(helper, arguments), ty)
    }

    pub fn fail(&self, fault: &str) -> CStatement {
        CStatement::Evaluate(Access::Write.call("fail", vec![self.layout.symbols.fault(fault)]))
    }

    /// `ty` holds its value.
    pub fn converted(&mut self, operand: Operand, ty: CType) -> CExpr {
        let (value, own) = match operand {
            Operand::Known(value) => {
                return self
                    .layout
                    .literal(if ty == CType::Real { word(value as f64) } else { value }, ty);
            }
            Operand::Typed(value, own) => (value, own),
        };
        match (own, ty) {
            _ if own == ty => value,
            (_, CType::Bool) => value.compare("!=", self.layout.literal(0, own)),
            (CType::Bool, _) => self.converted(
                Operand::Typed(
                    Access::None.call("as_number", vec![value]),
                    CType::Integer(Integer::INT32),
                ),
                ty,
            ),
            _ => {
                // MISRA C allows no cast that gives the result of an operator more bits or another sign.
                let value = if value.precedence() == Precedence::Atom {
                    value
                } else {
                    self.temporary(value, own)
                };
                CExpr::new(CExprKind::Cast(self.layout.type_name(ty)), [value])
            }
        }
    }
}
