//! A model as C99, with no heap and no variable outside its functions.
//!
//! The functions are built as syntax trees and printed last. The calls in the trees decide which of
//! the model's functions and which runtime helpers the file defines. The tests compile the result
//! with all warnings as errors, and compare its steps with the reference semantics.

mod body;
mod buffering;
mod expression;
pub mod firmware;
mod function;
mod guard;
mod header;
mod integer;
mod interface;
mod machines;
mod names;
mod places;
mod print;
mod runtime;
mod statement;
pub mod symbols;
mod syntax;
mod translator;
mod types;

use std::collections::BTreeSet;

use function::CFunction;
pub use header::MARK;
use print::{inner_struct, structure, type_name};
use symbols::Symbols;
use syntax::Callee;
use translator::CTranslator;

use crate::base::Span;
use crate::model::Network;
use crate::model::code::DataVariableId;

pub struct CFiles {
    pub header: String,
    pub source: String,
}

/// Every public name starts with the stem of `header_name`.
pub fn write(model: &Network, header_name: &str) -> Result<CFiles, (Span, String)> {
    if let Some(span) = model.extension.continuous {
        return Err((span, "time is continuous here".to_owned()));
    }
    if model.extension.steps_take_edges {
        let why = "may stay where a DVE model must take a transition";
        return Err((model.machines[0].span, why.to_owned()));
    }
    let symbols = &Symbols::new(model, header_name.trim_end_matches(".h"));
    let buffered = &buffering::buffered_variables(model);
    let mut translator = CTranslator::new(model, symbols, buffered);
    let public = interface::public_functions(&mut translator);

    let (mut functions, mut defined) = (Vec::new(), BTreeSet::new());
    for caller in translator.definitions.iter().chain(&public) {
        define_model_functions(&translator, caller, &mut defined, &mut functions);
    }
    functions.extend(translator.definitions.into_iter().chain(public));

    let callees = || functions.iter().flat_map(|function| &function.callees);
    let helpers = callees().filter_map(|callee| match callee {
        Callee::Runtime(helper) => Some(*helper),
        _ => None,
    });
    let helpers = runtime::with_dependencies(helpers.collect());
    let needs_maths = helpers.iter().any(|helper| helper.needs_maths())
        || callees().any(|callee| matches!(callee, Callee::Maths(_)));

    let mut sections = vec![format!("{}\n#include \"{header_name}\"\n", header::banner(model))];
    sections.extend(needs_maths.then(|| "#include <math.h>\n".to_owned()));
    sections.push(work_struct(model, symbols, buffered));
    sections.extend(helpers.iter().map(|helper| symbols.prefixed(helper.definition()) + "\n"));
    sections.extend(functions.iter().map(CFunction::text));
    Ok(CFiles { header: header::header(model, symbols), source: sections.join("\n") })
}

/// Adds the model's functions that `caller` needs, each after those that it calls.
fn define_model_functions(
    translator: &CTranslator<'_>,
    caller: &CFunction,
    defined: &mut BTreeSet<usize>,
    functions: &mut Vec<CFunction>,
) {
    for callee in &caller.callees {
        if let Callee::Model(index, _) = *callee
            && defined.insert(index)
        {
            let function = translator.new_body().into_model_function(index);
            define_model_functions(translator, &function, defined, functions);
            functions.push(function);
        }
    }
}

/// The struct that holds all that a step keeps while it runs.
fn work_struct(model: &Network, symbols: &Symbols, buffered: &BTreeSet<DataVariableId>) -> String {
    let mut fields = vec![
        "const $p_state *now;",
        "$p_state next;",
        "const $p_chooser *chooser;",
        "$p_fault fault;",
    ];
    if model.is_extended() {
        fields.push("$p_fault doubt; /* why the last test had no value */");
        fields.push("int32_t rounds; /* of all loops */");
    }
    fields.extend(model.extension.is_interleaved.then_some("int64_t turn;"));
    let mut fields: Vec<String> = fields.into_iter().map(|line| symbols.prefixed(line)).collect();
    for (position, &local) in model.extension.message_locals.iter().enumerate() {
        let ty = type_name(model.extension.locals[local].1);
        fields.push(format!("{ty} {};", symbols::message_field(position)));
    }
    let signals = header::signal_fields(model, symbols, model.signal_ids());
    fields.extend(inner_struct("signals", &header::with_typed_inputs(model, symbols, signals)));
    fields.extend(buffering::members(symbols, buffered, |id| {
        type_name(model.extension.variables[id].ty).to_owned()
    }));
    format!("/* A step that is under way. */\n{}", structure("work", &fields))
}
