//! Reads the transitions of a process: their guards, their effects, and their use of channels.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::expressions::joined;
use super::scope::{Scope, look_up};
use super::syntax::{OrMistake, Rule, Token};
use super::term::{Term, place};
use crate::lang::cxl::folding::{integer, read_local};
use crate::lang::xml::one_line;
use crate::model::code::{Action, Code, DataVariableId, LValue, Op, Site, Type, Word};
use crate::model::data_type::DataType;
use crate::model::{Channel, Edge, EdgeFairness, Guard, NodeId, Rendezvous};

pub struct Transition {
    pub from: NodeId,
    /// With one guard, and without a partner.
    pub edge: Edge,
    /// The position of its channel, if it takes part in a rendezvous.
    pub channel: Option<usize>,
    /// The variables that its effects read, or that it reads to store a message.
    pub reads: BTreeSet<DataVariableId>,
    pub writes: BTreeSet<DataVariableId>,
}

impl<'a> Scope<'a> {
    /// Each transition of the current process that has no mistake, with its source and its target.
    pub fn written_transitions(&mut self) -> Vec<(Token<'a>, [NodeId; 2])> {
        let (lists, mut source) = (self.process().token.all(Rule::transitions), None);
        let mut read = |scope: &mut Self, token: Token<'a>| {
            if token.rule() == Rule::probabilistic {
                return Err(token.unsupported("probabilistic transitions"));
            }
            source = token.find(Rule::source).or(source.take());
            let missing = || token.mistake("the first transition needs a state before its `->`");
            let from = scope.process().state(source.as_ref().ok_or_else(missing)?)?;
            let to = scope.process().state(&token.part(Rule::name))?;
            Ok((token, [from, to]))
        };
        (lists.flat_map(|list| list.parts()))
            .filter(|token| matches!(token.rule(), Rule::transition | Rule::probabilistic))
            .filter_map(|token| self.reporting(|scope| read(scope, token)))
            .collect()
    }

    pub fn transition(
        &mut self,
        token: &Token<'a>,
        [from, to]: [NodeId; 2],
        fairness: EdgeFairness,
    ) -> OrMistake<Transition> {
        let mut edge = Edge::new(to, fairness, token.span());
        edge.guards = vec![self.guard_of(token.find(Rule::guard))?];
        let (reads, writes) = Default::default();
        let mut transition = Transition { from, edge, channel: None, reads, writes };
        if let Some(sync) = token.find(Rule::sync) {
            self.add_sync(&sync, &mut transition)?;
        }
        let assignments = token.all(Rule::effect).flat_map(|effect| effect.all(Rule::assignment));
        let mut texts = Vec::new();
        for assignment in assignments {
            let sides = assignment.values();
            let value = self.value(&sides[1])?;
            transition.reads.extend(value.reads());
            let value = value.integer_code(&self.model.extension);
            self.assign(&sides[0], value, Site(assignment.span()), &mut transition)?;
            texts.push(one_line(assignment.text()));
        }
        transition
            .edge
            .captions
            .extend((!texts.is_empty()).then(|| format!("/ {}", texts.join(", "))));
        Ok(transition)
    }

    /// A value outside the variable's type is a fault, as it is an error in DiVinE.
    fn assign(
        &mut self,
        target: &Token<'a>,
        value: Code,
        site: Site,
        transition: &mut Transition,
    ) -> OrMistake<()> {
        let ((id, index), data) = (self.target(target)?, &self.model.extension);
        transition.reads.extend(index.iter().flat_map(Term::reads));
        transition.writes.insert(id);
        let place = place(data, id, index.map(|index| index.code(data)));
        transition.edge.action.push(Action::Assign(place, value, site));
        Ok(())
    }

    fn add_sync(&mut self, sync: &Token<'a>, transition: &mut Transition) -> OrMistake<()> {
        let (name, values) = (sync.part(Rule::name), sync.values());
        let number = look_up("channel", &name, &self.channels)?;
        let (declared, sends) = (&self.channels[number], sync.part(Rule::direction).text() == "!");
        let carried = (declared.types.as_ref().map(Vec::len))
            .or(declared.rendezvous.as_ref().map(|channel| channel.parts.len()));
        if let Some(carried) = carried.filter(|&carried| carried != values.len()) {
            return Err(sync.mistake(format!(
                "the number of values in a message on `{}` is {carried}, and here it is {}",
                name.text(),
                values.len()
            )));
        }
        let (types, buffer) = (declared.types.clone(), declared.buffer);
        let mut message = Vec::new();
        for (position, value) in values.iter().enumerate().filter(|_| sends) {
            let (term, data) = (self.value(value)?, &self.model.extension);
            message.push(match &types {
                Some(types) => term.cast_code(data, types[position]),
                None => term.integer_code(data),
            });
        }
        let texts = Vec::from_iter(values.iter().map(|value| one_line(value.text())));
        let text = match values.is_empty() {
            true => name.text().to_owned(),
            false => format!("{}({})", name.text(), texts.join(", ")),
        };
        transition.edge.captions.push(format!("{} {text}", if sends { "send" } else { "receive" }));
        match buffer {
            Some(length) if sends => return self.push(length, message, sync, transition),
            Some(length) => return self.pop(length, &values, sync, transition),
            None => {}
        }
        let (channel, site) =
            (self.rendezvous_channel(number, values.len(), sync), Site(sync.span()));
        for (local, value) in (channel.first_local().unwrap_or_default()..).zip(message) {
            transition.edge.action.push(Action::Assign(LValue::Local(local), value, site));
        }
        for (target, (_, reads)) in values.iter().zip(&channel.parts).filter(|_| !sends) {
            self.assign(target, reads[0][0].clone(), site, transition)?;
        }
        transition.channel = Some(number);
        transition.edge.rendezvous = Some(Box::new(Rendezvous {
            channel,
            sends,
            text,
            guard: transition.edge.guards[0].clone(),
            message_actions: values.len(),
            copy: 0,
            partner: None,
        }));
        Ok(())
    }

    fn rendezvous_channel(
        &mut self,
        number: usize,
        values: usize,
        sync: &Token<'_>,
    ) -> Arc<Channel> {
        let (declared, data) = (&mut self.channels[number], &mut self.model.extension);
        let part = |position: usize| {
            let range = declared.types.as_ref().map(|types| types[position]);
            let ty = DataType::Scalar(Type::Int, range.map_or([None; 2], |ends| ends.map(Some)));
            let local = data.locals.len();
            data.locals.push(("message".to_owned(), Type::Int));
            data.message_locals.push(local);
            (ty, vec![vec![read_local(local, Type::Int, Site(sync.span()))]])
        };
        let name = sync.part(Rule::name).text().to_owned();
        let new = || Arc::new(Channel { name, parts: (0..values).map(part).collect() });
        declared.rendezvous.get_or_insert_with(new).clone()
    }

    /// Lets the transition wait while a buffer has the length `blocking`, and returns the code of
    /// that length before and after the step.
    fn wait_for_buffer(
        &mut self,
        length: DataVariableId,
        (blocking, change): (Word, Op),
        sync: &Token<'a>,
        transition: &mut Transition,
    ) -> OrMistake<[Code; 2]> {
        let span = sync.span();
        let now = Term::read(&self.model.extension, length, None, span);
        let with =
            |op: Op, number: Word| Term::binary(op, now.clone(), Term::number(number, span), span);
        let is_free = self.guard(&with(Op::Unequal, blocking), 0)?;
        let written: Guard = transition.edge.guards.remove(0);
        transition.edge.guards.push(joined(true, [written, is_free]));
        Ok([&now, &with(change, 1)].map(|term| term.code(&self.model.extension)))
    }

    fn push(
        &mut self,
        length: DataVariableId,
        message: Vec<Code>,
        sync: &Token<'a>,
        transition: &mut Transition,
    ) -> OrMistake<()> {
        let capacity = self.model.extension.variables[length].bounds[1].unwrap_or_default();
        let [before, after] =
            self.wait_for_buffer(length, (capacity, Op::Add), sync, transition)?;
        let (data, site) = (&self.model.extension, Site(sync.span()));
        for (field, value) in (length.index() + 1..).map(DataVariableId::from_index).zip(message) {
            let last = place(data, field, Some(before.clone()));
            transition.edge.action.push(Action::Assign(last, value, site));
        }
        transition.edge.action.push(Action::Assign(place(data, length, None), after, site));
        Ok(())
    }

    /// The other messages move up, and zeros fill the last place, so equal contents are one state.
    fn pop(
        &mut self,
        length: DataVariableId,
        targets: &[Token<'a>],
        sync: &Token<'a>,
        transition: &mut Transition,
    ) -> OrMistake<()> {
        let [_, after] = self.wait_for_buffer(length, (0, Op::Subtract), sync, transition)?;
        let (span, site) = (sync.span(), Site(sync.span()));
        for (field, target) in (length.index() + 1..).map(DataVariableId::from_index).zip(targets) {
            let slots = self.model.extension.variables[field].slots();
            self.charge(2 * slots.len(), span)?;
            let data = &self.model.extension;
            let at =
                |at: usize| Term::read(data, field, Some(Term::number(at as Word, span)), span);
            let mut values = Vec::from_iter((0..slots.len()).map(|it| at(it).code(data)));
            self.assign(target, values.remove(0), site, transition)?;
            let moved = slots.zip(values.into_iter().chain([integer(0, site)]));
            let shift = |(slot, value)| Action::Assign(LValue::Slot(field, slot), value, site);
            transition.edge.action.extend(moved.map(shift));
        }
        let length = place(&self.model.extension, length, None);
        transition.edge.action.push(Action::Assign(length, after, site));
        Ok(())
    }
}
