//! Reads SMV, the language of NuSMV, into a flat [`Program`](crate::model::program::Program).
//!
//! `parse` builds the syntax tree and `declare` instantiates the modules. Then `behaviour` adds the
//! assignments and constraints, and `specs` the properties. Both resolve names through `names` and
//! build typed expressions through `typing`.

mod ast;
mod behaviour;
mod declare;
mod expression;
mod given;
mod literal;
mod names;
mod parse;
mod psl;
mod specs;
mod term_text;
mod typing;

use ast::{Ast, Query};
use names::ModuleFlattener;
use parse::SmvReader;
use typing::ProgramBuilder;

use crate::base::{Diagnostics, Sources};
use crate::lang::{Content, Origin, Overrides, Reading};

pub fn read(origin: Origin<'_>, overrides: &Overrides) -> Reading {
    let (mut sources, mut diagnostics, mut ast) =
        (Sources::default(), Diagnostics::default(), Ast::default());
    match origin.load(&mut sources, &mut diagnostics) {
        Ok(file) => {
            _ = SmvReader { file, offset: 0, ast: &mut ast, diagnostics: &mut diagnostics }
                .read_file(sources.text(file))
        }
        Err(message) => diagnostics.error_without_place(message),
    }
    let mut given =
        |formula: &String| given::query(formula, &mut ast, &mut sources, &mut diagnostics);
    let given: Option<Vec<Query>> = overrides
        .formulas
        .as_ref()
        .map(|formulas| formulas.iter().filter_map(&mut given).collect());
    if diagnostics.has_errors() {
        return Reading::new(Content::Invalid, sources, diagnostics);
    }
    let mut flattener =
        ModuleFlattener::new(&ast, ProgramBuilder { diagnostics, ..ProgramBuilder::default() });
    if let Some(running) = declare::declare_all(&mut flattener) {
        flattener.add_behaviour(&running);
        flattener.add_specs(&sources, given.as_deref());
    }
    let ProgramBuilder { mut program, diagnostics } = flattener.builder;
    program.name = origin.stem();
    Reading::new(Content::Program(program), sources, diagnostics)
}
