//! Says which variables and machines made a check too large, and what to try.

use std::cmp::Reverse;

use num_bigint::BigUint;

use super::Options;
use crate::base::{Diagnostic, Severity, rounded};
use crate::system::transform::Cone;
use crate::system::{Claim, Dialect, System, VariableId};

const MOST_NAMES: usize = 4;

/// A cone costs a pass over the system, and the time is already up.
const MOST_CONES: usize = 3;

/// A machine, or a variable; or all those whose names differ only in their indices.
struct Part {
    name: String,
    members: usize,
    bits: usize,
    largest: BigUint,
}

/// `a[2].b[3]` becomes `a[*].b[*]`.
fn without_indices(name: &str) -> String {
    let mut pieces = name.split('[');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        text + "[*]" + piece.split_once(']').map_or(piece, |split| split.1)
    })
}

/// Takes names with their bits and their numbers of values, and gives the parts with most bits.
fn largest_parts<'a>(members: impl Iterator<Item = (&'a str, usize, &'a BigUint)>) -> Vec<Part> {
    let mut parts: indexmap::IndexMap<String, Part> = indexmap::IndexMap::new();
    for (name, bits, values) in members.filter(|member| member.1 > 0) {
        let blank = || Part { name: name.to_owned(), members: 0, bits: 0, largest: values.clone() };
        let part = parts.entry(without_indices(name)).or_insert_with(blank);
        (part.members, part.bits) = (part.members + 1, part.bits + bits);
        part.largest = values.max(&part.largest).clone();
    }
    let named = |(family, part): (String, Part)| {
        if part.members > 1 { Part { name: family, ..part } } else { part }
    };
    let mut parts: Vec<Part> = parts.into_iter().map(named).collect();
    parts.sort_by_key(|part| Reverse(part.bits));
    parts.truncate(MOST_NAMES);
    parts
}

/// `open` are the undecided claims. `None` if neither they nor a count are missing.
pub fn why_large(
    system: &System,
    open: &[&Claim],
    listed_timers: &[String],
    options: &Options<'_>,
) -> Option<Diagnostic> {
    (options.count || !open.is_empty()).then_some(())?;
    let cone = |claim: &&Claim| Cone::of(system, Some(claim), &[], &[claim.property.fairness]);
    let is_whole = open.is_empty() || open.len() > MOST_CONES;
    let cones: Vec<Cone> = open.iter().filter(|_| !is_whole).map(cone).collect();
    let matters = |position: usize| {
        is_whole || cones.iter().any(|cone| cone.contains(VariableId::State(position)))
    };
    let state = &system.variables.state;
    let relevant = || state.iter().enumerate().filter(|&(position, _)| matters(position));
    let (machines, total) = (
        system.variables.machines,
        relevant().map(|(_, variable)| variable.bits.len()).sum::<usize>(),
    );

    let data = relevant().filter(|&(position, _)| position >= machines);
    let data = largest_parts(
        data.map(|(_, variable)| (&*variable.name, variable.bits.len(), &variable.size)),
    );
    let owned = relevant().filter_map(|(position, variable)| {
        let owner = if position < machines {
            &variable.name
        } else {
            variable.name.rsplit_once(['.', '('])?.0
        };
        Some((owner, variable.bits.len(), &variable.size))
    });
    let variable_text = |part: &Part| match (part.members, rounded(&part.largest)) {
        (1, values) => format!("`{}` ({values} values)", part.name),
        (members, values) => {
            format!("`{}` ({members} of them, with up to {values} values each)", part.name)
        }
    };
    let owner_text = |part: &Part| format!("`{}` ({})", part.name, part.bits);
    let owners = if system.dialect != Dialect::Program { "machines" } else { "instances" };
    let mut message = format!(
        "the check gave up; {} on {total} state bits",
        if open.is_empty() { "the count depends" } else { "what is undecided depends" }
    );
    for (what, names) in [
        ("the largest variables are".to_owned(), Vec::from_iter(data.iter().map(variable_text))),
        (
            format!("the {owners} with most bits are"),
            Vec::from_iter(largest_parts(owned).iter().map(owner_text)),
        ),
    ] {
        if !names.is_empty() {
            message += &format!("; {what} {}", names.join(", "));
        }
    }

    let mut advice = Vec::new();
    if !listed_timers.is_empty() {
        advice.push(format!(
            "each value of `{}` costs a state, unlike that of a timer which is only set, counted and compared with constants",
            listed_timers[..listed_timers.len().min(MOST_NAMES)].join("`, `")
        ));
    }
    advice.extend(
        options.count.then(|| "a count needs every state, and most verdicts do not".to_owned()),
    );
    advice.push("try smaller ranges or fewer instances there, or a higher limit".to_owned());
    advice.extend(
        (open.len() > 1).then(|| "`--property NAME` gives one property all of it".to_owned()),
    );
    advice.extend(options.engines.explicit.map(|_| {
        "`--engine explicit` suits much arithmetic and up to some hundred million states".to_owned()
    }));
    Some(Diagnostic::new(Severity::Warning, message, None).with_help(Some(advice.join("; "))))
}
