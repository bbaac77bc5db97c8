//! Which names are signals and which are data. CXL tells them apart by braces and `.csm` does not.
//!
//! The names are taken from the text, and not from a model, so that they hold for all parameters.

use rustc_hash::FxHashSet;

use crate::lang::syntax::code::{CodeForm, CodeTerm, parse_selections, parse_term};
use crate::lang::syntax::{Name, Piece, parse_declared_name, parse_names};
use crate::lang::xml::Element;

/// Each is held without its indices.
#[derive(Default)]
pub struct KnownNames {
    signals: FxHashSet<String>,
    /// The nodes and edges of all machines.
    members: FxHashSet<String>,
    /// As `Machine.Node`.
    qualified_members: FxHashSet<String>,
    machines: FxHashSet<String>,
    instances: FxHashSet<String>,
    variables: FxHashSet<String>,
    /// Parameters, the variables of loops, and the values of enums.
    constants: FxHashSet<String>,
    template_parameters: FxHashSet<String>,
    /// Those that are bound to signals or guards, or to nothing.
    guard_parameters: FxHashSet<String>,
    has_queues: bool,
}

/// The words between the dots of a name.
fn segments(name: &Name) -> Vec<&str> {
    let rest = name.rest.iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        _ => None,
    });
    let texts = [name.head.as_str()].into_iter().chain(rest);
    texts
        .flat_map(|text| text.split('.'))
        .map(|text| text.split('[').next().unwrap_or(text))
        .collect()
}

fn declared(element: &Element) -> Option<String> {
    Some(segments(&parse_declared_name(element.value("name")?).ok()?).join("."))
}

fn listed(element: &Element, attribute: &str) -> impl Iterator<Item = String> {
    let names = element.value(attribute).and_then(|list| parse_names(list).ok());
    names.into_iter().flatten().map(|name| segments(&name).join("."))
}

impl KnownNames {
    pub fn of<'a>(roots: impl IntoIterator<Item = &'a Element>) -> KnownNames {
        let (mut names, mut binds) = (KnownNames::default(), Vec::new());
        for element in roots.into_iter().flat_map(Element::descendants) {
            names.add(element);
            if element.name == "bind" {
                binds.extend(element.value("name").zip(element.value("value")));
            }
        }
        let is_unbound = |parameter: &&String| binds.iter().all(|bind| bind.0 != *parameter);
        names.guard_parameters =
            names.template_parameters.iter().filter(is_unbound).cloned().collect();
        // A parameter may be bound to another, so this is a least fixpoint.
        loop {
            let before = binds.len();
            binds.retain(|&(parameter, value)| {
                names.is_plain_code(value) || {
                    names.guard_parameters.insert(parameter.to_owned());
                    false
                }
            });
            if binds.len() == before {
                return names;
            }
        }
    }

    fn add(&mut self, element: &Element) {
        let types = ["type", "is"].into_iter().filter_map(|attribute| element.value(attribute));
        self.has_queues |= types.into_iter().any(|ty| ty.contains("queue"));
        match element.name.as_str() {
            "input" if element.attribute("type").is_none() => {
                self.signals.extend(declared(element))
            }
            "var" | "clock" | "input" => self.variables.extend(declared(element)),
            "param" => self.constants.extend(declared(element)),
            "for" => self.constants.extend(element.value("var").map(str::to_owned)),
            "enum" => self.constants.extend(listed(element, "values").chain(declared(element))),
            "template" => self.template_parameters.extend(listed(element, "params")),
            "instance" => self.instances.extend(declared(element)),
            "node" => self.signals.extend(listed(element, "out")),
            "edge" => {
                let selections = element.value("for").and_then(|list| parse_selections(list).ok());
                self.constants.extend(selections.into_iter().flatten().map(|(var, _)| var.text));
            }
            "machine" => {
                let machine = declared(element).unwrap_or_default();
                let machine = machine.rsplit('.').next().unwrap_or_default();
                let is_member = |inner: &&Element| matches!(inner.name.as_str(), "node" | "edge");
                for member in element.descendants().filter(is_member).filter_map(declared) {
                    self.qualified_members.insert(format!("{machine}.{member}"));
                    self.members.insert(member);
                }
                self.machines.insert(machine.to_owned());
            }
            _ => {}
        }
    }

    /// Whether the value of a `bind` is a number, data or a type, which both notations spell alike.
    pub fn is_plain_code(&self, value: &str) -> bool {
        let is_guard_part = |part: &CodeTerm| {
            matches!(part.form, CodeForm::List(_)) && value[part.range.clone()].starts_with('{')
                || Name::of(part).is_some_and(|name| self.is_signal(&name, &[]))
        };
        parse_term(value).is_ok_and(|term| !term.parts().any(is_guard_part))
    }

    /// Whether `.csm` takes `name` for a signal, a node or the like. `indices` are the variables of
    /// the quantifiers around it that range over values.
    pub fn is_signal(&self, name: &Name, indices: &[String]) -> bool {
        let segments = segments(name);
        let is_parameter = |word: &str| self.template_parameters.contains(word);
        match segments[..] {
            [word] if is_parameter(word) => self.guard_parameters.contains(word),
            [word] => {
                self.signals.contains(word)
                    || !(self.variables.contains(word)
                        || self.constants.contains(word)
                        || indices.iter().any(|index| index == word))
            }
            [.., owner, last] => {
                let is_node_variable = indices.iter().any(|index| index == last);
                self.signals.contains(&segments.join("."))
                    || self.qualified_members.contains(&format!("{owner}.{last}"))
                    || self.instances.contains(owner) && self.signals.contains(last)
                    || self.machines.contains(owner) && is_node_variable
                    || is_parameter(owner) && self.members.contains(last)
            }
            [] => false,
        }
    }

    /// Whether `name`, which means data in braces, might mean a signal or a node without them.
    pub fn is_ambiguous(&self, name: &Name) -> bool {
        let is_both = |word: &String| self.signals.contains(word) || self.members.contains(word);
        if self.template_parameters.contains(&name.head) {
            return self.variables.iter().any(is_both);
        }
        self.signals.contains(segments(name).last().copied().unwrap_or_default())
            || name.rest.iter().any(|piece| matches!(piece, Piece::Dot))
                && self.is_signal(name, &[])
    }

    /// Whether `term` may lack a value in some state, as a division or an index can.
    pub fn is_partial(&self, term: &CodeTerm) -> bool {
        let varies = |term: &CodeTerm| {
            term.parts().any(|part| match &part.form {
                CodeForm::Name(head, selectors) => {
                    !selectors.is_empty()
                        || self.variables.contains(&head.text)
                        || self.template_parameters.contains(&head.text)
                }
                form => matches!(form, CodeForm::Call(..)),
            })
        };
        term.parts().any(|part| match &part.form {
            CodeForm::Operator(sign, operands) => {
                matches!(sign.as_str(), "/" | "%" | "<<" | ">>") && varies(&operands[1])
            }
            CodeForm::Call(function, _) => !matches!(function.text.as_str(), "min" | "max" | "abs"),
            CodeForm::Name(..) => {
                part.operands().into_iter().any(|index| self.has_queues || varies(index))
            }
            form => {
                matches!(form, CodeForm::Cast(..) | CodeForm::Select(..) | CodeForm::Record(..))
            }
        })
    }
}
