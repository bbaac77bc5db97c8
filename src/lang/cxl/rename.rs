//! Finds what refers to a machine, a node or a declaration by its name.

use super::edit::{Splice, within_quotes};
use crate::lang::syntax::{Range, parse_names};
use crate::lang::xml::escaped;
use crate::lang::xml::{Element, Text};
use crate::model::quote_if_needed;

/// Attributes whose values are not expressions.
const PROSE: [&str; 5] = ["description", "name", "href", "out", "template"];

fn continues_a_name(c: char) -> bool {
    c.is_alphanumeric() || "_'".contains(c)
}

/// Where one of `spellings` stands in `text` as the start of a dotted name.
fn occurrences(text: &str, spellings: &[String], takes_an_index: bool) -> Vec<Range> {
    let found = spellings.iter().flat_map(|own| text.match_indices(own.as_str()));
    let ranges = found.map(|(at, own)| at..at + own.len());
    let is_whole = |own: &Range| {
        (text[..own.start].ends_with("..")
            || !text[..own.start].ends_with(|c: char| c == '.' || continues_a_name(c)))
            && !text[own.end..]
                .starts_with(|c: char| c == '[' && !takes_an_index || continues_a_name(c))
    };
    ranges.filter(is_whole).collect()
}

/// A signal may have a machine's name, so the surroundings decide.
fn means_a_machine(text: &str, own: &Range) -> bool {
    let (before, after) = (text[..own.start].trim_end(), text[own.end..].trim_start());
    text[own.end..].starts_with('.')
        || before.ends_with('@')
        || before.strip_suffix('(').is_some_and(|word| word.trim_end().ends_with("stuck"))
        || before.ends_with(" in") && after.starts_with(':')
}

/// After a dot no word is reserved.
fn member(name: &str) -> String {
    if quote_if_needed(&format!("_.{name}")).starts_with('\'') {
        format!("'{name}'")
    } else {
        name.to_owned()
    }
}

fn in_file(value: &Text, range: &Range) -> Range {
    let span = value.span_of(range);
    span.start as usize..span.end as usize
}

/// The uses of a signal, or of a number, within `scope`.
fn uses(
    text: &str,
    scope: &Element,
    spellings: &[String],
    new: &str,
    is_number: bool,
) -> Vec<Splice> {
    let found = |value: &Text, holds_code: bool, holds_signals: bool| -> Vec<Range> {
        let is_meant = |own: &Range| {
            let is_in_code = holds_code
                || value.value[..own.start]
                    .rmatches(['[', ']', '{', '}'])
                    .next()
                    .is_some_and(|own| "[{".contains(own));
            let is_a_bound = value.value[..own.start].trim_end().ends_with("..")
                || value.value[own.end..].trim_start().starts_with("..");
            if is_number {
                is_in_code || is_a_bound
            } else {
                holds_signals && !is_in_code && !means_a_machine(&value.value, own)
            }
        };
        occurrences(&value.value, spellings, is_number)
            .iter()
            .filter(|own| is_meant(own))
            .map(|own| in_file(value, own))
            .collect()
    };
    let mut splices = Vec::new();
    let hides_it = |machine: &&Element| {
        let is_a_namesake = |own: &Element| {
            own.name == "var"
                && own.value("name").is_some_and(|own| spellings.iter().any(|name| name == own))
        };
        is_number
            && machine.name == "machine"
            && machine.start() != scope.start()
            && machine.descendants().any(is_a_namesake)
    };
    let hidden: Vec<Range> =
        scope.descendants().filter(hides_it).map(|own| own.start()..own.end).collect();
    for own in
        scope.descendants().filter(|own| !hidden.iter().any(|range| range.contains(&own.start())))
    {
        for attribute in own
            .attributes
            .iter()
            .filter(|own| !["description", "href"].contains(&own.name.as_str()))
        {
            let (holds_code, holds_signals) = match (own.name.as_str(), attribute.name.as_str()) {
                ("bind", "value") => (is_number, true),
                ("for", "from" | "to")
                | (
                    _,
                    "do" | "entry" | "delay" | "weight" | "value" | "test" | "init" | "min" | "max"
                    | "size" | "within" | "every",
                )
                | ("input", "probability") => (true, false),
                (_, "name" | "initial" | "machines" | "template") | ("edge", "from" | "to") => {
                    (false, false)
                }
                _ => (false, true),
            };
            splices.extend(
                found(&attribute.value, holds_code, holds_signals)
                    .into_iter()
                    .map(|range| (range, within_quotes(text, attribute, new))),
            );
        }
        splices.extend(
            found(&own.text, own.name != "property", true)
                .into_iter()
                .map(|range| (range, escaped(new))),
        );
    }
    splices
}

/// The changes elsewhere in `text` if `element` gets the name `new`.
pub fn references(
    text: &str,
    root: &Element,
    parent: &Element,
    element: &Element,
    new: &str,
) -> Vec<Splice> {
    let bare = |name: &str| name.trim_matches('\'').to_owned();
    let Some(old) = element.value("name").map(bare) else { return Vec::new() };
    let (written, new, owner) = (new, bare(new), bare(parent.value("name").unwrap_or_default()));
    let both = |name: &str| [name.to_owned(), format!("'{name}'")];
    let (is_node, alone) = (element.name == "node", quote_if_needed(&new).into_owned());
    let (spellings, replacement): (Vec<String>, String) = match element.name.as_str() {
        "machine" => (both(&old).into(), alone.clone()),
        "node" => {
            let dotted = both(&owner)
                .into_iter()
                .flat_map(|owner| both(&old).map(|own| format!("{owner}.{own}")));
            let machine =
                if member(&owner) == owner { owner.clone() } else { format!("'{owner}'") };
            (
                dotted.chain([format!("'{owner}.{old}'")]).collect(),
                format!("{machine}.{}", member(&new)),
            )
        }
        "input" => return uses(text, root, &both(&old), &alone, false),
        "var" if parent.name == "machine" => {
            let outside =
                uses(text, root, &[format!("{owner}.{old}")], &format!("{owner}.{new}"), true);
            return [uses(text, parent, &[old], &new, true), outside].concat();
        }
        "var" | "param" => return uses(text, root, &[old], &new, true),
        _ => return Vec::new(),
    };
    let mentions = |value: &Text| -> Vec<Range> {
        let found = occurrences(&value.value, &spellings, false).into_iter();
        found
            .filter(|own| is_node || means_a_machine(&value.value, own))
            .map(|own| in_file(value, &own))
            .collect()
    };
    let listings = |value: &Text| -> Vec<Range> {
        let names =
            parse_names(&value.value).unwrap_or_default().into_iter().map(|name| name.range);
        let ranges: Vec<Range> = names
            .chain(std::iter::once(0..value.value.len()))
            .filter(|own| bare(&value.value[own.clone()]) == old)
            .collect();
        ranges.iter().take(1).map(|own| in_file(value, own)).collect()
    };
    let mut splices = Vec::new();
    for own in root.descendants() {
        let is_in_the_machine = is_node && (parent.start()..parent.end).contains(&own.start());
        for attribute in own.attributes.iter().filter(|own| !PROSE.contains(&own.name.as_str())) {
            let (ranges, new) = match (own.name.as_str(), attribute.name.as_str()) {
                ("edge", "from" | "to")
                    if is_in_the_machine && bare(&attribute.value.value) == old =>
                {
                    (vec![attribute.raw.clone()], written)
                }
                ("machine", "initial") if is_in_the_machine => {
                    (listings(&attribute.value), &*member(&new))
                }
                ("phase", "machines") if !is_node => (listings(&attribute.value), &*alone),
                ("edge", "from" | "to") | ("machine", _) => continue,
                _ => (mentions(&attribute.value), &*replacement),
            };
            splices.extend(
                ranges.into_iter().map(|range| (range, within_quotes(text, attribute, new))),
            );
        }
        splices.extend(mentions(&own.text).into_iter().map(|range| (range, escaped(&replacement))));
    }
    splices
}
