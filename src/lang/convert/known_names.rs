//! Which names are signals and which are data. CXL tells them apart by braces and `.csm` does not.
//!
//! The names are taken from the text, and not from a model, so that they hold for all parameters.

use rustc_hash::FxHashSet;

use crate::lang::syntax::code::{
    CodeForm, CodeTerm, Number, Selector, parse_selections, parse_term,
};
use crate::lang::syntax::{Name, Piece, parse_declared_name, parse_names};
use crate::lang::xml::Element;

/// Each is held without its indices.
#[derive(Clone, Default)]
pub struct KnownNames {
    /// Of the top level and of all templates.
    signals: FxHashSet<String>,
    /// Those that need no instance before their name.
    visible_signals: FxHashSet<String>,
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
    has_unbounded_variables: bool,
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

fn signals_of(element: &Element) -> impl Iterator<Item = String> {
    let is_input = element.name == "input" && element.attribute("type").is_none();
    listed(element, "out").chain(declared(element).filter(|_| is_input))
}

impl KnownNames {
    pub fn of<'a>(roots: impl IntoIterator<Item = &'a Element>) -> KnownNames {
        let (mut names, mut binds) = (KnownNames::default(), Vec::new());
        let roots: Vec<&Element> = roots.into_iter().collect();
        roots.iter().for_each(|root| names.add_visible_signals(root));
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

    /// The names as they are seen from inside `template`.
    pub fn inside(&self, template: &Element) -> KnownNames {
        let mut names = self.clone();
        names.add_visible_signals(template);
        names
    }

    fn add_visible_signals(&mut self, parent: &Element) {
        for child in parent.children.iter().filter(|child| child.name != "template") {
            self.visible_signals.extend(signals_of(child));
            crate::base::limits::deeper(|| self.add_visible_signals(child));
        }
    }

    pub fn is_template_parameter(&self, name: &Name) -> bool {
        self.template_parameters.contains(&name.head)
    }

    fn add(&mut self, element: &Element) {
        self.signals.extend(signals_of(element));
        let is_bounded = ["min", "max"].iter().all(|end| element.attribute(end).is_some());
        let ty = element
            .value("type")
            .or(element.value("is"))
            .or((element.name == "var").then_some("int"));
        self.has_unbounded_variables |= !is_bounded && ty.is_some_and(|ty| ty.contains("int"));
        match element.name.as_str() {
            "input" if element.attribute("type").is_none() => {}
            "var" | "clock" | "input" => self.variables.extend(declared(element)),
            "param" => self.constants.extend(declared(element)),
            "for" => self.constants.extend(element.value("var").map(str::to_owned)),
            "enum" => self.constants.extend(listed(element, "values").chain(declared(element))),
            "template" => self.template_parameters.extend(listed(element, "params")),
            "instance" => self.instances.extend(declared(element)),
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
            ["true" | "false"] if !name.is_quoted => false,
            [word] if is_parameter(word) => self.guard_parameters.contains(word),
            [word] => {
                self.visible_signals.contains(word)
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
        let is_small = |term: &CodeTerm| matches!(term.form, CodeForm::Number(Number::Int(1..32)));
        term.parts().any(|part| match &part.form {
            CodeForm::Operator(sign, operands) => match sign.as_str() {
                "/" | "%" | "<<" | ">>" => !is_small(&operands[1]),
                "+" | "-" | "*" => self.has_unbounded_variables,
                _ => false,
            },
            CodeForm::Number(number) => matches!(number, Number::Int(0x1_0000_0000..)),
            CodeForm::Call(function, _) => !matches!(function.text.as_str(), "min" | "max" | "abs"),
            // The index of a machine is a part of its name.
            CodeForm::Name(head, selectors) => {
                let is_data = |word: &String| {
                    self.variables.contains(word) || self.template_parameters.contains(word)
                };
                let mut is_in_a_value = is_data(&head.text);
                selectors.iter().any(|selector| {
                    is_in_a_value |=
                        matches!(selector, Selector::Member(member) if is_data(&member.text));
                    is_in_a_value && matches!(selector, Selector::Index(_))
                })
            }
            CodeForm::List(_) => false,
            CodeForm::Cast(..) | CodeForm::Select(..) | CodeForm::Record(..) => true,
        })
    }
}
