//! BDD variable orders as text, for `--order` and `--save-order`. Each line has one name, and the
//! first is the top of the order. `x` stands for all bits of `x`, and `x.3` for the one worth 8.
//! NuSMV's files are read too: they may have SMV's comments, and several names on a line.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Diagnostic, Diagnostics, Sources, Span, nearest};
use crate::engine::bdd::{Order, OrderedBit};
use crate::system::System;

/// Finding a near name for each warning is slow.
const MOST_WARNINGS: usize = 10;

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

/// The length of the name that `text` starts with. `--` can be part of a word, as in SMV.
fn name_length(text: &str) -> usize {
    let (mut is_quoted, mut is_in_word) = (false, false);
    let ends = |&(at, letter): &(usize, char)| {
        let rest = &text[at..];
        let is_comment = rest.starts_with("/--") || rest.starts_with("--") && !is_in_word;
        is_in_word =
            letter.is_alphabetic() || letter == '_' || is_in_word && !"[].\"".contains(letter);
        is_quoted ^= letter == '"';
        letter == '\n' || !is_quoted && (letter.is_whitespace() || is_comment)
    };
    text.char_indices().find(ends).map_or(text.len(), |end| end.0)
}

/// Bits that the file leaves out go to the bottom, in the order of their declaration. Each name
/// that the model lacks gets a warning.
pub fn read(path: &Path, system: &System) -> Result<(Order, Vec<Diagnostic>), Vec<Diagnostic>> {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let file =
        sources.load(path, &mut diagnostics).map_err(|message| vec![Diagnostic::error(message)])?;
    let mut by_name: FxHashMap<&str, Vec<OrderedBit>> = FxHashMap::default();
    variables(system).for_each(|(name, units)| by_name.entry(name).or_default().extend(units));
    let one_bit = |name: &str| {
        let (name, weight) = name.rsplit_once('.')?;
        by_name.get(name)?.iter().rev().nth(weight.parse().ok()?).map(|&unit| vec![unit])
    };
    let bits_of = |name: &str| by_name.get(name).cloned().or_else(|| one_bit(name));
    let (text, mut blocks, mut at) = (sources.text(file), Vec::new(), 0);
    let mut unknown = Vec::new();
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let line = || rest.lines().next().unwrap_or_default();
        // The name of a machine can have spaces in it.
        if (at == 0 || text[..at].ends_with('\n'))
            && let Some(bits) = bits_of(line().trim())
        {
            blocks.push(bits);
            at += line().len().max(1);
        } else if first.is_whitespace() {
            at += first.len_utf8();
        } else if first == '#' || rest.starts_with("--") {
            at += line().len();
        } else if let Some(comment) = rest.strip_prefix("/--") {
            at += comment.find("--/").map_or(rest.len(), |end| end + 6);
        } else {
            let name = &rest[..name_length(rest)];
            match bits_of(name) {
                Some(bits) => blocks.push(bits),
                None => unknown.push((Span::new(file, at, at + name.len()), name)),
            }
            at += name.len();
        }
    }
    for (span, name) in unknown.into_iter().take(MOST_WARNINGS) {
        let near =
            nearest(name, by_name.keys()).map(|help| format!("; {help}")).unwrap_or_default();
        diagnostics.warning(
            span,
            format!("the model has no variable `{name}`, so the order skips it{near}"),
        );
    }
    if diagnostics.has_errors() {
        return Err(diagnostics.finish(&sources));
    }
    blocks.extend(variables(system).map(|(_, units)| units));
    let mut placed = FxHashSet::default();
    blocks.iter_mut().for_each(|block| block.retain(|&unit| placed.insert(unit)));
    Ok((Order { blocks }, diagnostics.finish(&sources)))
}

#[test]
fn fuzzed_orders_hold_each_bit_once_or_are_refused() {
    let text = include_str!("../../examples/peterson.cxl");
    let system = crate::system::lower_machines(&crate::crosscheck::machines_of(text).0);
    let sample: String =
        variables(&system).map(|(name, _)| format!("{name}.0\n# and the rest\n{name}\n")).collect();
    crate::crosscheck::fuzz::fuzz("order", vec![sample.into_bytes()], |path, _| {
        let Ok((order, warnings)) = read(path, &system) else { return false };
        assert_eq!(order.blocks.concat().len(), system.state_bits() + system.input_bits());
        warnings.is_empty()
    });
}
