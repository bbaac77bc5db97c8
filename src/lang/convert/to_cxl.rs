//! Brings the declarations of `.csm` into the shape that is usual in CXL.

use super::formula;
use super::known_names::KnownNames;
use crate::base::limits::deeper;
use crate::lang::csm::vocabulary::{Form, Kind};
use crate::lang::syntax::code::{TypeForm, parse_type};
use crate::lang::syntax::parse_constant;
use crate::lang::xml::{Element, Text, dedented, one_line};
use crate::model::Notation;

/// `depth` is the number of elements around `element`.
pub fn respell(element: &mut Element, names: &KnownNames, depth: usize) {
    let inner = (element.name == "template").then(|| names.inside(element));
    let names = inner.as_ref().unwrap_or(names);
    element.children.iter_mut().for_each(|child| deeper(|| respell(child, names, depth + 1)));
    let Some(form) = Form::of(&element.name).filter(|_| element.notation == Notation::Csm) else {
        return;
    };
    for attribute in element.attributes.clone() {
        let (name, value) = (attribute.name.as_str(), attribute.value.value.as_str());
        match form.kind_of(name) {
            Some(Kind::Name) => {
                let inside = value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
                let is_plain =
                    |name: &&str| name.trim() == *name && !name.contains(['\'', '[', ']', '.']);
                inside
                    .filter(is_plain)
                    .inspect(|plain| element.set(name, Text::at(plain, element.span)));
            }
            Some(Kind::Argument) if names.is_plain_code(value) => {}
            Some(Kind::Formula | Kind::Argument) => {
                formula::respell(element, name, names, Notation::Cxl)
            }
            Some(Kind::Action) if value.contains('\n') => {
                element.remove(name);
                let text = indented(&attribute.value, depth + 1);
                element.children.push(Element { text, ..Element::new(name, element.span) });
            }
            _ if value.contains('\n') => {
                let lines: Vec<&str> = value.lines().map(str::trim).collect();
                element.set(name, Text::at(&lines.join(" "), element.span));
            }
            _ => {}
        }
    }
    match element.name.as_str() {
        "cxl" => {
            element.set("version", Text::at("1", element.span));
            element.attributes.sort_by_key(|attribute| attribute.name != "version");
        }
        "for" => range_as_bounds(element),
        "function" if element.text.value.contains('\n') => {
            element.text = indented(&element.text, depth)
        }
        _ => {}
    }
    element.attributes.sort_by_key(|attribute| attribute.name == "description");
}

/// Code on lines of its own, as the text of an element at `depth`.
fn indented(code: &Text, depth: usize) -> Text {
    let margin = "  ".repeat(depth);
    let line = |line: String| {
        if line.is_empty() { "\n".to_owned() } else { format!("\n{margin}  {line}") }
    };
    let lines: String = dedented(&code.value).into_iter().map(line).collect();
    Text::verbatim(&format!("{lines}\n{margin}"), code.span().file, 0)
}

fn range_as_bounds(repetition: &mut Element) {
    let domain = one_line(repetition.value("in").unwrap_or_default());
    let Ok(TypeForm::Range(ends)) = parse_type(&domain).map(|ty| ty.form) else { return };
    let ends = ends.map(|end| &domain[end.range]);
    if ends.iter().all(|end| parse_constant(end).is_ok()) {
        repetition.remove("in");
        for (attribute, end) in ["from", "to"].into_iter().zip(ends) {
            repetition.set(attribute, Text::at(end, repetition.span));
        }
    }
}
