//! Brings the elements of CXL into the shape that `.csm` has for them.

use super::formula::{self, name_text, names_text};
use super::known_names::KnownNames;
use crate::base::limits::deeper;
use crate::lang::csm::vocabulary::{Form, Kind};
use crate::lang::csm::without_comments;
use crate::lang::syntax::code::{Identifier, TypeAst};
use crate::lang::syntax::{parse_declared_name, parse_definitions, parse_names, parse_parameters};
use crate::lang::xml::{Element, Text, Trivia, TriviaPosition};
use crate::model::Notation;

pub fn respell(element: &mut Element, names: &KnownNames) {
    if element.notation == Notation::Cxl
        && let Some(form) = Form::of(&element.name)
    {
        reshape(element);
        for attribute in element.attributes.clone() {
            let (name, value) = (attribute.name.as_str(), attribute.value.value.as_str());
            let respelled = match form.kind_of(name) {
                Some(Kind::Name) => parse_declared_name(value).ok().as_ref().map(name_text),
                Some(Kind::Listed) if name == "type" => None,
                Some(Kind::Names | Kind::Listed | Kind::Values) => {
                    parse_names(value).ok().as_deref().map(names_text)
                }
                Some(Kind::Flag("true")) if value == "1" => Some("true".to_owned()),
                Some(Kind::Argument) if names.is_plain_code(value) => None,
                Some(Kind::Formula | Kind::Argument) => {
                    formula::respell(element, name, names, Notation::Csm);
                    None
                }
                Some(Kind::Code) => Some(without_comments(value, &mut element.trivia)),
                Some(Kind::Position) => {
                    let number = |axis: &str| {
                        element.value(axis)?.parse::<f32>().ok().filter(|number| number.is_finite())
                    };
                    let position = number("x").zip(number("y"));
                    position.inspect(|(_, y)| set(element, "y", &y.to_string()));
                    Some(position.map(|(x, _)| x.to_string()).unwrap_or_default())
                }
                _ => None,
            };
            respelled.inspect(|value| set(element, name, value));
        }
    }
    let inner = (element.name == "template").then(|| names.inside(element));
    let names = inner.as_ref().unwrap_or(names);
    element.children.iter_mut().for_each(|child| deeper(|| respell(child, names)));
}

/// An empty value leaves the attribute out.
fn set(element: &mut Element, attribute: &str, value: &str) {
    if value.trim().is_empty() {
        element.remove(attribute);
    } else {
        element.set(attribute, Text::at(value, element.span));
    }
}

fn take(element: &mut Element, attribute: &str) -> Option<String> {
    let value = element.remove(attribute)?.value;
    Some(without_comments(&value, &mut element.trivia).trim().to_owned())
}

fn reshape(element: &mut Element) {
    match element.name.as_str() {
        "cxl" => {
            element.remove("version");
            if element.value("time") == Some("steps") {
                element.remove("time");
            }
        }
        "for" if element.attribute("in").is_none() => {
            let [from, to] = ["from", "to"].map(|end| take(element, end).unwrap_or_default());
            set(element, "in", &format!("{from}..{to}"));
        }
        "var" => bounds_as_type(element),
        "property" if !element.text.value.is_empty() => {
            element.set("formula", element.text.clone())
        }
        "function" => as_definition(element),
        "node" | "edge" => {
            for action in std::mem::take(&mut element.children) {
                let position = TriviaPosition::Before;
                let comments = action.trivia.into_iter().filter(|trivia| trivia.comment.is_some());
                element.trivia.extend(comments.map(|trivia| Trivia { position, ..trivia }));
                element.set(&action.name, action.text);
            }
        }
        _ => {}
    }
}

/// `min`, `max` and `size` become a range and an array.
fn bounds_as_type(variable: &mut Element) {
    let mut ty = take(variable, "type").unwrap_or_else(|| "int".to_owned());
    if ty == "int" && variable.attribute("min").is_some() && variable.attribute("max").is_some() {
        let [min, max] = ["min", "max"].map(|end| take(variable, end).unwrap_or_default());
        ty = format!("{min}..{max}");
    }
    if let Some(size) = take(variable, "size") {
        ty = format!("array[{size}] of {ty}");
    }
    set(variable, "type", &ty);
}

/// A function whose parts are attributes, as C would define it.
fn as_definition(function: &mut Element) {
    let body = function.text.value.clone();
    let Some(name) = take(function, "name").filter(|_| parse_definitions(&body).is_err()) else {
        return;
    };
    let parameter = |(name, ty): &(Identifier, Option<TypeAst>)| {
        format!("{} {}", ty.as_ref().and_then(TypeAst::word).unwrap_or("int"), name.text)
    };
    let parameters = take(function, "params").and_then(|list| parse_parameters(&list).ok());
    let parameters: Vec<String> = parameters.iter().flatten().map(parameter).collect();
    let returns = match take(function, "returns") {
        Some(range) if range.contains("..") => format!("({range})"),
        other => other.unwrap_or_else(|| "void".to_owned()),
    };
    let definition = format!("{returns} {name}({}) {{\n{body}\n}}", parameters.join(", "));
    function.text = Text::at(&definition, function.span);
}
