//! Finds the references to a machine, node, input, variable or parameter, so that an edit can rename
//! them. The search is lexical, because the text need not be a valid model.

use super::splice::{Splice, within_quotes};
use crate::lang::syntax::{Range, parse_names};
use crate::lang::xml::{Element, Text, escaped};
use crate::model::quote_if_needed;

/// Attributes whose values are not expressions.
const PROSE: [&str; 5] = ["description", "name", "href", "out", "template"];

fn continues_a_name(c: char) -> bool {
    c.is_alphanumeric() || "_'".contains(c)
}

/// Where one of `spellings` stands in `text` as the start of a dotted name.
fn occurrences(text: &str, spellings: &[String], takes_an_index: bool) -> Vec<Range> {
    let found = spellings.iter().flat_map(|spelling| text.match_indices(spelling.as_str()));
    let ranges = found.map(|(at, spelling)| at..at + spelling.len());
    let is_whole = |range: &Range| {
        (text[..range.start].ends_with("..")
            || !text[..range.start].ends_with(|c: char| c == '.' || continues_a_name(c)))
            && !text[range.end..]
                .starts_with(|c: char| c == '[' && !takes_an_index || continues_a_name(c))
    };
    ranges.filter(is_whole).collect()
}

/// A signal may have a machine's name, so the surroundings decide.
fn means_a_machine(text: &str, range: &Range) -> bool {
    let (before, after) = (text[..range.start].trim_end(), text[range.end..].trim_start());
    text[range.end..].starts_with('.')
        || before.ends_with('@')
        || before.strip_suffix('(').is_some_and(|word| word.trim_end().ends_with("stuck"))
        || before.ends_with(" in") && after.starts_with(':')
}

/// `name` as it is written after a dot, where a reserved word needs no quotes.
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
        let is_meant = |range: &Range| {
            let is_in_code = holds_code
                || value.value[..range.start]
                    .rmatches(['[', ']', '{', '}'])
                    .next()
                    .is_some_and(|bracket| "[{".contains(bracket));
            let is_a_bound = value.value[..range.start].trim_end().ends_with("..")
                || value.value[range.end..].trim_start().starts_with("..");
            if is_number {
                is_in_code || is_a_bound
            } else {
                holds_signals && !is_in_code && !means_a_machine(&value.value, range)
            }
        };
        occurrences(&value.value, spellings, is_number)
            .iter()
            .filter(|range| is_meant(range))
            .map(|range| in_file(value, range))
            .collect()
    };
    let mut splices = Vec::new();
    let hides_it = |machine: &&Element| {
        let is_a_namesake = |element: &Element| {
            matches!(element.name.as_str(), "var" | "clock")
                && element
                    .value("name")
                    .is_some_and(|name| spellings.iter().any(|spelling| spelling == name))
        };
        is_number
            && machine.name == "machine"
            && machine.start() != scope.start()
            && machine.descendants().any(is_a_namesake)
    };
    let hidden: Vec<Range> =
        scope.descendants().filter(hides_it).map(|machine| machine.start()..machine.end).collect();
    for element in scope
        .descendants()
        .filter(|element| !hidden.iter().any(|range| range.contains(&element.start())))
    {
        for attribute in element
            .attributes
            .iter()
            .filter(|attribute| !["description", "href"].contains(&attribute.name.as_str()))
        {
            let (holds_code, holds_signals) = match (element.name.as_str(), attribute.name.as_str())
            {
                ("bind", "value") => (is_number, true),
                ("edge", "send" | "receive") => (true, false),
                ("for", "from" | "to")
                | (
                    _,
                    "do" | "entry" | "delay" | "weight" | "value" | "test" | "init" | "min" | "max"
                    | "size" | "within" | "every" | "distribution",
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
            found(&element.text, element.name != "property", true)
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
                .flat_map(|owner| both(&old).map(|node| format!("{owner}.{node}")));
            let machine =
                if member(&owner) == owner { owner.clone() } else { format!("'{owner}'") };
            (
                dotted.chain([format!("'{owner}.{old}'")]).collect(),
                format!("{machine}.{}", member(&new)),
            )
        }
        "input" if element.value("type").is_some() => return uses(text, root, &[old], &new, true),
        "input" => return uses(text, root, &both(&old), &alone, false),
        "var" | "clock" if parent.name == "machine" => {
            let outside =
                uses(text, root, &[format!("{owner}.{old}")], &format!("{owner}.{new}"), true);
            return [uses(text, parent, &[old], &new, true), outside].concat();
        }
        "var" | "clock" | "param" => return uses(text, root, &[old], &new, true),
        _ => return Vec::new(),
    };
    let mentions = |value: &Text| -> Vec<Range> {
        let found = occurrences(&value.value, &spellings, false).into_iter();
        found
            .filter(|range| is_node || means_a_machine(&value.value, range))
            .map(|range| in_file(value, &range))
            .collect()
    };
    let listings = |value: &Text| -> Vec<Range> {
        let names =
            parse_names(&value.value).unwrap_or_default().into_iter().map(|name| name.range);
        let ranges: Vec<Range> = names
            .chain(std::iter::once(0..value.value.len()))
            .filter(|range| bare(&value.value[range.clone()]) == old)
            .collect();
        ranges.iter().take(1).map(|range| in_file(value, range)).collect()
    };
    let mut splices = Vec::new();
    for element in root.descendants() {
        let is_in_the_machine = is_node && (parent.start()..parent.end).contains(&element.start());
        for attribute in
            element.attributes.iter().filter(|attribute| !PROSE.contains(&attribute.name.as_str()))
        {
            let (ranges, new) = match (element.name.as_str(), attribute.name.as_str()) {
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
        splices.extend(
            mentions(&element.text).into_iter().map(|range| (range, escaped(&replacement))),
        );
    }
    splices
}
