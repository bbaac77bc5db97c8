//! BDD variable orders as text, for `--order` and `--save-order`. Each line has one name, and the
//! first is the top of the order. `x` stands for all bits of `x`, and `x.3` for the one worth 8.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Diagnostic, Diagnostics, Sources, Span, nearest};
use crate::engine::bdd::{Order, OrderedBit};
use crate::system::System;

/// Each variable's name and units, the most significant first.
fn variables(system: &System) -> impl Iterator<Item = (&str, Vec<OrderedBit>)> {
    let states = system.variables.state.iter().map(|variable| {
        (variable.name.as_str(), variable.bits.clone().map(OrderedBit::State).collect())
    });
    states.chain(
        system.variables.inputs.iter().map(|input| {
            (input.name.as_str(), input.bits.clone().map(OrderedBit::Input).collect())
        }),
    )
}

/// A variable whose bits stand together is named once.
pub fn names(system: &System, order: &Order) -> Vec<String> {
    let variables: Vec<(&str, Vec<OrderedBit>)> = variables(system).collect();
    let owners: FxHashMap<OrderedBit, (usize, usize)> = variables
        .iter()
        .enumerate()
        .flat_map(|(owner, (_, units))| {
            units.iter().rev().enumerate().map(move |(weight, &unit)| (unit, (owner, weight)))
        })
        .collect();
    let units = order.blocks.concat();
    let (mut names, mut rest) = (Vec::new(), units.as_slice());
    while let Some(first) = rest.first() {
        let (owner, weight) = owners[first];
        let (name, bits) = &variables[owner];
        let is_whole = rest.starts_with(bits);
        names.push(if is_whole { (*name).to_owned() } else { format!("{name}.{weight}") });
        rest = &rest[if is_whole { bits.len() } else { 1 }..];
    }
    names
}

/// Bits that the file leaves out go to the bottom, in the order of their declaration.
pub fn read(path: &Path, system: &System) -> Result<Order, Vec<Diagnostic>> {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let file =
        sources.load(path, &mut diagnostics).map_err(|message| vec![Diagnostic::error(message)])?;
    let mut by_name: FxHashMap<&str, Vec<OrderedBit>> = FxHashMap::default();
    variables(system).for_each(|(name, units)| by_name.entry(name).or_default().extend(units));
    let one_bit = |name: &str| {
        let (name, weight) = name.rsplit_once('.')?;
        by_name.get(name)?.iter().rev().nth(weight.parse().ok()?).map(|&unit| vec![unit])
    };
    let (mut blocks, mut start) = (Vec::new(), 0);
    for line in sources.text(file).split_inclusive('\n') {
        let (name, span) = (line.trim(), Span::new(file, start, start + line.trim_end().len()));
        start += line.len();
        match by_name.get(name).cloned().or_else(|| one_bit(name)) {
            Some(units) => blocks.push(units),
            None if name.is_empty() || name.starts_with('#') || name.starts_with("--") => {}
            None => diagnostics.error_with_help(
                span,
                format!("the model has no variable `{name}`"),
                || nearest(name, by_name.keys()),
            ),
        }
    }
    if diagnostics.has_errors() {
        return Err(diagnostics.finish(&sources));
    }
    blocks.extend(variables(system).map(|(_, units)| units));
    let mut placed = FxHashSet::default();
    blocks.iter_mut().for_each(|block| block.retain(|&unit| placed.insert(unit)));
    Ok(Order { blocks })
}

#[test]
fn fuzzed_orders_hold_each_bit_once_or_are_refused() {
    let text = include_str!("../../examples/peterson.cxl");
    let system = crate::system::lower_machines(&crate::crosscheck::machines_of(text).0);
    let sample: String =
        variables(&system).map(|(name, _)| format!("{name}.0\n# and the rest\n{name}\n")).collect();
    crate::crosscheck::fuzz::fuzz("order", vec![sample.into_bytes()], |path, _| {
        let order = read(path, &system).map(|order| order.blocks.concat().len());
        order.inspect(|&bits| assert_eq!(bits, system.state_bits() + system.input_bits())).is_ok()
    });
}
