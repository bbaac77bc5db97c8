//! A Petri net in GAL, the Guarded Action Language of ITS-Tools. GAL has few characters for names,
//! so places are numbered, and comments give their names.

use std::fmt::Write;

use crate::model::code::Word;
use crate::model::{FiringRule, Network};

fn numbers(rule: &FiringRule) -> impl Iterator<Item = Word> {
    [&rule.needs, &rule.inhibitors, &rule.changes, &rule.resets]
        .into_iter()
        .flatten()
        .map(|it| it.1)
}

/// The error says why `model` cannot be written.
pub fn write(model: &Network) -> Result<String, &'static str> {
    let rules = &model.net.as_ref().ok_or("only a Petri net is written as GAL")?.rules;
    let (places, marking) = (&model.extension.variables, &model.extension.initial);
    if marking
        .iter()
        .copied()
        .chain(rules.iter().flat_map(numbers))
        .any(|it| i32::try_from(it).is_err())
    {
        return Err("the net has a number that does not fit in the 32 bits of GAL");
    }
    let mut text = "gal net {\n".to_owned();
    for (number, (place, tokens)) in places.iter().zip(marking).enumerate() {
        _ = writeln!(text, "  int p{number} = {tokens}; // {}", place.name.escape_debug());
    }
    for (number, rule) in rules.iter().enumerate() {
        let needs = rule.needs.iter().map(|(place, tokens)| format!("p{place} >= {tokens}"));
        let inhibitors =
            rule.inhibitors.iter().map(|(place, tokens)| format!("p{place} < {tokens}"));
        let guard = Vec::from_iter(needs.chain(inhibitors)).join(" && ");
        _ = write!(
            text,
            "  transition t{number} [{}] {{",
            if guard.is_empty() { "true" } else { &guard }
        );
        for (place, change) in &rule.changes {
            let sign = if *change < 0 { '-' } else { '+' };
            _ = write!(text, " p{place} = p{place} {sign} {};", change.abs());
        }
        rule.resets.iter().for_each(|(place, tokens)| _ = write!(text, " p{place} = {tokens};"));
        text += " }\n";
    }
    Ok(text + "}\n")
}
