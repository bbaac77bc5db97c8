//! Actions and functions.

use std::collections::{BTreeSet, HashMap};

use super::expression::{Level, literal};
use super::symbols::{Symbols, identifier, type_name};
use super::{block, function, indented};
use crate::base::unique_names::Names;
use crate::model::Network;
use crate::model::code::{Action, Code, Kind, Place, Type, VariableId, expressions, nested, real};

/// Writes the statements of one C function.
pub struct Coder<'a> {
    pub model: &'a Network,
    pub symbols: &'a Symbols,
    /// The variables whose writes are held back until the end of the step.
    pub held: &'a BTreeSet<VariableId>,
    /// What goes before the name of a variable.
    pub state: &'static str,
    pub names: Names,
    pub locals: HashMap<usize, String>,
    pub lines: Vec<String>,
    read: BTreeSet<usize>,
    result: Option<usize>,
}

impl<'a> Coder<'a> {
    pub fn new(
        model: &'a Network,
        symbols: &'a Symbols,
        held: &'a BTreeSet<VariableId>,
        taken: &Names,
    ) -> Self {
        let (locals, lines, read) = Default::default();
        Coder {
            model,
            symbols,
            held,
            state: "s->next.",
            names: taken.clone(),
            locals,
            lines,
            read,
            result: None,
        }
    }

    /// With the lines that `job` writes, which are kept out of the function.
    pub fn apart<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> (T, Vec<String>) {
        let outer = std::mem::take(&mut self.lines);
        (job(self), std::mem::replace(&mut self.lines, outer))
    }

    pub fn has_effects(&self, operands: &[Code]) -> bool {
        let extension = &self.model.extension;
        let writes =
            |own: &Action| matches!(own, Action::Assign(Place::Slot(..) | Place::Element(..), ..));
        extension.reach(operands).iter().any(|part| match part.kind {
            Kind::Call(function, _) => nested(&extension.functions[function].body).any(writes),
            _ => matches!(part.kind, Kind::Draw(..)),
        })
    }

    fn declare(&mut self, local: usize) -> String {
        let (name, ty) = &self.model.extension.locals[local];
        let name = self.names.fresh(&identifier(if name.is_empty() { "position" } else { name }));
        self.locals.insert(local, name.clone());
        format!("{} {name}", type_name(*ty))
    }

    fn excuse_if_unread(&mut self, local: usize) {
        self.lines.extend(
            (!self.read.contains(&local)).then(|| format!("(void){};", self.locals[&local])),
        );
    }

    /// Writes a whole action, or the body of a function.
    pub fn run(&mut self, actions: &[Action]) {
        let local = |own: &Code| {
            if let Kind::Read(Place::Local(local)) = own.kind { Some(local) } else { None }
        };
        self.read.extend(expressions(actions).flat_map(Code::parts).filter_map(local));
        self.statements(actions);
    }

    pub fn define(mut self, number: usize) -> String {
        let own = &self.model.extension.functions[number];
        let parameters: String =
            own.parameters.iter().map(|&local| format!(", {}", self.declare(local))).collect();
        self.result = own.returns.map(|_| own.result);
        self.run(&own.body);
        let body = std::mem::take(&mut self.lines);
        own.parameters.iter().for_each(|&local| self.excuse_if_unread(local));
        self.lines.extend(body);
        self.lines.extend(
            (own.returns.is_some() && own.body.last() != Some(&Action::Return))
                .then(|| "return 0;".to_owned()),
        );
        function(
            &format!(
                "static {} {}(work *s{parameters})",
                own.returns.map_or("void", type_name),
                self.symbols.functions[number]
            ),
            &self.lines,
        )
    }

    fn inner(&mut self, actions: &[Action]) -> Vec<String> {
        crate::base::limits::deeper(|| self.apart(|coder| coder.statements(actions)).1)
    }

    fn statements(&mut self, actions: &[Action]) {
        for action in actions {
            let lines = match action {
                Action::Assign(place, value, _) => {
                    self.assign(place, value);
                    continue;
                }
                Action::Evaluate(call) => vec![format!("{};", self.value(call).text)],
                Action::If(test, then, otherwise) if otherwise.is_empty() => {
                    block(&format!("if ({})", self.test(test).text), &self.inner(then))
                }
                Action::If(test, then, otherwise) => [
                    vec![format!("if ({}) {{", self.test(test).text)],
                    indented(&self.inner(then)),
                    block("} else", &self.inner(otherwise)),
                ]
                .concat(),
                Action::Loop { test, body, step, .. } => self.repeat(test, body, step),
                Action::Break => vec!["break;".to_owned()],
                Action::Continue => vec!["continue;".to_owned()],
                Action::Return if self.result.is_some() => Vec::new(),
                Action::Return => vec!["return;".to_owned()],
            };
            self.lines.extend(lines);
        }
    }

    fn repeat(&mut self, test: &Code, body: &[Action], step: &[Action]) -> Vec<String> {
        let (rounds, declared) = (self.names.fresh("rounds"), self.locals.len());
        let ((test, before), steps) = (self.apart(|coder| coder.test(test)), self.inner(step));
        let is_simple = before.is_empty() && steps.len() <= 1 && self.locals.len() == declared;
        let goes_on = format!("{} && may_repeat(s, &{rounds})", test.under(Level::Logic));
        if is_simple {
            return block(
                &format!(
                    "for (int32_t {rounds} = 0; {goes_on}; {})",
                    steps.concat().trim_end_matches(';')
                ),
                &self.inner(body),
            );
        }
        let head = [
            block(&format!("if ({rounds} > 0)"), &steps),
            before,
            vec![format!("if (!({goes_on})) break;")],
        ]
        .concat();
        block(&format!("for (int32_t {rounds} = 0;;)"), &[head, self.inner(body)].concat())
    }

    fn assign(&mut self, place: &Place, code: &Code) {
        let value = if code.ty == Type::Bool { self.test(code) } else { self.value(code) };
        let id = match *place {
            Place::Local(local) if self.result == Some(local) => {
                return self.lines.push(format!("return {};", value.text));
            }
            Place::Local(local) if self.locals.contains_key(&local) => {
                return self.lines.push(format!("{} = {};", self.locals[&local], value.text));
            }
            Place::Local(local) => {
                let declaration = self.declare(local);
                self.lines.push(format!("{declaration} = {};", value.text));
                return self.excuse_if_unread(local);
            }
            Place::Slot(id, _) | Place::Element(id, _) => id,
        };
        let (variable, (member, _)) = (&self.model.extension.variables[id], self.member(place));
        let limits = |widest: [&str; 2]| {
            [0, 1]
                .map(|end| {
                    variable.bounds[end]
                        .map_or(widest[end].to_owned(), |own| literal(own, variable.ty))
                })
                .join(", ")
        };
        let range = [0, 1].map(|end| {
            variable.bounds[end].map_or([f64::MIN, f64::MAX][end], |own| {
                if variable.ty == Type::Real { real(own) } else { own as f64 }
            })
        });
        let checked = match variable.ty {
            _ if variable.ty == Type::Bool
                || variable.bounds == [None; 2]
                || self.is_within(code, &value, range) =>
            {
                value.text
            }
            Type::Real => {
                format!("real_in_range(s, {}, {})", value.text, limits(["-HUGE_VAL", "HUGE_VAL"]))
            }
            _ => format!("in_range(s, {}, {})", value.text, limits(["INT64_MIN", "INT64_MAX"])),
        };
        self.lines.push(format!("s->next.{member} = {checked};"));
        self.lines.extend(self.held.contains(&id).then(|| format!("s->wrote.{member} = true;")));
    }
}
