//! Reads the conditions and the effects of an XMI state machine: value specifications, code and
//! activities.

use super::document::{Document, children, contents, name, property, word};
use crate::base::Diagnostics;
use crate::base::limits::deeper;
use crate::import::diagram::chart::MOST_NESTING;
use crate::import::diagram::excerpt::Phrase;
use crate::import::diagram::label::{self, TransitionLabel};
use crate::import::diagram::logic::all;
use crate::import::diagram::{pattern, unsupported};
use crate::lang::xml::Element;
use crate::model::Formula;

pub struct BehaviourReader<'a, 'r> {
    pub document: &'r Document<'a>,
    pub diagnostics: &'r mut Diagnostics,
}

/// `code` with a space for each of its comments.
fn without_comments(code: &str, language: &str) -> String {
    // A string is matched too, so that a comment sign inside it is passed over.
    let strings_and_comments = match language.to_lowercase().as_str() {
        "python" | "ruby" | "shell" | "bash" | "perl" | "tcl" => {
            pattern!(r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(#.*)"#)
        }
        "ocl" | "ada" | "lua" | "vhdl" | "sql" => {
            pattern!(r#""[^"\n]*"|'[^'\n]*'|((?s:--\[\[.*?\]\]|/\*.*?\*/)|--.*)"#)
        }
        _ => pattern!(
            r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|(//.*|(?s:/\*.*?(?:\*/|$))|(?m:^[ \t]*#[ \t].*))"#
        ),
    };
    let replacement = |found: &regex_lite::Captures<'_>| {
        if found.get(1).is_some() { " ".to_owned() } else { found[0].to_owned() }
    };
    strings_and_comments.replace_all(code, replacement).trim().to_owned()
}

impl<'a> BehaviourReader<'a, '_> {
    fn refuse<T>(&mut self, element: &Element, construct: &str) -> Option<T> {
        unsupported(self.diagnostics, element.span, construct);
        None
    }

    /// The body of an opaque expression, behaviour or action, without its comments.
    fn code(&mut self, element: &'a Element) -> Option<Phrase> {
        let bodies = children(element, "body").map(|body| &body.text).enumerate();
        let mut bodies = bodies.filter(|(_, body)| !body.value.is_empty());
        let (position, body) = bodies.next().or_else(|| Some((0, property(element, "body")?)))?;
        let language = children(element, "language").nth(position);
        let language = language.map(|language| language.text.value.as_str());
        let code = without_comments(
            &body.value,
            language.or(element.value("language")).unwrap_or_default(),
        );
        if bodies.next().is_some() {
            let message = format!("of several bodies only the first is read: `{code}`");
            self.diagnostics.note(body.span(), message.replace('\n', " "));
        }
        Some(Phrase::new(code, body.span()))
    }

    /// The name of an element that has nothing else to say what it means.
    pub fn name_as_text(&mut self, element: &Element, role: &str) -> Option<Phrase> {
        let name = name(element)?;
        let message = format!("only a name is given, so `{}` is taken as the {role}", name.value);
        self.diagnostics.note(name.span(), message);
        Some(Phrase::new(&name.value, name.span()))
    }

    /// The text of the value specification in the property `key`. Without one, it is the name of
    /// `owner`. `None` means that an error has been reported.
    pub fn specification(
        &mut self,
        owner: &'a Element,
        key: &'a str,
        role: &str,
    ) -> Option<Phrase> {
        let value = self.document.values(owner, key, self.diagnostics)?.pop();
        let written = match value {
            Some(value) => self.value(value, 0)?,
            None => Phrase::new("", owner.span),
        };
        Some(written)
            .filter(|written| !written.text.is_empty())
            .or_else(|| self.name_as_text(owner, role))
            .or_else(|| self.name_as_text(value?, role))
            .or_else(|| self.refuse(owner, &format!("a {role} without a text")))
    }

    /// The text of a value specification, which is empty if it has none.
    fn value(&mut self, element: &'a Element, depth: usize) -> Option<Phrase> {
        let literal = |default: &str| match property(element, "value") {
            Some(value) => Phrase::new(&value.value, value.span()),
            None => Phrase::new(default, element.span),
        };
        let kind = self.document.kind(element);
        match kind.as_str() {
            _ if depth > MOST_NESTING => self.refuse(element, "an expression nested this deeply"),
            // XMI leaves out a value that is the default.
            "LiteralBoolean" => {
                let is_true = matches!(literal("").text.to_lowercase().as_str(), "true" | "1");
                Some(Phrase::new(is_true.to_string(), element.span))
            }
            "LiteralInteger" | "LiteralReal" | "LiteralUnlimitedNatural" => Some(literal("0")),
            "LiteralString" => Some(literal("")),
            "Expression" => self.expression(element, depth),
            "InstanceValue" => {
                let instance = self.document.values(element, "instance", self.diagnostics)?.pop();
                let text = instance.and_then(|instance| word(instance, "name"));
                Some(Phrase::new(text.unwrap_or_default(), element.span))
            }
            "TimeExpression" | "Duration" | "when" => match children(element, "expr").next() {
                Some(inner) => deeper(|| self.value(inner, depth + 1)),
                None => Some(literal("")),
            },
            // The tag of an element that states no type.
            "OpaqueExpression" | "specification" | "changeExpression" | "expr" | "operand"
            | "guard" => {
                let behaviour = self.document.values(element, "behavior", self.diagnostics)?.pop();
                let code = self.code(element).or_else(|| self.code(behaviour?));
                Some(code.unwrap_or_else(|| literal("")))
            }
            _ => self.refuse(element, &format!("a value of the type `{kind}`")),
        }
    }

    /// A tree of symbols and operands, as the text of a guard.
    fn expression(&mut self, element: &'a Element, depth: usize) -> Option<Phrase> {
        let mut operands = Vec::new();
        for operand in children(element, "operand") {
            let text = deeper(|| self.value(operand, depth + 1))?.text;
            operands.push(match text.as_str() {
                "" => return self.refuse(operand, "an operand without a text"),
                _ if pattern!(r"^[\w.]+$").is_match(&text) => text,
                _ => format!("({})", text.trim_end_matches(';')),
            });
        }
        let symbol = word(element, "symbol").unwrap_or_default();
        let text = match (symbol.to_lowercase().as_str(), &operands[..]) {
            ("not" | "!" | "¬", [operand]) => format!("not {operand}"),
            ("and" | "&&" | "&", [_, ..]) => operands.join(" and "),
            ("or" | "||" | "|", [_, ..]) => operands.join(" or "),
            ("xor" | "^", [_, ..]) => operands.join(" ^ "),
            ("implies" | "=>", [cause, effect]) => format!("(not {cause}) or {effect}"),
            ("<>", [left, right]) => format!("{left} != {right}"),
            ("=" | "==" | "!=" | "<" | "<=" | ">" | ">=", [_, _])
            | ("+" | "-" | "*" | "/" | "%", [_, _, ..]) => operands.join(&format!(" {symbol} ")),
            ("-", [operand]) => format!("-{operand}"),
            ("", [operand]) => operand.clone(),
            ("not" | "!" | "and" | "&&" | "or" | "||" | "xor" | "implies", _) | (_, [_, ..]) => {
                let count = operands.len();
                let operands = if count == 1 { "operand" } else { "operands" };
                let construct = format!("the symbol `{symbol}` with {count} {operands}");
                return self.refuse(element, &construct);
            }
            (_, []) => symbol.to_owned(),
        };
        Some(Phrase::new(text, element.span))
    }

    /// Conjoins `condition` with the guard of `label`.
    pub fn add_condition(&mut self, condition: &Phrase, label: &mut TransitionLabel) {
        let text = condition.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let text = pattern!(r"^return\b\s*|[\s;]+$").replace_all(&text, "");
        // These bind more loosely than `and` and `or`, so to split at those would change the meaning.
        if pattern!(r";|\?.*:|\b(implies|xor|then)\b|\bif\b.*\belse\b").is_match(&text) {
            let message = format!("`{text}` is not taken apart, and counts as one condition");
            self.diagnostics.note(condition.span, message);
            let whole = Formula::Atom(Phrase::new(text, condition.span));
            label.guard = Some(all(label.guard.take().into_iter().chain([whole])));
        } else {
            let text = match text.to_lowercase().as_str() {
                "true" | "1" => "true",
                "false" | "0" => "false",
                "else" | "[else]" => "else",
                _ => &text,
            };
            label.add_guard(self.document.file.at(condition.span, text));
        }
    }

    /// The effects of the behaviour in the property `key`.
    pub fn effects(&mut self, owner: &'a Element, key: &'a str) -> Vec<Phrase> {
        let behaviours = self.document.values(owner, key, self.diagnostics).unwrap_or_default();
        behaviours.into_iter().filter_map(|behaviour| self.behaviour(behaviour)).flatten().collect()
    }

    fn statements(&mut self, code: &Phrase) -> Option<Vec<Phrase>> {
        // `label::effects` keeps code whole that branches as C does. This is all other branching.
        let branches = pattern!(
            r"(?m)^\s*#\s*if|^\s*(if|for|while)\s.*(:|\{|\bdo|\bloop)\s*$|^\s*if\s.*:|\bif\s[^;]*\bthen\b|\bcatch\s*\(|\breturn\b[^;]*;\s*\w"
        );
        if !label::has_control_flow(&code.text) && branches.is_match(&code.text) {
            unsupported(self.diagnostics, code.span, "an effect whose code decides what it sends");
            return None;
        }
        Some(label::effects(self.document.file.at(code.span, &code.text)))
    }

    fn behaviour(&mut self, behaviour: &'a Element) -> Option<Vec<Phrase>> {
        let kind = self.document.kind(behaviour);
        if kind.ends_with("StateMachine") || kind == "Interaction" {
            return self.refuse(behaviour, &format!("an effect of the type `{kind}`"));
        } else if let Some(code) = self.code(behaviour) {
            return self.statements(&code);
        }
        let (mut effects, mut decides) = (Vec::new(), false);
        for node in contents(behaviour).skip(1) {
            let kind = self.document.kind(node);
            decides |= matches!(
                kind.as_str(),
                "DecisionNode" | "ConditionalNode" | "LoopNode" | "ExpansionRegion"
            ) || node.name == "guard"
                && !matches!(self.value(node, 0)?.text.as_str(), "true" | "");
            effects.extend(self.action(node, &kind)?);
        }
        if effects.is_empty() {
            let called = self.name_as_text(behaviour, "effect").or_else(|| {
                let operation = self.document.values(behaviour, "specification", self.diagnostics);
                self.name_as_text(operation?.pop()?, "effect")
            });
            self.statements(&called?)
        } else if decides {
            self.refuse(behaviour, "an activity that decides what it sends")
        } else {
            Some(effects)
        }
    }

    /// The effects of one node of an activity. A node that only handles data has none.
    fn action(&mut self, node: &'a Element, kind: &str) -> Option<Vec<Phrase>> {
        let key = match kind {
            "SendSignalAction" | "BroadcastSignalAction" => "signal",
            "CallOperationAction" => "operation",
            "CallBehaviorAction" => "behavior",
            "OpaqueAction" => {
                let code = self.code(node).or_else(|| self.name_as_text(node, "effect"));
                return code.map_or(Some(Vec::new()), |code| self.statements(&code));
            }
            "AcceptEventAction" | "AcceptCallAction" | "SendObjectAction" => {
                return self.refuse(node, &format!("an action of the type `{kind}`"));
            }
            _ => return Some(Vec::new()),
        };
        match self.document.values(node, key, self.diagnostics)?.pop() {
            Some(called) if key == "behavior" => match self.code(called) {
                Some(code) => self.statements(&code),
                None if contents(called)
                    .any(|part| self.document.kind(part).ends_with("Action")) =>
                {
                    self.refuse(node, "a call of another activity")
                }
                None => Some(self.name_as_text(called, "effect").into_iter().collect()),
            },
            Some(sent) if let Some(name) = name(sent) => {
                Some(vec![Phrase::new(&name.value, node.span)])
            }
            _ => self
                .name_as_text(node, "effect")
                .map(|effect| vec![effect])
                .or_else(|| self.refuse(node, &format!("an action that names no {key}"))),
        }
    }
}
