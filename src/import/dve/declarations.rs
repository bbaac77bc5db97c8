//! Declares the variables, channels and processes of a DVE file.

use std::sync::Arc;

use super::scope::{Data, DeclaredChannel, Names, Process, Scope, declared_twice};
use super::syntax::{Mistake, OrMistake, Rule, Token};
use crate::base::Span;
use crate::base::cancellation::checkpoint;
use crate::lang::cxl::types::MOST_SLOTS;
use crate::model::code::{DataVariable, DataVariableId, Type, Word};
use crate::model::data_type::{DataType, Record, TypedVariable};
use crate::model::semantics::Interpreter;
use crate::model::{Machine, MachineId, Node, NodeId};

fn range_of(scalar_type: &Token<'_>) -> [Word; 2] {
    if scalar_type.text() == "byte" { [0, 255] } else { [i16::MIN.into(), i16::MAX.into()] }
}

impl<'a> Scope<'a> {
    /// `property` is the name of the property process.
    pub fn declare(&mut self, token: &Token<'a>, property: Option<&str>) {
        match token.rule() {
            Rule::variables => self.declare_variables(token),
            Rule::channels => {
                let types = token.find(Rule::item_types);
                let types = types.map(|it| Vec::from_iter(it.all(Rule::scalar_type)));
                let types = types.map(|types| Vec::from_iter(types.iter().map(range_of)));
                for channel in token.all(Rule::element) {
                    self.reporting(|scope| scope.declare_channel(&channel, types.clone()));
                }
            }
            _ => _ = self.reporting(|scope| scope.declare_process(token, property)),
        }
        self.current = None;
    }

    fn new_global(&self, name: &Token<'a>) -> OrMistake<&'a str> {
        let text = name.text();
        let is_known = self.globals.contains_key(text)
            || self.channels.contains_key(text)
            || self.processes.contains_key(text);
        if is_known { Err(declared_twice(name)) } else { Ok(text) }
    }

    fn declare_variables(&mut self, token: &Token<'a>) {
        let range = range_of(&token.part(Rule::scalar_type));
        let is_constant = token.find(Rule::const_word).is_some();
        for variable in token.all(Rule::variable) {
            self.reporting(|scope| scope.declare_variable(&variable, range, is_constant));
        }
    }

    /// The number in the brackets after a name.
    fn size(&mut self, token: &Token<'a>, least: usize) -> OrMistake<Option<usize>> {
        let Some(index) = token.find(Rule::index) else { return Ok(None) };
        let written = index.part(Rule::expression);
        let size = self.value(&written)?.constant().and_then(|size| usize::try_from(size).ok());
        let mistake = || written.mistake(format!("this must be a constant of at least {least}"));
        size.filter(|&size| size >= least).ok_or_else(mistake).map(Some)
    }

    fn make_room(&self, slots: usize, span: Span) -> OrMistake<()> {
        if slots.saturating_add(self.model.extension.initial.len()) > MOST_SLOTS {
            let message = format!("all variables together hold at most {MOST_SLOTS} values");
            return Err(Mistake::new(span, message));
        }
        checkpoint(size_of::<DataVariable>() + slots * size_of::<Word>());
        Ok(())
    }

    /// It may read the initial values of earlier variables.
    fn initial_value(&mut self, token: &Token<'a>, [low, high]: [Word; 2]) -> OrMistake<Word> {
        let (term, data) = (self.value(token)?, &self.model.extension);
        let value =
            term.constant().map_or_else(|| Interpreter::new(data).value(&term.code(data)), Ok);
        match value.map_err(|fault| Mistake::new(fault.span, fault.message))? {
            value if (low..=high).contains(&value) => Ok(value),
            value => Err(token.mistake(format!("{value} is outside the type's {low}..{high}"))),
        }
    }

    fn declare_variable(
        &mut self,
        token: &Token<'a>,
        range: [Word; 2],
        is_constant: bool,
    ) -> OrMistake<()> {
        let (written, size) = (token.part(Rule::name), self.size(token, 1)?);
        let (name, owner) = match self.current.and_then(|at| self.processes.get_index(at)) {
            None => (self.new_global(&written)?.to_owned(), None),
            Some((_, process)) if process.locals.contains_key(written.text()) => {
                return Err(declared_twice(&written));
            }
            Some((_, Process { machine: None, .. })) if !is_constant => {
                return Err(written.unsupported("variables in the property process"));
            }
            Some((own, process)) => (format!("{own}.{}", written.text()), process.machine),
        };
        let (given, slots, span) = (token.values(), size.unwrap_or(1), written.span());
        self.make_room(slots, span)?;
        if given.is_empty() && is_constant {
            return Err(written.mistake(format!("the constant `{name}` needs a value")));
        } else if !given.is_empty() && token.find(Rule::list).is_some() != size.is_some() {
            return Err(
                token.mistake("an array starts with a list in braces, and nothing else does")
            );
        }
        // DiVinE drops the values for which an array has no room, and BEEM's models rely on it.
        let values = given.iter().take(slots).map(|value| self.initial_value(value, range));
        let mut values = values.collect::<OrMistake<Vec<Word>>>()?;
        values.resize(slots, 0);
        let data = if is_constant && size.is_none() {
            Data::Constant(values[0])
        } else {
            let extension = &mut self.model.extension;
            let id = DataVariableId::from_index(extension.variables.len());
            let bounds = match is_constant {
                true => [values.iter().copied().min(), values.iter().copied().max()],
                false => range.map(Some),
            };
            let (ty, first_slot, leaf_of) = (Type::Int, extension.initial.len(), None);
            let variable =
                DataVariable { name, ty, owner, first_slot, size, bounds, span, leaf_of };
            extension.variables.push(variable);
            extension.initial.extend(values);
            if is_constant { Data::ConstantArray(id) } else { Data::Variable(id) }
        };
        let names = self.current.map_or(&mut self.globals, |at| &mut self.processes[at].locals);
        names.insert(written.text(), data);
        Ok(())
    }

    fn declare_channel(
        &mut self,
        token: &Token<'a>,
        types: Option<Vec<[Word; 2]>>,
    ) -> OrMistake<()> {
        let written = token.part(Rule::name);
        let name = self.new_global(&written)?;
        let buffer = match (self.size(token, 0)?, &types) {
            (None | Some(0), _) => None,
            (Some(capacity), Some(types)) => Some(self.add_buffer(&written, capacity, types)?),
            (Some(_), None) => {
                let help = format!("write `channel {{byte}} {}`", token.text());
                return Err(token.mistake("a buffered channel needs types").with_help(Some(help)));
            }
        };
        self.channels.insert(name, DeclaredChannel { types, buffer, rendezvous: None });
        Ok(())
    }

    /// A buffer is a queue. The values of a longer message are the fields `v0`, `v1` and so on.
    fn add_buffer(
        &mut self,
        name: &Token<'a>,
        capacity: usize,
        types: &[[Word; 2]],
    ) -> OrMistake<DataVariableId> {
        self.make_room(capacity.saturating_mul(types.len()), name.span())?;
        let field =
            |(at, [low, high]): (usize, [Word; 2])| (format!("v{at}"), DataType::range(low, high));
        let mut fields = Vec::from_iter(types.iter().copied().enumerate().map(field));
        let message = match types.len() {
            1 => fields.remove(0).1,
            _ => DataType::Record(Arc::new(Record { name: "Message".to_owned(), fields })),
        };
        let ty = DataType::Queue(capacity, Arc::new(message));
        let whole = Arc::new(TypedVariable { name: name.text().to_owned(), ty });
        let extension = &mut self.model.extension;
        let first = DataVariableId::from_index(extension.variables.len());
        for (number, leaf) in whole.ty.leaves().into_iter().enumerate() {
            extension.variables.push(DataVariable {
                name: whole.name.clone() + &leaf.path,
                ty: Type::Int,
                owner: None,
                first_slot: extension.initial.len(),
                size: (number > 0).then_some(capacity),
                bounds: leaf.ty.ends().unwrap_or_default().map(Some),
                span: name.span(),
                leaf_of: Some((whole.clone(), number)),
            });
            extension.initial.extend(std::iter::repeat_n(0, leaf.scalars));
        }
        Ok(first)
    }

    fn declare_process(&mut self, token: &Token<'a>, property: Option<&str>) -> OrMistake<()> {
        let written = token.part(Rule::name);
        let name = self.new_global(&written)?;
        let is_property = property == Some(name);
        let (mut states, mut nodes) = (Names::default(), Vec::new());
        for state in token.part(Rule::states).all(Rule::name) {
            checkpoint(size_of::<Node>());
            if states.insert(state.text(), NodeId::from_index(nodes.len())).is_some() {
                return Err(declared_twice(&state));
            }
            let (name, span) = (state.text().to_owned(), state.span());
            nodes.push(Node { name, span, ..Node::default() });
        }
        let mut process = Process {
            machine: (!is_property).then(|| MachineId::from_index(self.model.machines.len())),
            token: token.clone(),
            locals: Names::default(),
            states,
            initial: NodeId::from_index(0),
            is_committed: vec![false; nodes.len()],
        };
        process.initial = match &Vec::from_iter(token.all(Rule::initial))[..] {
            [] => return Err(written.mistake(format!("`{name}` has no `init`"))),
            [only] => process.state(&only.part(Rule::name))?,
            [_, second, ..] => return Err(second.mistake("a process has one initial state")),
        };
        for part in token.parts() {
            match part.rule() {
                Rule::channels => return Err(part.unsupported("a channel inside a process")),
                Rule::other_acceptance => {
                    let kind = part.part(Rule::acceptance_kind);
                    let help = Some("`accept` and `accept buchi` are supported".to_owned());
                    let construct = format!("`{}` acceptance", kind.text());
                    return Err(kind.unsupported(&construct).with_help(help));
                }
                Rule::committed | Rule::assertions if is_property => {
                    return Err(part.unsupported("`commit` and `assert` in the property process"));
                }
                Rule::committed => {
                    for state in part.all(Rule::name) {
                        let state = process.state(&state)?;
                        process.is_committed[state.index()] = true;
                    }
                }
                Rule::accepting if !is_property => {
                    let message = format!(
                        "`accept` has no effect, since `system` does not name `{name}` as its property"
                    );
                    self.diagnostics.warning(part.span(), message);
                }
                _ => {}
            }
        }
        self.model.machines.extend((!is_property).then(|| Machine {
            name: name.to_owned(),
            nodes,
            initial: vec![process.initial],
            must_move: false,
            span: written.span(),
        }));
        self.current = Some(self.processes.insert_full(name, process).0);
        token.all(Rule::variables).for_each(|variables| self.declare_variables(&variables));
        Ok(())
    }
}
