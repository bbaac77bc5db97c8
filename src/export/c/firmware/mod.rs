//! A controller as C99 for firmware, which follows MISRA C:2012 as far as `docs/firmware.md` says.
//!
//! A step first checks that the state and the inputs are within their ranges. From those ranges, `ranges`
//! finds the values of every expression, and so which operations need a check or 64 bits.

mod arithmetic;
mod definition;
mod expression;
mod guard;
mod harness;
mod header;
mod interface;
mod interval;
mod layout;
mod logic;
mod machines;
mod ranges;
mod runtime;
mod statement;
mod translator;
mod validity;

use std::collections::{BTreeMap, BTreeSet};

use definition::{Definition, needed};
use interface::Writes;
use layout::Layout;
use ranges::Ranges;
use translator::Translator;

use super::header::banner;
use super::print::{inner_struct, structure};
use super::runtime::MATHS;
use super::symbols::message_field;
use super::{CFiles, buffering};
use crate::base::{Diagnostic, Severity, Sources, Span};
use crate::model::code::DataVariableId;
use crate::model::controller::{Controller, Usage};

pub struct Firmware {
    pub files: CFiles,
    /// A program that plays logs to it.
    pub harness: String,
    pub warnings: Vec<Diagnostic>,
}

/// Whether the function called `name` records a fault, or calls one that may.
fn may_fail(definitions: &[Definition], name: &str) -> bool {
    let mut failing = BTreeSet::from(["fail"]);
    // Each definition comes after those that it uses.
    for definition in definitions {
        if definition.uses.iter().any(|used| failing.contains(used.as_str())) {
            failing.insert(&definition.name);
        }
    }
    failing.contains(name)
}

/// In lock step: those that several machines write, and the clocks that one does, since a clock runs on
/// unless it is written.
fn buffered_variables(controller: &Controller, writes: &Writes) -> BTreeSet<DataVariableId> {
    let (extension, mut writers) =
        (&controller.model.extension, BTreeMap::<DataVariableId, usize>::new());
    writes.values().flatten().for_each(|&id| *writers.entry(id).or_default() += 1);
    writers.retain(|&id, count| {
        !extension.is_interleaved
            && (*count > 1 || extension.clocks.has_slot(extension.variables[id].first_slot))
    });
    writers.into_keys().collect()
}

/// The struct that holds all that a step keeps while it runs.
fn work_struct(translator: &Translator<'_>, uses: &BTreeSet<&str>) -> String {
    let (layout, symbols) = (translator.layout, &translator.layout.symbols);
    let mut members = vec![
        "const $p_state *now;",
        "const $p_inputs *inputs;",
        "$p_state next;",
        "$p_fault fault;",
    ];
    members.extend(
        uses.contains("truth_of").then_some("$p_fault doubt; /* why the last test had no value */"),
    );
    members.extend(layout.hears_itself().then_some("$p_outputs outputs;"));
    let mut members = Vec::from_iter(members.into_iter().map(|member| symbols.prefixed(member)));
    members.extend(layout.turns.iter().map(|(ty, _)| format!("{ty} turn;")));
    for (position, &local) in layout
        .extension
        .message_locals
        .iter()
        .enumerate()
        .filter(|(_, local)| translator.ranges.is_assigned(**local))
    {
        members.push(format!(
            "{} {};",
            layout.type_name(translator.local_type(local)),
            message_field(position)
        ));
    }
    let sensed = layout.externals.iter().filter_map(|(sensor, name)| {
        Some(
            symbols.types.declaration(
                sensor.returns.as_ref()?,
                &format!("last_{name}[{}]", sensor.inputs.len()),
            ) + ";",
        )
    });
    members.extend(inner_struct("sensed", &Vec::from_iter(sensed)));
    members.extend(buffering::members(symbols, &layout.buffered, |id| {
        layout.type_name(layout.variable_type(id))
    }));
    format!("/* A step that is under way. */\n{}", structure("work", &members))
}

fn tables(layout: &Layout<'_>) -> impl Iterator<Item = Definition> {
    layout.tables.iter().map(|(&id, name)| {
        let (values, ty) = (
            &layout.extension.initial[layout.extension.variables[id].slots()],
            layout.variable_type(id),
        );
        let lines = Vec::from_iter(values.chunks(12).map(|line| {
            Vec::from_iter(line.iter().map(|&value| layout.literal(value, ty).to_string()))
                .join(", ")
        }));
        let text = format!(
            "static const {} {name}[{}] = {{\n    {}\n}};\n",
            layout.type_name(ty),
            values.len(),
            lines.join(",\n    ")
        );
        Definition { name: name.clone(), text, uses: BTreeSet::new() }
    })
}

/// Every public name starts with the stem of `header_name`.
pub fn write(
    controller: &Controller,
    sources: &Sources,
    header_name: &str,
) -> Result<Firmware, Diagnostic> {
    let refusal = |(span, message): (Span, String)| {
        Diagnostic::new(Severity::Error, message, Some(sources.locate(span)))
    };
    if layout::is_taken_stem(header_name.trim_end_matches(".h")) {
        return Err(Diagnostic::error(format!(
            "the names in {header_name} would meet the firmware's own; give the file another name"
        )));
    }
    let writes = Writes::from_iter(controller.own_machines().map(|(id, machine)| {
        let mut usage = Usage::default();
        usage.add_moves(&controller.model.extension, machine);
        (id, usage.writes)
    }));
    let ranges = Ranges::of(controller);
    let layout = Layout::new(
        controller,
        &ranges,
        header_name.trim_end_matches(".h"),
        buffered_variables(controller, &writes),
    )
    .map_err(refusal)?;
    let mut translator = Translator::new(&layout, &ranges, sources);
    let public = vec![
        layout.init().map_err(refusal)?,
        layout.read_outputs(),
        translator.fail_safe(&writes),
        translator.step(&writes),
    ];
    let helpers = runtime::helpers()
        .map(|(name, text)| Definition::of_text(name, layout.symbols.prefixed(&text)));
    let internal = tables(&layout)
        .chain(helpers)
        .chain([layout.state_check()])
        .chain(std::mem::take(&mut translator.definitions));
    let definitions = needed(internal.collect(), public);
    let unsafe_entries =
        translator.safe_entries.iter().filter(|(name, _)| may_fail(&definitions, name));
    let warnings = Vec::from_iter(unsafe_entries.map(|&(_, span)| {
        let message = "entering this safe node may be a fault itself, and then its writes are dropped and its later calls are not made";
        Diagnostic::new(Severity::Warning, message, Some(sources.locate(span))).with_help(Some("keep each value within its range, as in `n = min(n + 1, 9)`".to_owned()))
    }));
    let uses = BTreeSet::from_iter(
        definitions.iter().flat_map(|definition| &definition.uses).map(String::as_str),
    );
    let mut source = format!("{}\n#include \"{header_name}\"\n", banner(&controller.model));
    source.extend(uses.contains("DBL_MAX").then_some("#include <float.h>\n"));
    source.extend(
        MATHS.iter().any(|function| uses.contains(function)).then_some("#include <math.h>\n"),
    );
    source += &format!("\n{}", work_struct(&translator, &uses));
    source.extend(definitions.iter().flat_map(|definition| ["\n", &definition.text]));
    Ok(Firmware {
        warnings,
        files: CFiles { header: layout.header(), source },
        harness: layout.harness(header_name),
    })
}
