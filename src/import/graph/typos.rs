//! Warns of what may be a misspelt name in a table. A table declares nothing, so a typo makes a
//! new state, label or action, and the graph is still well formed.

use rustc_hash::FxHashMap;

use super::GraphBuilder;
use crate::base::Span;

pub fn warn(builder: &mut GraphBuilder) {
    let mut is_entered = vec![false; builder.nodes.len()];
    let targets = builder
        .edges
        .iter()
        .filter_map(|(from, to, ..)| builder.states.get(to).filter(|&target| target != from));
    targets.chain(&builder.initial).for_each(|state| is_entered[state.index()] = true);

    let states = builder.nodes.iter().map(|node| (node.name.as_str(), node.span));
    let signals = builder.model.signals.iter().map(|signal| (signal.name.as_str(), signal.span));
    let mut by_row: FxHashMap<Span, Vec<String>> = FxHashMap::default();
    for (span, message) in case_twins(states).chain(case_twins(signals)) {
        by_row.entry(span).or_default().push(message);
    }
    let mut unreached = builder.nodes.iter().zip(is_entered).filter(|(_, is_entered)| !is_entered);
    if let Some((first, _)) = unreached.next() {
        let others = match unreached.count() {
            0 => String::new(),
            count => format!(" (nor to {count} more)"),
        };
        let message =
            format!("no other state leads to `{}`{others}, so it is never reached", first.name);
        by_row.entry(first.span).or_default().push(message);
    }
    // A place keeps only one warning.
    let mut by_row: Vec<_> = by_row.into_iter().collect();
    by_row.sort();
    for (span, messages) in by_row {
        builder.diagnostics.warning(span, messages.join("; "));
    }
}

/// A message for each name that differs from an earlier one only in case.
fn case_twins<'a>(
    names: impl Iterator<Item = (&'a str, Span)>,
) -> impl Iterator<Item = (Span, String)> {
    let mut first_spellings = FxHashMap::default();
    names.filter_map(move |(name, span)| {
        let first = *first_spellings.entry(name.to_lowercase()).or_insert(name);
        (first != name).then(|| (span, format!("`{name}` differs from `{first}` only in case")))
    })
}
